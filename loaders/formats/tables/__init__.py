"""Tables with a row per run: how they are read, and how they are written."""

"""Per-interrupt logs, the windows that they are cut to, and the names of a run's files."""

"""Pure computation: no files, no web."""

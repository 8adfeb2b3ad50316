"""All file I/O."""

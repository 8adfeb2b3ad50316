"""The tuner page."""

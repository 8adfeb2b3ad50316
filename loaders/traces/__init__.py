"""Stored traces: their files, writing them, and reading any window of them."""

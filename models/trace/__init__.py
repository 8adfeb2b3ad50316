"""Arithmetic on per-interrupt traces, held as dicts of numpy columns."""

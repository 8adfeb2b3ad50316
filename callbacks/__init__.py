"""Wiring between URLs, the store and the layouts."""

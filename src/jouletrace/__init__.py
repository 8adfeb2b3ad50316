"""Find the setting of a server that uses the least energy within a latency target."""

"""Put a stored run's setting on this machine, check that it holds, or write it down as a script."""

"""What load generators and meters print about a run."""

"""What the Query page works out from an answer or from the runs: examples, and a plot."""

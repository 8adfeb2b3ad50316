"""The decisions of power policies, free of clocks and I/O: the simulator and the agent run them."""

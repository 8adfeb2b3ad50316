"""Run a workload under many settings: a whole grid, or those that the tuner picks."""

"""What should run all day, and what does it save? One setting, or a schedule by load."""

# Here, since the commands' help needs them before NumPy is loaded.
DEFAULT_HEADROOM_PCT = 10.0
STRATEGIES = {"baseline": "Stock", "static": "Best single setting", "schedule": "Schedule"}

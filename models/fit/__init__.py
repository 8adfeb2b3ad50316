"""The α/β models: fit them to a sweep, say how far to trust them, and predict untried settings."""

# Here, since the commands' help needs them before NumPy is loaded.
MODELS = ("timeline", "interrupt", "extended", "corrected")
DEFAULT_MODEL = "corrected"

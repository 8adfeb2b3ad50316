"""What moves with what: scatter plots, heat maps, and lines against a knob."""

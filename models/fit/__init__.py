"""Fit the α/β models to a sweep, and predict settings that it lacks."""

"""Bayesian search for the best setting; docs/tuner.md describes the method."""

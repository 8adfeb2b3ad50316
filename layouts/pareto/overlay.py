"""Predicted fronts, drawn over the measured ones."""

import pandas as pd

from jouletrace.layouts.figures import Trace, legend_entry, numbers
from jouletrace.layouts.theme import INK, mix


def overlay(x: pd.Series, y: pd.Series, colour: str) -> Trace:
    """Draw one front. It runs through measured points, and must leave them their clicks."""
    ink = mix(colour, "#000000", 0.3)
    return {
        "x": numbers(x),
        "y": numbers(y),
        "mode": "lines" if len(x) > 1 else "markers",
        "line": {"color": ink, "width": 2, "dash": "4px,3px"},
        "marker": {"color": ink, "symbol": "diamond-open", "size": 9},
        "hoverinfo": "skip",
        "meta": "predicted",
    }


def overlay_legend() -> Trace:
    line = {"color": INK, "width": 2, "dash": "4px,3px"}
    return legend_entry("Model", "predicted front", line=line)

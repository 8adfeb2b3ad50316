"""Draw values that hold over intervals: steps, and min/max bands around them."""

from typing import Any

import numpy as np

from jouletrace.layouts.figures import Trace, numbers
from jouletrace.layouts.theme import translucent
from jouletrace.models.arrays import Array
from jouletrace.models.trace.series import NS_PER_S

_LARGEST_EXACT_FLOAT32 = 2**24


def compact(values: Array) -> dict[str, str]:
    """Half the bytes, unless a count would lose a digit."""
    return numbers(values, "f8" if (np.abs(values) >= _LARGEST_EXACT_FLOAT32).any() else "f4")


def seconds(times_ns: Array) -> dict[str, str]:
    return numbers(times_ns / NS_PER_S)


def _stretches(values: Array) -> list[list[int]]:
    """The start and stop of each unbroken stretch of measured values."""
    measured = np.concatenate([[False], ~np.isnan(values), [False]])
    return list(np.flatnonzero(measured[1:] != measured[:-1]).reshape(-1, 2).tolist())


def _path(edges_ns: Array, values: Array, at_edges: list[int], at_values: list[int]) -> Trace:
    """Position -1 stands for a break in the line."""
    return {
        "type": "scatter",
        "mode": "lines",
        "x": seconds(np.append(edges_ns, np.nan)[at_edges]),
        "y": compact(np.append(values, np.nan)[at_values]),
    }


def step_line(edges_ns: Array, values: Array, line: dict[str, Any]) -> Trace:
    at_edges, at_values = [], []
    for start, stop in _stretches(values):
        at_edges += [*range(start, stop + 1), -1]
        at_values += [*range(start, stop), stop - 1, -1]
    # Simplifying could cut the corner off a spike.
    style = line | {"shape": "hv", "simplify": False}
    return _path(edges_ns, values, at_edges, at_values) | {"line": style}


def band(edges_ns: Array, low: Array, high: Array, colour: str) -> Trace:
    """Each stretch is one outline: along the maxima, and back along the minima."""
    at_edges, at_values, lows = [], [], len(high)
    for start, stop in _stretches(high):
        at_edges += [*range(start, stop), *range(stop, start - 1, -1), -1]
        at_values += [*range(start, stop), *range(lows + stop - 1, lows + start - 1, -1), start, -1]
    return _path(edges_ns, np.concatenate([high, low]), at_edges, at_values) | {
        "fill": "toself",
        "fillcolor": translucent(colour, 0.14),
        # The outline keeps a spike one bucket wide visible.
        "line": {"color": translucent(colour, 0.4), "width": 0.6, "shape": "hv", "simplify": False},
    }


def lone_dots(edges_ns: Array, values: Array, colour: str) -> list[Trace]:
    """A bucket with empty neighbours would be a dash of two pixels."""
    lone = np.array([start for start, stop in _stretches(values) if stop == start + 1], dtype=int)
    middles_ns = (edges_ns[lone] + edges_ns[lone + 1]) / 2
    return [dots(middles_ns, values[lone], colour, 3)] if len(lone) else []


def dots(times_ns: Array, values: Array, colour: str, size_px: float) -> Trace:
    return {
        "type": "scatter",
        "mode": "markers",
        "x": seconds(times_ns),
        "y": compact(values),
        "marker": {"color": colour, "size": size_px},
        "cliponaxis": False,
    }

"""A trace's markers, sorted so that any window of them is quick to find and to reduce."""

from collections.abc import Collection, Iterable, Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd

from jouletrace.models.arrays import Array
from jouletrace.models.trace.markers import LEVELS
from jouletrace.models.trace.series import NS_PER_S, divide, run_starts

# In place of the cpu of a marker that is about the whole machine.
NO_CPU = -1


class Marks(NamedTuple):
    """The markers of one kind and cpu, in time order."""

    t_ns: Array
    values: Array


# By kind, then by cpu.
Markers = Mapping[str, Mapping[int, Marks]]


class Level(NamedTuple):
    """A value that holds between markers, over successive intervals. NaN before the first."""

    mean: Array
    low: Array
    high: Array


def by_cpu(t_ns: Array, cpus: Array, values: Array) -> dict[int, Marks]:
    order = np.lexsort((t_ns, cpus))
    parts = np.split(order, run_starts(cpus[order])[1:])
    return {int(cpus[own[0]]): Marks(t_ns[own], values[own]) for own in parts if len(own)}


def within(markers: Markers, from_ns: int, to_ns: int, cpus: Collection[int]) -> Markers:
    """A level's marks begin with the one in force at the window's start, however long before."""

    def cut(kind: str, marks: Marks) -> Marks:
        first, end = np.searchsorted(marks.t_ns, [from_ns, to_ns])
        first = max(0, first - (kind in LEVELS))
        return Marks(marks.t_ns[first:end], marks.values[first:end])

    return {
        kind: {cpu: cut(kind, own) for cpu, own in lanes.items() if cpu in cpus or cpu == NO_CPU}
        for kind, lanes in markers.items()
    }


def counts(lanes: Iterable[Marks], edges_ns: Array) -> Array:
    found = np.zeros(len(edges_ns) - 1)
    for marks in lanes:
        found += np.diff(np.searchsorted(marks.t_ns, edges_ns))
    return found


def level(marks: Marks, edges_ns: Array) -> Level:
    t_ns, values = marks
    if not len(t_ns):
        return Level(*np.full((3, len(edges_ns) - 1), np.nan))
    in_force = np.searchsorted(t_ns, edges_ns, "right") - 1
    is_known, at = in_force >= 0, np.maximum(in_force, 0)
    areas = np.append(0, np.cumsum(values[:-1] * np.diff(t_ns)))
    area = np.where(is_known, areas[at] + values[at] * (edges_ns - t_ns[at]), 0)
    mean = divide(np.diff(area), np.diff(np.maximum(edges_ns, t_ns[0])))
    low = np.where(is_known, values[at], np.nan)[:-1]
    high = low.copy()
    starts = np.searchsorted(t_ns, edges_ns)
    if len(changed := np.flatnonzero(np.diff(starts))):
        for bound, pick in ((low, np.fmin), (high, np.fmax)):
            inner = pick.reduceat(values[: starts[-1]], starts[changed])
            bound[changed] = pick(bound[changed], inner)
    # Rounding must not move a value that never changed.
    return Level(np.clip(mean, low, high), low, high)


def mean_level(lanes: Iterable[Marks], edges_ns: Array) -> Level:
    """Over the lanes whose value is known."""
    means, lows, highs = np.stack([level(marks, edges_ns) for marks in lanes], axis=1)
    mean = divide(np.nansum(means, axis=0), (~np.isnan(means)).sum(axis=0))
    return Level(mean, np.fmin.reduce(lows), np.fmax.reduce(highs))


def marker_rows(markers: Markers) -> pd.DataFrame:
    parts = [
        pd.DataFrame({"t_ns": marks.t_ns, "cpu": cpu, "kind": kind, "value": marks.values})
        for kind, lanes in markers.items()
        for cpu, marks in lanes.items()
    ]
    if not parts:
        return pd.DataFrame(columns=["t_s", "t_ns", "cpu", "kind", "value"])
    rows = pd.concat(parts).sort_values("t_ns", kind="stable", ignore_index=True)
    rows.insert(0, "t_s", rows.t_ns / NS_PER_S)
    return rows.assign(cpu=rows.cpu.where(rows.cpu != NO_CPU))

"""The three series of a trace, and the columns that they can have."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from jouletrace.models.arrays import Array, Columns
from jouletrace.models.metrics import CPU_COUNTERS, SLEEP_COLUMNS

NS_PER_S = 1_000_000_000
TRAFFIC = (
    *("rx_bytes", "tx_bytes", "rx_desc", "tx_desc", "rx_packets", "tx_packets"),
    *("first_poll_packets", "later_poll_packets", "napi_polls", "sleep_entries"),
)


@dataclass(frozen=True)
class Series:
    name: str
    # The column that says whose row it is. Within a lane, rows are in time order.
    lane: str
    # Amounts since the lane's previous row, which add up over any window.
    amounts: tuple[str, ...]
    # The per-row values whose minimum and maximum are kept, so that no spike is averaged away.
    ranged: Callable[[Columns], Columns]
    # A row describes the `interval_ns` before its time, not an instant.
    sampled: bool


def divide(top: Array, bottom: Array) -> Array:
    """NaN where `bottom` is not positive."""
    is_positive = bottom > 0
    if np.all(is_positive):
        return np.divide(top, bottom)
    return np.divide(top, bottom, out=np.full(np.shape(top), np.nan), where=is_positive)


def _event_values(rows: Columns) -> Columns:
    return {name: rows[name] for name in (*TRAFFIC, "gap_ns") if name in rows}


def _rates(rows: Columns, *names: str) -> Columns:
    interval_s = rows["interval_ns"] / NS_PER_S
    return {f"{name}_per_s": divide(rows[name], interval_s) for name in names if name in rows}


def _counter_values(rows: Columns) -> Columns:
    values = _rates(rows, "instructions", "llc_miss", "ref_cycles", "busy_ns")
    if "instructions" in rows and "cycles" in rows:
        values["ipc"] = divide(rows["instructions"], rows["cycles"])
    return values


EVENTS = Series("events", "cpu", ("polls", *TRAFFIC, "gap_ns"), _event_values, sampled=False)
COUNTERS = Series(
    "counters",
    "cpu",
    ("interval_ns", "busy_ns", *CPU_COUNTERS, *SLEEP_COLUMNS),
    _counter_values,
    sampled=True,
)
ENERGY = Series(
    "energy", "package", ("interval_ns", "energy_j"), lambda r: _rates(r, "energy_j"), sampled=True
)
ALL_SERIES = (EVENTS, COUNTERS, ENERGY)


def length(columns: Mapping[str, Array]) -> int:
    return len(next(iter(columns.values()))) if columns else 0


def select(columns: Columns, which: Array | slice) -> Columns:
    return {name: values[which] for name, values in columns.items()}


def concatenate(parts: Sequence[Columns]) -> Columns:
    """Join row-wise. Where a part lacks a column, its rows are NaN."""
    parts = [part for part in parts if length(part)]
    if len(parts) == 1:
        return parts[0]
    names = dict.fromkeys(name for part in parts for name in part)
    return {
        name: np.concatenate(
            [part[name] if name in part else np.full(length(part), np.nan) for part in parts]
        )
        for name in names
    }


def run_starts(*keys: Array) -> Array:
    """Where each stretch of rows with equal keys begins."""
    changed = np.zeros(len(keys[0]), dtype=bool)
    changed[:1] = True
    for key in keys:
        changed[1:] |= key[1:] != key[:-1]
    return np.flatnonzero(changed)


def gaps_ns(t_ns: Array, lane_starts: Array, previous_ns: Array) -> Array:
    """Each row's distance from the one before it in its lane, for rows sorted by lane and time."""
    gaps = np.empty(len(t_ns))
    np.subtract(t_ns[1:], t_ns[:-1], out=gaps[1:])
    gaps[lane_starts] = t_ns[lane_starts] - previous_ns
    return gaps

"""Fold the kernel's records into a trace's rows, a chunk at a time."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from jouletrace.collector.tracing.conventions import Convention
from jouletrace.collector.tracing.records import (
    MARKER_KINDS,
    NO_QUEUE,
    NOT_COUNTED,
    STREAMS,
    TRAFFIC_FIELDS,
    Kind,
)
from jouletrace.models.arrays import Array, Columns
from jouletrace.models.metrics import CPU_COUNTERS
from jouletrace.models.trace.markers import FREQUENCY_KHZ
from jouletrace.models.trace.series import concatenate, length, run_starts, select

# A poll bears its interrupt's time, so records arrive out of order by up to 100 ms.
_DISORDER_NS = 250_000_000
_SUMMED = (*TRAFFIC_FIELDS, "first_poll_packets", "later_poll_packets")
# Every core of a package reads its energy as a run starts and ends, microseconds apart.
_SAME_READING_NS = 500_000


def _in_time_order(chunks: Iterable[Array], origin_ns: int) -> Iterator[Array]:
    """Batches that never overlap in time. An interrupt's polls follow it."""
    waiting, done_ns = np.empty(0, STREAMS["events"]), origin_ns

    def in_order(records: Array) -> Array:
        return records[np.lexsort((records["cpu"], records["t_ns"]))]

    for chunk in chunks:
        waiting = np.concatenate([waiting, chunk], dtype=waiting.dtype)
        # Later still only if a hypervisor stopped its core in the middle of a hook.
        np.maximum(waiting["t_ns"], done_ns, out=waiting["t_ns"])
        done_ns = max(done_ns, int(waiting["t_ns"].max()) - _DISORDER_NS)
        is_ready = waiting["t_ns"] < done_ns
        if is_ready.any():
            yield in_order(waiting[is_ready])
            waiting = waiting[~is_ready]
    if len(waiting):
        yield in_order(waiting)


def _amounts(records: Array) -> Columns:
    amounts = {name: records[name].astype(np.int64) for name in TRAFFIC_FIELDS}
    is_later = (records["is_first_poll"] == 0) & (records["kind"] != Kind.LEFTOVER)
    amounts["later_poll_packets"] = amounts["rx_packets"] * is_later
    amounts["first_poll_packets"] = amounts["rx_packets"] * ~is_later
    return amounts


def _rows(records: Array) -> Columns:
    """A row per interrupt, with its polls, and per poll that had no interrupt."""
    if not len(records):
        return {}
    is_start = records["kind"] != Kind.POLL_OF_INTERRUPT
    is_start[run_starts(records["t_ns"], records["cpu"])] = True
    starts = np.flatnonzero(is_start)
    queues = np.maximum.reduceat(records["queue"], starts)
    return {
        "t_ns": records["t_ns"][starts],
        "cpu": records["cpu"][starts],
        "queue": np.where(queues == NO_QUEUE, np.nan, queues),
        "polls": (records["kind"][starts] == Kind.POLL).astype(np.int64),
        **{name: np.add.reduceat(values, starts) for name, values in _amounts(records).items()},
    }


def event_rows(
    chunks: Iterable[Array], origin_ns: int, convention: Convention
) -> Iterator[Columns]:
    """Leftover traffic joins the next row, and at the end the last."""

    def finished(rows: Columns) -> Columns:
        kept = {name: values for name, values in rows.items() if "_extra_" not in name}
        return kept | convention.apply(rows) | {"t_ns": rows["t_ns"] - origin_ns}

    last: Columns = {}
    carried = dict.fromkeys(_SUMMED, 0)
    for records in _in_time_order(chunks, origin_ns):
        is_leftover = records["kind"] == Kind.LEFTOVER
        rows, leftovers = _rows(records[~is_leftover]), records[is_leftover]
        following = np.searchsorted(rows.get("t_ns", []), leftovers["t_ns"])
        for name, values in _amounts(leftovers).items():
            added = np.bincount(following, values, length(rows) + 1).astype(np.int64)
            added[0] += carried[name]
            carried[name] = added[-1]
            if rows:
                rows[name] += added[:-1]
        if rows:
            rows = concatenate([last, rows])
            last = select(rows, slice(-1, None))
            yield finished(select(rows, slice(-1)))
    if last:
        yield finished(last | {name: last[name] + carried[name] for name in _SUMMED})


def counter_rows(samples: Array, origin_ns: int, sleep_columns: Sequence[str]) -> Columns:
    """`sleep_columns` names the column of each idle state."""
    rows = {name: samples[name] for name in ("cpu", "interval_ns", "busy_ns")}
    for name in CPU_COUNTERS:
        rows[name] = np.where(samples[name] == NOT_COUNTED, np.nan, samples[name])
    for name, entries in zip(sleep_columns, samples["sleeps"].T, strict=False):
        rows[name] = rows.get(name, 0) + entries.astype(np.int64)
    return rows | {"t_ns": samples["t_ns"] - origin_ns}


def energy_rows(
    chunks: Iterable[Array], origin_ns: int, joules_per_count: float
) -> Iterator[Columns]:
    """From running totals, which any core of a package may have read."""
    # Per package: the last reading used, then one that the next chunk may yet replace.
    held: dict[int, Array] = {}

    def intervals(package: int, readings: Array) -> Columns:
        return {
            "t_ns": readings["t_ns"][1:] - origin_ns,
            "package": np.full(len(readings) - 1, package),
            "interval_ns": np.diff(readings["t_ns"]),
            "energy_j": np.diff(readings["value"]) * joules_per_count,
        }

    for chunk in chunks:
        parts = []
        for package in np.unique(chunk["lane"]).tolist():
            own = chunk[chunk["lane"] == package]
            readings = np.concatenate([held.get(package, own[:0]), own], dtype=own.dtype)
            for name in ("t_ns", "value"):
                np.maximum.accumulate(readings[name], out=readings[name])
            readings = readings[np.append(np.diff(readings["t_ns"]) >= _SAME_READING_NS, True)]
            held[package] = readings[-2:]
            if len(readings) > 2:
                parts.append(intervals(package, readings[:-1]))
        yield concatenate(parts)
    yield concatenate([intervals(package, readings) for package, readings in held.items()])


def cropped(rows: Columns, end_ns: int) -> Columns:
    """Keep what lies between 0 and `end_ns`. A sample that straddles an end keeps its share."""
    if not length(rows):
        return rows
    t_ns = rows["t_ns"]
    if "interval_ns" not in rows:
        return select(rows, (t_ns >= 0) & (t_ns <= end_ns))
    inside_ns = np.minimum(t_ns, end_ns) - np.maximum(t_ns - rows["interval_ns"], 0)
    rows, inside_ns = select(rows, inside_ns > 0), inside_ns[inside_ns > 0]
    share = inside_ns / rows["interval_ns"]
    for name in rows.keys() - {"t_ns", "interval_ns", "cpu", "package"}:
        part = rows[name] * share
        rows[name] = part if name == "energy_j" else np.rint(part).astype(rows[name].dtype)
    return rows | {"t_ns": np.minimum(rows["t_ns"], end_ns), "interval_ns": inside_ns}


def marker_rows(markers: Array, origin_ns: int) -> Columns:
    is_frequency = markers["kind"] == MARKER_KINDS.index(FREQUENCY_KHZ)
    return {
        "t_ns": markers["t_ns"] - origin_ns,
        "cpu": markers["lane"],
        "kind": np.array(MARKER_KINDS)[markers["kind"]],
        "value": np.where(is_frequency, markers["value"], np.nan),
    }


def decision_rows(decisions: Sequence[Sequence[Any]], origin_ns: int) -> Columns:
    t_ns, cpus, kinds, values = zip(*decisions, strict=True)
    return {
        "t_ns": np.array(t_ns) - origin_ns,
        "cpu": np.array(cpus, float),
        "kind": np.array(kinds),
        "value": np.array(values, float),
    }

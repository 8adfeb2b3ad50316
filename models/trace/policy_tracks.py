"""What a window shows of NAPI's modes and of a power policy, for drawing and for export."""

from dataclasses import dataclass

import numpy as np

from jouletrace.models.arrays import Array, Columns
from jouletrace.models.trace import marks
from jouletrace.models.trace.markers import ACTIVE_CORES, DECISIONS, FREQUENCY_KHZ, KSOFTIRQD_WAKEUP
from jouletrace.models.trace.marks import NO_CPU, Level
from jouletrace.models.trace.window import MAX_SINGLE_EVENTS, Window

# Each level's column in a table, and the divisor that gives that column's unit.
_LEVEL_COLUMNS = {FREQUENCY_KHZ: ("frequency{}_ghz", 1e6), ACTIVE_CORES: ("active_cores{}", 1)}
# Whatever counts NAPI's modes also watches ksoftirqd, so there no marker means no wake-up.
KSOFTIRQD_NEEDS = (KSOFTIRQD_WAKEUP, "later_poll_packets")


@dataclass(frozen=True)
class Decisions:
    """Those of one kind on one cpu: each with its value, or else each bucket's count."""

    kind: str
    cpu: int
    t_ns: Array
    values: Array
    are_counts: bool


def level_steps(window: Window, kind: str) -> tuple[Array, Level] | None:
    """Edges, and the mean over cores between them: at each change if they are few, else buckets."""
    lanes = list(window.markers.get(kind, {}).values())
    if not lanes:
        return None
    edges_ns = window.edges_ns
    if sum(len(own.t_ns) for own in lanes) <= MAX_SINGLE_EVENTS:
        changes_ns = np.concatenate([edges_ns[[0, -1]], *(own.t_ns for own in lanes)])
        edges_ns = np.unique(np.maximum(changes_ns, window.from_ns))
    divisor = _LEVEL_COLUMNS[kind][1]
    return edges_ns, Level(*(values / divisor for values in marks.mean_level(lanes, edges_ns)))


def wakeups(window: Window) -> Array:
    return marks.counts(window.markers.get(KSOFTIRQD_WAKEUP, {}).values(), window.edges_ns)


def decisions(window: Window) -> list[Decisions]:
    lanes = [
        (kind, cpu, own)
        for kind in DECISIONS
        for cpu, own in window.markers.get(kind, {}).items()
        if len(own.t_ns)
    ]
    if sum(len(own.t_ns) for *_, own in lanes) <= MAX_SINGLE_EVENTS:
        return [Decisions(kind, cpu, *own, are_counts=False) for kind, cpu, own in lanes]
    edges_ns, found = window.edges_ns, []
    middles_ns = (edges_ns[:-1] + edges_ns[1:]) / 2
    for kind, cpu, own in lanes:
        counts = marks.counts([own], edges_ns)
        found.append(Decisions(kind, cpu, middles_ns[counts > 0], counts[counts > 0], True))
    return found


def marker_columns(window: Window) -> Columns:
    """For `bucket_rows`. What is about the whole machine stands on each bucket's first row."""
    cpus, edges_ns = window.cpus or (0,), window.edges_ns
    shape = (len(edges_ns) - 1, len(cpus))
    place = {cpu: at for at, cpu in enumerate(cpus)} | {NO_CPU: 0}
    columns = {}
    for kind, (name, divisor) in _LEVEL_COLUMNS.items():
        if kind in window.markers:
            levels = np.full((3, *shape), np.nan)
            for cpu, own in window.markers[kind].items():
                levels[:, :, place[cpu]] = marks.level(own, edges_ns)
            for bound, values in zip(("", "_min", "_max"), levels, strict=True):
                columns[name.format(bound)] = values.ravel() / divisor
    counted = [] if window.measured.isdisjoint(KSOFTIRQD_NEEDS) else [KSOFTIRQD_WAKEUP]
    for kind in (*counted, *filter(window.markers.__contains__, DECISIONS)):
        counts = np.zeros(shape)
        for cpu, own in window.markers.get(kind, {}).items():
            counts[:, place[cpu]] += marks.counts([own], edges_ns)
        columns[f"{kind.removesuffix('_us')}_count"] = counts.ravel()
    return columns

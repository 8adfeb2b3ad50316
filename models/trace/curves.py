"""The values that timeline tracks draw, computed from a window."""

from dataclasses import dataclass

import numpy as np

from jouletrace.models.arrays import Array, Columns
from jouletrace.models.metrics import SLEEP_STATES
from jouletrace.models.trace import policy_tracks
from jouletrace.models.trace.cells import merge
from jouletrace.models.trace.series import ENERGY, NS_PER_S, concatenate, divide, run_starts, select
from jouletrace.models.trace.sharing import Sharing
from jouletrace.models.trace.window import Window, interrupts_in

# With more distinct sample edges than this, several cores' samples are averaged per bucket.
_MAX_STEPS = 1200


@dataclass(frozen=True)
class Curve:
    """Values over successive intervals: the window's buckets, or else those between `edges_ns`."""

    values: Array
    low: Array | None = None
    high: Array | None = None
    edges_ns: Array | None = None
    # Tells curves of one run apart: a package, a sleep state.
    name: str = ""
    # The values stand at the edges, and are joined by straight lines.
    is_running_total: bool = False


def event_counts(window: Window) -> list[Curve]:
    cells = window.all_cores
    counted = cells | {"interrupts": interrupts_in(cells)} if cells else {}
    curves = [Curve(window.on_grid(counted, "interrupts", 0))]
    if "polls" in window.measured:
        curves.append(Curve(window.on_grid(cells, "polls", 0), name="polls"))
    return curves


def event_sums(name: str, window: Window) -> list[Curve]:
    return [Curve(window.on_grid(window.all_cores, name, 0))]


def event_means(name: str, scale: float, window: Window) -> list[Curve]:
    cells = window.all_cores
    counts = window.on_grid(cells, "gaps" if name == "gap_ns" else "rows", 0)
    low, high = (window.on_grid(cells, f"{name}_{bound}") / scale for bound in ("min", "max"))
    return [Curve(divide(window.on_grid(cells, name), counts) / scale, low, high)]


def _sample_lanes(window: Window, series: str) -> list[Columns]:
    """Each lane's cells in order, ending with the sample that covers the window's end."""
    cells = concatenate([window.cells[series], window.overhang[series]])
    if not cells:
        return []
    cells = merge([cells | {"t_ns": cells["end_ns_max"]}], 1)
    starts = run_starts(cells["lane"]).tolist()
    return [select(cells, slice(a, b)) for a, b in zip(starts, [*starts[1:], None], strict=True)]


def _ratio_over_intervals(
    window: Window, lanes: list[Columns], top: str, bottom: str, ranged: str | None
) -> Curve:
    """Σtop / Σbottom, with each sample spread over the interval that it really measured."""
    spans = [(lane["t_ns"] - lane["interval_ns"], lane["t_ns"]) for lane in lanes]
    edges = np.unique(np.concatenate([edge for span in spans for edge in span]))
    if len(lanes) > 1 and len(edges) > _MAX_STEPS:
        edges = window.edges_ns
    middles = (edges[:-1] + edges[1:]) / 2
    tops, bottoms = np.zeros(len(middles)), np.zeros(len(middles))
    low, high = np.full(len(middles), np.nan), np.full(len(middles), np.nan)
    for lane, (starts, ends) in zip(lanes, spans, strict=True):
        measured = ~np.isnan(lane[top] + lane[bottom])
        knots = np.maximum.accumulate(np.column_stack([starts, ends]).ravel())
        for sums, name in ((tops, top), (bottoms, bottom)):
            running = np.repeat(np.cumsum(np.append(0, np.where(measured, lane[name], 0))), 2)[1:-1]
            sums += np.diff(np.interp(edges, knots, running))
        if ranged:
            covering = np.minimum(np.searchsorted(ends, middles), len(ends) - 1)
            covered = (starts[covering] <= middles) & (middles <= ends[covering])
            ending_in = np.clip(np.searchsorted(edges, ends) - 1, 0, len(middles) - 1)
            for extreme, bound, pick in ((low, "min", np.fmin), (high, "max", np.fmax)):
                values = lane[f"{ranged}_{bound}"]
                pick(extreme, np.where(covered, values[covering], np.nan), out=extreme)
                pick.at(extreme, ending_in, values)
    per_second = NS_PER_S if bottom == "interval_ns" else 1
    values = divide(tops, bottoms) * per_second
    return Curve(values, low if ranged else None, high if ranged else None, edges)


def _scaled(curve: Curve, divisor: float, name: str = "") -> Curve:
    low, high = (None if bound is None else bound / divisor for bound in (curve.low, curve.high))
    return Curve(curve.values / divisor, low, high, curve.edges_ns, name)


def counter_ratio(
    top: str, bottom: str, ranged: str, divisor: float, window: Window
) -> list[Curve]:
    lanes = _sample_lanes(window, "counters")
    if not lanes or top not in lanes[0] or bottom not in lanes[0]:
        return []
    return [_scaled(_ratio_over_intervals(window, lanes, top, bottom, ranged), divisor)]


def busy_fraction(window: Window) -> list[Curve]:
    if not window.tsc_khz:
        return counter_ratio("busy_ns", "interval_ns", "busy_ns_per_s", NS_PER_S, window)
    return counter_ratio(
        "ref_cycles", "interval_ns", "ref_cycles_per_s", window.tsc_khz * 1e3, window
    )


def sleep_entries(window: Window) -> list[Curve]:
    lanes = _sample_lanes(window, "counters")
    return [
        _scaled(_ratio_over_intervals(window, lanes, column, "interval_ns", None), 1, state.upper())
        for state in SLEEP_STATES
        if lanes and (column := f"{state}_entries") in lanes[0]
    ]


def power(window: Window) -> list[Curve]:
    return [
        _scaled(
            _ratio_over_intervals(window, [lane], "energy_j", "interval_ns", "energy_j_per_s"),
            1,
            f"package {lane['lane'][0]}",
        )
        for lane in _sample_lanes(window, "energy")
    ]


def running_energy(window: Window) -> list[Curve]:
    """The energy from the window's start to each reading in it, and to its end."""
    sharing = Sharing.whole(window, ENERGY)
    totals_j, earlier_j = sharing.shares("energy_j")[:, 0], sharing.before_edges("energy_j")[:, 0]
    lines = []
    for lane in _sample_lanes(window, "energy"):
        at = window.packages.index(lane["lane"][0])
        if not np.isnan(totals_j[at]):
            knots = np.column_stack([lane["t_ns"] - lane["interval_ns"], lane["t_ns"]]).ravel()
            used_j = np.repeat(np.cumsum(np.append(0, lane["energy_j"])), 2)[1:-1]
            used_j = np.clip(used_j - np.nan_to_num(earlier_j[at]), 0, totals_j[at])
            knots = np.clip(np.maximum.accumulate(knots), window.from_ns, window.to_ns)
            lines.append((knots, used_j))
    if not lines:
        return []
    edges = np.unique(np.concatenate([knots for knots, _ in lines]))
    values = np.sum([np.interp(edges, *line) for line in lines], axis=0)
    return [Curve(values, edges_ns=edges, is_running_total=True)]


def napi_modes(window: Window) -> list[Curve]:
    cells = window.all_cores
    return [
        Curve(window.on_grid(cells, "first_poll_packets", 0), name="interrupt mode"),
        Curve(window.on_grid(cells, "later_poll_packets", 0), name="polling mode"),
    ]


def marker_level(kind: str, window: Window) -> list[Curve]:
    steps = policy_tracks.level_steps(window, kind)
    return [Curve(*steps[1], edges_ns=steps[0])] if steps else []


def core_heat(window: Window) -> Array:
    """Events per core and bucket."""
    cells = window.cells["events"]
    heat = np.zeros((len(window.cpus), len(window.grid_ns)))
    if cells:
        heat[np.searchsorted(window.cpus, cells["lane"]), window.bucket_of(cells)] = cells["rows"]
    return heat

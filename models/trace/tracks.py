"""What each timeline track shows for a window, ready to draw."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from models.metrics import SLEEP_STATES
from models.trace import policy_tracks
from models.trace.cells import across_lanes, merge
from models.trace.markers import ACTIVE_CORES, DECISIONS, FREQUENCY_KHZ
from models.trace.series import NS_PER_S, Array, Columns, concatenate, divide, run_starts, select
from models.trace.window import Window, interrupts_in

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


@dataclass(frozen=True)
class Track:
    name: str
    label: str
    unit: str
    # The trace must have one of these columns.
    needs: tuple[str, ...]
    curves: Callable[[Window], list[Curve]]
    # The event column to plot once single events show, and its divisor.
    per_event: tuple[str, float] | None = None
    is_log: bool = False

    def has_data(self, window: Window) -> bool:
        return not self.needs or not window.measured.isdisjoint(self.needs)


def _all_cores(window: Window) -> Columns:
    return across_lanes(window.cells["events"], window.width_ns)


def _event_counts(window: Window) -> list[Curve]:
    cells = _all_cores(window)
    counted = cells | {"interrupts": interrupts_in(cells)} if cells else {}
    curves = [Curve(window.on_grid(counted, "interrupts", 0))]
    if "polls" in window.measured:
        curves.append(Curve(window.on_grid(cells, "polls", 0), name="polls"))
    return curves


def _event_sums(name: str, window: Window) -> list[Curve]:
    return [Curve(window.on_grid(_all_cores(window), name, 0))]


def _event_means(name: str, scale: float, window: Window) -> list[Curve]:
    cells = _all_cores(window)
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


def _counter(top: str, bottom: str, ranged: str, divisor: float, window: Window) -> list[Curve]:
    lanes = _sample_lanes(window, "counters")
    if not lanes or top not in lanes[0] or bottom not in lanes[0]:
        return []
    return [_scaled(_ratio_over_intervals(window, lanes, top, bottom, ranged), divisor)]


def _busy(window: Window) -> list[Curve]:
    if not window.tsc_khz:
        return _counter("busy_ns", "interval_ns", "busy_ns_per_s", NS_PER_S, window)
    return _counter("ref_cycles", "interval_ns", "ref_cycles_per_s", window.tsc_khz * 1e3, window)


def _sleep(window: Window) -> list[Curve]:
    lanes = _sample_lanes(window, "counters")
    return [
        _scaled(_ratio_over_intervals(window, lanes, column, "interval_ns", None), 1, state.upper())
        for state in SLEEP_STATES
        if lanes and (column := f"{state}_entries") in lanes[0]
    ]


def _power(window: Window) -> list[Curve]:
    return [
        _scaled(
            _ratio_over_intervals(window, [lane], "energy_j", "interval_ns", "energy_j_per_s"),
            1,
            f"package {lane['lane'][0]}",
        )
        for lane in _sample_lanes(window, "energy")
    ]


def _energy(window: Window) -> list[Curve]:
    cells = across_lanes(window.cells["energy"], window.width_ns)
    if not cells:
        return []
    edges = np.append(window.from_ns, cells["end_ns_max"])
    return [
        Curve(np.cumsum(np.append(0, cells["energy_j"])), edges_ns=edges, is_running_total=True)
    ]


def _napi_modes(window: Window) -> list[Curve]:
    cells = _all_cores(window)
    return [
        Curve(window.on_grid(cells, "first_poll_packets", 0), name="interrupt mode"),
        Curve(window.on_grid(cells, "later_poll_packets", 0), name="polling mode"),
    ]


def _level(kind: str, window: Window) -> list[Curve]:
    steps = policy_tracks.level_steps(window, kind)
    return [Curve(*steps[1], edges_ns=steps[0])] if steps else []


def core_heat(window: Window) -> Array:
    """Events per core and bucket."""
    cells = window.cells["events"]
    heat = np.zeros((len(window.cpus), len(window.grid_ns)))
    if cells:
        heat[np.searchsorted(window.cpus, cells["lane"]), window.bucket_of(cells)] = cells["rows"]
    return heat


def _per_interrupt(name: str, label: str, unit: str) -> Track:
    return Track(name, label, unit, (name,), partial(_event_means, name, 1), (name, 1))


def _per_bucket(name: str, label: str) -> Track:
    return Track(f"{name}_sum", label, "B per bucket", (name,), partial(_event_sums, name))


def _per_core(name: str, label: str) -> Track:
    curves = partial(_counter, name, "interval_ns", f"{name}_per_s", 1)
    return Track(name, label, "per core·s", (name,), curves)


# Shown by default too, for the runs that have them.
_POLICY_TRACKS = (
    Track("napi_modes", "Packets received", "per bucket", ("later_poll_packets",), _napi_modes),
    Track(
        "ksoftirqd",
        "ksoftirqd wake-ups",
        "per bucket",
        policy_tracks.KSOFTIRQD_NEEDS,
        lambda window: [Curve(policy_tracks.wakeups(window))],
    ),
    Track("frequency", "Frequency", "GHz", (FREQUENCY_KHZ,), partial(_level, FREQUENCY_KHZ)),
    Track("active_cores", "Active cores", "", (ACTIVE_CORES,), partial(_level, ACTIVE_CORES)),
    Track("decisions", "Policy decisions", "", tuple(DECISIONS), lambda _: []),
)
TRACKS = {
    track.name: track
    for track in (
        Track("interrupts", "Interrupts", "per bucket", (), _event_counts, ("cpu", 1)),
        *_POLICY_TRACKS,
        Track(
            "gap",
            "Gap between interrupts",
            "µs",
            ("gap_ns",),
            partial(_event_means, "gap_ns", 1e3),
            ("gap_ns", 1e3),
            is_log=True,
        ),
        _per_interrupt("rx_bytes", "Received per interrupt", "B"),
        _per_interrupt("tx_bytes", "Sent per interrupt", "B"),
        _per_bucket("rx_bytes", "Received"),
        _per_bucket("tx_bytes", "Sent"),
        _per_interrupt("rx_desc", "Receive descriptors per interrupt", ""),
        _per_interrupt("tx_desc", "Transmit descriptors per interrupt", ""),
        _per_interrupt("rx_packets", "Packets received per interrupt", ""),
        _per_interrupt("tx_packets", "Packets sent per interrupt", ""),
        Track("power", "Power per package", "W", ("energy_j",), _power),
        Track("energy", "Energy since the window's start", "J", ("energy_j",), _energy),
        _per_core("instructions", "Instructions"),
        Track(
            "ipc",
            "Instructions per cycle",
            "",
            ("cycles",),
            partial(_counter, "instructions", "cycles", "ipc", 1),
        ),
        _per_core("llc_miss", "LLC misses"),
        Track("busy", "Busy fraction", "", ("ref_cycles", "busy_ns"), _busy),
        Track(
            "sleep",
            "Sleep-state entries",
            "per core·s",
            tuple(f"{state}_entries" for state in SLEEP_STATES),
            _sleep,
        ),
        Track("cores", "Interrupts by core", "per bucket", (), lambda _: []),
    )
}
DEFAULT_TRACKS = ("interrupts", "gap", "rx_bytes", "power", "busy")


def default_tracks(windows: Sequence[Window]) -> list[str]:
    having = [track.name for track in _POLICY_TRACKS if any(map(track.has_data, windows))]
    return [*DEFAULT_TRACKS, *having, *["cores"] * (len(windows[0].cpus) > 1)]

"""The timeline's tracks: their names, units, and the columns that they need."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

from jouletrace.models.metrics import SLEEP_STATES
from jouletrace.models.trace import curves, policy_tracks
from jouletrace.models.trace.curves import Curve
from jouletrace.models.trace.markers import ACTIVE_CORES, DECISIONS, FREQUENCY_KHZ
from jouletrace.models.trace.window import Window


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
    # What one of its curves is called, where the label and the curve's name would read badly.
    curve_label: str = ""

    def has_data(self, window: Window) -> bool:
        return not self.needs or not window.measured.isdisjoint(self.needs)


def _per_interrupt(name: str, label: str, unit: str) -> Track:
    return Track(name, label, unit, (name,), partial(curves.event_means, name, 1), (name, 1))


def _per_bucket(name: str, label: str) -> Track:
    return Track(f"{name}_sum", label, "B per bucket", (name,), partial(curves.event_sums, name))


def _per_core(name: str, label: str) -> Track:
    ratio = partial(curves.counter_ratio, name, "interval_ns", f"{name}_per_s", 1)
    return Track(name, label, "per core·s", (name,), ratio)


# Shown by default too, for the runs that have them.
_POLICY_TRACKS = (
    Track(
        "napi_modes", "Packets received", "per bucket", ("later_poll_packets",), curves.napi_modes
    ),
    Track(
        "ksoftirqd",
        "ksoftirqd wake-ups",
        "per bucket",
        policy_tracks.KSOFTIRQD_NEEDS,
        lambda window: [Curve(policy_tracks.wakeups(window))],
    ),
    Track(
        "frequency",
        "Frequency",
        "GHz",
        (FREQUENCY_KHZ,),
        partial(curves.marker_level, FREQUENCY_KHZ),
    ),
    Track(
        "active_cores",
        "Active cores",
        "",
        (ACTIVE_CORES,),
        partial(curves.marker_level, ACTIVE_CORES),
    ),
    Track("decisions", "Policy decisions", "", tuple(DECISIONS), lambda _: []),
)
TRACKS = {
    track.name: track
    for track in (
        Track("interrupts", "Interrupts", "per bucket", (), curves.event_counts, ("cpu", 1)),
        *_POLICY_TRACKS,
        Track(
            "gap",
            "Gap between interrupts",
            "µs",
            ("gap_ns",),
            partial(curves.event_means, "gap_ns", 1e3),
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
        Track(
            "power", "Power per package", "W", ("energy_j",), curves.power, curve_label="Power of"
        ),
        Track(
            "energy", "Energy since the window's start", "J", ("energy_j",), curves.running_energy
        ),
        _per_core("instructions", "Instructions"),
        Track(
            "ipc",
            "Instructions per cycle",
            "",
            ("cycles",),
            partial(curves.counter_ratio, "instructions", "cycles", "ipc", 1),
        ),
        _per_core("llc_miss", "LLC misses"),
        Track("busy", "Busy fraction", "", ("ref_cycles", "busy_ns"), curves.busy_fraction),
        Track(
            "sleep",
            "Sleep-state entries",
            "per core·s",
            tuple(f"{state}_entries" for state in SLEEP_STATES),
            curves.sleep_entries,
        ),
        Track("cores", "Interrupts by core", "per bucket", (), lambda _: []),
    )
}
DEFAULT_TRACKS = ("interrupts", "gap", "rx_bytes", "power", "busy")


def default_tracks(windows: Sequence[Window]) -> list[str]:
    having = [track.name for track in _POLICY_TRACKS if any(map(track.has_data, windows))]
    if len(windows[0].cpus) > 1:
        having.append("cores")
    return [*DEFAULT_TRACKS, *having]

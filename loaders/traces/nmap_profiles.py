"""Profile NMAP's thresholds from a window of a stored trace."""

from dataclasses import replace

import numpy as np

from jouletrace.loaders.traces.zoom import Zoom
from jouletrace.models.policies import nmap_profile as rules
from jouletrace.models.policies.nmap_profile import BUCKET_NS, Burst, Profile
from jouletrace.models.trace.cells import per_lane
from jouletrace.models.trace.series import select
from jouletrace.models.trace.window import Window

_MOST_BUCKETS = 2000
# Enough for a core's first 100 interrupts, even if ksoftirqd goes on polling after each.
_EARLY_EVENTS_PER_CORE = 2000
_MODES = ("first_poll_packets", "later_poll_packets")


def nmap_profile(zoom: Zoom) -> Profile | None:
    """From the window's largest burst. None if it has no packet in NAPI's interrupt mode."""
    if not zoom.trace.measured.issuperset(_MODES) or not (found := _largest_burst(zoom)):
        return None
    window, burst = found
    from_ns, to_ns = window.edges_ns[[burst.first, burst.end]].tolist()
    buckets = window.bucket_of(cells := window.cells["events"])
    cores = per_lane(select(cells, (buckets >= burst.first) & (buckets < burst.end)))
    modes = np.nan_to_num([cores[name] for name in _MODES]).T.tolist()
    totals = dict(zip(cores["lane"].tolist(), modes, strict=True))
    cpus = rules.busy_cores({cpu: sum(own) for cpu, own in totals.items()})
    early = Zoom(zoom.trace, from_ns, to_ns, cpus).page(0, _EARLY_EVENTS_PER_CORE * len(cpus))
    polled = (rules.polled_per_interrupt(select(early, early["cpu"] == cpu)) for cpu in cpus)
    thresholds = rules.median_thresholds(
        rules.derive_thresholds(own, *totals[cpu]) for cpu, own in zip(cpus, polled, strict=True)
    )
    return Profile(thresholds, cpus, from_ns, to_ns, burst.stands_out) if thresholds else None


def _largest_burst(zoom: Zoom) -> tuple[Window, Burst] | None:
    window = zoom.window(min(_MOST_BUCKETS, (zoom.to_ns - zoom.from_ns) // BUCKET_NS + 2))
    cells = window.all_cores
    burst = rules.find_burst(np.nansum([window.on_grid(cells, name, 0) for name in _MODES], 0))
    if not burst:
        return None
    # A long window's buckets are too wide to place the burst's start, so look again, closer.
    edges_ns = window.edges_ns
    from_ns, to_ns = edges_ns[[max(burst.first - 2, 0), min(burst.end + 2, len(edges_ns) - 1)]]
    if window.width_ns > BUCKET_NS and 2 * (to_ns - from_ns) < zoom.to_ns - zoom.from_ns:
        closer = _largest_burst(replace(zoom, from_ns=int(from_ns), to_ns=int(to_ns)))
        if closer and closer[1].stands_out:
            return closer
    return window, burst

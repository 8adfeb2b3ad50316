"""Profile NMAP's thresholds from a window of a stored trace."""

from dataclasses import replace

import numpy as np

from loaders.store.zoom import Zoom
from models.policies.nmap_profile import (
    BUCKET_NS,
    Profile,
    derive_thresholds,
    find_burst,
    polled_per_interrupt,
)
from models.trace.cells import per_lane
from models.trace.series import Array, select
from models.trace.window import Window

_MOST_BUCKETS = 2000
# Enough for the first 100 interrupts, even if ksoftirqd goes on polling after each.
_EARLY_EVENTS = 20_000


def nmap_profile(zoom: Zoom) -> Profile | None:
    """From the largest burst on the core that received most. None without NAPI's packet counts."""
    if "later_poll_packets" not in zoom.trace.measured:
        return None
    window = _buckets(zoom)
    if not (cores := per_lane(window.cells["events"])):
        return None
    packets = np.nan_to_num(cores["first_poll_packets"] + cores["later_poll_packets"])
    cpu = int(cores["lane"][np.argmax(packets)])
    found = None
    while burst := find_burst(sum(modes := _modes(window, cpu))):
        if found and not burst.stands_out:
            break
        from_ns, to_ns = window.edges_ns[[burst.first, burst.end]].tolist()
        totals = [float(counts[burst.first : burst.end].sum()) for counts in modes]
        found = (from_ns, to_ns, burst.stands_out, totals)
        # A long window's buckets are too wide to place the burst's start, so look again, closer.
        start_ns = max(zoom.from_ns, from_ns - window.width_ns)
        end_ns = min(zoom.to_ns, to_ns + window.width_ns)
        if window.width_ns <= BUCKET_NS or 2 * (end_ns - start_ns) > window.to_ns - window.from_ns:
            break
        window = _buckets(replace(zoom, from_ns=start_ns, to_ns=end_ns))
    if not found:
        return None
    from_ns, to_ns, is_burst, totals = found
    early = polled_per_interrupt(Zoom(zoom.trace, from_ns, to_ns, (cpu,)).page(0, _EARLY_EVENTS))
    thresholds = derive_thresholds(early, *totals)
    return Profile(thresholds, cpu, from_ns, to_ns, is_burst) if thresholds else None


def _buckets(zoom: Zoom) -> Window:
    return zoom.window(min(_MOST_BUCKETS, (zoom.to_ns - zoom.from_ns) // BUCKET_NS + 2))


def _modes(window: Window, cpu: int) -> list[Array]:
    cells = window.cells["events"]
    own = select(cells, cells["lane"] == cpu)
    names = ("first_poll_packets", "later_poll_packets")
    return [np.nan_to_num(window.on_grid(own, name, 0)) for name in names]

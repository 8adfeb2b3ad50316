"""NMAP's two thresholds, profiled from one burst as in §4.2 of its paper."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from statistics import median, median_low

import numpy as np
from numpy.typing import ArrayLike

from jouletrace.models.arrays import Array, Floats
from jouletrace.models.policies.nmap import Thresholds

EARLY_INTERRUPTS = 100
# The paper plots its bursts in packets per millisecond.
BUCKET_NS = 1_000_000


@dataclass(frozen=True)
class Burst:
    """A half-open range of buckets."""

    first: int
    end: int
    # False if the load never fell to the floor, so that the range is all there is.
    stands_out: bool


@dataclass(frozen=True)
class Profile:
    thresholds: Thresholds
    cpus: tuple[int, ...]
    from_ns: int
    to_ns: int
    # False if the load was steady, and the whole window was used.
    is_burst: bool


def find_burst(packets: ArrayLike) -> Burst | None:
    """The stretch of equal time buckets with the most packets above the quiet level.

    The paper leaves the finding to the eye. Here a burst lasts while the load stays above a floor
    a quarter of the way from the quiet level to the peak.
    """
    counts = np.asarray(packets, dtype=np.float64)
    if not counts.any():
        return None
    quiet, peak = np.percentile(counts, 10), counts.max()
    # Chance alone moves a count by its square root, and steady traffic is no burst.
    if peak < 2 * quiet or peak - quiet < 8 * np.sqrt(quiet + 2):
        return Burst(0, len(counts), stands_out=False)
    is_high = np.concatenate([[False], counts > quiet + (peak - quiet) / 4, [False]])
    firsts, ends = np.flatnonzero(np.diff(is_high)).reshape(-1, 2).T
    excess = np.concatenate([[0.0], np.cumsum(counts - quiet)])
    largest = np.argmax(excess[ends] - excess[firsts])
    return Burst(int(firsts[largest]), int(ends[largest]), stands_out=True)


def polled_per_interrupt(events: Mapping[str, Array]) -> Floats:
    """From one core's events in order. Later polls belong to the interrupt before them.

    A virtual interface has no interrupts, so there a first poll stands for one.
    """
    is_start = (np.asarray(events.get("polls", 0)) == 0) | (events["first_poll_packets"] > 0)
    polled = np.bincount(np.cumsum(is_start), np.nan_to_num(events["later_poll_packets"]))
    return polled[1:].astype(np.float64)


def derive_thresholds(
    early_polling_packets: ArrayLike, burst_interrupt_packets: float, burst_polling_packets: float
) -> Thresholds | None:
    """From one core: the polling-mode packets of each interrupt from the burst's start, in order,
    and the whole burst's packets in each mode. None if it had no interrupt-mode packet."""
    early = np.asarray(early_polling_packets, dtype=np.float64)[:EARLY_INTERRUPTS]
    if not len(early) or not burst_interrupt_packets:
        return None
    return Thresholds(float(early.max()), burst_polling_packets / burst_interrupt_packets)


def busy_cores(packets: Mapping[int, float]) -> tuple[int, ...]:
    """Those that took part in a burst: with at least half of the busiest one's packets."""
    most = max(packets.values(), default=0)
    return tuple(cpu for cpu, own in packets.items() if own and 2 * own >= most)


def median_thresholds(by_core: Iterable[Thresholds | None]) -> Thresholds | None:
    """The paper does not say which core to watch, and one core's maximum is much down to chance."""
    if not (found := [each for each in by_core if each]):
        return None
    return Thresholds(
        median_low(each.ni_packets for each in found), median(each.cu_ratio for each in found)
    )

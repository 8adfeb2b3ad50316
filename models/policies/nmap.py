"""NMAP (Kang et al., MICRO 2021): run a core flat out while NAPI is polling heavily.

A packet is handled in *interrupt mode* if the first poll after an interrupt took it, and in
*polling mode* if a later poll did. Each object here serves one core. Its methods return the
frequency to ask for, or None to leave it alone.
"""

from dataclasses import dataclass
from math import inf

from jouletrace.models.policies.utilisation import Ondemand

PERIOD_MS = 10


@dataclass(frozen=True)
class Thresholds:
    # NI_TH: more polling-mode packets than this after one interrupt mean a burst.
    ni_packets: float
    # CU_TH: a period's polling-mode packets per interrupt-mode packet, below which it is over.
    cu_ratio: float


def polling_ratio(interrupt_packets: float, polling_packets: float) -> float:
    if not interrupt_packets:
        return inf if polling_packets else 0.0
    return polling_packets / interrupt_packets


class Nmap:
    """The paper's monitor (algorithm 1) and decision engine (algorithm 2)."""

    def __init__(self, thresholds: Thresholds, fallback: Ondemand) -> None:
        self.thresholds = thresholds
        self.is_intensive = False
        # Of the last whole period.
        self.ratio = 0.0
        self._fallback = fallback
        self._interrupt_packets = self._polling_packets = 0
        self._polled_since_interrupt = 0

    def on_poll(self, packets: int, is_first: bool) -> float | None:
        """After each NAPI poll, so that a burst is noticed while the core is still polling."""
        if is_first:
            self._polled_since_interrupt = 0
            self.count(packets, 0)
            return None
        self._polled_since_interrupt += packets
        self.count(0, packets)
        return self.notify() if self._polled_since_interrupt > self.thresholds.ni_packets else None

    def count(self, interrupt_packets: int, polling_packets: int) -> None:
        """With `notify`, in place of `on_poll` where the kernel does the counting and comparing."""
        self._interrupt_packets += interrupt_packets
        self._polling_packets += polling_packets

    def notify(self) -> float | None:
        """NI_TH was passed."""
        if self.is_intensive:
            return None
        self.is_intensive = True
        return self._fallback.max_ghz

    def on_period(self, busy_fraction: float) -> float | None:
        self.ratio = polling_ratio(self._interrupt_packets, self._polling_packets)
        self._interrupt_packets = self._polling_packets = 0
        # No ratio is below a CU_TH of 0, which would hold an idle core at the top for ever.
        if self.ratio < self.thresholds.cu_ratio or not self.ratio:
            self.is_intensive = False
        return None if self.is_intensive else self._fallback.ghz(busy_fraction)


class SimpleNmap:
    """The variant of §4.1, which needs no thresholds: flat out while ksoftirqd is awake."""

    def __init__(self, fallback: Ondemand) -> None:
        self.is_intensive = False
        self._fallback = fallback
        self._fallback_ghz = fallback.max_ghz

    def on_ksoftirqd_wake(self) -> float | None:
        if self.is_intensive:
            return None
        self.is_intensive = True
        return self._fallback.max_ghz

    def on_ksoftirqd_sleep(self) -> float | None:
        if not self.is_intensive:
            return None
        self.is_intensive = False
        return self._fallback_ghz

    def on_period(self, busy_fraction: float) -> float | None:
        self._fallback_ghz = self._fallback.ghz(busy_fraction)
        return None if self.is_intensive else self._fallback_ghz

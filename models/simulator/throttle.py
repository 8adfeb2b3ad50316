"""Interrupt throttling: the least time that the NIC leaves between two interrupts."""

from models.simulator.recipe import AdaptiveItr


def adaptive_delay_ns(rule: AdaptiveItr, batch_bytes: float) -> float:
    """Treat large batches as bulk traffic, which is assumed to care less about latency."""
    return 1e3 * min(rule.max_us, rule.min_us + rule.us_per_kib * batch_bytes / 1024)

"""Metronome (Faltelli et al.): threads that poll one queue in turns, and sleep.

The thread that wins a try-lock drains the queue (a *busy period*) and sleeps T_S. One that loses
sleeps T_L. A *vacation* is the time between two busy periods.
"""

from dataclasses import dataclass


@dataclass(frozen=True)
class MetronomeRule:
    """M, V̄ and T_L default to the paper's."""

    threads: int = 3
    vacation_us: float = 10
    long_sleep_us: float = 500
    # The newest cycle's weight in the estimate of the load.
    smoothing: float = 0.05


def short_sleep_us(rule: MetronomeRule, load: float) -> float:
    """T_S = M·V̄·(1 − ρ)/(1 − ρ^M), written as a geometric sum so that ρ = 1 needs no care."""
    return rule.threads * rule.vacation_us / sum(load**power for power in range(rule.threads))


class Metronome:
    """The state that a queue's threads share. Only the holder of the lock changes it."""

    def __init__(self, rule: MetronomeRule) -> None:
        self.rule = rule
        # ρ: the arrival rate over the rate at which a thread drains the queue.
        self.load = 0.0

    def after_winning(self, vacation_us: float, busy_us: float) -> float:
        """How long to sleep, in µs, having drained the queue."""
        if cycle_us := vacation_us + busy_us:
            self.load += self.rule.smoothing * (busy_us / cycle_us - self.load)
        return short_sleep_us(self.rule, self.load)

    def after_losing(self) -> float:
        return self.rule.long_sleep_us


# The closed forms of the paper's §4, which the simulator is checked against.


def mean_busy_us(vacation_us: float, load: float) -> float:
    """E[B | V]."""
    return vacation_us * load / (1 - load)


def high_load_vacation_cdf(x_us: float, short_us: float, long_us: float, threads: int) -> float:
    """P(V ≤ x), when one thread sleeps T_S and the others are at random points of T_L."""
    return 1.0 if x_us >= short_us else 1 - (1 - x_us / long_us) ** (threads - 1)


def high_load_vacation_us(short_us: float, long_us: float, threads: int) -> float:
    return long_us / threads * (1 - (1 - short_us / long_us) ** threads)


def low_load_vacation_us(short_us: float, threads: int) -> float:
    """E[V], when every thread wins and sleeps T_S."""
    return short_us / threads

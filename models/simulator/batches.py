"""A core's history, from which its counters and energy are derived."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from jouletrace.models.arrays import Floats
from jouletrace.models.simulator.recipe import Machine
from jouletrace.models.simulator.sleep import AWAKE


class Batches(NamedTuple):
    """A row per batch of work. The core works from `start_ns` to `end_ns`, else it idles."""

    # When the core was called, which is before `start_ns` if it had to wake.
    t_ns: Floats
    # The sleep state that the batch woke the core from.
    state: Floats
    start_ns: Floats
    end_ns: Floats
    ghz: Floats
    instructions: Floats
    llc_misses: Floats

    @property
    def idle_from_ns(self) -> Floats:
        """When the idle period before each batch began."""
        return np.concatenate([[0.0], self.end_ns[:-1]])


class History(NamedTuple):
    batches: Batches
    # By column, a row per interrupt or poll.
    events: dict[str, Floats]


def columns_of(values: list[float], count: int) -> Floats:
    """From rows laid end to end, which is the quickest way for an inner loop to keep them."""
    return np.fromiter(values, np.float64, len(values)).reshape(-1, count).T


class Meter:
    """Reads running totals off a core's history at given instants."""

    def __init__(self, batches: Batches, at_ns: Floats) -> None:
        self.idle_ns = batches.start_ns - batches.idle_from_ns
        self.work_ns = batches.end_ns - batches.start_ns
        # The batch in progress, or being waited for, at each instant.
        self.row = row = np.searchsorted(batches.end_ns, at_ns)
        start_ns = batches.start_ns[row]
        self._idle_left = _share(start_ns - at_ns, self.idle_ns[row])
        self._work_left = _share(batches.end_ns[row] - at_ns, self.work_ns[row])

    def totals(self, working: Floats, idling: Floats | None = None) -> Floats:
        """Each batch's amount accrues evenly over its work, and over the idle period before."""
        totals = np.cumsum(working)[self.row] - working[self.row] * self._work_left
        if idling is not None:
            totals += np.cumsum(idling)[self.row] - idling[self.row] * self._idle_left
        return totals


def closing_batch(
    machine: Machine, free_ns: float, to_ns: int, ghz: float, sleep_state: Callable[[float], int]
) -> tuple[float, ...]:
    """An empty batch past the window's end, which gives the last idle period a state."""
    end_ns = max(free_ns, to_ns) + 1
    state = sleep_state(end_ns - free_ns)
    start_ns = end_ns + (0 if state == AWAKE else machine.sleep_states[state].exit_us * 1e3)
    return end_ns, state, start_ns, start_ns, ghz, 0, 0


def _share(part_ns: Floats, whole_ns: Floats) -> Floats:
    return np.clip(part_ns / np.maximum(whole_ns, 1e-9), 0, 1)

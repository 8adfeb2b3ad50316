"""Follow a plan's schedule: choose its step from the load, and give it up when it cannot hold."""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto
from typing import TYPE_CHECKING

import numpy as np

from jouletrace.models.arrays import Floats
from jouletrace.models.bounds import Bound
from jouletrace.models.metrics import percentile_of

if TYPE_CHECKING:
    # Whatever reads a trace needs `Move`, and should not wait for pydantic.
    from jouletrace.models.plan.saved import PlanFile, Step

# A server that just meets its SLA is thought to break it about once in this many epochs.
_EPOCHS_PER_FALSE_ALARM = 1000
# A reset costs far more than a slower setting saves in a short lull.
_HOLDS_AFTER_A_RESET = 10
_MOST_DOUBLINGS = 6


class Move(Enum):
    FASTER = auto()
    SLOWER = auto()
    # To stock, for these two reasons.
    OUTSIDE = auto()
    SLA_BROKEN = auto()


@dataclass(frozen=True)
class ScheduleRule:
    # A slower step must have room for this much more than the load, for this many epochs.
    hysteresis_pct: float = 10
    hold_epochs: int = 30
    # The first stay at stock after the SLA was broken. Each further one is twice as long.
    backoff_epochs: int = 300


class Follower:
    """Starts at stock. Tell it each epoch's load, and set `step` whenever it gives a move."""

    def __init__(self, plan: "PlanFile", rule: ScheduleRule) -> None:
        self._plan, self._rule = plan, rule
        # None is stock.
        self.step: Step | None = None
        self._loads: deque[float] = deque(maxlen=rule.hold_epochs)
        self._is_first = True
        self._barred_epochs = self._breaches = 0

    def on_epoch(self, load_rps: float, is_sla_broken: bool = False) -> Move | None:
        self._loads.append(load_rps)
        is_calm, self._is_first = self._is_first or len(self._loads) == self._loads.maxlen, False
        self._barred_epochs -= 1
        if is_sla_broken:
            self._breaches += self.step is not None
            doublings = min(max(self._breaches - 1, 0), _MOST_DOUBLINGS)
            self._barred_epochs = self._rule.backoff_epochs << doublings
            return self._go(None, Move.SLA_BROKEN)
        if (needed := self._plan.step_at(load_rps)) is None:
            return self._go(None, Move.OUTSIDE)
        if self._rank(needed) > self._rank(self.step):
            return self._go(needed, Move.FASTER)
        roomy = self._plan.step_at(max(self._loads) * (1 + self._rule.hysteresis_pct / 100))
        is_planned = self._plan.step_at(min(self._loads)) is not None
        may_slow = is_calm and is_planned and self._barred_epochs <= 0
        if may_slow and self._rank(roomy) < self._rank(self.step):
            return self._go(roomy, Move.SLOWER)
        return None

    def note_reset(self) -> None:
        """Take note that a move has reset the NIC, and so move to slower steps more rarely."""
        self._loads = deque(maxlen=_HOLDS_AFTER_A_RESET * self._rule.hold_epochs)

    def _rank(self, step: "Step | None") -> int:
        return len(self._plan.schedule) if step is None else self._plan.schedule.index(step)

    def _go(self, step: "Step | None", move: Move) -> Move | None:
        has_moved, self.step = step != self.step, step
        return move if has_moved else None


class SlaWatch:
    """Tells from timed requests whether an SLA's bounds on latency are broken.

    One slow request in a hundred is what a p99 allows. So a bound is broken only if the latest
    epochs, however many, hold more slow requests than chance would give a server that meets it.
    """

    def __init__(self, bounds: Sequence[Bound], epochs: int) -> None:
        self.bounds = [
            bound
            for bound in bounds
            if bound.is_upper and (bound.metric == "mean_us" or percentile_of(bound.metric))
        ]
        # For each epoch, the newest first: its requests, then how many were over each bound.
        self._counts: deque[list[int]] = deque(maxlen=epochs)

    def forget(self) -> None:
        """Start afresh, for another setting."""
        self._counts.clear()

    def is_broken(self, latencies_us: Floats) -> bool:
        from scipy.special import bdtrc

        if not len(latencies_us):
            return False
        slow = [int((latencies_us > bound.limit).sum()) for bound in self.bounds]
        self._counts.appendleft([len(latencies_us), *slow])
        requests, *totals = np.cumsum(self._counts, axis=0).T
        for bound, over in zip(self.bounds, totals, strict=True):
            if (rank := percentile_of(bound.metric)) is None:
                if not bound.is_met(latencies_us.mean()):
                    return True
            elif bdtrc(over - 1, requests, 1 - rank / 100).min() < 1 / _EPOCHS_PER_FALSE_ALARM:
                return True
        return False

"""What a live policy did, and the figures that sum it up."""

from collections import deque
from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np

from jouletrace.models.runs import Run
from jouletrace.models.trace import markers

# Of the latest, so that a policy can run for months.
_KEPT_REACTIONS = 100_000


class Decision(NamedTuple):
    """A marker, on the monotonic clock that BPF also uses."""

    t_ns: int
    cpu: int | None
    kind: str
    value: float | None = None
    # From the kernel's event until the knob had been written.
    reaction_us: float | None = None


Log = Callable[[Decision], None]


def within(decisions: Iterable[Decision], from_ns: int, to_ns: int) -> list[Decision]:
    """The window begins with the levels that were in force."""
    ordered = sorted(decisions, key=lambda each: each.t_ns)
    levels = {
        (each.kind, each.cpu): each._replace(t_ns=from_ns)
        for each in ordered
        if each.t_ns < from_ns and each.kind in markers.LEVELS
    }
    return [*levels.values(), *(each for each in ordered if from_ns <= each.t_ns < to_ns)]


class Tally:
    """Give it decisions in the order of their times."""

    def __init__(self, decisions: Iterable[Decision] = ()) -> None:
        self._count = 0
        self._reactions_us: deque[float] = deque(maxlen=_KEPT_REACTIONS)
        self._cores: Decision | None = None
        self._first_ns, self._core_ns = 0, 0.0
        for decision in decisions:
            self.add(decision)

    def add(self, decision: Decision) -> None:
        self._count += decision.kind in markers.DECISIONS
        if decision.reaction_us is not None:
            self._reactions_us.append(decision.reaction_us)
        if decision.kind == markers.ACTIVE_CORES:
            self._first_ns = self._first_ns if self._cores else decision.t_ns
            self._core_ns, self._cores = self._core_ns_until(decision.t_ns), decision

    def fields(self, end_ns: int) -> Run:
        fields: Run = {"policy_decisions": self._count}
        if self._reactions_us:
            p50_us, p99_us = np.percentile(self._reactions_us, [50, 99]).tolist()
            fields |= {"reaction_p50_us": p50_us, "reaction_p99_us": p99_us}
        if self._cores and end_ns > self._first_ns:
            fields["mean_active_cores"] = self._core_ns_until(end_ns) / (end_ns - self._first_ns)
        return fields

    def _core_ns_until(self, t_ns: int) -> float:
        last = self._cores
        return self._core_ns + ((last.value or 0) * (t_ns - last.t_ns) if last else 0)

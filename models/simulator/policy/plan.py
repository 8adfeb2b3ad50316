"""Expand a comparison of policies into runs."""

from dataclasses import dataclass
from itertools import product

from jouletrace.models.errors import UserError
from jouletrace.models.simulator.plan import seed_of
from jouletrace.models.simulator.policy.recipe import PolicyRecipe, SystemName, Workload

BYPASSING = ("busy_poll", "metronome")
GOVERNED = ("ondemand", "nmap", "nmap-simple")
_MOST_BACKLOG_S = 10


@dataclass(frozen=True)
class PolicyPlan:
    recipe: PolicyRecipe
    workload: str
    system: SystemName
    load: int
    # None if the queue is polled, or a governor sets the frequency.
    itr_us: float | None
    dvfs_ghz: float | None
    repeat: int

    @property
    def traffic(self) -> Workload:
        return self.recipe.workloads[self.workload]

    @property
    def from_ns(self) -> int:
        return round(self.traffic.warmup_ms * 1e6)

    @property
    def window_ns(self) -> int:
        return round(self.traffic.window_ms * 1e6)

    @property
    def to_ns(self) -> int:
        return self.from_ns + self.window_ns

    @property
    def seed(self) -> int:
        """The same for every system, so that all of them meet the same requests."""
        return seed_of(self.recipe.seed, self.workload, self.load, self.repeat)

    def check_backlog(self, now_ns: float) -> None:
        """Without a limit, a slip in a constant could keep a run going for days."""
        if now_ns > self.to_ns + _MOST_BACKLOG_S * 1e9:
            raise UserError(
                f"{self.workload} at {self.load:,} requests/s leaves {self.system} with over "
                f"{_MOST_BACKLOG_S} s of backlog. Lower the load, or the time that a request takes."
            )


def plan_policy_runs(recipe: PolicyRecipe) -> list[PolicyPlan]:
    return [
        PolicyPlan(recipe, name, system, load, *setting, repeat)
        for name, workload in recipe.workloads.items()
        for load, system in product(workload.loads_rps, workload.systems)
        for setting in _settings(recipe, workload, system)
        for repeat in range(recipe.repeats)
    ]


def _settings(
    recipe: PolicyRecipe, workload: Workload, system: SystemName
) -> list[tuple[float | None, float | None]]:
    if system == "linux_tuned":
        return list(product(workload.itr_us, workload.dvfs_ghz))
    itr_us = None if system in BYPASSING else recipe.napi.itr_us
    return [(itr_us, None if system in GOVERNED else recipe.machine.max_ghz)]

"""Expand a recipe's grids into runs that can be simulated in any order, in any process."""

import hashlib
from dataclasses import dataclass
from itertools import product

from jouletrace.models.simulator.recipe import (
    EchoLoop,
    OpenLoop,
    Recipe,
    Stack,
    System,
    Work,
    Workload,
)


@dataclass(frozen=True)
class RunPlan:
    recipe: Recipe
    workload: str
    system: str
    load: int | None
    itr_us: float | None
    dvfs_ghz: float | None
    repeat: int
    seed: int

    @property
    def modes(self) -> System:
        return self.recipe.systems[self.system]

    @property
    def stack(self) -> Stack:
        return self.recipe.stacks[self.modes.stack]

    @property
    def request_work(self) -> Work:
        return self.recipe.workloads[self.workload].work[self.modes.stack]

    @property
    def unwind_work(self) -> Work:
        """What follows a batch's last reply: the stack's path, unless the workload has its own."""
        return self.recipe.workloads[self.workload].unwind.get(self.modes.stack, self.stack.unwind)


def plan_runs(recipe: Recipe) -> list[RunPlan]:
    plans = []
    for (name, workload), (system, modes) in product(
        recipe.workloads.items(), recipe.systems.items()
    ):
        delays_us = workload.itr_us if modes.itr_mode == "fixed" else [None]
        speeds_ghz = workload.dvfs_ghz if modes.dvfs_mode == "fixed" else [None]
        for setting in product(_loads(workload), delays_us, speeds_ghz, range(recipe.repeats)):
            key = (name, system, *setting)
            plans.append(RunPlan(recipe, *key, seed=seed_of(recipe.seed, *key)))
    return plans


def _loads(workload: Workload) -> list[int] | list[None]:
    if isinstance(workload, OpenLoop):
        return workload.loads_rps
    if isinstance(workload, EchoLoop):
        return workload.loads_bytes
    return [None]


def seed_of(*key: str | float | None) -> int:
    """From the run's identity and not its position, so that growing a grid changes no other run."""
    return int.from_bytes(hashlib.sha256(repr(key).encode()).digest()[:8], "big")

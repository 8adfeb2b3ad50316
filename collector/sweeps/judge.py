"""What a live search is after, and how its runs compare."""

import math
from dataclasses import dataclass

import pandas as pd

from jouletrace.collector.sweeps.spec import Tuning
from jouletrace.models.bounds import DEFAULT_SLA_US
from jouletrace.models.errors import UserError
from jouletrace.models.quality import LOAD_TOLERANCE
from jouletrace.models.repeats import loop_of
from jouletrace.models.runs import Run
from jouletrace.models.tuner.answers import goal_words
from jouletrace.models.tuner.goal import DEFAULT_OBJECTIVE, Goal
from jouletrace.models.tuner.prior import PriorName


@dataclass(frozen=True)
class Request:
    """The file's [tune] table with the flags applied, and the flags that it has no key for."""

    tuning: Tuning
    seed: int
    penalty: bool = False
    prior: PriorName = "model"


@dataclass(frozen=True)
class Judge:
    """How runs compare. The first trial that works shows what this machine and workload give."""

    goal: Goal
    # energy_j, or cpu_busy_s on a machine that measures no energy.
    cost_field: str = "energy_j"
    requests: float | None = None

    @classmethod
    def of(cls, run: Run, request: Request) -> "Judge":
        tuning = request.tuning
        row = {name: run.get(name) for name in ("workload", "load", "p99_us", "time_s", "requests")}
        loop = tuning.loop or loop_of(pd.DataFrame([row]))
        sla_us = tuning.sla_us or (DEFAULT_SLA_US if loop == "open" else math.inf)
        goal = Goal(tuning.objective or DEFAULT_OBJECTIVE[loop], loop, sla_us, request.penalty)
        if not run.get("p99_us") and (goal.has_sla or "p99_us" in goal.factors):
            raise UserError("The workload reports no p99, so there can be no target for it.")
        return cls(goal, "energy_j" if run.get("energy_j") else "cpu_busy_s", run.get("requests"))

    @property
    def is_by_busy_time(self) -> bool:
        return self.cost_field == "cpu_busy_s" and "energy_j" in self.goal.factors

    @property
    def words(self) -> str:
        if not self.is_by_busy_time:
            return f"Searching for the {goal_words(self.goal)}."
        aim = goal_words(self.goal).replace("energy", "CPU busy time")
        return f"This machine measures no energy. Searching for the {aim} instead."

    def results(self, run: Run) -> Run | None:
        """For the tuner alone, whose name for the cost is energy_j. Never stored."""
        achieved, load = run.get("achieved_rps", math.inf), run.get("load") or 0
        # A setting that turns requests away would otherwise look cheap.
        is_overloaded = self.goal.loop == "open" and achieved < load * (1 - LOAD_TOLERANCE)
        if run["status"] == "failed" or is_overloaded:
            return None
        scale = 1.0
        if self.goal.loop == "closed" and self.requests and run.get("requests"):
            scale = self.requests / run["requests"]
        totals = {"energy_j": run.get(self.cost_field), "time_s": run.get("time_s")}
        return {name: total and total * scale for name, total in totals.items()} | {
            "p99_us": run.get("p99_us")
        }

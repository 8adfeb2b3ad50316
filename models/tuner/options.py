"""What a user may ask of a search. The commands' help reads this, so it loads no slow library."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal, get_args

from jouletrace.models.bounds import Bound

if TYPE_CHECKING:
    from jouletrace.models.goals import Goal
    from jouletrace.models.workloads import Workload

# Short names for the commonest costs.
Objective = Literal["energy", "edp", "latency"]
OBJECTIVES: tuple[Objective, ...] = get_args(Objective)
PriorName = Literal["model", "quadratic"]
PRIORS: tuple[PriorName, ...] = get_args(PriorName)

DEFAULT_TRIALS = 12
MOST_SEED = 2**32 - 1


@dataclass(frozen=True)
class SearchOptions:
    trials: int = DEFAULT_TRIALS
    seed: int = 0
    # Trials of one setting differ, so it may be worth measuring again.
    noisy: bool = False
    prior: PriorName = "model"
    # Fold the bounds into the cost, as arXiv 2502.14987 does, in place of modelling them apart.
    penalty: bool = False


def objective_costs(workload: "Workload") -> dict[Objective, str]:
    """Give the metric that each objective stands for in this workload."""
    latency = next(iter(workload.latencies), "p99_us") if workload.loop == "open" else "time_s"
    return {"energy": workload.default_cost[0], "edp": "edp_js", "latency": latency}


def tuning_sla_us(
    workload: "Workload", cost: str | None, sla: Sequence[Bound], sla_us: float | None
) -> float:
    """Give the bound on p99. Unless a cost is named, a closed loop has none by default."""
    if sla_us is None and workload.loop == "closed" and not cost:
        return math.inf
    return workload.sla_us(sla, sla_us)


def default_cost(workload: "Workload", objective: Objective | None) -> str | None:
    """Give the cost where none is named, or None for that of Fronts."""
    if not objective and workload.loop == "closed" and "edp_js" in workload.metrics:
        return "edp_js"
    return objective_costs(workload)[objective] if objective and objective != "energy" else None


def tuning_goal(
    workload: "Workload",
    objective: Objective | None = None,
    cost: str | None = None,
    sla: Sequence[Bound] = (),
    sla_us: float | None = None,
) -> "Goal":
    """Settle the goal as Fronts does, except that a closed loop's default is energy × time."""
    sla_us = tuning_sla_us(workload, cost, sla, sla_us)
    return workload.goal(cost or default_cost(workload, objective), sla, sla_us)

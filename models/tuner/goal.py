"""What a trial measured, and what the search minimises."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from jouletrace.models.errors import UserError
from jouletrace.models.metrics import Metric, metric
from jouletrace.models.repeats import PERFORMANCE, Loop
from jouletrace.models.runs import is_missing

Objective = Literal["energy", "edp", "latency"]
OBJECTIVES: tuple[Objective, ...] = ("energy", "edp", "latency")
DEFAULT_OBJECTIVE: dict[Loop, Objective] = {"open": "energy", "closed": "edp"}
RESULT_FIELDS = ("time_s", "p99_us", "energy_j")

# Results under the names of run fields: numbers for one trial, or arrays for many.
Results = Mapping[str, Any]


@dataclass(frozen=True)
class Goal:
    objective: Objective = "energy"
    loop: Loop = "open"
    # The highest p99 allowed.
    sla_us: float = math.inf
    # Fold the SLA into the cost, as arXiv 2502.14987 does, in place of modelling it apart.
    penalty: bool = False

    def __post_init__(self) -> None:
        if self.objective not in OBJECTIVES:
            raise UserError(f"The objective must be one of {', '.join(OBJECTIVES)}.")
        if not self.sla_us > 0:
            raise UserError("The SLA must be above 0 µs.")

    @property
    def has_sla(self) -> bool:
        return math.isfinite(self.sla_us)

    @property
    def factors(self) -> tuple[str, ...]:
        """The results whose product is the cost."""
        if self.objective == "latency":
            return (PERFORMANCE[self.loop],)
        return ("energy_j", "time_s") if self.objective == "edp" else ("energy_j",)

    @property
    def metric(self) -> Metric:
        return metric("edp_js" if self.objective == "edp" else self.factors[0])

    def cost(self, results: Results) -> Any:
        return math.prod(results[name] for name in self.factors)

    def penalised_cost(self, results: Results) -> Any:
        """The paper's form: every µs over the SLA adds the whole cost again."""
        if not self.has_sla:
            return self.cost(results)
        return self.cost(results) * np.maximum(results["p99_us"] - self.sla_us + 1, 1)

    def meets_sla(self, results: Results) -> Any:
        if not self.has_sla:
            return np.full(np.shape(self.cost(results)), True)
        return results["p99_us"] <= self.sla_us

    def fault(self, results: Results | None) -> str | None:
        """Why one trial's results are of no use to this goal, if they are not."""
        if results is None or results.get("status") == "failed":
            return "the trial failed"
        for name in (*self.factors, *(["p99_us"] if self.has_sla else [])):
            if is_missing(results.get(name)):
                return f"{name} was not measured"
            if not 0 < results[name] < math.inf:
                return f"{name} is {results[name]:g}"
        return None

"""The best settings of each load, their gain over a baseline, and how far to trust them."""

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd

from jouletrace.models.arrays import Array, Columns
from jouletrace.models.goals import Ranking
from jouletrace.models.knobs import with_modes
from jouletrace.models.metrics import change_pct
from jouletrace.models.pareto.points import Pareto, as_arrays, best_factors, point_ids
from jouletrace.models.runs import Run, is_missing

PERCENT_RULE = "(value ÷ baseline − 1) × 100, so −40% means 40% less than the baseline"


@dataclass(frozen=True)
class BestPoint:
    # Which of BEST this point is; one point can be several.
    goals: tuple[str, ...]
    point: Run
    # In percent by PERCENT_RULE, against the baseline's best point for the same goal.
    changes_pct: tuple[float | None, ...]
    cautions: tuple[str, ...]


@dataclass(frozen=True)
class Panel:
    load: float | None
    title: str
    points: pd.DataFrame
    best: list[BestPoint]
    # The least cost over all systems; else the nearest miss, whose `can_win` is false.
    winner: Run
    ties: list[Run]
    winner_cautions: tuple[str, ...]
    # The baseline's least cost; else its nearest miss.
    reference: Run | None
    y: str

    @property
    def cost_change_pct(self) -> float | None:
        if self.reference is None or not self.winner["can_win"]:
            return None
        return change_pct(self.winner[self.y], self.reference[self.y])

    @property
    def baseline_fault(self) -> str:
        """Why the baseline's point could not win, to follow its name; empty if it could."""
        if self.reference is None or self.reference["can_win"]:
            return ""
        if not self.reference["served_load"]:
            return "does not keep up with the load"
        return (
            "is not known to meet the SLA" if self.reference["sla_untested"] else "misses the SLA"
        )


def _columns(pareto: Pareto, points: pd.DataFrame) -> Columns:
    """Take what ranks a point and what names it."""
    names = ["system", *with_modes(pareto.workload.knobs), *pareto.goal.ranked_by]
    names += ["within_sla", "sla_untested", "achieved_rps", "load"]
    if pareto.per == "run":
        names.append("run_id")
    return as_arrays(points, names) | {"point_id": point_ids(points).to_numpy()}


def _at_load(loads: Array, load: float) -> Array:
    return np.flatnonzero(np.isnan(loads) if math.isnan(load) else loads == load)


def panels(pareto: Pareto) -> list[Panel]:
    goal, factors = pareto.goal, best_factors(pareto.goal)
    columns, baseline = (_columns(pareto, p) for p in (pareto.points, pareto.baseline.points))
    result = []
    for load in np.unique(columns["load"]).tolist():
        members, own = _at_load(columns["load"], load), _at_load(baseline["load"], load)
        references = {
            kind: Ranking(baseline, goal, own, factors[kind]).best for kind in factors if len(own)
        }
        systems = columns["system"][members]
        best = [
            entry
            for system in sorted(set(systems))
            for entry in _best_points(pareto, columns, members[systems == system], references)
        ]
        everyone = Ranking(columns, goal, members)
        result.append(
            Panel(
                None if math.isnan(load) else load,
                pareto.workload.load_label(load) or pareto.workload.name,
                pareto.points.iloc[members],
                best,
                everyone.best,
                everyone.ties,
                tuple(everyone.cautions),
                references.get("least_energy"),
                goal.cost,
            )
        )
    return result


def _best_points(
    pareto: Pareto, columns: Columns, members: Array, references: dict[str, Run]
) -> list[BestPoint]:
    """List one system's best points at one load."""
    entries: dict[str, BestPoint] = {}
    for kind, factors in best_factors(pareto.goal).items():
        ranking = Ranking(columns, pareto.goal, members, factors)
        point, change = ranking.best, None
        if not point["can_win"]:
            caution = f"no setting qualifies; this nearest miss {pareto.goal.miss_words(point)}"
            return [BestPoint((), point, (), (caution,))]
        if references and point["system"] != pareto.baseline.system:
            products = (math.prod(p[name] for name in factors) for p in (point, references[kind]))
            change = change_pct(*products)
        known = entries.get(point["point_id"], BestPoint((), point, (), ()))
        entries[point["point_id"]] = BestPoint(
            (*known.goals, kind),
            point,
            (*known.changes_pct, None if is_missing(change) else change),
            tuple(dict.fromkeys([*known.cautions, *ranking.cautions])),
        )
    return list(entries.values())

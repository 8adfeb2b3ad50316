"""The best settings of each load, their gain over a baseline, and how far to trust them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from jouletrace.models.arrays import Array, Columns
from jouletrace.models.goals import Ranking
from jouletrace.models.metrics import change_pct
from jouletrace.models.pareto.points import Pareto, best_factors
from jouletrace.models.runs import Run, is_missing

# A page has room to name this many systems beside the baseline. Its tables hold the rest.
MOST_SYSTEMS_NAMED = 9


@dataclass(frozen=True)
class BestPoint:
    """A system's best point at one load, or its nearest miss."""

    # Which of BEST this point is; one point can be several, and a nearest miss is none.
    goals: tuple[str, ...]
    point: Run
    # For each goal, (value ÷ baseline − 1) × 100 against the baseline's best point for that goal.
    changes_pct: tuple[float | None, ...] = ()
    cautions: tuple[str, ...] = ()
    # The system's other settings that the runs cannot tell from it.
    near: Sequence[Run] = ()


@dataclass(frozen=True)
class Panel:
    load: float | None
    title: str
    points: pd.DataFrame
    # The systems are in the order of their least costs.
    best: list[BestPoint]
    # The least cost over all systems; else the nearest miss, whose `can_win` is false.
    winner: Run
    ties: list[Run]
    # The systems that have the winner, or a setting that the runs cannot tell from it.
    tied_systems: list[str]
    winner_doubts: tuple[str, ...]
    tie_words: str
    # The baseline's least cost; else its nearest miss.
    reference: Run | None
    y: str

    @property
    def winner_cautions(self) -> tuple[str, ...]:
        return (*self.winner_doubts, self.tie_words) if self.tie_words else self.winner_doubts

    @property
    def named(self) -> list[BestPoint]:
        """The best points that a page names, beside the baseline's."""
        return [best for best in self.best if not self.is_baseline(best.point)][:MOST_SYSTEMS_NAMED]

    def is_tied_for_best(self, point: Run) -> bool:
        """Whether a system's best point is the winner, or as good."""
        return bool(point["can_win"]) and point["system"] in self.tied_systems

    def is_baseline(self, point: Run) -> bool:
        return self.reference is not None and point["system"] == self.reference["system"]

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


def _at_load(loads: Array, load: float) -> Array:
    return np.flatnonzero(np.isnan(loads) if math.isnan(load) else loads == load)


def panels(pareto: Pareto, every_goal: bool = False) -> list[Panel]:
    """Rank each load. A system's best is its least cost, and with `every_goal` all of BEST."""
    goal = pareto.goal
    factors = {"least_energy": (goal.cost,)} | (best_factors(goal) if every_goal else {})
    columns, baseline = pareto.ranked_columns
    result = []
    for load in np.unique(columns["load"]).tolist():
        members, own = _at_load(columns["load"], load), _at_load(baseline["load"], load)
        references = {
            kind: Ranking(baseline, goal, own, factors[kind]).best for kind in factors if len(own)
        }
        systems, everyone = columns["system"][members], Ranking(columns, goal, members)
        best = [
            entry
            for system in dict.fromkeys(columns["system"][everyone.positions])
            for entry in _best_points(
                pareto, columns, members[systems == system], factors, references
            )
        ]
        result.append(
            Panel(
                None if math.isnan(load) else load,
                pareto.workload.load_label(load) or pareto.workload.name,
                # The points are sorted by load.
                pareto.points.iloc[members[0] : members[-1] + 1],
                best,
                everyone.best,
                everyone.ties,
                list(dict.fromkeys(point["system"] for point in (everyone.best, *everyone.near))),
                tuple(everyone.doubts),
                everyone.tie_words,
                references.get("least_energy"),
                goal.cost,
            )
        )
    return result


def _best_points(
    pareto: Pareto,
    columns: Columns,
    members: Array,
    goals: dict[str, tuple[str, ...]],
    references: dict[str, Run],
) -> list[BestPoint]:
    """List one system's best points at one load."""
    entries: dict[str, BestPoint] = {}
    for kind, factors in goals.items():
        ranking = Ranking(columns, pareto.goal, members, factors)
        point, change = ranking.best, None
        if not point["can_win"]:
            caution = f"no setting qualifies; this nearest miss {pareto.goal.miss_words(point)}"
            return [BestPoint((), point, (), (caution,))]
        if references and point["system"] != pareto.baseline.system:
            products = (math.prod(p[name] for name in factors) for p in (point, references[kind]))
            change = change_pct(*products)
        known = entries.get(point["point_id"], BestPoint((), point, near=ranking.near))
        entries[point["point_id"]] = BestPoint(
            (*known.goals, kind),
            point,
            (*known.changes_pct, None if is_missing(change) else change),
            tuple(dict.fromkeys([*known.cautions, *ranking.doubts])),
            known.near,
        )
    return list(entries.values())

"""The best settings of each load, their gain over a baseline, and how far to trust them."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from jouletrace.models.labels import load_label, setting_label
from jouletrace.models.metrics import change_pct
from jouletrace.models.pareto.points import BEST, Pareto, point_ids
from jouletrace.models.runs import Run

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
    # The least energy within the SLA over all systems; else the nearest miss.
    winner: Run
    winner_cautions: tuple[str, ...]
    # The baseline's least energy within the SLA; else its nearest miss.
    reference: Run | None
    y: str

    @property
    def cost_change_pct(self) -> float | None:
        if self.reference is None or not self.winner["within_sla"]:
            return None
        return change_pct(self.winner[self.y], self.reference[self.y])


def _cost(points: Any, pareto: Pareto, goal: str) -> Any:
    xs, ys = points[pareto.x], points[pareto.y]
    return (xs, ys, xs * ys)[BEST.index(goal)]


class _Contest:
    """Some points as plain arrays: a page asks dozens of small questions of them."""

    def __init__(self, columns: dict[str, np.ndarray], members: np.ndarray, pareto: Pareto) -> None:
        self._columns, self._members, self._pareto = columns, members, pareto

    def _ranked(self, goal: str) -> np.ndarray:
        eligible = self._members[self._columns["within_sla"][self._members]]
        if not len(eligible):
            return self._members[np.argsort(self._columns["p99_us"][self._members], kind="stable")]
        costs = _cost(self._columns, self._pareto, goal)[eligible]
        return eligible[np.argsort(costs, kind="stable")]

    def _point(self, position: int) -> Run:
        return {name: values[position] for name, values in self._columns.items()}

    def best(self, goal: str) -> Run:
        """The best within the SLA; failing that, the nearest miss."""
        return self._point(self._ranked(goal)[0])

    def cautions(self, goal: str) -> list[str]:
        ranked = self._ranked(goal)
        best = self._point(ranked[0])
        found = ["one run only"] if best["repeats"] == 1 else []
        rivals = ranked[self._columns["setting"][ranked] != best["setting"]]
        if len(rivals) and best["within_sla"]:
            rival = self._point(rivals[0])
            lead = _cost(rival, self._pareto, goal) / _cost(best, self._pareto, goal) - 1
            noise = math.hypot(*(self._noise(point, goal) for point in (best, rival)))
            if lead < noise:
                found.append(f"leads by {lead:.2%}, less than the noise of {noise:.2%}")
        if best["cut_short"]:
            found.append("a run may be cut short")
        elif best["status"] == "suspect":
            found.append("has a suspect run")
        if self._pareto.has_sla and math.isnan(best["p99_us"]):
            found.append("its p99 was not measured")
        if best["within_sla"] and best["sla_violations"]:
            found.append(f"{best['sla_violations']} of {best['repeats']} repeats broke the SLA")
        return found

    def _noise(self, point: Run, goal: str) -> float:
        """A point's relative standard error. A lone run borrows its system's typical scatter."""
        x, y, columns = self._pareto.x, self._pareto.y, self._columns
        variance = 0.0
        for name in ((x,), (y,), (x, y))[BEST.index(goal)]:
            scatter = point[f"{name}_sd"] / point[name]
            if math.isnan(scatter):
                peers = self._members[columns["system"][self._members] == point["system"]]
                known = columns[f"{name}_sd"][peers] / columns[name][peers]
                known = known[~np.isnan(known)]
                scatter = float(np.median(known)) if len(known) else 0.0
            variance += scatter**2
        return math.sqrt(
            variance / (point["repeats"] if self._pareto.query.per == "setting" else 1)
        )


def _as_arrays(points: pd.DataFrame) -> dict[str, np.ndarray]:
    return {name: values.to_numpy() for name, values in points.items()} | {
        "point_id": point_ids(points).to_numpy()
    }


def _at_load(loads: np.ndarray, load: float) -> np.ndarray:
    return np.flatnonzero(np.isnan(loads) if math.isnan(load) else loads == load)


def panels(pareto: Pareto) -> list[Panel]:
    columns, baseline_columns = _as_arrays(pareto.points), _as_arrays(pareto.baseline_points)
    result = []
    for load in np.unique(columns["load"]).tolist():
        members = _at_load(columns["load"], load)
        own = _at_load(baseline_columns["load"], load)
        baseline = _Contest(baseline_columns, own, pareto) if len(own) else None
        systems = columns["system"][members]
        best = [
            entry
            for system in sorted(set(systems))
            for entry in _best_points(
                _Contest(columns, members[systems == system], pareto), baseline, pareto
            )
        ]
        everyone = _Contest(columns, members, pareto)
        winner = everyone.best("least_energy")
        named_load, points = None if math.isnan(load) else load, pareto.points.iloc[members]
        result.append(
            Panel(
                named_load,
                load_label(winner["workload"], load, pareto.loop == "open") or winner["workload"],
                points,
                best,
                winner,
                (*_length_cautions(pareto, named_load, points), *everyone.cautions("least_energy")),
                baseline.best("least_energy") if baseline else None,
                pareto.y,
            )
        )
    return result


def _length_cautions(pareto: Pareto, load: float | None, points: pd.DataFrame) -> list[str]:
    if not (caution := pareto.uneven_lengths.get(load)):
        return []
    rates = (points[pareto.y] / points.time_s)[points.within_sla].dropna()
    if not len(rates):
        return [caution]
    least = points.loc[rates.idxmin()]
    return [f"{caution}: per second, {least.system} with {setting_label(least)} uses the least"]


def _best_points(system: _Contest, baseline: _Contest | None, pareto: Pareto) -> list[BestPoint]:
    entries: dict[str, BestPoint] = {}
    for goal in BEST:
        point = system.best(goal)
        if not point["within_sla"]:
            return [BestPoint((), point, (), ("nothing meets the SLA; this is the nearest miss",))]
        change = None
        if baseline and point["system"] != pareto.baseline:
            change = change_pct(*(_cost(p, pareto, goal) for p in (point, baseline.best(goal))))
        known = entries.get(point["point_id"], BestPoint((), point, (), ()))
        entries[point["point_id"]] = BestPoint(
            (*known.goals, goal),
            point,
            (*known.changes_pct, change),
            tuple(dict.fromkeys([*known.cautions, *system.cautions(goal)])),
        )
    return list(entries.values())

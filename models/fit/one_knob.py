"""Results along one knob, for runs that the α/β equations cannot describe.

Those need a pinned frequency and an energy. Here each metric is instead interpolated between the
measured settings, by a curve that never overshoots them, and nothing is said beyond them.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import is_numeric_dtype
from scipy.interpolate import PchipInterpolator

from jouletrace.models.arrays import Floats
from jouletrace.models.filters import Filters
from jouletrace.models.fit.sweeps import why_no_sweep
from jouletrace.models.frames import matching
from jouletrace.models.goals import Goal, Ranking
from jouletrace.models.knobs import knob
from jouletrace.models.labels import count, knob_label, listed, quantity, setting_label
from jouletrace.models.metrics import metric
from jouletrace.models.repeats import has_simulated, is_suspect
from jouletrace.models.runs import Run, is_missing, setting_fields
from jouletrace.models.workloads import Workload

# Two ends, and one between them to test the curve on.
LEAST_LEVELS = 3
_POINTS = 200


@dataclass(frozen=True, eq=False)
class KnobCurve:
    """Runs of one system at one load that differ in one knob alone."""

    knob: str
    # The rest of their setting; None where there is none.
    keys: dict[str, Any]
    runs: pd.DataFrame
    workload: Workload
    goal: Goal

    @property
    def is_simulated(self) -> bool:
        return has_simulated(self.runs)

    @property
    def name(self) -> str:
        """The knob, and where the others are held."""
        held = setting_label(self.keys, otherwise="")
        return knob(self.knob).short_label + (f", at {held}" if held else "")

    @property
    def title(self) -> str:
        load = f"{self.workload.name} {self.workload.load_label(self.keys['load'])}".strip()
        return f"{load} · {self.keys['system']} · along {self.name}"

    @cached_property
    def settings(self) -> pd.DataFrame:
        return self.goal.settings(self.runs).sort_values(self.knob, ignore_index=True)

    @property
    def metrics(self) -> list[str]:
        """The goal's metrics that enough of the settings have, the cost first."""
        names = dict.fromkeys([self.goal.cost, *self.goal.metrics])
        return [name for name in names if self.settings[name].count() >= LEAST_LEVELS]

    @property
    def is_log(self) -> bool:
        return knob(self.knob).scale == "log" and bool(self.settings[self.knob].min() > 0)

    @cached_property
    def ranking(self) -> Ranking:
        return Ranking(self.settings, self.goal)

    def at(self, levels: Floats) -> pd.DataFrame:
        """Give a judged row for each level. Outside the measured range it has no results."""
        measured = self.settings[self.knob].to_numpy(float)
        rows = pd.DataFrame({self.knob: levels, "load": self.keys["load"] or np.nan})
        for name in dict.fromkeys([*self.goal.metrics, "achieved_rps"]):
            rows[name] = self._between(measured, self.settings[name].to_numpy(float), levels)
        return self.goal.judged(rows).assign(is_measured=np.isin(levels, measured))

    @cached_property
    def line(self) -> pd.DataFrame:
        """The measured levels, and round ones between them."""
        measured = self.settings[self.knob].to_numpy(float)
        spread = np.linspace(measured[0], measured[-1], _POINTS)
        if self.is_log:
            spread = np.geomspace(measured[0], measured[-1], _POINTS)
        levels = np.array([float(f"{level:.2g}") for level in spread])
        levels = levels if (measured % 1).any() else levels.round()
        return self.at(np.union1d(measured, levels.clip(*measured[[0, -1]])))

    @cached_property
    def errors(self) -> dict[str, float]:
        """For each metric, the mean share by which a setting is missed when it is left out."""
        found = {}
        for name in self.metrics:
            levels, values = self.settings[[self.knob, name]].dropna().to_numpy(float).T
            blind = [
                self._between(np.delete(levels, at), np.delete(values, at), levels[[at]])[0]
                for at in range(1, len(levels) - 1)
            ]
            with np.errstate(divide="ignore", invalid="ignore"):
                found[name] = float(np.mean(np.abs(blind / values[1:-1] - 1)))
        return found

    @cached_property
    def worth_trying(self) -> Run | None:
        """An untried level that beats the best measured one, even with the usual error."""
        rows, best, goal = self.line, self.ranking.best, self.goal
        is_safe = rows.can_win & ~rows.is_measured
        for bound in goal.bounds:
            error = self.errors.get(bound.metric, np.nan) * (1 if bound.is_upper else -1)
            is_safe &= bound.is_met(rows[bound.metric] * (1 + error))
        is_safe &= rows[goal.cost] * (1 + self.errors[goal.cost]) < best[goal.cost]
        return dict(rows.loc[rows[goal.cost][is_safe].idxmin()]) if is_safe.any() else None

    def answer(self) -> list[str]:
        """Write the answer in pieces: every second one is to be stressed."""
        best, goal = self.ranking.best, self.goal
        if not best["can_win"]:
            nearest = f"; the nearest is {self._level_words(best)}, which {goal.miss_words(best)}."
            return ["", "no measured setting can win", nearest]
        results = f": {self._result_words(best).removeprefix(metric(goal.cost).short_noun + ' ')}."
        return [f"the {goal.words} was measured at ", self._level_words(best), results]

    def advice(self) -> str:
        if row := self.worth_trying:
            words = f"{self._level_words(row)} is predicted to give {self._result_words(row)}"
            return f"{words}: measure it."
        best, levels = self.ranking.best, self.settings[self.knob]
        if best["can_win"] and best[self.knob] in (levels.min() or None, levels.max()):
            return "That is the end of the measured range, so a value beyond it may do better."
        return "No untried value between those measured is predicted to be clearly better."

    def what_if(self, level: float) -> str:
        row = dict(self.at(np.array([level])).iloc[0])
        if is_missing(row[self.goal.cost]):
            return f"{self._level_words(row)} is outside the measured range."
        verb = "was measured at" if row["is_measured"] else "is predicted to give"
        return f"{self._level_words(row)} {verb} {self._result_words(row)}."

    def remarks(self) -> list[str]:
        misses = [f"{error:.1%} in {metric(n).short_noun}" for n, error in self.errors.items()]
        lack = why_no_sweep(replace(self.workload, runs=self.runs), self.goal, Filters())
        doubts = [*self.goal.cautions, *self.ranking.cautions]
        return [
            *(f"Caution: {words}" for words in doubts),
            f"Interpolated between the means of {count(len(self.settings), 'setting')}",
            f"one that is left out is missed by {listed(misses)}",
            f"There is no α or β. {lack.partition('. ')[0].removesuffix('.')}",
        ]

    def rows(self, levels: pd.DataFrame) -> pd.DataFrame:
        """Put the curve's keys before some of its levels, and the runs' origin after them."""
        keys = pd.DataFrame(self.keys | {"model": "interpolated"}, index=levels.index)
        own = levels[[self.knob, *self.goal.metrics, "can_win", "is_measured"]]
        origin = "simulated" if self.is_simulated else min(self.runs.origin)
        return pd.concat([keys, own], axis=1).assign(origin=origin)

    def _between(self, levels: Floats, values: Floats, asked: Floats) -> Floats:
        """Interpolate on logarithmic scales where they apply, on which a power law is straight."""
        levels, values = levels[~np.isnan(values)], values[~np.isnan(values)]
        if len(levels) < 2:
            return np.full(len(asked), np.nan)
        if self.is_log:
            levels, asked = np.log(levels), np.log(np.where(asked > 0, asked, np.nan))
        is_positive = (values > 0).all()
        curve = PchipInterpolator(levels, np.log(values) if is_positive else values, 0, False)
        found = np.exp(curve(asked)) if is_positive else curve(asked)
        # Rounding must not take a measured value across a bound.
        nearest = np.searchsorted(levels, asked).clip(max=len(levels) - 1)
        return np.where(levels[nearest] == asked, values[nearest], found)

    def _level_words(self, row: Run) -> str:
        return str(knob_label(self.knob, row))

    def _result_words(self, row: Run) -> str:
        return ", ".join(
            f"{metric(name).short_noun} {quantity(row[name], metric(name).unit)}"
            for name in self.metrics
        )


def find_curves(
    workload: Workload, goal: Goal, filters: Filters, hide_suspect: bool = False
) -> list[KnobCurve]:
    """List a curve for each knob that has enough numbers, wherever the others are held."""
    runs = matching(workload.runs, filters)
    runs, found = runs[~is_suspect(runs)] if hide_suspect else runs, []
    for name in (name for name in workload.knobs if is_numeric_dtype(runs[name])):
        others = [field for field in setting_fields(runs.columns) if field != name]
        measured = runs.dropna(subset=[name, goal.cost])
        for values, own in measured.groupby(others, dropna=False, sort=True):
            if own[name].nunique() >= LEAST_LEVELS:
                keys = {
                    n: None if is_missing(v) else v for n, v in zip(others, values, strict=True)
                }
                found.append(KnobCurve(name, keys, own, workload, goal))
    return found


def leading(curves: list[KnobCurve]) -> KnobCurve:
    """Choose the curve through the best setting, and of several the one with the most levels."""

    def rank(curve: KnobCurve) -> tuple[bool, float, int]:
        best = curve.ranking.best
        return not best["can_win"], best[curve.goal.cost], -len(curve.settings)

    return min(curves, key=rank)

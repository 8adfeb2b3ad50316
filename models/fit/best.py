"""Which setting of a sweep to use: the best that was measured, or an untried one that beats it."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from jouletrace.models.fit.fitting import Fit
from jouletrace.models.fit.predictions import predict, predict_grid
from jouletrace.models.fit.sweeps import SWEPT, Sweep
from jouletrace.models.frames import varying_knobs
from jouletrace.models.goals import Goal, Ranking
from jouletrace.models.labels import count, listed, quantity, setting_label
from jouletrace.models.metrics import metric
from jouletrace.models.pareto.points import on_front
from jouletrace.models.runs import Run, is_missing


def setting_name(setting: Run) -> str:
    """Name a sweep's setting by its delay and frequency. One with no delay polls."""
    return setting_label({name: setting[name] for name in SWEPT} | {"itr_mode": "poll"})


def _ranked(settings: pd.DataFrame, goal: Goal) -> Ranking | None:
    settings = settings[settings[goal.cost].notna()]
    return Ranking(settings, goal) if len(settings) else None


@dataclass(frozen=True)
class Best:
    """Measured settings are judged as on every page. The model speaks only for untried ones."""

    sweep: Sweep
    # None if the sweep is too small to fit.
    fit: Fit | None

    @cached_property
    def settings(self) -> pd.DataFrame:
        """The judged means of the sweep's own settings."""
        return self.sweep.settings[self.sweep.settings.in_sweep]

    @cached_property
    def _ranking(self) -> Ranking | None:
        return _ranked(self.settings, self.sweep.goal)

    @cached_property
    def measured(self) -> Run | None:
        """The sweep's best setting, or its nearest miss. None if no setting has the cost."""
        return self._ranking.best if self._ranking else None

    @cached_property
    def elsewhere(self) -> Ranking | None:
        """The ranking over all values of the held knobs, if its winner beats this sweep's."""
        ranking = _ranked(self.sweep.settings, self.sweep.goal)
        if not ranking or not ranking.best["can_win"]:
            return None
        return None if any(p["in_sweep"] for p in (ranking.best, *ranking.ties)) else ranking

    @cached_property
    def _outputs(self) -> list[str]:
        return [output.metric for output in self.fit.data.outputs] if self.fit else []

    @cached_property
    def predictable(self) -> Goal:
        """The goal, with only those bounds that the model predicts."""
        goal = self.sweep.goal
        return replace(goal, bounds=tuple(b for b in goal.bounds if b.metric in self._outputs))

    @cached_property
    def grid(self) -> pd.DataFrame:
        """Predictions on a fine grid, with `within_sla`, `served_load` and `on_front`."""
        assert self.fit
        data, grid = self.fit.data, predict_grid(self.fit)
        within = self._meets_bounds(grid)
        # The model never saw the settings that turned requests away, so the nearest one decides.
        served = self.settings.served_load.to_numpy()[data.nearest(grid, self.settings)]
        times = grid[data.time_metric] if data.time_metric else pd.Series(0.0, grid.index)
        front = on_front(times.where(within & served), grid[data.energy_metric])
        return grid.assign(within_sla=within, on_front=front, served_load=served)

    def _meets_bounds(self, rows: pd.DataFrame, with_margin: bool = False) -> pd.Series:
        """Test predictions against the bounds. With a margin, the whole interval must meet them."""
        met = pd.Series(True, rows.index)
        for bound in self.predictable.bounds:
            end = ("_high" if bound.is_upper else "_low") if with_margin else ""
            met &= bound.is_met(rows[bound.metric + end])
        return met

    @cached_property
    def _better(self) -> pd.DataFrame:
        """The untried settings that are predicted to beat the measured best, the best first."""
        goal, own = self.sweep.goal, self.settings
        if not self.fit or goal.cost not in self._outputs:
            return pd.DataFrame()
        grid, nearest = self.grid, self.fit.data.nearest(self.grid, own)
        # Near a setting that lost for a reason that the model does not see, it is not believed.
        fitted = predict(self.fit, own.itr_us.fillna(0), own.dvfs_ghz).set_axis(own.index)
        others = replace(goal, bounds=tuple(set(goal.bounds) - set(self.predictable.bounds)))
        is_foreseen = self._meets_bounds(own) | ~self._meets_bounds(fitted)
        is_believed = own.served_load & others.meets_bounds(own) & is_foreseen
        is_tried = np.isclose(grid[list(SWEPT)], own[list(SWEPT)].iloc[nearest], equal_nan=True)
        rows = grid[grid.within_sla & is_believed.to_numpy()[nearest] & ~is_tried.all(axis=1)]
        if self.measured and self.measured["can_win"]:
            rows = rows[rows[goal.cost] < self.measured[goal.cost]]
        return rows.sort_values(goal.cost, kind="stable")

    @cached_property
    def predicted(self) -> Run | None:
        """The best untried setting, if it is predicted to beat the measured best at all."""
        return dict(self._better.iloc[0]) if len(self._better) else None

    @cached_property
    def with_margin(self) -> Run | None:
        """The best untried setting whose whole interval meets the bounds, if that is another."""
        if not self.predicted:
            return None
        sure = self._better[self._meets_bounds(self._better, with_margin=True)]
        return dict(sure.iloc[0]) if len(sure) and sure.index[0] != self._better.index[0] else None

    @property
    def unpredicted(self) -> list[str]:
        """The cost and the bounds that the model does not predict, in words."""
        goal = self.sweep.goal
        cost = [] if goal.cost in self._outputs else [metric(goal.cost).noun]
        return cost + [bound.words for bound in goal.bounds if bound not in self.predictable.bounds]

    @property
    def is_prediction(self) -> bool:
        """Whether the untried setting is recommended: its whole interval must beat the measured."""
        cost = self.sweep.goal.cost
        if not self.predicted or self.unpredicted:
            return False
        if not (self.measured and self.measured["can_win"]):
            return True
        return bool(self.predicted[f"{cost}_high"] < self.measured[cost])

    def sla_doubt(self, row: Run) -> str | None:
        """Say whether a prediction, or only a part of its interval, breaks a bound."""
        rows = pd.DataFrame([row])
        if not self._meets_bounds(rows).all():
            return "breaks the SLA"
        return None if self._meets_bounds(rows, with_margin=True).all() else "may break the SLA"

    def result_words(self, setting: Run, cost: str = "") -> str:
        goal = self.sweep.goal
        cost, name = cost or goal.cost, goal.performance
        if cost == "edp_js" and name == "time_s":
            cost = "energy_j"
        words = quantity(setting[cost], metric(cost).unit)
        if not name or is_missing(setting.get(name)):
            return words
        value = quantity(setting[name], metric(name).unit)
        if name == "time_s":
            return f"{words} in {value}"
        return f"{words} at {metric(name).short_noun} {value}"

    def verdict(self) -> tuple[list[str], str]:
        """Recommend a setting, in pieces of which every second is stressed; then what follows."""
        goal, measured = self.sweep.goal, self.measured
        if not measured:
            return ["", f"no setting has a measured {metric(goal.cost).noun}", "."], ""
        name = setting_name(measured)
        miss = f"{name}, which {goal.miss_words(measured)}"
        if self.predicted and self.is_prediction:
            rest = f"The best measured is {name}: {self.result_words(measured)}."
            if not measured["can_win"]:
                rest = f"No measured setting qualifies; the nearest miss is {miss}."
            start, result = f"the {goal.words} is predicted at ", self.result_words(self.predicted)
            return [start, setting_name(self.predicted), f": {result}."], rest
        if not measured["can_win"]:
            lack = f"meets {goal.bounds_words}" if measured["served_load"] else "serves the load"
            if measured["served_load"] and self.settings.within_sla.any():
                lack = f"that serves the load {lack}"
            return ["", f"no measured setting {lack}", "."], f"The nearest miss is {miss}."
        is_judged = self.fit and not self.unpredicted
        rest = "No untried setting is predicted to be clearly better." if is_judged else ""
        return [
            f"the {goal.words} was measured at ",
            name,
            f": {self.result_words(measured)}.",
        ], rest

    def answer(self) -> list[str]:
        """Give the sweep's title and the whole verdict, in pieces."""
        (first, *middle, last), rest = self.verdict()
        return [f"{self.sweep.title}: {first}", *middle, f"{last} {rest}".rstrip()]

    def _found_at(self, ranking: Ranking, cost: str = "") -> str:
        knobs = dict.fromkeys([*SWEPT, *varying_knobs(self.sweep.settings)])
        doubts = f" ({'; '.join(ranking.cautions)})" if ranking.cautions else ""
        result = self.result_words(ranking.best, cost)
        return f"{setting_label(ranking.best, knobs)}: {result}{doubts}."

    def others(self) -> list[str]:
        """Name, in sentences, the settings that Fronts would name in place of this answer's."""
        return list(filter(None, [self.elsewhere_words(), self.least_energy_words()]))

    def elsewhere_words(self) -> str | None:
        if not self.elsewhere:
            return None
        found, cost = self._found_at(self.elsewhere), self.sweep.goal.cost
        if (
            self.predicted
            and self.is_prediction
            and self.predicted[cost] < self.elsewhere.best[cost]
        ):
            return f"The best measured outside this sweep is {found}"
        return f"A better setting was measured outside this sweep, at {found}"

    def least_energy_words(self) -> str | None:
        """On a closed loop, say how the default here differs from that of the Fronts page."""
        goal = self.sweep.goal
        if goal.cost != "edp_js" or self.sweep.workload.loop != "closed":
            return None
        by_energy = replace(goal, cost="energy_j")
        ranking = _ranked(by_energy.judged(self.sweep.settings), by_energy)
        words = "On a closed loop, the default cost here is energy × time."
        if ranking and ranking.best["can_win"]:
            found = self._found_at(ranking, "energy_j")
            words += f" The least energy, which Fronts names, was measured at {found}"
        return words

    def cautions(self) -> list[str]:
        """List the reasons to doubt the answer, as phrases."""
        found = list(self.sweep.goal.cautions)
        if self._ranking and (own := self._ranking.cautions):
            found += [f"best measured: {'; '.join(own)}"] if self.is_prediction else own
        if self.predicted and self.is_prediction and (doubt := self.sla_doubt(self.predicted)):
            found.append(f"the predicted setting {doubt}")
        if self.fit and self.unpredicted:
            lacked = listed(self.unpredicted, "or")
            found.append(f"the model cannot predict {lacked}, so only a measured setting can win")
        return found

    def summary(self) -> list[str]:
        """List what stands under the answer."""
        found = [f"Caution: {'; '.join(doubts)}"] if (doubts := self.cautions()) else []
        if self.fit:
            nouns = listed([metric(name).noun for name in self.fit.data.metrics])
            size = count(len(self.fit.data), "setting")
            found.append(f"The {self.fit.model} model of {nouns}, fitted to the medians of {size}")
        return found

    def rows(self) -> pd.DataFrame:
        """List the best measured setting, and any untried one that is predicted to beat it."""
        names = [*SWEPT, *self._outputs, *self.sweep.goal.metrics]
        rows = []
        if self.measured:
            is_best = bool(self.measured["can_win"]) and not self.is_prediction
            own = {name: self.measured[name] for name in names}
            rows.append({"source": "measured", "recommended": is_best, **own})
        if self.predicted:
            own = {n: v for n, v in self.predicted.items() if not isinstance(v, bool | np.bool_)}
            rows.append({"source": "predicted", "recommended": self.is_prediction, **own})
        ends = [f"{name}_{end}" for name in self._outputs for end in ("low", "high")]
        return pd.DataFrame(rows, columns=["source", "recommended", *dict.fromkeys(names), *ends])

"""Families: the runs of one system that differ only in their delay, frequency and load."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pandas as pd

from jouletrace.models.fit.loads.fitting import (
    LEAST_LOADS,
    LEAST_POINTS,
    LEAST_SETTINGS,
    Fitter,
    LoadFit,
    fit_loads,
    folded,
)
from jouletrace.models.fit.sweeps import SWEPT, Sweep, energy_metric
from jouletrace.models.labels import count
from jouletrace.models.metrics import metric


def per_second(runs: pd.DataFrame, name: str) -> tuple[pd.DataFrame, str]:
    """Give the runs, and the column that holds a metric's rate, as power is the rate of energy.

    A metric that is no total, or whose runs have no length, stays as it is.
    """
    if name == "energy_j" and runs.power_w.notna().any():
        return runs, "power_w"
    if not metric(name).extensive or not (runs.time_s > 0).any():
        return runs, name
    column = "rate_of_cost_w" if metric(name).unit == "J" else "rate_of_cost"
    return runs.assign(**{column: runs[name] / runs.time_s.where(runs.time_s > 0)}), column


@dataclass(frozen=True, eq=False)
class Family:
    """A system's sweeps at several loads, with every other knob held."""

    sweeps: Sequence[Sweep]

    @cached_property
    def whole(self) -> Sweep:
        """Its runs as one sweep with no load, which names it and labels its rows."""
        first, runs = self.sweeps[0], pd.concat([sweep.runs for sweep in self.sweeps])
        return Sweep(first.keys | {"load": None}, runs, first.workload, first.goal, first.rivals)

    @cached_property
    def energy_metric(self) -> str:
        return energy_metric(self.whole.workload, self.whole.goal) or "energy_j"

    @cached_property
    def latencies(self) -> list[str]:
        """Those that the goal names, or else the usual one."""
        known = [n for n in self.whole.workload.latencies if self.whole.runs[n].notna().any()]
        return [name for name in self.whole.goal.metrics if name in known] or known[:1]

    def fit(self, fitter: Fitter = fit_loads) -> LoadFit | None:
        if not self.whole.workload.is_rate:
            return None
        runs, power = per_second(self.whole.runs, self.energy_metric)
        return fitter(folded(runs, [*self.latencies, power], "median"), self.latencies, power)

    @property
    def shortfall(self) -> str:
        """Why it cannot be fitted."""
        runs = self.whole.runs
        if not self.whole.workload.is_rate:
            return "A closed loop has no request rate to fit across."
        settings = count(len(runs.drop_duplicates(list(SWEPT))), "setting")
        return (
            f"Too small to fit across loads: {settings} at {count(runs.load.nunique(), 'load')}, "
            f"where a fit needs {LEAST_SETTINGS} settings, {LEAST_LOADS} loads, and "
            f"{LEAST_POINTS} pairs of the two."
        )

    def predict(self, fit: LoadFit, asked: pd.DataFrame) -> pd.DataFrame:
        """Predict rows of `itr_us`, `dvfs_ghz` and `load`. Totals are for a run of usual length."""
        itr_us = asked.itr_us * (float("nan") if self.whole.is_polling else 1)
        rows = fit.predict(itr_us, asked.dvfs_ghz, asked.load)
        return self.with_totals(fit, rows, ["", "_low", "_high"])

    def with_totals(self, fit: LoadFit, rows: pd.DataFrame, ends: Sequence[str]) -> pd.DataFrame:
        """Add the energy whose rate was fitted, for each of these endings of its column's name."""
        if fit.power and fit.power != self.energy_metric:
            length_s = self.whole.runs.time_s.median()
            after = list(rows).index(fit.power + ends[-1]) + 1
            for end in reversed(ends):
                rows.insert(after, self.energy_metric + end, rows[fit.power + end] * length_s)
        return rows.drop(columns=[name for name in rows if name.startswith("rate_of_cost")])


def families(sweeps: Sequence[Sweep]) -> list[Family]:
    groups: dict[tuple[Any, ...], list[Sweep]] = {}
    for sweep in sweeps:
        groups.setdefault(tuple((sweep.keys | {"load": None}).items()), []).append(sweep)
    return [Family(own) for own in groups.values()]

"""One setting as its load rises: what the Model page shows along the load."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from jouletrace.models.arrays import Floats, few_levels
from jouletrace.models.fit.best import setting_name
from jouletrace.models.fit.loads.families import Family
from jouletrace.models.fit.loads.fitting import SATURATED_LATENCY, SERVED, LoadFit
from jouletrace.models.labels import count, listed, rate_words
from jouletrace.models.metrics import Metric, metric
from jouletrace.models.quality import LOAD_TOLERANCE
from jouletrace.models.runs import Run, is_missing

MOST_CURVES = 4
_POINTS = 48
# The curves run this far beyond the lowest and the highest measured load.
_SHOWN = (0.75, 1.2)


@dataclass(frozen=True)
class LoadScenario:
    family: Family
    fit: LoadFit
    # NaN when polling.
    itr_us: float
    dvfs_ghz: float
    # A load to predict, if one is asked about.
    load: float | None = None

    @property
    def name(self) -> str:
        return setting_name({"itr_us": self.itr_us, "dvfs_ghz": self.dvfs_ghz})

    @property
    def results(self) -> list[Metric]:
        """The metrics to draw: the latency, or else the share served, and then the power."""
        first = self.fit.latencies[:1] or [name for name in [SERVED] if name in self.fit.surfaces]
        found = [Metric(n, "Share of the load served") if n == SERVED else metric(n) for n in first]
        if self.fit.power:
            found.append(
                metric("power_w" if self.fit.power == "power_w" else self.family.energy_metric)
            )
        return found

    def _predict(self, dvfs_ghz: Floats | float, loads: Floats) -> pd.DataFrame:
        asked = pd.DataFrame({"load": loads, "itr_us": self.itr_us, "dvfs_ghz": dvfs_ghz})
        return self.family.predict(self.fit, asked)

    @cached_property
    def curves(self) -> pd.DataFrame:
        """Predictions along the load, at this setting's delay and a few frequencies."""
        measured = self.fit.loads
        lowest, highest = measured[[0, -1]] * _SHOWN
        loads = np.union1d(np.linspace(lowest, highest, _POINTS).round(), measured)
        levels = few_levels(self.fit.measured.dvfs_ghz.to_numpy(), MOST_CURVES)
        levels = np.union1d(levels, [self.dvfs_ghz])
        return self._predict(np.repeat(levels, len(loads)), np.tile(loads, len(levels)))

    @cached_property
    def own_curve(self) -> pd.DataFrame:
        return self.curves[self.curves.dvfs_ghz == self.dvfs_ghz]

    @cached_property
    def measured(self) -> pd.DataFrame:
        """The medians that lie on the curves."""
        rows = self.family.with_totals(self.fit, self.fit.measured.copy(), [""])
        is_own = np.isclose(rows.itr_us, self.itr_us, equal_nan=True)
        return rows[is_own & rows.dvfs_ghz.isin(self.curves.dvfs_ghz)]

    @cached_property
    def prediction(self) -> pd.DataFrame:
        """At the load that was asked about, or else at each measured one."""
        return self._predict(self.dvfs_ghz, np.array([self.load]) if self.load else self.fit.loads)

    def _holds_words(self) -> list[str]:
        """Say how far the whole interval meets the bounds that the model predicts."""
        rows = self.own_curve[self.own_curve.load >= self.fit.loads[0]]
        bounds = [b for b in self.family.whole.goal.bounds if b.metric in self.fit.latencies]
        holds = rows.get(f"{SERVED}_low", pd.Series(1, rows.index)) >= 1 - LOAD_TOLERANCE
        for bound in bounds:
            holds &= bound.is_met(rows[bound.metric + ("_high" if bound.is_upper else "_low")])
        verb = f"hold {listed([bound.words for bound in bounds])}" if bounds else "keep up"
        if not holds.iloc[0]:
            return [f" may not {verb} even at ", f"{rate_words(self.fit.loads[0])} requests/s", "."]
        last = rows[holds.cummin()].iloc[-1]
        if last.is_guess:
            top = f"{rate_words(self.fit.loads[-1])} requests/s"
            return [f" should {verb} up to ", top, ", the highest measured load."]
        return [f" should {verb} up to ", f"{rate_words(last.load, 3)} requests/s", "."]

    def answer(self) -> list[str]:
        """Give the sentence in pieces, of which every second is stressed."""
        return ["", self.name, *self._holds_words()]

    def saturation_words(self) -> str:
        row: Run = dict(self.own_curve.iloc[0])
        if not self.fit.latencies and SERVED not in self.fit.surfaces:
            return "With no latency, and no run that fell behind, nothing shows where it saturates."
        meaning = "it falls behind its load"
        if self.fit.latencies:
            noun = metric(self.fit.latencies[0]).short_noun
            meaning = f"its {noun} is {SATURATED_LATENCY} times that of no load, or it falls behind"
        if is_missing(load := row["saturation_load"]):
            return "At a guess, it does not saturate within twice the highest measured load."
        low, high = row["saturation_load_low"], row["saturation_load_high"]
        reach = (
            f"{rate_words(low, 2)} or more"
            if is_missing(high)
            else f"{rate_words(low, 2)} to {rate_words(high, 2)}"
        )
        guess = " That is a guess, beyond the measured loads." if self.fit.is_beyond(load) else ""
        return (
            f"It saturates near {rate_words(load, 2)} requests/s ({reach}), where {meaning}.{guess}"
        )

    def method_words(self) -> str:
        loads = self.fit.loads
        settings = count(len(self.fit.measured.drop_duplicates(["itr_us", "dvfs_ghz"])), "setting")
        return (
            f"One model of {settings} at {len(loads)} loads, from {rate_words(loads[0])} to "
            f"{rate_words(loads[-1])} requests/s. Beyond those loads it is a guess."
        )

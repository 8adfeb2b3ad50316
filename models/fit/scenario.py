"""Everything that the model page asks of one fit, computed before anything is drawn."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from jouletrace.models.arrays import few_levels
from jouletrace.models.errors import UserError
from jouletrace.models.fit.curves import Curve, Knob, curves
from jouletrace.models.fit.fitting import Fit
from jouletrace.models.fit.split import Split, no_split_reason, split
from jouletrace.models.fit.whatif import Choice, is_outside, measured_and_predicted, predict
from jouletrace.models.labels import quantity, swept_label
from jouletrace.models.metrics import metric
from jouletrace.models.runs import Run
from jouletrace.models.sweeps import Sweep

_MOST_BARS = 12


@dataclass(frozen=True)
class Scenario:
    sweep: Sweep
    fit: Fit
    # Infinite for none.
    sla_us: float
    grid: pd.DataFrame
    choice: Choice
    # The setting that the user asks about; the delay is 0 when polling.
    at: dict[Knob, float]
    # The knob on the horizontal axis of the curves.
    against: Knob
    # The fit under the user's own α and β, if they moved either.
    changed: Fit | None

    @property
    def title(self) -> str:
        return f"{self.sweep.title} · {self.fit.model}"

    @cached_property
    def measured(self) -> pd.DataFrame:
        return measured_and_predicted(self.fit)

    @cached_property
    def prediction(self) -> pd.DataFrame:
        return predict(self.fit, self.at["itr_us"], self.at["dvfs_ghz"])

    def measured_at(self, setting: Run) -> Run | None:
        rows = self.measured[np.isclose(self.measured.dvfs_ghz, setting["dvfs_ghz"])]
        if not self.sweep.is_polling:
            rows = rows[np.isclose(rows.itr_us, setting["itr_us"])]
        return dict(rows.iloc[0]) if len(rows) else None

    @cached_property
    def bar_settings(self) -> pd.DataFrame:
        """Along each knob that varies, with the other at its what-if value."""
        knobs: list[Knob] = ["dvfs_ghz", "itr_us"] if self.fit.data.varies_delay else ["dvfs_ghz"]
        return pd.concat(map(self._settings_along, knobs), ignore_index=True)

    def _settings_along(self, knob: Knob) -> pd.DataFrame:
        levels = few_levels(getattr(self.fit.data, knob), _MOST_BARS)
        rows = pd.DataFrame(self.at | {knob: levels}).assign(along=knob)
        outside = is_outside(self.fit.data, rows.itr_us.to_numpy(), rows.dvfs_ghz.to_numpy())
        rows = rows.assign(outside_measured=outside)
        return rows if outside.all() else rows[~outside]

    @cached_property
    def parts(self) -> Split | None:
        rows = self.bar_settings
        return split(self.fit, rows.itr_us.to_numpy(), rows.dvfs_ghz.to_numpy())

    @cached_property
    def curves(self) -> list[Curve]:
        return curves(self.fit, self.changed, self.against, self.measured)

    def rows(self, name: str) -> pd.DataFrame:
        """The data behind a part of the page: measured, grid, prediction, curves or split."""
        if name == "curves":
            fit = self.changed or self.fit
            drawn = [c.fitted if c.changed is None else c.changed for c in self.curves]
            rows = pd.concat(drawn, ignore_index=True)
            # The intervals were calibrated for the fitted α and β only.
            knobs_and_results = ["itr_us", "dvfs_ghz", self.sweep.performance, "energy_j"]
            return rows[knobs_and_results].assign(**{n: fit.values[n] for n in ("alpha", "beta")})
        if name != "split":
            return {"measured": self.measured, "grid": self.grid}.get(name, self.prediction)
        if not self.parts:
            raise UserError(no_split_reason(self.fit))
        rows = self.bar_settings.join(self.parts.rows())
        return rows.assign(itr_us=np.nan) if self.sweep.is_polling else rows


def answer(scenario: Scenario) -> list[str]:
    """The predicted best setting in a sentence. Every second piece is stressed."""
    best, performance = scenario.choice.best, metric(scenario.sweep.performance)
    energy = quantity(best["energy_j"], "J")
    speed = quantity(best[performance.name], performance.unit, 3)
    start = f"{scenario.sweep.title}: "
    if scenario.sweep.loop == "closed":
        start += "the least energy × time is predicted at "
        return [start, swept_label(best), ": ", energy, f" in {speed}."]
    sla = f"p99 ≤ {quantity(scenario.sla_us, 'µs')}"
    if not best["within_sla"]:
        miss = f". The nearest miss is {swept_label(best)}, with p99 {speed}."
        return [start, f"no setting is predicted to meet {sla}", miss]
    within = f" within {sla}" if np.isfinite(scenario.sla_us) else ""
    start += f"the least energy{within} is predicted at "
    return [start, swept_label(best), ": ", energy, f", p99 {speed}."]

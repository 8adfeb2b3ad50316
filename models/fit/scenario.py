"""What the Model page shows of one fit, computed before anything is drawn."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd

from jouletrace.models.arrays import few_levels
from jouletrace.models.errors import UserError
from jouletrace.models.fit.best import Best
from jouletrace.models.fit.fitting import Fit
from jouletrace.models.fit.predictions import (
    Curve,
    curves,
    is_outside,
    measured_and_predicted,
    predict,
)
from jouletrace.models.fit.split import Split, no_split_reason, split
from jouletrace.models.fit.sweeps import SWEPT, Sweep
from jouletrace.models.runs import Run

_MOST_BARS = 12


@dataclass(frozen=True)
class Scenario:
    sweep: Sweep
    fit: Fit
    # The knob on the horizontal axis of the curves.
    against: str = "dvfs_ghz"
    # What the user supposes: any of itr_us, dvfs_ghz, alpha and beta.
    supposed: Mapping[str, float] = field(default_factory=dict)

    @property
    def title(self) -> str:
        return f"{self.sweep.title} · {self.fit.model}"

    @cached_property
    def best(self) -> Best:
        return Best(self.sweep, self.fit)

    @cached_property
    def at(self) -> dict[str, float]:
        """The what-if setting, by default the most promising one. Polling has a delay of 0."""
        data = self.fit.data
        first = {"itr_us": data.itr_us[0], "dvfs_ghz": data.dvfs_ghz[0]}
        default = self.best.predicted or self.best.measured or first
        at = {name: float(self.supposed.get(name, default[name])) for name in SWEPT}
        return at | {"itr_us": 0.0} if data.is_polling else at

    @cached_property
    def exponents(self) -> dict[str, float]:
        """The fitted α and β to the nearest step of their sliders, or the user's own."""
        names = ("alpha", "beta")
        return {name: self.supposed.get(name, round(self.fit.values[name], 2)) for name in names}

    @cached_property
    def changed(self) -> Fit | None:
        """The fit under the user's own α and β, if they moved either."""
        moved = {n: v for n, v in self.exponents.items() if v != round(self.fit.values[n], 2)}
        return self.fit.with_values(moved) if moved else None

    @cached_property
    def measured(self) -> pd.DataFrame:
        return measured_and_predicted(self.fit)

    @cached_property
    def prediction(self) -> pd.DataFrame:
        return predict(self.fit, self.at["itr_us"], self.at["dvfs_ghz"])

    def measured_at(self, setting: Run) -> Run | None:
        """Give the judged means of a setting's runs, or None if it is untried."""
        rows = self.best.settings
        asked = [setting[name] for name in SWEPT]
        rows = rows[np.isclose(rows[list(SWEPT)], asked, equal_nan=True).all(axis=1)]
        return dict(rows.iloc[0]) if len(rows) else None

    @cached_property
    def bar_settings(self) -> pd.DataFrame:
        """The split's settings: along each knob that varies, the other at its what-if value."""
        knobs = ["dvfs_ghz", "itr_us"] if self.fit.data.varies_delay else ["dvfs_ghz"]
        return pd.concat(map(self._settings_along, knobs), ignore_index=True)

    def _settings_along(self, knob: str) -> pd.DataFrame:
        levels = few_levels(getattr(self.fit.data, knob), _MOST_BARS)
        rows = pd.DataFrame(self.at | {knob: levels}).assign(along=knob)
        outside = is_outside(self.fit.data, rows.itr_us.to_numpy(), rows.dvfs_ghz.to_numpy())
        rows = rows.assign(outside_measured=outside)
        return rows if outside.all() else rows[~outside]

    @cached_property
    def parts(self) -> Split | None:
        return split(self.fit, self.bar_settings)

    @cached_property
    def curves(self) -> list[Curve]:
        return curves(self.fit, self.changed, self.against, self.measured)

    def rows(self, name: str) -> pd.DataFrame:
        """Give the data behind a part of the page, by its name in the `rows` parameter."""
        if name == "curves":
            fit = self.changed or self.fit
            drawn = [c.fitted if c.changed is None else c.changed for c in self.curves]
            # The intervals were calibrated for the fitted α and β only.
            rows = pd.concat(drawn, ignore_index=True)
            rows = rows[[*SWEPT, *(output.metric for output in fit.data.outputs)]]
            return rows.assign(**{name: fit.values[name] for name in self.exponents})
        if name == "split":
            if not self.parts:
                raise UserError(no_split_reason(self.fit))
            rows = self.bar_settings.join(self.parts.rows())
            return rows.assign(itr_us=np.nan) if self.sweep.is_polling else rows
        if name == "best":
            return self.best.rows()
        if name == "grid":
            return self.best.grid
        return self.measured if name == "measured" else self.prediction

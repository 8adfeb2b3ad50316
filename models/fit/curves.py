"""A fit along one knob, a curve for each of a few levels of the other."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from jouletrace.models.arrays import Floats, few_levels
from jouletrace.models.fit.fitting import Fit
from jouletrace.models.fit.observations import Observations
from jouletrace.models.fit.whatif import fine_delays_us, predict

Knob = Literal["itr_us", "dvfs_ghz"]
OTHER_KNOB: dict[Knob, Knob] = {"itr_us": "dvfs_ghz", "dvfs_ghz": "itr_us"}

MOST_CURVES = 6
_POINTS = 50


@dataclass(frozen=True)
class Curve:
    # The other knob's value.
    level: float
    measured: pd.DataFrame
    fitted: pd.DataFrame
    # Under the user's own α and β.
    changed: pd.DataFrame | None


def _levels(data: Observations, knob: Knob) -> list[float]:
    """Levels that were measured only here and there would show little of the fit."""
    levels, settings = np.unique(getattr(data, knob), return_counts=True)
    return list(few_levels(levels[settings >= settings.max() / 2], MOST_CURVES).tolist())


def _along(fit: Fit, knob: Knob, values: Floats, level: float) -> pd.DataFrame:
    """Only within the measured range: a queue that saturates beyond it would flatten the rest."""
    rows = predict(fit, values, level) if knob == "itr_us" else predict(fit, level, values)
    return rows[~rows.outside_measured]


def curves(fit: Fit, changed: Fit | None, knob: Knob, measured: pd.DataFrame) -> list[Curve]:
    """`measured` has a row for each of the fit's settings."""
    data = fit.data
    frequencies_ghz = np.linspace(data.dvfs_ghz.min(), data.dvfs_ghz.max(), _POINTS)
    between = fine_delays_us(data) if knob == "itr_us" else frequencies_ghz
    found = []
    for level in _levels(data, OTHER_KNOB[knob]):
        own = getattr(data, OTHER_KNOB[knob]) == level
        values = np.union1d(between, getattr(data, knob)[own])
        otherwise = _along(changed, knob, values, level) if changed else None
        found.append(Curve(level, measured[own], _along(fit, knob, values, level), otherwise))
    return found

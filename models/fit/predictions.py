"""Predict settings in the units of a run: one by one, on a fine grid, or along curves."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.spatial import ConvexHull, QhullError

from jouletrace.models.arrays import Floats, Mask, few_levels
from jouletrace.models.fit.fitting import Fit
from jouletrace.models.fit.observations import Observations

_GRID_DELAYS = 60
_GRID_FREQUENCIES = 40
_EDGE = 1e-9
OTHER_KNOB = {"itr_us": "dvfs_ghz", "dvfs_ghz": "itr_us"}
MOST_CURVES = 6
_POINTS = 50


def is_outside(data: Observations, itr_us: Floats, dvfs_ghz: Floats) -> Mask:
    """Mark settings beyond the convex hull of the measured ones, which often lack a corner."""
    measured = np.column_stack([data.itr_us, data.dvfs_ghz])
    asked = np.column_stack([np.zeros(len(itr_us)) if data.is_polling else itr_us, dvfs_ghz])
    return is_outside_hull(measured, asked)


def is_outside_hull(measured: Floats, asked: Floats) -> Mask:
    """Both have a row of delay and frequency for each setting."""
    low, high = measured.min(axis=0), measured.max(axis=0)
    inside = ((asked >= low - _EDGE) & (asked <= high + _EDGE)).all(axis=1)
    try:
        faces = ConvexHull(measured).equations
    except QhullError:
        return np.asarray(~inside)  # The settings lie on one line.
    return np.asarray(~(inside & (asked @ faces[:, :2].T + faces[:, 2] <= _EDGE).all(axis=1)))


def predict(fit: Fit, itr_us: ArrayLike, dvfs_ghz: ArrayLike) -> pd.DataFrame:
    """Predict a row per setting, with 90% intervals."""
    data = fit.data
    itr, ghz = np.array(np.broadcast_arrays(*np.atleast_1d(itr_us, dvfs_ghz)), dtype=float)
    time, energy = fit.predict(itr, ghz)
    columns = {"itr_us": np.full(len(ghz), np.nan) if data.is_polling else itr, "dvfs_ghz": ghz}
    for output in data.outputs:
        # Errors in time and energy go together. Dividing their ends would cancel them.
        ends_us = (time.value, time.value) if output.time_power < 0 else (time.low, time.high)
        columns[output.metric] = output.of(time.value, energy.value)
        columns[f"{output.metric}_low"] = output.of(ends_us[0], energy.low)
        columns[f"{output.metric}_high"] = output.of(ends_us[1], energy.high)
    return pd.DataFrame(columns).assign(outside_measured=is_outside(data, itr, ghz))


def measured_and_predicted(fit: Fit) -> pd.DataFrame:
    """Predict the sweep's own settings. A residual is measured / predicted − 1."""
    data = fit.data
    table = predict(fit, data.itr_us, data.dvfs_ghz).drop(columns="outside_measured")
    for output in data.outputs:
        values = output.of(data.time_us, data.energy_j)
        table[f"{output.metric}_measured"] = values
        table[f"{output.metric}_residual_pct"] = 100 * (values / table[output.metric] - 1)
    return table.assign(repeats=data.repeats)


def fine_delays_us(data: Observations) -> Floats:
    """List the measured delays and whole microseconds between them, closer where they are short."""
    low, high = data.itr_us.min(), data.itr_us.max()
    # A sweep of even delays only is likely to come from a NIC that counts in steps of 2 µs.
    step_us = 1 if (data.itr_us % 2).any() else 2
    between = low + (high - low) * np.linspace(0, 1, _GRID_DELAYS) ** 1.5
    between = np.round(between / step_us) * step_us
    return np.union1d(few_levels(data.itr_us, _GRID_DELAYS), between.clip(low, high))


def fine_frequencies_ghz(data: Observations) -> Floats:
    """List the measured frequencies, and the steps of 0.1 GHz between them."""
    low, high = data.dvfs_ghz.min(), data.dvfs_ghz.max()
    between = np.linspace(low, high, _GRID_FREQUENCIES).round(1)
    return np.union1d(few_levels(data.dvfs_ghz, _GRID_FREQUENCIES), between.clip(low, high))


def predict_grid(fit: Fit) -> pd.DataFrame:
    """Predict a fine grid of settings within the measured range."""
    itr_us, ghz = np.meshgrid(fine_delays_us(fit.data), fine_frequencies_ghz(fit.data))
    grid = predict(fit, itr_us.ravel(), ghz.ravel())
    is_kept = ~grid.outside_measured & grid[fit.data.energy_metric].notna()
    return grid[is_kept].reset_index(drop=True)


@dataclass(frozen=True)
class Curve:
    """The fit along one knob, at one level of the other."""

    # The other knob's value.
    level: float
    measured: pd.DataFrame
    fitted: pd.DataFrame
    # Under the user's own α and β.
    changed: pd.DataFrame | None


def _levels(data: Observations, knob: str) -> list[float]:
    """Choose a few levels of a knob, among those that have many settings to show."""
    levels, settings = np.unique(getattr(data, knob), return_counts=True)
    return list(few_levels(levels[settings >= settings.max() / 2], MOST_CURVES).tolist())


def curves(fit: Fit, changed: Fit | None, knob: str, measured: pd.DataFrame) -> list[Curve]:
    """Make the curves along a knob. `measured` has a row for each of the fit's settings."""
    data, other = fit.data, OTHER_KNOB[knob]
    frequencies_ghz = np.linspace(data.dvfs_ghz.min(), data.dvfs_ghz.max(), _POINTS)
    between = fine_delays_us(data) if knob == "itr_us" else frequencies_ghz
    members = {level: getattr(data, other) == level for level in _levels(data, other)}
    along = [np.union1d(between, getattr(data, knob)[own]) for own in members.values()]
    levels = np.repeat(list(members), list(map(len, along)))
    asked = {knob: np.concatenate(along), other: levels}
    fitted = predict(fit, **asked)
    otherwise = predict(changed, **asked) if changed else None
    found = []
    for level, own in members.items():
        # Beyond the measured range, a queue that saturates would dwarf the rest.
        keep = (levels == level) & ~fitted.outside_measured
        supposed = None if otherwise is None else otherwise[keep]
        found.append(Curve(level, measured[own], fitted[keep], supposed))
    return found

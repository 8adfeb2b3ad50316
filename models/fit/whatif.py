"""Untried settings: their predictions, the predicted front, and the best of them."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.spatial import ConvexHull, QhullError

from jouletrace.models.arrays import Floats, Mask, few_levels
from jouletrace.models.fit.fitting import Fit
from jouletrace.models.fit.observations import Observations
from jouletrace.models.pareto.points import on_front
from jouletrace.models.runs import Run

_GRID_DELAYS = 60
_GRID_FREQUENCIES = 40
_EDGE = 1e-9


def is_outside(data: Observations, itr_us: Floats, dvfs_ghz: Floats) -> Mask:
    """Beyond the convex hull of the measured settings. A sweep often lacks its slowest corner."""
    measured = np.column_stack([data.itr_us, data.dvfs_ghz])
    asked = np.column_stack([np.zeros(len(itr_us)) if data.is_polling else itr_us, dvfs_ghz])
    low, high = measured.min(axis=0), measured.max(axis=0)
    inside = ((asked >= low - _EDGE) & (asked <= high + _EDGE)).all(axis=1)
    try:
        faces = ConvexHull(measured).equations
    except QhullError:
        return np.asarray(~inside)  # The settings lie on one line.
    return np.asarray(~(inside & (asked @ faces[:, :2].T + faces[:, 2] <= _EDGE).all(axis=1)))


def predict(fit: Fit, itr_us: ArrayLike, dvfs_ghz: ArrayLike) -> pd.DataFrame:
    """A row per setting, in a run's units, with 90% intervals."""
    data = fit.data
    itr, ghz = np.array(np.broadcast_arrays(*np.atleast_1d(itr_us, dvfs_ghz)), dtype=float)
    time, energy = fit.predict(itr, ghz)
    columns = {"itr_us": np.full(len(ghz), np.nan) if data.is_polling else itr, "dvfs_ghz": ghz}
    for name, band, to_run in (
        (data.performance, time, data.run_performance),
        ("energy_j", energy, data.run_energy_j),
    ):
        columns |= {name: to_run(band.value)}
        columns |= {f"{name}_low": to_run(band.low), f"{name}_high": to_run(band.high)}
    return pd.DataFrame(columns).assign(outside_measured=is_outside(data, itr, ghz))


def measured_and_predicted(fit: Fit) -> pd.DataFrame:
    """The sweep's own settings. A residual is measured / predicted − 1."""
    data = fit.data
    table = predict(fit, data.itr_us, data.dvfs_ghz).drop(columns="outside_measured")
    for name, values in (
        (data.performance, data.run_performance(data.time_us)),
        ("energy_j", data.run_energy_j(data.energy_j)),
    ):
        table[f"{name}_measured"] = values
        table[f"{name}_residual_pct"] = 100 * (values / table[name] - 1)
    return table.assign(repeats=data.repeats)


def fine_delays_us(data: Observations) -> Floats:
    """The measured delays, and whole microseconds between them, closer where they are short."""
    low, high = data.itr_us.min(), data.itr_us.max()
    # A sweep of even delays only is likely to come from a NIC that counts in steps of 2 µs.
    step_us = 1 if (data.itr_us % 2).any() else 2
    between = low + (high - low) * np.linspace(0, 1, _GRID_DELAYS) ** 1.5
    between = np.round(between / step_us) * step_us
    return np.union1d(few_levels(data.itr_us, _GRID_DELAYS), between.clip(low, high))


def fine_frequencies_ghz(data: Observations) -> Floats:
    """The measured frequencies, and the steps of 0.1 GHz between them."""
    low, high = data.dvfs_ghz.min(), data.dvfs_ghz.max()
    between = np.linspace(low, high, _GRID_FREQUENCIES).round(1)
    return np.union1d(few_levels(data.dvfs_ghz, _GRID_FREQUENCIES), between.clip(low, high))


def predict_grid(fit: Fit, sla_us: float) -> pd.DataFrame:
    """A fine grid within the measured range. The front holds what meets the SLA."""
    itr_us, ghz = np.meshgrid(fine_delays_us(fit.data), fine_frequencies_ghz(fit.data))
    grid = predict(fit, itr_us.ravel(), ghz.ravel())
    grid = grid[~grid.outside_measured & grid.energy_j.notna()].reset_index(drop=True)
    # A closed loop's model has no latency for an SLA to judge.
    within = grid.p99_us <= sla_us if fit.data.loop == "open" else pd.Series(True, grid.index)
    front = on_front(grid[fit.data.performance].where(within), grid.energy_j)
    return grid.assign(within_sla=within, on_front=front)


@dataclass(frozen=True)
class Choice:
    """Least energy within the SLA; for a closed loop, least energy × time."""

    # The nearest miss, if nothing meets the SLA.
    best: Run
    # The least energy whose whole p99 interval meets the SLA, if that is another setting.
    safe: Run | None


def choose(grid: pd.DataFrame, sla_us: float) -> Choice:
    def least(rows: pd.DataFrame, cost: pd.Series) -> Run:
        return dict(rows.loc[cost[rows.index].idxmin()])

    if "time_s" in grid:
        return Choice(least(grid, grid.energy_j * grid.time_s), None)
    if not grid.within_sla.any():
        return Choice(least(grid, grid.p99_us), None)
    best, sure = least(grid[grid.within_sla], grid.energy_j), grid[grid.p99_us_high <= sla_us]
    needs_safe = best["p99_us_high"] > sla_us and len(sure)
    return Choice(best, least(sure, grid.energy_j) if needs_safe else None)

"""Fit one model to a system's sweeps at several loads, and predict from it."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from jouletrace.models.arrays import Floats, Mask
from jouletrace.models.fit.estimates import Estimate
from jouletrace.models.fit.fitting import Band, Score
from jouletrace.models.fit.loads.forms import Points, latency_form, power_form, served_form
from jouletrace.models.fit.loads.surfaces import Surface, fit_surface
from jouletrace.models.fit.predictions import is_outside_hull
from jouletrace.models.fit.sweeps import SWEPT
from jouletrace.models.metrics import metric
from jouletrace.models.quality import LOAD_TOLERANCE

LEAST_LOADS = 2
LEAST_SETTINGS = 4
LEAST_POINTS = 10
# The Gaussian process costs the cube of this. More are sampled.
MOST_POINTS = 600
# The share of its load that a setting serves.
SERVED = "served_share"
# A setting is saturated once queueing has made its latency this many times that of no load.
SATURATED_LATENCY = 2
# Saturation is sought at these multiples of the highest measured load.
_SEARCHED = np.linspace(0.05, 2, 27)
_PLACE = [*SWEPT, "load"]


def folded(
    runs: pd.DataFrame, metrics: Sequence[str], statistic: Literal["mean", "median"]
) -> pd.DataFrame:
    """Fold runs into a row for each delay, frequency and load, with its `served_share`."""
    runs = runs.loc[runs.load > 0, list(dict.fromkeys([*_PLACE, "achieved_rps", *metrics]))]
    metrics = list(dict.fromkeys(metrics))
    values = runs[metrics].assign(**{SERVED: (runs.achieved_rps / runs.load).clip(upper=1)})
    groups = values.where(values > 0).groupby([runs[name] for name in _PLACE], dropna=False)
    return groups.agg(statistic).reset_index()


def _is_enough(rows: pd.DataFrame) -> bool:
    settings = len(rows.drop_duplicates(list(SWEPT)))
    has_spread = rows.load.nunique() >= LEAST_LOADS and settings >= LEAST_SETTINGS
    return has_spread and len(rows) >= LEAST_POINTS


def _points(measured: pd.DataFrame, itr_us: ArrayLike, ghz: ArrayLike, load: ArrayLike) -> Points:
    """A knob that the runs did not vary says nothing, so whatever is asked of it is ignored."""
    itr, ghz, load = np.array(np.broadcast_arrays(*np.atleast_1d(itr_us, ghz, load)), dtype=float)
    if measured.itr_us.nunique() < 2:
        itr = np.full(len(load), measured.itr_us.fillna(0).iloc[0])
    speed = ghz / measured.dvfs_ghz.max() if measured.dvfs_ghz.nunique() > 1 else np.ones(len(load))
    return Points(itr, speed, load / measured.load.max())


@dataclass(frozen=True)
class LoadFit:
    # As `folded` gives them.
    measured: pd.DataFrame
    # By metric. There is one for `served_share` only if some setting fell behind its load.
    surfaces: dict[str, Surface]
    # Those that were fitted, the main one first.
    latencies: tuple[str, ...]
    # What is drawn each second, as watts are. None if too few runs have it.
    power: str | None

    @property
    def loads(self) -> Floats:
        return np.unique(self.measured.load.to_numpy(dtype=float))

    def is_beyond(self, load: ArrayLike) -> Mask:
        """Mark loads outside the measured ones, where a prediction is only a guess."""
        return np.asarray((load < self.loads[0]) | (load > self.loads[-1]))

    def bands(self, itr_us: ArrayLike, dvfs_ghz: ArrayLike, load: ArrayLike) -> dict[str, Band]:
        """Predict each metric, with 90% intervals."""
        points = _points(self.measured, itr_us, dvfs_ghz, load)
        found = {name: self.surfaces[name].predict(points) for name in self.latencies}
        if SERVED in self.surfaces:
            served = self.surfaces[SERVED].predict(points)
            found[SERVED] = Band(*np.minimum([served.value, served.low, served.high], 1))
            # Requests that are turned away cost nothing.
            is_behind = served.value < 1 - LOAD_TOLERANCE
            points = points.at(points.load * np.where(is_behind, served.value, 1))
        if self.power:
            found[self.power] = self.surfaces[self.power].predict(points)
        return found

    def saturation(self, itr_us: Floats, dvfs_ghz: Floats) -> Band:
        """Find the load at which each setting's latency has doubled, or it falls behind.

        The interval is where the predictions' own intervals get there. NaN stands for a load over
        twice the highest that was measured.
        """
        loads = _SEARCHED * self.loads[-1]
        each = np.repeat(itr_us, len(loads)), np.repeat(dvfs_ghz, len(loads))
        points = _points(self.measured, *each, np.tile(loads, len(itr_us)))
        # Above 0 where saturated: at the prediction, at its worst, and at its best.
        excess = np.full((3, len(points)), -1.0)
        for name in self.latencies[:1]:
            band = self.surfaces[name].predict(points)
            limit = np.log(SATURATED_LATENCY) + self.surfaces[name].trend.logs(points.at(0.0))
            excess = np.log([band.value, band.high, band.low]) - limit
        if SERVED in self.surfaces:
            band = self.surfaces[SERVED].predict(points)
            behind = np.log(1 - LOAD_TOLERANCE) - np.log([band.value, band.low, band.high])
            excess = np.maximum(excess, behind)
        curves = excess.reshape(-1, len(loads))
        return Band(*np.reshape([_crossing(loads, curve) for curve in curves], (3, -1)))

    def predict(self, itr_us: ArrayLike, dvfs_ghz: ArrayLike, load: ArrayLike) -> pd.DataFrame:
        """Predict a row for each setting and load."""
        asked = np.array(np.broadcast_arrays(*np.atleast_1d(itr_us, dvfs_ghz, load)), dtype=float)
        rows = pd.DataFrame(dict(zip(_PLACE, asked, strict=True)))
        settings = np.nan_to_num(asked[:2].T)
        distinct, setting_of = np.unique(settings, axis=0, return_inverse=True)
        ends = vars(self.saturation(*distinct.T)).values()
        saturation = {"saturation_load": Band(*(end[setting_of] for end in ends))}
        for name, band in (self.bands(*asked) | saturation).items():
            rows[[name, f"{name}_low", f"{name}_high"]] = np.transpose([*vars(band).values()])
        measured = np.nan_to_num(self.measured[list(SWEPT)].to_numpy(dtype=float))
        settings = np.where(self.measured[list(SWEPT)].notna().any(), settings, 0)
        is_guess = self.is_beyond(asked[2])
        is_outside = is_outside_hull(measured, settings) | is_guess
        return rows.assign(outside_measured=is_outside, is_guess=is_guess)

    def estimates(self) -> list[Estimate]:
        """List the parameters of the main latency, the power and the capacity."""
        names = [*self.latencies[:1], self.power, SERVED]
        return [
            e for name in names if name in self.surfaces for e in self.surfaces[name].estimates()
        ]


def _crossing(loads: Floats, excess: Floats) -> float:
    """Give the load from which the excess stays above 0."""
    if excess[-1] <= 0:
        return np.nan
    if not len(below := np.flatnonzero(excess <= 0)):
        return float(loads[0])
    pair = slice(below[-1], below[-1] + 2)
    return float(np.interp(0, excess[pair], loads[pair]))


# `fit_loads`, or a function that remembers its results.
Fitter = Callable[[pd.DataFrame, Sequence[str], str | None], LoadFit | None]


def fit_loads(
    measured: pd.DataFrame, latencies: Sequence[str], power: str | None
) -> LoadFit | None:
    """Fit those of the metrics that enough `folded` rows have. None if there is no such metric."""
    is_behind = measured[SERVED] < 1 - LOAD_TOLERANCE
    surfaces = {}
    for name in dict.fromkeys([*latencies, *filter(None, [power, is_behind.any() and SERVED])]):
        # A server that turns requests away draws less power, which would pass for a saving.
        rows = measured[measured[name].notna() & ~(is_behind & (name == power))]
        if not _is_enough(rows):
            continue
        rows = rows.iloc[np.sort(np.random.default_rng(0).permutation(len(rows))[:MOST_POINTS])]
        points = _points(measured, rows.itr_us, rows.dvfs_ghz, rows.load)
        values, unit = rows[name].to_numpy(dtype=float), metric(name).unit
        form_of = latency_form if name in latencies else power_form
        form = served_form(points) if name == SERVED else form_of(points, values, unit)
        surfaces[name] = fit_surface(form, points, values)
    if not surfaces.keys() - {SERVED}:
        return None
    fitted = tuple(name for name in latencies if name in surfaces)
    return LoadFit(measured, surfaces, fitted, power if power in surfaces else None)


def left_out_loads(fit: LoadFit) -> Iterator[tuple[float, Score]]:
    """Score the model at each load between two others, fitted again without that whole load.

    It is scored on the settings that both neighbouring loads have.
    """
    measured, loads = fit.measured, fit.loads
    settings = measured.groupby(list(SWEPT), dropna=False).ngroup()
    for lower, load, higher in zip(loads, loads[1:], loads[2:], strict=False):
        is_shared = settings.isin(settings[measured.load == lower])
        is_shared &= settings.isin(settings[measured.load == higher])
        unseen = measured[(measured.load == load) & is_shared]
        blind = fit_loads(measured[measured.load != load], fit.latencies[:1], fit.power)
        if not blind or not len(unseen):
            continue
        bands = blind.bands(unseen.itr_us, unseen.dvfs_ghz, load)
        errors, covered = [np.nan] * 2, [np.nan] * 2
        for at, name in enumerate([next(iter(fit.latencies), None), fit.power]):
            if name in bands:
                band, values = bands[name], unseen[name]
                errors[at] = 100 * (band.value / values - 1).abs().mean()
                covered[at] = 100 * values.between(band.low, band.high)[values.notna()].mean()
        yield float(load), Score(*errors, *covered)

"""One metric over delay, frequency and load: a formula, its correction and its interval.

The correction is a Gaussian process on the formula's log residuals. Its lengths are fixed and only
its amplitudes are learned, which takes a few matrix inversions where a search would take dozens.
"""

from dataclasses import dataclass

import numpy as np

from jouletrace.models.arrays import Floats
from jouletrace.models.blas import use_one_thread
from jouletrace.models.fit.estimates import Estimate, estimate_of
from jouletrace.models.fit.fitting import Band
from jouletrace.models.fit.forms import Values
from jouletrace.models.fit.loads.forms import LoadForm, Points
from jouletrace.models.fit.residuals import COVERAGE, invert
from jouletrace.models.fit.solver import PRIOR_WIDTH, Problems, Residuals, minimise
from jouletrace.models.fit.terms import Numbers

_USUAL_NOISE = 0.02
_LEAST_NOISE = 0.002
_ROUNDS = 4
_DEGREES_OF_FREEDOM = 4
# The covariance's parts, by their lengths in delay, frequency, load and work, as shares of each
# one's range. The first two are what a setting keeps from load to load.
_LENGTHS = np.array(
    [
        [0.3, 0.5, np.inf, np.inf],
        [0.1, 0.1, np.inf, np.inf],
        [0.3, 2.0, np.inf, 0.4],
        [0.3, 0.5, 1.0, np.inf],
        [np.inf, np.inf, 1.0, np.inf],
    ]
)
# The normal deviate that leaves 5% on each side.
_DEVIATE = 1.645
_WIDEST_LOG = 20
_POINTS_AT_ONCE = 2000


def _residuals(form: LoadForm, points: Points, measured: Floats) -> Residuals:
    def formula(values: Values, *knobs: Numbers) -> Numbers:
        return form.formula(values, Points(*knobs))

    knobs = points.itr_us, points.speed, points.load
    return Residuals(formula, form.parameters, {}, knobs, measured)


def _solve(form: LoadForm, points: Points, measured: Floats) -> dict[str, float]:
    free, residuals = form.parameters, _residuals(form, points, measured)
    # One start is enough: the load ties the parameters down, and the correction takes up the rest.
    prior = np.array([[p.position(p.guess * p.scale) for p in free]])
    problems = Problems(residuals, np.ones((1, len(points))), prior, _USUAL_NOISE)
    best, _ = minimise(problems, prior, 40, least_gain=0.05)
    return {p.name: float(p.value(best[0, at])) for at, p in enumerate(free)}


def _places(points: Points, measured: Points) -> Floats:
    """Give each point's delay, frequency, load and work, as shares of their measured ranges."""
    usual_us = float(np.median(np.unique(measured.itr_us))) or 1

    def raw(some: Points) -> Floats:
        return np.array(
            [np.log1p(some.itr_us / usual_us), some.speed, some.load, some.load / some.speed]
        )

    spans = np.ptp(raw(measured), axis=1, keepdims=True)
    return np.asarray(raw(points) / np.where(spans > 0, spans, 1))


def _correlations(first: Floats, second: Floats) -> Floats:
    """Give each part's Matérn 3/2 correlations, worked out on each axis's few levels."""
    parts = np.ones((len(_LENGTHS), first.shape[1], second.shape[1]))
    for axis, lengths in enumerate(_LENGTHS.T):
        rows, row_of = np.unique(first[axis], return_inverse=True)
        columns, column_of = np.unique(second[axis], return_inverse=True)
        for part in np.flatnonzero(np.isfinite(lengths)):
            scaled = np.sqrt(3) * np.abs(rows[:, None] - columns) / lengths[part]
            parts[part] *= ((1 + scaled) * np.exp(-scaled)).take(column_of, 1)[row_of]
    return parts


@dataclass(frozen=True)
class Trend:
    """A formula with its fitted values."""

    form: LoadForm
    values: dict[str, float]

    def logs(self, points: Points) -> Floats:
        return np.log(self.form.formula(Values(**self.values), points))

    def error_scale(self, points: Points) -> Floats:
        """A queue that is filling is both noisier and harder to describe than an empty one."""
        rise = np.abs(self.logs(points) - self.logs(points.at(0.0)))
        return np.asarray(1 + self.form.growth * np.minimum(rise, 1))


@dataclass(frozen=True)
class Surface:
    trend: Trend
    points: Points
    variances: Floats
    noise_variance: float
    inverse: Floats
    solved: Floats
    # The interval's half width over the process's standard deviation.
    factor: float
    # How far each measurement's logarithm lies from the corrected formula.
    misses: Floats

    def predict(self, points: Points) -> Band:
        """Predict with a 90% interval."""
        use_one_thread()
        starts = range(0, len(points), _POINTS_AT_ONCE)
        pieces = [self._logs(points[at : at + _POINTS_AT_ONCE]) for at in starts]
        return Band(*np.exp(np.concatenate(pieces or [np.empty((3, 0))], axis=1)))

    def estimates(self) -> list[Estimate]:
        """Give the parameters, with intervals that allow for residuals being correlated."""
        form, values = self.trend.form, self.trend.values
        position = np.array([[p.position(values[p.name]) for p in form.parameters]])
        residuals = _residuals(form, self.points, np.ones(len(self.points)))
        slopes = residuals.linearised(position, np.arange(1))[1][0]
        slopes = slopes / self.trend.error_scale(self.points)
        precision = slopes @ self.inverse @ slopes.T + np.eye(len(slopes)) / PRIOR_WIDTH**2
        errors = np.sqrt(np.diag(np.linalg.inv(precision)))
        return [
            estimate_of(p, values[p.name], np.array([values[p.name]]), 1, error)
            for p, error in zip(form.parameters, errors, strict=True)
        ]

    def _logs(self, points: Points) -> Floats:
        parts = _correlations(_places(points, self.points), _places(self.points, self.points))
        covariance = np.tensordot(self.variances, parts, 1)
        variance = self.variances.sum() - ((covariance @ self.inverse) * covariance).sum(axis=1)
        scale, logs = self.trend.error_scale(points), self.trend.logs(points)
        width = self.factor * scale * np.sqrt(np.maximum(variance, 0) + self.noise_variance)
        width = np.sqrt(width**2 + self._bend(points, logs) ** 2 + self._own_miss(points) ** 2)
        corrected = logs + scale * (covariance @ self.solved)
        return np.asarray(corrected + np.outer([0, -1, 1], np.minimum(width, _WIDEST_LOG)))

    def _neighbours(self, points: Points) -> tuple[Floats, Floats]:
        """Give the measured loads below and above each point. Beyond them, both are the nearest."""
        loads = np.unique(self.points.load)
        below = np.searchsorted(loads, points.load, side="right") - 1
        above = np.searchsorted(loads, points.load)
        return loads[below.clip(0)], loads[above.clip(max=len(loads) - 1)]

    def _bend(self, points: Points, logs: Floats) -> Floats:
        """Allow for the shape between loads, which no residual at those loads can show.

        Beyond them, all of the change since the nearest measured load is in doubt.
        """
        below, above = self._neighbours(points)
        first, last = (self.trend.logs(points.at(load)) for load in (below, above))
        is_between = above > below
        share = (points.load - below) / np.where(is_between, above - below, 1)
        between = _DEVIATE * self.trend.form.bend * np.abs(last - first) * 4 * share * (1 - share)
        return np.where(is_between, between, np.abs(logs - first))

    def _own_miss(self, points: Points) -> Floats:
        """A setting that surprised at a neighbouring load, as by throttling, may do so here too."""
        below, above = self._neighbours(points)
        own = self.points
        is_own = (points.itr_us[:, None] == own.itr_us) & (points.speed[:, None] == own.speed)
        asked, at = np.nonzero(is_own)
        is_neighbour = (below[asked] == own.load[at]) | (above[asked] == own.load[at])
        gaps = np.where(above > below, above - below, np.inf)
        nearness = 1 - np.abs(points.load[asked] - own.load[at]) / gaps[asked]
        misses = np.zeros(len(points))
        np.maximum.at(misses, asked, is_neighbour * nearness * self.misses[at])
        return misses


def fit_surface(form: LoadForm, points: Points, measured: Floats) -> Surface:
    """Fit the formula, and then in turns the process's amplitudes and the outliers' weights."""
    use_one_thread()
    logs = np.log(measured)
    trend = Trend(form, _solve(form, points, measured))
    scale = trend.error_scale(points)
    residuals = (logs - trend.logs(points)) / scale
    places = _places(points, points)
    parts = _correlations(places, places)
    spread = max(1.5 * float(np.median(np.abs(residuals))), _LEAST_NOISE)
    variances, noise = np.full(len(parts), (spread / 2) ** 2), (spread / 2) ** 2
    weights = np.maximum((residuals / spread) ** 2 / 4, 1)
    for done in range(_ROUNDS + 1):
        own = noise * weights
        inverse, _ = invert(np.tensordot(variances, parts, 1) + np.diag(own))
        solved, precision = inverse @ residuals, np.diag(inverse)
        if done == _ROUNDS:
            break
        # Each variance moves by the square root of what it explains over what it is expected to.
        explained, expected = parts @ solved @ solved, np.tensordot(parts, inverse, 2)
        variances *= np.sqrt((explained * variances + 1) / (expected * variances + 1))
        squared_errors = (own * solved) ** 2 + own - own**2 * precision
        noise = max(float(np.mean(squared_errors / weights)), _LEAST_NOISE**2)
        weights = (_DEGREES_OF_FREEDOM + squared_errors / noise) / (_DEGREES_OF_FREEDOM + 1)
    # Each point's error had it been left out, over the standard deviation expected of it.
    scores = np.abs(solved) / precision / np.sqrt(np.maximum(1 / precision - own + noise, noise))
    factor = max(float(np.quantile(scores, COVERAGE)), _DEVIATE)
    return Surface(
        trend, points, variances, noise, inverse, solved, factor, np.abs(own * solved) * scale
    )

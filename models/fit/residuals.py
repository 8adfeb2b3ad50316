"""Learn from a formula's log residuals a correction and an interval for untried settings.

The correction is a Gaussian process over delay and frequency that outliers cannot bend. Its
covariance has three parts: smooth in both knobs; rough in the delay, for the steps where a round
trip locks to it; and rough in the frequency, for series measured on different days.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg.lapack import dpotrf, dpotri
from scipy.optimize import minimize

from jouletrace.models.arrays import Floats

# Per part: amplitude over the residuals' spread, then lengths in delay and frequency over their
# ranges. Last, the noise. These are the centres of log-normal priors.
_PRIOR = np.log([0.6, 0.3, 0.5, 0.4, 0.1, 1.5, 0.2, 1.0, 0.1, 0.3])
_PRIOR_WIDTH = 1.0
_ROUGH = ((False, False), (True, False), (False, True))
_DEGREES_OF_FREEDOM = 4
_ROUNDS = 2
_REWEIGHTINGS = 3
_LEAST_SPREAD = 1e-3
# Learning costs the cube of the settings, some thirty times over.
_MOST_TO_LEARN_FROM = 200
COVERAGE = 0.9
# Errors cluster where a regime changes, so an interval follows the misses within about this share
# of each knob's range. The sweep's mean miss counts as so many further neighbours.
_NEIGHBOURHOOD = 0.15
_PRIOR_NEIGHBOURS = 3
_WORST_MISS = 3
_LEAST_NOISE = 1e-3


def _matern(distance: Floats, is_rough: bool) -> tuple[Floats, Floats]:
    """Give the Matérn correlation of order 1/2 or 3/2, and the slope of its log in log length."""
    if is_rough:
        return np.exp(-distance), distance
    scaled = np.sqrt(3) * distance
    return (1 + scaled) * np.exp(-scaled), scaled**2 / (1 + scaled)


class _Pairs:
    """Covariances between two sets of settings, computed on each knob's few levels."""

    def __init__(self, first: Floats, second: Floats) -> None:
        self._axes = []
        for axis in range(2):
            rows, row_of = np.unique(first[:, axis], return_inverse=True)
            columns, column_of = np.unique(second[:, axis], return_inverse=True)
            self._axes.append((np.abs(rows[:, None] - columns), row_of, column_of))

    def parts(self, logs: Floats, with_slopes: bool = True) -> list[tuple[Floats, list[Floats]]]:
        parts = []
        for (amplitude, *lengths), rough in zip(
            np.exp(logs[:-1]).reshape(-1, 3), _ROUGH, strict=True
        ):
            covariance, slopes = amplitude**2, []
            for axis, length, is_rough in zip(self._axes, lengths, rough, strict=True):
                distance, row_of, column_of = axis
                correlation, slope = _matern(distance / length, is_rough)
                covariance = covariance * correlation.take(column_of, 1)[row_of]
                if with_slopes:
                    slopes.append(slope.take(column_of, 1)[row_of])
            parts.append((covariance, slopes))
        return parts

    def covariance(self, logs: Floats) -> Floats:
        return np.asarray(sum(covariance for covariance, _ in self.parts(logs, False)))


def invert(covariance: Floats) -> tuple[Floats, float]:
    """Give a covariance matrix's inverse, and half the log of its determinant."""
    # The matrix is symmetric, and its transpose is already in LAPACK's order.
    factor, _ = dpotrf(covariance.T, lower=True)
    half_log_det = float(np.log(factor.diagonal()).sum())
    lower, _ = dpotri(factor, lower=True, overwrite_c=True)
    inverse = lower.T + lower
    np.fill_diagonal(inverse, lower.diagonal())
    return inverse, half_log_det


def _learn(places: Floats, values: Floats, noise_scale: Floats, start: Floats) -> Floats:
    some = np.sort(np.random.default_rng(0).permutation(len(values))[:_MOST_TO_LEARN_FROM])
    pairs, values, noise_scale = _Pairs(places[some], places[some]), values[some], noise_scale[some]

    def cost(logs: Floats) -> tuple[float, Floats]:
        parts, noise = pairs.parts(logs), np.exp(2 * logs[-1]) * noise_scale
        inverse, half_log_det = invert(sum(part for part, _ in parts) + np.diag(noise))
        solved = inverse @ values
        sensitivity = inverse - np.outer(solved, solved)
        gradient = []
        for covariance, slopes in parts:
            weighted = sensitivity * covariance
            gradient += [weighted.sum(), *(np.vdot(weighted, slope) / 2 for slope in slopes)]
        gradient.append(np.diag(sensitivity) @ noise)
        offset = (logs - _PRIOR) / _PRIOR_WIDTH
        total = values @ solved / 2 + half_log_det + offset @ offset / 2
        return float(total), np.array(gradient) + offset / _PRIOR_WIDTH

    bounds = list(zip(_PRIOR - 4, _PRIOR + 4, strict=True))
    options = {"maxiter": 10, "ftol": 1e-3}
    return np.asarray(
        minimize(cost, start, jac=True, method="L-BFGS-B", bounds=bounds, options=options).x
    )


@dataclass(frozen=True)
class Process:
    places: Floats
    logs: Floats
    spread: float
    # How many times the usual noise variance each setting is given.
    noise_scale: Floats

    @property
    def noise_variance(self) -> float:
        return float((self.spread * np.exp(self.logs[-1])) ** 2)

    @property
    def variance(self) -> float:
        return float(self.spread**2 * np.exp(2 * self.logs[:-1:3]).sum())

    def covariance(self, places: Floats) -> Floats:
        """Give the covariances between these places and the measured ones."""
        return self.spread**2 * _Pairs(places, self.places).covariance(self.logs)


def _unexplained(places: Floats, values: Floats) -> Floats:
    """Give the part of each residual that no neighbour shares, as a first guess at outliers.

    A step at one delay shows at the next frequencies too, where an outlier stands alone.
    """
    least = np.abs(values)
    for held in range(2):
        order = np.lexsort((places[:, 1 - held], places[:, held]))
        is_pair = np.diff(places[order, held]) == 0
        steps = np.where(is_pair, np.abs(np.diff(values[order])), np.inf)
        least[order] = np.minimum(
            least[order], np.minimum(np.r_[np.inf, steps], np.r_[steps, np.inf])
        )
    return least


def learn_process(places: Floats, residuals: Floats) -> Process:
    """Fit the process, in turns: its covariance, then the settings' weights under Student's t."""
    spread = max(1.5 * float(np.median(np.abs(residuals))), _LEAST_SPREAD)
    values, logs = residuals / spread, _PRIOR
    noise_scale = np.maximum(_unexplained(places, values) ** 2 / 4, 1)
    pairs = _Pairs(places, places)
    for _ in range(_ROUNDS):
        logs = _learn(places, values, noise_scale, logs)
        covariance, noise = pairs.covariance(logs), np.exp(2 * logs[-1])
        for _ in range(_REWEIGHTINGS):
            own = noise * noise_scale
            inverse, _ = invert(covariance + np.diag(own))
            squared_error = (own * (inverse @ values)) ** 2 + own - own**2 * np.diag(inverse)
            noise_scale = (_DEGREES_OF_FREEDOM + squared_error / noise) / (_DEGREES_OF_FREEDOM + 1)
    return Process(places, logs, spread, noise_scale)


@dataclass(frozen=True)
class ErrorModel:
    places: Floats
    # None for a bare formula: its residuals are then taken as independent.
    process: Process | None
    noise_variance: float
    inverse: Floats
    solved: Floats
    # The formula's slopes in its parameters, which carry their uncertainty into a prediction.
    solved_slopes: Floats
    parameter_covariance: Floats
    # Each setting's error had it been left out, over the standard deviation expected of it.
    misses: Floats

    def predict(self, places: Floats, slopes: Floats) -> tuple[Floats, Floats]:
        """Give the correction to the formula's logarithm, and half the width of its interval.

        The width is calibrated on the misses, as in conformal prediction, whatever their shape.
        """
        correction, variance = np.zeros(len(places)), np.full(len(places), self.noise_variance)
        if self.process:
            covariance = self.process.covariance(places)
            correction += covariance @ self.solved
            variance += self.process.variance - ((covariance @ self.inverse) * covariance).sum(1)
            slopes = slopes - covariance @ self.solved_slopes
        variance += ((slopes @ self.parameter_covariance) * slopes).sum(axis=1)
        usual_miss = self._usual_miss(self._nearness(places))
        return correction, self._factor * usual_miss * np.sqrt(variance)

    @cached_property
    def _factor(self) -> float:
        others = self._nearness(self.places) - np.eye(len(self.places))
        scores = np.sort(self.misses / self._usual_miss(others))
        rank = COVERAGE * (len(scores) + 1)
        # Under nine settings even the largest miss covers too little.
        shortfall = max(rank / len(scores), 1) ** 4
        return float(np.interp(rank, np.arange(1, len(scores) + 1), scores) * shortfall)

    def _nearness(self, places: Floats) -> Floats:
        nearness = np.ones((len(places), len(self.places)))
        for asked, own in zip(places.T, self.places.T, strict=True):
            levels, level_of = np.unique(asked, return_inverse=True)
            nearness *= np.exp(-(((levels[:, None] - own) / _NEIGHBOURHOOD) ** 2) / 2)[level_of]
        return nearness

    def _usual_miss(self, nearness: Floats) -> Floats:
        misses = np.minimum(self.misses, _WORST_MISS * np.quantile(self.misses, 0.8))
        total = nearness @ misses + _PRIOR_NEIGHBOURS * misses.mean()
        return np.asarray(total / (nearness.sum(axis=1) + _PRIOR_NEIGHBOURS))


def learn_errors(places: Floats, residuals: Floats, slopes: Floats, correct: bool) -> ErrorModel:
    """Model a formula's errors. `slopes` are per prior standard deviation of each parameter."""
    process = learn_process(places, residuals) if correct else None
    if process:
        noise, noise_scale = process.noise_variance, process.noise_scale
        inverse, _ = invert(process.covariance(places) + np.diag(noise * noise_scale))
    else:
        noise = max(1.5 * float(np.median(np.abs(residuals))), _LEAST_NOISE) ** 2
        noise_scale = np.sqrt(1 + residuals**2 / noise)
        inverse = np.diag(1 / (noise * noise_scale))
    solved_slopes = inverse @ slopes
    parameter_covariance, _ = invert(slopes.T @ solved_slopes + np.eye(slopes.shape[1]))
    # Leaving a setting out also moves the parameters; to first order that needs no refit.
    precision = np.diag(inverse) - ((solved_slopes @ parameter_covariance) * solved_slopes).sum(1)
    expected = np.maximum(1 / precision - noise * (noise_scale - 1), noise)
    misses = np.abs(inverse @ residuals) / precision / np.sqrt(expected)
    if process:
        # The covariance was learned from these same settings, which flatters their misses.
        misses *= np.sqrt(1 + len(process.logs) / len(misses))
    return ErrorModel(
        places,
        process,
        noise,
        inverse,
        inverse @ residuals,
        solved_slopes,
        parameter_covariance,
        np.maximum(misses, 1e-9),
    )

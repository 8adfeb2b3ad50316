"""A Gaussian process over delay and frequency that outliers cannot bend.

Its covariance has three parts: smooth in both knobs; rough in the delay, for the steps where a
round trip locks to it; and rough in the frequency, for series measured on different days.
"""

from dataclasses import dataclass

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


def _matern(distance: Floats, is_rough: bool) -> tuple[Floats, Floats]:
    """Correlation of order 1/2 or 3/2, and the slope of its logarithm in log length."""
    if is_rough:
        return np.exp(-distance), distance
    scaled = np.sqrt(3) * distance
    return (1 + scaled) * np.exp(-scaled), scaled**2 / (1 + scaled)


class _Pairs:
    """Settings lie on a grid, so each knob's correlations are computed on its few levels."""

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
                covariance = covariance * correlation[:, column_of][row_of]
                if with_slopes:
                    slopes.append(slope[:, column_of][row_of])
            parts.append((covariance, slopes))
        return parts

    def covariance(self, logs: Floats) -> Floats:
        return np.asarray(sum(covariance for covariance, _ in self.parts(logs, False)))


def invert(covariance: Floats) -> tuple[Floats, float]:
    """The inverse and half the log determinant."""
    factor, _ = dpotrf(covariance, lower=True)
    lower, _ = dpotri(factor, lower=True)
    return lower + np.tril(lower, -1).T, float(np.log(np.diag(factor)).sum())


def _learn(places: Floats, values: Floats, distrust: Floats, start: Floats) -> Floats:
    some = np.sort(np.random.default_rng(0).permutation(len(values))[:_MOST_TO_LEARN_FROM])
    pairs, values, distrust = _Pairs(places[some], places[some]), values[some], distrust[some]

    def cost(logs: Floats) -> tuple[float, Floats]:
        parts, noise = pairs.parts(logs), np.exp(2 * logs[-1]) * distrust
        inverse, half_log_det = invert(sum(part for part, _ in parts) + np.diag(noise))
        solved = inverse @ values
        surprise = inverse - np.outer(solved, solved)
        gradient = []
        for covariance, slopes in parts:
            weighted = surprise * covariance
            gradient += [weighted.sum(), *(np.vdot(weighted, slope) / 2 for slope in slopes)]
        gradient.append(np.diag(surprise) @ noise)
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
    distrust: Floats

    @property
    def noise_variance(self) -> float:
        return float((self.spread * np.exp(self.logs[-1])) ** 2)

    @property
    def variance(self) -> float:
        return float(self.spread**2 * np.exp(2 * self.logs[:-1:3]).sum())

    def covariance(self, places: Floats) -> Floats:
        """Between these places and the measured ones."""
        return self.spread**2 * _Pairs(places, self.places).covariance(self.logs)


def _unexplained(places: Floats, values: Floats) -> Floats:
    """Until the covariance is known, a large residual is in doubt unless its neighbours share it.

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
    """Alternates between the covariance and, as Student's t would weigh them, the settings."""
    spread = max(1.5 * float(np.median(np.abs(residuals))), _LEAST_SPREAD)
    values, logs = residuals / spread, _PRIOR
    distrust = np.maximum(_unexplained(places, values) ** 2 / 4, 1)
    pairs = _Pairs(places, places)
    for _ in range(_ROUNDS):
        logs = _learn(places, values, distrust, logs)
        covariance, noise = pairs.covariance(logs), np.exp(2 * logs[-1])
        for _ in range(_REWEIGHTINGS):
            own = noise * distrust
            inverse, _ = invert(covariance + np.diag(own))
            squared_error = (own * (inverse @ values)) ** 2 + own - own**2 * np.diag(inverse)
            distrust = (_DEGREES_OF_FREEDOM + squared_error / noise) / (_DEGREES_OF_FREEDOM + 1)
    return Process(places, logs, spread, distrust)

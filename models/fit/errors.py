"""What a formula's log residuals say about an untried setting: a correction, and an interval."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from jouletrace.models.arrays import Floats
from jouletrace.models.fit.process import Process, invert, learn_process

COVERAGE = 0.9
# Errors cluster where a regime changes, so an interval follows the misses within about this share
# of each knob's range. The sweep's mean miss counts as so many further neighbours.
_NEIGHBOURHOOD = 0.15
_PRIOR_NEIGHBOURS = 3
_WORST_MISS = 3
_LEAST_NOISE = 1e-3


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
        """The correction to the formula's logarithm, and half the width of its interval.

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
        squares = sum((places[:, None, axis] - self.places[:, axis]) ** 2 for axis in range(2))
        return np.asarray(np.exp(-squares / _NEIGHBOURHOOD**2 / 2))

    def _usual_miss(self, nearness: Floats) -> Floats:
        misses = np.minimum(self.misses, _WORST_MISS * np.quantile(self.misses, 0.8))
        total = nearness @ misses + _PRIOR_NEIGHBOURS * misses.mean()
        return np.asarray(total / (nearness.sum(axis=1) + _PRIOR_NEIGHBOURS))


def learn_errors(places: Floats, residuals: Floats, slopes: Floats, correct: bool) -> ErrorModel:
    """`slopes` are per prior standard deviation of each parameter."""
    process = learn_process(places, residuals) if correct else None
    if process:
        noise, distrust = process.noise_variance, process.distrust
        inverse, _ = invert(process.covariance(places) + np.diag(noise * distrust))
    else:
        noise = max(1.5 * float(np.median(np.abs(residuals))), _LEAST_NOISE) ** 2
        distrust = np.sqrt(1 + residuals**2 / noise)
        inverse = np.diag(1 / (noise * distrust))
    solved_slopes = inverse @ slopes
    parameter_covariance, _ = invert(slopes.T @ solved_slopes + np.eye(slopes.shape[1]))
    # Leaving a setting out also moves the parameters; to first order that needs no refit.
    precision = np.diag(inverse) - ((solved_slopes @ parameter_covariance) * solved_slopes).sum(1)
    expected = np.maximum(1 / precision - noise * (distrust - 1), noise)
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

"""A Gaussian process that averages over its own hyperparameters.

A dozen trials cannot pin down length scales and noise, and the likeliest values are overconfident.
So many sets are drawn once, and each is weighted by how well it explains the trials.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtr

from jouletrace.models.arrays import Floats

_DRAWN_KERNELS = 128
# Predictions use only the likeliest; the rest carry little weight and most of the cost.
_KEPT_KERNELS = 24
# Log-normal hyperpriors as (median, sd of the log). Sizes are in log units of the result, and
# lengths are fractions of a knob's range.
_SMOOTH_SIZE = (0.15, 1.0)
_STEP_SIZE_RATIO = (0.6, 0.6)
_NOISE_SIZE = (0.015, 0.9)
_ITR_LENGTH, _OTHER_LENGTH, _STEP_LENGTH, _LENGTH_SD = 0.25, 0.45, 0.12, 0.6
UNKNOWN_LEVEL_SD = 30.0


@dataclass(frozen=True)
class Inputs:
    """Settings, with the prior at each: its covariance is `spread @ spread.T`."""

    unit: Floats
    mean: Floats
    spread: Floats

    @classmethod
    def from_draws(cls, unit: Floats, draws: Floats, level_sd: float) -> "Inputs":
        mean = draws.mean(axis=1)
        spread = (draws - mean[:, None]) / np.sqrt(draws.shape[1])
        return cls(unit, mean, np.column_stack([spread, np.full(len(unit), level_sd)]))


@dataclass(frozen=True)
class Belief:
    """A mixture of normal distributions per setting: a row per kernel, a column per setting."""

    weights: Floats
    means: Floats
    sds: Floats

    def mean(self) -> Floats:
        return self.weights @ self.means

    def chance_below(self, limit: float) -> Floats:
        return np.asarray(self.weights @ ndtr((limit - self.means) / self.sds))

    def expected_improvement(self, best: float) -> Floats:
        z = (best - self.means) / self.sds
        gains = self.sds * (z * ndtr(z) + np.exp(-z * z / 2) / np.sqrt(2 * np.pi))
        return np.asarray(self.weights @ gains)


class Kernels:
    """Departures from the prior: a smooth part, steps along ITR, and noise.

    Steps arise where a round trip locks to a multiple of the delay, at all frequencies alike.
    """

    def __init__(self, rng: np.random.Generator, knobs: tuple[str, ...]) -> None:
        def draw(median: float, log_sd: float) -> Floats:
            return median * np.exp(log_sd * rng.standard_normal(_DRAWN_KERNELS))

        self._itr = knobs.index("itr_us") if "itr_us" in knobs else None
        medians = [_ITR_LENGTH if knob == "itr_us" else _OTHER_LENGTH for knob in knobs]
        self._lengths = np.column_stack([draw(median, _LENGTH_SD) for median in medians])
        self._step_length = draw(_STEP_LENGTH, _LENGTH_SD)
        self._smooth = draw(*_SMOOTH_SIZE) ** 2
        self._steps = self._smooth * draw(*_STEP_SIZE_RATIO) ** 2 * (self._itr is not None)
        self.variance = self._smooth + self._steps
        self.noise_variance = draw(*_NOISE_SIZE) ** 2

    def covariance(self, a: Inputs, b: Inputs, kept: slice | NDArray[np.intp]) -> Floats:
        gaps = np.abs(a.unit[:, None] - b.unit[None])
        distance = np.sqrt(3 * np.tensordot(self._lengths[kept] ** -2, gaps**2, (1, 2)))
        total = self._smooth[kept, None, None] * (1 + distance) * np.exp(-distance)
        if self._itr is not None:
            along_itr = gaps[:, :, self._itr] / self._step_length[kept, None, None]
            total += self._steps[kept, None, None] * np.exp(-along_itr)
        return np.asarray(total + a.spread @ b.spread.T)


class Posterior:
    def __init__(self, kernels: Kernels, seen: Inputs, values: Floats) -> None:
        noise = kernels.noise_variance[:, None, None] * np.eye(len(values))
        covariance = kernels.covariance(seen, seen, slice(None)) + noise
        whiten = np.linalg.inv(np.linalg.cholesky(covariance))
        scores = whiten @ (values - seen.mean)
        evidence = np.log(np.einsum("kii->ki", whiten)).sum(axis=1) - (scores**2).sum(axis=1) / 2
        kept = np.argsort(-evidence, kind="stable")[:_KEPT_KERNELS]
        weights = np.exp(evidence[kept] - evidence.max())
        self._kernels, self._seen, self._kept = kernels, seen, kept
        self._whiten, self._scores = whiten[kept], scores[kept]
        self._weights = weights / weights.sum()

    def at(self, inputs: Inputs, *, with_noise: bool) -> Belief:
        """What one more trial would read, or without noise, the mean of many."""
        kernels, kept = self._kernels, self._kept
        links = self._whiten @ kernels.covariance(self._seen, inputs, kept)
        own = kernels.variance[kept] + with_noise * kernels.noise_variance[kept]
        variances = own[:, None] + (inputs.spread**2).sum(axis=1) - (links**2).sum(axis=1)
        means = inputs.mean + (self._scores[:, None] @ links)[:, 0]
        return Belief(self._weights, means, np.sqrt(np.maximum(variances, 1e-12)))

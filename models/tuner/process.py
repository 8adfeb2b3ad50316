"""A Gaussian process that averages over its own hyperparameters.

A dozen trials cannot pin down length scales and noise, and the likeliest values are overconfident.
So many kernels are drawn once, and each is weighted by how well it explains the trials. Some keep
only part of the prior, and these take over when the trials contradict it.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import log_ndtr, ndtr

from jouletrace.models.arrays import Floats
from jouletrace.models.tuner.space import Rows, Space

# A log-normal distribution, as its median and the standard deviation of its logarithm.
LogNormal = tuple[float, float]

_DRAWN_KERNELS = 192
# Predictions use a sample of them, drawn by weight.
_SAMPLED_KERNELS = 24
# As shares of a knob's range.
_LENGTH_SCALES = {"itr_us": 0.4, "dvfs_ghz": 0.45}
_OTHER_LENGTH_SCALE, _LENGTH_SCALE_LOG_SD = 1.5, 0.6
# Real servers differ more than imagined ones do.
_PRIOR_WIDENING = 1.5
# The coefficients of a quadratic trend: in the knobs that the prior models, and in the others.
_MODELLED_TREND: LogNormal = (0.04, 1.0)
_OTHER_TREND: LogNormal = (0.1, 1.0)
UNKNOWN_LEVEL_SD = 30.0
_LEAST_VARIANCE = 1e-12


@dataclass(frozen=True)
class Hyperprior:
    """How far results may depart from the prior. Sizes are in the units of their logarithm."""

    smooth_size: LogNormal
    noise_size: LogNormal
    # Each level of a knob has an effect of its own, as where a round trip locks to a multiple of
    # the delay at every frequency. This is its size, as a share of the smooth departure's.
    level_effect: float
    # The share of the kernels that keep only part of the prior.
    weakened_share: float


@dataclass(frozen=True)
class Inputs:
    """Settings, with what the prior expects at each."""

    rows: Rows
    mean: Floats
    # The doubt about a constant added to `mean`.
    level_sd: float
    # Of the imagined servers, the trend in the modelled knobs, and the trend in the others. Each
    # has a row per setting, and stands for the covariance `features @ features.T`.
    features: tuple[Floats, Floats, Floats]


@dataclass(frozen=True)
class Prediction:
    """A mixture of normal distributions per setting: a row per kernel, a column per setting."""

    weights: Floats
    means: Floats
    sds: Floats

    def mean(self) -> Floats:
        return self.weights @ self.means

    def chance_within(self, limit: float, is_upper: bool) -> Floats:
        margins = limit - self.means if is_upper else self.means - limit
        return np.asarray(self.weights @ ndtr(margins / self.sds))

    def expected_improvement(self, best: float) -> Floats:
        z = (best - self.means) / self.sds
        gains = self.sds * (z * ndtr(z) + np.exp(-z * z / 2) / np.sqrt(2 * np.pi))
        return np.asarray(self.weights @ gains)


class Kernels:
    """Many sets of hyperparameters. `which` chooses among them, and results have a row for each."""

    def __init__(self, rng: np.random.Generator, space: Space, hyperprior: Hyperprior) -> None:
        def draw(median: float, log_sd: float) -> Floats:
            return median * np.exp(log_sd * rng.standard_normal(_DRAWN_KERNELS))

        self._space = space
        medians = [_LENGTH_SCALES.get(knob, _OTHER_LENGTH_SCALE) for knob in space.knobs]
        self._lengths = np.column_stack([draw(median, _LENGTH_SCALE_LOG_SD) for median in medians])
        smooth_size = draw(*hyperprior.smooth_size)
        self._smooth_variance = smooth_size**2
        self.noise_variance = draw(*hyperprior.noise_size) ** 2
        is_weakened = rng.random(_DRAWN_KERNELS) < hyperprior.weakened_share
        self._prior_weight = np.where(is_weakened, rng.random(_DRAWN_KERNELS) ** 2, 1.0)
        # The size of each term that adds to the smooth part, in the order of `_terms`.
        sizes = [
            self._prior_weight * _PRIOR_WIDENING,
            draw(*_MODELLED_TREND) * is_weakened,
            draw(*_OTHER_TREND),
            *(smooth_size * draw(hyperprior.level_effect, 0.6) for _ in space.knobs),
            np.ones(_DRAWN_KERNELS),
            (1 - self._prior_weight) * UNKNOWN_LEVEL_SD,
        ]
        self._term_variances = np.column_stack(sizes) ** 2

    def mean(self, inputs: Inputs, which: NDArray[np.intp]) -> Floats:
        return self._prior_weight[which, None] * inputs.mean

    def covariance(self, a: Inputs, b: Inputs, which: NDArray[np.intp]) -> Floats:
        gaps = self._space.squared_gaps(a.rows, b.rows)
        distance = np.sqrt(3 * np.tensordot(self._lengths[which] ** -2, gaps, (1, 2)))
        matern = self._smooth_variance[which, None, None] * (1 + distance) * np.exp(-distance)
        products = [x @ y.T for x, y in zip(a.features, b.features, strict=True)]
        terms = _terms(products, np.moveaxis(gaps == 0, 2, 0), a.level_sd)
        return np.asarray(matern + np.tensordot(self._term_variances[which], terms, 1))

    def variance(self, inputs: Inputs, which: NDArray[np.intp]) -> Floats:
        products = [(x**2).sum(axis=1) for x in inputs.features]
        terms = _terms(products, np.full(inputs.rows.T.shape, True), inputs.level_sd)
        return np.asarray(self._smooth_variance[which, None] + self._term_variances[which] @ terms)


def _terms(products: list[Floats], shares_level: NDArray[np.bool_], level_sd: float) -> Floats:
    constant = np.ones_like(products[0])
    return np.array([*products, *shares_level, level_sd**2 * constant, constant])


class Posterior:
    def __init__(
        self, kernels: Kernels, seen: Inputs, values: Floats, censoring: Floats | None = None
    ) -> None:
        """Learn from trials. Where `censoring` is 1, the truth is only known to lie above the
        value, and where it is -1, below. Put such trials last, where they are approximated best.
        """
        every = np.arange(_DRAWN_KERNELS)
        noise = kernels.noise_variance[:, None, None] * np.eye(len(values))
        cholesky, scores, log_evidence = _condition(
            kernels.covariance(seen, seen, every) + noise,
            values - kernels.mean(seen, every),
            np.zeros(len(values)) if censoring is None else censoring,
        )
        # Systematic resampling. Keeping the likeliest few would keep only the overconfident.
        cumulative = np.cumsum(np.exp(log_evidence - log_evidence.max()))
        quantiles = (np.arange(_SAMPLED_KERNELS) + 0.5) / _SAMPLED_KERNELS
        drawn = np.searchsorted(cumulative, quantiles * cumulative[-1])
        self._which, counts = np.unique(drawn, return_counts=True)
        self._kernels, self._seen, self._weights = kernels, seen, counts / _SAMPLED_KERNELS
        self._whiten, self._scores = np.linalg.inv(cholesky[self._which]), scores[self._which]

    def at(self, inputs: Inputs, *, with_noise: bool) -> Prediction:
        """Predict what one more trial would read or, without noise, the mean of many."""
        kernels, which = self._kernels, self._which
        links = self._whiten @ kernels.covariance(self._seen, inputs, which)
        variances = kernels.variance(inputs, which) - (links**2).sum(axis=1)
        if with_noise:
            variances += kernels.noise_variance[which, None]
        means = kernels.mean(inputs, which) + (self._scores[:, None] @ links)[:, 0]
        return Prediction(self._weights, means, np.sqrt(np.maximum(variances, _LEAST_VARIANCE)))


def _condition(
    covariance: Floats, residuals: Floats, censoring: Floats
) -> tuple[Floats, Floats, Floats]:
    """Give each kernel's Cholesky factor, whitened residuals and log evidence.

    A censored trial becomes the noisy reading that would move the mean and the variance as it does
    (assumed density filtering). That depends on the trials before it, hence the loop.
    """
    cholesky, scores = np.zeros_like(covariance), np.zeros_like(residuals)
    log_evidence = np.zeros(len(covariance))
    for at, side in enumerate(censoring):
        known = cholesky[:, at, :at]
        column = covariance[:, at:, at] - (cholesky[:, at:, :at] @ known[:, :, None])[:, :, 0]
        sd = np.sqrt(np.maximum(column[:, 0], _LEAST_VARIANCE))
        z = (residuals[:, at] - (known * scores[:, :at]).sum(axis=1)) / sd
        if side:
            log_chance = log_ndtr(-side * z)
            log_evidence += log_chance
            shift = np.exp(-z * z / 2 - log_chance) / np.sqrt(2 * np.pi)
            sharpness = np.sqrt(np.clip(shift * (shift - side * z), 1e-6, 1))
            z, sd = side * shift / sharpness, sd / sharpness
        else:
            log_evidence -= z * z / 2 + np.log(sd)
        cholesky[:, at:, at] = column / sd[:, None]
        cholesky[:, at, at], scores[:, at] = sd, z
    return cholesky, scores, log_evidence

"""α from busy time, which reference cycles measure directly. Latency alone barely fixes α."""

from dataclasses import dataclass

import numpy as np

from jouletrace.models.arrays import Floats, Mask
from jouletrace.models.fit.observations import Observations
from jouletrace.models.fit.throttling import collapsed

# An open loop's core cannot be busier than always, so busy time flattens on the way there.
_SATURATED = 0.9
_MOST_KNOTS = 8
_LEAST_SETTINGS = 5
_REWEIGHTINGS = 12


@dataclass(frozen=True)
class BusyTime:
    """log busy time = a level that follows the delay − (1 + α)·log Δ, per row of weights."""

    alpha: Floats
    knots_us: Floats
    levels: Floats

    def at_top_speed(self, itr_us: Floats) -> Floats:
        """An open loop's busy fraction, or a closed loop's busy µs per request."""
        return np.exp(np.interp(itr_us, self.knots_us, self.levels[0]))


def informative(data: Observations) -> Mask:
    """The settings whose busy time measures work. A polling core is awake with or without any."""
    if data.is_polling:
        return np.zeros(len(data), dtype=bool)
    if data.loop == "closed":
        return np.isfinite(data.busy)
    # A throttled core does not run at the frequency that was asked for.
    return (data.busy < _SATURATED) & ~collapsed(data)


def _design(itr_us: Floats, speed: Floats) -> tuple[Floats, Floats]:
    delays_us = np.unique(itr_us)
    size = min(len(delays_us), _MOST_KNOTS, max(len(itr_us) // 3, 1))
    knots_us = np.quantile(delays_us, np.linspace(0, 1, size), method="nearest")
    hats = [np.interp(itr_us, knots_us, row) for row in np.eye(size)]
    return knots_us, np.column_stack([-np.log(speed), *hats])


def fit_busy_time(data: Observations, weights: Floats) -> BusyTime | None:
    """None unless enough settings have a busy time, at frequencies that differ at one delay."""
    keep = informative(data)
    if keep.sum() < _LEAST_SETTINGS or len(np.unique(data.dvfs_ghz[keep])) < 3:
        return None
    knots_us, design = _design(data.itr_us[keep], data.speed[keep])
    if np.linalg.matrix_rank(design) < design.shape[1]:
        return None
    target = np.log((data.busy if data.loop == "open" else data.busy * data.time_us)[keep])
    # The floor keeps a replicate solvable when it draws no setting near some knot.
    counts = weights[:, keep] + 1e-6
    trust = np.ones_like(counts)
    for _ in range(_REWEIGHTINGS):
        weighted = design.T * (counts * trust)[:, None]
        solution = np.linalg.solve(weighted @ design, (weighted @ target)[..., None])[..., 0]
        residuals = target - solution @ design.T
        noise = np.maximum(1.5 * np.median(np.abs(residuals), axis=1, keepdims=True), 1e-3)
        trust = 1 / np.sqrt(1 + (residuals / noise) ** 2)
    return BusyTime(solution[:, 0] - 1, knots_us, np.asarray(solution[:, 1:]))

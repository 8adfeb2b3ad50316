"""Robust least squares in the unit box, for many problems at once.

Starts and bootstrap replicates differ only in their weights and priors. Stepping them together
costs one array operation where scipy's least_squares would make a Python call for each.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from jouletrace.models.arrays import Floats

Rows = NDArray[np.intp]
# Takes points (problems, trials, parameters) and which problems they belong to.
# Returns residuals (problems, trials, settings).
Residuals = Callable[[Floats, Rows], Floats]

# The prior's standard deviation, in box widths. It settles only what the data leaves open.
PRIOR_WIDTH = 0.35
_STEP = 1e-6
_DAMPINGS = np.array([0.03, 1.0, 30.0])
_LEAST_DAMPING = 1e-8


@dataclass(frozen=True)
class Problems:
    residuals: Residuals
    # (problems, settings): how often each setting counts.
    weights: Floats
    # (problems, parameters)
    prior: Floats
    # Residuals beyond this count by their size, and no longer by its square.
    noise: float

    def cost(self, points: Floats, rows: Rows) -> Floats:
        scaled = self.residuals(points, rows) / self.noise
        misfit = ((np.sqrt(1 + scaled**2) - 1) * self.weights[rows, None]).sum(axis=-1)
        pull = (((points - self.prior[rows, None]) / PRIOR_WIDTH) ** 2).sum(axis=-1) / 2
        return np.asarray(np.nan_to_num(misfit + pull, nan=np.inf))


def linearise(residuals: Residuals, points: Floats, rows: Rows) -> tuple[Floats, Floats]:
    """Give residuals (problems, settings) and their slopes (problems, parameters, settings)."""
    size = points.shape[-1]
    values = residuals(points[:, None] + _STEP * np.eye(size + 1, size, -1), rows)
    return values[:, 0], (values[:, 1:] - values[:, :1]) / _STEP


def minimise(
    problems: Problems, starts: Floats, most_steps: int, least_gain: float = 2e-3
) -> tuple[Floats, Floats]:
    """Find each problem's best point and its cost, by Levenberg–Marquardt under a soft-L1 loss.

    Costs are negative log likelihoods: a gain of 0.5 is a move of one standard error.
    """
    points, rows = starts.copy(), np.arange(len(starts))
    costs = problems.cost(points[:, None], rows)[:, 0]
    damping = np.full(len(points), 1e-3)
    for _ in range(most_steps):
        trials = _trials(problems, points[rows], rows, damping[rows, None] * _DAMPINGS)
        trial_costs = problems.cost(trials, rows)
        best, each = trial_costs.argmin(axis=1), np.arange(len(rows))
        gain = costs[rows] - trial_costs[each, best]
        better = gain > 0
        points[rows[better]] = trials[each, best][better]
        costs[rows[better]] = trial_costs[each, best][better]
        damping[rows] = np.maximum(
            damping[rows] * np.where(better, _DAMPINGS[best], 1e3), _LEAST_DAMPING
        )
        # A small gain under heavy damping says nothing of directions that the data hardly fixes.
        is_loosening = (best == 0) & (damping[rows] > _LEAST_DAMPING)
        rows = rows[np.where(better, (gain > least_gain) | is_loosening, damping[rows] < 1e5)]
        if not len(rows):
            break
    return points, costs


def _trials(problems: Problems, points: Floats, rows: Rows, dampings: Floats) -> Floats:
    residuals, slopes = linearise(problems.residuals, points, rows)
    scaled = residuals / problems.noise
    weights = problems.weights[rows] / np.sqrt(1 + scaled**2) / problems.noise**2
    weighted = slopes * weights[:, None]
    identity = np.eye(points.shape[1])
    gradient = (weighted @ residuals[..., None])[..., 0]
    gradient += (points - problems.prior[rows]) / PRIOR_WIDTH**2
    # A parameter that presses on its bound sits this step out.
    free = ~(((points <= 0) & (gradient > 0)) | ((points >= 1) & (gradient < 0)))
    curvature = (weighted @ slopes.transpose(0, 2, 1)) * free[:, None] * free[..., None]
    curvature += identity / PRIOR_WIDTH**2
    level = np.trace(curvature, axis1=1, axis2=2)[:, None] / len(identity)
    damped = curvature[:, None] + (dampings * level)[..., None, None] * identity
    inverse = np.linalg.inv(damped)

    def downhill(start: Floats, slope: Floats) -> Floats:
        steps = inverse @ (slope * free[:, None])[..., None]
        return np.asarray(np.clip(start - steps[..., 0], 0, 1))

    straight = downhill(points[:, None], gradient[:, None])
    # Parameters that stand in for each other form curved valleys, which a straight step leaves at
    # once. Stepping back by what the slopes did not foresee follows them: geodesic acceleration.
    foreseen = residuals[:, None] + (straight - points[:, None]) @ slopes
    bend = np.nan_to_num(problems.residuals(straight, rows) - foreseen, posinf=0, neginf=0)
    return downhill(straight, bend @ weighted.transpose(0, 2, 1))

"""Robust least squares in the unit box, for many problems at once.

Starts and bootstrap replicates differ only in their weights and priors. Stepping them together
costs one array operation where scipy's least_squares would make a Python call for each.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from jouletrace.models.arrays import Floats
from jouletrace.models.fit.forms import Parameter, Values
from jouletrace.models.fit.terms import Numbers, Program, Recording, over_settings, with_slopes

Rows = NDArray[np.intp]

# The prior's standard deviation, in box widths. It settles only what the data leaves open.
PRIOR_WIDTH = 0.35
_DAMPINGS = np.array([0.03, 1.0, 30.0])
_LEAST_DAMPING = 1e-8
# Problems × settings that are stepped together. Their arrays then stay in the processor's cache.
_CELLS_AT_ONCE = 32_000
_WORST_COST = np.finfo(float).max


class Residuals:
    """How far a formula's logarithm lies from that of its target, at points of the unit box."""

    def __init__(
        self,
        formula: Callable[..., Numbers],
        free: Sequence[Parameter],
        known: Mapping[str, Floats | float],
        knobs: Sequence[Floats],
        target: Floats,
        settings: Rows | None = None,
    ) -> None:
        """The formula takes the parameters and then the knobs, which have a value per setting.

        A `known` parameter may have a value per problem, and `settings` may give each its own.
        """
        settings = np.arange(len(target))[None] if settings is None else settings
        self._curves = np.array([parameter.curve for parameter in free]).T[..., None, None, None]
        recording = Recording()
        values = {name: recording.per_problem(value) for name, value in known.items()}
        values |= {parameter.name: recording.parameter() for parameter in free}
        with np.errstate(all="ignore"):
            predicted = formula(Values(**values), *(recording.knob(k, settings) for k in knobs))
            residuals = np.log(predicted / recording.per_setting(target[settings]))
            with_slopes(residuals, (predicted, lambda: 1 / predicted))
            slopes = [over_settings(recording.slope(residuals, at)) for at in range(len(free))]
        self._alone = Program(recording.parameters, [residuals])
        self._with_slopes = Program(recording.parameters, [residuals, *slopes])
        recording.close()

    def at(self, points: Floats, rows: Rows) -> Floats:
        """Take points (problems, trials, parameters) to residuals (problems, trials, settings)."""
        return np.asarray(self._run(self._alone, points, rows)[0])

    def linearised(self, points: Floats, rows: Rows) -> tuple[Floats, Floats]:
        """Give residuals (problems, settings) and their slopes (problems, parameters, settings)."""
        residuals, *in_values = self._run(self._with_slopes, points[:, None], rows)
        _, slope, knee, rate = self._curves
        stretches = slope + knee * rate * np.exp(rate * points.T[..., None, None])
        slopes = np.empty((*points.shape, residuals.shape[-1]))
        for at, (in_value, stretch) in enumerate(zip(in_values, stretches, strict=True)):
            np.multiply(in_value, stretch, out=slopes[:, at, None])
        return residuals[:, 0], slopes

    def _run(self, program: Program, points: Floats, rows: Rows) -> list[Numbers]:
        least, slope, knee, rate = self._curves
        positions = np.ascontiguousarray(points.transpose(2, 0, 1))[..., None]
        # A trial step may put both powers at zero. It then costs infinitely much, and is not taken.
        with np.errstate(all="ignore"):
            return program.run(least + slope * positions + knee * np.expm1(rate * positions), rows)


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
        weights, sizes = self.weights[rows], self.sizes(self.residuals.at(points, rows))
        with np.errstate(invalid="ignore"):
            misfit = (sizes @ weights[..., None])[..., 0] / self.noise - weights.sum(1)[:, None]
        pull = ((points - self.prior[rows, None]) ** 2).sum(axis=-1) / (2 * PRIOR_WIDTH**2)
        return np.asarray(np.fmin(misfit + pull, _WORST_COST))

    def sizes(self, residuals: Floats) -> Floats:
        squares = residuals * residuals
        squares += self.noise**2
        return np.sqrt(squares, out=squares)


def minimise(
    problems: Problems, starts: Floats, most_steps: int, least_gain: float = 2e-3
) -> tuple[Floats, Floats]:
    """Find each problem's best point and its cost, by Levenberg–Marquardt under a soft-L1 loss.

    Costs are negative log likelihoods: a gain of 0.5 is a move of one standard error.
    """
    points, rows = starts.copy(), np.arange(len(starts))
    costs = problems.cost(points[:, None], rows)[:, 0]
    damping = np.full(len(points), 1e-3)
    at_once = max(_CELLS_AT_ONCE // problems.weights.shape[1], 1)
    for _ in range(most_steps):
        trials = np.empty((len(rows), len(_DAMPINGS), points.shape[1]))
        trial_costs = np.empty(trials.shape[:2])
        for first in range(0, len(rows), at_once):
            own = rows[some := slice(first, first + at_once)]
            trials[some] = _trials(problems, points[own], own, damping[own, None] * _DAMPINGS)
            trial_costs[some] = problems.cost(trials[some], own)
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
    residuals, slopes = problems.residuals.linearised(points, rows)
    weights = problems.weights[rows] / problems.sizes(residuals) / problems.noise
    weighted = (slopes * weights[:, None]).transpose(0, 2, 1)
    identity = np.eye(points.shape[1])
    misfit_gradient, misfit_curvature = residuals[:, None] @ weighted, slopes @ weighted
    gradient = misfit_gradient[:, 0] + (points - problems.prior[rows]) / PRIOR_WIDTH**2
    # A parameter that presses on its bound sits this step out.
    free = ~(((points <= 0) & (gradient > 0)) | ((points >= 1) & (gradient < 0)))
    curvature = misfit_curvature * free[:, None] * free[..., None]
    curvature += identity / PRIOR_WIDTH**2
    level = np.trace(curvature, axis1=1, axis2=2)[:, None] / len(identity)
    damped = curvature[:, None] + (dampings * level)[..., None, None] * identity
    inverse = np.linalg.inv(damped)

    def downhill(start: Floats, slope: Floats) -> Floats:
        steps = inverse @ (slope * free[:, None])[..., None]
        return np.asarray((start - steps[..., 0]).clip(0, 1))

    straight = downhill(points[:, None], gradient[:, None])
    # Parameters that stand in for each other form curved valleys, which a straight step leaves at
    # once. Stepping back by what the slopes did not foresee follows them: geodesic acceleration.
    foreseen = misfit_gradient + (straight - points[:, None]) @ misfit_curvature
    with np.errstate(invalid="ignore"):
        bend = problems.residuals.at(straight, rows) @ weighted - foreseen
    return downhill(straight, np.where(np.isfinite(bend), bend, 0))

"""Find a form's parameters: α from busy time, and the rest by least squares."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from jouletrace.models.arrays import Floats, Mask
from jouletrace.models.blas import use_one_thread
from jouletrace.models.fit.forms import ALPHA, Form, Parameter, Stage
from jouletrace.models.fit.observations import Observations
from jouletrace.models.fit.solver import PRIOR_WIDTH, Problems, Residuals, Rows, minimise

# An open loop's core cannot be busier than always, so busy time flattens on the way there.
_SATURATED = 0.9
_MOST_KNOTS = 8
_LEAST_SETTINGS = 5
_REWEIGHTINGS = 12
SEED = 0
_STARTS = 16
_START_SPREAD = 0.7
# In log ratios. The search assumes the usual noise, and the last fit uses the residuals' own.
_USUAL_NOISE = 0.02
_LEAST_NOISE = 0.002
_OUTLIER = 0.3
# Of the prior's variance, once the data has had its say.
_PRIOR_SHARE = 0.25
_FIRST = np.arange(1)


@dataclass(frozen=True)
class BusyTime:
    """A fit of busy time: its log is a level that follows the delay, less (1 + α)·log Δ.

    Busy time measures α directly, where latency barely fixes it. Arrays have a row per replicate.
    """

    alpha: Floats
    knots_us: Floats
    levels: Floats

    def at(self, itr_us: Floats, speed: Floats) -> Floats:
        """Predict an open loop's busy fraction, or a closed loop's busy µs per request."""
        level = np.interp(itr_us, self.knots_us, self.levels[0])
        return np.asarray(np.exp(level) / speed ** (1 + self.alpha[0]))


def informative(data: Observations) -> Mask:
    """Mark the settings whose busy time measures work. A polling core is awake without any."""
    if data.is_polling:
        return np.zeros(len(data), dtype=bool)
    if data.loop == "closed":
        return np.isfinite(data.busy)
    # A throttled core does not run at the frequency that was asked for.
    return (data.busy < _SATURATED) & ~data.collapsed


def _design(itr_us: Floats, speed: Floats) -> tuple[Floats, Floats]:
    delays_us = np.unique(itr_us)
    size = min(len(delays_us), _MOST_KNOTS, max(len(itr_us) // 3, 1))
    knots_us = np.quantile(delays_us, np.linspace(0, 1, size), method="nearest")
    hats = [np.interp(itr_us, knots_us, row) for row in np.eye(size)]
    return knots_us, np.column_stack([-np.log(speed), *hats])


def fit_busy_time(data: Observations, weights: Floats) -> BusyTime | None:
    """Fit busy time. None unless enough settings have one, at several frequencies of one delay."""
    keep = informative(data)
    if keep.sum() < _LEAST_SETTINGS or len(np.unique(data.dvfs_ghz[keep])) < 3:
        return None
    knots_us, design = _design(data.itr_us[keep], data.speed[keep])
    if np.linalg.matrix_rank(design) < design.shape[1]:
        return None
    target = np.log((data.busy if data.loop == "open" else data.busy * data.time_us)[keep])
    # The floor keeps a replicate solvable when it draws no setting near some knot.
    counts = weights[:, keep] + 1e-6
    robust_weights = np.ones_like(counts)
    size, middle = design.shape[1], [(len(target) - 1) // 2, len(target) // 2]
    products = (design[:, :, None] * design[:, None]).reshape(len(target), -1)
    for _ in range(_REWEIGHTINGS):
        weighted = counts * robust_weights
        normal = (weighted @ products).reshape(-1, size, size)
        solution = np.linalg.solve(normal, ((weighted * target) @ design)[..., None])[..., 0]
        residuals = target - solution @ design.T
        # Sorting is faster than np.median on many short rows.
        median = np.sort(np.abs(residuals))[:, middle].mean(axis=1, keepdims=True)
        noise = np.maximum(1.5 * median, 1e-3)
        robust_weights = 1 / np.sqrt(1 + (residuals / noise) ** 2)
    return BusyTime(solution[:, 0] - 1, knots_us, np.asarray(solution[:, 1:]))


@dataclass(frozen=True)
class Solution:
    values: dict[str, float]
    # Per stage, the size of a typical residual.
    noises: tuple[float, ...]
    alpha_from_busy_time: bool
    # 0 for the form itself, else one of its variants.
    variant: int

    def chosen(self, form: Form) -> Form:
        """Give the variant of the solved form that these values belong to."""
        return (form, *form.variants)[self.variant]


def _residuals(
    stage: Stage,
    free: list[Parameter],
    known: Mapping[str, Floats | float],
    data: Observations,
    settings: Rows | None = None,
) -> Residuals:
    keep = np.isfinite(stage.target)
    knobs = data.itr_us[keep], data.speed[keep]
    return Residuals(stage.formula, free, known, knobs, stage.target[keep], settings)


def _guesses(free: list[Parameter]) -> Floats:
    return np.array([parameter.position(parameter.guess * parameter.scale) for parameter in free])


def _busy_alpha(form: Form, data: Observations, weights: Floats) -> dict[str, Floats]:
    busy = fit_busy_time(data, weights) if form.alpha_from_busy_time else None
    return {"alpha": np.clip(busy.alpha, ALPHA.low, ALPHA.high)} if busy else {}


@dataclass(frozen=True)
class _StageFit:
    values: dict[str, float]
    noise: float
    # Schwarz's criterion for Laplace errors: lower is better.
    criterion: float


def _fit_stage(stage: Stage, values: Mapping[str, float], data: Observations) -> _StageFit:
    free = [parameter for parameter in stage.parameters if parameter.name not in values]
    residuals, settings = _residuals(stage, free, values, data), np.isfinite(stage.target).sum()
    weights, prior = np.ones((_STARTS, settings)), np.tile(_guesses(free), (_STARTS, 1))
    offsets = (np.random.default_rng(SEED).random(prior.shape) - 0.5) * _START_SPREAD
    offsets[0] = 0
    search = Problems(residuals, weights, prior, _USUAL_NOISE)
    points, costs = minimise(search, np.clip(prior + offsets, 0, 1), 25, least_gain=0.01)
    best = points[[costs.argmin()]]
    noise = max(float(np.median(np.abs(residuals.at(best[:, None], _FIRST)))), _LEAST_NOISE)
    best, _ = minimise(Problems(residuals, weights, prior, noise), best, 80)
    misses = np.minimum(np.abs(residuals.at(best[:, None], _FIRST)), _OUTLIER)
    criterion = settings * np.log(misses.mean() + _LEAST_NOISE) + len(free) * np.log(settings) / 2
    found = {p.name: float(p.value(best[0, index])) for index, p in enumerate(free)}
    return _StageFit({**values, **found}, noise, float(criterion))


def solve(form: Form, data: Observations) -> Solution:
    """Fit each stage in turn, from several fixed starts."""
    use_one_thread()
    busy_alpha = _busy_alpha(form, data, np.ones((1, len(data))))
    given = {name: float(value[0]) for name, value in busy_alpha.items()}
    # Terms that the data does not call for would fit its noise, and bend α as they do.
    candidates = (form, *form.variants)
    times = [_fit_stage(each.stages[0], {**each.fixed, **given}, data) for each in candidates]
    variant = int(np.argmin([fit.criterion for fit in times]))
    form, fits = candidates[variant], [times[variant]]
    for stage in form.stages[1:]:
        fits.append(_fit_stage(stage, fits[-1].values, data))
    return Solution(fits[-1].values, tuple(fit.noise for fit in fits), bool(given), variant)


def left_to_the_prior(form: Form, data: Observations, solution: Solution) -> dict[str, float]:
    """Find the parameters that others can stand in for, with their standard errors in box widths.

    Replicates can stall on such a curved ridge, and then look closer together than they are.
    """
    errors: dict[str, float] = {}
    given = {*form.fixed, "alpha"} if solution.alpha_from_busy_time else set(form.fixed)
    for stage, noise in zip(form.stages, solution.noises, strict=True):
        free = [parameter for parameter in stage.parameters if parameter.name not in given]
        point = np.array([[p.position(solution.values[p.name]) for p in free]])
        slopes = _residuals(stage, free, solution.values, data).linearised(point, _FIRST)[1][0]
        precision = slopes @ slopes.T * (PRIOR_WIDTH / noise) ** 2 + np.eye(len(free))
        shares = np.diag(np.linalg.inv(precision))
        errors |= {
            parameter.name: PRIOR_WIDTH * float(np.sqrt(share))
            for parameter, share in zip(free, shares, strict=True)
            if share > _PRIOR_SHARE
        }
    return errors


def bootstrap_weights(data: Observations, replicates: int) -> Floats:
    """Draw how often each bootstrap replicate counts each setting."""
    chances = np.full(len(data), 1 / len(data))
    return np.random.default_rng(SEED).multinomial(len(data), chances, replicates).astype(float)


def resample(
    form: Form, data: Observations, solution: Solution, replicates: int
) -> dict[str, Floats]:
    """Fit each parameter again for each bootstrap replicate, which carries its α into its β."""
    weights, random = bootstrap_weights(data, replicates), np.random.default_rng(SEED + 1)
    known = {name: np.full(replicates, value) for name, value in form.fixed.items()}
    known |= _busy_alpha(form, data, weights)
    for stage, noise in zip(form.stages, solution.noises, strict=True):
        free = [parameter for parameter in stage.parameters if parameter.name not in known]
        # With one prior for all, a parameter that only the prior holds would look exact.
        prior = _guesses(free) + random.normal(0, PRIOR_WIDTH, (replicates, len(free)))
        # A replicate draws only about two thirds of the settings, and need not evaluate the rest.
        counts = weights[:, np.isfinite(stage.target)]
        drawn = np.argsort(counts == 0, axis=1, stable=True)[:, : (counts > 0).sum(axis=1).max()]
        residuals = _residuals(stage, free, known, data, drawn)
        problems = Problems(residuals, np.take_along_axis(counts, drawn, axis=1), prior, noise)
        start = [parameter.position(solution.values[parameter.name]) for parameter in free]
        # Replicates that stop early stay near the start, and make every interval too narrow.
        points, _ = minimise(problems, np.tile(start, (replicates, 1)), 60, least_gain=0.003)
        known = known | {p.name: p.value(points[:, index]) for index, p in enumerate(free)}
    return known

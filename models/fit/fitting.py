"""Fit the four models to one sweep, and cross-validate them."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from numpy.typing import ArrayLike, NDArray

from jouletrace.models.arrays import Floats
from jouletrace.models.blas import use_one_thread
from jouletrace.models.fit import MODELS
from jouletrace.models.fit.estimates import Estimate, estimate_parameters
from jouletrace.models.fit.estimation import Solution, informative, solve
from jouletrace.models.fit.extended import extended
from jouletrace.models.fit.forms import Form, Formula, Values, interrupt, timeline
from jouletrace.models.fit.observations import Observations, overload_words
from jouletrace.models.fit.residuals import ErrorModel, learn_errors
from jouletrace.models.fit.solver import PRIOR_WIDTH
from jouletrace.models.metrics import metric

FORMS: dict[str, Callable[[Observations], Form]] = {
    "timeline": timeline,
    "interrupt": interrupt,
    "extended": extended,
    "corrected": extended,
}
_STEP = 1e-6
# Bounds the memory of settings × measured settings.
_SETTINGS_AT_ONCE = 2000
# Far outside the measured range the interval would overflow, long after it stopped saying anything.
_WIDEST_LOG = 20
FOLDS = 5
FOLD_SEED = 0


@dataclass(frozen=True)
class Band:
    """Predictions with their 90% intervals; NaN where the model is undefined."""

    value: Floats
    low: Floats
    high: Floats


@dataclass(frozen=True)
class Fit:
    """One model fitted to one sweep. Its times and energies are in the units of `Observations`."""

    model: str
    data: Observations
    solution: Solution
    time_errors: ErrorModel | None
    energy_errors: ErrorModel

    @property
    def form(self) -> Form:
        # Rebuilt and not kept: its closures could not be pickled into a cache.
        return self.solution.chosen(FORMS[self.model](self.data))

    @property
    def values(self) -> dict[str, float]:
        return self.solution.values

    def with_values(self, changed: Mapping[str, float]) -> "Fit":
        """Change some parameters and keep the rest, for what-if curves."""
        return replace(self, solution=replace(self.solution, values={**self.values, **changed}))

    def predict(self, itr_us: ArrayLike, dvfs_ghz: ArrayLike) -> tuple[Band, Band]:
        """Predict time and energy. A sweep of one delay ignores `itr_us`."""
        use_one_thread()
        itr, ghz = np.broadcast_arrays(*np.atleast_1d(itr_us, dvfs_ghz))
        itr = itr * 1.0 if self.data.varies_delay else np.full(len(itr), self.data.itr_us[0])
        form, speed = self.form, ghz / self.data.top_ghz
        time = Band(*np.full((3, len(speed)), np.nan))
        if form.time_us and self.time_errors:
            time = self._band(form, form.time_us, self.time_errors, itr, speed)
        return time, self._band(form, form.energy_j, self.energy_errors, itr, speed)

    def estimates(self) -> list[Estimate]:
        """Bootstrap the parameters. Models that share an entry in FORMS give the same ones."""
        return estimate_parameters(FORMS[self.model](self.data), self.data, self.solution)

    def _band(
        self, form: Form, formula: Formula, errors: ErrorModel, itr_us: Floats, speed: Floats
    ) -> Band:
        pieces = []
        for start in range(0, max(len(speed), 1), _SETTINGS_AT_ONCE):
            some = itr_us[start:][:_SETTINGS_AT_ONCE], speed[start:][:_SETTINGS_AT_ONCE]
            logs, slopes = _logs_and_slopes(form, formula, self.values, *some)
            correction, half_width = errors.predict(self.data.places(*some), slopes)
            offsets = np.outer([0, -1, 1], np.minimum(half_width, _WIDEST_LOG))
            pieces.append(logs + correction + offsets)
        with np.errstate(over="ignore"):
            return Band(*np.exp(np.concatenate(pieces, axis=1)))


def _logs_and_slopes(
    form: Form, formula: Formula, values: Mapping[str, float], itr_us: Floats, speed: Floats
) -> tuple[Floats, Floats]:
    parameters = form.parameters
    steps = _STEP * np.eye(len(parameters) + 1, len(parameters), -1)
    nudged = {
        parameter.name: parameter.value(parameter.position(values[parameter.name]) + step[:, None])
        for parameter, step in zip(parameters, steps.T, strict=True)
    }
    with np.errstate(all="ignore"):
        logs = np.log(formula(Values(**{**values, **nudged}), itr_us, speed))
        return logs[0], (logs[1:] - logs[0]).T * PRIOR_WIDTH / _STEP


def possible_models(data: Observations, models: Iterable[str] = MODELS) -> list[str]:
    """Leave out the interrupt model if there is no latency, which its energy depends on."""
    return [model for model in models if data.time_metric or model != "interrupt"]


def fit_models(data: Observations, models: Iterable[str] = MODELS) -> dict[str, Fit]:
    """Fit those of the models that are possible, to a sweep that has no `shortfall`."""
    models = possible_models(data, models)
    solutions = {form: solve(form(data), data) for form in {FORMS[model] for model in models}}
    return {model: fit_of(data, model, solutions[FORMS[model]]) for model in models}


def fit_of(data: Observations, model: str, solution: Solution) -> Fit:
    """Learn the errors of a model whose parameters have been found."""
    use_one_thread()
    form = solution.chosen(FORMS[model](data))
    errors = partial(_errors, data, form, solution, model == "corrected")
    time_errors = errors(form.time_us, data.time_us) if form.time_us else None
    return Fit(model, data, solution, time_errors, errors(form.energy_j, data.energy_j))


def _errors(
    data: Observations,
    form: Form,
    solution: Solution,
    correct: bool,
    formula: Formula,
    measured: Floats,
) -> ErrorModel:
    logs, slopes = _logs_and_slopes(form, formula, solution.values, data.itr_us, data.speed)
    keep = np.isfinite(logs)
    places, residuals = data.places(data.itr_us, data.speed), np.log(measured) - logs
    return learn_errors(places[keep], residuals[keep], slopes[keep], correct)


def cautions(data: Observations) -> list[str]:
    """List, in sentences, what limits a fit to this sweep."""
    found = overload_words(data)
    if not data.time_metric:
        noun = metric(data.energy_metric).noun
        found.append(f"Too few settings have a latency or a run time, so only {noun} is fitted.")
    if data.measured_settings > len(data):
        found.append(f"Fitted to a fixed sample of the {data.measured_settings:,} settings.")
    if data.is_polling:
        found.append("A polling sweep has no delay, so the ITR terms are left out.")
    elif not data.varies_delay:
        found.append("One delay says nothing about others: measure a shorter and a longer one.")
    elif not informative(data).any():
        found.append("No setting has a usable busy time: record ref_cycles to measure α directly.")
    if data.is_throttled:
        found.append(
            f"{data.time_name} collapses at high frequencies, as under a power cap that throttles: "
            "predictions at the edge of that collapse can be several times off."
        )
    return found


@dataclass(frozen=True)
class Score:
    """Percentages over the held-out settings at which the model is defined."""

    time_error_pct: float
    energy_error_pct: float
    time_covered_pct: float
    energy_covered_pct: float


def fold_numbers(settings: int, seed: int = FOLD_SEED) -> NDArray[np.intp]:
    folds = np.empty(settings, dtype=np.intp)
    folds[np.random.default_rng(seed).permutation(settings)] = np.arange(settings) % FOLDS
    return folds


def _percent(values: Floats) -> float:
    known = values[np.isfinite(values)]
    return float(100 * known.mean()) if len(known) else np.nan


def cross_validate(
    data: Observations, models: Sequence[str] = MODELS, seed: int = FOLD_SEED
) -> dict[str, Score]:
    """Score each model on settings that it has not seen. All is fitted again in every fold."""
    folds, models = fold_numbers(len(data), seed), possible_models(data, models)
    # Per model: errors of time and energy, then whether their intervals held.
    results = {model: np.full((4, len(data)), np.nan) for model in models}
    for held_out in (folds == fold for fold in range(FOLDS)):
        unseen = data.subset(held_out)
        for model, fit in fit_models(data.subset(~held_out), models).items():
            bands = fit.predict(unseen.itr_us, unseen.dvfs_ghz)
            for row, measured in enumerate((unseen.time_us, unseen.energy_j)):
                band = bands[row]
                inside = (band.low <= measured) & (measured <= band.high)
                results[model][row, held_out] = np.abs(band.value / measured - 1)
                results[model][row + 2, held_out] = np.where(np.isnan(band.value), np.nan, inside)
    return {model: Score(*map(_percent, rows)) for model, rows in results.items()}

"""The four models, fitted to one sweep and ready to predict."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from jouletrace.models.arrays import Floats
from jouletrace.models.blas import use_one_thread
from jouletrace.models.fit.errors import ErrorModel, learn_errors
from jouletrace.models.fit.estimates import Estimate, estimate_parameters
from jouletrace.models.fit.estimation import Solution, solve
from jouletrace.models.fit.extended import extended
from jouletrace.models.fit.forms import Form, Formula, Values
from jouletrace.models.fit.observations import Observations
from jouletrace.models.fit.published import interrupt, timeline
from jouletrace.models.fit.solver import PRIOR_WIDTH

FORMS: dict[str, Callable[[Observations], Form]] = {
    "timeline": timeline,
    "interrupt": interrupt,
    "extended": extended,
    "corrected": extended,
}
MODELS = tuple(FORMS)
DEFAULT_MODEL = "corrected"
_STEP = 1e-6
# Bounds the memory of settings × measured settings.
_SETTINGS_AT_ONCE = 2000
# Far outside the measured range the interval would overflow, long after it stopped saying anything.
_WIDEST_LOG = 20


@dataclass(frozen=True)
class Band:
    """Predictions with their 90% intervals; NaN where the model is undefined."""

    value: Floats
    low: Floats
    high: Floats


@dataclass(frozen=True)
class Fit:
    """Times and energies are in the units of `Observations`."""

    model: str
    data: Observations
    solution: Solution
    time_errors: ErrorModel
    energy_errors: ErrorModel

    @property
    def form(self) -> Form:
        # Rebuilt and not kept: its closures could not be pickled into a cache.
        return self.solution.chosen(FORMS[self.model](self.data))

    @property
    def values(self) -> dict[str, float]:
        return self.solution.values

    def with_values(self, changed: Mapping[str, float]) -> "Fit":
        """The same fit had some parameters been otherwise, for what-if curves."""
        return replace(self, solution=replace(self.solution, values={**self.values, **changed}))

    def predict(self, itr_us: ArrayLike, dvfs_ghz: ArrayLike) -> tuple[Band, Band]:
        """Time and energy. A sweep of one delay ignores `itr_us`."""
        use_one_thread()
        itr, ghz = np.broadcast_arrays(*np.atleast_1d(itr_us, dvfs_ghz))
        itr = itr * 1.0 if self.data.varies_delay else np.full(len(itr), self.data.itr_us[0])
        form, speed = self.form, ghz / self.data.top_ghz
        return (
            self._band(form, form.time_us, self.time_errors, itr, speed),
            self._band(form, form.energy_j, self.energy_errors, itr, speed),
        )

    def _band(
        self, form: Form, formula: Formula, errors: ErrorModel, itr_us: Floats, speed: Floats
    ) -> Band:
        pieces = []
        for start in range(0, max(len(speed), 1), _SETTINGS_AT_ONCE):
            some = itr_us[start:][:_SETTINGS_AT_ONCE], speed[start:][:_SETTINGS_AT_ONCE]
            logs, slopes = _logs_and_slopes(form, formula, self.values, *some)
            correction, half_width = errors.predict(_places(self.data, *some), slopes)
            offsets = np.outer([0, -1, 1], np.minimum(half_width, _WIDEST_LOG))
            pieces.append(logs + correction + offsets)
        with np.errstate(over="ignore"):
            return Band(*np.exp(np.concatenate(pieces, axis=1)))


def _places(data: Observations, itr_us: Floats, speed: Floats) -> Floats:
    """Settings in a unit square. Delays are swept finely when short, so that axis is compressed."""
    usual_us = float(np.median(np.unique(data.itr_us))) or 1
    measured = np.column_stack([np.log1p(data.itr_us / usual_us), data.speed])
    spans = np.ptp(measured, axis=0)
    places = np.column_stack([np.log1p(itr_us / usual_us), speed])
    return np.asarray((places - measured.min(axis=0)) / np.where(spans > 0, spans, 1))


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


def fit_models(data: Observations, models: Iterable[str] = MODELS) -> dict[str, Fit]:
    """The sweep must be large enough: ask `models.fit.adequacy` first."""
    solutions: dict[object, Solution] = {}
    fits = {}
    for model in models:
        form = FORMS[model](data)
        if FORMS[model] not in solutions:
            solutions[FORMS[model]] = solve(form, data)
        solution, errors = solutions[FORMS[model]], []
        form = solution.chosen(form)
        for formula, measured in ((form.time_us, data.time_us), (form.energy_j, data.energy_j)):
            logs, slopes = _logs_and_slopes(form, formula, solution.values, data.itr_us, data.speed)
            keep = np.isfinite(logs)
            places, residuals = _places(data, data.itr_us, data.speed), np.log(measured) - logs
            errors.append(
                learn_errors(places[keep], residuals[keep], slopes[keep], model == "corrected")
            )
        fits[model] = Fit(model, data, solution, *errors)
    return fits


def fit_model(data: Observations, model: str = DEFAULT_MODEL) -> Fit:
    return fit_models(data, [model])[model]


def estimate_model(data: Observations, model: str) -> list[Estimate]:
    """Models with the same entry in FORMS have the same estimates."""
    form = FORMS[model](data)
    return estimate_parameters(form, data, solve(form, data))

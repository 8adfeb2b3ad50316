"""Parameters with their bootstrap intervals, and whether to believe them."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import ndtri, stdtrit

from jouletrace.models.arrays import Floats
from jouletrace.models.fit.busy import fit_busy_time
from jouletrace.models.fit.estimation import (
    Solution,
    bootstrap_weights,
    left_to_the_prior,
    resample,
)
from jouletrace.models.fit.forms import ALPHA, Form, Parameter
from jouletrace.models.fit.observations import Observations

CONFIDENCE = 0.95
REPLICATES = 200
NOT_IDENTIFIED = "not identified"
# An exponent is not identified if its interval is wider than this; any other parameter, if its
# interval takes up over this share of the range that was searched.
_WIDEST_EXPONENT = {"alpha": 0.6, "beta": 1.5, "alpha_busy": 0.6}
_WIDEST_SHARE = 0.4
_AT_BOUND = 1e-3
_SIDES = np.array([-1, 1])
_BUSY_ALPHA = replace(ALPHA, name="alpha_busy", symbol="α_{busy}", meaning="α from busy time")


@dataclass(frozen=True)
class Estimate:
    parameter: Parameter
    value: float
    low: float
    high: float
    is_identified: bool
    # "lower", "upper", or None.
    bound: str | None
    # What an α was read from.
    source: str = ""

    @property
    def is_sound(self) -> bool:
        return self.is_identified and not self.bound

    @property
    def doubts(self) -> list[str]:
        on_bound = [f"on its {self.bound} bound"] if self.bound else []
        return [NOT_IDENTIFIED] * (not self.is_identified) + on_bound

    @property
    def note(self) -> str:
        return "; ".join(self.doubts + [f"from {self.source}"] * bool(self.source))


def _estimate(
    parameter: Parameter, value: float, replicates: Floats, widening: float, least_error: float = 0
) -> Estimate:
    """`least_error` is a standard error in widths of the parameter's range."""
    tail = (1 - CONFIDENCE) / 2
    at = parameter.position(value)
    ends = np.array([parameter.position(end) for end in np.quantile(replicates, [tail, 1 - tail])])
    reach = np.maximum(widening * (ends - at) * _SIDES, least_error * ndtri(1 - tail))
    ends = np.clip(at + reach * _SIDES, 0, 1)
    low, high = parameter.value(ends)
    low, high = min(float(low), value), max(float(high), value)
    if parameter.name in _WIDEST_EXPONENT:
        is_identified = high - low <= _WIDEST_EXPONENT[parameter.name]
    else:
        is_identified = bool(np.ptp([*ends, at]) <= _WIDEST_SHARE)
    bound = "lower" if at < _AT_BOUND else "upper" if at > 1 - _AT_BOUND else None
    return Estimate(parameter, value, low, high, is_identified, bound)


def _widening(settings: int, parameters: int) -> float:
    """A bootstrap's spread runs low on few settings, by what Student's t would add."""
    freedom, level = max(settings - parameters, 2), (1 + CONFIDENCE) / 2
    return float(np.sqrt(settings / freedom) * stdtrit(freedom, level) / ndtri(level))


def estimate_parameters(form: Form, data: Observations, solution: Solution) -> list[Estimate]:
    """α and β first."""
    form = solution.chosen(form)
    replicates, estimates = resample(form, data, solution, REPLICATES), []
    loose = left_to_the_prior(form, data, solution)
    for stage in form.stages:
        free = [parameter for parameter in stage.parameters if parameter.name not in form.fixed]
        widening = _widening(int(np.isfinite(stage.target).sum()), len(free))
        estimates += [
            _estimate(
                p, solution.values[p.name], replicates[p.name], widening, loose.get(p.name, 0)
            )
            for p in free
        ]
    source = "p99 alone" if data.loop == "open" else "run time alone"
    source = "busy time" if solution.alpha_from_busy_time else source
    estimates = [replace(e, source=source) if e.parameter is ALPHA else e for e in estimates]
    # An exponent is only as sure as its term: α = −1 and no work at all give the same times.
    scales = {"beta": "B"} | ({} if solution.alpha_from_busy_time else {"alpha": "Z"})
    unsure = {*loose, *(e.parameter.name for e in estimates if not e.is_identified)}
    # The data fixes the sum of the two powers, so one cannot be known without the other.
    unsure |= {"B"} if "P_static" in unsure else set()
    absent = {e.parameter.name for e in estimates if e.bound == "lower"}
    unsure |= {exponent for exponent, scale in scales.items() if scale in unsure | absent}
    estimates = [replace(e, is_identified=e.parameter.name not in unsure) for e in estimates]
    if not solution.alpha_from_busy_time:
        estimates += _busy_alpha(data)
    first = list(_WIDEST_EXPONENT)
    return sorted(estimates, key=lambda e: [*first, e.parameter.name].index(e.parameter.name))


def _busy_alpha(data: Observations) -> list[Estimate]:
    """The published models take α from latency. This stands beside it as a check."""
    busy = fit_busy_time(data, np.vstack([np.ones(len(data)), bootstrap_weights(data, REPLICATES)]))
    if not busy:
        return []
    alpha = np.clip(busy.alpha, ALPHA.low, ALPHA.high)
    widening = _widening(len(data), len(busy.knots_us) + 1)
    return [_estimate(_BUSY_ALPHA, float(alpha[0]), alpha[1:], widening)]

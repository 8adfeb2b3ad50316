"""Fitted parameters with their bootstrap intervals, and what α and β mean in words."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import permutations

import numpy as np
import pandas as pd
from scipy.special import ndtri, stdtrit

from jouletrace.models.arrays import Floats
from jouletrace.models.fit.estimation import (
    Solution,
    bootstrap_weights,
    fit_busy_time,
    left_to_the_prior,
    resample,
)
from jouletrace.models.fit.forms import ALPHA, Form, Parameter
from jouletrace.models.fit.observations import Observations
from jouletrace.models.fit.sweeps import Sweep
from jouletrace.models.labels import with_minus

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
    # What the sweep lacks that would fix this parameter.
    gap: str = ""

    @property
    def is_sound(self) -> bool:
        return self.is_identified and not self.bound

    @property
    def doubts(self) -> list[str]:
        identity = "" if self.is_identified else self.gap or NOT_IDENTIFIED
        return list(filter(None, [identity, self.bound and f"on its {self.bound} bound"]))

    @property
    def note(self) -> str:
        return "; ".join([*self.doubts, f"from {self.source}"] if self.source else self.doubts)


def estimate_of(
    parameter: Parameter, value: float, replicates: Floats, widening: float, least_error: float = 0
) -> Estimate:
    """Put an interval round a value. `least_error` is a standard error, in widths of its range."""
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
    """Give the factor, from Student's t, by which a bootstrap of few settings is too narrow."""
    freedom, level = max(settings - parameters, 2), (1 + CONFIDENCE) / 2
    return float(np.sqrt(settings / freedom) * stdtrit(freedom, level) / ndtri(level))


def estimate_parameters(form: Form, data: Observations, solution: Solution) -> list[Estimate]:
    """Give every parameter with its interval, α and β first."""
    form = solution.chosen(form)
    replicates, estimates = resample(form, data, solution, REPLICATES), []
    loose = left_to_the_prior(form, data, solution)
    for stage in form.stages:
        free = [parameter for parameter in stage.parameters if parameter.name not in form.fixed]
        widening = _widening(int(np.isfinite(stage.target).sum()), len(free))
        estimates += [
            estimate_of(
                p, solution.values[p.name], replicates[p.name], widening, loose.get(p.name, 0)
            )
            for p in free
        ]
    source = f"{data.time_name} alone" if data.loop == "open" else "run time alone"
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
    if not data.time_metric:
        estimates = _without_time(data, estimates)
    elif not solution.alpha_from_busy_time:
        estimates += _busy_alpha(data)
    first = list(_WIDEST_EXPONENT)
    return sorted(estimates, key=lambda e: [*first, e.parameter.name].index(e.parameter.name))


def _without_time(data: Observations, estimates: list[Estimate]) -> list[Estimate]:
    """Add α to a fit of power alone, which by itself shows only β − α."""
    if busy := _busy_alpha(data):
        return [replace(busy[0], parameter=ALPHA, source="busy time"), *estimates]
    gap = "not fitted, for lack of a latency or a busy time"
    alpha = Estimate(ALPHA, np.nan, np.nan, np.nan, False, None, gap=gap)
    if data.is_polling:
        return [alpha, *estimates]
    beta, *others = estimates
    gap = "not identified, since power alone gives only β − α"
    return [alpha, replace(beta, is_identified=False, gap=gap), *others]


def parameter_rows(estimates: Sequence[Estimate], score: Mapping[str, float]) -> pd.DataFrame:
    """List the parameters, followed by any cross-validated errors."""
    rows: list[dict[str, object]] = [
        {
            "parameter": estimate.parameter.name,
            "unit": estimate.parameter.unit or "1",
            "value": estimate.value,
            "low": estimate.low,
            "high": estimate.high,
            "identified": estimate.is_identified,
            "note": estimate.note or None,
        }
        for estimate in estimates
    ]
    rows += [{"parameter": f"cv_{name}", "unit": "%", "value": v} for name, v in score.items()]
    return pd.DataFrame(rows)


def _busy_alpha(data: Observations) -> list[Estimate]:
    """Estimate α from busy time, in a list that is empty if too few settings have one."""
    busy = fit_busy_time(data, np.vstack([np.ones(len(data)), bootstrap_weights(data, REPLICATES)]))
    if not busy:
        return []
    alpha = np.clip(busy.alpha, ALPHA.low, ALPHA.high)
    widening = _widening(len(data), len(busy.knots_us) + 1)
    return [estimate_of(_BUSY_ALPHA, float(alpha[0]), alpha[1:], widening)]


@dataclass(frozen=True)
class Exponents:
    sweep: Sweep
    alpha: Estimate
    beta: Estimate

    @classmethod
    def of(cls, sweep: Sweep, estimates: Sequence[Estimate]) -> "Exponents":
        by_name = {estimate.parameter.name: estimate for estimate in estimates}
        return cls(sweep, by_name["alpha"], by_name["beta"])


def exponent(value: float) -> str:
    # Adding zero turns −0.00 into 0.00.
    return with_minus(f"{round(value, 2) + 0:.2f}")


def _with_interval(estimate: Estimate) -> str:
    return f"{exponent(estimate.value)} ({exponent(estimate.low)} to {exponent(estimate.high)})"


def meaning(own: Exponents, model: str) -> list[str]:
    """Put one sweep's exponents in words. Every second piece is to be stressed."""
    alpha, beta = own.alpha, own.beta
    time = f"work takes {2 ** (1 + alpha.value):.2f}× as long"
    power = f"work draws {2 ** -(2 + beta.value):.0%} of its power"
    if model == "interrupt":
        power = f"J is {2**-beta.value:.2f}× as large"
    pieces = [""]
    for estimate, words in ((alpha, time), (beta, power)):
        symbol = estimate.parameter.symbol
        if estimate.is_sound:
            pieces += [f"{symbol} = {_with_interval(estimate)}", f": at half speed, {words}. "]
        else:
            ending = ". " if estimate.gap else " in this sweep. "
            pieces += [f"{symbol} is {' and '.join(estimate.doubts)}", ending]
    return pieces


def _contrast(found: Sequence[Exponents], name: str) -> tuple[str, str, str] | None:
    """Name the two systems whose exponent differs most, the lower first, and give the evidence."""
    sound: dict[str, dict[object, Estimate]] = {}
    for each in found:
        if (estimate := getattr(each, name)).is_sound:
            keys = each.sweep.keys
            # Only sweeps that differ in nothing but the system are compared.
            rest = tuple(value for key, value in keys.items() if key != "system")
            sound.setdefault(keys["system"], {})[rest] = estimate
    contrasts = []
    for lower, higher in permutations(sound, 2):
        pairs = [(e, sound[higher][at]) for at, e in sound[lower].items() if at in sound[higher]]
        apart = sum(first.high < second.low for first, second in pairs)
        if 2 * apart > len(pairs):
            low, high = np.median([[first.value, second.value] for first, second in pairs], axis=0)
            values = f"{pairs[0][0].parameter.symbol} {exponent(low)} against {exponent(high)}"
            evidence = f"{values}, with intervals apart"
            if len(pairs) > 1:
                evidence = f"median {evidence} at {apart} of {len(pairs)} shared loads"
            contrasts.append((high - low, lower, higher, evidence))
    return max(contrasts)[1:] if contrasts else None


def compare(found: Sequence[Exponents], model: str) -> str:
    """Say which system loses less time, and which saves less power, when its CPU is slowed."""
    if len({each.sweep.keys["system"] for each in found}) < 2:
        return "This workload has no second system with a sweep to compare with."
    if contrast := _contrast(found, "alpha"):
        words = "Slowing the CPU costs {} less time than {}: {}. ".format(*contrast)
    else:
        words = "No system's α says clearly that slowing the CPU costs it less time. "
    if not (contrast := _contrast(found, "beta")):
        return words + "No system's β stands clearly apart."
    what = "J" if model == "interrupt" else "working power"
    return words + "Slowing it saves {1} a smaller share of {0} than {2}: {3}.".format(
        what, *contrast
    )

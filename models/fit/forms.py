"""What a model is made of, and the two published ones: arXiv 2112.07010 and 2502.14987.

A form is a model's formulas and parameters, before any value has been fitted.
"""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from types import SimpleNamespace

import numpy as np

from jouletrace.models.arrays import Floats
from jouletrace.models.fit.observations import Observations
from jouletrace.models.fit.terms import Numbers, is_number, with_slopes

# Parameters by name, as `Numbers`.
Values = SimpleNamespace
# Takes the parameters, the delay in µs, and Δ.
Formula = Callable[[Values, Numbers, Numbers], Numbers]

_LEAST_LOG = -40
# Just above order 1, a norm is flat in a part that is exactly 0, and a fit could never raise it.
_LEAST_SHARE = 1e-7


@dataclass(frozen=True)
class Parameter:
    name: str
    symbol: str
    unit: str
    meaning: str
    # The range, first guess and knee are in multiples of `scale`, which comes from the sweep.
    low: float
    high: float
    guess: float
    # The search is linear below the knee, so that it can reach zero, and logarithmic above.
    knee: float | None = None
    scale: float = 1.0

    @property
    def curve(self) -> tuple[float, float, float, float]:
        """The coefficients of `value`."""
        least, span = self.scale * self.low, self.high - self.low
        if self.knee is None:
            return least, self.scale * span, 0, 0
        return least, 0, self.scale * self.knee, math.log1p(span / self.knee)

    def value(self, position: Floats) -> Floats:
        """Give the value at a position in the range, which runs from 0 to 1."""
        least, slope, knee, rate = self.curve
        return least + slope * position + knee * np.expm1(rate * position)

    def position(self, value: float) -> float:
        above, span = value / self.scale - self.low, self.high - self.low
        if self.knee is None:
            return above / span
        return float(np.log1p(above / self.knee) / np.log1p(span / self.knee))


@dataclass(frozen=True)
class Stage:
    """One least-squares problem. Its formula may use the parameters of earlier stages."""

    parameters: tuple[Parameter, ...]
    formula: Formula
    # A value per setting; NaN leaves the setting out.
    target: Floats


@dataclass(frozen=True)
class Form:
    stages: tuple[Stage, ...]
    # None if the sweep has no time to fit.
    time_us: Formula | None
    energy_j: Formula
    # For readers: `$name` stands for a parameter, `^{…}` is raised and `_{…}` lowered.
    equations: tuple[str, ...]
    # Terms that this sweep cannot show, at the values that switch them off.
    fixed: Mapping[str, float] = field(default_factory=dict)
    alpha_from_busy_time: bool = False
    # The same model with further terms, for a sweep that calls for them.
    variants: tuple["Form", ...] = ()

    @property
    def parameters(self) -> list[Parameter]:
        every = (parameter for stage in self.stages for parameter in stage.parameters)
        return [parameter for parameter in every if parameter.name not in self.fixed]


ALPHA = Parameter("alpha", "α", "", "Work takes time ∝ 1/Δ^{1+α}", -1.5, 1.5, 0)
BETA = Parameter("beta", "β", "", "Work draws power ∝ Δ^{2+β}", -3, 4, 0)


def phi(guess: float, low: float = 0) -> Parameter:
    return Parameter("phi", "φ", "", "Waiting per µs of delay", low, 20, guess, 0.5)


def duration(
    data: Observations, name: str, symbol: str, meaning: str, guess: float, low: float = 0
) -> Parameter:
    unit = "µs" if data.loop == "open" or data.run_length else "µs per run"
    short_us = float(np.quantile(data.time_us, 0.1))
    return Parameter(name, symbol, unit, meaning, low, 3, guess, 0.1, short_us)


def work_time(data: Observations) -> Parameter:
    return duration(data, "Z", "Z", "A request's work at the top frequency", 0.3, low=1e-3)


def delay(data: Observations, name: str, symbol: str, meaning: str, guess: float) -> Parameter:
    return Parameter(name, symbol, "µs", meaning, 0.01, 3, guess, 0.02, float(data.itr_us.max()))


def power(data: Observations, name: str, symbol: str, meaning: str, high: float) -> Parameter:
    is_open = data.loop == "open"
    unit = "J per run" if is_open and data.is_per_run else "W"
    typical_w = float(np.median(data.energy_j / (1 if is_open else data.time_us / 1e6)))
    return Parameter(name, symbol, unit, meaning, 0, high, 0.5, 0.3, typical_w)


def powers(data: Observations) -> tuple[Parameter, ...]:
    """Give the three parameters that every model of power has."""
    whose = "all cores' work" if data.loop == "open" else "a working core"
    return (
        BETA,
        power(data, "P_static", "P_{static}", "Power that no setting changes", 3),
        power(data, "B", "B", f"Further power of {whose} at the top frequency", 30),
    )


def blend(first: Numbers, second: Numbers, order: Numbers) -> Numbers:
    """Take the p-norm of two values: their sum at order 1, and their maximum in the limit."""
    if is_number(order, 1):
        return first + second
    larger = np.maximum(first, second)
    # exp and log are together faster than a power, as long as nothing underflows.
    ratio = np.maximum(np.minimum(first, second) / larger, np.exp(_LEAST_LOG / order))
    norm = larger * np.exp(np.log(1 + np.exp(order * np.log(ratio))) / order)

    def log_share(part: Numbers) -> Numbers:
        return np.log(part / norm + _LEAST_SHARE)

    def slope(part: Numbers) -> Numbers:
        return np.exp((order - 1) * log_share(part))

    def in_order() -> Numbers:
        return sum(slope(part) * part * log_share(part) for part in (first, second)) / order

    slopes = ((part, partial(slope, part)) for part in (first, second))
    return with_slopes(norm, *slopes, (order, in_order))


def work_us(v: Values, speed: Numbers) -> Numbers:
    return v.Z / speed ** (1 + v.alpha)


OPEN_POWER_EQUATION = "power = $P_static + $B·Δ^{2 + $beta} / Δ^{1 + $alpha}"
WORK_EQUATION = "t_{work} = $Z / Δ^{1 + $alpha}"
# A polling core draws its working power whether or not a request is there.
POLLING_POWER_EQUATION = "power = $P_static + $B·Δ^{2 + $beta}"


def polling_energy(data: Observations, time_us: Formula) -> Formula:
    def energy_j(v: Values, itr_us: Numbers, speed: Numbers) -> Numbers:
        power_w = v.P_static + v.B * speed ** (2 + v.beta)
        return power_w * (1 if data.loop == "open" else time_us(v, itr_us, speed) / 1e6)

    return energy_j


def _latency_us(v: Values, itr_us: Numbers, speed: Numbers) -> Numbers:
    return v.phi * itr_us + work_us(v, speed)


def _latency(data: Observations, least_phi: float = 0) -> tuple[Stage, tuple[str, ...]]:
    parameters = (ALPHA, phi(1, least_phi), work_time(data))
    detect = "$phi·ITR + " if data.itr_us.any() else ""
    equations = (f"{data.time_name} = {detect}t_{{work}}", WORK_EQUATION)
    return Stage(parameters, _latency_us, data.time_us), equations


def _open_power_w(v: Values, itr_us: Numbers, speed: Numbers) -> Numbers:
    # The paper's E times λ. B stands for its B·λ·Z, which holds for any number of cores.
    return v.P_static + v.B * speed ** (1 + v.beta - v.alpha)


def _closed_energy_j(v: Values, itr_us: Numbers, speed: Numbers) -> Numbers:
    static_uj = v.P_static * _latency_us(v, itr_us, speed)
    return (static_uj + v.B * speed ** (2 + v.beta) * work_us(v, speed)) / 1e6


def power_only(data: Observations, stage: Stage, equation: str, fixed: Mapping[str, float]) -> Form:
    """Make the form for an open loop with no latency. α is 0 unless busy time gives it."""
    fixed = {**fixed, "alpha": 0.0}
    return Form((stage,), None, stage.formula, (equation,), fixed, alpha_from_busy_time=True)


def timeline(data: Observations) -> Form:
    """Make the model of arXiv 2112.07010, in which a waiting core draws only static power."""
    if data.is_polling:
        energy_j, equation = polling_energy(data, _latency_us), POLLING_POWER_EQUATION
    elif data.loop == "open":
        energy_j = _open_power_w
        equation = OPEN_POWER_EQUATION
    else:
        energy_j = _closed_energy_j
        equation = "energy = $P_static·time + $B·Δ^{2 + $beta}·t_{work}"
    energy = Stage(powers(data), energy_j, data.energy_j)
    if not data.time_metric:
        return power_only(data, energy, equation, {})
    latency, equations = _latency(data)
    fixed = {} if data.itr_us.any() else {"phi": 0.0}
    return Form((latency, energy), _latency_us, energy_j, (*equations, equation), fixed)


def _interrupt_count(data: Observations) -> Stage:
    """Model the count of interrupts. The paper measures it, but an untried setting has none."""
    typical = float(np.nanmedian(data.interrupts))
    unit = "per run" if data.run_length is None else "1/s" if data.loop == "open" else "per request"
    parameters = (
        Parameter("n0", "n_{0}", unit, "Interrupts at no delay", 0.01, 1000, 2, 0.1, typical),
        replace(delay(data, "tau_n", "τ_{n}", "The delay that halves them", 0.2), high=100),
    )
    return Stage(parameters, lambda v, itr_us, _: v.n0 / (1 + itr_us / v.tau_n), data.interrupts)


def interrupt(data: Observations) -> Form:
    """Make the model of arXiv 2502.14987, which gives the energy of one interrupt."""
    # γ multiplies φ, so φ may not vanish.
    latency, equations = _latency(data, least_phi=1e-3)
    has_delay = bool(data.itr_us.any())
    is_counted = has_delay and bool(np.isfinite(data.interrupts[data.itr_us > 0]).sum() >= 3)
    # Without interrupts to divide by, J is per request, as the paper's text has it.
    requests = (data.rate_rps or 1) if data.loop == "open" and not data.is_per_run else 1
    count = _interrupt_count(data) if is_counted else None
    each_j = data.energy_j / (data.interrupts if count else requests)

    def detect_s(v: Values, itr_us: Numbers) -> Numbers:
        if not has_delay:
            return 1 + 0 * itr_us
        # NaN at no delay.
        return v.phi * (itr_us * np.heaviside(itr_us, np.nan) / 1e6)

    def joules(v: Values, itr_us: Numbers, speed: Numbers) -> Numbers:
        return v.gamma * detect_s(v, itr_us) * speed**v.beta

    def energy_j(v: Values, itr_us: Numbers, speed: Numbers) -> Numbers:
        return joules(v, itr_us, speed) * (count.formula(v, itr_us, speed) if count else requests)

    each_j = np.where((data.itr_us > 0) | (not has_delay), each_j, np.nan)
    typical = float(np.nanmedian(each_j / detect_s(Values(phi=1), data.itr_us)))
    unit = "W" if has_delay else "J"
    gamma = Parameter("gamma", "γ", unit, "Scale of the energy", 1e-3, 1e4, 1, 1e-3, typical)
    beta = replace(BETA, meaning="J ∝ Δ^{β}; this is not the other models' β")
    stages = (latency, Stage((beta, gamma), joules, each_j), *([count] if count else []))
    detect = "·$phi·ITR" if has_delay else ""
    equations += (f"J = $gamma{detect}·Δ^{{$beta}}, per {'interrupt' if count else 'request'}",)
    if count:
        equations += ("interrupts = $n0 / (1 + ITR/$tau_n)",)
    return Form(stages, _latency_us, energy_j, equations, {} if has_delay else {"phi": 0.0})

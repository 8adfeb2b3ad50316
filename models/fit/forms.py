"""What every model is made of: parameters with ranges, and formulas fitted one after another."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from types import SimpleNamespace

import numpy as np

from jouletrace.models.arrays import Floats
from jouletrace.models.fit.observations import Observations

# Parameters by name. Each is a number, or an array with one per replicate and trial step.
Values = SimpleNamespace
# Takes the parameters, the delay in µs, and Δ.
Formula = Callable[[Values, Floats, Floats], Floats]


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

    def value(self, position: Floats) -> Floats:
        """From a position in the range, 0 to 1."""
        span = self.high - self.low
        if self.knee is None:
            return self.scale * (self.low + span * position)
        return self.scale * (self.low + self.knee * np.expm1(position * np.log1p(span / self.knee)))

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
    time_us: Formula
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
    unit = "J per run" if is_open and data.run_length is None else "W"
    typical_w = float(np.median(data.energy_j / (1 if is_open else data.time_us / 1e6)))
    return Parameter(name, symbol, unit, meaning, 0, high, 0.5, 0.3, typical_w)


def powers(data: Observations) -> tuple[Parameter, ...]:
    """The three that every model of power has."""
    whose = "all cores' work" if data.loop == "open" else "a working core"
    return (
        BETA,
        power(data, "P_static", "P_{static}", "Power that no setting changes", 3),
        power(data, "B", "B", f"Further power of {whose} at the top frequency", 30),
    )


def blend(first: Floats, second: Floats, order: Floats | float) -> Floats:
    """The sum at order 1, and the maximum in the limit."""
    larger = np.maximum(first, second)
    return np.asarray(larger * (1 + (np.minimum(first, second) / larger) ** order) ** (1 / order))


def work_us(v: Values, speed: Floats) -> Floats:
    return np.asarray(v.Z / speed ** (1 + v.alpha))


OPEN_POWER_EQUATION = "power = $P_static + $B·Δ^{2 + $beta} / Δ^{1 + $alpha}"
WORK_EQUATION = "t_{work} = $Z / Δ^{1 + $alpha}"
# A polling core draws its working power whether or not a request is there.
POLLING_POWER_EQUATION = "power = $P_static + $B·Δ^{2 + $beta}"


def polling_energy(data: Observations, time_us: Formula) -> Formula:
    def energy_j(v: Values, itr_us: Floats, speed: Floats) -> Floats:
        power_w = v.P_static + v.B * speed ** (2 + v.beta)
        return np.asarray(power_w * (1 if data.loop == "open" else time_us(v, itr_us, speed) / 1e6))

    return energy_j

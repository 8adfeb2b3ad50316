"""The α/β formulas with the load in them. λ is the load over the highest that was measured."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from jouletrace.models.arrays import Floats
from jouletrace.models.fit.forms import ALPHA, BETA, Parameter, Values, blend, work_us
from jouletrace.models.fit.terms import Numbers

# How abruptly a server that has reached its capacity stops keeping up.
_SHEDDING_ORDER = 12


@dataclass(frozen=True)
class Points:
    """Settings at loads. A knob that is not set to a number counts as no delay, or as Δ = 1."""

    itr_us: Floats
    speed: Floats
    load: Floats

    def __len__(self) -> int:
        return len(self.load)

    def at(self, load: Floats | float) -> "Points":
        return replace(self, load=np.broadcast_to(load, self.load.shape))

    def __getitem__(self, keep: object) -> "Points":
        return Points(*(np.asarray(values[keep]) for values in vars(self).values()))


@dataclass(frozen=True)
class LoadForm:
    parameters: tuple[Parameter, ...]
    formula: Callable[[Values, Points], Numbers]
    # The share of the change between two measured loads by which the curve may bend unforeseen.
    bend: float
    # How much larger errors are for each factor of e by which the load has raised the value.
    growth: float = 0.0


def _batching(points: Points, suffix: str = "") -> tuple[Parameter, Parameter]:
    longest_us = float(points.itr_us.max()) or 1.0
    mark = f"_{{{suffix[1:].upper()}}}" if suffix else ""
    share = "The share of the work that batching can save"
    half = "The delay that saves half of it"
    return (
        Parameter("c" + suffix, "c" + mark, "", share, -0.3, 0.9, 0.25),
        Parameter("tau" + suffix, "τ" + mark, "µs", half, 0.01, 3, 0.2, 0.02, longest_us),
    )


def _work(points: Points, alpha: Numbers, c: Numbers, tau: Numbers) -> Numbers:
    """Give the cores' work, which is 1 at the highest load and frequency with no delay."""
    batching = 1 - c * points.itr_us / (points.itr_us + tau)
    return points.load * batching / points.speed ** (1 + alpha)


def _latency(v: Values, points: Points) -> Numbers:
    rho = v.rho * _work(points, v.alpha, v.c, v.tau)
    stretch = 2 / (1 - rho + np.sqrt((1 - rho) ** 2 + v.epsilon**2))
    wait = v.phi * points.itr_us * (1 + v.g * rho**2)
    # A core that is seldom idle seldom has to wake.
    fixed = v.t0 * (1 - v.w * np.minimum(rho, 1))
    return fixed + blend(wait, work_us(v, points.speed) * stretch, v.n)


def latency_form(points: Points, latencies: Floats, unit: str) -> LoadForm:
    """The `extended` model's queue, filled in proportion to the load."""
    short = float(np.quantile(latencies, 0.1))
    per_us = {"ms": 1e-3, "s": 1e-6}.get(unit, 1)
    parameters = (
        ALPHA,
        Parameter("phi", "φ", "", "Waiting per µs of delay", 0, 20, 1, 0.5, per_us),
        Parameter(
            "Z", "Z", unit, "A request's work at the top frequency", 1e-3, 3, 0.3, 0.1, short
        ),
        Parameter(
            "t0", "t_{0}", unit, "Wire, client and all else that is fixed", 0, 3, 0.3, 0.1, short
        ),
        Parameter(
            "rho",
            "ρ_{0}",
            "",
            "The tail's load at the highest load, top frequency and no delay",
            0,
            3,
            0.5,
            1,
        ),
        *_batching(points),
        Parameter("g", "g", "", "How far a full queue lengthens the wait for the delay", 0, 1, 0.1),
        Parameter("w", "w", "", "The share of t0 that cores which stay awake save", 0, 0.6, 0.05),
        Parameter("epsilon", "ε", "", "How softly the queue saturates", 0.01, 1, 0.1, 0.01),
        Parameter("n", "n", "", "Delay and work add at 1, and overlap above", 1, 6, 1.5, 1),
    )
    return LoadForm(parameters, _latency, bend=0.1, growth=3)


def _power(v: Values, points: Points) -> Numbers:
    awake = _work(points, v.alpha_p, v.c_p, v.tau_p) ** v.k
    return v.P_static + points.speed ** (2 + v.beta) * (v.P_idle + v.B * awake)


def power_form(points: Points, powers: Floats, unit: str) -> LoadForm:
    """Static power, and dynamic power for the time that the load keeps the cores awake."""
    usual = float(np.median(powers))
    parameters = (
        BETA,
        Parameter("alpha_p", "α_{P}", "", "Time awake ∝ 1/Δ^{1+α_P}", -1.5, 1.5, -0.3),
        Parameter(
            "P_static", "P_{static}", unit, "Power that no setting changes", 0, 3, 0.5, 0.3, usual
        ),
        Parameter(
            "P_idle",
            "P_{idle}",
            unit,
            "Further power at the top frequency with no load",
            0,
            3,
            0.3,
            0.3,
            usual,
        ),
        Parameter(
            "B",
            "B",
            unit,
            "Further power of the highest load at the top frequency",
            0,
            30,
            0.5,
            0.3,
            usual,
        ),
        *_batching(points, "_p"),
        Parameter("k", "k", "", "Time awake grows as the work to this power", 0.6, 1.2, 0.9),
    )
    return LoadForm(parameters, _power, bend=0.03)


def _served(v: Values, points: Points) -> Numbers:
    work = _work(points, v.alpha_c, v.c_c, v.tau_c) / v.capacity
    return 1 / blend(1, work, _SHEDDING_ORDER)


def served_form(points: Points) -> LoadForm:
    """The share of its load that a setting serves, for sweeps in which some fell behind."""
    parameters = (
        Parameter("alpha_c", "α_{C}", "", "Capacity ∝ Δ^{1+α_C}", -1.5, 1.5, 0),
        Parameter(
            "capacity", "C", "", "The most λ that is served at the top frequency", 0.05, 10, 1, 0.3
        ),
        *_batching(points, "_c"),
    )
    return LoadForm(parameters, _served, bend=0.1, growth=10)

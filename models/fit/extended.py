"""Our model. It keeps α and β, and is the `timeline` model when its other terms are zero."""

from dataclasses import replace

import numpy as np

from jouletrace.models.arrays import Floats
from jouletrace.models.fit import forms
from jouletrace.models.fit.forms import ALPHA, Form, Parameter, Stage, Values, blend, work_us
from jouletrace.models.fit.observations import Observations
from jouletrace.models.fit.throttling import throttled

# How abruptly a closed loop changes regime. The measured changes are steps; these keep a slope
# for the solver to follow.
_WAKE_STEEPNESS = 8
_STAY_BUSY_STEEPNESS = 20


def extended(data: Observations) -> Form:
    uncapped = _open_loop(data) if data.loop == "open" else _closed_loop(data)
    capped = filter(None, (throttled(form, data) for form in uncapped))
    first, *others = [*uncapped, *capped]
    return replace(first, variants=tuple(others))


def _with_plainer(
    form: Form, data: Observations, off: dict[str, float], energy: list[str]
) -> list[Form]:
    """The plainer comes first. `off` switches off every term of time but t0, delay and work."""
    left = "p99" if data.loop == "open" else "time"
    time = f"{left} = $t0 + {'$phi·ITR + ' * data.varies_delay}t_{{work}}"
    equations = (time, forms.WORK_EQUATION, *energy)
    plainer = replace(form, fixed={**form.fixed, **off}, equations=equations)
    return [plainer] if plainer.fixed.keys() == form.fixed.keys() else [plainer, form]


def _step(x: Floats, middle: Floats, steepness: Floats | float) -> Floats:
    raised = (x / middle) ** steepness
    return np.asarray(raised / (1 + raised))


def _base_time(data: Observations) -> Parameter:
    return forms.duration(data, "t0", "t_{0}", "Wire, client and all else that is fixed", 0.3)


def _p99_us(v: Values, itr_us: Floats, speed: Floats) -> Floats:
    batching = 1 - v.c * itr_us / (itr_us + v.tau)
    slack = 1 - v.rho * batching / speed ** (1 + v.alpha)
    # 1/(1 − ρ) while there is slack. A run ends, so an overloaded queue is long but finite.
    stretch = 2 / (slack + np.sqrt(slack**2 + v.epsilon**2))
    return np.asarray(v.t0 + blend(v.phi * itr_us, work_us(v, speed) * stretch, v.n))


def _open_power_w(v: Values, itr_us: Floats, speed: Floats) -> Floats:
    awake = 1 - v.h * itr_us / (itr_us + v.tau_p)
    return np.asarray(v.P_static + v.B * speed ** (1 + v.beta - v.alpha) * awake)


def _open_loop(data: Observations) -> list[Form]:
    time = (
        ALPHA,
        forms.phi(1),
        forms.work_time(data),
        _base_time(data),
        Parameter("rho", "ρ_{0}", "", "The tail's load at top frequency, no delay", 0, 1.5, 0.3),
        Parameter("c", "c", "", "The share of that load which batching can save", 0, 0.9, 0.25),
        forms.delay(data, "tau", "τ", "The delay that saves half of it", 0.2),
        Parameter("epsilon", "ε", "", "How softly the queue saturates", 0.01, 1, 0.1, 0.01),
        Parameter("n", "n", "", "Delay and work add at 1, and overlap above", 1, 6, 1.5, 1),
    )
    energy = (
        *forms.powers(data),
        Parameter("h", "h", "", "The share of B that a long delay saves", -0.5, 1, 0.2),
        forms.delay(data, "tau_p", "τ_{P}", "The delay that saves half of it", 0.3),
    )
    power_equation = forms.OPEN_POWER_EQUATION
    if data.varies_delay:
        fixed = {}
        equations = (
            "p99 = $t0 + ‖$phi·ITR, t_{work} / slack‖_{$n}",
            "ρ = $rho·(1 − $c·ITR/(ITR + $tau)) / Δ^{1 + $alpha}",
            "slack = (1 − ρ + √((1 − ρ)^{2} + $epsilon^{2})) / 2",
        )
        power_equation += "·(1 − $h·ITR/(ITR + $tau_p))"
    else:
        fixed = {"phi": 0.0, "c": 0, "tau": 1, "epsilon": 0.1, "n": 1, "h": 0, "tau_p": 1}
        equations = (
            "p99 = $t0 + t_{work} / slack",
            "ρ = $rho / Δ^{1 + $alpha}",
            "slack = (1 − ρ + √((1 − ρ)^{2} + 0.1^{2})) / 2",
        )
    energy_j = forms.polling_energy(data, _p99_us) if data.is_polling else _open_power_w
    power_equation = forms.POLLING_POWER_EQUATION if data.is_polling else power_equation
    form = Form(
        (Stage(time, _p99_us, data.time_us), Stage(energy, energy_j, data.energy_j)),
        _p99_us,
        energy_j,
        (*equations, forms.WORK_EQUATION, power_equation),
        fixed,
        alpha_from_busy_time=True,
    )
    off = {"rho": 0.0, "c": 0, "tau": 1, "epsilon": 0, "n": 1}
    return _with_plainer(form, data, off, [power_equation])


def _round_trip_us(v: Values, itr_us: Floats, speed: Floats) -> Floats:
    # A core too slow to finish before the next request takes no interrupt, and so no delay.
    sleeps = _step(speed, v.delta_busy, _STAY_BUSY_STEEPNESS)
    wait_us = v.phi * itr_us + v.t_wake * _step(itr_us, v.tau, _WAKE_STEEPNESS)
    return blend(v.t0 + work_us(v, speed) + sleeps * wait_us, sleeps * v.k * itr_us, v.n)


def _closed_energy_j(v: Values, itr_us: Floats, speed: Floats) -> Floats:
    time_us = _round_trip_us(v, itr_us, speed)
    awake_us = v.q * time_us + (1 - v.q) * work_us(v, speed)
    dynamic_w = v.B * speed ** (2 + v.beta) * (1 - v.h * _step(itr_us, v.tau_p, v.m))
    return np.asarray((v.P_static * time_us + dynamic_w * awake_us) / 1e6)


def _closed_loop(data: Observations) -> list[Form]:
    slowest = float(data.speed.min())
    time = (
        ALPHA,
        forms.phi(0.3),
        forms.work_time(data),
        _base_time(data),
        Parameter("k", "k", "", "Delays per round trip once it locks to them", 0, 10, 2, 0.5),
        Parameter("n", "n", "", "How abruptly it locks", 2, 40, 10, 2),
        forms.duration(data, "t_wake", "t_{wake}", "The step in time as the delay passes τ", 0.05),
        forms.delay(data, "tau", "τ", "The delay of that step", 0.3),
        Parameter(
            "delta_busy",
            "Δ_{busy}",
            "",
            "Below this Δ the core stays busy and takes no interrupts",
            0.4 * slowest,
            1,
            0.7 * slowest,
        ),
    )
    energy = (
        *forms.powers(data),
        Parameter("q", "q", "", "The share of B that a waiting core draws", 0, 1, 0.7),
        Parameter("h", "h", "", "The share of B that a long delay saves", 0, 1, 0.5),
        forms.delay(data, "tau_p", "τ_{P}", "The delay that saves half of it", 0.5),
        Parameter("m", "m", "", "How abruptly it does", 1, 16, 3, 1),
    )
    times = (
        "time = ‖$t0 + t_{work} + g·wait, g·$k·ITR‖_{$n}",
        f"wait = $phi·ITR + $t_wake·S_{{{_WAKE_STEEPNESS}}}(ITR/$tau)",
        f"g = S_{{{_STAY_BUSY_STEEPNESS}}}(Δ/$delta_busy)",
        forms.WORK_EQUATION,
    )
    energies = [
        "energy = $P_static·time + $B·Δ^{2 + $beta}·awake"
        + "·(1 − $h·S_{$m}(ITR/$tau_p))" * data.varies_delay,
        "awake = t_{work} + $q·(time − t_{work})",
    ]
    off = {"k": 0.0, "t_wake": 0, "n": 1, "tau": 1, "delta_busy": 1e-3}
    fixed = {} if data.varies_delay else off | {"phi": 0, "h": 0, "tau_p": 1, "m": 1}
    if data.is_polling:
        fixed, energies = fixed | {"q": 1}, [forms.POLLING_POWER_EQUATION]
    form = Form(
        (Stage(time, _round_trip_us, data.time_us), Stage(energy, _closed_energy_j, data.energy_j)),
        _round_trip_us,
        _closed_energy_j,
        (*times, *energies),
        fixed,
        alpha_from_busy_time=True,
    )
    return _with_plainer(form, data, off, energies)

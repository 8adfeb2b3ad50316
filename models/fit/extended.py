"""Our model, which adds queueing, batching and throttling to the `timeline` model."""

from dataclasses import replace

import numpy as np
from scipy.special import expit

from jouletrace.models.arrays import Mask
from jouletrace.models.fit import forms
from jouletrace.models.fit.forms import ALPHA, Form, Parameter, Stage, Values, blend, work_us
from jouletrace.models.fit.observations import Observations
from jouletrace.models.fit.terms import Numbers

# How abruptly a closed loop changes regime. The measured changes are steps; these keep a slope
# for the solver to follow.
_WAKE_STEEPNESS = 8
_STAY_BUSY_STEEPNESS = 20
# How abruptly power meets the cap.
_CAP_ORDER = 40


def extended(data: Observations) -> Form:
    """Make the plainest form, with the richer ones as its variants."""
    uncapped = _open_loop(data) if data.loop == "open" else _closed_loop(data)
    capped = filter(None, (_throttled(form, data) for form in uncapped))
    first, *others = [*uncapped, *capped]
    return replace(first, variants=tuple(others))


def _with_plainer(
    form: Form, data: Observations, off: dict[str, float], energy: list[str]
) -> list[Form]:
    """List a plainer form, then this one. `off` switches off all time but t0, delay and work."""
    detect = "$phi·ITR + " if data.varies_delay else ""
    time = f"{data.time_name} = $t0 + {detect}t_{{work}}"
    equations = (time, forms.WORK_EQUATION, *energy)
    plainer = replace(form, fixed={**form.fixed, **off}, equations=equations)
    return [plainer] if plainer.fixed.keys() == form.fixed.keys() else [plainer, form]


def _step(x: Numbers, middle: Numbers, steepness: Numbers) -> Numbers:
    raised = (x / middle) ** steepness
    return raised / (1 + raised)


def _base_time(data: Observations) -> Parameter:
    return forms.duration(data, "t0", "t_{0}", "Wire, client and all else that is fixed", 0.3)


def _latency_us(v: Values, itr_us: Numbers, speed: Numbers) -> Numbers:
    batching = 1 - v.c * itr_us / (itr_us + v.tau)
    slack = 1 - v.rho * batching / speed ** (1 + v.alpha)
    # 1/(1 − ρ) while there is slack. A run ends, so an overloaded queue is long but finite.
    stretch = 2 / (slack + np.sqrt(slack**2 + v.epsilon**2))
    return v.t0 + blend(v.phi * itr_us, work_us(v, speed) * stretch, v.n)


def _open_power_w(v: Values, itr_us: Numbers, speed: Numbers) -> Numbers:
    awake = 1 - v.h * itr_us / (itr_us + v.tau_p)
    return v.P_static + v.B * speed ** (1 + v.beta - v.alpha) * awake


def _open_loop(data: Observations) -> list[Form]:
    energy = (
        *forms.powers(data),
        Parameter("h", "h", "", "The share of B that a long delay saves", -0.5, 1, 0.2),
        forms.delay(data, "tau_p", "τ_{P}", "The delay that saves half of it", 0.3),
    )
    power_equation = forms.OPEN_POWER_EQUATION
    if data.varies_delay:
        fixed = {}
        equations = (
            data.time_name + " = $t0 + ‖$phi·ITR, t_{work} / slack‖_{$n}",
            "ρ = $rho·(1 − $c·ITR/(ITR + $tau)) / Δ^{1 + $alpha}",
            "slack = (1 − ρ + √((1 − ρ)^{2} + $epsilon^{2})) / 2",
        )
        power_equation += "·(1 − $h·ITR/(ITR + $tau_p))"
    else:
        fixed = {"phi": 0.0, "c": 0, "tau": 1, "epsilon": 0.1, "n": 1, "h": 0, "tau_p": 1}
        equations = (
            data.time_name + " = $t0 + t_{work} / slack",
            "ρ = $rho / Δ^{1 + $alpha}",
            "slack = (1 − ρ + √((1 − ρ)^{2} + 0.1^{2})) / 2",
        )
    energy_j = forms.polling_energy(data, _latency_us) if data.is_polling else _open_power_w
    power_equation = forms.POLLING_POWER_EQUATION if data.is_polling else power_equation
    power = Stage(energy, energy_j, data.energy_j)
    if not data.time_metric:
        return [forms.power_only(data, power, power_equation, fixed)]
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
    form = Form(
        (Stage(time, _latency_us, data.time_us), power),
        _latency_us,
        energy_j,
        (*equations, forms.WORK_EQUATION, power_equation),
        fixed,
        alpha_from_busy_time=True,
    )
    off = {"rho": 0.0, "c": 0, "tau": 1, "epsilon": 0, "n": 1}
    return _with_plainer(form, data, off, [power_equation])


def _round_trip_us(v: Values, itr_us: Numbers, speed: Numbers) -> Numbers:
    # A core too slow to finish before the next request takes no interrupt, and so no delay.
    sleeps = _step(speed, v.delta_busy, _STAY_BUSY_STEEPNESS)
    wait_us = v.phi * itr_us + v.t_wake * _step(itr_us, v.tau, _WAKE_STEEPNESS)
    return blend(v.t0 + work_us(v, speed) + sleeps * wait_us, sleeps * v.k * itr_us, v.n)


def _closed_energy_j(v: Values, itr_us: Numbers, speed: Numbers) -> Numbers:
    time_us = _round_trip_us(v, itr_us, speed)
    awake_us = v.q * time_us + (1 - v.q) * work_us(v, speed)
    dynamic_w = v.B * speed ** (2 + v.beta) * (1 - v.h * _step(itr_us, v.tau_p, v.m))
    return (v.P_static * time_us + dynamic_w * awake_us) / 1e6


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
    saving = "·(1 − $h·S_{$m}(ITR/$tau_p))" if data.varies_delay else ""
    energies = [
        "energy = $P_static·time + $B·Δ^{2 + $beta}·awake" + saving,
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


def _cap_parameters(data: Observations, over: Mask) -> tuple[Parameter, ...]:
    first = float(np.quantile(data.speed[over], 0.1))
    typical_us = float(np.median(data.time_us[over]))
    return (
        Parameter("t_cap", "t_{cap}", "µs", "Latency once throttled", 0.1, 10, 1, 0.1, typical_us),
        Parameter(
            "delta_cap",
            "Δ_{cap}",
            "",
            "Throttling starts above this Δ",
            first - 0.2,
            first + 0.2,
            first - 0.02,
        ),
        Parameter("w", "w", "", "How gradually it does", 0.002, 0.05, 0.01, 0.002),
        Parameter("r", "r", "", "How far a long delay puts it off", 0, 0.5, 0.05),
        forms.delay(data, "tau_c", "τ_{c}", "The delay that does half of that", 0.3),
    )


def _throttled(form: Form, data: Observations) -> Form | None:
    """Add the terms of a power cap that binds. None if the sweep shows no sign of one.

    Under such a cap, asking for a higher frequency makes an open loop's queue collapse.
    """
    if not data.is_throttled:
        return None
    over = data.collapsed

    def latency_us(v: Values, itr_us: Numbers, speed: Numbers) -> Numbers:
        share = expit((speed - v.delta_cap - v.r * itr_us / (itr_us + v.tau_c)) / v.w)
        return _latency_us(v, itr_us, speed) ** (1 - share) * v.t_cap**share

    def power_w(v: Values, itr_us: Numbers, speed: Numbers) -> Numbers:
        free_w = form.energy_j(v, itr_us, speed)
        return free_w * v.P_cap / forms.blend(free_w, v.P_cap, _CAP_ORDER)

    time, energy = form.stages
    ceiling = forms.power(data, "P_cap", "P_{cap}", "The most power that the cap allows", 3)
    ceiling = replace(ceiling, low=0.5, guess=1, scale=float(np.median(data.energy_j[over])))
    stages = (
        Stage((*time.parameters, *_cap_parameters(data, over)), latency_us, time.target),
        Stage((*energy.parameters, ceiling), power_w, energy.target),
    )
    later = " − $r·ITR/(ITR + $tau_c)" if data.varies_delay else ""
    equations = (
        *form.equations,
        f"capped {data.time_name} = {data.time_name}^{{1 − s}}·$t_cap^{{s}}",
        f"s = logistic((Δ − $delta_cap{later}) / $w)",
        f"capped power = ‖power, $P_cap‖_{{−{_CAP_ORDER}}}",
    )
    fixed = {**form.fixed, **({} if data.varies_delay else {"r": 0.0, "tau_c": 1})}
    return replace(
        form, stages=stages, time_us=latency_us, energy_j=power_w, equations=equations, fixed=fixed
    )

"""The two models as their authors give them: arXiv 2112.07010 and arXiv 2502.14987."""

from dataclasses import replace

import numpy as np

from jouletrace.models.arrays import Floats
from jouletrace.models.fit import forms
from jouletrace.models.fit.forms import ALPHA, BETA, Form, Parameter, Stage, Values, work_us
from jouletrace.models.fit.observations import Observations


def _latency_us(v: Values, itr_us: Floats, speed: Floats) -> Floats:
    return np.asarray(v.phi * itr_us + work_us(v, speed))


def _latency(data: Observations, least_phi: float = 0) -> tuple[Stage, tuple[str, ...]]:
    parameters = (ALPHA, forms.phi(1, least_phi), forms.work_time(data))
    left = "p99" if data.loop == "open" else "time"
    detect = "$phi·ITR + " if data.itr_us.any() else ""
    equations = (f"{left} = {detect}t_{{work}}", forms.WORK_EQUATION)
    return Stage(parameters, _latency_us, data.time_us), equations


def _open_power_w(v: Values, itr_us: Floats, speed: Floats) -> Floats:
    # The paper's E times λ. B stands for its B·λ·Z, which holds for any number of cores.
    return np.asarray(v.P_static + v.B * speed ** (1 + v.beta - v.alpha))


def _closed_energy_j(v: Values, itr_us: Floats, speed: Floats) -> Floats:
    static_uj = v.P_static * _latency_us(v, itr_us, speed)
    return np.asarray((static_uj + v.B * speed ** (2 + v.beta) * work_us(v, speed)) / 1e6)


def timeline(data: Observations) -> Form:
    latency, equations = _latency(data)
    if data.is_polling:
        energy_j, equation = forms.polling_energy(data, _latency_us), forms.POLLING_POWER_EQUATION
    elif data.loop == "open":
        energy_j = _open_power_w
        equation = forms.OPEN_POWER_EQUATION
    else:
        energy_j = _closed_energy_j
        equation = "energy = $P_static·time + $B·Δ^{2 + $beta}·t_{work}"
    stages = (latency, Stage(forms.powers(data), energy_j, data.energy_j))
    fixed = {} if data.itr_us.any() else {"phi": 0.0}
    return Form(stages, _latency_us, energy_j, (*equations, equation), fixed)


def _interrupt_count(data: Observations) -> Stage:
    """Ours: the paper measures the count, but an untried setting needs it predicted."""
    typical = float(np.nanmedian(data.interrupts))
    unit = "per run" if data.run_length is None else "1/s" if data.loop == "open" else "per request"
    parameters = (
        Parameter("n0", "n_{0}", unit, "Interrupts at no delay", 0.01, 1000, 2, 0.1, typical),
        replace(forms.delay(data, "tau_n", "τ_{n}", "The delay that halves them", 0.2), high=100),
    )
    return Stage(parameters, lambda v, itr_us, _: v.n0 / (1 + itr_us / v.tau_n), data.interrupts)


def interrupt(data: Observations) -> Form:
    # γ multiplies φ, so φ may not vanish.
    latency, equations = _latency(data, least_phi=1e-3)
    has_delay = bool(data.itr_us.any())
    is_counted = has_delay and bool(np.isfinite(data.interrupts[data.itr_us > 0]).sum() >= 3)
    # Without interrupts to divide by, J is per request, as the paper's text has it.
    requests = (data.rate_rps or 1) if data.loop == "open" and data.run_length else 1
    count = _interrupt_count(data) if is_counted else None
    each_j = data.energy_j / (data.interrupts if count else requests)

    def detect_s(v: Values, itr_us: Floats) -> Floats:
        if not has_delay:
            return np.ones_like(itr_us)
        return np.asarray(v.phi * np.where(itr_us > 0, itr_us, np.nan) / 1e6)

    def joules(v: Values, itr_us: Floats, speed: Floats) -> Floats:
        return np.asarray(v.gamma * detect_s(v, itr_us) * speed**v.beta)

    def energy_j(v: Values, itr_us: Floats, speed: Floats) -> Floats:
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

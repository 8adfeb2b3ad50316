"""Where a power cap binds, asking for a higher frequency makes an open loop's queue collapse."""

from dataclasses import replace

import numpy as np
from scipy.special import expit

from jouletrace.models.arrays import Floats, Mask
from jouletrace.models.fit import forms
from jouletrace.models.fit.forms import Form, Parameter, Stage, Values
from jouletrace.models.fit.observations import Observations

# A faster clock cannot cost this much by itself, and one such setting may be a mere outlier.
_COLLAPSE_RATIO = 3
_LEAST_COLLAPSED = 2
# How abruptly power meets the cap.
_CAP_ORDER = 40


def collapsed(data: Observations) -> Mask:
    """Settings far slower than one at a lower frequency, beyond what a longer delay explains."""
    longer_us = data.itr_us[:, None] - data.itr_us
    is_lower = (data.dvfs_ghz[:, None] > data.dvfs_ghz) & (longer_us >= 0)
    is_worse = data.time_us[:, None] > _COLLAPSE_RATIO * (data.time_us + longer_us)
    return np.asarray((is_lower & is_worse).any(axis=1) & (data.loop == "open"))


def is_throttled(data: Observations) -> bool:
    return bool(collapsed(data).sum() >= _LEAST_COLLAPSED)


def _parameters(data: Observations, over: Mask) -> tuple[Parameter, ...]:
    first = float(np.quantile(data.speed[over], 0.1))
    typical_us = float(np.median(data.time_us[over]))
    return (
        Parameter("t_cap", "t_{cap}", "µs", "p99 once throttled", 0.1, 10, 1, 0.1, typical_us),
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


def throttled(form: Form, data: Observations) -> Form | None:
    """The form with a collapse and a ceiling on power; None if the sweep shows no collapse."""
    if not is_throttled(data):
        return None
    over = collapsed(data)

    def p99_us(v: Values, itr_us: Floats, speed: Floats) -> Floats:
        share = expit((speed - v.delta_cap - v.r * itr_us / (itr_us + v.tau_c)) / v.w)
        return np.asarray(form.time_us(v, itr_us, speed) ** (1 - share) * v.t_cap**share)

    def power_w(v: Values, itr_us: Floats, speed: Floats) -> Floats:
        free_w = form.energy_j(v, itr_us, speed)
        return np.asarray(free_w * v.P_cap / forms.blend(free_w, v.P_cap, _CAP_ORDER))

    time, energy = form.stages
    ceiling = forms.power(data, "P_cap", "P_{cap}", "The most power that the cap allows", 3)
    ceiling = replace(ceiling, low=0.5, guess=1, scale=float(np.median(data.energy_j[over])))
    stages = (
        Stage((*time.parameters, *_parameters(data, over)), p99_us, time.target),
        Stage((*energy.parameters, ceiling), power_w, energy.target),
    )
    later = " − $r·ITR/(ITR + $tau_c)" * data.varies_delay
    equations = (
        *form.equations,
        "capped p99 = p99^{1 − s}·$t_cap^{s}",
        f"s = logistic((Δ − $delta_cap{later}) / $w)",
        f"capped power = ‖power, $P_cap‖_{{−{_CAP_ORDER}}}",
    )
    fixed = {**form.fixed, **({} if data.varies_delay else {"r": 0.0, "tau_c": 1})}
    return replace(
        form, stages=stages, time_us=p99_us, energy_j=power_w, equations=equations, fixed=fixed
    )

"""A request's time and energy in the paper's three parts: detect, work and quiescent."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from jouletrace.models.arrays import Floats
from jouletrace.models.fit.estimation import fit_busy_time
from jouletrace.models.fit.fitting import Fit
from jouletrace.models.fit.forms import Values, work_us
from jouletrace.models.metrics import metric

PARTS = ("detect", "work", "quiescent")


@dataclass(frozen=True)
class Split:
    """Each array has a row per part and a column per setting."""

    # A closed loop's round trip; an open loop's time between two requests on one core.
    time_us: Floats
    # The energy or power that was fitted, in its own unit.
    energy: Floats
    unit: str
    # Where the parts come from, in sentences.
    method: str

    def rows(self) -> pd.DataFrame:
        ending = "w" if self.unit == "W" else "j"
        columns = {f"{part}_us": row for part, row in zip(PARTS, self.time_us, strict=True)}
        columns |= {f"{part}_{ending}": row for part, row in zip(PARTS, self.energy, strict=True)}
        return pd.DataFrame(columns)


def no_split_reason(fit: Fit) -> str | None:
    data = fit.data
    if "P_static" not in fit.values:
        return "The interrupt model has no static power to split energy by. Choose another model."
    if data.loop == "open" and not data.rate_rps:
        return "Splitting an open loop's time needs its request rate: record load or achieved_rps."
    if not data.time_metric and (data.is_polling or np.isnan(data.busy).all()):
        return "Nothing says how long the work takes: record a latency, or ref_cycles."
    if metric(data.energy_metric).unit not in ("J", "W"):
        return "Only an energy or a power can be split. Choose another cost."
    return None


def split(fit: Fit, settings: pd.DataFrame) -> Split | None:
    """Split the predictions for these settings. None if `no_split_reason` gives a reason."""
    if no_split_reason(fit):
        return None
    data, v = fit.data, Values(**fit.values)
    itr_us, speed = settings.itr_us.to_numpy(), settings.dvfs_ghz.to_numpy() / data.top_ghz
    time, energy = fit.predict(itr_us, settings.dvfs_ghz)
    if data.rate_rps:
        # Without a count, take the fewest cores that could do the work at every frequency.
        longest_us = work_us(v, data.speed).max() if data.time_metric else 0
        cores = data.cores or max(np.ceil(data.rate_rps * longest_us / 1e6), 1)
        total_us, static_j = np.full(len(speed), cores * 1e6 / data.rate_rps), v.P_static
    else:
        total_us, static_j = time.value, v.P_static * time.value / 1e6
    idle_share = fit.values.get("q", 0.0)
    if data.is_polling:
        busy_us, working_us, detect_share = total_us, work_us(v, speed), 1.0
        method = "Work is the fitted Z, and detect is the rest: a polling core never sleeps."
    elif np.isfinite(data.busy).any():
        (busy_us, working_us), detect_share = _measured_busy(fit, settings, total_us), 1.0
        method = (
            "Quiescent is the time that the cores were measured to be idle, which includes waiting "
            "out the delay. Work is the busy time at the delay that needs least, and detect is "
            "what other delays add to it."
        )
    else:
        working_us, detect_share = work_us(v, speed), idle_share
        busy_us = working_us + _delay_us(fit, itr_us, speed, total_us)
        method = (
            "No busy time was measured, so the parts are inferred from latency: work is the fitted "
            "Z, detect is the wait that the delay causes, and quiescent is what is left."
        )
    busy_us = np.minimum(busy_us, total_us)
    working_us = np.minimum(working_us, busy_us)
    times_us = np.array([busy_us - working_us, working_us, total_us - busy_us])
    # Static power is drawn all the time, and the rest of it in proportion to the time awake.
    awake_us = times_us * np.array([[detect_share], [1], [idle_share]])
    static_share = np.minimum(static_j / energy.value, 1)
    shares = static_share * times_us / total_us
    shares += (1 - static_share) * awake_us / awake_us.sum(axis=0)
    output = next(each for each in data.outputs if each.metric == data.energy_metric)
    parts = shares * output.of(time.value, energy.value)
    return Split(times_us, parts, metric(data.energy_metric).unit, method)


def _delay_us(fit: Fit, itr_us: Floats, speed: Floats, total_us: Floats) -> Floats:
    """Give the part of a request's time that the model puts down to the delay."""
    v, formula = Values(**fit.values), fit.form.time_us
    if fit.data.loop == "open" or not formula:
        return np.asarray(v.phi * itr_us)
    return np.maximum(total_us * (1 - formula(v, 0 * itr_us, speed) / formula(v, itr_us, speed)), 0)


def _measured_busy(fit: Fit, settings: pd.DataFrame, total_us: Floats) -> tuple[Floats, Floats]:
    """Give a request's busy time, and the least that it is at any delay.

    A setting with no measured busy time takes that of the nearest one, moved along the trend.
    """
    data = fit.data
    known = data.subset(np.isfinite(data.busy))
    places = pd.DataFrame({"itr_us": known.itr_us, "dvfs_ghz": known.dvfs_ghz})
    nearest = data.nearest(settings, places)
    busy_us = known.busy[nearest] * total_us
    if not (trend := fit_busy_time(data, np.ones((1, len(data))))):
        return busy_us, busy_us
    itr_us, speed = settings.itr_us.to_numpy(), settings.dvfs_ghz.to_numpy() / data.top_ghz
    here = trend.at(itr_us, speed)
    busy_us *= here / trend.at(known.itr_us[nearest], known.speed[nearest])
    if data.loop == "closed":
        # Its trend is of busy time, not of the busy share.
        busy_us *= fit.predict(places.itr_us, places.dvfs_ghz)[0].value[nearest] / total_us
    least = trend.at(trend.knots_us[[trend.levels[0].argmin()]], speed)
    return busy_us, np.minimum(busy_us, total_us) * least / here

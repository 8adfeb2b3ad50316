"""A request's time and energy in the paper's three parts: detect, work and quiescent."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from jouletrace.models.arrays import Floats
from jouletrace.models.fit.busy import fit_busy_time
from jouletrace.models.fit.fitting import Fit
from jouletrace.models.fit.forms import Values, work_us

PARTS = ("detect", "work", "quiescent")


@dataclass(frozen=True)
class Split:
    """Each has a row per part and a column per setting."""

    # A closed loop's round trip; an open loop's time between two requests on one core.
    time_us: Floats
    # Of a whole run.
    energy_j: Floats
    work_from_busy_time: bool

    def rows(self) -> pd.DataFrame:
        columns = {f"{part}_us": row for part, row in zip(PARTS, self.time_us, strict=True)}
        columns |= {f"{part}_j": row for part, row in zip(PARTS, self.energy_j, strict=True)}
        return pd.DataFrame(columns)


def no_split_reason(fit: Fit) -> str | None:
    if "P_static" not in fit.values:
        return "The interrupt model has no static power to split energy by. Choose another model."
    if fit.data.loop == "open" and not fit.data.rate_rps:
        return "Splitting an open loop's time needs its request rate: record load or achieved_rps."
    return None


def split(fit: Fit, itr_us: Floats, dvfs_ghz: Floats) -> Split | None:
    data, v, speed = fit.data, Values(**fit.values), dvfs_ghz / fit.data.top_ghz
    if no_split_reason(fit):
        return None
    time, energy = fit.predict(itr_us, dvfs_ghz)
    busy = fit_busy_time(data, np.ones((1, len(data)))) if fit.form.alpha_from_busy_time else None
    if data.rate_rps:
        # Without a count, the fewest cores that could do the work at every measured frequency.
        cores = data.cores or np.ceil(data.rate_rps * work_us(v, data.speed).max() / 1e6)
        total_us = np.full(len(speed), cores * 1e6 / data.rate_rps)
        delay_us, static_j, busy_unit_us = v.phi * itr_us, v.P_static, total_us
    else:
        total_us, formula = time.value, fit.form.time_us
        delay_us = total_us * (1 - formula(v, 0 * itr_us, speed) / formula(v, itr_us, speed))
        static_j, busy_unit_us = v.P_static * total_us / 1e6, np.ones(len(speed))
    working_us = work_us(v, speed)
    if busy:
        working_us = busy.at_top_speed(itr_us) * busy_unit_us / speed ** (1 + v.alpha)
    working_us = np.minimum(working_us, total_us)
    rest_us = total_us - working_us
    # A polling core looks for work whenever it has none.
    detect_us = rest_us if data.is_polling else np.clip(delay_us, 0, rest_us)
    times_us = np.array([detect_us, working_us, rest_us - detect_us])
    waiting = 1.0 if data.is_polling else fit.values.get("q", 0.0)
    awake_us = times_us * np.array([[waiting], [1], [waiting]])
    static_j = np.minimum(static_j, energy.value)
    energies_j = static_j * times_us / total_us
    energies_j += (energy.value - static_j) * awake_us / awake_us.sum(axis=0)
    return Split(times_us, data.run_energy_j(energies_j), bool(busy))

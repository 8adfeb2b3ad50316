"""Up to what load does a setting that wins at one load still hold the SLA?"""

from dataclasses import dataclass
from statistics import fmean

import numpy as np
import pandas as pd

from jouletrace.models.arrays import Mask
from jouletrace.models.goals import Goal
from jouletrace.models.knobs import KNOB_FIELDS, own_knobs
from jouletrace.models.labels import listed
from jouletrace.models.runs import Run, is_missing
from jouletrace.models.workloads import Workload


@dataclass(frozen=True)
class Reach:
    """What was measured of one setting at higher loads. Nothing here is predicted."""

    holds_up_to: float
    # The next load at which it was measured, and did not hold. None if there is none.
    breaks_at: float | None
    words: str


def _is_higher(runs: pd.DataFrame, point: Run) -> Mask:
    """Mark the runs of the point's setting at higher loads."""
    found = runs.load.to_numpy() > point["load"]
    for name in ("system", *KNOB_FIELDS, *own_knobs(runs.columns)):
        values, value = runs[name].array, point.get(name)
        found &= np.asarray(values.isna() if is_missing(value) else values == value, dtype=bool)
    return np.asarray(found)


def _means_by_load(runs: pd.DataFrame, chosen: Mask, names: set[str]) -> dict[float, Run]:
    loads = runs.load.to_numpy()[chosen]
    means: dict[float, Run] = {load: {} for load in loads.tolist()}
    for name in names:
        values = runs[name].to_numpy(float)[chosen]
        for load, results in means.items():
            known = values[(loads == load) & ~np.isnan(values)]
            results[name] = fmean(known) if len(known) else np.nan
    return means


def reach(workload: Workload, goal: Goal, point: Run) -> Reach | None:
    """None unless the point can win, and its workload was measured at several request rates."""
    if not (workload.is_rate and point["can_win"]) or is_missing(point["load"]):
        return None
    if workload.runs.load.nunique() < 2:
        return None
    runs, failed = workload.runs, workload.failures
    means = _means_by_load(runs, _is_higher(runs, point), {*goal.metrics, "achieved_rps"})
    failed_loads = failed.load[_is_higher(failed, point)] if len(failed) else ()
    held, verb = float(point["load"]), "holds the SLA" if goal.bounds else "keeps up"

    def fault(load: float) -> str | None:
        at = workload.load_label(load).removesuffix(" requests/s")
        if load not in means:
            return f"at {at} every run failed"
        results = {"load": load, **means[load]}
        return None if goal.can_win(results) else f"at {at} it {goal.miss_words(results)}"

    loads = sorted({*means, *failed_loads})
    for load in loads:
        if fault(load):
            # The first miss may be narrow, and the highest load shows how bad it gets.
            faults = listed(list(dict.fromkeys(filter(None, map(fault, (load, loads[-1]))))))
            return Reach(held, load, f"{verb} up to {workload.load_label(held)}; {faults}")
        held = load
    if held == point["load"]:
        return Reach(held, None, "was not measured at a higher load")
    return Reach(
        held, None, f"{verb} up to {workload.load_label(held)}, the most that it was given"
    )

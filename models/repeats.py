"""Compare runs with their repeats, and fold repeats into settings, all at query time."""

from collections.abc import Iterator
from typing import Literal

import numpy as np
import pandas as pd

from jouletrace.models.labels import number
from jouletrace.models.metrics import DERIVED, MEASURED, with_derived
from jouletrace.models.runs import PANEL_FIELDS, own_name, setting_fields

Loop = Literal["open", "closed"]

TOLERANCE = 0.05
# What plots against energy.
PERFORMANCE: dict[Loop, str] = {"open": "p99_us", "closed": "time_s"}
CUT_SHORT_NOTE = "over 5% fewer instructions than one of its repeats: it may be cut short"

_CLOSED_WORKLOADS = ("netpipe", "nodejs")
# What this module and the plots say of runs and points. A user's column may have such a name.
BOOKKEEPING = (
    *("setting", "cut_short", "scaled_from_requests", "example_run_id"),
    *("repeats", "suspect_repeats", "sla_violations", "within_sla"),
)


def usable(runs: pd.DataFrame) -> pd.DataFrame:
    return runs[runs.status != "failed"]


def for_analysis(runs: pd.DataFrame) -> pd.DataFrame:
    """Stored runs, with an energy where only a power was given, and no name that we would reuse."""
    runs = runs.rename(columns={name: own_name(name) for name in BOOKKEEPING if name in runs})
    energy_j = (runs.power_w * runs.time_s).where(runs.energy_j.isna() & (runs.power_w > 0))
    if energy_j.isna().all():
        return runs
    return with_derived(runs.assign(energy_j=runs.energy_j.fillna(energy_j)))


def _varies(values: pd.Series) -> bool:
    return bool(values.max() > (1 + TOLERANCE) * values.min())


def loop_of(runs: pd.DataFrame) -> Loop:
    """Whether one workload's requests arrive on their own schedule, or wait for each reply."""
    if not len(runs) or runs.p99_us.isna().all() or runs.workload.iloc[0] in _CLOSED_WORKLOADS:
        return "closed"
    if runs.load.notna().any():
        return "open"
    # With no offered load, a pace that follows the setting gives the closed loop away.
    return "closed" if _varies(runs.time_s / runs.requests) or _varies(runs.time_s) else "open"


def by_workload(runs: pd.DataFrame) -> Iterator[pd.DataFrame]:
    return (group for _, group in runs.groupby(["campaign", "workload"], sort=True))


def setting_numbers(runs: pd.DataFrame) -> pd.Series:
    """A number per run that its repeats share."""
    return runs.groupby(setting_fields(runs.columns), dropna=False, sort=True).ngroup()


def prepare(runs: pd.DataFrame, loop: Loop) -> pd.DataFrame:
    """One workload's usable runs, made comparable. Give it all of them, and filter afterwards.

    Adds `setting`, `cut_short`, and `scaled_from_requests` where it scaled.
    """
    runs = usable(runs)
    runs = runs.assign(setting=setting_numbers(runs), cut_short=False)
    if loop == "closed":
        return _scale_to_one_count(runs)
    # An open loop's repeats get the same work in the same time. A closed loop's may poll more.
    most = runs.groupby("setting").instructions.transform("max")
    longest_s = runs.groupby("setting").time_s.transform("max")
    same_length = ~(runs.time_s < (1 - TOLERANCE) * longest_s)
    return runs.assign(cut_short=(runs.instructions < (1 - TOLERANCE) * most) & same_length)


def _scale_to_one_count(runs: pd.DataFrame) -> pd.DataFrame:
    requests = runs.requests.where(runs.requests > 0)
    counts = requests.groupby([runs[name] for name in PANEL_FIELDS], dropna=False)
    uneven = (
        counts.transform("max") > (1 + TOLERANCE) * counts.transform("min")
    ) & requests.notna()
    if not uneven.any():
        return runs
    target = counts.transform("median").map(lambda count: float(f"{count:.1g}"))
    factor = (target / requests).where(uneven, 1.0)
    scaled = {metric.name: runs[metric.name] * factor for metric in MEASURED if metric.extensive}
    scaled["requests"] = target.where(uneven, runs.requests)
    return with_derived(runs.assign(**scaled, scaled_from_requests=requests.where(uneven)))


def scaled_counts(runs: pd.DataFrame) -> list[float]:
    """The request counts that prepared runs were scaled to, if any were."""
    if "scaled_from_requests" not in runs:
        return []
    return sorted(runs.requests[runs.scaled_from_requests.notna()].unique())


def uneven_lengths(runs: pd.DataFrame, loop: Loop) -> dict[float | None, str]:
    """A caution per load. An open loop's totals grow with its length, and are shown as measured."""
    loads = runs.time_s.groupby(runs.load, dropna=False) if loop == "open" else ()
    return {
        None if pd.isna(load) else load: (
            f"runs last from {number(times_s.min(), 3)} to {number(times_s.max(), 3)} s, "
            "so their energies are not comparable"
        )
        for load, times_s in loads
        if _varies(times_s)
    }


def has_simulated(runs: pd.DataFrame) -> bool:
    return bool((runs.origin == "simulated").any())


def is_suspect(runs: pd.DataFrame) -> pd.Series:
    return (runs.status == "suspect") | runs.cut_short


def per_setting(runs: pd.DataFrame, statistic: str = "mean") -> pd.DataFrame:
    """A row per setting of prepared runs. Derived metrics are computed from the folded ones."""
    keys = setting_fields(runs.columns)
    numeric = runs.select_dtypes("number").columns.difference(
        [*keys, "repeat", "setting"], sort=False
    )
    groups = runs.groupby("setting", sort=True)
    first = runs.drop_duplicates("setting").set_index("setting").sort_index()
    flags = pd.DataFrame(
        {
            "suspect": is_suspect(runs),
            "simulated": runs.origin == "simulated",
            "has_trace": runs.has_trace,
            "cut_short": runs.cut_short,
        }
    )
    counts = flags.groupby(runs.setting, sort=True).sum()
    folded = groups[list(numeric)].agg(statistic)
    about = pd.DataFrame(
        {
            "repeats": groups.size(),
            "suspect_repeats": counts.suspect,
            "cut_short": counts.cut_short > 0,
            "status": np.where(counts.suspect > 0, "suspect", "ok"),
            "origin": first.origin.mask(counts.simulated > 0, "simulated"),
            "has_trace": counts.has_trace > 0,
            # Names the setting in links: any of its runs leads to the others.
            "example_run_id": first.run_id,
        }
    )
    settings = with_derived(pd.concat([first[keys], folded, about], axis=1))
    # The mean of ratios is exact for these, where a ratio of means over partly null runs is not.
    ratios = [metric.name for metric in DERIVED if metric.name != "edp_js"]
    settings[ratios] = folded[ratios]
    return settings.reset_index()

"""Sweeps: the fixed settings of one campaign, workload, load and system at one power cap."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import pandas as pd

from jouletrace.models.filters import Filters
from jouletrace.models.frames import matching
from jouletrace.models.knobs import MODE_OF, own_knobs
from jouletrace.models.labels import load_label, own_knob_labels
from jouletrace.models.repeats import PERFORMANCE, Loop, has_simulated, per_setting, usable
from jouletrace.models.runs import is_missing
from jouletrace.models.workloads import Workload

SWEEP_FIELDS = ("campaign", "workload", "load", "system", "power_cap_w")


@dataclass(frozen=True)
class Sweep:
    # SWEEP_FIELDS, `itr_mode` (fixed or poll), and the user's own knobs; None where there is none.
    keys: dict[str, Any]
    loop: Loop
    # Prepared runs: a closed loop's are scaled to one request count if their counts differ.
    runs: pd.DataFrame
    workload: Workload

    @property
    def performance(self) -> str:
        return PERFORMANCE[self.loop]

    @property
    def is_polling(self) -> bool:
        return bool(self.keys["itr_mode"] == "poll")

    @property
    def is_simulated(self) -> bool:
        return has_simulated(self.runs)

    @property
    def title(self) -> str:
        keys = self.keys
        load = load_label(keys["workload"], keys["load"], self.loop == "open")
        parts = [f"{keys['workload']} {load}".rstrip(), keys["system"]]
        if keys["power_cap_w"] is not None:
            parts.append(f"{keys['power_cap_w']:g} W cap")
        return " · ".join([*parts, *own_knob_labels(keys)])

    @property
    def full_title(self) -> str:
        """For commands, whose output mixes campaigns and has no banner."""
        return f"{self.keys['campaign']} / {self.title}{' (simulated)' * self.is_simulated}"

    @property
    def setting_count(self) -> int:
        return int(self.runs.setting.nunique())

    @property
    def cautions(self) -> list[str]:
        """For whatever compares its runs' totals. A fit is per second, and needs none."""
        lengths = self.workload.uneven_lengths.get(self.keys["load"])
        return [f"{lengths}, so their energies are not comparable"] if lengths else []

    def medians(self) -> pd.DataFrame:
        """A row per setting, with `repeats`."""
        return per_setting(self.runs, "median")


def _is_fixed(runs: pd.DataFrame) -> pd.Series:
    return runs.dvfs_ghz.notna() & (runs.itr_us.notna() | (runs.itr_mode == "poll"))


def find_sweeps(workloads: Iterable[Workload], filters: Filters) -> list[Sweep]:
    """List the sweeps. Unless the filters name caps, each sweep's highest is used.

    Adaptive, governor and failed runs stay out, as do runs without an energy or a performance.
    """
    found = []
    for workload in workloads:
        loop, runs = workload.loop, matching(workload.runs, filters)
        runs = runs[_is_fixed(runs) & runs.energy_j.notna() & runs[PERFORMANCE[loop]].notna()]
        names = [*SWEEP_FIELDS, "itr_mode", *own_knobs(runs.columns)]
        if not filters["power_cap_w"]:
            others = [runs[name] for name in names if name != "power_cap_w"]
            highest_w = runs.power_cap_w.groupby(others, dropna=False).transform("max")
            runs = runs[(runs.power_cap_w == highest_w) | highest_w.isna()]
        for values, own in runs.groupby(names, dropna=False, sort=True):
            keys = {n: None if is_missing(v) else v for n, v in zip(names, values, strict=True)}
            found.append(Sweep(keys, loop, own, workload))
    return found


def why_no_sweep(runs: pd.DataFrame) -> str:
    """What runs that form no sweep lack, and what to do about it."""
    if not len(runs := usable(runs)):
        return "No usable run passes the filters."
    for knob, mode in MODE_OF.items():
        if runs[mode].isna().all():
            return (
                f"These runs have no {knob}. If it was held at one value, import them with a "
                "column that gives it."
            )
    if not len(runs := runs[_is_fixed(runs)]):
        return "Adaptive and governor runs stay out: measure at fixed settings, or with polling."
    if runs.energy_j.isna().all():
        return "These runs have no energy."
    return "It takes runs with both an energy and a p99 or time, at two or more fixed settings."

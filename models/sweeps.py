"""Sweeps: the fixed settings of one campaign, workload, load and system at one power cap."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from models.filters import Filters
from models.labels import load_label, own_knob_labels
from models.repeats import (
    PERFORMANCE,
    Loop,
    by_workload,
    has_simulated,
    loop_of,
    per_setting,
    prepare,
    usable,
)
from models.runs import is_missing, own_knobs

SWEEP_FIELDS = ("campaign", "workload", "load", "system", "power_cap_w")


@dataclass(frozen=True)
class Sweep:
    # SWEEP_FIELDS, `itr_mode` (fixed or poll), and the user's own knobs; None where there is none.
    keys: dict[str, Any]
    loop: Loop
    # Prepared runs: a closed loop's are scaled to one request count if their counts differ.
    runs: pd.DataFrame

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

    def medians(self) -> pd.DataFrame:
        """A row per setting, with `repeats`."""
        return per_setting(self.runs, "median")


def find_sweeps(all_runs: pd.DataFrame, filters: Filters) -> list[Sweep]:
    """Takes every run of the workloads. Unless the filters name caps, each sweep's highest is used.

    Adaptive, governor and failed runs stay out, as do runs without an energy or a performance.
    """
    found = []
    for workload_runs in by_workload(all_runs):
        loop = loop_of(usable(workload_runs))
        runs = filters.apply(prepare(workload_runs, loop))
        is_fixed = runs.dvfs_ghz.notna() & (runs.itr_us.notna() | (runs.itr_mode == "poll"))
        runs = runs[is_fixed & runs.energy_j.notna() & runs[PERFORMANCE[loop]].notna()]
        names = [*SWEEP_FIELDS, "itr_mode", *own_knobs(runs.columns)]
        if not filters.power_cap_w:
            others = [runs[name] for name in names if name != "power_cap_w"]
            highest_w = runs.power_cap_w.groupby(others, dropna=False).transform("max")
            runs = runs[(runs.power_cap_w == highest_w) | highest_w.isna()]
        for values, own in runs.groupby(names, dropna=False, sort=True):
            keys = {n: None if is_missing(v) else v for n, v in zip(names, values, strict=True)}
            found.append(Sweep(keys, loop, own))
    return found

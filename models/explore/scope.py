"""The runs that a plot draws on, and how they fold into points."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from jouletrace.models.errors import UserError
from jouletrace.models.explore.fields import is_numeric, knob_names, level_values, noun
from jouletrace.models.filters import Filters
from jouletrace.models.frames import matching
from jouletrace.models.knobs import KNOB_PREFIX, own_knobs, with_modes
from jouletrace.models.labels import count, plain
from jouletrace.models.repeats import (
    Loop,
    is_suspect,
    per_setting,
    scaled_counts,
)
from jouletrace.models.runs import setting_fields
from jouletrace.models.workloads import Workload

# One of a user's own knobs, and a value of it.
KnobValue = tuple[str, str | float]


@dataclass(frozen=True)
class Scope:
    # Prepared and filtered, in the order of their ids so that import order never matters.
    runs: pd.DataFrame
    loop: Loop
    # Infinite where there is no SLA, or no latency to judge.
    sla_us: float
    hide_violators: bool
    has_chosen_caps: bool
    remarks: tuple[str, ...]

    @property
    def is_rate(self) -> bool:
        return self.loop == "open"

    @property
    def has_sla(self) -> bool:
        return math.isfinite(self.sla_us)

    def is_unjudged(self, points: pd.DataFrame) -> pd.Series:
        """An open loop's point with no p99 is neither over the SLA nor within it."""
        return points.p99_us.isna() & (self.has_sla and self.is_rate)

    def eligible(self, points: pd.DataFrame) -> pd.Series:
        """Which points may be called best."""
        return points.within_sla & ~self.is_unjudged(points)

    def keeping(self, runs: pd.DataFrame, *remarks: str) -> "Scope":
        return replace(self, runs=runs, remarks=(*self.remarks, *remarks))


def knob_values(runs: pd.DataFrame) -> dict[str, KnobValue]:
    """The values of users' own knobs, by the text that names them in a link."""
    return {
        f"{name.removeprefix(KNOB_PREFIX)}:{plain(value)}": (name, value)
        for name in own_knobs(runs.columns)
        if runs[name].notna().any()
        for value in level_values(runs, name)[1]
    }


def narrow(
    workload: Workload,
    filters: Filters,
    sla_us: float = math.inf,
    knobs: Sequence[KnobValue] = (),
    hide_suspect: bool = False,
    hide_violators: bool = False,
) -> Scope:
    """Takes every run of one workload, so that filters choose points but never move them."""

    def chosen(runs: pd.DataFrame) -> pd.DataFrame:
        for name in dict(knobs):
            wanted = [value for knob, value in knobs if knob == name]
            runs = runs[level_values(runs, name)[0].isin(wanted)]
        return matching(runs, filters)

    loop = workload.loop
    runs = chosen(workload.runs).sort_values("run_id")
    remarks = []
    if failed := len(chosen(workload.failed)):
        remarks.append(f"{failed:,} failed and left out")
    if hide_suspect and is_suspect(runs).any():
        remarks.append(f"{is_suspect(runs).sum():,} suspect and hidden")
        runs = runs[~is_suspect(runs)]
    if not len(runs):
        raise UserError("No usable run passes these filters. Clear one, or see the Runs page.")
    if targets := scaled_counts(runs):
        remarks.append(f"scaled to {' or '.join(count(t, 'request') for t in targets)}")
    if caution := next(iter(workload.uneven_lengths.values()), None):
        remarks.append(
            f"{caution}, so their energies are not comparable: plot power in their place"
        )
    sla_us = sla_us if runs.p99_us.notna().any() else math.inf
    return Scope(runs, loop, sla_us, hide_violators, bool(filters["power_cap_w"]), tuple(remarks))


def at_one_cap(scope: Scope, shown: Collection[str | None]) -> Scope:
    """Each sweep's highest power cap, unless the view chooses caps or tells them apart."""
    runs = scope.runs
    if scope.has_chosen_caps or "power_cap_w" in shown:
        return scope
    highest_w = runs.groupby(["system", "load"], dropna=False).power_cap_w.transform("max")
    is_lower = runs.power_cap_w < highest_w
    if not is_lower.any():
        return scope
    caps = " or ".join(map(plain, sorted(highest_w.dropna().unique())))
    return scope.keeping(runs[~is_lower], f"at the highest power cap, {caps} W")


def fold(
    scope: Scope, by: Sequence[str] | None, measured: Collection[str]
) -> tuple[Scope, pd.DataFrame]:
    """A point per setting, or per group `by`. A point and its runs share a number in `setting`.

    Each of `measured` gets its standard deviation, and the count of runs that have it.
    """
    runs, remarks = scope.runs, []
    if by is not None:
        keys = with_modes(by)
        runs = runs.assign(setting=runs.groupby(keys, dropna=False).ngroup())
    groups, points = runs.groupby("setting"), per_setting(runs)
    names = setting_fields(runs.columns)
    if by is not None:
        # A knob that varies within a point has no value there.
        varies = (groups[names].nunique(dropna=False) > 1).reset_index(drop=True)
        points[names] = points[names].mask(varies)
        if pooled := [noun(name) for name in knob_names(runs) if varies[name].any()]:
            remarks.append(f"averaged over {' and '.join(pooled)}")
    for name in measured:
        if name not in names and is_numeric(runs[name]):
            points[f"{name}_sd"] = groups[name].std().to_numpy()
            points[f"{name}_runs"] = groups[name].count().to_numpy()
    points["sla_violations"] = (runs.p99_us > scope.sla_us).groupby(runs.setting).sum().to_numpy()
    return scope.keeping(runs, *remarks), points.assign(within_sla=~(points.p99_us > scope.sla_us))


def unfolded(scope: Scope) -> tuple[Scope, pd.DataFrame]:
    """A point per run."""
    runs = scope.runs.assign(setting=np.arange(len(scope.runs)))
    points = runs.assign(
        status=np.where(is_suspect(runs), "suspect", "ok"),
        within_sla=~(runs.p99_us > scope.sla_us),
    )
    return scope.keeping(runs), points.reset_index(drop=True)


def without_hidden(scope: Scope, points: pd.DataFrame) -> tuple[Scope, pd.DataFrame]:
    if not scope.hide_violators or points.within_sla.all():
        return scope, points
    if not points.within_sla.any():
        raise UserError(f"Nothing meets p99 ≤ {scope.sla_us:g} µs. Raise the SLA, or show all.")
    remark = f"{count((~points.within_sla).sum(), 'point')} over the SLA hidden"
    return scope.keeping(scope.runs, remark), points[points.within_sla]

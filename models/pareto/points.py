"""The points of a Pareto plot: which meet the SLA, which form the front, which are best."""

import math
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

import numpy as np
import pandas as pd

from jouletrace.models.filters import Filters
from jouletrace.models.labels import quantity
from jouletrace.models.metrics import metric
from jouletrace.models.pareto.fronts import on_front
from jouletrace.models.repeats import (
    PERFORMANCE,
    Loop,
    is_suspect,
    loop_of,
    per_setting,
    prepare,
    uneven_lengths,
    usable,
)
from jouletrace.models.runs import PANEL_FIELDS

Per = Literal["setting", "run"]

DEFAULT_SLA_US = 500.0
# The column that flags each kind of best point.
BEST = ("best_performance", "least_energy", "least_product")


@dataclass(frozen=True)
class ParetoQuery:
    filters: Filters = field(default_factory=Filters)
    per: Per = "setting"
    # Infinite for no SLA.
    sla_us: float = DEFAULT_SLA_US
    hide_suspect: bool = False
    baseline: str | None = None
    loop: Loop | None = None


@dataclass(frozen=True)
class Pareto:
    """One campaign's one workload."""

    query: ParetoQuery
    loop: Loop
    # energy_j; or cpu_busy_s, where no run of the workload has an energy.
    y: str
    # The runs behind the points, scaled as the points are.
    runs: pd.DataFrame
    points: pd.DataFrame
    baseline: str | None
    # The baseline system's points. Filters narrow them only where that leaves some.
    baseline_points: pd.DataFrame
    failed_runs: int
    hidden_runs: int
    # Runs without an energy or a performance figure, which cannot be placed.
    incomplete_runs: int

    @property
    def x(self) -> str:
        return PERFORMANCE[self.loop]

    @property
    def cost_words(self) -> str:
        return "energy" if self.y == "energy_j" else "CPU busy time"

    @cached_property
    def uneven_lengths(self) -> dict[float | None, str]:
        return uneven_lengths(self.runs, self.loop)

    def cost_text(self, value: float, digits: int = 4) -> str:
        return quantity(value, metric(self.y).unit, digits)

    @cached_property
    def has_sla(self) -> bool:
        return math.isfinite(self.query.sla_us) and bool(self.points.p99_us.notna().any())


def compute(all_runs: pd.DataFrame, query: ParetoQuery) -> Pareto:
    """Takes every run of the workload, so that filters choose points but never move them."""
    loop = query.loop or loop_of(usable(all_runs))
    x = PERFORMANCE[loop]
    prepared = prepare(all_runs, loop)
    has_only_busy = prepared.energy_j.isna().all() and prepared.cpu_busy_s.notna().any()
    y = "cpu_busy_s" if has_only_busy else "energy_j"
    placed = prepared[x].notna() & prepared[y].notna()
    hidden = is_suspect(prepared) & query.hide_suspect
    candidates = prepared[placed & ~hidden]
    runs = query.filters.apply(candidates)
    points = _points(runs, x, y, query)
    baseline = query.baseline or _default_baseline(candidates)
    reference = points[points.system == baseline]
    own = candidates[(candidates.system == baseline) & ~candidates.load.isin(reference.load)]
    if len(own):
        reference = pd.concat([reference, _points(own, x, y, query)], ignore_index=True)

    def selected(runs: pd.DataFrame) -> int:
        return len(query.filters.apply(runs)) if len(runs) else 0

    failed, incomplete = all_runs[all_runs.status == "failed"], prepared[~placed]
    counts = selected(failed), selected(prepared[placed & hidden]), selected(incomplete)
    return Pareto(query, loop, y, runs, points, baseline, reference, *counts)


def _default_baseline(runs: pd.DataFrame) -> str | None:
    """The system that leaves the knobs to the OS, if there is one."""
    named = sorted(name for name in runs.system.unique() if "default" in name.lower())
    automatic = runs.system[(runs.itr_mode == "adaptive") & (runs.dvfs_mode == "governor")]
    governors = [name for name in ("performance", "ondemand") if (runs.system == name).any()]
    return next(iter([*named, *sorted(automatic.unique()), *governors]), None)


def _points(runs: pd.DataFrame, x: str, y: str, query: ParetoQuery) -> pd.DataFrame:
    groups = runs.groupby("setting", sort=True)
    spread = groups[[x, y]].std().add_suffix("_sd")
    spread["sla_violations"] = (runs.p99_us > query.sla_us).groupby(runs.setting).sum()
    if query.per == "setting":
        points = per_setting(runs)
    else:
        points, spread["repeats"] = runs, groups.size()
    points = points.drop(columns=spread.columns, errors="ignore").join(spread, on="setting")
    # Sorted so that ties between best points fall the same way whatever the import order.
    order = ["load", "system", x, y, "setting", *(["run_id"] * (query.per == "run"))]
    points = points.sort_values(order, ignore_index=True)
    within = ~(points.p99_us > query.sla_us).to_numpy()
    flags = {name: np.zeros(len(points), dtype=bool) for name in ("on_front", *BEST)}
    xs, ys = points[x].to_numpy(), points[y].to_numpy()
    for members in points.groupby([*PANEL_FIELDS, "system"], dropna=False).indices.values():
        members = members[within[members]]
        if len(members):
            flags["on_front"][members] = on_front(xs[members], ys[members])
            for name, cost in zip(BEST, (xs, ys, xs * ys), strict=True):
                flags[name][members[cost[members].argmin()]] = True
    return points.assign(within_sla=within, **flags)


def point_ids(points: pd.DataFrame) -> pd.Series:
    return points.example_run_id if "example_run_id" in points else points.run_id

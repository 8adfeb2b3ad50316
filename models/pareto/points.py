"""The points of a Pareto plot: which meet the SLA, which form the front, which are best."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Literal

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from jouletrace.models.arrays import Array, Columns, Mask
from jouletrace.models.filters import Filters, column_named
from jouletrace.models.frames import matching, varying_knobs
from jouletrace.models.goals import Goal, Ranking
from jouletrace.models.knobs import is_knob, with_modes
from jouletrace.models.labels import setting_label
from jouletrace.models.metrics import metric
from jouletrace.models.repeats import is_suspect
from jouletrace.models.runs import Run
from jouletrace.models.workloads import Workload

Per = Literal["setting", "run"]

# The column that flags each kind of best point. `least_energy` marks the least cost.
BEST = ("best_performance", "least_energy", "least_product")


@dataclass(frozen=True)
class Baseline:
    """The system that the others are compared with."""

    system: str | None
    points: pd.DataFrame
    # Filters on knobs that it has no run for, as a system that leaves them to the OS has not.
    unfiltered: tuple[str, ...] = ()


@dataclass(frozen=True)
class Pareto:
    """The fronts of one campaign's one workload."""

    workload: Workload
    goal: Goal
    filters: Filters
    per: Per
    # The runs behind the points, scaled as the points are.
    runs: pd.DataFrame
    points: pd.DataFrame
    baseline: Baseline
    failed_runs: int
    hidden_runs: int
    # The runs of points that have no cost or no performance, and so no place in the plot.
    incomplete_runs: int

    @cached_property
    def knobs(self) -> list[str]:
        """The knobs that differ between the points. Sentences name only these."""
        return varying_knobs(self.points)

    @cached_property
    def ranked_columns(self) -> tuple[Columns, Columns]:
        """What ranks a point and what names it: for the points, then for the baseline's."""
        names = ["system", *with_modes(self.workload.knobs), *self.goal.ranked_by]
        names += ["within_sla", "sla_untested", "achieved_rps", "load"]
        if self.per == "run":
            names.append("run_id")
        shown, baseline = (
            as_arrays(points, names) | {"point_id": point_ids(points).to_numpy()}
            for points in (self.points, self.baseline.points)
        )
        return shown, baseline

    @property
    def x(self) -> str:
        """The performance; or where none was measured, whatever tells the points apart."""
        return self.goal.performance or next(iter(self.knobs), "system")

    @property
    def y(self) -> str:
        return self.goal.cost

    def setting_words(self, point: Run) -> str:
        """Name the point's varying knobs, or all of them if it has no value for any of those."""
        return setting_label(point, self.knobs, otherwise=setting_label(point))

    def point_words(self, point: Run) -> str:
        setting = setting_label(point, self.knobs, otherwise="")
        return f"{point['system']} with {setting}" if setting else str(point["system"])


def compute(
    workload: Workload,
    goal: Goal,
    filters: Filters,
    per: Per = "setting",
    hide_suspect: bool = False,
    baseline: str | None = None,
    every_metric: bool = False,
) -> Pareto:
    """Find the fronts. Without `every_metric`, points hold only what names and judges them."""
    filters = filters.without("campaign", "workload")
    runs = chosen = matching(workload.runs, filters)
    candidates = workload.runs
    if hide_suspect:
        runs, candidates = runs[~is_suspect(runs)], candidates[~is_suspect(candidates)]
    points_of = partial(_points, goal=goal, per=per, every_metric=every_metric)
    points = points_of(runs)
    identity = "setting" if per == "setting" else "run_id"
    is_placed = runs[identity].isin(points[identity])
    reference = Baseline(baseline or default_baseline(candidates), points)
    reference = _baseline(reference, candidates, filters, points_of)
    failed, hidden = len(matching(workload.failed, filters)), len(chosen) - len(runs)
    counts = failed, hidden, int((~is_placed).sum())
    placed = runs if is_placed.all() else runs[is_placed]
    return Pareto(workload, goal, filters, per, placed, points, reference, *counts)


def _baseline(
    shown: Baseline,
    candidates: pd.DataFrame,
    filters: Filters,
    points_of: Callable[[pd.DataFrame], pd.DataFrame],
) -> Baseline:
    """Find the baseline's points, which are the same whichever systems are shown."""
    points = shown.points[shown.points.system == shown.system]
    if shown.system is None or shown.points.load.isin(points.load).all():
        return replace(shown, points=points)
    columns = {name: column_named(name, candidates.columns) or name for name in filters.active()}
    knobs = [name for name, column in columns.items() if is_knob(column)]
    runs = matching(candidates, filters.without(*knobs).replace(system=[shown.system]))
    unfiltered = []
    for name in knobs:
        kept = matching(runs, filters.only(name))
        # A load at which the filter leaves nothing keeps what it had.
        spared = runs[~runs.load.isin(kept.load)]
        runs = pd.concat([kept, spared])
        if len(spared):
            unfiltered.append(columns[name])
    return Baseline(shown.system, points_of(runs), tuple(unfiltered))


def default_baseline(runs: pd.DataFrame) -> str | None:
    """The system that leaves the knobs to the OS, if there is one."""
    systems = runs.system.unique().tolist()
    named = sorted(name for name in systems if "default" in name.lower())
    if named:
        return str(named[0])
    automatic = runs.system[(runs.itr_mode == "adaptive") & (runs.dvfs_mode == "governor")]
    governors = [name for name in ("performance", "ondemand") if name in systems]
    return next(iter([*sorted(automatic.unique()), *governors]), None)


def _points(runs: pd.DataFrame, goal: Goal, per: Per, every_metric: bool) -> pd.DataFrame:
    runs = runs if every_metric else goal.narrowed(runs)
    points = goal.settings(runs)
    if per == "run":
        about = [*(f"{name}_sd" for name in goal.axes), "sla_violations", "repeats"]
        own = runs.drop(columns=about, errors="ignore")
        points = goal.judged(own.join(points.set_index("setting")[about], on="setting"))
    # Sorted so that rows come in the same order whatever the import order.
    names = ["load", "system", *goal.axes, "setting", *(["run_id"] if per == "run" else [])]
    order = np.lexsort([_sort_key(points[name]) for name in reversed(names)])
    points = points.iloc[order[points[goal.cost].notna().to_numpy()[order]]].reset_index(drop=True)
    kinds = best_factors(goal) if every_metric else {"least_energy": (goal.cost,)}
    flagged = ("on_front", *(BEST if every_metric else kinds))
    flags = {name: np.zeros(len(points), dtype=bool) for name in flagged}
    columns = as_arrays(points, [*goal.metrics, "can_win", "served_load", "setting"])
    costs = columns[goal.cost]
    xs = columns[goal.performance] if goal.performance else np.zeros(len(points))
    if goal.performance and metric(goal.performance).better == "higher":
        xs = -xs
    loads, systems = (pd.factorize(points[name])[0] for name in ("load", "system"))
    starts = np.flatnonzero(np.diff(loads) | np.diff(systems)) + 1
    for members in np.split(np.arange(len(points)), starts):
        members = members[columns["can_win"][members]]
        if len(members):
            flags["on_front"][members] = on_front(xs[members], costs[members])
            for name, factors in kinds.items():
                flags[name][Ranking(columns, goal, members, factors).positions[0]] = True
    # A winner stays even if it has no place across the plot, or the next best would pass for it.
    flags["on_front"] |= flags["least_energy"]
    is_placed = ~np.isnan(xs) | flags["least_energy"]
    points = points.assign(**flags)
    return points if is_placed.all() else points[is_placed].reset_index(drop=True)


def _sort_key(values: pd.Series) -> Array:
    is_numeric = values.dtype.kind in "fiu"
    return np.asarray(values if is_numeric else pd.factorize(values, sort=True)[0])


def best_factors(goal: Goal) -> dict[str, tuple[str, ...]]:
    """For each kind of best point that this goal has, the metrics whose product ranks it."""
    if not goal.performance:
        return {"least_energy": (goal.cost,)}
    factors = dict(zip(BEST, [(goal.performance,), (goal.cost,), goal.axes], strict=True))
    if metric(goal.performance).better == "higher":
        del factors["least_product"]
    return factors


def as_arrays(points: pd.DataFrame, names: list[str]) -> Columns:
    """Take columns as plain arrays: a page asks dozens of small questions of them."""
    return {name: points[name].to_numpy() for name in names}


def on_front(x: ArrayLike, y: ArrayLike) -> Mask:
    """Which points no other point matches in both and beats in one.

    Equal points share the front. A point with a NaN is never on it and displaces nothing.
    """
    xs, ys = np.asarray(x, dtype=float), np.asarray(y, dtype=float)
    front = np.zeros(len(xs), dtype=bool)
    valid = np.flatnonzero(~(np.isnan(xs) | np.isnan(ys)))
    if not len(valid):
        return front
    order = valid[np.lexsort((ys[valid], xs[valid]))]
    xs, ys = xs[order], ys[order]
    first_of_x = np.searchsorted(xs, xs, side="left")
    lowest_before = np.minimum.accumulate(ys)[first_of_x - 1]
    front[order] = (ys == ys[first_of_x]) & ((first_of_x == 0) | (ys < lowest_before))
    return front


def point_ids(points: pd.DataFrame) -> pd.Series:
    return points.example_run_id if "example_run_id" in points else points.run_id

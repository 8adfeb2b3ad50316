"""The runs that a plot draws on, and how they become judged points."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from jouletrace.models.errors import UserError
from jouletrace.models.explore.fields import noun
from jouletrace.models.filters import Filters
from jouletrace.models.frames import matching, varying_knobs
from jouletrace.models.goals import Goal, Ranking
from jouletrace.models.knobs import with_modes
from jouletrace.models.labels import count, listed
from jouletrace.models.repeats import is_suspect, scaled_counts
from jouletrace.models.workloads import Workload


@dataclass(frozen=True)
class Scope:
    workload: Workload
    goal: Goal
    filters: Filters
    hide_suspect: bool
    hide_violators: bool
    # In the order of their ids, so that import order never matters. A point and its runs share a
    # number in `setting`.
    runs: pd.DataFrame
    remarks: tuple[str, ...] = ()
    # Set where the runs have no cost, and a metric such as throughput stands in for one.
    is_most_best: bool = False

    def keeping(self, runs: pd.DataFrame) -> "Scope":
        return replace(self, runs=runs)

    def noting(self, remark: str) -> "Scope":
        return replace(self, remarks=(*self.remarks, remark))


def narrow(
    workload: Workload,
    goal: Goal,
    filters: Filters,
    hide_suspect: bool = False,
    hide_violators: bool = False,
) -> Scope:
    runs, remarks = matching(workload.runs, filters).sort_values("run_id"), []
    if failed := len(matching(workload.failed, filters)):
        remarks.append(f"{failed:,} failed and left out")
    if hide_suspect and is_suspect(runs).any():
        remarks.append(f"{is_suspect(runs).sum():,} suspect and hidden")
        runs = runs[~is_suspect(runs)]
    if not len(runs):
        raise UserError(_why_no_run(workload, filters))
    if targets := scaled_counts(runs):
        remarks.append(f"scaled to {' or '.join(count(t, 'request') for t in targets)}")
    return Scope(workload, goal, filters, hide_suspect, hide_violators, runs, tuple(remarks))


def _why_no_run(workload: Workload, filters: Filters) -> str:
    if len(matching(workload.runs, filters)):
        return "Every run here is suspect, and suspect runs are hidden. Show them again."
    if len(matching(workload.failed, filters)):
        return "Every run that passes these filters failed. The Runs page says why."
    names = [noun(name) for name in filters.without("campaign", "workload").active()]
    together = " together" if names[1:] else ""
    return f"No run has the chosen {listed(names)}{together}. Clear a filter."


def settings(scope: Scope, shown: Collection[str]) -> pd.DataFrame:
    """Give a point per setting. Each metric shown gets its spread, and its number of runs."""
    metrics = [name for name in shown if name in scope.workload.metrics]
    return scope.goal.settings(scope.runs, spread=metrics, counted=metrics)


def means(scope: Scope, keys: Sequence[str], shown: Collection[str]) -> tuple[Scope, pd.DataFrame]:
    """Give a point per value of `keys`. One that averages several settings cannot win."""
    runs, free = scope.runs, free_knobs(scope.runs, keys)
    groups = runs.groupby(with_modes(keys), dropna=False)
    scope = scope.keeping(runs.assign(setting=groups.ngroup()))
    points, columns = settings(scope, shown), with_modes(free)
    if free:
        # A knob that varies within a point has no value there.
        varies = (groups[columns].nunique(dropna=False) > 1).reset_index(drop=True)
        points[columns] = points[columns].mask(varies)
        points["can_win"] &= ~varies.any(axis=1)
        scope = scope.noting(f"averaged over {listed([noun(name) for name in free])}")
    return scope, points


def single_runs(scope: Scope) -> tuple[Scope, pd.DataFrame]:
    """Give a point per run."""
    runs = scope.runs.assign(setting=np.arange(len(scope.runs)))
    return scope.keeping(runs), scope.goal.judged(runs).reset_index(drop=True)


def free_knobs(points: pd.DataFrame, keys: Sequence[str]) -> list[str]:
    """List the knobs that vary among points that agree on `keys`."""
    groups = points.groupby(with_modes(keys), dropna=False)
    return [
        name
        for name in varying_knobs(points)
        if name not in keys
        and (groups[with_modes([name])].nunique(dropna=False) > 1).any(axis=None)
    ]


def ranking(points: pd.DataFrame, goal: Goal, name: str, is_highest: bool = False) -> Ranking:
    """Rank settings by the goal's rule, with any column in the place of its cost."""
    ranked = points.assign(
        rank_=-points[name] if is_highest else points[name],
        rank__sd=points.get(f"{name}_sd", np.nan),
        can_win=points[name].notna() & is_qualified(points),
    )
    return Ranking(ranked, goal, factors=["rank_"])


def best_of_each(
    points: pd.DataFrame, keys: Sequence[str], goal: Goal, name: str, is_highest: bool = False
) -> pd.DataFrame:
    """Keep the best setting for each value of `keys`, or the nearest miss where none can win."""
    ranked = points.iloc[ranking(points, goal, name, is_highest).positions]
    ranked = ranked.sort_values(name, key=pd.isna, kind="stable")
    return ranked.drop_duplicates(with_modes(keys)).sort_values(with_modes(keys))


def is_qualified(points: pd.DataFrame) -> pd.Series:
    """Say which points served their load within the SLA. Plots fade the others."""
    return points.within_sla & points.served_load


def is_over_sla(points: pd.DataFrame) -> pd.Series:
    """A point that lacks a bounded metric is neither over the SLA nor within it."""
    return ~points.within_sla & ~points.sla_untested


def faults(points: pd.DataFrame) -> dict[str, pd.Series]:
    """For each reason that some of these points cannot win, say which points it holds for."""
    found = {
        "over the SLA": is_over_sla(points),
        "not tested against the SLA": points.sla_untested,
        "under 95% of the load served": ~points.served_load,
    }
    return {words: holds for words, holds in found.items() if holds.any()}


def fault_words(points: pd.DataFrame) -> str:
    """Name the faded points in a legend."""
    return "over the SLA" if list(faults(points)) == ["over the SLA"] else "cannot win"


def without_hidden(scope: Scope, points: pd.DataFrame) -> tuple[Scope, pd.DataFrame]:
    is_over = is_over_sla(points)
    if not scope.hide_violators or not is_over.any():
        return scope, points
    if is_over.all():
        raise UserError(f"Nothing meets {scope.goal.bounds_words}. Loosen the SLA, or show all.")
    return scope.noting(f"{count(is_over.sum(), 'point')} over the SLA hidden"), points[~is_over]

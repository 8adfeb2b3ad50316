"""Parallel coordinates: a line per setting, across every knob that varies and then the metrics."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from jouletrace.models.arrays import Array
from jouletrace.models.explore.cube import Edge
from jouletrace.models.explore.fields import Scale
from jouletrace.models.explore.plot import Panel, Plot
from jouletrace.models.explore.scope import Scope, ranking, settings, without_hidden
from jouletrace.models.frames import varying_knobs
from jouletrace.models.goals import Goal

# A setting whose cost is within this share of the best's is drawn as a near rival.
NEAR_BEST = 0.05
# A metric whose values differ by more than this factor gets a log axis.
_WIDE_RATIO = 30
# The most of an axis that the lines of one value may take up.
_FAN = 0.06


@dataclass(frozen=True)
class ParallelPanel(Panel):
    """Its xs and ys have a row per setting and a column per axis. Heights span −0.5 to 0.5."""

    edges: tuple[Edge, ...]


@dataclass(frozen=True)
class Parallel(Plot):
    """A panel per load. Its points say whether each `is_best`, or `is_near_best`."""


def parallel(scope: Scope, metrics: Sequence[str]) -> Parallel:
    scope, points = without_hidden(scope, settings(scope, metrics))
    panels: list[Panel] = []
    for load, own in points.groupby("load", dropna=False):
        own = _with_standing(own, scope)
        # With no knob to tell the settings apart, their systems do.
        edges = [_knob_edge(own, name) for name in varying_knobs(own) or ["system"]]
        edges += [_metric_edge(own, name, scope.goal) for name in metrics if own[name].count()]
        ys = np.column_stack([_heights(own, edge) for edge in edges])
        xs = np.broadcast_to(np.arange(len(edges), dtype=float), ys.shape)
        title = scope.workload.load_label(load)
        panels.append(ParallelPanel(title, own, Scale(""), Scale(""), xs, ys, tuple(edges)))
    return Parallel(scope, panels, [*metrics, "is_best"])


def _with_standing(points: pd.DataFrame, scope: Scope) -> pd.DataFrame:
    cost = scope.goal.cost
    ranked = ranking(points, scope.goal, cost, scope.is_most_best)
    best = ranked.best
    is_best = points.can_win & points.setting.isin([p["setting"] for p in (best, *ranked.ties)])
    is_near = (points[cost] - best[cost]).abs() <= NEAR_BEST * abs(best[cost])
    standing = {"is_best": is_best, "is_near_best": is_near & points.can_win & ~is_best}
    return points.assign(**standing).iloc[ranked.positions]


def _heights(ranked: pd.DataFrame, edge: Edge) -> Array:
    """Fan out the lines that share a knob's value, the best lowest, so that none hides another."""
    heights = edge.along(edge.scale.place(ranked))
    if not edge.scale.categories:
        return heights
    sharing = pd.Series(heights).groupby(heights)
    offsets = (sharing.cumcount() + 0.5) / sharing.transform("size") - 0.5
    return np.asarray(heights + offsets * min(_FAN, 0.4 / len(edge.scale.categories)))


def _knob_edge(points: pd.DataFrame, name: str) -> Edge:
    scale = Scale.stepped(points, name)
    return Edge(scale, -0.5, len(scale.categories) - 0.5)


def _metric_edge(points: pd.DataFrame, name: str, goal: Goal) -> Edge:
    values = points[name].dropna().to_numpy()
    is_log = bool(values.min() > 0 and values.max() > _WIDE_RATIO * values.min())
    # A bound that nothing meets stays in sight, to show how far off the nearest miss is.
    unmet = [b.limit for b in goal.bounds if b.metric == name and not b.is_met(values).any()]
    places = np.append(values, unmet)
    return Edge.around(Scale(name, is_log and places.min() > 0), places)

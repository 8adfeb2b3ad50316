"""Metrics against one knob or against the load, with lines for each system."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from jouletrace.models.errors import UserError
from jouletrace.models.explore.fields import Scale, noun
from jouletrace.models.explore.plot import Panel, Plot, facets, placeable, placed
from jouletrace.models.explore.scope import (
    Scope,
    best_of_each,
    is_over_sla,
    means,
    settings,
    without_hidden,
)
from jouletrace.models.knobs import KNOBS, knob
from jouletrace.models.labels import count, listed, plain

# What a point stands for, of the many settings that share its x.
Through = Literal["ends", "passing", "best", "mean"]


@dataclass(frozen=True)
class LinesQuery:
    x: str
    metrics: tuple[str, ...]
    through: Through = "ends"
    facet: str | None = None
    # Of x and y.
    log: frozenset[str] = frozenset()
    same_axes: bool = False


def paced_knob(x: str) -> str:
    """Name the knob whose fastest and slowest values get a line each, in a plot against x."""
    return next(entry.name for entry in KNOBS if entry.faster and entry.name != x)


@dataclass(frozen=True)
class Lines(Plot):
    """Panels run metric by metric. A point with no x, such as the governor's, is a level line."""

    query: LinesQuery


def lines(scope: Scope, query: LinesQuery) -> Lines:
    split = [name for name in dict.fromkeys(("load", query.facet)) if name and name != query.x]
    line_keys = ["system", *split]
    if query.through == "best":
        points = settings(scope, query.metrics)
        points = best_of_each(
            points, [*line_keys, query.x], scope.goal, scope.goal.cost, scope.is_most_best
        )
    else:
        scope = _at_highest_limits(scope, [query.x, query.facet])
        scope = _passing(scope) if query.through == "passing" else scope
        paced = [] if query.through == "mean" else [paced_knob(query.x)]
        scope, points = means(scope, [*line_keys, query.x, *paced], query.metrics)
    points = points.assign(line_kind=query.through)
    if query.through == "ends":
        points = _ends(points, line_keys, query)
    elif query.through == "passing":
        points = _ends(points, [*line_keys, query.x], query)
    scope, points = without_hidden(scope, points)
    x = Scale.of(points, query.x, "x" in query.log)
    scope, points = _along(scope, points, x)
    panels: list[Panel] = []
    for name in query.metrics:
        y = Scale(name, "y" in query.log)
        if np.isnan(y.place(points)).all() and (panels or name != query.metrics[-1]):
            scope = scope.noting(f"no point has {noun(name)}")
            continue
        scope, known = placeable(scope, points, y)
        known = known.assign(
            y_metric=name, y=known[name], y_sd=known[f"{name}_sd"], y_runs=known[f"{name}_runs"]
        )
        panels += [placed(title, own, x, y) for title, own in facets(known, split, scope.workload)]
    return Lines(scope, panels, ["line_kind", "y_metric", "y"], query)


def _along(scope: Scope, points: pd.DataFrame, x: Scale) -> tuple[Scope, pd.DataFrame]:
    is_level = points[x.name].isna() & (not x.categories)
    if is_level.all():
        raise UserError(f"No run here has a fixed {noun(x.name)}. Choose another knob or system.")
    scope, fixed = placeable(scope, points[~is_level], x)
    return scope, pd.concat([fixed.sort_values(x.name, kind="stable"), points[is_level]])


def _at_highest_limits(scope: Scope, shown: list[str | None]) -> Scope:
    """Keep each sweep's highest power cap, unless the view chooses caps or tells them apart."""
    for entry in KNOBS:
        if entry.is_limit and not scope.filters[entry.name] and entry.name not in shown:
            runs = scope.runs
            highest = runs.groupby(["system", "load"], dropna=False)[entry.name].transform("max")
            if (is_lower := runs[entry.name] < highest).any():
                values = listed([*map(plain, sorted(highest.dropna().unique()))], "or")
                remark = f"at the highest {noun(entry.name)}, {values} {entry.unit}"
                scope = scope.keeping(runs[~is_lower]).noting(remark)
    return scope


def _passing(scope: Scope) -> Scope:
    """Drop single runs over the SLA before any mean is taken, as the paper does."""
    is_over = scope.goal.excess(scope.runs) > 0
    if is_over.all():
        raise UserError(f"No run meets {scope.goal.bounds_words}. Loosen the SLA.")
    if is_over.any():
        scope = scope.noting(f"{count(is_over.sum(), 'run')} over the SLA left out")
    return scope.keeping(scope.runs[~is_over])


def _ends(points: pd.DataFrame, line_keys: list[str], query: LinesQuery) -> pd.DataFrame:
    """Keep the points with the fastest and the slowest value of the paced knob, in each group.

    A value can be an end if it meets the SLA somewhere and was tried at over one x. Those
    demands are dropped in turn where no value meets them.
    """
    paced = paced_knob(query.x)
    kinds = pd.Series("unset", index=points.index).where(points[paced].isna())
    is_met = ~is_over_sla(points)
    for _, own in points.dropna(subset=paced).groupby(line_keys, dropna=False):
        values = is_met[own.index].groupby(own[paced]).agg(["any", "size"])
        merit = 2 * values["any"] + (values["size"] > 1)
        eligible = merit.index[merit == merit.max()]
        fastest, slowest = eligible[[0, -1] if knob(paced).faster == "lower" else [-1, 0]]
        kinds[own.index[own[paced] == slowest]] = "slowest"
        kinds[own.index[own[paced] == fastest]] = "fastest"
    return points.assign(line_kind=kinds).dropna(subset="line_kind")

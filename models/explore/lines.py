"""Metrics against one knob or against the load, with lines for each system."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from jouletrace.models.errors import UserError
from jouletrace.models.explore.fields import Scale, noun
from jouletrace.models.explore.plot import Panel, Plot, facets, placeable, placed
from jouletrace.models.explore.scope import Scope, at_one_cap, fold, without_hidden
from jouletrace.models.knobs import with_modes
from jouletrace.models.labels import count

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

    @property
    def other_knob(self) -> str:
        """The knob whose fastest and slowest values get a line each."""
        return "dvfs_ghz" if self.x == "itr_us" else "itr_us"


@dataclass(frozen=True)
class Lines(Plot):
    """Panels run metric by metric. A point with no x, such as the governor's, is a level line."""

    query: LinesQuery


def lines(scope: Scope, query: LinesQuery) -> Lines:
    split = [name for name in dict.fromkeys(("load", query.facet)) if name and name != query.x]
    line_keys = ["system", *split]
    if query.through == "best":
        scope, points = fold(scope, None, query.metrics)
        points = _least_energy(scope, points, [*line_keys, *with_modes([query.x])])
    else:
        scope = at_one_cap(scope, [query.x, query.facet])
        scope = _passing(scope) if query.through == "passing" else scope
        other = [query.other_knob] * (query.through != "mean")
        scope, points = fold(scope, [*line_keys, query.x, *other], query.metrics)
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
            scope = scope.keeping(scope.runs, f"no point has {noun(name)}")
            continue
        scope, known = placeable(scope, points, y)
        known = known.assign(
            y_metric=name, y=known[name], y_sd=known[f"{name}_sd"], y_runs=known[f"{name}_runs"]
        )
        panels += [placed(title, own, x, y) for title, own in facets(known, split, scope.is_rate)]
    return Lines(scope, panels, ["line_kind", "y_metric", "y"], query)


def _along(scope: Scope, points: pd.DataFrame, x: Scale) -> tuple[Scope, pd.DataFrame]:
    is_level = points[x.name].isna() & (not x.categories)
    if is_level.all():
        raise UserError(f"No run here has a fixed {noun(x.name)}. Choose another knob or system.")
    scope, fixed = placeable(scope, points[~is_level], x)
    return scope, pd.concat([fixed.sort_values(x.name, kind="stable"), points[is_level]])


def _passing(scope: Scope) -> Scope:
    """The paper's way: single runs over the SLA are dropped before any mean is taken."""
    is_over = scope.runs.p99_us > scope.sla_us
    if is_over.all():
        raise UserError(f"No run meets p99 ≤ {scope.sla_us:g} µs. Raise the SLA.")
    remarks = [f"{count(is_over.sum(), 'run')} over the SLA left out"] * bool(is_over.any())
    return scope.keeping(scope.runs[~is_over], *remarks)


def _least_energy(scope: Scope, points: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
    """Within the SLA; where nothing meets it, the nearest miss."""
    miss_us = points.p99_us.where(~scope.eligible(points), 0)
    order = np.lexsort((points.energy_j, miss_us, points.energy_j.isna()))
    return points.iloc[order].drop_duplicates(keys)


def _ends(points: pd.DataFrame, line_keys: list[str], query: LinesQuery) -> pd.DataFrame:
    """The points with the fastest and the slowest value of the other knob, in each group.

    A value can be an end if it meets the SLA somewhere and was tried at over one x. Those
    demands are dropped in turn where no value meets them.
    """
    knob = query.other_knob
    kinds = pd.Series("unset", index=points.index).where(points[knob].isna())
    for _, own in points.dropna(subset=knob).groupby(line_keys, dropna=False):
        values = own.groupby(knob).within_sla.agg(["any", "size"])
        merit = 2 * values["any"] + (values["size"] > 1)
        eligible = merit.index[merit == merit.max()]
        fastest, slowest = eligible[[0, -1] if knob == "itr_us" else [-1, 0]]
        kinds[own.index[own[knob] == slowest]] = "slowest"
        kinds[own.index[own[knob] == fastest]] = "fastest"
    return points.assign(line_kind=kinds).dropna(subset="line_kind")

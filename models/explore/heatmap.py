"""A metric over two knobs, a panel per load and system; or its ratio to another system's."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from jouletrace.models.errors import UserError
from jouletrace.models.explore.fields import Scale, level_values, noun
from jouletrace.models.explore.plot import Panel, Plot, facets, placeable, placed
from jouletrace.models.explore.scope import Scope, at_one_cap, fold, without_hidden
from jouletrace.models.limits import Limit


@dataclass(frozen=True)
class HeatQuery:
    metric: str
    x: str = "itr_us"
    y: str = "dvfs_ghz"
    facet: str | None = None
    # The system to divide by.
    versus: str | None = None
    highest_is_best: bool = False
    is_log: bool = False


@dataclass(frozen=True)
class HeatMap(Plot):
    query: HeatQuery
    # The column that colours the cells.
    value: str
    # By panel, rows of y by columns of x: whether any run has that cell's setting.
    tested: list[np.ndarray]


def heat_map(
    scope: Scope,
    query: HeatQuery,
    versus_runs: pd.DataFrame | None = None,
    cell_limit: Limit | None = None,
) -> HeatMap:
    """`versus_runs` are those of `query.versus`, which the system filter may have left out."""
    axes = [query.x, query.y]
    scope = _on_the_grid(scope, axes, query.versus)
    if versus_runs is not None:
        scope = scope.keeping(pd.concat([scope.runs, versus_runs]))
    scope = at_one_cap(scope, [*axes, query.facet])
    split = [name for name in ("load", query.facet) if name and name not in axes]
    scope, cells = fold(scope, ["system", *split, *axes], [query.metric])
    value, shown = query.metric, [query.metric]
    others, cells = cells[cells.system == query.versus], cells[cells.system != query.versus]
    x, y = (Scale.stepped(cells, name) for name in axes)
    tested = dict(facets(cells, [*split, "system"], scope.is_rate))
    if cell_limit:
        size = len(x.categories) * len(y.categories) * len(tested)
        cell_limit.check(size, f"This heat map would have {size:,} cells, so filter it")
    if query.versus:
        scope, cells = _divided(scope, cells, others, [*split, *axes], query)
        value = "ratio"
        shown += ["versus_system", f"versus_{query.metric}", "versus_repeats", value]
    scope, cells = without_hidden(scope, cells)
    scope, cells = placeable(scope, cells, Scale(value, query.is_log and not query.versus))
    panels, masks = [], []
    for title, all_cells in tested.items():
        own = cells[cells.setting.isin(all_cells.setting)]
        if len(own):
            own = own.assign(is_best=_is_best(own[value].where(scope.eligible(own)), query))
            panels.append(placed(title, own, x, y))
            masks.append(_occupied(placed(title, all_cells, x, y)))
    return HeatMap(scope, panels, [*shown, "is_best"], query, value, masks)


def _on_the_grid(scope: Scope, axes: list[str], versus: str | None) -> Scope:
    """A system that never fixes both knobs would get a nearly empty panel."""
    runs = scope.runs[scope.runs.system != versus]
    if not len(runs):
        raise UserError(f"Choose a system other than {versus} to divide by it.")
    is_swept = runs.system.isin(runs.dropna(subset=axes).system)
    if is_swept.all() or not is_swept.any():
        return scope.keeping(runs)
    absent = ", ".join(sorted(runs.system[~is_swept].unique()))
    return scope.keeping(runs[is_swept], f"not on this grid: {absent}")


def _divided(
    scope: Scope, cells: pd.DataFrame, others: pd.DataFrame, keys: list[str], query: HeatQuery
) -> tuple[Scope, pd.DataFrame]:
    """Match cells on their keys, but for an axis that the other system always leaves to the OS."""
    free = [
        name
        for name in (query.x, query.y)
        if others[name].isna().all() and len(level_values(others, name)[1]) == 1
    ]

    def matched(points: pd.DataFrame) -> list[tuple[object, ...]]:
        columns = [level_values(points, name)[0] for name in keys if name not in free]
        return list(zip(points.workload, *columns, strict=True))

    others = others[others[query.metric] > 0]
    positions = {key: at for at, key in enumerate(matched(others))}
    partners = np.array([positions.get(key, -1) for key in matched(cells)])
    is_paired = (partners >= 0) & (cells[query.metric] > 0)
    if not is_paired.any():
        raise UserError(
            f"{query.versus} shares no cell with a positive {noun(query.metric)} with the other "
            "systems here. Clear a filter, or divide by another system."
        )
    cells, other = cells[is_paired], others.iloc[partners[is_paired]]
    carried = ("system", "setting", "repeats", query.metric)
    cells = cells.assign(
        **{f"versus_{name}": other[name].to_numpy() for name in carried},
        ratio=cells[query.metric] / other[query.metric].to_numpy(),
        within_sla=cells.within_sla & other.within_sla.to_numpy(),
    )
    remarks = ["a cell is over the SLA if either system is"] * (not cells.within_sla.all())
    return scope.keeping(scope.runs, *remarks), cells


def _is_best(values: pd.Series, query: HeatQuery) -> np.ndarray:
    if values.isna().all():
        return np.zeros(len(values), dtype=bool)
    return np.asarray(
        values.index == (values.idxmax() if query.highest_is_best else values.idxmin())
    )


def grid(panel: Panel, values: np.ndarray, empty: object = np.nan) -> np.ndarray:
    """A value per point, laid out in rows of y and columns of x."""
    cells = np.full((len(panel.y.categories), len(panel.x.categories)), empty, dtype=values.dtype)
    cells[panel.ys.astype(int), panel.xs.astype(int)] = values
    return cells


def _occupied(panel: Panel) -> np.ndarray:
    return grid(panel, np.ones(len(panel.points), dtype=bool), False)

"""A metric over two knobs, a panel per load and system; or its ratio to another system's."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from jouletrace.models.errors import Limit, UserError
from jouletrace.models.explore.fields import Scale, noun
from jouletrace.models.explore.plot import Panel, Plot, facets, placeable, placed
from jouletrace.models.explore.scope import (
    Scope,
    best_of_each,
    free_knobs,
    is_over_sla,
    is_qualified,
    narrow,
    settings,
    without_hidden,
)
from jouletrace.models.frames import level_values, matching
from jouletrace.models.knobs import is_knob
from jouletrace.models.labels import listed


@dataclass(frozen=True)
class HeatQuery:
    metric: str
    x: str
    y: str
    facet: str | None = None
    # The system to divide by.
    versus: str | None = None
    highest_is_best: bool = False
    is_log: bool = False


@dataclass(frozen=True)
class HeatMap(Plot):
    """Each cell is one setting: where other knobs vary, the best of those that share the cell."""

    query: HeatQuery
    # The column that colours the cells.
    value: str
    # By panel, rows of y by columns of x: whether any run has that cell's setting.
    tested: list[np.ndarray]


def heat_map(scope: Scope, query: HeatQuery, cell_limit: Limit) -> HeatMap:
    axes = [query.x, query.y]
    split = [name for name in ("load", query.facet) if name and name not in axes]
    keys = ["system", *split, *axes]
    if query.versus:
        scope = _with_system(scope, query.versus)
    candidates = settings(scope, [query.metric])
    is_divisor = candidates.system == query.versus
    scope, cells = _on_the_grid(scope, candidates[~is_divisor], axes)
    cells = pd.concat([cells, candidates[is_divisor]])
    if free := listed([noun(name) for name in free_knobs(cells, keys)]):
        scope = scope.noting(f"each cell shows its best choice of {free}")
    cells = best_of_each(cells, keys, scope.goal, query.metric, query.highest_is_best)
    others, cells = cells[cells.system == query.versus], cells[cells.system != query.versus]
    x, y = (Scale.stepped(cells, name) for name in axes)
    tested = dict(facets(cells, [*split, "system"], scope.workload))
    size = len(x.categories) * len(y.categories) * len(tested)
    cell_limit.check(size, f"This heat map would have {size:,} cells, so filter it")
    value, shown = query.metric, [query.metric]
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
            # Where the load is an axis, each load has a best of its own.
            best = best_of_each(own, ["load"], scope.goal, value, query.highest_is_best)
            is_best = own.setting.isin(best.setting[is_qualified(best)])
            panels.append(placed(title, own.assign(is_best=is_best), x, y))
            masks.append(_occupied(placed(title, all_cells, x, y)))
    return HeatMap(scope, panels, [*shown, "is_best"], query, value, masks)


def _with_system(scope: Scope, versus: str) -> Scope:
    """Add the divisor's runs. A filter on a knob must not remove a system that never set it so."""
    if (scope.runs.system == versus).all():
        raise UserError(f"Choose a system other than {versus} to divide by it.")
    filters = scope.filters.replace(system=[versus])
    knobs = [name for name in filters.active() if is_knob(name)]
    runs = matching(scope.workload.runs, filters.without(*knobs))
    if not len(runs):
        raise UserError(f"{versus} has no run here. Clear a filter, or divide by another system.")
    unmet = []
    for name in knobs:
        if len(kept := matching(runs, filters.only(name))):
            runs = kept
        else:
            unmet.append(name)
    if unmet:
        scope = scope.noting(f"{versus} has no run at the chosen {listed([*map(noun, unmet)])}")
    others = narrow(scope.workload, scope.goal, filters.without(*unmet), scope.hide_suspect)
    return scope.keeping(pd.concat([scope.runs[scope.runs.system != versus], others.runs]))


def _on_the_grid(scope: Scope, cells: pd.DataFrame, axes: list[str]) -> tuple[Scope, pd.DataFrame]:
    """Leave out a system that never fixes both knobs, whose panel would be nearly empty."""
    is_swept = cells.system.isin(cells.dropna(subset=axes).system)
    if is_swept.all() or not is_swept.any():
        return scope, cells
    absent = ", ".join(sorted(cells.system[~is_swept].unique()))
    return scope.noting(f"not on this grid: {absent}"), cells[is_swept]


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
    is_over = is_over_sla(cells) | is_over_sla(other).to_numpy()
    carried = ("system", "setting", "repeats", query.metric)
    cells = cells.assign(
        **{f"versus_{name}": other[name].to_numpy() for name in carried},
        ratio=cells[query.metric] / other[query.metric].to_numpy(),
        within_sla=cells.within_sla & other.within_sla.to_numpy(),
        served_load=cells.served_load & other.served_load.to_numpy(),
        can_win=cells.can_win & other.can_win.to_numpy(),
        sla_untested=~is_over & (cells.sla_untested | other.sla_untested.to_numpy()),
    )
    if is_over.any():
        scope = scope.noting("a cell is over the SLA if either system is")
    return scope, cells


def grid(panel: Panel, values: np.ndarray, empty: object = np.nan) -> np.ndarray:
    """A value per point, laid out in rows of y and columns of x."""
    cells = np.full((len(panel.y.categories), len(panel.x.categories)), empty, dtype=values.dtype)
    cells[panel.ys.astype(int), panel.xs.astype(int)] = values
    return cells


def _occupied(panel: Panel) -> np.ndarray:
    return grid(panel, np.ones(len(panel.points), dtype=bool), False)

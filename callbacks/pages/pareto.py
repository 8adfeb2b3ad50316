"""The front page: which setting is best?"""

from typing import Any, cast

import pandas as pd

from jouletrace.callbacks.page import Page, View
from jouletrace.callbacks.pages.model_fits import predicted_fronts
from jouletrace.callbacks.query import Query
from jouletrace.callbacks.selection import (
    Selection,
    colours,
    nearest_traces,
    read_filters,
    read_per,
    read_sla_us,
    select_workload,
)
from jouletrace.layouts.pareto import page as layout
from jouletrace.layouts.pareto.drawer import point_drawer
from jouletrace.layouts.pareto.figure import fronts_figure
from jouletrace.loaders.store.catalog import Catalog
from jouletrace.models.errors import UserError
from jouletrace.models.filters import menu_values
from jouletrace.models.pareto import answers, best
from jouletrace.models.pareto.points import Pareto, ParetoQuery, compute
from jouletrace.models.repeats import Loop, loop_of, usable


def _read(catalog: Catalog, query: Query) -> tuple[Selection, Pareto]:
    selection = select_workload(catalog, query)
    runs = usable(selection.runs)
    loop = None
    if runs.p99_us.notna().any() and runs.time_s.notna().any():
        loop = query.choose("loop", {"open": "p99", "closed": "Time"}, loop_of(runs))
    asked = ParetoQuery(
        read_filters(selection, query),
        read_per(query),
        read_sla_us(selection, query),
        query.switch("hide_suspect"),
        query.choose("baseline", map(str, menu_values(runs, "system")), None),
        cast(Loop | None, loop),
    )
    pareto = compute(selection.runs, asked)
    query.shown["baseline"] = [pareto.baseline] if pareto.baseline else []
    return selection, pareto


def _view(catalog: Catalog, query: Query) -> View:
    selection, pareto = _read(catalog, query)
    is_log, wants_predicted = query.switch("log"), query.switch("predicted")
    if not len(pareto.points):
        raise UserError(
            f"No point is left to plot ({' · '.join(answers.remarks(pareto))}). "
            "Clear a filter, or see the Runs page."
        )
    panels, hues = best.panels(pareto), colours(catalog)
    chosen = _chosen_runs(pareto, query)
    parts = {
        "headline": layout.answer(pareto, panels),
        "best": layout.best_table(pareto, panels, hues, query.parameters),
        "drawer": _drawer(catalog, query, pareto, chosen) if len(chosen) else None,
    }
    predicted = predicted_fronts(catalog, selection, pareto) if wants_predicted else []
    if wants_predicted and not any(len(front) for _, front in predicted):
        query.notices.append("No front is predicted for these sweeps. The Model page says why.")
    figure = fronts_figure(pareto, panels, hues, is_log, chosen, predicted)
    return View(parts, {"fronts": figure}, selection.is_simulated)


def _chosen_runs(pareto: Pareto, query: Query) -> pd.DataFrame:
    """The run that `point` names, followed by its repeats."""
    runs, run_id = pareto.runs, query.one("point", str, None)
    named = runs[runs.run_id == run_id]
    if run_id and not len(named):
        query.reject("point", run_id, "no such run is in this view")
    repeats = runs[runs.setting.isin(named.setting) & (runs.run_id != run_id)]
    return pd.concat([named, repeats.sort_values(["repeat", "run_id"])])


def _drawer(catalog: Catalog, query: Query, pareto: Pareto, chosen: pd.DataFrame) -> Any:
    others = nearest_traces(catalog, chosen)
    return point_drawer(pareto, chosen, others, query.parameters, query.carried)


def _table(catalog: Catalog, query: Query) -> list[pd.DataFrame]:
    return [answers.rows(_read(catalog, query)[1])]


PAGE = Page(
    "pareto",
    "",
    "Fronts",
    "Which setting is best?",
    layout.CONTROLS,
    layout.body,
    _view,
    _table,
    other_parameters=("point",),
)

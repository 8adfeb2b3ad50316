"""The Query page: ask the traces anything."""

from collections.abc import Iterable, Iterator
from contextlib import nullcontext
from dataclasses import replace
from typing import Any

import pandas as pd
from flask import current_app, has_app_context

from jouletrace.api.query import Scope, scope
from jouletrace.api.questions import RunsQuestion
from jouletrace.api.workloads import colours
from jouletrace.callbacks.cache import cached
from jouletrace.callbacks.forms import Form, Link, Reading
from jouletrace.callbacks.page import Page, View
from jouletrace.callbacks.selection import read_where
from jouletrace.layouts.components import empty_state, headline
from jouletrace.layouts.links import href
from jouletrace.layouts.paper_table import SIMULATED_DATA, for_paper
from jouletrace.layouts.query import page as layout
from jouletrace.layouts.query.figure import query_figure
from jouletrace.loaders.settings import SETTINGS
from jouletrace.loaders.store.catalog import Catalog
from jouletrace.loaders.store.sql_process import QueryResult, run_confined
from jouletrace.models.errors import UserError
from jouletrace.models.filters import FILTER_NAMES, Filters
from jouletrace.models.labels import count
from jouletrace.models.parsing import whole
from jouletrace.models.query import plot as plots
from jouletrace.models.query.plot import Choices, Plot

_NO_COLOUR = "none"
_OFF = (
    f"This server was started with {SETTINGS['no_query'].flag} ({SETTINGS['no_query'].variable})."
)


def _filters(values: dict[str, Any]) -> Filters:
    return RunsQuestion.of(values).filters


def _read(catalog: Catalog, link: Link) -> Iterator[Reading[Any]]:
    if catalog.settings.no_query or not len(catalog):
        return
    everything = scope(catalog, Filters())
    menus = [link.choose_many(name, everything.menus[name]) for name in FILTER_NAMES]
    menus.append(read_where(everything.runs, link))
    yield from menus
    first = scope(catalog, _filters({menu.name: menu.value for menu in menus})).examples[0]
    yield replace(link.one("sql", str, first.sql), names_default=True)
    yield link.one("page", whole(1, 10**9), 1)


def _result(catalog: Catalog, form: Form) -> QueryResult:
    """It is kept, so that a change of plot or page runs nothing, and the CSV is what was shown."""
    if catalog.settings.no_query:
        raise UserError(f"Queries are turned off. {_OFF}")
    if not len(catalog):
        raise UserError("This store has no runs yet.")
    sql, filters = form["sql"], _filters(form.values)

    def run() -> QueryResult:
        turns = current_app.config["QUERY_TURNS"] if has_app_context() else None
        busy = "Other queries are running. Run this one again in a moment"
        with turns.taken(busy) if turns else nullcontext():
            return run_confined(scope(catalog, filters).tables, sql)

    return cached(catalog, ("query", sql, sorted(filters.active().items())), run)


def _view(catalog: Catalog, form: Form) -> View:
    if catalog.settings.no_query:
        said = empty_state("Queries are turned off", _OFF)
        return View({"headline": said}, facts={"failed": True, "is_off": True})
    runs = scope(catalog, _filters(form.values))
    addresses = {e.title: href("query", form.carried, sql=e.sql, **e.plot) for e in runs.examples}
    view = View(is_simulated=runs.has_simulated, facts={"sql": form["sql"]})
    view.parts["examples"] = layout.example_links(addresses)
    view.parts["schema"] = layout.schema(runs.tables.columns())
    try:
        result = _result(catalog, form)
    except UserError as error:
        # The editor's examples and schema are most needed now. A saved figure has no use for them.
        if form.print_size:
            raise
        view.parts["headline"] = layout.failure(str(error))
        view.facts["failed"] = True
        return view
    rows = result.rows
    view.notices += result.warnings
    view.is_simulated = runs.may_be_simulated(rows)
    remarks = [*runs.remarks(rows), *_add_plot(view, catalog, form, runs, rows)]
    view.parts["headline"] = headline(_sentence(rows), remarks)
    if len(rows):
        view.parts["rows"] = _rows_card(form, runs, rows)
    return view


def _sentence(rows: pd.DataFrame) -> list[str]:
    if not len(rows):
        return ["No row matches this query."]
    return ["This query gives ", count(len(rows), "row"), f" of {count(rows.shape[1], 'column')}."]


def _rows_card(form: Form, runs: Scope, rows: pd.DataFrame) -> Any:
    page = min(form["page"], layout.page_count(rows))
    shown = layout.page_of(rows, page).get("run_id", ())
    links = {run: href("timeline", run=run) for run in shown if run in runs.traced}
    return layout.rows_card(
        rows, page, lambda to: href("query", form.parameters, page=str(to)), links
    )


def _add_plot(
    view: View, catalog: Catalog, form: Form, runs: Scope, rows: pd.DataFrame
) -> list[str]:
    """Give the view a plot and its controls, and say what the plot leaves out."""
    choices, link = Choices.of(rows), form.link
    if not choices.can_plot:
        return (
            ["a plot needs a column of numbers, and one more for its x axis"] if len(rows) else []
        )
    # An example says how it is best plotted, for as long as its text is not changed.
    wanted = next((e.plot for e in runs.examples if e.sql == form["sql"]), {})

    def choose(name: str, options: Iterable[str], default: str) -> Reading[str]:
        offered = list(options)
        return link.choose(name, offered, wanted[name] if wanted.get(name) in offered else default)

    y = choose("y", choices.y, choices.default_y)
    x = choose("x", choices.x, choices.default_x(y.value))
    default_colour = choices.default_colour(x.value, y.value) or _NO_COLOUR
    colour = choose("colour", [_NO_COLOUR, *choices.colour], default_colour)
    by = None if colour.value == _NO_COLOUR else colour.value
    # Bars at one place would hide one another.
    is_repeated = plots.has_repeated_x(rows, x.value, by)
    kinds = {kind: kind.capitalize() for kind in plots.KINDS if kind != "bars" or not is_repeated}
    kind = link.choose("plot", kinds, plots.default_kind(rows, x.value, by))
    log = link.choose_many("log", {"x": "X axis", "y": "Y axis"})
    view.readings = [y, x, colour, kind, log]
    view.notices += [notice for reading in view.readings for notice in reading.notices]
    plot = Plot(kind.value, x.value, y.value, by, log.value)
    view.figures["plot"] = query_figure(rows, plot, colours(catalog))
    if left_out := len(rows) - int(plots.placed(rows, plot).sum()):
        reason = "a NULL, or a value with no place on a log scale" if plot.log else "a NULL"
        return [f"the plot leaves out {count(left_out, 'row')} with {reason}"]
    return []


def _table(catalog: Catalog, form: Form) -> list[pd.DataFrame]:
    """A paper's table keeps the columns that the query chose."""
    rows = _result(catalog, form).rows.copy(deep=False)
    is_simulated = scope(catalog, _filters(form.values)).may_be_simulated(rows)
    return [for_paper(rows, (), [SIMULATED_DATA] if is_simulated else [])]


PAGE = Page(
    "query",
    "query",
    "Query",
    "Ask the runs and traces anything, in SQL",
    layout.CONTROLS,
    layout.body,
    _read,
    _view,
    _table,
    other_parameters=("sql", "page"),
    # A refusal must not be kept. The answer itself is.
    is_cached=False,
)

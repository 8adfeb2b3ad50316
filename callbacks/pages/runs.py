"""What is in the store, and can I trust it?"""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any, TypeVar

import pandas as pd

from jouletrace.api.questions import RunsQuestion
from jouletrace.api.workloads import run_columns, stored_column
from jouletrace.callbacks.cache import cached
from jouletrace.callbacks.forms import Form, Link, Reading, ignored
from jouletrace.callbacks.page import Page, View
from jouletrace.callbacks.selection import with_where_menu
from jouletrace.layouts.paper_table import for_paper
from jouletrace.layouts.runs import grid, imports
from jouletrace.layouts.runs import page as layout
from jouletrace.layouts.runs.drawer import run_drawer
from jouletrace.loaders.importing.report import read_report, report_files
from jouletrace.loaders.store.catalog import Catalog
from jouletrace.loaders.store.run_list import Condition, RunList, SortKey, filter_values
from jouletrace.models.column_filters import ColumnFilter, column_filter
from jouletrace.models.errors import UserError
from jouletrace.models.filters import FILTER_NAMES, ColumnTypes, Filters
from jouletrace.models.knobs import MODE_OF, own_knobs
from jouletrace.models.parsing import column_and_value, nearest_hint, whole
from jouletrace.models.runs import CHOICES, EXCLUSION

Value = TypeVar("Value")

_PAGE_SIZES = (50, 100, 500)
_REASONS_LISTED = 12
_REPORTS_LISTED = 10


def _remembered(catalog: Catalog, compute: Callable[..., Value], *arguments: Any) -> Value:
    return cached(catalog, (compute.__name__, arguments), lambda: compute(catalog, *arguments))


def _read_filters(catalog: Catalog, link: Link) -> Iterator[Reading[Any]]:
    """Each menu offers what the campaigns and workloads chosen above it have."""

    def parse_where(text: str) -> tuple[str, str]:
        name, value = column_and_value(text)
        return stored_column(catalog, name), value

    scope, knobs = Filters(), own_knobs(catalog.columns())
    for names in (FILTER_NAMES[:1], FILTER_NAMES[1:2], FILTER_NAMES[2:]):
        options = _remembered(catalog, filter_values, scope, (*names, *knobs))
        readings = [link.choose_many(name, options[name]) for name in names]
        scope = scope.replace(**{reading.name: reading.value for reading in readings})
        yield from readings
    offered = [(name, value) for name in knobs for value in options[name]]
    yield with_where_menu(link.many("where", parse_where), offered)


def _read_columns(columns: ColumnTypes, link: Link) -> Iterator[Reading[Any]]:
    def no_such_column(name: str) -> ValueError:
        return ValueError(f"runs have no such column{nearest_hint(name, columns)}")

    def parse_filter(text: str) -> ColumnFilter:
        # A user's own column may have a colon in its name.
        name = max((n for n in columns if text.startswith(f"{n}:")), key=len, default=None)
        if name is None and ":" not in text:
            raise ValueError("expected COLUMN:TEST, such as energy_j:100..200")
        if name is None:
            raise no_such_column(text.partition(":")[0])
        return column_filter(name, text[len(name) + 1 :], columns[name])

    def parse_sort(text: str) -> SortKey:
        name = text if text in columns else text.removeprefix("-")
        if name not in columns:
            raise no_such_column(name)
        return SortKey(name, name != text)

    # A column has one box to show its filter in, and one place in the order.
    given, tests = link.many("filter", parse_filter), dict[str, ColumnFilter]()
    reason = "a column takes one filter; write a range as 100..200"
    repeated = [
        ignored("filter", f"{test.column}:{test.text}", reason)
        for test in given.value
        if tests.setdefault(test.column, test) != test
    ]
    yield replace(given, value=tuple(tests.values()), notices=[*given.notices, *repeated])
    order = link.many("sort", parse_sort)
    yield replace(order, value=tuple({key.column: key for key in order.value}.values()))
    usual = (*grid.USUAL_COLUMNS, *own_knobs(columns))
    yield link.choose_many("column", {n: grid.heading(n) for n in columns if n not in usual})


def _read(catalog: Catalog, link: Link) -> Iterator[Reading[Any]]:
    yield from _read_columns(catalog.columns(), link)
    yield from _read_filters(catalog, link)
    yield link.choose_many("status", CHOICES["status"])
    yield from map(link.switch, ("has_trace", "cut_short"))
    yield link.choose("rows", _PAGE_SIZES, _PAGE_SIZES[1])
    yield link.one("run", str, None)


def _condition(form: Form) -> Condition:
    filters = RunsQuestion.of(form.values).filters
    return Condition(filters, form["status"], form["has_trace"], form["filter"], form["cut_short"])


def _shown_columns(form: Form, columns: ColumnTypes, is_mixed: bool) -> list[str]:
    """Where simulated runs are mixed with measured ones, each row says which it is."""
    added = [*form["column"], *(each.column for each in (*form["filter"], *form["sort"]))]
    is_about_trust = bool(form["status"]) and "ok" not in form["status"]
    added = ["origin", *added] if is_mixed else added
    return grid.column_order(own_knobs(columns), added, is_about_trust)


def _view(catalog: Catalog, form: Form) -> View:
    columns, condition, rows = catalog.columns(), _condition(form), form["rows"]
    listing = RunList(catalog, condition, form["sort"])
    counts, reasons = cached(
        catalog, condition, lambda: (listing.counts(), listing.reasons(_REASONS_LISTED))
    )
    pages = max(1, math.ceil(counts["runs"] / rows))
    page = form.link.one("page", whole(1, pages), 1)
    names = _shown_columns(form, columns, 0 < counts["simulated"] < counts["runs"])
    runs = listing.page(
        [*names, *MODE_OF.values(), *({EXCLUSION} & columns.keys())], (page.value - 1) * rows, rows
    )
    view = _imports(catalog, form)
    view.notices += page.notices
    view.is_simulated = bool(counts["simulated"])
    view.facts = grid.grid_facts(
        runs,
        {name: columns[name] for name in names},
        [(key.column, key.is_descending) for key in form["sort"]],
        {test.column: test.text for test in form["filter"]},
        {
            name: text.removeprefix(f"{name}:")
            for name in names
            for text in form.link["filter"]
            if text.startswith(f"{name}:")
        },
        form.parameters,
        form.carried,
    )
    view.parts["headline"] = layout.answer(counts, len(catalog), form.parameters)
    view.parts["pager"] = layout.pager(page.value, pages, rows, counts["runs"], form.parameters)
    view.parts["reasons"] = layout.reasons_card(reasons, form.parameters)
    if form["run"] and len(found := catalog.in_order([form["run"]])):
        view.parts["drawer"] = run_drawer(
            found.to_dict("records")[0], form.parameters, form.carried
        )
    elif form["run"]:
        view.notices.append(ignored("run", form["run"], "the store has no such run"))
    return view


def _imports(catalog: Catalog, form: Form) -> View:
    """Show the list and the drawer. A URL picks a report by number, so it never names a file."""
    files = report_files(catalog.store)
    newest = form.link.one("reports_from", whole(1, len(files)), len(files))
    opened = form.link.one("report", whole(1, len(files)), 0)
    listed, view = range(newest.value, 0, -1)[:_REPORTS_LISTED], View()
    view.notices = [*newest.notices, *opened.notices]
    reports = {}
    for place in {*listed, opened.value} - {0}:
        try:
            reports[place] = read_report(files[place - 1])
        except UserError as error:
            view.notices.append(str(error))
    shown = {place: reports[place] for place in listed if place in reports}
    older = newest.value - len(listed)
    view.parts["imports"] = imports.imports_card(shown, older, len(files), form.parameters)
    if opened.value in reports:
        view.parts["drawer"] = imports.report_drawer(reports[opened.value], form.parameters)
    return view


def _table(catalog: Catalog, form: Form) -> Iterator[pd.DataFrame]:
    frames = RunList(catalog, _condition(form), form["sort"]).frames()
    return (for_paper(rows, run_columns(rows)) for rows in frames)


PAGE = Page(
    "runs",
    "runs",
    "Runs",
    "What is in the store, and can I trust it?",
    layout.CONTROLS,
    layout.body,
    _read,
    _view,
    _table,
    other_parameters=("sort", "filter", "page", "run", "report", "reports_from"),
    # An import saves its report after its runs, so the catalog's version does not cover it.
    is_cached=False,
    watch=lambda catalog: len(report_files(catalog.store)),
)

"""What is in the store, and can I trust it?"""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any, TypeVar

import pandas as pd

from jouletrace.callbacks.cache import cached
from jouletrace.callbacks.page import Page, View
from jouletrace.callbacks.query import Query
from jouletrace.layouts.runs import grid, imports
from jouletrace.layouts.runs import page as layout
from jouletrace.layouts.runs.drawer import run_drawer
from jouletrace.loaders.importing.saved_reports import read_report, report_files
from jouletrace.loaders.store.catalog import Catalog
from jouletrace.loaders.store.run_list import (
    Column,
    Condition,
    RunList,
    SortKey,
    columns_of,
    cut_short_ids,
    filter_values,
)
from jouletrace.models.column_filters import ColumnFilter, column_filter
from jouletrace.models.errors import UserError
from jouletrace.models.filters import FILTER_NAMES, MODE_OF, Filters
from jouletrace.models.parsing import nearest_hint, whole
from jouletrace.models.runs import CHOICES, is_missing, own_knobs

Value = TypeVar("Value")
Columns = dict[str, Column]

_PAGE_SIZES = (50, 100, 500)
_REASONS_LISTED = 12
_REPORTS_LISTED = 10


def _remembered(catalog: Catalog, compute: Callable[..., Value], *arguments: Any) -> Value:
    return cached(catalog, (compute.__name__, arguments), lambda: compute(catalog, *arguments))


def _read_filters(catalog: Catalog, query: Query) -> Filters:
    """Each menu offers what the campaigns and workloads chosen above it have."""
    chosen: dict[str, Any] = {}
    for names in (FILTER_NAMES[:1], FILTER_NAMES[1:2], FILTER_NAMES[2:]):
        options = _remembered(catalog, filter_values, Filters(**chosen), names)
        chosen |= {name: tuple(query.choose_many(name, options[name])) for name in names}
    return Filters(**chosen)


def _no_such_column(name: str, columns: Columns) -> ValueError:
    return ValueError(f"runs have no such column{nearest_hint(name, columns)}")


def _read(catalog: Catalog, query: Query) -> tuple[Columns, Condition, list[SortKey]]:
    columns = _remembered(catalog, columns_of)

    def parse_filter(text: str) -> ColumnFilter:
        # A user's own column may have a colon in its name.
        name = max((n for n in columns if text.startswith(f"{n}:")), key=len, default=None)
        if name is None and ":" not in text:
            raise ValueError("expected COLUMN:TEST, such as energy_j:100..200")
        if name is None:
            raise _no_such_column(text.partition(":")[0], columns)
        return column_filter(name, text[len(name) + 1 :], columns[name].is_numeric)

    def parse_sort(text: str) -> SortKey:
        name = text if text in columns else text.removeprefix("-")
        if name not in columns:
            raise _no_such_column(name, columns)
        return SortKey(name, name != text)

    # A column has one box to show its filter in, and one place in the order.
    tests: dict[str, ColumnFilter] = {}
    for test in query.many("filter", parse_filter):
        if tests.setdefault(test.column, test) != test:
            reason = "a column takes one filter; write a range as 100..200"
            query.reject("filter", f"{test.column}:{test.text}", reason)
    order = {key.column: key for key in query.many("sort", parse_sort)}
    condition = Condition(
        _read_filters(catalog, query),
        tuple(query.choose_many("status", CHOICES["status"])),
        query.switch("has_trace"),
        tuple(tests.values()),
        _remembered(catalog, cut_short_ids, Filters()) if query.switch("cut_short") else None,
    )
    return columns, condition, list(order.values())


def _shown_columns(
    query: Query, columns: Columns, condition: Condition, order: list[SortKey], is_mixed: bool
) -> list[str]:
    """Where simulated runs are mixed with measured ones, each row says which it is."""
    knobs, tested = own_knobs(columns), [test.column for test in condition.column_filters]
    others = {n: grid.heading(n) for n in columns if n not in (*grid.USUAL_COLUMNS, *knobs)}
    added = [*query.choose_many("column", others), *tested, *(key.column for key in order)]
    is_about_trust = bool(condition.statuses) and "ok" not in condition.statuses
    return grid.column_order(knobs, ["origin"] * is_mixed + added, is_about_trust)


def _view(catalog: Catalog, query: Query) -> View:
    columns, condition, order = _read(catalog, query)
    listing = RunList(catalog, columns, condition, order)
    counts, reasons = cached(
        catalog, condition, lambda: (listing.counts(), listing.reasons(_REASONS_LISTED))
    )
    rows = query.choose("rows", _PAGE_SIZES, _PAGE_SIZES[1])
    pages = max(1, math.ceil(counts["runs"] / rows))
    page = query.one("page", whole(1, pages), 1)
    is_mixed = 0 < counts["simulated"] < counts["runs"]
    names = _shown_columns(query, columns, condition, order, is_mixed)
    runs = listing.page([*names, *MODE_OF.values()], (page - 1) * rows, rows)
    facts = grid.grid_facts(
        runs,
        {name: columns[name].is_numeric for name in names},
        [(key.column, key.is_descending) for key in order],
        {test.column: test.text for test in condition.column_filters},
        query.parameters,
        query.carried,
    )
    imports_card, report_drawer = _imports(catalog, query)
    parts = {
        "headline": layout.answer(counts, len(catalog)),
        "pager": layout.pager(page, pages, rows, counts["runs"], query.parameters),
        "reasons": layout.reasons_card(reasons, query.parameters),
        "imports": imports_card,
        "drawer": _run_drawer(catalog, query) or report_drawer,
    }
    return View(parts, is_simulated=bool(counts["simulated"]), facts=facts)


def _details(catalog: Catalog, query: Query) -> View:
    """Comparing every run with its repeats is slow the first time, so the grid does not wait."""
    columns, condition, _ = _read(catalog, query)
    only = replace(condition, run_ids=_remembered(catalog, cut_short_ids, Filters()))
    runs = cached(
        catalog, ("count", only), lambda: RunList(catalog, columns, only).counts()["runs"]
    )
    return View({"cut_short": layout.cut_short_card(runs, query.parameters)})


def _imports(catalog: Catalog, query: Query) -> tuple[Any, Any]:
    """The list and the drawer. A URL picks a report by its number, so it never names a file."""
    files = report_files(catalog.store)
    newest = query.one("reports_from", whole(1, len(files)), len(files))
    opened = query.one("report", whole(1, len(files)), 0)
    listed = range(newest, 0, -1)[:_REPORTS_LISTED]
    reports = {}
    for place in {*listed, opened} - {0}:
        try:
            reports[place] = read_report(files[place - 1])
        except UserError as error:
            query.notices.append(str(error))
    shown = {place: reports[place] for place in listed if place in reports}
    return (
        imports.imports_card(shown, newest - len(listed), len(files), query.parameters),
        imports.report_drawer(reports[opened], query.parameters) if opened in reports else None,
    )


def _run_drawer(catalog: Catalog, query: Query) -> Any:
    if (run_id := query.one("run", str, None)) is None:
        return None
    found = catalog.frame("WHERE run_id = ?", [run_id]).to_dict("records")
    if not found:
        query.reject("run", run_id, "the store has no such run")
        return None
    run = found[0]
    load = () if is_missing(run["load"]) else (run["load"],)
    peers = Filters((run["campaign"],), (run["workload"],), load=load)
    is_cut_short = run_id in _remembered(catalog, cut_short_ids, peers)
    return run_drawer(run, is_cut_short, query.parameters, query.carried)


def _table(catalog: Catalog, query: Query) -> list[pd.DataFrame]:
    return [RunList(catalog, *_read(catalog, query)).frame()]


PAGE = Page(
    "runs",
    "runs",
    "Runs",
    "What is in the store, and can I trust it?",
    layout.CONTROLS,
    layout.body,
    _view,
    _table,
    _details,
    other_parameters=("sort", "filter", "page", "run", "report", "reports_from"),
    # An import saves its report after its runs, so the catalog's version does not cover it.
    is_cached=False,
)

"""The Query page's frame: the editor, its examples and schema, and the table of an answer."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import pandas as pd
from dash import html

from jouletrace.layouts.components import (
    action,
    card,
    disclosure,
    graph,
    note,
    page_steps,
    slot,
    table,
)
from jouletrace.layouts.controls import KNOB_FILTERS, Control
from jouletrace.layouts.query.figure import NULL
from jouletrace.models.labels import count, number
from jouletrace.models.metrics import CATALOGUE
from jouletrace.models.query.plot import is_numeric
from jouletrace.models.runs import is_missing

ROWS_PER_PAGE = 25
_LONGEST_CELL = 200
_ROW_OF = {
    "runs": "run, failed ones included",
    "events": "interrupt or poll of a traced run",
    "samples": "interval of one core's counters, or of one package's energy",
}

CONTROLS = (
    Control("plot", "Draw", "radio", section="Plot"),
    Control("x", "X axis", resets=("plot",)),
    Control("y", "Y axis"),
    Control("colour", "Colour", resets=("plot",), keeps_zoom=True),
    Control("log", "Log scale", "multi", "None"),
    Control("campaign", "Campaign", "multi", section="Only these runs"),
    Control("workload", "Workload", "multi"),
    Control("load", "Load", "multi"),
    Control("system", "System", "multi"),
    *KNOB_FILTERS,
)


def body() -> list[Any]:
    # assets/query.js fills it and reads it.
    attributes: dict[str, Any] = {"aria-label": "SQL query", "autoComplete": "off"}
    editor = html.Textarea(id="sql", rows=4, spellCheck="false", **attributes)
    answered: dict[str, Any] = {"data-action": "query"}
    run = html.Button("Run", title="Ctrl+Enter", className="button primary", **answered)
    state = html.Span(id="sql-state", className="note", role="status")
    tools = html.Div([run, slot("examples", "actions"), state], className="actions")
    return [
        html.Section([editor, tools], className="card editor"),
        slot("schema"),
        graph("plot", "Plot of the answer"),
        slot("rows"),
    ]


def example_links(addresses: Mapping[str, str]) -> list[Any]:
    links = [html.A(title, href=to, className="button") for title, to in addresses.items()]
    return [html.Span("or try", className="note"), *links]


def schema(tables: Mapping[str, Mapping[str, str]]) -> html.Details:
    """Takes each table's columns with their types. A click puts a column into the query."""

    def column(name: str, kind: str) -> html.Button:
        meaning = f": {CATALOGUE[name].meaning}" if name in CATALOGUE else ""
        return action(name, "column", kind + meaning, column=name)

    parts = [
        part
        for name, columns in tables.items()
        for part in (
            html.P([html.Code(name), f" has a row for each {_ROW_OF[name]}."]),
            html.Div([column(*entry) for entry in columns.items()], className="actions"),
        )
    ]
    advice = note("Point at a column for its type, and click it to put it into the query.")
    return disclosure("Tables and columns", advice, *parts, class_name="schema")


def failure(words: str) -> list[Any]:
    """DuckDB points at a mistake with a caret on the next line, so its spacing is kept."""
    return [html.H1("The query was not answered."), html.Pre(words, className="failure")]


def _cell(value: Any) -> Any:
    if is_missing(value):
        return html.Span(NULL, className="null")
    if isinstance(value, bool):
        return str(value).lower()
    words = f"{value:,}" if isinstance(value, int) else None
    words = words or (number(value, 6) if isinstance(value, float) else str(value))
    return words if len(words) <= _LONGEST_CELL else words[:_LONGEST_CELL] + "…"


def page_count(rows: pd.DataFrame) -> int:
    return max(1, -(-len(rows) // ROWS_PER_PAGE))


def rows_card(
    rows: pd.DataFrame, page: int, address: Callable[[int], str], links: Mapping[str, str]
) -> html.Section:
    """`links` holds an address for each run id that should lead somewhere."""
    shown, last = page_of(rows, page), page_count(rows)

    def cells(name: str) -> Sequence[Any]:
        values = shown[name].tolist()
        if name != "run_id":
            return list(map(_cell, values))
        return [html.A(_cell(v), href=links[v]) if v in links else _cell(v) for v in values]

    numeric = [at for at, name in enumerate(rows) if is_numeric(rows[name])]
    headings = [html.Code(name) for name in rows]
    grid = table(headings, zip(*map(cells, rows), strict=True), numeric)
    if last == 1:
        return card(count(len(rows), "row"), grid, class_name="answer")
    steps = html.Div(page_steps(page, last, address), className="actions")
    title = f"{count(len(rows), 'row')}, page {page:,} of {last:,}"
    return card(title, steps, grid, class_name="answer")


def page_of(rows: pd.DataFrame, page: int) -> pd.DataFrame:
    return rows.iloc[(page - 1) * ROWS_PER_PAGE : page * ROWS_PER_PAGE]

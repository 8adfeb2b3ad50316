"""The Runs page's controls, its answer, its pager and the reasons behind its marks."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from dash import html

from jouletrace.layouts.components import (
    action,
    disclosure,
    headline,
    link_button,
    note,
    page_steps,
    slot,
    table,
)
from jouletrace.layouts.controls import FILTERS, ON, Control
from jouletrace.layouts.links import Parameters, href
from jouletrace.layouts.runs.grid import grid
from jouletrace.models.labels import count

_NARROWING = (
    *FILTERS,
    Control("status", "Status", "multi", section="Trust"),
    Control("has_trace", "Only runs with a trace", "switch"),
    Control("cut_short", "Only runs that may be cut short", "switch"),
)
_VERBS = {
    "exclude": "Copy command to exclude",
    "clear": "… to count again",
    "set": "… to relabel",
    "copy": "… to share",
}
CONTROLS = (
    # Several campaigns and workloads can be listed at once, and fewer runs may have fewer pages.
    *(
        replace(c, kind="multi" if c.kind == "select" else c.kind, resets=(*c.resets, "page"))
        for c in _NARROWING
    ),
    Control("column", "More columns", "multi", "None", section="View"),
    Control("rows", "Rows on a page", "radio", resets=("page",)),
)


def body() -> list[Any]:
    listing = html.Div([grid(), _commands(), slot("pager", "pager")], className="card runs")
    return [listing, slot("reasons"), slot("imports"), slot("drawer")]


def _commands() -> html.Div:
    """The server only reads, so assets/runs.js offers a command for the ticked runs."""
    return html.Div(
        [
            html.Strong(className="ticked"),
            *(action(label, "runCommand", verb=verb) for verb, label in _VERBS.items()),
            html.Code(className="command"),
            note("Run it where the store is, adding --store if needed. This page changes nothing."),
        ],
        className="run-commands",
    )


def answer(counts: Mapping[str, int], stored: int, parameters: Parameters) -> list[Any]:
    if not counts["runs"]:
        found = headline(["None of the store's ", count(stored, "run"), " passes these filters."])
        return [*found, html.Div(link_button("Show all runs", href("runs")), className="actions")]
    of_all = f" of {stored:,}" if counts["runs"] < stored else ""
    pieces = ["", count(counts["runs"], "run"), f"{of_all}: {counts['ok']:,} ok"]
    counts = {**counts, "failed": counts["failed"] - counts["excluded"]}
    for status in ("suspect", "failed", "excluded"):
        if counts[status]:
            pieces[-1] += ", "
            pieces += [f"{counts[status]:,} {status}", ""]
    pieces[-1] += "."
    remarks = [f"{counts['simulated']:,} simulated"] if counts["simulated"] else []
    if counts["suspect"]:
        remarks.append("Suspect runs count, and plots mark them")
    if counts["failed"] or counts["excluded"]:
        remarks.append("Failed and excluded runs are in no answer")
    traced = {0: "None has", 1: "One has"}.get(counts["traced"], f"{counts['traced']:,} have")
    return [*headline(pieces, [*remarks, f"{traced} a trace"]), _shortcuts(counts, parameters)]


def _shortcuts(counts: Mapping[str, int], parameters: Parameters) -> Any:
    """Offer each kind of run that is among these, and is not all of them."""
    kinds = {
        "Only good runs": (counts["ok"], {"status": "ok"}),
        "Why suspect?": (counts["suspect"], {"status": "suspect"}),
        "Why failed?": (counts["failed"] + counts["excluded"], {"status": "failed"}),
        "Runs with a trace": (counts["traced"], {"has_trace": ON}),
    }
    links = [
        link_button(label, href("runs", parameters, **only, page=(), run=()))
        for label, (runs, only) in kinds.items()
        if 0 < runs < counts["runs"]
    ]
    return html.Div(links, className="actions") if links else None


def pager(page: int, pages: int, rows: int, runs: int, parameters: Parameters) -> list[Any]:
    hint = "Click a heading to sort. Filter by a word, a number or a range, such as 100..200."
    where = f"{(page - 1) * rows + 1:,}–{min(page * rows, runs):,} of {runs:,}" if runs else ""
    steps = page_steps(
        page, pages, lambda n: href("runs", parameters, page=str(n) if n > 1 else ())
    )
    return [note(hint), html.Nav([html.Span(where), *steps], className="tools")]


def status_mark(status: str) -> html.Span:
    return html.Span(status, className=f"status {status}")


def reasons_card(reasons: Sequence[Mapping[str, Any]], parameters: Parameters) -> Any:
    kept = [text for text in parameters.get("filter", ()) if not text.startswith("notes:")]

    def row(found: Mapping[str, Any]) -> list[Any]:
        words = shared = found["reason"]
        if found["wordings"] > 1:
            shared = max(re.split(r"\b[0-9][0-9,.]*", words), key=len).strip()
            words += ", and the like"
        only = {"status": found["status"], "filter": [*kept, f"notes:{shared}"]}
        address = href("runs", parameters, **only, page=(), run=())
        return [status_mark(found["status"]), f"{found['runs']:,}", html.A(words, href=address)]

    rows = table(["Status", "Runs", "Reason"], map(row, reasons), (1,))
    title = "Why runs are marked, and what their import changed"
    return disclosure(title, rows, class_name="reasons") if reasons else None

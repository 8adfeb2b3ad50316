"""What each import added, and what it could not read."""

from collections.abc import Mapping
from datetime import UTC, datetime
from itertools import groupby
from typing import Any

from dash import html

from jouletrace.layouts.components import caution, disclosure, drawer, link_button, note, table
from jouletrace.layouts.links import Parameters, href
from jouletrace.layouts.runs.drawer import closed
from jouletrace.models.labels import count

Report = Mapping[str, Any]

_COUNTS = {
    "added": "Added",
    "replaced": "Replaced",
    "already_present": "Already present",
    "with_trace": "With a trace",
    "suspect": "Suspect",
    "failed": "Failed",
}
_PATHS_LISTED = 2
_PROBLEMS_LISTED = 500


def _when(report: Report) -> str:
    return f"{datetime.fromtimestamp(report['started_unix_s'], UTC):%Y-%m-%d %H:%M} UTC"


def _not_understood(report: Report) -> int:
    return sum(problem["count"] for problem in report["problems"])


def imports_card(
    reports: Mapping[int, Report], older_from: int, total: int, parameters: Parameters
) -> Any:
    """Reports are numbered from 1, the oldest. `older_from` is 0 if none is older than these."""

    def row(place: int, report: Report) -> list[Any]:
        paths, unread = report["paths"], _not_understood(report)
        more = len(paths) - _PATHS_LISTED
        return [
            html.A(_when(report), href=href("runs", parameters, report=str(place), run=())),
            ", ".join(paths[:_PATHS_LISTED]) + (f" and {more:,} more" if more > 0 else ""),
            *(f"{report[name]:,}" for name in _COUNTS),
            caution(f"{unread:,}") if unread else "0",
        ]

    def step(label: str, start: str | tuple[()]) -> Any:
        return link_button(label, href("runs", parameters, reports_from=start))

    if not total:
        return None
    steps = [step("Newest", ())] if "reports_from" in parameters else []
    if older_from:
        steps.append(step("Older ›", str(older_from)))
    headings = ["Report", "Paths", *_COUNTS.values(), "Not understood"]
    rows = table(headings, [row(*item) for item in reports.items()], range(2, len(headings)))
    title = f"{count(total, 'import')} into this store"
    if unread := sum(map(_not_understood, reports.values())):
        title += f": {unread:,} {'lines or files' if unread > 1 else 'line or file'} not understood"
    return disclosure(title, rows, html.Div(steps, className="actions"), class_name="imports")


def report_drawer(report: Report, parameters: Parameters) -> html.Aside:
    fruitless, mark = set(report["fruitless_paths"]), caution(" Nothing in it was imported.")
    paths = [
        html.Li([html.Code(path), mark if path in fruitless else None])
        for path in report["paths"][:_PROBLEMS_LISTED]
    ]
    counted = _COUNTS | ({"removed": "Removed"} if report["removed"] else {})
    counts = [[label, f"{report[name]:,}"] for name, label in counted.items()]
    return drawer(
        f"Import of {_when(report)}",
        closed(parameters),
        table(["Runs", "Count"], counts, (1,)),
        html.H4(count(len(report["paths"]), "path")),
        html.Ul(paths),
        *_problems(report),
        *_cautions(report),
        *_columns(report),
    )


def _cautions(report: Report) -> list[Any]:
    listed = report["cautions"][:_PROBLEMS_LISTED]
    parts = [
        html.Div([html.Code(each["file"]), note(each["cause"])], className="problems")
        for each in listed
    ]
    return [html.H4(count(len(report["cautions"]), "caution")), *parts] if parts else []


def _columns(report: Report) -> list[Any]:
    parts: list[Any] = []
    for file, columns in groupby(report["columns"][:_PROBLEMS_LISTED], lambda each: each["file"]):
        rows = [[each["column"], each["field"], each["how"]] for each in columns]
        parts += [html.Code(file), table(["Column", "Stored as", "Read"], rows)]
    return [html.H4("How each column was read"), *parts] if parts else []


def _problems(report: Report) -> list[Any]:
    if not report["problems"]:
        return [html.H4("Everything was understood.")]
    listed, rest = report["problems"][:_PROBLEMS_LISTED], report["problems"][_PROBLEMS_LISTED:]
    parts: list[Any] = [html.H4(f"Not understood: {_not_understood(report):,}")]
    for file, problems in groupby(listed, key=lambda problem: problem["file"]):
        lines = [
            note(f"Line {p['line']}: {p['cause']}" if p["line"] else p["cause"]) for p in problems
        ]
        parts.append(html.Div([html.Code(file), *lines], className="problems"))
    if rest:
        more = sum(problem["count"] for problem in rest)
        parts.append(note(f"{more:,} more are in this report's file, in the store's imports/."))
    return parts

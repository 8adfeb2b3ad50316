"""Everything that the store knows about one run."""

from typing import Any

from dash import html

from jouletrace.layouts.components import drawer, note, table
from jouletrace.layouts.latency import percentiles_plot
from jouletrace.layouts.links import Parameters, href, why_href
from jouletrace.layouts.runs.grid import cell_text
from jouletrace.layouts.runs.page import status_mark
from jouletrace.models.labels import run_label
from jouletrace.models.metrics import metric
from jouletrace.models.quality import NOTE_SEPARATOR
from jouletrace.models.runs import EXCLUSION, TEXT_FIELDS, Run, is_missing, setting_fields


def closed(parameters: Parameters) -> str:
    return href("runs", parameters, run=(), report=())


def run_drawer(run: Run, parameters: Parameters, carried: Parameters) -> html.Aside:
    reasons = [] if is_missing(run["notes"]) else run["notes"].split(NOTE_SEPARATOR)
    about: list[list[Any]] = [
        ["Status", [status_mark(cell_text(run, "status")), *map(note, reasons)]],
        ["Run", html.Code(run["run_id"])],
        ["Campaign", run["campaign"]],
        ["Repeat", cell_text(run, "repeat")],
        ["Origin", cell_text(run, "origin")],
        ["Source", cell_text(run, "source")],
    ]
    skipped = {*TEXT_FIELDS, *setting_fields(run), "repeat", "has_trace", EXCLUSION}
    measured = [
        [html.Span(metric(name).title, title=metric(name).meaning), cell_text(run, name, 6)]
        for name, value in run.items()
        if name not in skipped and not is_missing(value)
    ]
    return drawer(
        run_label(run),
        closed(parameters),
        html.Div(_links(run, carried), className="actions"),
        html.Dl([part for name, value in about for part in (html.Dt(name), html.Dd(value))]),
        *percentiles_plot([run]),
        table(["Measure", "Value"], measured, (1,)),
    )


def _links(run: Run, carried: Parameters) -> list[html.A]:
    links = []
    if run["has_trace"]:
        address = href("timeline", carried, run=run["run_id"])
        links.append(html.A("Open the timeline", href=address, className="button primary"))
    if run["status"] != "failed" and not (
        is_missing(run["energy_j"]) and is_missing(run["power_w"])
    ):
        sweep = {"campaign": run["campaign"], "workload": run["workload"]}
        address = href("", None, **sweep, point=run["run_id"])
        links.append(html.A("Show among the fronts", href=address, className="button"))
        links.append(html.A("Why?", href=why_href(run["run_id"]), className="button"))
    return links

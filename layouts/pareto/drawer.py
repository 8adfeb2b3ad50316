"""The runs behind a clicked point, and the way to their traces."""

from typing import Any

import pandas as pd
from dash import html

from jouletrace.layouts.components import caution, drawer, link_button, note, table
from jouletrace.layouts.latency import percentiles_plot
from jouletrace.layouts.links import Parameters, href, why_href
from jouletrace.layouts.nearest_traces import trace_suggestions
from jouletrace.models.goals import Ranking
from jouletrace.models.labels import count, number, run_label
from jouletrace.models.metrics import metric
from jouletrace.models.pareto.points import Pareto, point_ids
from jouletrace.models.runs import Run, is_missing

_MOST_ROWS = 100


def point_drawer(
    pareto: Pareto,
    runs: pd.DataFrame,
    nearest: pd.DataFrame,
    parameters: Parameters,
    carried: Parameters,
) -> html.Aside:
    records = runs.head(_MOST_ROWS).to_dict("records")
    names = pareto.goal.metrics
    headings = ["Repeat", *(metric(name).title for name in names), "Run"]
    rows = [
        [number(run["repeat"]), *(number(run[name], 5) for name in names), _about(run)]
        for run in records
    ]
    shown = f", the first {_MOST_ROWS} shown" if len(runs) > _MOST_ROWS else ""
    traced = runs[runs.has_trace].head(_MOST_ROWS).to_dict("records")
    ways = _own(traced, carried) if traced else trace_suggestions(nearest, records[0], carried)
    return drawer(
        run_label(records[0]),
        href("", parameters, point=()),
        html.Div(_why(pareto, records[0], carried), className="actions"),
        *(ways if traced else []),
        html.H4(count(len(runs), "run") + shown),
        table(headings, rows, range(len(names) + 1)),
        # Other settings' traces matter less than this one's runs.
        *([] if traced else ways),
        *percentiles_plot(records),
    )


def _why(pareto: Pareto, run: Run, carried: Parameters) -> Any:
    """Set the run against this view's baseline. With none, the page takes the best setting."""
    points, against = pareto.baseline.points, None
    if len(points := points[points.load.isin([run["load"]])]):
        best = Ranking(points, pareto.goal).positions[0]
        against = (
            None if points.setting.iloc[best] == run["setting"] else point_ids(points).iloc[best]
        )
    address = why_href(run["run_id"], carried, against, pareto.hidden_runs > 0)
    return link_button(f"Why does it differ from the {'baseline' if against else 'best'}?", address)


def _about(run: Run) -> list[Any]:
    reasons = [] if is_missing(run["notes"]) else [run["notes"]]
    if not is_missing(run.get("scaled_from_requests")):
        reasons.append(f"scaled from {number(run['scaled_from_requests'])} requests")
    source = "" if is_missing(run["source"]) else run["source"]
    return [html.Code(run["run_id"]), note(source), caution("; ".join(reasons))]


def _own(traced: list[Run], carried: Parameters) -> list[Any]:
    def link(run: Run) -> html.A:
        which = f" of repeat {number(run['repeat'])}" if len(traced) > 1 else ""
        address = href("timeline", carried, run=run["run_id"])
        return html.A(f"Open the timeline{which}", href=address, className="button primary")

    return [html.Div([link(run) for run in traced], className="actions")]

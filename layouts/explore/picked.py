"""A selection: its marks on the figure, and the drawer that lists its runs."""

from typing import Any

import numpy as np
import pandas as pd
from dash import html

from jouletrace.layouts.components import caution, drawer, note, swatch, table
from jouletrace.layouts.explore.parallel import paths
from jouletrace.layouts.figures import Trace, numbers, on_panel
from jouletrace.layouts.links import Parameters, href, why_href
from jouletrace.layouts.nearest_traces import trace_suggestions
from jouletrace.layouts.theme import INK, translucent
from jouletrace.models.explore.fields import field, short
from jouletrace.models.explore.heatmap import HeatMap
from jouletrace.models.explore.parallel import Parallel, ParallelPanel
from jouletrace.models.explore.picking import MOST_ON_TIMELINE, Outline, listed_metrics
from jouletrace.models.explore.plot import Plot
from jouletrace.models.labels import NOT_MEASURED, count, number, setting_label
from jouletrace.models.runs import Run, is_missing

_MOST_ROWS = 100
_MOST_RINGS = 300
_PICKED = "#e6194b"


def marks(plot: Plot, points: pd.DataFrame, outline: Outline | None) -> list[Trace]:
    """Rings in every panel that shows the picked points. Printing leaves them out."""
    common = {"type": "scatter", "meta": "screen", "hoverinfo": "skip", "showlegend": False}
    traces, is_cell = [], isinstance(plot, HeatMap)
    if outline:
        xs, ys = np.vstack([outline.corners, outline.corners[:1]]).T
        style: Trace = {"mode": "lines", "fill": "toself", "fillcolor": translucent(INK, 0.05)}
        line = {"color": INK, "width": 1.2, "dash": "dot"}
        path = {"x": numbers(xs), "y": numbers(ys), "line": line}
        traces.append(common | style | path | on_panel(outline.panel))
    for at, panel in enumerate(plot.panels):
        is_picked = panel.points.setting.isin(points.setting).to_numpy()
        if isinstance(panel, ParallelPanel):
            style = {"line": {"color": _PICKED, "width": 2 if is_picked.sum() < 10 else 1}}
            traces.append(paths(panel, is_picked) | common | style | on_panel(at))
        elif 0 < is_picked.sum() <= _MOST_RINGS and not (is_cell and outline):
            ring = {"symbol": "square-open" if is_cell else "circle-open", "color": INK}
            ring_px = {"size": 26 if is_cell else 16, "line": {"width": 1}}
            places = {"x": numbers(panel.xs[is_picked]), "y": numbers(panel.ys[is_picked])}
            style = {"mode": "markers", "marker": ring | ring_px}
            traces.append(common | places | on_panel(at) | style)
    return traces


def runs_drawer(
    plot: Plot,
    runs: pd.DataFrame,
    ticked: list[str],
    nearest_traces: pd.DataFrame,
    colours: dict[str, str],
    links: tuple[Parameters, Parameters],
) -> html.Aside:
    """`links` holds this view's parameters, and those that carry to other pages."""
    parameters, carried = links
    closed = href("explore", parameters, select=(), point=(), open=())
    title = f"{count(len(runs), 'run')} selected"
    # Panels that stand one above the other can make room for it.
    kind = "picked beside" if isinstance(plot, Parallel) else "picked"
    if not len(runs):
        return drawer(title, closed, note("No point lies within the outline."), class_name=kind)
    # Ticked runs are always listed, so that they can be unticked.
    is_listed = (np.arange(len(runs)) < _MOST_ROWS) | runs.run_id.isin(ticked)
    records, measured = runs[is_listed].to_dict("records"), listed_metrics(plot)
    rows = [
        [
            _tick(run, ticked, parameters),
            _about(run, colours, plot.scope.workload.load_label(run["load"]), carried),
            *(_cell(run[name]) for name in measured),
        ]
        for run in records
    ]
    parts: list[Any] = []
    if runs.has_trace.any():
        parts += _timeline_button(ticked, runs.has_trace.sum(), carried)
    headings = ["", "Run", *(field(name).title for name in measured)]
    listing: list[Any] = [table(headings, rows, range(2, len(headings)))]
    if len(records) < len(runs):
        listing.append(note(f"These are the first {len(records)}. Select fewer to see the rest."))
    if not runs.has_trace.any():
        others = trace_suggestions(nearest_traces, records[0], carried)
        summary = html.Summary("None has a trace. Show the nearest runs that do")
        parts.append(html.Details([summary, *others[-1:]]))
    return drawer(title, closed, *parts, *listing, class_name=kind)


def _cell(value: Any) -> str:
    if is_missing(value):
        return NOT_MEASURED
    return short(value, 4) if abs(value) >= 1e6 else number(value)


def _about(run: Run, colours: dict[str, str], load: str, carried: Parameters) -> list[Any]:
    reasons = [run["notes"]] if run["status"] == "suspect" and not is_missing(run["notes"]) else []
    source = None if is_missing(run["source"]) else run["source"]
    return [
        swatch(run["system"], colours[run["system"]]),
        f" {load} ",
        html.A("Why?", href=why_href(run["run_id"], carried)),
        note([setting_label(run), html.Br(), html.Code(run["run_id"], title=source)]),
        caution("; ".join(reasons)),
    ]


def _tick(run: Run, ticked: list[str], parameters: Parameters) -> Any:
    if not run["has_trace"]:
        return ""
    run_id, is_ticked = run["run_id"], run["run_id"] in ticked
    # A tick beyond the limit pushes the oldest out.
    changed = [other for other in ticked if other != run_id] if is_ticked else [*ticked, run_id]
    address = href("explore", parameters, open=changed[-MOST_ON_TIMELINE:] or "none")
    state: dict[str, Any] = {"aria-checked": str(is_ticked).lower(), "aria-label": f"Open {run_id}"}
    return html.A(href=address, className="tick", role="checkbox", **state)


def _timeline_button(ticked: list[str], traced: int, carried: Parameters) -> list[Any]:
    advice = note(f"{traced:,} with a trace. Tick up to {MOST_ON_TIMELINE} to compare.")
    if not ticked:
        return [advice]
    words = f"Open {count(len(ticked), 'run')} on the timeline"
    link = html.A(words, href=href("timeline", carried, run=ticked), className="button primary")
    return [html.Div([link, advice], className="actions")]

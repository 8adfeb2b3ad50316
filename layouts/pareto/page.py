"""The front page's controls, and where its parts go."""

from typing import Any

from dash import html

from jouletrace.layouts.components import graph, note, slot
from jouletrace.layouts.controls import AS_KNOB, FILTERS, GOAL, HIDE_SUSPECT, Control
from jouletrace.layouts.links import Parameters, href
from jouletrace.models.labels import plain
from jouletrace.models.pareto.best import Panel

CONTROLS = (
    *FILTERS,
    AS_KNOB,
    *GOAL,
    Control("baseline", "Compare with", keeps_zoom=True),
    Control("per", "Points are", "radio", section="View", keeps_zoom=True),
    Control("size", "Size", keeps_zoom=True, narrow=True),
    Control("shade", "Shade", keeps_zoom=True, narrow=True),
    Control("loop", "Plot against", "radio"),
    HIDE_SUSPECT,
    Control("predicted", "Overlay predicted fronts", "switch", keeps_zoom=True),
    Control("log", "Log axes", "switch"),
)


def body() -> list[Any]:
    plot = graph("fronts", slot("caption", "caption"), below=slot("key", "key"))
    beside = [slot("drawer", "chosen"), slot("loads", "loads")]
    return [html.Div([plot, *beside], className="fronts"), slot("best", "best", "late")]


def caption(workload: str, panel: Panel) -> html.P:
    title = workload if panel.load is None else f"{workload} at {panel.title}"
    return note([html.B(title), " Click a point for its runs. Drag to zoom."])


def footnote(answer: str, panel: Panel, has_others: bool, parameters: Parameters) -> html.P:
    """Give what stands under the key: the answer, unless the headline is that already."""
    words: list[Any] = [answer]
    if has_others and panel.load is not None:
        alone = href("", parameters, load=plain(panel.load), focus=(), zoom=())
        link = html.A("keep only this one", href=alone)
        words += [" Saved figures and tables hold every load, unless you ", link, "."]
    return note(words)

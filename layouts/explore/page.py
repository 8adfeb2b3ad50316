"""The Explore page's controls, its toolbar and its menu of presets."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from dash import html

from jouletrace.layouts.components import graph, note, slot
from jouletrace.layouts.controls import AS_KNOB, FILTERS, GOAL, HIDE_SUSPECT, Control
from jouletrace.layouts.links import Parameters, href
from jouletrace.models.explore.presets import Preset

DRAGS = {"rotate": "Rotate", "box": "Box", "lasso": "Lasso", "zoom": "Zoom"}
SELECTION = ("select", "point", "open")

_FIELDS = ("x", "y", "metric", "variance_of", "z", "size", "colour", "facet", "versus")
_OF_ONE_PLOT = (*_FIELDS, "log", "lines", "best", "same_axes", "turn", "tilt", "drag", "per")
_MOVING = (
    Control("plot", "Plot", "radio", resets=_OF_ONE_PLOT),
    Control("metric", "Metric", "multi"),
    Control("variance_of", "Variance of"),
    Control("x", "X axis"),
    Control("y", "Y axis"),
    Control("z", "Third axis", optional=True, resets=("drag", "turn", "tilt")),
    Control("turn", "Turn (°)", "field", narrow=True),
    Control("tilt", "Tilt (°)", "field", narrow=True),
    Control("versus", "Divide by", optional=True),
    Control("lines", "Lines through"),
    Control("colour", "Colour by", keeps_zoom=True, resets=("best",)),
    Control("size", "Size by", keeps_zoom=True),
    Control("facet", "A panel for each"),
    *(
        replace(control, resets=(*control.resets, "versus", "focus")) if control.resets else control
        for control in FILTERS
    ),
    AS_KNOB,
    *GOAL,
    Control("per", "A dot for each of the", "radio", section="View", keeps_zoom=True),
    Control("log", "Log scale", "multi", "None"),
    Control("best", "The best cell is the", "radio", keeps_zoom=True),
    Control("hide_violators", "Hide points over the SLA", "switch"),
    HIDE_SUSPECT,
    Control("same_axes", "Same axes in all panels", "switch"),
)
# An outline is a place on the axes, so it lasts as long as a zoom does.
CONTROLS = tuple(
    control if control.keeps_zoom else replace(control, resets=(*control.resets, *SELECTION))
    for control in _MOVING
)


def body() -> list[Any]:
    toolbar = html.Div([slot("presets"), slot("loads"), slot("drags")], className="toolbar")
    return [graph("explore", toolbar, "fill explore"), slot("method"), slot("drawer")]


def _row_of_choices(links: Mapping[str, str], chosen: str, class_name: str) -> html.Span:
    """Takes each choice's address, by its label."""

    def link(label: str) -> html.A:
        state: dict[str, Any] = {"aria-current": str(label == chosen).lower()}
        return html.A(label, href=links[label], **state)

    return html.Span(list(map(link, links)), className=f"choices {class_name}")


def load_choices(labels: Mapping[str, str], chosen: str, parameters: Parameters) -> list[Any]:
    """Takes the label of each value of `focus`."""
    cleared = dict.fromkeys([*SELECTION, "zoom"], ())
    links = {labels[text]: href("explore", parameters, focus=text, **cleared) for text in labels}
    return [note("Load"), _row_of_choices(links, labels[chosen], "focus")]


def drag_choices(drags: list[str], chosen: str, parameters: Parameters) -> list[Any]:
    links = {DRAGS[name]: href("explore", parameters, drag=name) for name in drags}
    return [
        note("Click a point for its runs, or drag to"),
        _row_of_choices(links, DRAGS[chosen], "drags"),
    ]


def preset_menu(links: Sequence[tuple[Preset, Parameters | None]], shown: Preset | None) -> Any:
    def item(preset: Preset, parameters: Parameters | None) -> html.Li:
        words = [html.B(preset.name), html.Span(preset.title)]
        if parameters is None:
            return html.Li(html.Span([*words, html.Small("not in this store")]))
        where = html.Small("" if preset.path else "Fronts page")
        return html.Li(html.A([*words, where], href=href(preset.path, parameters)))

    source: list[Any] = ["After Dong et al., “Slowing Down for Performance and Energy”."]
    if any(parameters is None for _, parameters in links):
        source += [" ", html.Code("jouletrace fetch-study"), " downloads its data."]
    label = f"Preset: {shown.name}" if shown else "Presets"
    menu = html.Div([html.Ul([item(*link) for link in links]), note(source)])
    return html.Details([html.Summary(label, className="button"), menu], className="presets")

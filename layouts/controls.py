"""The filter panel's controls. Each stands for the URL parameter of its name."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

from dash import dcc, html

from jouletrace.layouts.glossary import term_attributes, terms_in
from jouletrace.models.knobs import KNOB_NAMES, KNOBS

Kind = Literal["select", "multi", "radio", "switch", "field", "slider"]
MENU_KINDS = ("select", "multi", "radio", "switch")
ON = "true"


@dataclass(frozen=True)
class Control:
    name: str
    label: str
    kind: Kind = "select"
    placeholder: str = ""
    # A heading to put above it.
    section: str = ""
    # Parameters that mean nothing once this one changes.
    resets: tuple[str, ...] = ()
    keeps_zoom: bool = False
    # Parameters whose default would change with this one, so that what they show is written out.
    pins: tuple[str, ...] = ()
    # A select that may be emptied.
    optional: bool = False
    # Half as wide, to stand beside the next.
    narrow: bool = False
    # A slider's least value, greatest value and step.
    span: tuple[float, float, float] = (0, 1, 0.1)


def _widget(control: Control) -> Any:
    menu, entry = {"menu": control.name}, {"entry": control.name}
    if control.kind == "field":
        return dcc.Input(
            id=entry, type="text", value="", debounce=True, placeholder=control.placeholder
        )
    if control.kind == "slider":
        least, most, step = control.span
        return dcc.Slider(least, most, step, id=entry, marks=None)
    if control.kind == "radio":
        return dcc.RadioItems(id=menu, options=[], inline=True, className="segmented")
    if control.kind == "switch":
        return dcc.Checklist(id=menu, options=[], value=[])
    return dcc.Dropdown(
        id=menu,
        options=[],
        multi=control.kind == "multi",
        clearable=control.kind == "multi" or control.optional,
        placeholder=control.placeholder or ("All" if control.kind == "multi" else "None"),
        maxHeight=340,
    )


def control_row(control: Control) -> list[html.Div | html.H2]:
    label_id = f"label-{control.name}"
    attributes: dict[str, Any] = {"aria-labelledby": label_id, "data-control": control.name}
    explained = next((term_attributes(term) for term, _ in terms_in(control.label)), {})
    row = html.Div(
        [html.Span(control.label, id=label_id, className="label", **explained), _widget(control)],
        id={"control": control.name},
        className=f"control {control.kind} narrow" if control.narrow else f"control {control.kind}",
        role="group",
        **attributes,
    )
    return [html.H2(control.section), row] if control.section else [row]


def widget_value(control: Control, texts: Sequence[str]) -> Any:
    if control.kind in ("multi", "switch"):
        return texts
    if control.kind == "slider":
        return float(texts[0]) if texts else None
    if control.kind == "field":
        return ", ".join(texts)
    return texts[0] if texts else None


_BELOW_WORKLOAD = (
    *("load", "system", *KNOB_NAMES, "where", "knob", "cost", "sla"),
    *("baseline", "point", "focus", "loop"),
)
CAMPAIGN = Control("campaign", "Campaign", section="Data", resets=("workload", *_BELOW_WORKLOAD))
WORKLOAD = Control("workload", "Workload", resets=_BELOW_WORKLOAD)
WHERE = Control("where", "Other knobs and columns", "multi")
AS_KNOB = Control("knob", "Keep runs apart by", "multi", "Only the knobs")
SLA = Control("sla_us", "SLA: p99 (µs)", "field", "500, or off")
GOAL = (
    Control("cost", "Minimise", section="Goal"),
    SLA,
    Control("sla", "Other bounds", "field", "such as p99.9_us<=800", pins=("sla_us",)),
)
HIDE_SUSPECT = Control("hide_suspect", "Hide suspect runs", "switch", keeps_zoom=True)
KNOB_FILTERS = (
    *(Control(knob.name, knob.heading, "multi", narrow=bool(knob.abbreviation)) for knob in KNOBS),
    WHERE,
)
FILTERS = (
    CAMPAIGN,
    WORKLOAD,
    Control("load", "Load", "multi"),
    Control("system", "System", "multi"),
    *KNOB_FILTERS,
)

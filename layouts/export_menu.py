"""The Export menu: how saved figures look, and tables for a paper. assets/exports.js works it."""

from typing import Any

from dash import html

from jouletrace.layouts.components import action, note
from jouletrace.layouts.printing import WIDTHS_IN
from jouletrace.layouts.static import as_one_component, element

_SWITCHES = {
    "fronts_only": "Fronts only, without the points behind them",
    "shared_axes": "The same axes in every panel",
    "panel_labels": "Label the panels (a), (b), …",
}


def export_button() -> Any:
    attributes = {"className": "button", "popovertarget": "export-menu"}
    return element("button", "Export…", **attributes)


def export_menu() -> Any:
    sizes = [
        html.Option(f"{name.capitalize()}, {inches:g} in", value=name)
        for name, inches in WIDTHS_IN.items()
    ]
    switches = [
        element("label", [element("input", None, type="checkbox", name=name), words])
        for name, words in _SWITCHES.items()
    ]
    images = [action(kind.upper(), "main_image", kind=kind) for kind in ("png", "svg")]
    tables = [
        action(label, "paper_table", ending=ending)
        for label, ending in (("LaTeX", "tex"), ("Markdown", "md"))
    ]
    parts = [
        html.H2("Figures"),
        element("label", ["Width", element("select", sizes, id="print-size")]),
        *switches,
        html.Div([html.Span("Save the main figure"), *images], className="saves"),
        note("The buttons on every other figure follow these choices too."),
        html.H2("Table"),
        html.Div([html.Span("Save the main rows"), *tables], className="saves"),
        html.H2("What to call each system"),
        html.Div(className="names"),
    ]
    attributes = {"id": "export-menu", "popover": "auto", "role": "dialog", "aria-label": "Export"}
    return as_one_component(element("div", parts, **attributes))

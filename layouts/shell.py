"""What surrounds every page: the top bar, the filter panel and the notices."""

from collections.abc import Sequence
from typing import Any

from dash import dcc, html

from jouletrace.layouts.components import action, slot
from jouletrace.layouts.controls import Control, control_row
from jouletrace.layouts.export_menu import export_button, export_menu
from jouletrace.layouts.help import help_dialog
from jouletrace.layouts.links import href
from jouletrace.layouts.static import as_one_component


def root(pages: Sequence[tuple[str, str, str]]) -> html.Div:
    """Takes each page's path, label and question."""

    def tab(path: str, label: str, question: str) -> html.A:
        attributes: dict[str, Any] = {"data-path": path}
        return html.A(label, href=href(path), title=question, **attributes)

    bar = html.Header(
        [
            html.Button("Skip to the answer", className="button skip"),
            html.Span(["joule", html.B("trace")], className="brand"),
            html.Nav([tab(*page) for page in pages], **_aria(label="Pages")),
            html.Button("Filters", className="button show-filters", **_aria(expanded="false")),
            export_button(),
            action("CSV", "csv", "Save the data of this view"),
            action("Copy link", "copy", "Copy the address of exactly this view"),
            html.Button("?", className="button show-help", **_aria(label="Keys and terms")),
        ],
        className="bar",
    )
    toast = html.Div(id="toast", role="status")
    overlays = [toast, html.Div(id="meaning", role="tooltip"), as_one_component(help_dialog())]
    return html.Div(
        [
            as_one_component(bar),
            html.Div(id="page"),
            *overlays,
            export_menu(),
            dcc.Store(id="path"),
        ],
        id="root",
    )


def _aria(**states: str) -> dict[str, Any]:
    return {f"aria-{name}": value for name, value in states.items()}


def page_shell(
    visit: dict[str, Any], controls: Sequence[Control], body: Sequence[Any]
) -> list[Any]:
    rows = [part for control in controls for part in control_row(control)]
    reset = html.A("Reset this page", href=href(visit["path"]), className="reset")
    return [
        html.Aside([*rows, reset], className="filters", **_aria(label="Filters")),
        html.Main([slot("notices", "notices"), slot("headline", "headline"), *body], tabIndex=-1),
        dcc.Store(id="mounted", data=visit),
        dcc.Store(id="request"),
        dcc.Store(id="shown"),
        dcc.Store(id="details"),
        dcc.Store(id="slow_details"),
    ]


def notices(messages: Sequence[str], is_simulated: bool) -> list[Any]:
    found = [html.P(message, className="notice", role="alert") for message in messages]
    if is_simulated:
        words: list[Any] = [
            html.Strong("Simulated data."),
            " For the real study, run ",
            html.Code("jouletrace fetch-study"),
            " and ",
            html.Code("jouletrace serve"),
            ".",
        ]
        found.insert(0, html.P(words, className="notice simulated"))
    return found

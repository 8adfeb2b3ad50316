"""The callbacks that serve every page. The URL goes in, and the view and its controls come out."""

import logging
from typing import Any

from dash import ALL, ClientsideFunction, Dash, Input, Output, ctx
from dash.exceptions import PreventUpdate

from callbacks.page import Page, View
from callbacks.pages import PAGES, page_at
from callbacks.query import Query
from callbacks.render import current_catalog, render
from layouts import shell
from layouts.components import empty_state
from layouts.controls import ON, Control, widget_value
from layouts.links import CARRIED
from models.errors import UserError

_log = logging.getLogger(__name__)


def _view_outputs(stage: str) -> list[Output]:
    return [
        Output({"slot": ALL, "stage": stage}, "children"),
        Output({"graph": ALL, "stage": stage}, "figure"),
        Output({"frame": ALL, "stage": stage}, "style"),
    ]


def wire(app: Dash) -> None:
    def script(name: str, *dependencies: Any) -> None:
        app.clientside_callback(ClientsideFunction("jouletrace", name), *dependencies)

    script("start", Output("path", "data"), Input("root", "id"))
    script("mounted", Output("request", "data"), Input("mounted", "data"))
    controls = Input({"menu": ALL}, "value"), Input({"entry": ALL}, "value")
    script("controlsChanged", *controls, Input("shown", "data"))
    app.callback(Output("page", "children"), Input("path", "data"))(_show_shell)
    app.callback(
        *_view_outputs("first"),
        Output({"menu": ALL}, "options"),
        Output({"menu": ALL}, "value"),
        Output({"entry": ALL}, "value"),
        Output({"control": ALL}, "hidden"),
        Output("shown", "data"),
        Input("request", "data"),
    )(_show_view)
    script("wantDetails", Output("details", "data"), Input("shown", "data"))
    app.callback(*_view_outputs("late"), Input("details", "data"), prevent_initial_call=True)(
        _show_details
    )
    for page in PAGES:
        if page.wire:
            page.wire(app)


def _show_shell(path: str | None) -> Any:
    if path is None:
        raise PreventUpdate
    page = page_at(path)
    if not page:
        return empty_state("There is no such page", "Choose one from the bar above.")
    return shell.page_shell(page.path, page.controls, page.body())


def _render(request: dict[str, str] | None, late: bool) -> tuple[Page, Query, View]:
    page = page_at(request["path"]) if request else None
    if not request or not page:
        raise PreventUpdate
    query = Query(request["search"])
    try:
        return page, query, render(page, current_catalog(), query, late)
    except UserError as error:
        problem = empty_state("Nothing to show", str(error))
    except Exception:
        _log.exception("Could not build %r", request)
        advice = "The server's log has the cause. Try other filters, or reset this page."
        problem = empty_state("This view could not be built", advice)
    # A late failure goes in the first late slot, and leaves the view above it standing.
    where = next(iter(_names(0, "slot")), "") if late else "headline"
    return page, query, View({where: problem}, facts={"failed": True})


def _names(output: int, key: str) -> list[str]:
    return [entry["id"][key] for entry in ctx.outputs_list[output]]


def _fill(view: View) -> list[list[Any]]:
    def frame_style(name: str) -> dict[str, str]:
        if name not in view.figures:
            return {"display": "none"}
        return {"--figure-height": f"{view.figures[name]['layout']['height']}px"}

    return [
        [view.parts.get(name) for name in _names(0, "slot")],
        [view.figures.get(name, {"data": [], "layout": {}}) for name in _names(1, "graph")],
        [frame_style(name) for name in _names(2, "frame")],
    ]


def _show_view(request: dict[str, str]) -> list[Any]:
    page, query, view = _render(request, late=False)
    view.parts["notices"] = shell.notices(query.notices, view.is_simulated)
    controls = {control.name: control for control in page.controls}
    if not controls.keys() >= {*_names(3, "menu"), *_names(5, "entry")}:
        raise PreventUpdate  # The browser has moved on to another page.
    values = {name: widget_value(c, query.shown.get(name, [])) for name, c in controls.items()}
    shown = request | {
        "name": page.name,
        "label": page.label,
        "values": values,
        "controls": {c.name: _script_rules(c) for c in page.controls},
        "pinned": query.pinned,
        "carried": CARRIED,
        "has_details": bool(page.details),
        "is_simulated": view.is_simulated,
        "facts": view.facts,
    }
    return [
        *_fill(view),
        [_options(controls[name], query) for name in _names(3, "menu")],
        [values[name] for name in _names(4, "menu")],
        [values[name] for name in _names(5, "entry")],
        [_is_idle(name, query) for name in _names(6, "control")],
        shown,
    ]


def _is_idle(name: str, query: Query) -> bool:
    return name not in query.shown or query.options.get(name) == {}


def _script_rules(control: Control) -> dict[str, Any]:
    return {"kind": control.kind, "resets": [*control.resets, *["zoom"] * (not control.keeps_zoom)]}


def _options(control: Control, query: Query) -> list[dict[str, str]]:
    labels = (
        {ON: control.label} if control.kind == "switch" else query.options.get(control.name, {})
    )
    return [{"value": value, "label": label} for value, label in labels.items()]


def _show_details(request: dict[str, str]) -> list[Any]:
    return _fill(View() if request.get("is_blank") else _render(request, late=True)[2])

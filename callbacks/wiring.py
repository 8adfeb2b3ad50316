"""The callbacks that serve every page. The URL goes in, and the view and its controls come out."""

import logging
from dataclasses import dataclass, field, replace
from typing import Any
from urllib.parse import parse_qs

from dash import ALL, ClientsideFunction, Dash, Input, Output, ctx, no_update
from dash.exceptions import PreventUpdate

from jouletrace.callbacks.addresses import addresses, settled_readings, with_refusals_undone
from jouletrace.callbacks.forms import Form, Ignored, Link, Reading
from jouletrace.callbacks.page import Page, View
from jouletrace.callbacks.pages import page_at
from jouletrace.callbacks.render import (
    current_catalog,
    current_store,
    missing_runs,
    read_form,
    render,
)
from jouletrace.callbacks.sweeps import sweep_strips
from jouletrace.layouts import shell
from jouletrace.layouts.components import Stage, empty_state, link_button
from jouletrace.layouts.controls import MENU_KINDS, ON, Control, widget_value
from jouletrace.layouts.links import CARRIED, href
from jouletrace.layouts.stacking import stacked
from jouletrace.layouts.static import as_one_component
from jouletrace.loaders.s3.client import StorageError
from jouletrace.models.errors import UserError
from jouletrace.models.labels import listed

_log = logging.getLogger(__name__)


def _view_outputs(stage: Stage) -> list[Output]:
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
    script("arrived", Output("details", "data"), Input("shown", "data"))
    script("controlsChanged", Input({"menu": ALL}, "value"), Input({"entry": ALL}, "value"))
    app.callback(Output("page", "children"), Input("path", "data"))(_show_shell)
    app.callback(*_view_outputs("first"), Output("shown", "data"), Input("request", "data"))(
        _show_view
    )
    after_view, after_details = Input("details", "data"), Input("slow_details", "data")
    app.callback(
        *_view_outputs("late"),
        Output("slow_details", "data"),
        after_view,
        prevent_initial_call=True,
    )(_show_details)
    # These two are asked for together, so that each can have a worker.
    app.callback(*_view_outputs("last"), after_details, prevent_initial_call=True)(
        _show_slow_details
    )
    app.callback(*_view_outputs("checks"), after_details, prevent_initial_call=True)(_show_checks)


def _show_shell(visit: dict[str, Any] | None) -> Any:
    if visit is None:
        raise PreventUpdate
    page = page_at(visit["path"])
    if not page:
        return empty_state("There is no such page", "Choose one from the bar above.")
    return shell.page_shell(visit, page.controls, page.body())


@dataclass
class _Answer:
    """As much of the answer to a request as could be made."""

    page: Page
    form: Form | None = None
    view: View = field(default_factory=View)
    version: str | None = None
    run_count: int | None = None
    sweeps: list[Any] = field(default_factory=list)


def _link_before(request: dict[str, str]) -> Link | None:
    """The view that the user changed into this one."""
    return Link(parse_qs(request["before"].removeprefix("?"))) if request.get("before") else None


def _render(request: dict[str, str] | None, stage: Stage) -> _Answer:
    page = page_at(request["path"]) if request else None
    if not request or not page:
        raise PreventUpdate
    answer, catalog = _Answer(page), None
    try:
        catalog = current_catalog()
        answer.version, answer.run_count = page.version(catalog), len(catalog)
        if stage == "first":
            answer.sweeps = sweep_strips(catalog)
        link = Link.parse(request["search"], current_store().settings)
        answer.form = read_form(page, catalog, link)
        if before := _link_before(request):
            fields = [control.name for control in page.controls if control.kind == "field"]
            if (undone := with_refusals_undone(answer.form, before, fields)) != link:
                answer.form = read_form(page, catalog, undone)
        view = render(page, catalog, answer.form, stage)
        return replace(answer, view=replace(view, notices=[*view.notices, *missing_runs(catalog)]))
    except StorageError as error:
        # With no version, the page asks again as soon as the store gives one.
        answer.version = None
        problem = empty_state("The store cannot be read", str(error))
    except UserError as error:
        problem = empty_state("Nothing to show", str(error), *_ways_out(page, answer.form))
    except Exception:
        _log.exception("Could not build %r", request)
        advice = "The server's log has the cause. Try other filters, or reset this page."
        problem = empty_state("This view could not be built", advice)
    # A later failure goes in its stage's first slot, and leaves the view above it standing.
    where = "headline" if stage == "first" else next(iter(_names(0, "slot")), "")
    notices = [] if catalog is None else missing_runs(catalog)
    return replace(answer, view=View({where: problem}, facts={"failed": True}, notices=notices))


def _ways_out(page: Page, form: Form | None) -> list[Any]:
    """Offer the same workload with nothing else chosen, if anything else was."""
    subject = ("campaign", "workload")
    if not form or form.link.given.keys() <= {*subject}:
        return []
    kept = {name: texts for name, texts in form.parameters.items() if name in subject}
    return [link_button("Start again with the defaults", href(page.path, kept))]


def _names(output: int, key: str) -> list[str]:
    return [entry["id"][key] for entry in ctx.outputs_list[output]]


def _fill(view: View, request: dict[str, str]) -> list[list[Any]]:
    if request.get("is_narrow"):
        view = replace(view, figures={name: stacked(each) for name, each in view.figures.items()})

    def frame_style(name: str) -> dict[str, str]:
        if name not in view.figures:
            return {"display": "none"}
        return {"--figure-height": f"{view.figures[name]['layout']['height']}px"}

    return [
        [as_one_component(view.parts.get(name)) for name in _names(0, "slot")],
        [view.figures.get(name, {"data": [], "layout": {}}) for name in _names(1, "graph")],
        [frame_style(name) for name in _names(2, "frame")],
    ]


def _show_view(request: dict[str, str]) -> list[Any]:
    answer = _render(request, "first")
    page, form, view = answer.page, answer.form or Form(Link({})), answer.view
    found = addresses(form, view, _link_before(request))
    view.parts["notices"] = [*answer.sweeps, *shell.notices(found.notices, view.is_simulated)]
    readings = settled_readings(form, view)
    # A link that could not be read stays as it was given.
    whole = found.whole.search if answer.form else request["search"]
    chosen = found.chosen.search if answer.form else request["search"]
    is_too_long = len(whole) > current_store().settings.limit("max_url_chars").most
    shown = request | {
        "name": page.name,
        "label": page.label,
        # assets/controls.js updates only the controls that changed, which Dash outputs cannot do.
        "controls": {c.name: _control_state(c, readings.get(c.name)) for c in page.controls},
        "whole": chosen if is_too_long else whole,
        "chosen": chosen,
        "unasked": [name for name in form.pinned if found.chosen[name] != form.link[name]]
        + list(view.unasked),
        "lapsed": _lapsed_words(page, found.lapsed),
        "version": answer.version,
        "run_count": answer.run_count,
        "carried": CARRIED,
        "has_details": bool(page.details),
        "is_simulated": view.is_simulated,
        "facts": view.facts,
    }
    return [*_fill(view, request), shown]


def _lapsed_words(page: Page, lapsed: list[Ignored]) -> str:
    """Name the menus that a change has cleared. A selection that went needs no words."""
    labels = {each.name: each.label for each in page.controls if each.kind in MENU_KINDS}
    named = [f"{labels[each.name]} {each.text}" for each in lapsed if each.name in labels]
    return f"This view cannot use {listed(named, 'or')}, so that was cleared." if named else ""


def _control_state(control: Control, reading: Reading[Any] | None) -> dict[str, Any]:
    reading = reading or Reading(control.name, None, None)
    is_switch = control.kind == "switch"
    labels = {ON: control.label} if is_switch else reading.options or {}
    is_menu = control.kind in MENU_KINDS
    return {
        "is_switch": is_switch,
        "is_field": control.kind == "field",
        "resets": control.resets if control.keeps_zoom else [*control.resets, "zoom"],
        "pins": control.pins,
        "hidden": reading.shown is None or reading.options == {},
        # Dash clears a value that its menu lacks, which would pass for the user's change.
        "value": widget_value(control, [] if reading.options == {} else reading.shown or []),
        "options": [{"value": v, "label": text} for v, text in labels.items()] if is_menu else None,
    }


def _details(request: dict[str, str], stage: Stage) -> list[list[Any]]:
    return _fill(View() if request.get("is_blank") else _render(request, stage).view, request)


def _show_details(request: dict[str, str]) -> list[Any]:
    page = page_at(request["path"])
    return [*_details(request, "late"), request if page and page.slow_details else no_update]


def _show_slow_details(request: dict[str, str]) -> list[Any]:
    return _details(request, "last")


def _show_checks(request: dict[str, str]) -> list[Any]:
    return _details(request, "checks")

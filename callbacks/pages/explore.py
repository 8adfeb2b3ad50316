"""The Explore page: what moves with what?"""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import pandas as pd

from jouletrace.api.explore import Explored, ExploreQuestion, explore
from jouletrace.api.workloads import colours, load_workload
from jouletrace.callbacks import selection
from jouletrace.callbacks.forms import Form, Link, Reading, ignored
from jouletrace.callbacks.page import Page, View
from jouletrace.callbacks.presets import shown_preset, stored_presets
from jouletrace.layouts.components import headline
from jouletrace.layouts.explore import page as layout
from jouletrace.layouts.explore import picked
from jouletrace.layouts.explore.variance import method_card
from jouletrace.layouts.printing import with_caption
from jouletrace.loaders.store.catalog import Catalog
from jouletrace.models.explore import picking
from jouletrace.models.explore.menus import LOG_ROLES, NONE, Menus
from jouletrace.models.explore.plot import Plot
from jouletrace.models.goals import Goal
from jouletrace.models.knobs import KNOB_PREFIX, own_knobs
from jouletrace.models.labels import plain
from jouletrace.models.runs import BOOKKEEPING, own_name
from jouletrace.models.workloads import Workload

_DRAG_MODES = {"box": "select", "lasso": "lasso", "zoom": "zoom", "rotate": False}
_ALL = "all"
_OPTIONS = ExploreQuestion.options()


def _read(catalog: Catalog, given: Link) -> Iterator[Reading[Any]]:
    link = _with_knob_values_as_filters(catalog, given)
    readings, workload = selection.read_workload(catalog, link)
    readings += selection.read_filters(workload, link)
    readings += selection.read_goal(catalog, workload, link)
    for reading in readings:
        # The next change writes an old link's filter in today's form.
        is_rewritten = link[reading.name] != given[reading.name]
        yield replace(reading, is_pinned=True) if is_rewritten else reading
    question = ExploreQuestion.of({reading.name: reading.value for reading in readings})
    metrics = [question.cost, *(bound.metric for bound in question.sla)]
    workload = load_workload(
        catalog, workload.campaign, workload.name, question.knob, None, metrics
    )
    yield from _read_plot(workload, question.goal(workload), link)


def _with_knob_values_as_filters(catalog: Catalog, link: Link) -> Link:
    """Read `knob=threads:4`, which on this page means `where=threads=4`."""
    columns = catalog.columns()
    filters = {
        text: f"{column}={text.removeprefix(start)}"
        for column in own_knobs(columns)
        for text in link["knob"]
        if text.startswith(start := f"{column.removeprefix(KNOB_PREFIX)}:") and text not in columns
    }
    if not filters:
        return link
    knobs = [text for text in link["knob"] if text not in filters]
    return link.replace(knob=knobs, where=[*link["where"], *filters.values()])


def _read_plot(workload: Workload, goal: Goal, link: Link) -> Iterator[Reading[Any]]:
    # A link may call a user's column by its stored name, where the plots have renamed it.
    renamed = {name: own_name(name) for name in BOOKKEEPING if own_name(name) in workload.runs}
    roles = (*LOG_ROLES, "facet", "metric", "variance_of")
    link = link.replace(**{role: [renamed.get(t, t) for t in link[role]] for role in roles})
    yield link.switch("hide_suspect")
    hiding = link.switch("hide_violators")
    yield hiding if goal.bounds else hiding.hidden()
    chosen = {}
    for menu in Menus(workload, goal, link.given):
        chosen[menu.name] = menu.value
        if isinstance(several := menu.value, tuple):
            reading = link.choose_many(menu.name, menu.options)
            yield replace(reading, value=several).showing(*several)
        else:
            yield link.choose(menu.name, menu.options, menu.value)
    has_a_panel_per_load = (
        chosen["facet"] == "load"
        if chosen["plot"] == "scatter"
        else chosen["plot"] not in ("load", "variance")
        and "load" not in (chosen.get("x"), chosen.get("y"))
    )
    focus = link.choose("focus", [_ALL, *map(plain, workload.runs.load.dropna().unique())], None)
    yield focus if has_a_panel_per_load else Reading("focus", _ALL, None)
    if chosen.get("z"):
        yield from (link.read(_OPTIONS[name]) for name in ("turn", "tilt"))
    if chosen["plot"] in ("knob", "load"):
        yield link.switch("same_axes")
    elif chosen["plot"] == "scatter" and chosen["facet"] != NONE:
        yield link.switch("same_axes", chosen["facet"] != "load")
    if chosen["plot"] != "variance":
        drags = ["rotate", "box", "lasso"] if chosen.get("z") else ["box", "lasso", "zoom"]
        yield link.choose("drag", drags, drags[0])
        yield link.one("select", picking.parse_outline, None)
        yield link.one("point", str, None)


def _focused(
    catalog: Catalog, form: Form, is_for_screen: bool
) -> tuple[Explored, str, dict[str, str]]:
    """Give the plot of the load that `focus` names, that value, and the labels of all its values.

    With no `focus`, exports hold every load. The screen then shows the lowest, unless the link
    chooses loads or selects points itself.
    """
    question = ExploreQuestion.of(form.values)
    whole, focus = explore(catalog, question), form["focus"]
    if form.readings["focus"].shown is None or not isinstance(whole.plot, Plot):
        return whole, _ALL, {}
    loads = sorted(whole.plot.points.load.dropna().unique())
    if len(loads) < 2:
        return whole, _ALL, {}
    label = whole.plot.scope.workload.load_label
    labels = {plain(load): label(load).removesuffix(" requests/s") for load in loads}
    if focus != _ALL and focus not in labels:
        is_chosen = form["load"] or form["select"] or form["point"] or not is_for_screen
        focus = _ALL if is_chosen else plain(loads[0])
    labels[_ALL] = "All"
    if focus == _ALL:
        return whole, focus, labels
    filters = question.filters.replace(load=[float(focus)])
    return explore(catalog, replace(question, filters=filters)), focus, labels


def _view(catalog: Catalog, form: Form) -> View:
    question = ExploreQuestion.of(form.values)
    explored, focus, loads = _focused(catalog, form, is_for_screen=not form.print_size)
    plot, figure = explored.plot, with_caption(explored.draw(form.print_size), explored.caption())
    view = View({}, {"explore": figure}, plot.scope.workload.is_simulated)
    view.parts["headline"] = headline(*explored.headline())
    preset = shown_preset(catalog, "explore", form)
    view.parts["presets"] = layout.preset_menu(stored_presets(catalog), preset)
    cost = form.readings["cost"].showing(plot.scope.goal.cost)
    # Named as the cost, a stand-in of which more is better would be minimised.
    view.readings = [cost.unpinned() if plot.scope.is_most_best else cost]
    if loads:
        view.readings.append(form.readings["focus"].showing(focus))
        view.parts["loads"] = layout.load_choices(loads, focus, form.parameters)
    if isinstance(plot, Plot):
        drag = form.readings["drag"]
        meta: dict[str, Any] = figure["layout"]["meta"] | {"script": "explore"}
        meta["is_excerpt"] = focus not in (_ALL, form["focus"])
        if drag.value == "rotate":
            meta["camera"] = {"turn": question.turn, "tilt": question.tilt}
        dragmode = _DRAG_MODES[drag.value]
        figure["layout"] |= {"dragmode": dragmode, "selectdirection": "d", "meta": meta}
        view.parts["drags"] = layout.drag_choices(
            list(drag.options or ()), drag.value, form.parameters
        )
        _show_selection(catalog, form, plot, view)
    else:
        view.parts["method"] = method_card(plot)
    return view


def _show_selection(catalog: Catalog, form: Form, plot: Plot, view: View) -> None:
    outline, run_id = form["select"], form["point"]
    if outline and outline.panel >= len(plot.panels):
        view.notices.append(ignored("select", form.link["select"][0], "there is no such panel"))
        outline = None
    points = picking.picked_points(plot, outline, run_id)
    if not outline and not len(points):
        if run_id:
            view.notices.append(ignored("point", run_id, "no such run is in this view"))
        return
    runs = picking.listed_runs(plot, points)
    asked = form.link.choose_many("open", [NONE, *runs.run_id[runs.has_trace]])
    ticked = [text for text in asked.value or picking.for_timeline(runs) if text != NONE]
    view.notices += asked.notices
    view.figures["explore"]["data"] += picked.marks(plot, points, outline)
    view.parts["drawer"] = picked.runs_drawer(
        plot,
        runs,
        ticked[: picking.MOST_ON_TIMELINE],
        selection.nearest_traces(catalog, runs),
        colours(catalog),
        (form.parameters, form.carried),
    )


def _table(catalog: Catalog, form: Form) -> list[pd.DataFrame]:
    return [_focused(catalog, form, is_for_screen=False)[0].rows()]


PAGE = Page(
    "explore",
    "explore",
    "Explore",
    "What moves with what?",
    layout.CONTROLS,
    layout.body,
    _read,
    _view,
    _table,
    other_parameters=(*layout.SELECTION, "drag", "focus"),
)

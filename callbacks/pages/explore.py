"""The Explore page: what moves with what?"""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import pandas as pd

from jouletrace.api.explore import ExploreQuestion, explore, preset_links
from jouletrace.api.workloads import colours, load_workload
from jouletrace.callbacks import selection
from jouletrace.callbacks.cache import cached
from jouletrace.callbacks.forms import Form, Link, Reading, ignored
from jouletrace.callbacks.page import Page, View
from jouletrace.layouts.components import headline
from jouletrace.layouts.explore import page as layout
from jouletrace.layouts.explore import picked
from jouletrace.layouts.explore.variance import method_card
from jouletrace.layouts.links import Parameters
from jouletrace.layouts.printing import with_caption
from jouletrace.loaders.store.catalog import Catalog
from jouletrace.models.explore import picking
from jouletrace.models.explore.menus import LOG_ROLES, NONE, Menus
from jouletrace.models.explore.plot import Plot
from jouletrace.models.goals import Goal
from jouletrace.models.knobs import KNOB_PREFIX, own_knobs
from jouletrace.models.runs import BOOKKEEPING, own_name
from jouletrace.models.workloads import Workload

_DRAG_MODES = {"box": "select", "lasso": "lasso", "zoom": "zoom", "rotate": False}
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


def _view(catalog: Catalog, form: Form) -> View:
    question = ExploreQuestion.of(form.values)
    explored = explore(catalog, question)
    plot, figure = explored.plot, with_caption(explored.draw(form.print_size), explored.caption())
    view = View({}, {"explore": figure}, plot.scope.workload.is_simulated)
    links = cached(catalog, "presets", lambda: preset_links(catalog))
    preset = next((p for p, link in links if p.path and _is_shown(link, form.link)), None)
    answer, remarks = explored.headline()
    caveats = [preset.caveat] if preset and preset.caveat else []
    view.parts["headline"] = headline(answer, [*remarks, *caveats])
    view.parts["presets"] = layout.preset_menu(links, preset)
    cost = form.readings["cost"].showing(plot.scope.goal.cost)
    # Named as the cost, a stand-in of which more is better would be minimised.
    view.readings = [cost.unpinned() if plot.scope.is_most_best else cost]
    if isinstance(plot, Plot):
        drag = form.readings["drag"]
        meta: dict[str, Any] = figure["layout"]["meta"] | {"script": "explore"}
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


def _is_shown(preset: Parameters | None, link: Link) -> bool:
    passing = (*layout.SELECTION, "zoom", "drag", "turn", "tilt")
    return preset == {name: texts for name, texts in link.given.items() if name not in passing}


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
    return [explore(catalog, ExploreQuestion.of(form.values)).rows()]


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
    other_parameters=(*layout.SELECTION, "drag"),
)

"""The Explore page: what moves with what?"""

from typing import Any

import pandas as pd

from jouletrace.api.workloads import colours
from jouletrace.callbacks.cache import cached
from jouletrace.callbacks.page import Page, View
from jouletrace.callbacks.pages.explore_query import NONE, read_plot
from jouletrace.callbacks.query import Query, built, read_and_view, select_workload
from jouletrace.callbacks.selection import nearest_traces
from jouletrace.layouts.components import headline
from jouletrace.layouts.explore import page as layout
from jouletrace.layouts.explore import picked
from jouletrace.layouts.explore.heatmap import heat_figure
from jouletrace.layouts.explore.lines import lines_figure
from jouletrace.layouts.explore.scatter import scatter_figure
from jouletrace.layouts.figures import Figure, Trace
from jouletrace.layouts.links import Parameters
from jouletrace.loaders.store.catalog import Catalog
from jouletrace.models.explore import answers, picking, presets
from jouletrace.models.explore.heatmap import HeatMap
from jouletrace.models.explore.lines import Lines
from jouletrace.models.explore.plot import Plot, remarks, table
from jouletrace.models.explore.scatter import Scatter

_DRAG_MODES = {"box": "select", "lasso": "lasso", "zoom": "zoom", "rotate": False}


def _drawn(plot: Plot, hues: dict[str, str], size: str | None) -> tuple[list[str], Figure]:
    if isinstance(plot, HeatMap):
        return answers.heat_answer(plot), heat_figure(plot, size)
    if isinstance(plot, Lines):
        return answers.lines_answer(plot), lines_figure(plot, hues, size)
    assert isinstance(plot, Scatter)
    return answers.scatter_answer(plot), scatter_figure(plot, hues, size)


def _view(catalog: Catalog, query: Query) -> View:
    selection = select_workload(catalog, query)
    plot = read_plot(selection, query)
    answer, figure = _drawn(plot, colours(catalog), query.print_size)
    camera = plot.query.camera if isinstance(plot, Scatter) and plot.query.z else None
    drags = ["rotate", "box", "lasso"] if camera else ["box", "lasso", "zoom"]
    drag = query.choose("drag", drags, drags[0])
    meta: dict[str, Any] = {"script": "explore"}
    if camera and drag == "rotate":
        meta["camera"] = {"turn": camera.turn_deg, "tilt": camera.tilt_deg}
    figure["layout"] |= {"dragmode": _DRAG_MODES[drag], "selectdirection": "d", "meta": meta}
    marks, drawer = _selection(catalog, query, plot)
    figure["data"] += marks
    links = _preset_links(catalog)
    preset = next((p for p, link in links if p.path and _is_shown(link, query)), None)
    caveats = [preset.caveat] if preset and preset.caveat else []
    parts = {
        "headline": headline(answer, [*remarks(plot), *caveats]),
        "presets": layout.preset_menu(links, preset),
        "drags": layout.drag_choices(drags, drag, query.parameters),
        "drawer": drawer,
    }
    return View(parts, {"explore": figure}, selection.is_simulated)


def _preset_links(catalog: Catalog) -> list[tuple[presets.Preset, Parameters | None]]:
    def links() -> list[tuple[presets.Preset, Parameters | None]]:
        contents = catalog.query(
            """SELECT campaign, workload, system, load, power_cap_w, count(*) AS runs
               FROM runs WHERE status <> 'failed' GROUP BY ALL"""
        ).to_pandas()
        return [(preset, presets.parameters(preset, contents)) for preset in presets.PRESETS]

    return cached(catalog, "presets", links)


def _is_shown(link: Parameters | None, query: Query) -> bool:
    passing = (*layout.SELECTION, "zoom", "drag", "turn", "tilt")
    return link == {name: texts for name, texts in query.given.items() if name not in passing}


def _selection(catalog: Catalog, query: Query, plot: Plot) -> tuple[list[Trace], Any]:
    outline, run_id = (
        query.one("select", picking.parse_outline, None),
        query.one("point", str, None),
    )
    if outline and outline.panel >= len(plot.panels):
        query.reject("select", query.shown["select"][0], "this view has no such panel")
        outline = None
    points = picking.picked_points(plot, outline, run_id)
    if not outline and not len(points):
        if run_id:
            query.reject("point", run_id, "no such run is in this view")
        return [], None
    runs = picking.listed_runs(plot, points)
    asked = query.choose_many("open", [NONE, *runs.run_id[runs.has_trace]])
    ticked = [text for text in asked if text != NONE] if asked else picking.for_timeline(runs)
    drawer = picked.runs_drawer(
        plot,
        runs,
        ticked[: picking.MOST_ON_TIMELINE],
        nearest_traces(catalog, runs),
        colours(catalog),
        (query.parameters, query.carried),
    )
    return picked.marks(plot, points, outline), drawer


def _table(catalog: Catalog, query: Query) -> list[pd.DataFrame]:
    return [table(read_plot(select_workload(catalog, query), query))]


PAGE = Page(
    "explore",
    "explore",
    "Explore",
    "What moves with what?",
    layout.CONTROLS,
    layout.body,
    *read_and_view(_view),
    built(_table),
    other_parameters=(*layout.SELECTION, "drag"),
)

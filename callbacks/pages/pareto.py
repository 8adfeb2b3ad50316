"""The front page: which setting is best?"""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import pandas as pd

from jouletrace.api.fit import predicted_fronts
from jouletrace.api.pareto import draw, fronts
from jouletrace.api.questions import FrontsView, ParetoQuestion
from jouletrace.api.workloads import colours
from jouletrace.callbacks import selection
from jouletrace.callbacks.forms import Form, Link, Reading, ignored
from jouletrace.callbacks.page import Page, View
from jouletrace.callbacks.pages.model import shared_fits
from jouletrace.layouts.pareto import page as layout
from jouletrace.layouts.pareto.drawer import point_drawer
from jouletrace.layouts.pareto.marks import drawn_knobs
from jouletrace.loaders.store.catalog import Catalog
from jouletrace.models.filters import column_named
from jouletrace.models.pareto.points import Pareto


def _read(catalog: Catalog, link: Link) -> Iterator[Reading[Any]]:
    readings, workload = selection.read_workload(catalog, link)
    yield from readings
    yield from selection.read_filters(workload, link)
    yield from selection.read_goal(catalog, workload, link)
    yield link.choose("baseline", selection.filter_options(workload, "system"), None)
    yield selection.read_per(link)
    titles = selection.knob_titles(workload)
    for role in ("size", "shade"):
        named = [column_named(text, titles) or text for text in link[role]]
        yield Link({role: named}).choose(role, titles, None)
    if workload.latencies and "time_s" in workload.metrics:
        axes = {"open": "Latency", "closed": "Time"}
        loop: Reading[Any] = link.choose("loop", axes, workload.loop)
        yield replace(loop, value=None) if loop.value == workload.loop else loop
    yield from map(link.switch, ("hide_suspect", "predicted", "log"))
    yield link.one("point", str, None)


def _view(catalog: Catalog, form: Form) -> View:
    answered = fronts(catalog, ParetoQuestion.of(form.values))
    answered.require_any("Clear a filter, or see the Runs page.")
    [(pareto, panels)] = answered.found
    asked, view = FrontsView.of(form.values), View(is_simulated=pareto.workload.is_simulated)
    view.parts["headline"] = layout.answer(pareto, panels)
    view.parts["best"] = layout.best_table(pareto, panels, colours(catalog), form.parameters)
    if len(chosen := _chosen_runs(pareto, form["point"])):
        others = selection.nearest_traces(catalog, chosen)
        view.parts["drawer"] = point_drawer(pareto, chosen, others, form.parameters, form.carried)
    elif form["point"]:
        view.notices.append(ignored("point", form["point"], "no such run is in this view"))
    predicted = predicted_fronts(pareto, shared_fits(catalog)) if form["predicted"] else []
    if form["predicted"] and not any(len(front) for _, front in predicted):
        view.notices.append("No front is predicted for these sweeps. The Model page says why.")
    view.figures["fronts"] = draw(catalog, pareto, panels, asked, chosen, predicted)
    size, shade = drawn_knobs(pareto.workload, pareto.knobs, asked.size, asked.shade)
    settled = {"size": size, "shade": shade, "baseline": pareto.baseline.system}
    view.readings = [form.readings[name].showing(value) for name, value in settled.items()]
    return view


def _chosen_runs(pareto: Pareto, run_id: str | None) -> pd.DataFrame:
    """List the run that was clicked, followed by its repeats."""
    runs = pareto.runs
    named = runs[runs.run_id == run_id]
    repeats = runs[runs.setting.isin(named.setting) & (runs.run_id != run_id)]
    return pd.concat([named, repeats.sort_values(["repeat", "run_id"])])


def _table(catalog: Catalog, form: Form) -> list[pd.DataFrame]:
    return [fronts(catalog, ParetoQuestion.of(form.values)).rows()]


PAGE = Page(
    "pareto",
    "",
    "Fronts",
    "Which setting is best?",
    layout.CONTROLS,
    layout.body,
    _read,
    _view,
    _table,
    other_parameters=("point",),
)

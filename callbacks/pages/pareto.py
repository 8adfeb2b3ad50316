"""The front page: which setting is best?"""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import pandas as pd

from jouletrace.api.fit import predicted_fronts
from jouletrace.api.pareto import drawing, fronts, listing
from jouletrace.api.questions import FrontsView, ParetoQuestion
from jouletrace.api.workloads import colours
from jouletrace.callbacks import selection
from jouletrace.callbacks.forms import Form, Link, Reading, ignored
from jouletrace.callbacks.page import Page, View
from jouletrace.callbacks.pages.model import SHARED_FITS
from jouletrace.layouts.pareto import cards
from jouletrace.layouts.pareto import page as layout
from jouletrace.layouts.pareto.drawer import point_drawer
from jouletrace.layouts.pareto.loads import focus_text, load_panels
from jouletrace.layouts.pareto.marks import drawn_knobs
from jouletrace.layouts.pareto.tables import best_tables, reach_card
from jouletrace.loaders.store.catalog import Catalog
from jouletrace.models.errors import UserError
from jouletrace.models.filters import column_named
from jouletrace.models.pareto import answers
from jouletrace.models.pareto.best import Panel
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
    yield link.choose("focus", list(map(focus_text, workload.runs.load.unique().tolist())), None)
    yield link.one("point", str, None)


def _answered(catalog: Catalog, form: Form, every_goal: bool = False) -> tuple[Pareto, list[Panel]]:
    question = ParetoQuestion.of(form.values)
    answered = fronts(catalog, question, every_goal)
    if not answered.found:
        advice = f"{_advice(catalog, question)}, or see the Runs page."
        raise UserError(" ".join([*answered.gaps, advice]))
    return answered.found[0]


def _advice(catalog: Catalog, question: ParetoQuestion) -> str:
    """Say how to get from a view with no point to one that has some."""
    if question.filters.without("campaign", "workload") or question.hide_suspect:
        return "Clear a filter"
    metered = catalog.query(
        """SELECT campaign || ' / ' || workload AS title FROM runs
           WHERE energy_j IS NOT NULL AND status <> 'failed'
           GROUP BY ALL ORDER BY count(*) DESC, title LIMIT 1"""
    ).to_pylist()
    example = f", such as {metered[0]['title']}, which has energy" if metered else ""
    return f"Choose another cost or workload{example}"


def _shown_place(panels: list[Panel], form: Form, chosen: pd.DataFrame) -> int:
    """Say which load gets the large plot: the selected run's, that of `focus`, or the lowest."""
    loads = [focus_text(panel.load) for panel in panels]
    wanted = focus_text(chosen.load.iloc[0]) if len(chosen) else form["focus"]
    return loads.index(wanted) if wanted in loads else 0


def _view(catalog: Catalog, form: Form) -> View:
    pareto, panels = _answered(catalog, form)
    asked, view = FrontsView.of(form.values), View(is_simulated=pareto.workload.is_simulated)
    chosen = _chosen_runs(pareto, form["point"])
    if form["point"] and not len(chosen):
        view.notices.append(ignored("point", form["point"], "no such run is in this view"))
    predicted = predicted_fronts(pareto, SHARED_FITS) if form["predicted"] else []
    if form["predicted"] and not any(len(front) for _, front in predicted):
        view.notices.append("No front is predicted for these sweeps. The Model page says why.")
    drawn = drawing(catalog, pareto, panels, asked, predicted)
    if form.print_size:
        view.figures["fronts"] = drawn.every_load()
        return view
    at = _shown_place(panels, form, chosen)
    panel, parameters = panels[at], form.parameters
    view.figures["fronts"] = drawn.one_load(at, chosen)
    changes = answers.saving_intervals(pareto, panel)
    unsaid = answers.answer(pareto, panel) if answers.savings(pareto, panel, changes) else []
    footnote = layout.footnote("".join(unsaid), panel, len(panels) > 1, parameters)
    view.parts = {
        "headline": cards.answer(pareto, panel, changes, drawn.colours, parameters, form.carried),
        "caption": layout.caption(pareto.workload.name, panel),
        "key": [drawn.marks.key(panel, drawn.colours), footnote],
        "loads": load_panels(drawn, at, parameters),
    }
    if len(chosen):
        others = selection.nearest_traces(catalog, chosen)
        staying = {**parameters, "focus": [focus_text(panel.load)]}
        view.parts["drawer"] = point_drawer(pareto, chosen, others, staying, form.carried)
    size, shade = drawn_knobs(pareto.workload, pareto.knobs, asked.size, asked.shade)
    settled = {"size": size, "shade": shade, "baseline": pareto.baseline.system}
    settled["focus"] = focus_text(panel.load) if panels[1:] else None
    view.readings = [form.readings[name].showing(value) for name, value in settled.items()]
    return view


def _details(catalog: Catalog, form: Form) -> View:
    pareto, panels = _answered(catalog, form, every_goal=True)
    shown = panels[_shown_place(panels, form, _chosen_runs(pareto, form["point"]))]
    tables = best_tables(pareto, panels, shown, colours(catalog), form.parameters, form.carried)
    return View({"best": [reach_card(pareto, shown, colours(catalog)), *tables]})


def _chosen_runs(pareto: Pareto, run_id: str | None) -> pd.DataFrame:
    """List the run that was clicked, followed by its repeats."""
    runs = pareto.runs
    if not run_id:
        return runs.iloc[:0]
    named = runs[runs.run_id == run_id]
    repeats = runs[runs.setting.isin(named.setting) & (runs.run_id != run_id)]
    return pd.concat([named, repeats.sort_values(["repeat", "run_id"])])


def _table(catalog: Catalog, form: Form) -> list[pd.DataFrame]:
    return [listing(catalog, ParetoQuestion.of(form.values)).rows]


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
    _details,
    other_parameters=("focus", "point"),
)

"""The Compare page: is the difference real, and why?"""

import pandas as pd

from jouletrace.api.compare import Compared, compare, comparison_figures
from jouletrace.api.explain import Explained, explain
from jouletrace.api.questions import CompareQuestion, ExplainQuestion, TimelineQuestion
from jouletrace.api.timeline import open_window
from jouletrace.api.workloads import colours
from jouletrace.callbacks.forms import Form
from jouletrace.callbacks.page import Page, View
from jouletrace.callbacks.pages.compare_choices import read_choices
from jouletrace.layouts.compare import page as layout
from jouletrace.layouts.links import href
from jouletrace.layouts.timeline.lanes import names_and_colours
from jouletrace.layouts.timeline.summaries import histogram_figure
from jouletrace.loaders.store.catalog import Catalog
from jouletrace.models.compare import answers


def _compared(catalog: Catalog, form: Form) -> Compared:
    compared = compare(catalog, CompareQuestion.of(form.values))
    compared.require_any()
    return compared


def _explained(catalog: Catalog, form: Form) -> Explained:
    return explain(catalog, ExplainQuestion.of(form.values), form["run"])


def _view(catalog: Catalog, form: Form) -> View:
    return _why_view(catalog, form) if form["run"] else _sides_view(catalog, form)


def _sides_view(catalog: Catalog, form: Form) -> View:
    compared = _compared(catalog, form)
    comparison, plane = compared.comparison, compared.plane()
    view = View(figures=comparison_figures(catalog, compared), is_simulated=comparison.is_simulated)
    where = answers.where_words(plane) if comparison.pairs else answers.no_pair_words(comparison)
    view.parts["headline"] = layout.told(answers.answer(comparison), [where], compared.remarks)
    # A column that is compared must keep two settings' runs apart where they are explained, too.
    carried = {**form.carried, "knob": compared.knobs}
    carried["hide_suspect"] = form.link["hide_suspect"]
    goal = comparison.pairings[0].goal
    view.readings = [form.readings["cost"].showing(goal.cost)]
    if comparison.pairs:
        view.parts["verdicts"] = layout.verdicts_card(comparison)
    if len(plane.a):
        view.parts["where"] = layout.where_card(plane, comparison.names, carried)
    if comparison.bests[0]:
        view.parts["best"] = layout.bests_card(comparison, carried)
    return view


def _why_view(catalog: Catalog, form: Form) -> View:
    explained = _explained(catalog, form)
    comparison, traced = explained.compared.comparison, explained.traced_runs
    view = View(is_simulated=comparison.is_simulated)
    view.parts["headline"] = layout.told(explained.answer, explained.reasons, explained.remarks)
    timelines = href("timeline", form.carried, run=list(traced.values())) if traced else None
    groups = href("compare", form.carried, workload=explained.pairing.workload.name)
    view.parts["measured"] = layout.measured_card(
        explained.usage, explained.names, timelines, groups
    )
    view.parts["real"] = layout.verdicts_card(comparison)
    if explained.causes and (waterfall := explained.figure()):
        view.figures["waterfall"] = waterfall
        whole_j = max(explained.energy_j)
        view.parts["parts"] = layout.parts_card(explained.causes, whole_j, explained.method)
    return view


def _details(catalog: Catalog, form: Form) -> View:
    """Draw the distributions of gaps and batches, from a traced run of each setting."""
    view = View()
    if not form["run"] or not (traced := _explained(catalog, form).traced_runs):
        return view
    timeline = open_window(catalog, list(traced.values()), TimelineQuestion())
    hues = [hue for _, hue in names_and_colours(timeline.runs, colours(catalog))]
    sides = list(zip(traced, hues, (zoom.histograms() for zoom in timeline.zooms), strict=True))
    for column, figure, title, unit, divisor in (
        ("gap_ns", "gaps", "Gap between interrupts", "µs", 1e3),
        ("rx_bytes", "batches", "Received per interrupt", "B", 1),
    ):
        counts = [(name, hue, own[column]) for name, hue, own in sides if column in own]
        if any(own.any() for *_, own in counts):
            view.figures[figure] = histogram_figure(counts, title, unit, divisor, as_shares=True)
    return view


def _table(catalog: Catalog, form: Form) -> list[pd.DataFrame]:
    if form["run"]:
        return [_explained(catalog, form).rows()]
    return [_compared(catalog, form).rows()]


PAGE = Page(
    "compare",
    "compare",
    "Compare",
    "Is the difference real, and why?",
    layout.CONTROLS,
    layout.body,
    read_choices,
    _view,
    _table,
    _details,
)

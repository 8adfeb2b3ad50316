"""The Model page: how do time and energy scale, and what would an untried setting do?"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from functools import lru_cache
from typing import Any

import pandas as pd

from jouletrace.api.fit import MOST_COMPARED, SharedFits, labelled, why_not_fitted
from jouletrace.api.fit_loads import labelled_family
from jouletrace.api.questions import FitQuestion
from jouletrace.api.workloads import colours, workloads
from jouletrace.callbacks import selection
from jouletrace.callbacks.cache import shared
from jouletrace.callbacks.forms import Form, Link, Reading
from jouletrace.callbacks.page import Page, View
from jouletrace.callbacks.pages import model_one_knob
from jouletrace.layouts.model import details, figures, loads, tables
from jouletrace.layouts.model import page as layout
from jouletrace.loaders.store.catalog import Catalog
from jouletrace.models import parsing
from jouletrace.models.errors import UserError
from jouletrace.models.fit import DEFAULT_MODEL, MODELS
from jouletrace.models.fit.best import Best
from jouletrace.models.fit.estimates import Exponents, parameter_rows
from jouletrace.models.fit.loads.families import Family, families
from jouletrace.models.fit.loads.scenario import LoadScenario
from jouletrace.models.fit.scenario import Scenario
from jouletrace.models.fit.sweeps import (
    HELD,
    NONE,
    SWEPT,
    Sweep,
    at_highest_limits,
    find_sweeps,
    link_values,
    why_no_sweep,
)
from jouletrace.models.labels import own_knob_labels, plain
from jouletrace.models.runs import MOST_GHZ
from jouletrace.models.workloads import Workload

SHARED_FITS = SharedFits(shared)
_LIMITS = [entry.name for entry in HELD if entry.is_limit]
# The parameters that choose one sweep, each within the choice before it.
_CHOOSERS = ("load", "system", "variant", *(entry.name for entry in HELD))
# What a user may suppose, by its parameter, with its range.
_SUPPOSED = {
    "at_itr_us": (0, 1e6),
    "at_dvfs_ghz": (0.1, MOST_GHZ),
    **{slider.name: slider.span[:2] for slider in layout.SLIDERS},
}


def _sweeps(catalog: Catalog, question: FitQuestion) -> list[Sweep]:
    (workload,) = workloads(catalog, question)
    return _sweeps_of(workload, question)


# A view's form and its four stages all ask for the same ones.
@lru_cache(maxsize=2)
def _sweeps_of(workload: Workload, question: FitQuestion) -> list[Sweep]:
    goal = question.goal(workload)
    if not (found := find_sweeps(workload, goal, question.filters, question.hide_suspect)):
        why = why_no_sweep(workload, goal, question.filters)
        raise UserError(f"This workload has no sweep. {why}")
    return found


def _question(values: dict[str, Any]) -> FitQuestion:
    """Make the question about the whole workload, of which the page then shows one sweep."""
    left_out = (*_CHOOSERS, *SWEPT, "model")
    return FitQuestion.of({name: v for name, v in values.items() if name not in left_out})


def _read(catalog: Catalog, link: Link) -> Iterator[Reading[Any]]:
    readings, workload = selection.read_workload(catalog, link)
    readings += [selection.read_where(workload.runs, link), link.switch("hide_suspect")]
    cost, *bounds = selection.read_goal(catalog, workload, link)
    readings += [cost.showing(cost.value or FitQuestion.default_cost(workload)), *bounds]
    yield from readings
    values = {reading.name: reading.value for reading in readings}
    try:
        every = sweeps = _sweeps(catalog, _question(values))
    except UserError:
        if not (curves := model_one_knob.curves_of(catalog, values)):
            raise
        yield from model_one_knob.read(link, curves)
        return
    for name in _CHOOSERS:
        yield (choice := _read_choice(link, sweeps, name))
        sweeps = [sweep for sweep in sweeps if link_values(sweep.keys)[name] == choice.value]
    for name in SWEPT:
        yield link.choose_many(name, sorted(sweeps[0].runs[name].dropna().unique()))
    yield link.choose("model", MODELS, DEFAULT_MODEL)
    for name, limits in _SUPPOSED.items():
        yield link.one(name, parsing.between(*limits), None).hidden()
    has_loads = workload.is_rate and len(_family(every, sweeps[0]).sweeps) > 1
    at_load = link.one("at_load", parsing.request_rate, None)
    yield at_load if has_loads or at_load.value else at_load.hidden()
    axes = {"dvfs_ghz": "DVFS", "itr_us": "ITR"} | ({"load": "Load"} if has_loads else {})
    yield link.choose("against", axes, "dvfs_ghz")
    yield link.choose("rows", layout.CSV_ROWS, "parameters")


def _family(every: Sequence[Sweep], sweep: Sweep) -> Family:
    return next(family for family in families(every) if sweep in family.sweeps)


def _read_choice(link: Link, sweeps: Sequence[Sweep], name: str) -> Reading[Any]:
    """Read one of _CHOOSERS. The default is a limit's highest value, and else the largest sweep."""

    def preference(sweep: Sweep) -> tuple[bool, float]:
        size = (sweep.keys[name] or 0) if name in _LIMITS else sweep.setting_count
        return sweep.keys["system"] in link["system"], size

    def label(sweep: Sweep) -> str:
        if name == "variant":
            polling = ["polling"] if sweep.is_polling else []
            return ", ".join([*polling, *own_knob_labels(sweep.keys)]) or "fixed delays"
        load = sweep.workload.load_label(sweep.keys["load"]) if name == "load" else ""
        return load or plain(link_values(sweep.keys)[name])

    labels = {link_values(sweep.keys)[name]: label(sweep) for sweep in sweeps}
    labels = dict(sorted(labels.items(), key=lambda item: item[0] == NONE))
    default = link_values(max(sweeps, key=preference).keys)[name]
    if list(labels) == [NONE]:
        return link.choose(name, labels, NONE).hidden()
    reading = link.choose(name, labels, default, pin=True)
    # With no options the menu is hidden, but a copied link still pins its value.
    return replace(reading, options={}) if name == "variant" and len(labels) == 1 else reading


@dataclass(frozen=True)
class _Chosen:
    sweep: Sweep
    # The workload's sweeps that its α and β are compared with, itself among them.
    peers: list[Sweep]
    # None if the model cannot be fitted to it.
    scenario: Scenario | None
    # Its sweeps at every load.
    family: Family


def _chosen(catalog: Catalog, form: Form, with_peers: bool = False) -> _Chosen:
    every = _sweeps(catalog, _question(form.values))
    wanted = {name: form[name] for name in _CHOOSERS}
    whole = next(sweep for sweep in every if link_values(sweep.keys) == wanted)
    levels = FitQuestion.of({name: form[name] for name in SWEPT}).filters
    if not len((sweep := whole.narrowed(levels)).runs):
        raise UserError(f"{sweep.title} has no run at both that ITR and that DVFS. Clear one.")
    peers = at_highest_limits(every) if with_peers else []
    if with_peers and whole not in peers:
        peers = [p for p in every if all(p.keys[name] == whole.keys[name] for name in _LIMITS)]
    peers = [peer.narrowed(levels) for peer in peers]
    narrowed = (each.narrowed(levels) for each in _family(every, whole).sweeps)
    family = Family([each for each in narrowed if len(each.runs)])
    if not (fit := SHARED_FITS.fit(sweep, form["model"])):
        return _Chosen(sweep, peers, None, family)
    supposed = {n.removeprefix("at_"): form[n] for n in _SUPPOSED if form[n] is not None}
    against = form["against"] if fit.data.varies_delay and form["against"] in SWEPT else "dvfs_ghz"
    if form["against"] == "load":
        supposed = _best_measured(sweep) | supposed
    return _Chosen(sweep, peers, Scenario(sweep, fit, against, supposed), family)


def _best_measured(sweep: Sweep) -> dict[str, float]:
    """Along the load, the what-if setting starts as one that has measurements to show."""
    best = Best(sweep, None).measured or dict(sweep.runs.iloc[0])
    return {name: float(best[name]) for name in SWEPT}


def _along_load(form: Form, chosen: _Chosen) -> LoadScenario:
    if not (fit := chosen.family.fit(SHARED_FITS.across_loads)):
        raise UserError(f"{chosen.family.whole.title}: {chosen.family.shortfall}")
    asked = {name: form[f"at_{name}"] for name in SWEPT if form[f"at_{name}"] is not None}
    at = chosen.scenario.at if chosen.scenario else _best_measured(chosen.sweep) | asked
    itr_us = math.nan if chosen.sweep.is_polling else at["itr_us"]
    return LoadScenario(chosen.family, fit, itr_us, at["dvfs_ghz"], form["at_load"])


def _view(catalog: Catalog, form: Form) -> View:
    if model_one_knob.is_shown(form):
        return model_one_knob.view(catalog, form)
    chosen = _chosen(catalog, form)
    view = _sweep_view(catalog, form, chosen)
    if form["against"] != "load" and not form["at_load"]:
        return view
    try:
        along = _along_load(form, chosen)
    except UserError as error:
        view.notices.append(str(error))
        return view
    what_if = [loads.prediction_note(along)] if along.load else []
    if form["against"] == "load":
        view.parts["headline"] = layout.load_answer(along)
        view.parts["sliders"] = [layout.loads_note(), *what_if]
        others = {name: drawn for name, drawn in view.figures.items() if name != "curves"}
        view.figures = {"curves": loads.loads_figure(along), **others}
    elif chosen.scenario:
        view.parts["sliders"] = [view.parts["sliders"][0], *what_if]
    return view


def _sweep_view(catalog: Catalog, form: Form, chosen: _Chosen) -> View:
    has_loads = "load" in (form.readings["against"].options or ())
    view = View(is_simulated=chosen.sweep.is_simulated)
    if not (scenario := chosen.scenario):
        why = why_not_fitted(chosen.sweep)
        view.parts["headline"] = layout.not_fitted(Best(chosen.sweep, None), why, form.parameters)
        useless = () if has_loads else ("against", "rows")
        view.readings = [form.readings[name].hidden() for name in useless]
        model_one_knob.add_delay_curve(view, catalog, chosen.sweep)
        return view
    view.parts = {
        "headline": layout.answer(scenario, form.parameters),
        "sliders": [layout.sliders_note(scenario, form.parameters), layout.what_if_note(scenario)],
        "whatif": tables.whatif_card(scenario, form.parameters),
        "equations": tables.equations_card(scenario.fit),
    }
    view.figures["curves"] = figures.curves_figure(scenario)
    if scenario.fit.data.time_metric:
        colour = colours(catalog)[chosen.sweep.keys["system"]]
        view.figures["front"] = figures.front_figure(scenario, colour)
    settled = scenario.exponents | {f"at_{name}": value for name, value in scenario.at.items()}
    if chosen.sweep.is_polling:
        del settled["at_itr_us"]
    view.readings = [form.readings[name].showing(value) for name, value in settled.items()]
    if not scenario.fit.data.varies_delay:
        against = form.readings["against"]
        axes = {name: label for name, label in (against.options or {}).items() if name != "itr_us"}
        view.readings.append(replace(against, options=axes) if has_loads else against.hidden())
    return view


def _details(catalog: Catalog, form: Form) -> View:
    """Show what is slow to compute, and the figures that would delay the first paint."""
    if model_one_knob.is_shown(form) or not (scenario := _chosen(catalog, form).scenario):
        return View()
    sweep, model = scenario.sweep, scenario.fit.model
    estimates = SHARED_FITS.estimates(sweep, model)
    parts = {
        "meaning": layout.meaning(Exponents.of(sweep, estimates), model),
        "parameters": tables.parameters_card(estimates),
        "split" if scenario.parts else "no_split": layout.split_note(scenario),
    }
    drawn = {
        "agreement": details.agreement_figure(scenario, colours(catalog)[sweep.keys["system"]]),
        "residuals": details.residuals_figure(scenario),
    }
    if scenario.parts:
        drawn["split"] = details.split_figure(scenario, scenario.parts)
    return View(parts, drawn, sweep.is_simulated)


def _comparison(catalog: Catalog, form: Form) -> View:
    """Compare α and β across the workload. This bootstraps every sweep."""
    if model_one_knob.is_shown(form):
        return View()
    chosen, model = _chosen(catalog, form, with_peers=True), form["model"]
    if not chosen.scenario:
        return View()
    compared = SHARED_FITS.compared(chosen.sweep, chosen.peers, model)
    parts = {"comparison": layout.comparison(compared, len(chosen.peers), MOST_COMPARED, model)}
    drawn = details.exponents_figure(compared, chosen.sweep, model, colours(catalog))
    return View(parts, {"exponents": drawn}, any(each.sweep.is_simulated for each in compared))


def _scores(catalog: Catalog, form: Form) -> View:
    """Cross-validate, which fits every model five times over."""
    if model_one_knob.is_shown(form) or not (scenario := _chosen(catalog, form).scenario):
        return View()
    card = tables.scores_card(scenario.fit, SHARED_FITS.scores(scenario.sweep), form.parameters)
    return View({"scores": card}, is_simulated=scenario.sweep.is_simulated)


def _table(catalog: Catalog, form: Form) -> list[pd.DataFrame]:
    if model_one_knob.is_shown(form):
        return model_one_knob.table(catalog, form)
    wanted, model = form["rows"], form["model"]
    chosen = _chosen(catalog, form, with_peers=wanted == "exponents")
    is_along = form["against"] == "load" and (wanted == "curves" or not chosen.scenario)
    if is_along or (wanted == "prediction" and form["at_load"]):
        along = _along_load(form, chosen)
        rows = along.prediction if wanted == "prediction" else along.curves
        return [labelled_family(chosen.family, along.fit, rows)]
    if not (scenario := chosen.scenario):
        raise UserError(f"{chosen.sweep.title}: {why_not_fitted(chosen.sweep)}")
    if wanted == "exponents":
        frames = [
            each.sweep.labelled(model, parameter_rows([each.alpha, each.beta], {}))
            for each in SHARED_FITS.compared(chosen.sweep, chosen.peers, model)
        ]
        return [pd.concat(frames, ignore_index=True)]
    if wanted == "parameters":
        score = asdict(SHARED_FITS.scores(chosen.sweep)[model])
        rows = parameter_rows(SHARED_FITS.estimates(chosen.sweep, model), score)
    else:
        rows = scenario.rows(wanted)
    return [labelled(chosen.sweep, scenario.fit, rows)]


PAGE = Page(
    "model",
    "model",
    "Model",
    "How do time and energy scale, and what would an untried setting do?",
    layout.CONTROLS,
    layout.body,
    _read,
    _view,
    _table,
    details=_details,
    slow_details=_comparison,
    checks=_scores,
)

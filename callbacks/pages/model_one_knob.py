"""The Model page of a workload that has no delay × frequency sweep: results along one knob."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import pandas as pd

from jouletrace.api.fit_one_knob import curve_values
from jouletrace.api.questions import FitQuestion
from jouletrace.api.workloads import colours, workloads
from jouletrace.callbacks.forms import Form, Link, Reading
from jouletrace.callbacks.page import View
from jouletrace.layouts.model import one_knob as layout
from jouletrace.loaders.store.catalog import Catalog
from jouletrace.models import parsing
from jouletrace.models.fit.one_knob import LEAST_LEVELS, KnobCurve, find_curves, leading
from jouletrace.models.fit.sweeps import NONE, Sweep

_CHOOSERS = ("load", "system", "variant")


def curves_of(catalog: Catalog, values: dict[str, Any]) -> list[KnobCurve]:
    question = FitQuestion.of({name: v for name, v in values.items() if name not in _CHOOSERS})
    (workload,) = workloads(catalog, question)
    return find_curves(workload, question.goal(workload), question.filters, question.hide_suspect)


def read(link: Link, curves: list[KnobCurve]) -> Iterator[Reading[Any]]:
    for name in _CHOOSERS:
        labels = {curve_values(curve)[name]: _label(curve, name) for curve in curves}
        default = curves[0] if name == "load" else leading(curves)
        choice = link.choose(name, labels, curve_values(default)[name], pin=True)
        if list(labels) == [NONE]:
            yield link.choose(name, labels, NONE).hidden()
        else:
            yield replace(choice, options={}) if name == "variant" and len(labels) == 1 else choice
        curves = [curve for curve in curves if curve_values(curve)[name] == choice.value]
    if curves[0].knob == "itr_us":
        yield link.one("at_itr_us", parsing.between(0, 1e6), None)


def _label(curve: KnobCurve, name: str) -> str:
    if name == "load":
        return curve.workload.load_label(curve.keys["load"]) or NONE
    return f"along {curve.name}" if name == "variant" else str(curve.keys["system"])


def is_shown(form: Form) -> bool:
    """Only a page with a sweep to fit has the menu of models."""
    return "model" not in form.readings


def _chosen(catalog: Catalog, form: Form) -> KnobCurve:
    wanted = {name: form[name] for name in _CHOOSERS}
    return next(each for each in curves_of(catalog, form.values) if curve_values(each) == wanted)


def view(catalog: Catalog, form: Form) -> View:
    curve, at = _chosen(catalog, form), form.values.get("at_itr_us")
    drawn = layout.curve_figure(curve, colours(catalog)[curve.keys["system"]], at)
    parts = {"headline": layout.answer(curve), "sliders": layout.notes(curve, at)}
    return View(parts, {"curves": drawn}, curve.is_simulated)


def add_delay_curve(shown: View, catalog: Catalog, sweep: Sweep) -> None:
    """Where the frequency was never varied there is no fit, but the delays still make a curve."""
    if sweep.workload.runs.dvfs_ghz.nunique() == 1 and sweep.setting_count >= LEAST_LEVELS:
        curve = KnobCurve("itr_us", sweep.keys, sweep.runs, sweep.workload, sweep.goal)
        if curve.metrics:
            colour = colours(catalog)[sweep.keys["system"]]
            shown.figures["curves"] = layout.curve_figure(curve, colour)
            shown.parts["sliders"] = layout.notes(curve, None)


def table(catalog: Catalog, form: Form) -> list[pd.DataFrame]:
    curve = _chosen(catalog, form)
    return [curve.rows(curve.line)]

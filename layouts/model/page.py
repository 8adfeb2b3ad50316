"""The model page's controls, its arrangement and its sentences."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from dash import html

from jouletrace.layouts.components import empty_state, graph, headline, note, slot, stressed
from jouletrace.layouts.controls import SLA, SWEEP, Control
from jouletrace.layouts.links import Parameters, href
from jouletrace.models.fit import comparison as exponents
from jouletrace.models.fit import scenario as scenarios
from jouletrace.models.fit.adequacy import cautions
from jouletrace.models.fit.comparison import Exponents, exponent
from jouletrace.models.fit.forms import ALPHA, BETA
from jouletrace.models.fit.scenario import Scenario
from jouletrace.models.labels import count
from jouletrace.models.sweeps import Sweep

SLIDERS = (
    Control("alpha", "α: time of work ∝ 1/Δ¹⁺ᵅ", "slider", span=(ALPHA.low, ALPHA.high, 0.01)),
    Control("beta", "β: its power ∝ Δ²⁺ᵝ", "slider", span=(BETA.low, BETA.high, 0.01)),
)
CSV_ROWS = {
    "parameters": "Parameters",
    "measured": "Residuals",
    "curves": "Curves",
    "grid": "Front",
    "prediction": "What if",
    "split": "Split",
    "exponents": "α and β",
}

# The sliders start from a fit's own values, so they mean nothing for another fit.
_OF_FIT = ("alpha", "beta")
_OF_RANGE = ("at_itr_us", "at_dvfs_ghz")


def _sweep_control(control: Control) -> Control:
    # The what-if setting stays, to be compared across loads and systems.
    resets = (*control.resets, *_OF_FIT, *_OF_RANGE * (control.name in ("campaign", "workload")))
    return replace(control, resets=resets, narrow=control.narrow or control.name == "power_cap_w")


CONTROLS = (
    *map(_sweep_control, SWEEP),
    Control("model", "Model", narrow=True, resets=_OF_FIT),
    replace(SLIDERS[0], section="What if"),
    SLIDERS[1],
    Control("at_itr_us", "At ITR (µs)", "field", narrow=True, keeps_zoom=True),
    Control("at_dvfs_ghz", "At DVFS (GHz)", "field", narrow=True, keeps_zoom=True),
    replace(SLA, narrow=True),
    Control("against", "Curves along", "radio", narrow=True),
    Control("rows", "The CSV holds", keeps_zoom=True),
)


def body() -> list[Any]:
    def columns(*children: Any) -> html.Div:
        return html.Div(list(children), className="columns model")

    def late(name: str, *title: Any) -> html.Div:
        return graph(name, list(title), "follows", stage="late")

    in_sample = "Over the settings that were fitted, so closer than for an untried one."
    compared = ["α and β across systems and loads", slot("comparison", stage="last")]
    fitted = [slot("equations"), slot("scores", stage="late")]
    return [
        slot("meaning", "meaning awaited", stage="late"),
        graph("curves", ["The model over the measurements", slot("sliders")], "lead"),
        columns(
            graph("front", ["Predicted front", note("Click a point to ask about it.")]),
            slot("whatif"),
        ),
        columns(html.Div(fitted, className="stack"), slot("parameters", "awaited", stage="late")),
        late("agreement", "Predicted against measured", note(in_sample)),
        late("residuals", "Residuals", note("Measured ÷ predicted − 1. Click a cell.")),
        late("split", "Detect, work and quiescent", slot("split", stage="late")),
        slot("no_split", stage="late"),
        slot("comparing", "comparing", "last"),
        graph("exponents", compared, "follows", "last"),
    ]


def answer(scenario: Scenario) -> list[Any]:
    data, runs = scenario.fit.data, scenario.sweep.runs
    basis = (
        f"The {scenario.fit.model} model, fitted to the medians of {count(len(data), 'setting')} "
        f"({count(len(runs), 'run')}); adaptive, governor and failed runs stay out"
    )
    remarks = [words.removesuffix(".") for words in cautions(data)]
    return headline(scenarios.answer(scenario), [basis, *remarks])


def too_small(sweep: Sweep, advice: str | None, parameters: Parameters) -> html.Div:
    way_out: Any = "Or choose another load or system."
    if "itr_us" in parameters or "dvfs_ghz" in parameters:
        unfiltered = href("model", parameters, itr_us=(), dvfs_ghz=())
        way_out = html.A("Or clear the ITR and DVFS filters.", href=unfiltered)
    return empty_state(sweep.title, advice, way_out)


def sliders_note(scenario: Scenario, parameters: Parameters) -> html.P:
    if not scenario.changed:
        return note("Dots are measured and lines are fitted. Move α or β to redraw the lines.")
    alpha, beta = (exponent(scenario.changed.values[name]) for name in _OF_FIT)
    back = html.A("Back to the fit", href=href("model", parameters, alpha=(), beta=()))
    return note([f"Solid lines suppose α = {alpha} and β = {beta}; dotted ones are fitted. ", back])


def meaning(own: Exponents, model: str) -> html.P:
    return html.P(stressed(exponents.meaning(own, model)))


def comparison(found: Sequence[Exponents], sweeps: int, most: int, model: str) -> list[Any]:
    method = "Bars are 95% intervals. A hollow point is not identified, or is on a bound."
    if sweeps > most:
        method += f" Of {count(sweeps, 'sweep')}, the {most} most like this one were taken."
    if too_few := min(sweeps, most) - len(found):
        method += f" Too small to fit: {count(too_few, 'sweep')}."
    return [html.P(exponents.compare(found, model), className="finding"), note(method)]

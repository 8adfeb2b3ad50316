"""The Model page's controls, its arrangement and its sentences."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from dash import html

from jouletrace.layouts.components import (
    card,
    caution,
    disclosure,
    graph,
    headline,
    note,
    slot,
    stressed,
)
from jouletrace.layouts.controls import (
    AS_KNOB,
    CAMPAIGN,
    GOAL,
    HIDE_SUSPECT,
    KNOB_FILTERS,
    WHERE,
    WORKLOAD,
    Control,
)
from jouletrace.layouts.links import CARRIED, Parameters, href
from jouletrace.layouts.model.tables import doubts_of
from jouletrace.models.fit import estimates as exponents
from jouletrace.models.fit.best import Best, setting_name
from jouletrace.models.fit.estimates import Exponents, exponent
from jouletrace.models.fit.fitting import cautions
from jouletrace.models.fit.forms import ALPHA, BETA
from jouletrace.models.fit.loads.scenario import LoadScenario
from jouletrace.models.fit.scenario import Scenario
from jouletrace.models.fit.split import no_split_reason
from jouletrace.models.fit.sweeps import HELD, SWEPT, is_held, is_swept, link_parameters
from jouletrace.models.labels import count
from jouletrace.models.runs import is_missing

SLIDERS = (
    Control("alpha", "α: time of work ∝ 1/Δ¹⁺ᵅ", "slider", span=(ALPHA.low, ALPHA.high, 0.01)),
    Control("beta", "β: its power ∝ Δ²⁺ᵝ", "slider", span=(BETA.low, BETA.high, 0.01)),
)
CSV_ROWS = {
    "parameters": "Parameters",
    "best": "Best settings",
    "measured": "Residuals",
    "curves": "Curves",
    "grid": "Front",
    "prediction": "What if",
    "split": "Split",
    "exponents": "α and β",
}

# The sliders start from a fit's own values, so they mean nothing for another fit.
_OF_FIT = ("alpha", "beta")
# The what-if setting stays within a workload, to be compared across loads and systems.
_OF_WORKLOAD = ("variant", "at_itr_us", "at_dvfs_ghz", "at_load")
_HELD = tuple(entry.name for entry in HELD)
_SWEEP = (
    *(replace(c, resets=(*c.resets, *_OF_WORKLOAD)) for c in (CAMPAIGN, WORKLOAD)),
    Control("load", "Load"),
    Control("system", "System", resets=("variant", *SWEPT, *_HELD)),
    Control("variant", "Hold other knobs at"),
    *(Control(entry.name, entry.heading) for entry in HELD),
    *(control for control in KNOB_FILTERS if control.name in SWEPT),
    *(replace(control, resets=("variant",)) for control in (WHERE, AS_KNOB)),
    HIDE_SUSPECT,
)
CONTROLS = (
    *(replace(control, resets=(*control.resets, *_OF_FIT)) for control in _SWEEP),
    Control("against", "Curves along", "radio"),
    replace(GOAL[0], resets=(*GOAL[0].resets, *_OF_FIT)),
    *GOAL[1:],
    Control("model", "Model", section="What if", resets=_OF_FIT),
    *SLIDERS,
    Control("at_itr_us", "At ITR (µs)", "field", narrow=True, keeps_zoom=True),
    Control("at_dvfs_ghz", "At DVFS (GHz)", "field", narrow=True, keeps_zoom=True),
    Control("at_load", "At load (requests/s)", "field", "such as 500K", keeps_zoom=True),
    Control("rows", "The CSV holds", keeps_zoom=True),
)


def body() -> list[Any]:
    def columns(*children: Any) -> html.Div:
        return html.Div(list(children), className="columns model")

    def late(name: str, *title: Any) -> html.Div:
        return graph(name, list(title), "follows", stage="late")

    def more(title: str, *children: Any) -> html.Details:
        return disclosure(title, *children, class_name="model")

    in_sample = "Over the settings that were fitted, so closer than for an untried one."
    compared = ["α and β, with their intervals", slot("comparison", stage="last")]
    return [
        graph("curves", ["The model over the measurements", slot("sliders")], "lead"),
        slot("meaning", "meaning awaited", stage="late"),
        more(
            "What would another setting do?",
            columns(
                graph("front", ["Predicted front", note("Click a point to ask about it.")]),
                slot("whatif"),
            ),
        ),
        more(
            "How well does the model fit?",
            slot("scores", "awaited scores", stage="checks"),
            late("agreement", "Predicted against measured", note(in_sample)),
            late("residuals", "Residuals", note("Measured ÷ predicted − 1. Click a cell.")),
        ),
        more(
            "Where do the time and the energy go?",
            late("split", "Detect, work and quiescent", slot("split", stage="late")),
            slot("no_split", stage="late"),
        ),
        more(
            "How do other systems and loads compare?",
            slot("comparing", "comparing", "last"),
            graph("exponents", compared, "follows", "last"),
        ),
        more(
            "Equations and parameters",
            columns(slot("equations"), slot("parameters", "awaited", stage="late")),
        ),
    ]


def heading(title: str, sentence: Sequence[str], rest: str) -> html.H1:
    """Set the sentence large, between what it is about and what follows from it."""
    return html.H1(
        [
            html.Span(f"{title}: ", className="about"),
            html.Span(stressed(sentence), className="verdict"),
            html.Span(f" {rest}".rstrip(), className="rest"),
        ],
        className="model",
    )


def _headline(best: Best, remarks: Sequence[str], parameters: Parameters) -> list[Any]:
    _, below = headline([], [*best.summary(), *remarks])
    return [heading(best.sweep.title, *best.verdict()), *_others(best, parameters), below]


def answer(scenario: Scenario, parameters: Parameters) -> list[Any]:
    remarks = [words.removesuffix(".") for words in cautions(scenario.fit.data)]
    return _headline(scenario.best, remarks, parameters)


def load_answer(scenario: LoadScenario) -> list[Any]:
    whole = scenario.family.whole
    doubts = [f"Caution: {words}" for words in whole.goal.cautions]
    if scenario.own_curve[~scenario.own_curve.is_guess].outside_measured.any():
        doubts.append("Caution: this setting is outside the measured range")
    _, below = headline([], [*doubts, scenario.method_words()])
    return [heading(whole.title, scenario.answer(), scenario.saturation_words()), below]


def _others(best: Best, parameters: Parameters) -> list[html.P]:
    """Name the settings that Fronts would name in place of the answer's, with links to them."""
    runs, found = best.sweep.runs, []
    where = [t for t in parameters.get("where", ()) if not is_held(t.partition("=")[0], runs)]
    freed = {**parameters, **dict.fromkeys((*_HELD, *_OF_FIT, *_OF_WORKLOAD), ()), "where": where}
    carried = {name: texts for name, texts in freed.items() if name in (*CARRIED, "hide_suspect")}
    if best.elsewhere:
        links: list[Any] = [
            html.A("See it on Fronts", href=href("", carried, cost=best.sweep.goal.cost))
        ]
        if is_swept(setting := best.elsewhere.best):
            there = link_parameters(setting) | {"load": freed.get("load", ())}
            links = [
                html.A("Fit the model there", href=href("model", freed | there)),
                " · ",
                *links,
            ]
        found.append(html.P([best.elsewhere_words(), " ", *links], className="elsewhere"))
    if words := best.least_energy_words():
        link = html.A("Make energy the cost", href=href("model", parameters, cost="energy_j"))
        found.append(html.P([words, " ", link], className="elsewhere"))
    return found


def not_fitted(best: Best, why: str, parameters: Parameters) -> list[Any]:
    """Name the best measured setting, and say why nothing is predicted."""
    way_out: Any = "Or choose another load, system or model."
    if any(name in parameters for name in SWEPT):
        unfiltered = href("model", parameters, itr_us=(), dvfs_ghz=())
        way_out = html.A("Clear the ITR and DVFS filters.", href=unfiltered)
    problem = html.Div([html.P(why), html.P(way_out)], className="empty")
    return [*_headline(best, [], parameters), problem]


def split_note(scenario: Scenario) -> Any:
    if not scenario.parts:
        return card("Detect, work and quiescent", note(no_split_reason(scenario.fit)))
    return note(f"The bars pass through the what-if setting. {scenario.parts.method}")


def sliders_note(scenario: Scenario, parameters: Parameters) -> html.P:
    if not scenario.changed:
        return note("Dots are measured and lines are fitted. Click a dot to ask about its setting.")
    alpha, beta = (exponent(scenario.changed.values[name]) for name in _OF_FIT)
    back = html.A("Back to the fit", href=href("model", parameters, alpha=(), beta=()))
    return note([f"Solid lines suppose α = {alpha} and β = {beta}; dotted ones are fitted. ", back])


def loads_note() -> html.P:
    return note("The thick line is the what-if setting. Click a dot to ask about its setting.")


def what_if_note(scenario: Scenario) -> html.P | None:
    """Say what the what-if setting does, unless the answer already names it."""
    best, row = scenario.best, dict(scenario.prediction.iloc[0])
    named = best.predicted if best.is_prediction else best.measured
    if named and setting_name(named) == setting_name(row):
        return None
    measured, cost = scenario.measured_at(row), scenario.sweep.goal.cost
    if is_missing((measured or row).get(cost)):
        return None
    verb = "was measured to give" if measured else "is predicted to give"
    words = f"{setting_name(row)} {verb} {best.result_words(measured or row)}. "
    return note([html.Strong("What if: "), words, caution(doubts_of(scenario, row, measured))])


def meaning(own: Exponents, model: str) -> html.P:
    return html.P(stressed(exponents.meaning(own, model)))


def comparison(found: Sequence[Exponents], sweeps: int, most: int, model: str) -> list[Any]:
    method = "Bars are 95% intervals. A hollow point is not identified, or is on a bound."
    if sweeps > most:
        method += f" Of {count(sweeps, 'sweep')}, the {most} most like this one were taken."
    if too_few := min(sweeps, most) - len(found):
        method += f" Not fitted, for lack of data: {count(too_few, 'sweep')}."
    return [html.P(exponents.compare(found, model), className="finding"), note(method)]

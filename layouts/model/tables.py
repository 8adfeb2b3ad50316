"""The Model page's cards: equations, predictions, parameters and cross-validated errors."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from dash import html

from jouletrace.layouts.components import card, caution, note, table
from jouletrace.layouts.links import Parameters, href
from jouletrace.layouts.model.figures import results
from jouletrace.models.fit.best import setting_name
from jouletrace.models.fit.estimates import CONFIDENCE, REPLICATES, Estimate
from jouletrace.models.fit.fitting import FOLDS, Fit, Score
from jouletrace.models.fit.forms import ALPHA
from jouletrace.models.fit.predictions import predict
from jouletrace.models.fit.scenario import Scenario
from jouletrace.models.labels import NOT_MEASURED, number, plain, quantity, with_minus
from jouletrace.models.metrics import metric
from jouletrace.models.runs import Run, is_missing

_PARAMETER = re.compile(r"([+−] )?\$(\w+)")
_TOKEN = re.compile(r"[\^_]\{|\}|[^\^_}]+")
_SCRIPTS = {"^{": html.Sup, "_{": html.Sub}
_DEFINITIONS = {
    "‖": "‖a, b‖_{n} = (a^{n} + b^{n})^{1/n}",
    "S_{": "S_{m}(x) = x^{m} / (1 + x^{m})",
}


def typeset(formula: str) -> list[Any]:
    """Turn a formula into HTML, in which `^{…}` is raised and `_{…}` lowered."""

    def until_closed(tokens: Iterator[str]) -> list[Any]:
        parts = []
        for token in tokens:
            if token == "}":
                break
            parts.append(_SCRIPTS[token](until_closed(tokens)) if token in _SCRIPTS else token)
        return parts

    return until_closed(iter(_TOKEN.findall(formula)))


def signed(value: float, digits: int = 3) -> str:
    return with_minus(number(value, digits))


def _with_values(fit: Fit) -> Callable[[re.Match[str]], str]:
    units = {parameter.name: parameter.unit for parameter in (ALPHA, *fit.form.parameters)}

    def replace(match: re.Match[str]) -> str:
        sign, value = match[1] or "", fit.values[match[2]]
        if sign and value < 0:
            sign, value = "− " if sign == "+ " else "+ ", -value
        return f"{sign}{signed(value)}\N{NO-BREAK SPACE}{units[match[2]]}".rstrip()

    return replace


def equations_card(fit: Fit) -> html.Section:
    form, data = fit.form, fit.data
    symbols = {parameter.name: parameter.symbol for parameter in (ALPHA, *form.parameters)}
    lines = []
    for equation in form.equations:
        general = _PARAMETER.sub(lambda match: (match[1] or "") + symbols[match[2]], equation)
        left, right = general.split(" = ", 1)
        fitted = _PARAMETER.sub(_with_values(fit), equation).split(" = ", 1)[1]
        sides = [html.Div(typeset(f"= {right}"))]
        if fitted != right:
            sides.append(html.Div(typeset(f"= {fitted}"), className="fitted"))
        lines += [html.Dt(typeset(left)), html.Dd(sides)]
    terms = [f"Δ = DVFS / {data.top_ghz:g} GHz"]
    terms += [words for sign, words in _DEFINITIONS.items() if sign in "".join(form.equations)]
    words = "; ".join(terms) + "."
    if data.loop == "closed":
        words += f" Time and energy are per {'request' if data.run_length else 'run'}."
    if fit.model == "corrected":
        words += " A Gaussian process on the log residuals then corrects the results."
    return card("Equations", html.Dl(lines, className="equations"), note(typeset(words)))


def doubts_of(scenario: Scenario, row: Run, measured: Run | None) -> str:
    found = ["outside the measured range"] if row["outside_measured"] else []
    if is_missing(row[scenario.fit.data.energy_metric]):
        found.append("this model has no energy at ITR 0")
    if measured and not measured["can_win"]:
        found.append(f"as measured, it {scenario.sweep.goal.miss_words(measured)}")
    elif not measured and (doubt := scenario.best.sla_doubt(row)):
        found.append(doubt)
    words = "; ".join(found)
    return words[:1].upper() + words[1:]


def _result(name: str, row: Run, measured: Run | None) -> list[Any]:
    """Show a setting's measured mean if it has one, and what the model predicts for it."""
    interval = f"{number(row[f'{name}_low'])} to {number(row[f'{name}_high'])}"
    if measured and not is_missing(measured[name]):
        predicted = note(f"predicted {number(row[name])}")
        return [html.Strong(number(measured[name])), note("measured"), predicted]
    if is_missing(row[name]):
        return [NOT_MEASURED]
    return [html.Strong(number(row[name])), note(interval), note("predicted")]


def whatif_card(scenario: Scenario, parameters: Parameters) -> html.Section:
    best = scenario.best
    is_miss = best.measured and not best.measured["can_win"]
    settings = {
        "What if": scenario.at,
        "Nearest measured miss" if is_miss else "Best measured": best.measured,
        "Best untried": best.predicted,
        "Best untried, with margin": best.with_margin,
    }

    shown = {title: setting for title, setting in settings.items() if setting}
    delays_us, ghz = ([each[name] for each in shown.values()] for name in ("itr_us", "dvfs_ghz"))
    predicted = predict(scenario.fit, np.nan_to_num(delays_us), ghz).to_dict("records")

    def cells(title: str, row: Run) -> list[Any]:
        itr_us = () if scenario.sweep.is_polling else plain(row["itr_us"])
        link = href("model", parameters, at_itr_us=itr_us, at_dvfs_ghz=plain(row["dvfs_ghz"]))
        measured = scenario.measured_at(row)
        about = [html.Strong(title), html.Div(html.A(setting_name(row), href=link))]
        about.append(html.Div(caution(doubts_of(scenario, row, measured))))
        return [about, *(_result(name, row, measured) for name in scenario.fit.data.metrics)]

    rows = map(cells, shown, predicted)
    method = "Ranges are 90% prediction intervals, calibrated only within the measured range."
    if best.with_margin:
        method += " With margin, the whole interval meets the SLA."
    if scenario.changed:
        method += " These figures use the fitted α and β."
    headings = ["Setting", *(result.title for result in results(scenario))]
    return card("Predictions", table(headings, rows, (1, 2)), note(method), class_name="whatif")


def parameters_card(estimates: Sequence[Estimate]) -> html.Section:
    def cells(estimate: Estimate) -> list[Any]:
        parameter = estimate.parameter
        source = f", from {estimate.source}" if estimate.source else ""
        doubts = "; ".join(estimate.doubts)
        doubts = doubts[:1].upper() + doubts[1:]
        return [
            html.Span(typeset(parameter.symbol), className="symbol"),
            f"{signed(estimate.value)} {parameter.unit}".rstrip(),
            ""
            if is_missing(estimate.value)
            else f"{signed(estimate.low)} to {signed(estimate.high)}",
            [caution(f"{doubts}. " if doubts else ""), *typeset(parameter.meaning + source)],
        ]

    headings = ["", "Value", f"{CONFIDENCE:.0%} interval", "Meaning"]
    method = f"Intervals come from {REPLICATES} bootstrap replicates over settings."
    if not all(estimate.is_sound for estimate in estimates):
        method += (
            " This sweep does not fix a parameter that is not identified or on a bound: do not "
            "quote it. The cross-validated error still says how far to trust predictions."
        )
    rows = map(cells, estimates)
    return card("Parameters", table(headings, rows, (1, 2)), note(method), class_name="parameters")


def scores_card(fit: Fit, scores: Mapping[str, Score], parameters: Parameters) -> html.Section:
    first = 0 if fit.data.time_metric else 1

    def cells(model: str, score: Score) -> list[Any]:
        link = html.A(model, href=href("model", parameters, model=model, alpha=(), beta=()))
        errors = (score.time_error_pct, score.energy_error_pct)[first:]
        covered = (score.time_covered_pct, score.energy_covered_pct)[first:]
        return [
            html.Strong(model) if model == fit.model else link,
            *(quantity(error_pct, "%", 2) for error_pct in errors),
            " / ".join(NOT_MEASURED if is_missing(pct) else f"{pct:.0f}" for pct in covered) + " %",
        ]

    headings = ["Model", *(metric(name).label for name in fit.data.metrics), "Within 90% intervals"]
    rows = [cells(model, score) for model, score in scores.items()]
    method = f"Mean absolute error on settings that were held out of the fit, in {FOLDS} folds."
    return card("Cross-validated error", table(headings, rows, (1, 2, 3)), note(method))

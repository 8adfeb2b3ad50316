"""The model page's tables: predictions, parameters and cross-validated errors."""

from collections.abc import Mapping, Sequence
from typing import Any

from dash import html

from jouletrace.layouts.components import card, caution, note, table
from jouletrace.layouts.links import Parameters, href
from jouletrace.layouts.model.equations import signed, typeset
from jouletrace.layouts.model.panels import results
from jouletrace.models.fit.estimates import CONFIDENCE, REPLICATES, Estimate
from jouletrace.models.fit.scenario import Scenario
from jouletrace.models.fit.validation import FOLDS, Score
from jouletrace.models.labels import NOT_MEASURED, number, plain, quantity, swept_label
from jouletrace.models.metrics import metric
from jouletrace.models.runs import Run, is_missing
from jouletrace.models.sweeps import Sweep


def _doubts(scenario: Scenario, row: Run) -> list[str]:
    found = ["Outside the measured range"] * bool(row["outside_measured"])
    if is_missing(row["energy_j"]):
        found.append("This model has no energy at ITR 0")
    if scenario.sweep.loop == "open" and row["p99_us_high"] > scenario.sla_us:
        found.append("Over the SLA" if row["p99_us"] > scenario.sla_us else "May break the SLA")
    return found


def _predicted(name: str, row: Run, measured: Run | None) -> Any:
    if is_missing(row[name]):
        return NOT_MEASURED
    lines: list[Any] = [html.Strong(number(row[name]))]
    lines.append(note(f"{number(row[f'{name}_low'])} to {number(row[f'{name}_high'])}"))
    lines.append(
        note(f"measured {number(measured[f'{name}_measured'])}" if measured else "untried")
    )
    return lines


def whatif_card(scenario: Scenario, parameters: Parameters) -> html.Section:
    choice = scenario.choice
    best = "Least energy" if scenario.sweep.loop == "open" else "Least energy × time"
    settings = {
        "What if": dict(scenario.prediction.iloc[0]),
        best if choice.best["within_sla"] else "Nearest miss": choice.best,
        "Least energy, with margin": choice.safe,
    }

    def cells(title: str, row: Run) -> list[Any]:
        itr_us = () if scenario.sweep.is_polling else plain(row["itr_us"])
        link = href("model", parameters, at_itr_us=itr_us, at_dvfs_ghz=plain(row["dvfs_ghz"]))
        about = [html.Strong(title), html.Div(html.A(swept_label(row), href=link))]
        about.append(html.Div(caution("; ".join(_doubts(scenario, row)))))
        measured = scenario.measured_at(row)
        return [about, *(_predicted(result.name, row, measured) for result in results(scenario))]

    rows = [cells(title, row) for title, row in settings.items() if row]
    method = "Ranges are 90% prediction intervals, calibrated only within the measured range."
    if choice.safe:
        method += " With margin, the whole interval of p99 meets the SLA."
    if scenario.changed:
        method += " These figures use the fitted α and β."
    headings = ["Setting", *(result.title for result in results(scenario))]
    return card("Predictions", table(headings, rows, (1, 2)), note(method), class_name="whatif")


def parameters_card(estimates: Sequence[Estimate]) -> html.Section:
    def cells(estimate: Estimate) -> list[Any]:
        parameter = estimate.parameter
        source = f", from {estimate.source}" if estimate.source else ""
        doubts = "; ".join(estimate.doubts).capitalize()
        return [
            html.Span(typeset(parameter.symbol), className="symbol"),
            f"{signed(estimate.value)} {parameter.unit}".rstrip(),
            f"{signed(estimate.low)} to {signed(estimate.high)}",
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


def scores_card(
    sweep: Sweep, scores: Mapping[str, Score], chosen: str, parameters: Parameters
) -> html.Section:
    def cells(model: str, score: Score) -> list[Any]:
        link = html.A(model, href=href("model", parameters, model=model, alpha=(), beta=()))
        errors = (score.time_error_pct, score.energy_error_pct)
        covered = (score.time_covered_pct, score.energy_covered_pct)
        return [
            html.Strong(model) if model == chosen else link,
            *(quantity(error_pct, "%", 2) for error_pct in errors),
            " / ".join(NOT_MEASURED if is_missing(pct) else f"{pct:.0f}" for pct in covered) + " %",
        ]

    headings = ["Model", metric(sweep.performance).label, "Energy", "Within 90% intervals"]
    rows = [cells(model, score) for model, score in scores.items()]
    method = f"Mean absolute error on settings that were held out of the fit, in {FOLDS} folds."
    return card("Cross-validated error", table(headings, rows, (1, 2, 3)), note(method))

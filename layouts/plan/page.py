"""The Plan page's controls, its arrangement and its tables."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any
from urllib.parse import quote

import pandas as pd
from dash import html

from jouletrace.layouts.components import (
    caution,
    disclosure,
    graph,
    headline,
    note,
    slot,
    swatch,
    table,
    tag,
)
from jouletrace.layouts.controls import (
    AS_KNOB,
    CAMPAIGN,
    GOAL,
    HIDE_SUSPECT,
    KNOB_FILTERS,
    WORKLOAD,
    Control,
)
from jouletrace.layouts.links import Parameters, href
from jouletrace.models.labels import NOT_MEASURED, listed, number, plain, rate_words
from jouletrace.models.metrics import metric
from jouletrace.models.plan import STRATEGIES, answers
from jouletrace.models.plan.curves import hours_words
from jouletrace.models.plan.next_runs import next_runs
from jouletrace.models.plan.outlook import GUESS, MEASURED, UNKNOWN
from jouletrace.models.plan.plans import Plan
from jouletrace.models.plan.strategies import NO_SETTING
from jouletrace.models.runs import is_missing

PRICES = ("price_per_kwh", "co2_g_per_kwh")
CONTROLS = (
    *(replace(c, resets=(*c.resets, "peak")) for c in (CAMPAIGN, WORKLOAD)),
    Control("system", "System"),
    Control("baseline", "Baseline", optional=True),
    Control("shape", "Typical shape", section="The day's load"),
    Control("peak", "Peak (requests/s)", "field", "such as 600K"),
    Control("curve", "Or paste loads", "field", "e.g. 200K:20h 600K:4h"),
    Control("servers", "Servers", "field", section="The fleet"),
    Control("price_per_kwh", "Price per kWh", "field", "e.g. 0.2", narrow=True),
    Control("co2_g_per_kwh", "CO₂ (g/kWh)", "field", "e.g. 400", narrow=True),
    *GOAL,
    Control("headroom_pct", "Headroom (%)", "field"),
    Control("measured_only", "Use measurements only", "switch"),
    replace(KNOB_FILTERS[0], section="Settings to choose from"),
    *KNOB_FILTERS[1:],
    AS_KNOB,
    HIDE_SUSPECT,
)
_RANGES = "A range is the model's 90% interval, or else spans the neighbouring measurements."
_TAGS: dict[str, Any] = {MEASURED: "good", GUESS: "warning", UNKNOWN: "warning"}


def body() -> list[Any]:
    def more(title: str, name: str) -> html.Details:
        return disclosure(title, slot(name), class_name="plan")

    return [
        slot("strategies", "strategies"),
        graph("day", ["Power and latency as the load changes", slot("basis")]),
        more("Which setting runs at which load?", "steps"),
        more("What does the plan rest on, and what would firm it up?", "next"),
        more("Every strategy at every load", "rows"),
        more("Save the plan for a server", "saved"),
    ]


def _sentence(phrase: str) -> str:
    """Start with a capital, unless the first word is a name."""
    first = phrase.split()[0]
    return f"{phrase[0].upper() if first.isalpha() else phrase[0]}{phrase[1:]}."


def answer(plan: Plan) -> list[Any]:
    doubts = answers.cautions(plan)
    remarks = [f"Caution: {'; '.join(doubts)}"] if doubts else []
    return headline(answers.answer(plan), [*remarks, *answers.terms(plan)])


def strategies(plan: Plan, colours: Mapping[str, str]) -> list[Any]:
    """Give a card to each strategy, with its totals."""

    def card(strategy: str) -> html.Section:
        kwh, *more = answers.yearly_words(plan, strategy) or [NOT_MEASURED]
        total: list[Any] = [
            html.Strong(kwh),
            "" if kwh == NOT_MEASURED else f" {answers.period_words(plan)} ",
        ]
        if strategy != "baseline" and (change := answers.saving_pct(plan, strategy)) is not None:
            total.append(tag(answers.change_words(change), "good" if change < 0 else "warning"))
        return html.Section(
            [
                html.H2(swatch(STRATEGIES[strategy], colours[strategy])),
                html.P(total, className="total"),
                *([note(_sentence(listed(more)))] if more else []),
                note(answers.strategy_words(plan, strategy)),
            ],
            className="card",
        )

    return [html.Div(list(map(card, plan.parts))), note(_sentence(answers.meter_words(plan)))]


def basis_note(plan: Plan) -> html.P:
    return note(_sentence(answers.basis_words(plan)))


def _figures(plan: Plan) -> list[str]:
    shown = [plan.goal.performance, "power_w" if plan.meter else None]
    return [name for name in shown if name]


def _figure(row: pd.Series, name: str) -> list[Any]:
    low, high = row[f"{name}_low"], row[f"{name}_high"]
    interval = [] if is_missing(low) else [note(f"{number(low, 3)} to {number(high, 3)}")]
    return [number(row[name], 3), *interval]


def _basis(row: pd.Series) -> list[Any]:
    cells: list[Any] = [tag(row.basis, _TAGS.get(row.basis, "plain"))]
    if row.measured_at_load > row.load:
        cells.append(f" from {rate_words(row.measured_at_load)}")
    if row.within_sla is not pd.NA and not row.within_sla:
        cells.append(caution(" misses the SLA" if row.is_measured else " may miss the SLA"))
    return cells


def steps(plan: Plan, carried: Parameters) -> list[Any]:
    """List the schedule's steps, each with its figures at its highest load."""
    rows, names = [], _figures(plan)
    for step, own in plan.steps["schedule"]:
        top, low = own.iloc[-1], rate_words(step.from_load)
        loads = f"{f'{low} to' if step.from_load else 'Up to'} {rate_words(step.up_to_load)}"
        link = href("", carried, system=top.system, load=(), point=plain(step.run_id or ""))
        setting = html.A(answers.setting_words(plan, "schedule", top.choice), href=link)
        figures = (_figure(top, name) for name in names)
        rows.append([loads, setting, hours_words(own.hours.sum()), *figures, _basis(top)])
    if not rows:
        return [note("No load of the curve has a setting.")]
    headings = ["Requests/s", "Setting", "A day", *(metric(n).title for n in names), "Figures are"]
    method = f"Figures are those at a step's highest load. {_RANGES}"
    return [table(headings, rows, range(2, 3 + len(names))), note(method)]


def firming(plan: Plan) -> list[Any]:
    runs = [
        [run.system, run.setting, rate_words(run.load), _sentence(run.reason)]
        for run in next_runs(plan)
    ]
    notes = html.Ul([html.Li(_sentence(words)) for words in answers.grounds(plan)])
    if not runs:
        return [notes, note("Every figure was measured, with no caution.")]
    return [notes, table(["Measure next", "Setting", "Requests/s", "Why"], runs, [2])]


def every_load(plan: Plan) -> list[Any]:
    names = _figures(plan)
    rows = [
        [
            STRATEGIES[strategy],
            "none"
            if row.choice == NO_SETTING
            else answers.setting_words(plan, strategy, row.choice),
            rate_words(row.load),
            hours_words(row.hours),
            *(_figure(row, name) for name in names),
            number(row.kwh_per_year),
            _basis(row),
        ]
        for strategy, own in plan.parts.items()
        for _, row in own.iterrows()
    ]
    headings = ["Strategy", "Setting", "Requests/s", "A day", *(metric(n).title for n in names)]
    headings += ["kWh a year", "Figures are"]
    return [table(headings, rows, range(2, 5 + len(names))), note(_RANGES)]


def saved(text: str | None) -> list[Any]:
    if text is None:
        return [note("There is no plan to save.")]
    address = f"data:application/toml;charset=utf-8,{quote(text)}"
    link = html.A("Download PLAN.toml", href=address, download="PLAN.toml", className="button")
    commands = {
        "jouletrace apply PLAN.toml --interface eth0": "puts the single setting on a server.",
        "jouletrace govern plan PLAN.toml --interface eth0": "follows the schedule.",
    }
    uses = [html.P([html.Code(command), " ", does]) for command, does in commands.items()]
    return [html.Div(link, className="actions"), *uses, html.Pre(text, tabIndex=0)]

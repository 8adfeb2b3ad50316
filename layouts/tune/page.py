"""The tuner page's controls, its answer and its tables."""

from dataclasses import replace
from typing import Any

import numpy as np
from dash import html

from jouletrace.layouts.components import card, caution, graph, headline, note, slot, table
from jouletrace.layouts.controls import AS_KNOB, CAMPAIGN, GOAL, KNOB_FILTERS, WORKLOAD, Control
from jouletrace.layouts.links import Parameters, href
from jouletrace.models.arrays import Floats
from jouletrace.models.knobs import KNOB_NAMES
from jouletrace.models.labels import NOT_MEASURED, count, number
from jouletrace.models.metrics import metric
from jouletrace.models.runs import is_missing
from jouletrace.models.tuner import answers
from jouletrace.models.tuner.landscape import NOTHING_FOUND_PCT, Landscape
from jouletrace.models.tuner.replay import Replay

# Released links may hold `variant` and `objective`. They show in these two menus.
_REPLACES = {"campaign": "variant", "workload": "variant", "where": "variant", "cost": "objective"}
CONTROLS = (
    *(
        replace(control, resets=(*control.resets, _REPLACES[control.name]))
        if control.name in _REPLACES
        else control
        for control in (
            CAMPAIGN,
            WORKLOAD,
            Control("load", "Load"),
            Control("system", "System", resets=("variant", *KNOB_NAMES)),
            *KNOB_FILTERS,
            AS_KNOB,
            *GOAL,
        )
    ),
    Control("trials", "Trials", "field", section="Search", narrow=True),
    Control("seed", "Seed", "field", narrow=True),
    Control("prior", "Prior", "radio"),
    Control("penalty", "Use the paper's SLA penalty", "switch"),
    Control("noisy", "A trial returns one repeat", "switch"),
    Control("rows", "The CSV holds", "radio", keeps_zoom=True),
)


def body() -> list[Any]:
    blind = note("The tuner sees only the numbered settings. A + marks a cell with later trials.")
    figures = [graph("trials", ["Trials", blind]), graph("progress", "Gap to the true best")]
    return [
        html.Div(figures, className="columns tune"),
        graph("knobs", "Each knob, trial by trial"),
        slot("seeds", stage="late"),
        slot("steps"),
    ]


def answer(replay: Replay, remarks: list[str]) -> list[Any]:
    first, second = answers.answer(replay)
    return headline(["", first, " " + second], remarks)


def _excess(value: float) -> str:
    return NOT_MEASURED if is_missing(value) else answers.excess_words(value)


def steps_card(replay: Replay) -> html.Section:
    landscape, goal = replay.landscape, replay.landscape.goal
    shown = goal.metrics
    trials = zip(replay.steps, replay.trials.to_dict("records"), replay.excess_pct(), strict=True)
    rows = [
        [
            at,
            landscape.words(step.tried),
            *(number(trial[name]) for name in shown),
            "" if trial["can_win"] else caution(answers.verdict(goal, trial)),
            NOT_MEASURED if step.chosen is None else landscape.words(step.chosen),
            _excess(excess_pct),
        ]
        for at, (step, trial, excess_pct) in enumerate(trials, 1)
    ]
    headings = ["Trial", "Setting", *(metric(name).title for name in shown)]
    headings += ["", "Choice so far", "Its excess"]
    numeric = [*range(2, 2 + len(shown)), len(headings) - 1]
    method = (
        "Excess is how far a setting's mean cost lies above that of the best setting. "
        "Random search is the exact mean over all orders of trying, counting "
        f"{NOTHING_FOUND_PCT:g}% while it has found no setting that can win."
    )
    return card("Trial by trial", table(headings, rows, numeric), note(method))


def seeds_card(landscape: Landscape, scores_pct: Floats, parameters: Parameters) -> html.Section:
    """Tabulate other seeds. `scores_pct` has a row for each from 0, and a column per trial."""
    seeds, last = scores_pct.shape
    random_pct = landscape.random_excess_pct(last)
    rows = []
    for trials in sorted({*range(4, last, 4), last}):
        scores = scores_pct[:, trials - 1]
        worst = int(scores.argmax())
        link = href("tune", parameters, seed=str(worst), trials=str(trials))
        rows.append(
            [
                count(trials, "trial"),
                _excess(scores.mean()),
                html.A(_excess(scores[worst]), href=link, title=f"Open seed {worst}"),
                f"{np.count_nonzero(scores == 0)} of {seeds}",
                _excess(random_pct[trials - 1]),
            ]
        )
    headings = ["After", "Mean excess", "Worst seed", "Found the best", "Random search"]
    return card(
        f"Was it luck? The same search with {seeds} seeds", table(headings, rows, range(1, 5))
    )

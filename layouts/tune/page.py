"""The tuner page's controls, its answer and its tables."""

from dataclasses import replace
from typing import Any

import numpy as np
from dash import html

from jouletrace.layouts.components import caution, disclosure, graph, headline, note, slot, table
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
    Control("prior", "Prior: what to expect at first", "radio"),
    Control("penalty", "Count an SLA miss as extra cost", "switch"),
    Control("noisy", "A trial returns one repeat", "switch"),
    Control("rows", "The CSV holds", "radio", keeps_zoom=True),
)


def body() -> list[Any]:
    blind = note(
        "A replay on stored runs: the tuner saw only the numbered settings, in that order. "
        "A + marks a cell that it tried again, and a blank cell was never measured."
    )
    figures = [graph("progress", "Gap to the true best"), graph("knobs", "Each knob")]
    return [
        graph("trials", ["Where the tuner looked", blind], "tune"),
        disclosure("How fast it closed in, beside random search", *figures, class_name="closing"),
        slot("seeds", stage="late"),
        slot("steps"),
    ]


def answer(replay: Replay, remarks: list[str]) -> list[Any]:
    first, second = answers.answer(replay)
    title, *rest = headline(["", first], remarks)
    return [title, html.P(second, className="beside"), *rest]


def _excess(value: float) -> str:
    return NOT_MEASURED if is_missing(value) else answers.excess_words(value)


def steps_card(replay: Replay) -> html.Details:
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
    headings += ["Cannot win", "Choice so far", "Above the best"]
    numeric = [*range(2, 2 + len(shown)), len(headings) - 1]
    method = (
        "The last column is how far the choice's mean cost lies above that of the best setting. "
        "Random search is the exact mean over all orders of trying, counting "
        f"{NOTHING_FOUND_PCT:g}% while it has found no setting that can win."
    )
    return disclosure(
        "Every trial, and what the tuner would then have chosen",
        table(headings, rows, numeric),
        note(method),
    )


def seeds_card(landscape: Landscape, scores_pct: Floats, parameters: Parameters) -> html.Details:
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
    headings = ["After", "Above the best, on average", "With the worst seed", "Found the best"]
    found = np.count_nonzero(scores_pct[:, -1] == 0)
    return disclosure(
        f"Was it luck? {found} of {seeds} seeds found the best within {count(last, 'trial')}",
        table([*headings, "Random search"], rows, range(1, 5)),
    )

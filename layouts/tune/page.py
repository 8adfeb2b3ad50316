"""The tuner page's controls, its answer and its tables."""

from typing import Any

import numpy as np
from dash import html

from jouletrace.layouts.components import card, caution, graph, headline, note, slot, table
from jouletrace.layouts.controls import SLA, SWEEP, Control
from jouletrace.layouts.links import Parameters, href
from jouletrace.models.arrays import Floats
from jouletrace.models.labels import NOT_MEASURED, count, number
from jouletrace.models.metrics import metric
from jouletrace.models.runs import is_missing
from jouletrace.models.tuner import answers
from jouletrace.models.tuner.landscape import NOTHING_FOUND_PCT, Landscape
from jouletrace.models.tuner.replay import Replay

CONTROLS = (
    *SWEEP,
    Control("objective", "Minimise", "radio", section="Search"),
    SLA,
    Control("trials", "Trials", "field", narrow=True),
    Control("seed", "Seed", "field", narrow=True),
    Control("prior", "Prior", "radio"),
    Control("penalty", "Use the paper's SLA penalty", "switch"),
    Control("noisy", "A trial returns one repeat", "switch"),
    Control("rows", "The CSV holds", "radio", keeps_zoom=True),
)


def body() -> list[Any]:
    blind = note("The tuner sees only the numbered settings.")
    figures = [graph("trials", ["Trials", blind]), graph("progress", "Gap to the true best")]
    return [html.Div(figures, className="columns tune"), slot("seeds", stage="late"), slot("steps")]


def answer(replay: Replay) -> list[Any]:
    first, second = answers.answer(replay)
    aim = f"{replay.landscape.sweep.title}: {answers.goal_words(replay.landscape.goal)}"
    return headline(["", first, " " + second], [aim, *replay.landscape.sweep.cautions])


def _excess(value: float) -> str:
    return NOT_MEASURED if is_missing(value) else answers.excess_words(value)


def steps_card(replay: Replay) -> html.Section:
    landscape, goal = replay.landscape, replay.landscape.goal
    shown = list(dict.fromkeys([landscape.sweep.performance, "energy_j", goal.metric.name]))
    rows = [
        [
            row["trial"],
            answers.knob_words(landscape, step.tried),
            *(number(row[name]) for name in shown),
            caution("over the SLA") if row["meets_sla"] is False else "",
            NOT_MEASURED if step.chosen is None else answers.knob_words(landscape, step.chosen),
            _excess(row["excess_pct"]),
        ]
        for step, row in zip(replay.steps, replay.rows().to_dict("records"), strict=True)
    ]
    headings = ["Trial", "Setting", *(metric(name).title for name in shown)]
    headings += ["", "Choice so far", "Its excess"]
    numeric = [*range(2, 2 + len(shown)), len(headings) - 1]
    method = (
        "Excess is how far a setting's median lies above that of the best setting within the SLA. "
        "Random search is the exact mean over all orders of trying, counting "
        f"{NOTHING_FOUND_PCT:g}% while it has found nothing within the SLA."
    )
    return card("Trial by trial", table(headings, rows, numeric), note(method))


def seeds_card(landscape: Landscape, scores_pct: Floats, parameters: Parameters) -> html.Section:
    """`scores_pct` has a row for each seed from 0, and a column for each trial."""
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

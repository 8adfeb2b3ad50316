"""The Compare page's controls and tables."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from dash import html

from jouletrace.layouts.compare.waterfall import BASIS_WORDS
from jouletrace.layouts.components import (
    card,
    caution,
    disclosure,
    graph,
    headline,
    link_button,
    note,
    slot,
    table,
    tag,
)
from jouletrace.layouts.controls import AS_KNOB, FILTERS, GOAL, HIDE_SUSPECT, WORKLOAD, Control
from jouletrace.layouts.links import Parameters, why_href
from jouletrace.models.compare import answers
from jouletrace.models.compare.comparison import Bests, Comparison
from jouletrace.models.compare.intervals import Change
from jouletrace.models.compare.plane import Plane
from jouletrace.models.explain import story
from jouletrace.models.explain.causes import MEANINGS, Causes
from jouletrace.models.knobs import is_knob
from jouletrace.models.labels import NOT_MEASURED, number, percent, setting_label
from jouletrace.models.metrics import metric

_SIDES = ("by", "a", "b")
_LARGEST_LISTED = 10

CONTROLS = (
    Control("run", "This setting", section="Why?"),
    Control("against", "Against"),
    Control("by", "Compare by", section="Is it real?", resets=("a", "b")),
    Control("a", "From (A)", pins=_SIDES),
    Control("b", "To (B)", pins=_SIDES),
    Control("metric", "Metrics; the first is mapped", "multi", "The goal's"),
    replace(WORKLOAD, section="Data", resets=(*WORKLOAD.resets, *_SIDES, "metric")),
    Control("campaign", "Campaign", "multi"),
    *(control for control in FILTERS if control.name not in ("campaign", "workload")),
    AS_KNOB,
    *GOAL,
    HIDE_SUSPECT,
)


def body() -> list[Any]:
    return [
        slot("verdicts"),
        graph("waterfall", "From one energy to the other, by cause"),
        graph("plane", "Where the difference lies"),
        graph("changes", "Each change, with its 95% interval"),
        slot("where"),
        graph("fronts", "Both fronts, of the settings that could win"),
        slot("best"),
        slot("parts"),
        slot("measured"),
        graph("gaps", "Gaps between interrupts, in one traced run of each", stage="late"),
        graph("batches", "Batches, in the same runs", stage="late"),
        slot("real"),
    ]


def _verdict(found: Change, name: str) -> html.Span:
    is_better = found.verdict == metric(name).better
    return tag(found.verdict, "plain" if not found.is_real else "good" if is_better else "warning")


def verdicts_card(comparison: Comparison) -> html.Section:
    rows = [
        [
            metric(name).title,
            *map(number, (found.a, found.b)),
            found.change_words,
            found.interval_words or NOT_MEASURED,
            number(found.pairs),
            [_verdict(found, name), " ", answers.advice(found)],
        ]
        for name, found in comparison.changes.items()
    ]
    headings = ["Metric", *comparison.names, "Change", "95% interval", "Pairs", "Verdict"]
    method = "Values are geometric means over the paired settings, each of which counts alike."
    if comparison.pairs == 1:
        method = (
            "Values are the means of the repeats. An interval on Fronts may be wider, since it "
            "allows for the luck of being picked as the best."
        )
    return card("Is it real?", table(headings, rows, range(1, 6)), note(method), class_name="sides")


def where_card(plane: Plane, names: tuple[str, str], carried: Parameters) -> html.Details:
    """List the pairs that changed most, each with the way to its causes."""
    pairing, signs = plane.pairing, plane.beyond_noise()
    rows = []
    for place in np.argsort(-np.abs(plane.log_ratios), kind="stable")[:_LARGEST_LISTED]:
        a, b = (dict(runs.iloc[place]) for runs in plane.examples)
        words = [b[name] for name in ("campaign", "system") if name in pairing.varying]
        words.append(pairing.workload.load_label(b["load"]) if "load" in pairing.varying else "")
        words.append(setting_label(b, filter(is_knob, pairing.varying), ""))
        rows.append(
            [
                " · ".join(filter(None, words)),
                *(number(side.mean[place]) for side in (plane.a, plane.b)),
                percent(100 * math.expm1(plane.log_ratios[place])),
                f"{plane.a.runs[place]:.0f} and {plane.b.runs[place]:.0f}",
                "no repeats" if signs is None else "yes" if signs[place] else "no",
                html.A("Why?", href=why_href(b["run_id"], carried, a["run_id"])),
            ]
        )
    headings = ["Setting", *names, "Change", "Runs", "Beyond the noise", "Causes"]
    title = f"The settings whose {metric(plane.name).noun} changed most"
    return disclosure(title, table(headings, rows, range(1, 5)), class_name="sides")


def bests_card(comparison: Comparison, carried: Parameters) -> html.Section:
    goal = comparison.pairings[0].goal

    def side_cell(bests: Bests, side: int) -> list[Any]:
        winner, doubts = bests.winners[side], bests.cautions[side]
        if not winner["can_win"]:
            doubts = [f"nothing qualifies; this nearest miss {goal.miss_words(winner)}"]
        cost = html.Strong(goal.cost_text(winner[goal.cost]))
        return [cost, f" {answers.winner_words(bests, side)} ", note(caution("; ".join(doubts)))]

    def row(bests: Bests) -> list[Any]:
        found, (a, b) = bests.change, bests.winners
        return [
            bests.title or NOT_MEASURED,
            side_cell(bests, 0),
            side_cell(bests, 1),
            found.change_words if found else NOT_MEASURED,
            (found and found.interval_words) or NOT_MEASURED,
            _verdict(found, goal.cost) if found else NOT_MEASURED,
            html.A("Why?", href=why_href(b["example_run_id"], carried, a["example_run_id"])),
        ]

    headings = ["Load", *comparison.names, "Change", "95% interval", "Verdict", "Causes"]
    method = (
        f"Each side's {goal.words}, among all of its settings. The least of many noisy results is "
        "partly luck, so the interval reaches further on the side that luck may have hidden."
    )
    rows = map(row, comparison.bests[0])
    return card(
        "Best against best", table(headings, rows, (3, 4)), note(method), class_name="sides"
    )


def told(answer: Sequence[str], reasons: Sequence[str], remarks: Sequence[str]) -> list[Any]:
    """Give a headline, with a few more sentences between the answer and its remarks."""
    sentence, *rest = headline(answer, remarks)
    return [sentence, html.P(" ".join(reasons), className="elsewhere"), *rest]


def measured_card(
    pair: pd.DataFrame, names: tuple[str, str], timelines: str | None, groups: str
) -> html.Section:
    """Set the measured figures side by side. The addresses lead to the traces, and back."""

    def change(a: float, b: float) -> str:
        if not a > 0 or math.isnan(b):
            return NOT_MEASURED
        return f"× {number(b / a, 3)}" if b >= 3 * a else percent(round(100 * (b / a - 1), 1) + 0.0)

    rows = [
        [each.label, number(each.a, 3), number(each.b, 3), change(each.a, each.b)]
        for each in story.side_by_side(pair)
    ]
    links = [link_button("Open the timelines", timelines)] if timelines else []
    return card(
        "Side by side, as measured",
        table(["Figure", *names, "Change"], rows, range(1, 4)) if rows else note("No counters."),
        *(
            []
            if timelines
            else [note("Neither has a trace, so there are no gaps or batches to draw.")]
        ),
        html.Div(
            [*links, link_button("Compare whole campaigns or systems", groups)], className="actions"
        ),
    )


def parts_card(found: Causes, whole_j: float, method: Sequence[str]) -> html.Details:
    def doubt(doubt_j: float) -> str:
        words = NOT_MEASURED if math.isnan(doubt_j) else story.signed_joules(2 * doubt_j, whole_j)
        return words.replace("+", "± ")

    rows = [
        [
            part.name.capitalize(),
            story.signed_joules(part.energy_j, whole_j),
            doubt(part.doubt_j),
            BASIS_WORDS[part.basis],
            MEANINGS[part.name],
        ]
        for part in found.parts
    ]
    headings = ["Part", "Energy", "Spread of refits", "Rests on", "What it is"]
    return disclosure(
        "How the parts were found", table(headings, rows, (1, 2)), note(" ".join(method))
    )

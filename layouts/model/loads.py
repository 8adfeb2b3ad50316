"""The Model page along the load: its figure, and its sentences."""

from typing import Any

import numpy as np
import pandas as pd
from dash import html

from jouletrace.layouts.components import caution, note
from jouletrace.layouts.figures import (
    Figure,
    Trace,
    axis,
    guide_line,
    legend_entry,
    numbers,
    on_panel,
)
from jouletrace.layouts.model.figures import (
    CLICKABLE,
    clickable,
    ramp,
    result_axis,
    side_by_side,
    with_bounds,
)
from jouletrace.layouts.theme import FADED, INK, translucent
from jouletrace.models.fit.loads.scenario import LoadScenario
from jouletrace.models.labels import KNOB_TITLES, listed, number, plain, quantity, rate_words
from jouletrace.models.metrics import Metric

# A saturated queue would otherwise press flat the latencies near the SLA.
_MOST_OVER_THE_OWN = 4


def _line(rows: pd.DataFrame, result: Metric, **style: Any) -> Trace:
    places = {"x": numbers(rows.load), "y": numbers(rows[result.name])}
    return places | {"mode": "lines", "line": style, "hoverinfo": "skip"}


def _band(rows: pd.DataFrame, result: Metric, colour: str) -> Trace:
    return {
        "x": numbers(np.r_[rows.load, rows.load[::-1]]),
        "y": numbers(np.r_[rows[f"{result.name}_low"], rows[f"{result.name}_high"][::-1]]),
        "mode": "none",
        "fill": "toself",
        "fillcolor": translucent(colour, 0.16),
        "hoverinfo": "skip",
    }


def _curve(scenario: LoadScenario, ghz: float, result: Metric, colour: str) -> list[Trace]:
    rows, dots = (own[own.dvfs_ghz == ghz] for own in (scenario.curves, scenario.measured))
    lowest, highest = scenario.fit.loads[[0, -1]]
    style = {"color": colour, "width": 3 if ghz == scenario.dvfs_ghz else 1.5}
    guessed = (rows[rows.load <= lowest], rows[rows.load >= highest])
    hover = f"measured %{{y:,.4~r}} {result.unit} at %{{x:,}} requests/s"
    return [
        *([_band(rows, result, colour)] if ghz == scenario.dvfs_ghz else []),
        _line(rows[~rows.is_guess], result, **style) | {"meta": "fitted"},
        *(_line(own, result, dash="dot", **style) | {"meta": "guess"} for own in guessed),
        {
            "x": numbers(dots.load),
            "y": numbers(dots[result.name]),
            "mode": "markers",
            "marker": {"color": colour, "size": 8, "line": {"color": "#fff", "width": 1}},
            **clickable(dots, hover),
        },
    ]


def loads_figure(scenario: LoadScenario) -> Figure:
    levels = scenario.curves.dvfs_ghz.unique()
    colours, goal = dict(zip(levels, ramp(len(levels)), strict=True)), scenario.family.whole.goal
    traces, axes, shapes = [], [], []
    for at, result in enumerate(scenario.results):
        for ghz, colour in colours.items():
            own = _curve(scenario, ghz, result, colour)
            traces += [trace | on_panel(at) | {"showlegend": False} for trace in own]
        limits = [bound.limit for bound in goal.bounds if bound.metric == result.name]
        values = pd.concat([scenario.curves[result.name], scenario.measured[result.name]])
        most = _MOST_OVER_THE_OWN * scenario.own_curve[result.name].median()
        shown = pd.Series([*values.clip(upper=most), *(limit for limit in limits if limit < most)])
        span = scenario.curves.load.min(), scenario.curves.load.max()
        axes.append((axis("Load (requests/s)", range=span), result_axis(result.title, shown)))
        if scenario.load:
            shapes.append(guide_line(at, "x", scenario.load))
    title = KNOB_TITLES["dvfs_ghz"]
    traces += [legend_entry(title, plain(ghz), line={"color": c}) for ghz, c in colours.items()]
    traces += [
        legend_entry("Marks", "measured", marker={"color": INK, "size": 7}),
        legend_entry("Marks", "predicted", line={"color": INK}),
        legend_entry("Marks", "a guess", line={"color": INK, "dash": "dot"}),
        legend_entry("Marks", "90% interval", line={"color": FADED, "width": 10}),
    ]
    delay = "polling" if np.isnan(scenario.itr_us) else f"ITR {scenario.itr_us:,.12g} µs"
    drawn = side_by_side(
        f"{scenario.family.whole.title} · {delay}",
        traces,
        axes,
        380,
        sla=goal.sla_phrases,
        meta=CLICKABLE,
        shapes=shapes,
    )
    return with_bounds(drawn, goal, scenario.results)


def prediction_note(scenario: LoadScenario) -> html.P:
    """Say what the what-if setting does at the load that was asked about."""
    row = scenario.prediction.iloc[0]
    figures = [
        f"{result.short_noun} {quantity(row[result.name], result.unit, 3)} "
        f"({number(row[f'{result.name}_low'], 3)} to {number(row[f'{result.name}_high'], 3)})"
        for result in scenario.results
    ]
    where = f"{scenario.name} at {rate_words(row.load)} requests/s"
    words = f"{where} is predicted to have {listed(figures)}. "
    doubt = "That is a guess, beyond the measured loads." if row.is_guess else ""
    if row.outside_measured and not row.is_guess:
        doubt = "The setting is outside the measured range."
    return note([html.Strong("What if: "), words, caution(doubt)])

"""The Model page along one knob: its figure, and its sentences."""

from typing import Any

import pandas as pd
from dash import html

from jouletrace.layouts.components import headline, note
from jouletrace.layouts.figures import (
    Figure,
    Trace,
    axis,
    figure,
    guide_line,
    numbers,
    on_panel,
    panel_grid,
    suffix,
    text,
)
from jouletrace.layouts.model.page import heading
from jouletrace.layouts.theme import INK
from jouletrace.models.fit.one_knob import KnobCurve
from jouletrace.models.knobs import knob
from jouletrace.models.labels import plain
from jouletrace.models.metrics import metric

_MOST_TICKS = 10


def curve_figure(curve: KnobCurve, colour: str, at: float | None = None) -> Figure:
    """Draw a panel for each of the goal's metrics. `at` is a level that the user asks about."""
    entry, best, levels = knob(curve.knob), curve.ranking.best, curve.settings[curve.knob]
    title = f"{entry.label} ({entry.unit})" if entry.unit else entry.label
    along: dict[str, Any] = {"type": "log" if curve.is_log else "linear"}
    if len(levels) <= _MOST_TICKS:
        along |= {"tickvals": levels.tolist(), "ticktext": list(map(plain, levels))}
    traces: list[Trace] = []
    layout: dict[str, Any] = {"grid": panel_grid(len(curve.metrics)) | {"xgap": 0.14}, "shapes": []}
    for panel, name in enumerate(curve.metrics):
        hover = f"{text(entry.words('{}')).replace('{}', '%{x}')}: %{{y:,.4~r}} {metric(name).unit}"
        drawn: list[tuple[pd.DataFrame, str, Trace]] = [
            (curve.runs, "one run", {"mode": "markers", "marker": {"size": 5, "opacity": 0.35}}),
            (curve.line, "interpolated", {"mode": "lines", "line": {"color": colour, "width": 2}}),
            (curve.settings, "mean of the repeats", {"mode": "markers", "marker": {"size": 9}}),
        ]
        if best["can_win"]:
            ring = {"size": 17, "symbol": "circle-open", "color": INK}
            winner = curve.settings[levels == best[curve.knob]]
            drawn.append((winner, "the best", {"mode": "markers", "marker": ring}))
        for rows, kind, style in drawn:
            traces.append(
                {"type": "scatter", "x": numbers(rows[curve.knob]), "y": numbers(rows[name])}
                | style
                | {"marker": {"color": colour} | style.get("marker", {})}
                | {"hovertemplate": f"{hover}<br>{kind}<extra></extra>", **on_panel(panel)}
            )
        layout[f"xaxis{suffix(panel)}"] = axis(title, **along)
        layout[f"yaxis{suffix(panel)}"] = axis(metric(name).title)
        limits = [bound.limit for bound in curve.goal.bounds if bound.metric == name]
        layout["shapes"] += [guide_line(panel, "y", limit) for limit in limits]
        if at is not None and levels.min() <= at <= levels.max():
            layout["shapes"].append(guide_line(panel, "x", at))
    return figure(traces, 380 * layout["grid"]["rows"], showlegend=False, **layout)


def answer(curve: KnobCurve) -> list[Any]:
    return [heading(curve.title, curve.answer(), curve.advice()), headline([], curve.remarks())[1]]


def notes(curve: KnobCurve, at: float | None) -> list[html.P]:
    words = "Large dots are means of the small ones, and the ring marks the best."
    found = [html.P(words, className="note one-knob")]
    return found if at is None else [*found, note([html.Strong("What if: "), curve.what_if(at)])]

"""Latency distributions: a figure for the timeline, and a small one for a run's details."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from dash import dcc, html

from jouletrace.layouts import figures
from jouletrace.layouts.figures import Figure, axis, numbers, text
from jouletrace.layouts.theme import MUTED
from jouletrace.models.labels import count, quantity
from jouletrace.models.runs import Run
from jouletrace.models.trace.latency import Cdf, latency_cdf

_SMALL_PX = 190


def cdf_figure(curves: Sequence[tuple[str, str, Cdf]], height_px: int = 280) -> Figure:
    """Takes each run's name, colour and distribution. Between percentiles the line is a guess."""
    traces = []
    for name, colour, cdf in curves:
        basis = count(cdf.requests, "request") if cdf.requests else "the whole run's percentiles"
        tail = "" if cdf.p99_us is None else f"p99 {quantity(cdf.p99_us, 'µs', 3)}, "
        traces.append(
            {
                "type": "scatter",
                "mode": "lines" if cdf.requests else "lines+markers",
                "x": numbers(cdf.latencies_us),
                "y": numbers(cdf.percentiles),
                "line": {"color": colour, "width": 1.6, "dash": "solid" if cdf.requests else "dot"},
                "name": f"{text(name)} ({tail}{basis})",
                "hovertemplate": "%{y}% within %{x:,.1f} µs<extra></extra>",
            }
        )
    limits = figures.padded_range(np.concatenate([cdf.latencies_us for *_, cdf in curves]), True)
    decades = limits[1] - limits[0]
    # Under a decade, a log axis might have no label at all.
    scale = figures.log_scale(decades) if decades > 1 else {"rangemode": "tozero"}
    drawing = figures.figure(
        traces,
        height_px,
        xaxis=axis("Latency (µs)", **scale),
        yaxis=axis("Requests within it (%)", range=[0, 104], dtick=25),
        showlegend=True,
    )
    return figures.with_legend_above(drawing)


def percentiles_plot(runs: Sequence[Run]) -> list[Any]:
    """A line per run that has percentiles; nothing if none has."""
    curves = [("", MUTED, cdf) for cdf in map(latency_cdf, runs) if cdf]
    if not curves:
        return []
    figure = cdf_figure(curves, _SMALL_PX)
    figure["layout"] |= {"showlegend": False, "margin": {"l": 48, "r": 8, "t": 4, "b": 38}}
    config: Any = {"staticPlot": True}
    plot = dcc.Graph(figure=figure, config=config, style={"height": f"{_SMALL_PX}px"})
    return [html.H4("Latency percentiles"), plot]

"""The plot of a query's answer."""

from collections.abc import Iterator, Mapping
from itertools import cycle
from typing import Any

import numpy as np
import pandas as pd
from plotly.colors import sample_colorscale

from jouletrace.layouts import figures
from jouletrace.layouts.figures import Figure, Trace, axis, numbers, text
from jouletrace.layouts.theme import MUTED, PALETTE, SEQUENTIAL
from jouletrace.models.query.plot import Plot, as_numbers, is_numeric, placed
from jouletrace.models.runs import is_missing

NULL = "NULL"
_LONGEST_LABEL = 60
# Markers on a line with more points than this would hide it.
_MOST_MARKED_POINTS = 60


def _label(value: Any) -> str:
    if is_missing(value):
        return NULL
    return f"{value:.12g}" if isinstance(value, float) else str(value)


def _shortened(label: str) -> str:
    return label if len(label) <= _LONGEST_LABEL else label[:_LONGEST_LABEL] + "…"


def _groups(
    rows: pd.DataFrame, name: str | None, system_colours: Mapping[str, str]
) -> Iterator[tuple[str, str, pd.DataFrame]]:
    """Give each colour's label, colour and rows. Numbers get shades in their order."""
    if name is None:
        yield "", PALETTE[0], rows
        return
    groups = list(rows.groupby(name, dropna=False))
    colours = PALETTE
    if is_numeric(rows[name]) and len(groups) > 2:
        # The scale's last tenth is too faint on white.
        colours = sample_colorscale(SEQUENTIAL, np.linspace(0, 0.9, len(groups)).tolist())
    for (value, own), colour in zip(groups, cycle(colours)):
        colour = system_colours.get(value, colour) if name == "system" else colour
        yield _label(value), MUTED if is_missing(value) else colour, own


def query_figure(rows: pd.DataFrame, plot: Plot, system_colours: Mapping[str, str]) -> Figure:
    has_numeric_x = is_numeric(rows[plot.x])
    rows = rows[placed(rows, plot)]
    # Names stand at whole numbers, so that two which are cut to the same words stay apart.
    places, names = pd.factorize(rows[plot.x], use_na_sentinel=False)
    is_named = not has_numeric_x or (plot.kind == "bars" and "x" not in plot.log)
    if is_named and has_numeric_x:
        places, names = pd.factorize(rows[plot.x], sort=True)
    xs = pd.Series(places, rows.index) if is_named else as_numbers(rows[plot.x])
    labels = [text(_shortened(_label(name))) for name in names] if is_named else []
    traces = []
    for label, colour, own in _groups(rows, plot.colour, system_colours):
        x = xs[own.index].sort_values(kind="stable")
        trace = _trace(plot.kind, colour, len(own), len(rows))
        trace |= {"x": numbers(x), "y": numbers(as_numbers(own[plot.y])[x.index])}
        # A number alone would not say what it is.
        is_number = plot.colour and is_numeric(rows[plot.colour])
        trace["name"] = text(_shortened(f"{plot.colour} {label}" if is_number else label))
        if is_named:
            trace["customdata"] = [labels[at] for at in x]
        where = "%{customdata}" if is_named else "%{x:,.6~g}"
        lines = [f"{text(plot.x)}: {where}", f"{text(plot.y)}: %{{y:,.6~g}}"]
        lines += [trace["name"]] if plot.colour else []
        traces.append(trace | {"hovertemplate": "<br>".join(lines) + "<extra></extra>"})
    x_axis = axis(plot.x, **_scale(xs, "x" in plot.log and not is_named))
    if is_named:
        ticks = range(0, len(labels), len(labels) // 40 + 1)
        x_axis |= {"tickvals": list(ticks), "ticktext": [labels[at] for at in ticks]}
        x_axis |= {"showgrid": False}
    y_axis = axis(plot.y, **_scale(as_numbers(rows[plot.y]), "y" in plot.log))
    drawn = figures.figure(traces, 420, xaxis=x_axis, yaxis=y_axis, showlegend=bool(plot.colour))
    return figures.with_legend_above(drawn)


def _trace(kind: str, colour: str, points: int, all_points: int) -> Trace:
    if kind == "bars":
        return {"type": "bar", "marker": {"color": colour}}
    is_marked = points <= _MOST_MARKED_POINTS
    return {
        "type": figures.scatter_type(all_points),
        "mode": "markers" if kind == "dots" else "lines+markers" if is_marked else "lines",
        "marker": {"color": colour, "size": 6 if all_points < 2000 else 3},
        "line": {"color": colour, "width": 1.8},
    }


def _scale(values: pd.Series, is_log: bool) -> dict[str, Any]:
    if not is_log or not len(values):
        return {}
    return figures.log_scale(float(np.ptp(np.log10(values.to_numpy()))))

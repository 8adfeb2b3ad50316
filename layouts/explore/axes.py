"""The axes and colour bars of the Explore page's panels."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from jouletrace.layouts.figures import axis, guide_line, padded_range, text
from jouletrace.layouts.theme import MUTED
from jouletrace.models.arrays import Array
from jouletrace.models.explore.cube import round_values
from jouletrace.models.explore.fields import Scale, field, short
from jouletrace.models.explore.plot import Panel, Plot
from jouletrace.models.labels import plain


def category_axis(scale: Scale, labels: Sequence[str] | None = None) -> dict[str, Any]:
    return axis(
        field(scale.name).title,
        range=[-0.5, len(scale.categories) - 0.5],
        tickvals=list(range(len(scale.categories))),
        ticktext=[text(label) for label in labels or map(plain, scale.categories)],
        showgrid=False,
    )


def scale_axis(plot: Plot, scale: Scale, places: Array) -> dict[str, Any]:
    if scale.categories:
        return category_axis(scale)
    title, limits = field(scale.name).title, padded_range(places, scale.is_log)
    if scale.name == "load" and plot.scope.runs.workload.iloc[0] == "netpipe":
        title = "Message size (B)"
    elif scale.name == "load" and plot.scope.is_rate:
        title = "Load (requests/s)"
    if not scale.is_log:
        return axis(title, range=limits, type="linear", tickangle=0)
    # Left alone, plotly labels the ticks between powers of ten with their first digit only.
    values = round_values(limits[0], limits[1], is_log=True).tolist()
    labels = [short(value, 5) for value in values]
    return axis(title, range=limits, type="log", tickvals=values, ticktext=labels, tickangle=0)


def sla_lines(plot: Plot) -> list[dict[str, Any]]:
    """Across every axis that shows p99."""
    return [
        guide_line(at, along, plot.scope.sla_us)
        for at, panel in enumerate(plot.panels)
        for along, scale in (("x", panel.x), ("y", panel.y))
        if scale.name == "p99_us" and plot.scope.has_sla
    ]


def all_places(panels: Sequence[Panel]) -> tuple[Array, Array]:
    return np.concatenate([p.xs for p in panels]), np.concatenate([p.ys for p in panels])


def colour_bar(title: str, low: float, high: float, is_log: bool) -> dict[str, Any]:
    """The limits are exponents if `is_log`."""
    values = round_values(low, high, is_log)
    return {
        "title": {"text": text(title), "side": "right", "font": {"size": 11, "color": MUTED}},
        "tickvals": (np.log10(values) if is_log else values).tolist(),
        "ticktext": [short(value, 5) for value in values],
        "tickfont": {"size": 10, "color": MUTED},
        "thickness": 9,
        "outlinewidth": 0,
        "xpad": 6,
        "ypad": 0,
    }

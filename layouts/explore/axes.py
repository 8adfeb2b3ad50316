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

# An outlier lies this many times the span of the middle 80% of the values beyond them.
_OUTLIER_SPANS = 2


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
    if scale.name == "load" and plot.scope.workload.name == "netpipe":
        title = "Message size (B)"
    elif scale.name == "load" and plot.scope.workload.is_rate:
        title = "Load (requests/s)"
    if not scale.is_log:
        return axis(title, range=limits, type="linear", tickangle=0)
    # Left alone, plotly labels the ticks between powers of ten with their first digit only.
    values = round_values(limits[0], limits[1], is_log=True).tolist()
    labels = [short(value, 5) for value in values]
    return axis(title, range=limits, type="log", tickvals=values, ticktext=labels, tickangle=0)


def sla_lines(plot: Plot) -> list[dict[str, Any]]:
    """Draw each bound across every axis that shows its metric."""
    return [
        guide_line(at, along, bound.limit)
        for at, panel in enumerate(plot.panels)
        for along, scale in (("x", panel.x), ("y", panel.y))
        for bound in plot.scope.goal.bounds
        if scale.name == bound.metric
    ]


def all_places(panels: Sequence[Panel]) -> tuple[Array, Array]:
    return np.concatenate([p.xs for p in panels]), np.concatenate([p.ys for p in panels])


def colour_limits(shades: Array) -> tuple[float, float]:
    """Give the ends of a colour scale, less the few far outliers that would flatten the rest."""
    low, high = np.quantile(shades, [0.1, 0.9], method="nearest")
    reach = _OUTLIER_SPANS * (high - low) or np.inf
    usual = shades[(shades >= low - reach) & (shades <= high + reach)]
    return float(usual.min()), float(usual.max())


def colour_bar(
    title: str, limits: tuple[float, float], shades: Array, is_log: bool
) -> dict[str, Any]:
    """The limits and the shades are exponents if `is_log`."""
    low, high = limits
    if shades.min() < low or shades.max() > high:
        title += ", clipped"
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

"""Where a figure's panels stand, on the screen or at a print width, and their axes."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from layouts import figures
from layouts.figures import Figure, Trace, axis, padded_range, suffix, text
from layouts.printing import PX_PER_INCH, WIDTHS_IN
from layouts.theme import MUTED
from models.arrays import Array
from models.explore.cube import round_values
from models.explore.fields import Scale, field, short
from models.explore.plot import Panel, Plot
from models.labels import plain

# What a 1280 × 720 window leaves for the panels. Larger windows stretch them.
_SCREEN_WIDTH_PX, _SCREEN_HEIGHT_PX = 860, 490
_MARGIN_PX = {"l": 58, "r": 14, "t": 26, "b": 44}


def width_px(print_size: str | None) -> int:
    return round(WIDTHS_IN[print_size] * PX_PER_INCH) if print_size else _SCREEN_WIDTH_PX


@dataclass(frozen=True)
class Sheet:
    print_size: str | None
    # Each panel's row and column.
    places: list[tuple[int, int]]
    # A panel's height over its width, and the least and most height that it may have.
    shape: tuple[float, int, int]
    gap_px: tuple[int, int] = (64, 70)

    @property
    def rows(self) -> int:
        return self.places[-1][0] + 1

    @property
    def columns(self) -> int:
        return max(column for _, column in self.places) + 1

    @property
    def inner_width_px(self) -> float:
        return width_px(self.print_size) - _MARGIN_PX["l"] - _MARGIN_PX["r"]

    @property
    def panel_width_px(self) -> float:
        return (self.inner_width_px + self.gap_px[0]) / self.columns - self.gap_px[0]

    @property
    def inner_height_px(self) -> float:
        aspect, least_px, most_px = self.shape
        panel_px = min(max(self.panel_width_px * aspect, least_px), most_px)
        needed_px = self.rows * (panel_px + self.gap_px[1]) - self.gap_px[1]
        window_px = _SCREEN_HEIGHT_PX - _MARGIN_PX["t"] - _MARGIN_PX["b"]
        fits = self.rows * (least_px + self.gap_px[1]) - self.gap_px[1] <= window_px
        return window_px if fits and not self.print_size else needed_px

    def domains(self, panel: int) -> tuple[list[float], list[float]]:
        def span(at: int, parts: int, gap: float) -> list[float]:
            step = (1 + gap) / parts
            return [round(at * step, 5), min(1, round((at + 1) * step - gap, 5))]

        row, column = self.places[panel]
        return (
            span(column, self.columns, self.gap_px[0] / self.inner_width_px),
            span(self.rows - 1 - row, self.rows, self.gap_px[1] / self.inner_height_px),
        )

    def figure(
        self,
        traces: list[Trace],
        titles: Sequence[str],
        axes: Sequence[tuple[dict[str, Any], dict[str, Any]]],
        **layout: Any,
    ) -> Figure:
        notes = list(layout.pop("annotations", ()))
        for at, (title, (x, y)) in enumerate(zip(titles, axes, strict=True)):
            across, up = self.domains(at)
            if self.places[at][1] and y.get("title") == axes[at - 1][1].get("title"):
                y = y | {"title": {"text": ""}}
            layout[f"xaxis{suffix(at)}"] = x | {"domain": across, "anchor": f"y{suffix(at)}"}
            layout[f"yaxis{suffix(at)}"] = y | {"domain": up, "anchor": f"x{suffix(at)}"}
            if title:
                is_tight = len(title) * 7.2 > self.panel_width_px + self.gap_px[0]
                font = {"font": {"size": 10}} if is_tight else {}
                notes.append(figures.panel_title(at, f"<b>{text(title)}</b>") | font)
        height_px = round(self.inner_height_px) + _MARGIN_PX["t"] + _MARGIN_PX["b"]
        margin = _MARGIN_PX | layout.pop("margin", {})
        return figures.figure(traces, height_px, margin=margin, annotations=notes, **layout)


def flowing(groups: Sequence[int], most_columns: int) -> list[tuple[int, int]]:
    """Places for groups of panels. Each group starts a row, and its rows are about as long."""
    longest, places = max(groups), list[tuple[int, int]]()
    columns = math.ceil(longest / math.ceil(longest / max(most_columns, 1)))
    for panels in groups:
        first_row = places[-1][0] + 1 if places else 0
        places += [(first_row + at // columns, at % columns) for at in range(panels)]
    return places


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
    """A dotted line at the SLA, across every axis that shows p99."""
    return [
        {
            "type": "line",
            f"{along}ref": f"{along}{suffix(at)}",
            f"{across}ref": f"{across}{suffix(at)} domain",
            f"{along}0": plot.scope.sla_us,
            f"{along}1": plot.scope.sla_us,
            f"{across}0": 0,
            f"{across}1": 1,
            "line": {"color": MUTED, "width": 1, "dash": "dot"},
            "layer": "below",
        }
        for at, panel in enumerate(plot.panels)
        for along, across, scale in (("x", "y", panel.x), ("y", "x", panel.y))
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

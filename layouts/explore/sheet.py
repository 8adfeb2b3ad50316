"""Where a figure's panels stand, on the screen or at a print width."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from jouletrace.layouts import figures
from jouletrace.layouts.figures import Figure, Trace, suffix, text
from jouletrace.layouts.printing import print_width_px

# What a 1280 × 720 window leaves for the panels. Larger windows stretch them.
_SCREEN_WIDTH_PX, _SCREEN_HEIGHT_PX = 860, 490
_MARGIN_PX = {"l": 58, "r": 14, "t": 26, "b": 44}


def width_px(print_size: str | None) -> int:
    return print_width_px(print_size) if print_size else _SCREEN_WIDTH_PX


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

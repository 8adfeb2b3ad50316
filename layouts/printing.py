"""Refit a page's figure for a manuscript. The browser and `jouletrace export` both draw this."""

from typing import Any

from jouletrace.layouts.figures import PANEL_HEIGHT_PX, Figure, panel_grid
from jouletrace.layouts.print_legend import legend_below
from jouletrace.layouts.print_text import PRINT_FONT, fit_text
from jouletrace.layouts.print_vectors import as_vectors
from jouletrace.layouts.theme import CAUTION

# At this density the figures' 12 px type prints at 7.2 pt.
PX_PER_INCH = 120
PRINT_DPI = 600
WIDTHS_IN = {"page": 7.0, "column": 3.5}
# More panels than this, one above the other, would be taller than a page.
_MOST_STACKED = 3
_SMALL_PANEL_PX = 240
_LABEL_PX = 18


def print_width_px(size: str) -> int:
    return round(WIDTHS_IN[size] * PX_PER_INCH)


def for_print(figure: Figure, size: str, is_simulated: bool) -> Figure:
    layout = dict(figure["layout"])
    layout["width"] = print_width_px(size)
    layout["font"] = layout["font"] | {"family": PRINT_FONT}
    if "grid" in layout:
        layout |= _regridded(layout, size)
    if is_simulated:
        layout |= labelled_simulated(layout)
    # What marks the selection on screen has no place on paper.
    traces = [trace for trace in figure["data"] if trace.get("meta") != "screen"]
    return legend_below(fit_text(as_vectors({"data": traces, "layout": layout})))


def _regridded(layout: dict[str, Any], size: str) -> dict[str, Any]:
    panels = sum(name.startswith("xaxis") for name in layout)
    most_columns = 3 if size == "page" else 1 if panels <= _MOST_STACKED else 2
    grid = layout["grid"] | panel_grid(panels, most_columns)
    if size == "page" or panels == 1:
        least_px = layout["width"] // grid["columns"] // 2
        return {"grid": grid, "height": max(grid["rows"] * PANEL_HEIGHT_PX, least_px)}
    # Gaps are shares of a panel, and smaller panels need as much room for their labels.
    return {"grid": grid | {"xgap": 0.3, "ygap": 0.44}, "height": grid["rows"] * _SMALL_PANEL_PX}


def labelled_simulated(layout: dict[str, Any]) -> dict[str, Any]:
    return {
        "margin": layout["margin"] | {"t": layout["margin"]["t"] + _LABEL_PX},
        "height": layout["height"] + _LABEL_PX,
        "title": {
            "text": "Simulated data",
            "font": {"size": 12, "color": CAUTION, "weight": 600},
            "x": 1, "xanchor": "right", "y": 1, "yanchor": "top", "pad": {"t": 4, "r": 8},
        },
    }  # fmt: skip

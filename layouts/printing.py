"""Refit a page's figure for a manuscript. The browser and `jouletrace export` both draw this."""

from collections import Counter
from typing import Any

from layouts.figures import PANEL_HEIGHT_PX, Figure, panel_grid
from layouts.theme import CAUTION

# At this density the figures' 12 px type prints at 7.2 pt.
PX_PER_INCH = 120
PRINT_DPI = 600
WIDTHS_IN = {"page": 7.0, "column": 3.5}
_LEGEND_ROW_PX = 19
_LEGEND_COLUMN_PX = 190


def for_print(figure: Figure, size: str, is_simulated: bool) -> Figure:
    layout = dict(figure["layout"])
    layout["width"] = round(WIDTHS_IN[size] * PX_PER_INCH)
    if "grid" in layout:
        panels = sum(name.startswith("xaxis") for name in layout)
        layout["grid"] = layout["grid"] | panel_grid(panels, 1 if size == "column" else 3)
        rows, columns = layout["grid"]["rows"], layout["grid"]["columns"]
        layout["height"] = max(rows * PANEL_HEIGHT_PX, layout["width"] // columns // 2)
    if layout.get("showlegend", True) and layout["legend"].get("orientation") != "h":
        _move_legend_below(figure, layout)
    if is_simulated:
        layout["margin"] = layout["margin"] | {"t": layout["margin"]["t"] + 20}
        layout["height"] += 20
        layout["title"] = {
            "text": "Simulated data",
            "font": {"size": 12, "color": CAUTION, "weight": 600},
            "x": 1, "xanchor": "right", "y": 1, "yanchor": "top", "pad": {"t": 6, "r": 8},
        }
    # What marks the selection on screen has no place on paper.
    traces = [trace for trace in figure["data"] if trace.get("meta") != "screen"]
    return {"data": traces, "layout": layout}


def _move_legend_below(figure: Figure, layout: dict[str, Any]) -> None:
    listed = [t for t in figure["data"] if t.get("name") and t.get("showlegend", True)]
    groups = Counter(t.get("legendgroup") or at for at, t in enumerate(listed))
    if not groups:
        return
    # Groups stand side by side, and wrap.
    has_titles = any("legendgrouptitle" in trace for trace in listed)
    sizes, across = list(groups.values()), layout["width"] // _LEGEND_COLUMN_PX
    lines = sum(max(sizes[at : at + across]) + has_titles for at in range(0, len(sizes), across))
    extra_px = lines * _LEGEND_ROW_PX + 24
    layout["height"] += extra_px
    layout["margin"] = layout["margin"] | {"b": layout["margin"]["b"] + extra_px}
    place = {"x": 0.01, "xref": "container", "xanchor": "left", "yref": "container"}
    place |= {"y": 0, "yanchor": "bottom", "maxheight": extra_px + 20}
    layout["legend"] = layout["legend"] | place | {"orientation": "h"}

"""Refit a page's figure for a manuscript. The browser, `export` and the library all draw this."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from jouletrace.layouts.display_names import rename_in
from jouletrace.layouts.figures import Figure, text
from jouletrace.layouts.print_axes import numbers_of
from jouletrace.layouts.print_labels import has_text
from jouletrace.layouts.print_legend import Legend
from jouletrace.layouts.print_panels import find_panels, lay_out, letter_panels, share_axes
from jouletrace.layouts.print_text import PRINT_FONT, height_px, width_px, wrapped
from jouletrace.layouts.print_vectors import as_vectors
from jouletrace.layouts.theme import CAUTION, INK

# At this density the figures' 12 px type prints at 7.2 pt.
PX_PER_INCH = 120
PRINT_DPI = 600
WIDTHS_IN = {"page": 7.0, "column": 3.5}
# A page's text is about 9 in tall, and the author's caption needs some of that.
TALLEST_IN = 8.0
_LABEL_PX, _CAPTION_PX, _EDGE_PX = 18, 11, 4
_SMALL_PANEL_PX = 200
_SIMULATED = "Simulated data"


@dataclass(frozen=True)
class Styling:
    """What an author asks of a printed figure, besides its width."""

    # What to call each system.
    names: Mapping[str, str] = field(default_factory=dict)
    fronts_only: bool = False
    shared_axes: bool = False
    panel_labels: bool = False


PLAIN = Styling()


def print_width_px(size: str) -> int:
    return round(WIDTHS_IN[size] * PX_PER_INCH)


def caption_of(figure: Figure) -> list[str]:
    """List the phrases that a figure needs beside it once it leaves its page, such as the SLA."""
    return list(figure["layout"].get("meta", {}).get("caption", ()))


def with_caption(figure: Figure, phrases: Sequence[str]) -> Figure:
    meta = figure["layout"].get("meta", {}) | {"caption": list(phrases)}
    return figure | {"layout": figure["layout"] | {"meta": meta}}


def with_goal_of(main: Figure, figure: Figure) -> Figure:
    """Give one of a view's lesser figures the SLA and the baseline that its first one names."""
    goal = [words for words in caption_of(main) if words.startswith(("SLA:", "Baseline:"))]
    return with_caption(figure, list(dict.fromkeys([*caption_of(figure), *goal])))


def has_cloud(figure: Figure) -> bool:
    return any(trace.get("meta") == "cloud" for trace in figure["data"])


def for_print(figure: Figure, size: str, is_simulated: bool, style: Styling = PLAIN) -> Figure:
    # What marks the selection on screen has no place on paper.
    unwanted = ("screen", "cloud") if style.fronts_only else ("screen",)
    traces = [trace for trace in figure["data"] if trace.get("meta") not in unwanted]
    drawn = _unshared(as_vectors({"data": traces, "layout": figure["layout"]}))
    layout = drawn["layout"]
    layout |= {"width": print_width_px(size), "font": layout["font"] | {"family": PRINT_FONT}}
    for kind in ("annotations", "shapes"):
        layout[kind] = [each for each in layout.get(kind, ()) if each.get("name") not in unwanted]
    for shape in layout["shapes"]:
        if shape.get("type") == "line":
            # Under the traces, a line also lies under the grid, which hides one at a round value.
            shape["layer"] = "above"
    caption = [text(phrase) for phrase in caption_of(figure)]
    if style.names:
        caption = rename_in(drawn, caption, style.names)
    panels = find_panels(drawn)
    if style.shared_axes:
        share_axes(panels)
    if style.panel_labels:
        letter_panels(panels)
    legend = Legend.of(drawn)
    label_px = width_px(f"<b>{_SIMULATED}</b>", 12) + 12 if is_simulated else 0
    heading = wrapped(" · ".join(caption), _CAPTION_PX, layout["width"] - 3 * _EDGE_PX - label_px)
    above_px = math.ceil(max(height_px(heading, _CAPTION_PX) + 8, _LABEL_PX if is_simulated else 0))
    room_px = TALLEST_IN * PX_PER_INCH - above_px - legend.height_px - 6
    if lay_out(panels, layout, room_px, style.shared_axes) < _SMALL_PANEL_PX:
        _shrink_marks(drawn)
    layout["height"] += above_px
    layout["margin"]["t"] += above_px
    if heading:
        layout["annotations"].append(_heading(heading, layout["margin"]))
    if is_simulated:
        layout["title"] = _simulated_title()
    legend.draw(drawn)
    return drawn


def _unshared(part: Any) -> Any:
    """Copy a figure so that no two places hold the same dict, as its axes often do."""
    if isinstance(part, dict):
        return {key: _unshared(value) for key, value in part.items()}
    is_nested = isinstance(part, list | tuple) and part and isinstance(part[0], dict)
    return list(map(_unshared, part)) if is_nested else part


def _shrink_marks(figure: Figure) -> None:
    """Shrink the legend's marks too, so that a size still means what its key says."""
    marked = [trace for trace in figure["data"] if "size" in trace.get("marker", {})]
    # A mark around a number must go on holding it.
    if not any(has_text(trace) and "middle center" in trace["textposition"] for trace in marked):
        for marker in (trace["marker"] for trace in marked):
            sizes = (numbers_of(marker["size"]) * 0.72).round(1).tolist()
            marker["size"] = sizes if isinstance(marker["size"], list | dict) else sizes[0]


def _heading(markup: str, margin: Mapping[str, float]) -> dict[str, Any]:
    return {
        "text": markup, "font": {"size": _CAPTION_PX, "color": INK}, "align": "left",
        "xref": "paper", "x": 0, "xanchor": "left", "xshift": _EDGE_PX - margin["l"],
        "yref": "paper", "y": 1, "yanchor": "top", "yshift": margin["t"] - 2,
        "showarrow": False, "borderpad": 0,
    }  # fmt: skip


def _simulated_title() -> dict[str, Any]:
    return {
        "text": _SIMULATED,
        "font": {"size": 12, "color": CAUTION, "weight": 600},
        "x": 1, "xanchor": "right", "y": 1, "yanchor": "top", "pad": {"t": 4, "r": 8},
    }  # fmt: skip


def labelled_simulated(layout: dict[str, Any]) -> dict[str, Any]:
    """Give the changes that label a figure for the screen as simulated."""
    return {
        "margin": layout["margin"] | {"t": layout["margin"]["t"] + _LABEL_PX},
        "height": layout["height"] + _LABEL_PX,
        "title": _simulated_title(),
    }

"""Set a printed figure's legend under its panels, whole.

plotly gives a legend that does not fit a scroll bar, which on paper cuts it off. So each group
becomes a legend of its own, at a place worked out here.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass

from jouletrace.layouts.figures import Figure, Trace, suffix
from jouletrace.layouts.print_text import width_px

_ROW_PX, _PADDING_PX, _SYMBOL_PX, _FONT_PX = 19, 8, 46, 11
_MOST_ROWS = 5


@dataclass(frozen=True)
class _Block:
    title: str
    # By their places in the figure's data.
    traces: dict[int, Trace]

    @property
    def width_px(self) -> float:
        names = max(width_px(trace["name"], _FONT_PX) for trace in self.traces.values())
        # Titles are bold.
        return max(_SYMBOL_PX + names, 1.08 * width_px(self.title, _FONT_PX) + _PADDING_PX)

    @property
    def height_px(self) -> int:
        return (len(self.traces) + bool(self.title)) * _ROW_PX + _PADDING_PX


def _is_listed(trace: Trace) -> bool:
    has_key = trace.get("type") not in ("heatmap", "contour")
    return bool(trace.get("name")) and trace.get("showlegend", has_key)


def _blocks(traces: list[Trace]) -> Iterator[_Block]:
    groups: dict[str | int, list[int]] = {}
    for at, trace in enumerate(traces):
        if _is_listed(trace):
            groups.setdefault(trace.get("legendgroup") or at, []).append(at)
    for members in groups.values():
        title = traces[members[0]].get("legendgrouptitle", {}).get("text", "")
        rows = math.ceil(len(members) / math.ceil(len(members) / _MOST_ROWS))
        for start in range(0, len(members), rows):
            # A group that runs on keeps an empty line for its title.
            heading = " " if title and start else title
            yield _Block(heading, {at: traces[at] for at in members[start : start + rows]})


def _shelves(blocks: Iterator[_Block], room_px: float) -> list[list[_Block]]:
    shelves: list[list[_Block]] = []
    for block in blocks:
        if not shelves or sum(other.width_px for other in [*shelves[-1], block]) > room_px:
            shelves.append([])
        shelves[-1].append(block)
    return shelves


def _height_px(shelves: list[list[_Block]]) -> int:
    return sum(max(block.height_px for block in shelf) for shelf in shelves)


def legend_below(figure: Figure) -> Figure:
    layout, data = dict(figure["layout"]), figure["data"]
    shelves = _shelves(_blocks(data), layout["width"])
    if not shelves or not layout.get("showlegend", True):
        return figure | {"layout": layout | {"showlegend": False}}
    top_px = _height_px(shelves)
    layout["height"] += top_px
    layout["margin"] = layout["margin"] | {"b": layout["margin"]["b"] + top_px}
    style = layout["legend"] | {"orientation": "h", "traceorder": "grouped", "tracegroupgap": 0}
    style |= {"xref": "container", "yref": "container", "xanchor": "left", "yanchor": "bottom"}
    style |= {"bgcolor": "rgba(0,0,0,0)", "maxheight": layout["height"]}
    traces, number = [trace | {"showlegend": False} for trace in data], 0
    # Under the panels' left edge, where there is room.
    spare_px = layout["width"] - max(sum(block.width_px for block in shelf) for shelf in shelves)
    indent_px = max(0, min(layout["margin"]["l"], spare_px))
    for shelf in shelves:
        left_px = indent_px
        for block in shelf:
            name, bottom_px = f"legend{suffix(number)}", top_px - block.height_px
            layout[name] = style | {
                "x": left_px / layout["width"],
                "y": bottom_px / layout["height"],
            }
            entry = {"legend": name, "legendgroup": name, "showlegend": True}
            for at in block.traces:
                traces[at] |= entry | {"legendgrouptitle": {"text": block.title}}
            left_px, number = left_px + block.width_px, number + 1
        top_px -= _height_px([shelf])
    return {"data": traces, "layout": layout | {"showlegend": True}}

"""Set a printed figure's legend under its panels, whole, as running lines of keys.

plotly's own legend pads every key to the longest, and scrolls if it does not fit, which on paper
cuts it off. So each key becomes a legend of its own, at a place worked out here.
"""

from dataclasses import dataclass, field

from jouletrace.layouts.figures import Figure, Trace, suffix
from jouletrace.layouts.print_text import height_px, width_px, wrapped
from jouletrace.layouts.theme import MUTED

_FONT_PX, _EDGE_PX, _LINE_GAP_PX = 10, 4, 1
# plotly leaves this much before a key's text, and a dot fills only the middle of it.
_SYMBOL_PX, _BEFORE_DOT_PX = 40, 8
_GROUP_GAP_PX = 10
# plotly keeps a legend's padded box inside the figure.
_PADDING_PX = 8


@dataclass
class _Item:
    """A key, or with no trace a group's title."""

    markup: str
    trace: Trace | None
    left_px: float = 0

    @property
    def lead_px(self) -> float:
        """The part of its box that is blank, and may lie under the item before."""
        is_dot = self.trace is not None and self.trace.get("mode") == "markers"
        return _BEFORE_DOT_PX if is_dot else 0

    @property
    def width_px(self) -> float:
        return width_px(self.markup, _FONT_PX) + (0 if self.trace is None else _SYMBOL_PX)


@dataclass
class Legend:
    width_px: float
    lines: list[list[_Item]] = field(default_factory=list)

    @classmethod
    def of(cls, figure: Figure) -> "Legend":
        legend, groups = cls(figure["layout"]["width"]), dict[str, list[Trace]]()
        listed = filter(
            _is_listed, figure["data"] if figure["layout"].get("showlegend", True) else ()
        )
        for trace in sorted(listed, key=lambda trace: trace.get("legendrank", 1000)):
            groups.setdefault(trace.get("legendgroup", ""), []).append(trace)
        room_px = legend.width_px - 2 * _EDGE_PX - _SYMBOL_PX - _PADDING_PX
        for traces in groups.values():
            title = traces[0].get("legendgrouptitle", {}).get("text", "")
            heading = [_Item(wrapped(f"<b>{title}</b>", _FONT_PX, room_px), None)] if title else []
            legend._add(
                [*heading, *(_Item(wrapped(t["name"], _FONT_PX, room_px), t) for t in traces)]
            )
        return legend

    def _add(self, group: list[_Item]) -> None:
        """Go on in the last line, but keep a short group whole, and a title with its first key."""
        right_px = self.width_px - _EDGE_PX - _PADDING_PX / 2
        for at, item in enumerate(group):
            last = self.lines[-1][-1] if self.lines else None
            start_px = last.left_px + last.width_px if last else right_px
            item.left_px = start_px + (0 if at else _GROUP_GAP_PX) - item.lead_px
            needed = group[:2] if item.trace is None else [item]
            if not at and _EDGE_PX + _run_px(group) <= right_px:
                needed = group
            if item.left_px + _run_px(needed) > right_px:
                self.lines.append([])
                item.left_px = _EDGE_PX
            self.lines[-1].append(item)

    @property
    def _heights_px(self) -> list[float]:
        tallest = (max(height_px(item.markup, _FONT_PX) for item in line) for line in self.lines)
        return [each + _LINE_GAP_PX for each in tallest]

    @property
    def height_px(self) -> int:
        return round(sum(self._heights_px) + _PADDING_PX + 2) if self.lines else 0

    def draw(self, figure: Figure) -> None:
        """Add it at the figure's foot, once nothing else will change the figure's height."""
        layout, margin = figure["layout"], figure["layout"]["margin"]
        layout |= {"height": layout["height"] + self.height_px, "showlegend": bool(self.lines)}
        margin["b"] += self.height_px
        for trace in figure["data"]:
            trace["showlegend"] = False
        style = {"xref": "container", "yref": "container", "xanchor": "left", "yanchor": "middle"}
        style |= {
            "bgcolor": "rgba(0,0,0,0)",
            "itemsizing": layout["legend"].get("itemsizing", "trace"),
        }
        top_px, number = self.height_px - 2.0, 0
        for line, line_px in zip(self.lines, self._heights_px, strict=True):
            middle_px, top_px = top_px - line_px / 2, top_px - line_px
            for item in line:
                if item.trace is None:
                    place = {
                        "xshift": item.left_px - margin["l"],
                        "yshift": middle_px - margin["b"],
                    }
                    layout["annotations"].append(_title(item.markup) | place)
                    continue
                name, number = f"legend{suffix(number)}", number + 1
                place = {"x": item.left_px / layout["width"], "y": middle_px / layout["height"]}
                layout[name] = {**style, **place, "font": {"size": _FONT_PX}, "maxheight": 400}
                item.trace.pop("legendgrouptitle", None)
                item.trace.pop("legendgroup", None)
                item.trace |= {"legend": name, "showlegend": True, "name": item.markup}


def _run_px(items: list[_Item]) -> float:
    return sum(item.width_px - item.lead_px for item in items) + items[0].lead_px


def _is_listed(trace: Trace) -> bool:
    has_key = trace.get("type") not in ("heatmap", "contour")
    return bool(trace.get("name")) and trace.get("showlegend", has_key)


def _title(markup: str) -> Trace:
    place = {
        "xref": "paper",
        "yref": "paper",
        "x": 0,
        "y": 0,
        "xanchor": "left",
        "yanchor": "middle",
    }
    font = {"size": _FONT_PX, "color": MUTED}
    return place | {
        "text": markup,
        "font": font,
        "showarrow": False,
        "borderpad": 0,
        "align": "left",
    }

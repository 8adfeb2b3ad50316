"""Refit a figure for a phone, where panels side by side would be too narrow to read."""

from typing import Any

from jouletrace.layouts.figures import Figure, suffix

_PANEL_PX, _GAP_PX, _TOP_PX, _BOTTOM_PX = 210, 84, 44, 48
# For each key of the legend under the panels, some of which stand side by side.
_KEY_PX = 15


def stacked(figure: Figure) -> Figure:
    """Put one panel above another, and the legend below."""
    layout = dict(figure["layout"])
    panels = sum(name.startswith("xaxis") for name in layout)
    names = [(f"xaxis{suffix(at)}", f"yaxis{suffix(at)}") for at in range(panels)]
    if any(x not in layout or y not in layout for x, y in names):
        return figure
    lefts = {layout[x].get("domain", [0])[0] for x, _ in names}
    has_legend_beside = layout.get("showlegend") and layout["legend"].get("orientation") != "h"
    is_one_column = max(len(lefts), layout.pop("grid", {}).get("columns", 1)) < 2
    if is_one_column and not (panels == 1 and has_legend_beside):
        return figure
    inner_px, title, spans = panels * (_PANEL_PX + _GAP_PX) - _GAP_PX, None, {}
    for at, (x, y) in enumerate(names):
        top = 1 - at * (_PANEL_PX + _GAP_PX) / inner_px
        spans[f"y{suffix(at)}"] = span = [max(0, top - _PANEL_PX / inner_px), top]
        # A panel may have left its title to its neighbour on the left.
        title = layout[y]["title"] if layout[y].get("title", {}).get("text") else title
        layout[x] = layout[x] | {"domain": [0, 1], "anchor": f"y{suffix(at)}"}
        layout[y] = layout[y] | {"domain": span, "anchor": f"x{suffix(at)}", "title": title}
    if "colorbar" in layout.get("coloraxis", {}):
        layout["coloraxis"] = _with_bar_beside(layout["coloraxis"], spans["y"])
    traces = [
        _with_bar_beside(trace, spans[trace.get("yaxis", "y")]) if "colorbar" in trace else trace
        for trace in figure["data"]
    ]
    keys = [trace for trace in traces if trace.get("showlegend")]
    groups = len({key.get("legendgroup") for key in keys})
    legend_px = _KEY_PX * (len(keys) + 2 * groups)
    below: dict[str, Any] = {"orientation": "h", "x": 0, "xanchor": "left", "xref": "container"}
    below |= {"y": 0, "yanchor": "bottom", "yref": "container", "maxheight": 2 * legend_px or 1}
    layout["legend"] = layout["legend"] | below
    layout["margin"] = layout["margin"] | {"t": max(_TOP_PX, layout["margin"]["t"]), "r": 12}
    layout["height"] = layout["margin"]["t"] + inner_px + _BOTTOM_PX + legend_px
    return {"data": traces, "layout": layout}


def _with_bar_beside(holder: dict[str, Any], span: list[float]) -> dict[str, Any]:
    place = {"x": 1.02, "xanchor": "left", "y": span[1], "yanchor": "top"}
    length = {"len": span[1] - span[0], "lenmode": "fraction"}
    return holder | {"colorbar": holder["colorbar"] | place | length}

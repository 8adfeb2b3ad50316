"""What all figures share. They are plain dicts: plotly's classes take far longer to validate."""

import base64
import html
import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from jouletrace.layouts.theme import FONT, GRID, INK, MUTED, RULE

Figure = dict[str, Any]
Trace = dict[str, Any]

PANEL_HEIGHT_PX = 300
# WebGL paints slowly without a GPU, and turns vector exports into bitmaps.
_MOST_SVG_POINTS = 20_000


def text(value: object) -> str:
    """Users' text, safe from plotly's markup and from its %{…} templates."""
    escaped = html.escape(str(value), quote=False)
    return escaped.replace("%{", "%&#123;").replace("$", "&#36;")


def numbers(values: ArrayLike, dtype: str = "f8") -> dict[str, str]:
    """A typed array, which is smaller and quicker than a JSON list. NaN leaves a gap."""
    array = np.ascontiguousarray(values, dtype="<" + dtype)
    shape = {"shape": ", ".join(map(str, array.shape))} if array.ndim > 1 else {}
    return {"dtype": dtype, "bdata": base64.b64encode(array.tobytes()).decode(), **shape}


def with_arrays(part: Any) -> Any:
    """Copy a figure with NumPy arrays in place of what `numbers` packed, for users to work on."""
    if isinstance(part, list):
        return list(map(with_arrays, part))
    if not isinstance(part, dict):
        return part
    if "bdata" not in part:
        return {key: with_arrays(value) for key, value in part.items()}
    array = np.frombuffer(base64.b64decode(part["bdata"]), "<" + part["dtype"])
    return array.reshape([int(length) for length in part.get("shape", "-1").split(",")])


def scatter_type(points: int) -> str:
    return "scatter" if points <= _MOST_SVG_POINTS else "scattergl"


def axis(title: str = "", **options: Any) -> dict[str, Any]:
    return {
        "title": {"text": text(title), "standoff": 6, "font": {"size": 12, "color": MUTED}},
        "tickfont": {"size": 11, "color": MUTED},
        "gridcolor": GRID,
        "linecolor": RULE,
        "tickcolor": RULE,
        "showline": True,
        "zeroline": False,
        "ticks": "outside",
        "ticklen": 3,
        "automargin": True,
        "exponentformat": "SI",
        "minexponent": 4,
        **options,
    }


def log_scale(decades: float = 0) -> dict[str, Any]:
    """Options of an axis. Left alone, plotly labels every digit of a narrow range."""
    return {"type": "log", "minorloglabels": "complete", "dtick": "D2" if decades < 3.5 else 1}


def padded_range(values: ArrayLike, is_log: bool = False, share: float = 0.07) -> list[float]:
    """An axis range around the values, in plotly's units: exponents for a log axis."""
    array = np.asarray(values, dtype=float)
    array = np.log10(array[array > 0]) if is_log else array[np.isfinite(array)]
    if not len(array):
        return [0, 1]
    low, high = float(array.min()), float(array.max())
    margin = (high - low) * share or abs(high) * share or 1
    return [low - margin, high + margin]


def figure(traces: list[Trace], height_px: int = 360, **layout: Any) -> Figure:
    """`meta` may name URL parameters for the page's script: see docs/architecture.md."""
    defaults = {
        "height": height_px,
        "font": {"family": FONT, "size": 12, "color": INK},
        "paper_bgcolor": "#fff",
        "plot_bgcolor": "#fff",
        "margin": {"l": 56, "r": 16, "t": 16, "b": 44},
        "hovermode": "closest",
        "hoverlabel": {
            "bgcolor": "#fff",
            "bordercolor": RULE,
            "align": "left",
            "font": {"family": FONT, "size": 12, "color": INK},
        },
        # Hiding a trace by its legend would be a view that no link holds.
        "legend": {
            "itemclick": False,
            "itemdoubleclick": False,
            "font": {"size": 11},
            "grouptitlefont": {"size": 11, "color": MUTED, "weight": 600},
            "tracegroupgap": 8,
        },
        "meta": {},
    }
    return {"data": traces, "layout": defaults | layout}


def suffix(panel: int) -> str:
    """What follows x, y, xaxis or yaxis in the names of a panel's axes, counting from 0."""
    return str(panel + 1) if panel else ""


def on_panel(panel: int) -> dict[str, str]:
    return {"xaxis": f"x{suffix(panel)}", "yaxis": f"y{suffix(panel)}"}


def panel_grid(panels: int, most_columns: int = 3) -> dict[str, Any]:
    """A layout's `grid`. Printing lays such a grid out again for a narrower page."""
    rows = math.ceil(max(panels, 1) / most_columns)
    columns = math.ceil(max(panels, 1) / rows)
    return {"rows": rows, "columns": columns, "pattern": "independent", "xgap": 0.22, "ygap": 0.38}


def panel_title(panel: int, markup: str) -> dict[str, Any]:
    """An annotation above a panel. Pass users' text through `text` first."""
    return {
        "text": markup,
        "xref": f"x{suffix(panel)} domain",
        "yref": f"y{suffix(panel)} domain",
        "x": 0,
        "y": 1,
        "xanchor": "left",
        "yanchor": "bottom",
        "align": "left",
        "showarrow": False,
        "font": {"size": 12},
    }


def guide_line(panel: int, along: str, value: float) -> dict[str, Any]:
    """A dotted shape across a panel, at a value of its x or y axis."""
    across = "y" if along == "x" else "x"
    return {
        "type": "line",
        f"{along}ref": f"{along}{suffix(panel)}",
        f"{along}0": value,
        f"{along}1": value,
        f"{across}ref": f"{across}{suffix(panel)} domain",
        f"{across}0": 0,
        f"{across}1": 1,
        "line": {"color": MUTED, "width": 1, "dash": "dot"},
        "layer": "below",
    }


def add_limit(layout: dict[str, Any], panel: int, value: float, words: str, is_log: bool) -> None:
    """Draw a labelled line across a panel, at a value of its y axis."""
    line = {"line": {"color": INK, "width": 1, "dash": "dash"}, "layer": "above"}
    layout.setdefault("shapes", []).append(guide_line(panel, "y", value) | line)
    place = {"x": 1, "xanchor": "right", "y": math.log10(value) if is_log else value}
    label = place | {"yref": f"y{suffix(panel)}", "font": {"size": 11}}
    layout["annotations"].append(panel_title(panel, text(words)) | label)


def with_legend_above(drawn: Figure, **options: Any) -> Figure:
    drawn["layout"]["legend"] |= {"orientation": "h", "x": 0, "y": 1, "yanchor": "bottom"} | options
    return drawn


def legend_entry(group: str, name: str, **style: Any) -> Trace:
    """A line in the legend, under the title `group`, with no points of its own."""
    return {
        "type": "scatter",
        "x": [None],
        "y": [None],
        "mode": "markers" if "marker" in style else "lines",
        "name": text(name),
        "legendgroup": group,
        "legendgrouptitle": {"text": text(group)},
        "showlegend": True,
        "hoverinfo": "skip",
        **style,
    }


def legend_dot(group: str, name: str, **marker: Any) -> Trace:
    return legend_entry(group, name, marker={"size": 9, "color": MUTED} | marker)

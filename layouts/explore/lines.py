"""Lines against a knob or the load: a row of panels per metric."""

from collections import Counter
from typing import Any

import numpy as np
import pandas as pd

from jouletrace.layouts.explore.axes import all_places, scale_axis, sla_lines
from jouletrace.layouts.explore.hover import hover
from jouletrace.layouts.explore.sheet import Sheet, flowing, width_px
from jouletrace.layouts.figures import Figure, Trace, legend_entry, numbers, on_panel
from jouletrace.layouts.theme import MUTED, SUSPECT, translucent
from jouletrace.models.arrays import Array
from jouletrace.models.explore.lines import Lines, paced_knob
from jouletrace.models.explore.plot import Panel
from jouletrace.models.explore.scope import fault_words, is_qualified
from jouletrace.models.knobs import knob
from jouletrace.models.labels import plain

_DASHES = {"slowest": "5px,3px", "unset": "1.5px,2.5px"}
_LEAST_PANEL_PX, _LEAST_PRINTED_PX = 135, 100
_MOST_LARGE_DOTS = 12


def lines_figure(plot: Lines, colours: dict[str, str], print_size: str | None) -> Figure:
    panels = plot.panels
    rows = list(Counter(panel.y.name for panel in panels).values())
    is_matrix = len(rows) > 1 and max(rows) > 1
    if is_matrix:
        least_px = _LEAST_PRINTED_PX if print_size else _LEAST_PANEL_PX
        places = flowing(rows, width_px(print_size) // least_px)
        is_aligned = len(set(rows)) == 1 and places[-1][0] + 1 == len(rows)
        sheet = Sheet(print_size, places, (0.62, 84, 200), (46, 26 if is_aligned else 46))
    else:
        most_columns = 3 if print_size != "column" else 1 if len(panels) < 4 else 2
        is_aligned = False
        sheet = Sheet(print_size, flowing([len(panels)], most_columns), (0.66, 130, 300))
    traces, axes, titles = [], [], []
    for at, (panel, (row, column)) in enumerate(zip(panels, sheet.places, strict=True)):
        peers = [p for p in panels if p.y == panel.y] if plot.query.same_axes else [panel]
        # Panels of one load line up, and another load's longer sweep does not squeeze them.
        alike = [p for p in panels if plot.query.same_axes or p.title == panel.title]
        xs = all_places(alike)[0]
        x = scale_axis(plot, panel.x, all_places(panels)[0] if np.isnan(xs).all() else xs)
        y = scale_axis(plot, panel.y, np.concatenate([_reach(peer) for peer in peers]))
        if is_matrix and ((row + 1, column) in sheet.places or _is_narrow(sheet, column)):
            x["title"] = {"text": ""}
        axes.append((x, y))
        titles.append("" if is_aligned and row else panel.title)
        traces += [t | on_panel(at) | {"showlegend": False} for t in _traces(panel, x, colours)]
    return sheet.figure(traces + _legend(plot, colours), titles, axes, shapes=sla_lines(plot))


def _is_narrow(sheet: Sheet, column: int) -> bool:
    """Where titles would touch, the middle column's stands for all."""
    return sheet.panel_width_px < 100 and column != sheet.columns // 2


def _reach(panel: Panel) -> Array:
    """The ends of the error bars, but for those that a log axis or a wild repeat would stretch."""
    spread = panel.points.y_sd.fillna(0).to_numpy()
    ends = np.concatenate([panel.ys - spread, panel.ys + spread])
    return ends.clip(*np.sort([panel.ys.min() * 0.5, panel.ys.max() * 1.5]).tolist())


def _traces(panel: Panel, x_axis: dict[str, Any], colours: dict[str, str]) -> list[Trace]:
    traces = []
    across = np.linspace(x_axis["range"][0], x_axis["range"][1], 12)
    across = 10**across if panel.x.is_log else across
    for (system, kind), at in panel.points.groupby(["system", "line_kind"]).indices.items():
        colour, is_level = colours[system], np.isnan(panel.xs[at])
        line = {"color": colour, "width": 1.8, "dash": _DASHES.get(kind, "solid")}
        for level in at[is_level]:
            points = panel.points.iloc[[level] * len(across)]
            thin = line | {"width": 1.2}
            traces.append(_line(panel, points, across) | {"mode": "lines", "line": thin})
        if not is_level.all():
            points = panel.points.iloc[at[~is_level]]
            trace = _line(panel, points, panel.xs[at[~is_level]]) | _marks(points, colour)
            traces.append(trace | {"mode": "lines+markers", "line": line})
    return traces


def _line(panel: Panel, points: pd.DataFrame, xs: Array) -> Trace:
    trace = {"type": "scatter", "x": numbers(xs), "y": numbers(points.y)}
    return trace | hover(points, [panel.x.name, panel.y.name])


def _marks(points: pd.DataFrame, colour: str) -> Trace:
    bars = {"color": translucent(colour, 0.55), "thickness": 1, "width": 2}
    is_suspect, is_filled = points.status == "suspect", is_qualified(points)
    # Larger dots this close together would hide whether the line is dashed.
    dot_px = 2 if len(points) > _MOST_LARGE_DOTS else 4
    return {
        "error_y": bars | {"array": numbers(points.y_sd)},
        "marker": {
            "size": np.where(is_filled & ~is_suspect, dot_px, 6).tolist(),
            "color": np.where(is_filled, colour, "#fff").tolist(),
            "opacity": 1,
            "line": {
                "color": np.where(is_suspect & is_filled, SUSPECT, colour).tolist(),
                "width": 1.2,
            },
        },
    }


def _legend(plot: Lines, colours: dict[str, str]) -> list[Trace]:
    points, paced = plot.points, knob(paced_knob(plot.query.x))
    entries = [
        legend_entry("System", name, line={"color": colours[name], "width": 2.5})
        for name in sorted(points.system.unique())
    ]

    def key(name: str, **style: Any) -> None:
        entries.append(legend_entry("Mean ± standard deviation", name, **style))

    for kind, own in points.groupby("line_kind"):
        low, high = own[paced.name].min(), own[paced.name].max()
        values = plain(low) if low == high else f"{plain(low)}–{plain(high)}"
        names = {
            "best": "best setting",
            "mean": "all settings",
            "unset": f"{paced.short_label} not fixed",
        }
        name = names.get(kind, f"{kind} {paced.short_label}, {values} {paced.unit}")
        key(name, line={"color": MUTED, "width": 1.8, "dash": _DASHES.get(kind, "solid")})
    if any(np.isnan(panel.xs).any() for panel in plot.panels):
        words = knob(plot.query.x).short_label
        key(f"level: {words} not fixed", line={"color": "rgba(0,0,0,0)"})
    if not is_qualified(points).all():
        key(fault_words(points), marker={"color": "#fff", "line": {"color": MUTED, "width": 1.2}})
    if (points.status == "suspect").any():
        key("has a suspect run", marker={"color": MUTED, "line": {"color": SUSPECT, "width": 1.2}})
    return entries

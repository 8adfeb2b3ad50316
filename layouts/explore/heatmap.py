"""The heat map: cells are hatched if they cannot win, dotted if untested, and framed if best."""

from typing import Any

import numpy as np

from jouletrace.layouts.explore.axes import category_axis, colour_bar, colour_limits
from jouletrace.layouts.explore.hover import descriptions
from jouletrace.layouts.explore.sheet import Sheet, flowing
from jouletrace.layouts.figures import (
    Figure,
    Trace,
    legend_entry,
    numbers,
    on_panel,
    suffix,
    with_legend_above,
)
from jouletrace.layouts.theme import DIVERGING, INK, MUTED, SEQUENTIAL
from jouletrace.models.arrays import Array
from jouletrace.models.explore.fields import Scale, field, short
from jouletrace.models.explore.heatmap import HeatMap, grid
from jouletrace.models.explore.plot import Panel
from jouletrace.models.explore.scope import fault_words, is_qualified
from jouletrace.models.labels import plain
from jouletrace.models.pareto.points import point_ids

_BEST = "#e6194b"
_ROW_PX, _CHARACTER_PX = 17, 5.7
_UNTESTED = {"symbol": "circle", "size": 3, "color": "#aab2bd"}
_OVER_SLA = {"symbol": "line-ne-open", "size": 8, "color": MUTED, "line": {"width": 1.2}}
# Five strokes across a cell, around its centre, with a gap after each.
_STROKES = np.array([(*ends, np.nan) for ends in ((-3, -1), (-3, 1), (-3, 3), (-1, 3), (1, 3))]) / 6
_NO_VALUE = {"symbol": "line-ew-open", "size": 7, "color": MUTED, "line": {"width": 1.2}}


def heat_figure(plot: HeatMap, print_size: str | None) -> Figure:
    panels, query = plot.panels, plot.query
    places = flowing([len(panels)], 1 if print_size == "column" else 2)
    least_px = min(max(150, _ROW_PX * len(panels[0].y.categories)), 420)
    limits = [_limits(plot, panel) for panel in panels]
    # Neighbours with one scale share its bar.
    has_bar = [
        at + 1 == len(panels) or places[at + 1][1] == 0 or limits[at + 1] != limits[at]
        for at in range(len(panels))
    ]
    is_bar_between = any(has_bar[at - 1] for at, (_, column) in enumerate(places) if column)
    sheet = Sheet(print_size, places, (0.62, least_px, 420), (128 if is_bar_between else 60, 72))
    title = f"{field(query.metric).label} ÷ {query.versus}" if query.versus else None
    # On paper, the colour bar's room comes out of the panels'.
    width_px = sheet.panel_width_px - 50 * bool(print_size)
    traces, shapes = [], []
    for at, panel in enumerate(panels):
        (_, right), (bottom, top) = sheet.domains(at)
        shades = _shared_shades(plot, panel)
        bar = colour_bar(title or field(query.metric).title, limits[at], shades, _is_log(plot))
        bar |= {"x": right, "y": bottom, "yanchor": "bottom", "len": top - bottom}
        cells = _cells(plot, panel, limits[at]) | {"colorbar": bar, "showscale": has_bar[at]}
        room_px = width_px / len(panel.x.categories)
        drawn = [cells, _hatching(panel), _values(plot, panel, limits[at], room_px)]
        drawn += _blanks(panel, plot.tested[at])
        traces += [trace | on_panel(at) | {"showlegend": False} for trace in drawn]
        shapes += _best_frames(panel, at)
    figure = sheet.figure(
        traces + _legend(plot),
        [panel.title for panel in panels],
        [(_axis(panel.x, width_px), _axis(panel.y)) for panel in panels],
        shapes=shapes,
        showlegend=True,
        margin={} if print_size else {"t": 52},
    )
    return with_legend_above(figure, y=1 + 22 / sheet.inner_height_px)


def _axis(scale: Scale, room_px: float = np.inf) -> dict[str, Any]:
    labels = [
        short(value) if scale.name == "load" and not isinstance(value, str) else plain(value)
        for value in scale.categories
    ]
    is_crowded = (max(map(len, labels)) * 6.2 + 3) * len(labels) > room_px
    return category_axis(scale, labels) | {"showline": False, "tickangle": -90 * is_crowded}


def _is_log(plot: HeatMap) -> bool:
    """Ratios always are, so that half and double are equally strong."""
    return plot.query.is_log or bool(plot.query.versus)


def _shades(plot: HeatMap, panel: Panel) -> Array:
    values = panel.points[plot.value].to_numpy(float)
    return np.log10(values) if _is_log(plot) else values


def _shared_shades(plot: HeatMap, panel: Panel) -> Array:
    """Panels of one load share a scale. So do all ratios."""
    loads = set(panel.points.load.fillna(-1))
    peers = [p for p in plot.panels if plot.query.versus or loads & set(p.points.load.fillna(-1))]
    return np.concatenate([_shades(plot, other) for other in peers])


def _limits(plot: HeatMap, panel: Panel) -> tuple[float, float]:
    low, high = colour_limits(_shared_shades(plot, panel))
    reach = max(abs(low), abs(high)) or 0.01
    return (-reach, reach) if plot.query.versus else (low, high)


def _cells(plot: HeatMap, panel: Panel, limits: tuple[float, float]) -> Trace:
    words = descriptions(panel.points, [plot.query.metric, plot.value])
    return {
        "type": "heatmap",
        "z": numbers(grid(panel, _shades(plot, panel))),
        "zmin": limits[0],
        "zmax": limits[1],
        "colorscale": DIVERGING if plot.query.versus else SEQUENTIAL,
        "xgap": 1,
        "ygap": 1,
        "customdata": grid(panel, point_ids(panel.points).to_numpy(object), None).tolist(),
        "hovertext": grid(panel, np.array(words, dtype=object), "").tolist(),
        "hoverinfo": "text",
        "hoverongaps": False,
    }


def _hatching(panel: Panel) -> Trace:
    """Lines, since a pattern fill would become a bitmap in a PDF."""
    over = ~is_qualified(panel.points).to_numpy()
    return {
        "type": "scatter",
        "mode": "lines",
        "x": numbers(np.add.outer(panel.xs[over], _STROKES).ravel()),
        "y": numbers(np.add.outer(panel.ys[over], _STROKES[::-1]).ravel()),
        "line": {"color": "rgba(255,255,255,0.7)", "width": 1.2},
        "hoverinfo": "skip",
    }


def _values(plot: HeatMap, panel: Panel, limits: tuple[float, float], room_px: float) -> Trace:
    """Numbers in the cells, where they fit. This trace also lets plotly offer a selection."""
    values = panel.points[plot.value].tolist()
    labels = [f"{value:.2f}" if plot.query.versus else short(value) for value in values]
    size_px = min(11, room_px / (max(map(len, labels)) + 0.6) / _CHARACTER_PX * 10)
    share = (_shades(plot, panel) - limits[0]) / (limits[1] - limits[0] or np.inf)
    is_dark = share < (0.14 if plot.query.versus else 0.55)
    is_dark &= is_qualified(panel.points).to_numpy() | (share < 0.3)
    return {
        "type": "scatter",
        "mode": "text",
        "x": numbers(panel.xs),
        "y": numbers(panel.ys),
        "text": labels if size_px >= 8 and len(panel.y.categories) <= 32 else "",
        "textfont": {"size": max(size_px, 8), "color": np.where(is_dark, "#fff", INK).tolist()},
        "hoverinfo": "skip",
    }


def _blank_masks(panel: Panel, tested: Array) -> tuple[Array, Array]:
    return ~tested, tested & ~grid(panel, np.ones(len(panel.xs), dtype=bool), False)


def _blanks(panel: Panel, tested: Array) -> list[Trace]:
    traces = []
    for mask, marker in zip(_blank_masks(panel, tested), (_UNTESTED, _NO_VALUE), strict=True):
        rows, columns = np.nonzero(mask)
        places = {"x": columns.tolist(), "y": rows.tolist(), "hoverinfo": "skip"}
        traces.append({"type": "scatter", "mode": "markers", "marker": marker, **places})
    return traces


def _best_frames(panel: Panel, at: int) -> list[dict[str, Any]]:
    is_best = panel.points.is_best.to_numpy()
    return [
        {
            "type": "rect",
            "xref": f"x{suffix(at)}",
            "x0": x - 0.5,
            "x1": x + 0.5,
            "yref": f"y{suffix(at)}",
            "y0": y - 0.5,
            "y1": y + 0.5,
            "line": {"color": colour, "width": width_px},
        }
        for x, y in zip(panel.xs[is_best], panel.ys[is_best], strict=True)
        for colour, width_px in (("#fff", 5), (_BEST, 2.5))
    ]


def _legend(plot: HeatMap) -> list[Trace]:
    masks = [_blank_masks(*pair) for pair in zip(plot.panels, plot.tested, strict=True)]
    frame = {"symbol": "square-open", "size": 11, "color": _BEST, "line": {"width": 2}}
    extreme = "highest" if plot.query.highest_is_best else "lowest"
    entries = (
        (f"{extreme} in its panel", frame, plot.points.is_best.any()),
        (fault_words(plot.points), _OVER_SLA, not is_qualified(plot.points).all()),
        ("untested", _UNTESTED, any(untested.any() for untested, _ in masks)),
        ("no value", _NO_VALUE, any(no_value.any() for _, no_value in masks)),
    )
    return [
        legend_entry("", name, marker=marker) for name, marker, is_needed in entries if is_needed
    ]

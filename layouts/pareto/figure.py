"""Pareto fronts, a panel per load."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from jouletrace.layouts import figures
from jouletrace.layouts.figures import (
    Figure,
    Trace,
    axis,
    legend_entry,
    numbers,
    on_panel,
    padded_range,
    suffix,
    text,
)
from jouletrace.layouts.pareto.marks import GOAL_SYMBOLS, Marks
from jouletrace.layouts.pareto.naming import free_sides, named_ring
from jouletrace.layouts.theme import CAUTION, INK, MUTED, mix, translucent
from jouletrace.models.arrays import Floats, evenly_spaced
from jouletrace.models.fit.sweeps import Sweep
from jouletrace.models.frames import level_values
from jouletrace.models.knobs import with_modes
from jouletrace.models.labels import count, listed, percent, plain, quantity, setting_label
from jouletrace.models.metrics import metric
from jouletrace.models.pareto.best import Panel
from jouletrace.models.pareto.points import BEST, Pareto, point_ids

# Enough for the legend.
_LEAST_HEIGHT_PX = 500
_KEY_PX, _GROUP_PX = 19, 30
# Times the nearest miss.
_FAR_MISS = 4
_MOST_TICKS = 8
_BEST_PX = dict(zip(BEST, (11, 13, 18), strict=True))


def fronts_figure(
    pareto: Pareto,
    panels: list[Panel],
    colours: dict[str, str],
    knobs: tuple[str | None, str | None],
    is_log: bool = False,
    chosen: pd.DataFrame | None = None,
    predicted: Sequence[tuple[Sweep, pd.DataFrame]] = (),
) -> Figure:
    """Draw the fronts, sized and shaded by two knobs.

    `chosen` holds the selected run, then its repeats; `predicted`, fronts to overlay.
    """
    marks, traces = Marks.of(pareto.points, *knobs), []
    layout: dict[str, Any] = {"annotations": [], "shapes": []}
    for at, panel in enumerate(panels):
        drawn = _panel_traces(pareto, panel, marks, colours, is_log)
        drawn += [] if chosen is None else _selection(pareto, panel, chosen)
        drawn += [
            _overlay(front[pareto.x], front[pareto.y], colours[sweep.keys["system"]])
            for sweep, front in predicted
            if sweep.keys["load"] == panel.load
        ]
        traces += [trace | on_panel(at) | {"showlegend": False} for trace in drawn]
        x_range, y_range = _ranges(pareto, panel.points, is_log)
        kind = "log" if is_log else "linear"
        layout[f"xaxis{suffix(at)}"] = _x_axis(pareto, x_range, kind)
        layout[f"yaxis{suffix(at)}"] = axis(metric(pareto.y).title, range=y_range, type=kind)
        layout["annotations"].append(figures.panel_title(at, _title(pareto, panel, colours)))
        layout["shapes"] += [figures.guide_line(at, "x", limit) for limit in _x_limits(pareto)]
    grid = figures.panel_grid(len(panels))
    keys = marks.legend(pareto, colours) + ([_overlay_legend()] if predicted else [])
    # A legend that is taller than its figure scrolls, and hides its last keys.
    legend_px = _KEY_PX * len(keys) + _GROUP_PX * len({key["legendgroup"] for key in keys})
    has_footnote = any(panel.cost_change_pct and panel.baseline_fault for panel in panels)
    drawing = figures.figure(
        traces + keys,
        max(_LEAST_HEIGHT_PX, grid["rows"] * figures.PANEL_HEIGHT_PX, legend_px),
        grid=grid,
        margin={"l": 56, "r": 16, "t": 68 if has_footnote else 52, "b": 44},
        meta={"click": "point"},
        **layout,
    )
    if grid["rows"] == 1:
        # Centred, it can reach into both margins.
        drawing["layout"]["legend"] |= {"y": 0.5, "yanchor": "middle", "maxheight": legend_px}
    return drawing


def _title(pareto: Pareto, panel: Panel, colours: dict[str, str]) -> str:
    winner, change = panel.winner, panel.cost_change_pct
    if not winner["can_win"]:
        lack = "meets the SLA" if winner["served_load"] else "keeps up"
        return f"<b>{text(panel.title)}</b><br>nothing {lack}<br> "
    gain = f", {percent(change, 0)}" if change else ""
    name = "a tie" if panel.ties else winner["system"]
    detail = text(pareto.setting_words(winner))
    if panel.ties:
        detail = text(listed(sorted({point["system"] for point in (winner, *panel.ties)})))
    if gain and panel.baseline_fault:
        # Against a baseline that could not be used, a saving is no fair one.
        gain += "*"
        detail += f"<br>* the baseline {panel.baseline_fault}"
    colour = mix(colours[winner["system"]], "#000000", 0.2)
    return (
        f"<b>{text(panel.title)}</b><br><span style='font-size:11px;color:{colour}'>"
        f"{text(name)}: {text(pareto.goal.cost_text(winner[pareto.y]))}{gain}</span><br>"
        f"<span style='font-size:10px;color:{MUTED}'>{detail}</span>"
    )


def _xs(pareto: Pareto, points: pd.DataFrame) -> Floats:
    """Where no performance was measured, each value of a knob has a place of its own."""
    if pareto.goal.performance:
        return points[pareto.x].to_numpy(dtype=float)
    places = pd.Index(level_values(pareto.points, pareto.x)[1], dtype=object)
    return places.get_indexer(level_values(points, pareto.x)[0]).astype(float)


def _x_axis(pareto: Pareto, x_range: list[float], kind: str) -> dict[str, Any]:
    if pareto.goal.performance:
        return axis(metric(pareto.x).title, range=x_range, type=kind)
    levels = [text(plain(level)) for level in level_values(pareto.points, pareto.x)[1]]
    places = evenly_spaced(len(levels), _MOST_TICKS).tolist()
    ticks = {"tickvals": places, "ticktext": [levels[place] for place in places]}
    return axis(metric(pareto.x).title, range=[-0.7, len(levels) - 0.3], **ticks)


def _x_limits(pareto: Pareto) -> list[float]:
    return [bound.limit for bound in pareto.goal.bounds if bound.metric == pareto.x]


def _ranges(pareto: Pareto, points: pd.DataFrame, is_log: bool) -> tuple[list[float], list[float]]:
    """Violators do not stretch the axes, beyond a glimpse past the SLA's line."""
    framed = points[points.can_win]
    if not len(framed):
        # A queue that collapsed would press the near misses flat.
        ratios = pd.Series(1 + pareto.goal.excess(points), points.index)
        framed = points[~(ratios > max(ratios.nsmallest(5).max(), _FAR_MISS * ratios.min()))]
    xs = _xs(pareto, framed)
    if not points.within_sla.all():
        xs = np.append(xs, _x_limits(pareto))
    return padded_range(xs, is_log), padded_range(framed[pareto.y], is_log)


def _at(pareto: Pareto, points: pd.DataFrame) -> Trace:
    return {
        "type": figures.scatter_type(len(pareto.points)),
        "mode": "markers",
        "x": numbers(_xs(pareto, points)),
        "y": numbers(points[pareto.y]),
        "hoverinfo": "skip",
    }


def _panel_traces(
    pareto: Pareto, panel: Panel, marks: Marks, colours: dict[str, str], is_log: bool
) -> list[Trace]:
    # Small dots go on top of large ones.
    points = panel.points.iloc[np.argsort(-marks.size.at(panel.points), kind="stable")]
    under, dots, over = [], [], []
    sides = _name_sides(pareto, points, is_log)
    for (system, can_win), own in points.groupby(["system", "can_win"]):
        colour = colours[system]
        trace = _at(pareto, own) | _hover(pareto, own, system)
        trace["marker"] = marks.marker(own, colour if can_win else None)
        if not can_win:
            under.append(trace)
            continue
        dots.append(trace)
        front = own[own.on_front].sort_values(pareto.x)
        line = _at(pareto, front) | {"mode": "lines", "line": {"color": colour, "width": 1.8}}
        over.append(line | _spread(pareto, front, colour))
        if system in sides:
            over.append(_at(pareto, own) | named_ring(system, colour, sides[system]))
        else:
            over += _best_marks(pareto, own, colour)
    return under + dots + over


def _name_sides(pareto: Pareto, points: pd.DataFrame, is_log: bool) -> dict[str, str]:
    """Policies have one point each, which three best marks would only hide, so they are named."""
    lone = points.drop_duplicates("system", keep=False)
    if len(lone) < 2 or not pareto.goal.performance:
        return {}
    lone = lone[lone.can_win & lone[pareto.x].notna()]
    places = np.column_stack([_xs(pareto, lone), lone[pareto.y]])
    if is_log:
        places = np.log10(places.clip(np.finfo(float).tiny))
    low, high = np.transpose(_ranges(pareto, points, is_log))
    return free_sides(lone.system.tolist(), (places - low) / (high - low))


def _best_marks(pareto: Pareto, points: pd.DataFrame, colour: str) -> list[Trace]:
    kinds = [kind for kind in BEST if points[kind].any()]
    best = _at(pareto, points.iloc[[points[kind].argmax() for kind in kinds]])
    marker = {
        "symbol": [GOAL_SYMBOLS[kind] for kind in kinds],
        "size": [_BEST_PX[kind] for kind in kinds],
    }
    # The white stroke underneath keeps a mark readable on dark dots.
    return [
        best | {"marker": marker | {"color": ink, "opacity": 1, "line": {"width": width_px}}}
        for ink, width_px in (("#fff", 3.2), (mix(colour, "#000000", 0.35), 1.6))
    ]


def _spread(pareto: Pareto, front: pd.DataFrame, colour: str) -> Trace:
    if pareto.per == "run":
        return {}
    style = {"color": translucent(colour, 0.6), "thickness": 1, "width": 0}
    return {
        bars: style | {"array": numbers(front[f"{name}_sd"])}
        for bars, name in (("error_x", pareto.x), ("error_y", pareto.y))
        if name in pareto.goal.axes
    }


def _hover(pareto: Pareto, points: pd.DataFrame, system: str) -> Trace:
    goal = pareto.goal
    names = [*with_modes(pareto.workload.knobs), *goal.metrics, "repeats", "sla_violations"]
    names += ["has_trace", "status", "can_win", "load", "achieved_rps"]
    spreads = {f"{name}_sd": metric(name).unit for name in goal.axes[::-1]}
    names += spreads
    rows = zip(*(points[name].tolist() for name in names), strict=True)
    values = [
        f"%{{{at}:,.5~r}} {metric(name).unit}"
        for at, name in zip("yx", goal.axes[::-1], strict=False)
    ]
    return {
        "customdata": point_ids(points).tolist(),
        "text": [_describe(pareto, dict(zip(names, row, strict=True)), spreads) for row in rows],
        "hoverinfo": None,
        "hovertemplate": f"<b>{text(system)}</b>: {', '.join(values)}<br>%{{text}}<extra></extra>",
    }


def _describe(pareto: Pareto, point: dict[str, Any], spreads: dict[str, str]) -> str:
    lines = [text(setting_label(point, pareto.workload.knobs))]
    if pareto.per == "setting":
        parts = [count(point["repeats"], "run")]
        if point["repeats"] > 1:
            parts += [f"± {quantity(point[name], unit, 2)}" for name, unit in spreads.items()]
        over = f"; {point['sla_violations']} over the SLA" if point["sla_violations"] else ""
        lines.append(", ".join(parts) + over)
    if not point["can_win"]:
        lines.append(text(f"cannot win: it {pareto.goal.miss_words(point)}"))
    if point["status"] == "suspect":
        lines.append(f"<span style='color:{CAUTION}'>suspect</span>")
    return "<br>".join([*lines, "has a trace"] if point["has_trace"] else lines)


def _selection(pareto: Pareto, panel: Panel, chosen: pd.DataFrame) -> list[Trace]:
    points = panel.points[panel.points.setting.isin(chosen.setting)]
    if len(points) and pareto.per == "run":
        points = chosen.iloc[:1]
    marker = {"symbol": "square-open", "size": 24, "color": INK, "line": {"width": 2}}
    return [_at(pareto, points) | {"marker": marker, "meta": "screen"}] if len(points) else []


def _overlay(x: pd.Series, y: pd.Series, colour: str) -> Trace:
    """Draw one front. It runs through measured points, and must leave them their clicks."""
    ink = mix(colour, "#000000", 0.3)
    return {
        "x": numbers(x),
        "y": numbers(y),
        "mode": "lines" if len(x) > 1 else "markers",
        "line": {"color": ink, "width": 2, "dash": "4px,3px"},
        "marker": {"color": ink, "symbol": "diamond-open", "size": 9},
        "hoverinfo": "skip",
        "meta": "predicted",
    }


def _overlay_legend() -> Trace:
    line = {"color": INK, "width": 2, "dash": "4px,3px"}
    return legend_entry("Model", "predicted front", line=line)

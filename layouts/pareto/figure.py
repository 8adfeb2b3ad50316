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
    numbers,
    on_panel,
    padded_range,
    suffix,
    text,
)
from jouletrace.layouts.pareto.marks import GOAL_SYMBOLS, Marks
from jouletrace.layouts.pareto.naming import free_sides, named_ring
from jouletrace.layouts.pareto.overlay import overlay, overlay_legend
from jouletrace.layouts.theme import CAUTION, INK, MUTED, mix, translucent
from jouletrace.models.labels import count, percent, quantity, setting_label
from jouletrace.models.metrics import metric
from jouletrace.models.pareto.best import Panel
from jouletrace.models.pareto.points import Pareto, point_ids
from jouletrace.models.runs import setting_fields
from jouletrace.models.sweeps import Sweep

# Enough for the legend.
_LEAST_HEIGHT_PX = 500
_KEY_PX, _GROUP_PX = 19, 30
# Times the nearest miss.
_FAR_MISS = 4


def fronts_figure(
    pareto: Pareto,
    panels: list[Panel],
    colours: dict[str, str],
    is_log: bool,
    chosen: pd.DataFrame,
    predicted: Sequence[tuple[Sweep, pd.DataFrame]] = (),
) -> Figure:
    """`chosen` holds the selected run, then its repeats; `predicted`, fronts to overlay."""
    marks, traces = Marks.of(pareto.points), []
    layout: dict[str, Any] = {"annotations": [], "shapes": []}
    for at, panel in enumerate(panels):
        drawn = _panel_traces(pareto, panel, marks, colours, is_log)
        drawn += _selection(pareto, panel, chosen)
        drawn += [
            overlay(sweep, front, colours[sweep.keys["system"]])
            for sweep, front in predicted
            if sweep.keys["load"] == panel.load
        ]
        traces += [trace | on_panel(at) | {"showlegend": False} for trace in drawn]
        x_range, y_range = _ranges(pareto, panel.points, is_log)
        kind = "log" if is_log else "linear"
        layout[f"xaxis{suffix(at)}"] = axis(metric(pareto.x).title, range=x_range, type=kind)
        layout[f"yaxis{suffix(at)}"] = axis(metric(pareto.y).title, range=y_range, type=kind)
        layout["annotations"].append(figures.panel_title(at, _title(pareto, panel, colours)))
        if pareto.has_sla and pareto.loop == "open":
            layout["shapes"].append(figures.guide_line(at, "x", pareto.query.sla_us))
    grid = figures.panel_grid(len(panels))
    keys = marks.legend(pareto, colours) + [overlay_legend()] * bool(predicted)
    # A legend that is taller than its figure scrolls, and hides its last keys.
    legend_px = _KEY_PX * len(keys) + _GROUP_PX * len({key["legendgroup"] for key in keys})
    drawing = figures.figure(
        traces + keys,
        max(_LEAST_HEIGHT_PX, grid["rows"] * figures.PANEL_HEIGHT_PX, legend_px),
        grid=grid,
        margin={"l": 56, "r": 16, "t": 52, "b": 44},
        meta={"click": "point"},
        **layout,
    )
    if grid["rows"] == 1:
        # Centred, it can reach into both margins.
        drawing["layout"]["legend"] |= {"y": 0.5, "yanchor": "middle", "maxheight": legend_px}
    return drawing


def _title(pareto: Pareto, panel: Panel, colours: dict[str, str]) -> str:
    winner, change = panel.winner, panel.cost_change_pct
    if not winner["within_sla"]:
        return f"<b>{text(panel.title)}</b><br>nothing meets the SLA<br> "
    gain = f", {percent(change, 0)}" if change else ""
    colour = mix(colours[winner["system"]], "#000000", 0.2)
    return (
        f"<b>{text(panel.title)}</b><br><span style='font-size:11px;color:{colour}'>"
        f"{text(winner['system'])}: {pareto.cost_text(winner[pareto.y])}{gain}</span><br>"
        f"<span style='font-size:10px;color:{MUTED}'>{text(setting_label(winner))}</span>"
    )


def _ranges(pareto: Pareto, points: pd.DataFrame, is_log: bool) -> tuple[list[float], list[float]]:
    """Violators do not stretch the axes, beyond a glimpse past the SLA's line."""
    framed = points[points.within_sla]
    if not len(framed):
        # A queue that collapsed would press the near misses flat.
        fifth_us = points.p99_us.nsmallest(5).max()
        framed = points[points.p99_us <= max(fifth_us, _FAR_MISS * points.p99_us.min())]
    xs = framed[pareto.x].to_numpy()
    if pareto.loop == "open" and not points.within_sla.all():
        xs = np.append(xs, pareto.query.sla_us)
    return padded_range(xs, is_log), padded_range(framed[pareto.y], is_log)


def _at(pareto: Pareto, points: pd.DataFrame) -> Trace:
    return {
        "type": figures.scatter_type(len(pareto.points)),
        "mode": "markers",
        "x": numbers(points[pareto.x]),
        "y": numbers(points[pareto.y]),
        "hoverinfo": "skip",
    }


def _panel_traces(
    pareto: Pareto, panel: Panel, marks: Marks, colours: dict[str, str], is_log: bool
) -> list[Trace]:
    # Small dots go on top of large ones.
    points = panel.points.sort_values("itr_us", ascending=False, kind="stable")
    under, dots, over = [], [], []
    sides = _name_sides(pareto, points, is_log)
    for (system, is_within), own in points.groupby(["system", "within_sla"]):
        colour = colours[system]
        trace = _at(pareto, own) | _hover(pareto, own, system)
        trace["marker"] = marks.marker(own, colour if is_within else None)
        if not is_within:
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
    if len(lone) < 2:
        return {}
    lone = lone[lone.within_sla]
    places = lone[[pareto.x, pareto.y]].to_numpy(dtype=float)
    if is_log:
        places = np.log10(places.clip(np.finfo(float).tiny))
    low, high = np.transpose(_ranges(pareto, points, is_log))
    return free_sides(lone.system.tolist(), (places - low) / (high - low))


def _best_marks(pareto: Pareto, points: pd.DataFrame, colour: str) -> list[Trace]:
    best = _at(pareto, points.iloc[[points[goal].argmax() for goal in GOAL_SYMBOLS]])
    marker = {"symbol": list(GOAL_SYMBOLS.values()), "size": [11, 13, 18]}
    # The white stroke underneath keeps a mark readable on dark dots.
    return [
        best | {"marker": marker | {"color": ink, "opacity": 1, "line": {"width": width_px}}}
        for ink, width_px in (("#fff", 3.2), (mix(colour, "#000000", 0.35), 1.6))
    ]


def _spread(pareto: Pareto, front: pd.DataFrame, colour: str) -> Trace:
    if pareto.query.per == "run":
        return {}
    style = {"color": translucent(colour, 0.6), "thickness": 1, "width": 0}
    return {
        bars: style | {"array": numbers(front[f"{name}_sd"])}
        for bars, name in (("error_x", pareto.x), ("error_y", pareto.y))
    }


def _hover(pareto: Pareto, points: pd.DataFrame, system: str) -> Trace:
    x, y = metric(pareto.x), metric(pareto.y)
    names = [*setting_fields(points.columns), "repeats", "sla_violations", "has_trace"]
    names += ["status", "cut_short", f"{x.name}_sd", f"{y.name}_sd"]
    rows = zip(*(points[name].tolist() for name in names), strict=True)
    return {
        "customdata": point_ids(points).tolist(),
        "text": [_describe(pareto, dict(zip(names, row, strict=True))) for row in rows],
        "hoverinfo": None,
        "hovertemplate": (
            f"<b>{text(system)}</b>: %{{y:,.5~r}} {y.unit}, %{{x:,.5~r}} {x.unit}"
            "<br>%{text}<extra></extra>"
        ),
    }


def _describe(pareto: Pareto, point: dict[str, Any]) -> str:
    lines = [text(setting_label(point))]
    if pareto.query.per == "setting":
        lines.append(count(point["repeats"], "run"))
        if point["repeats"] > 1:
            x_sd = quantity(point[f"{pareto.x}_sd"], metric(pareto.x).unit, 2)
            lines[-1] += f", ± {pareto.cost_text(point[f'{pareto.y}_sd'], 2)}, ± {x_sd}"
        if point["sla_violations"]:
            lines[-1] += f"; {point['sla_violations']} over the SLA"
    if point["status"] == "suspect" or point["cut_short"]:
        lines.append(f"<span style='color:{CAUTION}'>suspect</span>")
    return "<br>".join(lines + ["has a trace"] * point["has_trace"])


def _selection(pareto: Pareto, panel: Panel, chosen: pd.DataFrame) -> list[Trace]:
    points = panel.points[panel.points.setting.isin(chosen.setting)]
    if len(points) and pareto.query.per == "run":
        points = chosen.iloc[:1]
    marker = {"symbol": "square-open", "size": 24, "color": INK, "line": {"width": 2}}
    return [_at(pareto, points) | {"marker": marker, "meta": "screen"}] if len(points) else []

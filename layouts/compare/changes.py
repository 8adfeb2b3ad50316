"""Figures of a comparison: each metric's interval, the change over the knobs, and both fronts."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from jouletrace.layouts import figures
from jouletrace.layouts.figures import PANEL_HEIGHT_PX, Figure, Trace, axis, numbers, suffix, text
from jouletrace.layouts.knob_grid import CELLS
from jouletrace.layouts.theme import DIVERGING, INK, MUTED
from jouletrace.models.compare import answers
from jouletrace.models.compare.comparison import Comparison
from jouletrace.models.compare.intervals import Change
from jouletrace.models.compare.plane import Plane
from jouletrace.models.frames import level_values, varying_knobs
from jouletrace.models.goals import Goal
from jouletrace.models.knobs import is_knob, knob
from jouletrace.models.labels import count, listed, percent, plain, setting_label
from jouletrace.models.metrics import metric
from jouletrace.models.pareto.points import on_front
from jouletrace.models.runs import Run

LOWER, HIGHER = str(DIVERGING[0][1]), str(DIVERGING[-1][1])
# For sides that are not systems, which have colours of their own.
_SIDE_COLOURS = (MUTED, "#aa4499")
_MOST_PANELS = 9
_MOST_TICKS = 16
# Settings further behind the fronts than this factor would squeeze them into a corner.
_CLOUD_REACH = 1.5


def _grid(panels: int, least_px: int) -> dict[str, Any]:
    grid = figures.panel_grid(panels, 2 if panels == 4 else 3)
    height_px = max(least_px, grid["rows"] * PANEL_HEIGHT_PX)
    return {"grid": grid, "height_px": height_px, "margin": {"l": 56, "r": 16, "t": 36, "b": 44}}


def changes_figure(comparison: Comparison) -> Figure:
    """Draw each metric's change with its interval; or with no pair, that of best against best."""
    changes = {metric(name).label: found for name, found in comparison.changes.items()}
    if not comparison.pairs:
        cost = metric(comparison.pairings[0].goal.cost).noun
        bests = [each for each in comparison.bests[0] if each.change]
        changes = {f"Least {cost} {each.title}": each.change or Change() for each in bests}
    traces: list[Trace] = []
    for label, found in changes.items():
        below, above = found.change_pct - found.low_pct, found.high_pct - found.change_pct
        colour = {"lower": LOWER, "higher": HIGHER, "unclear": MUTED}[found.verdict]
        bar = {"array": numbers([above]), "arrayminus": numbers([below]), "color": colour}
        traces.append(
            {
                "type": "scatter",
                "mode": "markers+text",
                "x": numbers([found.change_pct]),
                "y": [text(label)],
                "error_x": {"type": "data", "symmetric": False, **bar},
                "marker": {"size": 10, "color": colour},
                "text": [f"{found.change_words}, {found.verdict}"],
                "textposition": "top center",
                "cliponaxis": False,
                "hovertemplate": f"{answers.with_interval(found)}<extra></extra>",
            }
        )
    ends = [end for c in changes.values() for end in (c.low_pct, c.change_pct, c.high_pct)]
    a, b = comparison.names
    return figures.figure(
        traces,
        110 + 60 * len(traces),
        xaxis=axis(
            "Change (%), with its 95% interval", range=figures.padded_range([0, *ends], share=0.15)
        ),
        yaxis=axis(type="category", range=[len(traces) - 0.5, -0.7], showgrid=False),
        shapes=[figures.guide_line(0, "x", 0)],
        showlegend=False,
        meta={"caption": [f"{b} against {a}"]},
    )


def plane_figure(plane: Plane, names: tuple[str, str]) -> Figure | None:
    """Map the change over the first two columns that vary, with a panel for each load."""
    settings, pairing = plane.examples[0], plane.pairing
    if len(settings) < 2:
        return None
    varying = [name for name in pairing.varying if name != "load"]
    loads = settings.load.fillna(-np.inf).to_numpy()
    has_panels = len(varying) > 1 and len(np.unique(loads)) <= _MOST_PANELS
    if not has_panels:
        varying, loads = pairing.varying, np.full(len(settings), -np.inf)
    (xs, x_levels), (ys, y_levels) = (_places(settings, name) for name in [*varying, None][:2])
    cells = pd.DataFrame({"load": loads, "y": ys, "x": xs, "log_ratio": plane.log_ratios})
    cells = cells.groupby(["load", "y", "x"]).log_ratio.agg(["mean", "size"]).reset_index()
    cells["change_pct"] = 100 * np.expm1(cells["mean"])
    # One wild setting would otherwise bleach all the others.
    reach_pct = max(float(cells.change_pct.abs().quantile(0.97)), 0.01)
    layout: dict[str, Any] = {"annotations": []}
    traces: list[Trace] = []
    titles = [knob(n).heading if is_knob(n) else metric(n).label for n in varying[:2]]
    for panel, (load, own) in enumerate(cells.groupby("load")):
        shades = np.full((len(y_levels), len(x_levels)), np.nan)
        shades[own.y, own.x] = own.change_pct
        labels = np.full(shades.shape, None)
        for cell in own.itertuples():
            places = zip(titles, (x_levels[cell.x], y_levels[cell.y]), strict=False)
            where = ", ".join(f"{title} {level}" for title, level in places)
            over = f" over {count(cell.size, 'setting')}" if cell.size > 1 else ""
            labels[cell.y, cell.x] = f"{text(where)}<br><b>{percent(cell.change_pct)}</b>{over}"
        traces.append(
            CELLS
            | figures.on_panel(panel)
            | {"z": numbers(shades), "text": labels.tolist(), "coloraxis": "coloraxis"}
            | {"hovertemplate": "%{text}<extra></extra>"}
        )
        layout[f"xaxis{suffix(panel)}"] = _level_axis(titles[0], x_levels)
        layout[f"yaxis{suffix(panel)}"] = _level_axis("".join(titles[1:]), y_levels)
        title = pairing.workload.load_label(None if load == -np.inf else load)
        layout["annotations"].append(figures.panel_title(panel, f"<b>{text(title)}</b>"))
    noun = metric(plane.name).noun
    caption = [f"Change in {noun}: {names[1]} against {names[0]}"]
    bar_title = f"Change in {text(noun)}"
    if averaged := listed([_noun(name) for name in varying[2:]]):
        caption.append(f"Averaged over {averaged}")
        bar_title += f"<br>averaged over {text(averaged)}"
    bar = {"title": {"text": bar_title, "side": "right", "font": {"size": 11}}, "ticksuffix": "%"}
    layout["coloraxis"] = {"colorscale": DIVERGING, "cmin": -reach_pct, "cmax": reach_pct}
    layout["coloraxis"]["colorbar"] = bar | {"thickness": 12, "outlinewidth": 0}
    size = _grid(len(traces), 380 if varying[1:] else 200)
    if not varying[1:]:
        size["height_px"] = 220
    return figures.figure(traces, **size, **layout, meta={"caption": caption})


def _noun(name: str) -> str:
    return knob(name).abbreviation or metric(name).noun


def _places(settings: pd.DataFrame, name: str | None) -> tuple[np.ndarray[Any, Any], list[str]]:
    """Give each setting's place along a column, and the places' names."""
    if name is None:
        return np.zeros(len(settings), dtype=int), [""]
    values, levels = level_values(settings, name)
    places = {level: place for place, level in enumerate(levels)}
    return np.array([places[value] for value in values]), list(map(plain, levels))


def _level_axis(title: str, levels: list[str]) -> dict[str, Any]:
    step = -(-len(levels) // _MOST_TICKS)
    ticks = {
        "tickvals": list(range(0, len(levels), step)),
        "ticktext": [*map(text, levels[::step])],
    }
    limits = [-0.5, len(levels) - 0.5]
    return axis(title, showgrid=False, showline=False, range=limits, visible=bool(title), **ticks)


def side_colours(comparison: Comparison, systems: Mapping[str, str]) -> tuple[str, str]:
    a, b = comparison.names
    is_by_system = comparison.by == "system" and {a, b} <= systems.keys()
    return (systems[a], systems[b]) if is_by_system else _SIDE_COLOURS


def fronts_figure(comparison: Comparison, colours: tuple[str, str]) -> Figure | None:
    """Draw both sides' fronts together, with a panel for each load."""
    goal, panels = comparison.pairings[0].goal, comparison.bests[0][:_MOST_PANELS]
    if not panels or not goal.performance:
        return None
    traces: list[Trace] = []
    layout: dict[str, Any] = {"annotations": []}
    for panel, bests in enumerate(panels):
        marked = [_with_front(goal, points) for points in bests.points]
        fronts = pd.concat([points[list(goal.axes)][points.on_front] for points in marked])
        reach = _CLOUD_REACH * fronts.max()
        for side, (name, colour) in enumerate(zip(comparison.names, colours, strict=True)):
            drawn = _side_traces(goal, marked[side], bests.winners[side], reach, name, colour)
            traces += [trace | figures.on_panel(panel) for trace in drawn]
        layout[f"xaxis{suffix(panel)}"] = axis(metric(goal.performance).title)
        layout[f"yaxis{suffix(panel)}"] = axis(metric(goal.cost).title)
        layout["annotations"].append(figures.panel_title(panel, f"<b>{text(bests.title)}</b>"))
    for name, colour in zip(comparison.names, colours, strict=True):
        traces.append(figures.legend_entry("", name, line={"color": colour, "width": 2}))
    traces.append(figures.legend_dot("", "Best", symbol="star", size=11))
    for entry in traces[-3:]:
        del entry["legendgroup"], entry["legendgrouptitle"]
    size = _grid(len(panels), 360)
    size["margin"]["t"] = 56
    drawing = figures.figure(traces, **size, **layout, meta={"caption": goal.sla_phrases})
    return figures.with_legend_above(drawing, yref="container", yanchor="top")


def _with_front(goal: Goal, points: pd.DataFrame) -> pd.DataFrame:
    """Keep the settings that could win, or all if none could, and mark their front."""
    x, y = goal.axes
    points = (points[points.can_win] if points.can_win.any() else points).sort_values([x, y])
    sign = -1 if metric(x).better == "higher" else 1
    return points.assign(on_front=on_front(sign * points[x], points[y]))


def _side_traces(
    goal: Goal, points: pd.DataFrame, winner: Run, reach: pd.Series, name: str, colour: str
) -> list[Trace]:
    (x, y), knobs = goal.axes, varying_knobs(points)
    is_front = points.on_front & points.can_win
    is_near = points.on_front | ((points[x] <= reach[x]) & (points[y] <= reach[y]))
    hover = (
        f"{text(name)}<br>%{{text}}<br>%{{x:,.4~r}} {metric(x).unit}, %{{y:,.4~r}} {metric(y).unit}"
    )

    def dots(chosen: pd.DataFrame, **style: Any) -> Trace:
        labels = [text(setting_label(point, knobs, "")) for point in chosen.to_dict("records")]
        placed = {"x": numbers(chosen[x]), "y": numbers(chosen[y]), "text": labels}
        shown = {"hovertemplate": hover + "<extra></extra>", "showlegend": False}
        return (
            {"type": figures.scatter_type(len(chosen)), "mode": "markers"} | placed | shown | style
        )

    named = points[[x, y, *(n for each in knobs for n in knob(each).columns)]]
    star = {"symbol": "star", "size": 14, "color": colour, "line": {"color": INK, "width": 0.8}}
    return [
        dots(
            named[is_near & ~is_front],
            marker={"size": 4, "color": colour, "opacity": 0.3},
            meta="cloud",
        ),
        dots(named[is_front], mode="lines+markers", line={"color": colour}, marker={"size": 6}),
        dots(named[(points.setting == winner["setting"]) & points.can_win], marker=star),
    ]

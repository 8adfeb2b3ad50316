"""Parallel coordinates, drawn with plain lines: plotly's own use WebGL, and save as bitmaps."""

import math
from typing import Any

import numpy as np
import pandas as pd

from jouletrace.layouts.explore.hover import hover
from jouletrace.layouts.explore.sheet import Sheet, flowing
from jouletrace.layouts.figures import Figure, Trace, legend_entry, numbers, on_panel, suffix, text
from jouletrace.layouts.theme import CAUTION, FADED, INK, MUTED, translucent
from jouletrace.models.arrays import Array
from jouletrace.models.explore.cube import Edge
from jouletrace.models.explore.fields import field, short
from jouletrace.models.explore.parallel import NEAR_BEST, Parallel, ParallelPanel
from jouletrace.models.explore.scope import fault_words
from jouletrace.models.goals import Goal
from jouletrace.models.knobs import is_knob, knob

_LABEL_PX, _CHARACTER_PX = 17, 6.2


def parallel_figure(plot: Parallel, colours: dict[str, str], print_size: str | None) -> Figure:
    sheet = Sheet(print_size, flowing([len(plot.panels)], 1), (0.45, 240, 340), (0, 78))
    height_px = (sheet.inner_height_px + sheet.gap_px[1]) / sheet.rows - sheet.gap_px[1]
    traces, axes, labels = [], [], []
    for at, panel in enumerate(plot.panels):
        assert isinstance(panel, ParallelPanel)
        drawn = [*_lines(panel, colours), *_frame(panel, plot.scope.goal), *_dots(panel, colours)]
        traces += [trace | on_panel(at) | {"showlegend": False} for trace in drawn]
        room_px = sheet.panel_width_px / len(panel.edges)
        # On paper nobody can point at a label to read the rest, and printing finds it room.
        cut_px = math.inf if print_size else room_px
        axes.append(
            (_names_axis(panel, room_px, cut_px), {"visible": False, "range": [-0.52, 0.52]})
        )
        place = {"xref": f"x{suffix(at)}", "yref": f"y{suffix(at)}", "showarrow": False}
        labels += [each | place for each in _labels(panel, plot.scope.goal, height_px, cut_px)]
    titles = [panel.title for panel in plot.panels]
    legend = _legend(plot, colours)
    return sheet.figure(traces + legend, titles, axes, annotations=labels, margin={"l": 16})


def paths(panel: ParallelPanel, is_drawn: Array) -> Trace:
    """Join these settings' lines into one trace, with a gap after each."""
    gaps = np.full((int(is_drawn.sum()), 1), np.nan)
    xs, ys = (np.hstack([places[is_drawn], gaps]).ravel() for places in (panel.xs, panel.ys))
    trace = {"type": "scatter", "mode": "lines", "hoverinfo": "skip"}
    return trace | {"x": numbers(xs, "f4"), "y": numbers(ys, "f4")}


def _lines(panel: ParallelPanel, colours: dict[str, str]) -> list[Trace]:
    """Draw from the back to the front: the settings that cannot win first, and the best last."""
    points = panel.points
    # The more lines there are, the fainter each must be for the best to stand out.
    opacity = float(np.clip(2.2 / math.sqrt(len(points)), 0.1, 0.45))
    is_rest = points.can_win & ~points.is_best & ~points.is_near_best
    layers = [(~points.can_win, translucent(FADED, min(2 * opacity, 0.8)), 1.0)]
    for is_drawn, alpha, width_px in ((is_rest, opacity, 1.0), (points.is_near_best, 0.8, 1.5)):
        layers += [
            (is_drawn & (points.system == system), translucent(colours[system], alpha), width_px)
            for system in sorted(points.system.unique())
        ]
    layers += [(points.is_best, "#fff", 7), (points.is_best, INK, 3)]
    return [
        paths(panel, is_drawn.to_numpy()) | {"line": {"color": colour, "width": width_px}}
        for is_drawn, colour, width_px in layers
        if is_drawn.any()
    ]


def _bound_heights(edge: Edge, goal: Goal) -> list[tuple[float, str]]:
    found = [
        (edge.along(np.array([b.limit]))[0], f"{'≤' if b.is_upper else '≥'} {short(b.limit, 5)}")
        for b in goal.bounds
        if b.metric == edge.scale.name
    ]
    return [(float(height), words) for height, words in found if abs(height) <= 0.5]


def _frame(panel: ParallelPanel, goal: Goal) -> list[Trace]:
    """Draw the axes, and a mark at each bound."""
    places = range(len(panel.edges))
    bounds = [(x, y) for x in places for y, _ in _bound_heights(panel.edges[x], goal)]
    common = {"type": "scatter", "hoverinfo": "skip"}
    rules = {"x": [v for x in places for v in (x, x, None)], "y": [-0.5, 0.5, None] * len(places)}
    mark = {"symbol": "line-ew-open", "size": 16, "color": CAUTION, "line": {"width": 2}}
    marks = {"x": [x for x, _ in bounds], "y": [y for _, y in bounds], "marker": mark}
    return [
        common | rules | {"mode": "lines", "line": {"color": MUTED, "width": 1}},
        common | marks | {"mode": "markers"},
    ]


def _dots(panel: ParallelPanel, colours: dict[str, str]) -> list[Trace]:
    """Give the pointer a dot where each line meets a metric, and where a good one meets a knob."""
    points = panel.points
    measured = [at for at, edge in enumerate(panel.edges) if not edge.scale.categories]
    words = hover(points, [panel.edges[at].scale.name for at in measured])
    has_dot = np.zeros(panel.ys.shape, dtype=bool)
    has_dot[:, measured] = has_dot[(points.is_best | points.is_near_best).to_numpy()] = True
    # The points come best first, and the best is drawn last.
    rows, columns = (places[::-1] for places in np.nonzero(has_dot & ~np.isnan(panel.ys)))
    is_best = points.is_best.to_numpy()[rows]
    hues = points.system.map(colours).where(points.can_win, FADED).to_numpy()[rows]
    marker = {"size": np.where(is_best, 10, 4).tolist(), "color": hues.tolist(), "opacity": 1}
    marker["line"] = {"color": INK, "width": np.where(is_best, 2, 0).tolist()}
    trace = {"type": "scatter", "mode": "markers", "marker": marker, "hoverinfo": "text"}
    trace |= {"x": numbers(columns), "y": numbers(panel.ys[rows, columns])}
    return [trace | {key: [words[key][row] for row in rows] for key in ("customdata", "hovertext")}]


def _cut(label: str, room_px: float) -> str:
    most = max(int(min(room_px / _CHARACTER_PX, len(label))), 5)
    return text(label if len(label) <= most else f"{label[: most - 1]}…")


def _names_axis(panel: ParallelPanel, room_px: float, cut_px: float) -> dict[str, Any]:
    def title(edge: Edge) -> str:
        entry = field(edge.scale.name)
        label = entry.label
        # On the screen, the list of selected runs may take a third of the room.
        if len(label) * _CHARACTER_PX > room_px * 0.6:
            label = knob(entry.name).short_label if is_knob(entry.name) else entry.short_noun
        unit = ", ".join(filter(None, [entry.unit, "log scale" if edge.scale.is_log else ""]))
        return f"<b>{_cut(label, cut_px)}</b><br>{_cut(unit, cut_px)}"

    return {
        "range": [-0.5, len(panel.edges) - 0.5],
        "tickvals": list(range(len(panel.edges))),
        "ticktext": [title(edge) for edge in panel.edges],
        "tickfont": {"size": 11, "color": INK},
        "tickangle": 0,
        "showgrid": False,
        "zeroline": False,
    }


def _best_label(edge: Edge, best: pd.Series, height: float) -> str:
    if not edge.scale.categories:
        return short(best[edge.scale.name], 4)
    return min(edge.ticks(), key=lambda tick: abs(tick[0] - height))[1]


def _labels(
    panel: ParallelPanel, goal: Goal, height_px: float, room_px: float
) -> list[dict[str, Any]]:
    """Label the best setting's values and the bounds, then as many ticks as there is room for."""
    labels, best = [], panel.points.iloc[0]
    for x, (edge, height) in enumerate(zip(panel.edges, panel.ys[0].tolist(), strict=True)):
        wanted = []
        if best.is_best and not math.isnan(height):
            wanted.append((height, _best_label(edge, best, height), "#fff", INK))
        pale = "rgba(255,255,255,0.8)"
        wanted += [(y, words, CAUTION, pale) for y, words in _bound_heights(edge, goal)]
        said = [words for _, words, *_ in wanted]
        # From the top, where a knob's modes stand.
        wanted += [(y, words, MUTED, pale) for y, words in edge.ticks()[::-1] if words not in said]
        is_last, taken = x + 1 == len(panel.edges), list[float]()
        for y, words, colour, background in wanted:
            if all(abs(y - other) * height_px >= _LABEL_PX for other in taken):
                taken.append(y)
                side = {"xanchor": "left" if is_last else "right", "xshift": 8 if is_last else -8}
                font = {"size": 11, "color": colour}
                shown = _cut(words, room_px if x > 0 and not is_last else room_px / 2 + 8)
                labels.append(
                    side | {"x": x, "y": y, "text": shown, "font": font, "bgcolor": background}
                )
    return labels


def _legend(plot: Parallel, colours: dict[str, str]) -> list[Trace]:
    points = plot.points
    kinds = (
        ("the best", points.is_best, INK, 3),
        (f"within {NEAR_BEST:.0%} of it", points.is_near_best, MUTED, 1.5),
        (fault_words(points), ~points.can_win, FADED, 1),
    )
    return [
        *(
            legend_entry("A line per setting", name, line={"color": colour, "width": width_px})
            for name, is_drawn, colour, width_px in kinds
            if is_drawn.any()
        ),
        *(
            legend_entry("System", name, line={"color": colours[name], "width": 2.5})
            for name in sorted(points.system[points.can_win].unique())
        ),
    ]

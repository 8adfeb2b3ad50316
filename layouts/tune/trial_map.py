"""Where the trials went, over what every setting of the sweep would have cost.

The map has two knobs. Where more were searched, a cell shows the best of the settings behind it.
"""

import math
from collections import defaultdict
from typing import Any

import numpy as np

from jouletrace.layouts.figures import (
    Figure,
    Trace,
    axis,
    figure,
    legend_entry,
    numbers,
    text,
    with_legend_above,
)
from jouletrace.layouts.theme import FADED, INK, PALETTE
from jouletrace.models.knobs import knob
from jouletrace.models.labels import listed, plain
from jouletrace.models.metrics import metric
from jouletrace.models.tuner.answers import excess_words, verdict
from jouletrace.models.tuner.landscape import Landscape
from jouletrace.models.tuner.replay import Replay
from jouletrace.models.tuner.space import Rows

_CELLS: Trace = {"type": "heatmap", "xgap": 1, "ygap": 1, "hoverongaps": False}
_SHADES = [[0, "#08457e"], [0.35, "#3d8fc4"], [0.7, "#a9d0e6"], [1, "#eaf3f9"]]
_TICKS_PCT = (0, 1, 3, 10, 30, 100, 300, 1000)
_TRIAL = {"size": 21, "color": "#fff", "line": {"color": INK, "width": 1}}
_CHOICE = {"symbol": "circle-open", "size": 27, "color": PALETTE[1], "line": {"width": 3}}
_BEST = {"symbol": "square-open", "size": 33, "color": PALETTE[4], "line": {"width": 2.5}}


def _mapped(landscape: Landscape) -> list[int]:
    """Choose the two knobs with most levels, by their places among the knobs searched."""
    sizes = [-len(levels) for levels in landscape.space.levels]
    return sorted(np.argsort(sizes, kind="stable")[:2].tolist())


def map_cells(landscape: Landscape) -> int:
    return math.prod(len(landscape.space.levels[at]) for at in _mapped(landscape))


def level_axis(landscape: Landscape, at: int, most_ticks: int = 16) -> dict[str, Any]:
    """Make an axis on which one knob's levels stand at 0, 1, 2 and so on."""
    entry, levels = knob(landscape.knobs[at]), landscape.space.levels[at]
    step = -(-len(levels) // most_ticks)
    named = [place for place, level in enumerate(levels) if isinstance(level, str)]
    # Text cannot be guessed from its neighbours, so its ticks come first.
    named = named if len(named) <= most_ticks else named[::step]
    ticks = [*range(0, named[0] - step + 1 if named else len(levels), step), *named]
    names = [text(plain(levels[place])) for place in ticks]
    limits = [-0.5, len(levels) - 0.5]
    return axis(
        entry.heading, showgrid=False, showline=False, range=limits, tickvals=ticks, ticktext=names
    )


def _words(landscape: Landscape, position: int) -> str:
    point, goal = landscape.points[position], landscape.goal
    if point["status"] == "failed":
        return f"<b>{text(landscape.words(position))}</b><br>failed"
    lines = [goal.cost_text(point[goal.cost])]
    lines += [bound.value_words(point[bound.metric]) for bound in goal.bounds]
    if point["can_win"]:
        lines.append(f"{excess_words(point['excess_pct'])} above the best")
    else:
        lines.append(verdict(goal, point) if point["served_load"] else goal.miss_words(point))
    return "<br>".join([f"<b>{text(landscape.words(position))}</b>", *map(text, lines)])


def _cells(landscape: Landscape, places: Rows) -> tuple[list[Trace], list[str]]:
    """Draw the cells, and say why the grey ones are grey.

    They are shaded by the logarithm, since the last few percent are what a search is after.
    """
    excess_pct = landscape.settings.excess_pct.to_numpy()
    order = np.argsort(excess_pct, kind="stable")  # Nulls go last.
    shown = order[np.unique(places[order], axis=0, return_index=True)[1]]
    cells, shape = tuple(places[shown].T[::-1]), places.max(axis=0)[::-1] + 1
    shades, barred, words = np.full(shape, np.nan), np.full(shape, np.nan), np.full(shape, None)
    shades[cells] = np.log1p(excess_pct[shown])
    barred[cells] = np.where(np.isnan(excess_pct[shown]), 1, np.nan)
    words[cells] = [_words(landscape, position) for position in shown]
    shared = _CELLS | {"hoverinfo": "text", "hovertext": words.tolist()}
    bar = {
        "title": {
            "text": text(f"{metric(landscape.goal.cost).label} above the best (%)"),
            "side": "right",
        },
        "tickvals": np.log1p(_TICKS_PCT).tolist(),
        "ticktext": list(map(str, _TICKS_PCT)),
        "thickness": 10,
        "outlinewidth": 0,
    }
    grey = {"z": numbers(barred), "colorscale": [[0, FADED], [1, FADED]], "showscale": False}
    blue = {"z": numbers(shades), "colorscale": _SHADES, "colorbar": bar}
    losers = [landscape.points[position] for position in shown if np.isnan(excess_pct[position])]
    reasons = sorted({verdict(landscape.goal, point) for point in losers})
    return [shared | grey, shared | blue | {"showscale": landscape.best is not None}], reasons


def trial_map(replay: Replay) -> Figure:
    landscape, mapped = replay.landscape, _mapped(replay.landscape)
    places = np.pad(landscape.level_indexes[:, mapped], ((0, 0), (0, 2 - len(mapped))))

    def marks(name: str, cells: Any, marker: dict[str, Any]) -> Trace:
        x, y = np.transpose(cells).tolist()
        style = {"mode": "markers", "marker": marker, "cliponaxis": False, "hoverinfo": "skip"}
        return {"name": name, "x": x, "y": y, **style}

    trials_at: dict[tuple[int, ...], dict[int, int]] = defaultdict(dict)
    for trial, step in enumerate(replay.steps, 1):
        trials_at[tuple(places[step.tried])][trial] = step.tried
    traces, reasons = _cells(landscape, places)
    traces.append(
        marks("Trials, in order", list(trials_at), _TRIAL)
        | {
            "mode": "markers+text",
            "text": [
                f"{min(own)}+" if len(own) > 1 else str(min(own)) for own in trials_at.values()
            ],
            "textfont": {"size": 10, "color": INK},
            "hoverinfo": "text",
            "hovertext": [
                "<br>".join(f"Trial {n}: {_words(landscape, at)}" for n, at in own.items())
                for own in trials_at.values()
            ],
            "legendrank": 1,
        }
    )
    for name, position, marker in (
        ("The tuner's choice", replay.steps[-1].chosen, _CHOICE),
        ("True best", landscape.best, _BEST),
    ):
        if position is not None:
            traces.append(marks(name, [places[position]], marker))
    if words := listed(reasons, "or"):
        name = words[0].upper() + words[1:]
        traces.append(legend_entry("", name, marker={"symbol": "square", "color": FADED}))
    x_axis, *y_axes = (level_axis(landscape, at) for at in mapped)
    if others := [metric(n).noun for at, n in enumerate(landscape.knobs) if at not in mapped]:
        x_axis["title"]["text"] += text(f" · each cell at its best {listed(others)}")
    y_axis = y_axes[0] if y_axes else axis(visible=False, range=[-0.5, 0.5])
    drawn = figure(traces, 430, xaxis=x_axis, yaxis=y_axis, showlegend=True)
    return with_legend_above(drawn, y=1.01, itemsizing="constant")

"""Where the trials went, over what every setting of the sweep would have cost."""

from collections import defaultdict
from typing import Any

import numpy as np

from jouletrace.layouts.figures import (
    Figure,
    Trace,
    figure,
    legend_entry,
    numbers,
    text,
    with_legend_above,
)
from jouletrace.layouts.knob_grid import CELLS, KnobGrid
from jouletrace.layouts.theme import FADED, INK, PALETTE
from jouletrace.models.labels import quantity
from jouletrace.models.tuner.answers import cost_words, excess_words, knob_words
from jouletrace.models.tuner.landscape import Landscape
from jouletrace.models.tuner.replay import Replay

_SHADES = [[0, "#08457e"], [0.35, "#3d8fc4"], [0.7, "#a9d0e6"], [1, "#eaf3f9"]]
_TICKS_PCT = (0, 1, 3, 10, 30, 100, 300, 1000)
_TRIAL = {"size": 17, "color": "#fff", "line": {"color": INK, "width": 1}}
_CHOICE = {"symbol": "circle-open", "size": 23, "color": PALETTE[1], "line": {"width": 3}}
_BEST = {"symbol": "square-open", "size": 29, "color": PALETTE[4], "line": {"width": 2.5}}


def _words(landscape: Landscape, position: int) -> str:
    row, goal = landscape.settings.iloc[position], landscape.goal
    lines = [f"<b>{knob_words(landscape, position)}</b>", quantity(row.cost, goal.metric.unit)]
    if goal.has_sla:
        lines.append(f"p99 {quantity(row.p99_us, 'µs')}")
    if row.meets_sla:
        lines.append(f"{excess_words(row.excess_pct)} above the best")
    return "<br>".join(lines)


def _cells(landscape: Landscape, grid: KnobGrid) -> list[Trace]:
    """Shaded by the logarithm, since the last few percent are what a search is after."""
    settings = landscape.settings
    shades = grid.shades(np.log1p(settings.excess_pct))
    barred = grid.shades(np.where(settings.meets_sla, np.nan, 1))
    words = grid.labels([_words(landscape, position) for position in range(len(settings))])
    shared = CELLS | {"hoverinfo": "text", "hovertext": words}
    bar = {
        "title": {"text": text(f"Excess {cost_words(landscape.goal)} (%)"), "side": "right"},
        "tickvals": np.log1p(_TICKS_PCT).tolist(),
        "ticktext": list(map(str, _TICKS_PCT)),
        "thickness": 10,
        "outlinewidth": 0,
    }
    grey = {"colorscale": [[0, FADED], [1, FADED]], "showscale": False}
    return [
        shared | grey | {"z": numbers(barred)},
        shared
        | {"z": numbers(shades), "colorscale": _SHADES, "colorbar": bar}
        | {"showscale": landscape.true_best is not None},
    ]


def trial_map(replay: Replay) -> Figure:
    landscape = replay.landscape
    grid = KnobGrid(landscape.settings)

    def marks(name: str, positions: list[int], marker: dict[str, Any]) -> Trace:
        places = {"x": grid.columns[positions].tolist(), "y": grid.rows[positions].tolist()}
        style = {"mode": "markers", "marker": marker, "cliponaxis": False, "hoverinfo": "skip"}
        return {"name": name, **places, **style}

    trials_at: dict[int, list[str]] = defaultdict(list)
    for trial, step in enumerate(replay.steps, 1):
        trials_at[step.tried].append(str(trial))
    traces = _cells(landscape, grid)
    traces.append(
        marks("Trials, in order", list(trials_at), _TRIAL)
        | {"mode": "markers+text", "text": [trials[0] for trials in trials_at.values()]}
        | {"textfont": {"size": 10, "color": INK}, "hoverinfo": "text", "legendrank": 1}
        | {
            "hovertext": [
                f"Trial {', '.join(trials)}<br>{_words(landscape, position)}"
                for position, trials in trials_at.items()
            ]
        }
    )
    for name, position, marker in (
        ("The tuner's choice", replay.steps[-1].chosen, _CHOICE),
        ("True best", landscape.true_best, _BEST),
    ):
        if position is not None:
            traces.append(marks(name, [position], marker))
    if not landscape.settings.meets_sla.all():
        name = "Over the SLA" if landscape.goal.has_sla else "Not measured"
        traces.append(legend_entry("", name, marker={"symbol": "square", "color": FADED}))
    x_axis, y_axis = grid.axis("itr_us"), grid.axis("dvfs_ghz")
    drawn = figure(traces, 430, xaxis=x_axis, yaxis=y_axis, showlegend=True)
    return with_legend_above(drawn, y=1.01, itemsizing="constant")

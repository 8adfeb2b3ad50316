"""A search trial by trial: its gap to the true best, and where it set each knob."""

from typing import Any

import numpy as np

from jouletrace.layouts.figures import (
    Figure,
    Trace,
    axis,
    figure,
    guide_line,
    legend_entry,
    numbers,
    on_panel,
    panel_grid,
    panel_title,
    suffix,
    text,
    with_legend_above,
)
from jouletrace.layouts.theme import INK, MUTED, PALETTE
from jouletrace.layouts.tune.trial_map import level_axis
from jouletrace.models.arrays import Floats
from jouletrace.models.metrics import metric
from jouletrace.models.tuner.replay import Replay


def _line(name: str, excess_pct: Floats, **style: object) -> Trace:
    return {
        "name": name,
        "x": numbers(np.arange(1, len(excess_pct) + 1)),
        "y": numbers(excess_pct),
        "hovertemplate": "%{y:.2f}%",
        "cliponaxis": False,
        **style,
    }


def _trial_axis(trials: int) -> dict[str, Any]:
    return axis("Trial", range=[0.5, trials + 0.5], dtick=-(-trials // 12), showgrid=False)


def progress_figure(replay: Replay) -> Figure:
    trials = len(replay.steps)
    traces = [
        _line(
            "Tuner",
            replay.excess_pct(),
            mode="lines+markers",
            line={"color": PALETTE[1], "width": 2.5, "shape": "hv"},
        ),
        _line(
            "Random search, mean",
            replay.landscape.random_excess_pct(trials),
            mode="lines",
            line={"color": MUTED, "width": 1.5, "dash": "dash"},
        ),
    ]
    drawn = figure(
        traces,
        430,
        xaxis=_trial_axis(trials),
        yaxis=axis(
            f"{metric(replay.landscape.goal.cost).label} above the best (%)", rangemode="tozero"
        ),
        hovermode="x unified",
    )
    return with_legend_above(drawn, y=1.01)


def knobs_figure(replay: Replay) -> Figure:
    """Draw a panel for each knob, with the level of each trial and that of the true best."""
    landscape, tried = replay.landscape, [step.tried for step in replay.steps]
    marker = {"size": 8, "color": INK, "line": {"color": INK, "width": 1.5}}
    fills = np.where(replay.trials.can_win, INK, "#fff").tolist()
    traces = [legend_entry("", "Trial", marker=marker)]
    if not replay.trials.can_win.all():
        traces.append(legend_entry("", "Trial that cannot win", marker=marker | {"color": "#fff"}))
    layout: dict[str, Any] = {"shapes": [], "annotations": []}
    for panel, levels in enumerate(landscape.level_indexes.T):
        traces.append(
            {
                "x": list(range(1, len(tried) + 1)),
                "y": levels[tried].tolist(),
                "mode": "markers",
                "marker": marker | {"color": fills},
                "hoverinfo": "text",
                "hovertext": [text(landscape.words(position)) for position in tried],
                "showlegend": False,
                "cliponaxis": False,
                **on_panel(panel),
            }
        )
        layout[f"xaxis{suffix(panel)}"] = _trial_axis(len(tried))
        y_axis = level_axis(landscape, panel, most_ticks=8)
        # Beside levels that are words, a title would run into the panel to its left.
        layout["annotations"].append(panel_title(panel, y_axis.pop("title")["text"]))
        layout[f"yaxis{suffix(panel)}"] = y_axis
        if landscape.best is not None:
            layout["shapes"].append(guide_line(panel, "y", int(levels[landscape.best])))
    if landscape.best is not None:
        traces.append(legend_entry("", "True best", line=layout["shapes"][0]["line"]))
    grid = panel_grid(len(landscape.knobs))
    drawn = figure(traces, 40 + 220 * grid["rows"], grid=grid, showlegend=True, **layout)
    return with_legend_above(drawn, y=1 + 0.15 / grid["rows"])

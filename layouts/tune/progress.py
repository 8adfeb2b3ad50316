"""The gap to the true best after each trial, beside random search."""

import numpy as np

from jouletrace.layouts.figures import Figure, Trace, axis, figure, numbers, with_legend_above
from jouletrace.layouts.theme import MUTED, PALETTE
from jouletrace.models.arrays import Floats
from jouletrace.models.tuner.answers import cost_words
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
        xaxis=axis("Trial", range=[0.5, trials + 0.5], dtick=-(-trials // 12), showgrid=False),
        yaxis=axis(f"Excess {cost_words(replay.landscape.goal)} (%)", rangemode="tozero"),
        hovermode="x unified",
    )
    return with_legend_above(drawn, y=1.01)

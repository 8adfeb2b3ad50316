"""Time and energy as stacked bars of their detect, work and quiescent parts."""

from typing import Any

import pandas as pd

from jouletrace.layouts.components import card, note
from jouletrace.layouts.figures import Figure, Trace, axis, numbers, on_panel
from jouletrace.layouts.model import panels
from jouletrace.models.arrays import Floats
from jouletrace.models.fit.curves import Knob
from jouletrace.models.fit.scenario import Scenario
from jouletrace.models.fit.split import PARTS, Split, no_split_reason
from jouletrace.models.labels import KNOB_TITLES, plain

# None of these is a system's colour in the study.
_COLOURS = {"detect": "#e69f00", "work": "#332288", "quiescent": "#c3c8d0"}


def _held(scenario: Scenario, along: Knob) -> str:
    """The knob that the bars do not vary."""
    if along == "itr_us":
        return f"At {scenario.at['dvfs_ghz']:g} GHz"
    return "Polling" if scenario.sweep.is_polling else f"At ITR {scenario.at['itr_us']:g} µs"


def _bars(levels: pd.Series, parts: Floats, unit: str, panel: int) -> list[Trace]:
    return [
        {
            "type": "bar",
            "x": [plain(level) for level in levels],
            "y": numbers(values),
            "name": part,
            "marker": {"color": _COLOURS[part]},
            "showlegend": panel == 0,
            "hovertemplate": f"{part}: %{{y:,.3~r}} {unit}<extra></extra>",
            **on_panel(panel),
        }
        for part, values in zip(PARTS, parts, strict=True)
    ]


def split_figure(scenario: Scenario, parts: Split) -> Figure:
    data = scenario.fit.data
    time = "Time per request" if data.run_length else "Time per run"
    time = "Core time per request" if data.loop == "open" else time
    results = (parts.time_us, time, "µs"), (parts.energy_j, "Energy per run", "J")
    names: list[str] = []
    traces, axes = [], []
    for along, settings in scenario.bar_settings.groupby("along", sort=False):
        outside = ", outside the measured range" * bool(settings.outside_measured.any())
        for values, title, unit in results:
            traces += _bars(settings[along], values[:, settings.index], unit, len(names))
            x = axis(KNOB_TITLES[along], type="category", showgrid=False)
            axes.append((x, axis(f"{title} ({unit})")))
            names.append(_held(scenario, along) + outside)
    height_px = 40 + 125 * len(axes)
    return panels.side_by_side(scenario.title, traces, axes, height_px, names, barmode="stack")


def split_note(scenario: Scenario) -> Any:
    if not scenario.parts:
        return card("Detect, work and quiescent", note(no_split_reason(scenario.fit)))
    work = "busy time" if scenario.parts.work_from_busy_time else "the fitted Z"
    detect = "looking for it" if scenario.sweep.is_polling else "the wait that the delay causes"
    return note(
        f"Through the what-if setting. Work comes from {work}; detect is {detect}; "
        "quiescent is what is left, if any."
    )

"""The predicted front, among the measured settings, with the best and the what-if setting."""

import math

import numpy as np
import pandas as pd

from jouletrace.layouts.figures import Figure, Trace, axis, guide_line, numbers, padded_range
from jouletrace.layouts.model import panels
from jouletrace.layouts.theme import CAUTION, FADED, INK, mix, translucent
from jouletrace.models.fit.scenario import Scenario
from jouletrace.models.metrics import metric


def _front(grid: pd.DataFrame, x: str) -> pd.DataFrame:
    return grid[grid.on_front].sort_values(x)


def _points(rows: pd.DataFrame, x: str, source: str = "predicted") -> Trace:
    ending = "_measured" if source == "measured" else ""
    return {
        "x": numbers(rows[x + ending]),
        "y": numbers(rows["energy_j" + ending]),
        "mode": "markers",
        **panels.clickable(rows, f"{source} %{{y:,.4~r}} J, %{{x:,.4~r}} {metric(x).unit}"),
    }


def _band(front: pd.DataFrame, x: str, colour: str) -> Trace:
    return {
        "x": numbers(np.r_[front[x], front[x][::-1]]),
        "y": numbers(np.r_[front.energy_j_low, front.energy_j_high[::-1]]),
        "mode": "none",
        "fill": "toself",
        "fillcolor": translucent(colour, 0.16),
        "hoverinfo": "skip",
        "name": "90% interval",
    }


def _what_if(row: pd.DataFrame, x: str) -> Trace:
    bars = {
        key: {
            "array": numbers(row[f"{name}_high"] - row[name]),
            "arrayminus": numbers(row[name] - row[f"{name}_low"]),
            "color": CAUTION,
            "thickness": 1.2,
        }
        for key, name in (("error_x", x), ("error_y", "energy_j"))
    }
    marker = {"symbol": "diamond-open", "size": 15, "color": CAUTION, "line": {"width": 2}}
    return _points(row, x) | bars | {"marker": marker, "name": "what if"}


def _ranges(scenario: Scenario, fronts: list[pd.DataFrame]) -> tuple[list[float], list[float]]:
    """As on the Pareto page, settings that break the SLA do not stretch the axes."""
    x, measured = scenario.sweep.performance, scenario.measured
    measured = measured[[f"{x}_measured", "energy_j_measured"]].set_axis([x, "energy_j"], axis=1)
    near = measured[measured[x] <= scenario.sla_us]
    if scenario.sweep.loop == "closed":
        # Its front is a small corner of the sweep.
        near = near[near[x] * near.energy_j <= (near[x] * near.energy_j).median()]
    near = near if len(near) else measured.nsmallest(5, x)
    shown = pd.concat([near, *fronts, scenario.prediction])
    energies_j = pd.concat([shown.energy_j, fronts[0].energy_j_low, fronts[0].energy_j_high])
    return padded_range(shown[x]), padded_range(energies_j)


def front_figure(scenario: Scenario, changed_grid: pd.DataFrame | None, colour: str) -> Figure:
    x, best = scenario.sweep.performance, pd.DataFrame([scenario.choice.best])
    fronts = [_front(scenario.grid, x)]
    dots = {"color": mix(FADED, INK, 0.2), "size": 6}
    line = {"mode": "lines", "line": {"color": colour, "width": 2.4}}
    traces = [
        _points(scenario.measured, x, "measured") | {"marker": dots, "name": "measured"},
        _band(fronts[0], x, colour),
        _points(fronts[0], x) | line | {"name": "predicted front"},
    ]
    if changed_grid is not None:
        fronts.append(_front(changed_grid, x))
        dashed = {"mode": "lines", "line": {"color": INK, "width": 1.6, "dash": "dash"}}
        traces.append(_points(fronts[1], x) | dashed | {"name": "under your α and β"})
    star = {"symbol": "star", "size": 11, "color": mix(colour, "#000000", 0.35)}
    name = "best" if scenario.choice.best["within_sla"] else "nearest miss"
    traces += [_what_if(scenario.prediction, x), _points(best, x) | {"marker": star, "name": name}]
    x_range, y_range = _ranges(scenario, fronts)
    axes = axis(metric(x).title, range=x_range), axis("Energy (J)", range=y_range)
    figure = panels.side_by_side(scenario.title, traces, [axes], 380, meta=panels.CLICKABLE)
    layout = figure["layout"]
    layout["legend"] |= {"orientation": "h", "x": 0, "y": 0, "yref": "container"}
    layout["legend"] |= {"yanchor": "bottom", "xref": "container"}
    if math.isfinite(scenario.sla_us):
        layout["shapes"] = [guide_line(0, "x", scenario.sla_us)]
    return figure

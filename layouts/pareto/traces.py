"""The dots, fronts and rings of one load, and what each dot says when it is pointed at."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from jouletrace.layouts import figures
from jouletrace.layouts.figures import Trace, numbers, text
from jouletrace.layouts.pareto.frame import Frame
from jouletrace.layouts.pareto.marks import BASELINE_RING, BEST_RING, CROSS, TIE_RING, Marks
from jouletrace.layouts.theme import CAUTION, INK, mix, translucent
from jouletrace.models.arrays import Array, Columns
from jouletrace.models.knobs import with_modes
from jouletrace.models.labels import count, knob_label, quantity
from jouletrace.models.metrics import metric
from jouletrace.models.pareto.points import Pareto, as_arrays, point_ids
from jouletrace.models.runs import Run

PREDICTED_LINE = {"width": 2, "dash": "4px,3px"}
# In a larger cloud, the dots are fainter, so that the fronts stand out.
_FEW_DOTS = 40


def point_traces(frame: Frame, marks: Marks, colours: dict[str, str]) -> list[Trace]:
    """Draw each point once: as a cross if it cannot win, on its system's front, or in the cloud."""
    pareto, points = frame.pareto, frame.panel.points
    style, ids = marks.style(points), point_ids(points).to_numpy()
    descriptions = np.array(_descriptions(pareto, points), dtype=object)
    systems, can_win, on_front = as_arrays(points, ["system", "can_win", "on_front"]).values()
    values = ", ".join(
        f"%{{{at}:,.5~r}} {text(metric(name).unit)}"
        for at, name in zip("yx", pareto.goal.axes[::-1], strict=False)
    )

    def dots(system: str, members: Array, role: str, marker: dict[str, Any]) -> Trace:
        return _markers(frame, frame.xs[members], frame.ys[members]) | {
            "meta": role,
            "marker": marker,
            "customdata": ids[members].tolist(),
            "text": descriptions[members].tolist(),
            "hoverinfo": None,
            "hovertemplate": f"<b>{text(system)}</b>: {values}<br>%{{text}}<extra></extra>",
        }

    crosses, clouds, fronts = [], [], []
    opacity = 0.8 if len(points) <= _FEW_DOTS else 0.5
    for system in sorted(set(systems)):
        colour, is_own = colours[system], systems == system
        if len(own := np.flatnonzero(is_own & ~can_win)):
            crosses.append(dots(system, own, "cloud", CROSS))
        if len(own := np.flatnonzero(is_own & can_win & ~on_front)):
            # Small dots go on top of large ones.
            own = own[np.argsort(-style.sizes_px[own], kind="stable")]
            clouds.append(dots(system, own, "cloud", style.marker(own, colour, opacity)))
        if system in frame.fronts:
            own = frame.fronts[system]
            line = {"mode": "lines+markers", "line": {"color": colour, "width": 2.5 * marks.scale}}
            front = dots(system, own, "front", style.marker(own, colour, 1))
            fronts.append(front | line | _spread(pareto, points, own, colour))
    return crosses + clouds + fronts


def _markers(frame: Frame, xs: Any, ys: Any) -> Trace:
    return {
        "type": figures.scatter_type(len(frame.panel.points)),
        "mode": "markers",
        "x": numbers(xs),
        "y": numbers(ys),
        "hoverinfo": "skip",
    }


def _spread(pareto: Pareto, points: pd.DataFrame, members: Array, colour: str) -> Trace:
    if pareto.per == "run":
        return {}
    style = {"color": translucent(colour, 0.6), "thickness": 1, "width": 0}
    return {
        bars: style | {"array": numbers(points[f"{name}_sd"].to_numpy(dtype=float)[members])}
        for bars, name in (("error_x", pareto.x), ("error_y", pareto.y))
        if name in pareto.goal.axes
    }


def ring_traces(frame: Frame, colours: dict[str, str], scale: float) -> list[Trace]:
    """Ring the baseline, each system's best, and the settings that tie with those."""
    panel = frame.panel

    def rings(points: Sequence[Run], role: str, marker: dict[str, Any]) -> Trace:
        xs, ys = zip(*map(frame.place, points), strict=True)
        sized = {"size": marker["size"] * scale, "line": {"width": marker["line"]["width"] * scale}}
        return _markers(frame, xs, ys) | {"meta": role, "marker": marker | sized}

    found = []
    # The winner's goes on top.
    for best in reversed(panel.best):
        ink = {"color": mix(colours[best.point["system"]], "#000000", 0.2)}
        if best.near:
            found.append(rings(best.near, "tie", TIE_RING | ink))
        if best.point["system"] == frame.pareto.baseline.system:
            found.append(rings([best.point], "baseline", BASELINE_RING | ink))
        elif best.point["can_win"]:
            found.append(rings([best.point], "best", BEST_RING | ink))
        if panel.is_tied_for_best(best.point):
            glow = {"size": 34, "color": translucent(colours[best.point["system"]], 0.16)}
            found.append(rings([best.point], "winner", glow | {"line": {"width": 0}}))
    return found


def selection_traces(frame: Frame, chosen: pd.DataFrame) -> list[Trace]:
    """Frame the point whose runs are open. `chosen` holds the clicked run, then its repeats."""
    if not len(chosen):
        return []
    points = frame.panel.points[frame.panel.points.setting.isin(chosen.setting)]
    points = chosen.iloc[:1] if frame.pareto.per == "run" else points
    marker = {"symbol": "square-open", "size": 30, "color": INK, "line": {"width": 2}}
    drawn = _markers(frame, frame.across(points), points[frame.pareto.y])
    return [drawn | {"marker": marker, "meta": "screen", "showlegend": False}]


def predicted_trace(x: pd.Series, y: pd.Series, colour: str) -> Trace:
    """Draw a predicted front. It runs through measured points, and must leave them their clicks."""
    ink = mix(colour, "#000000", 0.3)
    return {
        "x": numbers(x),
        "y": numbers(y),
        "mode": "lines" if len(x) > 1 else "markers",
        "line": PREDICTED_LINE | {"color": ink},
        "marker": {"color": ink, "symbol": "diamond-open", "size": 9},
        "hoverinfo": "skip",
        "meta": "predicted",
    }


def _descriptions(pareto: Pareto, points: pd.DataFrame) -> list[str]:
    """Write what each point says under its coordinates. There may be thousands, so by column."""
    goal = pareto.goal
    lines = [_setting_lines(pareto, points)]
    if pareto.per == "setting":
        lines.append(_repeat_lines(pareto, points))
    judged = as_arrays(points, [*goal.metrics, "load", "achieved_rps"])
    lines.append([""] * len(points))
    for at in np.flatnonzero(~points.can_win.to_numpy()).tolist():
        lines[-1][at] = text(f"cannot win: it {goal.miss_words(_row(judged, at))}")
    suspect = f"<span style='color:{CAUTION}'>suspect</span>"
    lines.append([suspect if status == "suspect" else "" for status in points.status.tolist()])
    lines.append(["has a trace" if has else "" for has in points.has_trace.tolist()])
    return ["<br>".join(filter(None, own)) for own in zip(*lines, strict=True)]


def _row(columns: Columns, at: int) -> Run:
    return {name: values[at] for name, values in columns.items()}


def _setting_lines(pareto: Pareto, points: pd.DataFrame) -> list[str]:
    labels = []
    for name in pareto.workload.knobs:
        columns = as_arrays(points, with_modes([name]))
        # A knob has few values, and each is put into words once.
        codes = [pd.factorize(values)[0] + 1 for values in columns.values()]
        keys = np.ravel_multi_index(codes, [len(points) + 1] * len(codes))
        _, firsts, numbered = np.unique(keys, return_index=True, return_inverse=True)
        words = [text(knob_label(name, _row(columns, at)) or "") for at in firsts]
        labels.append(np.array(words, dtype=object)[numbered])
    return [", ".join(filter(None, own)) for own in zip(*labels, strict=True)] or [""] * len(points)


def _repeat_lines(pareto: Pareto, points: pd.DataFrame) -> list[str]:
    units = {f"{name}_sd": text(metric(name).unit) for name in pareto.goal.axes[::-1]}
    found = []
    for repeats, broken, *spreads in zip(
        *(points[name].tolist() for name in ("repeats", "sla_violations", *units)), strict=True
    ):
        words = count(repeats, "run")
        if repeats > 1:
            for spread, unit in zip(spreads, units.values(), strict=True):
                words += f", ± {quantity(spread, unit, 2)}"
        found.append(f"{words}; {broken} over the SLA" if broken else words)
    return found

"""The Model page's main figures: the curves over the measurements, and the predicted front."""

from collections.abc import Sequence
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from jouletrace.layouts.figures import (
    Figure,
    Trace,
    add_limit,
    axis,
    figure,
    guide_line,
    legend_entry,
    log_scale,
    numbers,
    on_panel,
    padded_range,
    panel_grid,
    panel_title,
    suffix,
    text,
)
from jouletrace.layouts.printing import with_caption
from jouletrace.layouts.theme import CAUTION, FADED, INK, MUTED, mix, translucent
from jouletrace.models.arrays import evenly_spaced
from jouletrace.models.fit.best import Best, setting_name
from jouletrace.models.fit.estimates import exponent
from jouletrace.models.fit.predictions import OTHER_KNOB, Curve
from jouletrace.models.fit.scenario import Scenario
from jouletrace.models.goals import Goal
from jouletrace.models.labels import KNOB_TITLES, plain
from jouletrace.models.metrics import Metric, metric

Axis = dict[str, Any]

# assets/model.js makes a clicked point the what-if setting.
CLICKABLE = {"script": "model"}
# A saturated queue's p99 would otherwise press the other settings flat.
_LOG_ABOVE_RATIO = 12
# Steps of Viridis, short of the yellow that a projector washes out.
_RAMP = ("#440154", "#414487", "#2a788e", "#22a884", "#7ad151", "#d8b400")
_FEWEST_DOTS_PER_CURVE = 3


def ramp(levels: int) -> list[str]:
    """Give a colour to each of a few rising levels of a knob."""
    return [_RAMP[step] for step in evenly_spaced(len(_RAMP), levels)]


def results(scenario: Scenario) -> list[Metric]:
    return [metric(name) for name in scenario.fit.data.metrics]


def result_axis(title: str, values: pd.Series) -> Axis:
    is_log = bool(values.max() > _LOG_ABOVE_RATIO * values.min())
    scale = log_scale() if is_log else {}
    return axis(title, range=padded_range(values, is_log), **scale)


def setting_keys(rows: pd.DataFrame) -> list[list[str]]:
    """Give, for each row, the texts of at_itr_us and at_dvfs_ghz."""
    pairs = zip(rows.itr_us, rows.dvfs_ghz, strict=True)
    return [["" if pd.isna(itr_us) else plain(itr_us), plain(ghz)] for itr_us, ghz in pairs]


def clickable(rows: pd.DataFrame, template: str) -> Trace:
    return {
        "customdata": setting_keys(rows),
        "text": [
            setting_name({"itr_us": itr_us, "dvfs_ghz": ghz})
            for itr_us, ghz in zip(rows.itr_us, rows.dvfs_ghz, strict=True)
        ],
        "hovertemplate": f"<b>%{{text}}</b><br>{template}<extra></extra>",
    }


def side_by_side(
    title: str,
    traces: list[Trace],
    axes: Sequence[tuple[Axis, Axis]],
    height_px: int,
    names: Sequence[str] = (),
    sla: Sequence[str] = (),
    **layout: Any,
) -> Figure:
    """Lay panels out two abreast, under a title that tells a saved figure's sweep."""
    for at, (x, y) in enumerate(axes):
        layout |= {f"xaxis{suffix(at)}": x, f"yaxis{suffix(at)}": y}
    caption = f"<span style='font-size:11px;color:{MUTED}'>{text(title)}</span>"
    headings = [panel_title(at, f"<b>{text(name)}</b>") for at, name in enumerate(names)]
    above_px = 18 if names else 0
    layout["annotations"] = [panel_title(0, caption) | {"yshift": above_px, "name": "screen"}]
    layout["annotations"] += headings
    layout["margin"] = {"l": 56, "r": 16, "t": 26 + above_px, "b": 44}
    grid = panel_grid(len(axes), 2) | {"xgap": 0.16}
    return with_caption(figure(traces, height_px, grid=grid, **layout), [title, *sla])


def _dots(knob: str, result: Metric, rows: pd.DataFrame, colour: str) -> Trace:
    return {
        "x": numbers(rows[knob]),
        "y": numbers(rows[f"{result.name}_measured"]),
        "mode": "markers",
        "marker": {"color": colour, "size": 8, "line": {"color": "#fff", "width": 1}},
        **clickable(rows, f"measured %{{y:,.4~r}} {result.unit}"),
    }


def _traces(knob: str, result: Metric, curve: Curve, colour: str) -> list[Trace]:
    def line(rows: pd.DataFrame, **style: object) -> Trace:
        places = {"x": numbers(rows[knob]), "y": numbers(rows[result.name])}
        return places | {"mode": "lines", "line": {"color": colour, **style}, "hoverinfo": "skip"}

    dots = _dots(knob, result, curve.measured, colour)
    if curve.changed is None:
        return [line(curve.fitted, width=2) | {"meta": "fitted"}, dots]
    fitted = line(curve.fitted, width=1.2, dash="dot") | {"meta": "fitted"}
    return [fitted, line(curve.changed, width=2) | {"meta": "changed"}, dots]


def _off_the_curves(scenario: Scenario, curves: Sequence[Curve]) -> pd.DataFrame:
    """List the settings on no curve, if they are scattered as a tuner's are. A grid gives none."""
    on_curves = pd.concat([curve.measured for curve in curves]).index
    is_scattered = len(on_curves) < _FEWEST_DOTS_PER_CURVE * len(curves)
    return scenario.measured.drop(on_curves if is_scattered else scenario.measured.index)


def _legend(scenario: Scenario, curves: Sequence[Curve], colours: Sequence[str]) -> list[Trace]:
    title, is_polling = KNOB_TITLES[OTHER_KNOB[scenario.against]], scenario.sweep.is_polling
    entries = [
        legend_entry(title, "polling" if is_polling else plain(curve.level), line={"color": colour})
        for curve, colour in zip(curves, colours, strict=True)
    ]
    entries.append(legend_entry("Marks", "measured", marker={"color": INK, "size": 7}))
    dash = "dot" if scenario.changed else "solid"
    entries.append(legend_entry("Marks", "fitted", line={"color": INK, "dash": dash}))
    if changed := scenario.changed:
        name = f"α {exponent(changed.values['alpha'])}, β {exponent(changed.values['beta'])}"
        entries.append(legend_entry("Marks", name, line={"color": INK}))
    return entries


def curves_figure(scenario: Scenario) -> Figure:
    curves = scenario.curves
    colours, knob = ramp(len(curves)), scenario.against
    others, traces, axes = _off_the_curves(scenario, curves), [], []
    for at, result in enumerate(results(scenario)):
        if len(others):
            traces.append(_dots(knob, result, others, FADED) | on_panel(at) | {"showlegend": False})
        for curve, colour in zip(curves, colours, strict=True):
            own = _traces(knob, result, curve, colour)
            traces += [trace | on_panel(at) | {"showlegend": False} for trace in own]
        shown = [
            rows[f"{result.name}_measured"] for rows in (others, *(c.measured for c in curves))
        ]
        shown += [curve.fitted[result.name] for curve in curves]
        shown += [curve.changed[result.name] for curve in curves if curve.changed is not None]
        y_axis = result_axis(result.title, pd.concat(shown))
        axes.append((axis(KNOB_TITLES[knob]), y_axis))
    traces += _legend(scenario, curves, colours)
    if len(others):
        traces.append(legend_entry("Marks", "on no curve", marker={"color": FADED, "size": 7}))
    sla = scenario.sweep.goal.sla_phrases
    drawn = side_by_side(scenario.title, traces, axes, 380, sla=sla, meta=CLICKABLE)
    return with_bounds(drawn, scenario.sweep.goal, results(scenario))


def with_bounds(drawn: Figure, goal: Goal, panels: Sequence[Metric]) -> Figure:
    """Draw the goal's bounds on the panels of their metrics, where they fall within the axis."""
    layout = drawn["layout"]
    for (at, result), bound in product(enumerate(panels), goal.bounds):
        y_axis = layout[f"yaxis{suffix(at)}"]
        is_log, (low, high) = y_axis.get("type") == "log", y_axis["range"]
        low, high = (10**low, 10**high) if is_log else (low, high)
        if bound.metric == result.name and low < bound.limit < high:
            add_limit(layout, at, bound.limit, f"SLA: {bound.words}", is_log)
    return drawn


def _front(grid: pd.DataFrame, x: Metric) -> pd.DataFrame:
    return grid[grid.on_front].sort_values(x.name)


def _points(rows: pd.DataFrame, x: Metric, y: Metric, source: str = "predicted") -> Trace:
    return {
        "x": numbers(rows[x.name]),
        "y": numbers(rows[y.name]),
        "mode": "markers",
        **clickable(rows, f"{source} %{{y:,.4~r}} {y.unit}, %{{x:,.4~r}} {x.unit}"),
    }


def _band(front: pd.DataFrame, x: Metric, y: Metric, colour: str) -> Trace:
    return {
        "x": numbers(np.r_[front[x.name], front[x.name][::-1]]),
        "y": numbers(np.r_[front[f"{y.name}_low"], front[f"{y.name}_high"][::-1]]),
        "mode": "none",
        "fill": "toself",
        "fillcolor": translucent(colour, 0.16),
        "hoverinfo": "skip",
        "name": "90% interval",
    }


def _what_if(row: pd.DataFrame, x: Metric, y: Metric) -> Trace:
    bars = {
        key: {
            "array": numbers(row[f"{name}_high"] - row[name]),
            "arrayminus": numbers(row[name] - row[f"{name}_low"]),
            "color": CAUTION,
            "thickness": 1.2,
        }
        for key, name in (("error_x", x.name), ("error_y", y.name))
    }
    marker = {"symbol": "diamond-open", "size": 15, "color": CAUTION, "line": {"width": 2}}
    return _points(row, x, y) | bars | {"marker": marker, "name": "what if"}


def _in_view(scenario: Scenario, measured: pd.DataFrame, x: Metric, y: Metric) -> pd.DataFrame:
    """Choose the measured settings that set the axes. As on Fronts, those over the SLA do not."""
    near = measured[scenario.best.predictable.meets_bounds(measured)]
    if scenario.fit.data.loop == "closed":
        # Its front is a small corner of the sweep.
        products = near[x.name] * near[y.name]
        near = near[products <= products.median()]
    return near if len(near) else measured.nsmallest(5, x.name)


def front_figure(scenario: Scenario, colour: str) -> Figure:
    """Draw the predicted front among the settings' means, as Fronts shows them."""
    (x, y), best = results(scenario), scenario.best
    measured = best.settings[best.settings.served_load]
    front = _front(best.grid, x)
    dots = {"color": mix(FADED, INK, 0.2), "size": 6}
    line = {"mode": "lines", "line": {"color": colour, "width": 2.4}}
    traces = [
        _points(measured, x, y, "measured") | {"marker": dots, "name": "measured", "meta": "cloud"},
        _band(front, x, y, colour),
        _points(front, x, y) | line | {"name": "predicted front"},
    ]
    shown = [_in_view(scenario, measured, x, y), front, scenario.prediction]
    if scenario.changed:
        shown.append(_front(Best(scenario.sweep, scenario.changed).grid, x))
        dashed = {"mode": "lines", "line": {"color": INK, "width": 1.6, "dash": "dash"}}
        traces.append(_points(shown[-1], x, y) | dashed | {"name": "under your α and β"})
    traces.append(_what_if(scenario.prediction, x, y))
    if chosen := (best.predicted if best.is_prediction else best.measured):
        source = "predicted" if best.is_prediction else "measured"
        name = "best" if chosen.get("can_win", True) else "nearest miss"
        star = {"symbol": "star", "size": 11, "color": mix(colour, "#000000", 0.35)}
        shown.append(pd.DataFrame([chosen]))
        traces.append(_points(shown[-1], x, y, source) | {"marker": star, "name": name})
    xs, ys = (np.concatenate([rows[each.name] for rows in shown], dtype=float) for each in (x, y))
    ys = np.r_[ys, front[f"{y.name}_low"], front[f"{y.name}_high"]]
    axes = axis(x.title, range=padded_range(xs)), axis(y.title, range=padded_range(ys))
    shapes = [
        guide_line(0, along, bound.limit)
        for bound in best.predictable.bounds
        for along, each in (("x", x), ("y", y))
        if bound.metric == each.name
    ]
    sla = scenario.sweep.goal.sla_phrases
    drawn = side_by_side(
        scenario.title, traces, [axes], 380, sla=sla, meta=CLICKABLE, shapes=shapes
    )
    drawn["layout"]["legend"] |= {"orientation": "h", "x": 0, "y": 0, "yanchor": "bottom"}
    drawn["layout"]["legend"] |= {"xref": "container", "yref": "container"}
    return drawn

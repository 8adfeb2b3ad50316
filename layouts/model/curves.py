"""The model's curves over the measured points."""

from collections.abc import Sequence

import pandas as pd

from jouletrace.layouts.figures import Figure, Trace, axis, legend_entry, numbers, on_panel
from jouletrace.layouts.model import panels
from jouletrace.layouts.theme import FADED, INK
from jouletrace.models.arrays import evenly_spaced
from jouletrace.models.fit.comparison import exponent
from jouletrace.models.fit.curves import OTHER_KNOB, Curve
from jouletrace.models.fit.scenario import Scenario
from jouletrace.models.labels import KNOB_TITLES, plain
from jouletrace.models.metrics import Metric

# Steps of Viridis, short of the yellow that a projector washes out.
_RAMP = ("#440154", "#414487", "#2a788e", "#22a884", "#7ad151", "#d8b400")
_FEWEST_DOTS_PER_CURVE = 3


def _dots(knob: str, result: Metric, rows: pd.DataFrame, colour: str) -> Trace:
    return {
        "x": numbers(rows[knob]),
        "y": numbers(rows[f"{result.name}_measured"]),
        "mode": "markers",
        "marker": {"color": colour, "size": 8, "line": {"color": "#fff", "width": 1}},
        **panels.clickable(rows, f"measured %{{y:,.4~r}} {result.unit}"),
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
    """Nothing for a grid. Scattered settings, such as a tuner's, would otherwise hardly show."""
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
    steps = evenly_spaced(len(_RAMP), len(curves))
    colours, knob = [_RAMP[step] for step in steps], scenario.against
    others, traces, axes = _off_the_curves(scenario, curves), [], []
    for at, result in enumerate(panels.results(scenario)):
        if len(others):
            traces.append(_dots(knob, result, others, FADED) | on_panel(at) | {"showlegend": False})
        for curve, colour in zip(curves, colours, strict=True):
            drawn = _traces(knob, result, curve, colour)
            traces += [trace | on_panel(at) | {"showlegend": False} for trace in drawn]
        shown = [
            rows[f"{result.name}_measured"] for rows in (others, *(c.measured for c in curves))
        ]
        shown += [curve.fitted[result.name] for curve in curves]
        shown += [curve.changed[result.name] for curve in curves if curve.changed is not None]
        y_axis = panels.result_axis(result.title, pd.concat(shown))
        axes.append((axis(KNOB_TITLES[knob]), y_axis))
    traces += _legend(scenario, curves, colours)
    if len(others):
        traces.append(legend_entry("Marks", "on no curve", marker={"color": FADED, "size": 7}))
    return panels.side_by_side(scenario.title, traces, axes, 380, meta=panels.CLICKABLE)

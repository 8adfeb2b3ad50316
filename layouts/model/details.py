"""The Model page's further figures: residuals, the energy split, and α and β by load."""

from collections.abc import Sequence

import pandas as pd

from jouletrace.layouts.figures import (
    Figure,
    Trace,
    axis,
    guide_line,
    legend_entry,
    numbers,
    on_panel,
    text,
)
from jouletrace.layouts.knob_grid import CELLS, KnobGrid
from jouletrace.layouts.model.figures import (
    CLICKABLE,
    clickable,
    result_axis,
    results,
    setting_keys,
    side_by_side,
)
from jouletrace.layouts.theme import DIVERGING, INK, MUTED, RULE, translucent
from jouletrace.models.arrays import Floats
from jouletrace.models.fit.best import setting_name
from jouletrace.models.fit.estimates import Estimate, Exponents, exponent
from jouletrace.models.fit.scenario import Scenario
from jouletrace.models.fit.split import PARTS, Split
from jouletrace.models.fit.sweeps import Sweep
from jouletrace.models.labels import KNOB_TITLES, load_label, plain
from jouletrace.models.metrics import metric

# Settings drawn at random lie on no grid, and would leave a heat map nearly empty.
_MOST_CELLS = 4000
# None of these is a system's colour in the study.
_COLOURS = {"detect": "#e69f00", "work": "#332288", "quiescent": "#c3c8d0"}
_GROUP_WIDTH = 0.6
# By panel: its heading, and the values that the heading explains.
_ALPHA = "α. At 0, time ∝ 1/DVFS; at −1, DVFS has no effect", (0, -1)
_BETA = "β. At 0, working power ∝ DVFS²", (0,)
_INTERRUPT_BETA = "β. At 0, DVFS does not change J", (0,)


def agreement_figure(scenario: Scenario, colour: str) -> Figure:
    rows, traces, axes = scenario.measured, [], []
    for at, result in enumerate(results(scenario)):
        measured, predicted = rows[f"{result.name}_measured"], rows[result.name]
        both = pd.concat([measured, predicted])
        ends = [both.min(), both.max()]
        equal: Trace = {"x": ends, "y": ends, "mode": "lines", "hoverinfo": "skip"}
        equal["line"] = {"color": MUTED, "width": 1, "dash": "dot"}
        words = f"measured %{{x:,.4~r}} {result.unit}, predicted %{{y:,.4~r}} {result.unit}"
        dots = {"x": numbers(measured), "y": numbers(predicted), "mode": "markers"}
        marker = {"marker": {"color": translucent(colour, 0.65), "size": 7}}
        traces += [t | on_panel(at) for t in (equal, dots | marker | clickable(rows, words))]
        x, y = (result_axis(f"{result.title}, {s}", both) for s in ("measured", "predicted"))
        axes.append((x, y))
    return side_by_side(scenario.title, traces, axes, 340, showlegend=False, meta=CLICKABLE)


def _cells(rows: pd.DataFrame, residuals_pct: pd.Series) -> Trace:
    grid = KnobGrid(rows)
    return CELLS | {
        "z": numbers(grid.shades(residuals_pct)),
        "coloraxis": "coloraxis",
        "customdata": grid.labels(setting_keys(rows)),
        "text": grid.labels(list(map(setting_name, rows.to_dict("records")))),
        "hovertemplate": "<b>%{text}</b><br>%{z:+.1f}%<extra></extra>",
    }


def _dots(rows: pd.DataFrame, residuals_pct: pd.Series) -> Trace:
    marker = {"color": numbers(residuals_pct), "coloraxis": "coloraxis", "size": 9}
    return {
        "x": numbers(rows.itr_us),
        "y": numbers(rows.dvfs_ghz),
        "mode": "markers",
        "marker": marker | {"line": {"color": RULE, "width": 1}},
        **clickable(rows, "%{marker.color:+.1f}%"),
    }


def residuals_figure(scenario: Scenario) -> Figure:
    rows, fitted = scenario.measured, results(scenario)
    residuals_pct = [rows[f"{result.name}_residual_pct"] for result in fitted]
    is_grid = rows.itr_us.nunique() * rows.dvfs_ghz.nunique() <= _MOST_CELLS
    draw = _cells if is_grid else _dots
    x, y = (
        KnobGrid(rows).axis(knob) if is_grid else axis(title) for knob, title in KNOB_TITLES.items()
    )
    # One outlier must not bleach the rest.
    reach_pct = max(float(pd.concat(residuals_pct).abs().quantile(0.97)), 1)
    bar: Trace = {"title": {"text": "Residual (%)", "side": "right", "font": {"size": 12}}}
    bar |= {"thickness": 10, "outlinewidth": 0, "tickfont": {"size": 11, "color": MUTED}}
    return side_by_side(
        scenario.title,
        [draw(rows, values) | on_panel(at) for at, values in enumerate(residuals_pct)],
        [(x, y)] * len(fitted),
        360,
        coloraxis={"colorscale": DIVERGING, "cmin": -reach_pct, "cmax": reach_pct, "colorbar": bar},
        names=[result.label for result in fitted],
        showlegend=False,
        meta=CLICKABLE,
    )


def _held(scenario: Scenario, along: str) -> str:
    """Say where the bars hold the knob that they do not vary."""
    if along == "itr_us":
        return f"At {scenario.at['dvfs_ghz']:g} GHz"
    return "Polling" if scenario.sweep.is_polling else f"At ITR {scenario.at['itr_us']:,.12g} µs"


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
    energy = metric(data.energy_metric).label
    kinds = (parts.time_us, time, "µs"), (parts.energy, energy, parts.unit)
    names: list[str] = []
    traces, axes = [], []
    for along, settings in scenario.bar_settings.groupby("along", sort=False):
        outside = ", outside the measured range" if settings.outside_measured.any() else ""
        for values, title, unit in kinds:
            traces += _bars(settings[along], values[:, settings.index], unit, len(names))
            x = axis(KNOB_TITLES[along], type="category", showgrid=False)
            axes.append((x, axis(f"{title} ({unit})")))
            names.append(_held(scenario, along) + outside)
    height_px = 40 + 125 * len(axes)
    return side_by_side(scenario.title, traces, axes, height_px, names, barmode="stack")


def _point(each: Exponents, estimate: Estimate, x: float, colour: str) -> Trace:
    interval = f"{exponent(estimate.low)} to {exponent(estimate.high)}"
    value = f"{estimate.parameter.symbol} = {exponent(estimate.value)} ({interval})"
    symbol = "circle" if estimate.is_sound else "circle-open"
    return {
        "x": [x],
        "y": [estimate.value],
        "mode": "markers",
        "marker": {"color": colour, "size": 9, "symbol": symbol},
        "error_y": {
            "array": [estimate.high - estimate.value],
            "arrayminus": [estimate.value - estimate.low],
            "color": translucent(colour, 1 if estimate.is_sound else 0.4),
            "thickness": 1.5,
            "width": 3,
        },
        "hovertext": f"<b>{text(each.sweep.title)}</b><br>{value}<br>{estimate.note}",
        "hoverinfo": "text",
    }


def _places(found: Sequence[Exponents], loads: list[float | None]) -> list[float]:
    """Place the sweeps of one load side by side around its tick."""
    own_loads = [each.sweep.keys["load"] for each in found]
    return [
        loads.index(load)
        + _GROUP_WIDTH * ((own_loads[:at].count(load) + 0.5) / own_loads.count(load) - 0.5)
        for at, load in enumerate(own_loads)
    ]


def exponents_figure(
    found: Sequence[Exponents], chosen: Sweep, model: str, colours: dict[str, str]
) -> Figure:
    workload = chosen.keys["workload"]
    loads = list(dict.fromkeys(each.sweep.keys["load"] for each in found))
    traces: list[Trace] = []
    for each, x in zip(found, _places(found, loads), strict=True):
        for at, estimate in enumerate((each.alpha, each.beta)):
            if pd.isna(estimate.value):
                continue
            drawn = [_point(each, estimate, x, colours[each.sweep.keys["system"]])]
            if each.sweep.keys == chosen.keys:
                ring = {"marker": {"symbol": "square-open", "size": 18, "color": INK}}
                place = {"x": [x], "y": [estimate.value], "mode": "markers", "hoverinfo": "skip"}
                drawn.append(place | ring | {"meta": "screen"})
            traces += [trace | on_panel(at) | {"showlegend": False} for trace in drawn]
    traces += [
        legend_entry("System", system, marker={"color": colours[system], "size": 9})
        for system in sorted({each.sweep.keys["system"] for each in found})
    ]
    is_rate = chosen.workload.is_rate
    names = [load_label(workload, load, is_rate).removesuffix(" requests/s") for load in loads]
    title = "" if loads == [None] else "Load (requests/s)" if is_rate else "Load"
    ticks = {"tickvals": list(range(len(loads))), "ticktext": names}
    x_axis = axis(title, range=[-0.5, len(loads) - 0.5], showgrid=False, **ticks)
    both = _ALPHA, _INTERRUPT_BETA if model == "interrupt" else _BETA
    headings = [heading for heading, _ in both]
    shapes = [guide_line(at, "y", value) for at, (_, values) in enumerate(both) for value in values]
    axes = [(x_axis, axis("α")), (x_axis, axis("β"))]
    return side_by_side(f"{workload} · {model}", traces, axes, 380, headings, shapes=shapes)

"""A plan through its day: the load, and each strategy's power and latency."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from jouletrace.layouts import figures
from jouletrace.layouts.figures import Figure, Trace, axis, numbers, on_panel, suffix, text
from jouletrace.layouts.theme import MUTED, mix, translucent
from jouletrace.models.arrays import Array, Floats
from jouletrace.models.labels import quantity, rate_words
from jouletrace.models.metrics import Metric, metric
from jouletrace.models.plan import STRATEGIES
from jouletrace.models.plan.answers import setting_words
from jouletrace.models.plan.curves import DAY_H
from jouletrace.models.plan.outlook import GUESS, MEASURED
from jouletrace.models.plan.plans import Plan
from jouletrace.models.plan.strategies import NO_SETTING

_WIDTHS = {"baseline": 2, "static": 2, "schedule": 3}
_LONGEST_IN_HOURS = 3 * DAY_H


def strategy_colours(plan: Plan, colours: Mapping[str, str]) -> dict[str, str]:
    """Each has its system's colour, and the single setting a fainter shade than the schedule."""
    own = colours[plan.tuned.outlook.system]
    stock = colours[plan.stock.outlook.system] if plan.stock else MUTED
    return {
        "baseline": MUTED if stock == own else stock,
        "static": mix(own, "#ffffff", 0.45),
        "schedule": own,
    }


def _panels(plan: Plan) -> list[tuple[str, Metric]]:
    """List the column and the metric of each panel over the load's."""
    cost = plan.tuned.outlook.goal.cost
    rate = Metric(
        cost,
        metric(plan.goal.cost).label,
        metric(plan.goal.cost).unit + ("/s" if cost != plan.goal.cost else ""),
    )
    shown = [("power_w", metric("power_w")) if plan.meter else (cost, rate)]
    if plan.goal.performance:
        shown.append((plan.goal.performance, metric(plan.goal.performance)))
    return shown


def _stairs(edges: Floats, values: Array, **style: Any) -> Trace:
    """Draw each value from its step's start to its end. NaN leaves a gap."""
    ends = np.column_stack([edges[:-1], edges[1:]]).ravel()
    line = {
        "type": "scatter",
        "mode": "lines",
        "x": numbers(ends),
        "y": numbers(np.repeat(values, 2)),
    }
    return line | {"showlegend": False, "hoverinfo": "skip"} | style


def _hover(plan: Plan, strategy: str, rows: pd.DataFrame, column: str, entry: Metric) -> Array:
    names = {c: setting_words(plan, strategy, c) for c in set(rows.choice) - {NO_SETTING}}
    return np.array(
        [
            f"<b>{STRATEGIES[strategy]}</b> at {rate_words(load)} requests/s<br>"
            f"{text(names.get(choice, ''))}<br>{text(quantity(value, entry.unit))}, {basis}"
            for load, choice, value, basis in zip(
                rows.load, rows.choice, rows[column], rows.basis, strict=True
            )
        ]
    )


def day_figure(plan: Plan, colours: Mapping[str, str]) -> Figure:
    curve, panels, shades = plan.request.curve, _panels(plan), strategy_colours(plan, colours)
    starts = np.flatnonzero(np.r_[True, curve.loads[1:] != curve.loads[:-1]])
    loads, edges = curve.loads[starts], np.r_[0, np.cumsum(np.add.reduceat(curve.hours, starts))]
    is_long = edges[-1] > _LONGEST_IN_HOURS
    edges = edges / (DAY_H if is_long else 1)
    middles, is_known = (edges[:-1] + edges[1:]) / 2, ~np.isnan(loads)
    levels = np.searchsorted(curve.levels, np.nan_to_num(loads))
    fill = {"fill": "tozeroy", "fillcolor": translucent(MUTED, 0.12), "line": {"width": 0}}
    outline = {"line": {"color": MUTED, "width": 1.5}, "hoverinfo": "y"}
    traces = [
        _stairs(edges, values, **style, **on_panel(len(panels)))
        for values, style in ((np.nan_to_num(loads), fill), (loads, outline))
    ]
    for panel, (column, entry) in enumerate(panels):
        for strategy, rows in plan.parts.items():
            values = np.where(is_known, rows[column].to_numpy(dtype=float)[levels], np.nan)
            basis, colour = rows.basis.to_numpy()[levels], shades[strategy]
            line = {"color": colour, "width": _WIDTHS[strategy]}
            named = {
                "name": STRATEGIES[strategy],
                "showlegend": panel == 0 and not np.isnan(values).all(),
            }
            traces.append(
                _stairs(
                    edges,
                    np.where(basis == GUESS, np.nan, values),
                    line=line,
                    **named,
                    **on_panel(panel),
                )
            )
            guessed = np.where(basis == GUESS, values, np.nan)
            traces.append(_stairs(edges, guessed, line=line | {"dash": "dot"}, **on_panel(panel)))
            traces.append(
                {
                    "type": "scatter",
                    "mode": "markers",
                    "x": numbers(middles),
                    "y": numbers(values),
                    "marker": {"color": colour, "size": 8, "opacity": numbers(basis == MEASURED)},
                    "text": _hover(plan, strategy, rows, column, entry)[levels].tolist(),
                    "hovertemplate": "%{text}<extra></extra>",
                    "showlegend": False,
                    **on_panel(panel),
                }
            )
    kinds = {basis for rows in plan.parts.values() for basis in rows.basis}
    if MEASURED in kinds:
        traces.append(figures.legend_dot("", "Measured", size=8))
    if GUESS in kinds:
        traces.append(figures.legend_entry("", "A guess", line={"color": MUTED, "dash": "dot"}))
    titles = [*(entry.title for _, entry in panels), "Load (requests/s)"]
    layout: dict[str, Any] = {"shapes": [], "annotations": []}
    for panel, title in enumerate(titles):
        is_last = panel == len(panels)
        time = ("Days" if is_long else "Hours") + " from the curve's start" if is_last else ""
        ticks = {} if is_long else {"dtick": 3 if edges[-1] <= 1.5 * DAY_H else 12}
        matches = {"matches": "x"} if panel else {}
        layout[f"xaxis{suffix(panel)}"] = axis(time, range=[0, edges[-1]], **ticks, **matches)
        layout[f"yaxis{suffix(panel)}"] = axis(rangemode="tozero")
        layout["annotations"].append(figures.panel_title(panel, f"<b>{text(title)}</b>"))
    for panel, (_, entry) in enumerate(panels):
        for bound in (bound for bound in plan.goal.bounds if bound.metric == entry.name):
            figures.add_limit(layout, panel, bound.limit, f"SLA: {bound.words}", is_log=False)
    caption = [f"{plan.workload.name} · {plan.tuned.outlook.system}", *plan.goal.sla_phrases]
    caption += [f"Baseline: {plan.stock.outlook.system}"] if plan.stock else []
    drawn = figures.figure(
        traces,
        200 * len(titles) + 40,
        grid=figures.panel_grid(len(titles), 1) | {"ygap": 0.3},
        margin={"l": 48, "r": 16, "t": 56, "b": 44},
        meta={"caption": caption},
        **layout,
    )
    return figures.with_legend_above(drawn, y=1.05, traceorder="normal")

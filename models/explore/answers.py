"""The sentence above each kind of plot, in pieces: every second one is to be stressed."""

import numpy as np
import pandas as pd

from jouletrace.models.explore.fields import (
    field,
    is_numeric,
    level_label,
    level_values,
    noun,
    short,
)
from jouletrace.models.explore.heatmap import HeatMap
from jouletrace.models.explore.lines import Lines
from jouletrace.models.explore.plot import Plot
from jouletrace.models.explore.scatter import Scatter
from jouletrace.models.labels import KNOB_WORDS, count, number, quantity, setting_label, with_minus

# Rank correlations nearer to zero than this are called weak.
_WEAK = 0.3
_LEAST_TO_CORRELATE = 3


def amount(name: str, value: float) -> str:
    unit = field(name).unit
    return f"{short(value)} {unit}".rstrip() if abs(value) >= 1e6 else quantity(value, unit)


def _signed(value: float) -> str:
    return with_minus(f"{value:+.2f}")


def _label(plot: Plot, name: str, value: str | float) -> str:
    label = level_label(name, value, plot.scope.runs.workload.iloc[0], plot.scope.is_rate)
    return label if name in ("load", "system") or field(name).unit else f"{noun(name)} {label}"


def _opening(title: str) -> str:
    return f"At {title}, the" if title else "The"


def _within(plot: Plot) -> str:
    return f" within p99 ≤ {plot.scope.sla_us:g} µs" if plot.scope.has_sla else ""


def correlations(plot: Scatter) -> list[float]:
    """Spearman's, within each panel, system and load: across them it would mostly rank those."""
    x, y = plot.query.x, plot.query.y
    keys = [name for name in ("system", "load") if name not in (x, y)]
    return [
        float(own[x].rank().corr(own[y].rank()))
        for panel in plot.panels
        for _, own in panel.points.groupby(keys, dropna=False)
        if len(own) >= _LEAST_TO_CORRELATE and own[x].nunique() > 1 and own[y].nunique() > 1
    ]


def scatter_answer(plot: Scatter) -> list[str]:
    x, y, points = plot.query.x, plot.query.y, plot.panels[0].points
    if is_numeric(points[x]) != is_numeric(points[y]):
        return _by_category(plot, *((y, x) if is_numeric(points[x]) else (x, y)))
    found = correlations(plot) if is_numeric(points[x]) else []
    if not found:
        return [
            "",
            f"{field(y).label} against {noun(x)}",
            ": too few distinct values to tell a trend.",
        ]
    middle, low, high = float(np.median(found)), min(found), max(found)
    verb = "rises with" if middle > 0 else "falls with"
    if low < -_WEAK and high > _WEAK:
        verb = "moves both ways with"
    elif abs(middle) < _WEAK:
        verb = "moves little with"
    detail = f": the rank correlation is {_signed(middle)}"
    if len(found) > 1:
        detail += f" (median of {len(found)} groups by system and load, "
        detail += f"from {_signed(low)} to {_signed(high)})"
    return ["", f"{field(y).label} {verb} {noun(x)}", detail + "."]


def _by_category(plot: Plot, category: str, measured: str) -> list[str]:
    panel = plot.panels[0]
    medians = panel.points[measured].groupby(level_values(panel.points, category)[0]).median()
    pieces = [f"{_opening(panel.title)} median {noun(measured)} is lowest for "]
    pieces += [_label(plot, category, medians.idxmin()), f", at {amount(measured, medians.min())}"]
    if len(medians) > 1:
        highest = _label(plot, category, medians.idxmax())
        pieces[-1] += f", and highest for {highest}, at {amount(measured, medians.max())}"
    pieces[-1] += "."
    return pieces


def heat_answer(plot: HeatMap) -> list[str]:
    """About the first load: others have other scales."""
    query, cells = plot.query, plot.points
    title = ""
    if "load" not in (query.x, query.y) and cells.load.notna().any():
        cells = cells[cells.load == cells.load.min()]
        title = _label(plot, "load", cells.load.iloc[0])
    if query.versus:
        return _ratio_answer(plot, cells[cells.system == cells.system.iloc[0]], title)
    within = cells[plot.scope.eligible(cells)]
    within = within.sort_values(query.metric, ascending=not query.highest_is_best, kind="stable")
    if not len(within):
        return _nearest_miss(plot, cells)
    best, worst = within.iloc[0], within.iloc[-1]
    extreme = "highest" if query.highest_is_best else "lowest"
    detail = f": {amount(query.metric, best[query.metric])} from "
    detail += count(best[f"{query.metric}_runs"], "run")
    if len(within) > 1:
        detail += f", against {amount(query.metric, worst[query.metric])} in the worst such cell"
    return [
        f"{_opening(title)} {extreme} {noun(query.metric)}{_within(plot)} is ",
        f"{best.system} with {setting_label(best)}",
        detail + ".",
    ]


def _nearest_miss(plot: Plot, points: pd.DataFrame) -> list[str]:
    if points.p99_us.isna().all():
        return ["", "No p99 was measured here", ", so the SLA cannot be tested. Turn it off."]
    miss = points.loc[points.p99_us.idxmin()]
    where = "" if pd.isna(miss.load) else f" at {_label(plot, 'load', miss.load)}"
    who = f"{miss.system} with {setting_label(miss)}"
    return [
        "",
        f"Nothing meets p99 ≤ {plot.scope.sla_us:g} µs{where}",
        f". The nearest miss is {who}, at {quantity(miss.p99_us, 'µs')}.",
    ]


def _ratio_answer(plot: HeatMap, cells: pd.DataFrame, title: str) -> list[str]:
    ratios = cells.ratio
    return [
        f"{_opening(title)} {noun(plot.query.metric)} of {cells.system.iloc[0]} is ",
        f"{ratios.median():.2f} times that of {plot.query.versus}",
        f" in the median of {count(len(cells), 'cell')}, "
        f"from {ratios.min():.2f} to {ratios.max():.2f} times.",
    ]


def lines_answer(plot: Lines) -> list[str]:
    """About the first metric."""
    name = plot.panels[0].y.name
    panels = [panel for panel in plot.panels if panel.y.name == name]
    # A closed loop's loads are different amounts of work, so their gaps have no common mean.
    compared = panels if plot.scope.is_rate else panels[:1]
    pairs = pd.concat([_pairs(panel.points, plot.query.x) for panel in compared])
    if len(pairs):
        return _gap_answer(plot, pairs, "" if len(compared) > 1 else panels[0].title)
    points, title = panels[0].points, panels[0].title
    if plot.query.x == "load" and points.load.notna().any():
        systems = points.groupby("load").system.nunique()
        load = systems.index[systems == systems.max()][-1]
        points, title = points[points.load == load], _label(plot, "load", load)
    ranked = points[plot.scope.eligible(points)].sort_values(name)
    if not len(ranked):
        return _nearest_miss(plot, points)
    low, high = ranked.iloc[0], ranked.iloc[-1]
    detail = f": {amount(name, low[name])}"
    if len(ranked) > 1:
        detail += f", against {amount(name, high[name])} for {_who(plot, high)}"
    return [
        f"{_opening(title)} lowest {noun(name)}{_within(plot)} is ",
        _who(plot, low),
        detail + ".",
    ]


def _who(plot: Lines, point: pd.Series) -> str:
    if plot.query.x == "load" or pd.isna(point[plot.query.x]):
        return str(point.system)
    return f"{point.system} at {_label(plot, plot.query.x, point[plot.query.x])}"


def _pairs(points: pd.DataFrame, x: str) -> pd.DataFrame:
    """The fastest line and the slowest, by x, wherever a system has both."""
    ends = {
        kind: points[points.line_kind == kind].dropna(subset=x).set_index([x, "system"]).y
        for kind in ("fastest", "slowest")
    }
    return pd.concat(ends, axis=1, join="inner").droplevel("system")


def _gap_answer(plot: Lines, pairs: pd.DataFrame, title: str) -> list[str]:
    name, x = plot.panels[0].y.name, plot.query.x
    pieces = [f"{_opening(title)} slowest {KNOB_WORDS[plot.query.other_knob]} "]
    places = dict.fromkeys([pairs.index.max(), pairs.index.min()])
    said = ""
    for place in places:
        own = pairs[pairs.index == place]
        gap, base = (own.slowest - own.fastest).mean(), own.fastest.mean()
        verb = f"{'raises' if gap > 0 else 'lowers' if gap else 'changes'} {noun(name)} "
        share = f" ({number(100 * abs(gap / base), 2)}%)" if base else ""
        pieces[-1] += " and " * bool(said)
        pieces.append(f"{verb * (verb != said)}by {amount(name, abs(gap))}{share}")
        pieces.append(f" at {_label(plot, x, place)}")
        said = verb
    counts = " and ".join(dict.fromkeys(str((pairs.index == place).sum()) for place in places))
    pieces[-1] += ", against the fastest"
    pieces[-1] += "." if counts == "1" else f" (mean of {counts} pairs of lines)."
    return pieces

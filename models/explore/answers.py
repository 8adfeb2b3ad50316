"""The sentence above a heat map, lines or parallel coordinates."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from jouletrace.models.explore.fields import amount, field, level_label, noun
from jouletrace.models.explore.heatmap import HeatMap
from jouletrace.models.explore.lines import Lines, paced_knob
from jouletrace.models.explore.plot import Plot
from jouletrace.models.explore.scope import Scope, free_knobs, ranking, settings
from jouletrace.models.frames import varying_knobs
from jouletrace.models.knobs import knob, with_modes
from jouletrace.models.labels import count, listed, number, setting_label
from jouletrace.models.pareto import answers as fronts
from jouletrace.models.pareto.best import panels
from jouletrace.models.pareto.points import compute


@dataclass(frozen=True)
class Answer:
    # Every second piece is to be stressed.
    pieces: list[str]
    cautions: Sequence[str] = ()
    # The figures behind a claim, for the line under it.
    evidence: Sequence[str] = ()


def level_words(plot: Plot, name: str, value: str | float) -> str:
    label = level_label(name, value, plot.scope.workload)
    return label if name in ("load", "system") or field(name).unit else f"{noun(name)} {label}"


def _opening(title: str) -> str:
    return f"At {title}, the" if title else "The"


def _at_first_load(scope: Scope, points: pd.DataFrame) -> tuple[pd.DataFrame, str]:
    """Keep the points of the lowest load, and name it. Other loads have other scales."""
    if points.load.isna().all():
        return points, ""
    load = points.load.min()
    return points[points.load == load], scope.workload.load_label(load)


def best_answer(scope: Scope) -> Answer:
    if scope.is_most_best:
        return _extreme_answer(scope, scope.goal.cost, is_highest=True)
    return _fronts_answer(scope)


def _fronts_answer(scope: Scope) -> Answer:
    """Give the Fronts page's own answer, less its baseline, so that the two cannot disagree."""
    pareto = compute(scope.workload, scope.goal, scope.filters, hide_suspect=scope.hide_suspect)
    if not len(pareto.points):
        return _unmeasured(scope.goal.cost)
    panel = replace(panels(pareto)[0], reference=None)
    return Answer(fronts.answer(pareto, panel), panel.winner_cautions)


def _unmeasured(name: str) -> Answer:
    return Answer(["", f"No run here has {noun(name)}", ", so none is the best."])


def heat_answer(plot: HeatMap) -> Answer:
    query = plot.query
    if query.versus:
        return _ratio_answer(plot)
    if query.metric == plot.scope.goal.cost and not query.highest_is_best:
        return _fronts_answer(plot.scope)
    return _extreme_answer(plot.scope, query.metric, query.highest_is_best)


def _extreme_answer(scope: Scope, name: str, is_highest: bool) -> Answer:
    """Name the setting with the lowest or highest value of a metric, of those that can win."""
    goal = scope.goal
    points, title = _at_first_load(scope, settings(scope, [name]).dropna(subset=name))
    if not len(points):
        return _unmeasured(name)
    ranked = ranking(points, goal, name, is_highest)
    best = ranked.best
    setting = setting_label(best, varying_knobs(points), otherwise="")
    who = f"{best['system']} with {setting}" if setting else best["system"]
    if not best["can_win"]:
        miss = f". The nearest miss is {who}, which {goal.miss_words(best)}."
        return Answer([f"{_opening(title)} runs hold ", "no setting that can win", miss])
    extreme = "highest" if is_highest else "lowest"
    opening = f"{_opening(title)} {extreme} {noun(name)}{goal.within_words} is that of "
    return Answer([opening, who, f": {amount(name, best[name])}."], ranked.cautions)


def _ratio_answer(plot: HeatMap) -> Answer:
    cells, title = plot.points, ""
    if "load" not in (plot.query.x, plot.query.y):
        cells, title = _at_first_load(plot.scope, cells)
    system = cells.system.iloc[0]
    ratios = cells.ratio[cells.system == system]
    return Answer(
        [
            f"{_opening(title)} {noun(plot.query.metric)} of {system} is ",
            f"{ratios.median():.2f} times that of {plot.query.versus}",
            f" in the median of {count(len(ratios), 'cell')}, "
            f"from {ratios.min():.2f} to {ratios.max():.2f} times.",
        ]
    )


def lines_answer(plot: Lines) -> Answer:
    """Name the best setting if the lines pass through it. Otherwise describe the first metric."""
    if plot.query.through == "best":
        return best_answer(plot.scope)
    own = [panel for panel in plot.panels if panel.y == plot.panels[0].y]
    # A closed loop's loads are different amounts of work, so their gaps have no common mean.
    compared = own if plot.scope.workload.is_rate else own[:1]
    pairs = pd.concat([_pairs(panel.points, plot.query.x) for panel in compared])
    runs = plot.scope.runs
    free = free_knobs(runs, ["system", "load", *filter(None, _line_knobs(plot))])
    is_even = _is_even(runs, free, pairs)
    cautions = []
    if plot.query.through != "passing":
        pairs = pairs[is_even]
    elif not is_even.all():
        # The paper's figures compare such lines, so they are compared here too.
        cautions.append(f"the lines differ in {listed([noun(name) for name in free])} too")
    if not len(pairs):
        return _range_answer(plot)
    return Answer(_gap_words(plot, pairs, "" if len(compared) > 1 else own[0].title), cautions)


def _line_knobs(plot: Lines) -> list[str | None]:
    return [plot.query.x, plot.query.facet, paced_knob(plot.query.x)]


def _is_even(runs: pd.DataFrame, free: list[str], pairs: pd.DataFrame) -> np.ndarray:
    """Say which pairs have the same mix of the free knobs' values at both ends."""
    if not free or not len(pairs):
        return np.ones(len(pairs), dtype=bool)
    hashes = pd.util.hash_pandas_object(runs[with_modes(free)], index=False)
    mixes = hashes.astype(float).groupby(runs.setting).mean()
    fastest, slowest = mixes[pairs.fastest.setting], mixes[pairs.slowest.setting]
    return np.asarray(np.isclose(fastest, slowest, rtol=1e-9))


def _range_answer(plot: Lines) -> Answer:
    """Describe lines that pass through means or a few settings, and so cannot name a best."""
    panel = plot.panels[0]
    points, title, name = panel.points, panel.title, panel.y.name
    if plot.query.x == "load":
        points, title = _at_first_load(plot.scope, points)
    low, high = (points.iloc[at] for at in (points.y.argmin(), points.y.argmax()))
    opening = f"{_opening(title)} mean {noun(name)} on these lines "
    if low.y == high.y:
        return Answer([f"{opening}is ", amount(name, low.y), "."])
    return Answer(
        [
            f"{opening}runs from ",
            amount(name, low.y),
            f" for {_who(plot, low)} to ",
            amount(name, high.y),
            f" for {_who(plot, high)}.",
        ]
    )


def _who(plot: Lines, point: pd.Series) -> str:
    if plot.query.x == "load" or pd.isna(point[plot.query.x]):
        return str(point.system)
    return f"{point.system} at {level_words(plot, plot.query.x, point[plot.query.x])}"


def _pairs(points: pd.DataFrame, x: str) -> pd.DataFrame:
    """Pair the fastest line with the slowest, by x, wherever a system has both."""
    placed = points.dropna(subset=x).set_index([x, "system"])
    ends = {k: placed.loc[placed.line_kind == k, ["y", "setting"]] for k in ("fastest", "slowest")}
    return pd.concat(ends, axis=1, join="inner").droplevel("system")


def _gap_words(plot: Lines, pairs: pd.DataFrame, title: str) -> list[str]:
    name, x = plot.panels[0].y.name, plot.query.x
    pieces = [f"{_opening(title)} slowest {knob(paced_knob(x)).short_label} "]
    places = dict.fromkeys([pairs.index.max(), pairs.index.min()])
    said = ""
    for place in places:
        own = pairs[pairs.index == place]
        gap, base = (own.slowest.y - own.fastest.y).mean(), own.fastest.y.mean()
        verb = f"{'raises' if gap > 0 else 'lowers'} {noun(name)} "
        share = f" ({number(100 * abs(gap / base), 2)}%)" if base else ""
        if said:
            pieces[-1] += " and "
        change = f"{'' if verb == said else verb}by {amount(name, abs(gap))}{share}"
        if not gap:
            verb = f"does not change {noun(name)}"
            change = "" if verb == said else verb
        pieces.append(change)
        pieces.append(f"{' ' if change else ''}at {level_words(plot, x, place)}")
        said = verb
    counts = " and ".join(dict.fromkeys(str((pairs.index == place).sum()) for place in places))
    pieces[-1] += ", against the fastest"
    pieces[-1] += "." if counts == "1" else f" (mean of {counts} pairs of lines)."
    return pieces

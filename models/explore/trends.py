"""What a scatter plot shows of one field against another.

A claim about a knob holds the other knobs fixed. Pooled over them, a strong trend can vanish or
turn round.
"""

import pandas as pd

from jouletrace.models.explore.answers import Answer, level_words
from jouletrace.models.explore.fields import field, is_chosen, is_numeric, noun
from jouletrace.models.explore.scatter import Scatter
from jouletrace.models.frames import level_values, varying_knobs
from jouletrace.models.knobs import with_modes
from jouletrace.models.labels import count, listed, with_minus

# Rank correlations nearer to zero than this are called weak.
_WEAK = 0.3
# The shares of the groups that make a trend general, and that make it worth a mention.
_MOST, _SOME = 0.75, 0.15
_LEAST_TO_CORRELATE = 3


def scatter_answer(plot: Scatter) -> Answer:
    x, y, points = plot.query.x, plot.query.y, plot.points
    if not is_numeric(points[y]) or (is_chosen(y) and is_numeric(points[x])):
        x, y = y, x
    if x == y or is_chosen(y) or not is_numeric(points[y]):
        return _no_claim(plot, "")
    held = [name for name in ("system", "load") if points[name].nunique(dropna=False) > 1]
    if is_chosen(x) or not is_numeric(points[x]):
        held += varying_knobs(points)
    held = [name for name in held if name != x]
    groups = points.groupby(["workload", *with_modes(held)], dropna=False).ngroup()
    compare = _trend if is_numeric(points[x]) else _lowest_level
    if found := compare(plot, points, x, y, groups, listed([noun(name) for name in held])):
        return found
    if held and is_chosen(x) and points[x].nunique() > 1:
        fixed = listed([noun(name) for name in held])
        return _no_claim(plot, f": too few points share their {fixed} to tell a trend")
    return _no_claim(plot, ": too few distinct values to tell a trend")


def _no_claim(plot: Scatter, reason: str) -> Answer:
    return Answer(["", f"{field(plot.query.y).label} against {noun(plot.query.x)}", f"{reason}."])


def _signed(value: float) -> str:
    return with_minus(f"{value:+.2f}")


def _correlations(xs: pd.Series, ys: pd.Series, groups: pd.Series, least: int) -> pd.Series:
    """Give Spearman's correlation in each group that has enough points. A level line has 0."""
    ranks = [values.groupby(groups).rank() for values in (xs, ys)]
    x, y = (rank - rank.groupby(groups).transform("mean") for rank in ranks)
    sums = pd.DataFrame({"xy": x * y, "xx": x * x, "yy": y * y, "n": 1}).groupby(groups).sum()
    sums = sums[(sums.n >= least) & (sums.xx > 0)]
    if sums.n.sum() < _LEAST_TO_CORRELATE:
        sums = sums[:0]
    return (sums.xy / (sums.xx * sums.yy) ** 0.5).fillna(0)


def _trend(
    plot: Scatter, points: pd.DataFrame, x: str, y: str, groups: pd.Series, held: str
) -> Answer | None:
    # A knob may have only two values.
    found = _correlations(points[x], points[y], groups, 2 if is_chosen(x) else _LEAST_TO_CORRELATE)
    if not len(found):
        return None
    rising, falling = (found >= _WEAK).mean(), (found <= -_WEAK).mean()
    verb = "rises with" if rising > falling else "falls with"
    if max(rising, falling) < _MOST:
        if min(rising, falling) >= _SOME:
            verb = "sometimes rises and sometimes falls with"
        else:
            verb = f"mostly {verb}" if max(rising, falling) > 0.5 else "has no steady trend with"
    fixed = f" at fixed {held}" if held and is_chosen(x) else ""
    detail = f"The rank correlation is {_signed(found.median())}"
    if len(found) > 1:
        by = "" if is_chosen(x) else f" by {held}"
        detail += f" (median of {len(found):,} groups{by}, "
        detail += f"from {_signed(found.min())} to {_signed(found.max())})"
    opening, subject = "", field(y).label
    if points.load.nunique() == 1 and plot.scope.workload.runs.load.nunique() > 1:
        opening, subject = f"At {plot.scope.workload.load_label(points.load.max())}, ", noun(y)
    return Answer([opening, f"{subject} {verb} {noun(x)}", f"{fixed}."], evidence=[detail])


def _lowest_level(
    plot: Scatter, points: pd.DataFrame, x: str, y: str, groups: pd.Series, held: str
) -> Answer | None:
    """Count how often each level of a text field has the better value, where it has a rival."""
    values = points[y].groupby([groups, level_values(points, x)[0]]).mean().unstack()
    values = values[values.count(axis=1) > 1]
    if not len(values):
        return None
    is_highest = field(y).better == "higher"
    ranks = values.rank(axis=1, ascending=not is_highest, method="max")
    wins, tries = (ranks == 1).sum(), values.count()
    if not wins.any():
        return _no_claim(plot, f": no {noun(x)} stands out")
    level = wins.idxmax()
    return Answer(
        [
            f"{field(y).label} is {'highest' if is_highest else 'lowest'} for ",
            level_words(plot, x, level),
            f" in {wins[level]:,} of {count(tries[level], 'comparison')}"
            + (f" at fixed {held}." if held else "."),
        ]
    )

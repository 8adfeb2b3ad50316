"""How much of a metric's variance each knob explains, at each load and for each system."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import pandas as pd

from jouletrace.models.errors import UserError
from jouletrace.models.explore.answers import Answer
from jouletrace.models.explore.effects import Shares, shares
from jouletrace.models.explore.fields import Scale, noun
from jouletrace.models.explore.plot import placeable
from jouletrace.models.explore.scope import Scope, settings, without_hidden
from jouletrace.models.labels import count, listed
from jouletrace.models.repeats import has_simulated

INTERACTIONS, NOISE, EITHER = "interactions", "repeat noise", "interactions or noise"
# A smaller share, or a smaller margin of error, needs no warning.
_NOTABLE = 0.05


@dataclass(frozen=True)
class Part:
    # Its knobs' columns, joined by "+"; or INTERACTIONS, NOISE or EITHER.
    name: str
    words: str
    share: float
    is_knob: bool = False
    margin: float | None = None


@dataclass(frozen=True)
class Split:
    """The variance among one system's settings at one load."""

    load: float
    system: str
    title: str
    shares: Shares

    @property
    def parts(self) -> list[Part]:
        found, parts = self.shares, []
        for effect in found.effects:
            words = _nouns(effect.knobs) + (" together" if effect.knobs[1:] else "")
            parts.append(Part("+".join(effect.knobs), words, effect.share, True, effect.margin))
        rest = {EITHER if found.noise is None else INTERACTIONS: found.interactions}
        rest[NOISE] = found.noise
        return parts + [Part(name, name, s) for name, s in rest.items() if s is not None]

    @property
    def cautions(self) -> list[str]:
        return list(_cautions(self.shares))


@dataclass(frozen=True)
class Variance:
    scope: Scope
    metric: str
    splits: list[Split]


def variance(scope: Scope, metric: str) -> Variance:
    scope, points = without_hidden(scope, settings(scope, [metric]))
    scope, points = placeable(scope, points, Scale(metric))
    splits = []
    for (system, load), own in points.groupby(["system", "load"], dropna=False):
        if len(own) > 1 and (found := shares(own, metric)):
            splits.append(Split(load, system, scope.workload.load_label(load), found))
    if not splits:
        raise UserError(
            f"No system here has settings that differ in {noun(metric)} at one load, so there is "
            "no variance to explain. Clear a filter, or choose another metric."
        )
    if absent := sorted(set(points.system) - {split.system for split in splits}):
        scope = scope.noting(f"nothing varies for {listed(absent)}")
    return Variance(
        scope.keeping(scope.runs[scope.runs.setting.isin(points.setting)]), metric, splits
    )


def _nouns(knobs: tuple[str, ...] | list[str]) -> str:
    return listed([noun(name) for name in knobs])


def _cautions(found: Shares) -> Iterator[str]:
    effects = found.effects
    for effect in effects:
        if effect.knobs[1:]:
            yield f"{_nouns(effect.knobs)} are confounded: their effects cannot be told apart"
    if knobs := [name for effect in effects if effect.overlaps for name in effect.knobs]:
        yield f"{_nouns(knobs)} mostly changed with other knobs, so the shares rest on few settings"
    if (margin := max(effect.margin or 0 for effect in effects)) >= _NOTABLE:
        yield f"a share may be off by {100 * margin:.0f} percentage points"
    doubtful = [effect for effect in effects if effect.may_be_chance and effect.share >= _NOTABLE]
    if doubtful:
        yield f"the share of {_nouns([n for each in doubtful for n in each.knobs])} may be chance"
    if knobs := [effect.knobs[0] for effect in effects if effect.is_curve]:
        yield f"a curve is fitted to {_nouns(knobs)}, and what it misses counts as interactions"
    if found.interactions is None and effects[1:]:
        yield "too few combinations were tried to show interactions"
    if found.noise is None:
        yield "no setting was repeated, so noise was not measured"
    if found.left_out:
        yield f"{count(found.left_out, 'setting')} apart from the grid left out"


def share_text(share: float) -> str:
    return "under 1%" if share < 0.005 else f"{share:.0%}"


def variance_answer(plot: Variance) -> Answer:
    """Speak of the first load's largest sweep."""
    split = min(plot.splits, key=lambda s: (s.load if s.title else math.inf, -s.shares.settings))
    first, *others = [part for part in split.parts if part.is_knob]
    opening = f"At {split.title} on" if split.title else "On"
    verb = "explain" if split.shares.effects[0].knobs[1:] else "explains"
    clauses = [f"{part.words} {share_text(part.share)}" for part in others]
    detail = f" of the variance in {noun(plot.metric)}"
    if clauses:
        detail += f", {listed(clauses)}" if clauses[1:] else f", and {clauses[0]}"
    if rest := [f"{p.words} ({share_text(p.share)})" for p in split.parts if not p.is_knob]:
        detail += f". The rest is {listed(rest)}"
    stressed = f"{first.words} {verb} {share_text(first.share)}"
    return Answer([f"{opening} {split.system}, ", stressed, f"{detail}."], split.cautions)


def variance_remarks(plot: Variance) -> list[str]:
    runs = plot.scope.runs
    size = f"{count(len(runs), 'run')} in {count(runs.setting.nunique(), 'setting')}"
    return [size, *plot.scope.remarks]


def variance_table(plot: Variance) -> pd.DataFrame:
    """Give a row per part of each bar."""
    workload, runs = plot.scope.workload, plot.scope.runs
    return pd.DataFrame(
        {
            "campaign": workload.campaign,
            "workload": workload.name,
            "system": split.system,
            "load": split.load,
            "metric": plot.metric,
            "part": part.name,
            "share_pct": 100 * part.share,
            "margin_pct": math.nan if part.margin is None else 100 * part.margin,
            "settings": split.shares.settings,
            "cautions": "; ".join(split.cautions),
            "origin": "simulated" if has_simulated(runs) else runs.origin.iloc[0],
        }
        for split in plot.splits
        for part in split.parts
    )

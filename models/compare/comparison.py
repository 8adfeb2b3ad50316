"""Two sides compared: each metric over the paired settings, and best against best at each load."""

import math
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from jouletrace.models.arrays import Mask
from jouletrace.models.compare.intervals import Change, Means, Noise, change
from jouletrace.models.compare.pairing import SINGLE, Pairing
from jouletrace.models.compare.picked import Field, Pick, picked_change
from jouletrace.models.compare.plane import Plane
from jouletrace.models.goals import Ranking
from jouletrace.models.pareto.points import as_arrays
from jouletrace.models.repeats import has_simulated
from jouletrace.models.runs import Run


class Strays(NamedTuple):
    """What each side has in workloads that the other lacks."""

    settings: tuple[int, int] = (0, 0)
    failed_runs: tuple[int, int] = (0, 0)


@dataclass(frozen=True)
class Bests:
    """Each side's best setting at one load, or its nearest miss."""

    title: str
    # Each side's judged settings at this load.
    points: tuple[pd.DataFrame, pd.DataFrame]
    winners: tuple[Run, Run]
    cautions: tuple[list[str], list[str]]
    # In the cost. None unless both can win.
    change: Change | None


def _places(
    points: pd.DataFrame, keys: list[str], among: Mask
) -> dict[tuple[object, ...], list[int]]:
    """List some points' positions by their values in these columns, in the order of those."""
    places: dict[tuple[object, ...], list[int]] = {}
    columns = [points[name].fillna(-math.inf).tolist() for name in keys]
    for position in np.flatnonzero(among).tolist():
        places.setdefault(tuple(column[position] for column in columns), []).append(position)
    return dict(sorted(places.items()))


def best_against_best(pairing: Pairing) -> list[Bests]:
    """Each side chooses among all of its settings, paired or not."""
    goal, workload = pairing.goal, pairing.workload
    if pairing.by == SINGLE or not all(runs[goal.cost].count() for runs in pairing.runs):
        return []
    both = pd.concat(map(goal.narrowed, pairing.runs), ignore_index=True)
    settings = goal.settings(both[both[goal.cost].notna()])
    is_a = settings.setting.isin(pairing.runs[0].setting).to_numpy()
    # Only settings for one job compete: at one load, and on one campaign's machine.
    keys: list[str] = [name for name in ("campaign", "load") if name in pairing.keys]
    places_a, places_b = (_places(settings, keys, side) for side in (is_a, ~is_a))
    shared = [key for key in places_a if key in places_b]
    has_campaigns = len({key[0] for key in shared}) > 1 and keys[0] == "campaign" if keys else False
    field, columns, found = Field(workload.runs, goal.cost), as_arrays(settings, list(settings)), []
    for key in shared:
        members = np.array(places_a[key]), np.array(places_b[key])
        own_a, own_b = (settings.iloc[own] for own in members)
        title = workload.load_label(own_a.load.iloc[0]) if "load" in keys else ""
        title = f"{title} in {key[0]}".removeprefix(" in ") if has_campaigns else title
        first, second = (Ranking(columns, goal, own) for own in members)
        winners = first.best, second.best
        picks = Pick.of(field, winners[0], own_a), Pick.of(field, winners[1], own_b)
        cost = picked_change(*picks) if all(point["can_win"] for point in winners) else None
        found.append(Bests(title, (own_a, own_b), winners, (first.cautions, second.cautions), cost))
    return found


@dataclass(frozen=True, eq=False)
class Comparison:
    """B against A, over every workload that both have. The first is the one that is drawn."""

    by: str
    # What to call A and B in a sentence.
    names: tuple[str, str]
    pairings: list[Pairing]
    metrics: list[str]
    strays: Strays

    @property
    def pairs(self) -> int:
        return sum(map(len, self.pairings))

    @property
    def leading_metric(self) -> str:
        """The first that some pair has."""
        return next((name for name in self.metrics if self.changes[name].pairs), self.metrics[0])

    @property
    def is_simulated(self) -> bool:
        return any(has_simulated(runs) for each in self.pairings for runs in each.runs)

    @cached_property
    def changes(self) -> dict[str, Change]:
        found = {name: change_over(self.pairings, name) for name in self.metrics}
        for name, own in found.items():
            # Scatter that follows the knobs is no noise, even if there are no repeats to say so.
            if not own.is_real and any(planes[name].region for planes in self.planes):
                found[name] = replace(own, more_repeats=None, depends_on_setting=True)
        return found

    @cached_property
    def planes(self) -> list[dict[str, Plane]]:
        """For each of the pairings, by metric."""
        return [{name: Plane.of(each, name) for name in self.metrics} for each in self.pairings]

    @cached_property
    def bests(self) -> list[list[Bests]]:
        """For each of the pairings."""
        return list(map(best_against_best, self.pairings))


def change_over(pairings: list[Pairing], name: str) -> Change:
    """Compare one metric over all of these workloads' pairs, each of which counts alike."""
    folded = [each.means(name) for each in pairings]
    a, b = (
        Means(*(np.concatenate([getattr(m, f.name) for m in side]) for f in fields(Means)))
        for side in zip(*folded, strict=True)
    )
    both, usual = (a.runs > 0) & (b.runs > 0), (Noise(), Noise())
    if both.sum() == 1:
        places = [(each, number) for each in pairings for number in range(len(each))]
        pairing, number = places[int(both.argmax())]
        field = Field(pairing.workload.runs, name)
        first, second = (field.usual_noise(dict(runs.iloc[number])) for runs in pairing.examples)
        usual = first, second
    return change(a, b, usual)

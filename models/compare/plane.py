"""Where among the settings a difference lies."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from jouletrace.models.arrays import Floats, Mask
from jouletrace.models.compare.intervals import (
    Change,
    Means,
    change,
    levels,
    repeat_variances,
    t_quantile,
)
from jouletrace.models.compare.pairing import Pairing, coded_levels
from jouletrace.models.knobs import is_knob, knob
from jouletrace.models.labels import plain

_FEWEST_IN_A_REGION = 2
# The chance of naming a region, over all that are tried, where the change is the same everywhere.
_FALSE_REGIONS = 0.01
_MOST_CUTS = 32
# A share of the differences' scatter. A region that accounts for less is not worth a reader's time.
_LEAST_EXPLAINED = 0.2


@dataclass(frozen=True)
class Region:
    # Such as "ITR ≥ 100 µs and DVFS ≤ 1.7 GHz".
    words: str
    inside: Change
    outside: Change


@dataclass(frozen=True, eq=False)
class Plane:
    """One metric's change in each pair of a workload that has it, above zero, on both sides."""

    pairing: Pairing
    name: str
    # A run of each pair's setting, on each side.
    examples: tuple[pd.DataFrame, pd.DataFrame]
    a: Means
    b: Means

    @classmethod
    def of(cls, pairing: Pairing, name: str) -> "Plane":
        a, b = pairing.means(name)
        both = (a.mean > 0) & (b.mean > 0)
        examples = pairing.examples[0][both], pairing.examples[1][both]
        return cls(pairing, name, examples, a[both], b[both])

    @property
    def log_ratios(self) -> Floats:
        return np.log(self.b.mean / self.a.mean)

    def beyond_noise(self) -> Floats | None:
        """Give each pair −1, 0 or 1: lower, within its noise, or higher. None with no repeats.

        The bar rises with the number of pairs, so that chance alone seldom lifts any over it.
        """
        own, common, freedom = repeat_variances(self.a, self.b)
        if not freedom or not common.any():
            return None
        bar = t_quantile(freedom, 0.025 / len(own)) * np.sqrt(np.maximum(own, common))
        return np.asarray(np.sign(self.log_ratios) * (np.abs(self.log_ratios) > bar))

    @cached_property
    def region(self) -> Region | None:
        """Find one or two conditions that set apart the pairs with the larger change."""
        if len(self.a) < 2 * _FEWEST_IN_A_REGION:
            return None
        level_a, level_b = levels(self.a, self.b)
        differences, cuts = level_b - level_a, list(self._cuts())
        inside, conditions = np.full(len(differences), True), list[str]()
        while len(conditions) < 2 and (found := _best_cut(differences, inside, cuts)):
            conditions.append(found[0])
            inside &= found[1]
        if not conditions:
            return None
        changes = (change(self.a[chosen], self.b[chosen]) for chosen in (inside, ~inside))
        return Region(" and ".join(conditions), *changes)

    def _cuts(self) -> Iterator[tuple[str, Mask]]:
        """List the conditions that a region may have, each with the pairs that meet it."""
        settings, workload = self.examples[0], self.pairing.workload
        for name in self.pairing.varying:
            label = knob(name).short_label if is_knob(name) else name
            column = np.full(len(settings), np.nan)
            if settings[name].dtype.kind in "fiu":
                column = settings[name].to_numpy(float)
            numbers = np.unique(column[~np.isnan(column)])
            for value in numbers[:: -(-len(numbers) // _MOST_CUTS) or 1].tolist():
                words = f"{plain(value)} {knob(name).unit}".rstrip()
                if name == "load":
                    words = workload.load_label(value).removeprefix("load ")
                yield f"{label} {'is' if value == numbers[0] else '≤'} {words}", column <= value
                yield f"{label} {'is' if value == numbers[-1] else '≥'} {words}", column >= value
            if not np.isnan(column).any():
                continue
            codes, texts = coded_levels(settings, name)
            for code in np.unique(codes[np.isnan(column)])[:_MOST_CUTS]:
                yield f"{label} is {texts[code]}", codes == code
                yield f"{label} is not {texts[code]}", codes != code


def _best_cut(
    differences: Floats, among: Mask, cuts: list[tuple[str, Mask]]
) -> tuple[str, Mask] | None:
    """Of the cuts whose inside changed more, take the one that explains most, if beyond chance."""
    values = differences[among]
    scatter = float(((values - values.mean()) ** 2).sum())
    if scatter < 1e-12 * len(values):
        return None
    best, most = None, _LEAST_EXPLAINED * scatter
    for words, chosen in cuts:
        inside, outside = values[chosen[among]], values[~chosen[among]]
        if min(len(inside), len(outside)) < _FEWEST_IN_A_REGION:
            continue
        gap = inside.mean() - outside.mean()
        explained = gap**2 * len(inside) * len(outside) / len(values)
        if explained <= most * (1 + 1e-9) or abs(inside.mean()) < abs(outside.mean()):
            continue
        # A noisy corner, as at saturation, must not borrow the calm of the rest.
        own = inside.var(ddof=1) / len(inside) + outside.var(ddof=1) / len(outside)
        common = (scatter - explained) / (len(values) - 2) * (1 / len(inside) + 1 / len(outside))
        bar = t_quantile(len(values) - 2, _FALSE_REGIONS / len(cuts))
        if gap**2 > bar**2 * max(own, common):
            best, most = (words, chosen), explained
    return best

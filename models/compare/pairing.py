"""Match the settings of two sides, so that like is compared with like."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from jouletrace.models import frames
from jouletrace.models.arrays import Array, Floats
from jouletrace.models.compare.intervals import Means
from jouletrace.models.filters import NOT_SET, column_named
from jouletrace.models.goals import Goal
from jouletrace.models.knobs import (
    KNOB_NAMES,
    KNOB_PREFIX,
    MODE_OF,
    is_knob,
    knobs_among,
    with_modes,
)
from jouletrace.models.labels import plain
from jouletrace.models.metrics import metric
from jouletrace.models.repeats import TOLERANCE, loop_of, scaled_to_one_count
from jouletrace.models.workloads import Workload

# To compare by this column is to compare two single settings, each named by one of its runs.
SINGLE = "run_id"


def merged(found: Sequence[Workload], sums: frames.Sums) -> Workload:
    """Put several campaigns' runs on one footing. Their settings stay apart."""
    if len(found) == 1:
        return found[0]
    usable, failed, first = [], [], 0
    for each in found:
        usable.append(each.runs.assign(setting=each.runs.setting + first))
        failed.append(each.failed.assign(setting=each.failed.setting + first))
        first += len(each.runs) + len(each.failed)
    runs = pd.concat(usable, ignore_index=True)
    # Each alone may be too short to show its loop.
    loop = loop_of(runs)
    if loop == "closed":
        as_one = runs.assign(campaign="")
        if (scaled := scaled_to_one_count(as_one)) is not as_one:
            runs = frames.with_derived(scaled.assign(campaign=runs.campaign), sums)
    return replace(
        found[0],
        campaign=", ".join(dict.fromkeys(each.campaign for each in found)),
        name=", ".join(dict.fromkeys(each.name for each in found)),
        loop=loop,
        is_rate=loop == "open",
        runs=runs,
        failed=pd.concat(failed, ignore_index=True),
    )


def coded_levels(runs: pd.DataFrame, name: str) -> tuple[Array, list[str]]:
    """Number each run's value or mode by its text, since campaigns may hold 4 and "4"."""
    codes, values = pd.factorize(runs[name]) if name in runs else (np.full(len(runs), -1), [])
    texts = list(map(plain, values))
    if name in MODE_OF:
        modes, names = pd.factorize(runs[MODE_OF[name]])
        codes = np.where((codes < 0) & (modes >= 0), len(texts) + modes, codes)
        texts += list(names)
    # A missing value has the code −1, and so the last text.
    distinct, renumbered = np.unique(np.array([*texts, NOT_SET], dtype=object), return_inverse=True)
    return renumbered[codes], distinct.tolist()


def levels_of(runs: pd.DataFrame, name: str) -> pd.Series:
    """Give each run's value or mode as text."""
    codes, texts = coded_levels(runs, name)
    return pd.Series(np.array(texts, dtype=object)[codes], runs.index, dtype=object)


@dataclass(frozen=True)
class Difference:
    """A column, besides the one compared, in which the two sides have no value in common."""

    column: str
    values: tuple[list[str], list[str]]
    # Whether it keeps the sides' settings from being paired.
    blocks: bool = False


@dataclass(frozen=True, eq=False)
class Pairing:
    """One workload's runs on sides A and B. Everything in twos is in that order."""

    workload: Workload
    goal: Goal
    by: str
    runs: tuple[pd.DataFrame, pd.DataFrame]
    failed: tuple[pd.DataFrame, pd.DataFrame]

    @cached_property
    def _levels(self) -> dict[str, tuple[Array, list[str]]]:
        """For each column that tells settings apart: A's runs' codes, then B's, and their texts."""
        names = ["campaign", "workload", "load", "system", *knobs_among(self.workload.runs)]
        own = self.by if self.by in names else column_named(KNOB_PREFIX + self.by, names)
        both = pd.concat([side[with_modes(names)] for side in self.runs], ignore_index=True)
        return {name: coded_levels(both, name) for name in names if name != own}

    @cached_property
    def differences(self) -> list[Difference]:
        found, first = [], len(self.runs[0])
        for name, (codes, texts) in self._levels.items():
            a, b = ([texts[at] for at in pd.unique(own)] for own in np.split(codes, [first]))
            if set(a).isdisjoint(b):
                found.append(Difference(name, (a, b), not self._goes_with_the_side(name, a, b)))
        return found

    def _goes_with_the_side(self, name: str, a: list[str], b: list[str]) -> bool:
        """Tell a second name for the sides, as a new kernel's campaign is, from unlike settings."""
        if self.by == SINGLE:
            return True
        if len(a) > 1 or len(b) > 1 or name == "load":
            return False
        # A system may consist in its knobs. But a campaign at other knobs is another experiment.
        is_about_knobs = self.by in ("system", *KNOB_NAMES, *MODE_OF.values())
        return name not in KNOB_NAMES or is_about_knobs or NOT_SET in (*a, *b)

    @cached_property
    def keys(self) -> list[str]:
        """The columns in which the two settings of a pair agree."""
        ignored = [each.column for each in self.differences if not each.blocks]
        return [name for name in self._levels if name not in ignored]

    @cached_property
    def _numbers(self) -> tuple[Array, Array, int]:
        """Each run's pair, or −1, on each side; and how many pairs there are."""
        first = len(self.runs[0])
        groups = np.zeros(first + len(self.runs[1]), dtype=np.intp)
        for codes, texts in map(self._levels.__getitem__, self.keys):
            groups = pd.factorize(groups * len(texts) + codes)[0]
        shared = np.intersect1d(groups[:first], groups[first:])
        numbers = np.full(len(groups), -1)
        numbers[shared] = np.arange(len(shared))
        return numbers[groups[:first]], numbers[groups[first:]], len(shared)

    def __len__(self) -> int:
        return self._numbers[2]

    def pair_numbers(self, side: int) -> Array:
        """Give the pair of each of a side's paired runs."""
        numbers = self._numbers[:2][side]
        return numbers[numbers >= 0]

    @cached_property
    def paired(self) -> tuple[pd.DataFrame, pd.DataFrame]:
        """The runs of the settings that both sides have."""
        return self.runs[0][self._numbers[0] >= 0], self.runs[1][self._numbers[1] >= 0]

    @cached_property
    def examples(self) -> tuple[pd.DataFrame, pd.DataFrame]:
        """A run of each pair's setting, in the pairs' order."""
        a, b = (np.unique(self.pair_numbers(side), return_index=True)[1] for side in (0, 1))
        return self.paired[0].iloc[a], self.paired[1].iloc[b]

    @property
    def unpaired(self) -> list[int]:
        """How many settings of each side the other lacks."""
        return [side.setting.nunique() - len(self) for side in self.runs]

    @cached_property
    def varying(self) -> list[str]:
        """The columns that tell pairs apart, the knobs first."""
        rows = np.flatnonzero(self._numbers[0] >= 0)
        names = [name for name in self.keys if len(pd.unique(self._levels[name][0][rows])) > 1]
        return sorted(names, key=lambda name: not is_knob(name))

    @cached_property
    def length_factors(self) -> tuple[Floats, Floats] | None:
        """What brings each paired run to the length of A's, if an open loop's differ in a pair."""
        if self.workload.loop != "open":
            return None
        numbers = np.concatenate([self.pair_numbers(0), self.pair_numbers(1)])
        time_s = pd.Series(np.concatenate([side.time_s.to_numpy(float) for side in self.paired]))
        spans, first = time_s.groupby(numbers), len(self.paired[0])
        is_uneven = spans.transform("max") > (1 + TOLERANCE) * spans.transform("min")
        if not is_uneven.any():
            return None
        target_s = time_s.where(time_s.index < first).groupby(numbers).transform("median")
        factors = (target_s / time_s).where(is_uneven).fillna(1).to_numpy()
        return factors[:first], factors[first:]

    def means(self, name: str) -> tuple[Means, Means]:
        """Fold one metric by pair. Totals are brought to one run length first."""
        power = 2 if name == "edp_js" else int(metric(name).extensive and name != "time_s")
        found = []
        for side, runs in enumerate(self.paired):
            values = np.full(len(runs), np.nan)
            if name in self.workload.metrics:
                values = runs[name].to_numpy(float)
            if self.length_factors:
                values = values * self.length_factors[side] ** power
            found.append(Means.of(values, self.pair_numbers(side), len(self)))
        return found[0], found[1]

"""Choose a setting for each load of a day: as the stock system does, one for all, or a schedule."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from jouletrace.models.arrays import Array, Floats, Mask
from jouletrace.models.fit.loads.fitting import Fitter
from jouletrace.models.plan.curves import LoadCurve
from jouletrace.models.plan.outlook import BORROWED, GUESS, MEASURED, UNKNOWN, Evidence, Outlook

# With more loads than this, a schedule changes setting only where that saves this share of the
# day's cost. It would otherwise follow the noise, with a step for each load.
_FEW_LEVELS = 8
_WORTH_A_STEP = 0.0025
NO_SETTING = -1


@dataclass(frozen=True, eq=False)
class Choices:
    """One system's settings, judged at each level of a load curve."""

    outlook: Outlook
    curve: LoadCurve
    headroom_pct: float
    # None to use measurements alone.
    fitter: Fitter | None

    @cached_property
    def raised(self) -> Floats:
        """The levels with their headroom."""
        return np.round(self.curve.levels * (1 + self.headroom_pct / 100), 6)

    @cached_property
    def evidence(self) -> Evidence:
        """Its columns are the levels, and then the levels with their headroom."""
        loads = np.r_[self.curve.levels, self.raised]
        return (
            self.outlook.predicted(loads, self.fitter)
            if self.fitter
            else self.outlook.borrowed(loads)
        )

    def at_levels(self, values: Array) -> Array:
        return values[:, : len(self.raised)]

    def at_raised(self, values: Array) -> Array:
        return values[:, len(self.raised) :]

    @cached_property
    def _is_loaded(self) -> Mask:
        return self.curve.levels > 0

    @cached_property
    def _costs(self) -> Floats:
        """Each level's share of the day's cost. A prediction must win with its whole interval."""
        name = self.outlook.goal.cost
        costs = self.at_levels(np.fmax(self.evidence.value[name], self.evidence.high[name]))
        return np.asarray(costs * self.curve.hours_a_day)

    @cached_property
    def _shortfalls(self) -> Floats:
        """How far each setting is from holding a level's headroom; infinite if it fails below."""
        holds, excess = self.evidence.holds, self.at_raised(self.evidence.excess)
        short = np.where(self.at_raised(holds), 0, np.where(excess > 0, excess, 1e6))
        return np.where(self.at_levels(holds), short, np.inf)

    @cached_property
    def _doubts(self) -> Array:
        """Count what is borrowed or guessed. A setting with firmer figures wins at any cost."""
        basis = self.evidence.basis
        is_doubtful = (self.at_levels(basis) == BORROWED) | (self.at_levels(basis) == GUESS)
        return np.asarray(is_doubtful.astype(int) + (self.at_raised(basis) == GUESS))

    def _first(self, levels: Mask) -> int:
        """Find the best setting for all of these levels at once."""
        goal, shortfalls = self.outlook.goal, self._shortfalls[:, levels].sum(axis=1)
        performance = self.at_levels(self.evidence.value[goal.performance or goal.cost])
        keys = (performance, self._costs, self._doubts)
        best = int(np.lexsort([*(key[:, levels].sum(axis=1) for key in keys), shortfalls])[0])
        return best if np.isfinite(shortfalls[best]) else NO_SETTING

    def static(self) -> Array:
        """Give each level the one setting that holds them all at the least cost."""
        return np.full(len(self.raised), self._first(self._is_loaded))

    def stock(self) -> Array:
        """As `static`, but a stock system runs whether or not it holds the SLA."""
        if (held := self.static())[0] != NO_SETTING:
            return held
        costs = self._costs[:, self._is_loaded]
        misses = np.isinf(self._shortfalls[:, self._is_loaded]).sum(axis=1)
        best = np.lexsort([np.nansum(costs, axis=1), misses, np.isnan(costs).sum(axis=1)])[0]
        return np.full(len(held), best)

    def schedule(self) -> Array:
        """Give each level its own best setting."""
        chosen = np.array([self._first(own) for own in np.eye(len(self.raised), dtype=bool)])
        levels = np.flatnonzero(self._is_loaded & (chosen != NO_SETTING))
        if self.fitter and len(levels) > _FEW_LEVELS:
            cells = chosen, np.arange(len(chosen))
            is_eligible = self._shortfalls == self._shortfalls[cells]
            is_eligible &= self._doubts == self._doubts[cells]
            chosen[levels] = _with_few_changes(
                np.where(is_eligible, self._costs, np.inf)[:, levels]
            )
        if len(levels):
            # An idle machine keeps the setting of the lowest load, so that it is ready for it.
            chosen[~self._is_loaded] = chosen[levels[0]]
        return chosen

    def rows(self, chosen: Array) -> pd.DataFrame:
        """Give a row for each level, with the chosen setting's figures there."""
        evidence, levels, outlook = self.evidence, self.curve.levels, self.outlook
        cells, is_set = (chosen, np.arange(len(levels))), chosen != NO_SETTING
        basis = np.where(is_set, evidence.basis[cells], UNKNOWN)
        source = np.where(is_set, evidence.source[cells], -1)

        def flags(values: Mask, is_known: Mask) -> pd.Series:
            return pd.Series(values, dtype="boolean").where(is_known & is_set & self._is_loaded)

        figures = {
            name + end: np.where(is_set, values[name][cells], np.nan)
            for end, values in (
                ("", evidence.value),
                ("_low", evidence.low),
                ("_high", evidence.high),
            )
            for name in outlook.metrics
        }
        is_tested = ~np.isnan(evidence.excess) & (evidence.basis != UNKNOWN)
        has_headroom = self.at_raised(evidence.holds)[cells]
        rows = outlook.settings.reindex(chosen).reset_index(drop=True)
        return rows.assign(
            system=outlook.system,
            load=levels,
            hours=self.curve.hours_a_day,
            **figures,
            is_measured=basis == MEASURED,
            basis=basis,
            measured_at_load=np.where(source >= 0, outlook.loads[source], np.nan),
            within_sla=flags(evidence.holds[cells], is_tested[cells]),
            has_headroom=flags(
                has_headroom, self.at_raised(is_tested)[cells] & (self.headroom_pct > 0)
            ),
            headroom_basis=np.where(is_set, self.at_raised(evidence.basis)[cells], UNKNOWN),
            choice=chosen,
            source=source,
        )

    def nearest_miss(self, level: int) -> int:
        """Find the setting that comes nearest to holding a level, if any is known there."""
        excess = np.where(
            self.evidence.basis[:, level] == UNKNOWN, np.nan, self.evidence.excess[:, level]
        )
        return NO_SETTING if np.isnan(excess).all() else int(np.nanargmin(excess))


def _with_few_changes(costs: Floats) -> Array:
    """Find the cheapest row for each column in turn, where each change of row has a price."""
    price = _WORTH_A_STEP * np.abs(costs.min(axis=0)).sum()
    totals = [costs[:, 0]]
    for column in costs.T[1:]:
        totals.append(column + np.minimum(totals[-1], totals[-1].min() + price))
    path = [int(totals[-1].argmin())]
    for total in totals[-2::-1]:
        path.append(path[-1] if total[path[-1]] <= total.min() + price else int(total.argmin()))
    return np.array(path[::-1])

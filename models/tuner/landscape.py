"""A stored sweep as a search problem whose answer is known."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from jouletrace.models.arrays import Floats
from jouletrace.models.bounds import DEFAULT_SLA_US
from jouletrace.models.errors import UserError
from jouletrace.models.sweeps import Sweep
from jouletrace.models.tuner.goal import DEFAULT_OBJECTIVE, RESULT_FIELDS, Goal, Objective
from jouletrace.models.tuner.space import Space

# What a search scores while it has found no setting that meets the SLA.
NOTHING_FOUND_PCT = 100.0


def goal_for(
    sweep: Sweep,
    objective: Objective | None = None,
    sla_us: float | None = None,
    penalty: bool = False,
) -> Goal:
    """Open loops have an SLA by default. Closed loops have one if given, and if they have a p99."""
    if sla_us is None:
        sla_us = DEFAULT_SLA_US if sweep.loop == "open" else math.inf
    if sweep.runs.p99_us.isna().all():
        sla_us = math.inf
    return Goal(objective or DEFAULT_OBJECTIVE[sweep.loop], sweep.loop, sla_us, penalty)


@dataclass(frozen=True)
class Landscape:
    sweep: Sweep
    goal: Goal
    # A row of medians per setting. Adds `cost`, `meets_sla`, and `excess_pct` over the lowest cost
    # within the SLA, which is null outside it.
    settings: pd.DataFrame

    @classmethod
    def of(cls, sweep: Sweep, goal: Goal) -> "Landscape":
        settings = sweep.medians()
        is_usable = [
            not goal.fault(row) for row in settings[list(RESULT_FIELDS)].to_dict("records")
        ]
        if not any(is_usable):
            why = goal.fault(settings.iloc[0].to_dict())
            raise UserError(f"{sweep.title}: {why}. Choose another objective.")
        cost = goal.cost(settings).where(is_usable)
        meets_sla = cost.notna() & goal.meets_sla(settings)
        excess_pct = 100 * (cost.where(meets_sla) / cost[meets_sla].min() - 1)
        judged = {"cost": cost, "meets_sla": meets_sla, "excess_pct": excess_pct}
        return cls(sweep, goal, settings.assign(**judged))

    @cached_property
    def space(self) -> Space:
        knobs = ["dvfs_ghz"] if self.sweep.is_polling else ["itr_us", "dvfs_ghz"]
        return Space.listed({knob: self.settings[knob] for knob in knobs})

    @property
    def true_best(self) -> int | None:
        """Settings are named by their position in `settings`."""
        return int(self.settings.excess_pct.argmin()) if self.settings.meets_sla.any() else None

    def rows(self) -> pd.DataFrame:
        """A row per setting, for exports."""
        results = ["itr_us", "dvfs_ghz", *RESULT_FIELDS, "edp_js", "repeats"]
        rows = self.settings[[*results, "meets_sla", "excess_pct", "origin"]]
        return rows.assign(**self.sweep.keys, objective=self.goal.objective)

    def position(self, setting: Mapping[str, float]) -> int:
        return self._positions[tuple(setting[knob] for knob in self.space.knobs)]

    def measure(self, position: int, rng: np.random.Generator | None = None) -> dict[str, Any]:
        """One trial: the setting's medians or, given a generator, one of its repeats."""
        if rng is None:
            return self._medians[position]
        runs = self.sweep.runs
        repeats = runs[runs.setting == self.settings.setting.iloc[position]].sort_values("run_id")
        return dict(repeats[list(RESULT_FIELDS)].iloc[rng.integers(len(repeats))])

    def random_excess_pct(self, trials: int) -> Floats:
        """Random search's mean excess after each trial, exactly, over all orders of trying."""
        excess_pct = np.sort(self.settings.excess_pct.to_numpy())  # Nulls go last.
        size = len(excess_pct)
        if self.true_best is None:
            return np.full(trials, np.nan)
        # missed[k, r] is the chance that k + 1 trials missed all of the r best settings.
        drawn, rank = np.minimum(np.arange(trials), size - 1)[:, None], np.arange(size + 1)
        missed = np.cumprod(np.maximum(size - drawn - rank, 0) / (size - drawn), axis=0)
        return np.asarray(-np.diff(missed) @ np.nan_to_num(excess_pct, nan=NOTHING_FOUND_PCT))

    @cached_property
    def _positions(self) -> dict[tuple[float, ...], int]:
        rows = self.settings[list(self.space.knobs)].itertuples(index=False, name=None)
        return {row: position for position, row in enumerate(rows)}

    @cached_property
    def _medians(self) -> list[dict[str, Any]]:
        return list(self.settings[list(RESULT_FIELDS)].to_dict("records"))

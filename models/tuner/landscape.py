"""A stored sweep as a search problem whose answer is known."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from jouletrace.models.arrays import Floats
from jouletrace.models.filters import Filters
from jouletrace.models.frames import level_values, matching, varying_knobs
from jouletrace.models.goals import Goal, Ranking
from jouletrace.models.knobs import knobs_among, with_modes
from jouletrace.models.labels import setting_label
from jouletrace.models.runs import Run, is_missing, setting_fields
from jouletrace.models.tuner.space import Level, Rows, Space
from jouletrace.models.workloads import Workload

# What a search scores while it has found no setting that can win.
NOTHING_FOUND_PCT = 100.0


@dataclass(frozen=True, eq=False)
class Landscape:
    """One system at one load, with every setting that the filters leave."""

    workload: Workload
    goal: Goal
    runs: pd.DataFrame
    failed: pd.DataFrame

    @property
    def system(self) -> str:
        return str(self.runs.system.iloc[0])

    @property
    def load(self) -> float | None:
        load = self.runs.load.iloc[0]
        return None if is_missing(load) else float(load)

    @property
    def title(self) -> str:
        load = self.workload.load_label(self.load)
        return f"{self.workload.name} {load}".rstrip() + f" · {self.system}"

    @property
    def size(self) -> int:
        return len({*self.runs.setting, *self.failed.setting})

    @cached_property
    def settings(self) -> pd.DataFrame:
        """The judged settings, then those that always failed. A setting is named by its position.

        `excess_pct` is how far a setting's cost lies above the best's, and null if it cannot win.
        """
        settings = self.goal.settings(self.runs)
        lost = self.failed[~self.failed.setting.isin(settings.setting)].drop_duplicates("setting")
        if len(lost):
            lost = lost[[*setting_fields(lost.columns), "setting", "status", "origin"]]
            settings = pd.concat([settings, lost.assign(repeats=0)], ignore_index=True)
            settings = self.goal.judged(settings)
        costs = settings[self.goal.cost].where(settings.can_win)
        scale = costs.min() if costs.min() > 0 else (costs.max() - costs.min()) or 1
        return settings.assign(excess_pct=100 * (costs - costs.min()) / scale)

    @cached_property
    def ranking(self) -> Ranking:
        has_cost = self.settings[self.goal.cost].notna()
        return Ranking(self.settings, self.goal, np.flatnonzero(has_cost))

    @property
    def best(self) -> int | None:
        first = int(self.ranking.positions[0])
        return first if self.points[first]["can_win"] else None

    @cached_property
    def points(self) -> list[Run]:
        return list(self.settings.to_dict("records"))

    @cached_property
    def knobs(self) -> list[str]:
        """The knobs to search, which are the only ones that sentences name."""
        return varying_knobs(self.settings)

    @cached_property
    def _levels(self) -> dict[str, list[Level]]:
        return {name: level_values(self.settings, name)[0].tolist() for name in self.knobs}

    @cached_property
    def space(self) -> Space:
        return Space(self._levels, is_listed=True)

    @cached_property
    def _positions(self) -> dict[tuple[Level, ...], int]:
        return {key: at for at, key in enumerate(zip(*self._levels.values(), strict=True))}

    def position(self, setting: Mapping[str, Level]) -> int:
        return self._positions[tuple(setting[name] for name in self.knobs)]

    @cached_property
    def level_indexes(self) -> Rows:
        """For each setting and knob, where its value stands among the space's levels."""
        pairs = zip(self._levels.values(), self.space.levels, strict=True)
        return np.column_stack([pd.Index(levels, object).get_indexer(own) for own, levels in pairs])

    def words(self, position: int) -> str:
        point = self.points[position]
        return setting_label(point, self.knobs, otherwise=setting_label(point))

    def repeats(self, position: int) -> pd.DataFrame:
        """List a setting's runs, failed ones included."""
        setting = self.points[position]["setting"]
        own = [runs[runs.setting == setting] for runs in (self.runs, self.failed)]
        return pd.concat([runs for runs in own if len(runs)]).sort_values("run_id")

    def random_excess_pct(self, trials: int) -> Floats:
        """Give random search's mean excess after each trial, exactly, over all orders of trying."""
        excess_pct = np.sort(self.settings.excess_pct.to_numpy())  # Nulls go last.
        size = len(excess_pct)
        if self.best is None:
            return np.full(trials, np.nan)
        # missed[k, r] is the chance that k + 1 trials missed all of the r best settings.
        drawn, rank = np.minimum(np.arange(trials), size - 1)[:, None], np.arange(size + 1)
        missed = np.cumprod(np.maximum(size - drawn - rank, 0) / (size - drawn), axis=0)
        return np.asarray(-np.diff(missed) @ np.nan_to_num(excess_pct, nan=NOTHING_FOUND_PCT))


def sweep_sizes(workload: Workload, filters: Filters) -> "pd.Series[int]":
    """Count the settings of each load and system that has two or more, failed ones included."""
    names = ["load", "system"]
    both = [
        matching(runs, filters)[[*names, "setting"]] for runs in (workload.runs, workload.failures)
    ]
    sizes = pd.concat(both).groupby(names, dropna=False).setting.nunique()
    return sizes[sizes > 1]


def landscapes(workload: Workload, goal: Goal, filters: Filters) -> Iterator[Landscape]:
    """Give a landscape for each load and system that has two or more settings, and a cost."""
    failed = matching(workload.failures, filters)
    for (load, system), runs in matching(workload.runs, filters).groupby(
        ["load", "system"], dropna=False
    ):
        at_load = failed.load.isna() if is_missing(load) else failed.load == load
        own = _placed(failed[at_load & (failed.system == system)], runs)
        landscape = Landscape(workload, goal, runs, own)
        if landscape.size > 1 and runs[goal.cost].notna().any():
            yield landscape


def _placed(failed: pd.DataFrame, runs: pd.DataFrame) -> pd.DataFrame:
    """Drop the runs that failed before their knobs were read, and so have no place in the space."""
    for name in knobs_among(runs.columns) if len(failed) else ():
        columns = with_modes([name])
        if runs[columns].notna().any(axis=1).all():
            failed = failed[failed[columns].notna().any(axis=1)]
    return failed

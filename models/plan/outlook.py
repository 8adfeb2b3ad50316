"""What is known, or can be predicted, of each of one system's settings at any load."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from jouletrace.models.arrays import Array, Floats, Mask
from jouletrace.models.fit.loads.fitting import SERVED, Fitter, LoadFit, folded
from jouletrace.models.fit.sweeps import SWEPT
from jouletrace.models.frames import varying_knobs
from jouletrace.models.goals import Goal, Ranking
from jouletrace.models.knobs import KNOB_FIELDS, own_knobs
from jouletrace.models.metrics import latency_percentiles
from jouletrace.models.plan.saved import Setting
from jouletrace.models.quality import LOAD_TOLERANCE
from jouletrace.models.runs import Run, is_missing, setting_fields

# Where a figure comes from. A borrowed one was measured, but at the next higher load.
MEASURED, BORROWED, PREDICTED, GUESS, UNKNOWN = (
    "measured",
    "borrowed",
    "predicted",
    "guess",
    "unknown",
)
# The model is asked about this many loads at most, and its answers are interpolated between them.
_MOST_MODELLED_LOADS = 12
# What folding runs into settings reads, besides their knobs and the goal's metrics.
_ABOUT = (
    *("setting", "run_id", "status", "cut_short", "origin", "has_trace"),
    *("time_s", "energy_j", "edp_js", "achieved_rps"),
)


@dataclass(frozen=True)
class Evidence:
    """Each array has a row for each setting and a column for each load."""

    basis: Array
    # By metric. The ends of a 90% interval are NaN where there is none, as for a measurement.
    value: dict[str, Floats]
    low: dict[str, Floats]
    high: dict[str, Floats]
    # Whether the setting can win, with every predicted figure at the worse end of its interval.
    holds: Mask
    # The share by which it then breaks its worst bound.
    excess: Floats
    # The position of the measured load that its figures were taken from, or -1.
    source: Array


class Outlook:
    """Measured settings are judged as on every page. Only they are candidates, at any load."""

    def __init__(
        self, runs: pd.DataFrame, failed: pd.DataFrame, goal: Goal, metrics: Sequence[str]
    ) -> None:
        """`metrics` are reported besides the goal's. The first is the one to fit as power."""
        self.runs, self.goal, self._power = runs, goal, metrics[0]
        self.system = str(runs.system.iloc[0])
        self.metrics = list(dict.fromkeys([*metrics, *goal.metrics]))
        self.fields = [*KNOB_FIELDS, *own_knobs(runs.columns)]
        # Runs have a hundred columns, and each would be copied at every step.
        needed = [*setting_fields(runs.columns), *_ABOUT, *self.metrics]
        self._runs = runs[list(dict.fromkeys(needed))].copy()
        self._points = goal.settings(self._runs)
        # A setting whose every repeat failed at some load was tried there, and did not hold.
        failed = failed[failed.load.isin(runs.load) & ~failed.setting.isin(runs.setting)]
        keys = [*self.fields, "load"]
        tried = pd.concat([self._points[keys], failed[keys]], ignore_index=True)
        rows = tried.groupby(self.fields, dropna=False).ngroup().to_numpy()
        self.loads, columns = np.unique(tried.load.to_numpy(dtype=float), return_inverse=True)
        self.settings = tried[self.fields].iloc[np.unique(rows, return_index=True)[1]]
        self.settings = self.settings.reset_index(drop=True)
        # Each setting's position among the points at each load: -1 if it has none.
        self._point_at = np.full((len(self.settings), len(self.loads)), -1)
        self._point_at[rows[: len(self._points)], columns[: len(self._points)]] = range(
            len(self._points)
        )
        self.is_tried = np.zeros(self._point_at.shape, dtype=bool)
        self.is_tried[rows, columns] = True

    @cached_property
    def knobs(self) -> list[str]:
        """Those that differ among the settings."""
        return varying_knobs(self.settings)

    @cached_property
    def knob_values(self) -> list[Setting]:
        """Each setting's knob fields, with the null ones left out."""
        return [
            {name: value for name, value in fields.items() if not is_missing(value)}
            for fields in self.settings.to_dict("records")
        ]

    def _table(self, name: str) -> Floats:
        return np.asarray(np.r_[self._points[name].to_numpy(dtype=float), np.nan][self._point_at])

    @cached_property
    def passes(self) -> Mask:
        """For each setting and measured load. With no requests, there is no latency to bound."""
        has_cost = ~np.isnan(self._table(self.goal.cost))
        return np.where(self.loads == 0, has_cost, self._table("can_win") == 1)

    def point(self, setting: int, column: int) -> Run | None:
        """Give a setting's judged means at one of the measured loads."""
        at = self._point_at[setting, column]
        return dict(self._points.iloc[at]) if at >= 0 else None

    def cautions(self, setting: int, column: int) -> list[str]:
        members = self._point_at[setting, [column]]
        return Ranking(self._points, self.goal, members).cautions if members[0] >= 0 else []

    def run_id(self, setting: int, load: float) -> str:
        """Name a run of this setting, at the measured load that is nearest to this one."""
        away = np.where(self._point_at[setting] >= 0, np.abs(self.loads - load), np.inf)
        return str(self._points.example_run_id.iloc[self._point_at[setting, away.argmin()]])

    def fastest(self) -> int:
        """Find the setting that did best at the highest measured load."""
        rate = self._table("achieved_rps")[:, -1]
        worst = self._table(self.goal.performance)[:, -1] if self.goal.performance else -rate
        return int(np.lexsort([worst, self._table("served_load")[:, -1] != 1])[0])

    def _neighbours(self, loads: Floats) -> tuple[Array, Array]:
        """Find each setting's own measured load at or below each load, and at or above; or -1."""
        positions = np.arange(len(self.loads))
        tried = self.is_tried[:, None]
        # An idle machine says nothing about a loaded one.
        is_lower = (self.loads <= loads[:, None]) & ((self.loads > 0) | (loads[:, None] == 0))
        is_higher = (self.loads >= loads[:, None]) & ((self.loads == 0) | (loads[:, None] > 0))
        below = np.where(tried & is_lower, positions, -1).max(axis=2)
        above = np.where(tried & is_higher, positions, len(positions)).min(axis=2)
        return below, np.where(above < len(positions), above, -1)

    def borrowed(self, loads: Floats) -> Evidence:
        """Use measurements alone: those at each load, or else at the setting's next higher one."""
        below, above = self._neighbours(loads)
        value = {name: _taken(self._table(name), above) for name in self.metrics}
        none = {name: np.full(above.shape, np.nan) for name in self.metrics}
        holds = (_taken(self.passes, above) == 1) & (_taken(self.passes, below) != 0)
        basis = np.select([above < 0, above == below], [UNKNOWN, MEASURED], BORROWED)
        return Evidence(basis, value, none, none, holds, self.goal.excess(value), above)

    def predicted(self, loads: Floats, fitter: Fitter) -> Evidence:
        """Use measurements where they exist, and else the model, or a line between loads."""
        known, (below, above) = self.borrowed(loads), self._neighbours(loads)
        is_open = (known.basis != MEASURED) & (loads > 0)
        # By metric: the value, and the low and high ends of its interval.
        bands = {name: self._interpolated(name, loads, below, above) for name in self.metrics}
        is_served = _taken(self._table("served_load"), above) == 1
        is_guess = (below < 0) | (above < 0)
        for members, fit in self._fits(fitter) if is_open.any() else ():
            modelled = _modelled(fit, self.settings.iloc[members], loads)
            is_guess[members] = fit.is_beyond(loads)
            is_served[members] |= above[members] < 0
            if (share := modelled.pop(SERVED, None)) is not None:
                is_served[members] = share[1] >= 1 - LOAD_TOLERANCE
            for name, band in modelled.items():
                bands[name][:, members] = band
        # One measured load makes no line, but it can still be borrowed.
        is_open &= ~np.isnan(bands[self.goal.cost][0])
        value = {n: np.where(is_open, band[0], known.value[n]) for n, band in bands.items()}
        low, high = (
            {n: np.where(is_open, b[end], np.nan) for n, b in bands.items()} for end in (1, 2)
        )
        is_met, excess = is_open, np.zeros(is_open.shape)
        for ends, is_upper in ((high, True), (low, False)):
            side = Goal(
                self.goal.cost, tuple(b for b in self.goal.bounds if b.is_upper == is_upper)
            )
            is_met, excess = is_met & side.meets_bounds(ends), np.maximum(excess, side.excess(ends))
        # The model is not believed just above a load at which the setting was seen to fail, nor
        # just below one at which every run of it failed.
        is_believed = (_taken(self.passes, below) != 0) & (_taken(self._point_at, above) != -1)
        holds = np.where(is_open, is_met & is_served & is_believed, known.holds)
        basis = np.select([~is_open, is_guess], [known.basis, GUESS], PREDICTED)
        excess, source = np.where(is_open, excess, known.excess), np.where(is_open, -1, above)
        return Evidence(basis, value, low, high, holds, excess, source)

    def _interpolated(self, name: str, loads: Floats, below: Array, above: Array) -> Floats:
        """Draw a line through each setting's two nearest measurements, where no model speaks.

        A bounded metric is taken to lie between its neighbours, and no better is claimed for it.
        """
        table, is_latency = self._table(name), _is_latency(name)
        away = np.where(np.isnan(table) | (self.loads == 0), np.inf, 0)[:, None]
        nearest = np.argsort(away + np.abs(self.loads - loads[:, None]), axis=2)
        is_between = (below >= 0) & (above >= 0)
        first = np.where(is_between, below, nearest[..., 0])
        second = np.where(is_between, above, nearest[..., min(1, len(self.loads) - 1)])
        ends = np.array([_taken(table, first), _taken(table, second)])
        with np.errstate(all="ignore"):
            share = (loads - self.loads[first]) / (self.loads[second] - self.loads[first])
            # A queue's latency goes as one over its spare capacity.
            line = 1 / ends if is_latency else ends
            value = line[0] + share * (line[1] - line[0])
            value = np.where(value > 0, 1 / value if is_latency else value, np.nan)
        if all(bound.metric != name for bound in self.goal.bounds):
            return np.array([value, *np.full((2, *value.shape), np.nan)])
        higher = _taken(table, above)
        lower = np.where(below < 0, higher, _taken(table, below))
        return np.array([value, np.minimum(lower, higher), np.maximum(lower, higher)])

    def _fits(self, fitter: Fitter) -> list[tuple[Array, LoadFit]]:
        """Fit each family of settings that share all knobs but the delay and the frequency."""
        held = [name for name in self.fields if name not in SWEPT]
        latencies = [name for name in self.metrics if _is_latency(name)]
        both = pd.concat([self.settings[held], self._runs[held]])
        numbers = both.groupby(held, dropna=False).ngroup().to_numpy()
        of_settings, of_runs = np.split(numbers, [len(self.settings)])
        found = []
        for number in np.unique(of_runs):
            # Settings are judged by their means, which one bad repeat can raise.
            means = folded(self._runs[of_runs == number], [*latencies, self._power], "mean")
            if fit := fitter(means, latencies, self._power):
                found.append((np.flatnonzero(of_settings == number), fit))
        return found


def _is_latency(name: str) -> bool:
    return name == "mean_us" or bool(latency_percentiles([name]))


def _taken(table: Array, columns: Array) -> Floats:
    """Take each row's value at these columns; NaN for -1."""
    return np.where(columns >= 0, np.take_along_axis(table, columns, axis=1), np.nan)


def _modelled(fit: LoadFit, settings: pd.DataFrame, loads: Floats) -> dict[str, Floats]:
    """Predict each metric's value, low and high, for each setting and load."""
    asked = np.unique(loads)
    if len(asked) > _MOST_MODELLED_LOADS:
        evenly = np.linspace(asked[0], asked[-1], _MOST_MODELLED_LOADS)
        asked = np.union1d(evenly, fit.loads.clip(asked[0], asked[-1])[:_MOST_MODELLED_LOADS])
    weights = np.array([np.interp(loads, asked, row) for row in np.eye(len(asked))])
    knobs = (np.repeat(settings[name].to_numpy(dtype=float), len(asked)) for name in SWEPT)
    itr_us, dvfs_ghz = knobs
    bands = fit.bands(itr_us, dvfs_ghz, np.tile(asked, len(settings)))
    return {
        name: np.exp(np.log([*vars(band).values()]).reshape(3, len(settings), -1) @ weights)
        for name, band in bands.items()
    }

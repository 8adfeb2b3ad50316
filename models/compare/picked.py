"""Compare two single settings, which may have been picked as the best of many."""

import math
from dataclasses import dataclass
from functools import cached_property
from statistics import NormalDist

import numpy as np
import pandas as pd

from jouletrace.models.arrays import Array, Floats
from jouletrace.models.compare.intervals import Change, Means, Noise, change, pooled
from jouletrace.models.pareto.points import Pareto, point_ids
from jouletrace.models.runs import Run

# With fewer degrees of freedom than this at its own load, a setting borrows from every load.
_ENOUGH_FREEDOM = 5
# A setting this many standard errors behind the winner might have won on another day.
_WITHIN_REACH = 2.5


@dataclass(frozen=True, eq=False)
class Field:
    """One metric at every setting of a workload, from which a lone run borrows its noise."""

    runs: pd.DataFrame
    name: str

    @cached_property
    def means(self) -> Means:
        """By the settings' numbers."""
        numbers = self.runs.setting.to_numpy()
        values = self.runs[self.name].to_numpy(dtype=float)
        return Means.of(values, numbers, int(numbers.max()) + 1)

    @cached_property
    def _settings(self) -> tuple[Array, Array, Floats]:
        """Each setting's number, system and load, in the order of their first runs."""
        numbers = self.runs.setting.to_numpy()
        firsts = np.sort(np.unique(numbers, return_index=True)[1])
        systems = np.asarray(self.runs.system.array.take(firsts))
        return numbers[firsts], systems, self.runs.load.to_numpy()[firsts]

    def usual_noise(self, point: Run) -> Noise:
        """Pool the scatter of the point's system: at its load, if there is enough of it."""
        numbers, systems, loads = self._settings
        is_system = systems == point["system"]
        near = self.means[numbers[is_system & (loads == point["load"])]].noise()
        return near if near.freedom >= _ENOUGH_FREEDOM else self.means[numbers[is_system]].noise()


def luck(winner: Means, rivals: Floats, rival_runs: Floats, usual: Noise) -> float:
    """Give the share by which the least of these means is expected to flatter its setting.

    `rivals` are the means of all that could have won, the winner among them. Those within reach
    of it are taken to be truly equal, which is when luck counts most.
    """
    variance = float(np.fmax(winner.variances()[0], usual.variance))
    if not variance > 0 or not winner.mean[0] > 0:
        return 0
    errors = np.sqrt(variance * (1 / winner.runs[0] + 1 / rival_runs))
    near = int((rivals / winner.mean[0] - 1 <= _WITHIN_REACH * errors).sum())
    if near < 2:
        return 0
    # Blom's formula for the expected greatest of `near` normal draws.
    greatest = NormalDist().inv_cdf((near - 0.375) / (near + 0.25))
    return greatest * math.sqrt(variance / winner.runs[0])


@dataclass(frozen=True)
class Pick:
    """One setting's cost, with what is known of its noise and its luck."""

    means: Means
    usual: Noise
    # The means and run counts of the settings that it was picked from. Empty if it was named.
    rivals: Floats
    rival_runs: Floats

    @classmethod
    def of(cls, field: Field, point: Run, among: pd.DataFrame | None = None) -> "Pick":
        """Take a point of a front. `among` holds the judged points that it beat, and itself."""
        name, own = field.name, field.means[[int(point["setting"])]]
        sd, usual = point[f"{name}_sd"], field.usual_noise(point)
        # A filter may have left fewer runs than the setting has, and some may lack the metric.
        runs = min(float(point["repeats"]), own.runs[0])
        is_per_run = among is not None and "example_run_id" not in among
        if is_per_run or "run_id" in point:
            usual = own.noise() if own.noise().freedom else usual
            sd, runs = math.nan, 1
        means = Means(*np.array([[point[name]], [sd], [runs], [math.nan]], dtype=float))
        if among is None or not point["can_win"]:
            return cls(means, usual, np.empty(0), np.empty(0))
        can_win = among.can_win.to_numpy()
        counts = np.ones(len(among)) if is_per_run else among.repeats.to_numpy(dtype=float)
        return cls(means, usual, among[name].to_numpy()[can_win], counts[can_win])


def picked_change(a: Pick, b: Pick) -> Change:
    """Compare two settings. The interval reaches further on the side that luck may have hidden."""
    known = [n for n in (a.usual, b.usual, a.means.noise(), b.means.noise()) if n.freedom]
    either = pooled(*np.array(known).T) if known else Noise()
    luck_a, luck_b = (
        luck(pick.means, pick.rivals, pick.rival_runs, pick.usual if pick.usual.freedom else either)
        for pick in (a, b)
    )
    return change(a.means, b.means, (a.usual, b.usual), (luck_a, luck_b))


class Savings:
    """The changes in cost that Fronts shows, with their intervals."""

    def __init__(self, pareto: Pareto) -> None:
        self._pareto, self._field = pareto, Field(pareto.workload.runs, pareto.goal.cost)

    def of(self, point: Run, reference: Run) -> Change:
        """Set a point against the baseline's. Luck is allowed for where a point is the least."""
        pareto = self._pareto
        return picked_change(
            self._pick(reference, pareto.baseline.points), self._pick(point, pareto.points)
        )

    def _pick(self, point: Run, points: pd.DataFrame) -> Pick:
        cost, loads = self._pareto.goal.cost, points.load.to_numpy()
        here = np.isnan(loads) if math.isnan(point["load"]) else loads == point["load"]
        rivals = points[[cost, "can_win", "repeats", str(point_ids(points).name)]]
        # The least of its own system has beaten those of other systems that cost more, too.
        is_cheaper = points[cost].to_numpy() < point[cost]
        is_own = (points.system == point["system"]).to_numpy()
        is_least = not (here & is_own & is_cheaper & points.can_win.to_numpy()).any()
        return Pick.of(self._field, point, rivals[here & ~is_cheaper] if is_least else None)

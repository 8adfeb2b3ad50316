"""The one meaning of "best", for every page and command.

A setting is the mean of its repeats that did not fail. It can win only if it served at least 95% of
its load, and meets every bound on a metric that was measured. Of those, the least cost wins.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from jouletrace.models.arrays import Array, Floats, Mask
from jouletrace.models.bounds import Bound
from jouletrace.models.filters import identifier
from jouletrace.models.knobs import knobs_among
from jouletrace.models.labels import knob_label, listed, quantity, setting_label
from jouletrace.models.metrics import metric
from jouletrace.models.quality import LOAD_TOLERANCE
from jouletrace.models.repeats import per_setting
from jouletrace.models.runs import Run, setting_fields

# Metrics by name: numbers for one run or setting, or columns for many.
Results: TypeAlias = Mapping[str, Any] | pd.DataFrame

# A lead below this would be written as 0.00%.
_TIE = 5e-5


def _values(results: Results, name: str) -> Floats:
    return np.asarray(results.get(name), dtype=float)


@dataclass(frozen=True)
class Goal:
    """What to minimise, within which bounds. `Workload.goal` makes one from what a user asks."""

    cost: str = "energy_j"
    # Only those that can be tested.
    bounds: tuple[Bound, ...] = ()
    # What the cost trades against, such as p99_us or time_s. None if nothing of the kind is known.
    performance: str | None = None
    # Whether the load is requests a second, which a setting must keep up with.
    is_rate: bool = True
    # What a user must know to trust the answer, such as a bound that could not be tested.
    cautions: tuple[str, ...] = ()
    # Bounds on metrics that no run measured.
    untested: tuple[Bound, ...] = ()

    @property
    def bounds_words(self) -> str:
        return listed([bound.words for bound in self.bounds])

    @property
    def sla_phrases(self) -> list[str]:
        """Name the SLA for a figure's or a table's caption. A goal with no bound gives nothing."""
        untested = listed([bound.words for bound in self.untested])
        found = {"SLA": self.bounds_words, "Not tested, for lack of measurements": untested}
        return [f"{label}: {words}" for label, words in found.items() if words]

    @property
    def within_words(self) -> str:
        """The words " within p99 ≤ 500 µs", or none if there is no bound."""
        return f" within {self.bounds_words}" if self.bounds else ""

    @property
    def words(self) -> str:
        return f"least {metric(self.cost).noun}{self.within_words}"

    @property
    def axes(self) -> tuple[str, ...]:
        return (self.performance, self.cost) if self.performance else (self.cost,)

    @property
    def metrics(self) -> list[str]:
        return list(dict.fromkeys([*self.axes, *(bound.metric for bound in self.bounds)]))

    @property
    def ranked_by(self) -> list[str]:
        """The columns of judged settings that a `Ranking` reads, besides `system`."""
        about = ["setting", "can_win", "served_load", "repeats", "status", "cut_short"]
        return [*self.metrics, *(f"{name}_sd" for name in self.axes), *about, "sla_violations"]

    def cost_text(self, value: float, digits: int = 4) -> str:
        return quantity(value, metric(self.cost).unit, digits)

    def meets_bounds(self, results: Results) -> Mask:
        """A setting does not meet a bound on a metric that it lacks."""
        met = np.full(_values(results, self.cost).shape, True)
        for bound in self.bounds:
            met &= bound.is_met(_values(results, bound.metric))
        return met

    def excess(self, results: Results) -> Floats:
        """Give the share by which the worst bound is broken: 0 if none, NaN if one is untested."""
        worst = np.zeros(_values(results, self.cost).shape)
        for bound in self.bounds:
            values = _values(results, bound.metric)
            beyond = values - bound.limit if bound.is_upper else bound.limit - values
            share = beyond / (abs(bound.limit) or 1)
            worst = np.where(np.fmax(worst, share) > 0, np.fmax(worst, share), worst + 0 * share)
        return worst

    def served_load(self, results: Results) -> Mask:
        """A setting that turns requests away would otherwise look cheap."""
        least_rps = _values(results, "load") * (1 - LOAD_TOLERANCE)
        return ~((_values(results, "achieved_rps") < least_rps) & self.is_rate)

    def can_win(self, results: Results) -> Mask:
        has_cost = ~np.isnan(_values(results, self.cost))
        return has_cost & self.served_load(results) & self.meets_bounds(results)

    def judged(self, points: pd.DataFrame) -> pd.DataFrame:
        """Add `within_sla`, `sla_untested`, `served_load` and `can_win` to settings or runs."""
        return points.assign(
            within_sla=self.meets_bounds(points),
            sla_untested=np.isnan(self.excess(points)),
            served_load=self.served_load(points),
            can_win=self.can_win(points),
        )

    def known_within_sla(self, points: pd.DataFrame) -> pd.Series:
        """Give `within_sla` for rows: null where a bound was not tested, and none is broken."""
        is_unknown = points.sla_untested | (points.within_sla & bool(self.untested))
        return points.within_sla.astype("boolean").mask(is_unknown)

    def settings(
        self, runs: pd.DataFrame, spread: Sequence[str] = (), counted: Sequence[str] = ()
    ) -> pd.DataFrame:
        """Fold a workload's runs into judged settings.

        The cost, the performance and each of `spread` get a standard deviation, as NAME_sd.
        Each of `counted` gets the number of runs that have it, as NAME_runs.
        `sla_violations` counts the repeats that broke a bound.
        """
        more = {f"{name}_sd": _deviation_sql(runs, name) for name in (*self.axes, *spread)}
        for name in counted:
            more[f"{name}_runs"] = f"count({identifier(name)})" if runs[name].notna().any() else "0"
        broken = [bound.broken_sql for bound in self.bounds if runs[bound.metric].notna().any()]
        more["sla_violations"] = f"count(*) FILTER ({' OR '.join(broken) or 'false'})"
        return self.judged(per_setting(runs, more))

    def narrowed(self, runs: pd.DataFrame) -> pd.DataFrame:
        """Keep the columns that name and judge a setting: they fold in a fraction of the time."""
        about = ["setting", "run_id", "status", "origin", "has_trace", "cut_short"]
        judged = [*self.metrics, "achieved_rps", "energy_j", "time_s", "edp_js"]
        return runs[list(dict.fromkeys([*setting_fields(runs.columns), *about, *judged]))]

    def miss_words(self, point: Run) -> str:
        """Say why a setting cannot win, to follow its name."""
        reasons = [
            f"has {bound.value_words(point[bound.metric])}"
            for bound in self.bounds
            if not bound.is_met(point[bound.metric])
        ]
        if not self.served_load(point):
            reasons.append(f"served {point['achieved_rps'] / point['load']:.0%} of its load")
        return listed(reasons) or f"has no {metric(self.cost).noun}"


def _deviation_sql(runs: pd.DataFrame, name: str) -> str:
    if runs[name].isna().all():
        return "NULL::DOUBLE"
    # DuckDB raises an error where the squares overflow.
    column = identifier(name)
    return f"stddev_samp({column}) FILTER (abs({column}) < 1e150)"


class Ranking:
    """Judged settings of one load, from the best to the worst, and how far to trust the first."""

    def __init__(
        self,
        points: Mapping[str, Array] | pd.DataFrame,
        goal: Goal,
        members: Array | None = None,
        factors: Sequence[str] = (),
    ) -> None:
        """Rank the rows at the positions `members`, by default all.

        `factors` are metrics whose product ranks them in place of the goal's cost.
        """
        self._points, self._goal, self._factors = points, goal, factors or (goal.cost,)
        self._members = np.arange(len(points[goal.cost])) if members is None else members
        own = {name: self._column(name) for name in (*goal.metrics, *self._factors)}
        cost = np.prod([own[name] for name in self._factors], axis=0)
        if metric(self._factors[0]).better == "higher" and self._factors[0] != goal.cost:
            cost = -cost
        can_win = self._column("can_win")
        # Of those that cannot win, the nearest miss comes first.
        keys = (
            ~can_win,
            ~self._column("served_load"),
            goal.excess(own),
            cost,
            own[goal.cost],
            own[goal.performance or goal.cost],
            self._column("setting"),
        )
        order = np.lexsort(keys[::-1])
        self.positions: Array = self._members[order]
        self._costs, self._winners = cost[order], int(can_win.sum())

    def _column(self, name: str) -> Array:
        return np.asarray(self._points[name])[self._members]

    def _point(self, place: int) -> Run:
        position = self.positions[place]
        if isinstance(self._points, pd.DataFrame):
            return dict(self._points.iloc[position])
        return {name: values[position] for name, values in self._points.items()}

    @property
    def best(self) -> Run:
        """The winner; or the nearest miss, whose `can_win` is false."""
        return self._point(0)

    @cached_property
    def _rivals(self) -> tuple[Array, Floats]:
        """The places of the other settings that could win, and the winner's lead over each."""
        settings = np.asarray(self._points["setting"])[self.positions[: self._winners]]
        places = np.sort(np.unique(settings, return_index=True)[1])[1:]
        return places, (self._costs[places] - self._costs[0]) / (abs(self._costs[0]) or 1)

    @property
    def ties(self) -> list[Run]:
        """The other settings that cost the same as the winner."""
        places, leads = self._rivals
        return list(map(self._point, places[leads < _TIE]))

    @cached_property
    def near(self) -> list[Run]:
        """The other settings that the runs cannot tell from the winner, the cheapest first.

        They cost the same, or are behind by less than the standard error of the difference.
        """
        places, leads = self._rivals
        if not len(places):
            return []
        errors = self._relative_errors()
        is_near = (leads < _TIE) | (leads < np.hypot(errors[0], errors[places]))
        return list(map(self._point, places[is_near]))

    @property
    def doubts(self) -> list[str]:
        """Reasons to doubt the winner's own results."""
        best = self.best
        found = ["one run only"] if best["repeats"] == 1 else []
        if best["cut_short"]:
            found.append("a run may be cut short")
        elif best["status"] == "suspect":
            found.append("has a suspect run")
        if best["can_win"] and best["sla_violations"]:
            found.append(f"{best['sla_violations']} of {best['repeats']} repeats broke the SLA")
        return found

    @property
    def tie_words(self) -> str:
        """Name the first setting in `near` by how it differs from the winner. Empty if none."""
        if not self.near:
            return ""
        best, rival = self.best, self.near[0]
        knobs = [n for n in knobs_among(rival) if knob_label(n, rival) != knob_label(n, best)]
        name = setting_label(rival, knobs, otherwise="another setting")
        if rival["system"] != best["system"]:
            name = rival["system"]
        more = f" and {len(self.near) - 1:,} more" if self.near[1:] else ""
        return f"ties with {name}{more}, within the noise"

    @property
    def cautions(self) -> list[str]:
        """Reasons to doubt that the best is the best."""
        return [*self.doubts, self.tie_words] if self.near else self.doubts

    def _relative_errors(self) -> Floats:
        """Give the standard error at each place. A lone run borrows its system's usual scatter."""

        def ranked(name: str) -> Array:
            return np.asarray(self._points[name])[self.positions]

        systems, variances = pd.factorize(ranked("system"))[0], np.zeros(len(self.positions))
        with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
            for name in self._factors:
                scatter = ranked(f"{name}_sd").astype(float) / ranked(name)
                is_known = np.isfinite(scatter)
                for system in np.unique(systems[~is_known]):
                    known = scatter[is_known & (systems == system)]
                    scatter[~is_known & (systems == system)] = np.median(known) if len(known) else 0
                variances += scatter**2
        is_per_run = "run_id" in self._points
        return np.asarray(np.sqrt(variances / (1 if is_per_run else ranked("repeats"))))

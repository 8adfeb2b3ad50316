"""One campaign's runs of one workload, made comparable. Every answer starts from these."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import pandas as pd

from jouletrace.models import frames
from jouletrace.models.bounds import DEFAULT_SLA_US, Bound
from jouletrace.models.errors import UserError
from jouletrace.models.filters import Filters, column_named
from jouletrace.models.goals import Goal
from jouletrace.models.knobs import KNOB_PREFIX, is_knob, knobs_among, with_modes
from jouletrace.models.labels import count, listed, load_label, number
from jouletrace.models.metrics import CATALOGUE, SCOPE, latency_percentiles, metric
from jouletrace.models.quality import LONGER_THAN_THE_LOAD
from jouletrace.models.repeats import (
    CUT_SHORT_NOTE,
    TOLERANCE,
    Loop,
    has_simulated,
    loop_of,
    scaled_to_one_count,
    setting_numbers,
    usable,
    with_cut_short_marked,
)
from jouletrace.models.runs import BOOKKEEPING, EXCLUSION, RUN_FIELDS, own_name, setting_fields
from jouletrace.models.unlike import FOLDER, Unlike, find_unlike, folders_of

_NOT_METRICS = {"load", "repeat", *BOOKKEEPING, *(entry.name for entry in SCOPE)}
# Repeats whose rates differ by more than this factor were hardly offered one load.
_UNLIKE_RATES = 1.5
_NEVER_IDLE = 0.98
_UNEVEN_WORK = (
    "runs served different numbers of requests, so the least work may win; bound achieved_rps, or "
    "make energy_per_request_j the cost"
)


@dataclass(frozen=True, eq=False)
class Workload:
    """It holds all of the workload's runs, so that filters choose points but never move them.

    Requests share it: never change its frames.
    """

    campaign: str
    name: str
    loop: Loop
    # Whether the load is requests a second. Asking for the other loop does not change that.
    is_rate: bool
    # Those that did not fail, with `setting`, a number that repeats share, and `cut_short`.
    runs: pd.DataFrame
    # These have a `setting` too, which no usable run shares if every repeat failed.
    failed: pd.DataFrame

    @classmethod
    def of(
        cls,
        runs: pd.DataFrame,
        loop: Loop | None = None,
        knobs: Sequence[str] = (),
        sums: frames.Sums | None = None,
        is_marked: bool = True,
    ) -> "Workload":
        """Take a workload's runs from the catalog. `knobs` are columns to treat as knobs.

        `is_marked` says whether the catalog has marked the runs that may be cut short.
        """
        numbers = setting_numbers(runs, [name for name in knobs if name in runs])
        if not is_marked:
            runs = with_cut_short_marked(runs, numbers)
        if FOLDER in knobs and FOLDER not in runs:
            runs = runs.assign(**{FOLDER: folders_of(runs)})
        added = [name for name in knobs if name in runs and name not in setting_fields(runs)]
        # Our own fields have their uses, so they are copied where a user's column is moved.
        moved = [name for name in added if name not in RUN_FIELDS and name not in CATALOGUE]
        if added:
            runs = runs.assign(**{_as_knob(name, runs): runs[name] for name in added})
            runs = runs.drop(columns=moved)
            numbers = setting_numbers(runs)
        if taken := [name for name in BOOKKEEPING if name in runs]:
            runs = runs.rename(columns={name: own_name(name) for name in taken})
        is_cut_short = runs.notes.str.contains(CUT_SHORT_NOTE, regex=False, na=False)
        runs = runs.assign(setting=numbers, cut_short=is_cut_short)
        sound = prepared = usable(runs)
        natural = loop_of(sound)
        has_only_power = sound.energy_j.isna() & (sound.power_w > 0) & sound.time_s.notna()
        if has_only_power.any():
            energy_j = sound.energy_j.mask(has_only_power, sound.power_w * sound.time_s)
            prepared = sound.assign(energy_j=energy_j)
        if (loop or natural) == "closed":
            prepared = scaled_to_one_count(prepared)
        if prepared is not sound or sums:
            prepared = frames.with_derived(prepared, sums)
        campaign, name = runs.campaign.iloc[0], runs.workload.iloc[0]
        failed = runs[runs.status == "failed"]
        return cls(campaign, name, loop or natural, natural == "open", prepared, failed)

    @property
    def title(self) -> str:
        return f"{self.campaign} / {self.name}"

    @cached_property
    def failures(self) -> pd.DataFrame:
        """The failed runs that say what the machine would do, unlike those that were set aside."""
        return (
            self.failed[self.failed[EXCLUSION].isna()] if EXCLUSION in self.failed else self.failed
        )

    @property
    def is_simulated(self) -> bool:
        return has_simulated(self.runs) or has_simulated(self.failed)

    def load_label(self, load: float | None) -> str:
        return load_label(self.name, load, self.is_rate)

    @cached_property
    def metrics(self) -> list[str]:
        """What some run has measured. The user's own come first, where they are easy to find."""
        measured = set(frames.measured_columns(self.runs)) - _NOT_METRICS
        ordered = [*sorted(measured - CATALOGUE.keys()), *CATALOGUE]
        return [name for name in ordered if name in measured and not is_knob(name)]

    @cached_property
    def knobs(self) -> list[str]:
        """The knobs that some run says how it set."""
        return [
            name
            for name in knobs_among(self.runs.columns)
            if any(self.runs[column].count() for column in with_modes([name]))
        ]

    @cached_property
    def latencies(self) -> list[str]:
        """The latencies that some run has measured, the one to prefer first."""
        means = [name for name in self.metrics if name == "mean_us"]
        return [*latency_percentiles(self.metrics), *means]

    @cached_property
    def uneven_lengths(self) -> dict[float | None, str]:
        """For each load at which an open loop's runs differ in length, how they differ."""
        if self.loop != "open":
            return {}
        return {
            load: f"runs last from {number(shortest_s, 3)} to {number(longest_s, 3)} s"
            for load, (shortest_s, longest_s) in _uneven(self.runs.time_s, self.runs.load).items()
        }

    @cached_property
    def unlike(self) -> list[Unlike]:
        """The columns that look like settings, yet differ among some setting's repeats."""
        return find_unlike(self.runs)

    def unlike_among(self, filters: Filters) -> list[Unlike]:
        if self.unlike and filters:
            return find_unlike(frames.matching(self.runs, filters))
        return self.unlike

    @cached_property
    def _has_uneven_work(self) -> bool:
        """Whether runs did unequal work, with no load to hold them to and no count to scale by."""
        runs = self.runs
        if "achieved_rps" not in self.metrics or (self.is_rate and runs.load.notna().all()):
            return False
        served = (runs.achieved_rps * runs.time_s.fillna(1)).where(runs.requests.isna())
        return bool(_uneven(served, runs.load))

    @cached_property
    def has_uneven_counts(self) -> bool:
        """Whether an open loop's runs served unequal requests, with no load to hold them to."""
        requests = self.runs.requests
        if self.loop != "open" or self.runs.load.count() or requests.isna().any():
            return False
        return bool(requests.max() > (1 + TOLERANCE) * requests.min())

    @cached_property
    def _measurement_cautions(self) -> list[str]:
        """Doubts about the runs that hold whatever the goal."""
        runs, found = self.runs, []
        rates = runs.achieved_rps.where(runs.load.isna())
        if mixed := _uneven(rates, runs.setting, _UNLIKE_RATES):
            least, most = map(number, next(iter(mixed.values())))
            advice = " and have no load; import them with --names or a load column"
            if "sweep_key" in runs and runs.sweep_key.notna().all():
                advice = ", so other work may have disturbed them"
            found.append(
                f"runs averaged as repeats served from {least} to {most} requests/s{advice}"
            )
        if longer := int(runs.notes.str.contains(LONGER_THAN_THE_LOAD, regex=False).sum()):
            found.append(f"in {count(longer, 'run')} the meter ran longer than the load")
        return found

    def sla_us(self, sla: Sequence[Bound], asked_us: float | None) -> float:
        """Give the bound on p99. If no bound of any kind is asked for, it is the study's 500 µs."""
        if asked_us is not None:
            return asked_us
        has_default = not sla and (self.is_rate or "p99_us" in self.metrics)
        return DEFAULT_SLA_US if has_default else math.inf

    def goal(
        self,
        cost: str | None = None,
        sla: Sequence[Bound] = (),
        sla_us: float | None = None,
        filters: Filters | None = None,
    ) -> Goal:
        """Settle what was asked against what was measured. `sla_us` is infinite for no bound."""
        asked = [replace(bound, metric=self._named(bound.metric)) for bound in sla]
        if math.isfinite(sla_us := self.sla_us(sla, sla_us)):
            asked.insert(0, Bound("p99_us", sla_us))
        bounds = tuple(dict.fromkeys(bound for bound in asked if bound.metric in self.metrics))
        untested = tuple(bound for bound in asked if bound not in bounds)
        cautions = [unlike.caution for unlike in self.unlike_among(filters or Filters())]
        cautions += [*self._measurement_cautions, *map(self._untested_words, untested)]
        chosen, reason = (self._named(cost), None) if cost else self.default_cost
        if chosen not in self.metrics:
            raise UserError(self._no_cost_words(chosen))
        if reason:
            cautions.append(reason)
        if chosen == "cpu_busy_s" and self.runs.busy_fraction.median() > _NEVER_IDLE:
            cautions.append("the cores were hardly ever idle, so busy time only follows run time")
        if metric(chosen).better == "higher":
            cautions.append(f"the least {metric(chosen).noun} wins here, though more is better")
        if self.uneven_lengths and (metric(chosen).extensive or chosen == "edp_js"):
            lengths = next(iter(self.uneven_lengths.values()))
            cautions.append(f"{lengths}, so their {metric(chosen).noun} is not comparable")
        is_raw = metric(chosen).extensive or metric(chosen).unit == "W"
        if is_raw and self._has_uneven_work and all(b.metric != "achieved_rps" for b in bounds):
            cautions.append(_UNEVEN_WORK)
        performance = self._performance(chosen, bounds)
        return Goal(chosen, bounds, performance, self.is_rate, tuple(cautions), untested)

    def metric_named(self, name: str) -> str | None:
        return column_named(own_name(name) if name in BOOKKEEPING else name, self.metrics)

    def _named(self, name: str) -> str:
        return self.metric_named(name) or name

    @cached_property
    def default_cost(self) -> tuple[str, str | None]:
        """The cost, and why it is not energy if it is not."""
        runs = self.runs
        if "energy_j" in self.metrics:
            if self.uneven_lengths:
                lengths = next(iter(self.uneven_lengths.values()))
                return "power_w", f"{lengths}, so power stands in for energy"
            if self.has_uneven_counts:
                reason = "runs served different numbers of requests, so energy is per request"
                return "energy_per_request_j", reason
            if runs.power_w.count() > runs.energy_j.count():
                return "power_w", "some runs have no energy, so power stands in for it"
            return "energy_j", None
        units = ["W", "J"] if self.uneven_lengths else ["J", "W"]
        own = [name for unit in units for name in self.metrics if metric(name).unit == unit]
        own = [name for name in own if name not in CATALOGUE]
        for name in ("power_w", *own, "cpu_busy_s"):
            if name in self.metrics:
                words = f"no energy was measured, so {metric(name).noun} stands in for it"
                if others := [other for other in own if not runs[other].equals(runs[name])]:
                    words += f" (the cost can also be {listed(others, 'or')})"
                return name, words
        return "energy_j", None

    def _no_cost_words(self, name: str) -> str:
        if not len(self.runs):
            return f"Every run of {self.title} failed. The Runs page says why."
        likely = sorted(self.metrics, key=lambda name: metric(name).unit not in ("J", "W"))
        offer = f"The cost can be {', '.join(likely[:12])}." if likely else ""
        return f"No run of {self.title} has {metric(name).noun}. {offer}".rstrip()

    def _untested_words(self, bound: Bound) -> str:
        words = f"no run has a {metric(bound.metric).short_noun}, so {bound.words} was not tested"
        if latency_percentiles([bound.metric]) and self.latencies:
            words += f"; a bound can be set on {listed(self.latencies[:3], 'or')}"
        return words

    def _performance(self, cost: str, bounds: Sequence[Bound]) -> str | None:
        bounded = [bound.metric for bound in bounds]
        if self.loop == "closed":
            names = ["time_s"]
        else:
            names = [*(name for name in bounded if name in self.latencies), *self.latencies]
        if names[:1] == [cost]:
            # When speed is the cost, it trades against whatever is bounded, else energy.
            names = [*bounded, self.default_cost[0]]
        return next((n for n in (*names, *bounded) if n in self.metrics and n != cost), None)


def _uneven(
    values: pd.Series, groups: pd.Series, factor: float = 1 + TOLERANCE
) -> dict[float | None, tuple[float, float]]:
    """Give the least and the most of each group in which they are over this factor apart."""
    if not values.max() > factor * values.min():
        return {}
    spans = values.groupby(groups, dropna=False).agg(["min", "max"])
    return {
        None if pd.isna(group) else group: (least, most)
        for group, least, most in spans.itertuples()
        if most > factor * least
    }


def _as_knob(name: str, runs: pd.DataFrame) -> str:
    """Name a column as importing it with --knob would have, unless that name is taken."""
    renamed = KNOB_PREFIX + name
    return KNOB_PREFIX + own_name(name) if renamed in runs else renamed


def workloads_in(runs: pd.DataFrame) -> list[Workload]:
    return [Workload.of(own) for _, own in runs.groupby(["campaign", "workload"], sort=True)]

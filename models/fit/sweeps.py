"""Sweeps: runs of one system at one load that differ only in their delay and their frequency."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import pandas as pd

from jouletrace.models.filters import Filters, column_named
from jouletrace.models.frames import matching
from jouletrace.models.goals import Goal
from jouletrace.models.knobs import KNOBS, MODE_OF, own_knobs
from jouletrace.models.labels import knob_label, own_knob_labels, plain
from jouletrace.models.metrics import metric
from jouletrace.models.repeats import has_simulated, is_suspect
from jouletrace.models.runs import UNSPECIFIED, is_missing
from jouletrace.models.workloads import Workload

# The knobs in the model's equations. A sweep holds every other knob fixed.
SWEPT = ("itr_us", "dvfs_ghz")
HELD = tuple(entry for entry in KNOBS if entry.name not in SWEPT)
SWEEP_FIELDS = ("campaign", "workload", "load", "system", *(c for k in HELD for c in k.columns))
# In a link, the value of a load or a knob that the runs do not give.
NONE = "none"


@dataclass(frozen=True, eq=False)
class Rivals:
    """The runs of one system at one load, wherever they hold the other knobs."""

    runs: pd.DataFrame
    goal: Goal

    @cached_property
    def settings(self) -> pd.DataFrame:
        return self.goal.settings(self.runs, spread=["energy_j"])


@dataclass(frozen=True, eq=False)
class Sweep:
    # SWEEP_FIELDS, `itr_mode` (fixed or poll), and the user's own knobs; None where there is none.
    keys: dict[str, Any]
    runs: pd.DataFrame
    workload: Workload
    goal: Goal
    # They include its own runs, and may include a setting that beats them all.
    rivals: Rivals

    @property
    def is_polling(self) -> bool:
        return bool(self.keys["itr_mode"] == "poll")

    @property
    def is_simulated(self) -> bool:
        return has_simulated(self.runs)

    @property
    def title(self) -> str:
        """Its workload, load and system, and the value at which each other knob is held."""
        keys = self.keys
        workload, system = (
            "" if keys[n] == UNSPECIFIED else keys[n] for n in ("workload", "system")
        )
        load = f"{workload} {self.workload.load_label(keys['load'])}".strip()
        held = (knob_label(entry.name, keys) for entry in HELD)
        return " · ".join(filter(None, [load, system, *held, *own_knob_labels(keys)])) or "All runs"

    @property
    def setting_count(self) -> int:
        return int(self.runs.setting.nunique())

    @cached_property
    def settings(self) -> pd.DataFrame:
        """The judged means of its rivals. `in_sweep` marks the sweep's own settings."""
        settings = self.rivals.settings
        return settings.assign(in_sweep=settings.setting.isin(self.runs.setting))

    def narrowed(self, filters: Filters) -> "Sweep":
        if not filters:
            return self
        rivals = Rivals(matching(self.rivals.runs, filters), self.goal)
        return replace(self, runs=matching(self.runs, filters), rivals=rivals)

    def unfiltered(self) -> "Sweep":
        """Take all of the workload's runs that have this sweep's keys."""
        runs = self.workload.runs
        is_own = is_swept(runs)
        for name, value in self.keys.items():
            is_own &= runs[name].isna() if value is None else runs[name] == value
        return replace(self, runs=runs[is_own])

    def labelled(self, model: str, rows: pd.DataFrame) -> pd.DataFrame:
        """Put the sweep's keys and the model before each row, and the runs' origin after it."""
        keys = pd.DataFrame({**self.keys, "model": model}, index=rows.index)
        origin = "simulated" if self.is_simulated else min(self.runs.origin)
        return pd.concat([keys, rows], axis=1).assign(origin=origin)


def link_values(keys: Mapping[str, Any]) -> dict[str, str | float]:
    """Give the Model page's parameters that choose the sweep of these keys, or of this run."""

    def value(*columns: str) -> str | float:
        return next((keys[name] for name in columns if not is_missing(keys[name])), NONE)

    variant = ",".join([str(keys["itr_mode"]), *own_knob_labels(keys, ":")])
    held = {entry.name: value(*entry.columns[::-1]) for entry in HELD}
    return {"load": value("load"), "system": keys["system"], "variant": variant, **held}


def link_parameters(keys: Mapping[str, Any]) -> dict[str, list[str]]:
    return {name: [plain(value)] for name, value in link_values(keys).items()}


def is_swept(runs: Any) -> Any:
    """Test whether a run, or each of a frame's, has a fixed frequency and a fixed delay or none."""
    return pd.notna(runs["dvfs_ghz"]) & (pd.notna(runs["itr_us"]) | (runs["itr_mode"] == "poll"))


def energy_metric(workload: Workload, goal: Goal) -> str | None:
    """Choose the energy or power to fit: the cost if it is one, or else one that is bounded."""
    if goal.cost == "edp_js" and workload.loop == "open":
        return goal.cost
    names = (goal.cost, *(bound.metric for bound in goal.bounds), workload.default_cost[0])
    return next((n for n in names if metric(n).unit in ("J", "W") and n in workload.metrics), None)


def is_held(name: str, runs: pd.DataFrame) -> bool:
    """Test whether a filter's column is one of the knobs that a sweep holds fixed."""
    return column_named(name, runs.columns) in {*(k.name for k in HELD), *own_knobs(runs.columns)}


def find_sweeps(
    workload: Workload, goal: Goal, filters: Filters, hide_suspect: bool = False
) -> list[Sweep]:
    """List the sweeps that have an energy or a power to fit, in the order of their keys."""
    if not (energy := energy_metric(workload, goal)):
        return []
    held = [name for name in filters.active() if is_held(name, workload.runs)]
    candidates = matching(workload.runs, filters.without(*held))
    if hide_suspect:
        candidates = candidates[~is_suspect(candidates)]
    runs = matching(candidates, filters.only(*held))
    panels = candidates.groupby(["load", "system"], dropna=False).ngroup()
    rivals = {number: Rivals(own, goal) for number, own in candidates.groupby(panels)}
    names, found = [*SWEEP_FIELDS, "itr_mode", *own_knobs(runs.columns)], []
    for values, own in runs[is_swept(runs)].groupby(names, dropna=False, sort=True):
        if own[energy].notna().any():
            keys = {n: None if is_missing(v) else v for n, v in zip(names, values, strict=True)}
            found.append(Sweep(keys, own, workload, goal, rivals[panels[own.index[0]]]))
    return found


def at_highest_limits(sweeps: Sequence[Sweep], chosen: Iterable[str] = ()) -> list[Sweep]:
    """Keep the sweeps in which each limit, such as the power cap, throttles least.

    `chosen` names the knobs whose values the user chose, which are left alone.
    """
    for name in (entry.name for entry in HELD if entry.is_limit and entry.name not in chosen):
        rising = sorted(sweeps, key=lambda sweep: sweep.keys[name] or 0)
        highest = {tuple((sweep.keys | {name: None}).values()): sweep for sweep in rising}
        kept = set(highest.values())
        sweeps = [sweep for sweep in sweeps if sweep in kept]
    return list(sweeps)


def why_no_sweep(workload: Workload, goal: Goal, filters: Filters) -> str:
    """Say what runs that form no sweep lack, and what to do about it."""
    if not len(runs := matching(workload.runs, filters)):
        return "No usable run passes the filters."
    for name in SWEPT:
        if runs[MODE_OF[name]].isna().all():
            return (
                f"These runs have no {name}. If it was held at one value, import them with a "
                "column that gives it."
            )
    if not len(runs := runs[is_swept(runs)]):
        return "Adaptive and governor runs stay out: measure at fixed settings, or with polling."
    if not (energy := energy_metric(workload, goal)):
        return "These runs have no energy and no power."
    if runs[energy].isna().all():
        return f"These runs have no {metric(energy).noun}."
    return "Every run at a fixed setting is suspect, and suspect runs are hidden."

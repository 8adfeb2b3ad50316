"""One Bayesian search on the live machine, at one load. Its runs are judged as Fronts would."""

import math
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from jouletrace.collector.sweeps.bench import Bench
from jouletrace.collector.sweeps.progress import showing_progress
from jouletrace.collector.sweeps.spec import Tuning
from jouletrace.collector.sweeps.sweep_file import BASELINE, SweepFile, levels_of
from jouletrace.collector.sweeps.trials import TrialSpec, result_words
from jouletrace.loaders.progress import Say
from jouletrace.loaders.store.catalog import Catalog
from jouletrace.loaders.store.store import Store
from jouletrace.models.errors import UserError
from jouletrace.models.goals import Goal, Ranking
from jouletrace.models.labels import count, listed, quantity
from jouletrace.models.metrics import SUM_SIGN, checked_sum, metric
from jouletrace.models.repeats import Loop
from jouletrace.models.runs import Run
from jouletrace.models.tuner.answers import requirement_words
from jouletrace.models.tuner.options import PriorName, SearchOptions, tuning_goal, tuning_sla_us
from jouletrace.models.tuner.search import Tuner
from jouletrace.models.tuner.space import Setting, Space
from jouletrace.models.workloads import Workload

_BUSY_DELAY_PRODUCT = "CPU busy time × time"


@dataclass(frozen=True)
class Request:
    """The file's [tune] table with the flags applied, and the flags that it has no key for."""

    tuning: Tuning
    seed: int
    penalty: bool = False
    prior: PriorName = "model"


@dataclass(frozen=True)
class Searched:
    """A system's knobs, split into those to search and those that hold throughout."""

    system: str
    space: Space
    held: Setting

    @classmethod
    def of(cls, file: SweepFile, name: str | None) -> "Searched":
        if name and name not in file.systems:
            raise UserError(f"{file.path} has no system {name!r}, only {', '.join(file.systems)}.")
        names = [name] if name else _systems_to_tune(file)
        if len(names) > 1:
            raise file.error(("systems",), f"choose one of {', '.join(names)} with --system.")
        knobs = levels_of(file.systems[names[0]]) if names else {}
        if not (free := {knob: levels for knob, levels in knobs.items() if len(levels) > 1}):
            raise file.error(("systems",), "to tune, give some knob two or more values.")
        held = {knob: levels[0] for knob, levels in knobs.items() if knob not in free}
        return cls(names[0], Space(free), held)

    def trial(self, setting: Setting, load: float | None, repeat: int = 0) -> TrialSpec:
        return TrialSpec(self.system, load, self.held | setting, repeat)


def _systems_to_tune(file: SweepFile) -> list[str]:
    """List those with several numbers for a knob, else those with several values of any kind."""
    for kind in (float, object):
        names = [
            name
            for name in file.spec.systems
            for knobs in [levels_of(file.systems[name]).values()]
            if any(sum(isinstance(level, kind) for level in levels) > 1 for levels in knobs)
        ]
        if names:
            return [name for name in names if name != BASELINE] or names
    return []


@dataclass(frozen=True)
class Outcome:
    # The stored runs, with `trial`, `meets_sla` and `is_best`.
    rows: pd.DataFrame
    # None if every trial failed.
    goal: Goal | None = None
    # None unless some setting can win.
    best: TrialSpec | None = None
    loop: Loop | None = None


class Trials:
    """The trials so far. The first that works shows the loop, unless later ones show it closed."""

    def __init__(self, store: Store, tuning: Tuning) -> None:
        self.settings: list[Setting] = []
        self.run_ids: list[str] = []
        self.stored = pd.DataFrame()
        self.judged: tuple[Workload, Goal] | None = None
        self._store, self._tuning = store, tuning

    def add(self, setting: Setting, run: Run) -> None:
        self.settings.append(setting)
        self.run_ids.append(run["run_id"])

    def judge(self) -> None:
        """Read the runs back from the store, and settle their loop and their goal."""
        catalog, tuning = Catalog(self._store), self._tuning
        self.stored = catalog.in_order(self.run_ids)
        if (self.stored.status == "failed").all():
            return
        columns = catalog.columns()
        named = [tuning.cost or "", *(bound.metric for bound in tuning.sla)]
        sums = {n: checked_sum(n, columns) for n in named if SUM_SIGN in n and n not in columns}
        loop = self.judged[0].loop if self.judged else tuning.loop
        workload = Workload.of(self.stored, loop, sums=catalog.sums | sums)
        if tuning.loop:
            workload = replace(workload, is_rate=tuning.loop == "open")
        elif workload.has_uneven_counts:
            # One run could not show that the pace follows the setting.
            workload = Workload.of(self.stored, "closed", sums=catalog.sums | sums)
        self.judged = _with_goal(workload, tuning)

    def tuner(self, space: Space, request: Request) -> Tuner:
        """Make a tuner afresh, since a new run can change how the earlier ones are scaled."""
        # Live results are noisy, so a setting may be measured again. But where the trials are
        # enough for every setting, each gets one first.
        noisy = not len(self.settings) < space.size <= request.tuning.trials
        options = SearchOptions(
            request.tuning.trials, request.seed, noisy, request.prior, request.penalty
        )
        goal, results = Goal(), {}
        loop: Loop = "open"
        if self.judged:
            workload, goal = self.judged
            loop, results = workload.loop, workload.runs.set_index("run_id").to_dict("index")
        tuner = Tuner(space, goal, loop, options)
        for setting, run_id in zip(self.settings, self.run_ids, strict=True):
            tuner.tell(setting, results.get(run_id))
        return tuner

    def rows(self, best_setting: int | None = None) -> pd.DataFrame:
        meets_sla = pd.Series(pd.NA, self.stored.index, dtype="boolean")
        is_best = pd.Series(False, self.stored.index)
        if self.judged:
            workload, goal = self.judged
            runs = workload.runs
            if goal.bounds:
                meets_sla[runs.index] = goal.meets_bounds(runs) & goal.served_load(runs)
            is_best[runs.index] = runs.setting == best_setting
        rows = self.stored.drop(columns=["trial", "meets_sla", "is_best"], errors="ignore")
        rows.insert(0, "trial", np.arange(1, len(rows) + 1))
        return rows.assign(meets_sla=meets_sla, is_best=is_best)


def _with_goal(workload: Workload, tuning: Tuning) -> tuple[Workload, Goal]:
    objective, cost, runs = tuning.objective, tuning.cost, workload.runs
    sla_us = tuning_sla_us(workload, cost, tuning.sla, tuning.sla_us)
    wants_edp = objective == "edp" or not (objective or cost or workload.loop == "open")
    if wants_edp and workload.default_cost[0] == "cpu_busy_s":
        runs = runs.assign(**{_BUSY_DELAY_PRODUCT: runs.cpu_busy_s * runs.time_s})
        workload, objective, cost = replace(workload, runs=runs), None, _BUSY_DELAY_PRODUCT
    goal = tuning_goal(workload, objective, cost, tuning.sla, sla_us)
    if cost == _BUSY_DELAY_PRODUCT:
        goal = replace(goal, cautions=(*goal.cautions, str(workload.default_cost[1])))
    # A setting may be put in force, so a bound that was asked for must not go untested.
    if goal.untested and (tuning.sla or math.isfinite(tuning.sla_us or math.inf)):
        names = listed([metric(bound.metric).short_noun for bound in goal.untested], "or")
        raise UserError(f"The workload reports no {names}, so there can be no target for it.")
    return workload, goal


def search(
    bench: Bench, store: Store, searched: Searched, load: float | None, request: Request, say: Say
) -> Outcome:
    trials, most, aim = Trials(store, request.tuning), request.tuning.trials, ""
    about = bench.campaign, bench.file.spec, request.tuning
    with showing_progress(store, "tune", *about, to_run=most) as progress:
        while len(trials.settings) < most and (
            setting := trials.tuner(searched.space, request).ask()
        ):
            trial = searched.trial(setting, load, trials.settings.count(setting))
            if not trials.settings:
                bench.warm_up(trial, say)
                progress.begin_trials()
            run = bench.measure(trial, {})
            trials.add(setting, run)
            trials.judge()
            progress.add(run)
            if trials.judged and aim != (aim := _aim_words(trials.judged[1])):
                say(aim)
            say(f"[{len(trials.settings)}/{most}] {trial.words}: {result_words(run)}")
    made = count(len(trials.settings), "trial")
    if not trials.judged:
        say(f"None of {made} gave a result.")
        return Outcome(trials.rows())
    workload, goal = trials.judged
    settings = goal.settings(workload.runs)
    ranking = Ranking(settings, goal, np.flatnonzero(settings[goal.cost].notna()))
    best = ranking.best
    setting = trials.settings[trials.run_ids.index(best["example_run_id"])]
    chosen = searched.trial(setting, load, trials.settings.count(setting))
    if not best["can_win"]:
        lack = requirement_words(goal, best, settings.within_sla.any())
        nearest = f"The nearest is {chosen.words}, which {goal.miss_words(best)}."
        say(f"No setting tried {lack}. {nearest}")
        return Outcome(trials.rows(), goal)
    results = ", ".join(
        f"{metric(name).short_noun} {quantity(best[name], metric(name).unit)}"
        for name in goal.metrics
    )
    cautions = f" ({'; '.join(ranking.cautions)})" if ranking.cautions else ""
    say(f"Best of {made}: {chosen.words}: {results}{cautions}")
    return Outcome(trials.rows(best["setting"]), goal, chosen, workload.loop)


def _aim_words(goal: Goal) -> str:
    cautions = f" Caution: {'; '.join(goal.cautions)}." if goal.cautions else ""
    return f"Searching for the {goal.words}.{cautions}"

"""Run the tuner against a stored sweep. It sees only the settings that it asks for."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from jouletrace.models.arrays import Floats
from jouletrace.models.goals import Ranking
from jouletrace.models.knobs import KNOB_FIELDS, own_knobs, with_modes
from jouletrace.models.runs import Run
from jouletrace.models.tuner.landscape import NOTHING_FOUND_PCT, Landscape
from jouletrace.models.tuner.options import SearchOptions, objective_costs
from jouletrace.models.tuner.search import Tuner

# Rows have these columns whether or not they vary or were measured.
_USUAL_KNOBS = ("itr_us", "dvfs_ghz")
_USUAL_RESULTS = ("time_s", "p99_us", "energy_j", "edp_js")
_SWEEP = ("campaign", "workload", "load", "system", "power_cap_w", "itr_mode")


@dataclass(frozen=True)
class Step:
    """Settings are positions in the landscape."""

    tried: int
    # The setting's means, or one of its runs.
    results: Run
    # The best of the trials so far, or None while none of them can win.
    chosen: int | None


@dataclass(frozen=True)
class Replay:
    landscape: Landscape
    options: SearchOptions
    # Fewer than were asked for, if the settings ran out.
    steps: tuple[Step, ...]

    def excess_pct(self) -> Floats:
        """Give the true excess of each step's choice: null if there is none, or it cannot win."""
        known = self.landscape.settings.excess_pct.to_numpy()
        return np.array([np.nan if s.chosen is None else known[s.chosen] for s in self.steps])

    def scores_pct(self) -> Floats:
        """Give the excess after every trial asked for, in a form that can be averaged."""
        scores = np.nan_to_num(self.excess_pct(), nan=NOTHING_FOUND_PCT)
        return np.pad(scores, (0, self.options.trials - len(scores)), mode="edge")

    @cached_property
    def trials(self) -> pd.DataFrame:
        """What each trial read, judged by the goal. One that failed read nothing."""
        goal = self.landscape.goal
        names = list(dict.fromkeys([*_USUAL_RESULTS, *goal.metrics, "achieved_rps"]))
        about = [*_SWEEP, *KNOB_FIELDS, *own_knobs(self.landscape.settings), "origin", "status"]
        read = pd.DataFrame([step.results for step in self.steps])
        results = read.reindex(columns=names).astype(float).mask(read.status == "failed", axis=0)
        return goal.judged(pd.concat([read[list(dict.fromkeys(about))], results], axis=1))

    def rows(self) -> pd.DataFrame:
        """List the trials, for commands and exports."""
        landscape, trials, goal = self.landscape, self.trials, self.landscape.goal
        chosen = landscape.settings.reindex([step.chosen for step in self.steps])
        best = {f"best_{name}": chosen[name].array for name in _knob_columns(landscape)}
        p99_limits = [b.limit for b in goal.bounds if b.metric == "p99_us" and b.is_upper]
        table = trials.assign(
            **best,
            trial=np.arange(1, len(trials) + 1),
            meets_sla=goal.known_within_sla(trials) if goal.bounds else None,
            excess_pct=self.excess_pct(),
            random_excess_pct=landscape.random_excess_pct(len(trials)),
            sla_us=min(p99_limits, default=np.nan),
            seed=self.options.seed,
        )
        first = ["trial", *_USUAL_KNOBS, *_USUAL_RESULTS, "meets_sla"]
        first += [*(f"best_{name}" for name in _USUAL_KNOBS), "excess_pct", "random_excess_pct"]
        first += [*_SWEEP, *own_knobs(trials), "objective", "sla_us", "seed", "origin"]
        return _arranged(landscape, table, [*first, *best])


def setting_rows(landscape: Landscape) -> pd.DataFrame:
    """List every setting that a replay could try, for exports."""
    settings = landscape.settings
    first = [*_USUAL_KNOBS, *_USUAL_RESULTS, "repeats", "meets_sla", "excess_pct", "origin"]
    first += [*_SWEEP, *own_knobs(settings), "objective"]
    meets_sla = landscape.goal.known_within_sla(settings)
    return _arranged(landscape, settings.assign(meets_sla=meets_sla), first)


def _knob_columns(landscape: Landscape) -> list[str]:
    return with_modes([*_USUAL_KNOBS, *landscape.knobs])


def _arranged(landscape: Landscape, table: pd.DataFrame, first: list[str]) -> pd.DataFrame:
    """Put the columns in order, with the goal and how it judged each row at the end."""
    goal = landscape.goal
    objectives = {cost: name for name, cost in objective_costs(landscape.workload).items()}
    is_known = table.achieved_rps.notna() & table.load.notna() & goal.is_rate
    table = table.assign(
        meets_sla=table.meets_sla.astype("boolean"),
        objective=objectives.get(goal.cost, goal.cost),
        cost_metric=goal.cost,
        served_load=table.served_load.astype("boolean").where(is_known),
    )
    last = [*KNOB_FIELDS, "cost_metric", *goal.metrics, "achieved_rps"]
    return table[list(dict.fromkeys([*first, *last, "served_load", "can_win", "status"]))]


def replay(landscape: Landscape, options: SearchOptions) -> Replay:
    tuner = Tuner(landscape.space, landscape.goal, landscape.workload.loop, options)
    repeat_picker = np.random.default_rng([options.seed, 2])
    steps: list[Step] = []
    drawn: list[pd.DataFrame] = []
    while len(steps) < options.trials and (setting := tuner.ask()):
        tried = landscape.position(setting)
        if options.noisy:
            drawn.append(landscape.repeats(tried).sample(random_state=repeat_picker))
            results, chosen = dict(drawn[-1].iloc[0]), _best_of_runs(landscape, drawn)
        else:
            results = landscape.points[tried]
            chosen = _best_of_settings(landscape, [*(step.tried for step in steps), tried])
        tuner.tell(setting, results)
        steps.append(Step(tried, results, chosen))
    return Replay(landscape, options, tuple(steps))


def _best_of_settings(landscape: Landscape, tried: list[int]) -> int | None:
    ranked = landscape.ranking.positions
    first = ranked[np.isin(ranked, tried)][:1].tolist()
    return first[0] if first and landscape.points[first[0]]["can_win"] else None


def _best_of_runs(landscape: Landscape, drawn: list[pd.DataFrame]) -> int | None:
    """Judge the runs drawn so far as if they were all that the store held."""
    worked = [run for run in drawn if run.status.iloc[0] != "failed"]
    goal = landscape.goal
    best = Ranking(goal.settings(pd.concat(worked)), goal).best if worked else {"can_win": False}
    if not best["can_win"]:
        return None
    return int(np.flatnonzero(landscape.settings.setting == best["setting"])[0])

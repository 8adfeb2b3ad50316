"""The tuner's excess over the best setting, beside random search and Optuna's TPE.

docs/tuner.md gives the protocol. The study's files are read from JOULETRACE_STUDY_DATA.
"""

import time
from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path

import numpy as np
import optuna

from benchmarks.measure import report
from benchmarks.study import runs_of, study_folder
from jouletrace.loaders.importing.demo import build_demo
from jouletrace.loaders.importing.importer import import_paths
from jouletrace.models.arrays import Floats
from jouletrace.models.filters import Filters
from jouletrace.models.sweeps import Sweep, find_sweeps
from jouletrace.models.tuner.goal import Goal
from jouletrace.models.tuner.landscape import NOTHING_FOUND_PCT, Landscape, goal_for
from jouletrace.models.tuner.replay import Plan, replay
from jouletrace.models.tuner.search import Tuner
from jouletrace.models.tuner.space import Space
from jouletrace.models.workloads import workloads_in

SEEDS, OTHER_SEEDS, FEWER_SEEDS = range(10), range(10, 20), range(5)
SLAS_US, OTHER_SLAS_US = (200, 500), (150, 300, 400)
LARGE, SMALL = 60, 15  # The fewest settings in a sweep of each kind.
TRIALS, TARGET_PCT = 12, 1.0
# Optuna's default of 10 would leave it two guided trials.
_TPE_RANDOM_TRIALS = 4

# The excess in percent after each trial.
Search = Callable[[Landscape, Plan], Floats]


def tuner(case: Landscape, plan: Plan) -> Floats:
    return replay(case, plan).scores_pct()


def without_model(case: Landscape, plan: Plan) -> Floats:
    return tuner(case, replace(plan, prior="quadratic"))


def with_penalty(case: Landscape, plan: Plan) -> Floats:
    return tuner(replace(case, goal=replace(case.goal, penalty=True)), plan)


def one_repeat_a_trial(case: Landscape, plan: Plan) -> Floats:
    return tuner(case, replace(plan, noisy=True))


def random_search(case: Landscape, plan: Plan) -> Floats:
    return case.random_excess_pct(plan.trials)


def tpe(case: Landscape, plan: Plan) -> Floats:
    """A suggestion goes to the nearest stored setting not yet tried, so no trial is wasted."""
    space = case.space
    levels = dict(zip(space.knobs, space.levels, strict=True))
    ranks = np.column_stack([np.searchsorted(v, case.settings[k]) for k, v in levels.items()])
    axes = {k: optuna.distributions.IntDistribution(0, len(v) - 1) for k, v in levels.items()}
    sampler = optuna.samplers.TPESampler(seed=plan.seed, n_startup_trials=_TPE_RANDOM_TRIALS)
    study = optuna.create_study(sampler=sampler)
    tried: list[int] = []
    for _ in range(plan.trials):
        trial = study.ask(dict(axes))
        distances = ((ranks - [trial.params[knob] for knob in levels]) ** 2.0).sum(axis=1)
        distances[tried] = np.inf
        tried.append(int(distances.argmin()))
        study.tell(trial, float(case.goal.penalised_cost(case.measure(tried[-1]))))
    excess_pct = np.fmin.accumulate(case.settings.excess_pct.to_numpy()[tried])
    return np.nan_to_num(excess_pct, nan=NOTHING_FOUND_PCT)


RIVALS: dict[str, Search] = {"tuner": tuner, "Optuna TPE": tpe, "random search": random_search}
VARIANTS: dict[str, Search] = {
    "tuner, quadratic prior": without_model,
    "tuner, the paper's penalty": with_penalty,
    "tuner, one repeat a trial": one_repeat_a_trial,
}


def cases_of(sweeps: Iterable[Sweep], slas_us: Iterable[float] = SLAS_US) -> list[Landscape]:
    """An open loop counts once per SLA that some setting meets; a closed loop counts once."""
    cases = [
        Landscape.of(sweep, goal_for(sweep, sla_us=sla_us))
        for sweep in sweeps
        for sla_us in (slas_us if sweep.loop == "open" else [None])
    ]
    return [case for case in cases if case.true_best is not None]


def compare(
    title: str,
    cases: list[Landscape],
    searches: dict[str, Search] = RIVALS,
    seeds: range = FEWER_SEEDS,
    after: tuple[int, ...] = (TRIALS,),
) -> None:
    print(f"\n{title}: {len(cases)} cases × {len(seeds)} seeds")
    plans = [Plan(max(after), seed) for seed in seeds]
    for name, search in searches.items():
        by_case = np.array([np.mean([search(case, p) for p in plans], axis=0) for case in cases])
        for trials in after:
            target = TARGET_PCT if search is tuner and trials == TRIALS else None
            excess_pct = by_case[:, trials - 1].mean()
            report(f"  {name}, excess after {trials} trials", excess_pct, "%", at_most=target)
        if search is tuner:
            worst = by_case[:, TRIALS - 1].argmax()
            report(f"    worst: {cases[worst].sweep.title}", by_case[worst, TRIALS - 1], "%")


def _sized(sweeps: list[Sweep], least: int, below: float = np.inf) -> list[Sweep]:
    return [sweep for sweep in sweeps if least <= sweep.setting_count < below]


def _study(folder: Path) -> None:
    runs = runs_of(lambda store: import_paths(store, [folder / "paper"]))
    top = find_sweeps(workloads_in(runs), Filters(power_cap_w=(135,)))
    capped = find_sweeps(workloads_in(runs), Filters(power_cap_w=(55, 75, 95)))
    large = _sized(top, LARGE)
    compare("Large sweeps at 135 W", cases_of(large), RIVALS, SEEDS, after=(4, 8, 12, 20))
    compare("The same, other options", cases_of(large), VARIANTS, SEEDS, after=(4, 8, 12))
    compare("The same, other seeds", cases_of(large), {"tuner": tuner}, OTHER_SEEDS)
    open_loops = [sweep for sweep in large if sweep.loop == "open"]
    compare("Their open loops, other SLAs", cases_of(open_loops, OTHER_SLAS_US))
    compare("Unseen: large sweeps at lower caps", cases_of(_sized(capped, LARGE)))
    compare("Unseen: small sweeps at 135 W", cases_of(_sized(top, SMALL, LARGE)))
    if (folder / "earlier").is_dir():
        runs = runs_of(lambda store: import_paths(store, [folder / "earlier"]))
        compare(
            "Unseen: earlier campaigns",
            cases_of(_sized(find_sweeps(workloads_in(runs), Filters()), LARGE)),
        )


def _formula(itr_us: Floats | float, dvfs_ghz: Floats | float) -> dict[str, Floats | float]:
    """A made-up server that saturates at low frequencies. It is not of the prior's form."""
    p99_us = 40 + 1.1 * itr_us + 60 * np.exp(6 * (1.9 - dvfs_ghz) - itr_us / 400)
    energy_j = 700 + 130 * dvfs_ghz**2 * (1 + 0.4 * np.exp(-itr_us / 150))
    return {"p99_us": p99_us, "energy_j": energy_j}


def _huge_space() -> None:
    space = Space.grid(itr_us=np.arange(0, 1024, 2), dvfs_ghz=np.linspace(1.2, 2.9, 4096))
    goal = Goal("energy", "open", 500)
    everywhere = _formula(*np.meshgrid(*space.levels))
    lowest_j = goal.cost(everywhere)[goal.meets_sla(everywhere)].min()
    excess_pct: dict[int, list[float]] = {TRIALS: [], 30: []}
    ask_ms = []
    for seed in FEWER_SEEDS:
        search = Tuner(space, goal, seed=seed)
        for trials in range(1, max(excess_pct) + 1):
            started_s = time.process_time()
            setting = search.ask()
            ask_ms.append(1e3 * (time.process_time() - started_s))
            assert setting
            search.tell(setting, _formula(**setting))
            if trials in excess_pct and (best := search.best()):
                found_pct = 100 * (goal.cost(best.results) / lowest_j - 1)
                excess_pct[trials].append(found_pct if best.meets_sla else NOTHING_FOUND_PCT)
    print(f"\nSimulated by a formula: {space.size:,} settings × {len(FEWER_SEEDS)} seeds")
    for trials, values in excess_pct.items():
        report(f"  tuner, excess after {trials} trials", float(np.mean(values)), "%")
    report("  CPU time to choose a setting, median", float(np.median(ask_ms)), "ms")


def main() -> None:
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    if (study_folder() / "paper").is_dir():
        _study(study_folder())
    else:
        report("Excess on the study (set JOULETRACE_STUDY_DATA)", None, "%", at_most=TARGET_PCT)
    demo = find_sweeps(runs_of(build_demo), Filters())
    compare("Unseen: the simulated demo", cases_of(_sized(demo, SMALL)))
    _huge_space()

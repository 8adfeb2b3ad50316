"""The tuner's excess over the best setting, beside Optuna's GPSampler and random search.

docs/tuner.md gives the protocol, and says where the measurements come from.
"""

import math
import os
import time
from collections.abc import Callable, Iterable
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import optuna

from benchmarks.measure import report
from benchmarks.study import runs_of, study_folder
from jouletrace.loaders.importing.importer import import_paths
from jouletrace.models.arrays import Floats
from jouletrace.models.bounds import Bound
from jouletrace.models.filters import Filters
from jouletrace.models.goals import Goal
from jouletrace.models.quality import LOAD_TOLERANCE
from jouletrace.models.tuner.landscape import NOTHING_FOUND_PCT, Landscape, landscapes
from jouletrace.models.tuner.options import SearchOptions, tuning_goal
from jouletrace.models.tuner.replay import replay
from jouletrace.models.tuner.search import Tuner
from jouletrace.models.tuner.space import Space
from jouletrace.models.workloads import Workload, workloads_in

SLAS_US, OTHER_SLAS_US = (200, 500), (150, 300, 400)
# The fewest settings in a sweep of the study that counts.
LARGE = 60
# The highest mean excess in percent, by the number of trials.
STUDY_TARGETS, FLINK_TARGETS = {8: 1.2, 12: 0.6}, {12: 2.2}
TRIALS, REPORTED_TRIALS = 12, (4, 8, 12)
# Optuna's default of 10 would leave it two guided trials.
_PEER_RANDOM_TRIALS = 4

# Gives the excess in percent after each trial.
Search = Callable[[Landscape, SearchOptions], Floats]


def tuner(**changes: object) -> Search:
    return lambda case, options: replay(case, replace(options, **changes)).scores_pct()  # type: ignore[arg-type]


def gp_sampler(case: Landscape, options: SearchOptions) -> Floats:
    """Give Optuna logarithms, with the SLA and the load as constraints.

    A suggestion goes to the nearest stored setting with a cost that it has not yet tried, so no
    trial is wasted.
    """
    goal, counts = case.goal, dict(zip(case.knobs, map(len, case.space.levels), strict=True))
    axes = {name: optuna.distributions.IntDistribution(0, n - 1) for name, n in counts.items()}
    sampler = optuna.samplers.GPSampler(seed=options.seed, n_startup_trials=_PEER_RANDOM_TRIALS)
    study = optuna.create_study(sampler=sampler)
    is_open, tried = case.settings[goal.cost].notna().to_numpy(copy=True), []
    for _ in range(options.trials):
        trial = study.ask(dict(axes))
        distances = ((case.level_indexes - [trial.params[name] for name in axes]) ** 2).sum(axis=1)
        tried.append(int(np.where(is_open, distances, np.inf).argmin()))
        is_open[tried[-1]], point = False, case.points[tried[-1]]
        for bound in goal.bounds:
            trial.set_constraint(bound.metric, math.log(point[bound.metric] / bound.limit))
        if not case.settings.served_load.all():
            needed_rps = (1 - LOAD_TOLERANCE) * point["load"]
            trial.set_constraint("load", math.log(needed_rps / point["achieved_rps"]))
        # Its model must learn the setting that was measured, not the one that it suggested.
        measured = dict(zip(axes, case.level_indexes[tried[-1]].tolist(), strict=True))
        study.tell(trial, state=optuna.trial.TrialState.FAIL)
        study.add_trial(
            optuna.trial.create_trial(
                params=measured,
                distributions=dict(axes),
                value=math.log(point[goal.cost]),
                constraints=trial.constraints,
            )
        )
    excess_pct = np.fmin.accumulate(case.settings.excess_pct.to_numpy()[tried])
    return np.nan_to_num(excess_pct, nan=NOTHING_FOUND_PCT)


def _measure(
    name: str,
    search: Search,
    cases: list[Landscape],
    seeds: int,
    targets: dict[int, float] | None = None,
) -> Floats:
    """Report the mean excess, and give each case's after the last trial."""
    scores = np.array([[search(c, SearchOptions(TRIALS, s)) for s in range(seeds)] for c in cases])
    for trials in REPORTED_TRIALS:
        target = (targets or {}).get(trials)
        report(f"  {name}, after {trials}", scores[:, :, trials - 1].mean(), "%", at_most=target)
    if seeds > 1:
        error_pct = scores[:, :, -1].mean(axis=0).std(ddof=1) / math.sqrt(seeds)
        report(f"    its standard error over {seeds} seeds", error_pct, "%")
    return np.asarray(scores[:, :, -1].mean(axis=1))


def compare(
    title: str,
    cases: list[Landscape],
    seeds: int,
    peer_seeds: int,
    targets: dict[int, float] | None = None,
) -> None:
    print(f"\n{title}: {len(cases)} cases", flush=True)
    by_case = _measure("tuner", tuner(), cases, seeds, targets)
    report(f"    its worst case, {cases[by_case.argmax()].title}", by_case.max(), "%")
    if peer_seeds and find_spec("torch"):
        _measure("Optuna's GPSampler", gp_sampler, cases, peer_seeds)
    elif peer_seeds:
        report("  Optuna's GPSampler (pip install torch)", None, "%")
    _measure("random search", lambda case, _: case.random_excess_pct(TRIALS), cases, 1)


def _imported(path: Path) -> list[Workload]:
    return list(workloads_in(runs_of(lambda store: import_paths(store, [path]))))


def _cases(
    workloads: Iterable[Workload], filters: Filters, slas_us: Iterable[float] = SLAS_US
) -> list[Landscape]:
    """An open loop counts once per SLA that some setting meets, and a closed loop once."""
    return [
        case
        for workload in workloads
        for sla_us in (slas_us if workload.loop == "open" else [None])
        for case in landscapes(workload, tuning_goal(workload, sla_us=sla_us), filters)
        if case.runs.setting.nunique() >= LARGE and case.best is not None
    ]


def _at_caps(workloads: list[Workload], *caps_w: float) -> list[Landscape]:
    return [case for cap in caps_w for case in _cases(workloads, Filters(power_cap_w=[cap]))]


def _study(folder: Path) -> None:
    paper = _imported(folder / "paper")
    cases = _at_caps(paper, 135)
    compare("The study at 135 W", cases, 20, 3, STUDY_TARGETS)
    _measure("tuner with the quadratic prior", tuner(prior="quadratic"), cases, 3)
    _measure("tuner with the paper's penalty", tuner(penalty=True), cases, 3)
    _measure("tuner with one repeat a trial", tuner(noisy=True), cases, 3)
    names = {case.title for case in cases}
    capped = [c for c in _cases(paper, Filters()) if len(c.knobs) > 2 and c.title in names]
    compare("The study with the power cap as a third knob", capped, 10, 3)
    compare("The study at each lower cap", _at_caps(paper, 55, 75, 95), 3, 0)
    open_loops = [workload for workload in paper if workload.loop == "open"]
    other_slas = _cases(open_loops, Filters(power_cap_w=[135]), OTHER_SLAS_US)
    compare("Its open loops under other SLAs", other_slas, 3, 0)
    if (folder / "earlier").is_dir():
        earlier = _at_caps(_imported(folder / "earlier"), 55, 135)
        compare("Held out: earlier campaigns", earlier, 20, 3)


def _flink(path: Path) -> None:
    workloads = _imported(path)
    fixed = _cases(workloads, Filters(dvfs_ghz=["fixed"]), [math.inf])
    compare("Flink at fixed settings", fixed, 100, 10, FLINK_TARGETS)
    compare("Flink with its governors too", _cases(workloads, Filters(), [math.inf]), 25, 0)


def _formula(itr_us: Floats | float, dvfs_ghz: Floats | float) -> dict[str, Floats | float]:
    """A made-up server that saturates at low frequencies. It is not of the prior's form."""
    p99_us = 40 + 1.1 * itr_us + 60 * np.exp(6 * (1.9 - dvfs_ghz) - itr_us / 400)
    energy_j = 700 + 130 * dvfs_ghz**2 * (1 + 0.4 * np.exp(-itr_us / 150))
    return {"p99_us": p99_us, "energy_j": energy_j}


def _huge_space(seeds: int = 5) -> None:
    levels = {"itr_us": np.arange(0.0, 1024, 2), "dvfs_ghz": np.linspace(1.2, 2.9, 4096)}
    space, goal = Space(levels), Goal("energy_j", (Bound("p99_us", 500),))
    everywhere = _formula(*np.meshgrid(*levels.values()))
    lowest_j = np.min(everywhere["energy_j"], where=goal.can_win(everywhere), initial=np.inf)
    excess_pct, ask_ms = np.full((seeds, TRIALS), NOTHING_FOUND_PCT), []
    for seed in range(seeds):
        search = Tuner(space, goal, "open", SearchOptions(seed=seed))
        for trial in range(TRIALS):
            started_s = time.process_time()
            setting = search.ask()
            ask_ms.append(1e3 * (time.process_time() - started_s))
            assert setting
            results = _formula(*map(float, setting.values()))
            search.tell(setting, results)
            if goal.can_win(results):
                excess_pct[seed, trial] = 100 * (results["energy_j"] / lowest_j - 1)
    print(f"\nSimulated by a formula: {space.size:,} settings × {seeds} seeds")
    report(f"  tuner, after {TRIALS}", excess_pct.min(axis=1).mean(), "%")
    report("  CPU time to choose a setting, median", float(np.median(ask_ms)), "ms")


def main() -> None:
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    if (study_folder() / "paper").is_dir():
        _study(study_folder())
    else:
        report("The study (set JOULETRACE_STUDY_DATA)", None, "%", at_most=STUDY_TARGETS[TRIALS])
    outside = os.environ.get("JOULETRACE_OUTSIDE_DATA") or study_folder().parent / "outside"
    if (flink := Path(outside) / "flink").exists():
        _flink(flink)
    else:
        report("Flink (set JOULETRACE_OUTSIDE_DATA)", None, "%", at_most=FLINK_TARGETS[TRIALS])
    _huge_space()

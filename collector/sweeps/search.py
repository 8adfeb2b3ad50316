"""One Bayesian search on the live machine, at one load."""

from collections import Counter
from dataclasses import dataclass

from jouletrace.collector.sweeps.bench import Bench
from jouletrace.collector.sweeps.judge import Judge, Request
from jouletrace.collector.sweeps.searched import Searched
from jouletrace.collector.sweeps.trials import TrialSpec, result_words
from jouletrace.loaders.progress import Say
from jouletrace.models.labels import count, plain, quantity
from jouletrace.models.runs import Run
from jouletrace.models.tuner.goal import Goal
from jouletrace.models.tuner.search import Tuner
from jouletrace.models.tuner.space import Setting


@dataclass(frozen=True)
class Outcome:
    # The stored runs, with how each was judged.
    rows: list[Run]
    # None unless some setting worked and met the SLA.
    best: TrialSpec | None


def search(
    bench: Bench, searched: Searched, load: float | None, request: Request, say: Say
) -> Outcome:
    judge: Judge | None = None
    most = request.tuning.trials
    rows: list[Run] = []
    history: list[tuple[Setting, Run | None]] = []
    repeats: Counter[str] = Counter()

    def informed_tuner() -> Tuner:
        # Live results are noisy, so a setting may be measured again. But where the trials are
        # enough for every setting, each gets one first.
        noisy = not len(history) < searched.space.size <= most
        goal = judge.goal if judge else Goal()
        tuner = Tuner(searched.space, goal, seed=request.seed, noisy=noisy, prior=request.prior)
        for told in history:
            tuner.tell(*told)
        return tuner

    tuner = informed_tuner()
    while len(rows) < most and (setting := tuner.ask()):
        first = searched.trial(setting, load)
        if not rows:
            bench.warm_up(first, say)
        run = bench.measure(searched.trial(setting, load, repeats[first.key]), {})
        repeats[first.key] += 1
        if judge is None and run["status"] != "failed":
            judge = Judge.of(run, request)
            say(judge.words)
        history.append((setting, judge.results(run) if judge else None))
        tuner = informed_tuner()
        told = tuner.trials[-1]
        meets_sla = None
        if tuner.goal.has_sla and run["status"] != "failed":
            meets_sla = not told.fault and bool(tuner.goal.meets_sla(told.results))
        rows.append({"trial": len(rows) + 1} | run | {"meets_sla": meets_sla, "is_best": False})
        say(f"[{len(rows)}/{most}] {first.words}: {result_words(run)}")
    best = tuner.best()
    if not (best and judge):
        say(f"None of {count(len(rows), 'trial')} gave a result at the full load.")
        return Outcome(rows, None)
    chosen = searched.trial(best.setting, load)
    if not best.meets_sla:
        say(
            f"No setting tried meets a p99 of {plain(judge.goal.sla_us)} µs. The nearest is "
            f"{chosen.words}, at {quantity(best.results['p99_us'], 'µs')}."
        )
        return Outcome(rows, None)
    for row, told in zip(rows, tuner.trials, strict=True):
        row["is_best"] = told.setting == best.setting
    results = {judge.cost_field if n == "energy_j" else n: v for n, v in best.results.items()}
    say(f"Best of {count(len(rows), 'trial')}: {chosen.words}: {result_words(results)}")
    return Outcome(rows, chosen)

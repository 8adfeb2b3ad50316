"""Before a search's winner is applied, measure it afresh against the stock setting.

The search's own trials cannot settle this: the least of a dozen noisy results is partly luck.
"""

from collections import Counter
from dataclasses import replace
from typing import Literal

import numpy as np

from jouletrace.collector.sweeps.bench import Bench
from jouletrace.collector.sweeps.progress import showing_progress
from jouletrace.collector.sweeps.search import Trials
from jouletrace.collector.sweeps.spec import Tuning
from jouletrace.collector.sweeps.sweep_file import BASELINE, levels_of
from jouletrace.collector.sweeps.trials import TrialSpec, result_words
from jouletrace.loaders.progress import Say
from jouletrace.loaders.store.store import Store
from jouletrace.models.compare.intervals import Means, change
from jouletrace.models.knobs import KNOB_PREFIX
from jouletrace.models.labels import count
from jouletrace.models.metrics import metric

# The fewest that give a useful interval.
_LEAST_REPEATS = 3

# "unsound" is for a winner that failed or broke the target, or that could not be compared.
Verdict = Literal["better", "no better", "unsound"]


def confirm(bench: Bench, store: Store, winner: TrialSpec, tuning: Tuning, say: Say) -> Verdict:
    """Run both in turn, say how they compare, and judge the winner. Its `repeat` is the next."""
    file, repeats = bench.file, max(_LEAST_REPEATS, bench.file.spec.repeats)
    # Only the machine's knobs can be applied, so the workload's options are the same on both sides.
    setting = {name: levels[0] for name, levels in levels_of(file.systems[BASELINE]).items()}
    setting |= {name: n for name, n in winner.setting.items() if name.startswith(KNOB_PREFIX)}
    sides = TrialSpec(BASELINE, winner.load, setting, 0), winner
    # Stock, winner, winner, stock, and so on, so that a steady drift favours neither.
    order = [side for turn in range(repeats) for side in ((0, 1), (1, 0))[turn % 2]]
    say(f"Confirming it against the stock setting, with {count(repeats, 'run')} of each.")
    trials, made = Trials(store, tuning), Counter[int]()
    about = bench.campaign, file.spec, tuning
    with showing_progress(store, "tune", *about, to_run=len(order)) as progress:
        for number, side in enumerate(order, 1):
            trial = replace(sides[side], repeat=sides[side].repeat + made[side])
            made[side] += 1
            run = bench.measure(trial, {})
            progress.add(run)
            say(f"[{number}/{len(order)}] {trial.words}: {result_words(run)}")
            if run["status"] == "failed":
                say("Nothing is applied, since a run failed.")
                return "unsound"
            trials.add(trial.setting, run)
    verdict, words = _judged(trials, order)
    say(words if verdict == "better" else f"Nothing is applied. {words}")
    return verdict


def _judged(trials: Trials, order: list[int]) -> tuple[Verdict, str]:
    trials.judge()
    assert trials.judged, "no run failed"
    workload, goal = trials.judged
    runs = workload.runs.set_index("run_id").loc[trials.run_ids]
    settings = goal.settings(workload.runs).set_index("setting")
    stock, winner = (dict(settings.loc[runs.setting.iloc[order.index(side)]]) for side in (0, 1))
    if not winner["can_win"]:
        return "unsound", f"Measured again, the winner {goal.miss_words(winner)}."
    means, noun = (
        Means.of(runs[goal.cost].to_numpy(float), np.array(order), 2),
        metric(goal.cost).noun,
    )
    if not means.runs[0]:
        return "unsound", f"The stock setting has no {noun} to compare with."
    if not stock["can_win"]:
        return "better", f"The winner meets the target, and stock {goal.miss_words(stock)}."
    found = change(means[[0]], means[[1]])
    interval = f" (95%: {found.interval_words})" if found.interval_words else ""
    words = f"Against stock, the winner's {noun} is {found.change_words}{interval}"
    if found.verdict == "lower":
        return "better", f"{words}."
    if found.verdict == "higher":
        return "no better", f"{words}, so stock is better."
    more = f" {count(found.more_repeats, 'more repeat')} might tell." if found.more_repeats else ""
    return "no better", f"{words}, which may be noise.{more}"

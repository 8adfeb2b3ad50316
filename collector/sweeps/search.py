"""One Bayesian search on the live machine, at one load."""

import math
from collections import Counter
from dataclasses import dataclass

import pandas as pd

from collector.knobs.control import Say
from collector.knobs.knob import Level
from collector.sweeps.bench import Bench
from collector.sweeps.plan import Trial
from collector.sweeps.progress import result_words
from collector.sweeps.spec import Tuning
from collector.sweeps.sweep_file import BASELINE, SweepFile, levels_of
from models.errors import UserError
from models.labels import count, plain, quantity
from models.pareto.points import DEFAULT_SLA_US
from models.quality import LOAD_TOLERANCE
from models.repeats import loop_of
from models.runs import Run
from models.tuner.answers import goal_words
from models.tuner.goal import DEFAULT_OBJECTIVE, Goal
from models.tuner.prior import PriorName
from models.tuner.search import Tuner
from models.tuner.space import Setting, Space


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
    held: dict[str, Level]

    @classmethod
    def of(cls, file: SweepFile, name: str | None) -> "Searched":
        names = [name] if name else [n for n in file.spec.systems if _numbers(file, n)]
        names = [n for n in names if n != BASELINE] or names
        if name and name not in file.systems:
            raise UserError(f"{file.path} has no system {name!r}, only {', '.join(file.systems)}.")
        if len(names) > 1:
            raise file.error(("systems",), f"choose one of {', '.join(names)} with --system.")
        if not names or not (numbers := _numbers(file, names[0])):
            raise file.error(("systems",), "to tune, give some knob two or more numbers.")
        held = {}
        for knob, levels in levels_of(file.systems[names[0]]).items():
            if knob not in numbers:
                usable = [level for level in levels if not isinstance(level, str)] or levels
                if len(usable) > 1:
                    raise file.error(("systems", names[0]), f"{knob} needs numbers, or one name.")
                held[knob] = usable[0]
        return cls(names[0], Space(numbers), held)

    def trial(self, setting: Setting, load: float | None, repeat: int = 0) -> Trial:
        return Trial(self.system, load, self.held | dict(setting), repeat)


def _numbers(file: SweepFile, system: str) -> dict[str, list[float]]:
    numbers = {
        knob: [level for level in levels if not isinstance(level, str)]
        for knob, levels in levels_of(file.systems[system]).items()
    }
    return {knob: levels for knob, levels in numbers.items() if len(levels) > 1}


@dataclass(frozen=True)
class Judge:
    """How runs compare. The first trial that works shows what this machine and workload give."""

    goal: Goal
    # energy_j, or cpu_busy_s on a machine that measures no energy.
    cost_field: str = "energy_j"
    requests: float | None = None

    @classmethod
    def of(cls, run: Run, request: Request) -> "Judge":
        tuning = request.tuning
        row = {name: run.get(name) for name in ("workload", "load", "p99_us", "time_s", "requests")}
        loop = tuning.loop or loop_of(pd.DataFrame([row]))
        sla_us = tuning.sla_us or (DEFAULT_SLA_US if loop == "open" else math.inf)
        goal = Goal(tuning.objective or DEFAULT_OBJECTIVE[loop], loop, sla_us, request.penalty)
        if not run.get("p99_us") and (goal.has_sla or "p99_us" in goal.factors):
            raise UserError("The workload reports no p99, so there can be no target for it.")
        return cls(goal, "energy_j" if run.get("energy_j") else "cpu_busy_s", run.get("requests"))

    @property
    def is_by_busy_time(self) -> bool:
        return self.cost_field == "cpu_busy_s" and "energy_j" in self.goal.factors

    @property
    def words(self) -> str:
        if not self.is_by_busy_time:
            return f"Searching for the {goal_words(self.goal)}."
        aim = goal_words(self.goal).replace("energy", "CPU busy time")
        return f"This machine measures no energy. Searching for the {aim} instead."

    def results(self, run: Run) -> Run | None:
        """For the tuner alone, whose name for the cost is energy_j. Never stored."""
        achieved, load = run.get("achieved_rps", math.inf), run.get("load") or 0
        # A setting that turns requests away would otherwise look cheap.
        is_overloaded = self.goal.loop == "open" and achieved < load * (1 - LOAD_TOLERANCE)
        if run["status"] == "failed" or is_overloaded:
            return None
        scale = 1.0
        if self.goal.loop == "closed" and self.requests and run.get("requests"):
            scale = self.requests / run["requests"]
        totals = {"energy_j": run.get(self.cost_field), "time_s": run.get("time_s")}
        return {name: total and total * scale for name, total in totals.items()} | {
            "p99_us": run.get("p99_us")
        }


@dataclass(frozen=True)
class Outcome:
    # The stored runs, with how each was judged.
    rows: list[Run]
    # None unless some setting worked and met the SLA.
    best: Trial | None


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

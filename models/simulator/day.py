"""A day of rising and falling load, in fast motion: on stock, one setting, and a schedule."""

from dataclasses import dataclass, replace
from itertools import product
from typing import Annotated, Literal, Self, get_args

import numpy as np
from pydantic import Field, model_validator

from jouletrace.models.arrays import Columns, Floats
from jouletrace.models.plan.saved import PlanFile, Step
from jouletrace.models.policies.schedule import Follower, Move, ScheduleRule
from jouletrace.models.runs import Run
from jouletrace.models.simulator.batches import History
from jouletrace.models.simulator.plan import RunPlan, seed_of
from jouletrace.models.simulator.recipe import Amount, Count, OpenLoop, Recipe, Repeats, Table
from jouletrace.models.simulator.run import SimulatedRun, simulated_run
from jouletrace.models.simulator.traffic import open_loop
from jouletrace.models.trace.markers import FREQUENCY_KHZ, SCHEDULE_KINDS
from jouletrace.models.trace.series import concatenate, select

Strategy = Literal["stock", "static", "schedule"]


class DayRecipe(Table):
    """`data/day.toml` explains each constant."""

    base: str
    stock: str
    repeats: Repeats
    hour_ms: Annotated[float, Field(ge=1)]
    hourly_loads_rps: Annotated[list[Count], Field(min_length=1)]
    epochs_per_hour: Repeats
    hysteresis_pct: Amount
    hold_epochs: Count
    plan: PlanFile

    @model_validator(mode="after")
    def _check_settings(self) -> Self:
        if not self.plan.static:
            raise ValueError("the plan needs a static setting to compare its schedule with")
        for step in (self.plan.static, *self.plan.schedule):
            if not {"itr_us", "dvfs_ghz"} <= step.setting.keys():
                raise ValueError("each of the plan's settings needs itr_us and dvfs_ghz")
        return self

    def fault(self, base: Recipe) -> str | None:
        """Say what it needs that its base recipe lacks."""
        if not isinstance(base.workloads.get(self.plan.workload), OpenLoop):
            return f"it has no open-loop workload {self.plan.workload!r}."
        stock, tuned = base.systems.get(self.stock), base.systems.get(self.plan.system)
        if not stock or "fixed" in (stock.itr_mode, stock.dvfs_mode):
            return f"it has no system {self.stock!r} that needs no setting."
        if (
            not tuned
            or tuned.stack != stock.stack
            or {tuned.itr_mode, tuned.dvfs_mode} != {"fixed"}
        ):
            return f"it has no system {self.plan.system!r} with fixed knobs and stock's stack."
        return None


@dataclass(frozen=True)
class DayPlan:
    base: Recipe
    day: DayRecipe
    strategy: Strategy
    repeat: int

    @property
    def system(self) -> str:
        names = {"stock": self.day.stock, "static": self.day.plan.system}
        return names.get(self.strategy, self.strategy)

    @property
    def workload(self) -> str:
        """A name of its own keeps a day out of comparisons between runs at a steady load."""
        return f"{self.day.plan.workload}-day"

    @property
    def load(self) -> float:
        return float(f"{self.loads_rps.mean():.3g}")

    @property
    def loads_rps(self) -> Floats:
        """The load of each epoch."""
        day, hours = self.day, len(self.day.hourly_loads_rps)
        times_h = np.arange(hours * day.epochs_per_hour) / day.epochs_per_hour
        return np.asarray(np.interp(times_h, range(hours), day.hourly_loads_rps, period=hours))

    def under(self, step: Step | None) -> RunPlan:
        """Give the machine with a step's setting, or as stock. Each strategy gets one traffic."""
        seed, workload = seed_of(self.base.seed, "day", self.repeat), self.day.plan.workload
        stock = RunPlan(self.base, workload, self.day.stock, None, None, None, 0, seed)
        if step is None:
            return stock
        itr_us, dvfs_ghz = (float(step.setting[name]) for name in ("itr_us", "dvfs_ghz"))
        return replace(stock, system=self.day.plan.system, itr_us=itr_us, dvfs_ghz=dvfs_ghz)


def plan_days(base: Recipe, day: DayRecipe) -> list[DayPlan]:
    return [DayPlan(base, day, *each) for each in product(get_args(Strategy), range(day.repeats))]


def simulate_day(plan: DayPlan) -> SimulatedRun:
    day, loads_rps = plan.day, plan.loads_rps
    workload = plan.base.workloads[day.plan.workload]
    assert isinstance(workload, OpenLoop)
    epoch_ns = round(day.hour_ms * 1e6 / day.epochs_per_hour)
    moves = _moves(day, loads_rps, epoch_ns) if plan.strategy == "schedule" else []
    first = plan.under(day.plan.static if plan.strategy == "static" else None)
    changes = [(t_ns, plan.under(step)) for t_ns, _, step, _ in moves]
    outcome = open_loop(first, workload, loads_rps.tolist(), epoch_ns, changes)
    run, histories = simulated_run(first, outcome)
    about: Run = {name: getattr(plan, name) for name in ("workload", "system", "load", "repeat")}
    markers = [_frequency_changes(cpu, history) for cpu, history in enumerate(histories)]
    if plan.strategy == "schedule":
        # It has no one setting.
        about |= {"itr_mode": None, "dvfs_mode": None, "policy_decisions": len(moves)}
        markers += [
            _marker([t_ns], np.nan, SCHEDULE_KINDS[m], [load]) for t_ns, m, _, load in moves
        ]
    rows = concatenate(markers)
    order = np.argsort(rows["t_ns"], kind="stable")
    rows = select(rows, order[rows["t_ns"][order] < run.window_ns])
    return replace(run, fields=run.fields | about, markers=rows)


def _moves(
    day: DayRecipe, loads_rps: Floats, epoch_ns: int
) -> list[tuple[int, Move, Step | None, float]]:
    """List each move's time, its step, and the load of the epoch that it ends."""
    follower = Follower(day.plan, ScheduleRule(day.hysteresis_pct, day.hold_epochs))
    return [
        (epoch * epoch_ns, move, follower.step, load_rps)
        for epoch, load_rps in enumerate(loads_rps[:-1].tolist(), 1)
        if (move := follower.on_epoch(load_rps))
    ]


def _frequency_changes(cpu: int, history: History) -> Columns:
    ghz, t_ns = history.batches.ghz, np.append(0, history.batches.start_ns[1:])
    changed = np.flatnonzero(np.diff(ghz, prepend=0))
    return _marker(t_ns[changed], cpu, FREQUENCY_KHZ, np.rint(ghz[changed] * 1e6))


def _marker(
    t_ns: Floats | list[int], cpu: float, kind: str, values: Floats | list[float]
) -> Columns:
    return {
        "t_ns": np.asarray(t_ns).astype(np.int64),
        "cpu": np.full(len(t_ns), cpu, dtype=float),
        "kind": np.full(len(t_ns), kind, dtype=object),
        "value": np.asarray(values, dtype=float),
    }

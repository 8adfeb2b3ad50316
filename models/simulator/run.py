"""Simulate one planned run."""

from dataclasses import dataclass, field

import numpy as np

from jouletrace.models.arrays import Columns
from jouletrace.models.runs import Run
from jouletrace.models.simulator.batches import History
from jouletrace.models.simulator.plan import RunPlan
from jouletrace.models.simulator.recipe import ClosedLoop, OpenLoop
from jouletrace.models.simulator.tables import event_table, sample_tables
from jouletrace.models.simulator.traffic import Outcome, closed_loop, echo_loop, open_loop

_PERCENTILES = (50, 90, 99)


@dataclass(frozen=True)
class SimulatedRun:
    """`fields` has only what a benchmark reports. Energy and counters are sums of the tables."""

    fields: Run
    window_ns: int
    events: Columns
    counters: Columns
    energy: Columns
    markers: Columns = field(default_factory=dict)
    # Each request's arrival and latency, where they are kept.
    latencies: Columns = field(default_factory=dict)


def simulate(plan: RunPlan) -> SimulatedRun:
    return simulated_run(plan, _drive(plan))[0]


def simulated_run(plan: RunPlan, outcome: Outcome) -> tuple[SimulatedRun, list[History]]:
    """Give the run that an outcome makes, and each core's history."""
    window_ns = outcome.window_ns
    cores = [core.finish(window_ns) for core in outcome.cores]
    counters, energy = sample_tables(plan.recipe.machine, cores, window_ns)
    events = event_table(cores, window_ns)
    return SimulatedRun(_fields(plan, outcome), window_ns, events, counters, energy), cores


def _drive(plan: RunPlan) -> Outcome:
    workload = plan.recipe.workloads[plan.workload]
    if isinstance(workload, ClosedLoop):
        return closed_loop(plan, workload)
    if plan.load is None:
        raise ValueError(f"a run of {plan.workload} needs a load")
    if isinstance(workload, OpenLoop):
        return open_loop(plan, workload, [plan.load], round(workload.window_ms * 1e6))
    return echo_loop(plan, workload, plan.load)


def _fields(plan: RunPlan, outcome: Outcome) -> Run:
    is_open = isinstance(plan.recipe.workloads[plan.workload], OpenLoop)
    latencies_us = [None] * len(_PERCENTILES)
    if outcome.latencies_ns is not None and outcome.requests:
        latencies_us = np.percentile(outcome.latencies_ns / 1e3, _PERCENTILES).round(1).tolist()
    return {
        "workload": plan.workload,
        "system": plan.system,
        "load": plan.load,
        "itr_mode": plan.modes.itr_mode,
        "itr_us": plan.itr_us,
        "dvfs_mode": plan.modes.dvfs_mode,
        "dvfs_ghz": plan.dvfs_ghz,
        "power_cap_w": None,
        "repeat": plan.repeat,
        "requests": outcome.requests,
        **{f"p{rank}_us": us for rank, us in zip(_PERCENTILES, latencies_us, strict=True)},
        "achieved_rps": outcome.requests * 1e9 / outcome.window_ns if is_open else None,
        "cores": len(outcome.cores),
        "tsc_khz": plan.recipe.machine.tsc_khz,
    }

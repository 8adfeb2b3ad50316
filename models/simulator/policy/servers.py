"""Hand a run's requests to its cores, under each kind of system."""

from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np

from jouletrace.models.arrays import Floats
from jouletrace.models.policies.carb import Action, Carb, CarbRule
from jouletrace.models.policies.nmap import Thresholds
from jouletrace.models.simulator.batches import History, columns_of
from jouletrace.models.simulator.policy.bypass import Queue, Thread
from jouletrace.models.simulator.policy.clock import (
    NONE,
    Clock,
    Marker,
    NmapClock,
    OndemandClock,
    SimpleNmapClock,
)
from jouletrace.models.simulator.policy.load import Load, draw_load
from jouletrace.models.simulator.policy.napi import NapiCore
from jouletrace.models.simulator.policy.plan import BYPASSING, PolicyPlan
from jouletrace.models.trace import markers as kinds


@dataclass
class Served:
    load: Load
    # When each of the load's requests was answered.
    replies_ns: Floats
    cores: list[History] = field(default_factory=list)
    markers: list[Marker] = field(default_factory=list)
    # Metronome's cycles in the window, as rows of vacations, busy periods and short sleeps.
    cycles_us: Floats | None = None


def serve(plan: PolicyPlan, thresholds: Thresholds | None = None) -> Served:
    """Only nmap needs the thresholds."""
    rng = np.random.default_rng(plan.seed)
    load = draw_load(plan, rng)
    served = Served(load, np.empty(len(load.arrivals_ns)))
    if plan.system in BYPASSING:
        _serve_polled(plan, served, rng)
        return served
    clocks = [_clock(plan, cpu, served, rng, thresholds) for cpu in range(plan.recipe.cores)]
    cores = [NapiCore(plan, clock) for clock in clocks]
    if plan.system == "carb":
        cpus = _serve_arbitrated(plan, served, cores)
    else:
        cpus = _spread(load, cores, len(cores), slice(None), plan.to_ns)
    for cpu, core in enumerate(cores):
        served.cores.append(core.finish())
        served.replies_ns[cpus == cpu] = core.replies_ns
    return served


def _clock(
    plan: PolicyPlan, cpu: int, served: Served, rng: np.random.Generator, limits: Thresholds | None
) -> Clock:
    if plan.dvfs_ghz:
        return Clock(plan.dvfs_ghz, cpu, served.markers)
    if plan.system == "nmap":
        assert limits
        return NmapClock(plan, cpu, served.markers, rng.random(), limits)
    kind = SimpleNmapClock if plan.system == "nmap-simple" else OndemandClock
    return kind(plan, cpu, served.markers, rng.random())


def _spread(load: Load, cores: list[NapiCore], active: int, part: slice, until_ns: float) -> Floats:
    """Gives each request's core. One that is no longer active still finishes what it has."""
    cpus = load.queue_of(active, part)
    for cpu, core in enumerate(cores):
        core.serve(load.arrivals_ns[part][cpus == cpu], load.sizes[part][cpus == cpu], until_ns)
    return cpus


def _serve_arbitrated(plan: PolicyPlan, served: Served, cores: list[NapiCore]) -> Floats:
    """CARB sees each epoch's arrivals, and the latencies of the replies sent in it."""
    table, load = plan.recipe.carb, served.load
    carb = Carb(CarbRule(len(cores), **table.model_dump(exclude={"epoch_ms", "percentile"})))
    served.markers.append((0, NONE, kinds.ACTIVE_CORES, carb.cores))
    cpus = np.empty(len(load.arrivals_ns))
    # Per core, the requests that it has been given and has not answered.
    waiting = [np.empty(0, np.intp) for _ in cores]
    edges_ns = [*np.arange(0, plan.to_ns, table.epoch_ms * 1e6).tolist(), plan.to_ns + 1]
    for from_ns, to_ns in pairwise(edges_ns):
        first, end = np.searchsorted(load.arrivals_ns, [from_ns, to_ns]).tolist()
        known = [len(core.replies_ns) for core in cores]
        cpus[first:end] = _spread(load, cores, carb.cores, slice(first, end), to_ns)
        latencies_ns: list[float] = []
        for cpu, core in enumerate(cores):
            replies_ns = core.replies_ns[known[cpu] :]
            given = np.append(waiting[cpu], first + np.flatnonzero(cpus[first:end] == cpu))
            done, waiting[cpu] = np.split(given, [len(replies_ns)])
            latencies_ns += (load.outside_ns[done] - load.arrivals_ns[done] + replies_ns).tolist()
        tail_us = np.percentile(latencies_ns, table.percentile) / 1e3 if latencies_ns else None
        action = carb.on_epoch((end - first) * 1e9 / (to_ns - from_ns), tail_us)
        if action is not Action.HOLD:
            served.markers.append((to_ns, NONE, kinds.CARB_KINDS[action], tail_us or NONE))
            served.markers.append((to_ns, NONE, kinds.ACTIVE_CORES, carb.cores))
    return cpus


def _serve_polled(plan: PolicyPlan, served: Served, rng: np.random.Generator) -> None:
    load, recipe = served.load, plan.recipe
    queues, cycles_us = load.queue_of(recipe.bypass.queues), []
    for number in range(recipe.bypass.queues):
        own = queues == number
        queue = Queue(plan, load.arrivals_ns[own], load.sizes[own])
        if plan.system == "metronome":
            served.cores += queue.metronome(rng, len(served.cores), served.markers)
        else:
            served.cores += queue.busy_poll()
        served.replies_ns[own] = queue.replies_ns
        cycles_us += queue.cycles_us
    served.cycles_us = columns_of(cycles_us, 3) if cycles_us else None
    served.markers.append((0, NONE, kinds.ACTIVE_CORES, len(served.cores)))
    served.cores += [Thread().history(plan) for _ in range(recipe.cores - len(served.cores))]
    khz = round(recipe.machine.max_ghz * 1e6)
    served.markers += [(0, cpu, kinds.FREQUENCY_KHZ, khz) for cpu in range(recipe.cores)]

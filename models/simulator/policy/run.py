"""Simulate one planned run of a policy."""

from dataclasses import replace
from functools import lru_cache

import numpy as np

from jouletrace.models.arrays import Columns
from jouletrace.models.errors import UserError
from jouletrace.models.metrics import LATENCY_PERCENTILES
from jouletrace.models.policies.nmap import Thresholds
from jouletrace.models.policies.nmap_profile import (
    BUCKET_NS,
    Burst,
    derive_thresholds,
    find_burst,
    median_thresholds,
    polled_per_interrupt,
)
from jouletrace.models.runs import Run
from jouletrace.models.simulator.policy.clock import Marker
from jouletrace.models.simulator.policy.plan import PolicyPlan
from jouletrace.models.simulator.policy.recipe import PolicyRecipe
from jouletrace.models.simulator.policy.servers import Served, serve
from jouletrace.models.simulator.run import SimulatedRun
from jouletrace.models.simulator.tables import event_table, sample_tables
from jouletrace.models.trace.markers import LEVELS
from jouletrace.models.trace.series import select


def simulate_policy(plan: PolicyPlan) -> SimulatedRun:
    thresholds = nmap_thresholds(plan.recipe) if plan.system == "nmap" else None
    served = serve(plan, thresholds)
    plan.check_backlog(served.replies_ns.max())
    counters, energy = sample_tables(
        plan.recipe.machine, served.cores, plan.window_ns, plan.from_ns
    )
    events = event_table(served.cores, plan.window_ns, plan.from_ns)
    # A request counts where it arrived, so that a backlog at the window's end is not forgiven.
    load, own = served.load, served.load.arrivals_ns >= plan.from_ns
    latencies = {
        "t_ns": (load.arrivals_ns[own] - plan.from_ns).astype(np.int64),
        "latency_ns": (served.replies_ns - load.arrivals_ns + load.outside_ns)[own].astype(
            np.int64
        ),
    }
    fields = _fields(plan, served, latencies) | {"notes": _note(served, thresholds)}
    markers = _marker_table(plan, served.markers)
    return SimulatedRun(fields, plan.window_ns, events, counters, energy, markers, latencies)


def nmap_thresholds(recipe: PolicyRecipe) -> Thresholds:
    """The recipe's own, or else those of one burst at the top frequency."""
    ni_packets, cu_ratio = recipe.nmap.ni_packets, recipe.nmap.cu_ratio
    if ni_packets is not None and cu_ratio is not None:
        return Thresholds(ni_packets, cu_ratio)
    given = recipe.nmap.model_dump(include={"ni_packets", "cu_ratio"}, exclude_none=True)
    return replace(_profiled(recipe.model_dump_json()), **given)


@lru_cache(maxsize=4)
def _profiled(recipe_json: str) -> Thresholds:
    recipe = PolicyRecipe.model_validate_json(recipe_json)
    name, load_rps = recipe.nmap.profile_workload, recipe.nmap.profile_load_rps
    # A repeat that no stored run has: NMAP is not tested on the burst that it learnt from.
    setting = (recipe.napi.itr_us, recipe.machine.max_ghz)
    served = serve(PolicyPlan(recipe, name, "performance", load_rps, *setting, -1))
    if burst := find_burst(np.bincount((served.load.arrivals_ns // BUCKET_NS).astype(np.intp))):
        by_core = (_of_burst(core.events, burst) for core in served.cores)
        if thresholds := median_thresholds(by_core):
            return thresholds
    raise UserError(f"nmap.profile_load_rps: {load_rps} is too low to profile {name}.")


def _of_burst(events: Columns, burst: Burst) -> Thresholds | None:
    buckets = events["t_ns"] // BUCKET_NS
    own = select(events, (buckets >= burst.first) & (buckets < burst.end))
    first, later = (float(own[f"{mode}_poll_packets"].sum()) for mode in ("first", "later"))
    return derive_thresholds(polled_per_interrupt(own), first, later)


def _fields(plan: PolicyPlan, served: Served, latencies: Columns) -> Run:
    latencies_us = latencies["latency_ns"] / 1e3
    ranked_us = np.percentile(latencies_us, LATENCY_PERCENTILES).round(1).tolist()
    requests = int(((served.replies_ns >= plan.from_ns) & (served.replies_ns < plan.to_ns)).sum())
    return {
        "workload": plan.workload,
        "system": plan.system,
        "load": plan.load,
        "itr_mode": "poll" if plan.itr_us is None else "fixed",
        "itr_us": plan.itr_us,
        "dvfs_mode": "fixed" if plan.dvfs_ghz else "governor",
        "dvfs_ghz": plan.dvfs_ghz,
        "power_cap_w": None,
        "repeat": plan.repeat,
        "requests": requests,
        **{f"p{rank}_us": us for rank, us in zip(LATENCY_PERCENTILES, ranked_us, strict=True)},
        "mean_us": round(float(latencies_us.mean()), 1),
        "achieved_rps": requests * 1e9 / plan.window_ns,
        "cores": plan.recipe.cores,
        "tsc_khz": plan.recipe.machine.tsc_khz,
    }


def _note(served: Served, thresholds: Thresholds | None) -> str | None:
    if thresholds:
        return f"NI_TH {thresholds.ni_packets:g}, CU_TH {thresholds.cu_ratio:.3g}"
    if served.cycles_us is not None:
        vacation_us, busy_us, _ = served.cycles_us.mean(axis=1)
        return f"mean vacation {vacation_us:.1f} µs, mean busy period {busy_us:.1f} µs"
    return None


def _marker_table(plan: PolicyPlan, markers: list[Marker]) -> Columns:
    """The window's markers. Levels that the warm-up left are stated at its start."""
    markers = sorted(markers, key=lambda marker: marker[0])
    left = {
        (str(cpu), kind): (plan.from_ns, cpu, kind, value)
        for t_ns, cpu, kind, value in markers
        if t_ns <= plan.from_ns and kind in LEVELS
    }
    kept = [*left.values(), *(each for each in markers if plan.from_ns < each[0] < plan.to_ns)]
    t_ns, cpus, kinds, values = zip(*kept, strict=True)
    return {
        "t_ns": (np.array(t_ns) - plan.from_ns).astype(np.int64),
        "cpu": np.array(cpus, np.float64),
        "kind": np.array(kinds),
        "value": np.array(values, np.float64),
    }

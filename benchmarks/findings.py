"""The papers' findings in the simulator: across seeds, and with its guessed constants shaken."""

import tomllib
from collections.abc import Callable
from typing import Any

import numpy as np

from benchmarks.measure import report
from jouletrace.loaders.importing.simulating import built_in_path
from jouletrace.models.policies import metronome
from jouletrace.models.simulator.policy import (
    PolicyPlan,
    PolicyRecipe,
    plan_policy_runs,
    simulate_policy,
)
from jouletrace.models.simulator.policy.servers import serve
from jouletrace.models.trace.markers import ACTIVE_CORES

SEEDS = 20
# NMAP's paper's.
SLA_US = 1000
SHAKE = 0.25
_GUESSED = (
    *("instructions", "llc_misses", "refill_llc_misses", "worthwhile_us", "power_fraction"),
    *("core_w_per_ghz_v2", "package_w", "uncore_w_per_v2"),
)
_FREE_WAKEUPS = {"late_us": 0, "wakeup": {"instructions": 0, "llc_misses": 0}}

Measures = dict[str, float]


def _recipe(seed: int, is_shaken: bool = False, **tables: dict[str, Any]) -> PolicyRecipe:
    values = tomllib.loads(built_in_path("policies").read_text("utf-8"))
    values |= {"seed": seed, "repeats": 1} | {n: values[n] | t for n, t in tables.items()}
    rng = np.random.default_rng(seed)

    def shaken(name: str, value: Any) -> Any:
        if isinstance(value, dict):
            return {key: shaken(key, inner) for key, inner in value.items()}
        if isinstance(value, list):
            return [shaken(name, inner) for inner in value]
        return value * rng.uniform(1 - SHAKE, 1 + SHAKE) if name in _GUESSED else value

    return PolicyRecipe.model_validate(shaken("", values) if is_shaken else values)


def _plan(recipe: PolicyRecipe, workload: str, system: str, load_rps: int) -> PolicyPlan:
    own = next(p for p in plan_policy_runs(recipe) if (p.workload, p.system) == (workload, system))
    return PolicyPlan(recipe, workload, own.system, load_rps, own.itr_us, own.dvfs_ghz, 0)


def _measure(plan: PolicyPlan) -> Measures:
    run = simulate_policy(plan)
    active = run.markers["value"][run.markers["kind"] == ACTIVE_CORES]
    busy_ns = run.counters["ref_cycles"].sum() * 1e6 / plan.recipe.machine.tsc_khz
    return {
        "p95_us": float(run.fields["p95_us"] or np.nan),
        "p99_us": float(run.fields["p99_us"] or np.nan),
        "power_w": run.energy["energy_j"].sum() * 1e9 / run.window_ns,
        "busy_cores": busy_ns / run.window_ns,
        "last_cores": active[-1] if len(active) else plan.recipe.cores,
    }


def _row(workload: str, system: str, load_rps: int, *names: str) -> None:
    runs = [_measure(_plan(_recipe(seed), workload, system, load_rps)) for seed in range(SEEDS)]
    spreads = {name: np.percentile([run[name] for run in runs], (50, 0, 100)) for name in names}
    cells = ("{} {:.4g} ({:.4g}–{:.4g})".format(name, *s) for name, s in spreads.items())
    print(f"{workload:<8}{load_rps:>8,} {system:<12}", *cells, sep="  ", flush=True)


def _nmap_holds(recipe: PolicyRecipe) -> bool:
    ondemand, nmap, performance = (
        _measure(_plan(recipe, "bursty", system, 80_000))
        for system in ("ondemand", "nmap", "performance")
    )
    is_cheaper = nmap["power_w"] < performance["power_w"]
    return ondemand["p99_us"] > SLA_US >= nmap["p99_us"] and is_cheaper


def _carb_holds(recipe: PolicyRecipe) -> bool:
    carb, spread = (_measure(_plan(recipe, "steady", s, 12_000)) for s in ("carb", "performance"))
    return carb["last_cores"] < recipe.cores and carb["p95_us"] < spread["p95_us"]


def _metronome_holds(recipe: PolicyRecipe) -> bool:
    light, heavy = (
        _measure(_plan(recipe, "steady", "metronome", rps))["busy_cores"]
        for rps in (12_000, 200_000)
    )
    return light < heavy < recipe.bypass.queues


def _count(what: str, holds: Callable[[PolicyRecipe], bool]) -> None:
    report(what, sum(holds(_recipe(seed)) for seed in range(SEEDS)), "seeds", at_least=SEEDS * 0.9)
    shaken = sum(holds(_recipe(seed, is_shaken=True)) for seed in range(SEEDS))
    report(f"  with each guessed constant moved by up to {SHAKE:.0%}", shaken, "seeds")


def _vacations(load_rps: int, **changes: Any) -> None:
    plan = _plan(_recipe(0, metronome=changes), "steady", "metronome", load_rps)
    cycles_us, table = serve(plan).cycles_us, plan.recipe.metronome
    assert cycles_us is not None
    vacation_us, busy_us, short_us = cycles_us.mean(axis=1)
    low_us = metronome.low_load_vacation_us(short_us, table.threads)
    high_us = metronome.high_load_vacation_us(short_us, table.long_sleep_us, table.threads)
    print(
        f"{load_rps:>8,} load {busy_us / (busy_us + vacation_us):.2f}  T_S {short_us:.1f} µs  "
        f"vacation {vacation_us:.1f} µs; by the equations {low_us:.1f} at low load, "
        f"{high_us:.1f} at high  busy cores {_measure(plan)['busy_cores']:.2f}"
    )


def _bunching(load_rps: int, jitter_us: float) -> None:
    equal = {"vacation_us": 50 / 3, "long_sleep_us": 50, "smoothing": 0, "jitter_us": jitter_us}
    plan = _plan(_recipe(0, metronome=_FREE_WAKEUPS | equal), "steady", "metronome", load_rps)
    cycles_us = serve(plan).cycles_us
    assert cycles_us is not None
    what = f"Vacations under 5 µs at {load_rps:,} requests/s, with {jitter_us} µs of jitter"
    report(what, 100 * (cycles_us[0] < 5).mean(), "%")


def main() -> None:
    print(f"Simulated. The median, least and most of {SEEDS} seeds.")
    for load_rps in (20_000, 50_000, 80_000):
        for system in ("performance", "ondemand", "nmap-simple", "nmap"):
            _row("bursty", system, load_rps, "p99_us", "power_w")
    for load_rps in (12_000, 60_000, 150_000):
        for system in ("performance", "carb"):
            _row("steady", system, load_rps, "p95_us", "power_w", "last_cores")
    for system in ("busy_poll", "metronome"):
        _row("steady", system, 12_000, "p99_us", "power_w", "busy_cores")
    for title, changes in (("the recipe's timers", {}), ("free wake-ups", _FREE_WAKEUPS)):
        print(f"Metronome with {title}:")
        for load_rps in (1000, 12_000, 200_000, 400_000, 540_000):
            _vacations(load_rps, **changes)
    _bunching(500, jitter_us=1.5)
    _bunching(20_000, jitter_us=0.3)
    _count("ondemand misses the SLA that NMAP meets, below performance's energy", _nmap_holds)
    _count("CARB ends on fewer cores, with a lower p95", _carb_holds)
    _count("Metronome's CPU use rises with load, and stays below polling's", _metronome_holds)

"""Where a simulated run's energy truly went, to check `explain` against."""

from dataclasses import replace
from functools import cache

import numpy as np

from jouletrace.loaders.importing.simulating import built_in_path, read_simulation
from jouletrace.models.simulator import simulate


@cache
def _demo_plans():
    return read_simulation(built_in_path("demo")).plans.values()


def _joules(plan, sleep_share=1, **power):
    """Simulate again with some sources of power off. They play no part in a run's timing."""
    machine = plan.recipe.machine
    states = [
        state.model_copy(update={"power_fraction": state.power_fraction * sleep_share})
        for state in machine.sleep_states
    ]
    changes = {"power": machine.power.model_copy(update=power), "sleep_states": states}
    recipe = plan.recipe.model_copy(update={"machine": machine.model_copy(update=changes)})
    run = simulate(replace(plan, recipe=recipe))
    return run.energy["energy_j"].sum(), run


@cache
def _true_energy(workload, system, load, itr_us, dvfs_ghz):
    """Give the means of static, active and idle energy, instructions and cycles."""
    rows = []
    for plan in _demo_plans():
        key = plan.workload, plan.system, plan.load, plan.itr_us, plan.dvfs_ghz
        if key == (workload, system, load, itr_us, dvfs_ghz):
            total_j, run = _joules(plan)
            working_j, _ = _joules(plan, 0, package_w=0, uncore_w_per_v2=0)
            uncore_j, _ = _joules(plan, package_w=0, core_w_per_ghz_v2=0)
            counted = {name: values.sum() for name, values in run.counters.items()}
            busy = counted["ref_cycles"] * 1e6 / run.fields["tsc_khz"] / counted["interval_ns"]
            static_j = plan.recipe.machine.power.package_w * run.window_ns / 1e9
            # What the cores' voltage costs the rest of the chip is shared out by their time.
            active_j = working_j + uncore_j * busy
            idle_j = total_j - static_j - active_j
            rows.append([static_j, active_j, idle_j, counted["instructions"], counted["cycles"]])
    return np.mean(rows, axis=0)


def true_parts(against, run):
    """Give the true joules of each part, between the settings of two of the demo's runs."""
    names = ("workload", "system", "load", "itr_us", "dvfs_ghz")
    a, b = (
        _true_energy(*(each[name] if each[name] == each[name] else None for name in names))
        for each in (against, run)
    )
    (static_j, active_j, idle_j, *_), (_, growth, _, instructions, cycles) = (
        b - a,
        np.log(np.maximum(b, 1e-12) / np.maximum(a, 1e-12)),
    )
    weight_j = active_j / growth
    return {
        "static power": static_j,
        "work per request": weight_j * instructions,
        "cycles per instruction": weight_j * (cycles - instructions),
        "cost of a cycle": weight_j * (growth - cycles),
        "sleep": idle_j,
    }

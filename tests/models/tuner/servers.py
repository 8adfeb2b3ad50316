"""Made-up servers, on purpose not of the prior's form, and sweeps of them."""

import numpy as np
import pandas as pd

from jouletrace.models.filters import Filters
from jouletrace.models.frames import with_derived
from jouletrace.models.runs import RUN_FIELDS, TEXT_FIELDS
from jouletrace.models.sweeps import find_sweeps
from jouletrace.models.tuner.space import Space
from jouletrace.models.workloads import workloads_in

GRID = Space.grid(
    itr_us=[0, 2, 10, 20, 50, 100, 150, 200, 300, 400, 600], dvfs_ghz=np.arange(12, 31, 2) / 10
)


def open_loop(itr_us=100.0, dvfs_ghz=2.0):
    return {
        "time_s": 20.0 + 0 * itr_us,
        "p99_us": 35 + 1.2 * itr_us + 50 * np.exp(5 * (1.9 - dvfs_ghz) - itr_us / 500),
        "energy_j": 600 + 120 * dvfs_ghz**2 * (1 + 0.5 * np.exp(-itr_us / 150)),
    }


def closed_loop(itr_us, dvfs_ghz):
    time_s = 1 + 1 / dvfs_ghz + 0.1 * np.log((itr_us + 5) / 25) ** 2
    return {"time_s": time_s, "energy_j": time_s * (14 + dvfs_ghz**3)}


def drive(tuner, server, trials):
    for _ in range(trials):
        setting = tuner.ask()
        tuner.tell(setting, server(**setting))
    return tuner.best()


def excess_pct(space, goal, server, setting):
    """By brute force over a grid. Infinite for a setting that breaks the SLA."""
    everywhere = server(**dict(zip(space.knobs, np.meshgrid(*space.levels), strict=True)))
    lowest = goal.cost(everywhere)[goal.meets_sla(everywhere)].min()
    there = server(**setting)
    return 100 * (goal.cost(there) / lowest - 1) if goal.meets_sla(there) else np.inf


def grid_runs(server=open_loop):
    return [setting | server(**setting) for setting in map(GRID.setting, GRID.rows)]


def sweep_of(runs):
    shared = {"campaign": "c", "workload": "w", "system": "s", "load": 1000.0, "status": "ok"}
    shared |= {"itr_mode": "fixed", "dvfs_mode": "fixed", "origin": "simulated", "has_trace": False}
    rows = [shared | run | {"run_id": f"{at:04}"} for at, run in enumerate(runs)]
    numeric = [name for name in RUN_FIELDS if name not in {*TEXT_FIELDS, "has_trace"}]
    frame = pd.DataFrame(rows, columns=list(RUN_FIELDS)).astype(dict.fromkeys(numeric, float))
    (sweep,) = find_sweeps(workloads_in(with_derived(frame)), Filters())
    return sweep

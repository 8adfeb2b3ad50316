"""Made-up servers, on purpose not of the prior's form, and sweeps of them."""

import itertools

import numpy as np
import pandas as pd

from jouletrace.models.filters import Filters
from jouletrace.models.frames import with_derived
from jouletrace.models.runs import RUN_FIELDS, TEXT_FIELDS
from jouletrace.models.tuner.landscape import landscapes
from jouletrace.models.tuner.options import tuning_goal
from jouletrace.models.workloads import Workload

GRID = {
    "itr_us": [0, 2, 10, 20, 50, 100, 150, 200, 300, 400, 600],
    "dvfs_ghz": (np.arange(12, 31, 2) / 10).tolist(),
}


def open_loop(itr_us=100.0, dvfs_ghz=2.0):
    return {
        "time_s": 20.0 + 0 * itr_us,
        "p99_us": 35 + 1.2 * itr_us + 50 * np.exp(5 * (1.9 - dvfs_ghz) - itr_us / 500),
        "energy_j": 600 + 120 * dvfs_ghz**2 * (1 + 0.5 * np.exp(-itr_us / 150)),
    }


def closed_loop(itr_us, dvfs_ghz):
    time_s = 1 + 1 / dvfs_ghz + 0.1 * np.log((itr_us + 5) / 25) ** 2
    energy_j = time_s * (14 + dvfs_ghz**3)
    return {"time_s": time_s, "energy_j": energy_j, "edp_js": energy_j * time_s}


def settings_of(levels):
    return [dict(zip(levels, own, strict=True)) for own in itertools.product(*levels.values())]


def grid_runs(server=open_loop, levels=GRID):
    return [setting | server(**setting) for setting in settings_of(levels)]


def landscape_of(runs, **goal):
    shared = {"campaign": "c", "workload": "w", "system": "s", "load": 1000.0, "status": "ok"}
    shared |= {"itr_mode": "fixed", "dvfs_mode": "fixed", "origin": "simulated", "has_trace": False}
    rows = [shared | {"notes": ""} | run | {"run_id": f"{at:04}"} for at, run in enumerate(runs)]
    frame = pd.DataFrame(rows, columns=list(dict.fromkeys(itertools.chain(RUN_FIELDS, *runs))))
    numeric = [name for name in RUN_FIELDS if name not in {*TEXT_FIELDS, "has_trace"}]
    workload = Workload.of(with_derived(frame.astype(dict.fromkeys(numeric, float))))
    (landscape,) = landscapes(workload, tuning_goal(workload, **goal), Filters())
    return landscape

"""Sweeps drawn from the paper's equations with known α and β, written apart from the models."""

import numpy as np
import pandas as pd

from jouletrace.api.questions import FitQuestion
from jouletrace.models.filters import Filters
from jouletrace.models.fit import DEFAULT_MODEL
from jouletrace.models.fit.fitting import fit_models
from jouletrace.models.fit.observations import observe
from jouletrace.models.fit.sweeps import find_sweeps
from jouletrace.models.frames import with_derived
from jouletrace.models.runs import RUN_FIELDS
from jouletrace.models.workloads import workloads_in

LOOPS = ("open", "closed")
DELAYS_US = (2, 10, 20, 50, 100, 200)
FREQUENCIES_GHZ = (1.2, 1.5, 1.8, 2.1, 2.4, 2.7, 3.0)
PHI, WORK_US, STATIC_W, WORK_W = 0.8, 30.0, 20.0, 15.0
RATE_RPS, CORES, WINDOW_S, REQUESTS, TSC_KHZ = 40_000, 4, 10.0, 5000, 3_000_000


def truth(loop, itr_us, ghz, alpha=-0.3, beta=0.5):
    """Give a run's results without noise. A delay of None polls."""
    speed = ghz / max(FREQUENCIES_GHZ)
    work_us = WORK_US / speed ** (1 + alpha)
    latency_us = PHI * (itr_us or 0) + work_us
    time_s = WINDOW_S if loop == "open" else REQUESTS * latency_us / 1e6
    requests, cores = (RATE_RPS * WINDOW_S, CORES) if loop == "open" else (REQUESTS, 1)
    busy_s = cores * time_s if itr_us is None else requests * work_us / 1e6
    results = {
        "time_s": time_s,
        "energy_j": STATIC_W * time_s + WORK_W * speed ** (2 + beta) * busy_s,
        "ref_cycles": busy_s * TSC_KHZ * 1e3,
        "cores": cores,
    }
    if loop == "open":
        return results | {"p99_us": latency_us, "load": RATE_RPS}
    return results | {"requests": REQUESTS}


def runs(
    loop="open",
    *,
    alpha=-0.3,
    beta=0.5,
    noise=0.01,
    seed=1,
    busy=True,
    delays_us=DELAYS_US,
    frequencies_ghz=FREQUENCIES_GHZ,
):
    """Make a table that a user would import."""
    random, rows = np.random.default_rng(seed), []
    for itr_us in delays_us:
        for ghz in frequencies_ghz:
            row = truth(loop, itr_us, ghz, alpha, beta)
            for name in ("p99_us" if loop == "open" else "time_s", "energy_j", "ref_cycles"):
                row[name] *= random.lognormal(0, noise)
            mode = "poll" if itr_us is None else "fixed"
            rows.append(row | {"itr_mode": mode, "itr_us": itr_us, "dvfs_ghz": ghz})
    table = pd.DataFrame(rows).astype({"itr_us": float})
    table = table.assign(workload=loop, system="os", dvfs_mode="fixed", tsc_khz=TSC_KHZ)
    return table if busy else table.drop(columns="ref_cycles")


def sweep_of(table, **asked):
    """Take a table's one sweep as the store would give it, with the goal of `fit`'s options."""
    about = {"campaign": "generated", "status": "ok", "origin": "simulated", "has_trace": False}
    stored = table.assign(**about, notes="", run_id=table.index.astype(str))
    columns = list(dict.fromkeys([*RUN_FIELDS, *table]))
    (workload,) = workloads_in(with_derived(stored.reindex(columns=columns)))
    (sweep,) = find_sweeps(workload, FitQuestion.parse(asked).goal(workload), Filters())
    return sweep


def observed(loop="open", **options):
    return observe(sweep_of(runs(loop, **options)))


def fit_model(data, model=DEFAULT_MODEL):
    return fit_models(data, [model])[model]

"""Generated catalogs: sweeps of the study's shape, as many as a benchmark needs."""

import os
import shutil
from collections.abc import Iterator
from itertools import count, islice, product
from pathlib import Path

import numpy as np

from benchmarks.stores import cached, trace_store
from jouletrace.loaders.store.catalog import Catalog
from jouletrace.loaders.store.commit import Change, commit
from jouletrace.loaders.store.store import Store
from jouletrace.models.runs import Run, digest

_WORKLOADS = ("memcached", "memcached-silo")
_SYSTEMS = ("linux_tuned", "ebbrt_tuned")
_LOADS = (200_000, 400_000, 600_000)
_ITRS_US = (2, 10, 20, 30, 40, 50, 100, 200, 250, 300, 350, 400)
_FREQUENCIES_GHZ = tuple(tenths / 10 for tenths in range(13, 30, 2))
_CAPS_W = (55, 75, 95, 135)
_REPEATS = 5
_SETTINGS = {
    "system": _SYSTEMS,
    "load": _LOADS,
    "power_cap_w": _CAPS_W,
    "itr_us": _ITRS_US,
    "dvfs_ghz": _FREQUENCIES_GHZ,
    "repeat": range(_REPEATS),
}


def sweep_store(runs: int) -> Store:
    """Every run has a trace and its measures. They all name one copy of the 5M-row trace."""

    def build(folder: Path) -> None:
        store, source = Store(folder), trace_store("5m")
        store.create()
        shutil.copytree(str(source.root / "runs"), folder / "runs", copy_function=os.link)
        rows = list(islice(_sweeps(Catalog(source).run("5m")), runs))
        commit(store, lambda _: Change(add=rows))

    return Store(cached(f"sweeps-{runs}", build))


def run_id(row: int) -> str:
    return digest({"row": row})


def _sweeps(example: Run) -> Iterator[Run]:
    """Campaign after campaign. A workload has 12,960 runs; the study's largest has about 14,000."""
    random, rows = np.random.default_rng(0), count()
    fixed = ("cores", "energy_packages", "tsc_khz")
    measures = {n: v for n, v in example.items() if isinstance(v, float) and n not in fixed}
    for campaign in count():
        for workload, *values in product(_WORKLOADS, *_SETTINGS.values()):
            setting = dict(zip(_SETTINGS, values, strict=True))
            about = {"campaign": f"simulated-{campaign}", "workload": workload}
            noisy = np.array(list(measures.values())) * random.normal(1, 0.005, len(measures))
            run = example | dict(zip(measures, noisy.tolist(), strict=True)) | about | setting
            yield run | _results(run, random) | {"run_id": run_id(next(rows))}


def _results(run: Run, random: np.random.Generator) -> Run:
    """A longer delay and a slower clock save energy and cost latency."""
    busy = run["load"] / 300_000 / (run["dvfs_ghz"] + 1)
    p99_us = (40 + 1.1 * run["itr_us"] + 60 / (1 - busy)) * random.lognormal(0, 0.04)
    watts = 45 + 14 * busy * run["dvfs_ghz"] ** 2 + 200 / (10 + run["itr_us"])
    return {
        "time_s": 20.0,
        "energy_j": 20 * watts * random.normal(1, 0.01),
        "achieved_rps": run["load"] * random.normal(1, 0.005),
        "p50_us": p99_us / 2,
        "p99_us": p99_us,
    }

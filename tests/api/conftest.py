from itertools import product

import pandas as pd
import pytest

import jouletrace as library


def lab_runs():
    """A made-up sweep of four knobs and three meters, in which each goal has another winner."""
    rows = []
    knobs = product((10, 100, 400), (1.2, 2.0), (2, 8), ("C1", "C6"), (0, 1))
    for itr_us, dvfs_ghz, threads, cstate, repeat in knobs:
        p99_us = 60 + itr_us + 80 / dvfs_ghz + (40 if cstate == "C6" else 0) + repeat
        energy_j = 900 + 300 * dvfs_ghz - itr_us / 4 + 5 * threads - (90 if cstate == "C6" else 0)
        rows.append(
            {"workload": "kv", "system": "tuned", "load": 1000, "itr_us": itr_us}
            | {"dvfs_ghz": dvfs_ghz, "knob_threads": threads, "knob_cstate": cstate}
            | {"repeat": repeat, "time_s": 20, "achieved_rps": 1000, "p99_us": p99_us}
            | {"p99.9_us": 3 * p99_us, "energy_j": energy_j + repeat}
            | {"dram_energy_j": 400 / threads, "wall_power_w": energy_j / 20 + 100 / threads}
        )
    return pd.DataFrame(rows)


@pytest.fixture
def runs():
    return lab_runs()


@pytest.fixture
def store_of(tmp_path):
    def make(runs):
        runs.to_csv(tmp_path / "sweep.csv", index=False)
        store = library.open(tmp_path / "store")
        store.import_(tmp_path / "sweep.csv", campaign="lab")
        return store

    return make


@pytest.fixture(scope="session")
def lab_folder(tmp_path_factory):
    """A store of `lab_runs`. Tests must not write to it."""
    folder = tmp_path_factory.mktemp("lab")
    lab_runs().to_csv(folder / "sweep.csv", index=False)
    library.open(folder / "store").import_(folder / "sweep.csv", campaign="lab")
    return folder / "store"


@pytest.fixture
def lab(lab_folder):
    return library.open(lab_folder)

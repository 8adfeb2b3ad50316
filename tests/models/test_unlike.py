"""Which columns make a setting's repeats unlike, and which raise no alarm."""

import numpy as np
import pandas as pd
import pytest

from jouletrace.models.unlike import find_unlike

NOISE = np.random.default_rng(1)


def unlike(name, values, per_setting=4, **more):
    runs = pd.DataFrame({"setting": np.arange(len(values)) // per_setting, name: values})
    about = {"repeat": np.nan, "origin": "imported", "source": "lab/a.csv:2", "has_trace": False}
    return find_unlike(runs.assign(**about | more))


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("cstate_limit", ["C1", "C6"]),
        ("hostname", ["a", "b"]),
        ("threads", [4.0, 8.0]),
        ("cores", [4.0, 8.0]),
        ("nmappers", [4.0, 8.0, 12.0, 16.0]),
        ("sleepdisable", [0.0, 1.0]),
        ("kernel", ["5.1", "5.10"]),
        ("power_limit_level", [1.0, 2.0]),
        ("flavour", ["x", "y", "x", "y"] * 5),
        ("zeta", [16.0, 16.0, 64.0, 64.0] * 5),
        ("timeout_ms", [10.0, 20.0, 50.0, 100.0] * 5),
    ],
)
def test_a_column_that_looks_like_a_setting(name, values):
    [found] = unlike(name, values)
    assert f"differ in {name}" in found.caution and f"--knob {name}" in found.caution


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("fan_rpm", [5400.0, 5410.0] * 10),
        ("core_temp_c", [41.0, 42.0] * 10),
        ("errors", [0.0, 1.0] * 10),
        ("wall_power_w", [150.0, 151.0] * 10),
        ("p99.9_us", [300.0, 310.0] * 10),
        ("queue_depth_avg", [1.0, 2.0]),
        ("zeta", NOISE.normal(size=20)),
        ("zeta", NOISE.poisson(0.3, 80).astype(float)),
        ("zeta", [5.0, 7.0]),
        ("n", [1.0, 2.0, 3.0, 4.0] * 5),
        ("comment", ["warm", "cold"] * 10),
        ("timestamp", [1.7e9, 1.8e9]),
        ("at", ["2026-03-04", "2026-03-05"] * 10),
        ("at", ["4 Mar 2026", "5 Mar 2026"] * 10),
        ("log", ["a.txt", "b.txt"]),
        ("tag", [f"x{number}" for number in range(20)]),
        ("threads", [4.0] * 4 + [8.0] * 4),
        ("threads", [4.0, np.nan]),
    ],
)
def test_measurements_times_comments_and_names_raise_no_alarm(name, values):
    assert unlike(name, values) == []


def test_a_column_that_follows_the_repeat_is_no_setting():
    assert not unlike("zeta", [7.0, 9.0] * 5, 2, repeat=[0, 1] * 5)
    assert unlike("zeta", [7.0, 9.0] * 5, 2, repeat=0)


def test_folders_count_only_for_imported_runs():
    sources = ["a/out/r.csv:2", "b/out/r.csv:2"]
    assert "folders (a/out and b/out)" in unlike("x", [1.0, 1.0], source=sources)[0].caution
    assert not unlike("x", [1.0, 1.0], source=sources, origin="simulated")

"""jouletrace tune SWEEP.toml."""

import json
import math

import pytest

from jouletrace.collector.knobs import current_setting
from jouletrace.collector.sweeps.judge import Judge
from jouletrace.collector.sweeps.spec import Tuning
from jouletrace.collector.sweeps.watch import wait_for_reason
from jouletrace.models.tuner.goal import Goal
from rigs.machines import contents

GRID = 'itr_us = [0, 50, 100, 200, 400, "default"]\ndvfs_ghz = [1.2, 1.8, 2.4, 2.9]'


def best_of(rows):
    (best,) = {(row["itr_us"], row["dvfs_ghz"]) for row in rows if row["is_best"]}
    return best


def test_the_best_within_the_sla_is_found_stored_and_not_applied(lab):
    before = contents(lab.host)
    lab.write(f"{GRID}\n[tune]\nsla_us = 900\ntrials = 3")
    outcome = lab.run("tune", "--sla-us", 350, "--trials", 8)
    # p99 is the delay + 240 / GHz, so 200 µs at 1.2 GHz is cheaper but too slow.
    assert best_of(outcome.rows) == (100, 1.2)
    assert [row["trial"] for row in outcome.rows] == list(range(1, 9))
    assert all(row["meets_sla"] == (row["p99_us"] <= 350) for row in outcome.rows)
    assert set(lab.stored().run_id) == {row["run_id"] for row in outcome.rows}
    assert "Best of 8 trials: linux_tuned load=1000 itr_us=100 dvfs_ghz=1.2" in outcome.stderr
    assert contents(lab.host) == before


def test_without_energy_it_goes_by_busy_time_and_apply_lasts_until_restore(lab):
    before, lab.has_energy = contents(lab.host), False
    lab.write("itr_us = [0, 200]\ndvfs_ghz = 1.8")
    outcome = lab.run("tune", "--trials", 3, "--apply")
    assert "measures no energy. Searching for the lowest CPU busy time" in outcome.stderr
    assert lab.stored().energy_j.isna().all()
    now = current_setting(lab.host, "test0")
    assert (now["itr_us"], now["dvfs_ghz"]) == best_of(outcome.rows) == (200, 1.8)
    lab.jouletrace("restore")
    assert contents(lab.host) == before


@pytest.mark.parametrize(
    ("twist", "said"),
    [("p99=900", "The nearest is"), ("exit 1", "None of 2 trials"), ("rate=500", "the full load")],
)
def test_nothing_is_applied_if_nothing_will_do(lab, twist, said):
    before = contents(lab.host)
    lab.write(GRID)
    lab.twist(twist)
    outcome = lab.run("tune", "--trials", 2, "--apply")
    assert (outcome.exit_code, len(json.loads(outcome.stdout))) == (1, 2)
    assert said in outcome.stderr
    assert contents(lab.host) == before


def test_a_small_space_is_tried_whole_before_any_setting_is_measured_again(lab):
    lab.write("itr_us = [10, 50, 400]", workload="", command=["./client", "9"])
    rows = lab.run("tune", "--trials", 4, "--objective", "latency").rows
    assert sorted(row["itr_us"] for row in rows[:3]) == [10, 50, 400]
    assert [row["repeat"] for row in rows] == [0, 0, 0, 1]


def test_a_closed_loop_is_judged_for_equal_work():
    judge = Judge(Goal("edp", "closed"), requests=1000)
    run = {"status": "ok", "load": None, "energy_j": 30, "time_s": 10, "requests": 2000}
    assert judge.results(run) == {"energy_j": 15, "time_s": 5, "p99_us": None}


def test_a_watch_tunes_again_when_the_load_shifts(lab, monkeypatch):
    rates, in_force = iter([1000, 1100, 5000, 5000, 5000]), []

    def rate(interface, window_s):
        in_force.append(current_setting(lab.host, interface)["itr_us"])
        return next(rates)

    monkeypatch.setattr("jouletrace.collector.sweeps.tuning.packet_rate", rate)
    lab.write("itr_us = [100, 200]")
    lab.twist('[ "$(wc -l < calls)" -gt 3 ] && p99=$((p99 + 250))')
    outcome = lab.run("tune", "--trials", 2, "--watch", "--rounds", 2, "--apply")
    bests = {row["campaign"]: row["itr_us"] for row in outcome.rows if row["is_best"]}
    assert list(bests.values()) == [200, 100]
    assert "from 1,000 to 5,000 packets/s" in outcome.stderr
    assert in_force == [0, 200, 200, 200, 200]
    assert current_setting(lab.host, "test0")["itr_us"] == 100
    assert lab.stored().campaign.nunique() == 2


@pytest.mark.parametrize(
    ("tuned_at", "rates", "shift_pct", "reason"),
    [
        (1000, [1000, 9000, 1000, 9000], 25, "35 s have passed"),
        (1000, [1000, 700, 600], 25, "to 600 packets/s"),
        (2, [40, 60, 50, 40], 25, "35 s have passed"),
        (0, [9000] * 4, math.inf, "35 s have passed"),
    ],
    ids=["bursts", "a fall", "a quiet link", "period only"],
)
def test_reasons_to_tune_again(tuned_at, rates, shift_pct, reason):
    windows_s = []

    def rate(window_s):
        windows_s.append(window_s)
        return rates[len(windows_s) - 1]

    assert reason in wait_for_reason(Tuning(every_s=35, load_shift_pct=shift_pct), tuned_at, rate)
    assert windows_s == [10, 10, 10, 5][: len(rates)]


@pytest.mark.parametrize(
    ("systems", "arguments", "message"),
    [
        (GRID, ("--apply",), "Choose one load"),
        (GRID, ("--replay",), "or --replay"),
        (GRID, ("--rounds", 2), "need --watch"),
        (GRID, ("--watch", "--every-s", "soon"), "--every-s 'soon'"),
        (GRID, ("--itr-us", 50), "is for --replay"),
        (GRID, ("--system", "other"), "no system 'other'"),
        ("itr_us = 10", (), "two or more numbers"),
        (f"{GRID}\n[systems.other]\n{GRID}", (), "with --system"),
    ],
)
def test_bad_requests_run_nothing(lab, systems, arguments, message):
    lab.write(systems, workload="loads = [1000, 2000]")
    outcome = lab.run("tune", *arguments)
    assert (outcome.exit_code, outcome.stdout, lab.calls) == (1, "", [])
    assert message in outcome.stderr

"""jouletrace sweep."""

import json
import os
from pathlib import Path

import pytest

from jouletrace.collector.knobs.knob import wait_until
from rigs.machines import NET, POLICY, contents


def is_gone(pid):
    """A zombie is gone too: not every container's init reaps."""
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] == "Z"
    except OSError:
        return True


def test_every_knob_is_set_for_its_trial_stored_as_asked_and_applied_and_restored(lab):
    before = contents(lab.host)
    lab.write("itr_us = [50, 200]\ndvfs_ghz = [1.2, 2.0]\npower_cap_w = 75\nsleep_limit_us = 5")
    outcome = lab.run("sweep")
    names = ("system", "itr_us", "asked_dvfs_ghz", "dvfs_ghz", "power_cap_w", "knob_sleep_limit_us")
    assert {tuple(row[name] for name in (*names, "p99_us")) for row in outcome.rows} == {
        ("linux_tuned", 50, 1.2, 1.2, 75, 2, 250),
        ("linux_tuned", 200, 1.2, 1.2, 75, 2, 400),
        ("linux_tuned", 50, 2.0, 1.8, 75, 2, 183),
        ("linux_tuned", 200, 2.0, 1.8, 75, 2, 333),
        ("linux_default", 0, None, None, 135, 133, 82),
    }
    runs = lab.stored()
    assert set(runs.campaign) == {"lab"}
    assert "warning: 2 GHz will run at the step of 1.8 GHz." in outcome.stderr
    assert (
        runs[runs.dvfs_ghz == 1.8].notes.str.contains("dvfs_ghz 2, and .* took 1.8").tolist()
        == [True] * 2
    )
    assert list(runs[runs.system == "linux_default"].governor) == ["ondemand"]
    assert contents(lab.host) == before
    assert len(lab.calls) == 1 + 5
    assert "[1/5, ETA" in outcome.stderr


def test_a_dry_run_changes_nothing_and_gives_a_shuffled_order_that_the_seed_fixes(lab):
    def order(seed):
        lab.write("itr_us = { from = 10, to = 100, step = 10 }", f"repeats = 2\nseed = {seed}")
        return [(row["repeat"], row["itr_us"]) for row in lab.run("sweep", "--dry-run").rows]

    first = order(1)
    assert first == order(1) != order(2)
    assert [repeat for repeat, _ in first] == [0] * 11 + [1] * 11
    delays = [delay_us for _, delay_us in first if delay_us]
    assert sorted(delays[:10]) == sorted(delays[10:]) == list(range(10, 101, 10))
    assert sorted(delays[:10]) != delays[:10] != delays[10:]
    assert not (lab.calls or (lab.folder / "store").exists() or lab.host.exists("/run"))


def test_an_interrupted_sweep_restores_and_resumes_without_repeating_a_trial(lab):
    before = contents(lab.host)
    lab.write("itr_us = [10, 20, 30]")
    lab.twist(f'[ "$(wc -l < calls)" = 4 ] && kill -TERM {os.getpid()} && sleep 60')
    stopped = lab.run("sweep")
    assert (stopped.exit_code, len(lab.stored()), contents(lab.host)) == (143, 2, before)
    assert len(lab.run("sweep").rows) == 2
    assert sorted(lab.stored().itr_us) == [0, 10, 20, 30]
    assert lab.run("sweep").rows == []
    lab.write("itr_us = [10, 20, 30, 40]")
    assert [row["itr_us"] for row in lab.run("sweep").rows] == [40]


def test_another_command_may_not_join_a_campaign(lab):
    lab.write("itr_us = 10", "repeats = 1\nbaseline = false")
    assert len(lab.run("sweep").rows) == 1
    lab.write("itr_us = 10", "repeats = 1\nbaseline = false", command=["./client", "{load}", "-x"])
    assert "--campaign" in lab.run("sweep").stderr
    assert [row["campaign"] for row in lab.run("sweep", "--campaign", "new").rows] == ["new"]


def test_failed_trials_are_stored_with_their_cause_and_the_sweep_goes_on(lab):
    lab.write("itr_us = [1, 2, 3, 4]", workload="loads = 1000\nwarmup_runs = 0")
    lab.twist(
        "case $delay_ns in 1000) echo no route >&2; exit 3;; 2000) echo hello; exit;; "
        "3000) kill -KILL $$;; esac"
    )
    outcome = lab.run("sweep")
    assert outcome.exit_code == 1
    assert "3 of 5 trials failed" in outcome.stderr
    runs = {row["itr_us"]: row for row in json.loads(outcome.stdout)}
    assert [runs[n]["status"] for n in range(5)] == ["ok", "failed", "failed", "failed", "ok"]
    assert "exited with status 3: 'no route'" in runs[1]["notes"]
    assert "holds no report" in runs[2]["notes"]
    assert "killed by signal 9" in runs[3]["notes"]
    lab.twist("")
    assert "3 failed earlier" in lab.run("sweep").stderr
    assert sorted(row["itr_us"] for row in lab.run("sweep", "--retry-failed").rows) == [1, 2, 3]
    assert lab.run("sweep", "--retry-failed").rows == []


def test_a_time_limit_ends_the_workload_and_all_that_it_started(lab):
    top, workload = "repeats = 1\nbaseline = false", "loads = 1\nwarmup_runs = 0\ntime_limit_s = 1"
    lab.write("itr_us = 10", top, workload)
    lab.twist("(trap '' TERM; exec sleep 60) & echo $! > child; wait")
    assert "passed its time limit of 1 s" in lab.run("sweep").stderr
    assert wait_until(lambda: is_gone(int((lab.folder / "child").read_text())), 20)


def test_a_refused_setting_fails_only_its_trials(lab):
    # The two CPUs have no step in common near 2.4 GHz.
    lab.host.write(f"{POLICY}1/scaling_available_frequencies", "2900000 1200000")
    lab.write("dvfs_ghz = [1.2, 2.4]")
    rows = {row["asked_dvfs_ghz"]: row for row in json.loads(lab.run("sweep").stdout)}
    assert [rows[ghz]["status"] for ghz in (None, 1.2, 2.4)] == ["ok", "ok", "failed"]
    assert (rows[2.4]["dvfs_ghz"], rows[2.4]["energy_j"]) == (None, None)
    assert "different frequencies" in rows[2.4]["notes"]


def test_a_knob_that_moves_during_a_trial_makes_it_suspect(lab):
    lab.write("itr_us = 10", "repeats = 1\nbaseline = false")
    lab.twist(f"echo 70000 > tree{NET}/gro_flush_timeout")
    (row,) = lab.run("sweep").rows
    assert row["status"] == "suspect"
    assert "changed the setting to ITR 70 µs" in row["notes"]


def test_arguments_stay_text_and_hooks_surround_each_trial(lab):
    lab.write(
        'itr_us = 10\noptions = { mix = "a; touch hacked {load}" }',
        "repeats = 1\nbaseline = false",
        'loads = 2e5\nwarmup_runs = 0\nbefore = ["./client", 1]\nafter = ["./client", 2]',
        ["./client", "{load}", "{mix}", "{itr_us}/{dvfs_ghz}", "{{load}}", '{"a":1}', "${HOME}"],
    )
    assert lab.run("sweep").rows[0]["knob_mix"] == "a; touch hacked {load}"
    middle = '200000 a; touch hacked {load} 10/default {load} {"a":1} ${HOME}'
    assert lab.calls == ["1", middle, "2"]


@pytest.mark.parametrize("has_rapl", [True, False])
def test_the_workloads_own_energy_counts_only_where_none_is_measured(lab, has_rapl):
    lab.has_energy = has_rapl
    lab.write("itr_us = 10", "repeats = 1\nbaseline = false")
    lab.twist("""more=', "energy_j": 7, "time_s": 0.5, "hits": 3'""")
    (row,) = lab.run("sweep").rows
    assert (row["bench_energy_j"], row["time_s"], row["hits"]) == (7, 1, 3)
    assert (row["energy_j"] == 7) != has_rapl
    assert "include the load generator's start-up" in row["notes"]

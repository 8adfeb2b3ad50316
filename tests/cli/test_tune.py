import statistics

import pytest

from tests.outputs import csv_rows

MEMCACHED = ("--workload", "memcached", "--system", "linux_tuned")


@pytest.fixture
def tune(jouletrace, demo_store):
    def run(*arguments, store=demo_store, form="json"):
        return jouletrace("tune", "--replay", "--store", store, "--format", form, *arguments)

    return run


def test_trials_are_medians_of_stored_runs_and_end_at_the_best(jouletrace, tune, study_store):
    sweep = (*MEMCACHED, "--load", 600_000)
    listed = jouletrace("runs", "--store", study_store, "--format", "json", *sweep).rows
    repeats = {}
    for run in listed:
        if run["status"] != "failed" and run["power_cap_w"] == 135:
            repeats.setdefault((run["itr_us"], run["dvfs_ghz"]), []).append(run)
    medians = {
        setting: [statistics.median(run[name] for run in runs) for name in ("energy_j", "p99_us")]
        for setting, runs in repeats.items()
    }
    _, best = min((energy_j, s) for s, (energy_j, p99_us) in medians.items() if p99_us <= 200)

    outcome = tune(*sweep, "--sla-us", 200, "--trials", 15, store=study_store)
    rows = outcome.rows
    assert [row["trial"] for row in rows] == list(range(1, 16))
    for row in rows:
        expected = medians[row["itr_us"], row["dvfs_ghz"]]
        assert [row["energy_j"], row["p99_us"]] == pytest.approx(expected)
    assert (rows[-1]["best_itr_us"], rows[-1]["best_dvfs_ghz"]) == best
    assert f"found the best of {len(medians)} settings" in outcome.stderr


def test_the_seed_fixes_the_trials_and_more_trials_extend_them(tune):
    def settings(*arguments):
        rows = tune(*MEMCACHED, "--load", 150_000, *arguments).rows
        return [(row["itr_us"], row["dvfs_ghz"]) for row in rows]

    usual = settings()
    assert len(usual) == 12
    assert settings("--trials", 5) == usual[:5]
    for option in (("--seed", 1), ("--penalty",), ("--noisy",), ("--prior", "quadratic")):
        assert settings(*option) != usual


def test_csv_and_json_agree_and_simulated_data_says_so(tune):
    arguments = (*MEMCACHED, "--load", 50_000, "--objective", "latency", "--sla-us", "off")
    outcome = tune(*arguments)
    table = csv_rows(tune(*arguments, form="csv").stdout)
    assert [list(row) for row in table] == [list(row) for row in outcome.rows]
    assert [float(row["p99_us"]) for row in table] == [row["p99_us"] for row in outcome.rows]
    assert {(row["origin"], row["sla_us"]) for row in outcome.rows} == {("simulated", None)}
    assert "(simulated): lowest p99 latency\n" in outcome.stderr
    assert "simulated" in tune(*arguments, form="table").stdout


def test_each_matching_sweep_is_searched_apart(tune):
    outcome = tune("--workload", "netpipe", "--load", 64, "--trials", 2, "--sla-us", 100)
    trials = [(row["system"], row["trial"], row["itr_us"] is None) for row in outcome.rows]
    systems = ("ebbrt_poll", "ebbrt_tuned", "linux_tuned")
    assert trials == [(name, trial, name == "ebbrt_poll") for name in systems for trial in (1, 2)]


def test_filters_narrow_the_search(tune):
    rows = tune(*MEMCACHED, "--load", 50_000, "--dvfs-ghz", 2.1).rows
    assert {row["dvfs_ghz"] for row in rows} == {2.1}
    assert rows[-1]["excess_pct"] == 0


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("--trials", "0"), "--trials '0': expected a whole number from 1"),
        (("--seed", "-1"), "--seed '-1'"),
        (("--sla-us", "soon"), "--sla-us 'soon'"),
        (("--objective", "cost"), "expected one of energy, edp, latency"),
        (("--system", "linux_default"), "No sweep matches"),
        (("--workload", "absent"), "No sweep matches"),
        (("--itr-us", 2, "--dvfs-ghz", 2.9), "two or more fixed settings"),
    ],
)
def test_bad_requests_fail_with_a_reason(tune, arguments, message):
    outcome = tune(*arguments)
    assert (outcome.exit_code, outcome.stdout) == (1, "")
    assert message in outcome.stderr

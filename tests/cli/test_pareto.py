"""The rules that decide a front's numbers, on tables small enough to check by hand."""

import pytest

HEADER = "workload,system,load,itr_us,dvfs_ghz,p99_us,energy_j"


@pytest.fixture
def pareto(jouletrace, tmp_path):
    def run(lines, *flags, header=HEADER):
        table = tmp_path / "sweep.csv"
        table.write_text("\n".join([header, *lines]) + "\n")
        store = "--store", tmp_path / "store"
        assert jouletrace("import", table, "--campaign", "lab", "--strict", *store).exit_code == 0
        return jouletrace("pareto", *store, "--format", "json", *flags)

    return run


def test_the_sla_is_tested_on_the_mean_of_all_repeats(pareto):
    lines = ["kv,a,9,10,2,400,10", "kv,a,9,10,2,560,14", "kv,a,9,20,2,490,5", "kv,a,9,20,2,530,6"]
    (row,) = pareto(lines).rows
    assert (row["itr_us"], row["p99_us"], row["energy_j"]) == (10, 480, 12)
    assert (row["repeats"], row["sla_violations"]) == (2, 1)
    assert row["energy_j_sd"] == pytest.approx(8**0.5)
    assert [row["energy_j"] for row in pareto(lines, "--per", "run").rows] == [10, 5]


def test_failed_and_incomplete_runs_are_counted_and_left_out(pareto):
    outcome = pareto(["kv,a,9,10,2,100,10", "kv,a,9,20,2,50,0", "kv,a,9,30,2,,3"])
    assert [row["itr_us"] for row in outcome.rows] == [10]
    assert "1 failed and left out" in outcome.stderr
    assert "1 left out for lack of energy or p99 latency" in outcome.stderr


def test_with_nothing_inside_the_sla_the_nearest_miss_is_named(pareto):
    outcome = pareto(["kv,a,9,10,2,900,1", "kv,a,9,20,2,600,2"])
    assert outcome.rows == []
    assert "nothing meets p99 ≤ 500 µs. The nearest miss is a with ITR 20 µs" in outcome.stderr


def test_the_gain_is_against_the_chosen_baseline_even_when_filtered_out(pareto):
    lines = ["kv,a,9,10,2,100,30", "kv,b,9,10,2,100,40", "kv,b,9,20,2,900,10"]
    outcome = pareto(lines, "--baseline", "b", "--system", "a")
    assert [row["energy_vs_baseline_pct"] for row in outcome.rows] == [-25]
    assert "25.0% less than b’s 40 J" in outcome.stderr
    assert "one run only" in outcome.stderr


def test_a_lead_within_the_noise_is_a_tie(pareto):
    def lines(rival_j):
        return [f"kv,a,9,{i},2,100,{j + d}" for i, j in ((10, 100), (20, rival_j)) for d in (-3, 3)]

    assert "within the noise" not in pareto(lines(150)).stderr
    assert "ties with ITR 30 µs, within the noise" in pareto(["kv,a,9,30,2,100,101"]).stderr


@pytest.mark.parametrize(
    ("requests", "energy_j", "is_scaled"), [(1040, 20, False), (500, 40, True)]
)
def test_closed_loops_are_scaled_only_if_their_counts_differ(pareto, requests, energy_j, is_scaled):
    lines = ["rpc,a,10,2,1000,1,30", "rpc,a,20,2,1000,2,25", f"rpc,a,30,2,{requests},3,20"]
    outcome = pareto(
        lines, "--all", header="workload,system,itr_us,dvfs_ghz,requests,time_s,energy_j"
    )
    assert {row["itr_us"]: row["energy_j"] for row in outcome.rows} == {
        10: 30,
        20: 25,
        30: energy_j,
    }
    assert ("scaled to 1,000 requests" in outcome.stderr) == is_scaled


def test_a_knob_of_the_users_own_separates_settings(pareto):
    rows = pareto(
        ["kv,a,9,10,2,100,10,1", "kv,a,9,10,2,90,20,2"], header=HEADER + ",knob_queues"
    ).rows
    assert [(row["knob_queues"], row["repeats"]) for row in rows] == [(2, 1), (1, 1)]


def test_a_sweep_with_no_energy_is_ranked_by_busy_time_and_says_so(jouletrace, tmp_path):
    table = tmp_path / "runs.csv"
    table.write_text(
        "system,load,itr_us,p99_us,cpu_busy_s\na,9,0,50,4\na,9,100,150,2\na,9,200,250,3\n"
    )
    jouletrace("import", table, "--store", tmp_path / "store")
    outcome = jouletrace("pareto", "--store", tmp_path / "store", "--format", "json")
    assert [(row["itr_us"], row["energy_j"]) for row in outcome.rows] == [(0, None), (100, None)]
    assert "no energy was measured" in outcome.stderr
    assert "uses the least CPU busy time within p99 ≤ 500 µs: 2 core·s" in outcome.stderr

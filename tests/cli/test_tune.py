import pytest

from tests.outputs import csv_rows

MEMCACHED = ("--workload", "memcached", "--system", "linux_tuned")


@pytest.fixture
def tune(jouletrace, request):
    def run(*arguments, store=None, form="json"):
        store = store or request.getfixturevalue("demo_store")
        return jouletrace("tune", "--replay", "--store", store, "--format", form, *arguments)

    return run


@pytest.fixture
def stored(jouletrace, tmp_path):
    def store(text):
        (tmp_path / "runs.csv").write_text(text)
        jouletrace("import", tmp_path / "runs.csv", "--store", tmp_path / "store")
        return tmp_path / "store"

    return store


def test_a_setting_that_sheds_load_is_tried_and_cannot_win(tune, stored):
    store = stored(
        "workload,system,load,itr_us,dvfs_ghz,time_s,achieved_rps,p99_us,energy_j\n"
        "kv,linux_default,200000,adaptive,governor,30,200000,120,1800\n"
        "kv,tuned,200000,50,2.0,30,200000,200,1500\nkv,tuned,200000,50,2.0,30,200000,201,1501\n"
        "kv,tuned,200000,50,1.2,30,100000,300,1000\nkv,tuned,200000,50,1.2,30,100000,301,1001\n"
    )
    outcome = tune(store=store)
    assert "the best of 2 settings: 2 GHz (1,500 J)" in outcome.stderr
    judged = {row["dvfs_ghz"]: (row["energy_j"], row["served_load"]) for row in outcome.rows}
    assert judged == {2: (1500.5, True), 1.2: (1000.5, False)}
    assert outcome.rows[-1]["best_dvfs_ghz"] == 2


@pytest.mark.parametrize(
    ("flags", "best"),
    [
        ((), "1.2 GHz, 55 W cap (45 W)"),
        (("--knob", "idle"), "1.2 GHz, 55 W cap, idle c6 (40 W)"),
        (("--knob", "idle", "--sla", "p99.9_us<=500"), "1.2 GHz, 55 W cap, idle c1 (50 W)"),
        (("--where", "idle=c1", "--power-cap-w", 95), "1.2 GHz (55 W)"),
        (("--cost", "power_w+dram_w"), "2.4 GHz, 55 W cap (70 W)"),
    ],
)
def test_any_goal_is_searched_over_every_free_knob_with_watts_alone(tune, stored, flags, best):
    rows = [
        f"kv,s,1000,{ghz},{cap_w},{idle},{watts + more_w + (cap_w == 95) * 5},{dram_w},{p999_us}"
        for ghz, watts, dram_w in ((1.2, 40, 30), (2.4, 60, 5))
        for cap_w in (55, 95)
        for idle, more_w, p999_us in (("c1", 10, 300), ("c6", 0, 900))
    ]
    header = "workload,system,load,dvfs_ghz,power_cap_w,idle,power_w,dram_w,p99.9_us"
    outcome = tune(*flags, store=stored("\n".join([header, *rows])))
    assert f"settings: {best}." in outcome.stderr
    assert outcome.rows[-1]["excess_pct"] == 0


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
    assert "least p99 latency (simulated data)\n" in outcome.stderr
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
        (("--trials", "101"), "101 trials are too many; --max-tuner-trials"),
        (("--seed", "-1"), "--seed '-1'"),
        (("--sla-us", "soon"), "--sla-us 'soon'"),
        (("--objective", "cost"), "expected one of energy, edp, latency"),
        (("--system", "linux_default"), "No sweep matches"),
        (("--workload", "absent"), "No sweep matches"),
        (("--itr-us", 2, "--dvfs-ghz", 2.9), "two or more settings"),
        (("--objective", "edp", "--cost", "power_w"), "not both"),
        (("--cost", "joules"), "has joules"),
    ],
)
def test_bad_requests_fail_with_a_reason(tune, arguments, message):
    outcome = tune(*arguments)
    assert (outcome.exit_code, outcome.stdout) == (1, "")
    assert message in outcome.stderr

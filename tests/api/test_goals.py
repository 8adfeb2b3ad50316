"""The one rule for "best", on data unlike the study's."""

import numpy as np
import pandas as pd
import pytest

import jouletrace

KNOBS = ["itr_us", "dvfs_ghz", "knob_threads", "knob_cstate"]
COLUMNS = ["system", "load", "itr_us", "dvfs_ghz", "time_s", "achieved_rps", "p99_us", "energy_j"]


def table(*rows):
    return pd.DataFrame(rows, columns=COLUMNS).assign(workload="kv")


def winner(result):
    rows = result.rows[result.rows.least_energy]
    return rows.loc[rows[rows.cost_metric.iloc[0]].idxmin()]


def texts(figure):
    return " ".join(note.text for note in figure.layout.annotations)


@pytest.mark.parametrize(
    ("asked", "cost", "condition"),
    [
        ({}, "energy_j", "p99_us <= 500"),
        ({"cost": "wall_power_w", "sla": "p99.9_us<=600"}, "wall_power_w", "`p99.9_us` <= 600"),
        ({"cost": "energy_j+dram_energy_j"}, "energy_j + dram_energy_j", "p99_us <= 500"),
        ({"sla": ["p99.9_us<=9000"]}, "energy_j", "p99_us > 0"),
        ({"sla": "dram_energy_j<=60", "sla_us": 150}, "energy_j", "p99_us<=150 & knob_threads==8"),
        ({"sla": "wall_power_w>=120"}, "energy_j", "wall_power_w >= 120"),
        ({"cost": "p99_us", "sla": "power_w<=58"}, "p99_us", "energy_j <= 58 * 20"),
        ({"where": "cstate=C1"}, "energy_j", "p99_us <= 500 & knob_cstate == 'C1'"),
        ({"where": {"knob_threads": [8]}}, "energy_j", "p99_us <= 500 & knob_threads == 8"),
    ],
)
def test_the_winner_is_that_of_brute_force(lab, runs, asked, cost, condition):
    means = runs.groupby(KNOBS, as_index=False).mean(numeric_only=True).query(condition)
    costs = means.eval(cost)
    result = lab.pareto(**asked)
    found = winner(result)
    assert found[found.cost_metric] == pytest.approx(costs.min())
    assert found[KNOBS].tolist() in means[KNOBS][np.isclose(costs, costs.min())].values.tolist()
    assert result.figure().data


def test_a_setting_that_sheds_load_cannot_win(store_of):
    result = store_of(
        table(
            ("tuned", 200_000, 50, 2.0, 30, 200_000, 200, 1500),
            ("tuned", 200_000, 50, 2.0, 30, 200_000, 201, 1501),
            ("tuned", 200_000, 50, 1.2, 30, 100_000, 300, 1000),
        )
    ).pareto(all=True)
    assert winner(result)[["dvfs_ghz", "energy_j"]].tolist() == [2.0, 1500.5]
    assert result.rows.set_index("dvfs_ghz").served_load.to_dict() == {2.0: True, 1.2: False}
    assert "1 served under 95% of the load, and cannot win" in result.remarks


def test_where_nothing_keeps_up_the_answer_says_so(store_of):
    store = store_of(table(("tuned", 1000, 50, 2.0, 30, 700, 200, 1500)))
    assert "nothing keeps up with the load" in store.pareto().answer
    assert "served 70% of its load" in store.pareto().answer


def test_a_bound_that_no_run_can_test_is_said_to_be_so(store_of):
    runs = table(
        ("a", 1000, 50, 1.8, 30, None, 2000, 1000), ("a", 1000, 10, 1.8, 30, None, 300, 1200)
    )
    store = store_of(runs.rename(columns={"p99_us": "p99.9_us"}))
    untested = store.pareto(sla_us=500)
    assert "no run has a p99" in untested.remarks[0] and "p99.9_us" in untested.remarks[0]
    assert "within" not in untested.answer and untested.rows.within_sla.isna().all()
    assert winner(store.pareto(sla="p99.9_us<=500")).itr_us == 10


@pytest.mark.parametrize("loop", ["open", "closed"])
def test_a_setting_that_lacks_a_bounded_metric_cannot_win(store_of, loop):
    runs = table(("a", 1000, 50, 2, 30, 1000, 200, 1500), ("a", 1000, 10, 2, 30, 1000, None, 900))
    assert winner(store_of(runs).pareto(loop=loop)).itr_us == 50


def test_a_repeat_that_lacks_one_figure_still_counts_in_the_others(store_of):
    runs = table(("a", 1000, 50, 2, 30, 1000, 200, 1500), ("a", 1000, 50, 2, 30, 1000, None, 1700))
    assert winner(store_of(runs).pareto())[["energy_j", "p99_us"]].tolist() == [1600, 200]


def test_wall_power_alone_is_the_cost(store_of):
    runs = table(
        ("linux_default", 1000, "adaptive", "governor", 30, None, 120, 180),
        ("tuned", 1000, 50, 2.0, 30, None, 200, 150),
    )
    result = store_of(runs.rename(columns={"energy_j": "wall_power_w"})).pareto()
    assert "least wall power within p99 ≤ 500 µs: 150 W" in result.answer
    assert "16.7% less than linux_default’s 180 W" in result.answer


def test_with_no_latency_a_knob_goes_across_the_plot(store_of, runs):
    watts = runs[["workload", "system", "load", *KNOBS, "achieved_rps"]]
    result = store_of(watts.assign(power_w=runs.energy_j / 20)).pareto()
    assert result.rows[KNOBS].values.tolist() == [[400, 1.2, 2, "C6"]]
    assert result.figure().layout.xaxis.ticktext == ("10", "100", "400")


def test_sentences_name_only_the_knobs_that_vary(lab):
    assert "tuned with ITR 100 µs, 1.2 GHz, cstate C6, threads 2 uses" in lab.pareto().answer
    assert (
        "tuned with cstate C6 uses" in lab.pareto(itr_us=10, dvfs_ghz=2, where="threads=8").answer
    )


def test_any_two_knobs_size_and_shade_the_dots(lab):
    def groups(**asked):
        titles = {trace.legendgrouptitle.text for trace in lab.pareto(**asked).figure().data}
        return sorted(title for title in titles if title and ":" in title)

    assert groups() == ["Shade: DVFS", "Size: ITR"]
    assert groups(size="threads", shade="knob_cstate") == ["Shade: cstate", "Size: threads"]
    assert groups(dvfs_ghz=2, where="threads=2") == ["Shade: cstate", "Size: ITR"]
    dots = next(t for t in lab.pareto(size="threads", sla_us="off").figure().data if t.text)
    sizes = dict(zip(dots.text, dots.marker.size, strict=True))
    assert {("threads 8" in text, size > 7) for text, size in sizes.items()} == {(1, 1), (0, 0)}


@pytest.mark.filterwarnings("ignore:.*differ in cstate")
def test_a_column_becomes_a_knob_with_no_new_import(store_of, runs):
    store = store_of(runs.rename(columns={"knob_cstate": "cstate"}))
    assert winner(store.pareto()).repeats == 4
    apart = store.pareto(knob="cstate", where="cstate=C6")
    assert winner(apart)[["knob_cstate", "repeats"]].tolist() == ["C6", 2]


def test_equal_costs_are_a_tie(store_of):
    runs = table(*((name, 1000, 50, 2, 30, 1000, 200 + at, 900) for at, name in enumerate("abc")))
    result = store_of(runs).pareto()
    assert "a, b and c tie for the least energy" in result.answer
    assert "a’s best setting ties with b and 1 more, within the noise" in result.remarks
    assert "a tie" in texts(result.figure())


BASELINES = table(
    ("old", 1000, 50, 2.9, 30, 1000, 150, 2000),
    ("old", 1000, 50, 1.2, 30, 1000, 400, 1000),
    ("new", 1000, 50, 2.9, 30, 1000, 90, 1500),
    ("stock", 1000, "adaptive", "governor", 30, 1000, 120, 3000),
)


def test_the_baseline_keeps_the_filters_whichever_systems_are_shown(store_of):
    store = store_of(BASELINES)
    for shown in ({}, {"system": "new"}):
        assert "25.0% less than old’s" in store.pareto(baseline="old", dvfs_ghz=2.9, **shown).answer
    unfiltered = store.pareto(baseline="stock", dvfs_ghz=2.9)
    assert "50.0% less than stock’s" in unfiltered.answer
    assert "stock has no run at the chosen CPU frequency" in unfiltered.remarks[-1]


def test_a_baseline_that_misses_the_sla_is_marked_wherever_it_shows(store_of):
    result = store_of(pd.concat([BASELINES, BASELINES.assign(load=990)])).pareto(
        baseline="old", sla_us=100
    )
    assert result.answer.endswith("which misses the SLA.")
    assert "which misses the SLA at 990 requests/s and 1K" in " ".join(result.remarks)
    assert "the baseline misses the SLA" in texts(result.figure())
    assert set(result.rows.baseline_within_sla) == {False}


@pytest.mark.filterwarnings("ignore:.*the store keeps")
def test_a_suspect_run_is_no_yardstick(store_of):
    def statuses(achieved_rps):
        runs = table(*(("a", 1000, 50, 2, 30, rps, 200, 900) for rps in (1000, achieved_rps)))
        found = store_of(runs.assign(instructions=[1e9, 1.5e9], workload=f"w{achieved_rps}"))
        return found.runs(workload=f"w{achieved_rps}").sort_values("instructions").status.tolist()

    assert statuses(1001) == ["suspect", "ok"]
    assert statuses(1500) == ["ok", "suspect"]


@pytest.mark.filterwarnings("ignore:.*the store keeps")
def test_a_sum_is_defined_once_and_is_then_a_metric_everywhere(store_of, runs):
    runs.loc[0, "dram_energy_j"] = None
    store = store_of(runs)
    store.define("total_energy_j", "energy_j + dram_energy_j")
    listed = store.runs()
    assert listed.total_energy_j.equals(listed.energy_j + listed.dram_energy_j)
    assert store.sql("SELECT count(total_energy_j) AS n FROM runs").n[0] == len(runs) - 1
    store = store_of(runs.assign(workload="later"))
    best = winner(store.pareto(workload="kv", cost="total_energy_j"))
    assert (best.knob_threads, best.total_energy_j) == (8, 1235.5)
    store.define("total_energy_j", None)
    assert "total_energy_j" not in store.runs()


@pytest.mark.parametrize(
    ("name", "terms", "said"),
    [
        ("total_j", "energy_j+wall_power_w", "would add J to W"),
        ("total_w", "energy_j+dram_energy_j", "must end in _j"),
        ("total_j", "energy_j+gpu_energy_j", "no column of numbers called 'gpu_energy_j'"),
        ("energy_j", "dram_energy_j", "already have a column"),
        ('x"; DROP', "energy_j", "cannot name a metric"),
    ],
)
def test_a_sum_that_makes_no_sense_is_refused(lab, name, terms, said):
    with pytest.raises(jouletrace.UserError, match=said):
        lab.define(name, terms)


def test_doing_less_work_does_not_win_in_silence(store_of):
    runs = table(*(("a", None, n, 2, 10, 100 * n, None, 400 + 100 * n) for n in (1, 2, 4)))
    store = store_of(runs)
    assert "different numbers of requests" in store.pareto().remarks[0]
    for asked, itr_us in (({"cost": "energy_per_request_j"}, 4), ({"sla": "achieved_rps>=150"}, 2)):
        result = store.pareto(**asked)
        assert (winner(result).itr_us, "different numbers" in result.remarks[0]) == (itr_us, False)


def test_a_filter_on_a_users_column_never_reads_ours_of_that_name(store_of):
    store = store_of(BASELINES.assign(setting=[3, 2, 1, 0], run_id=list("abcd")))
    assert list(store.pareto(where="setting=0").rows.example_run_id) == ["d"]
    assert list(store.pareto(where="setting=1").rows.example_run_id) == ["c"]


def test_runs_of_unknown_and_unlike_loads_are_not_averaged_in_silence(store_of):
    runs = table(*(("a", None, 50, 2, 30, rps, 200, 900) for rps in (200_000, 800_000)))
    note = "perf stat ran for 45 s, longer than the load's 30 s"
    caution = store_of(runs.assign(notes=[note, None])).pareto().remarks[0]
    assert "served from 200,000 to 800,000 requests/s and have no load" in caution
    assert "in 1 run the meter ran longer than the load" in caution

"""Comparisons on made-up sweeps, in which the true change is known."""

import json
from itertools import product

import numpy as np
import pandas as pd
import pytest

import jouletrace as library
from jouletrace.callbacks.pages import view_of
from jouletrace.loaders.store.catalog import Catalog
from jouletrace.loaders.store.store import Store
from rigs.views import exported, rendered
from tests.hostile import NAME

OWN = "<img src=z> %{y}"
COLUMNS = ["metric", "a", "b", "change_pct", "low_pct", "high_pct", "pairs", "verdict"]


def sweep(campaign, factor=1.0, repeats=2, workload="kv", **more):
    """Twelve settings with 0.3% of noise. `factor` scales their energy."""
    random = np.random.default_rng(list(f"{workload}{campaign}{more}".encode()))
    runs = pd.DataFrame(
        product((10, 50, 100, 400), (1.2, 2.0, 2.8), range(repeats)),
        columns=["itr_us", "dvfs_ghz", "repeat"],
    )
    noise = 1 + 0.003 * random.standard_normal((2, len(runs)))
    factor = factor(runs) if callable(factor) else factor
    energy_j = (900 + 300 * runs.dvfs_ghz - runs.itr_us / 4) * noise[0] * factor
    about = {"campaign": campaign, "workload": workload, "system": "os", "load": 1000}
    about |= {"time_s": 20, "achieved_rps": 1000, "p99_us": (60 + runs.itr_us) * noise[1]}
    return runs.assign(**about | {"energy_j": energy_j} | more)


def one(campaign, **more):
    return sweep(campaign, repeats=1, **more).head(1)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    shed = sweep("shed", 0.8)
    broken = sweep("broken")
    campaigns = [
        sweep("old", kernel="5.10"),
        sweep("same", kernel="5.10"),
        sweep("dearer", 1.05, repeats=1, kernel="6.1-rt").iloc[2:],
        sweep("mixed", lambda runs: np.where(runs.itr_us >= 100, 1.1, 1 / 1.1)),
        sweep("mixed-once", lambda runs: np.where(runs.dvfs_ghz > 2, 1.2, 0.92), repeats=1),
        sweep("once", repeats=1),
        sweep("short", 1.05 / 2, time_s=10),
        sweep("busier", load=2000, achieved_rps=2000),
        sweep("faster", dvfs_ghz=lambda runs: runs.dvfs_ghz + 0.1),
        sweep("no-p99", p99_us=None),
        shed.assign(achieved_rps=np.where(shed.itr_us == 400, 700, 1000)),
        broken.assign(status=np.where(broken.itr_us == 10, "failed", "ok"), notes="crashed"),
        one("lone-a", workload="solo"),
        one("lone-b", workload="solo", factor=2),
        sweep("hosts", workload="db", host="north", **{OWN: 1.0}),
        sweep("hosts", 0.9, workload="db", host=NAME, **{OWN: 2.0}),
        sweep("modes", workload="web"),
        sweep("modes", 1.2, workload="web").query("itr_us == 10").assign(itr_us="adaptive"),
    ]
    for name, count in (("thousand", 1000), ("million", 1e6)):
        runs = sweep(name, count / 1e3, workload="netpipe", requests=count, achieved_rps=None)
        campaigns.append(runs.assign(time_s=count / 1e3 * (1 + runs.itr_us / 100), p99_us=None))
    folder = tmp_path_factory.mktemp("compare")
    pd.concat(campaigns).to_csv(folder / "runs.csv", index=False)
    with pytest.warns(UserWarning, match="runs averaged as repeats differ"):
        library.open(folder / "store").import_(folder / "runs.csv")
    return folder / "store"


@pytest.fixture
def store(folder):
    return library.open(folder)


@pytest.fixture
def gate(jouletrace, folder):
    def run(b, *gates, a="old"):
        flags = [word for each in gates for word in ("--fail-if", each)]
        return jouletrace("compare", "--by", "campaign", a, b, *flags, "--store", folder)

    return run


def row(result, name="energy_j"):
    return result.rows.set_index("metric").loc[name]


def said(result):
    return " ".join(result.remarks)


def test_a_planted_change_is_found_and_the_unpaired_are_counted(store, jouletrace, folder):
    result = store.compare("old", "dearer", by="campaign")
    energy = row(result)
    assert list(result.rows) == COLUMNS and list(result.rows.metric) == ["energy_j", "p99_us"]
    assert 4.3 < energy.low_pct < 5 < energy.high_pct < 5.7
    assert (energy.pairs, energy.verdict, row(result, "p99_us").verdict) == (
        10,
        "higher",
        "unclear",
    )
    assert "higher in dearer than in old" in result.answer
    assert "2 settings left out (2 only in old)" in said(result)
    assert "the sides also differ in kernel (6.1-rt against 5.10)" in said(result)
    words = "compare", "--by", "campaign", "old", "dearer", "--format", "json"
    printed = jouletrace(*words, "--store", folder)
    pd.testing.assert_frame_equal(pd.DataFrame(json.loads(printed.stdout)), result.rows)


def test_no_change_is_unclear(store):
    result = store.compare(by=("campaign", "old", "same"))
    assert set(result.rows.verdict) == {"unclear"} and "not clearly different" in result.answer
    assert "more repeat" in said(result) and "Caution" not in said(result)


def test_a_column_that_changes_with_the_campaign_still_pairs(store):
    result = store.compare("5.10", "6.1-rt", by="kernel", campaign=["old", "dearer"])
    assert row(result).equals(row(store.compare("old", "dearer", by="campaign")))
    assert "also differ in campaign (dearer against old)" in said(result)


def test_campaigns_are_never_averaged_into_one_side(store):
    with pytest.raises(library.UserError, match=r"campaign \(dearer against old, same\)"):
        store.compare("5.10", "6.1-rt", by="kernel")


def test_a_change_that_goes_both_ways_is_placed(store):
    result = store.compare("old", "mixed", by="campaign")
    assert row(result).verdict == "unclear" and "depends on the setting" in said(result)
    assert "goes both ways" in said(result) and "lower in 6 and higher in 6 of 12" in said(result)
    assert "where ITR ≥ 100 µs (6 settings)" in said(result) or "ITR ≤ 50 µs" in said(result)
    shades = result.figure().data[0].z
    assert shades == pytest.approx(np.tile([-9.1, -9.1, 10, 10], (3, 1)), abs=1)


def test_scatter_that_follows_a_knob_is_not_blamed_on_too_few_repeats(store):
    result = store.compare("once", "mixed-once", by="campaign", metric="energy_j")
    assert "not consistently different" in result.answer
    assert "where DVFS is 2.8 GHz" in said(result) and "would not settle it" in said(result)


def test_a_shorter_run_does_not_pass_for_a_saving(store, gate):
    result = store.compare("old", "short", by="campaign")
    assert list(result.rows.metric)[:2] == ["power_w", "energy_j"]
    assert list(result.rows.change_pct[:2]) == pytest.approx([5, 5], abs=0.3)
    assert "compared at the length of old’s" in said(result)
    assert gate("short", "energy_j>+2%").exit_code == 1


def test_closed_loops_are_compared_for_one_count_of_requests(store):
    result = store.compare("thousand", "million", by="campaign")
    assert list(result.rows.change_pct) == pytest.approx([0, 0], abs=0.3)
    assert "scaled to" in said(result)


def test_shed_load_and_failed_runs_are_named(store):
    assert "shed served under 95% of the load in 3 paired settings" in said(
        store.compare("old", "shed", by="campaign")
    )
    result = store.compare("old", "broken", by="campaign")
    assert row(result).pairs == 9 and "6 runs of broken failed and left out" in said(result)


@pytest.mark.parametrize(
    ("by", "a", "b", "workload", "pairs", "change_pct"),
    [
        ("host", "north", NAME, "db", 12, -10),
        ("itr_us", 10, "adaptive", "web", 3, 20),
        ("dvfs_ghz", "1.20", 2, "web", 5, 19.5),
        ("repeat", 0, 1, "web", 15, 0),
        ("workload", "db", "web", None, 12, 5.4),
    ],
)
def test_any_column_or_knob_can_be_compared(store, by, a, b, workload, pairs, change_pct):
    energy = row(store.compare(a, b, by=by, workload=workload))
    assert energy.pairs == pairs
    assert energy.change_pct == pytest.approx(change_pct, abs=0.5)


def test_two_runs_stand_for_their_settings(store):
    runs = store.runs(campaign="old")
    result = store.compare(runs.run_id.iloc[0], runs.run_id.iloc[-1], by="run_id")
    assert [row(result).a, row(result).b] == pytest.approx(
        [runs.energy_j[:2].mean(), runs.energy_j[-2:].mean()]
    )
    assert (row(result).pairs, row(result).verdict) == (1, "higher")
    with pytest.raises(library.UserError, match="repeats of one setting"):
        store.compare(*runs.run_id[:2], by="run_id")


def test_best_against_best_names_the_winners_of_fronts(store):
    told = said(store.compare("old", "dearer", by="campaign"))
    for name in ("old", "dearer"):
        [cost] = store.pareto(campaign=name).rows.query("least_energy").energy_j
        assert f"{name} has {cost:,.0f} J (ITR 400 µs, 1.2 GHz" in told


@pytest.mark.parametrize(
    ("b", "bound", "exit_code", "words"),
    [
        ("dearer", "energy_j>+2%", 1, "holds: the change is +"),
        ("dearer", " ENERGY_J >= 2 % ", 1, "holds"),
        ("dearer", "energy_j>+8%", 0, "Passed"),
        ("dearer", "energy_j<-2%", 0, "Passed"),
        ("shed", "achieved_rps<-2%", 0, "past the bound but depends on the setting"),
        ("same", "energy_j>+2%", 0, "Passed"),
        ("same", "enrgy_j>+2%", 1, "the nearest is energy_j"),
        ("same", "energy_j>2", 1, "expected METRIC>+N%"),
        ("same", "energy_j>nan%", 1, "finite"),
        ("same", "", 1, "expected METRIC>+N%"),
        ("same", "cycles>+2%", 1, "did not measure it"),
        ("no-p99", "p99_us>+2%", 1, "cannot be tested"),
        ("busier", "energy_j>+2%", 1, "differ in load (2000 against 1000)"),
        ("faster", "energy_j>+2%", 1, "nothing to compare"),
        ("lone-a", "energy_j>+2%", 1, "no workload has both"),
        ("olde", "energy_j>+2%", 1, "no run has campaign 'olde'"),
        ("old", "energy_j>+2%", 1, "the same runs"),
    ],
)
def test_a_gate_passes_only_what_it_could_test(gate, b, bound, exit_code, words):
    outcome = gate(b, bound)
    assert (outcome.exit_code, words in outcome.stderr) == (exit_code, True), outcome.stderr


def test_with_no_noise_to_go_by_nothing_is_real_and_no_gate_passes(store, gate):
    result = store.compare("lone-a", "lone-b", by="campaign")
    assert row(result).verdict == "unclear" and pd.isna(row(result).low_pct)
    assert "cannot tell that from noise" in result.answer
    assert "Record repeats" in gate("lone-b", "energy_j>+2%", a="lone-a").stderr
    with pytest.raises(library.UserError, match="cannot be tested"):
        store.compare("lone-a", "lone-b", by="campaign", fail_if="energy_j>+2%")


@pytest.mark.parametrize(
    "asked",
    [
        {"by": ("campaign", "old", "short")},
        {"by": ("kernel", "5.10", "6.1-rt"), "campaign": ["old", "dearer"], "metric": "p99_us"},
        {"by": ("host", "north", NAME), "itr_us": [10, 50], "metric": ["energy_j", OWN]},
        {"by": ("itr_us", 10, "adaptive"), "workload": "web"},
    ],
    ids=range(4),
)
def test_the_link_opens_the_same_answer(store, folder, asked):
    result, catalog = store.compare(**asked), Catalog(Store(folder))
    page, search = view_of(result.link)[0], result.link.partition("?")[2]
    pd.testing.assert_frame_equal(exported(page, catalog, search), result.rows)
    figures = rendered(page, catalog, search).figures
    assert list(figures) == ["plane", "fronts"]
    # A caption is plain text until it is printed.
    drawn = [(each["data"], each["layout"] | {"meta": None}) for each in figures.values()]
    assert "<img" not in repr(drawn)


def test_both_fronts_say_which_bound_was_not_tested(folder):
    search = "by=campaign&a=old&b=same&workload=kv&sla=p50_us<=9&sla_us=500"
    figure = rendered(view_of("/compare")[0], Catalog(Store(folder)), search).figures["fronts"]
    assert figure["layout"]["meta"]["caption"] == [
        "SLA: p99 ≤ 500 µs",
        "Not tested, for lack of measurements: p50 ≤ 9 µs",
    ]

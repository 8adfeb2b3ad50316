"""Plans for a made-up server, checked against its true results."""

import io
from itertools import product
from urllib.parse import urlsplit

import numpy as np
import pandas as pd
import pytest

import jouletrace as library
from jouletrace.api.workloads import load_workload
from jouletrace.callbacks.pages.plan import PAGE
from jouletrace.loaders.formats.plan_files import read_plan
from jouletrace.loaders.store.catalog import Catalog
from jouletrace.loaders.store.store import Store
from jouletrace.models.plan.reach import reach
from rigs import generated_loads as generated
from rigs import views
from rigs.generated_loads import DELAYS_US, FREQUENCIES_GHZ, truth
from tests.api.test_fit import text

DAY = {100_000: 12, 200_000: 8, 400_000: 4}
SETTINGS = list(product(DELAYS_US, FREQUENCIES_GHZ))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("loads")
    generated.runs().assign(rx_packets=lambda runs: runs.load * 15, host="node1").to_csv(
        folder / "runs.csv", index=False
    )
    library.open(folder / "store").import_(folder / "runs.csv", campaign="lab")
    return folder / "store"


@pytest.fixture
def curve(tmp_path):
    def write(day=DAY):
        rows = [f"{load},{hours}\n" for load, hours in day.items()]
        (tmp_path / "day.csv").write_text("".join(["load,hours\n", *rows]))
        return tmp_path / "day.csv"

    return write


@pytest.fixture
def plan(folder, curve):
    return lambda day=DAY, **options: library.open(folder).plan(load_curve=curve(day), **options)


def part(result, strategy):
    return result.rows[result.rows.strategy == strategy].set_index("load")


def kwh(setting, day):
    return sum(truth(*setting, load)[1] * hours for load, hours in day.items()) * 0.365


def least_kwh(day, sla_us=500, headroom=1):
    held = [s for s in SETTINGS if truth(*s, max(day) * headroom)[0] <= sla_us]
    return min(kwh(setting, day) for setting in held)


def said(result):
    return " ".join([result.answer, *result.remarks])


@pytest.mark.parametrize("sla_us", [250, 500])
def test_each_strategy_is_the_one_that_brute_force_finds(plan, sla_us):
    result = plan(measured_only=True, sla_us=sla_us)
    assert result.rows.groupby("strategy").kwh_per_year.sum().to_dict() == pytest.approx(
        {
            "baseline": kwh((10, 2.8), DAY),
            "static": least_kwh(DAY, sla_us),
            "schedule": sum(least_kwh({load: hours}, sla_us) for load, hours in DAY.items()),
        }
    )
    assert result.rows.is_measured.all() and result.rows.within_sla.all()
    assert "not the electricity bill" in said(result)


def test_the_command_gives_the_librarys_rows_for_a_fleet(plan, folder, curve, jouletrace):
    one, fleet = plan(), plan(servers=40, price_per_kwh=0.25, co2_g_per_kwh=400)
    assert one.rows.money_per_year.isna().all() and one.rows.power_w.equals(fleet.rows.power_w)
    yearly = fleet.rows[["kwh_per_year", "money_per_year", "co2_kg_per_year"]]
    assert yearly.to_numpy() == pytest.approx(np.outer(one.rows.kwh_per_year, [40, 10, 16]))
    flags = "--servers", 40, "--price-per-kwh", 0.25, "--co2-g-per-kwh", 400, "--format", "csv"
    done = jouletrace("plan", "--store", folder, "--load-curve", curve(), *flags)
    assert fleet.answer in done.stderr
    printed = pd.read_csv(io.StringIO(done.stdout))
    assert list(printed) == list(fleet.rows)
    assert printed.kwh_per_year.tolist() == pytest.approx(fleet.rows.kwh_per_year.tolist())
    assert len(fleet.figure().data) > 6


def test_between_loads_measurements_are_borrowed_and_the_model_does_better(plan):
    day = {300_000: 24}
    borrowed = part(lent := plan(day, measured_only=True), "schedule").iloc[0]
    assert (borrowed.is_measured, borrowed.basis, borrowed.measured_at_load) == (
        False,
        "borrowed",
        400_000,
    )
    assert borrowed.kwh_per_year == pytest.approx(least_kwh({400_000: 24}))
    assert "at 300K requests/s (24 h a day) are those of a higher measured load" in said(lent)
    predicted = part(result := plan(day, headroom_pct=0), "schedule").iloc[0]
    assert (predicted.is_measured, predicted.basis) == (False, "predicted")
    p99_us, power_w = truth(predicted.itr_us, predicted.dvfs_ghz, 300_000)
    assert p99_us <= 500 and predicted.p99_us_high <= 500
    assert predicted.power_w == pytest.approx(power_w, 0.03)
    assert power_w < truth(borrowed.itr_us, borrowed.dvfs_ghz, 300_000)[1]
    assert f"{predicted.dvfs_ghz:g} GHz at 300K requests/s" in said(result)


def test_every_step_of_a_long_curve_truly_holds_its_headroom(plan):
    day = dict.fromkeys(range(100_000, 340_000, 10_000), 1)
    rows = part(plan(day, headroom_pct=20, sla_us=300), "schedule")
    assert list(rows.index) == list(day)
    assert all(truth(r.itr_us, r.dvfs_ghz, r.Index * 1.2)[0] <= 300 for r in rows.itertuples())
    best = sum(least_kwh({load: 1}, 300, 1.2) for load in day)
    borrowed = part(plan(day, headroom_pct=20, sla_us=300, measured_only=True), "schedule")
    assert best <= rows.kwh_per_year.sum() < (best + borrowed.kwh_per_year.sum()) / 2


def test_a_load_beyond_the_measured_ones_is_unknown_or_a_guess(plan, tmp_path):
    day = {200_000: 20, 420_000: 4}
    result = plan(day, measured_only=True, output=tmp_path / "plan.toml")
    assert "No setting of os_tuned is known to hold p99 ≤ 500 µs at 420K" in result.answer
    assert (
        f"Over 20 h a day, a schedule for os_tuned uses {least_kwh({200_000: 20}):.1f}"
        in result.answer
    )
    assert "beyond the highest measured load, 400K" in said(result)
    assert (
        result.rows[result.rows.load > 400_000][["power_w", "kwh_per_year"]].isna().all(axis=None)
    )
    saved = read_plan(tmp_path / "plan.toml")
    assert saved.static is None and saved.step_at(200_001) is None
    guessed = plan(day, headroom_pct=0)
    assert part(guessed, "schedule").basis.tolist() == ["measured", "guess"]
    assert "420K requests/s (4 h a day) are a guess" in said(guessed)


def test_a_load_that_no_setting_holds_names_the_nearest_miss(plan):
    result = plan(measured_only=True, sla_us=120)
    assert "at 400K requests/s (4 h a day)" in result.answer
    assert f"ITR 10 µs, 2.8 GHz, which has p99 {truth(10, 2.8, 400_000)[0]:.1f} µs" in said(result)
    assert part(result, "static").dvfs_ghz.isna().all()
    assert part(result, "baseline").within_sla.tolist() == [True, True, False]
    assert "os_default misses the SLA" in said(result)
    with pytest.raises(library.UserError, match="No setting of os_tuned is known to hold"):
        plan(sla_us=20)


def test_headroom_that_cannot_be_tested_is_said(plan):
    result = plan(measured_only=True, headroom_pct=10)
    assert "10% headroom could not be tested at 400K" in said(result)
    rows = part(result, "schedule")
    assert rows.dvfs_ghz[200_000] == rows.dvfs_ghz[400_000]


@pytest.mark.parametrize("measured_only", [True, False])
def test_idle_hours_are_not_made_up(plan, measured_only):
    result = plan({0: 6, 200_000: 18}, measured_only=measured_only, headroom_pct=0)
    assert result.rows[result.rows.load == 0].power_w.isna().all()
    assert (
        f"Over 18 h a day, a schedule for os_tuned uses {least_kwh({200_000: 18}):.1f}"
        in result.answer
    )
    assert "kWh a year, for 18 h a day" in said(result)
    assert "idle for 6 h a day" in said(result) and "at no load: idle power" in said(result)


def test_idle_hours_count_once_they_are_measured(store_of, curve):
    idle = generated.runs([0]).assign(p99_us=None, achieved_rps=None)
    result = store_of(pd.concat([generated.runs(), idle])).plan(
        load_curve=curve({0: 6, 200_000: 18})
    )
    rows = part(result, "schedule")
    assert rows.power_w[0] == pytest.approx(truth(rows.itr_us[0], rows.dvfs_ghz[0], 0)[1])
    assert result.answer.startswith("A schedule") and "idle for" not in said(result)


def test_a_setting_that_sheds_load_or_fails_is_not_planned(plan, store_of, curve):
    usual = part(plan(measured_only=True), "schedule")
    runs = generated.runs().assign(status="ok")
    for load, column, value in ((100_000, "achieved_rps", 80_000), (200_000, "status", "failed")):
        is_own = (runs.itr_us == usual.itr_us[load]) & (runs.dvfs_ghz == usual.dvfs_ghz[load])
        runs.loc[is_own & (runs.load == load), column] = value
    rows = part(store_of(runs).plan(load_curve=curve(), headroom_pct=0), "schedule")
    assert (rows.power_w > usual.power_w).tolist() == [True, True, False]


def test_with_no_baseline_no_saving_is_claimed(store_of, curve):
    result = store_of(generated.runs(with_stock=False)).plan(load_curve=curve())
    assert set(result.rows.strategy) == {"static", "schedule"}
    assert "stock" not in result.answer and "no stock system was measured" in said(result)


def test_measurements_at_one_load_are_borrowed_and_never_stretched(store_of, curve):
    runs = generated.runs()
    store = store_of(runs[(runs.system == "os_tuned") | (runs.load == 100_000)])
    result = store.plan(load_curve=curve({50_000: 4, 200_000: 20}), headroom_pct=0)
    assert part(result, "baseline").basis.tolist() == ["borrowed", "unknown"]
    assert "stock" not in result.answer and "so there is no saving to state" in said(result)


def test_a_tuned_baseline_is_its_best_single_setting(plan):
    result = plan(baseline="os_tuned", measured_only=True)
    assert set(result.rows.system) == {"os_tuned"}
    assert part(result, "baseline").kwh_per_year.sum() == pytest.approx(least_kwh(DAY))


def test_with_no_meter_there_are_no_kwh(store_of, curve):
    runs = generated.runs().rename(columns={"energy_j": "cpu_busy_s"})
    result = store_of(runs).plan(load_curve=curve(), price_per_kwh=1)
    assert result.rows[["power_w", "kwh_per_year", "money_per_year"]].isna().all(axis=None)
    assert "less CPU busy time than stock" in result.answer
    assert "no meter measured power" in said(result)
    assert result.figure().data


def test_another_meter_and_the_users_own_knobs(store_of, curve, tmp_path):
    runs = generated.runs()
    both = [
        runs.assign(knob_c=c, wall_energy_j=runs.energy_j + j)
        for c, j in (("C1", 900), ("C6", 500))
    ]
    store = store_of(pd.concat(both))
    assert "the cost can also be wall_energy_j" in said(
        store.plan(load_curve=curve(), measured_only=True)
    )
    result = store.plan(
        load_curve=curve(), cost="wall_energy_j", headroom_pct=0, output=tmp_path / "p.toml"
    )
    assert part(result, "static").kwh_per_year.sum() == pytest.approx(
        least_kwh(DAY) + 50 * 24 * 0.365
    )
    assert "the kWh are those of wall_energy_j" in said(result)
    assert read_plan(tmp_path / "p.toml").static.setting["knob_c"] == "C6"


def test_a_stock_setting_within_the_one_system_is_the_baseline(store_of, curve):
    result = store_of(generated.runs().drop(columns="system")).plan(load_curve=curve())
    assert part(result, "baseline").kwh_per_year.sum() == pytest.approx(kwh((10, 2.8), DAY))


def test_the_saved_plan_has_what_a_server_needs(plan, tmp_path):
    rows = part(plan(measured_only=True, output=tmp_path / "plan.toml"), "schedule")
    saved = read_plan(tmp_path / "plan.toml")
    assert saved.stock == {"itr_mode": "adaptive", "dvfs_mode": "governor"}
    assert (saved.packets_per_request, saved.hardware) == (1.5, {"host": ["node1"]})
    assert [bound.limit for bound in saved.bounds] == [500]
    for load, level in ((0, 100_000), (100_000, 100_000), (200_001, 400_000)):
        assert saved.step_at(load).setting["dvfs_ghz"] == rows.dvfs_ghz[level]
    assert saved.step_at(400_001) is None and saved.static.up_to_load == 400_000
    text = (tmp_path / "plan.toml").read_text()
    (tmp_path / "plan.toml").write_text(text.replace("dvfs_ghz", "dvfs_gz", 1))
    with pytest.raises(library.UserError, match=r"plan.toml:\d+: .*dvfs_gz is no knob"):
        read_plan(tmp_path / "plan.toml")


def test_what_cannot_be_planned_says_why(plan, folder, store_of, curve):
    with pytest.raises(library.UserError, match="--load-curve"):
        library.open(folder).plan()
    with pytest.raises(library.UserError, match="the systems are os_default and os_tuned"):
        plan(baseline="windows")
    with pytest.raises(library.UserError, match="closed loop"):
        store_of(generated.runs().assign(workload="netpipe")).plan(load_curve=curve())


def test_the_page_gives_the_librarys_answer_from_its_link(plan, folder):
    result = plan(
        {0: 2, 150_000: 18, 400_000: 4}, servers=3, price_per_kwh=0.3, load=[100_000, 400_000]
    )
    catalog, link = Catalog(Store(folder)), urlsplit(result.link).query
    assert text(views.rendered(PAGE, catalog, link).parts["headline"]).startswith(result.answer)
    pd.testing.assert_frame_equal(views.exported(PAGE, catalog, link), result.rows)


def test_the_page_plans_a_shape_whatever_load_follows_from_fronts(folder):
    catalog = Catalog(Store(folder))
    rows = views.exported(PAGE, catalog, "load=100000&shape=flat&measured_only=true")
    assert rows.kwh_per_year.tolist()[1:] == pytest.approx([least_kwh({400_000: 24})] * 2)
    view = views.rendered(PAGE, catalog, "peak=5M&measured_only=true")
    assert text(view.parts["headline"]).startswith("No setting of os_tuned is known")
    view, [notice] = views.view_and_notices(PAGE, catalog, "curve=200K+lots&measured_only=true")
    assert "a load is 'lots'" in notice and "made-up shape" in text(view.parts["headline"])


def test_a_winner_holds_only_up_to_the_first_load_that_it_fails(folder):
    workload = load_workload(Catalog(Store(folder)), "lab", "kv")
    goal = workload.goal()
    points = goal.settings(workload.runs).set_index(["itr_us", "dvfs_ghz", "load"], drop=False)
    slow, fast, top = (
        reach(workload, goal, dict(points.loc[at]))
        for at in ((100, 1.6, 100_000), (100, 2.8, 100_000), (100, 2.8, 400_000))
    )
    assert (slow.holds_up_to, slow.breaks_at) == (200_000, 400_000)
    assert slow.words.endswith(f"at 400K it has p99 {truth(100, 1.6, 400_000)[0]:,.0f} µs")
    assert (fast.holds_up_to, fast.breaks_at) == (400_000, None)
    assert top.words == "was not measured at a higher load"


@pytest.mark.parametrize("systems", ["system={0}&system={1}", "system={1}&system={0}"])
def test_a_link_that_names_the_baseline_too_plans_the_other_system(folder, systems):
    catalog, (stock, tuned) = Catalog(Store(folder)), sorted(set(generated.runs().system))
    rows = views.exported(PAGE, catalog, systems.format(stock, tuned) + "&measured_only=true")
    assert rows.groupby("strategy").system.first().to_dict() == {
        "baseline": stock,
        "static": tuned,
        "schedule": tuned,
    }

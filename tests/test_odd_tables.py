"""Tables unlike the study's get a right answer or a plain reason, on pages and from commands."""

import subprocess
from itertools import product

import pandas as pd
import pytest

from jouletrace.callbacks.pages import view_of
from jouletrace.loaders.store.catalog import Catalog
from jouletrace.loaders.store.store import Store
from rigs import views
from rigs.servers import COMMAND


def sweep():
    """Power falls with the delay and rises with the frequency."""
    rows = pd.DataFrame(
        product((10, 50, 200), (1.2, 2.0, 2.8), (0, 1)), columns=["itr_us", "dvfs_ghz", "repeat"]
    )
    watts = 20 + 5 * rows.dvfs_ghz + 20 / rows.itr_us + rows.repeat / 100
    about = {"workload": "kv", "system": "os", "load": 1000, "time_s": 20}
    return rows.assign(**about, p99_us=100 + rows.itr_us, energy_j=20 * watts)


@pytest.fixture
def stored(jouletrace, tmp_path):
    def store(table):
        table.to_csv(tmp_path / "runs.csv", index=False)
        assert not jouletrace("import", tmp_path / "runs.csv", "--store", tmp_path / "s").exit_code
        return tmp_path / "s"

    return store


def view(store, link):
    return views.rendered(view_of(link)[0], Catalog(Store(store)), link.partition("?")[2])


def headline(store, link):
    return repr(view(store, link).parts["headline"])


def exported(store, link):
    return views.exported(view_of(link)[0], Catalog(Store(store)), link.partition("?")[2])


def test_open_loops_of_unequal_length_are_not_ranked_in_silence(stored, jouletrace):
    runs = sweep()
    runs.loc[runs.itr_us == 10, ["time_s", "energy_j"]] /= 2
    store, said = stored(runs), "runs last from 10 to 20 s"
    fronts = jouletrace("pareto", "--store", store).stderr
    assert said in fronts and "os with ITR 200 µs, 1.2 GHz uses the least power" in fronts
    assert said in jouletrace("tune", "--replay", "--trials", 2, "--store", store).stderr
    for link in ("/", "/explore?plot=heatmap", "/tune?trials=2"):
        assert said in headline(store, link)


def test_loads_may_differ_in_length(stored):
    store = stored(pd.concat([sweep(), sweep().assign(load=2000, time_s=40)]))
    assert "runs last" not in headline(store, "/") + headline(store, "/explore")


def test_a_heat_map_names_the_whole_best_setting_whatever_its_axes(stored):
    capped = sweep().assign(power_cap_w=55, energy_j=lambda runs: runs.energy_j - 1)
    store = stored(pd.concat([capped, sweep().assign(power_cap_w=135)]))
    for axes in ("y=power_cap_w", "x=dvfs_ghz&y=power_cap_w", "x=itr_us"):
        words = headline(store, f"/explore?plot=heatmap&{axes}")
        assert "os with ITR 200 µs, 1.2 GHz, 55 W cap" in words


def test_a_setting_with_no_p99_does_not_win_within_an_sla(stored):
    runs = sweep()
    runs["p99_us"] = runs.p99_us.mask((runs.itr_us == 200) & (runs.dvfs_ghz == 1.2))
    store = stored(runs)
    cells = exported(store, "/explore?plot=heatmap")
    assert cells.itr_us[cells.is_best].tolist() == [50]
    assert cells.within_sla.isna().sum() == 1
    assert "1 with no p99 to test" in headline(store, "/explore?plot=heatmap")
    lines = exported(store, "/explore?plot=knob&lines=best")
    assert lines.itr_us[lines.dvfs_ghz == 1.2].tolist() == [50]
    cells = exported(store, "/explore?plot=heatmap&sla_us=off")
    assert cells.itr_us[cells.is_best].tolist() == [200]


def test_a_column_may_have_a_name_that_the_plots_use(stored, jouletrace):
    own = {"setting": 7, "example_run_id": 8, "scaled_from_requests": 9, "repeats": 10}
    store = stored(sweep().assign(**own))
    assert "scaled" not in headline(store, "/")
    assert jouletrace("pareto", "--store", store, "--format", "json").rows[0]["repeats"] == 2
    run = jouletrace("runs", "--store", store, "--format", "json").rows[0]
    for name, value in own.items():
        points = exported(store, f"/explore?y=own_{name}")
        assert set(points[f"own_{name}"]) == {value} and set(points.repeats) == {2}
        assert exported(store, f"/explore?y={name}").equals(points)
        assert run[name] == value


def test_a_power_and_a_time_give_an_energy(stored, jouletrace):
    runs = sweep()
    store = stored(runs.assign(power_w=runs.energy_j / 20).drop(columns="energy_j"))
    front = jouletrace("pareto", "--store", store, "--format", "json").rows
    least_j = runs.groupby(["itr_us", "dvfs_ghz"]).energy_j.mean().min()
    assert min(row["energy_j"] for row in front) == pytest.approx(least_j)


def test_near_misses_are_all_in_sight_when_nothing_meets_the_sla(stored):
    store = stored(sweep().assign(p99_us=lambda runs: 2000 + 10 * runs.itr_us))
    low_us, high_us = view(store, "/").figures["fronts"]["layout"]["xaxis"]["range"]
    assert low_us < 500 and high_us > 4000


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda runs: runs.drop(columns="energy_j"), "have no energy"),
        (lambda runs: runs.drop(columns="dvfs_ghz"), "have no dvfs_ghz"),
        (lambda runs: runs.assign(dvfs_ghz="governor"), "governor runs stay out"),
    ],
)
def test_runs_that_form_no_sweep_are_told_what_they_lack(stored, jouletrace, change, cause):
    store = stored(change(sweep()))
    assert cause in jouletrace("fit", "--store", store).stderr


def test_settings_to_predict_are_headed_as_freely_as_runs(stored, jouletrace, tmp_path):
    store, settings = stored(sweep()), tmp_path / "next.csv"

    def predict(text):
        settings.write_text(text)
        flags = "--model", "timeline", "--format", "json", "--store", store
        return jouletrace("fit", "--predict", settings, *flags)

    outcome = predict("ITR (µs),DVFS (GHz),Load\n30,1.5,9\n")
    assert [(row["itr_us"], row["load"]) for row in outcome.rows] == [(30, 1000)]
    assert f"{settings}:1: load not read" in outcome.stderr
    assert "two columns both give itr_us" in predict("itr_us,dvfs_ghz,ITR_us\n1,2,3\n").stderr


@pytest.mark.parametrize("flag", ["--max-query-s", "--memory-limit-mb"])
@pytest.mark.filterwarnings("error")
def test_a_row_of_nines_lifts_a_limit(stored, jouletrace, flag):
    query = "sql", "SELECT count(*) AS n FROM runs", "--format", "json"
    assert jouletrace(flag, "9" * 20, *query, "--store", stored(sweep())).rows == [{"n": 18}]


def test_a_reader_that_leaves_early_fails_nothing(stored):
    command = [COMMAND, "sql", "FROM range(500000)", "--store", stored(sweep())]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.readline()
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 0)


def test_the_version_is_printed(jouletrace):
    assert jouletrace("--version").stdout.startswith("jouletrace 0.")

import pandas as pd
import pytest

from rigs.generated_sweeps import runs, truth
from tests.outputs import csv_rows


@pytest.fixture
def store_of(jouletrace, tmp_path):
    def fill(*tables):
        folder = tmp_path / f"store{len(list(tmp_path.iterdir()))}"
        pd.concat(tables).assign(campaign="lab").to_csv(folder.with_suffix(".csv"), index=False)
        assert jouletrace("import", folder.with_suffix(".csv"), "--store", folder).exit_code == 0
        return folder

    return fill


@pytest.fixture
def fit(jouletrace):
    def run(store, *arguments, form="json"):
        return jouletrace("fit", "--store", store, "--format", form, *arguments)

    return run


def values(outcome):
    return {row["parameter"]: row["value"] for row in outcome.rows}


def test_rows_name_the_sweep_the_model_and_each_parameter(fit, store_of):
    store = store_of(runs(noise=0.002))
    rows = fit(store).rows
    keys = {"campaign": "lab", "workload": "open", "load": 40_000, "system": "os"}
    assert all(row.items() >= (keys | {"power_cap_w": None}).items() for row in rows)
    assert all(row["unit"] and row["low"] <= row["value"] <= row["high"] for row in rows)
    alphas = {row["model"]: row["value"] for row in rows if row["parameter"] == "alpha"}
    models = ("timeline", "interrupt", "extended", "corrected")
    assert alphas == pytest.approx(dict.fromkeys(models, -0.3), abs=0.02)
    as_csv = csv_rows(fit(store, "--model", "timeline", "--validate", form="csv").stdout)
    scores = {row["parameter"]: float(row["value"]) for row in as_csv}
    assert scores.items() > {
        (row["parameter"], row["value"]) for row in rows if row["model"] == "timeline"
    }
    assert 0.05 < scores["cv_energy_error_pct"] < 0.5


def test_adaptive_governor_failed_and_otherwise_capped_runs_change_nothing(fit, store_of):
    clean = runs().assign(power_cap_w=135)
    wild = runs(alpha=1, beta=2, seed=2).assign(power_cap_w=135)
    store = store_of(
        clean,
        wild.assign(itr_mode="adaptive", itr_us=None),
        wild.assign(dvfs_mode="governor", dvfs_ghz=None),
        wild.assign(time_s=0),
        runs(alpha=0.4, seed=3).assign(power_cap_w=55),
    )
    assert (
        fit(store, "--model", "extended").rows == fit(store_of(clean), "--model", "extended").rows
    )
    capped = fit(store, "--model", "extended", "--power-cap-w", 55)
    assert values(capped)["alpha"] == pytest.approx(0.4, abs=0.03)


@pytest.mark.parametrize(("loop", "performance"), [("open", "p99_us"), ("closed", "time_s")])
def test_predict_answers_each_row_of_a_file_in_its_order(
    fit, store_of, tmp_path, loop, performance
):
    (settings := tmp_path / "next.csv").write_text("dvfs_ghz,itr_us\n2.0,75\n1.3,5\n2.0,900\n")
    outcome = fit(store_of(runs(loop, noise=0.003)), "--predict", settings)
    rows = outcome.rows
    assert [(row["itr_us"], row["dvfs_ghz"]) for row in rows] == [(75, 2), (5, 1.3), (900, 2)]
    assert [row["outside_measured"] for row in rows] == [False, False, True]
    assert "1 setting outside the measured range" in outcome.stderr
    for row in rows[:2]:
        expected = truth(loop, row["itr_us"], row["dvfs_ghz"])
        assert row["model"] == "corrected"
        for name in (performance, "energy_j"):
            assert row[name] == pytest.approx(expected[name], rel=0.01)
            assert row[f"{name}_low"] < row[name] < row[f"{name}_high"]


def test_a_polling_sweep_is_predicted_from_frequencies_alone(fit, store_of, tmp_path):
    (settings := tmp_path / "next.csv").write_text("dvfs_ghz\n2.0\n")
    store = store_of(runs(delays_us=[None], noise=0.002), runs().assign(system="other"))
    outcome = fit(store, "--predict", settings)
    (row,) = outcome.rows
    assert (row["system"], row["itr_us"]) == ("os", None)
    assert row["energy_j"] == pytest.approx(truth("open", None, 2)["energy_j"], rel=0.01)
    assert "every setting needs an itr_us" in outcome.stderr


@pytest.mark.parametrize(
    ("text", "where", "cause"),
    [
        ("itr_us,dvfs_ghz\n10,2\nten,2\n", ":3:", "ten"),
        ("itr_us,dvfs_ghz\n10,2\n\n-1,2\n", ":4:", "itr_us must not be negative"),
        ("itr_us,dvfs_ghz\n10,2400\n", ":2:", "must be in GHz"),
        ("itr_us,dvfs_ghz\n10,\n", ":2:", "dvfs_ghz"),
        ("itr,ghz\n10,2\n", ":", "expected a header with the columns itr_us and dvfs_ghz"),
        ("itr_us,dvfs_ghz\n", ":", "no setting follows the header"),
        (None, "", "No such file"),
    ],
)
def test_a_bad_settings_file_is_named_with_line_and_cause(fit, tmp_path, text, where, cause):
    settings = tmp_path / "next.csv"
    if text:
        settings.write_text(text)
    outcome = fit(tmp_path / "store", "--predict", settings)
    assert (outcome.exit_code, outcome.stdout) == (1, "")
    assert f"{settings}{where}" in outcome.stderr and cause in outcome.stderr


def test_a_small_sweep_says_what_to_measure_and_does_not_stop_the_others(fit, store_of):
    small = runs(delays_us=(10, 100), frequencies_ghz=(1.2, 3.0)).assign(system="new")
    store = store_of(runs(), small)
    both = fit(store, "--model", "timeline")
    assert {row["system"] for row in both.rows} == {"os"}
    assert "Measure next: ITR 10 µs at" in both.stderr
    alone = fit(store, "--system", "new")
    assert (alone.exit_code, alone.stdout) == (1, "")
    assert "No sweep matches" in fit(store, "--system", "absent").stderr


@pytest.mark.parametrize("origin", ["simulated", "imported"])
def test_simulated_sweeps_are_labelled(fit, store_of, origin):
    outcome = fit(store_of(runs().assign(origin=origin)), "--model", "timeline", "--best")
    assert ({row["origin"] for row in outcome.rows} == {"simulated"}) == (origin == "simulated")
    assert ("(simulated)" in outcome.stderr) == (origin == "simulated")

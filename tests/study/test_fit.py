"""The fits, on the authors' measurements."""

import pytest

import jouletrace as library
from jouletrace.callbacks.pages.model import PAGE
from jouletrace.loaders.store.catalog import Catalog
from jouletrace.loaders.store.store import Store
from rigs import views

MEMCACHED = "fit --campaign paper --workload memcached"


def test_ebbrt_is_less_sensitive_to_frequency_than_linux(ask):
    loads = "--load 200000 --load 400000 --load 600000"
    rows = ask(f"{MEMCACHED} {loads} --system linux_tuned --system ebbrt_tuned --model extended")
    alphas = rows[rows.parameter == "alpha"].set_index(["system", "load"])
    assert alphas.note.tolist() == ["from busy time"] * 6
    assert (alphas.high["ebbrt_tuned"] < alphas.low["linux_tuned"]).all()
    assert alphas.value["ebbrt_tuned"].between(-0.8, -0.6).all()
    assert alphas.value["linux_tuned"].between(-0.35, -0.1).all()


def test_each_further_model_predicts_a_saturating_sweep_better(ask):
    rows = ask(f"{MEMCACHED} --load 600000 --system linux_tuned --validate")
    scores = rows.pivot(index="parameter", columns="model", values="value")
    for error_pct in (scores.loc["cv_time_error_pct"], scores.loc["cv_energy_error_pct"]):
        assert error_pct.corrected < error_pct.extended < error_pct.timeline
    assert scores.corrected.cv_time_error_pct < 4
    assert 80 <= scores.corrected.cv_time_covered_pct <= 97


def test_a_cap_that_throttles_is_found_and_gives_the_uncapped_beta(jouletrace, ask, study_store):
    sweep = f"{MEMCACHED} --load 600000 --system linux_tuned --model extended"
    free, capped = (ask(f"{sweep} --power-cap-w {w}").set_index("parameter") for w in (135, 55))
    assert "P_cap" not in free.index
    # The cap is per package, and the server has two.
    assert 100 < capped.value.P_cap < 2 * 55
    assert free.low.beta - 0.1 < capped.value.beta < free.high.beta + 0.1
    told = jouletrace(*sweep.split(), "--power-cap-w", 55, "--best", "--store", study_store).stderr
    assert "power cap that throttles" in told


def test_silo_is_not_told_to_use_a_setting_that_was_measured_to_be_worse(study_store):
    store = library.open(study_store)
    sweep = {"workload": "memcached-silo", "load": 50_000, "system": "ebbrt_tuned"}
    result = store.fit(**sweep, best=True)
    here, _, elsewhere = result.answer.partition("A better setting was measured")
    assert "measured at ITR 100 µs, 2.4 GHz: 1,639 J" in here
    assert "1,639 J" in store.pareto(**sweep, power_cap_w=135).answer
    assert "ITR 50 µs, 1.5 GHz, 55 W cap: 1,033 J" in elsewhere
    assert "1,033 J" in store.pareto(**sweep).answer


def test_the_quiescent_part_agrees_with_measured_busy_time(ask, study_store):
    link = "workload=memcached&load=200000&system=linux_tuned&rows=split"
    parts = views.exported(PAGE, Catalog(Store(study_store)), link)
    runs = ask("runs --campaign paper --workload memcached --load 200000 --system linux_tuned")
    busy = runs[runs.power_cap_w == 135].groupby(["itr_us", "dvfs_ghz"]).busy_fraction.median()
    parts = parts.join(busy, on=["itr_us", "dvfs_ghz"], how="inner")
    total_us = parts.detect_us + parts.work_us + parts.quiescent_us
    assert len(parts) > 8 and (parts.quiescent_j > 0).all()
    assert (parts.quiescent_us / total_us).tolist() == pytest.approx(1 - parts.busy_fraction, 0.01)


def test_a_delay_and_a_frequency_that_leave_one_setting_are_named_as_the_cause(study_store):
    link = "workload=memcached&load=400000&itr_us=20&dvfs_ghz=1.3"
    catalog = Catalog(Store(study_store))
    said = str(views.rendered(PAGE, catalog, f"{link}&system=linux_tuned").parts["headline"])
    assert "The filters leave 1 of this sweep's 99 settings" in said and "Measure next" not in said
    with pytest.raises(library.UserError, match="no run at both that ITR and that DVFS"):
        views.rendered(PAGE, catalog, f"{link}&system=ebbrt_tuned")

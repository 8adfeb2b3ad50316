import math
from itertools import product

import numpy as np
import pandas as pd
import pytest

from jouletrace.models.fit.adequacy import LEAST_SETTINGS, next_settings, shortfall
from jouletrace.models.fit.fitting import fit_model, fit_models
from jouletrace.models.fit.observations import observe
from jouletrace.models.fit.split import split
from jouletrace.models.fit.validation import cross_validate
from jouletrace.models.fit.whatif import choose, predict, predict_grid
from tests.models.fit import generated
from tests.models.fit.generated import LOOPS, observed, runs, sweep_of, truth

UNTRIED = list(product((5, 35, 75, 150), (1.35, 1.95, 2.85)))


def true_results(loop, settings):
    return pd.DataFrame([truth(loop, *setting) for setting in settings])


@pytest.mark.parametrize("loop", LOOPS)
def test_untried_settings_are_predicted_in_a_runs_units(loop):
    data, expected = observed(loop), true_results(loop, UNTRIED)
    for fit in fit_models(data, ["timeline", "extended", "corrected"]).values():
        rows = predict(fit, *np.transpose(UNTRIED))
        for name in (data.performance, "energy_j"):
            assert rows[name].tolist() == pytest.approx(expected[name].tolist(), rel=0.02)
        assert not rows.outside_measured.any()


@pytest.mark.parametrize("loop", LOOPS)
def test_nine_in_ten_new_measurements_lie_within_their_intervals(loop):
    inside = []
    for seed in range(8):
        fit = fit_model(observed(loop, noise=0.02, seed=seed))
        new = runs(loop, noise=0.02, seed=100 + seed, delays_us=(5, 15, 35, 75, 150))
        rows = predict(fit, new.itr_us, new.dvfs_ghz)
        for name in (fit.data.performance, "energy_j"):
            inside += new[name].between(rows[f"{name}_low"], rows[f"{name}_high"]).tolist()
    assert 0.85 <= np.mean(inside) <= 0.96


def test_cross_validation_cannot_beat_the_noise_and_finds_what_only_the_correction_learns():
    table = runs(noise=0.02)
    plain = cross_validate(observe(sweep_of(table)), ["corrected"])["corrected"]
    # The mean absolute value of 2% noise is 1.6%.
    assert 1.2 < plain.energy_error_pct < 2.5
    table.loc[table.itr_us == 20, "energy_j"] *= 1.4
    scores = cross_validate(observe(sweep_of(table)), ["extended", "corrected"])
    assert scores["corrected"].energy_error_pct < 0.7 * scores["extended"].energy_error_pct


def test_a_corner_that_was_not_measured_is_outside_the_range():
    table = runs()
    fit = fit_model(observe(sweep_of(table[(table.itr_us < 100) | (table.dvfs_ghz > 2)])))
    rows = predict(fit, [200, 200, 300, 50, 2], [1.2, 2.4, 2.4, 3.5, 1.2])
    assert rows.outside_measured.tolist() == [True, False, True, True, False]
    widths = rows.energy_j_high / rows.energy_j_low
    assert widths[3] > widths[1]


def test_the_interrupt_model_has_no_energy_without_a_delay():
    rows = predict(fit_model(observed(delays_us=(0, 10, 50, 100)), "interrupt"), [0, 10], 2)
    assert rows.energy_j.isna().tolist() == [True, False]
    assert rows.p99_us.notna().all()


def test_the_best_setting_for_an_sla_is_truly_near_the_best():
    grid = predict_grid(fit_model(observed(noise=0.005)), sla_us=45)
    real = true_results("open", zip(grid.itr_us, grid.dvfs_ghz, strict=True))
    choice = choose(grid, 45)
    best = truth("open", choice.best["itr_us"], choice.best["dvfs_ghz"])
    assert best["p99_us"] <= 45 * 1.01
    assert best["energy_j"] <= real.energy_j[real.p99_us <= 45].min() * 1.01
    assert (choice.safe or choice.best)["p99_us_high"] <= 45
    assert grid.p99_us[grid.on_front].max() <= 45


def test_with_no_setting_inside_the_sla_the_nearest_miss_is_chosen():
    grid = predict_grid(fit_model(observed()), sla_us=5)
    best = choose(grid, 5).best
    assert (best["itr_us"], best["dvfs_ghz"], best["within_sla"]) == (2, 3, False)
    assert not grid.on_front.any()


def test_a_closed_loop_chooses_the_least_energy_times_time():
    best = choose(predict_grid(fit_model(observed("closed")), math.inf), math.inf).best
    real = true_results("closed", product(generated.DELAYS_US, generated.FREQUENCIES_GHZ))
    found = truth("closed", best["itr_us"], best["dvfs_ghz"])
    assert found["energy_j"] * found["time_s"] <= 1.02 * (real.energy_j * real.time_s).min()


def test_other_exponents_predict_as_a_machine_that_had_them():
    fit = fit_model(observed("closed", noise=0.001), "timeline")
    row = predict(fit.with_values({"alpha": 0.5, "beta": 2}), 10, 1.5).iloc[0]
    expected = truth("closed", 10, 1.5, alpha=0.5, beta=2)
    assert row.time_s == pytest.approx(expected["time_s"], rel=0.01)
    assert row.energy_j == pytest.approx(expected["energy_j"], rel=0.01)


@pytest.mark.parametrize("loop", LOOPS)
@pytest.mark.parametrize("model", ["timeline", "corrected"])
def test_the_split_gives_the_papers_three_parts(loop, model):
    fit = fit_model(observed(loop, noise=0.001), model)
    parts = split(fit, np.array([20.0]), np.array([1.5]))
    detect_us, work_us = generated.PHI * 20, generated.WORK_US * 2**0.7
    between_us = generated.CORES * 1e6 / generated.RATE_RPS
    quiescent_us = between_us - detect_us - work_us if loop == "open" else 0
    assert parts.time_us[:, 0] == pytest.approx([detect_us, work_us, quiescent_us], abs=1)
    run = truth(loop, 20, 1.5)
    assert parts.energy_j.sum() == pytest.approx(run["energy_j"], rel=0.01)
    static_j = generated.STATIC_W * run["time_s"]
    detect_j = static_j * detect_us / (detect_us + work_us + quiescent_us)
    assert parts.energy_j[0, 0] == pytest.approx(detect_j, rel=0.05)


@pytest.mark.parametrize(
    ("delays_us", "frequencies_ghz"),
    [
        ([10], [2.0]),
        ([None], [1.2, 3.0]),
        ([2, 10, 50, 100, 200], [1.5, 3.0]),
        ([2, 50], [1, 2, 3]),
    ],
)
def test_measuring_what_a_small_sweep_asks_for_makes_it_fit(delays_us, frequencies_ghz):
    table = runs(delays_us=delays_us, frequencies_ghz=frequencies_ghz)
    data = observe(sweep_of(table))
    assert "Too small to fit" in shortfall(data)
    more = [
        runs(delays_us=[None if data.is_polling else itr_us], frequencies_ghz=[ghz])
        for itr_us, ghz in next_settings(data, LEAST_SETTINGS if data.varies_delay else 5)
    ]
    assert shortfall(data).count("GHz") == len(more)
    grown = observe(sweep_of(pd.concat([table, *more], ignore_index=True)))
    assert shortfall(grown) is None
    assert all(np.isfinite(score.energy_error_pct) for score in cross_validate(grown).values())

from itertools import product

import numpy as np
import pandas as pd
import pytest

from jouletrace.models.fit.fitting import cross_validate, fit_models
from jouletrace.models.fit.observations import next_settings, observe, shortfall
from jouletrace.models.fit.predictions import predict
from jouletrace.models.fit.split import split
from rigs import generated_sweeps as generated
from rigs.generated_sweeps import LOOPS, fit_model, observed, runs, sweep_of, truth

UNTRIED = list(product((5, 35, 75, 150), (1.35, 1.95, 2.85)))


def true_results(loop, settings):
    return pd.DataFrame([truth(loop, *setting) for setting in settings])


@pytest.mark.parametrize("loop", LOOPS)
def test_untried_settings_are_predicted_in_a_runs_units(loop):
    data, expected = observed(loop), true_results(loop, UNTRIED)
    fits = fit_models(data, ["timeline", "extended", "corrected"])
    assert len(fits) == 3
    for fit in fits.values():
        rows = predict(fit, *np.transpose(UNTRIED))
        for name in (data.time_metric, "energy_j"):
            assert rows[name].tolist() == pytest.approx(expected[name].tolist(), rel=0.02)
        assert not rows.outside_measured.any()


@pytest.mark.parametrize("loop", LOOPS)
def test_a_90_percent_interval_is_as_wide_as_the_noise_calls_for(loop):
    """How often new runs fall inside is measured by benchmarks/fit.py."""
    fit = fit_model(observed(loop, noise=0.02))
    rows = predict(fit, *np.transpose(UNTRIED))
    for name in fit.data.metrics:
        half_width = np.log(rows[f"{name}_high"] / rows[name]).mean()
        assert half_width == pytest.approx(1.645 * 0.02, rel=0.35)


@pytest.mark.parametrize("loop", LOOPS)
def test_other_forms_of_energy_are_predicted_in_their_units(loop):
    table, run = runs(loop, noise=0.001), truth(loop, 50, 2.1)
    table = table.assign(achieved_rps=table.load) if loop == "open" else table
    requests = run.get("requests", generated.RATE_RPS * run["time_s"])
    factors = {"power_w": 1 / run["time_s"], "edp_js": run["time_s"]}
    for cost, factor in (factors | {"energy_per_request_j": 1 / requests}).items():
        fit = fit_model(observe(sweep_of(table, cost=cost)), "timeline")
        row = predict(fit, 50, 2.1).iloc[0]
        assert row[cost] == pytest.approx(run["energy_j"] * factor, rel=0.01)
        assert row[f"{cost}_low"] < row[cost] < row[f"{cost}_high"]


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


def test_other_exponents_predict_as_a_machine_that_had_them():
    fit = fit_model(observed("closed", noise=0.001), "timeline")
    row = predict(fit.with_values({"alpha": 0.5, "beta": 2}), 10, 1.5).iloc[0]
    expected = truth("closed", 10, 1.5, alpha=0.5, beta=2)
    assert row.time_s == pytest.approx(expected["time_s"], rel=0.01)
    assert row.energy_j == pytest.approx(expected["energy_j"], rel=0.01)


def split_at(fit, itr_us, dvfs_ghz):
    return split(fit, pd.DataFrame({"itr_us": itr_us, "dvfs_ghz": dvfs_ghz}, dtype=float))


@pytest.mark.parametrize("loop", LOOPS)
def test_with_no_busy_time_the_split_gives_the_papers_three_parts(loop):
    parts = split_at(fit_model(observed(loop, noise=0.001, busy=False), "timeline"), [20], [1.5])
    detect_us, work_us = generated.PHI * 20, generated.WORK_US * 2**0.7
    between_us = generated.CORES * 1e6 / generated.RATE_RPS
    quiescent_us = between_us - detect_us - work_us if loop == "open" else 0
    assert parts.time_us[:, 0] == pytest.approx([detect_us, work_us, quiescent_us], abs=1)
    run = truth(loop, 20, 1.5)
    assert parts.energy.sum() == pytest.approx(run["energy_j"], rel=0.01)
    static_j = generated.STATIC_W * run["time_s"]
    detect_j = static_j * detect_us / (detect_us + work_us + quiescent_us)
    assert parts.energy[0, 0] == pytest.approx(detect_j, rel=0.05)
    assert "No busy time was measured" in parts.method


@pytest.mark.parametrize("loop", LOOPS)
@pytest.mark.parametrize("model", ["timeline", "corrected"])
def test_the_quiescent_part_is_the_measured_idle_time(loop, model):
    """At ITR 200 the delay is longer than the gap between requests. The last setting is untried."""
    settings = [(2, 3.0), (200, 1.5), (75, 1.95)]
    parts = split_at(fit_model(observed(loop, noise=0.001), model), *np.transpose(settings))
    real = true_results(loop, settings)
    idle = 1 - real.ref_cycles / (generated.TSC_KHZ * 1e3) / (real.cores * real.time_s)
    assert parts.time_us[2] / parts.time_us.sum(axis=0) == pytest.approx(idle, abs=0.01)
    assert parts.energy[2] == pytest.approx(generated.STATIC_W * real.time_s * idle, rel=0.06)
    assert parts.energy.sum(axis=0) == pytest.approx(real.energy_j, rel=0.01)


def test_detect_is_the_busy_time_that_short_delays_add():
    table = runs(noise=0.001)
    table.loc[table.itr_us == 2, "ref_cycles"] *= 1.5
    parts = split_at(fit_model(observe(sweep_of(table))), [2, 200], [3, 3])
    work_us = generated.WORK_US
    assert parts.time_us[:2].T.ravel() == pytest.approx([work_us / 2, work_us, 0, work_us], abs=0.3)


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
        for itr_us, ghz in next_settings(data)
    ]
    assert shortfall(data).count("GHz") == len(more)
    grown = observe(sweep_of(pd.concat([table, *more], ignore_index=True)))
    assert shortfall(grown) is None
    scores = cross_validate(grown).values()
    assert scores and all(np.isfinite(score.energy_error_pct) for score in scores)

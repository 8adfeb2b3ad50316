import itertools
import math

import numpy as np
import pytest

from jouletrace.models.errors import UserError
from jouletrace.models.filters import Filters
from jouletrace.models.runs import EXCLUSION
from jouletrace.models.tuner import answers
from jouletrace.models.tuner.landscape import sweep_sizes
from jouletrace.models.tuner.options import SearchOptions
from jouletrace.models.tuner.replay import Replay, Step, replay, setting_rows
from tests.models.tuner.servers import closed_loop, grid_runs, landscape_of


def small_runs(*energy_and_p99):
    return [
        {"itr_us": 10 * at, "dvfs_ghz": 2, "energy_j": energy_j, "p99_us": p99_us}
        for at, (energy_j, p99_us) in enumerate(energy_and_p99)
    ]


FIVE = small_runs((100, 500), (110, 90), (110, 80), (50, 501), (350, 70))


def test_settings_that_were_not_asked_for_have_no_influence():
    runs = grid_runs()
    first = replay(landscape_of(runs), SearchOptions(8)).rows()
    asked = set(zip(first.itr_us, first.dvfs_ghz, strict=True))
    tempting = {"energy_j": 1.0, "p99_us": 1.0}
    changed = [run if (run["itr_us"], run["dvfs_ghz"]) in asked else run | tempting for run in runs]
    second = replay(landscape_of(changed), SearchOptions(8)).rows()
    seen = ["itr_us", "dvfs_ghz", "energy_j", "p99_us", "best_itr_us", "best_dvfs_ghz"]
    assert second[seen].equals(first[seen])
    assert second.excess_pct.iloc[-1] > 1000 > first.excess_pct.iloc[-1]


def test_random_search_equals_the_mean_over_every_order():
    excess_pct = np.array([0, 10, 10, np.nan, 250])
    orders = np.array(list(itertools.permutations(range(5))))
    expected = np.nan_to_num(np.fmin.accumulate(excess_pct[orders], axis=1), nan=100).mean(axis=0)
    assert landscape_of(FIVE).random_excess_pct(7) == pytest.approx([*expected, 0, 0])


def said(done):
    return " ".join(answers.answer(done))


def test_a_trial_is_the_mean_of_the_repeats_that_worked_or_with_noise_any_one_of_them():
    runs = [run | {"energy_j": run["energy_j"] + more} for run in FIVE for more in (0, 3, 30)]
    landscape = landscape_of([*runs, FIVE[4] | {"status": "failed", "energy_j": 1}])
    assert sorted(replay(landscape, SearchOptions(9)).rows().energy_j) == [61, 111, 121, 121, 361]
    assert sorted(landscape.repeats(4).energy_j) == [1, 350, 353, 380]
    noisy = replay(landscape, SearchOptions(12, noisy=True)).rows()
    assert len(noisy) == 12
    assert set(noisy.energy_j.dropna()) <= {run["energy_j"] for run in runs}
    means = noisy[noisy.can_win].groupby("itr_us").energy_j.mean()
    assert means[noisy.best_itr_us.iloc[-1]] == means.min()


def test_the_gap_is_null_until_a_setting_meets_the_sla():
    landscape = landscape_of(FIVE)
    steps = [Step(at, landscape.points[at], best) for at, best in ((3, None), (1, 1), (0, 0))]
    done = Replay(landscape, SearchOptions(4), tuple(steps))
    assert done.rows().excess_pct.tolist() == pytest.approx([math.nan, 10, 0], nan_ok=True)
    assert done.rows().meets_sla.tolist() == [False, True, True]
    assert done.scores_pct() == pytest.approx([100, 10, 0, 0])
    first, second, third = (
        said(Replay(landscape, SearchOptions(), tuple(steps[:made]))) for made in (1, 2, 3)
    )
    assert "After 1 trial, no setting tried can win." in first
    assert "the choice is ITR 10 µs, 10.0% above the best" in second
    assert "Trial 3 found the best of 5 settings: ITR 0 µs (100 J)." in third


def test_a_choice_that_only_ties_with_the_best_is_said_to():
    landscape = landscape_of(FIVE, sla_us=100)
    done = Replay(landscape, SearchOptions(), (Step(1, landscape.points[1], 1),))
    assert "found ITR 10 µs, which ties with the best of 5 settings: ITR 20 µs" in said(done)


def test_with_nothing_inside_the_sla_there_is_no_gap_and_the_nearest_miss_is_named():
    done = replay(landscape_of(FIVE, sla_us=50), SearchOptions())
    assert done.rows()[["excess_pct", "random_excess_pct", "best_itr_us"]].isna().all(axis=None)
    assert "The nearest miss is ITR 40 µs, which has p99 70 µs." in said(done)


def test_closed_loops_minimise_energy_times_time_and_need_no_p99():
    rows = replay(landscape_of(grid_runs(closed_loop), sla_us=500), SearchOptions()).rows()
    assert set(rows.objective) == {"edp"}
    assert rows[["sla_us", "meets_sla", "p99_us"]].isna().all(axis=None)
    assert rows.excess_pct.iloc[-1] < 1


def test_an_objective_that_was_never_measured_is_refused():
    with pytest.raises(UserError, match="has energy × time"):
        landscape_of(FIVE, objective="edp")


def test_overloaded_failed_and_unmeasured_settings_cost_a_trial_each_and_never_win():
    faults = [{"achieved_rps": 500}, {"status": "failed"}, {"p99_us": None}, {"energy_j": None}, {}]
    runs = small_runs((10, 90), (10, 90), (10, 90), (10, 90), (100, 90))
    done = replay(landscape_of(list(map(dict.__or__, runs, faults))), SearchOptions())
    rows = done.rows().sort_values("itr_us")
    assert rows.can_win.tolist() == [False, False, False, False, True]
    assert rows.energy_j.isna().tolist() == [False, True, False, True, False]
    assert set(rows.best_itr_us.dropna()) == {40}
    assert answers.remarks(done.landscape)[1:] == [
        "1 setting not tested against the SLA",
        "1 setting with under 95% of the load served",
        "1 setting with no energy",
        "1 setting that failed",
    ]
    assert setting_rows(done.landscape).repeats.tolist() == [1, 1, 1, 1, 0]


def test_a_run_that_was_set_aside_does_not_make_a_sweep_larger():
    failed = [
        FIVE[0] | {"itr_us": 77, "status": "failed"},
        FIVE[0] | {"itr_us": 88, "status": "failed", EXCLUSION: "the fan broke"},
    ]
    landscape = landscape_of([*FIVE, *failed])
    assert sweep_sizes(landscape.workload, Filters()).tolist() == [landscape.size] == [6]


@pytest.mark.parametrize(
    "lost", [{"itr_us": None, "itr_mode": None}, {"itr_us": 77, EXCLUSION: "the fan broke"}]
)
def test_a_failed_run_that_says_nothing_of_a_setting_is_not_searched(lost):
    landscape = landscape_of([*FIVE, FIVE[0] | lost | {"status": "failed"}])
    assert landscape.space.levels == [[0, 10, 20, 30, 40]]


def test_a_least_cost_of_zero_leaves_the_excess_finite():
    runs = [run | {"lost_events": lost} for run, lost in zip(FIVE, (8, 0, 2, 0, 4), strict=True)]
    excess_pct = landscape_of(runs, cost="lost_events").settings.excess_pct
    assert excess_pct.tolist() == pytest.approx([100, 0, 25, math.nan, 50], nan_ok=True)

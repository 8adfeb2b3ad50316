import itertools
import math

import numpy as np
import pytest

from benchmarks import tuner as benchmark  # noqa: TID251
from jouletrace.loaders.store.catalog import Catalog
from jouletrace.loaders.store.store import Store
from jouletrace.models.errors import UserError
from jouletrace.models.filters import Filters
from jouletrace.models.sweeps import find_sweeps
from jouletrace.models.tuner import answers
from jouletrace.models.tuner.landscape import Landscape, goal_for
from jouletrace.models.tuner.replay import Plan, Replay, Step, replay
from jouletrace.models.workloads import workloads_in
from tests.models.tuner.servers import closed_loop, grid_runs, sweep_of


def landscape_of(runs, **goal):
    sweep = sweep_of(runs)
    return Landscape.of(sweep, goal_for(sweep, **goal))


def small_runs(*energy_and_p99):
    return [
        {"itr_us": 10 * at, "dvfs_ghz": 2, "energy_j": energy_j, "p99_us": p99_us}
        for at, (energy_j, p99_us) in enumerate(energy_and_p99)
    ]


FIVE = small_runs((100, 500), (110, 90), (110, 80), (50, 501), (350, 70))


def test_settings_that_were_not_asked_for_have_no_influence():
    runs = grid_runs()
    first = replay(landscape_of(runs), Plan()).rows()
    asked = set(zip(first.itr_us, first.dvfs_ghz, strict=True))
    tempting = {"energy_j": 1.0, "p99_us": 1.0}
    changed = [run if (run["itr_us"], run["dvfs_ghz"]) in asked else run | tempting for run in runs]
    second = replay(landscape_of(changed), Plan()).rows()
    seen = ["itr_us", "dvfs_ghz", "energy_j", "p99_us", "best_itr_us", "best_dvfs_ghz"]
    assert second[seen].equals(first[seen])
    assert second.excess_pct.iloc[-1] > 1000 > first.excess_pct.iloc[-1]


def test_random_search_equals_the_mean_over_every_order():
    excess_pct = np.array([0, 10, 10, np.nan, 250])
    orders = np.array(list(itertools.permutations(range(5))))
    expected = np.nan_to_num(np.fmin.accumulate(excess_pct[orders], axis=1), nan=100).mean(axis=0)
    assert landscape_of(FIVE).random_excess_pct(7) == pytest.approx([*expected, 0, 0])


def test_a_trial_is_the_median_of_the_repeats_or_with_noise_one_of_them():
    runs = [run | {"energy_j": run["energy_j"] + more} for run in FIVE for more in (0, 1, 30)]
    landscape = landscape_of(runs)
    assert sorted(replay(landscape, Plan(9)).rows().energy_j) == [51, 101, 111, 111, 351]
    noisy = replay(landscape, Plan(20, noisy=True)).rows()
    assert len(noisy) == 20
    assert {101} != set(noisy[noisy.itr_us == 0].energy_j) <= {100, 101, 130}


def test_the_gap_is_null_until_a_setting_meets_the_sla():
    landscape = landscape_of(FIVE)
    steps = [Step(at, landscape.measure(at), best) for at, best in ((3, None), (1, 1), (0, 0))]
    done = Replay(landscape, Plan(4), tuple(steps))
    assert done.rows().excess_pct.tolist() == pytest.approx([math.nan, 10, 0], nan_ok=True)
    assert done.rows().meets_sla.tolist() == [False, True, True]
    assert done.scores_pct() == pytest.approx([100, 10, 0, 0])

    def said(trials):
        return "".join(answers.answer(Replay(landscape, Plan(), tuple(steps[:trials]))))

    assert "After 1 trial, none has met the SLA" in said(1)
    assert "ITR 10 µs, 2 GHz, 10.0% above the best" in said(2)
    assert "Trial 3 found the best of 5 settings: ITR 0 µs, 2 GHz" in said(3)


def test_with_nothing_inside_the_sla_there_is_no_gap_and_the_nearest_miss_is_named():
    done = replay(landscape_of(FIVE, sla_us=50), Plan())
    assert done.rows()[["excess_pct", "random_excess_pct", "best_itr_us"]].isna().all(axis=None)
    assert "ITR 40 µs, 2 GHz, at 70 µs" in "".join(answers.answer(done))


def test_closed_loops_minimise_energy_times_time_and_need_no_p99():
    done = replay(landscape_of(grid_runs(closed_loop), sla_us=500), Plan())
    rows = done.rows()
    assert set(rows.objective) == {"edp"}
    assert rows[["sla_us", "meets_sla", "p99_us"]].isna().all(axis=None)
    assert rows.excess_pct.iloc[-1] < 1


def test_an_objective_that_was_never_measured_is_refused():
    with pytest.raises(UserError, match="time_s was not measured"):
        landscape_of(FIVE, objective="edp")


def test_a_setting_that_lacks_a_result_is_a_failed_trial_and_never_the_best():
    runs = [FIVE[0], *(run | {"time_s": 20} for run in FIVE[1:])]
    rows = replay(landscape_of(runs, objective="edp"), Plan()).rows()
    (failed,) = rows[rows.itr_us == 0][["energy_j", "meets_sla"]].isna().to_numpy()
    assert failed.all()
    assert (rows.best_itr_us.iloc[-1], rows.excess_pct.iloc[-1]) in ((10, 0), (20, 0))


def test_the_target_holds_on_the_study(study_store):
    """The benchmark's protocol on its first three seeds."""
    runs = Catalog(Store(study_store)).runs(Filters(campaign=["paper"]))
    sweeps = [
        s for s in find_sweeps(workloads_in(runs), Filters()) if s.runs.setting.nunique() >= 60
    ]
    cases = benchmark.cases_of(sweeps)
    assert (len(sweeps), len(cases)) == (18, 26)
    scores = [replay(c, Plan(12, seed)).scores_pct()[-1] for c in cases for seed in range(3)]
    assert np.mean(scores) <= 1
    assert np.mean([case.random_excess_pct(12)[-1] for case in cases]) > 9

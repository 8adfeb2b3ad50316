import math

import numpy as np
import pytest

from jouletrace.models.errors import UserError
from jouletrace.models.tuner.goal import Goal
from jouletrace.models.tuner.search import Tuner
from jouletrace.models.tuner.space import Space
from tests.models.tuner.servers import GRID, closed_loop, drive, excess_pct, open_loop

WITHIN_300 = Goal("energy", "open", 300)


def mean_excess_pct(goal, server, trials, space=GRID, seeds=4, **options):
    tuners = [Tuner(space, goal, seed=seed, **options) for seed in range(seeds)]
    settings = [drive(tuner, server, trials).setting for tuner in tuners]
    return np.mean([excess_pct(space, goal, server, setting) for setting in settings])


@pytest.mark.parametrize(
    ("goal", "server"),
    [
        (WITHIN_300, open_loop),
        (Goal("energy", "open", 70), open_loop),
        (Goal("energy", "open"), open_loop),
        (Goal("latency", "open"), open_loop),
        (Goal("edp", "open", 300), open_loop),
        (Goal("edp", "closed"), closed_loop),
        (Goal("energy", "closed"), closed_loop),
        (Goal("latency", "closed"), closed_loop),
    ],
)
def test_a_dozen_trials_come_within_a_percent_of_the_best(goal, server):
    assert mean_excess_pct(goal, server, 12) < 1


def test_the_model_prior_beats_a_quadratic_one_in_the_first_trials():
    with_model = mean_excess_pct(WITHIN_300, open_loop, 6, seeds=12)
    assert with_model < mean_excess_pct(WITHIN_300, open_loop, 6, seeds=12, prior="quadratic")


def test_latencies_far_above_the_priors_are_learnt():
    def slow(**setting):
        return open_loop(**setting) | {"p99_us": 100 * open_loop(**setting)["p99_us"]}

    assert mean_excess_pct(Goal("energy", "open", 30_000), slow, 15) < 1


def test_two_million_settings_are_searched_without_being_listed():
    space = Space.grid(itr_us=range(0, 1024, 2), dvfs_ghz=np.linspace(1.2, 2.9, 4096))
    assert space.size > 2_000_000
    assert space.rows is None
    assert mean_excess_pct(WITHIN_300, open_loop, 20, space, seeds=1) < 1


def test_a_long_list_of_settings_is_sampled_and_never_left():
    rng = np.random.default_rng(0)
    columns = {"itr_us": rng.uniform(0, 600, 5000), "dvfs_ghz": rng.uniform(1.2, 3, 5000)}
    best = drive(Tuner(Space.listed(columns), WITHIN_300), open_loop, 15)
    everywhere = open_loop(**columns)
    lowest_j = everywhere["energy_j"][everywhere["p99_us"] <= 300].min()
    assert lowest_j <= best.results["energy_j"] < 1.01 * lowest_j


def test_a_third_knob_is_tuned_too():
    def capped(power_cap_w, **setting):
        results = open_loop(**setting)
        return results | {"energy_j": results["energy_j"] * (1 + ((power_cap_w - 75) / 80) ** 2)}

    levels = dict(zip(GRID.knobs, GRID.levels, strict=True))
    space = Space.grid(power_cap_w=[55, 75, 95, 135], **levels)
    assert mean_excess_pct(WITHIN_300, capped, 20, space, seeds=2) < 1


@pytest.mark.parametrize("knob", GRID.knobs)
def test_one_knob_is_enough(knob):
    space = Space.grid(**{knob: GRID.levels[GRID.knobs.index(knob)]})
    assert mean_excess_pct(WITHIN_300, open_loop, 5, space) == 0


def test_the_penalty_is_the_papers_and_steers_the_search():
    goal = Goal("energy", "open", 300, penalty=True)
    costs = goal.penalised_cost({"energy_j": 10, "p99_us": np.array([100, 300, 304])})
    assert costs.tolist() == [10, 10, 50]
    penalised, constrained = Tuner(GRID, goal), Tuner(GRID, WITHIN_300)
    best, _ = drive(penalised, open_loop, 20), drive(constrained, open_loop, 8)
    assert penalised.trials[:8] != constrained.trials
    # The cliff blurs the edge of the SLA, so it may stop a step short of the best.
    assert excess_pct(GRID, goal, open_loop, best.setting) < 5


def test_a_region_that_always_fails_is_left_alone():
    def crashing(itr_us, dvfs_ghz):
        return None if dvfs_ghz < 1.9 else open_loop(itr_us, dvfs_ghz)

    for seed in range(3):
        tuner = Tuner(GRID, Goal("energy", "open", 900), seed=seed)
        assert drive(tuner, crashing, 20).setting == {"itr_us": 600, "dvfs_ghz": 2.0}
        # 40% of the grid fails, and all of that part promises less energy than the rest.
        assert sum(bool(trial.fault) for trial in tuner.trials) <= 8


def test_a_search_in_which_everything_fails_ends_with_no_answer():
    tuner = Tuner(Space.grid(itr_us=[2, 20], dvfs_ghz=[1, 2]), WITHIN_300, noisy=True)
    assert drive(tuner, lambda **_: None, 4) is None
    assert tuner.ask() is None


@pytest.mark.parametrize(
    ("results", "fault"),
    [
        ({"energy_j": None, "p99_us": 90}, "energy_j was not measured"),
        ({"energy_j": 5, "p99_us": math.nan}, "p99_us was not measured"),
        ({"energy_j": 0, "p99_us": 90}, "energy_j is 0"),
        ({"energy_j": 5, "p99_us": math.inf}, "p99_us is inf"),
        ({"energy_j": 5, "p99_us": 90, "status": "failed"}, "the trial failed"),
    ],
)
def test_results_of_no_use_count_as_failures_and_never_win(results, fault):
    tuner = Tuner(GRID, WITHIN_300)
    assert tuner.tell(tuner.ask(), results).fault == fault
    assert tuner.best() is None
    assert drive(tuner, open_loop, 6).setting != tuner.trials[0].setting


def test_under_noise_the_model_chooses_better_than_the_luckiest_trial():
    def excesses(noisy):
        for seed in range(8):
            rng = np.random.default_rng(seed)

            def shaky(rng=rng, **setting):
                results = closed_loop(**setting)
                return results | {"energy_j": results["energy_j"] * rng.lognormal(0, 0.06)}

            best = drive(Tuner(GRID, goal, seed=seed, noisy=noisy), shaky, 25)
            yield excess_pct(GRID, goal, closed_loop, best.setting)

    goal = Goal("edp", "closed")
    assert np.mean(list(excesses(True))) < min(2, np.mean(list(excesses(False))))


def test_repeats_are_judged_by_their_median():
    tuner, setting = Tuner(GRID, WITHIN_300, noisy=True), {"itr_us": 200, "dvfs_ghz": 2}
    for p99_us in (290, 320, 310):
        tuner.tell(setting, {"energy_j": 900, "p99_us": p99_us})
    best = tuner.best()
    assert (best.repeats, best.results["p99_us"], best.meets_sla) == (3, 310, False)


def test_an_impossible_sla_gives_the_nearest_miss():
    best = drive(Tuner(GRID, Goal("energy", "open", 10)), open_loop, 12)
    assert not best.meets_sla
    assert best.results["p99_us"] < 1.05 * open_loop(0, 3)["p99_us"]


def test_no_setting_is_tried_twice_and_the_search_ends():
    tuner = Tuner(Space.grid(itr_us=[0, 50, 400], dvfs_ghz=[1.5, 2.5]), WITHIN_300)
    drive(tuner, open_loop, 6)
    assert len({tuple(trial.setting.values()) for trial in tuner.trials}) == 6
    assert tuner.ask() is None


def test_telling_a_new_tuner_the_same_trials_resumes_the_search():
    space = Space.grid(itr_us=range(600), dvfs_ghz=np.linspace(1.2, 3, 50))
    first, second = Tuner(space, WITHIN_300, seed=7), Tuner(space, WITHIN_300, seed=7)
    drive(first, open_loop, 5)
    for trial in first.trials:
        second.tell(trial.setting, trial.results)
    assert second.ask() == first.ask() == first.ask()
    assert Tuner(space, WITHIN_300, seed=8).ask() != first.trials[0].setting


@pytest.mark.parametrize(
    "build",
    [
        Space.grid,
        lambda: Space.grid(itr_us=[]),
        lambda: Space.grid(itr_us=[-2, 2]),
        lambda: Space.grid(dvfs_ghz=[0, 2]),
        lambda: Space.listed({"itr_us": [2, math.nan]}),
        lambda: Goal("speed"),
        lambda: Goal(sla_us=0),
        lambda: Tuner(GRID, WITHIN_300).tell({"itr_us": 3, "dvfs_ghz": 2}, open_loop()),
        lambda: Tuner(GRID, WITHIN_300).tell({"itr_us": 2}, open_loop()),
    ],
)
def test_senseless_input_is_refused(build):
    with pytest.raises(UserError):
        build()

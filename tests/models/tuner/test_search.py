"""What the tuner does on made-up servers. Its accuracy on real ones is in benchmarks/tuner.py."""

import math

import numpy as np
import pytest

from jouletrace.models.bounds import Bound
from jouletrace.models.errors import UserError
from jouletrace.models.goals import Goal
from jouletrace.models.tuner.options import SearchOptions
from jouletrace.models.tuner.search import Tuner
from jouletrace.models.tuner.space import Space
from tests.models.tuner.servers import GRID, closed_loop, open_loop, settings_of


def within(limit_us, cost="energy_j"):
    return Goal(cost, (Bound("p99_us", limit_us),))


def tuner_of(goal, levels=GRID, loop="open", **options):
    return Tuner(Space(levels), goal, loop, SearchOptions(**options))


def drive(tuner, server, trials):
    tried = []
    for _ in range(trials):
        tried.append(tuner.ask())
        tuner.tell(tried[-1], server(**tried[-1]))
    return tried


def least_cost(goal, server, settings):
    results = filter(None, (server(**setting) for setting in settings))
    return min((own[goal.cost] for own in results if goal.can_win(own)), default=math.inf)


def excess_pct(goal, server, trials, levels=GRID, **options):
    tried = drive(tuner_of(goal, levels, **options), server, trials)
    return 100 * (
        least_cost(goal, server, tried) / least_cost(goal, server, settings_of(levels)) - 1
    )


@pytest.mark.parametrize(
    ("goal", "server"),
    [
        (within(300), open_loop),
        (within(70), open_loop),
        (Goal("energy_j"), open_loop),
        (Goal("p99_us"), open_loop),
        (Goal("p99_us", (Bound("energy_j", 1200),)), open_loop),
        (Goal("energy_j", (Bound("p99_us", 300), Bound("energy_j", 1300, False))), open_loop),
        (Goal("edp_js"), closed_loop),
        (Goal("energy_j"), closed_loop),
        (Goal("time_s"), closed_loop),
    ],
)
def test_a_dozen_trials_come_close_to_the_best(goal, server):
    loop = "open" if server is open_loop else "closed"
    assert excess_pct(goal, server, 12, loop=loop) < 1


def test_latencies_far_above_the_priors_are_learnt():
    def slow(**setting):
        return open_loop(**setting) | {"p99_us": 100 * open_loop(**setting)["p99_us"]}

    assert excess_pct(within(30_000), slow, 12) < 1


def test_a_server_that_does_the_opposite_of_the_prior_is_learnt():
    def contrary(itr_us, dvfs_ghz):
        return {"power_w": 90 + itr_us / 50 + 8 * (dvfs_ghz - 2.6) ** 2}

    assert excess_pct(Goal("power_w"), contrary, 10) < 1


@pytest.mark.parametrize("needed_ghz", [1.7, 2.5])
def test_it_learns_where_a_server_stops_keeping_up(needed_ghz):
    def saturating(itr_us, dvfs_ghz):
        achieved_rps = 1000 * min(1, dvfs_ghz / needed_ghz)
        return {"load": 1000, "achieved_rps": achieved_rps, "power_w": 20 * dvfs_ghz - itr_us / 600}

    goal = Goal("power_w")
    tried = drive(tuner_of(goal), saturating, 8)
    # The slowest settings look cheapest, and one trial among them shows where the edge is.
    assert sum(setting["dvfs_ghz"] < 0.7 * needed_ghz for setting in tried) <= 2
    assert least_cost(goal, saturating, tried) == least_cost(goal, saturating, settings_of(GRID))


def test_costs_and_bounds_may_be_zero_or_less():
    def server(itr_us, dvfs_ghz):
        return {
            "margin": dvfs_ghz - 2 - itr_us / 1000,
            "errors": max(0, round(50 * (2 - dvfs_ghz))),
        }

    goal = Goal("margin", (Bound("errors", 0),))
    assert least_cost(goal, server, drive(tuner_of(goal), server, 12)) == pytest.approx(-0.6)


def test_two_million_settings_are_searched_without_being_listed():
    levels = {"itr_us": np.arange(0.0, 1024, 2), "dvfs_ghz": np.linspace(1.2, 2.9, 4096)}
    assert (Space(levels).size, Space(levels).rows) == (2**21, None)
    everywhere = open_loop(*np.meshgrid(*levels.values()))
    lowest_j = everywhere["energy_j"][everywhere["p99_us"] <= 300].min()
    tried = drive(tuner_of(within(300), levels), open_loop, 14)
    assert least_cost(within(300), open_loop, tried) < 1.01 * lowest_j


def test_a_long_list_of_settings_is_sampled_and_never_left():
    rng = np.random.default_rng(0)
    columns = {"itr_us": rng.uniform(0, 600, 2500), "dvfs_ghz": rng.uniform(1.2, 3, 2500)}
    tuner = Tuner(Space(columns, is_listed=True), within(300), "open", SearchOptions())
    everywhere = open_loop(**columns)
    lowest_j = everywhere["energy_j"][everywhere["p99_us"] <= 300].min()
    assert (
        lowest_j
        <= least_cost(within(300), open_loop, drive(tuner, open_loop, 12))
        < 1.01 * lowest_j
    )


@pytest.mark.parametrize("caps_w", [[75, 135], [55, 75, 95, 135]], ids=["scored whole", "sampled"])
def test_further_knobs_are_tuned_too_whether_numbers_or_text(caps_w):
    def server(power_cap_w, knob_idle, knob_threads=4, **setting):
        results = open_loop(**setting)
        factor = 1 + ((power_cap_w - 75) / 120) ** 2 + 0.05 * math.log2(knob_threads / 4) ** 2
        factor *= {"menu": 1.1, "poll": 1.4, "teo": 1}[knob_idle]
        return results | {"energy_j": results["energy_j"] * factor}

    levels = GRID | {"power_cap_w": caps_w, "knob_idle": ["menu", "poll", "teo"]}
    levels |= {"knob_threads": [1, 4, 16]} if len(caps_w) > 2 else {}
    assert (Space(levels).rows is None) == (len(caps_w) > 2)
    assert excess_pct(within(300), server, 20, levels) < 1


def test_a_knobs_modes_are_searched_among_its_numbers():
    def server(itr_us, dvfs_ghz):
        results = open_loop(
            30 if itr_us == "adaptive" else itr_us, 2 if dvfs_ghz == "governor" else dvfs_ghz
        )
        return results | {"energy_j": 500} if dvfs_ghz == "governor" else results

    levels = {"itr_us": [*GRID["itr_us"], "adaptive"], "dvfs_ghz": [*GRID["dvfs_ghz"], "governor"]}
    assert excess_pct(within(300), server, 15, levels) == 0


@pytest.mark.parametrize("knob", GRID)
def test_one_knob_is_enough(knob):
    assert excess_pct(within(300), open_loop, 5, {knob: GRID[knob]}) == 0


def test_the_papers_penalty_steers_the_search():
    penalised = drive(tuner_of(within(300), penalty=True), open_loop, 20)
    assert penalised[:8] != drive(tuner_of(within(300)), open_loop, 8)
    # The cliff blurs the edge of the SLA, so it may stop a step short of the best.
    lowest_j = least_cost(within(300), open_loop, settings_of(GRID))
    assert least_cost(within(300), open_loop, penalised) < 1.05 * lowest_j


@pytest.mark.parametrize("seed", range(2))
def test_a_region_that_always_fails_is_left_alone(seed):
    def crashing(itr_us, dvfs_ghz):
        return None if dvfs_ghz < 1.9 else open_loop(itr_us, dvfs_ghz)

    tried = drive(tuner_of(within(900), seed=seed, noisy=True), crashing, 20)
    assert {"itr_us": 600, "dvfs_ghz": 2.0} in tried
    # 40% of the grid fails, and all of that part promises less energy than the rest.
    assert sum(setting["dvfs_ghz"] < 1.9 for setting in tried) <= 8


@pytest.mark.parametrize(
    "results",
    [
        None,
        {"energy_j": None, "p99_us": 90},
        {"energy_j": 5, "p99_us": math.nan},
        {"energy_j": 5, "p99_us": math.inf},
        {"energy_j": 5, "p99_us": 90, "status": "failed"},
    ],
)
def test_a_setting_that_gives_nothing_of_use_is_not_measured_again(results):
    tuner = tuner_of(within(300), {"itr_us": [2, 20], "dvfs_ghz": [1, 2]}, noisy=True)
    drive(tuner, lambda **_: results, 4)
    assert tuner.ask() is None


def test_under_noise_a_setting_may_be_measured_again_and_otherwise_the_search_ends():
    levels = {"itr_us": [0, 50, 400], "dvfs_ghz": [1.5, 2.5]}
    exact = tuner_of(within(300), levels)
    assert len({tuple(setting.values()) for setting in drive(exact, open_loop, 6)}) == 6
    assert exact.ask() is None
    tried = drive(tuner_of(within(300), levels, noisy=True), open_loop, 10)
    assert max(tried, key=tried.count) == {"itr_us": 50, "dvfs_ghz": 2.5}


def test_under_an_impossible_sla_the_nearest_miss_is_tried():
    tried = drive(tuner_of(within(10)), open_loop, 8)
    assert min(open_loop(**own)["p99_us"] for own in tried) < 1.05 * open_loop(0, 3)["p99_us"]


def test_telling_a_new_tuner_the_same_trials_resumes_the_search():
    levels = {"itr_us": range(600), "dvfs_ghz": np.linspace(1.2, 3, 50)}
    first, second = (tuner_of(within(300), levels, seed=7) for _ in range(2))
    tried = drive(first, open_loop, 3)
    for setting in tried:
        second.tell(setting, open_loop(**setting))
    assert second.ask() == first.ask() == first.ask()
    assert tuner_of(within(300), levels, seed=8).ask() != tried[0]


@pytest.mark.parametrize(
    "build",
    [
        lambda: Space({}),
        lambda: Space({"itr_us": []}),
        lambda: Space({"itr_us": [2, math.nan]}, is_listed=True),
        lambda: tuner_of(within(300)).tell({"itr_us": 3, "dvfs_ghz": 2}, open_loop()),
        lambda: tuner_of(within(300)).tell({"itr_us": 2}, open_loop()),
    ],
)
def test_senseless_input_is_refused(build):
    with pytest.raises(UserError):
        build()

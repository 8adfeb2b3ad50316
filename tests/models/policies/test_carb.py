"""CARB against the lines of its paper's algorithms 1 to 3."""

import pytest

from jouletrace.models.policies.carb import Action, Carb, CarbRule, State

RULE = CarbRule(max_cores=8)


def settled(rule=RULE):
    """In S0 on 5 cores, having last seen 50K requests/s and 100 µs."""
    carb = Carb(rule)
    for latency_us in (80, 80, 80, 80, 80, 100):
        carb.on_epoch(50_000, latency_us)
    assert (carb.cores, carb.state) == (5, State.IDLE)
    return carb


def test_it_starts_on_all_cores_and_only_measures_its_first_epoch():
    carb = Carb(RULE)
    assert carb.on_epoch(90_000, 100) is Action.HOLD
    assert (carb.cores, carb.state) == (8, State.SCALING_DOWN)


@pytest.mark.parametrize(
    ("rate_rps", "latency_us", "cores", "state"),
    [
        (55_001, 100, 6, State.SCALING_UP),
        (44_999, 100, 4, State.SCALING_DOWN),
        (44_999, 200, 4, State.SCALING_DOWN),
        (50_000, 111, 6, State.SCALING_UP),
        (55_000, 109, 5, State.IDLE),
        (45_000, 10, 5, State.IDLE),
    ],
)
def test_algorithm_1(rate_rps, latency_us, cores, state):
    carb = settled()
    carb.on_epoch(rate_rps, latency_us)
    assert (carb.cores, carb.state) == (cores, state)


@pytest.mark.parametrize(
    ("rate_rps", "cores", "actions"),
    [
        (60_000, [6, 7, 6], [Action.UP, Action.UP, Action.DOWN]),
        (40_000, [4, 3, 4], [Action.DOWN, Action.DOWN, Action.UP]),
    ],
)
def test_algorithms_2_and_3_go_on_until_latency_worsens_then_step_back(rate_rps, cores, actions):
    carb = settled()
    seen = [(carb.on_epoch(rate_rps, latency_us), carb.cores) for latency_us in (100, 109, 121)]
    assert seen == list(zip(actions, cores, strict=True))
    assert carb.state is State.IDLE


def test_a_burst_takes_all_cores_and_searches_down_again():
    carb = settled()
    assert carb.on_epoch(70_001, 900) is Action.BURST
    assert (carb.cores, carb.state) == (8, State.SCALING_DOWN)
    assert carb.on_epoch(70_001, 100) is Action.DOWN


def test_an_epoch_without_a_latency_changes_nothing_unless_it_is_a_burst():
    carb = settled()
    assert carb.on_epoch(0, None) is Action.HOLD
    assert carb.on_epoch(50_000, 100) is Action.HOLD
    assert carb.on_epoch(90_000, None) is Action.BURST
    assert carb.on_epoch(90_000, 100) is Action.DOWN


def test_a_step_cut_short_by_a_limit_is_undone_by_as_much():
    carb = Carb(CarbRule(max_cores=8, min_cores=3, step_cores=4))
    cores = []
    for latency_us in (100, 100, 100, 200):
        carb.on_epoch(10_000, latency_us)
        cores.append(carb.cores)
    assert cores == [8, 4, 3, 4]


def test_a_search_that_meets_a_limit_watches_the_rate_again():
    carb = Carb(CarbRule(max_cores=3))
    for _ in range(3):
        carb.on_epoch(10_000, 100)
    assert (carb.cores, carb.state) == (2, State.IDLE)
    assert carb.on_epoch(16_000, 100) is Action.UP


def test_it_finds_the_bottom_of_a_valley():
    latency_us = {8: 200, 7: 190, 6: 170, 5: 150, 4: 120, 3: 400}
    carb = Carb(RULE)
    for _ in range(20):
        carb.on_epoch(50_000, latency_us[carb.cores])
    assert carb.cores == 4


def test_impossible_limits_are_refused():
    with pytest.raises(ValueError, match="min_cores must be from 1 to 1, not 2"):
        CarbRule(max_cores=1)

"""NMAP against the lines of its paper's algorithms 1 and 2, and its profiling against §4.2."""

import numpy as np
import pytest

from jouletrace.models.policies.nmap import Nmap, SimpleNmap, Thresholds
from jouletrace.models.policies.nmap_profile import (
    Burst,
    busy_cores,
    derive_thresholds,
    find_burst,
    median_thresholds,
    polled_per_interrupt,
)
from jouletrace.models.policies.utilisation import Ondemand

ONDEMAND = Ondemand(min_ghz=1.0, max_ghz=3.0, top_speed_above=0.8)


@pytest.fixture
def nmap():
    return Nmap(Thresholds(ni_packets=10, cu_ratio=0.5), ONDEMAND)


@pytest.mark.parametrize(("busy", "ghz"), [(0, 1), (0.25, 1.5), (0.8, 2.6), (0.81, 3), (-0.01, 1)])
def test_ondemand_is_linear_up_to_its_threshold(busy, ghz):
    assert ONDEMAND.ghz(busy) == pytest.approx(ghz)


def test_only_passing_ni_th_after_one_interrupt_gives_top_speed(nmap):
    assert nmap.on_poll(64, is_first=True) is None
    assert nmap.on_poll(10, is_first=False) is None
    assert nmap.on_poll(1, is_first=True) is None
    assert nmap.on_poll(6, is_first=False) is None
    assert not nmap.is_intensive
    assert nmap.on_poll(5, is_first=False) == 3.0
    assert nmap.is_intensive
    assert nmap.on_poll(5, is_first=False) is None


def test_the_governor_is_off_until_a_periods_ratio_is_below_cu_th(nmap):
    assert nmap.on_period(0.25) == 1.5
    nmap.notify()
    nmap.count(interrupt_packets=100, polling_packets=50)
    assert nmap.on_period(0.25) is None
    # With the last period's counts kept, this ratio would be 0.46.
    nmap.count(interrupt_packets=10, polling_packets=1)
    assert nmap.on_period(0.5) == 2.0
    assert (nmap.ratio, nmap.is_intensive) == (0.1, False)


def test_a_high_ratio_alone_does_not_give_top_speed(nmap):
    nmap.count(1, 9)
    assert nmap.on_period(0) == 1.0


def test_a_period_of_nothing_but_polling_stays_at_top_speed(nmap):
    nmap.notify()
    nmap.count(0, 500)
    assert nmap.on_period(1.0) is None


def test_an_idle_core_falls_back_even_with_a_cu_th_of_zero():
    nmap = Nmap(Thresholds(0, 0), ONDEMAND)
    nmap.notify()
    assert nmap.on_period(0) == 1.0


def test_the_simple_variant_follows_ksoftirqd():
    simple = SimpleNmap(ONDEMAND)
    assert simple.on_ksoftirqd_sleep() is None
    assert simple.on_period(0.25) == 1.5
    assert simple.on_ksoftirqd_wake() == 3.0
    assert simple.on_ksoftirqd_wake() is None
    assert simple.on_period(0.5) is None
    assert simple.on_ksoftirqd_sleep() == 2.0


def test_ni_th_is_the_most_of_the_first_100_interrupts_and_cu_th_the_bursts_ratio():
    early = [1] * 99 + [7, 90]
    assert derive_thresholds(early, 400, 600) == Thresholds(ni_packets=7, cu_ratio=1.5)
    assert derive_thresholds([], 0, 600) is None


def test_the_largest_burst_is_found_and_not_the_tallest():
    assert find_burst([5, 5, 300, 5, 5, 200, 210, 190, 5, 5]) == Burst(5, 8, stands_out=True)


@pytest.mark.parametrize("mean", [0.05, 1, 3, 20, 1000])
def test_steady_traffic_has_no_burst(mean):
    counts = np.random.default_rng(1).poisson(mean, 2000)
    assert find_burst(counts) == Burst(0, 2000, stands_out=False)
    assert find_burst([0, 0]) is None


def test_polls_without_an_interrupt_count_with_the_one_before_unless_they_are_first_polls():
    events = {
        "polls": np.array([1, 0, 1, 1, 1]),
        "first_poll_packets": np.array([0, 2, 0, 64, 0]),
        "later_poll_packets": np.array([9, 3, 4, 0, 5]),
    }
    assert polled_per_interrupt(events).tolist() == [7, 5]


def test_several_cores_give_the_median_of_the_busy_ones():
    assert busy_cores({0: 100, 1: 49, 2: 50, 3: 0}) == (0, 2)
    by_core = [Thresholds(4, 0.5), None, Thresholds(40, 0.1), Thresholds(5, 0.7)]
    assert median_thresholds(by_core) == Thresholds(5, 0.5)
    assert median_thresholds([None]) is None

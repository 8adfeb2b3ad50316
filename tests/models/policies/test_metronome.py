"""Metronome against the equations of its paper's §4."""

import numpy as np
import pytest

from jouletrace.models.policies import metronome
from jouletrace.models.policies.metronome import Metronome, MetronomeRule, short_sleep_us

RULE = MetronomeRule(threads=3, vacation_us=10, long_sleep_us=500, smoothing=0.5)


@pytest.mark.parametrize(("load", "sleep_us"), [(0, 30), (0.5, 30 * 0.5 / 0.875), (1, 10)])
def test_the_short_sleep_runs_from_m_targets_to_one(load, sleep_us):
    assert short_sleep_us(RULE, load) == pytest.approx(sleep_us)


def test_the_load_is_a_moving_average_of_the_busy_share():
    queue = Metronome(RULE)
    assert queue.after_winning(vacation_us=10, busy_us=30) == short_sleep_us(RULE, 0.375)
    assert queue.after_losing() == 500
    queue.after_winning(vacation_us=0, busy_us=0)
    queue.after_winning(vacation_us=10, busy_us=0)
    assert queue.load == 0.1875


def test_the_estimate_inverts_the_mean_busy_period():
    queue = Metronome(RULE)
    for _ in range(40):
        queue.after_winning(10, metronome.mean_busy_us(10, load=0.7))
    assert queue.load == pytest.approx(0.7)


def test_the_vacation_formulas_match_threads_that_wake_at_random():
    backups_us = np.random.default_rng(1).uniform(0, 500, (2, 100_000))
    vacations_us = np.minimum(backups_us.min(axis=0), 200)
    mean_us = metronome.high_load_vacation_us(200, 500, 3)
    assert vacations_us.mean() == pytest.approx(mean_us, rel=0.01)
    for x_us in (20, 100, 199, 200):
        share = metronome.high_load_vacation_cdf(x_us, 200, 500, 3)
        assert (vacations_us <= x_us).mean() == pytest.approx(share, abs=0.01)
    assert metronome.low_load_vacation_us(30, 3) == metronome.high_load_vacation_us(30, 30, 3)

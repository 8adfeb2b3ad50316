"""Running counters become amounts per interval."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from jouletrace.models.metrics import CPU_COUNTERS
from jouletrace.models.trace.counter_meter import CounterMeter
from jouletrace.models.trace.energy_meter import COUNTER_RANGE, JOULES_PER_TICK, EnergyMeter
from jouletrace.models.trace.series import concatenate

MS = 1_000_000


def metered(t_ns, ticks, cuts=()):
    meter = EnergyMeter(0)
    batches = zip(np.split(np.array(t_ns), cuts), np.split(np.array(ticks), cuts), strict=True)
    return concatenate([*(meter.add(*batch) for batch in batches), meter.finish()]), meter


def counted(totals, cuts=(), **sleep):
    meter = CounterMeter(3)
    readings = dict.fromkeys(CPU_COUNTERS, totals) | sleep
    readings = {"t_ns": np.arange(len(totals)) * MS} | {n: np.array(v) for n, v in readings.items()}
    parts = np.split(np.arange(len(totals)), cuts)
    return concatenate([meter.add({n: v[p] for n, v in readings.items()}) for p in parts]), meter


@given(st.integers(0, COUNTER_RANGE - 1), st.lists(st.integers(0, 1100)).map(sorted))
def test_three_wraps_sum_exactly_however_they_are_batched(start, cuts):
    # About 100 W, read every two seconds.
    steps = np.random.default_rng(start).integers(12_000_000, 14_000_000, 1100)
    totals = start + np.cumsum(steps)
    assert np.count_nonzero(np.diff(totals % COUNTER_RANGE) < 0) >= 3
    rows, meter = metered(np.arange(1100) * 2000 * MS, totals % COUNTER_RANGE, cuts)
    assert rows["energy_j"].tolist() == (steps[1:] * JOULES_PER_TICK).tolist()
    assert meter.glitches == meter.resets == 0


@pytest.mark.parametrize("wrong", [5, 2**31 + 10**6, COUNTER_RANGE - 5])
@pytest.mark.parametrize("cuts", [(), (20,), (21,), range(1, 50)])
def test_a_glitch_is_left_out_and_costs_no_energy(wrong, cuts):
    ticks = 10**8 + 3000 * np.arange(50)
    ticks[20] = wrong
    rows, meter = metered(np.arange(50) * MS, ticks, cuts)
    assert rows["energy_j"].sum() == 49 * 3000 * JOULES_PER_TICK
    assert (rows["interval_ns"].sum(), meter.glitches) == (49 * MS, 1)


def test_the_step_over_a_reset_is_not_measured():
    ticks = 3000 * np.arange(60) + 10**9 * (np.arange(60) < 25)
    rows, meter = metered(np.arange(60) * MS, ticks)
    assert rows["energy_j"].sum() == 58 * 3000 * JOULES_PER_TICK
    assert (rows["interval_ns"].sum(), meter.resets) == (58 * MS, 1)


def test_readings_microseconds_apart_are_joined_and_imply_no_kilowatts():
    t_ns = (np.arange(30)[:, None] * MS + np.arange(8) * 2000).ravel()
    rows, _ = metered(t_ns, 3000 * ((t_ns + MS - 5000) // MS), cuts=[100])
    assert rows["energy_j"].sum() == 30 * 3000 * JOULES_PER_TICK
    assert (rows["energy_j"] / rows["interval_ns"] * 1e9).max() < 100


def test_one_reading_measures_nothing():
    assert metered([0], [5000])[0] == {}


@pytest.mark.parametrize("cuts", [(), (1,), (1, 2, 2, 3)])
def test_a_performance_counter_wraps_at_48_bits(cuts):
    rows, _ = counted([2**48 - 300, 2**48 - 100, 400, 1000], cuts)
    assert rows["instructions"].tolist() == [200, 500, 600]
    assert rows["interval_ns"].tolist() == [MS] * 3 and set(rows["cpu"]) == {3}


def test_an_impossible_step_is_dropped_and_counted():
    rows, meter = counted([100, 200, 50, 150])
    assert (rows["t_ns"].tolist(), meter.dropped_intervals) == ([MS, 3 * MS], 1)


def test_a_counter_that_was_not_read_is_not_zero():
    rows, _ = counted([100, 200, 300], llc_miss=[0, 0, 0], c6_entries=[0, 0, 0])
    assert np.isnan(rows["llc_miss"]).all() and np.isnan(rows["c6_entries"]).all()
    rows, _ = counted([100, 200, 300], c1_entries=[4, 6, 9], c6_entries=[0, 0, 0])
    assert (rows["c1_entries"].tolist(), rows["c6_entries"].tolist()) == ([2, 3], [0, 0])

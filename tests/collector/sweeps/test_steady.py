"""Finding the time that a load generator's totals cover, and cutting a trace to it."""

import numpy as np
import pytest

from jouletrace.collector.sweeps.steady import UnsteadyError, load_time_s, steady_end_ms
from jouletrace.collector.tracing.folding import cropped


def traffic(*phases):
    """Poisson arrivals, from each phase's milliseconds and packets a millisecond."""
    rates = np.concatenate([np.full(ms, rate) for ms, rate in phases])
    return np.random.default_rng(0).poisson(rates).astype(float)


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ([], []),
        ([(700, 0.01)], [(1000, 0), (1, 30)]),
        ([(5000, 0.05)], [(3000, 0.05)]),
        # Loading data, a pause, and a warm-up at the load's own rate.
        ([(900, 400), (300, 0), (1500, 20)], [(50, 0)]),
    ],
)
def test_the_steady_part_ends_with_the_load(before, after):
    end_ms = sum(ms for ms, _ in before) + 2000
    assert steady_end_ms(traffic(*before, (2000, 20), *after), 2) == pytest.approx(end_ms, abs=2)


def test_a_long_delay_leaves_gaps_that_are_no_end():
    packets = traffic((500, 0), *[(39, 0), (1, 80)] * 50, (500, 0))
    assert steady_end_ms(packets, 2) == 2500


@pytest.mark.parametrize(
    ("phases", "cause"),
    [
        ([(1500, 20)], "longer than its command ran"),
        ([(3000, 0)], "did not receive"),
        ([(1000, 0.01), (1600, 20), (400, 0)], "did not last"),
    ],
)
def test_a_load_that_is_not_there_is_said_so(phases, cause):
    with pytest.raises(UnsteadyError, match=cause):
        steady_end_ms(traffic(*phases), 2)


def test_the_time_is_the_generators_own():
    totals = {"requests": 60_100, "achieved_rps": 1000}
    assert load_time_s(totals | {"bench_time_s": 60}, 5) == 60.1
    assert load_time_s(totals | {"bench_time_s": 70}, 5) == 70
    assert load_time_s({}, 5) == 5
    with pytest.raises(UnsteadyError):
        load_time_s({"p99_us": 1}, None)


def test_a_sample_that_straddles_an_end_keeps_its_share():
    rows = {"t_ns": [-10, 30, 80, 120], "interval_ns": [40, 40, 50, 40], "package": [1] * 4}
    rows = {name: np.array(values) for name, values in rows.items()}
    kept = cropped(rows | {"energy_j": np.array([9.0, 4, 5, 8])}, 100)
    assert {name: values.tolist() for name, values in kept.items()} == {
        "t_ns": [30, 80, 100],
        "interval_ns": [30, 50, 20],
        "package": [1, 1, 1],
        "energy_j": [3, 5, 4],
    }

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from jouletrace.models.trace.distributions import BIN_COUNT, Percentiles, bin_edges, bin_of

VALUES = st.integers(0, 2000) | st.integers(0, 2**45)


@given(st.lists(st.lists(VALUES), min_size=1), st.sampled_from([1, 50, 90, 99, 100]))
def test_percentiles_are_nearest_rank_to_20_bits(batches, percent):
    stream = Percentiles()
    for batch in batches:
        stream.add(np.array([*batch, np.nan]))
    values = sorted(value for batch in batches for value in batch)
    if not values:
        assert stream.at(percent) is None
        return
    exact = values[-(-len(values) * percent // 100) - 1]
    assert exact - (exact >> 19) <= stream.at(percent) <= exact
    assert exact >= 2**20 or stream.at(percent) == exact


@given(VALUES)
def test_a_value_lies_between_its_bins_edges(value):
    [found], edges = bin_of(np.array([value])), bin_edges()
    assert edges[found] <= value
    assert value < edges[found + 1] or found == BIN_COUNT - 1

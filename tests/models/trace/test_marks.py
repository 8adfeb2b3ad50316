"""Markers reduced to buckets, against a value for every nanosecond."""

import numpy as np
import pandas as pd
from hypothesis import given
from hypothesis import strategies as st

from jouletrace.models.trace import marks
from jouletrace.models.trace.markers import FREQUENCY_KHZ


@given(
    st.dictionaries(st.integers(0, 59), st.integers(1, 9), max_size=12),
    st.sets(st.integers(0, 60), min_size=2, max_size=8),
)
def test_a_windows_levels_equal_brute_force(changes, edges):
    edges_ns, t_ns = np.array(sorted(edges)), np.array(list(changes), dtype=np.int64)
    lanes = marks.by_cpu(t_ns, np.zeros_like(t_ns), np.array(list(changes.values()), float))
    kept = marks.within({FREQUENCY_KHZ: lanes}, edges_ns[0], edges_ns[-1], [0])[FREQUENCY_KHZ]
    found = marks.level(kept.get(0, marks.Marks(t_ns, t_ns)), edges_ns)
    every_ns = pd.Series(changes, dtype=float).reindex(range(60)).ffill()
    buckets = every_ns.groupby(pd.cut(every_ns.index, edges_ns, right=False), observed=False)
    np.testing.assert_allclose(found, buckets.agg(["mean", "min", "max"]).to_numpy().T)


def test_the_mean_over_cores_leaves_out_one_whose_level_is_not_known_yet():
    lanes = marks.by_cpu(np.array([10, 0]), np.array([1, 0]), np.array([4.0, 2.0]))
    found = marks.mean_level(lanes.values(), np.array([0, 10, 20]))
    assert np.array(found).tolist() == [[2, 3], [2, 2], [2, 4]]

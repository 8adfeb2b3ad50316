import math

from hypothesis import given
from hypothesis import strategies as st

from jouletrace.models.pareto.points import on_front

# Few distinct values, so that ties and duplicates are common.
VALUES = st.sampled_from([0, 1, 2, 3, math.inf, math.nan]) | st.floats(-5, 5)


def beats(a, b):
    return a[0] <= b[0] and a[1] <= b[1] and (a[0] < b[0] or a[1] < b[1])


@given(st.lists(st.tuples(VALUES, VALUES), max_size=25))
def test_front_equals_brute_force(points):
    expected = [
        not any(map(math.isnan, point)) and not any(beats(other, point) for other in points)
        for point in points
    ]
    assert on_front([x for x, _ in points], [y for _, y in points]).tolist() == expected

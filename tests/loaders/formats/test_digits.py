import numpy as np
import pytest

from jouletrace.loaders.formats.logs.digits import digit_columns


@pytest.mark.parametrize("share_of_zeros", [0, 0.4, 0.9, 1])
def test_numbers_of_every_length_are_read_in_every_column(share_of_zeros):
    random = np.random.default_rng(0)
    rows = random.integers(0, 10 ** random.integers(1, 19, (500, 14)))
    rows[random.random(rows.shape) < share_of_zeros] = 0
    text = "".join(" ".join(map(str, row)) + "\n" for row in rows.tolist())
    assert np.array_equal(digit_columns(text.encode(), 14), rows.T)


def test_the_first_number_may_be_short_where_others_are_long():
    columns = digit_columns(b"12 007\n999999999999999999 0\n", 2)
    assert np.array_equal(columns, [[12, 10**18 - 1], [7, 0]])


@pytest.mark.parametrize(
    "lines",
    [
        *("1 2 3", "\n", "1 2\n", "1 2 3 4\n", "1 2\n3 4 5 6\n", "1\n2 3\n", "1  2\n", " 1 2\n"),
        *("1 2 \n", "1 -2 3\n", "1 2.5\n", "1\t2 3\n", "1 x 3\n", "1 : 3\n", "1 µ 3\n"),
        *(f"1 {'9' * n} 3\n" for n in (19, 257)),
        f"{'9' * 257} 2 3\n",
    ],
)
def test_anything_else_is_left_to_other_readers(lines):
    assert digit_columns(lines.encode(), 3) is None
    assert digit_columns(f"7 8 9\n{lines}".encode(), 3) is None

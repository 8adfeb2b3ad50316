"""Read lines of whole numbers that have one space between them, as the study's driver writes them.

A CSV reader pays as much for a lone 0 as for any cell, and most of a log's cells are just that.
Here a cell of one digit is a byte, and longer ones are converted eight digits at a time.
"""

import numpy as np

from jouletrace.models.arrays import Array

# Any number of this many digits fits in 63 bits.
_MOST_DIGITS = 18
_WORD = 8
# By a number's length, the bits of its digits' values in the eight bytes that end with it.
_DIGIT_BITS = np.array(
    [0x0F0F0F0F0F0F0F0F >> 8 * (_WORD - n) << 8 * (_WORD - n) for n in range(_WORD + 1)], np.uint64
)


def digit_columns(lines: bytes, width: int) -> list[Array] | None:
    """Give the columns, or None unless every line is `width` numbers and has its line end."""
    if not lines.endswith(b"\n"):
        return None
    # Eight bytes are read up to the end of each number, the first included.
    padded = np.frombuffer(bytes(_WORD) + lines, np.uint8)
    text = padded[_WORD:]
    ends: Array = np.flatnonzero(text < ord("0"))
    count, line_ends = len(ends) // width, ends[width - 1 :: width]
    # Lengths are kept in one byte, where 257 would pass for 1.
    if len(ends) % width or np.diff(line_ends, prepend=0).max() > 255:
        return None
    lengths = np.diff(ends.astype(np.uint8), prepend=np.uint8(255)) - 1
    if (
        text.max() > ord("9")
        or (text[line_ends] != ord("\n")).any()
        or np.count_nonzero(text == ord(" ")) != len(ends) - count
        or not 1 <= lengths.min() <= lengths.max() <= _MOST_DIGITS
    ):
        return None
    last_digits = (padded[_WORD - 1 :].take(ends, mode="wrap") & 0x0F).reshape(count, width).T
    ends, lengths = ends.reshape(count, width), lengths.reshape(count, width).T.copy()
    words = np.ndarray(len(text), "<u8", padded, strides=(1,))
    is_long = lengths > 1
    columns = []
    for at in range(width):
        if (long := np.count_nonzero(is_long[at])) > count // 2:
            columns.append(_numbers(words, ends[:, at], lengths[at]))
            continue
        columns.append(last_digits[at].astype(np.int64))
        if long:
            rows = is_long[at].nonzero()[0]
            columns[at][rows] = _numbers(words, ends[:, at][rows], lengths[at][rows])
    return columns


def _numbers(words: Array, ends: Array, lengths: Array) -> Array:
    """Each multiplication joins neighbours: digits to pairs, those to fours, and those to eight."""
    values = words[ends]
    values &= _DIGIT_BITS.take(lengths, mode="clip")
    for digits, kept in ((1, 0x00FF00FF00FF00FF), (2, 0x0000FFFF0000FFFF), (4, 0xFFFFFFFF)):
        values *= np.uint64((10**digits << 8 * digits) + 1)
        values >>= np.uint64(8 * digits)
        values &= np.uint64(kept)
    numbers = values.view(np.int64)
    if lengths.max() > _WORD:
        rest = np.maximum(lengths, _WORD) - _WORD
        numbers += _numbers(words, np.maximum(ends - _WORD, 0), rest) * 10**_WORD
    return numbers

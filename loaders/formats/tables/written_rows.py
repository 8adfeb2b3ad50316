"""A table's cells as its file has them. They are held by column, in a tenth of lists' memory."""

import re
from collections.abc import Iterator, Sequence
from typing import TypeAlias, overload

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from jouletrace.models.arrays import Array, Mask

# A line's number, and its cells.
Row = tuple[int, list[str]]
# One column's text.
Cells: TypeAlias = pa.ChunkedArray

_ROWS_AT_ONCE = 65_536


def matches(cells: Cells, pattern: re.Pattern[str]) -> Mask:
    """Tell which cells match a pattern in full."""
    ignores_case = bool(pattern.flags & re.IGNORECASE)
    found = pc.match_substring_regex(cells, f"^(?:{pattern.pattern})$", ignore_case=ignores_case)
    return np.asarray(found)


def as_lines(cells: Cells) -> Cells:
    """Join each chunk's cells into one text, since a pattern costs more per call than per byte."""
    lists = (pa.ListArray.from_arrays([0, len(chunk)], chunk) for chunk in cells.chunks)
    return pa.chunked_array([pc.binary_join(each, "\n") for each in lists], pa.string())


def is_filled(cells: Cells) -> Mask:
    return np.asarray(pc.not_equal(cells, ""))


class Rows(Sequence[Row]):
    """Rows of equal width, in the order of their lines."""

    def __init__(self, lines: Array, columns: Sequence[Cells]) -> None:
        self.lines, self.columns = lines, list(columns)

    @classmethod
    def of(cls, rows: Sequence[Row] = ()) -> "Rows":
        columns = zip(*(cells for _, cells in rows), strict=True)
        lines = np.array([line for line, _ in rows], dtype=np.int64)
        return cls(lines, [pa.chunked_array([cells], pa.string()) for cells in columns])

    def __len__(self) -> int:
        return len(self.lines)

    @overload
    def __getitem__(self, which: int) -> Row: ...

    @overload
    def __getitem__(self, which: slice | Array) -> "Rows": ...

    def __getitem__(self, which: int | slice | Array) -> "Row | Rows":
        if isinstance(which, int):
            return int(self.lines[which]), [cells[which].as_py() for cells in self.columns]
        if isinstance(which, slice):
            return Rows(self.lines[which], [cells[which] for cells in self.columns])
        positions = np.arange(len(self))[which]
        return Rows(self.lines[positions], [cells.take(positions) for cells in self.columns])

    def __iter__(self) -> Iterator[Row]:
        for part in self.parts(_ROWS_AT_ONCE):
            columns = [cells.to_numpy().tolist() for cells in part.columns]
            yield from zip(part.lines.tolist(), map(list, zip(*columns, strict=True)), strict=True)

    def parts(self, size: int) -> Iterator["Rows"]:
        return (self[start : start + size] for start in range(0, len(self), size))

    def merged(self, other: "Rows") -> "Rows":
        if not (self and other):
            return self or other
        pairs = zip(self.columns, other.columns, strict=True)
        both = Rows(
            np.concatenate([self.lines, other.lines]),
            [pa.chunked_array([*ours.chunks, *theirs.chunks]) for ours, theirs in pairs],
        )
        return both[np.argsort(both.lines)]

    def with_column(self, cell: str) -> "Rows":
        return Rows(self.lines, [*self.columns, pa.chunked_array([pa.repeat(cell, len(self))])])


class PlainLines:
    """The lines that hold a number, are no comment, and quote nothing but whole, simple cells.

    Nearly every line is like this. Such a line can only be a row, so Arrow splits them all at once.
    """

    def __init__(self, lines: Sequence[str], separator: str | None) -> None:
        self._separator = separator
        starts = range(0, len(lines), _ROWS_AT_ONCE)
        self._text = pa.chunked_array([lines[n : n + _ROWS_AT_ONCE] for n in starts], pa.string())
        between = re.escape(separator).replace("\\\t", r"\t") if separator else r"\s"
        cell = f'(?:[^"{between}]*|"[^"{between}]*")'
        simple = f"{cell}(?:{between}{cell})*[\r\n]*" if separator else '[^"]*'
        is_plain = np.asarray(
            pc.match_substring_regex(self._text, f'(?:^|{between}) *"?[-+]?[0-9]')
        )
        is_plain = is_plain & ~np.asarray(pc.starts_with(self._text, "#"))
        self._has_quotes = pc.any(pc.match_substring_regex(as_lines(self._text), '"')).as_py()
        if self._has_quotes:
            is_plain &= matches(self._text, re.compile(simple))
        widths = [pc.list_value_length(self._split(part)) for part in self._text.chunks]
        # How many cells each plain line has, and 0 for any other.
        self.widths: list[int] = np.where(is_plain, pa.chunked_array(widths), 0).tolist()

    def _split(self, text: pa.Array) -> pa.ListArray:
        if self._separator:
            return pc.split_pattern(text, self._separator)
        return pc.utf8_split_whitespace(pc.utf8_trim_whitespace(text))

    def rows(self, lines: Sequence[int]) -> Rows:
        """Split lines that have the same width, given by their numbers."""
        if not lines:
            return Rows.of()
        numbers, width = np.array(lines), self.widths[lines[0] - 1]
        columns: list[list[pa.Array]] = [[] for _ in range(width)]
        is_wanted = np.zeros(len(self.widths), dtype=bool)
        is_wanted[numbers - 1] = True
        for text in self._text.filter(is_wanted).chunks:
            bare = pc.replace_substring(text, '"', "") if self._has_quotes else text
            cells = pc.utf8_trim_whitespace(self._split(bare).values)
            for at, parts in enumerate(columns):
                parts.append(cells[at::width])
        return Rows(numbers, [pa.chunked_array(parts, pa.string()) for parts in columns])

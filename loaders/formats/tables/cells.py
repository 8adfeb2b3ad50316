"""Numbers and text as spreadsheets write them, and text as they must not interpret it."""

import math
import re
from collections.abc import Iterable

import pyarrow as pa
import pyarrow.compute as pc

from jouletrace.loaders.formats.problems import FormatError, quoted
from jouletrace.loaders.formats.tables.written_rows import Cells, as_lines, matches
from jouletrace.models.arrays import Mask
from jouletrace.models.units import Unit, unit_named

NOT_MEASURED = frozenset({"", "-", "–", "—", "na", "n/a", "#n/a", "nan", "-nan", "none", "null"})
_BELOW_A_THOUSAND = re.compile(r"[0-9]{1,3}")
_WHOLE = re.compile(r"[0-9]{1,99}")
_PLAIN = re.compile(r"[0-9]{1,99}(\.[0-9]+)?")
_POINT = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?", re.ASCII)
_COMMA = re.compile(r"[+-]?(\d+,?\d*|,\d+)([eE][+-]?\d+)?", re.ASCII)
_GROUPED_BY_COMMAS = re.compile(r"[+-]?[1-9]\d{0,2}(,\d{3})+(\.\d*)?", re.ASCII)
_GROUPED_BY_POINTS = re.compile(r"[+-]?[1-9]\d{0,2}(\.\d{3})+(,\d*)?", re.ASCII)
_GROUPED_BY_SPACES = re.compile(r"[+-]?[1-9]\d{0,2}([ '\u00a0\u202f\u2019]\d{3})+([.,]\d*)?")
_WITH_UNIT = re.compile(r"([+\-−.,]?\d(?:[\d.,' \u00a0\u202f]*\d)?(?:[eE][+-]?\d+)?)\s*(\D{1,20})")
_OUTVOTED = 4
_FORMULA = re.compile(r"'*[=+\-@\t\r]")


def neutralise(text: str) -> str:
    """Put an apostrophe before what a spreadsheet would run. `restore` undoes exactly this."""
    return "'" + text if _FORMULA.match(text) else text


def restore(text: str) -> str:
    return text[1:] if text.startswith("'") and _FORMULA.match(text) else text


def split_cell(cell: str) -> tuple[str, Unit | None]:
    """Split a cell such as "2.4 GHz" into its digits and its unit. Others stay whole."""
    if cell[-1:].isdigit() or not (match := _WITH_UNIT.fullmatch(cell)):
        return cell, None
    # A load is often written as 200k or 1.5M.
    unit = unit_named(f"{match[2]}rps" if match[2] in ("k", "K", "M") else match[2])
    return (match[1], unit) if unit else (cell, None)


def readings(cell: str) -> tuple[float | None, float | None]:
    """Give the cell's value if the decimal mark is a point, and if it is a comma."""
    cell = cell.replace("−", "-")
    if _GROUPED_BY_SPACES.fullmatch(cell):
        cell = re.sub(r"[^\d.,+-]", "", cell)
    as_point = as_comma = None
    if _POINT.fullmatch(cell) or _GROUPED_BY_COMMAS.fullmatch(cell):
        as_point = float(cell.replace(",", ""))
    if _COMMA.fullmatch(cell) or _GROUPED_BY_POINTS.fullmatch(cell):
        as_comma = float(cell.replace(".", "").replace(",", "."))
    return as_point, as_comma


def is_number(cell: str) -> bool:
    return readings(split_cell(cell)[0]) != (None, None)


class NumberReader:
    """Reads 1,234 and 1.234 as the file's unambiguous cells say they are meant."""

    def __init__(self, cells: Iterable[str] | Cells, separator: str | None = ",") -> None:
        is_arrow = isinstance(cells, pa.ChunkedArray)
        text: Cells = cells if is_arrow else pa.chunked_array([pa.array(cells, pa.string())])
        # Spreadsheets separate cells with semicolons where a point separates thousands.
        self._doubts_points = separator == ";"
        points = commas = 0
        has_odd_marks = pc.any(pc.match_substring_regex(as_lines(text), r",|\.[0-9]+\.")).as_py()
        if separator in (";", "\t") or has_odd_marks:
            marked = text.filter(pc.match_substring_regex(text, "[,.]")).unique().to_pylist()
            for as_point, as_comma in (readings(split_cell(cell)[0]) for cell in marked):
                points += as_point is not None and as_comma is None
                commas += as_comma is not None and as_point is None
        # A few cells typed the other way must not put the rest of the file in doubt.
        self._seen_point = points * _OUTVOTED > commas
        self._seen_comma = commas * _OUTVOTED > points
        self._is_undecided = separator in (";", "\t") and not points and not commas

    @property
    def has_decimal_comma(self) -> bool:
        return self._seen_comma and not self._seen_point

    def learn_from_column(self, cells: Cells) -> str | None:
        """Return a cell that shows points to separate thousands, if nothing else has told.

        No format with a decimal point writes both 987 and 1.310 in one column.
        """
        if self._is_undecided and matches(cells, _BELOW_A_THOUSAND).any():
            for cell in cells.filter(matches(cells, _GROUPED_BY_POINTS)).to_pylist():
                if cell.endswith("0"):
                    self._seen_comma, self._is_undecided = True, False
                    return str(cell)
        return None

    def are_plain(self, cells: Cells) -> Mask:
        """Tell which cells `float` would read as `read` does."""
        return matches(cells, _WHOLE if self._seen_comma or self._doubts_points else _PLAIN)

    def read(self, column: str, cell: str) -> float | None:
        digits = cell if self._seen_comma or self._doubts_points else cell.replace(".", "", 1)
        if digits.isdigit() and digits.isascii() and len(digits) < 300:
            return float(cell)
        if cell.lower() in NOT_MEASURED:
            return None
        as_point, as_comma = readings(cell)
        if as_point is not None and as_comma is not None and as_point != as_comma:
            is_doubted = self._seen_comma or self._doubts_points or "," in cell
            if self._seen_comma == self._seen_point and is_doubted:
                raise FormatError(
                    f"{column} is {quoted(cell)}, which could be {as_point:g} or {as_comma:g}; "
                    "save the file with commas between cells, and no thousands separator"
                )
            return as_comma if self._seen_comma else as_point
        value = as_comma if as_point is None else as_point
        if value is None or not math.isfinite(value):
            raise FormatError(f"{column} is {quoted(cell)}, which is not a number")
        return value


def request_rate(column: str, cell: str, reader: NumberReader, unit: Unit | None = None) -> float:
    """Read a load such as 200K in requests/s, or NaN for a blank. `unit` is its column's."""
    digits, own = split_cell(cell)
    if own and own.base != "requests/s":
        raise FormatError(f"{column} is {quoted(cell)}, which is not in requests/s")
    if (value := reader.read(column, digits)) is None:
        return math.nan
    if value < 0:
        raise FormatError(f"{column} is {quoted(cell)}, which is negative")
    return float(f"{value * given.size:.15g}") if (given := own or unit) else value

"""Numbers and text as spreadsheets write them, and text as they must not interpret it."""

import math
import re
from collections.abc import Iterable

from jouletrace.loaders.formats.problems import FormatError, quoted

_NOT_MEASURED = frozenset({"", "-", "–", "na", "n/a", "#n/a", "nan", "-nan", "none", "null"})
_POINT = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?", re.ASCII)
_COMMA = re.compile(r"[+-]?(\d+,?\d*|,\d+)([eE][+-]?\d+)?", re.ASCII)
_GROUPED_BY_COMMAS = re.compile(r"[+-]?[1-9]\d{0,2}(,\d{3})+(\.\d*)?", re.ASCII)
_GROUPED_BY_POINTS = re.compile(r"[+-]?[1-9]\d{0,2}(\.\d{3})+(,\d*)?", re.ASCII)
_GROUPED_BY_SPACES = re.compile(r"[+-]?[1-9]\d{0,2}([ '\u00a0\u202f\u2019]\d{3})+([.,]\d*)?")
_OUTVOTED = 4
_FORMULA = re.compile(r"'*[=+\-@\t\r]")


def neutralise(text: str) -> str:
    """Put an apostrophe before what a spreadsheet would run. `restore` undoes exactly this."""
    return "'" + text if _FORMULA.match(text) else text


def restore(text: str) -> str:
    return text[1:] if text.startswith("'") and _FORMULA.match(text) else text


def _readings(cell: str) -> tuple[float | None, float | None]:
    """The cell's value if the decimal mark is a point, and if it is a comma."""
    cell = cell.replace("−", "-")
    if _GROUPED_BY_SPACES.fullmatch(cell):
        cell = re.sub(r"[^\d.,+-]", "", cell)
    as_point = as_comma = None
    if _POINT.fullmatch(cell) or _GROUPED_BY_COMMAS.fullmatch(cell):
        as_point = float(cell.replace(",", ""))
    if _COMMA.fullmatch(cell) or _GROUPED_BY_POINTS.fullmatch(cell):
        as_comma = float(cell.replace(".", "").replace(",", "."))
    return as_point, as_comma


class NumberReader:
    """Reads 1,234 and 1.234 as the file's unambiguous cells say they are meant."""

    def __init__(self, cells: Iterable[str]) -> None:
        marked = {cell for cell in cells if "," in cell or "." in cell}
        points = commas = 0
        if any("," in cell or cell.count(".") > 1 for cell in marked):
            for as_point, as_comma in map(_readings, marked):
                points += as_point is not None and as_comma is None
                commas += as_comma is not None and as_point is None
        # A few cells typed the other way must not put the rest of the file in doubt.
        self._seen_point = points * _OUTVOTED > commas
        self._seen_comma = commas * _OUTVOTED > points

    @property
    def has_decimal_comma(self) -> bool:
        return self._seen_comma and not self._seen_point

    def read(self, column: str, cell: str) -> float | None:
        digits = cell if self._seen_comma else cell.replace(".", "", 1)
        if digits.isdigit() and digits.isascii() and len(digits) < 300:
            return float(cell)
        if cell.lower() in _NOT_MEASURED:
            return None
        as_point, as_comma = _readings(cell)
        if as_point is not None and as_comma is not None and as_point != as_comma:
            if self._seen_comma == self._seen_point and (self._seen_comma or "," in cell):
                raise FormatError(
                    f"{column} is {quoted(cell)}, which could be {as_point:g} or {as_comma:g}; "
                    "write it with a decimal point and no thousands separator"
                )
            return as_comma if self._seen_comma else as_point
        value = as_comma if as_point is None else as_point
        if value is None or not math.isfinite(value):
            raise FormatError(f"{column} is {quoted(cell)}, which is not a number")
        return value

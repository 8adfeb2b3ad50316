"""Turn a summary's cells into values, and tell a user's own numeric columns from their text."""

import unicodedata
from collections.abc import Callable

from jouletrace.loaders.formats.problems import FormatError, quoted
from jouletrace.loaders.formats.tables.cells import NumberReader, restore
from jouletrace.models.knobs import KNOB_PREFIX, MODE_OF
from jouletrace.models.metrics import CATALOGUE, MEASURED
from jouletrace.models.quality import add_note
from jouletrace.models.runs import CHOICES, TEXT_FIELDS, Run

# A line's number, and its cells.
Row = tuple[int, list[str]]

_NUMERIC = {*CATALOGUE, "repeat", "itr"}
_TEXT = {*TEXT_FIELDS, "dvfs"}
_RESULTS = frozenset(metric.name for metric in MEASURED)
_FOOTERS = frozenset({"total", "totals", "grand total", "sum", "mean", "average"})
# With this many numbers to each cell of text, a column is numeric and the text a slip.
_NUMBERS_PER_SLIP = 3


class RowReader:
    def __init__(self, fields: list[str], rows: list[Row]) -> None:
        self._fields = fields
        # Only columns known to be numeric show the decimal mark: "0,1" elsewhere may be a list.
        numeric = [index for index, field in enumerate(fields) if field in _NUMERIC]
        self._numbers = NumberReader(cells[index] for _, cells in rows for index in numeric)

    def read(self, cells: list[str]) -> Run:
        """Each cell by itself, so that a row's id does not depend on the other rows."""
        if next(filter(None, cells)).lower().rstrip(":") in _FOOTERS:
            raise FormatError("sums up the other rows, so it is not a run")
        run: Run = {}
        read_number = self._numbers.read
        for field, cell in zip(self._fields, cells, strict=True):
            if not field or not cell:
                continue
            if field in MODE_OF and cell.lower() in CHOICES[MODE_OF[field]]:
                run[MODE_OF[field]] = cell.lower()
            elif field in _NUMERIC:
                if (value := read_number(field, cell)) is not None:
                    run[field] = value
            elif field in CHOICES:
                run[field] = _choice(field, cell)
            elif field in _TEXT:
                # An accent can be typed in two ways, which must not make two systems.
                run[field] = unicodedata.normalize("NFC", restore(cell))
            elif (own := self._own_value(field, cell)) is not None:
                run[field] = own
        if _RESULTS.isdisjoint(run) and run.get("status") != "failed":
            raise FormatError("has no measurement")
        return run

    def _own_value(self, field: str, cell: str) -> float | str | None:
        is_list = "," in cell and not self._numbers.has_decimal_comma and "." not in cell
        if is_list or (field.startswith(KNOB_PREFIX) and cell.lower() == "none"):
            return restore(cell)
        try:
            return self._numbers.read(field, cell)
        except FormatError:
            return restore(cell)

    def settle_own_columns(
        self, read: list[tuple[Row, Run]], warn: Callable[[int, str], None]
    ) -> None:
        """One stray word must not turn a metric into text, nor a label such as 007 into a 7."""
        for index, field in enumerate(self._fields):
            if not field or field in _NUMERIC or field in _TEXT or field.startswith(KNOB_PREFIX):
                continue
            filled = [(row, run) for row, run in read if field in run]
            texts = [(line, run) for (line, _), run in filled if isinstance(run[field], str)]
            if len(filled) - len(texts) >= _NUMBERS_PER_SLIP * len(texts):
                for line, run in texts:
                    cause = f"{field} is {quoted(run.pop(field))}, which is not a number"
                    add_note(run, cause)
                    warn(line, f"{cause}; the run is kept without it")
            else:
                for (_, cells), run in read:
                    if cells[index]:
                        run[field] = restore(cells[index])


def _choice(field: str, cell: str) -> str:
    if cell.lower() not in CHOICES[field]:
        raise FormatError(f"{field} is {quoted(cell)}, not {' or '.join(CHOICES[field])}")
    return cell.lower()

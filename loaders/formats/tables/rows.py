"""Turn a table's cells into a run's values, and tell runs from rows that only look like them."""

import math
import re
import unicodedata
from collections.abc import Callable, Sequence
from functools import partial
from itertools import chain

from jouletrace.loaders.formats.problems import FormatError, quoted
from jouletrace.loaders.formats.tables.cells import NOT_MEASURED, NumberReader, restore, split_cell
from jouletrace.loaders.formats.tables.columns import Claim, Column, mode_in
from jouletrace.loaders.formats.tables.delimited import Table
from jouletrace.loaders.formats.tables.headings import is_result
from jouletrace.loaders.formats.tables.study_conventions import ENCODED_KNOBS
from jouletrace.models.knobs import GOVERNORS, KNOB_PREFIX, MODE_OF
from jouletrace.models.metrics import CATALOGUE, metric
from jouletrace.models.runs import CHOICES, KEY_FIELDS, TEXT_FIELDS, Run
from jouletrace.models.spellings import stored_unit
from jouletrace.models.units import split_unit, words_of

# These sum up other rows wherever they stand.
_SUMMARIES = re.compile(
    r"((grand |sub-?)?totals?|sum|(geo)?mean|average|avg|median|count|variance"
    r"|st(an)?d(ard)?[ ._]?(dev(iation)?|err(or)?)[ ._]?[ps]?|stdev[ ._]?[ps]?)[.:]?",
    re.IGNORECASE,
)
# These could also name a system, so they sum up only in a row that has no setting.
_PERHAPS_SUMMARIES = re.compile(
    r"(min(imum)?|max(imum)?|std|sd|sem|var|cv|best|worst|range|.* (total|average|mean))[.:]?",
    re.IGNORECASE,
)
_VERSION_WORDS = frozenset(
    {"version", "ver", "release", "kernel", "linux", "os", "firmware", "fw", "bios", "microcode"}
    | {"driver", "commit", "sha", "hash", "revision", "rev", "build", "gcc", "jdk", "python"}
)
_PADDED = re.compile(r"0\d+")
_ENDS_IN_ZERO = re.compile(r"[1-9]\d*\.\d+0")
# With this many numbers to each cell of text, a column is numeric and the text a slip.
_NUMBERS_PER_SLIP = 3


class SummaryRowError(FormatError):
    """The row sums up others."""


class RowReader:
    """Reads the rows of one table."""

    def __init__(self, table: Table, columns: list[Column]) -> None:
        self._columns = columns
        cells_of = list(zip(*(cells for _, cells in table.rows), strict=True))
        numeric = [at for at, column in enumerate(columns) if _is_numeric(column)]
        # Only columns known to be numeric show the decimal mark: "0,1" elsewhere may be a list.
        shown = [at for at, column in enumerate(columns) if at in numeric or column.field == "dvfs"]
        self._numbers = NumberReader(chain(*(cells_of[at] for at in shown)), table.header.separator)
        for at in numeric:
            if cell := self._numbers.learn_from_column(cells_of[at]):
                columns[at].caution = f"holds {cell}, so points are taken to separate thousands"
        # The fields whose cells are kept as written.
        self.text_fields = {
            column.field
            for at, column in enumerate(columns)
            if at not in numeric and self._is_text(column, cells_of[at])
        }
        self._readers = [
            (at, column.field, self._reader(column, cells_of[at]))
            for at, column in enumerate(columns)
            if column.field
        ]
        self._copies = [(c.field, c.name) for c in columns if c.keeps_its_name]
        self._results = {column.field for column in columns if is_result(column.field)}
        self._setting = [
            at
            for at, column in enumerate(columns)
            if column.field in (*KEY_FIELDS, *ENCODED_KNOBS) or column.field.startswith(KNOB_PREFIX)
        ]
        self._has_summaries = any(_SUMMARIES.fullmatch(_label(cells)) for _, cells in table.rows)
        self._above: dict[int, str] = {}
        # Of the row just read: the numbers that were converted, as written; and the stray words.
        self.as_written: dict[str, float] = {}
        self.slips: list[str] = []

    def read(self, cells: list[str]) -> Run:
        self._check_is_run(cells)
        run: Run = {}
        self.as_written, self.slips = {}, []
        for at, field, read in self._readers:
            if read is None:
                run[field] = float(cells[at])
            elif cells[at]:
                read(cells[at], run)
        run |= {name: run[field] for field, name in self._copies if field in run}
        if self._results.isdisjoint(run) and run.get("status") != "failed":
            raise FormatError("has no measurement")
        return run

    def _check_is_run(self, cells: list[str]) -> None:
        setting = {at: cells[at] for at in self._setting}
        # Nearly every row is like this, and needs none of the tests below.
        if len(setting) > 1 and all(setting.values()) and not self._has_summaries:
            self._above = setting
            return
        label = _label(cells)
        filled = [at for at in self._setting if cells[at] and cells[at] != label]
        lacks_setting = not filled and (len(self._setting) > 1 or self._has_summaries)
        is_extreme = self._has_summaries and label.lower() in ("min", "max")
        if (
            _SUMMARIES.fullmatch(label)
            or is_extreme
            or (lacks_setting and _PERHAPS_SUMMARIES.fullmatch(label))
        ):
            raise SummaryRowError("sums up the other rows, so it is not a run")
        is_blank = not any(cells[at] for at in self._setting)
        for at in self._setting:
            field = self._columns[at].field
            if cells[at]:
                self._above[at] = cells[at]
            elif at in self._above and (
                field in ("system", "workload") or (is_blank and len(self._setting) > 1)
            ):
                raise FormatError(
                    f"{field} is empty under {quoted(self._above[at])}, as merged cells are when "
                    "saved; unmerge them, and fill in every row"
                )

    def _reader(self, column: Column, cells: Sequence[str]) -> Callable[[str, Run], None] | None:
        """Choose what reads a column's cells. None stands for `float`, which does for most."""
        if column.field in CHOICES:
            return partial(_read_choice, column.field)
        if column.field in self.text_fields:
            return partial(_read_text, column.field)
        stored = column.unit and stored_unit(column.field, column.unit)
        if column.unit == stored and not column.needs_units and self._numbers.are_plain(cells):
            return None
        return partial(self._read_number if _is_numeric(column) else self._read_own, column)

    def _read_number(self, column: Column, cell: str, run: Run) -> None:
        field, unit = column.field, column.unit
        if not cell[-1].isdigit():
            if mode := mode_in(ENCODED_KNOBS.get(field, field), cell):
                run[MODE_OF[ENCODED_KNOBS.get(field, field)]] = mode
                if cell.lower() in GOVERNORS:
                    run.setdefault(f"{KNOB_PREFIX}governor", cell.lower())
                return
            digits, unit = split_cell(cell)
            if unit and not stored_unit(field, unit):
                raise FormatError(f"{field} is {quoted(cell)}, which is not in a unit of {field}")
            cell = digits
        elif column.needs_units:
            raise FormatError(f"{column.heading} is {quoted(cell)}, without the unit of the others")
        if (value := self._numbers.read(field, cell)) is None:
            return
        run[field] = value
        if unit and (stored := stored_unit(field, unit)) and stored.size != unit.size:
            run[field], self.as_written[field] = unit.convert(value, stored), value
            if not math.isfinite(run[field]):
                raise FormatError(f"{field} is {quoted(cell)} {unit.symbol}, which is too large")

    def _read_own(self, column: Column, cell: str, run: Run) -> None:
        value = self._own_value(column.field, cell)
        if isinstance(value, str) and not column.field.startswith(KNOB_PREFIX):
            self.slips.append(f"{column.field} is {quoted(value)}, which is not a number")
        elif value is not None:
            run[column.field] = value

    def _own_value(self, field: str, cell: str) -> float | str | None:
        is_list = "," in cell and not self._numbers.has_decimal_comma and "." not in cell
        if is_list or (field.startswith(KNOB_PREFIX) and cell.lower() == "none"):
            return restore(cell)
        try:
            return self._numbers.read(field, cell)
        except FormatError:
            return restore(cell)

    def _is_text(self, column: Column, cells: Sequence[str]) -> bool:
        """One stray word must not turn a metric into text, nor 5.10 or 007 into a number."""
        field = column.field
        if field in TEXT_FIELDS or field == "dvfs":
            return True
        distinct = {cell for cell in cells if cell.lower() not in NOT_MEASURED}
        doubtful = () if self._numbers.are_plain(cells) else distinct
        words = {cell for cell in doubtful if isinstance(self._own_value(field, cell), str)}
        is_knob = field.startswith(KNOB_PREFIX)
        filled = [cell for cell in cells if cell in distinct]
        if not is_knob and (_NUMBERS_PER_SLIP + 1) * sum(c in words for c in filled) > len(filled):
            return True
        if any(map(_PADDED.fullmatch, distinct)):
            return True
        if (words_of(field) or [""])[-1] in _VERSION_WORDS:
            return not all(map(str.isdigit, distinct))
        zeros = [cell for cell in distinct if _ENDS_IN_ZERO.fullmatch(cell)]
        if split_unit(column.heading)[1] or not zeros:
            return False
        return is_knob or (len(distinct) <= 8 and any(cell[:-1] in distinct for cell in zeros))


def _label(cells: list[str]) -> str:
    return next(filter(None, cells), "")


def _is_numeric(column: Column) -> bool:
    field = column.field
    if field in CATALOGUE or field in ("repeat", "itr") or column.unit:
        return True
    return column.claim in (Claim.SPELLING, Claim.MAPPED) and bool(metric(field).unit)


def _read_text(field: str, cell: str, run: Run) -> None:
    if not (field.startswith(KNOB_PREFIX) and cell.lower() in NOT_MEASURED - {"none"}):
        # An accent can be typed in two ways, which must not make two systems.
        run[field] = unicodedata.normalize("NFC", restore(cell))


def _read_choice(field: str, cell: str, run: Run) -> None:
    if cell.lower() not in CHOICES[field]:
        raise FormatError(f"{field} is {quoted(cell)}, not {' or '.join(CHOICES[field])}")
    run[field] = cell.lower()

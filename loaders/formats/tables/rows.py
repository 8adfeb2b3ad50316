"""Turn a table's cells into a run's values, and tell runs from rows that only look like them."""

import math
import re
import unicodedata
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from jouletrace.loaders.formats.problems import FormatError, quoted
from jouletrace.loaders.formats.tables.cells import NOT_MEASURED, NumberReader, restore, split_cell
from jouletrace.loaders.formats.tables.columns import Claim, Column, mode_in
from jouletrace.loaders.formats.tables.delimited import Table
from jouletrace.loaders.formats.tables.headings import is_result
from jouletrace.loaders.formats.tables.study_conventions import ENCODED_KNOBS
from jouletrace.loaders.formats.tables.written_rows import Cells, Rows, is_filled, matches
from jouletrace.models.arrays import Array, Columns, Mask
from jouletrace.models.knobs import GOVERNORS, KNOB_PREFIX, MODE_OF
from jouletrace.models.metrics import CATALOGUE, metric
from jouletrace.models.run_columns import filled_from, is_given, per_distinct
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
_DIGITS = re.compile(r"\d+")
_PADDED = re.compile(r"0\d+")
_ENDS_IN_ZERO = re.compile(r"[1-9]\d*\.\d+0")
# With this many numbers to each cell of text, a column is numeric and the text a slip.
_NUMBERS_PER_SLIP = 3
_EXTREMES = re.compile("min|max", re.IGNORECASE)
# What reading a cell gives beside its fields. No heading can become one of these.
_FAULT, _SLIP, _AS_WRITTEN = "\nfault", "\nslip", "\nas written"


@dataclass
class Readings:
    """What some rows say. Rows are known by their positions among these."""

    values: Columns = field(default_factory=dict)
    # The numbers that were converted, as they were written.
    as_written: Columns = field(default_factory=dict)
    # Why a row gives no run.
    faults: dict[int, str] = field(default_factory=dict)
    # The stray words that a run is kept without.
    slips: dict[int, list[str]] = field(default_factory=dict)

    def each_distinct(self, columns: Columns, count: int, read: Callable[[Run], Run]) -> Columns:
        """Read each distinct combination once, and take note of the faults and slips."""

        def guarded(run: Run) -> Run:
            try:
                return read(run)
            except FormatError as error:
                return {_FAULT: str(error)}

        found = per_distinct(columns, count, guarded)
        for at, cause in _given(found.pop(_FAULT, None)):
            self.faults.setdefault(at, cause)
        for at, slip in _given(found.pop(_SLIP, None)):
            self.slips.setdefault(at, []).append(slip)
        return found


def _given(texts: Array | None) -> list[tuple[int, str]]:
    if texts is None:
        return []
    return [(at, texts[at]) for at in np.flatnonzero(is_given(texts)).tolist()]


def find_other_rows(rows: Rows, columns: list[Column]) -> tuple[Mask, dict[int, str]]:
    """Mark the rows that sum up others, and say by position why a row cannot be a run."""
    setting = {
        column.field: cells
        for column, cells in zip(columns, rows.columns, strict=True)
        if column.field in (*KEY_FIELDS, *ENCODED_KNOBS) or column.field.startswith(KNOB_PREFIX)
    }
    labels = pc.coalesce(*(pc.if_else(is_filled(cells), cells, None) for cells in rows.columns), "")
    filled = {name: is_filled(cells) for name, cells in setting.items()}
    is_blank, lacks_setting = np.ones((2, len(rows)), dtype=bool)
    for name, cells in setting.items():
        is_blank &= ~filled[name]
        lacks_setting &= ~filled[name] | np.asarray(pc.equal(cells, labels))
    is_summary = matches(labels, _SUMMARIES)
    if is_summary.any():
        is_summary = is_summary | matches(labels, _EXTREMES)
    if is_summary.any() or len(setting) > 1:
        is_summary = is_summary | (lacks_setting & matches(labels, _PERHAPS_SUMMARIES))
    summaries = np.flatnonzero(is_summary).tolist()
    causes = dict.fromkeys(summaries, "sums up the other rows, so it is not a run")
    for name, cells in setting.items():
        above = np.maximum.accumulate(np.where(filled[name] & ~is_summary, range(len(rows)), -1))
        is_needed = (name in ("system", "workload")) | (is_blank & (len(setting) > 1))
        for at in np.flatnonzero(is_needed & ~filled[name] & (above >= 0)).tolist():
            causes.setdefault(
                at,
                f"{name} is empty under {quoted(cells[above[at]].as_py())}, as merged cells are "
                "when saved; unmerge them, and fill in every row",
            )
    return is_summary, causes


class RowReader:
    """Reads the rows of one table, a column at a time."""

    def __init__(self, table: Table, columns: list[Column]) -> None:
        self._columns, cells_of = columns, table.rows.columns
        numeric = [at for at, column in enumerate(columns) if _is_numeric(column)]
        # Only columns known to be numeric show the decimal mark: "0,1" elsewhere may be a list.
        shown = [at for at, column in enumerate(columns) if at in numeric or column.field == "dvfs"]
        cells = pa.chunked_array(
            [part for at in shown for part in cells_of[at].chunks], pa.string()
        )
        self._numbers = NumberReader(cells, table.header.separator)
        for at in numeric:
            if cell := self._numbers.learn_from_column(cells_of[at]):
                columns[at].caution = f"holds {cell}, so points are taken to separate thousands"
        # The fields whose cells are kept as written.
        self.text_fields = {
            column.field
            for at, column in enumerate(columns)
            if at not in numeric and self._is_text(column, cells_of[at])
        }

    def read(self, rows: Rows) -> Readings:
        readings = Readings()
        for column, cells in zip(self._columns, rows.columns, strict=True):
            if column.field:
                values = self._read_column(column, cells, readings)
                # A cell may imply a mode or a governor, but a column that gives one is believed.
                own = {column.field: values.pop(column.field)} if column.field in values else {}
                earlier = filled_from(readings.values, values)
                readings.values = earlier | filled_from(own, earlier)
        values = readings.values
        values |= {
            c.name: values[c.field] for c in self._columns if c.keeps_its_name and c.field in values
        }
        is_kept = np.full(len(rows), values.get("status") == "failed")
        for column in self._columns:
            if is_result(column.field) and column.field in values:
                is_kept |= is_given(values[column.field])
        for at in np.flatnonzero(~is_kept).tolist():
            readings.faults.setdefault(at, "has no measurement")
        return readings

    def _read_column(self, column: Column, cells: Cells, readings: Readings) -> Columns:
        plain: Columns = {}
        stored = column.unit and stored_unit(column.field, column.unit)
        if column.field in CHOICES:
            read = partial(_read_choice, column.field)
        elif column.field in self.text_fields:
            read = partial(_read_text, column.field)
        else:
            read = partial(self._read_number if _is_numeric(column) else self._read_own, column)
            if column.unit == stored and not column.needs_units:
                is_plain = self._numbers.are_plain(cells)
                numbers = pc.if_else(is_plain, cells, None).cast(pa.float64())
                plain, cells = {column.field: numbers.to_numpy()}, pc.if_else(is_plain, "", cells)

        def read_cell(place: Run) -> Run:
            run: Run = {}
            if cell := distinct[int(place["code"])]:
                read(cell, run)
            return run

        encoded = cells.combine_chunks().dictionary_encode()
        distinct, codes = encoded.dictionary.to_pylist(), encoded.indices.to_numpy().astype(float)
        if distinct == [""]:
            return plain
        values = readings.each_distinct({"code": codes}, len(codes), read_cell)
        if _AS_WRITTEN in values:
            readings.as_written[column.field] = values.pop(_AS_WRITTEN)
        return filled_from(plain, values)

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
            run[field], run[_AS_WRITTEN] = unit.convert(value, stored), value
            if not math.isfinite(run[field]):
                raise FormatError(f"{field} is {quoted(cell)} {unit.symbol}, which is too large")

    def _read_own(self, column: Column, cell: str, run: Run) -> None:
        value = self._own_value(column.field, cell)
        if isinstance(value, str) and not column.field.startswith(KNOB_PREFIX):
            run[_SLIP] = f"{column.field} is {quoted(value)}, which is not a number"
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

    def _is_text(self, column: Column, cells: Cells) -> bool:
        """One stray word must not turn a metric into text, nor 5.10 or 007 into a number."""
        field = column.field
        if field in TEXT_FIELDS or field == "dvfs":
            return True
        is_blank = pc.is_in(pc.utf8_lower(cells), pa.array(NOT_MEASURED, pa.string()))
        cells = cells.filter(pc.invert(is_blank))
        doubtful = pc.value_counts(cells.filter(~self._numbers.are_plain(cells))).flatten()
        counted = zip(*(part.to_pylist() for part in doubtful), strict=True)
        words = sum(n for cell, n in counted if isinstance(self._own_value(field, cell), str))
        is_knob = field.startswith(KNOB_PREFIX)
        if not is_knob and (_NUMBERS_PER_SLIP + 1) * words > len(cells):
            return True
        if matches(cells, _PADDED).any():
            return True
        if (words_of(field) or [""])[-1] in _VERSION_WORDS:
            return not matches(cells, _DIGITS).all()
        zeros = cells.filter(matches(cells, _ENDS_IN_ZERO))
        if split_unit(column.heading)[1] or not len(zeros):
            return False
        if is_knob or len(distinct := cells.unique()) > 8:
            return is_knob
        return any(cell[:-1] in distinct.to_pylist() for cell in zeros.unique().to_pylist())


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

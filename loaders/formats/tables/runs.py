"""Read a file with a row per run: a user's table, the study's summaries, or our own export."""

import re
from collections.abc import Collection
from dataclasses import dataclass, field
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from jouletrace.loaders.formats.logs.patterns import name_pattern
from jouletrace.loaders.formats.options import ImportOptions, folder_name
from jouletrace.loaders.formats.problems import (
    FormatError,
    Problem,
    Problems,
    printable,
    quoted,
)
from jouletrace.loaders.formats.tables import files
from jouletrace.loaders.formats.tables.columns import (
    Claim,
    Column,
    how_read,
    read_columns,
)
from jouletrace.loaders.formats.tables.completing import RunMaker
from jouletrace.loaders.formats.tables.delimited import Table, find_header, split_lines
from jouletrace.loaders.formats.tables.headings import (
    fold,
    header_score,
    known_headings,
    names_a_setting,
)
from jouletrace.loaders.formats.tables.rows import Readings, RowReader, find_other_rows
from jouletrace.loaders.formats.tables.study_conventions import (
    ENCODED_KNOBS,
    StudyTable,
    take_short_rows,
)
from jouletrace.loaders.formats.tables.written_rows import Row, Rows, is_filled
from jouletrace.loaders.locations import Location
from jouletrace.loaders.store.segments import (
    join_tables,
    rows_of,
    select_runs,
    without_empty_columns,
)
from jouletrace.models.arrays import Array
from jouletrace.models.knobs import KNOB_PREFIX, MODE_OF, with_modes
from jouletrace.models.labels import count
from jouletrace.models.quality import LOAD_TOLERANCE
from jouletrace.models.runs import UNSPECIFIED, Run

# How the files begin that hold tables but are not text.
BINARY_MARKS = (files.ZIP_MARK, files.OLD_EXCEL_MARK, files.PARQUET_MARK)
_HEAD_CHARS = 50_000
_SAMPLED_RUNS = 2000
_ROWS_AT_ONCE = 32_768


@dataclass(frozen=True)
class ColumnReading:
    """How one column of a file was read."""

    file: str
    column: str
    # Empty for a column that was left out.
    field: str
    # The unit that the cells were taken to be in.
    unit: str
    how: str

    @property
    def is_own(self) -> bool:
        return self.how.startswith("your own")


@dataclass(frozen=True)
class WrittenRow:
    """A row as its file has it, by which a run that was read otherwise is known again."""

    line: int
    fields: list[str]
    cells: list[str]


@dataclass
class TableFile:
    """What a file of runs holds."""

    # As the store holds them, but only the columns that have a value.
    runs: pa.Table = field(default_factory=lambda: pa.table({}))
    # The rows behind the runs, in their order, each part with its columns' fields.
    rows: list[tuple[list[str], Rows]] = field(default_factory=list)
    # Rows that were left out, though an earlier reading may have taken them for runs.
    other_rows: list[WrittenRow] = field(default_factory=list)
    columns: list[ColumnReading] = field(default_factory=list)
    # Doubts that cost no line.
    cautions: list[Problem] = field(default_factory=list)
    is_cut_off: bool = False

    def rows_at(self, positions: Array) -> list[WrittenRow]:
        """Give the rows behind some of the runs, whose positions must rise."""
        found: list[WrittenRow] = []
        for fields, rows in self.rows:
            own = rows[positions[positions < len(rows)]]
            found += [WrittenRow(line, fields, cells) for line, cells in own]
            positions = positions[len(own) :] - len(rows)
        return found


def is_table(head: str, options: ImportOptions) -> bool:
    if files.JSON_START.match(head):
        return False
    score = partial(header_score, mapping=options.mapping)
    return find_header(split_lines(head[:_HEAD_CHARS]), score) is not None


def is_json_table(head: str, options: ImportOptions) -> bool:
    """Tell records of runs from the one object of results that a workload may print."""
    # Among the quoted words are the values too, which are no evidence against a header.
    names = known_headings(files.json_names(head), options.mapping)
    is_list = re.match(r"\s*\[", head) or options.mapping
    # With --names, a file of one object is a report, which the files of its meters may join.
    is_one_run = options.names and len(re.findall(r"(?m)^\{", head)) == 1
    return (
        bool(is_list or (names_a_setting(names) and not is_one_run))
        and header_score(names, options.mapping) > 0
    )


def read_table_file(path: Location, options: ImportOptions, problems: Problems) -> TableFile:
    found = TableFile()

    def remark(line: int | None, cause: str) -> None:
        found.cautions.append(Problem(printable(path), line, cause))

    def note_cut(line: int | None, cause: str) -> None:
        found.is_cut_off = True
        warn(line, cause)

    warn = partial(problems.add, path)
    score = partial(header_score, mapping=options.mapping)
    tables = files.read_tables(path, score, options.settings, note_cut, remark)
    if not tables:
        raise FormatError(
            "has no header with run fields, such as itr_us and energy_j; name yours with --map"
        )
    faults: list[tuple[int | None, str]] = []
    for table in tables:
        reader = _TableReader(path, table, options, found)
        try:
            reader.read()
        except FormatError as error:
            if len(tables) == 1:
                raise
            reader.warn(error.line, str(error))
        faults += reader.faults
    named = {fold(name) for reading in found.columns for name in (reading.column, reading.field)}
    for flag, names in (("--knob", options.knobs), ("--map", options.mapping)):
        for name in names:
            if fold(name) not in named:
                warn(tables[0].header.line or None, f"has no column {quoted(name)} for {flag}")
    if not found.runs and len(faults) > 1:
        # It may be no table at all, and then its every line would be a complaint.
        line, cause = max(faults, key=lambda fault: "fields where" not in fault[1])
        faults = [(line, f"{cause} (none of its {len(faults):,} lines could be read)")]
    for line, cause in faults:
        warn(line, cause)
    found.columns = list(dict.fromkeys(found.columns))
    return found


class _TableReader:
    """Adds the runs of one table to what has been found in its file."""

    def __init__(
        self, path: Location, table: Table, options: ImportOptions, found: TableFile
    ) -> None:
        self._path, self._table, self._options, self._found = path, table, options, found
        self._place = f"sheet {quoted(table.sheet)}: " if table.sheet else ""
        self.faults: list[tuple[int | None, str]] = []

    def warn(self, line: int | None, cause: str) -> None:
        self.faults.append((line, self._place + cause))

    def _remark(self, line: int | None, cause: str) -> None:
        self._found.cautions.append(Problem(printable(self._path), line, self._place + cause))

    def read(self) -> None:
        table, options, found = self._table, self._options, self._found
        if table.sheet and "sheet" not in map(fold, table.header.names):
            table.header.names.append("sheet")
            table.rows = table.rows.with_column(table.sheet)
        columns = read_columns(table, options)
        fields = [column.field for column in columns]
        is_study = _is_study(fields, table.header.line)
        per_core = take_short_rows(table, [column.name for column in columns]) if is_study else []
        if not table.rows:
            raise FormatError("has a header but no runs", table.header.line or None)
        self._leave_out(per_core, fields, "of single cores")
        self._leave_out(table.comments, fields, "commented out with #")
        unitless = [c.name for c in columns if c.claim == Claim.STUDY_NAME and not c.unit]
        conventions = StudyTable(
            self._path, {column.name: column.field for column in columns}, frozenset(unitless)
        )
        defaults = {"campaign": folder_name(self._path.parent), "workload": UNSPECIFIED}
        if is_study and "workload" not in fields and not options.workload:
            try:
                defaults["workload"] = conventions.workload()
            except FormatError as error:
                self._remark(None, f"its workload is {UNSPECIFIED}: {error}")
        defaults |= self._from_the_name(fields)
        is_summary, causes = find_other_rows(table.rows, columns)
        found.other_rows += [WrittenRow(line, fields, c) for line, c in table.rows[is_summary]]
        reader, faults = RowReader(table, columns), table.faults()
        faults += [(int(table.rows.lines[at]), cause) for at, cause in causes.items()]
        maker = RunMaker(self._path, defaults, conventions, is_study, options)
        parts, kept_lines = [], []
        # The study's loads are inferred from all of its runs at once.
        for rows in _without(table.rows, causes).parts(
            len(table.rows) if is_study else _ROWS_AT_ONCE
        ):
            readings = reader.read(rows)
            parts.append(maker.runs(rows.lines, readings))
            faults += _faults_by_line(rows.lines, readings)
            found.rows.append((fields, _without(rows, readings.faults)))
            kept_lines.append(found.rows[-1][1].lines)
        runs = join_tables(parts)
        found.runs = without_empty_columns(join_tables([found.runs, runs]))
        for line, cause in sorted(faults):
            self.warn(line, cause)
        self._describe(columns, reader.text_fields)
        self._check_for_gaps(columns, np.isin(table.rows.lines, np.concatenate([[], *kept_lines])))
        if "achieved_rps" not in fields:
            self._look_for_achieved_load(columns, runs)

    def _from_the_name(self, fields: list[str]) -> Run:
        """Give what --names reads in the file's name, where no column says it."""
        named = name_pattern(self._options.names).read(self._path) if self._options.names else None
        given = {*with_modes(ENCODED_KNOBS.get(name, name) for name in fields), "core"}
        return {name: value for name, value in (named or {}).items() if name not in given}

    def _leave_out(self, rows: list[Row], fields: list[str], why: str) -> None:
        self._found.other_rows += [WrittenRow(line, fields, cells) for line, cells in rows]
        if rows:
            self._remark(rows[0][0], f"left out {count(len(rows), 'row')} {why}")

    def _describe(self, columns: list[Column], text_fields: set[str]) -> None:
        for at, column in enumerate(columns):
            if column.heading or is_filled(self._table.rows.columns[at]).any():
                unit, how = how_read(column, column.field in text_fields)
                field = ENCODED_KNOBS.get(column.field, column.field)
                reading = ColumnReading(printable(self._path), column.heading, field, unit, how)
                self._found.columns.append(reading)
            if column.caution:
                cause = f"column {quoted(column.heading)} {column.caution}"
                self._remark(self._table.header.line or None, cause)

    def _look_for_achieved_load(self, columns: list[Column], runs: pa.Table) -> None:
        """Unless the achieved load is known, a setting that cannot keep up looks the cheapest."""
        sample = select_runs(runs, np.arange(0, len(runs), len(runs) // _SAMPLED_RUNS + 1))
        loaded = [run for run in rows_of(sample) if run.get("load")]
        for column in columns:
            if column.claim or column.field.startswith(KNOB_PREFIX):
                continue
            values = [(run.get(column.field), run["load"]) for run in loaded]
            shares = [value / load for value, load in values if isinstance(value, float)]
            near = sum(abs(share - 1) <= LOAD_TOLERANCE for share in shares)
            if (
                shares
                and 4 * near >= len(shares)
                and min(shares) < 1 - LOAD_TOLERANCE
                and max(shares) <= 1 + LOAD_TOLERANCE
            ):
                self._remark(
                    None,
                    f"column {quoted(column.heading)} follows the load, but falls short in some "
                    "runs; if it is the achieved load, give "
                    f"--map {quoted(column.heading + '=achieved_rps')}, or those runs may win",
                )
                return

    def _check_for_gaps(self, columns: list[Column], is_run: Array) -> None:
        """Doubt an empty part of a setting that the row above, of the same system, has filled."""
        fields = [column.field for column in columns]
        if "run_id" in fields or "repeats" in fields:
            return  # An export of ours, in which empty means not set.
        rows = _without(self._table.rows, np.flatnonzero(~is_run))
        is_alike = np.ones(max(len(rows) - 1, 0), dtype=bool)
        for name, cells in zip(fields, rows.columns, strict=True):
            if name in ("workload", "system"):
                is_alike &= np.asarray(pc.equal(cells[:-1], cells[1:]))
        for name, cells in zip(fields, rows.columns, strict=True):
            is_knob = name in MODE_OF and MODE_OF[name] not in fields
            if not (is_knob or name in ("load", "power_cap_w") or name.startswith(KNOB_PREFIX)):
                continue
            filled = is_filled(cells)
            for at in np.flatnonzero(is_alike & filled[:-1] & ~filled[1:])[:1].tolist():
                cause = (
                    f"{name} is empty under {quoted(cells[at].as_py())}, and is taken as not set"
                )
                advice = "if the cells were merged, fill in every row"
                self._remark(int(rows.lines[at + 1]), f"{cause}; {advice}")


def _without(rows: Rows, positions: Collection[int]) -> Rows:
    return rows[np.delete(np.arange(len(rows)), list(positions))] if len(positions) else rows


def _faults_by_line(lines: Array, readings: Readings) -> list[tuple[int, str]]:
    slips = [
        (at, f"{slip}; the run is kept without it")
        for at, own in readings.slips.items()
        if at not in readings.faults
        for slip in own
    ]
    return [(int(lines[at]), cause) for at, cause in (*readings.faults.items(), *slips)]


def _is_study(fields: list[str], line: int) -> bool:
    """Tell whether the knobs come in the study's encoding, where 1 and 0xffff are sentinels."""
    encoded = [name for name in ENCODED_KNOBS if name in fields]
    if len(encoded) == 1:
        raise FormatError(
            f"the unit of column {encoded[0]} is unclear; give it with --map, as in "
            f"{encoded[0]}={ENCODED_KNOBS[encoded[0]]}, or name the column so",
            line or None,
        )
    return bool(encoded)

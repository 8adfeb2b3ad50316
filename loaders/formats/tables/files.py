"""Read the tables in a file: delimited text, an .xlsx workbook, Parquet, JSON or JSON Lines."""

import csv
import io
import json
import re
import warnings
import zipfile
from collections.abc import Callable, Iterator
from contextlib import closing
from itertools import chain, islice
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from jouletrace.loaders.formats.problems import FormatError, quoted
from jouletrace.loaders.formats.tables.cells import is_number
from jouletrace.loaders.formats.tables.delimited import (
    HEADER_WITHIN_LINES,
    Header,
    Score,
    Table,
    find_header,
    find_tables,
    split_lines,
)
from jouletrace.loaders.formats.tables.written_rows import Rows
from jouletrace.loaders.formats.text import decode, read_bytes
from jouletrace.loaders.locations import Location
from jouletrace.loaders.settings import Settings

# Is told a line, if there is one, and what is wrong.
Warn = Callable[[int | None, str], None]

ZIP_MARK = b"PK\x03\x04"
OLD_EXCEL_MARK = b"\xd0\xcf\x11\xe0"
PARQUET_MARK = b"PAR1"
# A line that people put around JSON, though JSON has no place for it.
_REMARK = r"(?:#|//|```)[^\r\n]*+"
JSON_START = re.compile(rf'(?:\s*+{_REMARK})*+\s*(\{{\s*"|\[\s*\{{|\[\s*\[\s*")')

# No number reads like this, so a column of results names it as the cause.
_NOT_CALCULATED = "#FORMULA (open the workbook and save it, to store its results)"
# Objects that only group a record's fields. Any other lends its name, as in dram.energy_j.
_GROUPS = frozenset(
    {"config", "configuration", "params", "parameters", "setting", "settings", "args", "knobs"}
    | {"result", "results", "metrics", "measurements", "summary", "stats", "meta", "metadata"}
)
# A cell of Parquet may take a bit on disk, but takes more than this as text.
_BYTES_PER_CELL = 4


def read_tables(
    path: Location, score: Score, settings: Settings, warn: Warn, remark: Warn
) -> list[Table]:
    """Read the tables whose headers `score` knows.

    `warn` hears of a file that is cut off, and `remark` of sheets that are left out.
    """
    data = read_bytes(path, settings, on_cut=warn)
    if data.startswith(OLD_EXCEL_MARK):
        raise FormatError("an .xls or encrypted workbook; save it as .xlsx")
    if data.startswith(ZIP_MARK):
        tables = _workbook_tables(data, score, settings, remark)
    elif data.startswith(PARQUET_MARK):
        tables = _parquet_tables(data, score, settings)
    elif JSON_START.match(text := decode(data)):
        tables = _json_tables(text, score, settings)
    else:
        lines, length = split_lines(text), settings.limit("max_line_kb")
        if len(longest := max(lines, key=len, default="")) > length.most << 10:
            refusal = length.refusal(f"has a line of {len(longest) >> 10:,} kB")
            raise FormatError(refusal, lines.index(longest) + 1)
        tables = find_tables(lines, score)
    for table in tables:
        _check_width(sum(map(bool, table.header.names)), settings, table.header.line)
    return tables


def _check_width(width: int, settings: Settings, line: int | None = None) -> None:
    columns = settings.limit("max_columns")
    if width > columns.most:
        raise FormatError(columns.refusal(f"has {width:,} columns"), line)


def _check_size(size_bytes: int, settings: Settings) -> None:
    size = settings.limit("max_table_mb")
    if size_bytes > size.most << 20:
        raise FormatError(size.refusal(f"unpacks to over {size.most:,} MB"))


def _workbook_tables(data: bytes, score: Score, settings: Settings, remark: Warn) -> list[Table]:
    from openpyxl import load_workbook

    sheets: dict[str, list[Table]] = {}
    with warnings.catch_warnings(action="ignore"):
        try:
            with zipfile.ZipFile(io.BytesIO(data)) as archive:
                if "xl/workbook.xml" not in archive.namelist():
                    raise FormatError("a zip archive that is no .xlsx workbook; unpack it")
                # zipfile never unpacks more than an entry states.
                _check_size(sum(entry.file_size for entry in archive.infolist()), settings)
            with (
                closing(load_workbook(io.BytesIO(data), read_only=True, data_only=True)) as values,
                closing(load_workbook(io.BytesIO(data), read_only=True)) as formulas,
            ):
                for sheet in values.worksheets:
                    rows = _sheet_rows(sheet, formulas[sheet.title], settings)
                    head = list(islice(rows, HEADER_WITHIN_LINES))
                    if find_header(_as_lines(head), score):
                        sheets[sheet.title] = find_tables(_as_lines([*head, *rows]), score)
                    elif any(map(is_number, chain(*head))):
                        remark(None, f"sheet {quoted(sheet.title)} has no run fields: left out")
        except (FormatError, MemoryError):
            raise
        except Exception as error:
            # openpyxl lets through whatever its zip and XML readers raise.
            raise FormatError(f"the workbook is damaged: {error}") from error
    if not sheets:
        raise FormatError("no sheet has a header with run fields, such as itr_us and energy_j")
    for title, tables in sheets.items():
        for table in tables:
            table.sheet = title if len(sheets) > 1 else None
    return list(chain(*sheets.values()))


def _sheet_rows(values: Any, formulas: Any, settings: Settings) -> Iterator[list[str]]:
    def text(cell: Any, formula: Any) -> str:
        if cell.value is None:
            # A formula that gives empty text has no value either, but is marked as text.
            return "" if formula is None or cell.data_type == "str" else _NOT_CALCULATED
        # A line break in a cell would put every later row on the wrong line.
        return " ".join(str(cell.value).splitlines())

    for sheet in (values, formulas):
        # Writers often state a size that is wrong, which would cut rows off.
        sheet.reset_dimensions()
    pairs = zip(values.iter_rows(), formulas.iter_rows(values_only=True), strict=True)
    for number, (row, written) in enumerate(pairs, 1):
        cells = [text(cell, formula) for cell, formula in zip(row, written, strict=True)]
        while cells and not cells[-1]:
            cells.pop()
        _check_width(len(cells), settings, number)
        yield cells


def _as_lines(rows: list[list[str]]) -> list[str]:
    """Write a sheet as CSV, whose line numbers are its row numbers."""
    width, text = max(map(len, rows), default=0), io.StringIO()
    csv.writer(text).writerows(row + [""] * (width - len(row)) if row else [] for row in rows)
    return split_lines(text.getvalue())


def _parquet_tables(data: bytes, score: Score, settings: Settings) -> list[Table]:
    try:
        about = pq.read_metadata(pa.BufferReader(data))
        _check_width(about.num_columns, settings)
        groups = map(about.row_group, range(about.num_row_groups))
        _check_size(sum(group.total_byte_size for group in groups), settings)
        _check_size(about.num_rows * about.num_columns * _BYTES_PER_CELL, settings)
        file = pq.ParquetFile(pa.BufferReader(data), page_checksum_verification=True)
        records: list[Any] = []
        size_bytes = 0
        for batch in file.iter_batches(batch_size=256):
            _check_size(size_bytes := size_bytes + batch.nbytes, settings)
            # pandas saves its row numbers under such a name.
            names = [name for name in batch.schema.names if not name.startswith("__index_level_")]
            columns = [_shortest_digits(batch[name]) for name in names]
            records += pa.table(columns, names).to_pylist()
            if len(records) == len(batch) and not _table_of(enumerate(records), score, settings):
                return []
    except (pa.ArrowException, OSError, ValueError, KeyError, OverflowError) as error:
        raise FormatError(f"the Parquet data is damaged or unreadable: {error}") from error
    return _table_of(enumerate(records, 1), score, settings)


def _shortest_digits(column: pa.Array) -> pa.Array:
    """Single precision would otherwise turn 1.8 GHz into 1.7999999523."""
    return column.cast(pa.string()) if column.type == pa.float32() else column


def json_names(head: str) -> list[str]:
    """List the quoted words in the start of a JSON text, among which are its columns' names."""
    return (
        list(dict.fromkeys(re.findall(r'"([^"\\\n]{1,80})"', head)))
        if JSON_START.match(head)
        else []
    )


def _json_tables(text: str, score: Score, settings: Settings) -> list[Table]:
    def parse(document: str) -> Any:
        # Numbers stay as written, like the cells of any other table.
        return json.loads(document, parse_float=str, parse_int=str, parse_constant=str)

    text = re.sub(f"(?m)^{_REMARK}", "", text)
    try:
        return _table_of(enumerate(_records_in(parse(text)), 1), score, settings)
    except RecursionError:
        raise FormatError("the JSON is nested too deeply") from None
    except json.JSONDecodeError as error:
        whole = FormatError(f"the JSON is damaged: {error.msg}", error.lineno)
    records, rejects = [], []
    for number, line in enumerate(split_lines(text), 1):
        try:
            if line.strip():
                records.append((number, parse(line)))
        except (json.JSONDecodeError, RecursionError):
            rejects.append((number, "is not a whole JSON object"))
    if not (tables := _table_of(iter(records), score, settings)):
        raise whole
    tables[0].rejects += rejects
    return tables


def _records_in(document: Any) -> list[Any]:
    """Find the records in the shapes that scripts and pandas write."""
    if isinstance(document, list):
        if document and isinstance(document[0], list):
            return _records_in({"columns": document[0], "data": document[1:]})
        return document
    if isinstance(names := document.get("columns"), list) and "data" in document:
        return [
            dict(zip(map(str, names), row, strict=True))
            if isinstance(row, list) and len(row) == len(names)
            else None
            for row in document["data"] or ()
        ]
    parts = list(document.values())
    lists = [p for p in parts if isinstance(p, list) and p and isinstance(p[0], dict)]
    if len(lists) == 1:
        # What stands beside the list, such as the workload, holds for all of its records.
        shared = {k: v for k, v in document.items() if v is not lists[0] and k != "schema"}
        return [shared | item if isinstance(item, dict) else item for item in lists[0]]
    if all(isinstance(part, list) and len(part) == len(parts[0]) for part in parts):
        return [dict(zip(document, row, strict=True)) for row in zip(*parts, strict=True)]
    if all(isinstance(part, dict) for part in parts):
        if all(key.isdigit() for key in parts[0]):
            return [{name: part.get(key) for name, part in document.items()} for key in parts[0]]
        if _GROUPS.isdisjoint(document):
            return parts
    return [document]


def _flattened(record: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    for name, value in record.items():
        if isinstance(value, dict):
            yield from _flattened(value, prefix if name.lower() in _GROUPS else f"{prefix}{name}.")
        elif isinstance(value, bool | list):
            yield prefix + name, json.dumps(value, default=str)
        else:
            # JSON can spell half of a character, which no store could hold.
            text = "" if value is None else str(value).strip().encode(errors="replace").decode()
            yield prefix + name, text


def _table_of(records: Iterator[tuple[int, Any]], score: Score, settings: Settings) -> list[Table]:
    rows, rejects = [], []
    for number, record in records:
        pairs = list(_flattened(record)) if isinstance(record, dict) else []
        if not pairs:
            rejects.append((number, "is not a record with the table's fields"))
        elif len(cells := dict(pairs)) < len(set(pairs)):
            rejects.append((number, "gives two values under one name"))
        else:
            rows.append((number, cells))
    names = list(dict.fromkeys(name for _, cells in rows for name in cells))
    _check_width(len(names), settings)
    if not score(names):
        return []
    filled = [(number, [cells.get(name, "") for name in names]) for number, cells in rows]
    header = Header(0, ",", [name.encode(errors="replace").decode() for name in names])
    return [Table(header, rows=Rows.of([row for row in filled if any(row[1])]), rejects=rejects)]

"""The sheet of runs in an .xlsx workbook, as CSV text whose line numbers are its row numbers."""

import csv
import io
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import closing
from itertools import islice
from typing import Any

from jouletrace.loaders.formats.problems import FormatError, quoted
from jouletrace.loaders.formats.tables.columns import header_score
from jouletrace.loaders.formats.tables.delimited import HEADER_WITHIN_LINES, find_header
from jouletrace.loaders.locations import Location
from jouletrace.loaders.s3.client import StorageError
from jouletrace.loaders.settings import Settings

# No number reads like this, so a column of results names it as the cause.
_NOT_CALCULATED = "#FORMULA (open the workbook and save it, to store its results)"


def _text(value: Any, formula: Any) -> str:
    if value is None:
        return "" if formula is None else _NOT_CALCULATED
    # A line break in a cell would put every later row on the wrong line.
    return " ".join(str(value).splitlines())


def _rows(values: Any, formulas: Any, settings: Settings) -> Iterator[list[str]]:
    columns = settings.limit("max_columns")
    for sheet in (values, formulas):
        # Writers often state a size that is wrong, which would cut rows off.
        sheet.reset_dimensions()
    pairs = zip(values.iter_rows(), formulas.iter_rows(values_only=True), strict=True)
    for number, (row, written) in enumerate(pairs, 1):
        # A formula that gives empty text has no value either, but is marked as text.
        cells = [
            _text(cell.value, None if cell.data_type == "str" else formula)
            for cell, formula in zip(row, written, strict=True)
        ]
        while cells and not cells[-1]:
            cells.pop()
        if len(cells) > columns.most:
            raise FormatError(columns.refusal(f"has {len(cells):,} columns"), number)
        yield cells


def _lines(rows: list[list[str]]) -> list[str]:
    width, text = max(map(len, rows), default=0), io.StringIO()
    csv.writer(text).writerows(row + [""] * (width - len(row)) if row else [] for row in rows)
    return text.getvalue().splitlines(keepends=True)


def _sheet_of_runs(
    values: Any, formulas: Any, most_rows: int | None, settings: Settings
) -> list[list[str]]:
    def rows(title: str, most: int | None) -> list[list[str]]:
        return list(islice(_rows(values[title], formulas[title], settings), most))

    titles = [
        sheet.title
        for sheet in values.worksheets
        if find_header(_lines(rows(sheet.title, HEADER_WITHIN_LINES)), header_score)
    ]
    if not titles:
        raise FormatError("no sheet has a header with run fields, such as itr_us and energy_j")
    if len(titles) > 1:
        raise FormatError(
            f"sheets {', '.join(map(quoted, titles))} all hold runs, and may repeat each other; "
            "save those that you want as files of their own"
        )
    return rows(titles[0], most_rows)


def _check_archive(file: io.BufferedReader, settings: Settings) -> None:
    size = settings.limit("max_table_mb")
    with zipfile.ZipFile(file) as archive:
        if "xl/workbook.xml" not in archive.namelist():
            raise FormatError("a zip archive that is no .xlsx workbook; unpack it")
        # zipfile never unpacks more than an entry states.
        if sum(entry.file_size for entry in archive.infolist()) > size.most << 20:
            raise FormatError(size.refusal(f"unpacks to over {size.most:,} MB"))


def workbook_text(path: Location, settings: Settings, only_head: bool = False) -> str:
    from openpyxl import load_workbook

    # It is given the open file, since it would judge a path by its suffix.
    with path.open("rb") as file, warnings.catch_warnings(action="ignore"):
        try:
            _check_archive(file, settings)
            with (
                closing(load_workbook(file, read_only=True, data_only=True)) as values,
                closing(load_workbook(file, read_only=True)) as formulas,
            ):
                rows = _sheet_of_runs(
                    values, formulas, HEADER_WITHIN_LINES if only_head else None, settings
                )
        except (FormatError, MemoryError, StorageError):
            raise
        except Exception as error:
            # openpyxl lets through whatever its zip and XML readers raise.
            raise FormatError(f"the workbook is damaged: {error}") from error
    return "".join(_lines(rows))

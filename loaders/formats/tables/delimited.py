"""Find the tables in a text: their separator, their headers and their rows."""

import csv
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from jouletrace.loaders.formats.tables.cells import NOT_MEASURED
from jouletrace.loaders.formats.tables.written_rows import PlainLines, Row, Rows

# Says how well a line's cells would do as a header: 0 for not at all.
Score = Callable[[list[str]], int]

# None stands for any run of white space.
_SEPARATORS = (",", ";", "\t", "|", None)
HEADER_WITHIN_LINES = 50
_LETTER = re.compile("[A-Za-z]")
_RULE = re.compile(r"[\s|:+=]*-{3}[\s|:+=-]*|```\w*\s*")
_STARTS_A_NUMBER = re.compile(r"[+\-−.,]?\d")


@dataclass(frozen=True)
class Header:
    line: int
    separator: str | None
    names: list[str]


@dataclass
class Table:
    """A header and the lines under it. Every row has as many cells as the header."""

    header: Header
    # The name of its sheet, in a workbook with several sheets of runs.
    sheet: str | None = None
    rows: Rows = field(default_factory=Rows.of)
    # Lines with one cell too few, which only some formats allow.
    short_rows: list[Row] = field(default_factory=list)
    # Rows that were commented out with #.
    comments: list[Row] = field(default_factory=list)
    # Lines that are not rows, each with the cause.
    rejects: list[tuple[int, str]] = field(default_factory=list)

    def column(self, position: int) -> list[str]:
        return list(self.rows.columns[position].to_numpy()) if self.rows else []

    def faults(self) -> list[tuple[int, str]]:
        """List the lines that are not rows, the short ones included, each with the cause."""
        width = len(self.header.names)
        short = [(line, _misfit(len(cells), width)) for line, cells in self.short_rows]
        return sorted([*self.rejects, *short])


def _misfit(cells: int, width: int) -> str:
    return f"has {cells} fields where the header has {width}"


def split_lines(text: str) -> list[str]:
    """Split text into lines with their ends. str.splitlines is faster, but breaks at form feeds."""
    if not any(mark in text for mark in "\v\f\x1c\x1d\x1e\x85\u2028\u2029"):
        return text.splitlines(keepends=True)
    return re.findall(r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+", text)


def _record(lines: Sequence[str], start: int, separator: str | None) -> tuple[list[str], int]:
    """Give the cells of the record that begins at a line, and how many lines it takes."""
    if '"' not in lines[start]:
        if separator is None:
            return lines[start].split(), 1
        return [cell.strip() for cell in lines[start].split(separator)], 1
    following = (lines[index] for index in range(start, len(lines)))
    reader = csv.reader(following, delimiter=separator or " ", skipinitialspace=True, strict=True)
    try:
        return [cell.strip() for cell in next(reader)], reader.line_num
    except csv.Error:
        return [], 0


def _with_units_joined(names: list[str]) -> list[str]:
    """Where spaces separate cells, "p99 (ms)" is still one heading."""
    joined: list[str] = []
    for name in names:
        if joined and name.startswith(("(", "[")) and name.endswith((")", "]")):
            joined[-1] += f" {name}"
        else:
            joined.append(name)
    return joined


def _headings(cells: list[str], separator: str | None) -> list[str]:
    if separator is not None:
        return cells
    return _with_units_joined(cells[1:] if cells[:1] == ["#"] else cells)


def find_header(lines: Sequence[str], score: Score) -> Header | None:
    """Find the line and separator whose cells score highest, and above zero."""
    best, best_score = None, 0
    for index in range(min(len(lines), HEADER_WITHIN_LINES)):
        # Every file is asked whether it is a table, and most are logs of nothing but numbers.
        for separator in _SEPARATORS if _LETTER.search(lines[index]) else ():
            names = _headings(_record(lines, index, separator)[0], separator)
            if (points := score(names)) > best_score:
                best, best_score = Header(index + 1, separator, names), points
    return best


def find_tables(lines: Sequence[str], score: Score) -> list[Table]:
    """Split lines into tables. A new one starts at each line that is another header."""
    best = find_header(lines, score)
    if best is None:
        return []
    separator = best.separator
    tables, plain = [Table(best)], PlainLines(lines, separator)
    # For each table, the numbers of its plain lines, and its other rows.
    found: list[tuple[list[int], list[Row]]] = [([], [])]
    # Whether a header has come yet, and one that is not ours since.
    has_begun, foreign_line, after_blank, index = False, 0, False, 0
    while index < len(lines):
        table, line, text = tables[-1], index + 1, lines[index]
        width, (plain_lines, rows) = len(table.header.names), found[-1]
        if plain.widths[index] == width and line > best.line and not foreign_line:
            index = next(
                (n for n in range(line, len(lines)) if plain.widths[n] != width), len(lines)
            )
            plain_lines += range(line, index + 1)
            after_blank = False
            continue
        cells, taken = _record(lines, index, separator)
        follows_blank, after_blank = after_blank, bool(taken) and not any(cells)
        if after_blank or _RULE.fullmatch(text):
            index += 1
            continue
        has_numbers = any(map(_STARTS_A_NUMBER.match, reversed(cells)))
        names = cells if has_numbers and line != best.line else _headings(cells, separator)
        is_remark = text.startswith("#") and (len(names) != width or line < best.line)
        if line == best.line or (not has_numbers and not is_remark and score(names)):
            if not has_begun:
                table.header = Header(line, separator, names)
            elif _folded(names) != _folded(table.header.names):
                tables.append(Table(Header(line, separator, names)))
                found.append(([], []))
            has_begun, foreign_line, index = True, 0, index + taken
            continue
        least = width if table.header.names[-1] else _filled_width(table.header.names)
        fits = len(cells) >= least and not any(cells[width:])
        # A stray quote must not swallow the lines after it.
        index += taken if fits else 1
        if fits and len(cells) != width:
            cells = (cells + [""] * width)[:width]
        if not has_begun:
            if fits and all(cells):
                table.rejects.append((line, "stands above the header"))
        elif text.startswith("#") and cells[:1] != ["#N/A"]:
            if fits or len(cells) == width + 1:
                table.comments.append((line, cells[-width:]))
        elif not taken:
            table.rejects.append((line, "has a quotation mark that is not closed"))
        elif follows_blank and (plain_lines or rows) and not has_numbers and _are_headings(cells):
            foreign_line = line
            table.rejects.append((line, "starts another table, which has no run fields"))
        elif foreign_line:
            table.rejects.append((line, f"belongs to the other table of line {foreign_line}"))
        elif fits:
            rows.append((line, cells))
        elif separator is None and "  " in text.strip():
            cause = "two spaces in a row: a value is lost or has run into another"
            table.rejects.append((line, f"{_misfit(len(cells), width)} ({cause})"))
        elif len(cells) == least - 1:
            table.short_rows.append((line, cells))
        else:
            table.rejects.append((line, _misfit(len(cells), width)))
    for table, (plain_lines, rows) in zip(tables, found, strict=True):
        table.rows = plain.rows(plain_lines).merged(Rows.of(rows))
        # Rows may be numbered #1, #2 and so on.
        if all(re.fullmatch(r"#\d+", cells[0]) for _, cells in table.comments) and not table.rows:
            table.rows, table.comments = Rows.of(table.comments), []
    # A title may name run fields too.
    return [t for t in tables if t.rows or t.short_rows or t.rejects or t.header == best]


def _folded(names: list[str]) -> list[str]:
    return [name.lower() for name in names[: _filled_width(names)]]


def _filled_width(names: list[str]) -> int:
    return max(index for index, name in enumerate(names) if name) + 1


def _are_headings(cells: list[str]) -> bool:
    return len(cells) > 2 and not any(cell.lower() in NOT_MEASURED for cell in cells[1:])

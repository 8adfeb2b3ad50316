"""Find a table's header and separator, and split its rows."""

import csv
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass

# None stands for any run of white space.
_SEPARATORS = (",", ";", "\t", "|", None)
HEADER_WITHIN_LINES = 50
_LETTER = re.compile("[A-Za-z]")


@dataclass(frozen=True)
class Header:
    line: int
    separator: str | None
    names: list[str]


def split_lines(text: str) -> list[str]:
    """Lines with their ends. str.splitlines would also break at form feeds and the like."""
    return re.findall(r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+", text)


def _record(lines: list[str], start: int, separator: str | None) -> tuple[list[str], int]:
    """The cells of the record that begins at a line, and how many lines it takes."""
    if '"' not in lines[start]:
        return [cell.strip() for cell in lines[start].split(separator)], 1
    following = (lines[index] for index in range(start, len(lines)))
    reader = csv.reader(following, delimiter=separator or " ", skipinitialspace=True, strict=True)
    try:
        return [cell.strip() for cell in next(reader)], reader.line_num
    except csv.Error:
        return [], 0


def find_header(lines: list[str], score: Callable[[list[str]], int]) -> Header | None:
    """The line and separator whose cells score highest, and above zero."""
    best, best_score = None, 0
    for index in range(min(len(lines), HEADER_WITHIN_LINES)):
        # Every file is asked whether it is a table, and most are logs of nothing but numbers.
        for separator in _SEPARATORS if _LETTER.search(lines[index]) else ():
            names, _ = _record(lines, index, separator)
            if (points := score(names)) > best_score:
                best, best_score = Header(index + 1, separator, names), points
    return best


def rows(
    lines: list[str],
    header: Header,
    reject: Callable[[int, str], None],
    may_lack_last: bool = False,
) -> Iterator[tuple[int, list[str]]]:
    """Line numbers and cells, as many as the header has. Blank rows and repeated headers go."""
    width = len(header.names)
    least = max(index for index, name in enumerate(header.names) if name) + 1
    folded = [name.lower() for name in header.names]
    index = 0
    while index < len(lines):
        cells, taken = _record(lines, index, header.separator)
        line = index + 1
        # Two spaces in a row may stand for a lost value, and then every later one is shifted.
        lost = header.separator is None and "  " in lines[index].strip()
        fits = len(cells) >= least - (may_lack_last and not lost) and not any(cells[width:])
        # A stray quote must not swallow the lines after it.
        index += taken if fits else 1
        if line <= header.line:
            if line < header.line and fits and sum(map(bool, cells)) == width:
                reject(line, "stands above the header")
        elif not taken:
            reject(line, "has a quotation mark that is not closed")
        elif not any(cells) or (cells[0].lower() == folded[0] and _same(cells, folded)):
            continue
        elif fits:
            yield line, cells if len(cells) == width else (cells + [""] * width)[:width]
        elif not lines[line - 1].startswith("#"):
            hint = " (two spaces in a row: a value is lost or has run into another)" if lost else ""
            reject(line, f"has {len(cells)} fields where the header has {width}{hint}")


def _same(cells: list[str], folded_names: list[str]) -> bool:
    return [cell.lower() for cell in cells] == folded_names

"""Tell a per-interrupt log, and its dialect, from its first lines."""

import re
from collections import Counter
from dataclasses import dataclass
from itertools import islice

from jouletrace.loaders.formats.problems import FormatError
from jouletrace.models.metrics import CPU_COUNTERS
from jouletrace.models.runs import digest

KERNEL_PREFIX = re.compile(rb"^\[[^\]\n]*\] ?", re.MULTILINE)
SEPARATORS = re.compile(r"[\s,;]+")

AMOUNTS = ("rx_desc", "rx_bytes", "tx_desc", "tx_bytes")
_SLEEP_BY_WIDTH = {
    14: ("c3", "c6", "c7"),
    16: ("c1", "c1e", "c3", "c6", "c7"),
    17: ("c0", "c1", "c1e", "c3", "c6", "c7"),
}
_LONG_NAME = {
    "i": "index",
    "rxdesc": "rx_desc",
    "rxbytes": "rx_bytes",
    "txdesc": "tx_desc",
    "txbytes": "tx_bytes",
    "ins": "instructions",
    "cyc": "cycles",
    "refcyc": "ref_cycles",
    "llcm": "llc_miss",
    "joule": "joules",
    "tsc": "timestamp",
}


@dataclass(frozen=True)
class TraceDialect:
    columns: tuple[str, ...]
    is_kernel_log: bool
    # The core that a kernel-log dump names.
    core: int | None
    # Of the first row. Its timestamp makes it unique to the recording, however it was saved.
    fingerprint: str


def cells_of(line: str) -> list[str]:
    # Most lines are clean rows, and the pattern is slow over them.
    if is_row(cells := line.split(" ")):
        return cells
    return SEPARATORS.split(line.strip(" \t\r\n,;").replace('"', ""))


def is_row(cells: list[str]) -> bool:
    digits = "".join(cells)
    return all(cells) and digits.isascii() and digits.isdigit()


def header_names(cells: list[str]) -> tuple[str, ...] | None:
    names = tuple(_LONG_NAME.get(cell.lower(), cell.lower()) for cell in cells)
    return names if "timestamp" in names and "rx_bytes" in names else None


def _first_lines(text: str) -> tuple[int, list[list[str]], tuple[str, ...] | None]:
    """How many were looked at, the rows among them, and the header."""
    lines, rows, header = 0, [], None
    for cells in map(cells_of, islice(filter(str.strip, text.splitlines()), 2000)):
        lines += 1
        if len(cells) >= 10 and is_row(cells):
            rows.append(cells)
        elif lines <= 200:
            header = header or header_names(cells)
        # One process looks at every file of an import, so it stops once the width is plain.
        if len(rows) == 200:
            break
    return lines, rows, header


def sniff_trace(head: str) -> TraceDialect | None:
    stripped, prefixes = KERNEL_PREFIX.subn(b"", head.encode())
    text = stripped.decode()
    lines, rows, header = _first_lines(text)
    if not rows:
        if header:
            raise FormatError("a per-interrupt log with no rows of whole numbers")
        return None
    width = Counter(map(len, rows)).most_common(1)[0][0]
    if not header and not prefixes and len(rows) * 2 < lines - 2:
        return None
    if width not in _SLEEP_BY_WIDTH:
        if header or len(rows) > 1:
            raise FormatError(f"rows of {width} numbers; a per-interrupt log has 14, 16 or 17")
        return None
    columns: tuple[str, ...] = (
        "index",
        *AMOUNTS,
        *CPU_COUNTERS,
        *_SLEEP_BY_WIDTH[width],
        "joules",
        "timestamp",
    )
    if header:
        if sorted(header) != sorted(columns):
            raise FormatError(f"its header does not name the {width} columns of a known log")
        columns = header
    first = next(cells for cells in rows if len(cells) == width)
    core = re.search(r"\bCore=([0-9]{1,4})\b", text) if "Core=" in text else None
    fingerprint = digest(dict(zip(columns, first, strict=True)))
    return TraceDialect(columns, prefixes > 0, int(core[1]) if core else None, fingerprint)

"""Tell a per-interrupt log, and its dialect, from its first lines."""

import re
from collections import Counter
from dataclasses import dataclass

from loaders.formats.problems import FormatError
from models.runs import digest

KERNEL_PREFIX = re.compile(rb"^\[[^\]\n]*\] ?", re.MULTILINE)
SEPARATORS = re.compile(r"[\s,;]+")

_LEADING = ("index", "rx_desc", "rx_bytes", "tx_desc", "tx_bytes")
_COUNTERS = ("instructions", "cycles", "ref_cycles", "llc_miss")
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
    return SEPARATORS.split(line.strip(" \t\r\n,;").replace('"', ""))


def is_row(cells: list[str]) -> bool:
    return all(cell.isascii() and cell.isdigit() for cell in cells)


def header_names(cells: list[str]) -> tuple[str, ...] | None:
    names = tuple(_LONG_NAME.get(cell.lower(), cell.lower()) for cell in cells)
    return names if "timestamp" in names and "rx_bytes" in names else None


def sniff_trace(head: str) -> TraceDialect | None:
    stripped, prefixes = KERNEL_PREFIX.subn(b"", head.encode())
    text = stripped.decode()
    lines = [cells_of(line) for line in text.splitlines() if line.strip()][:2000]
    rows = [cells for cells in lines if len(cells) >= 10 and is_row(cells)]
    header = next(filter(None, map(header_names, lines[:200])), None)
    if not rows:
        if header:
            raise FormatError("a per-interrupt log with no rows of whole numbers")
        return None
    width = Counter(map(len, rows)).most_common(1)[0][0]
    if not header and not prefixes and len(rows) * 2 < len(lines) - 2:
        return None
    if width not in _SLEEP_BY_WIDTH:
        if header or len(rows) > 1:
            raise FormatError(f"rows of {width} numbers; a per-interrupt log has 14, 16 or 17")
        return None
    columns: tuple[str, ...] = (
        *_LEADING,
        *_COUNTERS,
        *_SLEEP_BY_WIDTH[width],
        "joules",
        "timestamp",
    )
    if header:
        if sorted(header) != sorted(columns):
            raise FormatError(f"its header does not name the {width} columns of a known log")
        columns = header
    first = next(cells for cells in rows if len(cells) == width)
    core = re.search(r"\bCore=([0-9]{1,4})\b", text)
    fingerprint = digest(dict(zip(columns, first, strict=True)))
    return TraceDialect(columns, prefixes > 0, int(core[1]) if core else None, fingerprint)

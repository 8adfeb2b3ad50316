"""Per-interrupt logs: tell their dialect, and stream one core's rows in time order."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import reduce
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.csv as csv

from jouletrace.loaders.formats.logs.digits import digit_columns
from jouletrace.loaders.formats.problems import FormatError, Problems, quoted
from jouletrace.loaders.formats.text import line_chunks
from jouletrace.loaders.locations import Location
from jouletrace.loaders.settings import DEFAULTS, Settings
from jouletrace.models.arrays import Array, Columns
from jouletrace.models.metrics import CPU_COUNTERS
from jouletrace.models.runs import digest
from jouletrace.models.trace.series import concatenate, length, select

# The study's driver stops here without a word.
DRIVER_ROW_LIMIT = 1_000_000

_INT64_MAX = 2**63 - 1
# A hostile or corrupt amount must not overflow the sums.
_MAX_AMOUNT = 2**40
# Below this size, a chunk with a bad line is read line by line and not halved again.
_SMALL_CHUNK_BYTES = 4096

_EARLIER_RESTART = "the log restarts here at an earlier time, and what follows is left out"

_KERNEL_PREFIX = re.compile(rb"^\[[^\]\n]*\] ?", re.MULTILINE)
_SEPARATORS = re.compile(r"[\s,;]+")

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
    first_tick: int


def _cells_of(line: str) -> list[str]:
    # Most lines are clean rows, and the pattern is slow over them.
    if _is_row(cells := line.split(" ")):
        return cells
    return _SEPARATORS.split(line.strip(" \t\r\n,;").replace('"', ""))


def _is_row(cells: list[str]) -> bool:
    digits = "".join(cells)
    return all(cells) and digits.isascii() and digits.isdigit()


def _header_names(cells: list[str]) -> tuple[str, ...] | None:
    names = tuple(_LONG_NAME.get(cell.lower(), cell.lower()) for cell in cells)
    return names if "timestamp" in names and "rx_bytes" in names else None


def _first_lines(text: str) -> tuple[int, list[list[str]], tuple[str, ...] | None]:
    """Give how many lines were looked at, the rows among them, and the header."""
    lines, rows, header = 0, [], None
    for cells in map(_cells_of, islice(filter(str.strip, text.splitlines()), 2000)):
        lines += 1
        if len(cells) >= 10 and _is_row(cells):
            rows.append(cells)
        elif lines <= 200:
            header = header or _header_names(cells)
        # One process looks at every file of an import, so it stops once the width is plain.
        if len(rows) == 200:
            break
    return lines, rows, header


def sniff_trace(head: str) -> TraceDialect | None:
    data = head.encode()
    stripped, prefixes = _KERNEL_PREFIX.subn(b"", data) if "[" in head else (data, 0)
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
    row = dict(zip(columns, first, strict=True))
    first_tick = int(row["timestamp"][:19])
    return TraceDialect(
        columns, prefixes > 0, int(core[1]) if core else None, digest(row), first_tick
    )


class CoreLog:
    """One core's log. A bad row is reported, and costs only itself."""

    def __init__(
        self,
        path: Location,
        dialect: TraceDialect,
        problems: Problems,
        settings: Settings = DEFAULTS,
    ) -> None:
        self.path, self._settings = path, settings
        self._dialect = dialect
        self._problems = problems
        self._rejected = self._skipped_indices = 0
        self._last_index: int | None = None
        self._last_tick = 0
        self._next_line = 1
        self._started = False
        # The newest row waits: only its successor can show that its timestamp is a spike.
        self._newest: Columns = {}
        self.cut_off = False
        self._read_options = csv.ReadOptions(
            column_names=dialect.columns, use_threads=False, block_size=1 << 26
        )
        self._parse_options = csv.ParseOptions(
            delimiter=" ", quote_char=False, ignore_empty_lines=False
        )
        self._convert_options = csv.ConvertOptions(
            column_types=dict.fromkeys(dialect.columns, pa.int64()), null_values=[]
        )

    @property
    def lost_events(self) -> int:
        """Rows that the index column skips, which is mostly the rejected ones over again."""
        return max(self._skipped_indices, self._rejected)

    @property
    def hit_driver_limit(self) -> bool:
        return self._last_index == DRIVER_ROW_LIMIT - 1

    def batches(self, chunk_bytes: int) -> Iterator[Columns]:
        """Yield the believable rows.

        Each step is a `map`. A loop would hold its last chunk, for each of a run's many logs.
        """
        try:
            chunks = line_chunks(self.path, chunk_bytes, self._settings)
            yield from filter(length, map(self._read_chunk, chunks))
        except (FormatError, OSError) as error:
            self._problems.add(self.path, self._next_line, str(error))
            self.cut_off = True
        if self._newest:
            end = self._newest | {"timestamp": np.array([_INT64_MAX])}
            yield from filter(length, [self._accept(concatenate([self._newest, end]))])

    def _read_chunk(self, chunk: bytes) -> Columns:
        if self._dialect.is_kernel_log:
            chunk = _KERNEL_PREFIX.sub(b"", chunk)
        if not (rows := concatenate([self._newest, self._parse(chunk)])):
            return {}
        self._newest = {name: values[-1:].copy() for name, values in rows.items()}
        return self._accept(rows)

    def _parse(self, chunk: bytes) -> Columns:
        """Halving finds the lines that are not plain rows, at little cost."""
        columns = digit_columns(chunk, len(self._dialect.columns)) or self._other_numbers(chunk)
        if not columns:
            middle = chunk.find(b"\n", len(chunk) // 2, -1) + 1
            if len(chunk) < _SMALL_CHUNK_BYTES or not middle:
                return self._parse_line_by_line(chunk)
            return concatenate([self._parse(chunk[:middle]), self._parse(chunk[middle:])])
        rows = dict(zip(self._dialect.columns, columns, strict=True))
        rows["line"] = np.arange(self._next_line, self._next_line + length(rows))
        self._next_line += length(rows)
        self._started = True
        return rows

    def _other_numbers(self, chunk: bytes) -> list[Array] | None:
        """Arrow is slower, but also reads signs, and numbers of 19 digits."""
        try:
            table = csv.read_csv(
                pa.py_buffer(chunk), self._read_options, self._parse_options, self._convert_options
            )
        except pa.ArrowInvalid:
            return None
        return [column.to_numpy() for column in table.columns]

    def _parse_line_by_line(self, chunk: bytes) -> Columns:
        width, good = len(self._dialect.columns), []
        for line, text in enumerate(
            chunk.decode(errors="replace").removesuffix("\n").split("\n"), self._next_line
        ):
            self._next_line = line + 1
            cells = _cells_of(text)
            if len(cells) == width and _is_row(cells):
                if all(len(cell) < 20 and int(cell) <= _INT64_MAX for cell in cells):
                    good.append([*map(int, cells), line])
                    self._started = True
                else:
                    self._reject(line, "holds a number too large for a counter")
            elif cells == [""] or _header_names(cells):
                continue
            elif len(cells) > width // 2 and cells[0].isdigit():
                self._reject(line, f"is not {width} whole numbers: {quoted(text)}")
            elif self._started:  # What comes before the first row is a header of some kind.
                self._rejected += cells[0].isdigit()
                self._problems.add(self.path, line, f"is not a row of the log: {quoted(text)}")
        matrix = np.array(good, dtype=np.int64).reshape(-1, width + 1)
        return dict(zip((*self._dialect.columns, "line"), matrix.T, strict=True))

    def _accept(self, rows: Columns) -> Columns:
        """The believable rows among all but the last, which is only looked at."""
        following = rows["timestamp"][1:]
        rows = select(rows, slice(-1))
        if not len(following):
            return {}
        ticks = rows["timestamp"]
        combined = reduce(np.bitwise_or, (rows[name] for name in AMOUNTS))
        bad = (combined.view(np.uint64) >= _MAX_AMOUNT) | (rows["joules"] < 0)
        for line in rows["line"][bad].tolist():
            self._reject(line, "holds a negative or impossibly large amount")
        if ticks[0] < max(self._last_tick, 1) or (following < ticks).any():
            previous = np.concatenate([[self._last_tick], ticks[:-1]])
            # Where a step goes back, blame the row before it if the order holds without that row.
            spike = (ticks > following) & (
                following >= np.maximum(previous, max(self._last_tick, 1))
            )
            high = np.maximum.accumulate(np.where(spike | bad, 0, ticks))
            disordered = ~bad & (spike | (ticks < np.maximum(high, max(self._last_tick, 1))))
            for line, index in zip(
                rows["line"][disordered], rows["index"][disordered], strict=True
            ):
                self._reject(
                    int(line), "its timestamp is out of order" if index else _EARLIER_RESTART
                )
            bad |= disordered
        if bad.any():
            rows = select(rows, ~bad)
        if length(rows):
            self._count(rows)
        return rows

    def _count(self, rows: Columns) -> None:
        index = rows["index"]
        previous = self._last_index
        if previous is None:
            # Other logs may have been cut on purpose, but a dump starts late only by overflowing.
            previous = -1 if self._dialect.is_kernel_log else int(index[0]) - 1
        steps = index[1:] - index[:-1]
        self._skipped_indices += int((steps[steps > 1] - 1).sum())
        self._skipped_indices += max(int(index[0]) - previous - 1, 0)
        self._last_index, self._last_tick = int(index[-1]), int(rows["timestamp"][-1])

    def _reject(self, line: int, cause: str) -> None:
        self._rejected += 1
        self._problems.add(self.path, line, cause)

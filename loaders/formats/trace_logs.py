"""Stream one core's per-interrupt log as columns of integers, in time order."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.csv as csv

from jouletrace.loaders.formats.problems import FormatError, Problems, quoted
from jouletrace.loaders.formats.text import decode, line_chunks
from jouletrace.loaders.formats.trace_dialects import (
    AMOUNTS,
    KERNEL_PREFIX,
    TraceDialect,
    cells_of,
    header_names,
    is_row,
)
from jouletrace.loaders.locations import Location
from jouletrace.loaders.settings import DEFAULTS, Settings
from jouletrace.models.arrays import Columns
from jouletrace.models.trace.series import concatenate, length, select

# The study's driver stops here without a word.
DRIVER_ROW_LIMIT = 1_000_000

_INT64_MAX = 2**63 - 1
# A hostile or corrupt amount must not overflow the sums.
_MAX_AMOUNT = 2**40
# Below this size, a chunk with a bad line is read line by line and not halved again.
_SMALL_CHUNK_BYTES = 4096


class CoreLog:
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
        held: Columns = {}
        for rows in self._parsed(chunk_bytes):
            if not length(rows):
                continue
            # The newest row waits: only its successor can show that its timestamp is a spike.
            if held:
                pair = concatenate([held, select(rows, slice(1))])
                yield from self._accept(pair)
            yield from self._accept(rows)
            held = select(rows, slice(-1, None))
        if held:
            end = held | {"timestamp": np.array([_INT64_MAX])}
            yield from self._accept(concatenate([held, end]))

    def _parsed(self, chunk_bytes: int) -> Iterator[Columns]:
        try:
            for chunk in line_chunks(self.path, chunk_bytes, self._settings):
                if self._dialect.is_kernel_log:
                    chunk = KERNEL_PREFIX.sub(b"", chunk)
                yield self._parse(chunk)
        except (FormatError, OSError) as error:
            self._problems.add(self.path, self._next_line, str(error))
            self.cut_off = True

    def _parse(self, chunk: bytes) -> Columns:
        """Arrow reads clean text. Halving finds the lines that it refuses, at little cost."""
        try:
            table = csv.read_csv(
                pa.py_buffer(chunk), self._read_options, self._parse_options, self._convert_options
            )
        except pa.ArrowInvalid:
            middle = chunk.find(b"\n", len(chunk) // 2, -1) + 1
            if len(chunk) < _SMALL_CHUNK_BYTES or not middle:
                return self._parse_line_by_line(chunk)
            return concatenate([self._parse(chunk[:middle]), self._parse(chunk[middle:])])
        rows = {name: table[name].to_numpy() for name in self._dialect.columns}
        rows["line"] = np.arange(self._next_line, self._next_line + len(table))
        self._next_line += len(table)
        self._started = True
        return rows

    def _parse_line_by_line(self, chunk: bytes) -> Columns:
        width, good = len(self._dialect.columns), []
        for line, text in enumerate(decode(chunk).removesuffix("\n").split("\n"), self._next_line):
            self._next_line = line + 1
            cells = cells_of(text)
            if len(cells) == width and is_row(cells):
                if all(len(cell) < 20 and int(cell) <= _INT64_MAX for cell in cells):
                    good.append([*map(int, cells), line])
                    self._started = True
                else:
                    self._reject(line, "holds a number too large for a counter")
            elif cells == [""] or header_names(cells):
                continue
            elif len(cells) > width // 2 and cells[0].isdigit():
                self._reject(line, f"is not {width} whole numbers: {quoted(text)}")
            elif self._started:  # What comes before the first row is a header of some kind.
                self._rejected += cells[0].isdigit()
                self._problems.add(self.path, line, f"is not a row of the log: {quoted(text)}")
        matrix = np.array(good, dtype=np.int64).reshape(-1, width + 1)
        return dict(zip((*self._dialect.columns, "line"), matrix.T, strict=True))

    def _accept(self, rows: Columns) -> Iterator[Columns]:
        """The believable rows among all but the last, which is only looked at."""
        following = rows["timestamp"][1:]
        rows = select(rows, slice(-1))
        if not len(following):
            return
        ticks = rows["timestamp"]
        combined = np.bitwise_or.reduce([rows[name] for name in AMOUNTS])
        bad = (combined < 0) | (combined >= _MAX_AMOUNT) | (rows["joules"] < 0)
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
            for line in rows["line"][disordered].tolist():
                self._reject(line, "its timestamp is out of order")
            bad |= disordered
        if bad.any():
            rows = select(rows, ~bad)
        if length(rows):
            self._count(rows)
            yield rows

    def _count(self, rows: Columns) -> None:
        index = rows["index"]
        previous = self._last_index
        if previous is None:
            # Other logs may have been cut on purpose, but a dump starts late only by overflowing.
            previous = -1 if self._dialect.is_kernel_log else int(index[0]) - 1
        self._skipped_indices += int(np.maximum(np.diff(index, prepend=previous) - 1, 0).sum())
        self._last_index, self._last_tick = int(index[-1]), int(rows["timestamp"][-1])

    def _reject(self, line: int, cause: str) -> None:
        self._rejected += 1
        self._problems.add(self.path, line, cause)

"""Write one series' rollups, a group of blocks at a time.

At fine levels a cell never spans blocks, so any set of whole blocks can be answered from them. At
levels wider than a block that would leave a cell per block and lane, and the view of a whole run
would slow down as the run grew. There, cells span their group and bear its first block's number.
"""

from bisect import bisect_left
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq

from jouletrace.loaders.traces.files import Layout, open_writer, rollup_file, to_table
from jouletrace.models.arrays import Array, Columns
from jouletrace.models.trace.cells import WIDTHS_NS, merge, rows_to_cells, widen
from jouletrace.models.trace.series import Series, concatenate, length, run_starts

NO_ROLLUP = np.iinfo(np.int64).max

_LEVELS_NS = tuple(width for width in WIDTHS_NS if 10**3 <= width <= 10**12)
_DECADES_NS = _LEVELS_NS[::3]


class RollupWriter:
    def __init__(self, folder: Path, series: Series, layout: Layout) -> None:
        self._folder = folder
        self._series = series
        self._layout = layout
        self._group: dict[int, Columns] = {}
        # Per group: its first block, its finest level, and its coarsest with cells per block.
        self._groups: list[tuple[int, int, int]] = []
        self._pending: dict[int, list[Columns]] = {}
        self._writers: dict[int, pq.ParquetWriter] = {}

    def add(self, block: int, rows: Columns) -> None:
        if len(self._group) == self._layout.group_blocks:
            self._roll_up_group()
        self._group[block] = rows

    def finish(self, span_ns: int) -> list[int]:
        """Returns the levels written."""
        if self._groups or len(self._group) > self._layout.most_blocks_without_rollups:
            self._roll_up_group()
        coarsest_ns = max([span_ns // self._layout.fewest_buckets, *self._writers])
        for level in [level for level in self._pending if level <= coarsest_ns]:
            self._flush(level)
        self.close()
        return sorted(self._writers)

    def close(self) -> None:
        for writer in self._writers.values():
            writer.close()

    def coverage(self, blocks: Array) -> Columns:
        """What the index says of these blocks, once all are written."""
        groups = np.array(self._groups or [(0, NO_ROLLUP, NO_ROLLUP)])
        own = groups[np.searchsorted(groups[:, 0], blocks, side="right") - 1]
        return {"group": own[:, 0], "finest_level_ns": own[:, 1], "block_level_ns": own[:, 2]}

    def _roll_up_group(self) -> None:
        first, finest = next(iter(self._group)), self._finest_level()
        spans_ns = [np.ptp(rows["t_ns"]) for rows in self._group.values()]
        # A power of ten, since that divides every wider level.
        decades = [level for level in _DECADES_NS if level >= finest] or [NO_ROLLUP]
        by_block = max([decades[0], *(level for level in decades if level <= np.median(spans_ns))])
        made: dict[int, Columns] = {}
        for level in (level for level in _LEVELS_NS if level >= finest):
            source = next((made[finer] for finer in reversed(made) if level % finer == 0), None)
            if source is None:
                cells = self._from_rows(level)
            elif level <= by_block:
                cells = widen(source, level, ("block", "lane"))
            else:
                cells = merge([{n: v for n, v in source.items() if n != "block"}], level)
                cells = {"block": np.full(length(cells), first)} | cells
            made[level] = cells
            self._pending.setdefault(level, []).append(cells)
            if sum(map(length, self._pending[level])) >= self._layout.cells_per_row_group / 2:
                self._flush(level)
        self._groups.append((first, finest, by_block))
        self._group = {}

    def _from_rows(self, level: int) -> Columns:
        parts = {b: rows_to_cells(self._series, rows, level) for b, rows in self._group.items()}
        blocks = np.repeat(list(parts), [length(cells) for cells in parts.values()])
        return {"block": blocks} | concatenate(list(parts.values()))

    def _finest_level(self) -> int:
        """It follows the group's density, so a burst in a quiet run gets fine levels too."""
        # A quarter of the blocks shows the density well enough.
        blocks = list(self._group.values())[::4]
        most_cells = sum(map(length, blocks)) / self._layout.min_rows_per_cell[self._series]

        def is_worthwhile(level: int) -> bool:
            keys = ((rows[self._series.lane], rows["t_ns"] // level) for rows in blocks)
            return sum(len(run_starts(*key)) for key in keys) <= most_cells

        found = bisect_left(_LEVELS_NS, True, key=is_worthwhile)
        return _LEVELS_NS[found] if found < len(_LEVELS_NS) else NO_ROLLUP

    def _flush(self, level: int) -> None:
        table = to_table(concatenate(self._pending.pop(level)))
        if level not in self._writers:
            path = self._folder / rollup_file(self._series, level)
            # Sums hardly compress, and zstd would take a third of the time to read them.
            self._writers[level] = open_writer(path, table.schema, [], ["block"], "snappy")
        row_groups = -(-len(table) // self._layout.cells_per_row_group)
        self._writers[level].write_table(table, -(-len(table) // row_groups))

"""Write one series' rollups, block by block."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from loaders.store.trace_files import open_writer, rollup_file, to_arrow
from models.trace.cells import LEVELS_NS, rows_to_cells, widen
from models.trace.series import Columns, Series, concatenate, length, run_starts

NO_ROLLUP = np.iinfo(np.int64).max

# A level that saves less than this takes more space than it spares reading.
_MIN_ROWS_PER_CELL = 8
_CELLS_PER_ROW_GROUP = 8192
# With no more blocks than this, reading them all is as quick as reading rollups.
_MOST_BLOCKS_WITHOUT = 2


class RollupWriter:
    """Cells never span blocks, so any set of whole blocks can be answered from rollups alone."""

    def __init__(self, folder: Path, series: Series) -> None:
        self._folder = folder
        self._series = series
        self._blocks = 0
        self._pending: dict[int, list[Columns]] = {}
        self._pending_cells: dict[int, int] = {}
        self._writers: dict[int, pq.ParquetWriter] = {}

    def add(self, block: int, rows: Columns) -> int:
        """Roll up a block. Returns the finest level kept, which follows the block's density."""
        self._blocks += 1
        finest = self._finest_level(rows)
        cells: Columns = {}
        for level in (level for level in LEVELS_NS if level >= finest):
            cells = widen(cells, level) if cells else rows_to_cells(self._series, rows, level)
            labelled = {"block": np.full(length(cells), block)} | cells
            self._pending.setdefault(level, []).append(labelled)
            self._pending_cells[level] = self._pending_cells.get(level, 0) + length(cells)
            full = self._pending_cells[level] >= _CELLS_PER_ROW_GROUP
            if full and self._blocks > _MOST_BLOCKS_WITHOUT:
                self._flush(level)
        return finest

    def finish(self, span_ns: int) -> list[int]:
        """Returns the levels written."""
        if self._blocks > _MOST_BLOCKS_WITHOUT:
            for level in list(self._pending):
                if level <= span_ns or level in self._writers:
                    self._flush(level)
        self.close()
        return sorted(self._writers)

    def close(self) -> None:
        for writer in self._writers.values():
            writer.close()

    def _finest_level(self, rows: Columns) -> int:
        lanes, t_ns = rows[self._series.lane], rows["t_ns"]
        # Any stretch of a block shows its density, and spares a pass over all of it per level.
        typical_step_ns = float(np.median(np.abs(np.diff(t_ns[:512])))) if len(t_ns) > 1 else 0
        for level in LEVELS_NS:
            if level < typical_step_ns * 2:
                continue
            if len(run_starts(lanes, t_ns // level)) * _MIN_ROWS_PER_CELL <= len(t_ns):
                return level
        return int(NO_ROLLUP)

    def _flush(self, level: int) -> None:
        cells = concatenate(self._pending.pop(level))
        del self._pending_cells[level]
        table = pa.table({name: to_arrow(name, values) for name, values in cells.items()})
        if level not in self._writers:
            path = self._folder / rollup_file(self._series, level)
            path.parent.mkdir(exist_ok=True)
            self._writers[level] = open_writer(path, table.schema, [], ["block"])
        self._writers[level].write_table(table, len(table))

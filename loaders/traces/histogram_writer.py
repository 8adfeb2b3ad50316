"""Write running histograms of a trace's events.

Each block has a row per cpu seen so far, which counts every event up to the block's end. Any
stretch of blocks is then the difference of two rows, however long it is.
"""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from jouletrace.loaders.traces.files import HISTOGRAMS_FILE, Layout, open_writer
from jouletrace.models.arrays import Array, Columns
from jouletrace.models.trace.distributions import BIN_COUNT, HISTOGRAM_COLUMNS, histograms
from jouletrace.models.trace.series import concatenate


class HistogramWriter:
    def __init__(self, folder: Path, layout: Layout) -> None:
        self._path = folder / HISTOGRAMS_FILE
        self._layout = layout
        self._totals: dict[str, dict[int, Array]] = {}
        self._pending: list[Columns] = []
        self._blocks = 0
        self._writer: pq.ParquetWriter | None = None

    def add(self, block: int, rows: Columns, lanes: Array, sizes: Array) -> None:
        """Take in a block of events, in which each of `lanes` has `sizes` rows."""
        counts = {}
        for name in filter(rows.__contains__, HISTOGRAM_COLUMNS):
            totals = self._totals.setdefault(name, {})
            for lane, own in zip(lanes.tolist(), histograms(rows[name], sizes), strict=True):
                totals[lane] = totals.get(lane, 0) + own
            counts[name] = np.stack(list(totals.values()))
        seen = np.array(list(self._totals["gap_ns"]), dtype=np.int16)
        self._pending.append({"block": np.full(len(seen), block), "lane": seen} | counts)
        self._blocks += 1
        if len(self._pending) >= self._layout.group_blocks:
            self._flush()

    def finish(self) -> bool:
        """Whether there is a file."""
        self._flush()
        self.close()
        return self._writer is not None

    def close(self) -> None:
        if self._writer:
            self._writer.close()

    def _flush(self) -> None:
        if not self._pending or self._blocks <= self._layout.most_blocks_without_rollups:
            return
        rows, self._pending = concatenate(self._pending), []
        offsets = np.arange(len(rows["block"]) + 1, dtype=np.int32) * BIN_COUNT
        lists = {n: pa.ListArray.from_arrays(offsets, rows[n].ravel()) for n in self._totals}
        table = pa.table(rows | lists)
        self._writer = self._writer or open_writer(self._path, table.schema, [], ["block"])
        self._writer.write_table(table, len(table))

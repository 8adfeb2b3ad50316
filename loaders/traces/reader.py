"""Read a stored trace's index, blocks and rollups.

This goes through pyarrow, by row group number. DuckDB visits every row group's metadata on every
query, so its zooms slow down as a run grows; benchmarks/README.md has the measurement.
"""

import json
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from jouletrace.loaders.locations import Location
from jouletrace.loaders.s3.paths import S3Path
from jouletrace.loaders.store.catalog import Catalog
from jouletrace.loaders.store.store import DamagedFileError
from jouletrace.loaders.traces import files
from jouletrace.loaders.traces.checksums import Checksums
from jouletrace.models.arrays import Array, Columns
from jouletrace.models.errors import UserError
from jouletrace.models.trace.cells import rows_to_cells
from jouletrace.models.trace.distributions import BIN_COUNT, HISTOGRAM_COLUMNS
from jouletrace.models.trace.series import (
    ALL_SERIES,
    ENERGY,
    EVENTS,
    Series,
    gaps_ns,
    run_starts,
    select,
)

Lanes = Sequence[int] | None


class Trace:
    """Holds only metadata, which never changes, and no open file; threads may share it."""

    def __init__(self, folder: Location) -> None:
        self.folder = folder
        self._footers: dict[str, pq.FileMetaData] = {}
        self._block_ranges: dict[str, Array] = {}
        self._objects: dict[str, S3Path] = {}
        self._checksums = Checksums.if_kept(folder)
        with self.open(files.INDEX_FILE, self._checksums.content(files.INDEX_FILE)) as index:
            table = index.read(use_threads=False)
            description = json.loads(index.metadata.metadata[files.INDEX_METADATA_KEY])
            self.end_ns: int = description["end_ns"]
            self.measured = frozenset(description["measured"])
            self.levels_ns: dict[str, list[int]] = description["levels_ns"]
            self.has_histograms: bool = description["has_histograms"]
            # Per series, an entry per block and lane, in that order.
            self.index = {
                series: files.to_columns(
                    table.filter(pc.equal(table["series"], series.name)).drop_columns("series")
                )
                for series in ALL_SERIES
            }
        by_cpu = [self.index[series]["lane"] for series in ALL_SERIES if series.lane == "cpu"]
        self.cpus: tuple[int, ...] = tuple(np.unique(np.concatenate(by_cpu)).tolist())
        self.packages: tuple[int, ...] = tuple(np.unique(self.index[ENERGY]["lane"]).tolist())
        self._blocks = {series: _per_block(series, self.index[series]) for series in ALL_SERIES}
        self._amounts = {
            series: [name for name in series.amounts if name in self.measured or name == "gap_ns"]
            for series in ALL_SERIES
        }
        self._cell_columns = {s: _cell_columns(s, self._amounts[s]) for s in ALL_SERIES}

    def blocks(self, series: Series, lanes: Lanes) -> Columns:
        """A row for each block that holds any of the lanes, describing those lanes' rows only."""
        if lanes is None:
            return self._blocks[series]
        index = self.index[series]
        return _per_block(series, select(index, np.flatnonzero(np.isin(index["lane"], lanes))))

    def rows(
        self, series: Series, blocks: Sequence[int], from_ns: int, to_ns: int, lanes: Lanes = None
    ) -> Columns:
        """Some blocks' rows within a window, by block, lane and time. Events come with gaps."""
        index = self.index[series]
        bounds = np.searchsorted(index["block"], [(block, block + 1) for block in blocks])
        own = np.concatenate([np.arange(*pair) for pair in bounds])
        entries = {name: index[name][own] for name in ("lane", "rows", "previous_ns")}
        stored = [name for name in self._amounts[series] if name not in ("polls", "gap_ns")]
        stored += ["queue"] if series is EVENTS and "queue" in self.measured else []
        has_polls = "polls" in self._amounts[series]
        with self.open(files.DATA_FILE[series]) as data:
            names = ["t_ns", *stored, *(["kind"] if has_polls else [])]
            # Reading passes over a column that the file lacks; selecting does not.
            table = data.read_row_groups(blocks, names).select(names)
        rows = {name: table[name].to_numpy() for name in ("t_ns", *stored)}
        rows[series.lane] = np.repeat(entries["lane"], entries["rows"])
        if has_polls:
            rows["polls"] = pc.equal(table["kind"], "poll").to_numpy().astype(np.int64)
        if series is EVENTS:
            starts = np.cumsum(entries["rows"]) - entries["rows"]
            rows["gap_ns"] = gaps_ns(rows["t_ns"], starts, entries["previous_ns"])
        keep = (rows["t_ns"] >= from_ns) & (rows["t_ns"] < to_ns)
        if lanes is not None:
            keep &= np.repeat(np.isin(entries["lane"], lanes), entries["rows"])
        return rows if keep.all() else select(rows, np.flatnonzero(keep))

    def rollup(self, series: Series, level_ns: int, blocks: Array, lanes: Lanes) -> Columns:
        """The cells that bear these block numbers, given in ascending order."""
        name = files.rollup_file(series, level_ns)
        cells = files.to_columns(self._read(name, blocks, self._cell_columns[series]))
        cells = select(cells, slice(*np.searchsorted(cells["block"], [blocks[0], blocks[-1] + 1])))
        labels = cells.pop("block")
        keep = blocks[np.searchsorted(blocks, labels)] == labels
        if lanes is not None:
            keep &= np.isin(cells["lane"], lanes)
        return cells if keep.all() else select(cells, np.flatnonzero(keep))

    def histograms_through(self, block: int, lanes: Lanes) -> dict[str, Array]:
        """The histograms of all events from the trace's start to the end of a block."""
        names = [name for name in HISTOGRAM_COLUMNS if name in self.measured]
        table = self._read(files.HISTOGRAMS_FILE, np.array([block]), ["block", "lane", *names])
        keep = table["block"].to_numpy() == block
        if lanes is not None:
            keep &= np.isin(table["lane"].to_numpy(), lanes)
        return {
            name: pc.list_flatten(table[name]).to_numpy().reshape(-1, BIN_COUNT)[keep].sum(axis=0)
            for name in names
        }

    @contextmanager
    def open(self, name: str, content: bytes | None = None) -> Iterator[pq.ParquetFile]:
        """One of the trace's files. Whatever goes wrong while reading it names the file."""
        path = self.folder / name
        try:
            with self._source(name) if content is None else pa.BufferReader(content) as source:
                if name not in self._footers:
                    self._footers[name] = self._checksums.metadata(name, source)
                yield pq.ParquetFile(
                    source,
                    metadata=self._footers[name],
                    # Joins the reads of neighbouring columns, which in S3 are a request each.
                    pre_buffer=isinstance(path, S3Path),
                    page_checksum_verification=True,
                )
        except (OSError, pa.ArrowException, KeyError, TypeError, ValueError) as error:
            raise DamagedFileError(path, error) from error

    def _source(self, name: str) -> pa.NativeFile:
        path = self.folder / name
        if not isinstance(path, S3Path):
            return pa.OSFile(os.fsencode(path))
        if name not in self._objects:
            self._objects[name] = path.with_stat()
        return pa.PythonFile(self._objects[name].ranges(), "r")

    def _read(self, name: str, blocks: Array, columns: list[str]) -> pa.Table:
        """The row groups that hold any of the blocks, from a file whose first column is `block`."""
        with self.open(name) as file:
            if name not in self._block_ranges:
                groups = map(file.metadata.row_group, range(file.num_row_groups))
                statistics = [group.column(0).statistics for group in groups]
                self._block_ranges[name] = np.array([(s.min, s.max + 1) for s in statistics])
            low, high = np.searchsorted(blocks, self._block_ranges[name]).T
            wanted = np.flatnonzero(low < high).tolist()
            return file.read_row_groups(wanted, columns)


def _cell_columns(series: Series, amounts: list[str]) -> list[str]:
    """Those that rows give. One that only rollups had would read as not measured at the edges."""
    example = dict.fromkeys(("t_ns", series.lane, "interval_ns", *amounts), np.ones(1, np.int64))
    return ["block", *rows_to_cells(series, example, 1)]


def _per_block(series: Series, entries: Columns) -> Columns:
    starts = run_starts(entries["block"])
    shared = ("block", "group", "finest_level_ns", "block_level_ns")
    # A sample reaches back over its interval, so it can touch a window that ends before it.
    begins_ns = entries["previous_ns" if series.sampled else "first_ns"]
    return {name: entries[name][starts] for name in shared} | {
        "rows": np.add.reduceat(entries["rows"], starts),
        "begins_ns": np.minimum.reduceat(begins_ns, starts),
        "first_ns": np.minimum.reduceat(entries["first_ns"], starts),
        "last_ns": np.maximum.reduceat(entries["last_ns"], starts),
    }


@lru_cache(maxsize=16)
def trace_at(folder: Location) -> Trace:
    return Trace(folder)


def open_trace(catalog: Catalog, run_id: str) -> Trace:
    relative = catalog.run(run_id)["trace_path"]
    if not relative:
        raise UserError(f"Run {run_id} has only a summary: no trace was imported with it.")
    return trace_at(catalog.store.path(relative))

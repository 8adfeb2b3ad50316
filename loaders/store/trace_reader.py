"""Read a stored trace's index, blocks and rollups.

This goes through pyarrow, by row group number. DuckDB visits every row group's metadata on every
query, so its zooms slow down as a run grows; docs/performance.md has the measurement.
"""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from loaders.store import trace_files as files
from loaders.store.catalog import Catalog
from loaders.store.store import DamagedFileError
from models.errors import UserError
from models.trace.distributions import BIN_COUNT
from models.trace.series import (
    ALL_SERIES,
    EVENTS,
    Array,
    Columns,
    Series,
    gaps_ns,
    select,
)


class Trace:
    """Holds only metadata, which never changes, and no open file; threads may share it."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._footers: dict[str, pq.FileMetaData] = {}
        self._rollup_blocks: dict[str, Array] = {}
        with self._open(files.INDEX_FILE) as index:
            description = json.loads(index.metadata.metadata[files.INDEX_METADATA_KEY])
            table = index.read([n for n in index.schema_arrow.names if "histogram" not in n])
        self.end_ns: int = description["end_ns"]
        self.measured = frozenset(description["measured"])
        self.levels_ns: dict[str, list[int]] = description["levels_ns"]
        entries = files.to_columns(table.drop_columns("series")) | {"entry": np.arange(len(table))}
        # Per series, an entry per block and lane, in that order.
        self.index = {
            series: select(entries, pc.equal(table["series"], series.name).to_numpy())
            for series in ALL_SERIES
        }
        by_cpu = [self.index[series]["lane"] for series in ALL_SERIES if series.lane == "cpu"]
        self.cpus: tuple[int, ...] = tuple(np.unique(np.concatenate(by_cpu)).tolist())

    def rows(
        self,
        series: Series,
        block: int,
        from_ns: int = 0,
        to_ns: int | None = None,
        lanes: Sequence[int] | None = None,
    ) -> Columns:
        """A block's rows within a window, sorted by lane and time. Events come with their gaps."""
        index = self.index[series]
        entries = select(index, slice(*np.searchsorted(index["block"], [block, block + 1])))
        stored = [n for n in series.amounts if n in self.measured and n not in ("polls", "gap_ns")]
        has_polls = series is EVENTS and "polls" in self.measured
        with self._open(files.DATA_FILE[series]) as data:
            names = ["t_ns", *stored, *(["kind"] if has_polls else [])]
            table = data.read_row_group(block, names, use_threads=False)
        rows = files.to_columns(table.select(["t_ns", *stored]))
        rows[series.lane] = np.repeat(entries["lane"], entries["rows"])
        if has_polls:
            rows["polls"] = pc.equal(table["kind"], "poll").to_numpy().astype(np.int64)
        if series is EVENTS:
            starts = np.cumsum(entries["rows"]) - entries["rows"]
            rows["gap_ns"] = gaps_ns(rows["t_ns"], starts, entries["previous_ns"])
        keep = (rows["t_ns"] >= from_ns) & (
            rows["t_ns"] < (self.end_ns if to_ns is None else to_ns)
        )
        if lanes is not None:
            keep &= np.repeat(np.isin(entries["lane"], lanes), entries["rows"])
        return rows if keep.all() else select(rows, np.flatnonzero(keep))

    def rollup(
        self, series: Series, level_ns: int, blocks: Array, lanes: Sequence[int] | None
    ) -> Columns:
        """The cells of whole blocks, given in ascending order."""
        name = files.rollup_file(series, level_ns)
        with self._open(name) as rollup:
            if name not in self._rollup_blocks:
                groups = map(rollup.metadata.row_group, range(rollup.num_row_groups))
                self._rollup_blocks[name] = np.array([g.column(0).statistics.max for g in groups])
            wanted = np.unique(np.searchsorted(self._rollup_blocks[name], blocks)).tolist()
            cells = files.to_columns(rollup.read_row_groups(wanted, use_threads=False))
        keep = np.isin(cells.pop("block"), blocks)
        if lanes is not None:
            keep &= np.isin(cells["lane"], lanes)
        return cells if keep.all() else select(cells, np.flatnonzero(keep))

    def histogram(self, name: str, entries: Array) -> Array:
        """The sum of some index entries' histograms of one column."""
        counts = np.zeros(BIN_COUNT, dtype=np.int64)
        first = 0
        with self._open(files.INDEX_FILE) as index:
            for group in range(index.num_row_groups):
                size = index.metadata.row_group(group).num_rows
                own = entries[(entries >= first) & (entries < first + size)] - first
                if len(own):
                    lists = index.read_row_group(group, [f"{name}_histogram"])[0].take(own)
                    counts += pc.list_flatten(lists).to_numpy().reshape(-1, BIN_COUNT).sum(axis=0)
                first += size
        return counts

    @contextmanager
    def _open(self, name: str) -> Iterator[pq.ParquetFile]:
        path = self.folder / name
        try:
            with pq.ParquetFile(
                path, metadata=self._footers.get(name), page_checksum_verification=True
            ) as file:
                self._footers[name] = file.metadata
                yield file
        except (OSError, pa.ArrowException) as error:
            raise DamagedFileError(path, error) from error


@lru_cache(maxsize=16)
def trace_at(folder: Path) -> Trace:
    return Trace(folder)


def open_trace(catalog: Catalog, run_id: str) -> Trace:
    relative = catalog.run(run_id)["trace_path"]
    if not relative:
        raise UserError(f"Run {run_id} has only a summary: no trace was imported with it.")
    return trace_at(catalog.store.path(relative))

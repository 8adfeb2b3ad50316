"""Stream a trace into the store, in bounded memory."""

import json
from itertools import pairwise
from types import TracebackType
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from jouletrace.loaders.store.store import Store
from jouletrace.loaders.traces import files
from jouletrace.loaders.traces.checksums import write_checksums
from jouletrace.loaders.traces.histogram_writer import HistogramWriter
from jouletrace.loaders.traces.latencies import write_latencies
from jouletrace.loaders.traces.markers import MarkerWriter
from jouletrace.loaders.traces.new_trace import NewTrace
from jouletrace.loaders.traces.rollup_writer import RollupWriter
from jouletrace.models.arrays import Array, Columns
from jouletrace.models.runs import Run
from jouletrace.models.trace.distributions import HISTOGRAM_COLUMNS
from jouletrace.models.trace.series import (
    ALL_SERIES,
    EVENTS,
    Series,
    concatenate,
    gaps_ns,
    length,
    run_starts,
    select,
)
from jouletrace.models.trace.summary import TraceSummary


class TraceWriter:
    """Nothing shows until a committed run names the trace; leaving without `finish` erases it.

    Batches of events must advance in time: none may start before the one before it ended. Within a
    batch only each lane need be in order. A series keeps the columns of its first batch.
    """

    def __init__(self, store: Store, layout: files.Layout | None = None) -> None:
        self._new = NewTrace(store)
        self.trace_path, self._folder = self._new.trace_path, self._new.folder
        layout = layout or files.Layout()
        self._block_rows = layout.block_rows
        self._pending: dict[Series, list[Columns]] = {series: [] for series in ALL_SERIES}
        self._pending_rows = dict.fromkeys(ALL_SERIES, 0)
        self._rollups = {s: RollupWriter(self._folder, s, layout) for s in ALL_SERIES}
        self._histograms = HistogramWriter(self._folder, layout)
        self._markers = MarkerWriter(self._folder)
        self._writers: dict[str, pq.ParquetWriter] = {}
        self._row_groups: dict[str, int] = {}
        self._last_event_ns: dict[int, int] = {}
        self._index: dict[Series, list[Columns]] = {series: [] for series in ALL_SERIES}
        self._measured: set[str] = set()
        self._summary = TraceSummary()
        self._written_to_ns = dict.fromkeys(ALL_SERIES, -1)
        self._finished = False

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, kind: type | None, error: BaseException | None, stack: TracebackType | None
    ) -> None:
        if not self._finished:
            try:
                for writer in (*self._writers.values(), *self._rollups.values(), self._histograms):
                    writer.close()
                self._markers.close()
            finally:
                self._new.discard()

    def add(self, series: Series, *parts: Columns) -> None:
        """Take one batch. If each of its parts holds one lane, its rows need no sorting."""
        for rows in filter(length, parts):
            self._pending[series].append(files.with_stored_types(rows))
            self._pending_rows[series] += length(rows)
        if self._pending_rows[series] > self._block_rows[series]:
            self._write_blocks(series, final=False)

    def add_markers(self, rows: Columns) -> None:
        self._markers.add(rows)

    def add_latencies(self, rows: Columns) -> None:
        """All of them at once, in the order of arrival."""
        write_latencies(self._folder, rows)

    def describe(self, machine: dict[str, Any]) -> None:
        path = self._folder / files.MACHINE_FILE
        path.write_text(json.dumps(machine, indent=1) + "\n", encoding="utf-8")

    def summary(self) -> Run:
        """After `finish`: what the samples sum to, even if no event made a trace of them."""
        return self._summary.fields()

    def finish(self, window_ns: int | None = None) -> Run:
        """Close the files, and return the run fields that the trace gives; {} if it is empty."""
        for series in ALL_SERIES:
            self._write_blocks(series, final=True)
        if not self._summary.event_count:
            return {}
        for writer in self._writers.values():
            writer.close()
        self._markers.close()
        end_ns = max(*self._written_to_ns.values(), window_ns or 0) + 1
        self._write_index(
            {
                "end_ns": end_ns,
                "measured": sorted(self._measured),
                "levels_ns": {s.name: self._rollups[s].finish(end_ns) for s in ALL_SERIES},
                "has_histograms": self._histograms.finish(),
            }
        )
        write_checksums(self._folder)
        self._new.keep()
        self._finished = True
        run = self._summary.fields()
        return run | {
            # A single event has no span, which is not a time of zero.
            "time_s": window_ns / 1e9 if window_ns else run["trace_span_s"] or None,
            "has_trace": True,
            "trace_path": self.trace_path,
        }

    def _write_blocks(self, series: Series, final: bool) -> None:
        """Cut what is pending into blocks by time; rows of one instant stay together."""
        if not self._pending[series]:
            return
        parts, size = _by_lane(self._pending[series], series.lane), self._block_rows[series]
        times_ns = np.concatenate([part["t_ns"] for part in parts])
        times_ns.sort()
        cuts_ns = np.unique(times_ns[size::size])
        blocks: list[list[Columns]] = [[] for _ in range(len(cuts_ns) + 1)]
        for part in parts:
            bounds = [0, *np.searchsorted(part["t_ns"], cuts_ns).tolist(), length(part)]
            for block, (start, end) in zip(blocks, pairwise(bounds), strict=True):
                if start < end:
                    block.append(select(part, slice(start, end)))
        self._pending[series] = [] if final else blocks.pop()
        self._pending_rows[series] = sum(map(length, self._pending[series]))
        for block in filter(None, blocks):
            self._write_block(series, concatenate(block))

    def _write_block(self, series: Series, rows: Columns) -> None:
        t_ns = rows["t_ns"]
        starts = run_starts(rows[series.lane])
        sizes = np.diff(starts, append=len(t_ns))
        lanes, first_ns, last_ns = rows[series.lane][starts], t_ns[starts], t_ns[starts + sizes - 1]
        # Packages' samples reach the writer at their own pace, so only events' blocks are in order.
        earliest_ns = 0 if series.sampled else self._written_to_ns[series] + 1
        steps_back = np.flatnonzero(t_ns[1:] < t_ns[:-1]) + 1
        if first_ns.min() < earliest_ns or not set(steps_back.tolist()) <= set(starts.tolist()):
            raise ValueError(f"{series.name} near {first_ns.min()} ns are not in time order")
        self._written_to_ns[series] = max(self._written_to_ns[series], int(last_ns.max()))
        block = self._write_row_group(series, rows)
        entries = {"block": np.full(len(lanes), block), "lane": lanes.astype(np.int16)}
        entries |= {"rows": sizes, "first_ns": first_ns, "last_ns": last_ns}
        if series.sampled:
            entries["previous_ns"] = first_ns - rows["interval_ns"][starts]
        else:
            previous_ns = np.array([self._last_event_ns.get(n, np.nan) for n in lanes.tolist()])
            self._last_event_ns.update(zip(lanes.tolist(), last_ns.tolist(), strict=True))
            rows = rows | {"gap_ns": gaps_ns(t_ns, starts, previous_ns)}
            entries["previous_ns"] = previous_ns
            for name in filter(rows.__contains__, HISTOGRAM_COLUMNS):
                entries[f"{name}_max"] = np.fmax.reduceat(rows[name], starts)
            self._histograms.add(block, rows, lanes, sizes)
        optional = (*series.amounts, "queue")
        unseen = (name for name in optional if name in rows and name not in self._measured)
        self._measured.update([name for name in unseen if _has_values(name, rows[name])])
        self._index[series].append(entries)
        self._summary.add(series, rows)
        self._rollups[series].add(block, rows)

    def _write_row_group(self, series: Series, rows: Columns) -> int:
        arrays = {name: files.to_arrow(name, values) for name, values in rows.items()}
        if series is EVENTS:
            is_poll = rows.get("polls", np.zeros(length(rows), np.int8)).astype(np.int8)
            arrays["kind"] = pa.DictionaryArray.from_arrays(is_poll, list(files.EVENT_KINDS))
            stored = [name for name in files.EVENTS_SCHEMA.names if name in arrays]
            table = pa.table({name: arrays[name] for name in stored})
            # A dictionary would pack the amounts a tenth smaller, but take twice as long to write.
            dictionary = ["cpu", "kind", "queue"]
        else:
            schema = files.SAMPLES_SCHEMA
            columns = [arrays.get(f.name, pa.nulls(length(rows), f.type)) for f in schema]
            table = pa.table(columns, schema=schema)
            dictionary = ["cpu", "package", "energy_j"]
        name = files.DATA_FILE[series]
        if name not in self._writers:
            self._writers[name] = files.open_writer(
                self._folder / name, table.schema, dictionary, ["t_ns"]
            )
        self._writers[name].write_table(table, len(table))
        self._row_groups[name] = self._row_groups.get(name, -1) + 1
        return self._row_groups[name]

    def _write_index(self, description: dict[str, Any]) -> None:
        parts = []
        for series, blocks in self._index.items():
            if entries := concatenate(blocks):
                entries |= self._rollups[series].coverage(entries["block"])
                names = pa.repeat(series.name, length(entries))
                parts.append(files.to_table(entries).add_column(0, "series", names))
        index = pa.concat_tables(parts, promote_options="permissive")
        with pq.ParquetWriter(
            self._folder / files.INDEX_FILE,
            index.schema,
            compression="zstd",
            # A first zoom reads the whole index. Its times are all distinct, but share high bytes.
            use_dictionary=["series"],
            column_encoding=dict.fromkeys(index.schema.names[1:], "BYTE_STREAM_SPLIT"),
            write_statistics=False,
            write_page_checksum=True,
            store_schema=False,
        ) as writer:
            writer.write_table(index)
            writer.add_key_value_metadata({files.INDEX_METADATA_KEY: json.dumps(description)})


def _by_lane(parts: list[Columns], lane: str) -> list[Columns]:
    """Give parts of one lane each, sorted by lane, that all have the same columns."""
    if all(part.keys() == parts[0].keys() and not np.ptp(part[lane]) for part in parts):
        return sorted(parts, key=lambda part: int(part[lane][0]))
    rows = concatenate(parts)
    rows = select(rows, np.argsort(rows[lane], kind="stable"))
    bounds = [*run_starts(rows[lane]).tolist(), length(rows)]
    return [select(rows, slice(start, end)) for start, end in pairwise(bounds)]


def _has_values(name: str, values: Array) -> bool:
    return bool(values.any()) if name == "polls" else not np.isnan(values).all()

"""The names and encodings of a trace's files, shared by its writer and its reader."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from jouletrace.models.arrays import Array, Columns
from jouletrace.models.trace.series import COUNTERS, ENERGY, EVENTS, TRAFFIC, Series

INDEX_FILE = "index.parquet"
MACHINE_FILE = "machine.json"
HISTOGRAMS_FILE = "rollups/histograms.parquet"
INDEX_METADATA_KEY = b"jouletrace"
EVENT_KINDS = ("interrupt", "poll")

# Counters and energy share a file, in row groups of their own.
DATA_FILE = {EVENTS: "events.parquet", COUNTERS: "samples.parquet", ENERGY: "samples.parquet"}

# Every column that a table can have. A file may lack some, and those read as null.
EVENTS_SCHEMA = pa.schema(
    [
        ("t_ns", pa.int64()),
        ("cpu", pa.int16()),
        ("kind", pa.string()),
        ("queue", pa.int16()),
        *((name, pa.int64()) for name in TRAFFIC),
    ]
)
SAMPLES_SCHEMA = pa.schema(
    [
        ("t_ns", pa.int64()),
        ("cpu", pa.int16()),
        ("package", pa.int16()),
        *((name, pa.int64()) for name in COUNTERS.amounts),
        ("energy_j", pa.float64()),
    ]
)


@dataclass(frozen=True)
class Layout:
    """How a trace is cut up. Readers learn the outcome from the index, so this may be tuned."""

    # A zoom reads the blocks at its two edges whole, so their size sets its least cost.
    block_rows: Mapping[Series, int] = field(
        default_factory=lambda: {EVENTS: 32_768, COUNTERS: 4096, ENERGY: 2048}
    )
    # Blocks are rolled up this many at a time, as a group.
    group_blocks: int = 16
    # With no more blocks than this, reading them all is as quick as reading rollups.
    most_blocks_without_rollups: int = 3
    # A finer level takes more space than it spares reading. A sample costs more to reduce than an
    # event, and there are far fewer of them.
    min_rows_per_cell: Mapping[Series, int] = field(
        default_factory=lambda: {EVENTS: 32, COUNTERS: 8, ENERGY: 8}
    )
    cells_per_row_group: int = 4096
    # A level with fewer buckets than this in the whole trace is cheap to make from a finer one.
    fewest_buckets: int = 100


def rollup_file(series: Series, level_ns: int) -> str:
    return f"rollups/{series.name}-{level_ns}.parquet"


def is_fractional(name: str) -> bool:
    return name.startswith(("energy_j", "ipc")) or "_per_s" in name


def with_stored_types(rows: Columns) -> Columns:
    """Whatever widths a writer's numbers came in, every trace's files get the same types."""

    def convert(name: str, values: Array) -> Array:
        if values.dtype.kind == "f" or is_fractional(name):
            return values.astype(np.float64, copy=False)
        return values.astype(_whole_type(name), copy=False)

    return {name: convert(name, values) for name, values in rows.items()}


def _whole_type(name: str) -> type[np.integer]:
    return np.int16 if name in ("cpu", "package", "queue") else np.int64


def to_arrow(name: str, values: Array) -> pa.Array:
    """Counts are stored as integers, which pack far better, and NaN as null."""
    if values.dtype.kind != "f":
        return pa.array(values)
    missing = np.isnan(values)
    mask = missing if missing.any() else None
    if not is_fractional(name):
        values = (values if mask is None else np.where(mask, 0, values)).astype(_whole_type(name))
    return pa.array(values, mask=mask)


def to_table(columns: Columns) -> pa.Table:
    return pa.table({name: to_arrow(name, values) for name, values in columns.items()})


def to_columns(table: pa.Table) -> Columns:
    return {n: column.to_numpy() for n, column in zip(table.schema.names, table, strict=True)}


def open_writer(
    path: Path,
    schema: pa.Schema,
    dictionary: list[str],
    statistics: list[str],
    compression: str = "zstd",
) -> pq.ParquetWriter:
    """Integers outside `dictionary` are delta encoded. Statistics cost footer space per block."""
    delta = [f.name for f in schema if f.name not in dictionary and pa.types.is_integer(f.type)]
    path.parent.mkdir(exist_ok=True)
    return pq.ParquetWriter(
        path,
        schema,
        compression=compression,
        # A row group is always read whole, so more pages would only add headers to decode.
        max_rows_per_page=1 << 20,
        write_batch_size=1 << 15,
        use_dictionary=dictionary,
        column_encoding=dict.fromkeys(delta, "DELTA_BINARY_PACKED"),
        write_statistics=statistics,
        write_page_checksum=True,
        store_schema=False,
    )

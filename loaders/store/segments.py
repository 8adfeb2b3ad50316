"""The catalog's schema, and its Parquet segments: a row per run."""

import json
import zlib
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import lru_cache
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from jouletrace.loaders.s3.copies import forget_copy, local_copy
from jouletrace.loaders.store.store import DamagedFileError, Manifest, Store
from jouletrace.loaders.writing import unique_name
from jouletrace.models.arrays import Array
from jouletrace.models.labels import plain
from jouletrace.models.runs import RUN_FIELDS, TEXT_FIELDS, Run

# Bookkeeping that is stored with a run and never shown as part of it.
INTERNAL_FIELDS = ("trace_path", "log_identity", "source_folder", "reading", "corrections")

SCHEMA = pa.schema(
    (
        name,
        pa.bool_()
        if name == "has_trace"
        else pa.string()
        if name in TEXT_FIELDS or name in INTERNAL_FIELDS
        else pa.float64(),
    )
    for name in (*RUN_FIELDS, *INTERNAL_FIELDS)
)


def _as_text(values: Iterable[Any]) -> pa.Array:
    return pa.array([None if value is None else plain(value) for value in values], pa.string())


def runs_to_table(runs: Sequence[Run]) -> pa.Table:
    present = dict.fromkeys(chain.from_iterable(runs))
    return columns_to_table({name: [run.get(name) for run in runs] for name in present}, len(runs))


def columns_to_table(columns: Mapping[str, list[Any] | Array], count: int) -> pa.Table:
    """Give the schema's columns, then the users' own, which are numeric unless a value is text."""
    return _padded({name: _stored(name, values) for name, values in columns.items()}, count)


def _stored(name: str, values: list[Any] | Array) -> pa.Array:
    kind = SCHEMA.field(name).type if name in SCHEMA.names else None
    if isinstance(values, np.ndarray):
        if values.dtype.kind == "f":
            numbers = pa.array(values, from_pandas=True)
            return _as_text(numbers.to_pylist()) if kind == pa.string() else numbers
        values = values.tolist()
    types = set(map(type, values)) - {type(None)}
    if kind == pa.bool_():
        return pa.array(values, kind)
    if kind == pa.string() or any(issubclass(each, str) for each in types):
        return pa.array(values, pa.string()) if types <= {str} else _as_text(values)
    if not types <= {float}:
        values = [None if value is None else float(value) for value in values]
    return pa.array(values, pa.float64())


def _padded(columns: Mapping[str, pa.Array | pa.ChunkedArray], count: int) -> pa.Table:
    """Add the schema's other columns. Most are empty in most runs, so they share their memory."""
    nulls = {kind: pa.nulls(count, kind) for kind in set(SCHEMA.types)}
    return pa.table({field.name: nulls[field.type] for field in SCHEMA} | dict(columns))


def _with_all_fields(table: pa.Table) -> pa.Table:
    return _padded(dict(zip(table.column_names, table.columns, strict=True)), len(table))


def without_empty_columns(table: pa.Table) -> pa.Table:
    filled = [at for at, column in enumerate(table.columns) if column.null_count < len(table)]
    return table.select(filled)


def select_runs(table: pa.Table, which: Array | pa.Array | pa.ChunkedArray) -> pa.Table:
    """Take runs by position, or by a mask."""
    table, which = without_empty_columns(table), np.asarray(which)
    positions = np.flatnonzero(which) if which.dtype == bool else which
    if not np.array_equal(positions, np.arange(len(table))):
        table = table.take(positions)
    return _with_all_fields(table)


def join_tables(tables: Sequence[pa.Table]) -> pa.Table:
    """Put runs together. A user's column that is text in one table becomes text in all.

    It goes with its last value, and then no longer makes others of its name text.
    """
    tables = [without_empty_columns(table) for table in tables if len(table)]
    text = {field.name for table in tables for field in table.schema if field.type == pa.string()}
    unified = []
    for table in tables:
        for index, field in enumerate(table.schema):
            if field.name in text and field.type != pa.string():
                table = table.set_column(index, field.name, _as_text(table[index].to_pylist()))
        unified.append(table)
    return _with_all_fields(pa.concat_tables(unified or [pa.table({})], promote_options="default"))


def rows_of(table: pa.Table, column: str = "", among: Collection[str] = ()) -> list[Run]:
    """List a table's runs without their nulls: all, or those whose `column` is among these."""
    if column:
        table = select_runs(table, pc.is_in(table[column], pa.array(list(among), pa.string())))
    rows = without_empty_columns(table).to_pylist()
    return [{name: value for name, value in row.items() if value is not None} for row in rows]


def without_trace(run: Run) -> Run:
    """The run's summary alone. Its logs' stamp goes too, or an import would pass over them."""
    identity = run.get("log_identity")
    unstamped = json.dumps(json.loads(identity) | {"stamp": ""}) if identity else None
    return run | {"has_trace": False, "trace_path": None, "log_identity": unstamped}


def stored_runs(store: Store, manifest: Manifest, run_ids: Collection[str]) -> list[Run]:
    """Rows exactly as they are stored. A query gives a column one type across the segments."""
    tables = (read_segment(store, segment) for segment in manifest.segments if run_ids)
    return [run for table in tables for run in rows_of(table, "run_id", run_ids)]


def pack_segment(table: pa.Table, generation: int) -> tuple[str, bytes]:
    """A new segment's path and content."""
    # Sorted so that a page's filter skips the row groups of other campaigns and workloads.
    order = [(name, "ascending") for name in ("campaign", "workload")]
    sink = pa.BufferOutputStream()
    table = select_runs(table, pc.sort_indices(table, order))
    pq.write_table(table, sink, compression="zstd", row_group_size=8192)
    content = sink.getvalue().to_pybytes()
    name = f"{generation}_{unique_name()}-{zlib.crc32(content):08x}"
    return f"catalog/segment-{name}.parquet", content


def segment_file(store: Store, relative: str) -> Path:
    """A segment in S3 is fetched once: it never changes, and its checksum covers all of it."""
    path = store.path(relative)
    return path if isinstance(path, Path) else local_copy(path)


def check_segment(store: Store, relative: str) -> None:
    """Compare a segment with the CRC-32 in its name. DuckDB would read a flipped bit as data."""
    path = store.path(relative)
    try:
        found = (file := segment_file(store, relative)).stat()
        if not _is_intact(file, found.st_size, found.st_ctime_ns):
            if not isinstance(path, Path):
                forget_copy(path)  # The object may be restored.
            raise DamagedFileError(path, "it does not match its checksum.")
    except OSError as error:
        raise DamagedFileError(path, f"{error.strerror}.") from error


@lru_cache(maxsize=64)
def _is_intact(path: Path, size_bytes: int, changed_ns: int) -> bool:
    """The size and time are here so that a file that changes is read again."""
    return path.stem.endswith(f"-{zlib.crc32(path.read_bytes()):08x}")


def lacking_fields(paths: Sequence[Path]) -> list[pa.Field]:
    """Fields that joined the schema after all of these segments were written."""
    present = {name for path in paths for name in _column_names(path)}
    return [field for field in SCHEMA if field.name not in present]


@lru_cache(maxsize=64)
def _column_names(path: Path) -> list[str]:
    return list(pq.read_schema(path).names)


def read_segment(store: Store, relative: str, columns: list[str] | None = None) -> pa.Table:
    check_segment(store, relative)
    try:
        with pq.ParquetFile(segment_file(store, relative)) as segment:
            return segment.read(columns) if columns else _read_filled_columns(segment)
    except (OSError, pa.ArrowException) as error:
        raise DamagedFileError(store.path(relative), error) from error


def _read_filled_columns(segment: pq.ParquetFile) -> pa.Table:
    groups = list(map(segment.metadata.row_group, range(segment.num_row_groups)))

    def is_filled(at: int) -> bool:
        counted = ((group.column(at).statistics, group.num_rows) for group in groups)
        return any(not about or about.null_count != rows for about, rows in counted)

    names = [name for at, name in enumerate(segment.schema_arrow.names) if is_filled(at)]
    return _with_all_fields(segment.read(names))


def read_generation(
    store: Store, columns: list[str], damage: list[str] | None = None
) -> tuple[Manifest, dict[str, pa.Table], dict[str, DamagedFileError]]:
    """One generation: its readable segments and its damaged ones."""
    while True:
        manifest, tables, damaged = store.latest(damage), {}, {}
        for segment in manifest.segments:
            try:
                tables[segment] = read_segment(store, segment, columns)
            except DamagedFileError as error:
                damaged[segment] = error
        # A segment that another compaction swept away meanwhile is no damage.
        if not damaged or store.latest([]).generation == manifest.generation:
            return manifest, tables, damaged

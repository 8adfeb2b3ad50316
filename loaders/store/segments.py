"""The catalog's schema, and its Parquet segments: a row per run."""

import json
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import lru_cache
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from jouletrace.loaders.locations import file_crc32
from jouletrace.loaders.s3.copies import forget_copy, local_copy
from jouletrace.loaders.store.store import DamagedFileError, Manifest, Store
from jouletrace.models.arrays import Array, Mask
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
_TYPES = dict(zip(SCHEMA.names, SCHEMA.types, strict=True))


def is_own_column(name: str) -> bool:
    """Whether a stored column is one of the users' own."""
    return name not in _TYPES


def _as_text(values: Iterable[Any]) -> pa.Array:
    return pa.array([None if value is None else plain(value) for value in values], pa.string())


def runs_to_table(runs: Sequence[Run]) -> pa.Table:
    present = dict.fromkeys(chain.from_iterable(runs))
    return columns_to_table({name: [run.get(name) for run in runs] for name in present}, len(runs))


def columns_to_table(columns: Mapping[str, list[Any] | Array], count: int) -> pa.Table:
    """Give the schema's columns, then the users' own, which are numeric unless a value is text."""
    return _padded({name: _stored(name, values) for name, values in columns.items()}, count)


def _stored(name: str, values: list[Any] | Array) -> pa.Array:
    kind = _TYPES.get(name)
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
    nulls = {kind: pa.nulls(count, kind) for kind in set(_TYPES.values())}
    return pa.table({name: nulls[kind] for name, kind in _TYPES.items()} | dict(columns))


def _with_all_fields(table: pa.Table) -> pa.Table:
    return _padded(dict(zip(table.column_names, table.columns, strict=True)), len(table))


def without_empty_columns(table: pa.Table) -> pa.Table:
    filled = [at for at, column in enumerate(table.columns) if column.null_count < len(table)]
    return table.select(filled)


def select_runs(table: pa.Table, which: Array | pa.Array | pa.ChunkedArray) -> pa.Table:
    """Take runs by position, or by a mask."""
    which = np.asarray(which)
    positions = np.flatnonzero(which) if which.dtype == bool else which.astype(np.int64)
    if not len(positions):
        return _with_all_fields(without_empty_columns(table).slice(0, 0))
    # Arrow would join all of a column's chunks to take from one of them.
    first = positions.min()
    table = without_empty_columns(table.slice(first, positions.max() + 1 - first))
    if not np.array_equal(positions - first, np.arange(len(table))):
        table = table.take(positions - first)
    return _with_all_fields(table)


def merged_schema(schemas: Iterable[pa.Schema]) -> pa.Schema:
    """Every column of these. One that is text in any of them is text."""
    types: dict[str, pa.DataType] = {}
    for field in chain.from_iterable(schemas):
        if field.name not in types or field.type == pa.string():
            types[field.name] = field.type
    return pa.schema(types)


def conformed(table: pa.Table, schema: pa.Schema) -> pa.Table:
    """Give runs the columns of a merged schema. The empty ones share their memory."""
    nulls = {kind: pa.nulls(len(table), kind) for kind in set(schema.types)}
    filled = dict(zip(table.column_names, table.columns, strict=True))

    def column(name: str, kind: pa.DataType) -> pa.Array | pa.ChunkedArray:
        if name not in filled or filled[name].null_count == len(table):
            return nulls[kind]
        is_to_be_text = kind == pa.string() != filled[name].type
        return _as_text(filled[name].to_pylist()) if is_to_be_text else filled[name]

    return pa.table(list(map(column, schema.names, schema.types)), schema)


def join_tables(tables: Sequence[pa.Table]) -> pa.Table:
    """Put runs together. A user's column that is text in one table becomes text in all.

    It goes with its last value, and then no longer makes others of its name text.
    """
    tables = [without_empty_columns(table) for table in tables if len(table)]
    schema = merged_schema(table.schema for table in tables)
    joined = pa.concat_tables([conformed(table, schema) for table in tables] or [pa.table({})])
    return _with_all_fields(joined)


def rows_of(table: pa.Table, column: str = "", among: Collection[str] = ()) -> list[Run]:
    """List a table's runs without their nulls: all, or those whose `column` is among these."""
    if column:
        table = select_runs(table, pc.is_in(table[column], id_array(among)))
    rows = without_empty_columns(table).to_pylist()
    return [{name: value for name, value in row.items() if value is not None} for row in rows]


def without_trace(run: Run) -> Run:
    """The run's summary alone. Its logs' stamp goes too, or an import would pass over them."""
    identity = run.get("log_identity")
    unstamped = json.dumps(json.loads(identity) | {"stamp": ""}) if identity else None
    return run | {"has_trace": False, "trace_path": None, "log_identity": unstamped}


def stored_pieces(
    store: Store, manifest: Manifest, run_ids: Collection[str]
) -> Iterator[list[Run]]:
    """Rows exactly as they are stored. A query gives a column one type across the segments."""
    wanted = id_array(run_ids)
    for relative in manifest.segments if run_ids else ():
        segment = SegmentFile(store, relative)
        for group, which in segment.groups_with(segment.holds(wanted)):
            yield rows_of(segment.read(group, which))


def stored_runs(store: Store, manifest: Manifest, run_ids: Collection[str]) -> list[Run]:
    return list(chain.from_iterable(stored_pieces(store, manifest, run_ids)))


def id_array(run_ids: Iterable[str]) -> pa.Array:
    return pa.array(list(run_ids), pa.string())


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
    return path.stem.endswith(f"-{file_crc32(path)}")


class SegmentFile:
    """A segment that matches its checksum. Once open, it outlasts a compaction."""

    def __init__(self, store: Store, relative: str) -> None:
        check_segment(store, relative)
        self._path = store.path(relative)
        with self._reading():
            self._file = pq.ParquetFile(segment_file(store, relative), pre_buffer=False)
        self.names: list[str] = self._file.schema_arrow.names
        self.groups = range(self._file.num_row_groups)

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except (OSError, pa.ArrowException) as error:
            raise DamagedFileError(self._path, error) from error

    def columns(self, names: Sequence[str]) -> pa.Table:
        with self._reading():
            return self._file.read(names, use_threads=False)

    def holds(self, run_ids: pa.Array) -> Mask:
        """Mark the rows that have one of these ids."""
        if not len(run_ids):
            return np.zeros(self._file.metadata.num_rows, bool)
        return np.asarray(pc.is_in(self.columns(["run_id"])[0], run_ids))

    def groups_with(self, marked: Mask) -> Iterator[tuple[int, Mask]]:
        """Each row group that has a marked row, with its share of the marks."""
        for group in self.groups:
            own, marked = np.split(marked, [self._file.metadata.row_group(group).num_rows])
            if own.any():
                yield group, own

    def read(self, group: int, which: Mask | None = None, only: Collection[str] = ()) -> pa.Table:
        """A row group's runs. Columns that its footer shows to be empty are not read."""
        footer, wanted = self._file.metadata.row_group(group), {"run_id", *(only or self.names)}

        def is_filled(at: int) -> bool:
            about = footer.column(at).statistics
            return not about or about.null_count != footer.num_rows

        names = [name for at, name in enumerate(self.names) if name in wanted and is_filled(at)]
        with self._reading():
            table = self._file.read_row_group(group, names, use_threads=False)
        return _with_all_fields(table) if which is None else select_runs(table, which)


def read_segment(store: Store, relative: str, columns: list[str] | None = None) -> pa.Table:
    segment = SegmentFile(store, relative)
    if columns:
        return segment.columns(columns)
    runs = join_tables([segment.read(group) for group in segment.groups])
    own = set(filter(is_own_column, runs.column_names))
    return runs.select([*SCHEMA.names, *(name for name in segment.names if name in own)])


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

"""The catalog's schema, and its Parquet segments: a row per run."""

import json
import zlib
from collections.abc import Collection, Iterable, Sequence
from functools import lru_cache
from itertools import chain
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from jouletrace.loaders.s3.copies import forget_copy, local_copy
from jouletrace.loaders.store.store import DamagedFileError, Manifest, Store
from jouletrace.loaders.writing import unique_name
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
    """The schema's columns, then the users' own: numeric unless a value is text."""
    present = dict.fromkeys(chain.from_iterable(runs))
    columns = {}
    for name in dict.fromkeys([*SCHEMA.names, *present]):
        kind = SCHEMA.field(name).type if name in SCHEMA.names else None
        if name not in present:
            columns[name] = pa.nulls(len(runs), kind)
            continue
        values = [run.get(name) for run in runs]
        types = set(map(type, values)) - {type(None)}
        if types <= {str} and kind == pa.string():
            columns[name] = pa.array(values, kind)
        elif types <= {float} and kind in (None, pa.float64()):
            columns[name] = pa.array(values, pa.float64())
        elif kind == pa.bool_():
            columns[name] = pa.array(values, kind)
        elif kind == pa.string() or any(isinstance(value, str) for value in values):
            columns[name] = _as_text(values)
        else:
            numbers = [None if value is None else float(value) for value in values]
            columns[name] = pa.array(numbers, pa.float64())
    return pa.table(columns)


def join_tables(tables: Sequence[pa.Table]) -> pa.Table:
    """A user's column that is text in one table becomes text in all."""
    tables = [SCHEMA.empty_table(), *(_without_unused_columns(table) for table in tables)]
    text = {field.name for table in tables for field in table.schema if field.type == pa.string()}
    unified = []
    for table in tables:
        for index, field in enumerate(table.schema):
            if field.name in text and field.type != pa.string():
                table = table.set_column(index, field.name, _as_text(table[index].to_pylist()))
        unified.append(table)
    return pa.concat_tables(unified, promote_options="default")


def _without_unused_columns(table: pa.Table) -> pa.Table:
    """A user's column goes with its last value, and no longer makes others of its name text."""
    own = [name for name in table.column_names if name not in SCHEMA.names]
    return table.drop_columns([name for name in own if table[name].null_count == len(table)])


def rows_of(table: pa.Table, column: str = "", among: Collection[str] = ()) -> list[Run]:
    """A table's runs without their nulls: all, or those whose `column` is among these values."""
    if column:
        table = table.filter(pc.is_in(table[column], pa.array(list(among), pa.string())))
    filled = [name for name in table.column_names if table[name].null_count < len(table)]
    rows = table.select(filled).to_pylist()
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
    pq.write_table(table.sort_by(order), sink, compression="zstd", row_group_size=8192)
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
            return segment.read(columns)
    except (OSError, pa.ArrowException) as error:
        raise DamagedFileError(store.path(relative), error) from error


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

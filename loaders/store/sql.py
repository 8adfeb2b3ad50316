"""Ad hoc SQL over the views `runs`, `events` and `samples`."""

import os
import re
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import duckdb
import pandas as pd
import pyarrow as pa

from jouletrace.loaders.locations import Location
from jouletrace.loaders.progress import Say
from jouletrace.loaders.resources import from_cluster_extra
from jouletrace.loaders.s3.client import StorageError
from jouletrace.loaders.s3.paths import S3Path
from jouletrace.loaders.settings import Settings
from jouletrace.loaders.store.catalog import Catalog
from jouletrace.loaders.store.database import SQL_TYPES, connect, file_list, within_limits
from jouletrace.loaders.store.sql_guards import check_query, lock_down
from jouletrace.loaders.store.sql_pruning import TRACED_RUNS, runs_touched
from jouletrace.loaders.store.store import DamagedFileError, Store
from jouletrace.loaders.traces.checksums import check_file
from jouletrace.loaders.traces.files import DATA_FILE, EVENTS_SCHEMA, SAMPLES_SCHEMA
from jouletrace.loaders.traces.reader import Trace
from jouletrace.models.errors import UserError
from jouletrace.models.filters import Filters
from jouletrace.models.runs import KEY_FIELDS

_SCHEMAS = {"events": EVENTS_SCHEMA, "samples": SAMPLES_SCHEMA}
_CHECKED_AT_ONCE = 4
# A large server's other cores stay free for pages, and each thread's stack counts as memory.
_MOST_CONFINED_THREADS = 4
_CARRIED = ", ".join(("run_id", *KEY_FIELDS, "repeat", "status", "origin"))


@dataclass(frozen=True)
class Tables:
    """All that a query needs from the catalog. It can be sent to another process."""

    store: Store
    runs: pa.Table
    # The keys and the `trace_path` of each run that has a trace.
    traced: pa.Table

    @classmethod
    def of(cls, catalog: Catalog, filters: Filters) -> "Tables":
        condition, parameters = filters.sql(catalog.columns())
        traced = catalog.judged(
            f"SELECT {_CARRIED}, trace_path FROM runs WHERE has_trace AND {condition}",
            parameters,
            filters,
        )
        runs = pa.Table.from_pandas(catalog.runs(filters), preserve_index=False)
        return cls(catalog.store, runs, traced)

    def columns(self) -> dict[str, dict[str, str]]:
        """List the columns of each table, with their SQL types."""

        def types(schema: pa.Schema) -> dict[str, str]:
            return {field.name: SQL_TYPES.get(str(field.type), "VARCHAR") for field in schema}

        keys = types(self.traced.drop_columns("trace_path").schema)
        views = {view: keys | types(schema) for view, schema in _SCHEMAS.items()}
        return {"runs": types(self.runs.schema)} | views


def run_sql(catalog: Catalog, sql: str, filters: Filters, warn: Say) -> Iterator[pd.DataFrame]:
    """The result in pieces; at least one, so that an empty result still has its columns."""
    return query_tables(Tables.of(catalog, filters), sql, warn)


def query_tables(
    tables: Tables, sql: str, warn: Say, is_confined: bool = False
) -> Iterator[pd.DataFrame]:
    """A confined query must be one SELECT, and can open no file but the traces that it selects."""
    store, traced = tables.store, tables.traced
    try:
        # Pruning runs parts of the query. It has a database of its own, since one that is locked
        # down cannot be given the chosen files afterwards.
        with _database(tables, is_confined) as database:
            if is_confined:
                lock_down(database)
                check_query(database, sql)
            touched = runs_touched(database, sql)
        selected = {v: _files_of(store, v, traced, touched.get(v, set())) for v in _SCHEMAS}
        paths = [path for files in selected.values() for path in files.values()]
        _check_files([path for path in paths if isinstance(path, Path)], store.settings, warn)
        with _database(tables, is_confined) as database:
            _open_objects(database, [path for path in paths if isinstance(path, S3Path)])
            for view in _SCHEMAS:
                _create_view(database, view, traced, selected[view])
            if is_confined:
                lock_down(database, list(map(str, paths)))
            result = database.sql(sql)
            if result is None:
                raise UserError("The query returns no table.")
            reader = result.to_arrow_reader(65_536)
            yield _to_frame(reader.schema.empty_table())
            yield from map(_to_frame, reader)
    except RecursionError as error:
        raise UserError("The query is nested too deeply.") from error
    # Python refuses some values that DuckDB can make, such as a date in the year 50,000.
    except (duckdb.Error, pa.ArrowException, OSError, ValueError, OverflowError) as error:
        # DuckDB passes on a failure to read from S3 as the text of its Python stack.
        if failure := re.search(r"\n\w+Error: (Could not read s3:.*)", str(error)):
            raise StorageError(failure[1]) from error
        raise UserError(str(error)) from error


@contextmanager
def _database(tables: Tables, is_confined: bool) -> Iterator[duckdb.DuckDBPyConnection]:
    settings = tables.store.settings
    threads = min(_MOST_CONFINED_THREADS, os.cpu_count() or 1) if is_confined else None
    with connect(settings, threads) as connection, connection.cursor() as database:
        # Each file is read once, so its footer is not worth memory.
        database.execute("SET GLOBAL parquet_metadata_cache = false")
        database.execute("SET enable_external_file_cache = false")
        database.register("runs", tables.runs)
        database.register(TRACED_RUNS, tables.traced.drop_columns("trace_path"))
        with within_limits(database, settings):
            yield database


def _to_frame(batch: pa.Table | pa.RecordBatch) -> pd.DataFrame:
    # DuckDB's sums are 128-bit decimals. As Python numbers they keep every digit.
    def values(column: pa.Array) -> pd.Series:
        if pa.types.is_decimal(column.type):
            convert = float if column.type.scale else int
            numbers = [None if value is None else convert(value) for value in column.to_pylist()]
            return pd.Series(numbers, dtype=object)
        if pa.types.is_nested(column.type):
            return pd.Series(column.to_pylist(), dtype=object)
        return column.to_pandas(integer_object_nulls=True)

    names: list[str] = []
    for name in batch.schema.names:
        names.append(f"{name}_{len(names)}" if name in names else name)
    return pd.DataFrame(dict(zip(names, map(values, batch.columns), strict=True)))


def _has_rows(path: Location) -> bool:
    """A trace without counters or energy has no file of samples. A lost file is not that."""
    if path.is_file():
        return True
    index = Trace(path.parent).index
    if any(len(index[series]["block"]) for series, name in DATA_FILE.items() if name == path.name):
        raise DamagedFileError(path, "No such file or directory.")
    return False


def _files_of(
    store: Store, view: str, traced: pa.Table, run_ids: set[str] | None
) -> dict[int, Location]:
    """By the position of their run in `traced`."""
    listed = zip(traced["run_id"].to_pylist(), traced["trace_path"].to_pylist(), strict=True)
    paths = {
        position: store.path(relative) / f"{view}.parquet"
        for position, (run_id, relative) in enumerate(listed)
        if run_ids is None or run_id in run_ids
    }
    return {position: path for position, path in paths.items() if _has_rows(path)}


def _check_files(paths: list[Path], settings: Settings, warn: Say) -> None:
    """DuckDB ignores Parquet's checksums, and takes most flipped bits for data.

    There is a limit because a query with a LIMIT reads little of the terabytes that it selects.
    """
    size_mb = sum(path.stat().st_size for path in paths) / 2**20
    most = settings.limit("max_checked_mb")
    if size_mb > most.most:
        warn(most.refusal(f"The {size_mb:,.0f} MB of traces are not checked for damage") + ".")
        return
    with ThreadPoolExecutor(_CHECKED_AT_ONCE) as pool:
        list(pool.map(check_file, paths))


def _open_objects(database: duckdb.DuckDBPyConnection, objects: list[S3Path]) -> None:
    if objects:
        files = from_cluster_extra("jouletrace.loaders.s3.files", "sql over traces in S3")
        database.register_filesystem(files.ObjectFiles(objects))


def _create_view(
    database: duckdb.DuckDBPyConnection, view: str, traced: pa.Table, paths: dict[int, Location]
) -> None:
    owners = traced.take(pa.array(list(paths), pa.int64()))
    owners = owners.append_column("file_number", pa.array(range(len(owners)), pa.uint64()))
    database.register(f"{view}_owners_arrow", owners)
    database.execute(f"CREATE TABLE {view}_owners AS FROM {view}_owners_arrow")
    types = {field.name: SQL_TYPES[str(field.type)] for field in _SCHEMAS[view]}
    if paths:
        # A declared schema makes a column that a file lacks read as null.
        schema = ", ".join(
            f"'{name}': {{name: '{name}', type: '{kind}', default_value: NULL}}"
            for name, kind in types.items()
        )
        files = file_list([str(path) for path in paths.values()])
        rows = f"""SELECT file_index AS file_number, *
                   FROM read_parquet({files}, schema = MAP {{{schema}}},
                                     hive_partitioning = false)"""
    else:
        nulls = ", ".join(f"NULL::{kind} AS {name}" for name, kind in types.items())
        rows = f"SELECT 0::UBIGINT AS file_number, {nulls} WHERE false"
    database.execute(
        f"""CREATE VIEW {view} AS SELECT {_CARRIED}, {", ".join(types)}
            FROM ({rows}) JOIN {view}_owners USING (file_number)"""
    )

"""Ad hoc SQL over the views `runs`, `events` and `samples`."""

import os
import re
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, islice
from pathlib import Path
from tempfile import TemporaryDirectory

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
from jouletrace.loaders.store.database import (
    SQL_TYPES,
    MemoryLimitError,
    connect,
    file_list,
    within_limits,
)
from jouletrace.loaders.store.listing import Listing, View
from jouletrace.loaders.store.sql_frames import frames_of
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
# From here on, whole rows take too much memory to sort or join without a disk.
_MANY_RUNS = 100_000
_CARRIED = ", ".join(("run_id", *KEY_FIELDS, "repeat", "status", "origin"))

Opener = Callable[[], duckdb.DuckDBPyConnection]


@dataclass(frozen=True)
class Tables:
    """A copy of all that a confined query needs, so that it has no way to the catalog's files."""

    store: Store
    runs: pa.Table
    traced: pa.Table

    @classmethod
    def of(cls, catalog: Catalog, filters: Filters) -> "Tables":
        runs = pa.Table.from_pandas(catalog.runs(filters), preserve_index=False)
        return cls(catalog.store, runs, _traced(Listing.of(catalog, filters)))

    def columns(self) -> dict[str, dict[str, str]]:
        """List the columns of each table, with their SQL types."""

        def types(schema: pa.Schema) -> dict[str, str]:
            return {field.name: SQL_TYPES.get(str(field.type), "VARCHAR") for field in schema}

        keys = types(self.traced.drop_columns("trace_path").schema)
        views = {view: keys | types(schema) for view, schema in _SCHEMAS.items()}
        return {"runs": types(self.runs.schema)} | views


def _traced(runs: Listing) -> pa.Table:
    """The keys and the `trace_path` of each run that has a trace."""
    return runs.select(f"{_CARRIED}, trace_path", "WHERE has_trace")


def run_sql(catalog: Catalog, sql: str, filters: Filters, warn: Say) -> Iterator[pd.DataFrame]:
    """The result in pieces; at least one, so that an empty result still has its columns.

    Once this returns, the query needs only a connection of its own.
    """
    runs = Listing.of(catalog, filters)
    answer = partial(_answer, catalog.store, runs.view(), _traced(runs), sql, warn)
    if len(catalog) < _MANY_RUNS or re.search(rf"(?i)\b({'|'.join(_SCHEMAS)})\b", sql):
        return answer(partial(connect, catalog.settings))
    return _spilling(answer, catalog.settings)


def _spilling(
    answer: Callable[[Opener], Iterator[pd.DataFrame]], settings: Settings
) -> Iterator[pd.DataFrame]:
    with TemporaryDirectory(prefix="jouletrace-") as folder:
        frames = answer(partial(_connect_to_spill, settings, folder))
        try:
            first = list(islice(frames, 2))
        except MemoryLimitError:
            # Some queries cannot spill. They fail before their first row, and get the whole limit.
            first, frames = [], answer(partial(connect, settings))
        yield from chain(first, frames)


def _connect_to_spill(settings: Settings, folder: str) -> duckdb.DuckDBPyConnection:
    """DuckDB fills its limit before it spills, and each thread needs room of its own to merge."""
    connection = connect(replace(settings, memory_limit_mb=settings.memory_limit_mb // 3 + 1), 1)
    return connection.execute("SET temp_directory = ?", [folder])


def query_tables(tables: Tables, sql: str, warn: Say) -> Iterator[pd.DataFrame]:
    """A confined query must be one SELECT, and can open no file but the traces that it selects."""
    runs, threads = View("FROM runs_", {"runs_": tables.runs}), os.cpu_count() or 1
    opener = partial(connect, tables.store.settings, min(_MOST_CONFINED_THREADS, threads))
    return _answer(tables.store, runs, tables.traced, sql, warn, opener, is_confined=True)


def _answer(
    store: Store,
    runs: View,
    traced: pa.Table,
    sql: str,
    warn: Say,
    opener: Opener,
    is_confined: bool = False,
) -> Iterator[pd.DataFrame]:
    opened = partial(_database, opener, store.settings, runs, traced)
    try:
        # Pruning runs parts of the query. It has a database of its own, since one that is locked
        # down cannot be given the chosen files afterwards.
        with opened() as database:
            if is_confined:
                lock_down(database)
                check_query(database, sql)
            touched = runs_touched(database, sql)
        selected = {v: _files_of(store, v, traced, touched.get(v, set())) for v in _SCHEMAS}
        paths = [path for files in selected.values() for path in files.values()]
        _check_files([path for path in paths if isinstance(path, Path)], store.settings, warn)
        with opened() as database:
            _open_objects(database, [path for path in paths if isinstance(path, S3Path)])
            for view in _SCHEMAS:
                _create_view(database, view, traced, selected[view])
            if is_confined:
                lock_down(database, list(map(str, paths)))
            result = database.sql(sql)
            if result is None:
                raise UserError("The query returns no table.")
            yield from frames_of(result)
    except RecursionError as error:
        raise UserError("The query is nested too deeply.") from error
    # Python refuses some values that DuckDB can make, such as a date in the year 50,000.
    except (duckdb.Error, pa.ArrowException, OSError, ValueError, OverflowError) as error:
        # DuckDB passes on a failure to read from S3 as the text of its Python stack.
        if failure := re.search(r"\n\w+Error: (Could not read s3:.*)", str(error)):
            raise StorageError(failure[1]) from error
        raise UserError(str(error)) from error


@contextmanager
def _database(
    opener: Opener, settings: Settings, runs: View, traced: pa.Table
) -> Iterator[duckdb.DuckDBPyConnection]:
    with opener() as connection, connection.cursor() as database:
        # Each file is read once, so its footer is not worth memory.
        database.execute("SET GLOBAL parquet_metadata_cache = false")
        database.execute("SET enable_external_file_cache = false")
        for name, table in runs.tables.items():
            database.register(name, table)
        database.execute(f"CREATE TEMP VIEW runs AS {runs.sql}")
        database.register(TRACED_RUNS, traced.drop_columns("trace_path"))
        with within_limits(database, settings):
            yield database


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

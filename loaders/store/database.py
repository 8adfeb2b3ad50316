"""DuckDB connections. There is no database file: its lock would shut out the other workers."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager

import duckdb

from jouletrace.loaders.settings import limit, setting
from jouletrace.models.errors import UserError

# By the name of the Arrow type.
SQL_TYPES = {
    "bool": "BOOLEAN",
    "int16": "SMALLINT",
    "int64": "BIGINT",
    "double": "DOUBLE",
    "string": "VARCHAR",
}

_lock = threading.Lock()
_by_process: dict[int, duckdb.DuckDBPyConnection] = {}


def connect() -> duckdb.DuckDBPyConnection:
    connection = duckdb.connect(
        config={
            # The default is 80% of the machine's memory, for every worker.
            "memory_limit": f"{setting('memory_limit_mb')}MB",
            "autoinstall_known_extensions": False,
            "temp_directory": "",
        }
    )
    connection.execute("SET GLOBAL parquet_metadata_cache = true")
    # Where DuckDB takes the process for an interactive one, it draws this on standard output.
    connection.execute("SET enable_progress_bar = false")
    return connection


def cursor() -> duckdb.DuckDBPyConnection:
    """A cursor for one request, on a connection opened by this process: none survives a fork."""
    with _lock:
        if os.getpid() not in _by_process:
            _by_process[os.getpid()] = connect()
        return _by_process[os.getpid()].cursor()


def disconnect() -> None:
    """Call before forking: a child that inherits a connection crashes as it exits."""
    with _lock:
        if connection := _by_process.pop(os.getpid(), None):
            connection.close()


@contextmanager
def within_limits(database: duckdb.DuckDBPyConnection) -> Iterator[None]:
    """Stop a query that takes too long, and say which setting gives it more time or memory."""
    time_s, has_run_out = limit("max_query_s"), threading.Event()

    def interrupt() -> None:
        has_run_out.set()
        database.interrupt()

    timer = threading.Timer(time_s.most, interrupt)
    timer.daemon = True
    timer.start()
    try:
        yield
    except Exception as error:
        # Arrow's reader passes DuckDB's errors on as errors of its own.
        if has_run_out.is_set():
            raise UserError(time_s.refusal("The query took too long") + ".") from error
        if "Out of Memory" in str(error):
            memory = limit("memory_limit_mb")
            raise UserError(memory.refusal("The query needs more memory") + ".") from error
        raise
    finally:
        timer.cancel()


def identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def file_list(paths: list[str]) -> str:
    """A SQL list of exactly these files: DuckDB would expand wildcards in a folder's name."""
    escapes = str.maketrans({"'": "''", "*": "[*]", "?": "[?]", "[": "[[]"})
    return "[" + ", ".join(f"'{path.translate(escapes)}'" for path in paths) + "]"

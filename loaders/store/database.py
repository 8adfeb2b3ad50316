"""DuckDB connections. There is no database file: its lock would shut out the other workers."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager

import duckdb
import pyarrow as pa

from jouletrace.loaders.settings import Settings
from jouletrace.models.errors import UserError

# By the name of the Arrow type.
SQL_TYPES = {
    "bool": "BOOLEAN",
    "int16": "SMALLINT",
    "int64": "BIGINT",
    "double": "DOUBLE",
    "string": "VARCHAR",
}

# The most cells of one frame in a stream of rows.
FRAME_CELLS = 1_000_000

_lock = threading.Lock()
# By process and memory limit: the limit holds for a whole connection.
_connections: dict[tuple[int, int], duckdb.DuckDBPyConnection] = {}


class MemoryLimitError(UserError):
    """A query needed more memory than DuckDB was given."""


def connect(settings: Settings, threads: int | None = None) -> duckdb.DuckDBPyConnection:
    """Query it through a cursor: the connection itself may draw a progress bar among the rows."""
    connection = duckdb.connect(
        config={
            # The default is 80% of the machine's memory, for every worker.
            "memory_limit": f"{settings.memory_limit_mb}MB",
            "autoinstall_known_extensions": False,
            "temp_directory": "",
            **({"threads": threads} if threads else {}),
        }
    )
    connection.execute("SET GLOBAL parquet_metadata_cache = true")
    return connection


def cursor(settings: Settings) -> duckdb.DuckDBPyConnection:
    """A cursor for one request, on a connection opened by this process: none survives a fork."""
    key = os.getpid(), settings.memory_limit_mb
    with _lock:
        if key not in _connections:
            _connections[key] = connect(settings)
        return _connections[key].cursor()


def disconnect() -> None:
    """Free DuckDB's memory. Call it before forking, or the child crashes as it exits."""
    with _lock:
        for key in [key for key in _connections if key[0] == os.getpid()]:
            _connections.pop(key).close()


def release_memory() -> None:
    """Arrow's allocator and the system's each keep what they freed, which no other can use."""
    pa.default_memory_pool().release_unused()
    pa.system_memory_pool().release_unused()


@contextmanager
def within_limits(database: duckdb.DuckDBPyConnection, settings: Settings) -> Iterator[None]:
    """Stop a query that takes too long, and say which setting gives it more time or memory."""
    time_s, has_run_out = settings.limit("max_query_s"), threading.Event()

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
            memory = settings.limit("memory_limit_mb")
            raise MemoryLimitError(memory.refusal("The query needs more memory") + ".") from error
        raise
    finally:
        timer.cancel()


def without_wildcards(path: str) -> str:
    """A pattern for exactly this file: DuckDB would expand wildcards in a folder's name."""
    return path.translate(str.maketrans({"*": "[*]", "?": "[?]", "[": "[[]"}))


def literal(value: str | float) -> str:
    """A value as SQL, where it cannot be a parameter."""
    return "'" + value.replace("'", "''") + "'" if isinstance(value, str) else f"'{value}'::DOUBLE"


def file_list(paths: list[str]) -> str:
    """A SQL list of exactly these files."""
    return "[" + ", ".join(literal(without_wildcards(path)) for path in paths) + "]"

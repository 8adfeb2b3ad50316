"""DuckDB connections. There is no database file: its lock would shut out the other workers."""

import os
import threading

import duckdb

from loaders.settings import setting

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


def identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def file_list(paths: list[str]) -> str:
    """A SQL list of exactly these files: DuckDB would expand wildcards in a folder's name."""
    escapes = str.maketrans({"'": "''", "*": "[*]", "?": "[?]", "[": "[[]"})
    return "[" + ", ".join(f"'{path.translate(escapes)}'" for path in paths) + "]"

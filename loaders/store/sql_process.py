"""Run a visitor's query in a process of its own.

DuckDB's own limits miss work inside one function call, such as building a string of gigabytes. The
kernel's do not, and a process that is killed or crashes takes no server worker with it.
"""

import os
import pickle
import resource
import signal
import subprocess
import sys
from dataclasses import dataclass

import pandas as pd

from jouletrace.loaders.settings import Settings
from jouletrace.loaders.store.sql import Tables, query_tables
from jouletrace.models.errors import UserError

# Beside DuckDB's own limit: Python and its libraries, threads' stacks, and the rows on their way.
_OTHER_MEMORY_MB = 768
# DuckDB quotes values in its errors, and a query can make a value of any size.
_LONGEST_ERROR = 2000
_ONE_THREAD_EACH = {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"}
# These allocators reserve far less than they otherwise would, and the limit counts reservations.
_SMALL_RESERVES = {"ARROW_DEFAULT_MEMORY_POOL": "system", "MALLOC_ARENA_MAX": "2"}


@dataclass(frozen=True)
class QueryResult:
    rows: pd.DataFrame
    warnings: list[str]


def run_confined(tables: Tables, sql: str) -> QueryResult:
    """Answer one read-only SELECT, within the limits on time, memory and the size of an answer."""
    done = subprocess.run(
        # -P keeps the server's working folder out of the search for modules.
        [sys.executable, "-P", "-c", f"from {__name__} import main; main()"],
        input=pickle.dumps((tables, sql)),
        capture_output=True,
        env=os.environ | _ONE_THREAD_EACH | _SMALL_RESERVES,
    )
    if done.returncode == -signal.SIGALRM:
        too_long = tables.store.settings.limit("max_page_query_s").refusal(
            "The query took too long"
        )
        raise UserError(too_long + ".")
    if done.returncode < 0 or b"MemoryError" in done.stderr:
        raise _out_of_memory(
            tables.store.settings, "The query was stopped, most likely for its memory"
        )
    if done.returncode:
        raise RuntimeError(done.stderr.decode(errors="replace"))
    answer: QueryResult | UserError = pickle.loads(done.stdout)
    if isinstance(answer, UserError):
        raise answer
    return answer


def _out_of_memory(settings: Settings, what: str) -> UserError:
    return UserError(settings.limit("memory_limit_mb").refusal(what) + ".")


def collect_rows(tables: Tables, sql: str) -> QueryResult:
    """Run the query in this process, and stop as soon as its answer is too large."""
    limit = tables.store.settings.limit
    warnings: list[str] = []
    pieces, rows, size_mb = [], 0, 0.0
    for piece in query_tables(tables, sql, warnings.append):
        limit("max_columns").check(piece.shape[1], "The answer has too many columns")
        rows += len(piece)
        limit("max_query_rows").check(
            rows, "The answer has too many rows. Group them, or add LIMIT"
        )
        pieces.append(_flattened(piece))
        size_mb += pieces[-1].memory_usage(deep=True).sum() / 2**20
        limit("max_query_answer_mb").check(size_mb, "The answer is too large")
    table = pd.concat(pieces[1:] or pieces, ignore_index=True)
    return QueryResult(table, warnings)


def _flattened(piece: pd.DataFrame) -> pd.DataFrame:
    """Lists and structs become the text that a CSV would hold, whose size can be measured."""
    for name in piece.columns[piece.dtypes == "object"]:
        values = [str(value) if isinstance(value, list | dict) else value for value in piece[name]]
        piece[name] = pd.Series(values, dtype=object)
    return piece


def _limit_this_process(settings: Settings) -> None:
    # With no handler the signal ends the process, even one deep in C++ or whose server has gone.
    signal.signal(signal.SIGALRM, signal.SIG_DFL)
    signal.alarm(settings.max_page_query_s)
    # Pages get the processor first. Any lower, and a busy machine would never finish a query.
    os.nice(5)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    most_bytes = (settings.memory_limit_mb + _OTHER_MEMORY_MB) << 20
    _, ceiling = resource.getrlimit(resource.RLIMIT_DATA)
    if ceiling == resource.RLIM_INFINITY or most_bytes < ceiling:
        resource.setrlimit(resource.RLIMIT_DATA, (most_bytes, most_bytes))


def main() -> None:
    """Answer the query on standard input. This is the whole life of its process."""
    tables, sql = pickle.load(sys.stdin.buffer)
    _limit_this_process(tables.store.settings)
    answer: QueryResult | UserError
    try:
        answer = collect_rows(tables, sql)
    except MemoryError:
        answer = _out_of_memory(tables.store.settings, "The query needs more memory")
    except UserError as error:
        is_long = len(str(error)) > _LONGEST_ERROR
        answer = UserError(str(error)[:_LONGEST_ERROR] + "…") if is_long else error
    pickle.dump(answer, sys.stdout.buffer)

"""Query one generation of the catalog, through DuckDB."""

from collections.abc import Callable, Collection, Mapping, Sequence
from functools import lru_cache
from itertools import chain
from typing import Any

import duckdb
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from jouletrace.loaders.settings import Settings
from jouletrace.loaders.store.database import SQL_TYPES, cursor, file_list, within_limits
from jouletrace.loaders.store.segments import (
    INTERNAL_FIELDS,
    SCHEMA,
    check_segment,
    id_array,
    is_own_column,
    segment_file,
)
from jouletrace.loaders.store.store import DamagedFileError, Store
from jouletrace.models.errors import UserError
from jouletrace.models.filters import ColumnTypes, Filters, identifier
from jouletrace.models.frames import derived_sql
from jouletrace.models.labels import plain
from jouletrace.models.metrics import DERIVED
from jouletrace.models.quality import NOTE_SEPARATOR
from jouletrace.models.repeats import CUT_SHORT_NOTE, cut_short_sql
from jouletrace.models.runs import Run

STORED = "FROM stored"
_EVERY_RUN = Filters()
_TRAILING_FIELDS = ("status", "notes", "origin", "source", "has_trace")
_DERIVED_NAMES = frozenset(entry.name for entry in DERIVED)
_MARKED = f"""(
    SELECT * EXCLUDE (short_) REPLACE (
        if(short_, 'suspect', status) AS status,
        if(short_ AND contains(notes, '{CUT_SHORT_NOTE}') IS NOT TRUE,
           concat_ws('{NOTE_SEPARATOR}', nullif(notes, ''), '{CUT_SHORT_NOTE}'), notes) AS notes)
    FROM (SELECT *, run_id IN (FROM cut_short_) AS short_ FROM stored))"""
# So many runs, each a setting of its own, take about 100 MB to compare with their repeats.
_RUNS_COMPARED_AT_ONCE = 350_000
_BATCH_ROWS = 16_384

Tables = Mapping[str, pa.Table]
BatchMap = Callable[[pa.RecordBatch], pa.RecordBatch]


class Catalog:
    """A snapshot: every answer comes from the generation that was newest when it was made."""

    def __init__(self, store: Store) -> None:
        self.store, self.settings = store, store.settings
        # Files found unreadable so far, in words. The others go on answering.
        self.damage: list[str] = []
        self.manifest = store.latest(self.damage)
        self._segments = list(self.manifest.segments)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Catalog) and (self.version, self.settings) == (
            other.version,
            other.settings,
        )

    def __hash__(self) -> int:
        return hash(self.version)

    @property
    def version(self) -> str:
        return f"{self.store.root}@{self.manifest.generation}-{self.manifest.change_id}"

    def __len__(self) -> int:
        return sum(self.manifest.segments.values())

    @property
    def sums(self) -> dict[str, str]:
        return self.manifest.definitions

    def columns(self) -> ColumnTypes:
        """Say which columns runs have, derived metrics and sums too, and which hold numbers."""
        derived = dict.fromkeys([*(entry.name for entry in DERIVED), *self.sums], True)
        return _stored_columns(self, len(self._segments)) | derived

    def column_order(self) -> list[str]:
        return [*(n for n in self.columns() if n not in _TRAILING_FIELDS), *_TRAILING_FIELDS]

    def runs(
        self, filters: Filters = _EVERY_RUN, where: str = "true", knobs: Sequence[str] = ()
    ) -> pd.DataFrame:
        """List the matching runs, failed ones included. `knobs` are columns to treat as knobs."""
        condition, parameters = filters.sql(self.columns())
        return self.frame(f"WHERE {condition} AND {where}", parameters, filters, knobs)

    def run_ids(self, filters: Filters, among: Collection[str] = ()) -> list[str]:
        """The ids of the matching runs: all of them, or those among these."""
        condition, parameters = filters.sql(self.columns())
        scope = filters if {"status", "notes"} & filters.active().keys() else None
        found = self.judged(f"SELECT run_id FROM runs WHERE {condition}", parameters, scope)[0]
        found = found.filter(pc.is_in(found, id_array(among))) if among else found
        return list(found.unique().to_pylist())

    def frame(
        self,
        clauses: str,
        parameters: Sequence[Any] = (),
        scope: Filters | None = _EVERY_RUN,
        knobs: Sequence[str] = (),
    ) -> pd.DataFrame:
        names = ", ".join(map(identifier, self.column_order()))
        table = self.judged(f"SELECT {names} FROM runs {clauses}", parameters, scope, knobs)
        return _own_columns_typed(table).combine_chunks().to_pandas(use_threads=False)

    def judged(
        self,
        sql: str,
        parameters: Sequence[Any] = (),
        scope: Filters | None = _EVERY_RUN,
        knobs: Sequence[str] = (),
        tables: Tables | None = None,
        each_batch: BatchMap | None = None,
    ) -> pa.Table:
        """Run SQL in which `runs` is what users see: derived metrics too, and every suspect marked.

        Whether a run was cut short depends on its repeats, so it cannot be stored. It is worked
        out only for the campaigns and workloads of `scope`, and with None, for none.
        """
        runs, own = self.judged_runs(scope, knobs)
        return self.query(sql, parameters, runs, own | dict(tables or {}), each_batch)

    def judged_runs(
        self, scope: Filters | None, knobs: Sequence[str] = ()
    ) -> tuple[str, dict[str, pa.Table]]:
        """The SQL behind the `runs` of `judged`, and the tables that it names."""
        source, tables = "stored", {}
        if scope is not None:
            workloads = scope.only("campaign", "workload")
            if cut_short := _cut_short_ids(self, len(self._segments), workloads, tuple(knobs)):
                source, tables = _MARKED, {"cut_short_": cut_short}
        stored = list(_stored_columns(self, len(self._segments)))
        return derived_sql(source, stored, self.sums), tables

    def in_order(self, run_ids: Sequence[str]) -> pd.DataFrame:
        """List these runs, in the order given."""
        place = "list_position(?::VARCHAR[], run_id)"
        return self.frame(f"WHERE {place} > 0 ORDER BY {place}", [list(run_ids)] * 2)

    def note_damage(self, found: Sequence[str]) -> None:
        """Take over what another snapshot of this generation found, along with its answer."""
        self.damage += [words for words in found if words not in self.damage]

    def records(self, run_ids: Collection[str], columns: Sequence[str] = ()) -> list[Run]:
        """Stored rows as they are, bookkeeping included."""
        names = ", ".join(map(identifier, columns)) or "*"
        sql = f"SELECT {names} FROM runs WHERE run_id IN (SELECT unnest(?::VARCHAR[]))"
        return list(self.query(sql, [list(run_ids)]).to_pylist())

    def run(self, run_id: str) -> Run:
        """One stored row. A zoom asks on every request, so the answer is remembered."""
        return dict(_find_run(self, run_id))

    def overview(self) -> pd.DataFrame:
        """Counts of usable and failed runs per campaign, workload and system."""
        return self.query(
            """SELECT campaign, workload, system,
                      count(*) FILTER (status <> 'failed') AS runs,
                      count(*) FILTER (status = 'failed') AS failed
               FROM runs GROUP BY ALL ORDER BY ALL"""
        ).to_pandas()

    def query(
        self,
        sql: str,
        parameters: Sequence[Any] = (),
        runs: str = STORED,
        tables: Tables | None = None,
        each_batch: BatchMap | None = None,
    ) -> pa.Table:
        """Run our own SQL, in which `runs` is by default the catalog as it is stored.

        It may name `tables` too. `each_batch` can shrink the answer as it arrives.
        """
        self._set_damaged_segments_aside()
        with cursor(self.settings) as database, within_limits(database, self.settings):
            for name, table in (tables or {}).items():
                database.register(name, table)
            # A compaction deletes segments one by one, so more may go during each attempt.
            while True:
                try:
                    result = database.sql(
                        self.with_runs(runs, sql), params=list(parameters) or None
                    )
                    if not each_batch:
                        return result.to_arrow_table()
                    reader = result.to_arrow_reader(_BATCH_ROWS)
                    empty = pa.RecordBatch.from_pylist([], reader.schema)
                    return pa.Table.from_batches(map(each_batch, chain([empty], reader)))
                except (duckdb.Error, OSError):
                    if not self._set_damaged_segments_aside():
                        raise

    def with_runs(self, runs: str, sql: str) -> str:
        """Put before a query the definitions of `stored`, from the segments, and of `runs`."""
        paths = tuple(str(segment_file(self.store, relative)) for relative in self._segments)
        stored = f"stored AS NOT MATERIALIZED ({_stored_sql(paths, self.settings)})"
        return f"WITH {stored}, runs AS NOT MATERIALIZED ({runs}) {sql}"

    def _set_damaged_segments_aside(self) -> bool:
        known = len(self.damage)
        for relative in list(self._segments):
            try:
                check_segment(self.store, relative)
            except DamagedFileError as error:
                self._segments.remove(relative)
                self.damage.append(
                    f"{error} Its {self.manifest.segments[relative]:,} runs are left out."
                )
        return len(self.damage) > known


@lru_cache(maxsize=8)
def _stored_sql(paths: tuple[str, ...], settings: Settings) -> str:
    """Fields that joined the schema after all of these segments were written read as null."""
    source, present = "WHERE false", []
    if paths:
        source = f"""FROM read_parquet({file_list(list(paths))},
                                       union_by_name = true, hive_partitioning = false)"""
        with cursor(settings) as database:
            present = database.sql(source).columns
    lacking = (field for field in SCHEMA if field.name not in present)
    nulls = [f"NULL::{SQL_TYPES[str(field.type)]} AS {field.name}" for field in lacking]
    return f"SELECT {', '.join(['*', *nulls] if paths else nulls)} {source}"


@lru_cache(maxsize=256)
def _find_run(catalog: Catalog, run_id: str) -> Run:
    found = catalog.query("FROM runs WHERE run_id = ?", [run_id]).to_pylist()
    if not found:
        raise UserError(f"The store has no run {run_id!r}.")
    return dict(found[0])


# The count of segments is in these keys since an answer changes once one is found damaged.
@lru_cache(maxsize=8)
def _stored_columns(catalog: Catalog, segments: int) -> dict[str, bool]:
    schema = catalog.query("FROM runs LIMIT 0").schema
    return {f.name: f.type == pa.float64() for f in schema if f.name not in INTERNAL_FIELDS}


@lru_cache(maxsize=32)
def _cut_short_ids(
    catalog: Catalog, segments: int, scope: Filters, knobs: tuple[str, ...]
) -> pa.Table:
    columns = _stored_columns(catalog, segments)
    condition, parameters = scope.sql(columns)
    own, runs = [name for name in knobs if name in columns], f"FROM stored WHERE {condition}"
    shares = len(catalog) // _RUNS_COMPARED_AT_ONCE + 1
    queries = (cut_short_sql("runs", columns, own, (n, shares)) for n in range(shares))
    return pa.concat_tables(catalog.query(f"FROM ({sql})", parameters, runs) for sql in queries)


def is_users_column(name: str) -> bool:
    """Whether a column of `Catalog.columns` is a user's own, or a user's sum."""
    return is_own_column(name) and name not in _DERIVED_NAMES


def _own_columns_typed(table: pa.Table) -> pa.Table:
    """Type users' own columns as these rows have them, whatever other campaigns put there."""
    columns = {}
    for name, column in zip(table.column_names, table.columns, strict=True):
        if not is_users_column(name):
            columns[name] = column
        elif column.null_count < len(column):
            is_number = column.type == pa.float64() or were_numbers(column)
            columns[name] = column.cast(pa.float64()) if is_number else column
    return pa.table(columns)


def were_numbers(column: pa.ChunkedArray) -> bool:
    """Tell numbers that became text from text such as 5.10, which no number is written as."""
    texts = column.drop_null().unique()
    try:
        numbers = texts.cast(pa.float64())
    except pa.ArrowInvalid:
        return False
    pairs = ((text.as_py(), number.as_py()) for text, number in zip(texts, numbers, strict=True))
    return all(text in (plain(number), repr(number)) for text, number in pairs)

"""Query one generation of the catalog, through DuckDB."""

from collections.abc import Collection, Sequence
from functools import lru_cache
from typing import Any

import duckdb
import pandas as pd
import pyarrow as pa

from jouletrace.loaders.store.database import SQL_TYPES, cursor, file_list, within_limits
from jouletrace.loaders.store.segments import (
    INTERNAL_FIELDS,
    SCHEMA,
    check_segment,
    lacking_fields,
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

_EVERY_RUN = Filters()
_TRAILING_FIELDS = ("status", "notes", "origin", "source", "has_trace")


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

    def runs(
        self, filters: Filters = _EVERY_RUN, where: str = "true", knobs: Sequence[str] = ()
    ) -> pd.DataFrame:
        """List the matching runs, failed ones included. `knobs` are columns to treat as knobs."""
        condition, parameters = filters.sql(self.columns())
        return self.frame(f"WHERE {condition} AND {where}", parameters, filters, knobs)

    def frame(
        self,
        clauses: str,
        parameters: Sequence[Any] = (),
        scope: Filters | None = _EVERY_RUN,
        knobs: Sequence[str] = (),
    ) -> pd.DataFrame:
        leading = [name for name in self.columns() if name not in _TRAILING_FIELDS]
        names = ", ".join(map(identifier, [*leading, *_TRAILING_FIELDS]))
        table = self.judged(f"SELECT {names} FROM runs {clauses}", parameters, scope, knobs)
        return _own_columns_typed(table).combine_chunks().to_pandas(use_threads=False)

    def judged(
        self,
        sql: str,
        parameters: Sequence[Any] = (),
        scope: Filters | None = _EVERY_RUN,
        knobs: Sequence[str] = (),
    ) -> pa.Table:
        """Run SQL in which `runs` is what users see: derived metrics too, and every suspect marked.

        Whether a run was cut short depends on its repeats, so it cannot be stored. It is worked
        out only for the campaigns and workloads of `scope`, and with None, for none.
        """
        source, run_ids = "stored", []
        if scope is not None:
            workloads = scope.only("campaign", "workload")
            run_ids = _cut_short_ids(self, len(self._segments), workloads, tuple(knobs))
        if run_ids:
            source = f"""(
                SELECT * EXCLUDE (short_) REPLACE (
                    if(short_, 'suspect', status) AS status,
                    if(short_ AND contains(notes, '{CUT_SHORT_NOTE}') IS NOT TRUE,
                       concat_ws('{NOTE_SEPARATOR}', nullif(notes, ''), '{CUT_SHORT_NOTE}'),
                       notes) AS notes)
                FROM (SELECT *, run_id IN (SELECT unnest(?::VARCHAR[])) AS short_ FROM stored))"""
            parameters = [run_ids, *parameters]
        stored = list(_stored_columns(self, len(self._segments)))
        return self.query(sql, parameters, derived_sql(source, stored, self.sums))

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
        self, sql: str, parameters: Sequence[Any] = (), runs: str = "FROM stored"
    ) -> pa.Table:
        """Run our own SQL, in which `runs` is by default the catalog as it is stored."""
        sql = f"runs AS NOT MATERIALIZED ({runs}) {sql}"
        self._set_damaged_segments_aside()
        with cursor(self.settings) as database, within_limits(database, self.settings):
            # A compaction deletes segments one by one, so more may go during each attempt.
            while True:
                try:
                    return self._run(database, sql, parameters)
                except (duckdb.Error, OSError):
                    if not self._set_damaged_segments_aside():
                        raise

    def _run(
        self, database: duckdb.DuckDBPyConnection, sql: str, parameters: Sequence[Any]
    ) -> pa.Table:
        paths = [segment_file(self.store, relative) for relative in self._segments]
        nulls = [f"NULL::{SQL_TYPES[str(f.type)]} AS {f.name}" for f in lacking_fields(paths)]
        if paths:
            stored = f"""SELECT {", ".join(["*", *nulls])}
                       FROM read_parquet({file_list(list(map(str, paths)))},
                                         union_by_name = true, hive_partitioning = false)"""
        else:
            stored = f"SELECT {', '.join(nulls)} WHERE false"
        sql = f"WITH stored AS NOT MATERIALIZED ({stored}), {sql}"
        return database.sql(sql, params=list(parameters) or None).to_arrow_table()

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
) -> list[str]:
    columns = _stored_columns(catalog, segments)
    condition, parameters = scope.sql(columns)
    sql = cut_short_sql("runs", columns, [name for name in knobs if name in columns])
    found = catalog.query(f"FROM ({sql})", parameters, f"FROM stored WHERE {condition}")
    return list(found["run_id"].to_pylist())


def _own_columns_typed(table: pa.Table) -> pa.Table:
    """Type users' own columns as these rows have them, whatever other campaigns put there."""
    ours = {*SCHEMA.names, *(entry.name for entry in DERIVED)}
    for name in [name for name in table.column_names if name not in ours]:
        column = table[name]
        if column.null_count == len(column):
            table = table.drop_columns(name)
        elif column.type != pa.float64() and _were_numbers(column):
            numbers = column.cast(pa.float64())
            table = table.set_column(table.column_names.index(name), name, numbers)
    return table


def _were_numbers(column: pa.ChunkedArray) -> bool:
    """Tell numbers that became text from text such as 5.10, which no number is written as."""
    texts = column.drop_null().unique()
    try:
        numbers = texts.cast(pa.float64()).to_pylist()
    except pa.ArrowInvalid:
        return False
    pairs = zip(texts.to_pylist(), numbers, strict=True)
    return all(text in (plain(number), repr(number)) for text, number in pairs)

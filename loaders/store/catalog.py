"""Query one generation of the catalog, through DuckDB."""

from collections.abc import Collection, Sequence
from functools import lru_cache
from typing import Any

import duckdb
import pandas as pd
import pyarrow as pa

from jouletrace.loaders.store.database import (
    SQL_TYPES,
    cursor,
    file_list,
    identifier,
    within_limits,
)
from jouletrace.loaders.store.segments import (
    INTERNAL_FIELDS,
    SCHEMA,
    check_segment,
    lacking_fields,
    segment_file,
)
from jouletrace.loaders.store.store import DamagedFileError, Store
from jouletrace.models.errors import UserError
from jouletrace.models.filters import MODE_OF, Filters
from jouletrace.models.metrics import with_derived
from jouletrace.models.runs import TEXT_FIELDS, Run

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

    def runs(self, filters: Filters | None = None, where: str = "true") -> pd.DataFrame:
        """Matching runs, failed ones included, with their derived metrics."""
        condition, parameters = filter_condition(filters or Filters())
        return self.frame(f"WHERE {condition} AND {where}", parameters)

    def frame(self, clauses: str, parameters: Sequence[Any] = ()) -> pd.DataFrame:
        hidden = ", ".join(INTERNAL_FIELDS)
        table = self.query(f"SELECT * EXCLUDE ({hidden}) FROM runs {clauses}", parameters)
        runs = with_derived(_own_columns_typed(table).to_pandas())
        leading = [name for name in runs if name not in _TRAILING_FIELDS]
        return runs[[*leading, *_TRAILING_FIELDS]]

    def records(self, run_ids: Collection[str], columns: Sequence[str] = ()) -> list[Run]:
        """Stored rows as they are, bookkeeping included."""
        names = ", ".join(map(identifier, columns)) or "*"
        sql = f"SELECT {names} FROM runs WHERE run_id IN (SELECT unnest(?::VARCHAR[]))"
        return list(self.query(sql, [list(run_ids)]).to_pylist())

    def in_order(self, run_ids: Sequence[str]) -> pd.DataFrame:
        """These runs with their derived metrics, in the order given."""
        place = "list_position(?::VARCHAR[], run_id)"
        return self.frame(f"WHERE {place} > 0 ORDER BY {place}", [list(run_ids)] * 2)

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

    def query(self, sql: str, parameters: Sequence[Any] = ()) -> pa.Table:
        """Run our own SQL, in which `runs` is the catalog."""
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
            runs = f"""SELECT {", ".join(["*", *nulls])}
                       FROM read_parquet({file_list(list(map(str, paths)))},
                                         union_by_name = true, hive_partitioning = false)"""
        else:
            runs = f"SELECT {', '.join(nulls)} WHERE false"
        sql = f"WITH runs AS NOT MATERIALIZED ({runs}) {sql}"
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


def filter_condition(filters: Filters) -> tuple[str, list[Any]]:
    conditions, parameters = ["true"], []
    for name, values in filters.active().items():
        options = []
        for value in values:
            is_mode = isinstance(value, str) and name not in TEXT_FIELDS
            options.append(f"{MODE_OF[name] if is_mode else name} = ?")
            parameters.append(value)
        conditions.append(f"({' OR '.join(options)})")
    return " AND ".join(conditions), parameters


def _own_columns_typed(table: pa.Table) -> pa.Table:
    """Users' own columns as these rows have them, whatever other campaigns put there."""
    for name in table.column_names:
        if name in SCHEMA.names:
            continue
        column = table[name]
        if column.null_count == len(column):
            table = table.drop_columns(name)
        elif column.type != pa.float64():
            try:
                numbers = column.cast(pa.float64())
            except pa.ArrowInvalid:
                continue
            table = table.set_column(table.column_names.index(name), name, numbers)
    return table

"""Any number of runs, with any number of columns, as an SQL view or as a stream of frames."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from jouletrace.loaders.store.catalog import Catalog, is_users_column, were_numbers
from jouletrace.loaders.store.database import FRAME_CELLS, literal, release_memory
from jouletrace.models.arrays import Array
from jouletrace.models.errors import UserError
from jouletrace.models.filters import Filters, identifier
from jouletrace.models.runs import TEXT_FIELDS

# Each fetch reads the catalog once. This many cells take about 50 MB on their way.
_FETCHED_CELLS = 2_000_000
_BLOCK_ROWS = 2048
# An SQL expression, and whether it sorts in descending order. Nulls go last.
Order = Sequence[tuple[str, bool]]


@dataclass(frozen=True)
class View:
    """A SELECT, and the tables in memory that it names."""

    sql: str
    tables: dict[str, pa.Table]


@dataclass(frozen=True)
class Listing:
    """The runs that meet a condition, with the columns and types that `Catalog.frame` gives."""

    catalog: Catalog
    scope: Filters
    where: str
    parameters: Sequence[Any]

    @classmethod
    def of(cls, catalog: Catalog, filters: Filters) -> "Listing":
        return cls(catalog, filters, *filters.sql(catalog.columns()))

    def select(self, what: str, clauses: str = "", **options: Any) -> pa.Table:
        sql = f"SELECT {what} FROM (FROM runs WHERE {self.where}) AS runs {clauses}"
        return self.catalog.judged(sql, self.parameters, self.scope, **options)

    def filled(self, names: Sequence[str]) -> list[str]:
        """Those of these columns in which some run has a value."""
        counts = ", ".join(f"count({identifier(name)})" for name in names)
        found = self.select(counts).columns if names else []
        return [name for name, count in zip(names, found, strict=True) if count[0].as_py()]

    @cached_property
    def columns(self) -> dict[str, str]:
        """The SQL for each column, in the order in which they are shown."""
        is_numeric = self.catalog.columns()
        own = set(self.filled([name for name in is_numeric if is_users_column(name)]))
        texts = [name for name in own if not is_numeric[name]]
        tests = (f"count({n}) = count(TRY_CAST({n} AS DOUBLE))" for n in map(identifier, texts))
        found = self.select(", ".join(tests)).columns if texts else []
        numbers = {
            name
            for name, may_be in zip(texts, found, strict=True)
            if may_be[0].as_py() and were_numbers(self.select(identifier(name))[0])
        }
        return {
            name: f"TRY_CAST({identifier(name)} AS DOUBLE)" if name in numbers else identifier(name)
            for name in self.catalog.column_order()
            if name in own or not is_users_column(name)
        }

    def view(self) -> View:
        """DuckDB reads only the columns that a query of it names."""
        is_numeric, values = self.catalog.columns(), iter(self.parameters)
        # A stored NaN is a value that was not measured.
        selected = ", ".join(
            f"nullif({sql}, 'nan') AS {identifier(name)}"
            if is_numeric[name]
            else f"{sql} AS {identifier(name)}"
            for name, sql in self.columns.items()
        )
        # A view takes no parameters.
        where = re.sub(
            r'"[^"]*"|\?', lambda m: literal(next(values)) if m[0] == "?" else m[0], self.where
        )
        runs, tables = self.catalog.judged_runs(self.scope)
        sql = f"SELECT {selected} FROM (FROM runs WHERE {where})"
        return View(self.catalog.with_runs(runs, sql), tables)

    def frames(self, order: Order, only: Sequence[str] = ()) -> Iterator[pd.DataFrame]:
        """The runs in order, then by id, with all columns or `only` these, in one frame or more.

        Sorting whole rows would hold them all, so ids are sorted, and their rows are then fetched.
        """
        names = list(only or self.columns)
        run_ids = self.sorted_ids(order)
        known = len(self.catalog.damage)
        release_memory()
        for rows, filled in list(self._fetches(run_ids, names)):
            release_memory()
            runs = self._fetch(run_ids[rows], filled, known)
            release_memory()
            step = max(1, FRAME_CELLS // len(names))
            for first in range(0, max(len(runs), 1), step):
                yield runs.slice(first, step).to_pandas(use_threads=False).reindex(columns=names)
            del runs

    def sorted_ids(self, order: Order) -> pa.Array:
        """DuckDB's own sort would hold every key of every run in full."""
        keys = (f"{sql} AS key_{at}" for at, (sql, _) in enumerate(order))
        found = self.select(", ".join(["run_id", *keys]), each_batch=_compressed)
        ranks, most = np.zeros(len(found), np.int64), 1
        for _, is_descending in order:
            own, found = _ranks(found[1], is_descending), found.remove_column(1)
            if most * (levels := int(own.max(initial=0)) + 1) > 2**62:
                ranks, most = np.unique(ranks, return_inverse=True)[1], len(found)
            ranks, most = ranks * levels + own, most * levels
            release_memory()
        by_id = pc.sort_indices(found[0])
        run_ids, ranks = found[0].take(by_id).combine_chunks(), ranks[by_id]
        del found, by_id
        release_memory()
        # Of a run that is listed twice, both rows come with one fetch.
        is_first = np.ones(len(run_ids), bool)
        is_first[1:] = pc.not_equal(run_ids[1:], run_ids[:-1])
        order_by_rank = np.argsort(ranks, kind="stable")
        return run_ids.take(order_by_rank[is_first[order_by_rank]])

    def _fetches(self, run_ids: pa.Array, names: list[str]) -> Iterator[tuple[slice, list[str]]]:
        """Cut the runs into stretches, each with the columns that it fills."""
        if len(run_ids) * len(names) <= _FETCHED_CELLS:
            yield slice(None), names
            return
        blocks = np.arange(len(run_ids), dtype=np.int32) // _BLOCK_ROWS
        tests = ", ".join(f"count(runs.{identifier(name)}) > 0" for name in names)
        found = self.select(
            f"blocks_.block_, {tests}",
            "JOIN blocks_ USING (run_id) GROUP BY 1 ORDER BY 1",
            tables={"blocks_": pa.table({"run_id": run_ids, "block_": blocks})},
        )
        # Our text columns are always fetched, so that they have one type in every frame.
        always = np.isin(names, list(TEXT_FIELDS))
        first, filled = 0, always
        for block, *has_values in zip(*(c.to_pylist() for c in found.columns), strict=True):
            start = block * _BLOCK_ROWS
            cells = (start + _BLOCK_ROWS - first) * (filled | has_values).sum()
            if start > first and cells > _FETCHED_CELLS:
                yield slice(first, start), list(compress(names, filled))
                first, filled = start, always
            filled = filled | has_values
        yield slice(first, None), list(compress(names, filled))

    def _fetch(self, run_ids: pa.Array, names: list[str], known_damage: int) -> pa.Table:
        selected = ", ".join(self.columns[name] for name in names)
        wanted = {"wanted_": pa.table({"run_id": run_ids})}
        try:
            clause = "WHERE run_id IN (FROM wanted_)"
            runs = self.select(f"run_id, {selected}", clause, tables=wanted)
        finally:
            # Half of the listing may have gone out, so a remark on the lost segment is too late.
            if lost := self.catalog.damage[known_damage:]:
                raise UserError(" ".join(["The listing is incomplete.", *lost]))
        places = pc.index_in(runs[0], run_ids)
        return runs.remove_column(0).rename_columns(names).take(pc.sort_indices(places))


def _compressed(batch: pa.RecordBatch) -> pa.RecordBatch:
    """Encode the keys. The ids are copied, or they would keep the whole of DuckDB's batch."""
    run_ids, *keys = batch.columns
    columns = [pa.concat_arrays([run_ids]), *map(pc.dictionary_encode, keys)]
    return pa.record_batch(columns, batch.schema.names)


def _ranks(column: pa.ChunkedArray, is_descending: bool) -> Array:
    """Number a dictionary's values in their order, with equal ones alike and nulls last."""
    if not len(column):
        return np.zeros(0, np.int64)
    coded = column.unify_dictionaries().combine_chunks()
    way = "descending" if is_descending else "ascending"
    ranks = pc.rank(coded.dictionary, way, tiebreaker="dense").take(coded.indices)
    return np.asarray(ranks.fill_null(len(coded.dictionary) + 1), np.int64)

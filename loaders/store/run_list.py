"""Filter, sort and page the catalog in DuckDB, so that only the rows shown reach Python."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd
import pyarrow as pa

from jouletrace.loaders.store.catalog import Catalog
from jouletrace.loaders.store.listing import Listing, Order
from jouletrace.models.column_filters import ColumnFilter
from jouletrace.models.filters import Filters, identifier
from jouletrace.models.knobs import FIXED, KNOB_NAMES, MODE_OF, own_knobs, with_modes
from jouletrace.models.quality import NOTE_SEPARATOR
from jouletrace.models.repeats import CUT_SHORT_NOTE
from jouletrace.models.runs import CHOICES, EXCLUSION, Run

_SETTING_ORDER = ("campaign", "workload", "load", "system", *KNOB_NAMES)
# DuckDB finds an early page sooner, but holds every row before it.
_MOST_SKIPPED = 100_000
_SEVERITY = f"list_position({list(CHOICES['status'])}, status)"


@dataclass(frozen=True)
class Condition:
    filters: Filters
    statuses: tuple[str, ...] = ()
    needs_trace: bool = False
    column_filters: tuple[ColumnFilter, ...] = ()
    only_cut_short: bool = False


@dataclass(frozen=True)
class SortKey:
    column: str
    is_descending: bool = False


def filter_values(catalog: Catalog, scope: Filters, names: Sequence[str]) -> dict[str, list[Any]]:
    """What each filter can choose among the runs in scope, failed ones included."""
    fields = with_modes(names)
    lists = ", ".join(f"list(DISTINCT {field}) AS {field}" for field in map(identifier, fields))
    where, parameters = scope.sql(catalog.columns())
    [found] = catalog.query(f"SELECT {lists} FROM runs WHERE {where}", parameters).to_pylist()

    def listed(field: str | None) -> list[Any]:
        return sorted(value for value in found.get(field) or () if value is not None)

    return {n: listed(n) + [m for m in listed(MODE_OF.get(n)) if m != FIXED] for n in names}


class RunList:
    """The runs that meet a condition, in an order with no ties, so that pages never overlap."""

    def __init__(
        self, catalog: Catalog, condition: Condition, order: Sequence[SortKey] = ()
    ) -> None:
        self._columns = catalog.columns()
        self._runs = Listing(catalog, condition.filters, *self._where_clause(condition))
        self._order = self._full_order(order)

    def counts(self) -> dict[str, int]:
        """Count all the runs, those of each status, and the traced, simulated and excluded ones."""
        tests = {status: f"status = '{status}'" for status in CHOICES["status"]}
        tests |= {"runs": "true", "traced": "has_trace", "simulated": "origin = 'simulated'"}
        has_reason = f"{EXCLUSION} IS NOT NULL" if EXCLUSION in self._columns else "false"
        tests["excluded"] = f"status = 'failed' AND {has_reason}"
        counted = ", ".join(f"count(*) FILTER ({test}) AS {name}" for name, test in tests.items())
        return dict(self._runs.select(counted).to_pylist()[0])

    def reasons(self, most: int) -> list[dict[str, Any]]:
        """Notes with their runs counted, the gravest first. Those alike but for numbers are one."""
        sql = f"""SELECT status, min(reason) AS reason, sum(runs)::BIGINT AS runs,
                         count(DISTINCT reason) AS wordings
                  FROM (SELECT status, runs, unnest(string_split(notes, ?)) AS reason
                        FROM (SELECT status, notes, count(*) AS runs FROM runs
                              WHERE {self._runs.where} AND notes <> '' GROUP BY ALL))
                  GROUP BY status, regexp_replace(reason, '\\b[0-9][0-9,.]*', '', 'g')
                  ORDER BY {_SEVERITY} DESC, runs DESC, reason LIMIT {most:d}"""
        return list(self._query(sql, [NOTE_SEPARATOR, *self._runs.parameters]).to_pylist())

    def page(self, names: Sequence[str], first: int, rows: int) -> list[Run]:
        run_ids = self._ids(first, rows).to_pylist()
        names = list(dict.fromkeys(["run_id", *names]))
        selected = ", ".join(map(identifier, names))
        sql = f"SELECT {selected} FROM runs WHERE run_id IN (SELECT unnest(?::VARCHAR[]))"
        by_id = {run["run_id"]: run for run in self._query(sql, [run_ids]).to_pylist()}
        return [by_id[run_id] for run_id in run_ids if run_id in by_id]

    def _ids(self, first: int, rows: int) -> pa.Array | pa.ChunkedArray:
        """Sorting ids alone spares DuckDB from carrying every column of the rows that it skips."""
        if first > _MOST_SKIPPED:
            return self._runs.sorted_ids(self._order).slice(first, rows)
        keys = (f"{sql} {'DESC' if is_down else 'ASC'} NULLS LAST" for sql, is_down in self._order)
        clauses = f"ORDER BY {', '.join(keys)}, run_id LIMIT {rows:d} OFFSET {first:d}"
        return self._runs.select("run_id", clauses)[0]

    def frames(self) -> Iterator[pd.DataFrame]:
        """Every page, with every field."""
        return self._runs.frames(self._order)

    def _query(self, sql: str, parameters: Sequence[Any]) -> pa.Table:
        return self._runs.catalog.judged(sql, parameters, self._runs.scope)

    def _where_clause(self, condition: Condition) -> tuple[str, list[Any]]:
        where, parameters = condition.filters.sql(self._columns)
        parts = [where, "has_trace"] if condition.needs_trace else [where]
        if condition.statuses:
            parts.append(f"status IN ({', '.join('?' * len(condition.statuses))})")
            parameters += condition.statuses
        if condition.only_cut_short:
            parts.append("contains(notes, ?)")
            parameters.append(CUT_SHORT_NOTE)
        for entry in condition.column_filters:
            tests = " AND ".join(self._test(entry.column, test) for test, _ in entry.tests)
            parts.append(f"({tests}) IS {'NOT TRUE' if entry.is_negated else 'TRUE'}")
            parameters += [value for _, value in entry.tests if value is not None]
        return " AND ".join(parts), parameters

    def _test(self, name: str, test: str) -> str:
        sql = identifier(name)
        if test == "missing":
            return f"{sql} IS NULL"
        if test == "contains":
            return f"contains(lower({sql}::VARCHAR), lower(?))"
        return f"{MODE_OF[name]} = ?" if test == "mode" else f"{sql} {test} ?"

    def _full_order(self, order: Sequence[SortKey]) -> Order:
        # What needs attention comes first, unless the user has another order in mind.
        keys = list(order) or [SortKey("status", is_descending=True)]
        ties = (*_SETTING_ORDER, *MODE_OF.values(), *own_knobs(self._columns), "repeat")
        return [
            (sql, key.is_descending)
            for key in (*keys, *map(SortKey, ties))
            for sql in self._sort_values(key.column)
        ]

    def _sort_values(self, name: str) -> list[str]:
        if name == "source":
            # By file, then by line as a number.
            line = "TRY_CAST(regexp_extract(source, ':([0-9]+)$', 1) AS BIGINT)"
            return ["regexp_replace(source, ':[0-9]+$', '')", line]
        return [_SEVERITY if name == "status" else identifier(name)]

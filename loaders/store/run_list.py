"""Filter, sort and page the catalog in DuckDB, so that only the rows shown reach Python."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd
import pyarrow as pa

from jouletrace.loaders.store.catalog import Catalog, filter_condition
from jouletrace.loaders.store.database import identifier
from jouletrace.loaders.store.formulas import derived_sql
from jouletrace.loaders.store.segments import INTERNAL_FIELDS
from jouletrace.models.column_filters import ColumnFilter
from jouletrace.models.filters import MODE_OF, Filters, with_modes
from jouletrace.models.metrics import DERIVED
from jouletrace.models.quality import NOTE_SEPARATOR
from jouletrace.models.repeats import by_workload, loop_of, prepare, usable
from jouletrace.models.runs import CHOICES, Run, own_knobs, setting_fields

_SETTING_ORDER = ("campaign", "workload", "load", "system", "itr_us", "dvfs_ghz", "power_cap_w")
_SEVERITY = f"list_position({list(CHOICES['status'])}, status)"


@dataclass(frozen=True)
class Column:
    sql: str
    is_numeric: bool


@dataclass(frozen=True)
class Condition:
    filters: Filters
    statuses: tuple[str, ...] = ()
    needs_trace: bool = False
    column_filters: tuple[ColumnFilter, ...] = ()
    # None for any.
    run_ids: tuple[str, ...] | None = None


@dataclass(frozen=True)
class SortKey:
    column: str
    is_descending: bool = False


def columns_of(catalog: Catalog) -> dict[str, Column]:
    """All that runs can be sorted and filtered by: derived metrics and users' own columns too."""
    schema = catalog.query("FROM runs LIMIT 0").schema
    stored = {
        field.name: Column(identifier(field.name), field.type == pa.float64())
        for field in schema
        if field.name not in INTERNAL_FIELDS
    }
    return stored | {m.name: Column(derived_sql(m, m.name in stored), True) for m in DERIVED}


def filter_values(catalog: Catalog, scope: Filters, names: Sequence[str]) -> dict[str, list[Any]]:
    """What each filter can choose among the runs in scope, failed ones included."""
    fields = with_modes(names)
    lists = ", ".join(f"list(DISTINCT {field}) AS {field}" for field in fields)
    where, parameters = filter_condition(scope)
    [found] = catalog.query(f"SELECT {lists} FROM runs WHERE {where}", parameters).to_pylist()

    def listed(field: str | None) -> list[Any]:
        return sorted(value for value in found.get(field) or () if value is not None)

    return {n: listed(n) + [m for m in listed(MODE_OF.get(n)) if m != "fixed"] for n in names}


def cut_short_ids(catalog: Catalog, scope: Filters) -> tuple[str, ...]:
    """The runs that plots mark for differing from their repeats. No stored status says so."""
    compared = ("run_id", "status", "instructions", "time_s", "p99_us", "requests")
    names = ", ".join(map(identifier, [*setting_fields(columns_of(catalog)), *compared]))
    where, parameters = filter_condition(scope)
    in_scope = catalog.query(f"SELECT {names} FROM runs WHERE {where}", parameters).to_pandas()
    found: list[str] = []
    for runs in by_workload(usable(in_scope)):
        if loop_of(runs) == "open":
            runs = prepare(runs, "open")
            found += runs.run_id[runs.cut_short].tolist()
    return tuple(sorted(found))


class RunList:
    """The runs that meet a condition, in an order with no ties, so that pages never overlap."""

    def __init__(
        self,
        catalog: Catalog,
        columns: dict[str, Column],
        condition: Condition,
        order: Sequence[SortKey] = (),
    ) -> None:
        self._catalog, self._columns = catalog, columns
        self._where, self._parameters = self._where_clause(condition)
        self._order = self._order_clause(order)

    def counts(self) -> dict[str, int]:
        """Of all the runs, of each status, of those with a trace, and of simulated ones."""
        tests = {status: f"status = '{status}'" for status in CHOICES["status"]}
        tests |= {"runs": "true", "traced": "has_trace", "simulated": "origin = 'simulated'"}
        counted = ", ".join(f"count(*) FILTER ({test}) AS {name}" for name, test in tests.items())
        return dict(self._select(counted, "").to_pylist()[0])

    def reasons(self, most: int) -> list[dict[str, Any]]:
        """Notes with their runs counted, the gravest first. Those alike but for numbers are one."""
        sql = f"""SELECT status, min(reason) AS reason, sum(runs)::BIGINT AS runs,
                         count(DISTINCT reason) AS wordings
                  FROM (SELECT status, runs, unnest(string_split(notes, ?)) AS reason
                        FROM (SELECT status, notes, count(*) AS runs FROM runs
                              WHERE {self._where} AND notes <> '' GROUP BY ALL))
                  GROUP BY status, regexp_replace(reason, '\\b[0-9][0-9,.]*', '', 'g')
                  ORDER BY {_SEVERITY} DESC, runs DESC, reason LIMIT {most:d}"""
        return list(self._catalog.query(sql, [NOTE_SEPARATOR, *self._parameters]).to_pylist())

    def page(self, names: Sequence[str], first: int, rows: int) -> list[Run]:
        # Sorting ids alone spares DuckDB from carrying every column of the rows that it skips.
        clauses = f"ORDER BY {self._order} LIMIT {rows:d} OFFSET {first:d}"
        run_ids = self._select("run_id", clauses)["run_id"].to_pylist()
        names = list(dict.fromkeys(["run_id", *names]))
        selected = ", ".join(f"{self._columns[name].sql} AS {identifier(name)}" for name in names)
        sql = f"SELECT {selected} FROM runs WHERE run_id IN (SELECT unnest(?::VARCHAR[]))"
        by_id = {run["run_id"]: run for run in self._catalog.query(sql, [run_ids]).to_pylist()}
        return [by_id[run_id] for run_id in run_ids if run_id in by_id]

    def frame(self) -> pd.DataFrame:
        """Every page, with every field."""
        return self._catalog.frame(f"WHERE {self._where} ORDER BY {self._order}", self._parameters)

    def _select(self, what: str, clauses: str) -> pa.Table:
        sql = f"SELECT {what} FROM runs WHERE {self._where} {clauses}"
        return self._catalog.query(sql, self._parameters)

    def _where_clause(self, condition: Condition) -> tuple[str, list[Any]]:
        where, parameters = filter_condition(condition.filters)
        parts = [where, *["has_trace"] * condition.needs_trace]
        if condition.statuses:
            parts.append(f"status IN ({', '.join('?' * len(condition.statuses))})")
            parameters += condition.statuses
        if condition.run_ids is not None:
            parts.append("run_id IN (SELECT unnest(?::VARCHAR[]))")
            parameters.append(list(condition.run_ids))
        for entry in condition.column_filters:
            tests = " AND ".join(self._test(entry.column, test) for test, _ in entry.tests)
            parts.append(f"({tests}) IS {'NOT ' * entry.is_negated}TRUE")
            parameters += [value for _, value in entry.tests if value is not None]
        return " AND ".join(parts), parameters

    def _test(self, name: str, test: str) -> str:
        sql = self._columns[name].sql
        if test == "missing":
            return f"{sql} IS NULL"
        if test == "contains":
            return f"contains(lower({sql}::VARCHAR), lower(?))"
        return f"{MODE_OF[name]} = ?" if test == "mode" else f"{sql} {test} ?"

    def _order_clause(self, order: Sequence[SortKey]) -> str:
        # What needs attention comes first, unless the user has another order in mind.
        keys = list(order) or [SortKey("status", is_descending=True)]
        ties = (*_SETTING_ORDER, *MODE_OF.values(), *own_knobs(self._columns), "repeat", "run_id")
        return ", ".join(
            f"{sql} {'DESC' if key.is_descending else 'ASC'} NULLS LAST"
            for key in (*keys, *map(SortKey, ties))
            for sql in self._sort_values(key.column)
        )

    def _sort_values(self, name: str) -> list[str]:
        if name == "source":
            # By file, then by line as a number.
            line = "TRY_CAST(regexp_extract(source, ':([0-9]+)$', 1) AS BIGINT)"
            return ["regexp_replace(source, ':[0-9]+$', '')", line]
        return [_SEVERITY if name == "status" else self._columns[name].sql]

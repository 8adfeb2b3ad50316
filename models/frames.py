"""Filter runs and work out their derived metrics in DuckDB, once they are in a data frame.

The catalog runs the same SQL over the store's files.
"""

import os
import threading
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import duckdb
import numpy as np
import pandas as pd
import pyarrow as pa

from jouletrace.models.arrays import Columns
from jouletrace.models.filters import NOT_SET, ColumnTypes, Filters, column_named, identifier
from jouletrace.models.knobs import FIXED, MODE_OF, knobs_among, with_modes
from jouletrace.models.metrics import DERIVED, Metric, terms_of
from jouletrace.models.runs import BOOKKEEPING, is_missing, own_name

# Users' own metrics: for each name, a sum of columns such as energy_j+dram_energy_j.
Sums = Mapping[str, str]

_lock = threading.Lock()
_by_process: dict[int, duckdb.DuckDBPyConnection] = {}


def _cursor() -> duckdb.DuckDBPyConnection:
    with _lock:
        if os.getpid() not in _by_process:
            # One thread adds in one order, so a mean is the same to the last bit every time.
            # It also leaves no thread for a forked child to wait for.
            _by_process[os.getpid()] = duckdb.connect(config={"threads": 1, "temp_directory": ""})
        return _by_process[os.getpid()].cursor()


def query(sql: str, runs: Mapping[str, pd.Series], parameters: Sequence[Any] = ()) -> Columns:
    """Run SQL over `runs`: these columns, with NaN as null, and `row_`, a position."""
    table = pa.table({name: pa.array(values, from_pandas=True) for name, values in runs.items()})
    with _cursor() as database:
        database.register("runs", table.append_column("row_", pa.array(np.arange(len(table)))))
        found = database.sql(sql, params=list(parameters) or None).to_arrow_table()
    return {name: found[name].to_numpy() for name in found.column_names}


def column_types(runs: pd.DataFrame) -> ColumnTypes:
    kinds = (dtype.kind in "fiu" for dtype in runs.dtypes.tolist())
    return dict(zip(runs.columns.tolist(), kinds, strict=True))


def measured_columns(runs: pd.DataFrame) -> list[str]:
    """List the columns of numbers in which some run has a value."""
    numbers = runs.select_dtypes("number")
    return list(numbers.columns[numbers.notna().any()])


def matching(runs: pd.DataFrame, filters: Filters) -> pd.DataFrame:
    """Keep the runs that pass the filters, in their order."""
    if not filters or not len(runs):
        return runs
    # In a workload's frame, a user's column with one of our names has been renamed.
    allowed = filters.active()
    filters = Filters(**{own_name(n) if n in BOOKKEEPING else n: allowed[n] for n in allowed})
    types = column_types(runs)
    condition, parameters = filters.sql(types)
    named = with_modes(filter(None, (column_named(name, types) for name in filters.active())))
    columns = {name: runs[name] for name in named or runs.columns[:1]}
    rows = query(f"SELECT row_ FROM runs WHERE {condition}", columns, parameters)["row_"]
    return runs if len(rows) == len(runs) else runs.iloc[rows]


def menu_values(runs: pd.DataFrame, name: str) -> list[str | float]:
    """List the values of one column that a filter could choose, a knob's modes last."""
    values = _distinct(runs[name])
    if name in MODE_OF:
        values += [mode for mode in _distinct(runs[MODE_OF[name]]) if mode != FIXED]
    return values


def _distinct(values: pd.Series) -> list[str | float]:
    return sorted(value for value in values.unique().tolist() if not is_missing(value))


def level_values(points: pd.DataFrame, name: str) -> tuple[pd.Series, list[str | float]]:
    """Give each point's value, or its mode where it has none, and the distinct ones in order."""
    unset = points[MODE_OF[name]].fillna(NOT_SET) if name in MODE_OF else NOT_SET
    values = points[name].astype(object).where(points[name].notna(), unset)
    return values, sorted(values.unique(), key=lambda value: (isinstance(value, str), value))


def varying_knobs(runs: pd.DataFrame) -> list[str]:
    """List the knobs that are not the same in all of these runs or settings."""
    return [
        name
        for name in knobs_among(runs.columns)
        if any(runs[column].nunique(dropna=False) > 1 for column in with_modes([name]))
    ]


def _as_number(name: str, columns: Iterable[str]) -> str:
    return f"TRY_CAST({identifier(name)} AS DOUBLE)" if name in columns else "NULL::DOUBLE"


def formula_sql(entry: Metric, columns: Iterable[str]) -> str:
    """Write a derived metric. A value that the user supplied stands where the formula has none."""
    supplied = _as_number(entry.name, columns)
    return f"CASE WHEN isfinite({entry.formula}) THEN {entry.formula} ELSE {supplied} END"


def derived_sql(source: str, columns: Sequence[str], sums: Sums) -> str:
    """Select the columns of `source`, followed by the derived metrics and the sums."""

    def with_added(source: str, added: dict[str, str]) -> str:
        replaced = ", ".join(identifier(name) for name in added if name in columns)
        kept = f"* EXCLUDE ({replaced})" if replaced else "*"
        named = [f"{sql} AS {identifier(name)}" for name, sql in added.items()]
        return f"SELECT {', '.join([kept, *named])} FROM {source}"

    derived = {entry.name: formula_sql(entry, columns) for entry in DERIVED}
    known = {*columns, *derived}
    summed = {
        # A sum that lacks a term is null, since the rest would pass for the whole.
        name: " + ".join(_as_number(term, known) for term in terms_of(expression))
        for name, expression in sums.items()
    }
    with_ratios = with_added(source, derived)
    return with_added(f"({with_ratios})", summed) if summed else with_ratios


def with_derived(runs: pd.DataFrame, sums: Sums | None = None) -> pd.DataFrame:
    """Work out the derived metrics and the sums again, after the values behind them changed."""
    numbers = list(runs.select_dtypes("number").columns)
    names = [*(entry.name for entry in DERIVED), *(sums or ())]
    source = derived_sql("runs", numbers, sums or {})
    sql = f"SELECT {', '.join(map(identifier, names))} FROM ({source})"
    found = query(sql, {name: runs[name] for name in numbers})
    derived = pd.DataFrame(found, runs.index, dtype=float)
    return pd.concat([runs.drop(columns=names, errors="ignore"), derived], axis=1)

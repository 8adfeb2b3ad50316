"""Turn a query's result into frames, with every value as DuckDB has it."""

from collections.abc import Iterator

import duckdb
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from duckdb.sqltypes import DuckDBPyType

from jouletrace.loaders.store.database import FRAME_CELLS

_MOST_ROWS = 65_536
_WHOLE_NUMBERS = ("uhugeint", "bignum")
# These travel as text. Arrow would take a UHUGEINT's top bit for a sign, drop a time's zone, and
# give the others as their bytes.
_NOT_IN_ARROW = (*_WHOLE_NUMBERS, "time with time zone", "bit", "variant", "geometry")
_NESTED = ("list", "array", "struct", "tuple", "map", "union")


def frames_of(result: duckdb.DuckDBPyRelation) -> Iterator[pd.DataFrame]:
    """An empty frame with the columns, and then the rows in pieces."""
    names, types = _distinct(result.columns), result.types
    if any(map(_is_lost_in_arrow, types)):
        casts = ("::VARCHAR" if _is_lost_in_arrow(kind) else "" for kind in types)
        result = result.project(", ".join(f"#{n}{cast}" for n, cast in enumerate(casts, 1)))
    whole = {name for name, kind in zip(names, types, strict=True) if kind.id in _WHOLE_NUMBERS}
    reader = result.to_arrow_reader(min(_MOST_ROWS, FRAME_CELLS // len(names) + 1))
    yield _to_frame(reader.schema.empty_table().rename_columns(names), whole)
    for batch in reader:
        yield _to_frame(pa.table(batch).rename_columns(names), whole)


def _distinct(names: list[str]) -> list[str]:
    found: dict[str, None] = {}
    for name in names:
        while name in found:
            name = f"{name}_{len(found)}"
        found[name] = None
    return list(found)


def _is_lost_in_arrow(kind: DuckDBPyType) -> bool:
    inner = [child for _, child in kind.children] if kind.id in _NESTED else []
    return kind.id in _NOT_IN_ARROW or any(
        _is_lost_in_arrow(child) for child in inner if isinstance(child, DuckDBPyType)
    )


def _to_frame(table: pa.Table, whole: set[str]) -> pd.DataFrame:
    objects = {}
    for name, column in zip(table.column_names, table.columns, strict=True):
        # DuckDB's sums are 128-bit decimals. As Python numbers they keep every digit.
        if name in whole or pa.types.is_decimal(column.type):
            convert = int if name in whole or not column.type.scale else float
            objects[name] = [None if v is None else convert(v) for v in column.to_pylist()]
        elif pa.types.is_nested(column.type):
            objects[name] = column.to_pylist()
        elif pa.types.is_timestamp(column.type):
            _refuse_infinity(name, column)
    others = table.drop_columns(list(objects))
    frame = others.to_pandas(integer_object_nulls=True, use_threads=False)
    for name, values in objects.items():
        frame.insert(table.column_names.index(name), name, pd.Series(values, dtype=object))
    return frame


def _refuse_infinity(name: str, times: pa.ChunkedArray) -> None:
    """Arrow has the largest number for it, which pandas would show as a date."""
    if pc.max(pc.abs(times.cast(pa.int64()))).as_py() == 2**63 - 1:
        raise ValueError(f"{name} holds an infinite time. Cast it to VARCHAR.")

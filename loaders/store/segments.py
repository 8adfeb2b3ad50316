"""The catalog's schema, and its Parquet segments: a row per run."""

from collections.abc import Iterable, Sequence
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from loaders.store.files import sync, unique_name
from loaders.store.store import DamagedFileError, Store
from models.labels import plain
from models.runs import RUN_FIELDS, TEXT_FIELDS, Run

# Bookkeeping that is stored with a run and never shown as part of it.
INTERNAL_FIELDS = ("trace_path", "log_identity")

SCHEMA = pa.schema(
    (
        name,
        pa.bool_()
        if name == "has_trace"
        else pa.string()
        if name in TEXT_FIELDS or name in INTERNAL_FIELDS
        else pa.float64(),
    )
    for name in (*RUN_FIELDS, *INTERNAL_FIELDS)
)


def _as_text(values: Iterable[Any]) -> pa.Array:
    return pa.array([None if value is None else plain(value) for value in values], pa.string())


def runs_to_table(runs: Sequence[Run]) -> pa.Table:
    """The schema's columns, then the users' own: numeric unless a value is text."""
    present = dict.fromkeys(name for run in runs for name in run)
    columns = {}
    for name in dict.fromkeys([*SCHEMA.names, *present]):
        kind = SCHEMA.field(name).type if name in SCHEMA.names else None
        if name not in present:
            columns[name] = pa.nulls(len(runs), kind)
            continue
        values = [run.get(name) for run in runs]
        if kind == pa.bool_():
            columns[name] = pa.array(values, kind)
        elif kind == pa.string() or any(isinstance(value, str) for value in values):
            columns[name] = _as_text(values)
        else:
            numbers = [None if value is None else float(value) for value in values]
            columns[name] = pa.array(numbers, pa.float64())
    return pa.table(columns)


def join_tables(tables: Sequence[pa.Table]) -> pa.Table:
    """A user's column that is text in one table becomes text in all."""
    text = {field.name for table in tables for field in table.schema if field.type == pa.string()}
    unified = []
    for table in tables:
        for index, field in enumerate(table.schema):
            if field.name in text and field.type != pa.string():
                table = table.set_column(index, field.name, _as_text(table[index].to_pylist()))
        unified.append(table)
    return pa.concat_tables(unified, promote_options="default")


def write_segment(store: Store, table: pa.Table) -> str:
    relative = f"catalog/segment-{unique_name()}.parquet"
    # Sorted so that a page's filter skips the row groups of other campaigns and workloads.
    order = [(name, "ascending") for name in ("campaign", "workload")]
    path = store.path(relative)
    pq.write_table(
        table.sort_by(order),
        path,
        compression="zstd",
        row_group_size=8192,
        write_page_checksum=True,
    )
    sync(path)
    return relative


def read_segment(store: Store, relative: str, columns: list[str] | None = None) -> pa.Table:
    path = store.path(relative)
    try:
        with pq.ParquetFile(path, page_checksum_verification=True) as segment:
            return segment.read(columns)
    except (OSError, pa.ArrowException) as error:
        raise DamagedFileError(path, error) from error

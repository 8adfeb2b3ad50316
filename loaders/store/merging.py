"""Write a segment from new runs and old segments a row group at a time, so that any size fits."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from jouletrace.loaders.store.segments import (
    SCHEMA,
    SegmentFile,
    conformed,
    is_own_column,
    join_tables,
    merged_schema,
    select_runs,
    without_empty_columns,
)
from jouletrace.models.arrays import Array, Mask

_GROUP_ROWS = 8192
_SLICE_ROWS = 8 * _GROUP_ROWS
# Sorted by these, so that a page's filter skips the row groups of other campaigns and workloads.
_ORDER = ("campaign", "workload")


@dataclass(frozen=True)
class Part:
    """Some of a new segment's runs, which are not read until they are written."""

    keys: pa.Table
    # The users' own columns in which the runs kept from its table or segment have a value.
    own_fields: pa.Schema
    read: Callable[[], pa.Table]


def _parts(
    names: Sequence[str], pieces: Iterable[tuple[pa.Table, Callable[[], pa.Table]]]
) -> list[Part]:
    """Each piece is a table with some runs' keys and own columns, and a way to read those runs."""
    parts, filled = [], dict[str, pa.Field]()
    for outline, read in pieces:
        parts.append((outline.select(_ORDER), read))
        filled |= {field.name: field for field in without_empty_columns(outline).schema}
    own = pa.schema(filled[name] for name in names if name in filled and is_own_column(name))
    return [Part(keys, own, read) for keys, read in parts]


def parts_of_table(runs: pa.Table) -> list[Part]:
    slices = (runs.slice(start, _SLICE_ROWS) for start in range(0, len(runs), _SLICE_ROWS))
    return _parts(runs.column_names, ((s, partial(without_empty_columns, s)) for s in slices))


def parts_of_segment(segment: SegmentFile, is_kept: Mask) -> list[Part]:
    outline = [*_ORDER, *filter(is_own_column, segment.names)]
    pieces = (
        (segment.read(group, which, outline), partial(segment.read, group, which))
        for group, which in segment.groups_with(is_kept)
    )
    return _parts(segment.names, pieces)


def count_runs(parts: Sequence[Part]) -> int:
    return sum(len(part.keys) for part in parts)


def write_segment(parts: Sequence[Part], file: BinaryIO | pa.NativeFile) -> None:
    schema = merged_schema([SCHEMA, *(part.own_fields for part in parts)])
    keys = pa.concat_tables(part.keys for part in parts)
    order = pc.sort_indices(keys, [(name, "ascending") for name in _ORDER]).to_numpy()
    recurring = [name for name in schema.names if name not in ("run_id", "source")]
    with pq.ParquetWriter(file, schema, compression="zstd", use_dictionary=recurring) as writer:
        for runs in _row_groups(parts, order.view(np.int64)):
            writer.write_table(conformed(runs, schema))


def _row_groups(parts: Sequence[Part], order: Array) -> Iterator[pa.Table]:
    """Old segments are in this order already, so each of their parts is read about once."""
    starts = np.cumsum([0, *(len(part.keys) for part in parts)])
    held: dict[int, pa.Table] = {}
    for first in range(0, len(order), _GROUP_ROWS):
        wanted = order[first : first + _GROUP_ROWS]
        owners = np.searchsorted(starts, wanted, "right") - 1
        held = {at: held.get(at) or parts[at].read() for at in np.unique(owners).tolist()}
        pieces = [select_runs(held[at], wanted[owners == at] - starts[at]) for at in held]
        yield select_runs(join_tables(pieces), np.argsort(np.argsort(owners, kind="stable")))

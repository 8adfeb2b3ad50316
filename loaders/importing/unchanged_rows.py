"""Find the rows of tables that the store already holds just as they read, a column at a time."""

from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from jouletrace.loaders.store.catalog import Catalog
from jouletrace.loaders.store.segments import SegmentFile, join_tables, select_runs
from jouletrace.models.arrays import Mask

# A row may move to another line, sheet, file or folder, and still be the same run.
_NOT_COMPARED = ("source", "source_folder", "sheet")
_ROW_GROUPS_AT_ONCE = 16


def find_unchanged(catalog: Catalog, runs: pa.Table) -> Mask:
    """Mark the runs that equal the stored run of their id. A corrected run equals none."""
    is_unchanged = np.zeros(len(runs), dtype=bool)
    for relative in catalog.manifest.segments:
        segment = SegmentFile(catalog.store, relative)
        found = pc.index_in(segment.columns(["run_id"])[0], runs["run_id"])
        groups = segment.groups_with(np.asarray(found.is_valid()))
        positions = found.drop_null().to_numpy()
        while parts := [segment.read(*group) for group in islice(groups, _ROW_GROUPS_AT_ONCE)]:
            stored = join_tables(parts)
            own, positions = np.split(positions, [len(stored)])
            # Taking from a slice spares Arrow a copy of the whole table.
            near = runs[own.min() : own.max() + 1]
            is_unchanged[own] = _are_equal(stored, select_runs(near, own - own.min()))
    return is_unchanged


def _are_equal(stored: pa.Table, read: pa.Table) -> Mask:
    # Joined, so that a number equals itself where its column has become text.
    both, are_equal = join_tables([stored, read]), np.ones(len(read), dtype=bool)
    for name, column in zip(both.column_names, both.columns, strict=True):
        if name not in _NOT_COMPARED and column.null_count < len(both):
            old, new = column[: len(read)], column[len(read) :]
            are_null = pc.and_(old.is_null(), new.is_null())
            are_equal &= np.asarray(pc.coalesce(pc.equal(old, new), are_null))
    return are_equal

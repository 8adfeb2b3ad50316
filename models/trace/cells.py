"""Reduce rows to cells: per lane and time bucket, a count, sums, minima and maxima.

Cells reduce to wider cells by the same code, which is why rollups and raw rows can be mixed in one
answer. A cell has `lane`, `t_ns` (its start on the grid) and `rows`; a sum under each amount's
name; and `*_min` and `*_max` columns.
"""

from collections.abc import Callable, Sequence

import numpy as np

from jouletrace.models.arrays import Array, Columns
from jouletrace.models.trace.series import Series, concatenate, length, run_starts

# Every bucket width: 1, 2, 5, 10, … ns.
WIDTHS_NS = tuple(step * 10**exponent for exponent in range(19) for step in (1, 2, 5))

# Applies a ufunc over the members of each cell.
_Fold = Callable[[np.ufunc, Array], Array]
# `reduceat` pays per cell and `at` per member; they cost the same at about this many members.
_MEMBERS_FOR_REDUCEAT = 8


def bucket_width_ns(from_ns: int, to_ns: int, most_buckets: int) -> int:
    """The narrowest width whose grid cuts the window into few enough buckets."""
    fitting = (w for w in WIDTHS_NS if (to_ns - 1) // w - from_ns // w < most_buckets)
    return next(fitting, WIDTHS_NS[-1])


def rows_to_cells(series: Series, rows: Columns, width_ns: int) -> Columns:
    """Reduce rows that are sorted by lane and time."""
    cells = {"lane": rows[series.lane], "t_ns": rows["t_ns"]}
    cells |= {name: rows[name] for name in series.amounts if name in rows}
    for name, values in series.ranged(rows).items():
        cells[f"{name}_min"] = cells[f"{name}_max"] = values
    if series.sampled:
        cells["end_ns_max"] = rows["t_ns"]
    if "gap_ns" in rows:
        # A core's first event has no gap, and the mean gap must not count it.
        cells["gaps"] = ~np.isnan(rows["gap_ns"])
    return widen(cells, width_ns)


def widen(cells: Columns, width_ns: int, apart: Sequence[str] = ("lane",)) -> Columns:
    """Fold together neighbouring cells that share a bucket and agree on the `apart` columns."""
    if not length(cells):
        return {}
    keys = {name: cells[name] for name in apart} | {"t_ns": cells["t_ns"] // width_ns * width_ns}
    return _fold_cells(cells, keys, run_starts(*keys.values()))


def merge(parts: list[Columns], width_ns: int) -> Columns:
    """One cell per lane and bucket, sorted that way, from cells in any order."""
    cells = concatenate(parts)
    if not cells:
        return {}
    keys = {"lane": cells["lane"], "t_ns": cells["t_ns"] // width_ns * width_ns}
    order = np.lexsort((keys["t_ns"], keys["lane"]))
    return _fold_cells(cells, keys, run_starts(*(key[order] for key in keys.values())), order)


def across_lanes(cells: Columns, width_ns: int) -> Columns:
    """One cell per bucket, over all lanes."""
    return merge([cells | {"lane": np.zeros_like(cells["lane"])}], width_ns) if cells else {}


def per_lane(cells: Columns) -> Columns:
    """One cell per lane, over all time, from cells sorted by lane."""
    return widen(cells | {"t_ns": np.zeros_like(cells["t_ns"])}, 1) if cells else {}


def _fold_cells(
    cells: Columns, keys: Columns, starts: Array, order: Array | None = None
) -> Columns:
    """Taken in `order`, each new cell's members run from one of `starts` to the next."""
    sizes = np.diff(starts, append=length(cells))
    firsts = starts if order is None else order[starts]
    if order is None and length(cells) >= _MEMBERS_FOR_REDUCEAT * len(starts):

        def fold(ufunc: np.ufunc, values: Array) -> Array:
            return ufunc.reduceat(values, starts)
    else:
        others = np.delete(np.arange(length(cells)) if order is None else order, starts)
        owners = np.repeat(np.arange(len(starts)), sizes - 1)

        def fold(ufunc: np.ufunc, values: Array) -> Array:
            folded = values[firsts]
            ufunc.at(folded, owners, values[others])
            return folded

    wider = {name: key[firsts] for name, key in keys.items()}
    if "rows" not in cells:
        wider["rows"] = sizes
    return wider | {n: _reduce(n, values, fold) for n, values in cells.items() if n not in wider}


def _reduce(name: str, values: Array, fold: _Fold) -> Array:
    if name.endswith("_min"):
        return fold(np.fmin, values)
    if name.endswith("_max"):
        return fold(np.fmax, values)
    if values.dtype.kind != "f":
        return fold(np.add, values.astype(np.int64, copy=False))
    sums = fold(np.add, values)
    if not np.isnan(sums).any():
        return sums
    # Sum what was measured; a cell with nothing measured stays NaN.
    missing = np.isnan(values)
    sums = fold(np.add, np.where(missing, 0, values))
    sums[fold(np.logical_and, missing)] = np.nan
    return sums

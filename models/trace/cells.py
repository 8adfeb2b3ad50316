"""Reduce rows to cells: per lane and time bucket, a count, sums, minima and maxima.

Cells reduce to wider cells by the same code, which is why rollups and raw rows can be mixed in one
answer. A cell has `lane`, `t_ns` (its start on the grid) and `rows`; a sum under each amount's
name; and `*_min` and `*_max` columns.
"""

import numpy as np

from models.trace.series import Array, Columns, Series, concatenate, length, run_starts, select

# Rollup widths. Each divides every wider bucket of the 1-2-5 series.
LEVELS_NS = tuple(10**exponent for exponent in range(3, 13))


def bucket_width_ns(from_ns: int, to_ns: int, most_buckets: int) -> int:
    """The narrowest of 1, 2, 5, 10, … ns whose grid cuts the window into few enough buckets."""
    decade = 1
    while True:
        for width in (decade, 2 * decade, 5 * decade):
            if (to_ns - 1) // width - from_ns // width < most_buckets or width > abs(to_ns) + abs(
                from_ns
            ):
                return width
        decade *= 10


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


def widen(cells: Columns, width_ns: int) -> Columns:
    """Fold together neighbouring cells that share a lane and a bucket."""
    if not length(cells):
        return {}
    bucket = cells["t_ns"] // width_ns
    starts = run_starts(cells["lane"], bucket)
    wider = {"lane": cells["lane"][starts], "t_ns": bucket[starts] * width_ns}
    if "rows" not in cells:
        wider["rows"] = np.diff(starts, append=len(bucket))
    for name, values in cells.items():
        if name not in wider:
            wider[name] = _reduce(name, values, starts)
    return wider


def merge(parts: list[Columns], width_ns: int) -> Columns:
    """One cell per lane and bucket, sorted that way, from cells in any order."""
    cells = concatenate(parts)
    if not cells:
        return {}
    return widen(select(cells, np.lexsort((cells["t_ns"], cells["lane"]))), width_ns)


def across_lanes(cells: Columns, width_ns: int) -> Columns:
    """One cell per bucket, over all lanes."""
    return merge([cells | {"lane": np.zeros_like(cells["lane"])}], width_ns) if cells else {}


def per_lane(cells: Columns) -> Columns:
    """One cell per lane, over all time, from cells sorted by lane."""
    return widen(cells | {"t_ns": np.zeros_like(cells["t_ns"])}, 1) if cells else {}


def _reduce(name: str, values: Array, starts: Array) -> Array:
    if name.endswith("_min"):
        return np.fmin.reduceat(values, starts)
    if name.endswith("_max"):
        return np.fmax.reduceat(values, starts)
    if values.dtype.kind != "f":
        return np.add.reduceat(values, starts, dtype=np.int64)
    sums = np.add.reduceat(values, starts)
    if not np.isnan(sums).any():
        return sums
    # Sum what was measured; a cell with nothing measured stays NaN.
    missing = np.isnan(values)
    sums = np.add.reduceat(np.where(missing, 0, values), starts)
    sums[np.logical_and.reduceat(missing, starts)] = np.nan
    return sums

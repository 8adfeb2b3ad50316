"""Answer questions about a window of a trace, at a cost that does not grow with the run.

Blocks that lie wholly inside the window are answered from the index or the rollups. Only the blocks
that its edges cut are read row by row, so every answer is exact.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from loaders.store.trace_reader import Trace
from models.trace.cells import bucket_width_ns, merge, rows_to_cells, widen
from models.trace.distributions import HISTOGRAM_COLUMNS, histogram
from models.trace.series import (
    ALL_SERIES,
    EVENTS,
    Array,
    Columns,
    Series,
    concatenate,
    length,
    select,
)
from models.trace.window import DEFAULT_BUCKETS, MAX_SINGLE_EVENTS, Window


def _in_time_order(events: Columns) -> Columns:
    return select(events, np.argsort(events["t_ns"], kind="stable")) if events else {}


@dataclass(frozen=True)
class Zoom:
    trace: Trace
    from_ns: int
    to_ns: int
    # None for all of them. Energy belongs to packages and is never narrowed by this.
    cpus: Sequence[int] | None = None

    def window(self, most_buckets: int = DEFAULT_BUCKETS, tsc_khz: float | None = None) -> Window:
        width_ns = bucket_width_ns(self.from_ns, self.to_ns, most_buckets)
        cells, overhang, events = {}, {}, None
        for series in ALL_SERIES:
            inside, cut = self._split(series)
            level_ns = max(
                (level for level in self.trace.levels_ns[series.name] if width_ns % level == 0),
                default=0,
            )
            few = series is EVENTS and inside["rows"].sum() <= MAX_SINGLE_EVENTS
            rolled_up = inside["finest_level_ns"] <= (0 if few else level_ns)
            parts, kept, later = [], [], []
            if rolled_up.any():
                blocks = np.unique(inside["block"][rolled_up])
                rollup = self.trace.rollup(series, level_ns, blocks, self._lanes(series))
                parts.append(widen(rollup, width_ns))
            for block in np.union1d(inside["block"][~rolled_up], cut).tolist():
                rows, beyond = self._rows_and_overhang(series, block)
                parts.append(rows_to_cells(series, rows, width_ns))
                later.append(beyond)
                kept += [rows] if few else []
            cells[series.name] = merge(parts, width_ns)
            overhang[series.name] = concatenate(later)
            if few and sum(map(length, kept)) <= MAX_SINGLE_EVENTS:
                events = _in_time_order(concatenate(kept))
        cpus = tuple(cpu for cpu in self.trace.cpus if self.cpus is None or cpu in self.cpus)
        measured = self.trace.measured
        return Window(
            self.from_ns, self.to_ns, width_ns, cpus, tsc_khz, measured, cells, overhang, events
        )

    def histograms(self) -> dict[str, Array]:
        inside, cut = self._split(EVENTS)
        edges = [self._events(block) for block in cut.tolist()]
        return {
            name: sum(
                (histogram(rows[name]) for rows in edges),
                self.trace.histogram(name, inside["entry"]),
            )
            for name in HISTOGRAM_COLUMNS
            if name in self.trace.measured
        }

    def largest(self, name: str, count: int) -> Columns:
        """The events with the greatest values of a column, greatest first."""
        if name not in self.trace.measured:
            return {}
        inside, cut = self._split(EVENTS)
        ranked = inside["block"][np.argsort(-inside[f"{name}_max"], kind="stable")]
        # Each block holds its own maximum, so the top blocks hold all the top events.
        candidates = [*cut.tolist(), *list(dict.fromkeys(ranked.tolist()))[:count]]

        def top(rows: Columns) -> Columns:
            if not length(rows):
                return {}
            values = rows[name][~np.isnan(rows[name])]
            floor = np.partition(values, -count)[-count] if len(values) > count else 0
            rows = select(rows, rows[name] >= floor)
            return select(rows, np.lexsort((rows["t_ns"], -rows[name]))[:count])

        return top(concatenate([top(self._events(block)) for block in candidates]))

    def events(self, skip: int = 0) -> Iterator[Columns]:
        """The window's events in time order, a block at a time, without reading skipped blocks."""
        inside, cut = self._split(EVENTS)
        blocks = np.union1d(inside["block"], cut)
        whole_rows = np.bincount(
            np.searchsorted(blocks, inside["block"]), inside["rows"], len(blocks)
        )
        for block, known in zip(blocks.tolist(), whole_rows.astype(int).tolist(), strict=True):
            if 0 < known <= skip:
                skip -= known
                continue
            rows = self._events(block)
            if length(rows) > skip:
                yield select(_in_time_order(rows), slice(skip, None))
            skip = max(0, skip - length(rows))

    def page(self, skip: int, count: int) -> Columns:
        parts: list[Columns] = []
        for rows in self.events(skip):
            parts.append(select(rows, slice(count)))
            count -= length(parts[-1])
            if not count:
                break
        return concatenate(parts)

    def _lanes(self, series: Series) -> Sequence[int] | None:
        return self.cpus if series.lane == "cpu" else None

    def _events(self, block: int) -> Columns:
        return self.trace.rows(EVENTS, block, self.from_ns, self.to_ns, self.cpus)

    def _split(self, series: Series) -> tuple[Columns, Array]:
        """The index entries of blocks wholly inside the window, and the blocks that it cuts."""
        index, lanes = self.trace.index[series], self._lanes(series)
        # A sample reaches back over its interval, so it can touch a window that ends before it.
        begins_ns = index["previous_ns"] if series.sampled else index["first_ns"]
        wanted = np.ones(length(index), bool) if lanes is None else np.isin(index["lane"], lanes)
        touched = wanted & (begins_ns < self.to_ns) & (index["last_ns"] >= self.from_ns)
        whole = (index["first_ns"] >= self.from_ns) & (index["last_ns"] < self.to_ns)
        partial = np.isin(index["block"], index["block"][wanted & ~whole], kind="table")
        return select(index, touched & ~partial), np.unique(index["block"][touched & partial])

    def _rows_and_overhang(self, series: Series, block: int) -> tuple[Columns, Columns]:
        if not series.sampled:
            return self._events(block), {}
        rows = self.trace.rows(series, block, self.from_ns, None, self._lanes(series))
        beyond = rows["t_ns"] >= self.to_ns
        overhang = select(rows, beyond & (rows["t_ns"] - rows["interval_ns"] < self.to_ns))
        return select(rows, ~beyond), rows_to_cells(series, overhang, 1)

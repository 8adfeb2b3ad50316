"""Answer questions about a window of a trace, at a cost that does not grow with the run.

Blocks that lie wholly inside the window are answered from the index or the rollups. Only the blocks
that its edges cut are read row by row, so every answer is exact.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from jouletrace.loaders.traces.reader import Trace
from jouletrace.models.arrays import Array, Columns
from jouletrace.models.trace.cells import bucket_width_ns, merge, rows_to_cells
from jouletrace.models.trace.distributions import BIN_COUNT, HISTOGRAM_COLUMNS, histogram
from jouletrace.models.trace.series import (
    ALL_SERIES,
    COUNTERS,
    ENERGY,
    EVENTS,
    Series,
    concatenate,
    length,
    select,
)
from jouletrace.models.trace.window import DEFAULT_BUCKETS, MAX_SINGLE_EVENTS, Window

# A quiet core's few events can lie in every block of a run, and fetching them would read it all.
_MOST_BLOCKS_FOR_SINGLE_EVENTS = 16
# Blocks of samples are small, and reading several at once spreads the fixed cost of a read.
_SAMPLE_BLOCKS_AT_ONCE = 6


def _in_time_order(events: Columns) -> Columns:
    return select(events, np.argsort(events["t_ns"], kind="stable")) if events else {}


@dataclass(frozen=True)
class Zoom:
    trace: Trace
    from_ns: int
    to_ns: int
    # None for all of them. Energy belongs to packages and is never narrowed by this.
    cpus: Sequence[int] | None = None

    @property
    def shown_cpus(self) -> tuple[int, ...]:
        return tuple(cpu for cpu in self.trace.cpus if self.cpus is None or cpu in self.cpus)

    def window(self, most_buckets: int = DEFAULT_BUCKETS, tsc_khz: float | None = None) -> Window:
        width_ns = bucket_width_ns(self.from_ns, self.to_ns, most_buckets)
        cells, overhang, events = {}, {}, None
        for series in ALL_SERIES:
            inside, cut = self._split(series)
            few = (
                series is EVENTS
                and inside["rows"].sum() <= MAX_SINGLE_EVENTS
                and length(inside) <= _MOST_BLOCKS_FOR_SINGLE_EVENTS
            )
            parts, left = ([], inside["block"]) if few else self._roll(series, inside, width_ns)
            kept, later = [], []
            for rows, beyond in self._rows_and_overhang(series, sorted([*left.tolist(), *cut])):
                parts.append(rows_to_cells(series, rows, width_ns))
                later.append(beyond)
                kept += [rows] if few else []
            cells[series.name] = merge(parts, width_ns)
            overhang[series.name] = concatenate(later)
            if few and sum(map(length, kept)) <= MAX_SINGLE_EVENTS:
                events = _in_time_order(concatenate(kept))
        cpus, measured = self.shown_cpus, self.trace.measured
        return Window(
            self.from_ns, self.to_ns, width_ns, cpus, tsc_khz, measured, cells, overhang, events
        )

    def cut_samples(self, edges_ns: Array) -> dict[str, Columns]:
        """By series name, the samples that start before one of the edges and end at or after it."""

        def are_cut(starts_ns: Array, ends_ns: Array) -> Array:
            after = np.searchsorted(edges_ns, [starts_ns, ends_ns], "right")
            return after[0] < after[1]

        found = {}
        for series in (COUNTERS, ENERGY):
            index, lanes, parts = self.trace.index[series], self._lanes(series), []
            wanted = are_cut(index["previous_ns"], index["last_ns"])
            if lanes is not None:
                wanted &= np.isin(index["lane"], lanes)
            for rows in self._read_samples(series, np.unique(index["block"][wanted]).tolist()):
                ends_ns = rows["t_ns"]
                parts.append(select(rows, are_cut(ends_ns - rows["interval_ns"], ends_ns)))
            found[series.name] = concatenate(parts)
        return found

    def count(self) -> int:
        """Count the window's events."""
        inside, cut = self._split(EVENTS)
        return int(inside["rows"].sum()) + sum(length(self._events(block)) for block in cut)

    def histograms(self) -> dict[str, Array]:
        inside, cut = self._split(EVENTS)
        names = [name for name in HISTOGRAM_COLUMNS if name in self.trace.measured]
        counts = {name: np.zeros(BIN_COUNT, dtype=np.int64) for name in names}
        whole = inside["block"].tolist()
        if whole and self.trace.has_histograms:
            counts = self.trace.histograms_through(whole[-1], self.cpus)
            before = self.trace.histograms_through(whole[0] - 1, self.cpus)
            counts, whole = {name: counts[name] - before[name] for name in names}, []
        for rows in map(self._events, [*whole, *cut]):
            for name in names:
                counts[name] += histogram(rows[name])
        return counts

    def largest(self, name: str, count: int) -> Columns:
        """The events with the greatest values of a column: greatest first, then earliest first."""
        if name not in self.trace.measured:
            return {}
        inside, cut = self._split(EVENTS)
        index = self.trace.index[EVENTS]
        wanted = np.isin(index["block"], inside["block"], kind="table")
        if self.cpus is not None:
            wanted &= np.isin(index["lane"], self.cpus)
        # Each entry holds its own maximum, so no event outside the top entries' blocks beats them.
        ranked = index["block"][wanted][np.argsort(-index[f"{name}_max"][wanted], kind="stable")]
        candidates = sorted({*cut, *ranked[:count].tolist()})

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
        whole_rows = dict(zip(inside["block"].tolist(), inside["rows"].tolist(), strict=True))
        for block, known in sorted((whole_rows | dict.fromkeys(cut, 0)).items()):
            if 0 < known <= skip:
                skip -= known
                continue
            rows = self._events(block)
            if length(rows) > skip:
                yield select(_in_time_order(rows), slice(skip, None))
            skip = max(0, skip - length(rows))

    def samples(self, series: Series) -> Iterator[Columns]:
        """The samples that end in the window or reach back into it, a few blocks at a time."""
        inside, cut = self._split(series)
        for rows in self._read_samples(series, sorted([*inside["block"].tolist(), *cut])):
            yield select(rows, rows["t_ns"] - rows["interval_ns"] < self.to_ns)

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
        return self._edge_events.get(block) or self._read_events(block)

    def _read_events(self, block: int) -> Columns:
        return self.trace.rows(EVENTS, [block], self.from_ns, self.to_ns, self.cpus)

    def _read_samples(self, series: Series, blocks: list[int]) -> Iterator[Columns]:
        """Those that end after the window are kept, since they may reach back into it."""
        for start in range(0, len(blocks), _SAMPLE_BLOCKS_AT_ONCE):
            some, lanes = blocks[start : start + _SAMPLE_BLOCKS_AT_ONCE], self._lanes(series)
            yield self.trace.rows(series, some, self.from_ns, self.trace.end_ns, lanes)

    @cached_property
    def _edge_events(self) -> dict[int, Columns]:
        """Every question about the window needs these, and a page asks several."""
        return {block: self._read_events(block) for block in self._split(EVENTS)[1]}

    def _split(self, series: Series) -> tuple[Columns, list[int]]:
        """The blocks wholly inside the window, and the numbers of those that it cuts."""
        blocks = self.trace.blocks(series, self._lanes(series))
        touched = (blocks["begins_ns"] < self.to_ns) & (blocks["last_ns"] >= self.from_ns)
        whole = (blocks["first_ns"] >= self.from_ns) & (blocks["last_ns"] < self.to_ns)
        whole_group = ~np.isin(blocks["group"], blocks["group"][~whole], kind="table")
        inside = select(blocks | {"whole_group": whole_group}, np.flatnonzero(whole))
        return inside, blocks["block"][touched & ~whole].tolist()

    def _roll(self, series: Series, inside: Columns, width_ns: int) -> tuple[list[Columns], Array]:
        """Cells from the rollups, and the blocks that are too sparse to have them."""
        fitting = (level for level in self.trace.levels_ns[series.name] if width_ns % level == 0)
        widest_ns = max(fitting, default=0)
        by_group = inside["whole_group"] & (inside["block_level_ns"] < widest_ns)
        levels_ns = np.where(by_group, widest_ns, np.minimum(inside["block_level_ns"], widest_ns))
        labels = np.where(by_group, inside["group"], inside["block"])
        covered = inside["finest_level_ns"] <= levels_ns
        parts = [
            self.trace.rollup(
                series, level_ns, labels[covered & (levels_ns == level_ns)], self._lanes(series)
            )
            for level_ns in sorted(set(levels_ns[covered].tolist()))
        ]
        return parts, inside["block"][~covered]

    def _rows_and_overhang(
        self, series: Series, blocks: list[int]
    ) -> Iterator[tuple[Columns, Columns]]:
        """In pieces: the rows inside the window, and cells of the samples that straddle its end."""
        if not series.sampled:
            yield from ((self._events(block), {}) for block in blocks)
            return
        for rows in self._read_samples(series, blocks):
            beyond = rows["t_ns"] >= self.to_ns
            if not beyond.any():
                yield rows, {}
                continue
            reaching = np.flatnonzero(beyond & (rows["t_ns"] - rows["interval_ns"] < self.to_ns))
            overhang = rows_to_cells(series, select(rows, reaching), 1)
            yield select(rows, np.flatnonzero(~beyond)), overhang

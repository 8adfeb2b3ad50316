"""A run's figures, summed from its trace as the trace streams past."""

from collections import Counter, defaultdict

import numpy as np

from jouletrace.models.arrays import Array, Columns
from jouletrace.models.metrics import TRACE_PERCENTILES
from jouletrace.models.runs import Run
from jouletrace.models.trace.distributions import Percentiles
from jouletrace.models.trace.series import COUNTERS, ENERGY, EVENTS, NS_PER_S, Series, length

# RAPL updates about once a millisecond, so one interval can hold one update or two.
PEAK_POWER_SPAN_NS = 10_000_000


class _Package:
    """One package's energy, sampled time and peak power."""

    def __init__(self) -> None:
        self.peak_w: float | None = None
        # Running totals at the recent readings, as far back as the next peak could reach.
        self._elapsed_ns: Array = np.zeros(1, dtype=np.int64)
        self._used_j: Array = np.zeros(1)

    @property
    def span_ns(self) -> int:
        return int(self._elapsed_ns[-1])

    @property
    def energy_j(self) -> float:
        return float(self._used_j[-1])

    def add(self, interval_ns: Array, energy_j: Array) -> None:
        elapsed = np.concatenate([self._elapsed_ns, self.span_ns + np.cumsum(interval_ns)])
        used = np.concatenate([self._used_j, self.energy_j + np.cumsum(energy_j)])
        start = np.searchsorted(elapsed, elapsed - PEAK_POWER_SPAN_NS, side="right") - 1
        end = np.flatnonzero(start >= 0)
        if len(end):
            watts = (used[end] - used[start[end]]) / (elapsed[end] - elapsed[start[end]]) * NS_PER_S
            self.peak_w = max(self.peak_w or 0.0, float(watts.max()))
        keep = max(int(start[-1]), 0)
        self._elapsed_ns, self._used_j = elapsed[keep:], used[keep:]


class TraceSummary:
    def __init__(self) -> None:
        self.first_ns: int | None = None
        self.last_ns = 0
        self.event_count = 0
        self._sums: Counter[str] = Counter()
        self._packages: defaultdict[int, _Package] = defaultdict(_Package)
        self._gaps_ns = Percentiles()
        self._batches_bytes = Percentiles()

    def add(self, series: Series, rows: Columns) -> None:
        """Take in one block, sorted by lane and time. Events come with their gaps."""
        if series is ENERGY:
            for package in np.unique(rows["package"]).tolist():
                own = rows["package"] == package
                self._packages[package].add(rows["interval_ns"][own], rows["energy_j"][own])
            return
        for name in series.amounts:
            if name in rows and name != "gap_ns":
                values = rows[name]
                measured = values[~np.isnan(values)] if values.dtype.kind == "f" else values
                if len(measured):
                    self._sums[name] += int(measured.sum())
        if series is EVENTS:
            if self.first_ns is None:
                self.first_ns = int(rows["t_ns"].min())
            self.last_ns = int(rows["t_ns"].max())
            self.event_count += length(rows)
            self._gaps_ns.add(rows["gap_ns"])
            if "rx_bytes" in rows:
                self._batches_bytes.add(rows["rx_bytes"])

    def fields(self) -> Run:
        run: Run = {
            name: self._sums[name]
            for name in (*EVENTS.amounts, *COUNTERS.amounts)
            if name in self._sums
        }
        if sampled_ns := run.pop("interval_ns", None):
            run["counter_span_s"] = sampled_ns / NS_PER_S
        if "busy_ns" in run:
            run["cpu_busy_s"] = run.pop("busy_ns") / NS_PER_S
        if self.first_ns is not None:
            run["interrupts"] = self.event_count - self._sums["polls"]
            run["trace_span_s"] = (self.last_ns - self.first_ns) / NS_PER_S
        for rank in TRACE_PERCENTILES:
            if (gap_ns := self._gaps_ns.at(rank)) is not None:
                run[f"gap_p{rank}_us"] = gap_ns / 1e3
            if (batch_bytes := self._batches_bytes.at(rank)) is not None:
                run[f"batch_p{rank}_bytes"] = batch_bytes
        return run | self._energy_fields()

    def _energy_fields(self) -> Run:
        packages = {number: p for number, p in self._packages.items() if p.span_ns}
        if not packages:
            return {}
        energy_j = sum(package.energy_j for package in packages.values())
        # Packages are read over different spans. This one makes J / span the sum of their watts.
        joules_per_ns = sum(package.energy_j / package.span_ns for package in packages.values())
        peaks_w = [package.peak_w for package in packages.values() if package.peak_w is not None]
        return {
            "energy_j": energy_j,
            "energy_packages": len(packages),
            "energy_span_s": energy_j / joules_per_ns / NS_PER_S if energy_j else None,
            "peak_power_w": max(peaks_w, default=None),
        } | {f"package{number}_energy_j": p.energy_j for number, p in packages.items()}

"""Merge the cores' logs of one run by time, and stream them into the store."""

from collections.abc import Iterator

import numpy as np

from jouletrace.loaders.formats.logs.interrupts import AMOUNTS, DRIVER_ROW_LIMIT, CoreLog
from jouletrace.loaders.formats.problems import Problems
from jouletrace.loaders.importing.plan import LogSet
from jouletrace.loaders.store.store import Store
from jouletrace.loaders.traces.writer import TraceWriter
from jouletrace.models.arrays import Columns
from jouletrace.models.labels import count
from jouletrace.models.metrics import CPU_COUNTERS, SLEEP_STATES
from jouletrace.models.quality import add_note
from jouletrace.models.runs import Run
from jouletrace.models.trace.counter_meter import CounterMeter
from jouletrace.models.trace.energy_meter import EnergyMeter
from jouletrace.models.trace.series import COUNTERS, ENERGY, EVENTS, concatenate, length, select

_TEXT_IN_FLIGHT_BYTES = 16 << 20
# The study's servers number their cores alternately across two packages.
_PACKAGES = 2


def merge_by_time(streams: dict[int, Iterator[Columns]]) -> Iterator[dict[int, Columns]]:
    """Rows by core, in steps that never overlap in time."""
    streams = dict(streams)
    held: dict[int, list[Columns]] = {core: [] for core in streams}
    while streams or any(held.values()):
        for core in list(streams):
            # Reading ahead lets every core advance in each step, not just the slowest.
            while len(held[core]) < 3 and core in streams:
                if batch := next(streams[core], None):
                    held[core].append(batch)
                else:
                    del streams[core]
        horizon = min((held[core][-1]["timestamp"][-1] for core in streams), default=np.inf)
        step = {}
        for core, batches in held.items():
            ready = []
            while batches and batches[0]["timestamp"][-1] <= horizon:
                ready.append(batches.pop(0))
            if batches and (end := np.searchsorted(batches[0]["timestamp"], horizon, "right")):
                ready.append(select(batches[0], slice(end)))
                batches[0] = select(batches[0], slice(end, None))
            if ready:
                step[core] = concatenate(ready)
        yield step


class _Converter:
    """Splits merged rows into events, counter intervals and energy intervals."""

    def __init__(self, logs: LogSet, writer: TraceWriter, tsc_khz: float) -> None:
        self._writer = writer
        self._tsc_khz = tsc_khz
        self._is_polling = logs.fields.get("itr_mode") == "poll"
        # EbbRT logs its halts since the previous row as c7; Linux's 14 columns hold residencies.
        self._logs_halts = logs.fields["system"].startswith("ebbrt") or all(
            trace.path.name.lower().startswith("ebbrt") for trace in logs.traces.values()
        )
        self._halts = dict.fromkeys(logs.traces, 0)
        self.counters = {core: CounterMeter(core) for core in logs.traces}
        self.energy = [EnergyMeter(package) for package in range(_PACKAGES)]
        self.origin_tick: int | None = None
        self.cores: set[int] = set()
        self.rows = self.sampled_rows = 0

    def add(self, step: dict[int, Columns]) -> None:
        if self.origin_tick is None:
            self.origin_tick = min(int(rows["timestamp"][0]) for rows in step.values())
        events, counters = [], []
        readings: list[list[Columns]] = [[] for _ in self.energy]
        for core, rows in step.items():
            t_ns = ticks_to_ns(rows["timestamp"] - self.origin_tick, self._tsc_khz)
            event = {"t_ns": t_ns, "cpu": np.full(len(t_ns), core, dtype=np.int16)}
            if self._is_polling:
                event["polls"] = np.ones(len(t_ns), dtype=np.int64)
            events.append(event | {name: rows[name] for name in AMOUNTS})
            counters.append(self._counter_intervals(core, rows, t_ns))
            sampled = np.flatnonzero(rows["joules"])
            readings[core % _PACKAGES].append(
                {"t_ns": t_ns[sampled], "ticks": rows["joules"][sampled]}
            )
            self.cores.add(core)
            self.rows += len(t_ns)
            self.sampled_rows += len(sampled)
        self._writer.add(EVENTS, concatenate(events))
        self._writer.add(COUNTERS, concatenate(counters))
        for meter, parts in zip(self.energy, readings, strict=True):
            if merged := concatenate(parts):
                order = np.argsort(merged["t_ns"], kind="stable")
                self._writer.add(ENERGY, meter.add(merged["t_ns"][order], merged["ticks"][order]))

    def finish(self) -> None:
        for meter in self.energy:
            self._writer.add(ENERGY, meter.finish())

    def _counter_intervals(self, core: int, rows: Columns, t_ns: np.ndarray) -> Columns:
        sampled = np.flatnonzero(rows["instructions"] | rows["cycles"] | rows["ref_cycles"])
        totals = {"t_ns": t_ns} | {name: rows[name] for name in CPU_COUNTERS}
        if "c1" in rows:
            totals |= {f"{state}_entries": rows[state] for state in SLEEP_STATES if state in rows}
        elif self._logs_halts:
            totals["c7_entries"] = self._halts[core] + np.cumsum(rows["c7"])
            self._halts[core] = int(totals["c7_entries"][-1])
        return self.counters[core].add(select(totals, sampled)) if len(sampled) else {}


def ticks_to_ns(ticks: np.ndarray | int, tsc_khz: float) -> np.ndarray:
    return np.asarray(np.rint(ticks * (1e6 / tsc_khz))).astype(np.int64)


def _within(batches: Iterator[Columns], window: tuple[int, int] | None) -> Iterator[Columns]:
    for rows in batches:
        if window:
            bounds = np.searchsorted(rows["timestamp"], [window[0], window[1] + 1])
            rows = select(rows, slice(*bounds))
        if length(rows):
            yield rows


def write_trace(
    store: Store, logs: LogSet, window: tuple[int, int] | None, tsc_khz: float, problems: Problems
) -> Run:
    """The run fields that come from the trace; {} if no row lies in the window."""
    cores = {
        core: CoreLog(t.path, t.dialect, problems, store.settings)
        for core, t in sorted(logs.traces.items())
    }
    chunk_bytes = min(4 << 20, max(64 << 10, _TEXT_IN_FLIGHT_BYTES // len(cores)))
    streams = {core: _within(log.batches(chunk_bytes), window) for core, log in cores.items()}
    with TraceWriter(store) as writer:
        converter = _Converter(logs, writer, tsc_khz)
        converter.origin_tick = window[0] if window else None
        for step in filter(None, merge_by_time(streams)):
            converter.add(step)
        converter.finish()
        run = writer.finish(int(ticks_to_ns(window[1] - window[0], tsc_khz)) if window else None)
    if run:
        run["cores"] = len(converter.cores)
        run["lost_events"] = sum(log.lost_events for log in cores.values())
        _add_notes(run, list(cores.values()), converter)
    return run


def _add_notes(run: Run, logs: list[CoreLog], converter: _Converter) -> None:
    ends_early = not run["time_s"] or run["trace_span_s"] < 0.8 * run["time_s"]
    if any(log.hit_driver_limit for log in logs):
        add_note(run, f"a log stops at the driver's limit of {DRIVER_ROW_LIMIT:,} rows", "suspect")
    if any(log.cut_off for log in logs):
        add_note(run, "a log could not be read to its end", "suspect")
    if ends_early and run["time_s"]:
        add_note(run, f"the trace covers {run['trace_span_s'] / run['time_s']:.0%} of the window")
    if converter.rows == converter.sampled_rows >= 100 and not run.get("polls"):
        add_note(run, "every row is a 1 ms sample, so the log may not hold every interrupt")
    for amount, what in (
        (sum(meter.glitches for meter in converter.energy), "out-of-line energy reading"),
        (sum(meter.resets for meter in converter.energy), "energy counter reset"),
        (sum(m.dropped_intervals for m in converter.counters.values()), "impossible counter step"),
    ):
        if amount:
            add_note(run, f"{count(amount, what)} left out")

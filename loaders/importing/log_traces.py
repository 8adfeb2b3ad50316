"""Merge the cores' logs of one run by time, and stream them into the store."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from jouletrace.loaders.formats.logs.interrupts import AMOUNTS, DRIVER_ROW_LIMIT, CoreLog
from jouletrace.loaders.formats.problems import FormatError, Problems
from jouletrace.loaders.importing.log_sets import LogSet, TraceFile
from jouletrace.loaders.settings import Settings
from jouletrace.loaders.store.store import Store
from jouletrace.loaders.traces.writer import TraceWriter
from jouletrace.models.arrays import Columns
from jouletrace.models.labels import count
from jouletrace.models.metrics import CPU_COUNTERS, SLEEP_STATES
from jouletrace.models.quality import add_note
from jouletrace.models.runs import Run
from jouletrace.models.trace.counter_meter import CounterMeter
from jouletrace.models.trace.energy_meter import EnergyMeter
from jouletrace.models.trace.packages import (
    Packages,
    in_study_order,
    infer_packages,
    packages_text,
    parse_packages,
)
from jouletrace.models.trace.series import COUNTERS, ENERGY, EVENTS, concatenate, length, select

_TEXT_IN_FLIGHT_BYTES = 16 << 20
_HEAD_BYTES = 64 << 10
# How many readings of each core are compared, to tell which cores share a package.
_READINGS_COMPARED = 64
# These wrap at 48 bits, but not in the same millisecond.
_RISING = ("instructions", "cycles")


@dataclass(frozen=True)
class Machine:
    """What logs do not record about the machine that wrote them."""

    tsc_khz: float
    rapl_unit_j: float
    # As --packages takes them. Empty if the counters are to tell.
    packages: str


class _Batch(NamedTuple):
    """Some rows of one core. Few rows have counters, so those are carried apart."""

    events: Columns
    # The rows that read a counter, or whose index goes back.
    readings: Columns

    @property
    def last_tick(self) -> int:
        return int(self.events["timestamp"][-1])

    def cut_after(self, tick: int) -> tuple["_Batch", "_Batch"]:
        ends = [(rows, np.searchsorted(rows["timestamp"], tick, "right")) for rows in self]
        return (
            _Batch(*(select(rows, slice(end)) for rows, end in ends)),
            _Batch(*(select(rows, slice(end, None)) for rows, end in ends)),
        )


def _thinned(batches: Iterator[Columns], logs_halts: bool) -> Iterator[_Batch]:
    last_index, halts = -1, 0

    def thin(rows: Columns) -> _Batch:
        nonlocal last_index, halts
        index = rows["index"]
        rows["goes_back"] = np.append(index[0] < last_index, index[1:] < index[:-1])
        last_index = int(index[-1])
        if logs_halts and "c1" not in rows:
            rows["c7_entries"] = halts + np.cumsum(rows["c7"])
            halts = int(rows["c7_entries"][-1])
        is_read = (rows["instructions"] | rows["cycles"] | rows["ref_cycles"] | rows["joules"]) != 0
        events = {name: rows.pop(name) for name in AMOUNTS} | {"timestamp": rows["timestamp"]}
        return _Batch(events, select(rows, np.flatnonzero(is_read | rows["goes_back"])))

    return map(thin, batches)


def _merge_by_time(streams: dict[int, Iterator[_Batch]]) -> Iterator[dict[int, list[_Batch]]]:
    """Yield rows by core, in steps that never overlap in time."""
    streams = dict(streams)
    held: dict[int, list[_Batch]] = {core: [] for core in streams}
    while streams or any(held.values()):
        for core in list(streams):
            # Reading ahead lets every core advance in each step, not just the slowest.
            while len(held[core]) < 2 and core in streams:
                if batch := next(streams[core], None):
                    held[core].append(batch)
                else:
                    del streams[core]
        horizon = min((held[core][-1].last_tick for core in streams), default=2**63)
        step = {}
        for core, batches in held.items():
            ready = []
            while batches and batches[0].last_tick <= horizon:
                ready.append(batches.pop(0))
            if batches and batches[0].events["timestamp"][0] <= horizon:
                early, batches[0] = batches[0].cut_after(horizon)
                ready.append(early)
            if ready:
                step[core] = ready
        yield step


class _Restarts:
    """Finds where one core's log starts again: its index goes back, or all its counters do."""

    def __init__(self) -> None:
        self.lines: list[int] = []
        self._last_totals = dict.fromkeys(_RISING, 0)
        # 1 between a restart and the first sample of the counters after it.
        self._is_unsampled = 0

    def split(self, rows: Columns) -> Iterator[tuple[Columns, int, bool]]:
        """Yield the parts, each with the restarts so far and whether it begins with one."""
        is_restart = rows["goes_back"].copy()
        if len(sampled := np.flatnonzero(rows["cycles"])):
            fell = np.ones(len(sampled), dtype=bool)
            for name, last in self._last_totals.items():
                fell &= np.diff(rows[name][sampled], prepend=last) < 0
                self._last_totals[name] = int(rows[name][sampled[-1]])
            # The first sample after a restart that the index has shown is no second restart.
            is_known = np.diff(np.cumsum(is_restart)[sampled], prepend=-self._is_unsampled) > 0
            is_restart[sampled[fell & ~is_known]] = True
            self._is_unsampled = int(is_restart[sampled[-1] + 1 :].any())
        else:
            self._is_unsampled |= int(is_restart.any())
        for start, end in pairwise(sorted({0, *np.flatnonzero(is_restart), len(is_restart)})):
            if is_restart[start]:
                self.lines.append(int(rows["line"][start]))
            yield select(rows, slice(start, end)), len(self.lines), bool(is_restart[start])


class _Converter:
    """Splits merged rows into events, counter intervals and energy intervals."""

    def __init__(
        self, logs: LogSet, writer: TraceWriter, machine: Machine, packages: Packages
    ) -> None:
        self._writer = writer
        self._tsc_khz = machine.tsc_khz
        self._is_polling = logs.fields.get("itr_mode") == "poll"
        self.counters = {core: CounterMeter(core) for core in logs.traces}
        self.restarts = {core: _Restarts() for core in logs.traces}
        self.energy = [EnergyMeter(n, machine.rapl_unit_j) for n in range(len(packages))]
        self._package_of = {core: n for n, cores in enumerate(packages) for core in cores}
        self._restarts_of_package = [0] * len(packages)
        self.origin_tick: int | None = None
        self.cores: set[int] = set()
        self.rows = self.sampled_rows = 0

    def add(self, step: dict[int, list[_Batch]]) -> None:
        if self.origin_tick is None:
            self.origin_tick = min(int(own[0].events["timestamp"][0]) for own in step.values())
        events = []
        for core, own in step.items():
            for rows in (batch.events for batch in own):
                t_ns = ticks_to_ns(rows["timestamp"] - self.origin_tick, self._tsc_khz)
                event = {"t_ns": t_ns, "cpu": np.full(len(t_ns), core, dtype=np.int16)}
                if self._is_polling:
                    event["polls"] = np.ones(len(t_ns), dtype=np.int64)
                events.append(event | {name: rows[name] for name in AMOUNTS})
                self.rows += len(t_ns)
        self._writer.add(EVENTS, *events)
        self.cores.update(step)
        counters = []
        readings: list[list[Columns]] = [[] for _ in self.energy]
        for core, own in step.items():
            if not (rows := concatenate([batch.readings for batch in own])):
                continue
            rows["t_ns"] = ticks_to_ns(rows["timestamp"] - self.origin_tick, self._tsc_khz)
            for part, restarts, is_restart in self.restarts[core].split(rows):
                if is_restart:
                    self.counters[core].restart()
                counters.append(self._counter_intervals(core, part))
                sampled = np.flatnonzero(part["joules"])
                self.sampled_rows += len(sampled)
                if len(sampled):
                    reading = {"t_ns": part["t_ns"][sampled], "ticks": part["joules"][sampled]}
                    reading["restarts"] = np.full(len(sampled), restarts)
                    readings[self._package_of[core]].append(reading)
        self._writer.add(COUNTERS, concatenate(counters))
        for meter, parts in zip(self.energy, readings, strict=True):
            if merged := concatenate(parts):
                self._add_energy(meter, select(merged, np.argsort(merged["t_ns"], kind="stable")))

    def finish(self) -> None:
        for meter in self.energy:
            self._writer.add(ENERGY, meter.finish())

    def _add_energy(self, meter: EnergyMeter, readings: Columns) -> None:
        """Leave out the step over a restart, which after a long pause would pass for a wrap."""
        before = self._restarts_of_package[meter.package]
        restarts = np.maximum.accumulate(np.maximum(readings["restarts"], before))
        self._restarts_of_package[meter.package] = int(restarts[-1])
        cuts = np.flatnonzero(np.diff(restarts, prepend=before))
        parts = zip(
            np.split(readings["t_ns"], cuts), np.split(readings["ticks"], cuts), strict=True
        )
        for number, (t_ns, ticks) in enumerate(parts):
            if number:
                self._writer.add(ENERGY, meter.finish())
            self._writer.add(ENERGY, meter.add(t_ns, ticks))

    def _counter_intervals(self, core: int, rows: Columns) -> Columns:
        sampled = np.flatnonzero(rows["instructions"] | rows["cycles"] | rows["ref_cycles"])
        totals = {
            name: rows[name] for name in ("t_ns", *CPU_COUNTERS, "c7_entries") if name in rows
        }
        if "c1" in rows:
            totals |= {f"{state}_entries": rows[state] for state in SLEEP_STATES if state in rows}
        return self.counters[core].add(select(totals, sampled)) if len(sampled) else {}


def ticks_to_ns(ticks: np.ndarray | int, tsc_khz: float) -> np.ndarray:
    return np.asarray(np.rint(ticks * (1e6 / tsc_khz))).astype(np.int64)


def _within(batches: Iterator[Columns], window: tuple[int, int] | None) -> Iterator[Columns]:
    if not window:
        return batches

    def cut(rows: Columns) -> Columns:
        return select(rows, slice(*np.searchsorted(rows["timestamp"], [window[0], window[1] + 1])))

    return filter(length, map(cut, batches))


def _first_rows(trace: TraceFile, settings: Settings) -> Iterator[Columns]:
    """Read a log in small pieces. Its problems are reported when it is read in earnest."""
    return CoreLog(trace.path, trace.dialect, Problems(), settings).batches(_HEAD_BYTES)


def _first_readings(logs: LogSet, tsc_khz: float, settings: Settings) -> dict[int, Columns]:
    """Take some energy readings of each core, from where all the cores have begun to log."""
    start_tick = max(trace.dialect.first_tick for trace in logs.traces.values())
    readings = {}
    for core, trace in logs.traces.items():
        kept: Columns = {}
        for rows in _first_rows(trace, settings):
            sampled = {name: rows[name][rows["joules"] > 0] for name in ("timestamp", "joules")}
            kept = concatenate([kept, sampled]) or sampled
            earlier = int(np.searchsorted(kept["timestamp"], start_tick))
            kept = select(kept, slice(max(0, earlier - _READINGS_COMPARED), None))
            if np.count_nonzero(kept["timestamp"] >= start_tick) >= _READINGS_COMPARED:
                break
        if kept:
            t_ns = ticks_to_ns(kept["timestamp"] - float(start_tick), tsc_khz)
            readings[core] = {"t_ns": t_ns, "ticks": kept["joules"]}
    return readings


def _packages(logs: LogSet, machine: Machine, settings: Settings) -> tuple[Packages, Run]:
    """Give each package's cores, and the notes that the run should have about them."""
    notes: Run = {}
    if len(logs.traces) == 1 and not machine.packages:
        return in_study_order([list(logs.traces)]), notes
    readings = _first_readings(logs, machine.tsc_khz, settings)
    inferred = infer_packages(readings, machine.rapl_unit_j)
    found = packages_text(inferred.packages)
    if not machine.packages:
        if inferred.uncertain:
            cause = f"core {inferred.uncertain[0]} was read too long apart from the others"
            add_note(notes, f"the packages were taken to be {found}, but {cause}", "suspect")
        return inferred.packages, notes
    given = parse_packages(machine.packages)
    if unplaced := logs.traces.keys() - {core for cores in given for core in cores}:
        raise FormatError(f"--packages {machine.packages} leaves out core {min(unplaced)}")
    # Counting one counter twice is the user's word. Merging two cannot give a true sum.
    counters = [
        {n for n, own in enumerate(inferred.packages) if {*own} & {*cores}} for cores in given
    ]
    if max(map(len, counters)) > 1:
        add_note(notes, f"the counters contradict --packages, and suggest {found}", "suspect")
    elif sum(map(len, counters)) > len(set().union(*counters)):
        add_note(notes, f"the counters suggest --packages {found}")
    return given, notes


def is_same_recording(one: TraceFile, other: TraceFile, settings: Settings) -> bool:
    """Tell a copy of a log, whole or cut to its window, from another run under its name."""
    if one.dialect.fingerprint == other.dialect.fingerprint:
        return True
    earlier, later = sorted((one, other), key=lambda trace: trace.dialect.first_tick)
    for rows in _first_rows(earlier, settings):
        if int(rows["timestamp"][-1]) >= later.dialect.first_tick:
            return later.dialect.first_tick in rows["timestamp"].tolist()
    return False


def write_trace(
    store: Store, logs: LogSet, window: tuple[int, int] | None, machine: Machine, problems: Problems
) -> Run:
    """Store the trace, and give the run's fields from it: none if no row lies in the window."""
    tsc_khz = machine.tsc_khz
    packages, notes = _packages(logs, machine, store.settings)
    cores = {
        core: CoreLog(t.path, t.dialect, problems, store.settings)
        for core, t in sorted(logs.traces.items())
    }
    chunk_bytes = min(1 << 20, max(64 << 10, _TEXT_IN_FLIGHT_BYTES // len(cores)))
    # EbbRT logs its halts since the previous row as c7; Linux's 14 columns hold residencies.
    logs_halts = logs.fields["system"].startswith("ebbrt") or all(
        trace.path.name.lower().startswith("ebbrt") for trace in logs.traces.values()
    )
    streams = {
        core: _thinned(_within(log.batches(chunk_bytes), window), logs_halts)
        for core, log in cores.items()
    }
    with TraceWriter(store) as writer:
        converter = _Converter(logs, writer, machine, packages)
        converter.origin_tick = window[0] if window else None
        for step in filter(None, _merge_by_time(streams)):
            converter.add(step)
            # Or it would be held while the next is read.
            step.clear()
        converter.finish()
        run = writer.finish(int(ticks_to_ns(window[1] - window[0], tsc_khz)) if window else None)
    if run:
        run["cores"] = len(converter.cores)
        run["lost_events"] = sum(log.lost_events for log in cores.values())
        if "energy_j" in run:
            run |= notes | {"rapl_unit_j": machine.rapl_unit_j}
        _add_notes(run, list(cores.values()), converter)
    for core, restarts in converter.restarts.items():
        for line in restarts.lines:
            cause = "the log restarts here, so it holds several runs; split it to keep them apart"
            problems.add(cores[core].path, line, cause)
            add_note(run, "a log restarts, so this is the sum of several runs", "suspect")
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

"""Write a window of some traces in Perfetto's format, a block of rows at a time.

A Perfetto trace is a list of packets, and lists join by concatenation, so no more than one block is
ever in memory. Perfetto sorts packets by time as it loads them.
"""

from collections.abc import Iterator
from itertools import count

import numpy as np
from perfetto.protos.perfetto.trace.perfetto_trace_pb2 import TrackDescriptor, TrackEvent
from perfetto.trace_builder.proto_builder import TraceProtoBuilder

from jouletrace.loaders.traces.timelines import Timeline, window_markers
from jouletrace.loaders.traces.zoom import Zoom
from jouletrace.models.arrays import Array, Columns
from jouletrace.models.labels import run_label
from jouletrace.models.runs import Run, is_missing
from jouletrace.models.trace.markers import ACTIVE_CORES, DECISIONS, FREQUENCY_KHZ
from jouletrace.models.trace.marks import NO_CPU
from jouletrace.models.trace.series import (
    COUNTERS,
    ENERGY,
    NS_PER_S,
    TRAFFIC,
    Series,
    divide,
    select,
)

# Perfetto drops a track's event unless its packet names a sequence. Any number will do.
_SEQUENCE = 1
_MARKERS_AT_ONCE = 32_768


def perfetto_trace(timeline: Timeline) -> Iterator[bytes]:
    """Give the file in pieces. Each run is a group of tracks, with times from its own start."""
    uuids = count(1)
    for run, zoom in zip(timeline.runs, timeline.zooms, strict=True):
        yield from _RunTracks(run, zoom, uuids).pieces()


class _RunTracks:
    def __init__(self, run: Run, zoom: Zoom, uuids: Iterator[int]) -> None:
        self._run, self._zoom, self._uuids = run, zoom, uuids
        self._builder = TraceProtoBuilder()
        self._tracks: dict[str, int] = {}
        self._group = next(uuids)
        # By track, the end and value of its latest step.
        self._last_steps: dict[int, tuple[int, float]] = {}
        self._used_j: dict[int, float] = {}

    def pieces(self) -> Iterator[bytes]:
        zoom, markers = self._zoom, window_markers(self._zoom)
        self._describe_run()
        for events in zoom.events():
            self._add_events(events)
            yield self._flush()
        for package, samples in self._samples(ENERGY):
            self._add_energy(package, samples)
            yield self._flush()
        has_changes = FREQUENCY_KHZ in markers
        has_cycles = bool(self._run["tsc_khz"]) and {"cycles", "ref_cycles"} <= zoom.trace.measured
        for cpu, samples in self._samples(COUNTERS):
            self._add_counters(cpu, samples, with_frequency=has_cycles and not has_changes)
            yield self._flush()
        if not (has_changes or has_cycles or is_missing(self._run["dvfs_ghz"])):
            track = self._track("Frequency as set", NO_CPU, "GHz")
            self._add_values(track, np.array([zoom.from_ns]), np.array([self._run["dvfs_ghz"]]))
        for kind, lanes in markers.items():
            for cpu, (t_ns, values) in lanes.items():
                for start in range(0, len(t_ns), _MARKERS_AT_ONCE):
                    some = slice(start, start + _MARKERS_AT_ONCE)
                    self._add_markers(kind, cpu, t_ns[some], values[some])
                    yield self._flush()
        for track, (end_ns, value) in self._last_steps.items():
            self._add_values(track, np.array([end_ns]), np.array([value]))
        yield self._flush()

    def _flush(self) -> bytes:
        builder, self._builder = self._builder, TraceProtoBuilder()
        return bytes(builder.serialize())

    def _describe_run(self) -> None:
        run, group = self._run, self._builder.add_packet().track_descriptor
        label = "Simulated: " if run["origin"] == "simulated" else ""
        group.uuid, group.name = self._group, f"{label}{run_label(run)} · {run['run_id']}"
        group.child_ordering = TrackDescriptor.EXPLICIT
        for cpu in self._zoom.shown_cpus:
            self._track(f"Core {cpu}", cpu)

    def _track(self, name: str, cpu: int, unit: str | None = None) -> int:
        """Find or describe a track. One with a unit is a counter. The machine's come first."""
        if name not in self._tracks:
            track = self._builder.add_packet().track_descriptor
            track.uuid = self._tracks[name] = next(self._uuids)
            track.name, track.parent_uuid = name, self._group
            track.sibling_order_rank = 2 * (cpu + 1) + (unit is not None)
            if unit is not None:
                track.counter.unit_name = unit
        return self._tracks[name]

    def _add(self, track: int, t_ns: int, kind: "TrackEvent.Type") -> TrackEvent:
        packet = self._builder.add_packet()
        packet.timestamp, packet.trusted_packet_sequence_id = t_ns, _SEQUENCE
        event: TrackEvent = packet.track_event
        event.type, event.track_uuid = kind, track
        return event

    def _add_values(self, track: int, t_ns: Array, values: Array) -> None:
        for time_ns, value in zip(t_ns.tolist(), values.tolist(), strict=True):
            self._add(track, time_ns, TrackEvent.TYPE_COUNTER).double_counter_value = value

    def _add_events(self, events: Columns) -> None:
        tracks = {cpu: self._track(f"Core {cpu}", cpu) for cpu in self._zoom.shown_cpus}
        names = [name for name in ("gap_ns", "queue", *TRAFFIC) if name in events]
        polls = events.get("polls", np.zeros(len(events["t_ns"])))
        columns = events["t_ns"], events["cpu"], polls, *(events[name] for name in names)
        for t_ns, cpu, is_poll, *values in zip(*(c.tolist() for c in columns), strict=True):
            event = self._add(tracks[cpu], t_ns, TrackEvent.TYPE_INSTANT)
            event.name = "poll" if is_poll else "interrupt"
            annotate = event.debug_annotations.add
            for name, value in zip(names, values, strict=True):
                # NaN, for not measured, is the one value that differs from itself.
                if value == value:
                    annotate(name=name, int_value=int(value))

    def _samples(self, series: Series) -> Iterator[tuple[int, Columns]]:
        """Each lane's samples of each block, with `start_ns` and `end_ns` cut to the window."""
        for rows in self._zoom.samples(series):
            rows["start_ns"] = np.maximum(rows["t_ns"] - rows["interval_ns"], self._zoom.from_ns)
            rows["end_ns"] = np.minimum(rows["t_ns"], self._zoom.to_ns)
            rows = select(rows, rows["start_ns"] < rows["end_ns"])
            for lane in np.unique(rows[series.lane]).tolist():
                yield lane, select(rows, rows[series.lane] == lane)

    def _add_steps(self, name: str, cpu: int, unit: str, samples: Columns, values: Array) -> None:
        """A counter holds its value from then on, so each stands at the start of its sample."""
        measured = np.flatnonzero(~np.isnan(values))
        if len(measured):
            track, last = self._track(name, cpu, unit), measured[-1]
            self._add_values(track, samples["start_ns"][measured], values[measured])
            self._last_steps[track] = int(samples["end_ns"][last]), float(values[last])

    def _add_energy(self, package: int, samples: Columns) -> None:
        joules_per_ns = samples["energy_j"] / samples["interval_ns"]
        self._add_steps(f"Package {package} power", NO_CPU, "W", samples, joules_per_ns * NS_PER_S)
        shares_j = np.nan_to_num(joules_per_ns) * (samples["end_ns"] - samples["start_ns"])
        track = self._track(f"Package {package} energy", NO_CPU, "J")
        if package not in self._used_j:
            self._add_values(track, samples["start_ns"][:1], np.zeros(1))
        used_j = self._used_j.get(package, 0) + np.cumsum(shares_j)
        self._add_values(track, samples["end_ns"], used_j)
        self._used_j[package] = float(used_j[-1])

    def _add_counters(self, cpu: int, samples: Columns, with_frequency: bool) -> None:
        tsc_ghz = (self._run["tsc_khz"] or 0) / 1e6
        if with_frequency:
            ghz = divide(samples["cycles"], samples["ref_cycles"]) * tsc_ghz
            self._add_steps(f"Core {cpu} frequency while awake", cpu, "GHz", samples, ghz)
        has_clock = tsc_ghz and "ref_cycles" in samples
        awake_ns = samples["ref_cycles"] / tsc_ghz if has_clock else samples.get("busy_ns")
        if awake_ns is not None:
            busy_pct = 100 * awake_ns / samples["interval_ns"]
            self._add_steps(f"Core {cpu} busy", cpu, "%", samples, busy_pct)

    def _add_markers(self, kind: str, cpu: int, t_ns: Array, values: Array) -> None:
        owner = "Machine" if cpu == NO_CPU else f"Core {cpu}"
        # A level that was set before the window holds from its start.
        t_ns = np.maximum(t_ns, self._zoom.from_ns)
        if kind == FREQUENCY_KHZ:
            self._add_values(self._track(f"{owner} frequency", cpu, "GHz"), t_ns, values / 1e6)
        elif kind == ACTIVE_CORES:
            self._add_values(self._track("Active cores", cpu, "cores"), t_ns, values)
        else:
            track = self._track(f"{owner} markers", cpu)
            for time_ns, value in zip(t_ns.tolist(), values.tolist(), strict=True):
                event = self._add(track, time_ns, TrackEvent.TYPE_INSTANT)
                event.name = DECISIONS.get(kind, kind)
                if not is_missing(value):
                    event.debug_annotations.add(name="value", double_value=value)

"""Turn a spool into a trace in the store, and the fields of its run."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import asdict

import numpy as np

from jouletrace.collector.machine import one_line, sleep_column
from jouletrace.collector.tracing import checks, folding
from jouletrace.collector.tracing.conventions import infer
from jouletrace.collector.tracing.records import TRAFFIC_FIELDS
from jouletrace.collector.tracing.spool import Spool
from jouletrace.loaders.store.store import Store
from jouletrace.loaders.traces.writer import TraceWriter
from jouletrace.models.arrays import Columns
from jouletrace.models.labels import count
from jouletrace.models.outside_meters import MOST_PACKAGE_W, CounterCheck
from jouletrace.models.quality import add_note
from jouletrace.models.runs import Run
from jouletrace.models.trace.series import COUNTERS, ENERGY, EVENTS, NS_PER_S, length, select

# A package's readings must span this share of a run, give or take the time to start and stop.
_LEAST_READ_SHARE, _EDGES_S = 0.95, 0.25


def _seen(spool: Spool) -> Counter[str]:
    seen: Counter[str] = Counter(dict.fromkeys(TRAFFIC_FIELDS, 0))
    for records in spool.chunks("events"):
        seen.update({name: int(records[name].sum(dtype="i8")) for name in TRAFFIC_FIELDS})
    return seen


def _last_record_ns(spool: Spool) -> int:
    streams = ("events", "samples", "energy")
    return max((int(c["t_ns"].max()) for s in streams for c in spool.chunks(s)), default=0)


def _energy_fault(rows: Iterable[Columns], packages: int, end_ns: int | None) -> str | None:
    """Say why the packages' counters cannot be trusted. `end_ns` is None if the run was cut off."""
    checks: defaultdict[int, CounterCheck] = defaultdict(lambda: CounterCheck(MOST_PACKAGE_W))
    for part in filter(length, rows):
        for package in np.unique(part["package"]).tolist():
            own = select(part, part["package"] == package)
            checks[package].add(own["interval_ns"] / NS_PER_S, own["energy_j"])
    if 0 < len(checks) < packages:
        return f"only {len(checks)} of the {packages} packages had a counter that could be read"
    for package, check in sorted(checks.items()):
        if fault := check.fault():
            return f"package {package}'s counter {fault}"
        if end_ns and check.span_s < _LEAST_READ_SHARE * end_ns / NS_PER_S - _EDGES_S:
            return f"package {package}'s counter could be read for only {check.span_s:.3g} s"
    return None


def encode(store: Store, spool: Spool, window: tuple[int, int] | None = None) -> Run:
    """The run is not yet committed. A spool with no end is that of a recording that was cut off.

    `window` is the part to keep, on the monotonic clock. By default it is all.
    """
    start, end = spool.description("start"), spool.description("end") or {}
    assert start
    machine, counted = start["machine"], end.get("counted", {})
    origin_ns, end_ns = window or (start["origin_ns"], end.get("end_ns") or _last_record_ns(spool))
    window_ns = max(0, end_ns - origin_ns)
    seen = _seen(spool)
    convention = infer(seen, counted)
    sleep_columns = [sleep_column(name) for name in machine["idle_states"]]

    def kept(rows: Columns) -> Columns:
        return folding.cropped(rows, window_ns) if window else rows

    def counter_rows() -> Iterable[Columns]:
        chunks = spool.chunks("samples")
        return (kept(folding.counter_rows(each, origin_ns, sleep_columns)) for each in chunks)

    def energy_rows() -> Iterable[Columns]:
        unit_j = start["energy_unit_j"]
        return map(kept, folding.energy_rows(spool.chunks("energy"), origin_ns, unit_j))

    packages = len(set(machine["package_of_cpu"].values()))
    energy_fault = _energy_fault(energy_rows(), packages, window_ns if end else None)
    with TraceWriter(store) as writer:
        for rows in folding.event_rows(spool.chunks("events"), origin_ns, convention):
            writer.add(EVENTS, kept(rows))
        for rows in counter_rows():
            writer.add(COUNTERS, rows)
        for rows in () if energy_fault else energy_rows():
            writer.add(ENERGY, rows)
        for markers in spool.chunks("markers"):
            writer.add_markers(kept(folding.marker_rows(markers, origin_ns)))
        if decisions := (spool.description("decisions") or {}).get("markers"):
            writer.add_markers(folding.decision_rows(decisions, origin_ns))
        writer.describe(machine | asdict(convention) | {"started": start["started"]})
        run = start["about"] | (writer.finish(window_ns) or writer.summary())
    traced = convention.apply(seen)
    run = {"interrupts": 0, "polls": 0, "has_trace": False} | run | ({} if window else traced)
    run |= {f"{name}_gap": counted[name] - traced[name] for name in counted}
    late_s = (origin_ns - start["origin_ns"]) / NS_PER_S
    run |= {
        "time_s": window_ns / NS_PER_S,
        "started_unix_s": start.get("started_unix_s") and start["started_unix_s"] + late_s,
        "cores": len(machine["package_of_cpu"]),
        "lost_events": end["lost"]["events"] if end else None,
        "origin": "simulated" if machine["is_stand_in"] else "recorded",
        "source": f"{one_line(machine)}, {start['started']}",
    }
    for note in start["notes"]:
        add_note(run, note)
    if energy_fault:
        add_note(run, f"no energy: {energy_fault}", "suspect")
    _add_notes(run, end.get("lost"))
    checks.note_frequency(run, filter(length, counter_rows()))
    checks.note_early_packets(run, spool.chunks("events"), machine)
    return run


def _add_notes(run: Run, lost: dict[str, int] | None) -> None:
    if lost is None:
        add_note(run, "the recording was cut off, and holds what had reached the disk", "suspect")
    elif lost["markers"]:
        add_note(run, f"{count(lost['markers'], 'marker')} lost")
    if not run["has_trace"]:
        add_note(run, "no timeline: the interface had no interrupt and received nothing")
    for way, verb in (("rx", "received"), ("tx", "sent")):
        if gap := run.get(f"{way}_packets_gap"):
            side = "more" if gap > 0 else "fewer"
            add_note(
                run, f"the interface counted {abs(gap):,} {side} packets {verb} than the trace"
            )

"""Turn a spool into a trace in the store, and the fields of its run."""

from collections import Counter
from dataclasses import asdict

from jouletrace.collector.machine import one_line, sleep_column
from jouletrace.collector.tracing import folding
from jouletrace.collector.tracing.conventions import infer
from jouletrace.collector.tracing.records import TRAFFIC_FIELDS
from jouletrace.collector.tracing.spool import Spool
from jouletrace.loaders.store.store import Store
from jouletrace.loaders.traces.writer import TraceWriter
from jouletrace.models.labels import count
from jouletrace.models.quality import add_note
from jouletrace.models.runs import Run
from jouletrace.models.trace.series import COUNTERS, ENERGY, EVENTS, NS_PER_S


def _seen(spool: Spool) -> Counter[str]:
    seen: Counter[str] = Counter(dict.fromkeys(TRAFFIC_FIELDS, 0))
    for records in spool.chunks("events"):
        seen.update({name: int(records[name].sum(dtype="i8")) for name in TRAFFIC_FIELDS})
    return seen


def _last_record_ns(spool: Spool) -> int:
    streams = ("events", "samples", "energy")
    return max((int(c["t_ns"].max()) for s in streams for c in spool.chunks(s)), default=0)


def encode(store: Store, spool: Spool) -> Run:
    """The run is not yet committed. A spool with no end is that of a recording that was cut off."""
    start, end = spool.description("start"), spool.description("end") or {}
    assert start
    origin_ns, machine, counted = start["origin_ns"], start["machine"], end.get("counted", {})
    window_ns = max(0, (end.get("end_ns") or _last_record_ns(spool)) - origin_ns)
    seen = _seen(spool)
    convention = infer(seen, counted)
    sleep_columns = [sleep_column(name) for name in machine["idle_states"]]
    with TraceWriter(store) as writer:
        for rows in folding.event_rows(spool.chunks("events"), origin_ns, convention):
            writer.add(EVENTS, rows)
        for samples in spool.chunks("samples"):
            writer.add(COUNTERS, folding.counter_rows(samples, origin_ns, sleep_columns))
        for rows in folding.energy_rows(spool.chunks("energy"), origin_ns, start["energy_unit_j"]):
            writer.add(ENERGY, rows)
        for markers in spool.chunks("markers"):
            writer.add_markers(folding.marker_rows(markers, origin_ns))
        if decisions := (spool.description("decisions") or {}).get("markers"):
            writer.add_markers(folding.decision_rows(decisions, origin_ns))
        writer.describe(machine | asdict(convention) | {"started": start["started"]})
        run = start["about"] | (writer.finish(window_ns) or writer.summary())
    traced = convention.apply(seen)
    run = {"interrupts": 0, "polls": 0, "has_trace": False} | run | traced
    run |= {f"{name}_gap": counted[name] - traced[name] for name in counted}
    run |= {
        "time_s": window_ns / NS_PER_S,
        "started_unix_s": start.get("started_unix_s"),
        "cores": len(machine["package_of_cpu"]),
        "lost_events": end["lost"]["events"] if end else None,
        "origin": "simulated" if machine["is_stand_in"] else "recorded",
        "source": f"{one_line(machine)}, {start['started']}",
    }
    for note in start["notes"]:
        add_note(run, note)
    _add_notes(run, end.get("lost"))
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

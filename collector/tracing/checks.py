"""Check a run's label against its trace: the frequency that the cores had, and the delay."""

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from jouletrace.collector.tracing.records import NO_QUEUE, Kind
from jouletrace.models.arrays import Array, Columns
from jouletrace.models.labels import quantity
from jouletrace.models.quality import add_note
from jouletrace.models.runs import Run

_FREQUENCY_TOLERANCE = 0.05
# A core runs for up to this long between the kernel's idle hooks and really halting or waking.
_SLEEP_EDGES_NS = 3000
_POLLING = "c0_entries"

# A core that wakes late shortens the gap after it, so gaps are judged in stretches, with slack.
_STRETCH_GAPS, _WAKE_UP_NS, _SHORTEST_SHARE = 16, 200_000, 0.75
_LEAST_STRETCHES, _MOST_EARLY_SHARE = 50, 0.1
# Whoever sets one of these means packets to be taken up before the delay is over.
_CUTTING_SHORT = ("asked_rx_frames", "asked_tx_delay_us")
_POLLING_PAST = ("knob_busy_poll_us", "knob_irq_suspend_us")


def note_frequency(run: Run, samples: Iterable[Columns]) -> None:
    """Add `achieved_ghz`, the cores' mean frequency while awake, and compare it with the label."""
    sums: Counter[str] = Counter()
    for rows in samples:
        sums.update(_frequency_sums(rows))
    tolerance = _FREQUENCY_TOLERANCE
    if sums["ref_cycles"] and run.get("tsc_khz"):
        ghz = sums["cycles_beside_ref"] / sums["ref_cycles"] * run["tsc_khz"] / 1e6
    elif sums["cycles"] and sums["awake_ns"]:
        ghz = sums["cycles"] / sums["awake_ns"]
        tolerance += _SLEEP_EDGES_NS * sums["halts"] / sums["awake_ns"]
    else:
        return
    run["achieved_ghz"] = ghz
    excess = ghz / (run.get("dvfs_ghz") or ghz) - 1
    if not -_FREQUENCY_TOLERANCE <= excess <= tolerance:
        # Slowing the cores is how a power cap works.
        status = "ok" if excess < 0 and run.get("asked_power_cap_w") else "suspect"
        add_note(run, f"the cores averaged {ghz:.2f} GHz while awake", status)


def _frequency_sums(rows: Columns) -> dict[str, float]:
    """Cycles also count while a core idles by polling, so that time is awake too."""
    none = np.zeros(len(rows["cycles"]))
    halts = sum((v for n, v in rows.items() if n.endswith("_entries") and n != _POLLING), none)
    is_counted = ~np.isnan(rows["cycles"])
    has_ref = is_counted & ~np.isnan(rows["ref_cycles"])
    # A sample with both kinds of idling does not say how long each lasted.
    is_clear = is_counted & ((halts == 0) | (rows.get(_POLLING, none) == 0))
    awake_ns = np.where(rows.get(_POLLING, none) > 0, rows["interval_ns"], rows["busy_ns"])
    return {
        "cycles_beside_ref": float(rows["cycles"][has_ref].sum()),
        "ref_cycles": float(rows["ref_cycles"][has_ref].sum()),
        "cycles": float(rows["cycles"][is_clear].sum()),
        "awake_ns": float(awake_ns[is_clear].sum()),
        "halts": float(halts[is_clear].sum()),
    }


def note_early_packets(run: Run, events: Iterable[Array], machine: Mapping[str, Any]) -> None:
    """Mark a run whose queues took up packets more often than its fixed delay allows."""
    # A spool that release 0.1.0 left does not list the ports.
    if not (delay_ns := (run.get("itr_us") or 0) * 1000) or "ports" not in machine:
        return
    is_software = run.get("itr_method") == "software"
    stretches, early, early_ns = 0, 0, 0
    for records in events:
        for spans_ns in _stretches_ns(records, is_software, machine):
            is_early = spans_ns < _SHORTEST_SHARE * _STRETCH_GAPS * delay_ns - _WAKE_UP_NS
            stretches, early = stretches + len(spans_ns), early + int(is_early.sum())
            early_ns += int(spans_ns[is_early].sum())
    if stretches >= _LEAST_STRETCHES and early > _MOST_EARLY_SHARE * stretches:
        gap = quantity(float(f"{early_ns / early / _STRETCH_GAPS / 1000:.2g}"), "µs")
        what = "polls" if is_software else "interrupts"
        note = (
            f"the delay of {quantity(run['itr_us'], 'µs')} did not hold: "
            f"{early / stretches:.0%} of {what} came about every {gap}"
        )
        is_meant = any(name in run for name in _CUTTING_SHORT) or any(map(run.get, _POLLING_PAST))
        add_note(run, note, "ok" if is_meant else "suspect")


def _stretches_ns(records: Array, is_software: bool, machine: Mapping[str, Any]) -> Iterable[Array]:
    """For each queue on each core, give the length of every stretch of gaps between deliveries."""
    kinds = (Kind.POLL, Kind.POLL_OF_INTERRUPT) if is_software else (Kind.POLL_OF_INTERRUPT,)
    is_delivery = (records["is_first_poll"] > 0) & (records["rx_packets"] > 0)
    records = records[is_delivery & np.isin(records["kind"], kinds)]
    lanes = records["cpu"].astype(np.int64) << 16 | records["queue"].view(np.uint16)
    order = np.lexsort((records["t_ns"], lanes))
    for rows in np.split(order, np.flatnonzero(np.diff(lanes[order])) + 1) if len(order) else ():
        # Ports number their queues alike, and some drivers do not say which queue a packet took.
        is_named = records["queue"][rows[0]] != NO_QUEUE
        sharing = len(machine["ports"]) if is_named else machine["rx_queues"]
        t_ns, gaps = records["t_ns"][rows], _STRETCH_GAPS * sharing
        yield t_ns[gaps:] - t_ns[: max(0, len(t_ns) - gaps)]

"""Judge one run by itself: its status, and which of its counters are impossible."""

from collections.abc import Iterable
from functools import lru_cache
from itertools import pairwise
from typing import TYPE_CHECKING

from jouletrace.models.labels import quantity
from jouletrace.models.metrics import (
    CPU_COUNTERS,
    LATENCY_PERCENTILES,
    SLEEP_COLUMNS,
    Metric,
    metric,
)
from jouletrace.models.runs import CHOICES, Run

if TYPE_CHECKING:
    from jouletrace.models.arrays import Array, Columns, Mask

LOAD_TOLERANCE = 0.05
NOTE_SEPARATOR = "; "
_PERCENTILES = [f"p{rank}_us" for rank in LATENCY_PERCENTILES]
_POSITIVE = ("time_s", "energy_j", "power_w", "achieved_rps")
# Percentiles that were read off a histogram may be out of order by this factor.
_ROUNDING = 1.05

# Far beyond any real processor, so that only corruption trips them.
_MAX_BUSY_FRACTION = 1.5
_MAX_CORE_HZ = 10e9
_MAX_CYCLES_PER_TICK = 5
_MAX_SLEEPS_PER_CORE_S = 1e6
# In the note of a run whose meter ran on after its load.
LONGER_THAN_THE_LOAD = "longer than the load's"
_COUNTERS = frozenset({*CPU_COUNTERS, *SLEEP_COLUMNS})


def add_note(run: Run, note: str, status: str = "ok") -> None:
    """Record a reason once, and worsen the status to at least `status`."""
    notes = run.get("notes")
    if not notes:
        run["notes"] = note
    elif note not in notes:
        run["notes"] = notes + NOTE_SEPARATOR + note
    run["status"] = max(run.get("status") or "ok", status, key=CHOICES["status"].index)


def discard(run: Run, fields: Iterable[str], note: str) -> None:
    """Null the fields, with a note if that loses a value."""
    if any([run.pop(name, None) for name in fields]):  # noqa: C419 - every field must be popped
        add_note(run, note)


def assess(run: Run) -> Run:
    """Set `status` and `notes`, and null what cannot be true."""
    run["status"] = run.get("status") or "ok"
    for field in _POSITIVE:
        if run.get(field) is not None and run[field] <= 0:
            add_note(run, f"{field} is {run[field]:g}", "failed")
    for rank in LATENCY_PERCENTILES:
        # No request takes no time, and a zero would win every ranking.
        if (latency_us := run.get(f"p{rank}_us")) is not None and latency_us <= 0:
            del run[f"p{rank}_us"]
            add_note(run, "latencies of 0 or less are taken as not measured")
    achieved, target = run.get("achieved_rps"), run.get("load")
    if achieved and target and abs(achieved / target - 1) > LOAD_TOLERANCE:
        add_note(run, f"achieved {achieved:,.0f} requests/s of {target:,.0f}", "suspect")
    if run.get("lost_events"):
        add_note(run, f"{run['lost_events']:,.0f} events lost", "suspect")
    if run["status"] != "failed":
        _doubt_implausible_values(run)
    _discard_impossible_counters(run)
    return run


def worth_assessing(runs: "Columns") -> "Mask":
    """Mark, among many runs, all in which `assess` could find anything, and few others."""
    # `--help` loads this module.
    import numpy as np

    numbers = {name: values for name, values in runs.items() if values.dtype.kind == "f"}
    missing = np.full(len(next(iter(runs.values()))), np.nan)

    def of(name: str) -> "Array":
        return numbers.get(name, missing)

    with np.errstate(all="ignore"):
        power_w = np.where(np.isnan(of("power_w")), of("energy_j") / of("time_s"), of("power_w"))
        numbers["power_w"] = power_w
        core_s, ticks = of("cores") * of("time_s"), of("ref_cycles")
        tsc_hz = np.where(abs(of("tsc_khz")) > 0, of("tsc_khz") * 1e3, _MAX_CORE_HZ)
        highest_below = np.fmax.accumulate([of(name) for name in _PERCENTILES])
        doubts = [
            *(of(name) <= 0 for name in (*_POSITIVE, *_PERCENTILES)),
            *(of(name) < 0 for name in _COUNTERS),
            abs(of("achieved_rps") / of("load") - 1) > LOAD_TOLERANCE,
            abs(of("lost_events")) > 0,
            *(
                (of(m.name) < low) | (of(m.name) > high)
                for m, low, high in _with_a_range(tuple(numbers))
            ),
            *(
                b > _ROUNDING * of(name)
                for b, name in zip(highest_below, _PERCENTILES, strict=True)
            ),
            ticks > _MAX_BUSY_FRACTION * core_s * tsc_hz,
            of("cycles") > core_s * _MAX_CORE_HZ,
            *(of(name) > core_s * _MAX_SLEEPS_PER_CORE_S for name in SLEEP_COLUMNS),
            np.nan_to_num(of("cycles")) > _MAX_CYCLES_PER_TICK * ticks,
        ]
    has_mixed_column = any(m.name not in numbers for m, _, _ in _with_a_range(tuple(runs)))
    return np.asarray(np.any(doubts, axis=0) | has_mixed_column)


@lru_cache(maxsize=64)
def _with_a_range(columns: tuple[str, ...]) -> list[tuple[Metric, float, float]]:
    return [(entry, *entry.plausible) for entry in map(metric, columns) if entry.plausible]


def _doubt_implausible_values(run: Run) -> None:
    """A value that no server could give is most often in another unit than its column says."""
    values = run
    if run.get("energy_j") and run.get("time_s") and "power_w" not in run:
        values = run | {"power_w": run["energy_j"] / run["time_s"]}
    for entry, low, high in _with_a_range(tuple(values)):
        value = values[entry.name]
        if isinstance(value, float | int) and (value < low or value > high):
            note = f"no server gives {entry.noun} of {quantity(value, entry.unit)}: check the units"
            add_note(run, note, "suspect")
    measured = [name for name in _PERCENTILES if run.get(name)]
    for lower, higher in pairwise(measured):
        if run[lower] > _ROUNDING * run[higher]:
            add_note(run, f"{lower} is above {higher}: check the columns and units", "suspect")


def _discard_impossible_counters(run: Run) -> None:
    if _COUNTERS.isdisjoint(run):
        return
    if negative := [name for name in _COUNTERS if (run.get(name) or 0) < 0]:
        discard(run, negative, "negative counters dropped")
    cycles, ticks = run.get("cycles") or 0, run.get("ref_cycles") or 0
    core_s = (run.get("cores") or 0) * (run.get("time_s") or 0)
    if core_s > 0:
        tsc_hz = (run.get("tsc_khz") or 0) * 1e3 or _MAX_CORE_HZ
        if ticks > _MAX_BUSY_FRACTION * core_s * tsc_hz or cycles > core_s * _MAX_CORE_HZ:
            discard(
                run, CPU_COUNTERS, "CPU counters dropped: more cycles than the run had time for"
            )
        if any((run.get(name) or 0) > core_s * _MAX_SLEEPS_PER_CORE_S for name in SLEEP_COLUMNS):
            discard(run, SLEEP_COLUMNS, "C-states dropped: more than one entry per µs")
    if ticks and cycles > _MAX_CYCLES_PER_TICK * ticks:
        discard(run, ["ref_cycles"], "ref_cycles dropped: impossibly few beside cycles")


def drop_notes(run: Run, starting: str) -> None:
    """Take back the reasons that begin with these words. The status stays as it is."""
    notes = (run.get("notes") or "").split(NOTE_SEPARATOR)
    run["notes"] = NOTE_SEPARATOR.join(n for n in notes if not n.startswith(starting)) or None


def reassess(run: Run, values: Run) -> Run:
    """The run with corrected values, judged again. Marks that `assess` did not give are kept."""

    def judged(measures: Run) -> Run:
        return assess(measures | {"status": "ok", "notes": None})

    before, result = judged(run), run | values
    after = judged(result)
    result["status"] = run.get("status") or "ok"
    if (before["status"], before["notes"]) == (after["status"], after["notes"]):
        return result
    for note in filter(None, (before["notes"] or "").split(NOTE_SEPARATOR)):
        drop_notes(result, note)
    # Any other note may be a reason for the same status.
    others = [
        n
        for n in (run.get("notes") or "").split(NOTE_SEPARATOR)
        if n not in (before["notes"] or "")
    ]
    if result["status"] == before["status"] and not others:
        result["status"] = "ok"
    for note in filter(None, (after["notes"] or "").split(NOTE_SEPARATOR)):
        add_note(result, note, after["status"])
    return result

"""Join what meters such as perf stat measured to a load generator's results."""

from collections.abc import Sequence

from jouletrace.loaders.formats.outputs import Output
from jouletrace.models.quality import LONGER_THAN_THE_LOAD, NOTE_SEPARATOR, add_note
from jouletrace.models.runs import Run

# Times that differ by less than this share count as the same.
TIME_TOLERANCE = 0.05


def fill_in(run: Run, more: Run) -> None:
    """Add the fields that the run lacks, and all the notes."""
    for name, value in more.items():
        if name not in ("notes", "status") and run.get(name) is None:
            run[name] = value
    for note in filter(None, (more.get("notes") or "").split(NOTE_SEPARATOR)):
        add_note(run, note, more["status"])


def with_meters(results: Run, meters: Sequence[Output]) -> Run:
    """Join a run's results and its meters. `time_s` is the time over which energy was measured."""
    run = dict(results)
    load_s = run.get("bench_time_s")
    for meter in sorted(meters, key=lambda meter: "energy_j" not in meter.results):
        measured = dict(meter.results)
        fitting_s = [s for s in meter.possible_times_s if load_s and _is_close(s, load_s)]
        if time_s := measured.get("time_s") or next(iter(fitting_s), None):
            measured["time_s"] = time_s
            _compare_times(run, str(meter.meter), time_s)
        elif "energy_j" in measured:
            add_note(run, f"{meter.meter} does not say how long it ran, so the power is unknown")
            run["time_s"] = None
        if "energy_j" in run and "energy_j" in measured:
            measured[f"{meter.meter}_energy_j".replace(" ", "_")] = measured.pop("energy_j")
        if "time_s" in run:
            measured.pop("time_s", None)
            measured.pop("started_unix_s", None)
        elif time_s and load_s and not _is_close(time_s, load_s):
            # The start must be that of the span which `time_s` measures.
            run.pop("started_unix_s", None)
        fill_in(run, measured)
    return run


def _is_close(time_s: float, other_s: float) -> bool:
    return abs(time_s - other_s) <= TIME_TOLERANCE * other_s


def _compare_times(run: Run, meter: str, time_s: float) -> None:
    load_s = run.get("bench_time_s")
    if load_s and not _is_close(time_s, load_s):
        times = f"{meter} ran for {time_s:.4g} s"
        if time_s > load_s:
            words = (
                f"{LONGER_THAN_THE_LOAD} {load_s:.4g} s, so its totals include time with no load"
            )
            add_note(run, f"{times}, {words}")
        else:
            add_note(run, f"{times}, and so missed part of the load's {load_s:.4g} s", "suspect")
    elif run.get("time_s") and not _is_close(time_s, run["time_s"]):
        add_note(run, f"{meter} ran for {time_s:.4g} s of the run's {run['time_s']:.4g} s")

"""Turn one run's logs, window and result into a stored trace and a catalog row."""

from dataclasses import replace

from jouletrace.loaders.formats import study
from jouletrace.loaders.formats.options import ImportOptions
from jouletrace.loaders.formats.outputs import RESULT_FIELDS, WindowLog
from jouletrace.loaders.formats.problems import FormatError, Problems, source_of
from jouletrace.loaders.formats.readers import read_outputs
from jouletrace.loaders.formats.text import read_text
from jouletrace.loaders.importing.committer import Converted
from jouletrace.loaders.importing.identity import LogIdentity
from jouletrace.loaders.importing.log_traces import write_trace
from jouletrace.loaders.importing.plan import LogSet
from jouletrace.loaders.locations import Location
from jouletrace.loaders.store.store import Store
from jouletrace.models.quality import add_note, assess
from jouletrace.models.runs import Run, digest


def convert_logs(
    store: Store, logs: LogSet, options: ImportOptions, earlier: list[Run]
) -> Converted:
    """`earlier` holds the stored runs with this setting and repeat; one of them may be this run."""
    problems = Problems()
    stamp = _stamp(logs)
    parts, results, window_file = _read_outputs(logs, options, problems)
    parts |= {f"core{core}": trace.dialect.fingerprint for core, trace in logs.traces.items()}
    identity = LogIdentity(digest(logs.fields), parts, stamp)
    same = next((run for run in earlier if identity.is_same_run(LogIdentity.of(run))), None)
    if same and "result" not in parts and (result := LogIdentity.of(same).parts.get("result")):
        # The result came in an earlier import, and must outlive this one.
        identity = replace(identity, parts=parts | {"result": result})
        results = {name: same[name] for name in RESULT_FIELDS if same[name] is not None} | results
    # A clock that was corrected once stays corrected.
    tsc_khz = options.tsc_khz or (same or {}).get("tsc_khz") or study.TSC_KHZ
    if same and LogIdentity.of(same) == identity and same["tsc_khz"] == tsc_khz:
        return Converted([], problems.all(), unchanged=1)

    run: Run = logs.fields | {"origin": "imported", "has_trace": False, "tsc_khz": tsc_khz}
    run |= results | {"time_s": results.get("bench_time_s")}
    if "bench_energy_j" in results:
        run |= {"energy_j": results["bench_energy_j"], "energy_packages": 1}
    window = None
    if window_file:
        try:
            window = window_file[1].ticks(tsc_khz)
            run["time_s"] = (window[1] - window[0]) / (tsc_khz * 1e3)
        except FormatError as error:
            problems.add_error(window_file[0], error)
    if logs.traces:
        traced = write_trace(store, logs, window, tsc_khz, problems)
        if not traced:
            cause = "has no row inside the run's window" if window else "has no usable row"
            for trace in logs.traces.values():
                problems.add(trace.path, None, cause)
        elif window:
            del traced["time_s"]  # The same span, before it was rounded to nanoseconds.
        run |= {name: value for name, value in traced.items() if value is not None}
        if traced and not window and (window_file or logs.lost_windows):
            add_note(run, "its window is unreadable, so the whole trace is counted", "suspect")
    if not results and not run["has_trace"]:
        if window and not logs.traces:
            problems.add(logs.outputs[0], None, "a window, but no trace or result goes with it")
        return Converted([], problems.all())
    run |= {"run_id": identity.run_id, "log_identity": identity.to_json()}
    return Converted([assess(run) | {"source": source_of(logs.paths[0])}], problems.all())


def _stamp(logs: LogSet) -> str:
    """Changes when a trace file does, without reading terabytes to find out."""
    stats = {str(core): trace.path.stat() for core, trace in logs.traces.items()}
    return digest({core: f"{stat.st_size} {stat.st_mtime_ns}" for core, stat in stats.items()})


def _read_outputs(
    logs: LogSet, options: ImportOptions, problems: Problems
) -> tuple[dict[str, str], Run, tuple[Location, WindowLog] | None]:
    parts: dict[str, str] = {}
    results: Run = {}
    window_file = None
    for path in logs.outputs:
        try:
            outputs = read_outputs(read_text(path, options.settings))
            if not outputs:
                raise FormatError("begins like a window or result file, but does not go on as one")
        except (FormatError, OSError) as error:
            problems.add_error(path, error)
            continue
        output = outputs[-1]
        for skipped in output.skipped:
            problems.add_error(path, skipped)
        results |= output.results
        if output.window:
            window_file = path, output.window
            parts["window"] = digest({"spans": repr(output.window.spans)})
        if output.results and (not output.window or "mean_us" in output.results):
            parts["result"] = digest(output.results)
    return parts, results, window_file

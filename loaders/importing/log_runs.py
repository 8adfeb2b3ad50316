"""Turn one run's logs, window, report and meters into a stored trace and a catalog row."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from jouletrace.loaders.formats import study
from jouletrace.loaders.formats.options import ImportOptions
from jouletrace.loaders.formats.outputs import RESULT_FIELDS, Output, WindowLog
from jouletrace.loaders.formats.problems import FormatError, Problem, Problems, printable, source_of
from jouletrace.loaders.formats.readers import read_outputs
from jouletrace.loaders.formats.reports.meters import fill_in, with_meters
from jouletrace.loaders.formats.text import read_text
from jouletrace.loaders.importing.committer import Converted
from jouletrace.loaders.importing.identity import LogIdentity
from jouletrace.loaders.importing.log_sets import LogSet
from jouletrace.loaders.importing.log_traces import Machine, is_same_recording, write_trace
from jouletrace.loaders.locations import Location
from jouletrace.loaders.store.catalog import Catalog
from jouletrace.loaders.store.store import Store
from jouletrace.models.metrics import CATALOGUE, latency_percentiles
from jouletrace.models.quality import LONGER_THAN_THE_LOAD, add_note, assess
from jouletrace.models.runs import UNSPECIFIED, Run, digest
from jouletrace.models.trace.energy_meter import JOULES_PER_TICK

_VERSION = 2
# Run ids are hashes of results, and must stay those of the first release, which lacked these.
_NOT_HASHED = re.compile(r"notes|p[0-9]+\.[0-9]+_us")
_FETCHED = (
    *("run_id", "log_identity", "campaign", "workload", "system", "source", "has_trace"),
    *("tsc_khz", "status", "notes", *RESULT_FIELDS),
)


@dataclass
class _Measurement:
    """What the small files say about one run."""

    source: Location
    report: Output = field(default_factory=Output)
    meters: list[Output] = field(default_factory=list)
    window: tuple[Location, WindowLog] | None = None
    # NetPIPE's own figures for the energy, which come with its window.
    with_window: Run = field(default_factory=dict)

    @property
    def parts(self) -> dict[str, str]:
        parts = {}
        if self.report.results:
            parts["result"] = _digest_of(self.report.results)
        if self.window:
            parts["window"] = digest({"spans": repr(self.window[1].spans)})
        return parts | {str(meter.meter): _digest_of(meter.results) for meter in self.meters}


def _digest_of(results: Run) -> str:
    hashed = {name: value for name, value in results.items() if not _NOT_HASHED.fullmatch(name)}
    return digest(hashed | {"status": None} if results.get("status") == "ok" else hashed)


def earlier_readings(catalog: Catalog, log_sets: Sequence[LogSet]) -> list[list[Run]]:
    """List, for each set, the stored runs of its setting or from a file with one of its names."""
    if not (log_sets and len(catalog)):
        return [[] for _ in log_sets]
    stored = catalog.query(
        f"""SELECT {", ".join(_FETCHED)}, COLUMNS('^p[0-9.]+_us$') AS "stored \\0" FROM runs
            WHERE log_identity IS NOT NULL AND campaign IN (SELECT unnest(?::VARCHAR[]))""",
        [list({logs.fields["campaign"] for logs in log_sets})],
    ).to_pylist()
    index: dict[str, dict[str, Run]] = defaultdict(dict)
    for row in stored:
        run = {name.removeprefix("stored "): value for name, value in row.items()}
        identity = LogIdentity.of(run)
        names = [f"{run['campaign']}/{name}" for name in (_short_source(run), *identity.files)]
        for key in (identity.key, *names):
            index[key][run["run_id"]] = run
    found = []
    for logs in log_sets:
        names = [f"{logs.fields['campaign']}/{source_of(path)}" for path in logs.paths]
        keys = [digest(logs.fields), *names]
        found.append([*{i: run for key in keys for i, run in index.get(key, {}).items()}.values()])
    return found


def _short_source(run: Run) -> str:
    return "/".join(run["source"].split("/")[-2:])


def convert_logs(
    store: Store, logs: LogSet, options: ImportOptions, earlier: list[Run]
) -> Converted:
    """Convert a set's runs. `earlier` holds the stored runs that may be among them."""
    problems = Problems()
    runs, unchanged = [], []
    for measurement in _measurements(logs, options, problems):
        load = (
            logs.fields.get("load") if measurement.report.load is None else measurement.report.load
        )
        own = replace(logs, fields=logs.fields | ({} if load is None else {"load": load}))
        try:
            converted = _convert(store, own, measurement, options, earlier, problems)
        except FormatError as error:
            problems.add_error(logs.paths[0], error)
            continue
        runs += converted.runs
        unchanged += converted.unchanged
    if runs and logs.read_by == "nothing":
        cause = (
            "its setting is unknown; read it from the name, as in --names 'qps{load}_iter{repeat}'"
        )
        problems.add(logs.paths[0], None, cause)
    cautions = [Problem(printable(logs.paths[0]), None, logs.caution)] if logs.caution else []
    if any(LONGER_THAN_THE_LOAD in (run.get("notes") or "") for run in runs):
        cause = "a meter ran longer than the load, so energy includes time with no load; see notes"
        cautions.append(Problem(printable(logs.paths[0].parent), None, cause))
    return Converted(runs, problems.all(), unchanged=unchanged, cautions=cautions)


def _convert(
    store: Store,
    logs: LogSet,
    measurement: _Measurement,
    options: ImportOptions,
    earlier: list[Run],
    problems: Problems,
) -> Converted:
    traces = {f"core{core}": trace.dialect.fingerprint for core, trace in logs.traces.items()}
    identity = LogIdentity(digest(logs.fields), measurement.parts | traces, _stamp(logs), _VERSION)
    results = measurement.with_window | measurement.report.results
    same, *parts = _stored_as(logs, identity, results, earlier) or [{}]
    known = LogIdentity.of(same) if same else identity
    if known.key != identity.key and _says_less(logs, same):
        return Converted(unchanged=[same])
    if same and "result" not in identity.parts and "result" in known.parts:
        # The result came in an earlier import, and must outlive this one.
        identity = replace(identity, parts=identity.parts | {"result": known.parts["result"]})
        kept = [*RESULT_FIELDS, *latency_percentiles(same)]
        kept += [] if same["has_trace"] else ["status", "notes"]
        results = {name: same[name] for name in kept if same[name] is not None} | results
    # What was once said of the machine stays so.
    machine = Machine(
        options.tsc_khz or same.get("tsc_khz") or study.TSC_KHZ,
        options.rapl_unit_j or known.rapl_unit_j or JOULES_PER_TICK,
        options.packages or known.packages,
    )
    if logs.traces:
        identity = replace(identity, rapl_unit_j=machine.rapl_unit_j, packages=machine.packages)
    if same and known == identity and same["tsc_khz"] in (machine.tsc_khz, options.tsc_khz):
        return Converted(unchanged=[same])
    run = _run(store, logs, measurement, results, machine, problems)
    if not run:
        return Converted()
    if measurement.meters and not (logs.traces or options.tsc_khz or same.get("tsc_khz")):
        # A meter's cycles are of the user's own machine, which the study's clock says nothing of.
        del run["tsc_khz"]
    files = list(map(source_of, logs.outputs))
    identity = replace(identity, files=files, absorbs=[part["run_id"] for part in parts])
    run |= {"run_id": same.get("run_id") or identity.run_id, "log_identity": identity.to_json()}
    return Converted([assess(run) | {"source": source_of(measurement.source)}])


def _stored_as(logs: LogSet, identity: LogIdentity, results: Run, earlier: list[Run]) -> list[Run]:
    """Find the stored readings of this run, the one whose id it should keep first."""

    def is_this_run(run: Run) -> bool:
        stored = LogIdentity.of(run)
        labels = [(run[name], logs.fields[name]) for name in ("workload", "system")]
        is_relabelled = any(old != new and UNSPECIFIED not in (old, new) for old, new in labels)
        if stored.key != identity.key and is_relabelled and logs.read_by != "pattern":
            return False
        # The first release misread some reports, but never their requests and rate.
        is_old_reading = stored.version == 1 and _short_source(run) in map(source_of, logs.paths)
        is_misread = is_old_reading and all(
            results.get(name) and results[name] == run[name]
            for name in ("requests", "achieved_rps")
        )
        return identity.shares_a_measurement(stored) or is_misread

    def priority(run: Run) -> tuple[bool, bool, str]:
        stored = LogIdentity.of(run)
        return "result" not in stored.parts, stored.key != identity.key, run["run_id"]

    return sorted(filter(is_this_run, earlier), key=priority)


def _says_less(logs: LogSet, stored: Run) -> bool:
    """Tell whether this import lacks the --names or the labels that an earlier one had."""
    is_unlabelled = any(stored[n] != logs.fields[n] == UNSPECIFIED for n in ("workload", "system"))
    if logs.read_by == "pattern":
        return False
    labels = {name: stored[name] for name in ("campaign", "workload", "system")}
    was_nameless = LogIdentity.of(stored).key == digest(labels)
    return is_unlabelled or (logs.read_by == "nothing" and not was_nameless)


def _run(
    store: Store,
    logs: LogSet,
    measurement: _Measurement,
    results: Run,
    machine: Machine,
    problems: Problems,
) -> Run:
    """Give the run's fields, and store its trace. Give none if nothing was measured."""
    run: Run = logs.fields | {"origin": "imported", "has_trace": False, "tsc_khz": machine.tsc_khz}
    run |= {"time_s": results.get("bench_time_s")} | with_meters(results, measurement.meters)
    if "bench_energy_j" in results and "energy_j" not in run:
        run |= {"energy_j": results["bench_energy_j"], "energy_packages": 1}
    window = None
    if measurement.window:
        try:
            window = measurement.window[1].ticks(machine.tsc_khz)
            if not measurement.meters:
                run["time_s"] = (window[1] - window[0]) / (machine.tsc_khz * 1e3)
        except FormatError as error:
            problems.add_error(measurement.window[0], error)
    if logs.traces:
        _warn_of_other_recordings(logs, store, problems)
        traced = write_trace(store, logs, window, machine, problems)
        if not traced:
            cause = "has no row inside the run's window" if window else "has no usable row"
            for trace in logs.traces.values():
                problems.add(trace.path, None, cause)
        elif window and not measurement.meters:
            del traced["time_s"]  # The same span, before it was rounded to nanoseconds.
        if traced and not window and (measurement.window or logs.lost_windows):
            add_note(traced, "its window is unreadable, so the whole trace is counted", "suspect")
        if "energy_j" in run and "energy_j" not in traced and measurement.meters:
            run["energy_span_s"] = run["time_s"]
        fill_in(traced, run)
        run = traced
    if results or measurement.meters or run["has_trace"]:
        return run
    if window and not logs.traces:
        problems.add(logs.outputs[0], None, "a window, but no trace or result goes with it")
    return {}


def _warn_of_other_recordings(logs: LogSet, store: Store, problems: Problems) -> None:
    for core, copy in logs.copies:
        if not is_same_recording(logs.traces[core], copy, store.settings):
            cause = (
                f"holds another run than {printable(logs.traces[core].path.name)}, and is left "
                "out; rename it, with another repeat number"
            )
            problems.add(copy.path, None, cause)


def _stamp(logs: LogSet) -> str:
    """Hash what changes when a trace file does, without reading terabytes to find out."""
    stats = {str(core): trace.path.stat() for core, trace in logs.traces.items()}
    return digest({core: f"{stat.st_size} {stat.st_mtime_ns}" for core, stat in stats.items()})


def _read(path: Location, options: ImportOptions, problems: Problems) -> list[Output]:
    try:
        outputs = read_outputs(read_text(path, options.settings))
        if not outputs:
            raise FormatError("begins like a window or result file, but does not go on as one")
        if not any(o.window or o.meter or o.results.keys() & CATALOGUE.keys() for o in outputs):
            raise FormatError('holds no result, such as {"p99_us": 180}')
    except (FormatError, OSError) as error:
        problems.add_error(path, error)
        return []
    for output in outputs:
        for skipped in output.skipped:
            problems.add_error(path, skipped)
    return outputs


def _measurements(logs: LogSet, options: ImportOptions, problems: Problems) -> list[_Measurement]:
    """Read a set's small files. They hold several runs if reports were appended to one file."""
    shared = _Measurement(logs.paths[0])
    reports: list[tuple[Location, Output]] = []
    meters: dict[str, list[tuple[Location, Output]]] = defaultdict(list)
    for path in logs.outputs:
        for output in _read(path, options, problems):
            if output.window:
                shared.window = path, output.window
                shared.with_window |= output.results
            if not output.window or "mean_us" in output.results:
                _add_once(meters[output.meter] if output.meter else reports, path, output)
    count = len(reports) or max(map(len, meters.values()), default=1)
    found = [replace(shared, meters=[]) for _ in range(count)]
    for measurement, (path, output) in zip(found, reports, strict=False):
        measurement.report, measurement.source = output, shared.source if logs.traces else path
    for name, measured in meters.items():
        if len(measured) != count:
            cause = f"{name} is left out, since it ran {len(measured)} times for {count} reports"
            problems.add(measured[0][0], None, cause)
            continue
        for measurement, (_, output) in zip(found, measured, strict=True):
            measurement.meters += [output] if output.results else []
    if count > 1 and (logs.traces or shared.window):
        last = reports[-1][0] if reports else logs.outputs[-1]
        problems.add(last, None, f"{count} results go with one trace or window; the last is kept")
        return found[-1:]
    return found


def _add_once(known: list[tuple[Location, Output]], path: Location, output: Output) -> None:
    """Add an output, unless another file has it too, perhaps as JSON and not as text."""
    for other_path, other in known:
        shared = other.results.keys() & output.results.keys()
        compared = (
            shared & {"achieved_rps", "p50_us", "p99_us"} if "achieved_rps" in shared else shared
        )
        is_copy = compared and all(other.results[n] == output.results[n] for n in compared)
        if other_path != path and is_copy:
            fill_in(other.results, output.results)
            return
    known.append((path, output))

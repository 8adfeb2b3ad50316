"""Copy the runs of another store, with their traces and under their ids."""

import shutil
from collections.abc import Callable
from functools import partial

from jouletrace.loaders.formats.options import ImportOptions
from jouletrace.loaders.formats.problems import Problem, Problems, printable
from jouletrace.loaders.importing.committer import Converted
from jouletrace.loaders.importing.reconcile import reconcile
from jouletrace.loaders.locations import Location, files_in, relative_name
from jouletrace.loaders.store.catalog import Catalog
from jouletrace.loaders.store.segments import read_segment
from jouletrace.loaders.store.store import DamagedFileError, Store
from jouletrace.loaders.traces.checksums import checked_files
from jouletrace.loaders.traces.new_trace import NewTrace
from jouletrace.models.errors import UserError
from jouletrace.models.runs import Run

# Work to do, and how many bytes it reads.
SizedTask = tuple[Callable[[], Converted], int]


def copy_tasks(
    folder: Location, catalog: Catalog, options: ImportOptions, problems: Problems
) -> list[SizedTask]:
    """A task for each trace that `catalog` lacks, and one for all the other runs."""
    of_logs = options.tsc_khz or options.names or options.rapl_unit_j or options.packages
    if of_logs or options.knobs or options.maps:
        cause = "is a store, to which flags for reading files, such as --tsc-khz, do not apply"
        problems.add(folder, None, cause)
        return []
    source = Store(folder)
    runs = [run | options.labels for run in _read_runs(source, problems)]
    traced = reconcile(catalog, [run for run in runs if run.get("trace_path")], False)
    # The committer deletes the trace of a run that it refuses, so no foreign path may reach it.
    rest = [run for run in runs if not run.get("trace_path")]
    rest += [run | {"has_trace": False, "trace_path": None} for run in traced.conflicting]
    tasks: list[SizedTask] = [(partial(Converted, rest, unchanged=traced.present), 1)]
    for run in traced.change().add:
        try:
            trace = source.path(run["trace_path"])
            size_bytes = sum(file.stat().st_size for file in files_in(trace))
        except (UserError, OSError) as error:
            problems.add(folder, None, f"run {run['run_id']} is left out: {error}")
        else:
            tasks.append((partial(_copy_traced_run, catalog.store, trace, run), size_bytes))
    return tasks


def _read_runs(source: Store, problems: Problems) -> list[Run]:
    runs: list[Run] = []
    try:
        segments = source.latest().segments
    except UserError as error:
        problems.add_error(source.root, error)
        return []
    for segment in segments:
        try:
            rows = read_segment(source, segment).to_pylist()
        except UserError as error:
            problems.add_error(source.root, error)
        else:
            runs += ({name: v for name, v in row.items() if v is not None} for row in rows)
    return runs


def _copy_traced_run(store: Store, trace: Location, run: Run) -> Converted:
    try:
        files = checked_files(trace)
    except DamagedFileError as error:
        cause = f"run {run['run_id']} is left out, as its trace is damaged: {error.cause}"
        return Converted([], [Problem(printable(error.path), None, cause)])
    copy = NewTrace(store)
    try:
        for file in files:
            target = copy.folder / relative_name(file, trace)
            target.parent.mkdir(parents=True, exist_ok=True)
            with file.open("rb") as source, target.open("wb") as sink:
                shutil.copyfileobj(source, sink, 1 << 20)
        copy.keep()
    except BaseException:
        copy.discard()
        raise
    return Converted([run | {"trace_path": copy.trace_path}])

"""Import files and folders: plan, convert each part, and commit as the parts finish."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from itertools import islice

from jouletrace.loaders.formats.options import ImportOptions
from jouletrace.loaders.formats.problems import FormatError, Problems, printable
from jouletrace.loaders.formats.readers import TableReader
from jouletrace.loaders.formats.text import read_head
from jouletrace.loaders.importing.cluster import connect
from jouletrace.loaders.importing.committer import Committer, Converted
from jouletrace.loaders.importing.identity import stored_log_runs
from jouletrace.loaders.importing.log_runs import convert_logs
from jouletrace.loaders.importing.other_store import copy_tasks
from jouletrace.loaders.importing.parallel import run_tasks
from jouletrace.loaders.importing.plan import ImportPlan, Planner
from jouletrace.loaders.importing.report import Report, save_report
from jouletrace.loaders.importing.walking import files_under
from jouletrace.loaders.locations import Location, locate
from jouletrace.loaders.progress import Progress, unreported
from jouletrace.loaders.s3.client import RefusedError
from jouletrace.loaders.store.catalog import Catalog
from jouletrace.loaders.store.store import Store
from jouletrace.models.runs import digest

# Gives each task's position and result, as they finish.
Runner = Callable[[Sequence[Callable[[], Converted]]], Iterator[tuple[int, Converted]]]


def import_paths(
    store: Store,
    paths: Sequence[Location],
    options: ImportOptions | None = None,
    jobs: int = 1,
    progress: Progress = unreported,
    scheduler: str | None = None,
) -> Report:
    """Convert in `jobs` processes here, or on the workers of a Dask scheduler."""
    options = replace(options or ImportOptions(), settings=store.settings.only_limits())
    paths = [locate(path, store.settings) for path in paths]
    report = Report([printable(path) for path in paths])
    store.latest()  # A store that cannot be written to is refused before any work is done.
    problems = Problems()
    if scheduler:
        # Workers have working directories of their own.
        paths = [path.absolute() for path in paths]
    found = {path: list(files_under(path, store.root, problems)) for path in paths}
    with _runner(store, found, jobs, scheduler) as run:
        planner = Planner(options, problems)
        planner.add_all([file for files in found.values() for file in files])
        planner.add_companions(paths)
        understood = _carry_out(planner.finish(), store, options, problems, report, run, progress)
    for path, files in found.items():
        if understood.isdisjoint(file.absolute() for file in files):
            report.fruitless_paths.append(printable(path))
    report.problems.sort(key=lambda problem: (problem.file, problem.line or math.inf))
    if report.added or report.replaced:
        save_report(store, report)
    return report


@contextmanager
def _runner(
    store: Store, found: dict[Location, list[Location]], jobs: int, scheduler: str | None
) -> Iterator[Runner]:
    if not scheduler:
        yield partial(run_tasks, jobs=jobs)
        return
    # A file that cannot be read here either is a problem for the report, and no worker's fault.
    examples = [file for files in found.values() for file in islice(filter(_is_readable, files), 1)]
    with connect(scheduler, store, examples) as cluster:
        yield cluster.run_tasks


def _is_readable(path: Location) -> bool:
    try:
        return path.is_file() and bool(read_head(path))
    except (FormatError, OSError, RefusedError):
        return False


def _carry_out(
    plan: ImportPlan,
    store: Store,
    options: ImportOptions,
    problems: Problems,
    report: Report,
    run: Runner,
    progress: Progress,
) -> set[Location]:
    """Convert and commit. Returns the files that gave runs."""
    # Only now: planning terabytes can outlast the grace period of a catalog opened before it.
    catalog = Catalog(store)
    earlier = stored_log_runs(catalog, [digest(logs.fields) for logs in plan.log_sets])
    tasks: list[Callable[[], Converted]] = [
        partial(_convert_table, reader, path, options) for path, reader in plan.tables.items()
    ]
    tasks += [
        partial(convert_logs, store, logs, options, earlier.get(digest(logs.fields), []))
        for logs in plan.log_sets
    ]
    inputs = [[path] for path in plan.tables] + [s.paths + s.copies for s in plan.log_sets]
    sizes = [sum(path.stat().st_size for path in files) for files in inputs]
    for marker in plan.stores:
        for task, size_bytes in copy_tasks(marker.parent, catalog, options, problems):
            tasks.append(task)
            inputs.append([marker])
            sizes.append(size_bytes)
    report.problems += problems.all()
    if tasks:
        store.prepare_to_write()
    done_bytes, total_bytes = 0, sum(sizes)
    progress(done_bytes, total_bytes)
    understood: set[Location] = set()
    committer = Committer(store, report, options.tsc_khz is not None)
    try:
        for index, converted in run(tasks):
            report.problems += converted.problems
            report.already_present += converted.unchanged
            if converted.runs or converted.unchanged:
                understood.update(path.absolute() for path in inputs[index])
            committer.add(converted.runs)
            done_bytes += sizes[index]
            progress(done_bytes, total_bytes)
    finally:
        # Also on Ctrl-C or a full disk: what is converted need not be converted again.
        committer.flush()
    return understood


def _convert_table(reader: TableReader, path: Location, options: ImportOptions) -> Converted:
    problems = Problems()
    try:
        return Converted(reader.read(path, options, problems), problems.all())
    except (FormatError, OSError) as error:
        problems.add_error(path, error)
        return Converted([], problems.all())

"""Import files and folders: plan, convert each part, and commit as the parts finish."""

import math
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import islice

import pyarrow as pa

from jouletrace.loaders.formats.options import ImportOptions
from jouletrace.loaders.formats.problems import FormatError, Problem, Problems, printable
from jouletrace.loaders.formats.readers import TableReader
from jouletrace.loaders.formats.tables.runs import TableFile
from jouletrace.loaders.formats.text import read_start
from jouletrace.loaders.importing.archives import Unpacked
from jouletrace.loaders.importing.cluster import connect
from jouletrace.loaders.importing.committer import Committer, Converted
from jouletrace.loaders.importing.log_runs import convert_logs, earlier_readings
from jouletrace.loaders.importing.other_store import copy_tasks
from jouletrace.loaders.importing.parallel import run_tasks
from jouletrace.loaders.importing.plan import ImportPlan, Planner
from jouletrace.loaders.importing.report import Report, save_report
from jouletrace.loaders.locations import Location, locate
from jouletrace.loaders.progress import Progress, unreported
from jouletrace.loaders.s3.client import RefusedError
from jouletrace.loaders.store.catalog import Catalog
from jouletrace.loaders.store.commit import check_writable
from jouletrace.loaders.store.corrections import Uncorrected
from jouletrace.loaders.store.store import Store
from jouletrace.models.filters import identifier
from jouletrace.models.labels import count, plain
from jouletrace.models.runs import setting_fields
from jouletrace.models.unlike import find_unlike, is_own, is_telling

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
    if options.dry_run:
        scheduler = None
    else:
        check_writable(store)
    problems = Problems()
    if scheduler:
        # Workers have working directories of their own.
        paths = [path.absolute() for path in paths]
    with Unpacked(options.settings, problems, is_allowed=not scheduler) as archives:
        found = {path: list(archives.files_under(path, store.root)) for path in paths}
        with _runner(store, found, jobs, scheduler) as run:
            planner = Planner(options, problems)
            planner.add_all([file for files in found.values() for file in files])
            planner.add_companions(paths)
            job = _Import(store, options, problems, report, archives)
            job.check_repeats(job.carry_out(planner.finish(), run, progress))
    for path, files in found.items():
        if job.understood.isdisjoint(file.absolute() for file in files):
            report.fruitless_paths.append(printable(path))
    report.problems = [replace(each, file=archives.shown(each.file)) for each in report.problems]
    report.cautions = [replace(each, file=archives.shown(each.file)) for each in report.cautions]
    report.columns = [replace(each, file=archives.shown(each.file)) for each in report.columns]
    report.problems.sort(key=lambda problem: (problem.file, problem.line or math.inf))
    if report.added or report.replaced or report.removed:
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
        return path.is_file() and bool(read_start(path))
    except (FormatError, OSError, RefusedError):
        return False


@dataclass(frozen=True)
class _Task:
    convert: Callable[[], Converted]
    files: list[Location]
    size_bytes: int
    # Runs from another store keep what it says of their folders.
    is_copy: bool = False


@dataclass
class _Import:
    store: Store
    options: ImportOptions
    problems: Problems
    report: Report
    archives: Unpacked
    # The files that gave runs.
    understood: set[Location] = field(default_factory=set)

    def carry_out(self, plan: ImportPlan, run: Runner, progress: Progress) -> set[tuple[str, str]]:
        """Convert and commit. Returns the campaigns and workloads of the runs that were read."""
        tasks = [
            _Task(partial(_convert_table, reader, path, self.options), [path], path.stat().st_size)
            for path, reader in plan.tables.items()
        ]
        if self.options.dry_run:
            self._list_unread(plan)
        else:
            tasks += self._other_tasks(plan)
            if tasks:
                self.store.prepare_to_write()
        self.report.problems += self.problems.all()
        done_bytes, total_bytes = 0, sum(task.size_bytes for task in tasks)
        progress(done_bytes, total_bytes)
        committer = Committer(self.store, self.report, self.options)
        try:
            for index, converted in run([task.convert for task in tasks]):
                self._accept(tasks[index], converted, committer)
                # A large table must not outlast its commit.
                del converted
                done_bytes += tasks[index].size_bytes
                progress(done_bytes, total_bytes)
        finally:
            # Also on Ctrl-C or a full disk: what is converted need not be converted again.
            committer.flush()
        committer.finish()
        return committer.workloads

    def _other_tasks(self, plan: ImportPlan) -> list[_Task]:
        # Only now: planning terabytes can outlast the grace period of a catalog opened before it.
        catalog, tasks = Uncorrected(Catalog(self.store)), []
        earlier = earlier_readings(catalog, plan.log_sets)
        for logs, known in zip(plan.log_sets, earlier, strict=True):
            files = logs.paths + [copy.path for _, copy in logs.copies]
            convert = partial(convert_logs, self.store, logs, self.options, known)
            tasks.append(_Task(convert, files, sum(file.stat().st_size for file in files)))
        for marker in plan.stores:
            copies = copy_tasks(marker.parent, catalog, self.options, self.problems)
            tasks += [_Task(copy, [marker], size, is_copy=True) for copy, size in copies]
        return tasks

    def _list_unread(self, plan: ImportPlan) -> None:
        """A dry run reads only tables, since nothing else has columns."""
        files = [*plan.stores, *(file for logs in plan.log_sets for file in logs.paths)]
        self.understood.update(file.absolute() for file in files)
        for folder, number in Counter(file.parent for file in files).items():
            cause = f"{count(number, 'file')} of logs, reports or a store would be read too"
            self.report.cautions.append(Problem(printable(folder), None, cause))
        for logs in [logs for logs in plan.log_sets if logs.read_by == "pattern"][:1]:
            fields = ", ".join(f"{name} {plain(value)}" for name, value in logs.fields.items())
            cause = f"--names would give it {fields}"
            self.report.cautions.append(Problem(printable(logs.paths[0]), None, cause))

    def _accept(self, task: _Task, converted: Converted, committer: Committer) -> None:
        table = converted.table or TableFile()
        self.report.problems += converted.problems
        self.report.cautions += table.cautions
        self.report.cautions += [c for c in converted.cautions if c not in self.report.cautions]
        self.report.columns += table.columns
        if converted.is_incomplete:
            damaged = {*self.report.damaged_stores, printable(task.files[0].parent)}
            self.report.damaged_stores = sorted(damaged)
        self.report.already_present += len(converted.unchanged)
        if converted.runs or table.runs or converted.unchanged:
            self.understood.update(file.absolute() for file in task.files)
        if self.options.dry_run:
            return
        if not task.is_copy:
            folder = self.archives.lasting_folder(task.files[0].parent)
            for run in converted.runs:
                run["source_folder"] = folder
            table.runs = table.runs.append_column(
                "source_folder", pa.repeat(folder, len(table.runs))
            )
            names = {printable(file.name) for file in task.files}
            committer.note_unchanged(converted.unchanged, folder, names)
        if table.runs:
            committer.add_table(table, printable(task.files[0]))
        committer.add(converted.runs)

    def check_repeats(self, workloads: set[tuple[str, str]]) -> None:
        """Warn of unlike repeats in the workloads that this import has read, old runs included."""
        if not workloads or len(catalog := Catalog(self.store)) < 2:
            return
        # DuckDB and pandas cannot use what Arrow has freed until it is given back.
        pa.default_memory_pool().release_unused()
        campaigns = list({campaign for campaign, _ in workloads})
        names = [
            name for name in catalog.columns() if is_telling(name) and name not in catalog.sums
        ]
        source = "FROM runs WHERE status <> 'failed' AND list_contains(?::VARCHAR[], campaign)"
        # Runs from one folder that differ in none of the user's columns are alike.
        own_columns = map(identifier, filter(is_own, names))
        varies = ["count(source_folder) < count(*)"]
        varies += [f"min({name}) <> max({name})" for name in ("source_folder", *own_columns)]
        found = catalog.query(
            f"SELECT list_contains([{', '.join(varies)}], true) {source}", [campaigns]
        )
        if not found[0][0].as_py():
            return
        runs = catalog.query(f"SELECT {', '.join(map(identifier, names))} {source}", [campaigns])
        for key, own in runs.to_pandas().groupby(["campaign", "workload"]):
            if key in workloads:
                settings = own.groupby(setting_fields(own.columns), dropna=False).ngroup()
                for unlike in find_unlike(own.assign(setting=settings)):
                    self.report.cautions.append(Problem(" / ".join(key), None, unlike.caution))


def _convert_table(reader: TableReader, path: Location, options: ImportOptions) -> Converted:
    problems = Problems()
    try:
        table = reader.read(path, options, problems)
    except (FormatError, OSError) as error:
        problems.add_error(path, error)
        table = None
    return Converted(problems=problems.all(), table=table)

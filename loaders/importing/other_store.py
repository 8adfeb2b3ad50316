"""Copy the runs of another store, with their traces and under their ids."""

import shlex
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial

from jouletrace.loaders.formats.options import ImportOptions
from jouletrace.loaders.formats.problems import Problem, Problems, printable
from jouletrace.loaders.importing.committer import Converted
from jouletrace.loaders.importing.reconcile import reconcile
from jouletrace.loaders.locations import Location, files_in
from jouletrace.loaders.store.catalog import Catalog
from jouletrace.loaders.store.corrections import as_imported, corrected, corrected_like
from jouletrace.loaders.store.history import survey
from jouletrace.loaders.store.segments import read_segment, rows_of, without_trace
from jouletrace.loaders.store.store import DamagedFileError, Store
from jouletrace.loaders.traces.new_trace import copy_trace
from jouletrace.models.errors import UserError
from jouletrace.models.labels import count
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
    source = Store(folder, catalog.settings)
    try:
        source.require()
    except UserError as error:
        problems.add_error(source.root, error)
        return []
    history = survey(source)
    faults = [Problem(printable(folder), None, fault) for fault in history.faults]
    stored = [run for name in history.head.segments for run in _readable_runs(source, name)]
    if (unread := sum(history.head.segments.values()) - len(stored)) > 0:
        faults.append(Problem(printable(folder), None, f"{count(unread, 'run')} could not be read"))
    labelled = [_labelled(run, options.labels) for run in stored]
    runs = {run["run_id"]: run for run in labelled}
    traced = reconcile(catalog, [as_imported(r) for r in labelled if r.get("trace_path")], False)
    # The committer deletes the trace of a run that it refuses, so no foreign path may reach it.
    rest = [run for run in labelled if not run.get("trace_path")]
    corrected_since = [run for run in traced.present if _as_stored(run, runs).get("corrections")]
    rest += [
        without_trace(_as_stored(run, runs)) for run in (*traced.conflicting, *corrected_since)
    ]
    first = Converted(
        rest,
        faults,
        unchanged=[run for run in traced.present if not _as_stored(run, runs).get("corrections")],
        cautions=_relabelling(folder, stored, options.labels),
        is_incomplete=bool(faults or unread),
    )
    tasks: list[SizedTask] = [(partial(replace, first), 1)]
    for run in traced.change().add:
        size_bytes = 0
        with suppress(UserError, OSError):
            size_bytes = sum(
                file.stat().st_size for file in files_in(source.path(run["trace_path"]))
            )
        copy = partial(_copy_traced_run, source, catalog.store, _as_stored(run, runs))
        tasks.append((copy, size_bytes))
    return tasks


def _readable_runs(source: Store, segment: str) -> list[Run]:
    with suppress(DamagedFileError):
        return rows_of(read_segment(source, segment))
    return []


def _labelled(run: Run, labels: Run) -> Run:
    return corrected(corrected_like(as_imported(run) | labels, run), labels) if labels else run


def _as_stored(run: Run, runs: dict[str, Run]) -> Run:
    return corrected_like(run, runs.get(run["run_id"], {}))


def _relabelling(folder: Location, runs: list[Run], labels: Run) -> list[Problem]:
    """These flags filter everywhere else, so people expect them to here."""
    cautions = []
    for name, label in labels.items():
        if others := sum(run.get(name) != label for run in runs):
            instead = ["jouletrace", "store", "copy", "--store", str(folder), f"--{name}", label]
            cause = (
                f"--{name} is not a filter here: it relabels {count(others, 'run')} as {label!r}. "
                "`jouletrace store undo` reverses this import. To take only some runs, use "
                f"`{shlex.join(instead)} --to NEW`"
            )
            cautions.append(Problem(printable(folder), None, cause))
    return cautions


def _copy_traced_run(source: Store, store: Store, run: Run) -> Converted:
    try:
        return Converted([run | {"trace_path": copy_trace(source.path(run["trace_path"]), store)}])
    except DamagedFileError as error:
        cause = f"run {run['run_id']} is copied without its trace, which is damaged: {error.cause}"
        problem = Problem(printable(error.path), None, cause)
        return Converted([without_trace(run)], [problem], is_incomplete=True)

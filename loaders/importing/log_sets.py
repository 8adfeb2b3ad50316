"""Gather the logs, windows, reports and meters' files that belong to one run."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import dataclass, field, replace

from jouletrace.loaders.formats.logs.interrupts import TraceDialect
from jouletrace.loaders.formats.logs.names import LogName
from jouletrace.loaders.formats.logs.patterns import run_words
from jouletrace.loaders.formats.options import ImportOptions, folder_name
from jouletrace.loaders.formats.problems import Problems, printable
from jouletrace.loaders.locations import Location
from jouletrace.models.runs import Run


@dataclass(frozen=True)
class RunFile:
    """A file that holds part of a run."""

    path: Location
    name: LogName
    # "trace", or the role of its reader.
    role: str
    reader: str = ""
    dialect: TraceDialect | None = None


@dataclass(frozen=True)
class TraceFile:
    path: Location
    dialect: TraceDialect


@dataclass
class LogSet:
    """The files of one run."""

    fields: Run
    # What gave the setting, as in LogName.
    read_by: str
    traces: dict[int, TraceFile] = field(default_factory=dict)
    outputs: list[Location] = field(default_factory=list)
    # By core, other copies of a trace: packed and unpacked, or whole and cut to the window.
    copies: list[tuple[int, TraceFile]] = field(default_factory=list)
    # Files named as this run's window that could not be read.
    lost_windows: list[Location] = field(default_factory=list)
    # What the user should check about how these files were gathered.
    caution: str = ""

    @property
    def paths(self) -> list[Location]:
        return [*(trace.path for trace in self.traces.values()), *self.outputs]

    def add_trace(self, core: int, trace: TraceFile) -> None:
        if core in self.traces:
            # A log already cut to its window is right with or without the window file.
            ranked = sorted((self.traces[core], trace), key=lambda t: t.dialect.is_kernel_log)
            trace = ranked[0]
            self.copies.append((core, ranked[1]))
        self.traces[core] = trace


def gather(
    files: list[RunFile], lost_windows: list[RunFile], options: ImportOptions, problems: Problems
) -> list[LogSet]:
    """Sort files into runs: by the fields in their names, and failing that by their words."""
    named = _with_shared_homes([f for f in files if f.name.read_by != "nothing"], options)
    groups = _grouped(named, lambda file: file.name.key())
    _join_traces_without_a_rate(groups)
    lost = _grouped(lost_windows, lambda file: file.name.key())
    log_sets = []
    for key, group in groups.items():
        first, *others = map(_as_set, _told_apart(group, problems))
        first.lost_windows = [file.path for file in lost.get(key, ())]
        for other in others:
            other.caution = (
                f"--names does not tell it from {printable(first.paths[0].name)}, so they count "
                "as repeats; if they are not, add a field such as {system}"
            )
        log_sets += [first, *others]
    nameless = [file for file in files if file.name.read_by == "nothing"]
    return log_sets + list(map(_as_set, _nameless_runs(nameless, options, problems)))


def _grouped(
    files: Iterable[RunFile], key: Callable[[RunFile], Hashable]
) -> dict[Hashable, list[RunFile]]:
    groups = defaultdict(list)
    for file in files:
        groups[key(file)].append(file)
    return groups


def _as_set(files: list[RunFile]) -> LogSet:
    logs = LogSet(files[0].name.fields, files[0].name.read_by)
    # A run's source is its first file, which should be the same with or without a meter.
    for file in sorted(files, key=lambda file: file.role == "meter"):
        if file.dialect:
            # Names without a core are NetPIPE's, which ran on core 1.
            core = next(n for n in (file.name.core, file.dialect.core, 1) if n is not None)
            logs.add_trace(core, TraceFile(file.path, file.dialect))
        else:
            logs.outputs.append(file.path)
    return logs


def _with_shared_homes(files: list[RunFile], options: ImportOptions) -> list[RunFile]:
    """Move files up a folder where one folder holds the reports and its sibling the meters."""
    by_pattern = [file for file in files if file.name.read_by == "pattern"]
    homes = {file.name.home: set[str]() for file in by_pattern}
    for file in by_pattern:
        homes[file.name.home].add(file.role)
    roles_under: dict[Location, list[str]] = defaultdict(list)
    for home, roles in homes.items():
        roles_under[home.parent] += roles

    def moved(file: RunFile) -> RunFile:
        name = file.name
        roles = roles_under.get(name.home.parent, [])
        if name.home not in homes or len(homes[name.home]) == len(roles):
            return file
        # Folders that each hold reports are different machines or days.
        if len(set(roles)) < len(roles):
            return file
        fields = name.fields
        if not options.campaign and fields["campaign"] == folder_name(name.home):
            fields = fields | {"campaign": folder_name(name.home.parent)}
        return replace(file, name=replace(name, fields=fields, home=name.home.parent))

    return list(map(moved, files))


def _join_traces_without_a_rate(groups: dict[Hashable, list[RunFile]]) -> None:
    """Some memcached logs leave out the request rate that their results carry."""
    by_other_fields = defaultdict(list)
    for group in groups.values():
        if group[0].name.fields.get("load") is not None and not any(f.dialect for f in group):
            by_other_fields[group[0].name.key(load=None)].append(group)
    for key, candidates in by_other_fields.items():
        if key in groups and len(candidates) == 1:
            candidates[0] += groups.pop(key)


def _told_apart(group: list[RunFile], problems: Problems) -> list[list[RunFile]]:
    """Split files whose fields agree, if two of them are from the same program."""
    programs = Counter(file.reader for file in group if not file.dialect)
    runs = list(_grouped(group, lambda file: run_words(file.path)).values())
    is_one_run = max(programs.values(), default=0) < 2 or any(file.dialect for file in group)
    if group[0].name.read_by == "study" or is_one_run or len(runs) == 1:
        return [group]
    whole = [run for run in runs if any(file.role == "report" for file in run)] or runs
    for run in runs:
        if run not in whole:
            cause = "--names does not tell which report it goes with, so it is left out"
            problems.add(run[0].path, None, cause)
    return whole


def _nameless_runs(
    files: list[RunFile], options: ImportOptions, problems: Problems
) -> Iterator[list[RunFile]]:
    """Join a meter's file to the report with the same words in its name, and warn of each run."""
    if options.names:
        for file in files:
            problems.add(file.path, None, f"its name does not fit --names {options.names!r}")
        return
    runs = list(_grouped(files, _nameless_key).values())
    metered = {run[0].name.home for run in runs if {"report", "meter"} <= {f.role for f in run}}
    for run in runs:
        if run[0].name.home in metered and all(file.role == "meter" for file in run):
            # As a run it would be averaged with the others, which were measured under load.
            cause = "no report has its name, so it is left out; import it by itself to keep it"
            problems.add(run[0].path, None, cause)
        else:
            yield run


def _nameless_key(file: RunFile) -> Hashable:
    return (file.name.home, run_words(file.path)) if file.role in ("report", "meter") else file.path

"""Recognise each file by its content, and gather the files of each run."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from loaders.formats.log_names import LogName, home_of, is_part_folder, parse_name, unnamed
from loaders.formats.options import ImportOptions
from loaders.formats.problems import FormatError, Problems
from loaders.formats.results import Output, parse_output
from loaders.formats.summaries import is_summary
from loaders.formats.text import read_head
from loaders.formats.trace_dialects import TraceDialect, sniff_trace
from models.runs import Run, digest

_STORE_MARKER = "format.json"


@dataclass(frozen=True)
class TraceFile:
    path: Path
    dialect: TraceDialect


@dataclass
class LogSet:
    """The files of one run."""

    fields: Run
    traces: dict[int, TraceFile] = field(default_factory=dict)
    outputs: list[Path] = field(default_factory=list)
    # Other copies of a core's trace: packed and unpacked, or whole and cut to the window.
    copies: list[Path] = field(default_factory=list)
    # Files named as this run's window that could not be read.
    lost_windows: list[Path] = field(default_factory=list)

    @property
    def paths(self) -> list[Path]:
        return [*(trace.path for trace in self.traces.values()), *self.outputs]

    def add_trace(self, core: int, trace: TraceFile) -> None:
        if core in self.traces:
            # A log already cut to its window is right with or without the window file.
            ranked = sorted((self.traces[core], trace), key=lambda t: t.dialect.is_kernel_log)
            trace = ranked[0]
            self.copies.append(ranked[1].path)
        self.traces[core] = trace


@dataclass
class Plan:
    summaries: list[Path] = field(default_factory=list)
    log_sets: list[LogSet] = field(default_factory=list)
    # Other stores, each by its marker file.
    stores: list[Path] = field(default_factory=list)


def _marks_a_store(path: Path) -> bool:
    try:
        return path.name == _STORE_MARKER and path.is_file() and '"jouletrace"' in read_head(path)
    except (FormatError, OSError):
        return False


def files_under(path: Path, skip: Path, problems: Problems) -> Iterator[Path]:
    """In a stable order, without hidden files or the store that is being written.

    Another store yields only its marker.
    """
    if not path.is_dir():
        yield path
        return
    if path.resolve() == skip.resolve():
        problems.add(path, None, "is the store itself; give --store another folder")
    visited = {skip.resolve()}

    def unreadable(error: OSError) -> None:
        problems.add_error(Path(error.filename), error)

    for folder, subfolders, names in os.walk(path, onerror=unreadable, followlinks=True):
        if Path(folder).resolve() in visited:
            subfolders.clear()
            continue
        visited.add(Path(folder).resolve())
        if _marks_a_store(Path(folder, _STORE_MARKER)):
            subfolders[:], names = [], [_STORE_MARKER]
        subfolders[:] = sorted(name for name in subfolders if not name.startswith("."))
        yield from (Path(folder, name) for name in sorted(names) if not name.startswith("."))


def _entries(folder: Path) -> list[Path]:
    return sorted(folder.iterdir()) if os.access(folder, os.R_OK) and folder.is_dir() else []


def _neighbourhood(named: Sequence[Path]) -> list[Path]:
    """The folders that can hold other files of the runs named."""
    absolute = [Path(os.path.abspath(path)) for path in named]
    folders = {path.parent for path in absolute if not path.is_dir()}
    for home in {path.parent for path in (*absolute, *folders) if is_part_folder(path)}:
        folders.update(filter(is_part_folder, _entries(home)))
    return sorted(folders)


class Planner:
    def __init__(self, options: ImportOptions, problems: Problems) -> None:
        self._options = options
        self._problems = problems
        self._summaries: list[Path] = []
        self._stores: list[Path] = []
        self._sets: dict[tuple[Path, str], LogSet] = {}
        self._seen: set[str] = set()

    def add(self, path: Path) -> None:
        if os.path.abspath(path) in self._seen:
            return
        self._seen.add(os.path.abspath(path))
        if _marks_a_store(path):
            self._stores.append(path)
            return
        try:
            content = _recognise(path)
            if content is None:
                self._summaries.append(path)
            else:
                self._add_to_set(path, content)
        except (FormatError, OSError) as error:
            self._problems.add_error(path, error)
            self._note_lost_window(path)

    def add_companions(self, named: Sequence[Path]) -> None:
        """A log named by itself still needs the window and the result that lie beside it."""
        for folder in _neighbourhood(named) if self._sets else ():
            for path in _entries(folder):
                try:
                    name = parse_name(path, self._options)
                    wanted = name and self._is_wanted(path, name.fields)
                    if wanted and isinstance(_recognise(path), Output):
                        self.add(path)
                except (FormatError, OSError):
                    self._note_lost_window(path)

    def _is_wanted(self, path: Path, fields: Run) -> bool:
        """Whether an unseen file goes with a known log, whose name may leave out the rate."""
        keys = self._key(path, fields), self._key(path, fields | {"load": None})
        return os.path.abspath(path) not in self._seen and any(key in self._sets for key in keys)

    def finish(self) -> Plan:
        self._join_traces_without_a_rate()
        log_sets = [logs for logs in self._sets.values() if logs.paths]
        return Plan(self._summaries, log_sets, self._stores)

    @staticmethod
    def _key(path: Path, fields: Run) -> tuple[Path, str]:
        return home_of(path), digest(fields)

    def _set_of(self, path: Path, name: LogName) -> LogSet:
        return self._sets.setdefault(self._key(path, name.fields), LogSet(name.fields))

    def _add_to_set(self, path: Path, content: TraceDialect | Output) -> None:
        name = parse_name(path, self._options)
        if name:
            logs = self._set_of(path, name)
        else:
            name = unnamed(path, self._options)
            logs = self._sets[path, ""] = LogSet(name.fields)
            cause = "its name does not give repeat_itr_dvfs_rapl, so its setting is unknown"
            self._problems.add(path, None, cause)
        if isinstance(content, Output):
            logs.outputs.append(path)
        else:
            # Names without a core are NetPIPE's, which ran on core 1.
            core = next(core for core in (name.core, content.core, 1) if core is not None)
            if core >= 2**15:
                raise FormatError(f"its name gives core {core}, which is too high")
            logs.add_trace(core, TraceFile(path, content))

    def _note_lost_window(self, path: Path) -> None:
        if any(part in path.name.lower() for part in ("rdtsc", "np.server", "ebbrt.np.out")):
            try:
                if name := parse_name(path, self._options):
                    self._set_of(path, name).lost_windows.append(path)
            except FormatError:
                return

    def _join_traces_without_a_rate(self) -> None:
        """Some memcached logs leave out the request rate that their results carry."""
        by_other_fields: dict[tuple[Path, str], list[LogSet]] = {}
        for (home, _), logs in self._sets.items():
            if logs.fields.get("load") is not None and not logs.traces:
                key = home, digest(logs.fields | {"load": None})
                by_other_fields.setdefault(key, []).append(logs)
        for key, candidates in by_other_fields.items():
            if key in self._sets and len(candidates) == 1:
                unrated = self._sets.pop(key)
                candidates[0].traces = unrated.traces
                candidates[0].outputs += unrated.outputs
                candidates[0].copies += unrated.copies


def _recognise(path: Path) -> TraceDialect | Output | None:
    """None for a table of runs."""
    if path.exists() and not path.is_file():
        raise FormatError("not a regular file")
    head = read_head(path)
    if not head.strip():
        raise FormatError("is empty")
    if is_summary(head):
        return None
    content = sniff_trace(head) or parse_output(head)
    if content is None:
        raise FormatError(
            "not a run summary, per-interrupt log, window or benchmark result. A summary needs a "
            "header with run fields such as system, itr_us, dvfs_ghz, p99_us and energy_j"
        )
    return content

"""Recognise each file by its content, and gather the files of each run."""

from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field

from jouletrace.loaders.formats.logs.interrupts import TraceDialect
from jouletrace.loaders.formats.logs.names import LogName, home_of, parse_name, unnamed
from jouletrace.loaders.formats.options import ImportOptions
from jouletrace.loaders.formats.problems import FormatError, Problems
from jouletrace.loaders.formats.readers import OutputReader, Recognised, TableReader, recognise
from jouletrace.loaders.importing.walking import entries_of, marks_a_store, neighbourhood
from jouletrace.loaders.locations import Location, normalised
from jouletrace.loaders.s3.client import RefusedError
from jouletrace.loaders.s3.paths import S3Path
from jouletrace.models.runs import Run, digest

_HEADS_AT_ONCE = 16
_HEADS_AHEAD = 256


@dataclass(frozen=True)
class TraceFile:
    path: Location
    dialect: TraceDialect


@dataclass
class LogSet:
    """The files of one run."""

    fields: Run
    traces: dict[int, TraceFile] = field(default_factory=dict)
    outputs: list[Location] = field(default_factory=list)
    # Other copies of a core's trace: packed and unpacked, or whole and cut to the window.
    copies: list[Location] = field(default_factory=list)
    # Files named as this run's window that could not be read.
    lost_windows: list[Location] = field(default_factory=list)

    @property
    def paths(self) -> list[Location]:
        return [*(trace.path for trace in self.traces.values()), *self.outputs]

    def add_trace(self, core: int, trace: TraceFile) -> None:
        if core in self.traces:
            # A log already cut to its window is right with or without the window file.
            ranked = sorted((self.traces[core], trace), key=lambda t: t.dialect.is_kernel_log)
            trace = ranked[0]
            self.copies.append(ranked[1].path)
        self.traces[core] = trace


@dataclass
class ImportPlan:
    """The files of an import, sorted by how they are read."""

    tables: dict[Location, TableReader] = field(default_factory=dict)
    log_sets: list[LogSet] = field(default_factory=list)
    # Other stores, each by its marker file.
    stores: list[Location] = field(default_factory=list)


class Planner:
    def __init__(self, options: ImportOptions, problems: Problems) -> None:
        self._options = options
        self._problems = problems
        self._tables: dict[Location, TableReader] = {}
        self._stores: list[Location] = []
        self._sets: dict[tuple[Location, str], LogSet] = {}
        self._seen: set[Location] = set()

    def add_all(self, paths: Sequence[Location]) -> None:
        """Each object's first bytes are a round trip away, so several are asked for at once."""
        with ThreadPoolExecutor(_HEADS_AT_ONCE) as pool:
            for start in range(0, len(paths), _HEADS_AHEAD):
                some = paths[start : start + _HEADS_AHEAD]
                asked = {
                    p: pool.submit(recognise, p, self._options)
                    for p in some
                    if isinstance(p, S3Path)
                }
                try:
                    for path in some:
                        self.add(path, asked[path] if isinstance(path, S3Path) else None)
                finally:
                    for future in asked.values():
                        future.cancel()

    def add(self, path: Location, asked: Future[Recognised] | None = None) -> None:
        if normalised(path) in self._seen:
            return
        self._seen.add(normalised(path))
        if marks_a_store(path):
            self._stores.append(path)
            return
        try:
            content = asked.result() if asked else recognise(path, self._options)
            if isinstance(content, TableReader):
                self._tables[path] = content
            else:
                self._add_to_set(path, content)
        except (FormatError, OSError, RefusedError) as error:
            self._problems.add_error(path, error)
            self._note_lost_window(path)

    def add_companions(self, named: Sequence[Location]) -> None:
        """A log named by itself still needs the window and the result that lie beside it."""
        for folder in neighbourhood(named) if self._sets else ():
            for path in entries_of(folder):
                try:
                    name = parse_name(path, self._options)
                    wanted = name and self._is_wanted(path, name.fields)
                    if wanted and isinstance(recognise(path, self._options), OutputReader):
                        self.add(path)
                except (FormatError, OSError, RefusedError):
                    self._note_lost_window(path)

    def _is_wanted(self, path: Location, fields: Run) -> bool:
        """Whether an unseen file goes with a known log, whose name may leave out the rate."""
        keys = self._key(path, fields), self._key(path, fields | {"load": None})
        return normalised(path) not in self._seen and any(key in self._sets for key in keys)

    def finish(self) -> ImportPlan:
        self._join_traces_without_a_rate()
        log_sets = [logs for logs in self._sets.values() if logs.paths]
        return ImportPlan(self._tables, log_sets, self._stores)

    @staticmethod
    def _key(path: Location, fields: Run) -> tuple[Location, str]:
        return home_of(path), digest(fields)

    def _set_of(self, path: Location, name: LogName) -> LogSet:
        return self._sets.setdefault(self._key(path, name.fields), LogSet(name.fields))

    def _add_to_set(self, path: Location, content: TraceDialect | OutputReader) -> None:
        name = parse_name(path, self._options)
        if name:
            logs = self._set_of(path, name)
        else:
            name = unnamed(path, self._options)
            logs = self._sets[path, ""] = LogSet(name.fields)
            cause = "its name does not give repeat_itr_dvfs_rapl, so its setting is unknown"
            self._problems.add(path, None, cause)
        if isinstance(content, OutputReader):
            logs.outputs.append(path)
        else:
            # Names without a core are NetPIPE's, which ran on core 1.
            core = next(core for core in (name.core, content.core, 1) if core is not None)
            if core >= 2**15:
                raise FormatError(f"its name gives core {core}, which is too high")
            logs.add_trace(core, TraceFile(path, content))

    def _note_lost_window(self, path: Location) -> None:
        if any(part in path.name.lower() for part in ("rdtsc", "np.server", "ebbrt.np.out")):
            try:
                if name := parse_name(path, self._options):
                    self._set_of(path, name).lost_windows.append(path)
            except FormatError:
                return

    def _join_traces_without_a_rate(self) -> None:
        """Some memcached logs leave out the request rate that their results carry."""
        by_other_fields: dict[tuple[Location, str], list[LogSet]] = {}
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

"""Recognise each file of an import by its content and its name."""

from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field

from jouletrace.loaders.formats.logs.interrupts import TraceDialect
from jouletrace.loaders.formats.logs.names import parse_name, unnamed
from jouletrace.loaders.formats.options import ImportOptions
from jouletrace.loaders.formats.problems import FormatError, Problems
from jouletrace.loaders.formats.readers import OutputReader, Recognised, TableReader, recognise
from jouletrace.loaders.importing.log_sets import LogSet, RunFile, gather
from jouletrace.loaders.importing.walking import entries_of, marks_a_store, neighbourhood
from jouletrace.loaders.locations import Location, normalised
from jouletrace.loaders.s3.client import RefusedError
from jouletrace.loaders.s3.paths import S3Path

_HEADS_AT_ONCE = 16
_HEADS_AHEAD = 256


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
        self._files: list[RunFile] = []
        self._lost_windows: list[RunFile] = []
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
                self._add_run_file(path, content)
        except (FormatError, OSError, RefusedError) as error:
            self._problems.add_error(path, error)
            self._note_lost_window(path)

    def add_companions(self, named: Sequence[Location]) -> None:
        """A log named by itself still needs the window and the result that lie beside it."""
        wanted = {f.name.key() for f in self._files if f.name.read_by == "study" or f.dialect}
        for folder in neighbourhood(named) if wanted else ():
            for path in entries_of(folder):
                try:
                    name = parse_name(path, self._options)
                    # A log's name may leave out the rate.
                    if (
                        name
                        and normalised(path) not in self._seen
                        and wanted & {name.key(), name.key(load=None)}
                        and isinstance(recognise(path, self._options), OutputReader)
                    ):
                        self.add(path)
                except (FormatError, OSError, RefusedError):
                    self._note_lost_window(path)

    def finish(self) -> ImportPlan:
        log_sets = gather(self._files, self._lost_windows, self._options, self._problems)
        return ImportPlan(self._tables, log_sets, self._stores)

    def _add_run_file(self, path: Location, content: TraceDialect | OutputReader) -> None:
        name = parse_name(path, self._options) or unnamed(path, self._options)
        if (name.core or 0) >= 2**15 and isinstance(content, TraceDialect):
            raise FormatError(f"its name gives core {name.core}, which is too high")
        if isinstance(content, OutputReader):
            self._files.append(RunFile(path, name, content.role, content.name))
        else:
            self._files.append(RunFile(path, name, "trace", dialect=content))

    def _note_lost_window(self, path: Location) -> None:
        if any(part in path.name.lower() for part in ("rdtsc", "np.server", "ebbrt.np.out")):
            with suppress(FormatError):
                if name := parse_name(path, self._options):
                    self._lost_windows.append(RunFile(path, name, "window"))

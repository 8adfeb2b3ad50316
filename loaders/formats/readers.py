"""The table of readers: how to know each format, and how to read it.

`import` and `sweep` both go through it, so they give the same run for the same report.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from jouletrace.loaders.formats.logs import windows
from jouletrace.loaders.formats.logs.interrupts import TraceDialect, sniff_trace
from jouletrace.loaders.formats.options import ImportOptions
from jouletrace.loaders.formats.outputs import Output, unwrap
from jouletrace.loaders.formats.problems import FormatError, Problems, quoted
from jouletrace.loaders.formats.reports import generators
from jouletrace.loaders.formats.tables.runs import (
    BINARY_MARKS,
    TableFile,
    is_json_table,
    is_table,
    read_table_file,
)
from jouletrace.loaders.formats.text import head_of, read_start
from jouletrace.loaders.locations import Location
from jouletrace.models.runs import Run


@dataclass(frozen=True)
class TableReader:
    """Reads a file that holds whole runs, each with its setting."""

    name: str
    # Is given the file's first lines.
    knows: Callable[[str, ImportOptions], bool]
    read: Callable[[Location, ImportOptions, Problems], TableFile]
    # How its files begin, where they are not text.
    marks: tuple[bytes, ...] = ()


@dataclass(frozen=True)
class TraceReader:
    """Reads one core's log, which is too long to hold in memory."""

    name: str
    # Is given the file's first lines, and tells `CoreLog` how to stream the rest.
    knows: Callable[[str], TraceDialect | None]


@dataclass(frozen=True)
class OutputReader:
    """Reads what a program printed about a run. The setting comes from elsewhere."""

    name: str
    # Is given a file's first lines, or all that a sweep's workload printed.
    knows: Callable[[str], object]
    # One output for each run in the text.
    read: Callable[[str], list[Output]]
    # Whether a sweep's workload may print it, and its `output` name it.
    is_report: bool = True


def _parsed_by(
    name: str, parse: Callable[[str], Output | None], is_report: bool = True
) -> OutputReader:
    """The entry for a format without a title, which is known by the shape of its whole text."""
    return OutputReader(name, parse, lambda text: list(filter(None, [parse(text)])), is_report)


# The first that knows a file reads it.
READERS: list[TableReader | TraceReader | OutputReader] = [
    TableReader("table of runs", is_table, read_table_file, BINARY_MARKS),
    TraceReader("per-interrupt log", sniff_trace),
    _parsed_by("mutilate", generators.parse_mutilate),
    _parsed_by("wrk", generators.parse_wrk),
    _parsed_by("memtier", generators.parse_memtier),
    _parsed_by("sockperf", generators.parse_sockperf),
    _parsed_by("NetPIPE server's window", windows.parse_netpipe_server, is_report=False),
    _parsed_by("NetPIPE result of EbbRT", windows.parse_netpipe_ebbrt, is_report=False),
    _parsed_by("netpipe", generators.parse_netpipe),
    _parsed_by("window", windows.parse_window, is_report=False),
    TableReader("JSON table of runs", is_json_table, read_table_file),
    _parsed_by("json", generators.parse_json),
]

_NOT_DATA = re.compile(r"^readme\b|\.(py|sh|bash|r|pl|ipynb|gp|gnuplot)$", re.IGNORECASE)

Recognised = TableReader | TraceDialect | OutputReader


def recognise(path: Location, options: ImportOptions) -> Recognised:
    """How a file is to be read, told from its first lines. Raises FormatError if it cannot be."""
    if isinstance(path, Path) and path.exists() and not path.is_file():
        raise FormatError("not a regular file")
    start = read_start(path, options.settings)
    for reader in READERS:
        if isinstance(reader, TableReader) and start.startswith(reader.marks):
            return reader
    if start.startswith(b"#!") or _NOT_DATA.search(path.name):
        # Either may quote a table or a report, which is not the result of any run.
        raise FormatError("a script or README, not measurements")
    head = head_of(start)
    if not head.strip():
        raise FormatError("is empty")
    printed = unwrap(head)
    for reader in READERS:
        if isinstance(reader, TraceReader):
            if dialect := reader.knows(head):
                return dialect
        elif (
            reader.knows(printed)
            if isinstance(reader, OutputReader)
            else reader.knows(head, options)
        ):
            return reader
    raise FormatError(
        "not a run summary, per-interrupt log, window or benchmark result. A summary needs a "
        "header with run fields such as system, itr_us, dvfs_ghz, p99_us and energy_j, or --map"
    )


def read_outputs(text: str) -> list[Output]:
    """What a small file says, run by run. The list is empty if no reader knows the text."""
    text = unwrap(text)
    for reader in READERS:
        if isinstance(reader, OutputReader) and reader.knows(text):
            return reader.read(text)
    return []


def report_readers() -> dict[str, OutputReader]:
    """The readers that a sweep file's `output` can name."""
    return {r.name: r for r in READERS if isinstance(r, OutputReader) and r.is_report}


def parse_report(stdout: str, stderr: str, kind: str) -> Run:
    """The results that a sweep's workload printed last, perhaps with `status` and `notes`.

    `kind` is a reader's name, "auto" or "none". Raises FormatError if there is no such report.
    """
    if kind == "none":
        return {}
    readers = [reader for name, reader in report_readers().items() if kind in ("auto", name)]
    # NetPIPE reports on standard error.
    for text in map(unwrap, (stdout, stderr)):
        for reader in readers:
            if reader.knows(text):
                return reader.read(text)[-1].results
    wanted = ", ".join(reader.name for reader in readers)
    last_line = (stdout.strip() or stderr.strip()).rpartition("\n")[2]
    found = f"it ends {quoted(last_line, 120)}" if last_line else "it is empty"
    raise FormatError(f"the output holds no report ({wanted}); {found}")

"""The table of readers: how to know each format, and how to read it.

`import` and `sweep` both go through it, so they give the same run for the same report.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from jouletrace.loaders.formats.logs import windows
from jouletrace.loaders.formats.logs.interrupts import TraceDialect, sniff_trace
from jouletrace.loaders.formats.options import ImportOptions
from jouletrace.loaders.formats.outputs import Output, unwrap
from jouletrace.loaders.formats.problems import FormatError, Problems, quoted
from jouletrace.loaders.formats.reports import (
    json_object,
    key_value,
    memtier,
    mutilate,
    network,
    perf_stat,
    turbostat,
    wrk,
)
from jouletrace.loaders.formats.reports.meters import with_meters
from jouletrace.loaders.formats.tables.runs import (
    BINARY_MARKS,
    TableFile,
    is_json_table,
    is_table,
    read_table_file,
)
from jouletrace.loaders.formats.text import head_of, read_start
from jouletrace.loaders.locations import Location
from jouletrace.models.quality import add_note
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
    # A sweep's `output` can name a report. A meter's figures join those of a report.
    role: Literal["report", "meter", "window"] = "report"
    # Whether its table goes to standard output, but its errors to standard error.
    uses_both_streams: bool = False


def _holds(pattern: str) -> Callable[[str], object]:
    return re.compile(pattern).search


def _parsed_by(
    name: str, parse: Callable[[str], Output | None], role: Literal["report", "window"]
) -> OutputReader:
    """Make the entry for a format without a title, which is known by the shape of its text."""
    return OutputReader(name, parse, lambda text: list(filter(None, [parse(text)])), role)


# The first that knows a file reads it. Those with a title of their own come first.
READERS: list[TableReader | TraceReader | OutputReader] = [
    OutputReader("mutilate", _holds(mutilate.HEADER), mutilate.read),
    OutputReader("wrk", wrk.knows, wrk.read),
    OutputReader("memtier", memtier.knows, memtier.read, uses_both_streams=True),
    OutputReader("memcaslap", _holds(key_value.MEMCASLAP), key_value.read_memcaslap),
    OutputReader("redis-benchmark", _holds(key_value.REDIS), key_value.read_redis_benchmark),
    OutputReader("sockperf", _holds(network.SOCKPERF_SIGNATURE), network.read_sockperf),
    OutputReader("perf", perf_stat.knows, perf_stat.read, "meter"),
    OutputReader("turbostat", turbostat.knows, turbostat.read, "meter"),
    TableReader("table of runs", is_table, read_table_file, BINARY_MARKS),
    TraceReader("per-interrupt log", sniff_trace),
    _parsed_by("NetPIPE server's window", windows.parse_netpipe_server, "window"),
    _parsed_by("NetPIPE result of EbbRT", windows.parse_netpipe_ebbrt, "window"),
    OutputReader("netpipe", network.is_netpipe, network.read_netpipe),
    _parsed_by("window", windows.parse_window, "window"),
    TableReader("JSON table of runs", is_json_table, read_table_file),
    _parsed_by("json", json_object.parse_json, "report"),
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
    # One process looks at every file of an import, and most logs have no title to search for.
    if not head.encode().translate(None, b"0123456789 \n") and (dialect := sniff_trace(head)):
        return dialect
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


def _output_readers() -> list[OutputReader]:
    return [reader for reader in READERS if isinstance(reader, OutputReader)]


def _meter_outputs(text: str, kind: str = "auto") -> list[Output]:
    meters = [r for r in _output_readers() if r.role == "meter" and kind in ("auto", r.name)]
    return [
        replace(o, meter=o.meter or r.name) for r in meters if r.knows(text) for o in r.read(text)
    ]


def _without_meters(text: str) -> str:
    """Remove the rows of `perf stat -j`, which would pass for a script's own results."""
    return re.sub(r'(?m)^.*"counter-value".*', "", text) if '"counter-value"' in text else text


def read_outputs(text: str) -> list[Output]:
    """Read a small file: a load generator's runs or a window, then those of any meter in it.

    The list is empty if no reader knows the text.
    """
    text = unwrap(text)
    rest = _without_meters(text)
    reader = next((r for r in _output_readers() if r.role != "meter" and r.knows(rest)), None)
    if not reader:
        return _meter_outputs(text)
    outputs = reader.read(rest)
    try:
        return outputs + _meter_outputs(text)
    except FormatError as error:
        outputs[-1].skipped.append(error)
        return outputs


def report_readers() -> dict[str, OutputReader]:
    """Give the readers that a sweep file's `output` can name."""
    return {reader.name: reader for reader in _output_readers() if reader.role != "window"}


def parse_report(stdout: str, stderr: str, kind: str) -> Run:
    """Give the results that a sweep's workload printed last, perhaps with `status` and `notes`.

    `kind` is a reader's name, "auto" or "none". Raises FormatError if there is no such report.
    """
    if kind == "none":
        return {}
    readers = [reader for name, reader in report_readers().items() if kind in ("auto", name)]
    streams = unwrap(stdout), unwrap(stderr)
    results = _last_report([reader for reader in readers if reader.role == "report"], streams)
    meters: dict[str | None, Output] = {}
    for text in streams:
        try:
            meters |= {
                o.meter: o for o in _meter_outputs(text, "auto" if results else kind) if o.results
            }
        except FormatError as error:
            if not results:
                raise
            add_note(results, str(error))
    if results or (meters and kind != "auto"):
        return with_meters(results, list(meters.values()))
    wanted = ", ".join(r.name for r in readers if r.role == "report" or kind != "auto")
    last_line = (stdout.strip() or stderr.strip()).rpartition("\n")[2]
    found = f"it ends {quoted(last_line, 120)}" if last_line else "it is empty"
    raise FormatError(f"the output holds no report ({wanted}); {found}")


def _last_report(readers: list[OutputReader], streams: tuple[str, str]) -> Run:
    # NetPIPE reports on standard error.
    for text in map(_without_meters, streams):
        for reader in readers:
            if not reader.knows(text):
                continue
            outputs = reader.read("\n".join(streams) if reader.uses_both_streams else text)
            if len(loads := {output.load for output in outputs} - {None}) > 1:
                raise FormatError(f"{reader.name} tried {len(loads)} loads; give it only {{load}}")
            if not outputs[-1].results:
                raise outputs[-1].skipped[0]
            return outputs[-1].results
    return {}

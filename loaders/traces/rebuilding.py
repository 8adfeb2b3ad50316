"""Build a damaged trace again from those of its rows' files that are intact."""

import json
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from jouletrace.loaders.locations import Location
from jouletrace.loaders.store.store import DamagedFileError, Store
from jouletrace.loaders.traces import files
from jouletrace.loaders.traces.checksums import Checksums, checked_files
from jouletrace.loaders.traces.latencies import LATENCIES_FILE
from jouletrace.loaders.traces.markers import MARKERS_FILE
from jouletrace.loaders.traces.writer import TraceWriter
from jouletrace.models.runs import Run
from jouletrace.models.trace.series import COUNTERS, ENERGY, EVENTS

_EVENTS_FILE, _SAMPLES_FILE = files.DATA_FILE[EVENTS], files.DATA_FILE[COUNTERS]
# Every other file of a trace is worked out from these.
_SOURCES = (_EVENTS_FILE, _SAMPLES_FILE, MARKERS_FILE, LATENCIES_FILE, files.MACHINE_FILE)
_UNREADABLE = (DamagedFileError, OSError, pa.ArrowException, ValueError, KeyError)


@dataclass(frozen=True)
class Rebuilt:
    # The run fields that the new trace gives, its path among them.
    fields: Run
    lost_files: list[str]


def damage_in(folder: Location) -> DamagedFileError | None:
    """The first file of a trace that does not match its checksum."""
    try:
        checked_files(folder)
    except DamagedFileError as error:
        return error
    return None


def rebuild_trace(store: Store, folder: Location, time_s: float | None) -> Rebuilt | None:
    """Write a new trace in `store`, or return None if the events themselves are damaged."""
    checksums = Checksums(folder)
    # Without the list, Parquet's own checksums of its pages must do.
    with suppress(DamagedFileError):
        checksums = Checksums.read(folder)
    present = [name for name in _SOURCES if name in checksums.files or (folder / name).is_file()]
    intact = [name for name in present if _is_intact(checksums, name)]
    if _EVENTS_FILE not in intact:
        return None
    with TraceWriter(store) as writer:
        for block in _blocks(checksums, _EVENTS_FILE):
            polls = pc.equal(block["kind"].cast(pa.string()), "poll").cast(pa.int8())
            writer.add(
                EVENTS, files.to_columns(block.drop_columns("kind").append_column("polls", polls))
            )
        for block in _blocks(checksums, _SAMPLES_FILE) if _SAMPLES_FILE in intact else ():
            series = ENERGY if block["cpu"].null_count else COUNTERS
            names = ["t_ns", series.lane, *series.amounts]
            writer.add(
                series,
                files.to_columns(block.select([n for n in names if n in block.column_names])),
            )
        for block in _blocks(checksums, MARKERS_FILE) if MARKERS_FILE in intact else ():
            writer.add_markers(files.to_columns(block))
        if LATENCIES_FILE in intact:
            writer.add_latencies(
                files.to_columns(pa.concat_tables(_blocks(checksums, LATENCIES_FILE)))
            )
        if files.MACHINE_FILE in intact:
            writer.describe(json.loads((folder / files.MACHINE_FILE).read_bytes()))
        fields = writer.finish(round(time_s * 1e9) if time_s else None)
    return Rebuilt(fields, [name for name in present if name not in intact]) if fields else None


def _is_intact(checksums: Checksums, name: str) -> bool:
    with suppress(*_UNREADABLE):
        checksums.check(name)
        if name == files.MACHINE_FILE:
            json.loads((checksums.folder / name).read_bytes())
        elif not checksums.files:
            for _ in _blocks(checksums, name):
                pass
        return True
    return False


def _blocks(checksums: Checksums, name: str) -> Iterator[pa.Table]:
    with (checksums.folder / name).open("rb") as source:
        file = pq.ParquetFile(source, page_checksum_verification=True)
        for number in range(file.num_row_groups):
            yield file.read_row_group(number)

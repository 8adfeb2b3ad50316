"""What an import did, and the copy of that which the store keeps."""

import json
import time
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field, replace
from functools import lru_cache
from itertools import groupby
from typing import Any

from jouletrace.loaders.formats.problems import Problem
from jouletrace.loaders.formats.tables.runs import ColumnReading
from jouletrace.loaders.locations import Location
from jouletrace.loaders.store.store import DamagedFileError, Store
from jouletrace.loaders.writing import create_exclusively, make_folder, unique_name
from jouletrace.models.errors import UserError
from jouletrace.models.labels import count

# The start of the year 10000, which no date can show.
_LATEST_UNIX_S = 253_402_300_800


@dataclass
class Report:
    paths: list[str]
    started_unix_s: float = field(default_factory=time.time)
    added: int = 0
    replaced: int = 0
    already_present: int = 0
    # Of the runs added or replaced.
    with_trace: int = 0
    suspect: int = 0
    failed: int = 0
    problems: list[Problem] = field(default_factory=list)
    # Named paths that were unreadable, or in which nothing was understood.
    fruitless_paths: list[str] = field(default_factory=list)
    # Other stores that could not be copied whole.
    damaged_stores: list[str] = field(default_factory=list)
    # Stored runs that a replaced file no longer holds, or that prove not to be runs.
    removed: int = 0
    # Doubts about what was understood. They cost no line, and do not fail a strict import.
    cautions: list[Problem] = field(default_factory=list)
    columns: list[ColumnReading] = field(default_factory=list)

    def require_whole_copies(self) -> None:
        """A backup that lacks runs must not pass for one that has them all."""
        if self.damaged_stores:
            raise UserError(
                f"The copy is incomplete, because {', '.join(self.damaged_stores)} is damaged. "
                "Run `jouletrace store repair` on that store, and import it again."
            )

    def column_lines(self) -> Iterator[str]:
        """Say how each column was read. Files that were read alike are told of once."""
        files: dict[tuple[ColumnReading, ...], list[str]] = {}
        for file, readings in groupby(self.columns, key=lambda reading: reading.file):
            files.setdefault(tuple(replace(r, file="") for r in readings), []).append(file)
        for alike, (first, *others) in files.items():
            more = f" and {count(len(others), 'more file')}" if others else ""
            yield f"Columns of {first}{more}:"
            grouped: dict[str, list[str]] = {}
            for reading in alike:
                if not reading.field or (
                    reading.is_own and reading.field == reading.column.lower()
                ):
                    grouped.setdefault(reading.how, []).append(reading.column or "(no heading)")
                elif reading.column == reading.field and not reading.how.startswith("converted"):
                    grouped.setdefault("as named", []).append(reading.column)
                elif reading.how in ("as written", f"in {reading.unit}"):
                    grouped.setdefault("renamed", []).append(f"{reading.column} → {reading.field}")
                else:
                    yield f"  {reading.column} → {reading.field}, {reading.how}"
            for how, columns in grouped.items():
                yield f"  {how}: {', '.join(columns)}"


def save_report(store: Store, report: Report) -> None:
    name = f"{time.strftime('%Y%m%dT%H%M%SZ', time.gmtime(report.started_unix_s))}-{unique_name()}"
    path = store.path(f"imports/{name}.json")
    make_folder(path.parent)
    create_exclusively(path, json.dumps(asdict(report), indent=1) + "\n")


def report_files(store: Store) -> list[Location]:
    """List the saved reports, oldest first.

    Names tell only the second, so the time of writing breaks ties.
    """
    files = (store.root / "imports").glob("[0-9]*.json")
    return sorted(files, key=lambda path: (path.name.split("-")[0], path.lstat().st_mtime_ns, path))


@lru_cache(maxsize=32)
def read_report(path: Location) -> dict[str, Any]:
    """Read a `Report`'s fields. Callers share the answer, so leave it as it is."""
    # Only pages need it, and an import should not wait for it to load.
    from pydantic import TypeAdapter, ValidationError

    try:
        report = TypeAdapter(Report).validate_json(path.read_bytes())
    except OSError as error:
        raise DamagedFileError(path, error.strerror) from error
    except ValidationError as error:
        raise DamagedFileError(path, error.errors()[0]["msg"]) from error
    if not 0 <= report.started_unix_s < _LATEST_UNIX_S:
        raise DamagedFileError(path, "its time is not a date")
    return asdict(report)

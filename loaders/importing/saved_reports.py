"""Read the reports that imports left in the store."""

from dataclasses import asdict
from functools import lru_cache
from typing import Any

from pydantic import TypeAdapter, ValidationError

from jouletrace.loaders.importing.report import Report
from jouletrace.loaders.locations import Location
from jouletrace.loaders.store.store import DamagedFileError, Store

_REPORT = TypeAdapter(Report)
# The start of the year 10000, which no date can show.
_LATEST_UNIX_S = 253_402_300_800


def report_files(store: Store) -> list[Location]:
    """Oldest first. Names tell only the second, so the time of writing breaks ties."""
    files = (store.root / "imports").glob("[0-9]*.json")
    return sorted(files, key=lambda path: (path.name.split("-")[0], path.lstat().st_mtime_ns, path))


@lru_cache(maxsize=32)
def read_report(path: Location) -> dict[str, Any]:
    """A `Report`'s fields. Files never change, so callers share the answer: leave it as it is."""
    try:
        report = _REPORT.validate_json(path.read_bytes())
    except OSError as error:
        raise DamagedFileError(path, error.strerror) from error
    except ValidationError as error:
        raise DamagedFileError(path, error.errors()[0]["msg"]) from error
    if not 0 <= report.started_unix_s < _LATEST_UNIX_S:
        raise DamagedFileError(path, "its time is not a date")
    return asdict(report)

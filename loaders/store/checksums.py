"""Whole-file checksums of a trace. Parquet's own cover its pages, but not headers or footers."""

import json
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from loaders.locations import Location
from loaders.store.store import DamagedFileError

CHECKSUMS_FILE = "checksums.json"


def _crc32(path: Location) -> str:
    crc = 0
    with path.open("rb") as file:
        while piece := file.read(1 << 20):
            crc = zlib.crc32(piece, crc)
    return f"{crc:08x}"


def write_checksums(folder: Path) -> None:
    files = sorted(path for path in folder.rglob("*") if path.is_file())
    crcs = {path.relative_to(folder).as_posix(): _crc32(path) for path in files}
    (folder / CHECKSUMS_FILE).write_text(json.dumps({"crc32": crcs}) + "\n", encoding="utf-8")


@contextmanager
def _naming(path: Location) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise DamagedFileError(path, f"{error.strerror}.") from error
    except (ValueError, KeyError, TypeError) as error:
        raise DamagedFileError(path, f"{error}.") from error


def _listed(folder: Location) -> dict[str, str]:
    with _naming(listing := folder / CHECKSUMS_FILE):
        crcs = dict(json.loads(listing.read_bytes())["crc32"])
        if not crcs or any(Path(name).is_absolute() or ".." in name for name in crcs):
            raise ValueError("it does not list the trace's files")
    return crcs


def _compare(found: str, listed: str) -> None:
    if found != listed:
        raise ValueError(f"it does not match its entry in {CHECKSUMS_FILE}")


def checked_files(folder: Location) -> list[Location]:
    """Every file of a trace, once each is found to be as it was written."""
    crcs = _listed(folder)
    for name, crc in crcs.items():
        with _naming(folder / name):
            _compare(_crc32(folder / name), crc)
    return [folder / name for name in (CHECKSUMS_FILE, *crcs)]


def _check(folder: Location, name: str, crc: Callable[[], str]) -> None:
    """A trace that has lost its checksums still opens."""
    if (folder / CHECKSUMS_FILE).is_file():
        crcs = _listed(folder)
        with _naming(folder / (name if name in crcs else CHECKSUMS_FILE)):
            _compare(crc(), crcs[name])


def check_file(path: Location) -> None:
    """A file at the top of its trace's folder."""
    _check(path.parent, path.name, lambda: _crc32(path))


def checked_content(folder: Location, name: str) -> bytes:
    """One small file, read once."""
    with _naming(folder / name):
        content = (folder / name).read_bytes()
    _check(folder, name, lambda: f"{zlib.crc32(content):08x}")
    return content

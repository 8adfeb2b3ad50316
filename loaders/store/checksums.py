"""Whole-file checksums of a trace. Parquet's own cover its pages, but not headers or footers."""

import json
import zlib
from pathlib import Path

from loaders.store.store import DamagedFileError

CHECKSUMS_FILE = "checksums.json"


def _crc32(path: Path) -> str:
    crc = 0
    with path.open("rb") as file:
        while piece := file.read(1 << 20):
            crc = zlib.crc32(piece, crc)
    return f"{crc:08x}"


def write_checksums(folder: Path) -> None:
    files = sorted(path for path in folder.rglob("*") if path.is_file())
    crcs = {path.relative_to(folder).as_posix(): _crc32(path) for path in files}
    (folder / CHECKSUMS_FILE).write_text(json.dumps({"crc32": crcs}) + "\n", encoding="utf-8")


def checked_files(folder: Path, only: str | None = None) -> list[Path]:
    """Every file of a trace, once each, or `only` one, is found to be as it was written."""
    path = listing = folder / CHECKSUMS_FILE
    try:
        crcs = dict(json.loads(listing.read_bytes())["crc32"])
        if not crcs or any(Path(name).is_absolute() or ".." in name for name in crcs):
            raise ValueError("it does not list the trace's files")
        for name in [only] if only else crcs:
            if crcs[name] != _crc32(path := folder / name):
                raise ValueError(f"it does not match its entry in {CHECKSUMS_FILE}")
    except OSError as error:
        raise DamagedFileError(path, f"{error.strerror}.") from error
    except (ValueError, KeyError, TypeError) as error:
        raise DamagedFileError(path, f"{error}.") from error
    return [listing, *(folder / name for name in crcs)]

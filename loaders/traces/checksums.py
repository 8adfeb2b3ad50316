"""Checksums of a trace's files and of their footers. Parquet's own cover only its pages."""

import json
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from jouletrace.loaders.locations import Location, file_crc32
from jouletrace.loaders.store.store import DamagedFileError

CHECKSUMS_FILE = "checksums.json"
# The footer's length, then the format's mark.
_TAIL_BYTES = 8
# Most footers come whole with this much of a file's end, which in S3 is one request.
_FIRST_READ_BYTES = 1 << 16


def _crc32(content: bytes) -> str:
    return f"{zlib.crc32(content):08x}"


def _footer(source: pa.NativeFile) -> bytes:
    size_bytes = source.size()
    start = max(0, size_bytes - _FIRST_READ_BYTES)
    end: bytes = source.read_at(size_bytes - start, start)
    footer_bytes = int.from_bytes(end[-_TAIL_BYTES:-4], "little") + _TAIL_BYTES
    if not end.endswith(b"PAR1") or footer_bytes > size_bytes:
        raise ValueError("it does not end in a Parquet footer")
    if footer_bytes > len(end):
        end = source.read_at(footer_bytes - len(end), size_bytes - footer_bytes) + end
    return end[-footer_bytes:]


def write_checksums(folder: Path) -> None:
    crcs, footer_crcs = {}, {}
    for path in sorted(path for path in folder.rglob("*") if path.is_file()):
        name = path.relative_to(folder).as_posix()
        crcs[name] = file_crc32(path)
        if path.suffix == ".parquet":
            with path.open("rb") as file:
                footer_crcs[name] = _crc32(_footer(pa.PythonFile(file, "r")))
    listing = json.dumps({"crc32": crcs, "footer_crc32": footer_crcs})
    (folder / CHECKSUMS_FILE).write_text(listing + "\n", encoding="utf-8")


@contextmanager
def _naming(path: Location) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise DamagedFileError(path, f"{error.strerror}.") from error
    except (ValueError, KeyError, TypeError) as error:
        raise DamagedFileError(path, f"{error}.") from error


@dataclass(frozen=True)
class Checksums:
    folder: Location
    files: dict[str, str] = field(default_factory=dict)
    footers: dict[str, str] = field(default_factory=dict)

    @classmethod
    def read(cls, folder: Location) -> "Checksums":
        with _naming(path := folder / CHECKSUMS_FILE):
            listing = json.loads(path.read_bytes())
            crcs = dict(listing["crc32"])
            if not crcs or any(Path(name).is_absolute() or ".." in name for name in crcs):
                raise ValueError("it does not list the trace's files")
            return cls(folder, crcs, dict(listing.get("footer_crc32", {})))

    @classmethod
    def if_kept(cls, folder: Location) -> "Checksums":
        """A trace that has lost its checksums still opens."""
        return cls.read(folder) if (folder / CHECKSUMS_FILE).is_file() else cls(folder)

    def check(self, name: str, content: bytes | None = None) -> None:
        if not self.files:
            return
        with _naming(self.folder / (name if name in self.files else CHECKSUMS_FILE)):
            found = file_crc32(self.folder / name) if content is None else _crc32(content)
            if found != self.files[name]:
                raise ValueError(f"it does not match its entry in {CHECKSUMS_FILE}")

    def content(self, name: str) -> bytes:
        """One small file, read once."""
        with _naming(self.folder / name):
            content = (self.folder / name).read_bytes()
        self.check(name, content)
        return content

    def metadata(self, name: str, source: pa.NativeFile) -> pq.FileMetaData:
        """Checked before it is parsed: pyarrow aborts the process on some damaged footers."""
        footer = _footer(source)
        if name in self.footers and _crc32(footer) != self.footers[name]:
            # This passes if only the listed sum is damaged.
            self.check(name)
        return pq.read_metadata(pa.BufferReader(footer))


def checked_files(folder: Location) -> list[Location]:
    """Every file of a trace, once each is found to be as it was written."""
    checksums = Checksums.read(folder)
    for name in checksums.files:
        checksums.check(name)
    return [folder / name for name in (CHECKSUMS_FILE, *checksums.files)]


def check_file(path: Location) -> None:
    """A file at the top of its trace's folder."""
    Checksums.if_kept(path.parent).check(path.name)

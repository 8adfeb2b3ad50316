"""Unpack tar and zip archives into a temporary folder, from which they import as folders do."""

import calendar
import io
import os
import re
import tarfile
import tempfile
import zipfile
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from pathlib import Path, PurePosixPath
from typing import IO, Any

from jouletrace.loaders.formats.problems import FormatError, Problems, printable, quoted
from jouletrace.loaders.formats.tables.files import ZIP_MARK
from jouletrace.loaders.formats.text import CutOffError, check_growth, pieces, read_start
from jouletrace.loaders.importing.walking import files_under
from jouletrace.loaders.locations import Location, normalised
from jouletrace.loaders.s3.client import RefusedError, StorageError
from jouletrace.loaders.settings import Settings

_SUFFIX = re.compile(r"\.(zip|tar|tgz|tbz2?|txz|tzst|tar\.(gz|bz2|xz|zstd?))$", re.IGNORECASE)
# Workbooks and other office documents are zip files too.
_DOCUMENT_PARTS = frozenset({"xl/workbook.xml", "[Content_Types].xml", "mimetype"})
_PIECE_BYTES = 1 << 20
# Even an empty file takes room, so an archive of millions of them is past the limit too.
_BYTES_PER_FILE = 4096

# A member's name, its time of change, and its content if it is a regular file.
Member = tuple[str, float, IO[bytes] | None]


def _is_archive(path: Location, settings: Settings, is_named: bool) -> bool:
    """Tell an archive by its content. In a folder, only files named like one are looked at."""
    if not (is_named or _SUFFIX.search(path.name)):
        return False
    try:
        start = read_start(path, settings) if path.is_file() else b""
        if start.startswith(ZIP_MARK):
            with path.open("rb") as file, zipfile.ZipFile(file) as archive:
                return _DOCUMENT_PARTS.isdisjoint(archive.namelist())
    except zipfile.BadZipFile:
        return bool(_SUFFIX.search(path.name))
    except (FormatError, OSError, RefusedError):
        return False
    return start[257:262] == b"ustar"


class Unpacked(ExitStack):
    """The archives of one import. Their files are deleted when it ends."""

    def __init__(self, settings: Settings, problems: Problems, is_allowed: bool) -> None:
        super().__init__()
        self._settings, self._problems, self._is_allowed = settings, problems, is_allowed
        # For each temporary folder, the archive that it stands for.
        self._archives: dict[str, Location] = {}

    def files_under(self, path: Location, store: Location) -> Iterator[Location]:
        """Walk a path as `walking.files_under` does, and into the archives on the way."""
        for file in files_under(path, store, self._problems):
            if not _is_archive(file, self._settings, is_named=file is path):
                yield file
            elif not self._is_allowed:
                self._problems.add(
                    file, None, "an archive, which Dask workers cannot see into; unpack it"
                )
            elif folder := self._add(file):
                yield from files_under(folder, store, self._problems)

    def shown(self, file: str) -> str:
        """Write a temporary file's path as that of a member of its archive."""
        for folder, archive in self._archives.items():
            if file.startswith(folder):
                return printable(archive) + file.removeprefix(folder)
        return file

    def lasting_folder(self, folder: Location) -> str:
        """Name a folder as it would be if its archive were unpacked where it lies."""
        text = printable(normalised(folder))
        for temporary, archive in self._archives.items():
            if text.startswith(temporary):
                inside, beside = text.removeprefix(temporary), normalised(archive).parent
                if not inside and Path(temporary).name != beside.name:
                    inside = f"/{Path(temporary).name}"
                return printable(beside) + inside
        return text

    def _add(self, archive: Location) -> Path | None:
        """Unpack an archive. Its top folder has the name that its campaign should have."""
        root = Path(self.enter_context(tempfile.TemporaryDirectory(prefix="jouletrace-")))
        folder = root / "unpacking" / "files"
        folder.mkdir(parents=True)
        try:
            self._unpack(archive, folder)
        except CutOffError as error:
            self._problems.add_error(archive, error)
        except (FormatError, OSError) as error:
            self._problems.add_error(archive, error)
            return None
        stem = _SUFFIX.sub("", archive.name)
        names = [path.name for path in folder.iterdir() if path.is_file()]
        # runs.csv.zip is a packed copy of one file, and belongs to the folder that holds it.
        is_one_file = len(names) == 1 and stem in (names[0], Path(names[0]).stem)
        name = normalised(archive).parent.name if is_one_file else stem
        folder = folder.rename(folder.with_name(name.lstrip(".") or "files"))
        self._archives[printable(folder)] = archive
        return folder

    def _unpack(self, archive: Location, folder: Path) -> None:
        packed_bytes, unpacked_bytes = archive.stat().st_size, 0
        is_zip = read_start(archive, self._settings).startswith(ZIP_MARK)
        members = _zip_members(archive) if is_zip else _tar_members(archive, self._settings)
        target = None
        try:
            for name, changed_unix_s, content in members:
                target, parts = None, PurePosixPath(name.replace("\\", "/").lstrip("/")).parts
                check_growth(
                    unpacked_bytes := unpacked_bytes + _BYTES_PER_FILE, packed_bytes, self._settings
                )
                if content is None or ".." in parts or not parts:
                    cause = f"{quoted(printable(name))} is a link, or leads out of the archive"
                    self._problems.add(archive, None, cause)
                elif parts[0] != "__MACOSX":
                    target = folder.joinpath(*parts)
                    target.parent.mkdir(parents=True, exist_ok=True)
                    with target.open("wb") as file:
                        while piece := content.read(_PIECE_BYTES):
                            unpacked_bytes += file.write(piece)
                            check_growth(unpacked_bytes, packed_bytes, self._settings)
                    # An unchanged trace is known by its size and time, without being read.
                    with suppress(OverflowError):
                        os.utime(target, (changed_unix_s, changed_unix_s))
                    target = None
        except (CutOffError, tarfile.ReadError) as error:
            if target:
                target.unlink()
            raise CutOffError(
                "the archive is cut off or damaged; its later files are lost"
            ) from error
        except (FormatError, OSError, MemoryError, StorageError):
            raise
        except Exception as error:
            # zipfile lets through whatever its decompressors raise.
            raise FormatError(f"the archive is damaged or encrypted: {error}") from error


def _zip_members(path: Location) -> Iterator[Member]:
    with path.open("rb") as file, zipfile.ZipFile(file) as archive:
        for entry in archive.infolist():
            if not entry.is_dir():
                year, month, *rest = entry.date_time
                with archive.open(entry) as content:
                    yield entry.filename, calendar.timegm((year, month or 1, *rest)), content


class _Stream(io.RawIOBase):
    """Pieces of bytes as a file, so that tarfile reads any compression that a table may have."""

    def __init__(self, source: Iterator[bytes]) -> None:
        self._source, self._rest = source, memoryview(b"")

    def readinto(self, buffer: Any) -> int:
        self._rest = self._rest or memoryview(next(filter(None, self._source), b""))
        size = min(len(buffer), len(self._rest))
        buffer[:size], self._rest = self._rest[:size], self._rest[size:]
        return size


def _tar_members(path: Location, settings: Settings) -> Iterator[Member]:
    source = pieces(path, _PIECE_BYTES, settings)
    with tarfile.open(fileobj=_Stream(source), mode="r|") as archive:
        for entry in archive:
            if not entry.isdir():
                yield entry.name, entry.mtime, archive.extractfile(entry) if entry.isreg() else None
    # The checksum of compressed data comes at its very end.
    for _ in source:
        pass

"""Results that the workers share. Each is computed once, however many requests want it at a time.

A result is one file, which whoever computes it keeps locked. The kernel frees the lock of a worker
that dies, and the next in line finds the file empty and takes over.
"""

import atexit
import fcntl
import hashlib
import os
import pickle
import shutil
import tempfile
import zlib
from collections.abc import Callable
from contextlib import suppress
from io import FileIO
from pathlib import Path
from typing import TypeVar, cast

from flask import Flask, current_app, has_app_context

from jouletrace.callbacks.turns import standing_aside
from jouletrace.loaders.store.catalog import Catalog

Value = TypeVar("Value")

# At the higher count, those that were used longest ago go, down to the lower.
_FEWEST_KEPT, _MOST_KEPT = 300, 400
_CHECKSUM_BYTES = 4


def attach_cache(server: Flask) -> None:
    # The files are pickles, so the folder must be one that only this user can write.
    folder, owner = tempfile.mkdtemp(prefix="jouletrace-cache-"), os.getpid()

    @atexit.register
    def remove_folder() -> None:
        # A forked worker that ends must leave it to the others.
        if os.getpid() == owner:
            shutil.rmtree(folder, ignore_errors=True)

    server.config["CACHE_DIR"] = folder


def cached(catalog: Catalog, key: object, compute: Callable[[], Value]) -> Value:
    """Keep a result until the catalog changes. `key` needs a repr that tells it from any other."""
    return shared((catalog.version, key), compute, lambda: not catalog.damage)


def shared(
    key: object, compute: Callable[[], Value], is_sound: Callable[[], bool] = lambda: True
) -> Value:
    """Keep a result that its key alone determines. Outside a server, just compute."""
    if not has_app_context() or not (file := _file_of(key)):
        return compute()
    with file:
        try:
            pickled = _claim(file, fcntl.LOCK_NB)
        except BlockingIOError:
            with standing_aside():
                pickled = _claim(file)
        if not pickled and os.fstat(file.fileno()).st_nlink:
            return _fill(file, compute, is_sound)
    # After a failure the rest try side by side, or the last in line would wait out all of theirs.
    return cast(Value, pickle.loads(pickled)) if pickled else compute()


def _claim(file: FileIO, flags: int = 0) -> bytes:
    """Give the pickled result, or else keep the file locked so that the caller can compute it."""
    fcntl.flock(file, fcntl.LOCK_EX | flags)
    content = file.read()
    checksum, pickled = content[:_CHECKSUM_BYTES], content[_CHECKSUM_BYTES:]
    # Damage of any kind is a miss. A flipped bit would unpickle as another number.
    if not pickled or checksum != _checksum(pickled):
        return b""
    os.utime(file.fileno())
    fcntl.flock(file, fcntl.LOCK_UN)
    return pickled


def _file_of(key: object) -> FileIO | None:
    """A cleaner may remove a temporary folder, and anyone may then make one of its name."""
    folder = Path(current_app.config["CACHE_DIR"])
    with suppress(OSError):
        found = folder.lstat()
        if found.st_uid == os.getuid() and not found.st_mode & 0o077:
            file = FileIO(folder / hashlib.sha256(repr(key).encode()).hexdigest(), "a+")
            file.seek(0)
            return file
    return None


def _checksum(pickled: bytes) -> bytes:
    return zlib.crc32(pickled).to_bytes(_CHECKSUM_BYTES)


def _fill(file: FileIO, compute: Callable[[], Value], is_sound: Callable[[], bool]) -> Value:
    """Compute a result into its file. Without one, the file goes, which tells those who wait."""
    path, is_kept = Path(file.name), False
    try:
        value = compute()
        if is_sound():
            pickled = pickle.dumps(value, pickle.HIGHEST_PROTOCOL)
            # A full disk must not fail the request.
            with suppress(OSError):
                file.truncate(0)
                file.write(_checksum(pickled) + pickled)
                is_kept = True
                _trim(path.parent)
        return value
    finally:
        if not is_kept:
            with suppress(OSError):
                path.unlink()


def _trim(folder: Path) -> None:
    if len(names := os.listdir(folder)) < _MOST_KEPT:
        return
    # An empty file is still being computed, and others may be waiting on it.
    found = [(folder / name, (folder / name).stat()) for name in names]
    found.sort(key=lambda pair: (not pair[1].st_size, pair[1].st_mtime_ns))
    for path, _ in found[:-_FEWEST_KEPT]:
        path.unlink()

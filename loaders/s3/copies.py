"""Local copies of small objects that never change, so that DuckDB reads them at a disk's speed."""

import os
import tempfile
import threading
import weakref
from collections import OrderedDict
from pathlib import Path

from jouletrace.loaders.s3.paths import S3Path

# A generation has at most 8 segments, so a copy outlives any query that began with it.
_MOST_COPIES = 64


class _Copy:
    def __init__(self, source: S3Path) -> None:
        content = source.read_bytes()
        descriptor, name = tempfile.mkstemp(prefix="jouletrace-", suffix=f"-{source.name}")
        self.path = Path(name)
        weakref.finalize(self, _delete, self.path, os.getpid())
        with open(descriptor, "wb") as file:
            file.write(content)


def _delete(path: Path, owner: int) -> None:
    if os.getpid() == owner:
        path.unlink(missing_ok=True)


_lock = threading.Lock()
_copies: OrderedDict[S3Path, _Copy] = OrderedDict()


def local_copy(source: S3Path) -> Path:
    """Only this user can read it. Its name ends with the object's."""
    with _lock:
        known = _copies.get(source)
    # A cleaner of temporary files may have taken it.
    copy = known if known and known.path.exists() else _Copy(source)
    with _lock:
        # Another thread may have made one meanwhile, and be reading it.
        if _copies.get(source, known) is known:
            _copies[source] = copy
        copy = _copies.setdefault(source, copy)
        _copies.move_to_end(source)
        if len(_copies) > _MOST_COPIES:
            _copies.popitem(last=False)
    return copy.path


def forget_copy(source: S3Path) -> None:
    with _lock:
        _copies.pop(source, None)

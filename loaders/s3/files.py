"""Objects as files, for pyarrow and DuckDB. Importing this module needs the cluster extra."""

import re
from datetime import UTC, datetime
from typing import Any

from fsspec import AbstractFileSystem
from s3fs import S3File

from jouletrace.loaders.s3.client import request
from jouletrace.loaders.s3.paths import S3Path

_FIRST_AHEAD_BYTES = 1 << 17
# An import holds one of these for every core's log.
_MOST_AHEAD_BYTES = 1 << 22


class ObjectFile(S3File):
    """s3fs's file, with our errors: readers would take its OSError for the end of a log.

    Parquet readers know what they need, and get just that. For text, `reads_ahead` fetches ever
    more, so that telling a log's format is cheap and converting it takes few requests.
    """

    def __init__(self, s3: Any, path: S3Path, reads_ahead: bool) -> None:
        stat, cache = path.stat(), "readahead" if reads_ahead else "none"
        super().__init__(
            s3, str(path), "rb", _FIRST_AHEAD_BYTES, cache_type=cache, size=stat.st_size
        )
        self.details = {"name": str(path), "size": stat.st_size, "ETag": stat.etag}
        self._max_retry_s = path.max_retry_s

    def _fetch_range(self, start: int, end: int) -> bytes:
        self.cache.blocksize = min(4 * self.cache.blocksize, _MOST_AHEAD_BYTES)
        fetch = super()._fetch_range
        return bytes(request("read", self.path, self._max_retry_s, lambda _: fetch(start, end)))


class ObjectFiles(AbstractFileSystem):
    """Lets DuckDB read the given objects. Its own S3 extension is not in its wheel."""

    protocol = "s3"
    cachable = False

    def __init__(self, objects: list[S3Path]) -> None:
        super().__init__()
        self._known = {self._strip_protocol(str(path)): path for path in objects}

    def glob(self, path: str, **_: Any) -> list[str]:
        """`file_list` has put each wildcard in brackets, so a pattern stands for one file."""
        name = self._strip_protocol(path)
        return [n for n in (re.sub(r"\[([*?\[])]", r"\1", name), name) if n in self._known][:1]

    def info(self, path: str, **_: Any) -> dict[str, Any]:
        return {"name": path, "size": self._find(path).stat().st_size, "type": "file"}

    def modified(self, path: str) -> datetime:
        return datetime.fromtimestamp(self._find(path).stat().st_mtime, UTC)

    def _open(self, path: str, *_: Any, **__: Any) -> Any:
        return self._find(path).ranges()

    def _find(self, path: str) -> S3Path:
        name = self._strip_protocol(path)
        if name not in self._known:
            raise FileNotFoundError(f"s3://{name} is not one of the selected traces' files")
        if not self._known[name].listed:
            self._known[name] = self._known[name].with_stat()
        return self._known[name]

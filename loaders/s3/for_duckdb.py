"""Let DuckDB read given objects through our client. Its own S3 extension is not in its wheel."""

import re
from datetime import UTC, datetime
from typing import Any

from fsspec import AbstractFileSystem

from jouletrace.loaders.s3.paths import S3Path
from jouletrace.loaders.s3.reading import RangeReader


class ObjectFiles(AbstractFileSystem):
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

    def _open(self, path: str, *_: Any, **__: Any) -> RangeReader:
        return self._find(path).ranges()

    def _find(self, path: str) -> S3Path:
        name = self._strip_protocol(path)
        if name not in self._known:
            raise FileNotFoundError(f"s3://{name} is not one of the selected traces' files")
        if not self._known[name].listed:
            self._known[name] = self._known[name].with_stat()
        return self._known[name]

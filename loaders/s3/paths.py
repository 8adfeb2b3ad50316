"""An object or a prefix, with the part of pathlib's interface that readers use."""

import io
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any, Literal

from jouletrace.loaders.resources import from_cluster_extra
from jouletrace.loaders.s3.client import request
from jouletrace.loaders.settings import DEFAULTS

_PART_BYTES = 32 << 20


@dataclass(frozen=True)
class ObjectStat:
    st_size: int
    # Whole seconds: a listing may be more exact than a HEAD, and the two must agree.
    st_mtime: int
    etag: str

    @classmethod
    def of(cls, entry: dict[str, Any]) -> "ObjectStat":
        return cls(entry["size"], int(entry["LastModified"].timestamp()), entry["ETag"])

    @property
    def st_mtime_ns(self) -> int:
        return self.st_mtime * 10**9


@dataclass(frozen=True, order=True)
class S3Path:
    """Holds no client and no credential, so it can be sent to other processes and machines."""

    bucket: str
    key: str = ""
    # From the listing that found it, which spares a request for each file.
    listed: ObjectStat | None = field(default=None, compare=False, repr=False)
    max_retry_s: int = field(default=DEFAULTS.max_retry_s, compare=False, repr=False)

    def _at(self, key: str, listed: ObjectStat | None = None) -> "S3Path":
        return S3Path(self.bucket, key, listed, self.max_retry_s)

    def __str__(self) -> str:
        return f"s3://{self.bucket}/{self.key}".removesuffix("/")

    def __truediv__(self, relative: str) -> "S3Path":
        return self._at(self._prefix + relative)

    @property
    def _prefix(self) -> str:
        return f"{self.key}/" if self.key else ""

    @property
    def name(self) -> str:
        return self.key.rpartition("/")[2] if self.key else self.bucket

    @property
    def parent(self) -> "S3Path":
        return self._at(self.key.rpartition("/")[0])

    @property
    def parents(self) -> tuple["S3Path", ...]:
        return (self.parent, *self.parent.parents) if self.key else ()

    def absolute(self) -> "S3Path":
        return self

    resolve = absolute

    def stat(self) -> ObjectStat:
        if self.listed:
            return self.listed
        # s3fs's `info` would follow each miss with a listing, and readers probe on every request.
        head = self._call("read", "call_s3", "head_object", Bucket=self.bucket, Key=self.key)
        return ObjectStat.of(head | {"size": head["ContentLength"]})

    lstat = stat

    def with_stat(self) -> "S3Path":
        return self._at(self.key, self.stat())

    def is_file(self) -> bool:
        try:
            # Some servers keep folders, and answer a HEAD for one as for an object without a tag.
            return bool(self.key and self.stat())
        except (FileNotFoundError, KeyError):
            return False

    def is_dir(self) -> bool:
        first = {"Bucket": self.bucket, "Prefix": self._prefix, "MaxKeys": 1}
        return not self.listed and bool(
            self._call("list", "call_s3", "list_objects_v2", **first).get("Contents")
        )

    def exists(self) -> bool:
        return self.is_file() or self.is_dir()

    def iterdir(self) -> Iterator["S3Path"]:
        try:
            return self._below(self._call("list", "ls", str(self), detail=True))
        except FileNotFoundError:
            return iter(())

    def files(self, starting: str = "") -> Iterator["S3Path"]:
        """The objects at any depth below this prefix."""
        found = self._call("list", "find", str(self), prefix=starting, detail=True)
        return self._below(found.values())

    def glob(self, pattern: str) -> Iterator["S3Path"]:
        """Match below this prefix. s3fs's glob would also expand wildcards in the prefix itself."""
        wanted = pattern.split("/")
        found: dict[S3Path, None] = {}
        for file in self.files(re.split(r"[*?\[]", pattern)[0]):
            parts = file.key.removeprefix(self._prefix).split("/")
            if len(parts) >= len(wanted) and all(map(fnmatchcase, parts, wanted)):
                match = file if len(parts) == len(wanted) else self / "/".join(parts[: len(wanted)])
                found[match] = None
        return iter(found)

    def read_bytes(self) -> bytes:
        return bytes(self._call("read", "cat_file", str(self)))

    def open(self, mode: Literal["rb"]) -> io.BufferedReader:
        return io.BufferedReader(self.ranges(reads_ahead=True))

    def ranges(self, reads_ahead: bool = False) -> Any:
        """The object as a file that fetches only what is read."""
        files = from_cluster_extra("jouletrace.loaders.s3.files", str(self))
        known = self.with_stat()
        return request(
            "read", str(self), self.max_retry_s, lambda s3: files.ObjectFile(s3, known, reads_ahead)
        )

    def write_bytes(self, content: bytes, only_if_absent: bool = False) -> None:
        mode = "create" if only_if_absent else "overwrite"
        self._call("write", "pipe_file", str(self), content, mode=mode)

    def upload(self, file: Path) -> None:
        """In parts if it is large, so that no limit on one request or on memory applies."""
        self._call("write", "put_file", str(file), str(self), chunksize=_PART_BYTES)

    def unlink(self, missing_ok: bool = True) -> None:
        """S3 does not tell whether there was an object to delete."""
        with suppress(FileNotFoundError):
            self._call("delete", "rm_file", str(self))

    def _call(self, action: str, method: str, *values: Any, **options: Any) -> Any:
        return request(
            action, str(self), self.max_retry_s, lambda s3: getattr(s3, method)(*values, **options)
        )

    def _below(self, entries: Iterable[dict[str, Any]]) -> Iterator["S3Path"]:
        for entry in entries:
            key = entry["name"].partition("/")[2]
            # Consoles make an empty object to show a folder.
            if key.startswith(self._prefix) and not key.endswith("/"):
                yield self._at(key, ObjectStat.of(entry) if entry["type"] == "file" else None)

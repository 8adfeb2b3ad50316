"""An object or a prefix, with the part of pathlib's interface that readers use."""

import errno
import io
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from functools import partial
from pathlib import Path
from typing import Any, Literal

from jouletrace.loaders.s3.client import ConditionError, request
from jouletrace.loaders.s3.reading import RangeReader
from jouletrace.loaders.settings import DEFAULTS


@dataclass(frozen=True)
class ObjectStat:
    st_size: int
    # Whole seconds: a listing may be more exact than a HEAD, and the two must agree.
    st_mtime: int
    etag: str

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
        head = self._call("read", "head_object")
        return ObjectStat(
            head["ContentLength"], int(head["LastModified"].timestamp()), head["ETag"]
        )

    lstat = stat

    def is_file(self) -> bool:
        try:
            # Some servers keep folders, and answer a HEAD for one as for an object without a tag.
            return bool(self.key and self.stat())
        except (FileNotFoundError, KeyError):
            return False

    def is_dir(self) -> bool:
        return not self.listed and bool(self._page(self._prefix, MaxKeys=1).get("Contents"))

    def exists(self) -> bool:
        return self.is_file() or self.is_dir()

    def iterdir(self) -> Iterator["S3Path"]:
        for page in self._pages(self._prefix, Delimiter="/"):
            yield from self._objects(page)
            for folder in page.get("CommonPrefixes", ()):
                yield self._at(folder["Prefix"].removesuffix("/"))

    def files(self, starting: str = "") -> Iterator["S3Path"]:
        """The objects at any depth below this prefix."""
        for page in self._pages(self._prefix + starting):
            yield from self._objects(page)

    def glob(self, pattern: str) -> Iterator["S3Path"]:
        wanted = pattern.split("/")
        found: dict[S3Path, None] = {}
        for file in self.files(re.split(r"[*?\[]", pattern)[0]):
            parts = file.key.removeprefix(self._prefix).split("/")
            if len(parts) >= len(wanted) and all(map(fnmatchcase, parts, wanted)):
                match = file if len(parts) == len(wanted) else self / "/".join(parts[: len(wanted)])
                found[match] = None
        return iter(found)

    def read_bytes(self) -> bytes:
        return self._get()

    def open(self, mode: Literal["rb"]) -> io.BufferedReader:
        return io.BufferedReader(self.ranges(reads_ahead=True))

    def ranges(self, reads_ahead: bool = False) -> RangeReader:
        stat = self.stat()
        return RangeReader(partial(self._range, stat.etag), stat.st_size, reads_ahead)

    def with_stat(self) -> "S3Path":
        return self._at(self.key, self.stat())

    def write_bytes(self, content: bytes, only_if_absent: bool = False) -> None:
        condition = {"IfNoneMatch": "*"} if only_if_absent else {}
        self._call("write", "put_object", Body=content, **condition)

    def upload(self, file: Path) -> None:
        """In parts if it is large, so that no limit on one request or on memory applies."""

        def send(client: Any) -> None:
            from boto3.s3.transfer import TransferConfig

            config = TransferConfig(multipart_threshold=64 << 20, use_threads=False)
            with file.open("rb") as source:
                client.upload_fileobj(source, self.bucket, self.key, Config=config)

        request("write", str(self), self.max_retry_s, send)

    def unlink(self, missing_ok: bool = True) -> None:
        """S3 does not tell whether there was an object to delete."""
        with suppress(FileNotFoundError):
            self._call("delete", "delete_object")

    def _call(self, action: str, operation: str, **more: Any) -> Any:
        where = {"Bucket": self.bucket, "Key": self.key}
        return request(
            action, str(self), self.max_retry_s, lambda s3: getattr(s3, operation)(**where, **more)
        )

    def _get(self, **more: str) -> bytes:
        def send(client: Any) -> bytes:
            return bytes(client.get_object(Bucket=self.bucket, Key=self.key, **more)["Body"].read())

        return request("read", str(self), self.max_retry_s, send)

    def _range(self, etag: str, start: int, end: int) -> bytes:
        try:
            return self._get(Range=f"bytes={start}-{end - 1}", IfMatch=etag)
        except ConditionError as error:
            raise OSError(errno.ESTALE, "it changed while it was being read") from error

    def _page(self, prefix: str, **more: Any) -> Any:
        where = {"Bucket": self.bucket, "Prefix": prefix}
        return request(
            "list", str(self), self.max_retry_s, lambda s3: s3.list_objects_v2(**where, **more)
        )

    def _pages(self, prefix: str, **more: Any) -> Iterator[Any]:
        while True:
            yield (page := self._page(prefix, **more))
            if not page.get("IsTruncated"):
                return
            more["ContinuationToken"] = page["NextContinuationToken"]

    def _objects(self, page: Any) -> Iterator["S3Path"]:
        for entry in page.get("Contents", ()):
            # Consoles make an empty object to show a folder.
            if not entry["Key"].endswith("/"):
                written_s = int(entry["LastModified"].timestamp())
                stat = ObjectStat(entry["Size"], written_s, entry["ETag"])
                yield self._at(entry["Key"], stat)

"""Raw records on disk. Encoding them during a run would use the energy that is being measured."""

import fcntl
import json
import os
import shutil
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from jouletrace.collector.tracing.records import HEADER_BYTES, STREAMS
from jouletrace.loaders.writing import unique_name
from jouletrace.models.arrays import Array
from jouletrace.models.errors import UserError

# Raise it when a record's layout changes, and keep a reader for the old one.
SPOOL_VERSION = 1
_RECORDS_PER_CHUNK = 1 << 18
_NEW_FOR_S = 60


class Spool:
    """Locked while a process uses it, so that one without a lock was abandoned."""

    def __init__(self, folder: Path) -> None:
        """Raises BlockingIOError if another process has it."""
        self.folder = folder
        self._writers: dict[str, int] = {}
        self._lock = os.open(folder, os.O_RDONLY)
        try:
            fcntl.flock(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError:
            os.close(self._lock)
            raise

    @classmethod
    def create(cls, parent: Path) -> "Spool":
        folder = parent / unique_name()
        folder.mkdir(parents=True)
        spool = cls(folder)
        for stream in STREAMS:
            spool._writers[stream] = os.open(spool._path(stream), os.O_WRONLY | os.O_CREAT, 0o666)
        return spool

    @classmethod
    def abandoned(cls, parent: Path) -> Iterator["Spool"]:
        for folder in sorted(parent.glob("*/")):
            try:
                # A new spool is unlocked for an instant, between being made and being taken.
                is_new = time.time() - folder.stat().st_mtime < _NEW_FOR_S
                if is_new and not (folder / "start.json").exists():
                    continue
                spool = cls(folder)
            except (BlockingIOError, FileNotFoundError):
                continue
            try:
                yield spool
            finally:
                spool.close()

    @property
    def has_started(self) -> bool:
        return (self.folder / "start.json").exists()

    def append(self, stream: str, data: memoryview) -> None:
        while data:
            data = data[os.write(self._writers[stream], data) :]

    def describe(self, stage: str, facts: dict[str, Any]) -> None:
        draft = self.folder / f"{stage}.draft"
        draft.write_text(json.dumps({"spool_version": SPOOL_VERSION} | facts), encoding="utf-8")
        draft.replace(self.folder / f"{stage}.json")

    def description(self, stage: str) -> dict[str, Any] | None:
        path = self.folder / f"{stage}.json"
        try:
            facts: dict[str, Any] = json.loads(path.read_bytes())
        except FileNotFoundError:
            return None
        except ValueError as error:
            raise UserError(f"{path} is damaged: {error}.") from error
        if facts.pop("spool_version") > SPOOL_VERSION:
            raise UserError(f"{path} is from a newer jouletrace. Upgrade to recover it.")
        return facts

    def chunks(self, stream: str) -> Iterator[Array]:
        """A record that a crash cut short or left blank is passed over."""
        record = STREAMS[stream]
        with self._path(stream).open("rb") as file:
            while data := file.read(_RECORDS_PER_CHUNK * record.itemsize):
                records = np.frombuffer(data, record, len(data) // record.itemsize)
                is_whole = records["length"] == record.itemsize - HEADER_BYTES
                if is_whole.any():
                    yield records if is_whole.all() else records[is_whole]

    def remove(self) -> None:
        # First, so that a crash here leaves no spool that has lost some of its files.
        (self.folder / "start.json").unlink(missing_ok=True)
        shutil.rmtree(self.folder, ignore_errors=True)

    def close(self) -> None:
        for descriptor in (*self._writers.values(), self._lock):
            os.close(descriptor)

    def _path(self, stream: str) -> Path:
        return self.folder / f"{stream}.bin"

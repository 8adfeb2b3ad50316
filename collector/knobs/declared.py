"""Any file of sysfs, or sysctl, that a sweep file declares as a knob."""

import os
import re
from functools import partial

from jouletrace.collector.host import Host
from jouletrace.collector.knobs.knob import (
    FileWrite,
    Knob,
    KnobError,
    Level,
    State,
    level_of,
    try_all,
)
from jouletrace.models.labels import plain
from jouletrace.models.runs import Run

SYSCTL_FOLDER = "/proc/sys"
# Each network namespace has its own files under these.
_OF_A_NAMESPACE = (f"{SYSCTL_FOLDER}/net/", "/sys/class/net/", "/sys/devices/virtual/net/")
# As in "always [madvise] never".
_CHOSEN = re.compile(r"\[(\S+)\]")


class Declared(Knob):
    """The pattern may have wildcards. All files that match it get the same value."""

    def __init__(self, host: Host, name: str, pattern: str) -> None:
        super().__init__(host)
        self.name, self._pattern = name, pattern
        self.is_machine_wide = not pattern.startswith(_OF_A_NAMESPACE)

    @staticmethod
    def is_snapshot(found: State) -> bool:
        return "pattern" in found

    def describe(self) -> str:
        if not (paths := self._paths()):
            raise KnobError(f"This machine has no file {self._pattern}.")
        for path in paths:
            if not self.host.path(path).stat().st_mode & 0o200:
                raise KnobError(f"{path} is read-only.")
            if len(self.host.read(path).splitlines()) > 1:
                raise KnobError(f"{path} has several lines, which could not be written back.")
        return self._pattern

    def current(self) -> Run:
        texts = {self._read(path) for path in self._paths()}
        return {self.column: level_of(texts.pop())} if len(texts) == 1 else {}

    def snapshot(self) -> State:
        files = {path: self._read(path) for path in self._paths()}
        return {"pattern": self._pattern, "namespace": self._namespace(), "files": files}

    def writes(self, level: Level, found: State) -> list[FileWrite]:
        return [FileWrite(path, plain(level)) for path in self._paths()]

    def apply(self, level: Level, found: State) -> None:
        """The kernel may round or respell a value. The run is labelled with what it reads."""
        for write in self.writes(level, found):
            if self._read(write.path) != write.value:
                self.host.write(write.path, write.value)

    def restore(self, found: State) -> None:
        if found["namespace"] != self._namespace():
            raise KnobError(
                "It belongs to another network namespace. Run `ip netns exec NAME jouletrace "
                "restore`, or `jouletrace restore --forget` if that is gone."
            )
        try_all(*(partial(self._put_back, *entry) for entry in found["files"].items()))

    def _put_back(self, path: str, text: str) -> None:
        if self._read(path) != text:
            self.host.write(path, text)
            if (now := self._read(path)) != text:
                raise KnobError(f"Wrote {text} to {path}, but it reads {now}.")

    def _paths(self) -> list[str]:
        matches = self.host.glob("/", self._pattern.lstrip("/"))
        return [path for path in matches if self.host.path(path).is_file()]

    def _read(self, path: str) -> str:
        """Give the value in the form that it is written in."""
        text = " ".join(self.host.read(path).split())
        return chosen[1] if (chosen := _CHOSEN.search(text)) else text

    def _namespace(self) -> int | None:
        return None if self.is_machine_wide else os.stat("/proc/thread-self/ns/net").st_ino

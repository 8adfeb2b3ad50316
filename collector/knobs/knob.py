"""What every knob offers, and writes that are read back."""

import re
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from types import MappingProxyType
from typing import Any

from jouletrace.collector.host import Host
from jouletrace.models.errors import UserError
from jouletrace.models.knobs import KNOB_NAMES, KNOB_PREFIX
from jouletrace.models.runs import Run

# A number, or a word such as the name of a policy that chooses the number.
Level = float | str
# Fit for JSON, since it goes to the journal.
State = dict[str, Any]
# The levels that a system gives to each of its knobs, by name.
Grid = Mapping[str, Sequence[Level]]
ALONE: Grid = MappingProxyType({})


class KnobError(UserError):
    """The machine lacks a knob, or did not take a value."""


@dataclass(frozen=True)
class FileWrite:
    path: str
    value: str | int


@dataclass(frozen=True)
class CoalescingWrite:
    """Fields of `ethtool -C`. Some drivers take them only when they are written twice."""

    interface: str
    fields: Mapping[str, int]


@dataclass(frozen=True)
class NapiWrite:
    """Attributes for each NAPI of an interface, under their names in netdev netlink."""

    interface: str
    attributes: Mapping[str, int]


Write = FileWrite | CoalescingWrite | NapiWrite


class Knob(ABC):
    # Its key in a sweep file.
    name: str
    # False for a knob of one interface or one network namespace.
    is_machine_wide = True

    def __init__(self, host: Host) -> None:
        self.host = host

    @property
    def column(self) -> str:
        """The run field that holds its value."""
        return self.name if self.name in KNOB_NAMES else KNOB_PREFIX + self.name

    @abstractmethod
    def describe(self) -> str:
        """Say how it is set on this machine. Raises KnobError if it cannot be."""

    def check(self, level: Level, beside: Grid = ALONE) -> None:
        """Raise KnobError if the level is known to be impossible beside those of other knobs."""
        self.describe()

    def warnings(self, grid: Grid) -> list[str]:
        """Say which of its levels in the grid will not be quite what they seem."""
        return []

    @abstractmethod
    def current(self) -> Run:
        """Read the run fields that hold now."""

    @abstractmethod
    def snapshot(self) -> State:
        """Read all that `apply` may change."""

    def prepare(self, found: State) -> None:  # noqa: B027 - few knobs need it
        """Add to the snapshot what only a write can show, once the rest is in the journal."""

    @abstractmethod
    def writes(self, level: Level, found: State) -> Sequence[Write]:
        """List in order the writes that give the level, without making them."""

    @abstractmethod
    def apply(self, level: Level, found: State) -> None:
        """Set the level. `found` is the snapshot from before the first change."""

    @abstractmethod
    def restore(self, found: State) -> None: ...


class FileKnob(Knob):
    """A knob that is no more than some files of sysfs or procfs."""

    @abstractmethod
    def paths(self) -> list[str]:
        """List the files that it may change, in the order to restore them."""

    @abstractmethod
    def writes(self, level: Level, found: State) -> Sequence[FileWrite]: ...

    def snapshot(self) -> State:
        return {path: self.host.read(path) for path in self.paths()}

    def apply(self, level: Level, found: State) -> None:
        for write in self.writes(level, found):
            write_checked(self.host, write.path, write.value)

    def restore(self, found: State) -> None:
        try_all(*(partial(write_checked, self.host, *entry) for entry in found.items()))

    def _common_value(self) -> Run:
        """Give the value that all of its files hold. If they differ, the knob has none."""
        texts = {self.host.read(path) for path in self.paths()}
        return {self.column: level_of(texts.pop())} if len(texts) == 1 else {}


class PartKnob(Knob):
    """A knob whose values lie within another's, the whole.

    The whole journals them, and puts them back each time that it is set or restored. So it is
    always held too, and set first.
    """

    def __init__(self, whole: Knob) -> None:
        super().__init__(whole.host)
        self.whole, self.is_machine_wide = whole, whole.is_machine_wide

    def snapshot(self) -> State:
        return {}

    def restore(self, found: State) -> None:
        pass


def level_of(text: str) -> Level:
    """Read a file's text as a number, if it is a whole one that would be written the same way."""
    is_number = re.fullmatch(r"0|-?[1-9][0-9]{0,14}", text)
    return float(text) if is_number else text


def write_checked(host: Host, path: str, value: str | int) -> None:
    """A value that is already there is not written: a locked knob may refuse even that."""
    if host.read(path) != str(value):
        host.write(path, value)
        if (found := host.read(path)) != str(value):
            raise KnobError(f"Wrote {value} to {path}, but it reads {found}.")


def wait_until(is_done: Callable[[], bool], limit_s: float) -> bool:
    deadline = time.monotonic() + limit_s
    while not is_done():
        if time.monotonic() > deadline:
            return False
        time.sleep(0.02)
    return True


def try_all(*steps: Callable[[], object]) -> None:
    """One refusal must not leave the remaining values changed."""
    faults = []
    for step in steps:
        try:
            step()
        except UserError as error:
            faults.append(str(error))
    if faults:
        raise KnobError("\n".join(faults))

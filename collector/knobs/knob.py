"""What every knob offers, and writes that are read back."""

import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, ClassVar

from jouletrace.collector.host import Host
from jouletrace.models.errors import UserError
from jouletrace.models.runs import Run

# A number, or the name of a policy that chooses the number.
Level = float | str
# Fit for JSON, since it goes to the journal.
State = dict[str, Any]


class KnobError(UserError):
    """The machine lacks a knob, or did not take a value."""


class Knob(ABC):
    # Its key in a sweep file.
    name: ClassVar[str]

    def __init__(self, host: Host) -> None:
        self.host = host

    @abstractmethod
    def describe(self) -> str:
        """How it is set on this machine. Raises KnobError if it cannot be."""

    @abstractmethod
    def check(self, level: Level) -> None:
        """Raise KnobError if the level is known to be impossible. Changes nothing."""

    @abstractmethod
    def current(self) -> Run:
        """The run fields that hold now."""

    @abstractmethod
    def snapshot(self) -> State:
        """All that `apply` may change."""

    @abstractmethod
    def apply(self, level: Level, found: State) -> None:
        """`found` is the snapshot from before the first change."""

    @abstractmethod
    def restore(self, found: State) -> None: ...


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

"""The CPUs that all threads of one process may run on."""

import os
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from pathlib import Path

from jouletrace.collector.host import Host
from jouletrace.collector.knobs.knob import ALONE, Grid, Knob, KnobError, Level, State, Write
from jouletrace.models.runs import Run

# A process that never stops making threads must not hold us for ever.
_MOST_PASSES = 10


class Affinity(Knob):
    """A level is a number of cores, taken from the start of `cpus`.

    Processes are never stood in for: the host only tells the journal which boot this is.
    """

    name = "affinity"

    def __init__(self, host: Host, pid: int, cpus: Sequence[int] = ()) -> None:
        super().__init__(host)
        self.pid = pid
        self._birth = _birth(pid)
        self.cpus = list(cpus) or sorted(set().union(*self._masks().values()))

    def describe(self) -> str:
        if not self._birth:
            raise KnobError(f"There is no process {self.pid}.")
        return f"the threads of process {self.pid}, on up to {len(self.cpus)} cores"

    def check(self, level: Level, beside: Grid = ALONE) -> None:
        self.describe()
        if offline := set(self.cpus) - set(Host().online_cpus()):
            raise KnobError(f"CPU {min(offline)} is not online.")
        if not 1 <= float(level) <= len(self.cpus):
            raise KnobError(
                f"Process {self.pid} has only the CPUs {_words(self.cpus)}, and cannot be given "
                f"{level}. Lower min_cores, or name more in cpus."
            )

    def check_alive(self) -> None:
        if not self._birth or _birth(self.pid) != self._birth:
            raise KnobError(f"Process {self.pid} has ended.")

    def current(self) -> Run:
        return {"active_cores": len(set().union(*self._masks().values()))}

    def snapshot(self) -> State:
        masks = {str(thread): sorted(cpus) for thread, cpus in self._masks().items()}
        return {"pid": self.pid, "birth": self._birth, "namespace": _namespace(), "threads": masks}

    def writes(self, level: Level, found: State) -> list[Write]:
        raise KnobError("A process's cores cannot be written down: they end with the process.")

    def apply(self, level: Level, found: State) -> None:
        self.check_alive()
        self._set(lambda thread: self.cpus[: int(level)], is_exact=True)

    def restore(self, found: State) -> None:
        if found["namespace"] != _namespace():
            raise KnobError("It is in another PID namespace. Run `jouletrace restore` there.")
        # The id of a process that has ended may now be another's.
        if found["threads"] and _birth(self.pid) == found["birth"]:
            masks = found["threads"]
            # A thread made since then inherited our mask, in place of one of these.
            any_cpus = set().union(*masks.values())
            self._set(lambda thread: masks.get(str(thread), any_cpus), is_exact=False)

    def _threads(self) -> set[int]:
        try:
            return set(map(int, os.listdir(f"/proc/{self.pid}/task")))
        except OSError:
            return set()

    def _masks(self) -> dict[int, set[int]]:
        masks = {}
        for thread in self._threads():
            with suppress(ProcessLookupError):
                masks[thread] = os.sched_getaffinity(thread)
        return masks

    def _set(self, cpus_of: Callable[[int], Collection[int]], is_exact: bool) -> None:
        """A thread that we have yet to reach may make another, so look until none is new."""
        done: set[int] = set()
        for _ in range(_MOST_PASSES):
            if not (threads := self._threads() - done):
                return
            for thread in threads:
                self._set_thread(thread, cpus_of(thread), is_exact)
            done |= threads

    def _set_thread(self, thread: int, cpus: Collection[int], is_exact: bool) -> None:
        action = f"Cannot move process {self.pid} to the CPUs {_words(cpus)}"
        try:
            os.sched_setaffinity(thread, cpus)
            taken = os.sched_getaffinity(thread)
        except ProcessLookupError:
            return
        except OSError as error:
            raise KnobError(f"{action}: {error.strerror}.") from error
        if is_exact and taken != set(cpus):
            raise KnobError(f"{action}: its cpuset allows only {_words(taken)}.")


def _birth(pid: int) -> str | None:
    """In clock ticks since the boot. None if the process has ended."""
    try:
        state, *fields = Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()
    except OSError:
        return None
    return None if state in b"ZX" else fields[18].decode()


def _namespace() -> int:
    return os.stat("/proc/self/ns/pid").st_ino


def _words(cpus: Collection[int]) -> str:
    return ",".join(map(str, sorted(cpus)))

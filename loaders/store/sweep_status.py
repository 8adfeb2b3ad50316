"""How far each sweep has got: a small file that the sweep writes, and that the dashboard reads.

The files lie in the store's sweeps/ folder, and are no part of its catalog.
"""

import fcntl
import math
import os
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ConfigDict, ValidationError

from jouletrace.loaders.locations import Location, names_in
from jouletrace.loaders.store.store import Store
from jouletrace.loaders.writing import make_folder, put_whole, unique_name
from jouletrace.models.errors import UserError

# A sweep that did not finish is shown for this long after its last trial.
_SHOWN_FOR_S = {"stopped": 3600, "died": 86_400, "silent": 86_400}

# "stopped" is the sweep's own last word. "died" and "silent" are what a reader concludes.
State = Literal["running", "stopped", "died", "silent"]


class SweepStatus(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    verb: Literal["sweep", "tune"]
    campaign: str
    workload: str
    # The goal in the sweep file, as parameters of a link.
    goal: dict[str, list[str]]
    trials: int
    done: int
    failed: int = 0
    state: State = "running"
    written_unix_s: float = 0
    # When the sweep should end, and by when it will have written again.
    end_unix_s: float | None = None
    due_unix_s: float = 0
    boot_id: str = ""


def _boot_id() -> str:
    with suppress(OSError):
        return Path("/proc/sys/kernel/random/boot_id").read_text().strip()
    return ""


def _lock_of(path: Location) -> Location:
    return path.parent / path.name.replace(".json", ".lock")


def _stored(store: Store) -> Iterator[tuple[Location, SweepStatus]]:
    folder = store.root / "sweeps"
    for path in (folder / name for name in names_in(folder) if name.endswith(".json")):
        with suppress(OSError, ValidationError):
            status = SweepStatus.model_validate_json(path.read_bytes())
            state = _state(path, status)
            # A sweep that finishes removes this file, and only then lets go of its lock.
            if state != "died" or path.exists():
                yield path, status.model_copy(update={"state": state})


def _state(path: Location, status: SweepStatus) -> State:
    """The kernel frees a dead process's lock. Another machine's may not show, so time must tell."""
    if status.state != "running":
        return status.state
    if isinstance(lock := _lock_of(path), Path):
        try:
            with lock.open() as file:
                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return "running"
        except OSError:
            pass
        else:
            if status.boot_id == _boot_id():
                return "died"
    return "running" if time.time() < status.due_unix_s else "silent"


def _is_old(status: SweepStatus) -> bool:
    return time.time() > status.written_unix_s + _SHOWN_FOR_S.get(status.state, math.inf)


def sweep_statuses(store: Store) -> list[SweepStatus]:
    """List the sweeps that are running, then those that lately ended before their time."""
    found = [status for _, status in _stored(store) if not _is_old(status)]
    return sorted(found, key=lambda status: (status.state != "running", status.campaign))


def _remove(path: Location) -> None:
    path.unlink(missing_ok=True)
    _lock_of(path).unlink(missing_ok=True)


@contextmanager
def publishing(store: Store, first: SweepStatus) -> Iterator[Callable[[SweepStatus], None]]:
    """Give a function that shows a status. A status that cannot be written stops no sweep."""
    path, last = store.root / "sweeps" / f"{unique_name()}.json", first

    def publish(status: SweepStatus) -> None:
        nonlocal last
        last = status.model_copy(update={"written_unix_s": time.time(), "boot_id": _boot_id()})
        with suppress(OSError, UserError):
            put_whole(path, last.model_dump_json().encode())

    with ExitStack() as stack:
        with suppress(OSError, UserError):
            make_folder(path.parent)
            if isinstance(lock := _lock_of(path), Path):
                descriptor = os.open(lock, os.O_WRONLY | os.O_CREAT, 0o666)
                stack.callback(os.close, descriptor)
                fcntl.flock(descriptor, fcntl.LOCK_EX)
            for other, status in list(_stored(store)):
                is_resumed = (status.campaign, status.workload) == (first.campaign, first.workload)
                if _is_old(status) or (is_resumed and status.state != "running"):
                    _remove(other)
        try:
            publish(first)
            yield publish
        except BaseException:
            publish(last.model_copy(update={"state": "stopped"}))
            raise
        with suppress(OSError, UserError):
            _remove(path)

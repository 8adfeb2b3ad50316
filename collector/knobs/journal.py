"""The knobs' original values on disk, and the lock that lets one process change them."""

import fcntl
import json
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Self

from jouletrace.collector.host import NET_FOLDER, Host
from jouletrace.collector.knobs import knobs_of
from jouletrace.collector.knobs.affinity import Affinity
from jouletrace.collector.knobs.declared import Declared
from jouletrace.collector.knobs.delay import Delay
from jouletrace.collector.knobs.knob import Knob, State
from jouletrace.loaders.writing import write_whole
from jouletrace.models.errors import UserError

_BOOT_ID = "/proc/sys/kernel/random/boot_id"


@dataclass(frozen=True)
class Entry:
    knob: str
    found: State
    root: str
    # A restart resets every knob, and so voids the entry.
    boot_id: str | None
    # The address tells an interface from one of the same name in another namespace.
    interface: str = ""
    address: str | None = None

    @classmethod
    def of(cls, knob: Knob) -> Self:
        host, interface = knob.host, knob.interface if isinstance(knob, Delay) else ""
        boot_id, address = host.read_optional(_BOOT_ID), _address(host, interface)
        return cls(knob.name, knob.snapshot(), str(host.root), boot_id, interface, address)

    @property
    def title(self) -> str:
        if self.knob == Affinity.name:
            return f"{self.knob} of process {self.found['pid']}"
        if Declared.is_snapshot(self.found):
            return f"{self.knob} ({self.found['pattern']})"
        return f"{self.knob} of {self.interface} ({self.address})" if self.interface else self.knob

    def restore(self, here: Host) -> None:
        host = here if str(here.root) == self.root else Host(Path(self.root))
        if _address(host, self.interface) != self.address:
            raise UserError(
                "That interface is not in this network namespace. Run `ip netns exec NAME "
                "jouletrace restore`, or `jouletrace restore --forget` if it is gone."
            )
        if self.knob == Affinity.name:
            Affinity(host, self.found["pid"]).restore(self.found)
        elif Declared.is_snapshot(self.found):
            Declared(host, self.knob, self.found["pattern"]).restore(self.found)
        else:
            knobs_of(host, self.interface, names=[self.knob])[self.knob].restore(self.found)


def _address(host: Host, interface: str) -> str | None:
    return host.read_optional(f"{NET_FOLDER}/{interface}/address") if interface else None


class Journal:
    def __init__(self, path: Path, host: Host) -> None:
        self.path, self._host = path, host

    def entries(self) -> list[Entry]:
        try:
            stored = [Entry(**entry) for entry in json.loads(self.path.read_bytes())]
            return [e for e in stored if e.boot_id == Host(Path(e.root)).read_optional(_BOOT_ID)]
        except FileNotFoundError:
            return []
        except (ValueError, TypeError) as error:
            raise UserError(
                f"{self.path} is damaged: {error}. Check the knobs by hand, then run "
                "`jouletrace restore --forget`."
            ) from error

    def add(self, entries: Iterable[Entry]) -> None:
        """The older of two entries for a knob stays: it is the original."""
        self._write(list({e.title: e for e in (*entries, *self.entries())}.values()))

    def update(self, entries: Iterable[Entry]) -> None:
        """Replace the entries for these knobs."""
        self._write(list({e.title: e for e in (*self.entries(), *entries)}.values()))

    def drop(self, entry: Entry) -> None:
        self._write([each for each in self.entries() if each.title != entry.title])

    def forget(self) -> None:
        self.path.unlink(missing_ok=True)

    def restore(self) -> list[str]:
        """Gives the knobs' titles. What cannot be put back stays in the journal, and raises."""
        entries, left, faults = self.entries(), [], []
        for entry in entries:
            try:
                entry.restore(self._host)
            except UserError as error:
                left.append(entry)
                faults.append(f"Cannot restore {entry.title}. {error}")
        self._write(left)
        if faults:
            faults.append(f"The original values stay in {self.path}, for `jouletrace restore`.")
            raise UserError("\n".join(faults))
        return [entry.title for entry in entries]

    def _write(self, entries: list[Entry]) -> None:
        if entries:
            write_whole(self.path, [json.dumps(list(map(asdict, entries)), indent=1).encode()])
        else:
            self.forget()


class StateFolder:
    """One per machine, whatever the store or the network namespace: the CPUs are shared."""

    def __init__(self, host: Host) -> None:
        named = host.state_folder
        self.path = Path(named).expanduser() if named else host.path("/run/jouletrace")
        # From before the sweep that is running, or was killed.
        self.journal = Journal(self.path / "journal.json", host)
        # From before a tuned setting was left in force.
        self.before_tuning = Journal(self.path / "before-tuning.json", host)

    def holder(self) -> str | None:
        """The id of the process that has the lock."""
        with suppress(OSError), (self.path / "lock").open() as file:
            try:
                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
            except BlockingIOError:
                return file.read().strip() or "unknown"
        return None

    @contextmanager
    def locked(self) -> Iterator[None]:
        """The kernel frees the lock when its holder dies, so it is never stale."""
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            descriptor = os.open(self.path / "lock", os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, 0o644)
        except OSError as error:
            advice = " Run as root." if os.geteuid() else ""
            raise UserError(f"Cannot lock {self.path}: {error.strerror}.{advice}") from error
        try:
            try:
                fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise UserError(
                    f"Another sweep, tuner or policy is running (process {self.holder()}). "
                    "Wait for it, or stop it."
                ) from None
            os.ftruncate(descriptor, 0)
            os.write(descriptor, f"{os.getpid()}\n".encode())
            yield
        finally:
            os.close(descriptor)

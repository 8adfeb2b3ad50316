"""Kill import, compaction and recording at random moments, and check the store after each."""

import multiprocessing
import random
import shutil
import socket
import subprocess
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any
from unittest.mock import patch

from jouletrace.collector.host import Host
from jouletrace.collector.recording import Recorder
from jouletrace.collector.saving import recover, save_run
from jouletrace.loaders.importing.importer import import_paths
from jouletrace.loaders.store import upkeep, verifying
from jouletrace.loaders.store.catalog import Catalog
from jouletrace.loaders.store.store import Store
from rigs.logs import write_logs
from rigs.netns import enter_new_namespace

_PACKETS = 500

Runs = dict[str, tuple[Any, ...]]


def _runs(store: Store) -> Runs:
    """Once every file has passed `store verify`."""
    if not store.exists():
        return {}
    assert (faults := list(verifying.verify(store))) == [], faults
    columns = "run_id, status, has_trace, interrupts, rx_bytes, rx_packets, energy_j"
    rows = Catalog(store).query(f"SELECT {columns} FROM runs").to_pylist()
    return {row["run_id"]: tuple(row.values()) for row in rows}


def _import(store: Store, logs: Path) -> None:
    # A commit for each run, so that many kills fall inside one.
    with patch("jouletrace.loaders.importing.committer._COMMIT_EVERY_S", 0):
        import_paths(store, [logs])


def _compact(store: Store, logs: Path) -> None:
    upkeep.compact(store, grace_s=0)


def _record(store: Store, logs: Path) -> None:
    """On the loopback of a namespace of its own. Each saved run's id is acknowledged in a file."""
    enter_new_namespace()
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    with socket.socket(type=socket.SOCK_DGRAM) as link, Recorder(store, "lo", Host()) as recorder:
        link.bind(("127.0.0.1", 0))
        recorder.start()
        for _ in range(_PACKETS):
            link.sendto(b"x", link.getsockname())
            time.sleep(0.0003)
        (store.root / "acknowledged").write_bytes(save_run(store, recorder.finish()).encode())


_JOBS: dict[str, Callable[[Store, Path], None]] = {
    "import": _import,
    "compact": _compact,
    "record": _record,
}


def _child(job: str, store: Path, logs: Path, started: Connection) -> None:
    started.send(None)
    _JOBS[job](Store(store), logs)


def _run(job: str, store: Store, logs: Path, kill_after_s: float | None) -> tuple[float, bool]:
    """How long it ran, and whether the kill found it still at work."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload([__name__])
    ours, theirs = context.Pipe()
    process = context.Process(target=_child, args=(job, store.root, logs, theirs))
    process.start()
    theirs.close()
    ours.recv()
    started_s = time.monotonic()
    process.join(kill_after_s)
    process.kill()
    process.join()
    assert process.exitcode in (0, -9)
    return time.monotonic() - started_s, process.exitcode != 0


@dataclass
class Victim:
    """A store with runs, dropped files and several segments; and logs that it lacks."""

    folder: Path
    job: str

    def __post_init__(self) -> None:
        self.logs, self._start = self.folder / "logs", Store(self.folder / "start")
        write_logs(self.folder / "earlier", 8)
        write_logs(self.logs, 6)
        _import(self._start, self.folder / "earlier")
        upkeep.remove(self._start, sorted(_runs(self._start))[:3])
        self._before = _runs(self._start)
        self.takes_s, _ = _run(self.job, store := self._fresh(), self.logs, None)
        self._after = _runs(store)

    def _fresh(self) -> Store:
        shutil.rmtree(self.folder / "store", ignore_errors=True)
        return Store(shutil.copytree(self.folder / "start", self.folder / "store"))

    def kill(self, after_s: float) -> bool:
        """Raises AssertionError if anything was lost. False if the job had finished by then."""
        took_s, was_killed = _run(self.job, store := self._fresh(), self.logs, after_s)
        if not was_killed:
            self.takes_s = took_s
        found = _runs(store)
        assert self._before.items() <= found.items()
        if self.job == "record":
            self._check_recording(store, found)
        else:
            assert found.items() <= self._after.items()
            _JOBS[self.job](store, self.logs)
            assert _runs(store) == self._after
        return was_killed

    def _check_recording(self, store: Store, found: Runs) -> None:
        def added(runs: Runs) -> list[tuple[Any, ...]]:
            return [row[1:] for run_id, row in runs.items() if run_id not in self._before]

        acknowledged = store.root / "acknowledged"
        assert not acknowledged.exists() or acknowledged.read_bytes().decode() in (*found, "")
        assert all(run[4] == _PACKETS for run in added(found))
        had_started = any(store.root.glob("spool/*/start.json"))
        list(recover(store))
        recovered = added(_runs(store))
        assert len(recovered) == (had_started or bool(added(found)))
        assert all(run[0] != "ok" or run[4] == _PACKETS for run in recovered)
        assert not any(store.root.glob("spool/*/start.json"))


def kill_at_random(job: str, kills: int, seed: int = 0) -> None:
    chance = random.Random(seed)
    with tempfile.TemporaryDirectory() as folder:
        victim = Victim(Path(folder), job)
        while kills:
            kills -= victim.kill(chance.uniform(0, victim.takes_s))

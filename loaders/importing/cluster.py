"""Run tasks on the workers of a Dask cluster, once each worker is found fit for them."""

import hashlib
import pickle
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from functools import cache, lru_cache, partial
from importlib.metadata import PackageNotFoundError, version
from typing import Any

from jouletrace.loaders.importing.parallel import Result, as_finished
from jouletrace.loaders.locations import Location
from jouletrace.loaders.resources import ROOT, from_cluster_extra
from jouletrace.loaders.settings import Settings
from jouletrace.loaders.store.store import Store
from jouletrace.loaders.writing import draft_name, write_durably
from jouletrace.models.errors import UserError

_RESUME = "What was finished is stored; run the command again to go on."
# Enough that no worker waits while the results of others are being committed.
_TASKS_PER_THREAD = 4
_COUNT_WORKERS_EVERY_S = 1.0


@cache
def release() -> str:
    """The version and a hash of the converting code: two checkouts can share a version."""
    sources = sorted(
        path for name in ("loaders", "models") for path in ROOT.glob(f"{name}/**/*.py")
    )
    code = hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()[:8]
    try:
        return f"{version('jouletrace')} (code {code})"
    except PackageNotFoundError:
        return f"(code {code})"


@dataclass(frozen=True)
class _Job:
    """What a worker must share with the command. It has credentials of its own."""

    store_root: Location
    # A file that the command has just made. A worker with another store of this name lacks it.
    token: Location
    # A file of each named path, with its size in bytes.
    inputs: tuple[tuple[Location, int], ...]


@lru_cache(maxsize=8)
def _check_access(job: _Job) -> None:
    for path, size_bytes in job.inputs:
        try:
            with path.open("rb") as file:
                file.read(1)
            if (found := path.stat().st_size) != size_bytes:
                raise UserError(f"has another {path}: {found:,} bytes, not {size_bytes:,}.")
        except OSError as error:
            raise UserError(f"cannot read {path}: {error.strerror}.") from error
    if not job.token.is_file():
        raise UserError(f"does not see the same store at {job.store_root}.")
    try:
        write_durably(own := job.token.parent / draft_name(), b"")
        own.unlink()
    except OSError as error:
        raise UserError(f"cannot write to {job.store_root}: {error.strerror}.") from error


def _work(job: _Job, task: Callable[[], object]) -> object:
    # With every task, since a worker may join after the first check.
    _check_access(job)
    return task()


def _entry_point() -> Callable[[str, bytes], tuple[bytes, str]]:
    """A nested function travels as code, and the task as bytes. So the scheduler needs no
    jouletrace, and a worker that lacks it can say so.
    """

    def enter(wanted: str, task: bytes) -> tuple[bytes, str]:
        import pickle

        try:
            from jouletrace.loaders.importing.cluster import release
            from jouletrace.models.errors import UserError
        except ImportError as error:
            return b"", f"has no jouletrace, or an incomplete one ({error})."
        if release() != wanted:
            return b"", f"has jouletrace {release()}, and this command is {wanted}."
        try:
            return pickle.dumps(pickle.loads(task)()), ""
        except (UserError, OSError) as error:
            return b"", str(error)

    def named(wanted: str, task: bytes, dask_worker: Any = None) -> tuple[bytes, str]:
        from distributed import get_worker

        result, fault = enter(wanted, task)
        worker = dask_worker or get_worker()
        name = "" if worker.name == worker.address else f"{worker.name} at "
        return result, fault and f"Worker {name}{worker.address}: {fault}"

    return named


class Cluster:
    def __init__(self, client: Any, address: str, job: _Job, settings: Settings) -> None:
        self._settings = settings
        self._client, self._address, self._job = client, address, job
        self._threads = 0
        self._counted_s = self._had_workers_s = time.monotonic()

    def check_workers(self) -> None:
        answers = self._client.run(_entry_point(), release(), self._packed(tuple))
        if not answers:
            raise UserError(f"The scheduler at {self._address} has no workers.")
        if faults := sorted(fault for _, fault in answers.values() if fault):
            raise UserError(
                "\n".join(faults) + "\nNothing was imported. Every worker needs this jouletrace, "
                "and the inputs and the store under the same names."
            )

    def run_tasks(self, tasks: Sequence[Callable[[], Result]]) -> Iterator[tuple[int, Result]]:
        """Dask runs a lost worker's tasks again elsewhere, but hands back one result for each."""
        from distributed import KilledWorker

        # Tasks write files, so Dask must never take one's result for another's.
        executor, enter = self._client.get_executor(pure=False), _entry_point()
        futures = (executor.submit(enter, release(), self._packed(task)) for task in tasks)
        try:
            for index, (result, fault) in as_finished(futures, self._room):
                if fault:
                    raise UserError(f"{fault}\n{_RESUME}")
                yield index, pickle.loads(result)
        except KilledWorker as error:
            raise UserError(
                f"One run ended every worker that took it, last {error.last_worker.address}, "
                f"perhaps for lack of memory. {_RESUME}"
            ) from error
        except CancelledError as error:
            raise self._lost() from error

    def _packed(self, task: Callable[[], object]) -> bytes:
        return pickle.dumps(partial(_work, self._job, task))

    def _lost(self) -> UserError:
        return UserError(f"The scheduler at {self._address} was lost. {_RESUME}")

    def _room(self) -> int:
        """How many tasks to have under way. Without workers, Dask would wait for ever."""
        now_s = time.monotonic()
        if self._client.status != "running":
            raise self._lost()
        if not self._threads or now_s - self._counted_s >= _COUNT_WORKERS_EVERY_S:
            try:
                self._threads, self._counted_s = sum(self._client.nthreads().values()), now_s
            except OSError as error:
                raise self._lost() from error
        patience = self._settings.limit("max_retry_s")
        if self._threads:
            self._had_workers_s = now_s
        elif now_s - self._had_workers_s > patience.most:
            gone = patience.refusal(f"The scheduler at {self._address} has no workers left")
            raise UserError(f"{gone} s. {_RESUME}")
        return _TASKS_PER_THREAD * max(self._threads, 1)


@contextmanager
def connect(address: str, store: Store, inputs: Sequence[Location]) -> Iterator[Cluster]:
    """A cluster whose workers can all read these files and write to the store."""
    distributed = from_cluster_extra("distributed", "--scheduler")
    try:
        client = distributed.Client(
            address, timeout=store.settings.max_retry_s, set_as_default=False
        )
    except (OSError, ValueError, TypeError, RuntimeError) as error:
        raise UserError(
            f"No Dask scheduler answers at {address}: {error}. An address is like tcp://HOST:8786."
        ) from error
    with ExitStack() as undo:
        undo.callback(client.close)
        store.create()
        write_durably(token := store.path(f"catalog/{draft_name()}"), b"")
        undo.callback(_withdraw, token)
        sizes = tuple((path, path.stat().st_size) for path in inputs)
        cluster = Cluster(client, address, _Job(store.root, token, sizes), store.settings)
        cluster.check_workers()
        yield cluster


def _withdraw(token: Location) -> None:
    """A failure here must not hide the one that ended the import. `compact` clears drafts."""
    with suppress(UserError, OSError):
        token.unlink()

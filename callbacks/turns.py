"""Bound how much a server does at once: each worker's requests, and all the workers' slow jobs."""

import fcntl
import tempfile
import threading
import time
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from wsgiref.types import StartResponse, WSGIEnvironment

import pyarrow as pa
from flask import Flask
from werkzeug.wsgi import ClosingIterator

from jouletrace.models.errors import Limit, UserError

# Several, so that a long export or fit does not hold up a zoom. Few, since each takes memory.
_SEATS = 4
_RETRY_TURN_S = 0.1
_COMPUTING_PATHS = ("/_dash-update-component", "/figure/", "/menu/")

_this_thread = threading.local()


def _use_seats(seats: threading.Semaphore | None) -> None:
    _this_thread.seats = seats


def _release_memory() -> None:
    """Have Arrow's allocator and the C library's give back what a request has freed."""
    pa.default_memory_pool().release_unused()
    pa.system_memory_pool().release_unused()


def seat_requests(server: Flask) -> None:
    """Let a few requests compute at a time. Scripts, versions and the health check never queue."""
    app, seats = server.wsgi_app, threading.Semaphore(_SEATS)
    # Allocators keep megabytes for each thread that has computed, so few threads do: the last used.
    idle: list[ThreadPoolExecutor] = []
    idle_lock = threading.Lock()

    def compute(environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        with seats:
            with idle_lock:
                thread = idle.pop() if idle else ThreadPoolExecutor(1, "", _use_seats, (seats,))
            try:
                return thread.submit(app, environ, start_response).result()
            finally:
                thread.submit(_release_memory)
                idle.append(thread)

    def export(environ: WSGIEnvironment, start_response: StartResponse) -> Iterator[bytes]:
        """An export goes on computing while it is sent, on the thread that sends it."""
        with seats:
            _use_seats(seats)
            try:
                with closing(
                    ClosingIterator(app(environ, start_response), _release_memory)
                ) as body:
                    yield from body
            finally:
                _use_seats(None)

    def answer(environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        path = environ["PATH_INFO"]
        if "/export/" in path:
            return export(environ, start_response)
        is_computed = any(part in path for part in _COMPUTING_PATHS)
        return (compute if is_computed else app)(environ, start_response)

    server.wsgi_app = answer  # type: ignore[method-assign]


@contextmanager
def standing_aside() -> Iterator[None]:
    """Give up this request's seat, if it has one, while it waits for another request."""
    seats: threading.Semaphore | None = getattr(_this_thread, "seats", None)
    if seats:
        seats.release()
    try:
        yield
    finally:
        if seats:
            seats.acquire()


class Turns:
    """Made before the workers fork. A turn is a lock on one byte of a file that they all inherit,
    so the kernel frees the turn of a worker that dies.
    """

    def __init__(self, limit: Limit, most_wait_s: float) -> None:
        self._most_wait_s = most_wait_s
        self._limit, self._file = limit, tempfile.TemporaryFile()  # noqa: SIM115
        # The kernel's locks are a whole process's, and do not keep its threads apart.
        self._lock = threading.Lock()
        self._held: set[int] = set()

    @contextmanager
    def taken(self, refusal: str) -> Iterator[None]:
        """Wait for a turn, and refuse if none comes free in time."""
        if (turn := self._take()) is None:
            with standing_aside():
                turn = self._wait()
        if turn is None:
            raise UserError(self._limit.refusal(refusal) + ".")
        try:
            yield
        finally:
            with self._lock:
                fcntl.lockf(self._file, fcntl.LOCK_UN, 1, turn)
                self._held.remove(turn)

    def _wait(self) -> int | None:
        until_s = time.monotonic() + self._most_wait_s
        while (turn := self._take()) is None and time.monotonic() < until_s:
            time.sleep(_RETRY_TURN_S)
        return turn

    def _take(self) -> int | None:
        with self._lock:
            for turn in range(self._limit.most):
                with suppress(BlockingIOError, PermissionError):
                    if turn not in self._held:
                        fcntl.lockf(self._file, fcntl.LOCK_EX | fcntl.LOCK_NB, 1, turn)
                        self._held.add(turn)
                        return turn
        return None

"""Bound how many slow jobs a server's workers run at once, so that threads stay free for pages."""

import fcntl
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from jouletrace.models.errors import Limit, UserError


class Turns:
    """Made before the workers fork. A turn is a lock on one byte of a file that they all inherit,
    so the kernel frees the turn of a worker that dies.
    """

    def __init__(self, limit: Limit) -> None:
        self._limit, self._file = limit, tempfile.TemporaryFile()  # noqa: SIM115
        # The kernel's locks are a whole process's, and do not keep its threads apart.
        self._lock = threading.Lock()
        self._held: set[int] = set()

    @contextmanager
    def taken(self, refusal: str) -> Iterator[None]:
        """Refuse at once if none is free: a request that waited would hold a thread too."""
        turn = self._take()
        if turn is None:
            raise UserError(self._limit.refusal(refusal) + ".")
        try:
            yield
        finally:
            with self._lock:
                fcntl.lockf(self._file, fcntl.LOCK_UN, 1, turn)
                self._held.remove(turn)

    def _take(self) -> int | None:
        with self._lock:
            for turn in range(self._limit.most):
                with suppress(BlockingIOError, PermissionError):
                    if turn not in self._held:
                        fcntl.lockf(self._file, fcntl.LOCK_EX | fcntl.LOCK_NB, 1, turn)
                        self._held.add(turn)
                        return turn
        return None

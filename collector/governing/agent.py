"""A policy's loop, in a thread of the process that holds the lock and the journal."""

import os
import select
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from jouletrace.models.errors import UserError


class Agent:
    def __init__(self) -> None:
        # Why the loop ended by itself.
        self.failure: Exception | None = None
        # What makes the policy's results doubtful. Known once it has stopped.
        self.caution: str | None = None
        self.has_ended = threading.Event()
        self._stop = os.eventfd(0)

    def wait(self, limit_s: float | None, *descriptors: int) -> bool:
        """For the loop: sleep until the limit, or something to read. False once it is to stop."""
        limit_s = None if limit_s is None else max(0, limit_s)
        return self._stop not in select.select([self._stop, *descriptors], [], [], limit_s)[0]

    @contextmanager
    def running(self, loop: Callable[["Agent"], None]) -> Iterator["Agent"]:
        thread = threading.Thread(target=self._run, args=[loop], daemon=True)
        try:
            thread.start()
            yield self
        finally:
            os.eventfd_write(self._stop, 1)
            if thread.ident:
                thread.join()
            os.close(self._stop)
        # The machine's faults are the caller's to report. Any other is a bug.
        if self.failure and not isinstance(self.failure, UserError):
            raise self.failure

    def _run(self, loop: Callable[["Agent"], None]) -> None:
        try:
            loop(self)
        except Exception as error:
            self.failure = error
        finally:
            self.has_ended.set()

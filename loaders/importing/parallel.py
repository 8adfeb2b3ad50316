"""Run independent tasks here or in several processes, and hand back results as they finish."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ProcessPoolExecutor, wait
from concurrent.futures.process import BrokenProcessPool
from itertools import islice
from typing import TypeVar

from jouletrace.models.errors import UserError

Result = TypeVar("Result")


def run_tasks(tasks: Sequence[Callable[[], Result]], jobs: int) -> Iterator[tuple[int, Result]]:
    """Each task's position and result. With several jobs, tasks must be picklable."""
    jobs = min(jobs, len(tasks))
    if jobs <= 1:
        yield from ((index, task()) for index, task in enumerate(tasks))
        return
    # Spawned, since DuckDB's and Arrow's threads do not survive a fork.
    pool = ProcessPoolExecutor(jobs, multiprocessing.get_context("spawn"), _follow_parent)
    is_done = False
    try:
        yield from as_finished(map(pool.submit, tasks), lambda: 2 * jobs)
        is_done = True
    except BrokenProcessPool as error:
        raise UserError(
            "A worker process died, perhaps for lack of memory. What was finished is stored; "
            "run the command again, with fewer --jobs, to go on."
        ) from error
    finally:
        pool.shutdown(wait=is_done, cancel_futures=True)


def as_finished(
    futures: Iterator[Future[Result]], room: Callable[[], int]
) -> Iterator[tuple[int, Result]]:
    """Draw on `futures` only while fewer than `room()` run, so that results never pile up."""
    waiting = enumerate(futures)
    running: dict[Future[Result], int] = {}
    while True:
        for index, future in islice(waiting, max(0, room() - len(running))):
            running[future] = index
        if not running:
            return
        # The time limit lets `room` follow a cluster that grows or shrinks.
        for future in wait(running, timeout=1, return_when=FIRST_COMPLETED).done:
            yield running.pop(future), future.result()


def _follow_parent() -> None:
    """End quietly on Ctrl-C, and with a parent that was killed."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    parent = multiprocessing.parent_process()

    def watch() -> None:
        assert parent
        parent.join()
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()

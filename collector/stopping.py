"""Turn the signals that end a process into one exception, so that clean-up always runs."""

import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT)


class Stopped(BaseException):
    def __init__(self, number: int) -> None:
        super().__init__(signal.Signals(number).name)
        self.exit_status = 128 + number


class Signals:
    """Only the first signal raises: an impatient second one must not cut the clean-up short."""

    def __init__(self, is_shielded: bool = False) -> None:
        self.received: int | None = None
        self.is_shielded = is_shielded

    def check(self) -> None:
        """A library may have swallowed the exception, or replaced it with its own."""
        if self.received:
            raise Stopped(self.received)

    def cutting_short(self, wait: Callable[[], object]) -> None:
        """Within shielded work, a wait that a signal ends quietly. Look at `received` after.

        Not a context manager: a signal could land in its own code, outside the `try`.
        """
        with suppress(Stopped):
            try:
                self.is_shielded = False
                self.check()
                wait()
            finally:
                self.is_shielded = True

    def handle(self, number: int, frame: object) -> None:
        if self.received is None:
            self.received = number
            if not self.is_shielded:
                raise Stopped(number)


@contextmanager
def stopping_cleanly(*, is_shielded: bool = False) -> Iterator[Signals]:
    signals = Signals(is_shielded)
    earlier = {number: signal.getsignal(number) for number in _SIGNALS}
    # nohup ignores hang-ups on purpose.
    if earlier[signal.SIGHUP] == signal.SIG_IGN:
        del earlier[signal.SIGHUP]
    report = sys.unraisablehook
    # Inside a callback from C, Python can only print the exception. `check` raises it again.
    sys.unraisablehook = lambda found: None if found.exc_type is Stopped else report(found)
    try:
        for number in earlier:
            signal.signal(number, signals.handle)
        yield signals
        signals.check()
    finally:
        sys.unraisablehook = report
        for number, handler in earlier.items():
            signal.signal(number, handler)

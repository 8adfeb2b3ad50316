"""Record for a time, around a command, or until told to stop."""

import math
import os
import select
import shutil
import signal
import subprocess
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from collector.host import Host
from collector.knobs import current_setting
from collector.recording import Recorder, save_run, spool_folder
from collector.tracing.spool import Spool
from loaders.settings import setting
from loaders.store.store import Store
from models.errors import UserError
from models.labels import count
from models.quality import add_note
from models.runs import Run

_STOP_SIGNALS = {signal.SIGINT, signal.SIGTERM, signal.SIGHUP}
_NOHUP = signal.SIGHUP, signal.SIG_IGN
_CHECK_SPOOL_EVERY_S = 0.5
_STANDARD_ERROR = 2
_GRACE_S = 3


def record_run(
    store: Store,
    interface: str,
    about: Run,
    duration_s: float | None,
    command: Sequence[str],
    say: Callable[[str], None],
) -> str:
    """Returns the run's id. A signal ends the recording early, and the run is kept."""
    if command and not shutil.which(command[0]):
        raise UserError(f"There is no command {command[0]!r}.")
    if left := sum(1 for _ in Spool.abandoned(spool_folder(store))):
        say(f"`jouletrace record --recover` would save {count(left, 'cut-off recording')}.")
    host = Host(Path(setting("host_root") or "/"))
    about = current_setting(host, interface) | about
    with Recorder(store, interface, host, about) as recorder:
        with _signal_pipe() as signals:
            recorder.start()
            say(f"Recording {interface} (Ctrl-C stops)")
            status = _wait(recorder, signals, duration_s or math.inf, command)
        if recorder.failure:
            raise recorder.failure
        run = recorder.finish()
        if status:
            add_note(run, f"the command ended with status {status}", "failed")
        return save_run(store, run)


@contextmanager
def _signal_pipe() -> Iterator[int]:
    """Yields a pipe that gives each signal's number, so that waiting needs no polling."""
    reader, writer = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
    # Under nohup, a hang-up is to be ignored.
    caught = [n for n in (*_STOP_SIGNALS, signal.SIGCHLD) if (n, signal.getsignal(n)) != _NOHUP]
    handlers = {number: signal.signal(number, lambda *_: None) for number in caught}
    earlier_pipe = signal.set_wakeup_fd(writer)
    try:
        yield reader
    finally:
        signal.set_wakeup_fd(earlier_pipe)
        for number, handler in handlers.items():
            signal.signal(number, handler)
        os.close(reader)
        os.close(writer)


def _wait(
    recorder: Recorder, signals: int, duration_s: float, command: Sequence[str]
) -> int | None:
    """The command's exit status, if it ended by itself."""
    deadline_s = time.monotonic() + duration_s
    # Standard output is for the run's row.
    child = subprocess.Popen(command, stdout=_STANDARD_ERROR) if command else None
    try:
        while not recorder.failure and (left_s := deadline_s - time.monotonic()) > 0:
            has_arrived = select.select([signals], [], [], min(left_s, _CHECK_SPOOL_EVERY_S))[0]
            if has_arrived and _STOP_SIGNALS.intersection(os.read(signals, 256)):
                break
            if child and child.poll() is not None:
                return child.returncode
        return None
    finally:
        recorder.stop()
        if child:
            _end(child)


def _end(child: subprocess.Popen[bytes]) -> None:
    child.terminate()
    try:
        child.wait(_GRACE_S)
    except subprocess.TimeoutExpired:
        child.kill()
        child.wait()

"""Record for a time, around a command, or until told to stop."""

import math
import shutil
import subprocess
import time
from collections.abc import Sequence
from contextlib import suppress
from functools import partial

from jouletrace.collector.commands import GRACE_S, has_ended
from jouletrace.collector.host import Host
from jouletrace.collector.knobs import current_setting
from jouletrace.collector.recording import Recorder
from jouletrace.collector.saving import save_run, spool_folder
from jouletrace.collector.stopping import Signals, Stopped, stopping_cleanly
from jouletrace.collector.tracing.spool import Spool
from jouletrace.loaders.progress import Say
from jouletrace.loaders.store.store import Store
from jouletrace.models.errors import UserError
from jouletrace.models.labels import count
from jouletrace.models.quality import add_note
from jouletrace.models.runs import Run

_CHECK_SPOOL_EVERY_S = 0.5
_STANDARD_ERROR = 2


def record_run(
    store: Store,
    interface: str,
    about: Run,
    duration_s: float | None,
    command: Sequence[str],
    say: Say,
) -> str:
    """Returns the run's id. A signal ends the recording early, and the run is kept."""
    if command and not shutil.which(command[0]):
        raise UserError(f"There is no command {command[0]!r}.")
    if left := sum(spool.has_started for spool in Spool.abandoned(spool_folder(store))):
        say(f"`jouletrace record --recover` would save {count(left, 'cut-off recording')}.")
    host = Host.from_settings(store.settings)
    about = current_setting(host, interface) | about
    with Recorder(store, interface, host, about) as recorder:
        with suppress(Stopped), stopping_cleanly(is_shielded=True) as signals:
            recorder.start()
            say(f"Recording {interface} (Ctrl-C stops)")
            status = _wait(recorder, signals, duration_s or math.inf, command)
        if recorder.failure:
            raise recorder.failure
        run = recorder.finish()
        if status:
            add_note(run, f"the command ended with status {status}", "failed")
        return save_run(store, run)


def _wait(
    recorder: Recorder, signals: Signals, duration_s: float, command: Sequence[str]
) -> int | None:
    """The command's exit status, if it ended by itself."""
    deadline_s = time.monotonic() + duration_s
    # Unlike a sweep's commands it keeps the terminal. Standard output is for the run's row.
    child = subprocess.Popen(command, stdout=_STANDARD_ERROR) if command else None
    try:
        while not (recorder.failure or signals.received):
            if (wait_s := min(deadline_s - time.monotonic(), _CHECK_SPOOL_EVERY_S)) <= 0:
                break
            wait = partial(has_ended, child) if child else time.sleep
            signals.cutting_short(partial(wait, wait_s))
            # Ctrl-C reaches the command too, and is then no failure of it.
            if child and child.poll() is not None and not signals.received:
                return child.returncode
        return None
    finally:
        recorder.stop()
        if child and child.poll() is None:
            child.terminate()
            with suppress(subprocess.TimeoutExpired):
                child.wait(GRACE_S)
            child.kill()
            child.wait()

"""Run users' commands with a time limit, and leave nothing of them running."""

import ctypes
import os
import select
import signal
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from jouletrace.loaders.formats.problems import quoted

_KEPT_OUTPUT_BYTES = 4 << 20
GRACE_S = 2
_PR_SET_PDEATHSIG = 1
_prctl = ctypes.CDLL(None).prctl


class CommandError(Exception):
    """It fails one trial, not the sweep."""


def has_ended(child: subprocess.Popen[bytes], limit_s: float) -> bool:
    """Waits without polling. The child stays unreaped, so that its group's id cannot be reused."""
    descriptor = os.pidfd_open(child.pid)
    try:
        waiter = select.poll()
        waiter.register(descriptor, select.POLLIN)
        return bool(waiter.poll(min(limit_s * 1000, 2**31 - 1)))
    finally:
        os.close(descriptor)


@dataclass(frozen=True)
class Process:
    child: subprocess.Popen[bytes]
    # Files, not pipes: reading as it runs would wake the cores being measured.
    streams: tuple[IO[bytes], IO[bytes]]
    program: str

    def wait(self, limit_s: float) -> bool:
        return has_ended(self.child, limit_s)

    def end(self) -> None:
        """Ask its whole group to end, and give it a moment to."""
        _signal_group(self.child.pid, signal.SIGTERM)
        self.wait(GRACE_S)

    def output(self) -> tuple[str, str]:
        """The ends of standard output and standard error."""
        return _tail(self.streams[0]), _tail(self.streams[1])

    @property
    def has_lost_errors(self) -> bool:
        """Whether it printed more on standard error than `output` gives."""
        return os.fstat(self.streams[1].fileno()).st_size > _KEPT_OUTPUT_BYTES

    def check(self, limit_s: float) -> None:
        """Raise unless it has ended well."""
        ended = os.waitid(os.P_PID, self.child.pid, os.WEXITED | os.WNOWAIT | os.WNOHANG)
        if ended is None:
            raise self.error(f"passed its time limit of {limit_s:g} s")
        if ended.si_code != os.CLD_EXITED:
            raise self.error(f"was killed by signal {ended.si_status}")
        if ended.si_status:
            raise self.error(f"exited with status {ended.si_status}")

    def error(self, what: str) -> CommandError:
        stdout, stderr = self.output()
        last_line = (stderr.strip() or stdout.strip()).rpartition("\n")[2]
        return CommandError(
            f"{self.program} {what}" + (last_line and f": {quoted(last_line, 200)}")
        )


def _tail(stream: IO[bytes]) -> str:
    start = max(0, os.fstat(stream.fileno()).st_size - _KEPT_OUTPUT_BYTES)
    return os.pread(stream.fileno(), _KEPT_OUTPUT_BYTES, start).decode("utf-8-sig", "replace")


def program_name(command: Sequence[str]) -> str:
    """Name a command's program for messages, passing over one that only enters a namespace."""
    if list(command[:3]) == ["ip", "netns", "exec"] and command[4:]:
        return command[4]
    return command[2] if command[0] == "nsenter" and command[2:] else command[0]


@contextmanager
def started(
    command: Sequence[str], folder: Path, pipe: int | None = None, *, is_brief: bool = False
) -> Iterator[Process]:
    """On exit, the command and all that it started are ended. A pipe takes its standard output.

    A brief command is left to end by itself if this process is killed. That spares a copy of this
    process's page tables, which is too dear to make again and again during a measurement.
    """
    with tempfile.TemporaryFile() as stdout, tempfile.TemporaryFile() as stderr:
        try:
            child = subprocess.Popen(
                command,
                cwd=folder,
                stdin=subprocess.DEVNULL,
                stdout=stdout if pipe is None else pipe,
                stderr=stderr,
                start_new_session=True,
                preexec_fn=None if is_brief else _end_with_parent,
            )
        except OSError as error:
            raise CommandError(f"cannot run {command[0]}: {error.strerror}") from error
        process = Process(child, (stdout, stderr), program_name(command))
        try:
            yield process
        finally:
            try:
                process.end()
            finally:
                _signal_group(child.pid, signal.SIGKILL)
                child.wait()


def _end_with_parent() -> None:
    """If this process is killed outright, the load must not run on."""
    _prctl(_PR_SET_PDEATHSIG, int(signal.SIGTERM))


def _signal_group(group: int, number: int) -> None:
    with suppress(ProcessLookupError):
        os.killpg(group, number)


def run_to_end(command: Sequence[str], folder: Path, limit_s: float) -> None:
    with started(command, folder) as process:
        process.wait(limit_s)
        process.check(limit_s)

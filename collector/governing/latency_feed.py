"""Latencies in µs, one to a line, as another program measures them."""

import fcntl
import math
import os
import stat
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager, suppress
from pathlib import Path

from jouletrace.collector.commands import CommandError, started
from jouletrace.loaders.formats.problems import Problem, printable, quoted
from jouletrace.models.errors import UserError

# Feeds are read only once an epoch, so that they wake no core. A pipe must hold that much.
_PIPE_BYTES = 1 << 20
_LONGEST_LINE_BYTES = 1000

# Gives the latencies that have arrived since the last call.
Feed = Callable[[], list[float]]


class _Lines:
    """The last line counts only once it is whole."""

    def __init__(self, descriptor: int, name: str) -> None:
        self.descriptor, self._name = descriptor, name
        self._rest, self._number = b"", 0
        if stat.S_ISFIFO(os.fstat(descriptor).st_mode):
            with suppress(PermissionError):
                fcntl.fcntl(descriptor, fcntl.F_SETPIPE_SZ, _PIPE_BYTES)

    def skip(self) -> None:
        for lines in self._batches():
            self._number += len(lines)

    def latencies_us(self) -> list[float]:
        found = []
        for lines in self._batches():
            for line in lines:
                self._number += 1
                if line.strip():
                    found.append(self._parsed(line))
        return found

    def _batches(self) -> Iterator[list[bytes]]:
        with suppress(BlockingIOError):
            while data := os.read(self.descriptor, _PIPE_BYTES):
                *lines, self._rest = (self._rest + data).split(b"\n")
                if len(self._rest) > _LONGEST_LINE_BYTES:
                    raise self._fault(self._number + len(lines) + 1, self._rest)
                yield lines
                # A writer that keeps pace must not keep the epoch from ending.
                if len(data) < _PIPE_BYTES:
                    return

    def _parsed(self, line: bytes) -> float:
        with suppress(ValueError):
            if 0 < (latency_us := float(line)) < math.inf:
                return latency_us
        raise self._fault(self._number, line)

    def _fault(self, number: int, line: bytes) -> UserError:
        cause = f"expected a latency above 0 µs, not {quoted(line.decode(errors='replace'))}."
        return UserError(str(Problem(self._name, number, cause)))


class FileFeed:
    """Follows a file or a named pipe from its end. It may come later, or be emptied or replaced."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._lines = self._open()
        if self._lines:
            self._lines.skip()

    def __call__(self) -> list[float]:
        found = self._lines.latencies_us() if self._lines else []
        if self._has_started_afresh():
            self.close()
            self._lines = self._open()
            found += self._lines.latencies_us() if self._lines else []
        return found

    def close(self) -> None:
        if self._lines:
            os.close(self._lines.descriptor)
            self._lines = None

    def _open(self) -> _Lines | None:
        name = printable(self._path)
        if self._path.is_dir():
            raise UserError(f"Cannot read {name}: it is a folder.")
        try:
            return _Lines(os.open(self._path, os.O_RDONLY | os.O_NONBLOCK), name)
        except FileNotFoundError:
            return None
        except OSError as error:
            raise UserError(f"Cannot read {name}: {error.strerror}.") from error

    def _has_started_afresh(self) -> bool:
        try:
            now = self._path.stat()
        except OSError:
            return False
        if not self._lines or not os.path.samestat(now, os.fstat(self._lines.descriptor)):
            return True
        is_file = stat.S_ISREG(now.st_mode)
        return is_file and now.st_size < os.lseek(self._lines.descriptor, 0, os.SEEK_CUR)


def open_feed(
    file: str | None, command: Sequence[str], folder: Path
) -> AbstractContextManager[Feed]:
    """Follow the file if there is one, else the command. Both are found from `folder`."""
    return closing(FileFeed(folder / file)) if file else command_feed(command, folder)


@contextmanager
def command_feed(command: Sequence[str], folder: Path) -> Iterator[Feed]:
    with ExitStack() as stack:
        reader, writer = os.pipe()
        stack.callback(os.close, reader)
        stack.callback(os.close, writer)
        os.set_blocking(reader, False)
        lines = _Lines(reader, f"the output of {command[0]}")
        try:
            process = stack.enter_context(started(command, folder, writer))
        except CommandError as error:
            raise UserError(f"The latency feed: {error}.") from error

        def read() -> list[float]:
            if process.wait(0):
                raise UserError(f"The latency feed {process.error('has ended')}.")
            return lines.latencies_us()

        yield read

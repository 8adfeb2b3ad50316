"""Any command that prints watts: once each time it is run, or line after line."""

import os
import select
import threading
import time
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing
from pathlib import Path

from jouletrace.collector.commands import CommandError, program_name, started
from jouletrace.collector.meters.meter import Meter, MeterError, Reading
from jouletrace.loaders.formats.power_logs.printed import printed_watts
from jouletrace.loaders.formats.problems import FormatError
from jouletrace.models.errors import UserError

# Management controllers measure about this often.
_EVERY_S = 1.0
ANSWER_LIMIT_S = 10
_NOTICE_STOP_S = 0.5


class CommandMeter(Meter):
    """Runs the command for each reading."""

    def __init__(
        self, name: str, command: Sequence[str], folder: Path, every_s: float | None = None
    ) -> None:
        # Only the program is ever named, since its arguments may hold a password.
        super().__init__(name, program_name(command), every_s or _EVERY_S)
        self._command, self._folder = command, folder

    def read(self, stopping: threading.Event) -> list[float]:
        deadline_s = time.monotonic() + ANSWER_LIMIT_S
        try:
            with started(self._command, self._folder, is_brief=True) as process:
                while not process.wait(_NOTICE_STOP_S):
                    if stopping.is_set():
                        raise MeterError(f"{self.source} had not answered when the run ended.")
                    if time.monotonic() > deadline_s:
                        raise MeterError(
                            f"{self.source} did not end within {ANSWER_LIMIT_S} s. If it prints "
                            "one reading after another, set streams = true."
                        )
                process.check(ANSWER_LIMIT_S)
                return self._watts(process.output()[0])
        except CommandError as error:
            raise MeterError(f"{error}.") from error

    def _watts(self, text: str) -> list[float]:
        try:
            return [printed_watts(text)]
        except FormatError as error:
            raise MeterError(f"{self.source} {error}.") from error


class StreamMeter(CommandMeter):
    """Runs the command throughout, and takes each line as a reading when it arrives."""

    def readings(self, stopping: threading.Event) -> Iterator[Reading | UserError]:
        for found in self._lines(stopping):
            if found:
                yield found

    def check(self) -> None:
        limit_s = ANSWER_LIMIT_S + self.every_s
        deadline_s = time.monotonic() + limit_s
        fault: UserError = MeterError(
            f"{self.source} printed no line in {limit_s:g} s. It must flush each one."
        )
        with closing(self._lines(threading.Event())) as lines:
            for found in lines:
                if isinstance(found, tuple):
                    return
                fault = found or fault
                if time.monotonic() > deadline_s:
                    break
        raise fault

    def _lines(
        self, stopping: threading.Event
    ) -> Generator[Reading | UserError | None, None, None]:
        """Give what each line holds, and None now and then while there is no line."""
        source, sink = os.pipe()
        try:
            with started(self._command, self._folder, sink) as process:
                unfinished = b""
                while not stopping.is_set():
                    if select.select([source], [], [], _NOTICE_STOP_S)[0]:
                        *lines, unfinished = (unfinished + os.read(source, 1 << 16)).split(b"\n")
                        # Of lines that arrive together, only the last has a known time.
                        yield self._reading(lines[-1]) if lines else None
                    elif process.wait(0):
                        raise process.error("ended")
                    else:
                        yield None
        except CommandError as error:
            yield MeterError(f"{error}.")
        finally:
            os.close(source)
            os.close(sink)

    def _reading(self, line: bytes) -> Reading | UserError:
        try:
            return time.monotonic_ns(), self._watts(line.decode(errors="replace"))
        except MeterError as error:
            return error

"""What every meter offers, and the thread that reads one during a recording."""

import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Iterator

import numpy as np

from jouletrace.models.errors import UserError
from jouletrace.models.outside_meters import MOST_SERVER_W, Metered, from_counters, from_watts
from jouletrace.models.trace.series import NS_PER_S

# The time on the monotonic clock in ns, and a value for each of the meter's sensors.
Reading = tuple[int, list[float]]

# The name of the meter that stands for the processor's packages, and gives `energy_j`.
PACKAGE = ""
_STOP_LIMIT_S = 5


class MeterError(UserError):
    """The machine lacks a meter, or it gave no reading."""


class Meter(ABC):
    """Sensors whose sum becomes NAME_energy_j and NAME_power_w."""

    # Whether it reads running totals in joules. Otherwise it reads watts.
    is_counter = False
    # A counter's step that would take more than this is no measurement.
    most_w = MOST_SERVER_W

    def __init__(self, name: str, source: str, every_s: float) -> None:
        """`source` says what is read, in words."""
        self.name, self.source, self.every_s = name, source, every_s

    @abstractmethod
    def read(self, stopping: threading.Event) -> list[float]:
        """Give a value for each sensor, or raise UserError. A slow read ends on `stopping`."""

    def readings(self, stopping: threading.Event) -> Iterator[Reading | UserError]:
        """Give a reading, or the reason for none, every `every_s` until told to stop."""
        # Whole periods of the clock, so that the meters and the recorder wake a core together.
        while True:
            yield self.timed_reading(stopping)
            if stopping.wait(self.every_s - time.monotonic() % self.every_s):
                return

    def timed_reading(self, stopping: threading.Event) -> Reading | UserError:
        began_ns = time.monotonic_ns()
        try:
            values = self.read(stopping)
        except UserError as error:
            return error
        return (began_ns + time.monotonic_ns()) // 2, values

    def check(self) -> None:
        """Raise UserError unless it gives a reading now."""
        self.read(threading.Event())


class MeterReader:
    """One meter's readings over one recording."""

    def __init__(self, meter: Meter) -> None:
        self.meter = meter
        self._found: list[Reading | UserError] = []
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._read_until_stopped, daemon=True)

    def start(self) -> None:
        self._read_counter()
        self._thread.start()

    def stop(self) -> None:
        self._stopping.set()

    def join(self) -> None:
        # A driver can hold a read of sysfs for good.
        self._thread.join(_STOP_LIMIT_S)
        if not self._thread.is_alive():
            self._read_counter()

    def over(self, start_ns: int, end_ns: int) -> Metered:
        readings = [found for found in self._found if isinstance(found, tuple)]
        errors = [str(found).rstrip(".") for found in self._found if isinstance(found, UserError)]
        if not readings:
            return Metered(None, 0, errors[0] if errors else "it gave no reading during the run")
        t_s = np.array([t_ns - start_ns for t_ns, _ in readings]) / NS_PER_S
        values = np.array([own for _, own in readings])
        time_s, every_s = (end_ns - start_ns) / NS_PER_S, self.meter.every_s
        if self.meter.is_counter:
            metered = from_counters(t_s, values, time_s, every_s, self.meter.most_w)
        else:
            metered = from_watts(t_s, values.sum(axis=1), time_s, every_s)
        if errors and metered.energy_j is None:
            return Metered(None, metered.readings, f"{metered.note} ({errors[0]})")
        return metered

    def _read_counter(self) -> None:
        """A counter that is read just outside both ends of the run gives its energy exactly."""
        if self.meter.is_counter:
            self._found.append(self.meter.timed_reading(self._stopping))

    def _read_until_stopped(self) -> None:
        for found in self.meter.readings(self._stopping):
            self._found.append(found)

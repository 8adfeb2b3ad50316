"""The power and energy sensors of hwmon, which is where Arm servers and some of AMD's have them."""

import re
import threading
from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase

from jouletrace.collector.host import Host
from jouletrace.collector.meters.meter import Meter, MeterError

HWMON_FOLDER = "/sys/class/hwmon"
# The sensors that add up to the processors' sockets, by driver. The first one found counts.
PACKAGE_SENSORS = (
    # Its Ecore sensors are parts of these.
    "amd_energy/Esocket*",
    "amd_hsmp_hwmon/power1",
    # Ampere's: "CPU power" and "IO power".
    "apm_xgene/* power",
    # NVIDIA Grace. Its other meters are parts of this one, or take in the GPU.
    "power_meter/Grace Power Socket *",
)
_EVERY_S = 0.1
_PER_MICRO = 1e-6


@dataclass(frozen=True)
class Sensor:
    # CHIP/LABEL, or for want of a label CHIP/power1.
    title: str
    path: str
    is_counter: bool
    # The time over which firmware averages the power, if it says.
    average_s: float


def sensors(host: Host) -> list[Sensor]:
    found = []
    for device in host.glob(HWMON_FOLDER, "hwmon*"):
        # acpi_power_meter long kept its files on the parent device.
        folder = device if host.exists(f"{device}/name") else f"{device}/device"
        chip = host.read_optional(f"{folder}/name")
        files: dict[str, str] = {}
        for path in host.glob(folder, "*_average") + host.glob(folder, "*_input"):
            if channel := re.fullmatch(r"((?:power|energy)\d+)_\w+", path.rpartition("/")[2]):
                files.setdefault(channel[1], path)
        for name, path in files.items():
            label, firmware_label, average_ms = (
                host.read_optional(f"{folder}/{name}_{leaf}")
                for leaf in ("label", "oem_info", "average_interval")
            )
            average_s = int(average_ms) / 1e3 if average_ms and average_ms.isdigit() else 0
            title = f"{chip}/{label or firmware_label or name}"
            found.append(Sensor(title, path, name.startswith("energy"), average_s))
    return found


def matching(found: Sequence[Sensor], pattern: str) -> list[Sensor]:
    return [each for each in found if each.title == pattern or fnmatchcase(each.title, pattern)]


class Hwmon(Meter):
    def __init__(self, name: str, host: Host, pattern: str, every_s: float | None = None) -> None:
        """Sum the sensors whose titles fit the pattern. Raises MeterError if there are none."""
        found = sensors(host)
        self._host, self._sensors = host, matching(found, pattern)
        if not self._sensors:
            titles = ", ".join(map(repr, dict.fromkeys(each.title for each in found)))
            known = f"It has {titles}" if found else "It has none for power or energy"
            raise MeterError(f"hwmon has no sensor {pattern!r}. {known}.")
        if len({each.is_counter for each in self._sensors}) > 1:
            raise MeterError(
                f"{pattern!r} takes in both power and energy sensors. Choose one kind."
            )
        self.is_counter = self._sensors[0].is_counter
        # Reading an average more often than it is taken would only repeat it.
        every_s = max(every_s or _EVERY_S, *(each.average_s for each in self._sensors))
        super().__init__(name, f"hwmon's {pattern}", every_s)

    def read(self, stopping: threading.Event) -> list[float]:
        values = []
        for sensor in self._sensors:
            text = self._host.read(sensor.path)
            if not text.isdigit():
                raise MeterError(f"{sensor.path} reads {text!r}.")
            values.append(int(text) * _PER_MICRO)
        if not self.is_counter and not any(values):
            raise MeterError(f"{self.source} reads 0 W.")
        return values

"""RAPL, on Intel and AMD: as perf events for BPF to read, or through powercap."""

import re
import threading
from contextlib import suppress
from dataclasses import dataclass

from jouletrace.collector.host import CPU_FOLDER, POWERCAP_FOLDER, Host, cpu_list
from jouletrace.collector.meters.meter import Meter, MeterError
from jouletrace.collector.tracing.perf import PerfEvent
from jouletrace.models.errors import UserError
from jouletrace.models.outside_meters import MOST_PACKAGE_W

_PMU = "/sys/bus/event_source/devices/power"
# By the meter's name, that of its zones. Neither is part of a package's energy. Only the first
# socket's platform zone is valid; the others are named psys-1 and so on.
_OTHER_ZONES = {"dram": "dram", "platform": "psys"}
_EVERY_S = 0.1
# In place of a range of 0, so that a step back shows as a leap, as it does with a true range.
_UNKNOWN_RANGE_UJ = 2**48


@dataclass(frozen=True)
class EnergyEvents:
    event: PerfEvent
    joules_per_count: float
    # The core on which each package's event must be opened.
    cpu_of_package: dict[int, int]
    package_of_cpu: dict[int, int]


def package_of_cpu(host: Host, cpus: list[int]) -> dict[int, int]:
    paths = {cpu: f"{CPU_FOLDER}/cpu{cpu}/topology/physical_package_id" for cpu in cpus}
    return {cpu: max(0, int(host.read_optional(path) or 0)) for cpu, path in paths.items()}


def energy_events(host: Host, cpus: list[int]) -> EnergyEvents | None:
    names = ("type", "cpumask", "events/energy-pkg", "events/energy-pkg.scale")
    source, mask, event, scale = (host.read_optional(f"{_PMU}/{name}") for name in names)
    if not (source and mask and event and scale):
        return None
    packages = package_of_cpu(host, cpus)
    leaders = {packages.get(cpu, -1): cpu for cpu in cpu_list(mask)}
    # A package of several dies has an event for each. powercap's zones cover those.
    if len(leaders) != len(cpu_list(mask)) or leaders.keys() != set(packages.values()):
        return None
    perf_event = PerfEvent(int(source), int(event.removeprefix("event="), 0))
    return EnergyEvents(perf_event, float(scale), leaders, packages)


class _Zone:
    """A running total that never wraps, if it is read more often than the counter does.

    A step back cannot be told from a wrap here. `CounterCheck` tells them apart by their watts.
    """

    def __init__(self, host: Host, folder: str) -> None:
        self._host, self._path = host, f"{folder}/energy_uj"
        self._range_uj = self._number(f"{folder}/max_energy_range_uj") or _UNKNOWN_RANGE_UJ
        self._last_uj, self._total_uj = self._number(self._path), 0

    def total_uj(self) -> int:
        now_uj = self._number(self._path)
        self._total_uj += (now_uj - self._last_uj) % self._range_uj
        self._last_uj = now_uj
        return self._total_uj

    def _number(self, path: str) -> int:
        if not (text := self._host.read(path)).isdigit():
            raise MeterError(f"{path} reads {text!r}.")
        return int(text)


def _zone_names(host: Host) -> dict[str, str]:
    """By folder. AMD's zones have Intel's names, and the MMIO zones would count packages twice."""
    folders = host.glob(POWERCAP_FOLDER, "intel-rapl:*")
    return {folder: host.read_optional(f"{folder}/name") or "" for folder in folders}


def has_package_zone(host: Host) -> bool:
    """Tell whether there is RAPL. Anyone may ask, though only root may read it."""
    return any(name.startswith("package-") for name in _zone_names(host).values())


class Powercap:
    """The packages' counters, for a kernel that does not let BPF read them."""

    JOULES_PER_COUNT = 1e-6

    def __init__(self, host: Host) -> None:
        """Raises UserError with the reason, telling an absent counter from a forbidden one."""
        self._zones: dict[int, list[_Zone]] = {}
        for folder, name in _zone_names(host).items():
            if named := re.fullmatch(r"package-(\d+)(-die-\d+)?", name):
                self._zones.setdefault(int(named[1]), []).append(_Zone(host, folder))
        if not self._zones:
            raise UserError(f"{POWERCAP_FOLDER} has no RAPL package zone")
        # AMD has one counter a package, which Linux 6.10 and 6.11 show once for each die.
        if any(zones[1:] for zones in self._zones.values()) and is_amd(host):
            self._zones = {package: zones[:1] for package, zones in self._zones.items()}

    def totals_uj(self) -> dict[int, int]:
        """A package that cannot be read this time is left out; its next reading makes up for it."""
        totals_uj = {}
        for package, zones in self._zones.items():
            with suppress(UserError):
                totals_uj[package] = sum(zone.total_uj() for zone in zones)
        return totals_uj


def is_amd(host: Host) -> bool:
    return bool(re.search("AuthenticAMD|HygonGenuine", host.read_optional("/proc/cpuinfo") or ""))


class _Zones(Meter):
    is_counter = True

    def __init__(self, name: str, host: Host, folders: list[str]) -> None:
        super().__init__(name, f"RAPL's {_OTHER_ZONES[name]} zone", _EVERY_S)
        self._host, self._folders = host, folders
        self._zones: list[_Zone] = []
        if name == "dram":
            self.most_w = MOST_PACKAGE_W

    def read(self, stopping: threading.Event) -> list[float]:
        self._zones = self._zones or [_Zone(self._host, folder) for folder in self._folders]
        return [zone.total_uj() * Powercap.JOULES_PER_COUNT for zone in self._zones]


def rapl_meters(host: Host) -> list[Meter]:
    """List the meters of the memory and of the whole platform, where RAPL has such zones."""
    names = _zone_names(host)
    return [
        _Zones(name, host, folders)
        for name, zone in _OTHER_ZONES.items()
        if (folders := [folder for folder in names if names[folder] == zone])
    ]

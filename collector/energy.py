"""RAPL, on Intel and AMD: as perf events for BPF to read, or through powercap."""

import re
from dataclasses import dataclass

from jouletrace.collector.host import CPU_FOLDER, POWERCAP_FOLDER, Host, HostError, cpu_list
from jouletrace.collector.tracing.perf import PerfEvent
from jouletrace.models.errors import UserError

_PMU = "/sys/bus/event_source/devices/power"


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


@dataclass
class _Zone:
    package: int
    path: str
    range_uj: int
    last_uj: int


class Powercap:
    """Running totals per package that never wrap, if read more often than the counters do."""

    JOULES_PER_COUNT = 1e-6

    def __init__(self, host: Host) -> None:
        """Raises UserError with the reason, telling an absent counter from a forbidden one."""
        self._host = host
        self._zones = []
        # AMD's zones have Intel's names. psys and the MMIO zones would count packages twice.
        for folder in host.glob(POWERCAP_FOLDER, "intel-rapl:*"):
            if named := re.fullmatch(r"package-(\d+)(-die-\d+)?", host.read(f"{folder}/name")):
                path, range_uj = f"{folder}/energy_uj", host.read(f"{folder}/max_energy_range_uj")
                self._zones.append(_Zone(int(named[1]), path, int(range_uj), int(host.read(path))))
        if not self._zones:
            raise UserError(f"{POWERCAP_FOLDER} has no RAPL package zone")
        self._totals_uj = dict.fromkeys((zone.package for zone in self._zones), 0)

    def totals_uj(self) -> dict[int, int]:
        """A package that cannot be read this time is left out; its next reading makes up for it."""
        unread = set()
        for zone in self._zones:
            try:
                now_uj = int(self._host.read(zone.path))
            except (HostError, ValueError):
                unread.add(zone.package)
                continue
            self._totals_uj[zone.package] += (now_uj - zone.last_uj) % zone.range_uj
            zone.last_uj = now_uj
        return {package: uj for package, uj in self._totals_uj.items() if package not in unread}

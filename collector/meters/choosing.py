"""Which meters a recording reads: those that the machine has, and those that a sweep file names."""

from pathlib import Path
from typing import Self

from pydantic import Field, model_validator

from jouletrace.collector.host import Host
from jouletrace.collector.meters import hwmon
from jouletrace.collector.meters.command import CommandMeter, StreamMeter
from jouletrace.collector.meters.meter import PACKAGE, Meter
from jouletrace.collector.meters.rapl import rapl_meters
from jouletrace.collector.spec_types import Command, Name, Table


class MeterSpec(Table):
    """A sweep file's [meters.NAME]."""

    command: Command = Field(default_factory=list)
    streams: bool = False
    hwmon: Name | None = None
    every_s: float | None = Field(default=None, ge=0.01, le=3600)

    @model_validator(mode="after")
    def _has_one_source(self) -> Self:
        if bool(self.command) == bool(self.hwmon):
            raise ValueError("give a command or an hwmon sensor, and not both.")
        if self.streams and not self.command:
            raise ValueError("streams is for a command.")
        return self

    def meter(self, name: str, host: Host, folder: Path) -> Meter:
        if self.hwmon:
            return hwmon.Hwmon(name, host, self.hwmon, self.every_s)
        kind = StreamMeter if self.streams else CommandMeter
        return kind(name, self.command, folder, self.every_s)


def package_meter(host: Host) -> Meter | None:
    """Find the sockets' sensors in hwmon, for a machine without RAPL."""
    found = hwmon.sensors(host)
    pattern = next((each for each in hwmon.PACKAGE_SENSORS if hwmon.matching(found, each)), None)
    return hwmon.Hwmon(PACKAGE, host, pattern) if pattern else None


def own_meters(host: Host, has_rapl: bool) -> list[Meter]:
    """List the meters that are read without being asked for."""
    package = None if has_rapl else package_meter(host)
    return [*([package] if package else []), *rapl_meters(host)]

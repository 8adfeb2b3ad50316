"""What `doctor` says of this machine's meters."""

from collections.abc import Iterator

from jouletrace.collector.distribution import AS_ROOT, Distribution
from jouletrace.collector.host import Host, HostError
from jouletrace.collector.meters import hwmon
from jouletrace.collector.meters.choosing import own_meters
from jouletrace.collector.meters.meter import PACKAGE
from jouletrace.collector.meters.rapl import Powercap
from jouletrace.models.errors import UserError

# The name, whether it is fine, the detail, and the command that would help.
MeterFinding = tuple[str, bool, str, str]

_AS_ROOT = f"{AS_ROOT} doctor"
_DECLARE = "name it under [meters] in the sweep file"
_MOST_TITLES = 6


def meter_findings(host: Host, is_in_kernel: bool, is_virtual: bool) -> Iterator[MeterFinding]:
    """`is_in_kernel` says whether BPF can read RAPL."""
    rapl = _rapl(host, is_in_kernel, is_virtual)
    meters = own_meters(host, has_rapl=rapl[1])
    if all(meter.name != PACKAGE for meter in meters):
        yield rapl
    for meter in meters:
        name = f"{meter.name} energy".strip()
        try:
            meter.check()
            yield name, True, meter.source, ""
        except UserError as error:
            yield name, False, str(error), _AS_ROOT if _is_forbidden(error) else ""
    if titles := list(dict.fromkeys(sensor.title for sensor in hwmon.sensors(host))):
        more = f" and {len(titles) - _MOST_TITLES} more" if titles[_MOST_TITLES:] else ""
        yield (
            "hwmon",
            True,
            f"{', '.join(titles[:_MOST_TITLES])}{more}: to read one, {_DECLARE}",
            "",
        )
    if host.exists("/dev/ipmi0"):
        yield "wall power", True, f"`ipmitool dcmi power reading` may give it: {_DECLARE}", ""


def _rapl(host: Host, is_in_kernel: bool, is_virtual: bool) -> MeterFinding:
    if is_in_kernel:
        return "energy", True, "RAPL through perf, which wakes no core", ""
    try:
        Powercap(host)
    except UserError as error:
        if _is_forbidden(error):
            return "energy", False, str(error), _AS_ROOT
        if _is_arm(host):
            fix = "modprobe xgene-hwmon (Ampere) or acpi_power_meter (Grace)"
            detail = "Arm has no RAPL, and hwmon has no sensor of the sockets"
        else:
            fix, detail = Distribution(host).load_module("intel_rapl_msr"), str(error).rstrip(".")
        detail += ". A sweep can read any command that prints watts"
        return "energy", False, detail, "" if is_virtual else fix
    detail = "RAPL through powercap, which wakes a core of each package every millisecond"
    return "energy", True, detail, "modprobe rapl, on Linux 6.7 or later"


def _is_forbidden(error: UserError) -> bool:
    return isinstance(error, HostError) and error.is_forbidden


def _is_arm(host: Host) -> bool:
    return "CPU implementer" in (host.read_optional("/proc/cpuinfo") or "")

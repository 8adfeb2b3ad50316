"""What `jouletrace doctor` reports."""

from dataclasses import dataclass

from jouletrace.collector.host import Host


@dataclass(frozen=True)
class Finding:
    """One line of `jouletrace doctor`."""

    # measure, set or disturb.
    topic: str
    name: str
    is_fine: bool
    detail: str
    # The command that closes the gap, if one does.
    fix: str = ""


def is_virtual(host: Host) -> bool:
    """No module or BIOS setting brings a knob or a counter that the hypervisor withholds."""
    return " hypervisor" in (host.read_optional("/proc/cpuinfo") or "")

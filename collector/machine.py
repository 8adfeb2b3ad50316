"""Describe the machine that a run is recorded on."""

import platform
import re
from importlib.metadata import version
from typing import Any

from jouletrace.collector.host import CPU_FOLDER, Host
from jouletrace.collector.interface import Interface
from jouletrace.collector.meters.rapl import package_of_cpu
from jouletrace.models.metrics import SLEEP_STATES


def idle_states(host: Host) -> list[str]:
    """Their names, by index. With no cpuidle driver the kernel logs polling as 0, halting as 1."""
    paths = host.glob(f"{CPU_FOLDER}/cpu0/cpuidle", "state*/name")
    return [host.read(path) for path in paths] or ["POLL", "C1"]


def sleep_column(state_name: str) -> str:
    """States with no column of their own count under the next shallower: C10 under C7."""
    name = state_name.lower()
    if name == "poll":
        return "c0_entries"
    depth = re.match(r"c(\d+)(e?)", name)
    wanted = (int(depth[1]), depth[2]) if depth else (1, "")
    shallower = [s for s in SLEEP_STATES if (int(s[1]), s[2:]) <= wanted]
    return f"{shallower[-1]}_entries"


def describe(host: Host, interface: Interface, cpus: list[int]) -> dict[str, Any]:
    real = Host()
    model = re.search(r"^model name\s*: (.*)", real.read_optional("/proc/cpuinfo") or "", re.M)
    return {
        "jouletrace": version("jouletrace"),
        "hostname": platform.node(),
        "kernel": platform.release(),
        "processor": model[1] if model else platform.machine(),
        "package_of_cpu": package_of_cpu(host, cpus),
        "idle_states": idle_states(host),
        "cpufreq_driver": host.read_optional(f"{CPU_FOLDER}/cpu0/cpufreq/scaling_driver"),
        "interface": interface.name,
        "driver": real.driver_of(interface.name),
        "queue_of_irq": interface.interrupts(real),
        "is_stand_in": host.is_stand_in,
    }


def one_line(machine: dict[str, Any]) -> str:
    driver = f" ({machine['driver']})" if machine["driver"] else ""
    parts = machine["hostname"], machine["processor"], f"Linux {machine['kernel']}"
    return ", ".join([*parts, machine["interface"] + driver])

"""Describe the machine that a run is recorded on."""

import platform
import re
from importlib.metadata import version
from typing import Any

from jouletrace.collector.host import CPU_FOLDER, Host
from jouletrace.collector.interface import Interface
from jouletrace.collector.knobs import all_knobs, read_setting
from jouletrace.collector.knobs.frequency import Frequency
from jouletrace.collector.knobs.port import Port
from jouletrace.collector.meters.rapl import package_of_cpu
from jouletrace.models.labels import listed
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


def processor_name(host: Host) -> str:
    model = re.search(r"^model name\s*: (.*)", host.read_optional("/proc/cpuinfo") or "", re.M)
    return model[1] if model else platform.machine()


def driver_names(host: Host, interface: str) -> str | None:
    """Name the drivers of an interface's ports. Virtual devices have none."""
    drivers = {host.driver_of(port) for port in host.ports_of(interface)}
    return ", ".join(sorted(filter(None, drivers))) or None


def describe(host: Host, interface: Interface, cpus: list[int]) -> dict[str, Any]:
    real = Host()
    frequency = Frequency(host)
    knobs = {knob.name: knob for knob in all_knobs(host, interface.name)}
    return {
        "jouletrace": version("jouletrace"),
        "hostname": platform.node(),
        "kernel": platform.release(),
        "processor": processor_name(real),
        "package_of_cpu": package_of_cpu(host, cpus),
        "idle_states": idle_states(host),
        "cpufreq_driver": frequency.driver if frequency.policies() else None,
        "interface": interface.name,
        "driver": driver_names(real, interface.name),
        "ports": {port.name: Port(real, port.name).coalescing() for port in interface.ports},
        "rx_queues": interface.rx_queues(real),
        "knobs": read_setting(knobs, knobs),
        "queue_of_irq": interface.interrupts(real),
        "is_stand_in": host.is_stand_in,
    }


def counter_lag_s(machine: dict[str, Any]) -> float:
    """Give how stale the interface's counters may be: bnxt and tg3 copy them out periodically."""
    return float(
        max((nic or {}).get("stats-block-usecs", 0) for nic in machine["ports"].values()) / 1e6
    )


def cautions(host: Host, interface: Interface, machine: dict[str, Any]) -> list[str]:
    """List what a reader of any run on this machine should know."""
    found = []
    if interface.lower:
        found.append(f"traced on {listed(list(machine['ports']))}, under {interface.name}")
    if lag_s := counter_lag_s(machine):
        found.append(
            f"packets are not checked against the NIC's counters, which lag by {lag_s:g} s"
        )
    driver = (machine["cpufreq_driver"] or "").replace("_", "-")
    has_hwp = host.exists(f"{CPU_FOLDER}/intel_pstate/hwp_dynamic_boost")
    if driver == "amd-pstate-epp" or (driver == "intel-pstate" and has_hwp):
        found.append("no frequency track: the processor picks its own, and reports no changes")
    return found


def one_line(machine: dict[str, Any]) -> str:
    driver = f" ({machine['driver']})" if machine["driver"] else ""
    parts = machine["hostname"], machine["processor"], f"Linux {machine['kernel']}"
    return ", ".join([*parts, machine["interface"] + driver])

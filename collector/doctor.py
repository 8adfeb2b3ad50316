"""What this machine can measure and set, and what would disturb a sweep. Changes nothing."""

import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

from jouletrace.collector.distribution import AS_ROOT, Distribution
from jouletrace.collector.host import CPU_FOLDER, NET_FOLDER, Host
from jouletrace.collector.interface import Interface
from jouletrace.collector.knobs import all_knobs
from jouletrace.collector.knobs.delay import Delay
from jouletrace.collector.knobs.frequency import Frequency
from jouletrace.collector.knobs.journal import StateFolder
from jouletrace.collector.knobs.knob import Knob
from jouletrace.collector.knobs.power_cap import PowerCap
from jouletrace.collector.knobs.sleep import SleepLimit
from jouletrace.collector.knobs.turbo import Turbo
from jouletrace.collector.machine import idle_states
from jouletrace.collector.meters.findings import meter_findings
from jouletrace.collector.meters.rapl import energy_events
from jouletrace.collector.tracing import perf
from jouletrace.collector.tracing.libbpf import library
from jouletrace.collector.tracing.program import compiled_program
from jouletrace.collector.tracing.tracer import Tracer
from jouletrace.loaders.progress import Say
from jouletrace.models.errors import UserError

# By process name, which the kernel cuts to 15 characters: its service, and what it does.
_DAEMONS = {
    "irqbalance": ("irqbalance", "moves interrupts between cores"),
    "tuned": ("tuned", "sets governors and sleep limits"),
    "thermald": ("thermald", "sets power caps and frequency limits"),
    "power-profiles-": ("power-profiles-daemon", "sets governors and energy preferences"),
    "auto-cpufreq": ("auto-cpufreq", "sets governors and turbo"),
}
# The kernel arguments that remove a knob.
_REMOVED_BY = {
    Frequency.name: ("cpufreq.off=1", "intel_pstate=disable"),
    SleepLimit.name: ("cpuidle.off=1", "idle=poll", "idle=halt"),
}
_BUSY_LOAD_PER_CPU = 0.25
_AS_ROOT = f"{AS_ROOT} doctor"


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


def examine(host: Host, interface: str | None) -> list[Finding]:
    if interface:
        Delay(host, interface).require_interface()
    return [
        *measuring_findings(host, interface),
        *_setting(host, interface),
        *disturbances(host),
        *_leftovers(host),
    ]


def warn_of_disturbances(host: Host, say: Say) -> None:
    if names := [found.name for found in disturbances(host) if not found.is_fine]:
        say(f"warning: these may disturb the results: {', '.join(names)}. See `jouletrace doctor`.")


def _setting(host: Host, interface: str | None) -> Iterator[Finding]:
    if os.geteuid() and not host.is_stand_in:
        yield Finding("set", "permission", False, "only root can set knobs", f"{AS_ROOT} …")
    names = [path.split("/")[-2] for path in host.glob(NET_FOLDER, "*/ifindex")]
    for name in [interface] if interface else [name for name in names if name != "lo"]:
        yield _knob(Delay(host, name), f"itr_us of {name}")
    frequency = Frequency(host)
    if frequency.takes_only_hints:
        detail = f"{frequency.describe()}, which takes them only as hints"
        fix = f"echo passive > {CPU_FOLDER}/amd_pstate/status"
        yield Finding("set", frequency.name, False, detail, fix)
    else:
        yield _knob(frequency, frequency.name)
    yield from (_knob(knob, knob.name) for knob in (PowerCap(host), SleepLimit(host)))
    # Few machines have all of the rest, so one that is absent is no gap.
    for knob in all_knobs(host, interface or ""):
        is_listed = isinstance(knob, Delay | Frequency | PowerCap | SleepLimit)
        if not is_listed and (interface or knob.is_machine_wide):
            with suppress(UserError):
                yield Finding("set", knob.name, True, knob.describe())


def _knob(knob: Knob, name: str) -> Finding:
    try:
        return Finding("set", name, True, knob.describe())
    except UserError as error:
        return Finding("set", name, False, str(error), _fix(knob))


def _fix(knob: Knob) -> str:
    """Say what may bring a knob that is absent, if anything."""
    host, distribution = knob.host, Distribution(knob.host)
    for argument in (host.read_optional("/proc/cmdline") or "").split():
        if argument in _REMOVED_BY.get(knob.name, ()):
            return distribution.boot_without(argument)
    cpuinfo = host.read_optional("/proc/cpuinfo") or ""
    is_arm = "CPU implementer" in cpuinfo
    if is_virtual(host) or isinstance(knob, Delay):
        return ""
    if isinstance(knob, Frequency):
        module = "cppc_cpufreq" if is_arm else "acpi-cpufreq"
        return f"modprobe {module}, or let the OS control P-states in the BIOS"
    if isinstance(knob, PowerCap):
        has_none = is_arm or "AuthenticAMD" in cpuinfo
        return "" if has_none else distribution.load_module("intel_rapl_msr")
    return "enable C-states in the BIOS"


def disturbances(host: Host) -> Iterator[Finding]:
    running = {host.read_optional(path) for path in host.glob("/proc", "[0-9]*/comm")}
    found = [_DAEMONS[name] for name in _DAEMONS if name in running]
    for service, habit in found:
        yield Finding("disturb", service, False, f"it {habit}", f"systemctl stop {service}")
    if not found:
        services = ", ".join(service for service, _ in _DAEMONS.values())
        yield Finding("disturb", "daemons", True, f"none is running of {services}")
    if (turbo := Turbo(host)).paths():
        detail = "the frequency follows the heat and the number of busy cores"
        (off,) = turbo.writes("off", {})
        yield _switch("turbo", turbo.is_on(), detail, f"echo {off.value} > {off.path}")
    if active := host.read_optional(f"{CPU_FOLDER}/smt/active"):
        detail = "two threads share each core's time and energy"
        yield _switch("SMT", active == "1", detail, f"echo off > {CPU_FOLDER}/smt/control")
    for name in ("busy_poll", "busy_read"):
        if (value := host.read_optional(f"/proc/sys/net/core/{name}")) not in (None, "0"):
            detail = f"sockets poll the NIC for {value} µs, around the interrupt delay"
            yield Finding("disturb", name, False, detail, f"sysctl net.core.{name}=0")
    if averages := host.read_optional("/proc/loadavg"):
        load, cpus = float(averages.split()[0]), len(host.online_cpus())
        is_quiet = load <= _BUSY_LOAD_PER_CPU * cpus
        detail = f"the load average is {load:g} on {cpus} CPUs"
        fix = "" if is_quiet else "stop what `top` shows"
        yield Finding("disturb", "other work", is_quiet, detail, fix)


def _switch(name: str, is_on: bool, harm: str, fix: str) -> Finding:
    if is_on:
        return Finding("disturb", name, False, f"on: {harm}", fix)
    return Finding("disturb", name, True, "off")


def _leftovers(host: Host) -> Iterator[Finding]:
    folder = StateFolder(host)
    if holder := folder.holder():
        yield Finding(
            "disturb", "sweep", False, f"process {holder} is running one", f"kill {holder}"
        )
    elif folder.journal.path.exists():
        detail = "one was killed, and left knobs changed"
        yield Finding("disturb", "sweep", False, detail, "jouletrace restore")
    if folder.before_tuning.path.exists():
        detail = "`apply` or `tune --apply` left one in force"
        yield Finding("disturb", "tuned setting", False, detail, "jouletrace restore")


def _tracing(host: Host, cpus: list[int]) -> tuple[Finding, bool]:
    """Try to load the BPF program, and say too whether it can read the energy."""
    fix = "boot a kernel of 5.10 or later, built with CONFIG_DEBUG_INFO_BTF"
    try:
        if not Host().exists("/sys/kernel/btf/vmlinux"):
            raise UserError("the kernel has no BTF")
        fix = Distribution(host).install("libbpf1")
        library()
        fix = Distribution(host).install("clang")
        compiled_program()
        fix = _AS_ROOT if os.geteuid() else ""
        # It is loaded, which has the kernel check it, but never attached.
        tracer = Tracer(Interface("", 0, 0), cpus, ring_mb=1)
    except UserError as error:
        return Finding("measure", "traces", False, str(error), fix), False
    try:
        events = energy_events(host, cpus)
        reads_energy = bool(events and tracer.read_energy(events))
    finally:
        tracer.close()
    return Finding("measure", "traces", True, "the BPF program loads"), reads_energy


def _counter(name: str, event: perf.PerfEvent | None, cpus: list[int]) -> Finding:
    try:
        for cpu in cpus:
            os.close(perf.open_on(cpu, event))
    except OSError as error:
        fix = _AS_ROOT if isinstance(error, PermissionError) else ""
        return Finding("measure", name, False, perf.reason(error), fix)
    return Finding("measure", name, True, "a hardware counter on every core")


def _interrupts(name: str) -> Finding:
    irqs = Interface.find(name).interrupts(Host())
    detail = f"IRQ {', '.join(map(str, irqs))}" if irqs else "none, so its polls make the timeline"
    return Finding("measure", f"interrupts of {name}", True, detail)


def measuring_findings(host: Host, interface: str | None) -> list[Finding]:
    cpus = Host().online_cpus()
    tracing, reads_energy = _tracing(host, cpus)
    meters = meter_findings(host, reads_energy, is_virtual(host))
    return [
        tracing,
        *([_interrupts(interface)] if interface else []),
        *(Finding("measure", *each) for each in meters),
        *(_counter(name, event, cpus) for name, event in perf.hardware_counters(host).items()),
        Finding("measure", "sleep states", tracing.is_fine, ", ".join(idle_states(host))),
    ]

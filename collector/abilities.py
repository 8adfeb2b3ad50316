"""What this machine can measure, found by trying."""

import os

from jouletrace.collector.energy import Powercap, energy_events
from jouletrace.collector.findings import Finding, is_virtual
from jouletrace.collector.host import Host, HostError
from jouletrace.collector.interface import Interface
from jouletrace.collector.machine import idle_states
from jouletrace.collector.tracing import perf
from jouletrace.collector.tracing.libbpf import library
from jouletrace.collector.tracing.program import compiled_program
from jouletrace.collector.tracing.tracer import Tracer
from jouletrace.models.errors import UserError

_AS_ROOT = "sudo jouletrace doctor"


def _tracing(host: Host, cpus: list[int]) -> tuple[Finding, bool]:
    """And whether the kernel can read the energy for us."""
    fix = "boot a kernel of 5.10 or later, built with CONFIG_DEBUG_INFO_BTF"
    try:
        if not Host().exists("/sys/kernel/btf/vmlinux"):
            raise UserError("the kernel has no BTF")
        fix = "apt install libbpf1"
        library()
        fix = "apt install clang"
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


def _energy(host: Host, is_in_kernel: bool) -> Finding:
    if is_in_kernel:
        return Finding("measure", "energy", True, "RAPL through perf, which wakes no core")
    try:
        Powercap(host)
    except UserError as error:
        fix = "" if is_virtual(host) else "modprobe intel_rapl_msr"
        fix = _AS_ROOT if isinstance(error, HostError) and error.is_forbidden else fix
        return Finding("measure", "energy", False, str(error), fix)
    detail = "RAPL through powercap, which wakes a core of each package every millisecond"
    return Finding("measure", "energy", True, detail, "modprobe rapl, on Linux 6.7 or later")


def _counter(name: str, event: perf.PerfEvent, cpus: list[int]) -> Finding:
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
    return [
        tracing,
        *([_interrupts(interface)] if interface else []),
        _energy(host, reads_energy),
        *(_counter(name, event, cpus) for name, event in perf.HARDWARE_COUNTERS.items()),
        Finding("measure", "sleep states", tracing.is_fine, ", ".join(idle_states(host))),
    ]

"""The BPF program in the kernel, set up for one interface."""

import os
import struct
from collections.abc import Callable, Mapping
from functools import partial

from jouletrace.collector.host import Host
from jouletrace.collector.interface import Interface
from jouletrace.collector.meters.rapl import EnergyEvents
from jouletrace.collector.tracing import perf
from jouletrace.collector.tracing.libbpf import GLOBALS, BpfObject, Ring
from jouletrace.collector.tracing.program import compiled_program
from jouletrace.collector.tracing.records import NO_QUEUE, STREAMS
from jouletrace.models.metrics import CPU_COUNTERS

_ENERGY_SLOT = len(CPU_COUNTERS)


def watch_interrupts(bpf: BpfObject, queue_of_irq: Mapping[int, int | None]) -> None:
    for irq, queue in queue_of_irq.items():
        bpf.put("queue_of_irq", irq, struct.pack("i", NO_QUEUE if queue is None else queue))


def configure(
    bpf: BpfObject,
    interface: Interface,
    is_on: bool,
    counter_mask: int = 0,
    reads_energy: bool = False,
) -> None:
    first, *others = interface.ports
    for port in others:
        bpf.put("other_ports", port.index, struct.pack("I", 1))
    # A NIC that merges packets still counts each. Virtual devices count a large packet once.
    is_merging = any(
        Host().driver_of(port.name) not in (None, "virtio_net") for port in interface.ports
    )
    where = first.index, interface.namespace_inode
    flags = counter_mask, reads_energy, bool(others), is_merging
    bpf.put(GLOBALS, 0, struct.pack("7I", is_on, *where, *flags))


class Tracer:
    def __init__(self, interface: Interface, cpus: list[int], ring_mb: int) -> None:
        self._interface, self._cpus = interface, cpus
        self._counter_mask, self._reads_energy = 0, False
        # The kernel takes only powers of two.
        ring_bytes = 1 << 20 + (ring_mb - 1).bit_length()
        self._bpf = bpf = BpfObject(
            compiled_program(), {"events": ring_bytes}, lambda name: not name.startswith("nmap_")
        )
        self._rings = {
            name: Ring(bpf.descriptor(name), bpf.entries(name), record)
            for name, record in STREAMS.items()
        }

    def watch_interrupts(self, queue_of_irq: Mapping[int, int | None]) -> None:
        watch_interrupts(self._bpf, queue_of_irq)

    def count(self, name: str, event: perf.PerfEvent | None) -> None:
        """Raises OSError unless every core has the counter: a sum over some would mislead."""
        slot = CPU_COUNTERS.index(name)
        for cpu in self._cpus:
            self._share(perf.open_on(cpu, event), [cpu], slot)
        self._counter_mask |= 1 << slot

    def read_energy(self, events: EnergyEvents) -> bool:
        """Whether it works. Before Linux 6.7 only one core of a package may read its event."""
        for package, leader in events.cpu_of_package.items():
            own = [cpu for cpu in self._cpus if events.package_of_cpu[cpu] == package]
            try:
                self._share(perf.open_on(leader, events.event), own, _ENERGY_SLOT)
            except OSError:
                return False
            for cpu in own:
                self._bpf.put("package_of_cpu", cpu, struct.pack("I", package))
        self._reads_energy = True
        self._configure(is_on=False)
        self._reads_energy = not any(self._bpf.run_on(cpu, "try_energy") for cpu in self._cpus)
        self.drain(lambda stream, data: None)
        return self._reads_energy

    def attach(self) -> None:
        self._bpf.attach(("on_",))

    def start(self) -> None:
        self._configure(is_on=True)
        for cpu in self._cpus:
            self._bpf.run_on(cpu, "begin")

    def stop(self) -> None:
        self._configure(is_on=False)
        for cpu in self._cpus:
            self._bpf.run_on(cpu, "end")

    def drain(self, keep: Callable[[str, memoryview], None]) -> None:
        for name, ring in self._rings.items():
            ring.drain(partial(keep, name))

    def lost(self) -> dict[str, int]:
        """Records that found their ring full."""
        return {name: self._bpf.count("lost", at) for at, name in enumerate(STREAMS)}

    def close(self) -> None:
        self._rings.clear()
        self._bpf.close()

    def _share(self, descriptor: int, cpus: list[int], slot: int) -> None:
        """The map keeps the event alive, so that 256 cores need no 1,024 open files."""
        try:
            for cpu in cpus:
                key = cpu * (_ENERGY_SLOT + 1) + slot
                self._bpf.put("perf_events", key, struct.pack("I", descriptor))
        finally:
            os.close(descriptor)

    def _configure(self, is_on: bool) -> None:
        configure(self._bpf, self._interface, is_on, self._counter_mask, self._reads_energy)

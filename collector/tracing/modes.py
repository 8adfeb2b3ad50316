"""NMAP's monitor in the kernel: each core's packets by NAPI's mode, and notices of bursts."""

import math
import mmap
import struct
from typing import NamedTuple

import numpy as np

from jouletrace.collector.interface import Interface
from jouletrace.collector.tracing.libbpf import BpfObject, Ring
from jouletrace.collector.tracing.program import compiled_program
from jouletrace.collector.tracing.records import STREAMS
from jouletrace.collector.tracing.tracer import configure, watch_interrupts

# The layouts of nmap.h. A notice follows the ring's own header.
_NOTICE = struct.Struct("8xqQQI4x")
_NOTICE_RECORD = np.dtype((np.void, _NOTICE.size))
_WATCHED_CORE = struct.Struct("QQ48x")
_MOST_CPUS = 4096
# The recording's own hooks that count received packets, then the monitor's.
_PROGRAMS = ("on_napi_gro_", "on_netif_", "nmap_")


class Modes(NamedTuple):
    """A core's running totals."""

    interrupt_packets: int
    polling_packets: int


class Notice(NamedTuple):
    # The end of the poll that passed NI_TH, on the monotonic clock.
    t_ns: int
    cpu: int
    # From before the interrupt that this poll belongs to.
    before: Modes


class ModeMonitor:
    """A core gives one notice, and then none until it is armed again."""

    def __init__(
        self, interface: Interface, queue_of_irq: dict[int, int | None], ni_packets: float
    ) -> None:
        self._limit = struct.pack("Q", math.floor(ni_packets))
        unused_rings = dict.fromkeys(STREAMS, mmap.PAGESIZE)
        self._bpf = bpf = BpfObject(
            compiled_program(), unused_rings, lambda name: name.startswith(_PROGRAMS)
        )
        try:
            # It polls as readable when a notice is waiting.
            self.descriptor = bpf.descriptor("notices")
            self._ring = Ring(self.descriptor, bpf.entries("notices"), _NOTICE_RECORD)
            # Offline cores too: they may come back.
            for cpu in range(_MOST_CPUS):
                self.arm(cpu)
            watch_interrupts(bpf, queue_of_irq)
            bpf.attach(_PROGRAMS)
            configure(bpf, interface, is_on=True)
        except BaseException:
            bpf.close()
            raise

    def arm(self, cpu: int) -> None:
        self._bpf.put("ni_packets", cpu, self._limit)

    def notices(self) -> list[Notice]:
        found = []
        while record := self._ring.take():
            t_ns, first, later, cpu = _NOTICE.unpack(record)
            found.append(Notice(t_ns, cpu, Modes(first, later)))
        return found

    def modes(self, cpu: int) -> Modes:
        return Modes(*_WATCHED_CORE.unpack(self._bpf.get("watched", cpu, _WATCHED_CORE.size)))

    def close(self) -> None:
        del self._ring
        self._bpf.close()

"""Open the perf counters that the BPF program reads."""

import ctypes
import errno
import os
import platform
import struct
import time
from dataclasses import dataclass
from functools import cache

from jouletrace.collector.host import Host

_SYSCALL_NUMBERS = {"x86_64": 298, "aarch64": 241, "riscv64": 241, "ppc64le": 319}
_ATTRIBUTES_BYTES = 112
_ALL_PROCESSES = _NO_GROUP = -1
_CLOSE_ON_EXEC = 8


@dataclass(frozen=True)
class PerfEvent:
    source: int
    config: int


_HARDWARE, _CACHE = 0, 3
_MSR_SOURCE, _TSC = "/sys/bus/event_source/devices/msr/type", 0
_WITH_TIME_ENABLED = 1
_TSC_WINDOW_S = 0.02


def hardware_counters(host: Host) -> dict[str, PerfEvent | None]:
    """Give the event behind each of a run's CPU counters, or None if the cores have no such event.

    Linux's "cache misses" are those of the last level only on Intel. On AMD they are L2 misses, and
    on Arm refills of the L1 data cache.
    """
    cpuinfo = host.read_optional("/proc/cpuinfo") or ""
    # The last level, read accesses, misses.
    llc_miss: PerfEvent | None = PerfEvent(_CACHE, 2 | 0 << 8 | 1 << 16)
    if "GenuineIntel" in cpuinfo:
        llc_miss = PerfEvent(_HARDWARE, 3)
    elif "AuthenticAMD" in cpuinfo or "HygonGenuine" in cpuinfo:
        llc_miss = None
    return {
        "instructions": PerfEvent(_HARDWARE, 1),
        "cycles": PerfEvent(_HARDWARE, 0),
        "ref_cycles": PerfEvent(_HARDWARE, 9),
        "llc_miss": llc_miss,
    }


@cache
def tsc_khz() -> float | None:
    """Measure the rate that reference cycles tick at, to the nearest MHz. Only x86 has one."""
    if not (source := Host().read_optional(_MSR_SOURCE)):
        return None
    try:
        cpu = min(os.sched_getaffinity(0))
        with open(
            open_on(cpu, PerfEvent(int(source), _TSC), _WITH_TIME_ENABLED), "rb", 0
        ) as counter:
            ticks_before, before_ns = struct.unpack("QQ", counter.read(16))
            time.sleep(_TSC_WINDOW_S)
            ticks, now_ns = struct.unpack("QQ", counter.read(16))
    except OSError:
        return None
    return float(round((ticks - ticks_before) / (now_ns - before_ns) * 1e6, -3))


def open_on(cpu: int, event: PerfEvent | None, read_format: int = 0) -> int:
    """A descriptor that counts all that runs on a core. It raises no interrupts."""
    if event is None:
        raise OSError(errno.ENODATA, "AMD's cores count only L2 misses")
    if platform.machine() not in _SYSCALL_NUMBERS:
        raise OSError(errno.ENOSYS, f"perf is not supported on {platform.machine()}")
    attributes = ctypes.create_string_buffer(_ATTRIBUTES_BYTES)
    struct.pack_into(
        "IIQ16xQ", attributes, 0, event.source, _ATTRIBUTES_BYTES, event.config, read_format
    )
    call, *arguments = map(
        ctypes.c_long,
        (_SYSCALL_NUMBERS[platform.machine()], _ALL_PROCESSES, cpu, _NO_GROUP, _CLOSE_ON_EXEC),
    )
    descriptor = int(ctypes.CDLL(None, use_errno=True).syscall(call, attributes, *arguments))
    if descriptor < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return descriptor


def reason(error: OSError) -> str:
    if error.errno in (errno.EACCES, errno.EPERM):
        return "perf is forbidden to this user"
    if error.errno in (errno.ENOENT, errno.EOPNOTSUPP, errno.ENODEV, errno.EINVAL):
        return "this processor or hypervisor offers no such counter"
    return str(error.strerror)

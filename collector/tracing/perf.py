"""Open the perf counters that the BPF program reads."""

import ctypes
import errno
import os
import platform
import struct
from dataclasses import dataclass

_SYSCALL_NUMBERS = {"x86_64": 298, "aarch64": 241, "riscv64": 241, "ppc64le": 319}
_ATTRIBUTES_BYTES = 112
_ALL_PROCESSES = _NO_GROUP = -1
_CLOSE_ON_EXEC = 8


@dataclass(frozen=True)
class PerfEvent:
    source: int
    config: int


# In the order of models.metrics.CPU_COUNTERS. Linux maps "cache misses" to the last level.
HARDWARE_COUNTERS = {
    "instructions": PerfEvent(0, 1),
    "cycles": PerfEvent(0, 0),
    "ref_cycles": PerfEvent(0, 9),
    "llc_miss": PerfEvent(0, 3),
}


def open_on(cpu: int, event: PerfEvent) -> int:
    """A descriptor that counts all that runs on a core. It raises no interrupts."""
    if platform.machine() not in _SYSCALL_NUMBERS:
        raise OSError(errno.ENOSYS, f"perf is not supported on {platform.machine()}")
    attributes = ctypes.create_string_buffer(_ATTRIBUTES_BYTES)
    struct.pack_into("IIQ", attributes, 0, event.source, _ATTRIBUTES_BYTES, event.config)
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

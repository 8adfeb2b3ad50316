"""A NIC's interrupt coalescing, through the ioctl behind `ethtool -c` and `ethtool -C`."""

import array
import errno
import fcntl
import os
import socket
import struct
from collections.abc import Mapping

from jouletrace.collector.host import Host

_SIOCETHTOOL = 0x8946
_GET, _SET = 0x0E, 0x0F
_IFREQ_BYTES = 40
# struct ethtool_coalesce after its command word, under the names that ethtool prints.
FIELDS = (
    *("rx-usecs", "rx-frames", "rx-usecs-irq", "rx-frames-irq"),
    *("tx-usecs", "tx-frames", "tx-usecs-irq", "tx-frames-irq"),
    *("stats-block-usecs", "adaptive-rx", "adaptive-tx"),
    *("pkt-rate-low", "rx-usecs-low", "rx-frames-low", "tx-usecs-low", "tx-frames-low"),
    *("pkt-rate-high", "rx-usecs-high", "rx-frames-high", "tx-usecs-high", "tx-frames-high"),
    "sample-interval",
)
FLAGS = ("adaptive-rx", "adaptive-tx")

Coalescing = dict[str, int]


def read_coalescing(host: Host, interface: str) -> Coalescing:
    return _call(host, interface, _GET, dict.fromkeys(FIELDS, 0))


def write_coalescing(host: Host, interface: str, values: Coalescing) -> None:
    """Takes every field, so pass what was read with some changed."""
    _call(host, interface, _SET, values)


def words(fields: Mapping[str, int]) -> str:
    """Write fields as the arguments of `ethtool -C`."""
    return " ".join(
        f"{name} {('on' if value else 'off') if name in FLAGS else value}"
        for name, value in fields.items()
    )


def _call(host: Host, interface: str, command: int, values: Coalescing) -> Coalescing:
    if not host.is_real_interface(interface):
        raise OSError(errno.EOPNOTSUPP, os.strerror(errno.EOPNOTSUPP))
    numbers = array.array("I", [command, *(values[name] for name in FIELDS)])
    request = struct.pack("16sP", os.fsencode(interface), numbers.buffer_info()[0])
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as handle:
        fcntl.ioctl(handle, _SIOCETHTOOL, request.ljust(_IFREQ_BYTES, b"\0"))
    return dict(zip(FIELDS, numbers[1:], strict=True))

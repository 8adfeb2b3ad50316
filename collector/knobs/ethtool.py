"""A NIC's interrupt coalescing, through the ioctl behind `ethtool -c` and `ethtool -C`."""

import array
import errno
import fcntl
import os
import socket
import struct

from jouletrace.collector.host import NET_FOLDER, Host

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

Coalescing = dict[str, int]


def read_coalescing(host: Host, interface: str) -> Coalescing:
    return _call(host, interface, _GET, dict.fromkeys(FIELDS, 0))


def write_coalescing(host: Host, interface: str, values: Coalescing) -> None:
    """Takes every field, so pass what was read with some changed."""
    _call(host, interface, _SET, values)


def _call(host: Host, interface: str, command: int, values: Coalescing) -> Coalescing:
    # An interface that exists only in a stand-in tree must not reach a real one of its name.
    if not host.path(f"{NET_FOLDER}/{interface}").resolve().is_relative_to("/sys"):
        raise OSError(errno.EOPNOTSUPP, os.strerror(errno.EOPNOTSUPP))
    words = array.array("I", [command, *(values[name] for name in FIELDS)])
    request = struct.pack("16sP", os.fsencode(interface), words.buffer_info()[0])
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as handle:
        fcntl.ioctl(handle, _SIOCETHTOOL, request.ljust(_IFREQ_BYTES, b"\0"))
    return dict(zip(FIELDS, words[1:], strict=True))

"""The settings of an interface's NAPIs, one for each queue, through netdev netlink (Linux 6.13)."""

import os
import socket
import struct
import sys
from collections.abc import Iterator, Mapping

from jouletrace.collector.host import Host

DEFERRALS, TIMEOUT, SUSPENSION = "defer-hard-irqs", "gro-flush-timeout", "irq-suspend-timeout"
# From linux/netdev.h: each attribute's number, and its width in bytes.
_ATTRIBUTES = {DEFERRALS: (5, 4), TIMEOUT: (6, 8), SUSPENSION: (7, 8)}
_IFINDEX, _ID = 1, 2
_NAPI_GET, _NAPI_SET = 11, 14
# From linux/netlink.h and linux/genetlink.h.
_NETLINK_GENERIC, _CONTROLLER, _GET_FAMILY, _FAMILY_ID, _FAMILY_NAME = 16, 16, 3, 1, 2
_REQUEST, _ACKNOWLEDGE, _DUMP = 1, 4, 0x300
_ERROR, _DONE = 2, 3
_HEADER, _ATTRIBUTE = struct.Struct("IHH8x"), struct.Struct("HH")
_COMMAND_BYTES = 4

Napi = dict[str, int]


def read_napis(host: Host, interface: str) -> dict[int, Napi]:
    """Give each NAPI's settings by its id, or nothing if this kernel has no such settings."""
    if not host.is_real_interface(interface):
        return {}
    try:
        asked = {_IFINDEX: struct.pack("I", socket.if_nametoindex(interface))}
        replies = _ask(_family(), _NAPI_GET, asked, _DUMP)
        return {
            _number(reply[_ID]): {name: _number(reply[at]) for name, (at, _) in _ATTRIBUTES.items()}
            for reply in sorted(replies, key=lambda reply: _number(reply[_ID]))
        }
    except (OSError, KeyError):
        return {}


def write_napi(napi_id: int, values: Mapping[str, int]) -> None:
    attributes = {_ID: struct.pack("I", napi_id)}
    for name, value in values.items():
        at, width_bytes = _ATTRIBUTES[name]
        attributes[at] = value.to_bytes(width_bytes, sys.byteorder)
    _ask(_family(), _NAPI_SET, attributes)


def _family() -> int:
    return _number(_ask(_CONTROLLER, _GET_FAMILY, {_FAMILY_NAME: b"netdev\0"})[0][_FAMILY_ID])


def _number(data: bytes) -> int:
    return int.from_bytes(data, sys.byteorder)


def _ask(
    family: int, command: int, attributes: Mapping[int, bytes], flags: int = _ACKNOWLEDGE
) -> list[dict[int, bytes]]:
    """Send one request of generic netlink, and give the attributes of each reply."""
    body = bytes([command, 1, 0, 0]) + b"".join(
        _ATTRIBUTE.pack(_ATTRIBUTE.size + len(data), at) + data + bytes(-len(data) % 4)
        for at, data in attributes.items()
    )
    replies: list[dict[int, bytes]] = []
    with socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, _NETLINK_GENERIC) as handle:
        handle.send(_HEADER.pack(_HEADER.size + len(body), family, _REQUEST | flags) + body)
        while True:
            for kind, data in _parts(handle.recv(1 << 16), _HEADER):
                if kind not in (_ERROR, _DONE):
                    replies.append(dict(_parts(data[_COMMAND_BYTES:], _ATTRIBUTE)))
                elif code := -struct.unpack_from("i", data)[0]:
                    raise OSError(code, os.strerror(code))
                else:
                    return replies


def _parts(data: bytes, header: struct.Struct) -> Iterator[tuple[int, bytes]]:
    """Messages and attributes alike begin with a length and a kind, and are padded to 4 bytes."""
    while data:
        length, kind, *_ = header.unpack_from(data)
        yield kind, data[header.size : length]
        data = data[length + -length % 4 :]

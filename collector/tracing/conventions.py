"""Count packets and bytes as the interface's driver does, so that the two can be compared.

Drivers differ in whether a packet's bytes include its Ethernet header and checksum, and in whether
a send that the NIC cuts into segments counts once.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

# To add to the length that the kernel's hooks see. The first is the commonest.
_RX_OVERHEADS_BYTES = (14, 0, 18)
_TX_OVERHEADS_BYTES = (0, -14, 4)
# If packet counts differ by more, the bytes say nothing of the driver's habits.
_MOST_PACKET_GAP = 0.02


@dataclass(frozen=True)
class Convention:
    rx_overhead_bytes: int = _RX_OVERHEADS_BYTES[0]
    tx_overhead_bytes: int = _TX_OVERHEADS_BYTES[0]
    counts_segments: bool = True

    def apply(self, seen: Mapping[str, Any]) -> dict[str, Any]:
        """Takes totals, or columns of them."""
        tx_packets = seen["tx_packets"] + self.counts_segments * seen["tx_extra_packets"]
        tx_bytes = seen["tx_bytes"] + self.counts_segments * seen["tx_extra_bytes"]
        return {
            "rx_packets": seen["rx_packets"],
            "rx_bytes": seen["rx_bytes"] + self.rx_overhead_bytes * seen["rx_packets"],
            "tx_packets": tx_packets,
            "tx_bytes": tx_bytes + self.tx_overhead_bytes * tx_packets,
        }


def infer(seen: Mapping[str, int], counted: Mapping[str, int]) -> Convention:
    """The convention that brings the trace's totals nearest to the interface's counters."""
    if not counted:
        return Convention()
    convention = min(
        (Convention(counts_segments=choice) for choice in (True, False)),
        key=lambda each: abs(each.apply(seen)["tx_packets"] - counted["tx_packets"]),
    )
    bare = replace(convention, rx_overhead_bytes=0, tx_overhead_bytes=0).apply(seen)

    def overhead_bytes(way: str, choices: tuple[int, ...]) -> int:
        ours, theirs = bare[f"{way}_packets"], counted[f"{way}_packets"]
        if not theirs or abs(ours - theirs) > _MOST_PACKET_GAP * theirs:
            return choices[0]
        found = counted[f"{way}_bytes"] / theirs - bare[f"{way}_bytes"] / ours
        return min(choices, key=lambda choice: abs(choice - found))

    return replace(
        convention,
        rx_overhead_bytes=overhead_bytes("rx", _RX_OVERHEADS_BYTES),
        tx_overhead_bytes=overhead_bytes("tx", _TX_OVERHEADS_BYTES),
    )

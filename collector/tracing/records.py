"""The layouts of records.h, as they lie in a ring buffer and in a spool file."""

from enum import IntEnum
from typing import Any

import numpy as np

from jouletrace.models.metrics import CPU_COUNTERS
from jouletrace.models.trace.markers import FREQUENCY_KHZ, KSOFTIRQD_WAKEUP

IDLE_STATES = 10
NOT_COUNTED = 2**64 - 1
NO_QUEUE = -1
# The ring buffer puts this before each record. `length` has its top bit set until it is written.
HEADER_BYTES = 8
TRAFFIC_FIELDS = (
    *("rx_packets", "rx_bytes", "tx_packets", "tx_bytes"),
    *("tx_extra_packets", "tx_extra_bytes", "napi_polls", "sleep_entries"),
)


class Kind(IntEnum):
    INTERRUPT = 0
    # Bears the time of the interrupt that it belongs to.
    POLL_OF_INTERRUPT = 1
    POLL = 2
    # Traffic that no poll on its core carried away.
    LEFTOVER = 3


MARKER_KINDS = (FREQUENCY_KHZ, KSOFTIRQD_WAKEUP)


def _record(*fields: Any) -> np.dtype[np.void]:
    return np.dtype([("length", "u4"), ("page", "u4"), ("t_ns", "i8"), *fields], align=True)


_POINT = _record(("value", "u8"), ("lane", "u2"), ("kind", "u2"))
# By the name of the ring, in the order of the counts of lost records.
STREAMS = {
    "events": _record(
        ("cpu", "u2"),
        ("queue", "i2"),
        ("kind", "u1"),
        ("is_first_poll", "u1"),
        *((name, "u4") for name in TRAFFIC_FIELDS),
    ),
    "samples": _record(
        ("interval_ns", "i8"),
        ("busy_ns", "i8"),
        *((name, "u8") for name in CPU_COUNTERS),
        ("cpu", "u2"),
        ("sleeps", "u2", IDLE_STATES),
    ),
    "energy": _POINT,
    "markers": _POINT,
}

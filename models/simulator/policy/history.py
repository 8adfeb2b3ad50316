"""Complete what a core's inner loop wrote down."""

from collections.abc import Callable, Sequence

import numpy as np

from jouletrace.models.arrays import Floats
from jouletrace.models.simulator.batches import Batches, closing_batch, columns_of
from jouletrace.models.simulator.policy.plan import PolicyPlan

_END_FROM_LAST = Batches._fields.index("end_ns") - len(Batches._fields)


def batches_of(
    plan: PolicyPlan, rows: list[float], ghz: float, sleep_state: Callable[[float], int]
) -> Batches:
    free_ns = rows[_END_FROM_LAST] if rows else 0.0
    last = closing_batch(plan.recipe.machine, free_ns, plan.to_ns, ghz, sleep_state)
    return Batches(*columns_of([*rows, *last], len(Batches._fields)))


def with_traffic(
    plan: PolicyPlan, events: dict[str, Floats], replies_ns: Sequence[float]
) -> dict[str, Floats]:
    """Add bytes and replies. A reply counts with the core's next event, as in a recording."""
    requests, link = plan.recipe.requests, plan.recipe.machine.link
    reply = link.packets(requests.reply_bytes)
    replies = np.diff(np.searchsorted(replies_ns, events["t_ns"], "right"), prepend=0.0)
    return events | {
        "rx_bytes": events["rx_packets"] * (requests.request_bytes + link.header_bytes),
        "tx_packets": replies * len(reply),
        "tx_bytes": replies * sum(reply),
    }

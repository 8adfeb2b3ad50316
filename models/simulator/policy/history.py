"""Complete what a core's inner loop wrote down."""

from collections.abc import Callable, Sequence

import numpy as np

from models.simulator.batches import Batches, Floats
from models.simulator.policy.plan import PolicyPlan
from models.simulator.sleep import AWAKE

_END_FROM_LAST = Batches._fields.index("end_ns") - len(Batches._fields)


def closed(
    plan: PolicyPlan, rows: list[float], ghz: float, sleep_state: Callable[[float], int]
) -> list[float]:
    """With an empty batch past the window, which gives the last idle period a state."""
    free_ns = rows[_END_FROM_LAST] if rows else 0.0
    end_ns = max(free_ns, plan.to_ns) + 1
    state = sleep_state(end_ns - free_ns)
    exit_ns = 0 if state == AWAKE else plan.recipe.machine.sleep_states[state].exit_us * 1e3
    return [*rows, end_ns, state, end_ns + exit_ns, end_ns + exit_ns, ghz, 0, 0]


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

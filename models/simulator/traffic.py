"""The clients: when requests reach the server, and how long their replies took."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate, islice, repeat
from math import ceil

import numpy as np

from jouletrace.models.arrays import Floats
from jouletrace.models.simulator.core import Core, Packet
from jouletrace.models.simulator.plan import RunPlan
from jouletrace.models.simulator.recipe import ClosedLoop, EchoLoop, OpenLoop


@dataclass(frozen=True)
class Outcome:
    cores: list[Core]
    window_ns: int
    requests: int
    latencies_ns: Floats | None


def open_loop(
    plan: RunPlan,
    workload: OpenLoop,
    loads_rps: Sequence[float],
    epoch_ns: int,
    changes: Sequence[tuple[int, RunPlan]] = (),
) -> Outcome:
    """Requests of one packet each arrive at random, whether or not the server keeps up.

    Each load lasts for one epoch. `changes` gives the times at which another setting takes over.
    """
    rng = np.random.default_rng(plan.seed)
    link, packet, work = plan.recipe.machine.link, plan.stack.packet, plan.request_work
    window_ns = epoch_ns * len(loads_rps)
    cores, latencies_ns = [], []
    for share in workload.core_shares:
        # A Poisson process given its count: in a short window, chance would else move the load.
        counts = [round(n * epoch_ns / 1e9 * share / sum(workload.core_shares)) for n in loads_rps]
        count, starts_ns = sum(counts), np.repeat(np.arange(len(counts)) * epoch_ns, counts)
        arrivals_ns = np.sort(starts_ns + rng.uniform(0, epoch_ns, count))
        scale = around_one(rng, workload.work_sigma, count)
        values_bytes = rng.geometric(1 / workload.reply_mean_bytes, count)
        reply_packets = -(-values_bytes // link.payload_bytes)
        reply_bytes = values_bytes + reply_packets * link.header_bytes
        packets = zip(
            arrivals_ns.tolist(),
            (packet.instructions + work.instructions * scale).tolist(),
            (packet.llc_misses + work.llc_misses * scale).tolist(),
            repeat(workload.request_bytes + link.header_bytes),
            reply_packets.tolist(),
            reply_bytes.tolist(),
        )
        core, served, replies_ns = Core(plan), 0, []
        for t_ns, changed in changes:
            due = int(np.searchsorted(arrivals_ns, t_ns))
            replies_ns += core.serve(list(islice(packets, due - served)))
            core.retune(changed)
            served = due
        sent_ns = np.array(replies_ns + core.serve(list(packets), drain=True))
        client_ns = workload.client_us * 1e3 * around_one(rng, workload.client_sigma, count)
        outside_ns = 2e3 * link.one_way_us + reply_bytes * link.ns_per_byte + client_ns
        latencies_ns.append((sent_ns - arrivals_ns + outside_ns)[sent_ns <= window_ns])
        cores.append(core)
    answered_ns = np.concatenate(latencies_ns)
    return Outcome(cores, window_ns, len(answered_ns), answered_ns)


def echo_loop(plan: RunPlan, workload: EchoLoop, message_bytes: int) -> Outcome:
    """Two machines with the same system and setting bounce one message; one is recorded."""
    rng = np.random.default_rng(plan.seed)
    message = _Message(plan, message_bytes, message_bytes)
    server, client = Core(plan), Core(plan)
    receivers = [server, client] * workload.round_trips
    scales = around_one(rng, workload.work_sigma, len(receivers)).tolist()
    jitters_ns = rng.exponential(workload.jitter_us * 1e3, len(receivers)).tolist()
    now_ns = 0.0
    for receiver, scale, jitter_ns in zip(receivers, scales, jitters_ns, strict=True):
        (now_ns,) = receiver.serve(message.packets(now_ns + jitter_ns, scale))
    return Outcome([server], _settle(server, now_ns), workload.round_trips, None)


def closed_loop(plan: RunPlan, workload: ClosedLoop) -> Outcome:
    """A client that the setting does not affect sends each request on receiving a reply."""
    rng = np.random.default_rng(plan.seed)
    link, count = plan.recipe.machine.link, workload.round_trips
    request = _Message(plan, workload.request_bytes, workload.reply_bytes)
    return_ns = link.one_way_us * 1e3 + request.reply_bytes * link.ns_per_byte
    scales = around_one(rng, workload.work_sigma, count).tolist()
    clients_ns = workload.client_us * 1e3 * around_one(rng, workload.client_sigma, count)
    server = Core(plan)
    times_ns = [0.0]
    for scale, client_ns in zip(scales, clients_ns.tolist(), strict=True):
        (sent_ns,) = server.serve(request.packets(times_ns[-1], scale))
        times_ns.append(sent_ns + return_ns + client_ns)
    return Outcome([server], _settle(server, times_ns[-1]), count, np.diff(times_ns))


class _Message:
    """Packets sent back to back. The application runs, and replies, on the last."""

    def __init__(self, plan: RunPlan, message_bytes: int, reply_bytes: int) -> None:
        link = plan.recipe.machine.link
        sizes, reply = link.packets(message_bytes), link.packets(reply_bytes)
        offsets_ns = [link.one_way_us * 1e3 + sent * link.ns_per_byte for sent in accumulate(sizes)]
        *self._leading, self._last = zip(offsets_ns, sizes, strict=True)
        self._packet, self._work = plan.stack.packet, plan.request_work
        self._reply_packets, self.reply_bytes = len(reply), sum(reply)

    def packets(self, sent_ns: float, work_scale: float) -> list[Packet]:
        instructions, misses = self._packet.instructions, self._packet.llc_misses
        packets = [(sent_ns + ns, instructions, misses, size, 0, 0) for ns, size in self._leading]
        instructions += self._work.instructions * work_scale
        misses += self._work.llc_misses * work_scale
        ns, size = self._last
        last = (sent_ns + ns, instructions, misses, size, self._reply_packets, self.reply_bytes)
        return [*packets, last]


def _settle(server: Core, last_reply_ns: float) -> int:
    """End a closed loop's window once the server has seen its last reply leave."""
    server.serve([], drain=True)
    return ceil(max(last_reply_ns, server.free_ns))


def around_one(rng: np.random.Generator, sigma: float, count: int) -> Floats:
    """Log-normal factors with a mean of 1."""
    return rng.lognormal(-(sigma**2) / 2, sigma, count)

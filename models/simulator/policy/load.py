"""The requests of a run: a Poisson process whose rate follows a repeating shape."""

from dataclasses import dataclass
from math import ceil

import numpy as np

from jouletrace.models.arrays import Floats
from jouletrace.models.errors import UserError
from jouletrace.models.simulator.policy.plan import PolicyPlan
from jouletrace.models.simulator.traffic import around_one


@dataclass(frozen=True)
class Load:
    """A value per request, in the order of arrival."""

    arrivals_ns: Floats
    # Its work, over the average request's.
    sizes: Floats
    # From 0 to 1: which of the queues in use it hashes to.
    hashes: Floats
    # The part of its latency that the link and the client add.
    outside_ns: Floats

    def queue_of(self, queues: int, part: slice = slice(None)) -> Floats:
        return np.floor(self.hashes[part] * queues)


def draw_load(plan: PolicyPlan, rng: np.random.Generator) -> Load:
    requests, link = plan.recipe.requests, plan.recipe.machine.link
    arrivals_ns = _arrivals_ns(plan, rng)
    count = len(arrivals_ns)
    link_ns = 2e3 * link.one_way_us + sum(link.packets(requests.reply_bytes)) * link.ns_per_byte
    client_ns = requests.client_us * 1e3 * around_one(rng, requests.client_sigma, count)
    sizes = around_one(rng, requests.work_sigma, count)
    return Load(arrivals_ns, sizes, rng.random(count), link_ns + client_ns)


def _arrivals_ns(plan: PolicyPlan, rng: np.random.Generator) -> Floats:
    """The shape starts with the window, and is scaled so that the window holds the load exactly."""
    lengths_ns = np.array([phase.ms * 1e6 for phase in plan.traffic.shape])
    rates = np.array([phase.rate for phase in plan.traffic.shape])
    before, after = (ceil(ns / lengths_ns.sum()) for ns in (plan.from_ns, plan.window_ns))
    edges_ns = np.append(0, np.cumsum(np.tile(lengths_ns, before + after)))
    edges_ns += plan.from_ns - before * lengths_ns.sum()
    mass = np.append(0, np.cumsum(np.tile(lengths_ns * rates, before + after)))
    first, start, end = np.interp([0, plan.from_ns, plan.to_ns], edges_ns, mass)
    if end == start:
        raise UserError(f"The shape of {plan.workload} has a rate of 0 throughout its window.")
    count = round(plan.load * plan.window_ns / 1e9)
    warmup = rng.uniform(first, start, round(count * (start - first) / (end - start)))
    return np.interp(np.sort(np.append(warmup, rng.uniform(start, end, count))), mass, edges_ns)

"""One core and its NIC queue: detect packets, wake, work through the batch, reply, sleep."""

from collections import deque
from collections.abc import Sequence
from math import inf

from jouletrace.models.policies.utilisation import Ondemand
from jouletrace.models.simulator.batches import Batches, History, closing_batch, columns_of
from jouletrace.models.simulator.plan import RunPlan
from jouletrace.models.simulator.recipe import AdaptiveItr, Governor, Machine
from jouletrace.models.simulator.sleep import AWAKE, Sleeper, stay_awake

# Arrival in ns, instructions, LLC misses, bytes, and the packets and bytes of the reply that
# handling it sends (0 for none). Plain tuples, since a demo makes millions.
Packet = tuple[float, float, float, int, int, int]

_NO_PACKET: Packet = (inf, 0, 0, 0, 0, 0)
_TRAFFIC = ("polls", "rx_packets", "tx_packets", "rx_bytes", "tx_bytes")


class UtilisationGovernor:
    """Follows one core's utilisation, as Linux's ondemand does."""

    def __init__(self, rule: Governor, machine: Machine, since_ns: float = 0) -> None:
        self._period_ns = rule.period_us * 1e3
        self._ondemand = Ondemand(machine.min_ghz, machine.max_ghz, rule.top_speed_above)
        self._ghz = machine.max_ghz
        self._since_ns = since_ns
        self._idle_ns = 0.0

    def ghz(self, now_ns: float, idle_ns: float) -> float:
        """The frequency for work that starts now, after `idle_ns` without any."""
        self._idle_ns += idle_ns
        elapsed_ns = now_ns - self._since_ns
        if elapsed_ns >= self._period_ns:
            self._ghz = self._ondemand.ghz(1 - self._idle_ns / elapsed_ns)
            self._since_ns, self._idle_ns = now_ns, 0.0
        return self._ghz


class Core:
    def __init__(self, plan: RunPlan) -> None:
        recipe, stack = plan.recipe, plan.stack
        machine, link = recipe.machine, recipe.machine.link
        self.free_ns = 0.0
        self._machine = machine
        self._polling = plan.modes.itr_mode == "poll"
        self.retune(plan)
        self._sleeper = Sleeper(
            machine, stack.idle_smoothing if stack.idle_policy == "predicted" else None
        )
        self._unmasked_ns = 0.0
        self._run_to_completion = stack.run_to_completion
        self._speed = (machine.cycles_per_instruction, machine.llc_miss_ns)
        self._link = (link.ns_per_byte, link.completion_us * 1e3)
        self._wakes = [(s.exit_us * 1e3, s.refill_llc_misses) for s in machine.sleep_states]
        self._paths = [
            (work.instructions, work.llc_misses)
            for work in (stack.interrupt, stack.wakeup, plan.unwind_work)
        ]
        # Replies on their way out, as (completion in ns, packets, bytes).
        self._sending: deque[tuple[float, int, int]] = deque()
        self._rows: list[float] = []

    def retune(self, plan: RunPlan) -> None:
        """Take this plan's delay and frequency for the packets that follow."""
        recipe, machine = plan.recipe, self._machine
        self._adaptive = recipe.adaptive_itr if plan.modes.itr_mode == "adaptive" else None
        self._governor = (
            None if plan.dvfs_ghz else UtilisationGovernor(recipe.governor, machine, self.free_ns)
        )
        self._ghz = plan.dvfs_ghz or machine.max_ghz
        self._delay_ns = (plan.itr_us or 0) * 1e3

    def serve(self, packets: Sequence[Packet], drain: bool = False) -> list[float]:
        """Handle packets, given in time order, and return when each reply was handed to the NIC.

        The last replies' completions stay pending, since they may share an interrupt with the
        next call's packets; `drain` handles them too. This is the simulator's inner loop, which
        is why it is one function working on local names.
        """
        cpi, miss_ns = self._speed
        ns_per_byte, completion_ns = self._link
        interrupt, wakeup, unwind = self._paths
        polling, run_to_completion = self._polling, self._run_to_completion
        governor, adaptive, sleep = self._governor, self._adaptive, self._sleeper.state
        free_ns, unmasked_ns, ghz = self.free_ns, self._unmasked_ns, self._ghz
        sending, wakes, rows, delay_ns = self._sending, self._wakes, self._rows, self._delay_ns
        sent_ns: list[float] = []
        queue = iter(packets)
        packet = next(queue, _NO_PACKET)

        while packet is not _NO_PACKET or (drain and sending):
            t_ns = packet[0]
            # Slow to stay busy: a packet found on the way back from the last batch needs no
            # interrupt.
            polled = polling or (run_to_completion and t_ns <= free_ns)
            if sending and sending[0][0] < t_ns:
                t_ns = sending[0][0]
            if not polled and t_ns < unmasked_ns:
                t_ns = unmasked_ns
            if t_ns < free_ns and (polled or run_to_completion):
                t_ns = free_ns

            instructions, misses = (0.0, 0.0) if polled else interrupt
            state, start_ns, idle_ns = AWAKE, free_ns, 0.0
            if t_ns > free_ns:
                start_ns = t_ns
                if not polling:
                    state = sleep(t_ns - free_ns)
                    exit_ns, refill_misses = wakes[state]
                    start_ns += exit_ns
                    misses += refill_misses
                    idle_ns = start_ns - free_ns
            if governor:
                ghz = governor.ghz(start_ns, idle_ns)
            instruction_ns = cpi / ghz

            tx_packets = tx_bytes = 0
            while sending and sending[0][0] <= t_ns:
                _, done_packets, done_bytes = sending.popleft()
                tx_packets += done_packets
                tx_bytes += done_bytes

            rx_packets = rx_bytes = 0
            replied = False
            while packet[0] <= t_ns:
                _, packet_instructions, packet_misses, size, reply_packets, reply_bytes = packet
                rx_packets += 1
                rx_bytes += size
                instructions += packet_instructions
                misses += packet_misses
                if reply_packets:
                    if not replied and state != AWAKE:
                        instructions += wakeup[0]
                        misses += wakeup[1]
                    replied = True
                    reply_ns = start_ns + instructions * instruction_ns + misses * miss_ns
                    sent_ns.append(reply_ns)
                    done_ns = reply_ns + reply_bytes * ns_per_byte + completion_ns
                    sending.append((done_ns, reply_packets, reply_bytes))
                packet = next(queue, _NO_PACKET)
            if replied:
                instructions += unwind[0]
                misses += unwind[1]
            free_ns = start_ns + instructions * instruction_ns + misses * miss_ns

            if not polled:
                if adaptive:
                    delay_ns = adaptive_delay_ns(adaptive, rx_bytes + tx_bytes)
                unmasked_ns = t_ns + delay_ns
            # In the order of _TRAFFIC, then of the fields of Batches.
            rows += (polled, rx_packets, tx_packets, rx_bytes, tx_bytes)
            rows += (t_ns, state, start_ns, free_ns, ghz, instructions, misses)

        self.free_ns, self._unmasked_ns, self._ghz = free_ns, unmasked_ns, ghz
        self._delay_ns = delay_ns
        return sent_ns

    def finish(self, window_ns: int) -> History:
        sleep_state = stay_awake if self._polling else self._sleeper.state
        self._rows += [0] * len(_TRAFFIC)
        self._rows += closing_batch(self._machine, self.free_ns, window_ns, self._ghz, sleep_state)
        table = columns_of(self._rows, len(_TRAFFIC) + len(Batches._fields))
        batches = Batches(*table[len(_TRAFFIC) :])
        return History(batches, {"t_ns": batches.t_ns} | dict(zip(_TRAFFIC, table, strict=False)))


def adaptive_delay_ns(rule: AdaptiveItr, batch_bytes: float) -> float:
    """Treat large batches as bulk traffic, which is assumed to care less about latency."""
    return 1e3 * min(rule.max_us, rule.min_us + rule.us_per_kib * batch_bytes / 1024)

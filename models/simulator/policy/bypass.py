"""Queues that threads poll with no interrupts: without a pause, or in Metronome's turns."""

from heapq import heapreplace
from math import inf

import numpy as np

from jouletrace.models.arrays import Floats
from jouletrace.models.policies.metronome import Metronome, MetronomeRule
from jouletrace.models.simulator.batches import History, columns_of
from jouletrace.models.simulator.policy.clock import Marker
from jouletrace.models.simulator.policy.history import batches_of, with_traffic
from jouletrace.models.simulator.policy.plan import PolicyPlan
from jouletrace.models.simulator.sleep import AWAKE, Sleeper, stay_awake
from jouletrace.models.trace.markers import METRONOME_SLEEP_US

# T_S moves a little after every busy period. It is marked once it has moved by this share.
_MARKED_CHANGE = 0.25


class Thread:
    """What one pinned thread, and so its core, did."""

    def __init__(self) -> None:
        self.rows: list[float] = []
        # The time and packets of each poll that found some.
        self.polls: list[float] = []
        self.replies_ns: list[float] = []

    def history(self, plan: PolicyPlan, spins: bool = False) -> History:
        machine = plan.recipe.machine
        sleep_state = stay_awake if spins else Sleeper(machine, None).state_until_timer
        batches = batches_of(plan, self.rows, machine.max_ghz, sleep_state)
        t_ns, packets = columns_of(self.polls, 2)
        events = {"t_ns": t_ns, "polls": np.ones(len(t_ns)), "rx_packets": packets}
        return History(batches, with_traffic(plan, events, self.replies_ns))


class Queue:
    """Its threads run at the top frequency, and answer each request as they take it."""

    def __init__(self, plan: PolicyPlan, arrivals_ns: Floats, sizes: Floats) -> None:
        machine, packet = plan.recipe.machine, plan.recipe.bypass.packet
        work = plan.recipe.requests.bypass_work
        self.replies_ns: list[float] = []
        # Each of Metronome's cycles in the window: its vacation, its busy period and its T_S.
        self.cycles_us: list[float] = []
        self._plan = plan
        self._arrivals_ns = [*arrivals_ns.tolist(), inf]
        self._instructions = (packet.instructions + work.instructions * sizes).tolist()
        self._misses = (packet.llc_misses + work.llc_misses * sizes).tolist()
        self._instruction_ns = machine.cycles_per_instruction / machine.max_ghz
        self._miss_ns = machine.llc_miss_ns

    def _drain(self, thread: Thread, now_ns: float) -> tuple[float, float, float]:
        """Poll until the queue is empty. Gives that time, and the instructions and misses."""
        arrivals_ns, replies_ns = self._arrivals_ns, self.replies_ns
        first = at = len(replies_ns)
        while arrivals_ns[at] <= now_ns:
            poll_ns, polled_from = now_ns, at
            while arrivals_ns[at] <= poll_ns:
                now_ns += self._instructions[at] * self._instruction_ns
                now_ns += self._misses[at] * self._miss_ns
                replies_ns.append(now_ns)
                at += 1
            thread.polls += (poll_ns, at - polled_from)
        thread.replies_ns += replies_ns[first:]
        return now_ns, sum(self._instructions[first:at]), sum(self._misses[first:at])

    def busy_poll(self) -> list[History]:
        thread, ghz = Thread(), self._plan.recipe.machine.max_ghz
        while (t_ns := self._arrivals_ns[len(self.replies_ns)]) < inf:
            end_ns, instructions, misses = self._drain(thread, t_ns)
            thread.rows += (t_ns, AWAKE, t_ns, end_ns, ghz, instructions, misses)
        return [thread.history(self._plan, spins=True)]

    def metronome(
        self, rng: np.random.Generator, first_cpu: int, markers: list[Marker]
    ) -> list[History]:
        plan, machine, table = self._plan, self._plan.recipe.machine, self._plan.recipe.metronome
        policy = Metronome(
            MetronomeRule(table.threads, table.vacation_us, table.long_sleep_us, table.smoothing)
        )
        threads = [Thread() for _ in range(table.threads)]
        sleep_state, ghz = Sleeper(machine, None).state_until_timer, machine.max_ghz
        own_instructions, own_misses = table.wakeup.instructions, table.wakeup.llc_misses
        own_ns = own_instructions * self._instruction_ns + own_misses * self._miss_ns
        # By state: the exit time, then the work of waking and its misses.
        wakes = [
            (s.exit_us * 1e3, own_ns + s.refill_llc_misses * self._miss_ns, s.refill_llc_misses)
            for s in machine.sleep_states
        ]
        # When each thread will try the lock, with its number, its timer's expiry and its state.
        starts_ns = np.sort(rng.uniform(0, table.threads * table.vacation_us * 1e3, table.threads))
        tries = [(ns + wakes[0][0] + own_ns, at, ns, 0) for at, ns in enumerate(starts_ns.tolist())]
        arrivals_ns, replies_ns, cycles_us = self._arrivals_ns, self.replies_ns, self.cycles_us
        from_ns, to_ns = plan.from_ns, plan.to_ns
        lates_ns: list[float] = []
        released_ns = marked_us = 0.0

        while tries[0][0] < to_ns or arrivals_ns[len(replies_ns)] < inf:
            try_ns, at, timer_ns, state = tries[0]
            thread, end_ns, instructions, misses = threads[at], try_ns, 0.0, 0.0
            if try_ns < released_ns:
                sleep_us = policy.after_losing()
            else:
                if arrivals_ns[len(replies_ns)] <= try_ns:
                    end_ns, instructions, misses = self._drain(thread, try_ns)
                vacation_us, busy_us = (try_ns - released_ns) / 1e3, (end_ns - try_ns) / 1e3
                sleep_us, released_ns = policy.after_winning(vacation_us, busy_us), end_ns
                if from_ns <= try_ns < to_ns:
                    cycles_us += (vacation_us, busy_us, sleep_us)
                    if abs(sleep_us - marked_us) > _MARKED_CHANGE * marked_us:
                        marked_us = sleep_us
                        markers.append((end_ns, first_cpu + at, METRONOME_SLEEP_US, sleep_us))
            exit_ns, _, refill_misses = wakes[state]
            thread.rows += (timer_ns, state, timer_ns + exit_ns, end_ns, ghz)
            thread.rows += (instructions + own_instructions, misses + own_misses + refill_misses)
            if not lates_ns:
                lates_ns = (1e3 * (table.late_us + rng.exponential(table.jitter_us, 4096))).tolist()
            idle_ns = sleep_us * 1e3 + lates_ns.pop()
            state, timer_ns = sleep_state(idle_ns), end_ns + idle_ns
            heapreplace(tries, (timer_ns + wakes[state][0] + wakes[state][1], at, timer_ns, state))
        return [thread.history(plan) for thread in threads]

"""One core under Linux: interrupts, NAPI's polls and ksoftirqd take turns with the application."""

from collections.abc import Iterator
from math import inf

from jouletrace.models.arrays import Floats
from jouletrace.models.simulator.batches import History, columns_of
from jouletrace.models.simulator.policy.clock import Clock
from jouletrace.models.simulator.policy.history import batches_of, with_traffic
from jouletrace.models.simulator.policy.plan import PolicyPlan
from jouletrace.models.simulator.sleep import AWAKE, Sleeper

_EVENT = ("t_ns", "polls", "first_poll_packets", "later_poll_packets", "napi_polls")


class NapiCore:
    def __init__(self, plan: PolicyPlan, clock: Clock) -> None:
        # When each request that was given, in order, was answered.
        self.replies_ns: list[float] = []
        self._plan, self._clock = plan, clock
        self._sleeper = Sleeper(plan.recipe.machine, plan.recipe.napi.idle_smoothing)
        # Always ends with infinity, which spares the loop a test for the end.
        self._arrivals_ns = [inf]
        self._sizes: list[float] = []
        self._rows: list[float] = []
        self._events: list[float] = []
        self._until_ns = 0.0
        self._steps = self._run()

    def serve(self, arrivals_ns: Floats, sizes: Floats, until_ns: float) -> None:
        """Take every further request that arrives before `until_ns`, and run until then."""
        self._arrivals_ns[-1:] = [*arrivals_ns.tolist(), inf]
        self._sizes += sizes.tolist()
        self._until_ns = until_ns
        next(self._steps)

    def finish(self) -> History:
        """Answer what is left, however long after the window."""
        self._until_ns = inf
        next(self._steps, None)
        events = dict(zip(_EVENT, columns_of(self._events, len(_EVENT)), strict=True))
        events["rx_packets"] = events["first_poll_packets"] + events["later_poll_packets"]
        batches = batches_of(self._plan, self._rows, self._clock.ghz, self._sleep_state)
        return History(batches, with_traffic(self._plan, events, self.replies_ns))

    def _sleep_state(self, idle_ns: float) -> int:
        state = self._sleeper.state(idle_ns)
        # The scheduler's tick corrects a prediction that was far too short.
        if idle_ns > self._plan.recipe.napi.tick_us * 1e3:
            return max(state, self._sleeper.state_until_timer(idle_ns))
        return state

    def _run(self) -> Iterator[None]:
        """Pauses at `_until_ns`. Each turn of the loop is one step of one kind of work.

        This is the inner loop, which is why it is one function working on local names.
        """
        recipe, clock, sleep_state = self._plan.recipe, self._clock, self._sleep_state
        machine, napi, request = recipe.machine, recipe.napi, recipe.requests.kernel_work
        cpi, miss_ns = machine.cycles_per_instruction, machine.llc_miss_ns
        wakes = [(state.exit_us * 1e3, state.refill_llc_misses) for state in machine.sleep_states]
        interrupt, poll, packet, wakeup, reply = (
            (work.instructions, work.llc_misses)
            for work in (napi.interrupt, napi.poll, napi.packet, napi.wakeup, request)
        )
        delay_ns, most_packets = (self._plan.itr_us or 0) * 1e3, napi.poll_packets
        most_polls, softirq_ns = napi.softirq_polls, napi.softirq_us * 1e3
        arrivals_ns, sizes, replies_ns = self._arrivals_ns, self._sizes, self.replies_ns
        rows, events, until_ns = self._rows, self._events, self._until_ns

        now_ns = idle_ns = unmasked_ns = interrupt_ns = 0.0
        # Requests before `polled` have left the NIC's ring; those before `answered` are done.
        polled = answered = polls = 0
        # The share of the application's present request that is still to do.
        left = 1.0
        is_polling = in_ksoftirqd = False
        # ksoftirqd has the application's priority, so after each poll it waits as long again.
        turn_ends_ns = 0.0
        # The batch under way: unbroken work at one frequency.
        called_ns, state, start_ns, ghz, instructions, misses = 0.0, AWAKE, 0.0, clock.ghz, 0.0, 0.0

        while True:
            if now_ns >= until_ns:
                yield
                until_ns = self._until_ns
                continue
            if now_ns >= clock.next_ns:
                clock.advance(now_ns, now_ns - idle_ns)
                if clock.ghz != ghz:
                    rows += (called_ns, state, start_ns, now_ns, ghz, instructions, misses)
                    called_ns = start_ns = now_ns
                    state, ghz, instructions, misses = AWAKE, clock.ghz, 0.0, 0.0

            if is_polling and (now_ns >= turn_ends_ns or answered == polled):
                first = polled
                while arrivals_ns[polled] <= now_ns and polled - first < most_packets:
                    polled += 1
                taken = polled - first
                if not taken:
                    is_polling = False
                    if in_ksoftirqd:
                        in_ksoftirqd = False
                        clock.on_ksoftirqd(now_ns, False)
                    continue
                if (
                    polls
                    and not in_ksoftirqd
                    and (polls >= most_polls or now_ns - interrupt_ns > softirq_ns)
                ):
                    in_ksoftirqd = True
                    clock.on_ksoftirqd(now_ns, True)
                if in_ksoftirqd:
                    events += (now_ns, 1, 0, taken, 1)
                elif polls:
                    events[-2] += taken
                    events[-1] += 1
                else:
                    events += (interrupt_ns, 0, taken, 0, 1)
                step_instructions = poll[0] + taken * packet[0]
                step_misses = poll[1] + taken * packet[1]
                if answered == first:
                    step_instructions += wakeup[0]
                    step_misses += wakeup[1]
                step_ns = step_instructions * cpi / ghz + step_misses * miss_ns
                now_ns += step_ns
                instructions += step_instructions
                misses += step_misses
                clock.on_poll(now_ns, taken, not polls)
                polls += 1
                if in_ksoftirqd:
                    turn_ends_ns = now_ns + step_ns
                continue

            due_ns = turn_ends_ns if is_polling else max(arrivals_ns[polled], unmasked_ns)
            if due_ns > now_ns and answered < polled:
                stop_ns = min(due_ns, clock.next_ns, until_ns)
                size = sizes[answered]
                whole_ns = size * (reply[0] * cpi / ghz + reply[1] * miss_ns)
                if now_ns + left * whole_ns <= stop_ns:
                    done, left = left, 1.0
                    now_ns += done * whole_ns
                    replies_ns.append(now_ns)
                    answered += 1
                else:
                    done = (stop_ns - now_ns) / whole_ns
                    left -= done
                    now_ns = stop_ns
                instructions += done * size * reply[0]
                misses += done * size * reply[1]
                continue

            step_misses = interrupt[1]
            interrupt_ns = now_ns
            if due_ns > now_ns:
                if due_ns >= until_ns:
                    if until_ns == inf:
                        rows += (called_ns, state, start_ns, now_ns, ghz, instructions, misses)
                        clock.advance(self._plan.to_ns, now_ns - idle_ns)
                        return
                    yield
                    until_ns = self._until_ns
                    continue
                rows += (called_ns, state, start_ns, now_ns, ghz, instructions, misses)
                state = sleep_state(due_ns - now_ns)
                exit_ns, refill_misses = wakes[state]
                called_ns = interrupt_ns = due_ns
                start_ns = due_ns + exit_ns
                if start_ns >= clock.next_ns:
                    clock.advance(start_ns, now_ns - idle_ns)
                idle_ns += start_ns - now_ns
                now_ns, ghz, instructions, misses = start_ns, clock.ghz, 0.0, 0.0
                step_misses += refill_misses
            now_ns += interrupt[0] * cpi / ghz + step_misses * miss_ns
            instructions += interrupt[0]
            misses += step_misses
            unmasked_ns, is_polling, polls = interrupt_ns + delay_ns, True, 0

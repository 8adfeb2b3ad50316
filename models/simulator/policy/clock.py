"""One core's frequency: the policy that asks for it, and the hardware that is slow to give it."""

from math import ceil, inf

from jouletrace.models.policies.nmap import Nmap, SimpleNmap, Thresholds
from jouletrace.models.policies.utilisation import Ondemand
from jouletrace.models.simulator.policy.plan import PolicyPlan
from jouletrace.models.trace import markers as kinds

# Time in ns, cpu, kind and value. NaN stands for no cpu, or no value.
Marker = tuple[float, float, str, float]
NONE = float("nan")


class Clock:
    """Holds one frequency. The core calls `advance` once `next_ns` has come."""

    def __init__(self, ghz: float, cpu: int, markers: list[Marker]) -> None:
        self.ghz = ghz
        self.next_ns = inf
        self._cpu, self._markers = cpu, markers
        self._mark(0, kinds.FREQUENCY_KHZ, round(ghz * 1e6))

    def advance(self, now_ns: float, busy_ns: float) -> None:
        """`busy_ns` is all that the core has worked so far."""

    def on_poll(self, now_ns: float, packets: int, is_first: bool) -> None:
        pass

    def on_ksoftirqd(self, now_ns: float, is_awake: bool) -> None:
        if is_awake:
            self._mark(now_ns, kinds.KSOFTIRQD_WAKEUP)

    def _mark(self, t_ns: float, kind: str, value: float = NONE) -> None:
        self._markers.append((t_ns, self._cpu, kind, value))


class OndemandClock(Clock):
    def __init__(self, plan: PolicyPlan, cpu: int, markers: list[Marker], phase: float) -> None:
        """`phase`, from 0 to 1, places this core's periods against the load's."""
        machine, governor = plan.recipe.machine, plan.recipe.governor
        super().__init__(machine.max_ghz, cpu, markers)
        self._ondemand = Ondemand(machine.min_ghz, machine.max_ghz, governor.top_speed_above)
        self._hardware, self._check_backlog = plan.recipe.frequency, plan.check_backlog
        self._period_ns = governor.period_us * 1e3
        self.next_ns = self._tick_ns = (1 - phase) * self._period_ns
        self._last_tick_ns = self._busy_ns = 0.0
        self._asked_ghz, self._change_ns, self._changed_ns = self.ghz, inf, -inf

    def advance(self, now_ns: float, busy_ns: float) -> None:
        self._check_backlog(now_ns)
        while (t_ns := self.next_ns) <= now_ns:
            if t_ns == self._change_ns:
                self.ghz, self._changed_ns, self._change_ns = self._asked_ghz, t_ns, inf
                self._mark(t_ns, kinds.FREQUENCY_KHZ, round(self.ghz * 1e6))
            else:
                busy_fraction = (busy_ns - self._busy_ns) / (t_ns - self._last_tick_ns)
                self._last_tick_ns, self._tick_ns = t_ns, t_ns + self._period_ns
                self._busy_ns = busy_ns
                self._ask(t_ns, self._on_period(t_ns, busy_fraction))
            self.next_ns = min(self._tick_ns, self._change_ns)

    def _on_period(self, now_ns: float, busy_fraction: float) -> float | None:
        return self._ondemand.ghz(busy_fraction)

    def _ask(self, now_ns: float, ghz: float | None) -> None:
        """A request replaces any that is still waiting."""
        if ghz is None:
            return
        hardware, low_ghz = self._hardware, self._ondemand.min_ghz
        steps = ceil((ghz - low_ghz) / hardware.step_ghz - 1e-9)
        ghz = min(round(low_ghz + steps * hardware.step_ghz, 6), self._ondemand.max_ghz)
        if ghz == self.ghz:
            self._change_ns = inf
        elif ghz != self._asked_ghz:
            ready_ns = self._changed_ns + hardware.next_change_us * 1e3
            self._change_ns = max(now_ns + hardware.change_us * 1e3, ready_ns)
        self._asked_ghz = ghz
        self.next_ns = min(self._tick_ns, self._change_ns)


class NmapClock(OndemandClock):
    def __init__(
        self, plan: PolicyPlan, cpu: int, markers: list[Marker], phase: float, limits: Thresholds
    ) -> None:
        super().__init__(plan, cpu, markers, phase)
        self._nmap = Nmap(limits, self._ondemand)

    def on_poll(self, now_ns: float, packets: int, is_first: bool) -> None:
        if ghz := self._nmap.on_poll(packets, is_first):
            self._mark(now_ns, kinds.NMAP_INTENSIVE)
            self._ask(now_ns, ghz)

    def _on_period(self, now_ns: float, busy_fraction: float) -> float | None:
        was_intensive = self._nmap.is_intensive
        ghz = self._nmap.on_period(busy_fraction)
        if was_intensive and ghz:
            self._mark(now_ns, kinds.NMAP_FALLBACK, self._nmap.ratio)
        return ghz


class SimpleNmapClock(OndemandClock):
    def __init__(self, plan: PolicyPlan, cpu: int, markers: list[Marker], phase: float) -> None:
        super().__init__(plan, cpu, markers, phase)
        self._nmap = SimpleNmap(self._ondemand)

    def on_ksoftirqd(self, now_ns: float, is_awake: bool) -> None:
        super().on_ksoftirqd(now_ns, is_awake)
        self._mark(now_ns, kinds.NMAP_INTENSIVE if is_awake else kinds.NMAP_FALLBACK)
        nmap = self._nmap
        self._ask(now_ns, nmap.on_ksoftirqd_wake() if is_awake else nmap.on_ksoftirqd_sleep())

    def _on_period(self, now_ns: float, busy_fraction: float) -> float | None:
        return self._nmap.on_period(busy_fraction)

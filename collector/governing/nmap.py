"""NMAP: hold a core at its top frequency from the kernel's notice until its burst is over."""

import os
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass

from jouletrace.collector.governing.agent import Agent
from jouletrace.collector.governing.decisions import Decision, Log
from jouletrace.collector.governing.spec import NmapSpec
from jouletrace.collector.host import Host
from jouletrace.collector.interface import Interface
from jouletrace.collector.knobs.floors import Floors
from jouletrace.collector.tracing.modes import ModeMonitor, Modes, Notice
from jouletrace.models.policies.nmap import Nmap, Thresholds
from jouletrace.models.policies.utilisation import Ondemand
from jouletrace.models.trace.markers import NMAP_FALLBACK, NMAP_INTENSIVE
from jouletrace.models.trace.series import NS_PER_S


@dataclass
class _Burst:
    policy: Nmap
    counted: Modes
    due_ns: int


class Engine:
    """Only a core in a burst has a timer, so a quiet machine is never woken."""

    def __init__(self, spec: NmapSpec, monitor: ModeMonitor, floors: Floors, log: Log) -> None:
        self._monitor, self._floors, self._log = monitor, floors, log
        thresholds = Thresholds(spec.ni_packets, spec.cu_ratio)
        self._policies = {
            cpu: Nmap(thresholds, Ondemand(*limits)) for cpu, limits in floors.ranges_ghz().items()
        }
        self._period_ns = round(spec.period_ms * 1e6)
        self._bursts: dict[int, _Burst] = {}

    def run(self, agent: Agent) -> None:
        # A burst is when the cores are busiest, and an ordinary thread would wait its turn.
        with suppress(PermissionError):
            os.sched_setscheduler(0, os.SCHED_FIFO, os.sched_param(1))
        while agent.wait(self._sleep_s(), self._monitor.descriptor):
            self.step(time.monotonic_ns())

    def step(self, now_ns: int) -> None:
        for notice in self._monitor.notices():
            self._begin(notice, now_ns)
        for cpu in [cpu for cpu, burst in self._bursts.items() if burst.due_ns <= now_ns]:
            self._end_period(cpu, now_ns)

    def _sleep_s(self) -> float | None:
        due_ns = min((burst.due_ns for burst in self._bursts.values()), default=None)
        return None if due_ns is None else (due_ns - time.monotonic_ns()) / NS_PER_S

    def _begin(self, notice: Notice, now_ns: int) -> None:
        if (policy := self._policies.get(notice.cpu)) and policy.notify():
            self._floors.hold(notice.cpu)
            held_ns = time.monotonic_ns()
            reaction_us = (held_ns - notice.t_ns) / 1000
            self._log(Decision(held_ns, notice.cpu, NMAP_INTENSIVE, None, reaction_us))
            self._bursts[notice.cpu] = _Burst(policy, notice.before, now_ns + self._period_ns)

    def _end_period(self, cpu: int, now_ns: int) -> None:
        burst, total = self._bursts[cpu], self._monitor.modes(cpu)
        burst.policy.count(*(now - then for now, then in zip(total, burst.counted, strict=True)))
        burst.counted, burst.due_ns = total, now_ns + self._period_ns
        # The kernel's governor is the fallback, so the frequency proposed here is not needed.
        burst.policy.on_period(busy_fraction=0)
        if not burst.policy.is_intensive:
            del self._bursts[cpu]
            self._monitor.arm(cpu)
            self._floors.release(cpu)
            self._log(Decision(time.monotonic_ns(), cpu, NMAP_FALLBACK, burst.policy.ratio))


@contextmanager
def nmap_running(spec: NmapSpec, host: Host, interface_name: str, log: Log) -> Iterator[Agent]:
    """The frequency must be in the journal, and under the governor to fall back to."""
    interface, floors = Interface.find(interface_name), Floors(host)
    floors.prove()
    with closing(ModeMonitor(interface, interface.interrupts(host), spec.ni_packets)) as monitor:
        try:
            with Agent().running(Engine(spec, monitor, floors, log).run) as agent:
                yield agent
        finally:
            floors.release_all()

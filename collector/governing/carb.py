"""CARB: give a process the number of cores that the search of each epoch arrives at."""

import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import numpy as np

from jouletrace.collector.governing.agent import Agent
from jouletrace.collector.governing.decisions import Decision, Log
from jouletrace.collector.governing.latency_feed import Feed, open_feed
from jouletrace.collector.governing.spec import MOST_PID, CarbSpec
from jouletrace.collector.host import Host
from jouletrace.collector.interface import Interface
from jouletrace.collector.knobs.affinity import Affinity
from jouletrace.collector.knobs.control import HeldKnobs
from jouletrace.loaders.formats.problems import printable, quoted
from jouletrace.models.errors import UserError
from jouletrace.models.policies.carb import Carb, CarbRule
from jouletrace.models.trace.markers import ACTIVE_CORES, CARB_KINDS
from jouletrace.models.trace.series import NS_PER_S


class Arbiter:
    def __init__(
        self, spec: CarbSpec, affinity: Affinity, packets: Callable[[], int], feed: Feed, log: Log
    ) -> None:
        self._spec, self._affinity, self._log = spec, affinity, log
        self._packets, self._feed = packets, feed
        margins = spec.rate_margin_rps, spec.burst_rps, spec.latency_margin
        self._policy = Carb(CarbRule(len(affinity.cpus), spec.min_cores, spec.step_cores, *margins))
        self.timed_epochs = 0

    def start(self, now_ns: int) -> None:
        self._counted, self._counted_ns = self._packets(), now_ns
        self._apply()

    def run(self, agent: Agent) -> None:
        while agent.wait(self._spec.epoch_ms / 1000):
            self.end_epoch(time.monotonic_ns())

    def end_epoch(self, now_ns: int) -> None:
        self._affinity.check_alive()
        counted, latencies_us = self._packets(), self._feed()
        packets, epoch_s = counted - self._counted, (now_ns - self._counted_ns) / NS_PER_S
        self._counted, self._counted_ns = counted, now_ns
        # Some drivers start their counters afresh when they reset the NIC.
        if packets < 0:
            return
        tail_us = (
            float(np.percentile(latencies_us, self._spec.percentile)) if latencies_us else None
        )
        self.timed_epochs += bool(latencies_us)
        cores = self._policy.cores
        action = self._policy.on_epoch(packets / self._spec.packets_per_request / epoch_s, tail_us)
        if action in CARB_KINDS:
            self._log(Decision(time.monotonic_ns(), None, CARB_KINDS[action], tail_us))
        if self._policy.cores != cores:
            self._apply()

    def _apply(self) -> None:
        self._affinity.apply(self._policy.cores, {})
        self._log(Decision(time.monotonic_ns(), None, ACTIVE_CORES, self._policy.cores))


def named_pid(spec: CarbSpec, folder: Path) -> int | None:
    if not spec.pid_file:
        return spec.pid
    path = folder / spec.pid_file
    try:
        with path.open("rb") as file:
            line = file.readline(100).strip()
    except OSError as error:
        raise UserError(f"Cannot read {printable(path)}: {error.strerror}.") from error
    if not (line.isdigit() and 0 < int(line) <= MOST_PID):
        found = quoted(line.decode(errors="replace"))
        raise UserError(f"{printable(path)}:1: expected a process id, not {found}.")
    return int(line)


@contextmanager
def carb_running(
    spec: CarbSpec,
    pid: int,
    control: HeldKnobs,
    host: Host,
    interface_name: str,
    folder: Path,
    log: Log,
) -> Iterator[Agent]:
    """The feed's file and command are found from `folder`."""
    interface, affinity = Interface.find(interface_name), Affinity(host, pid, spec.cpus)
    affinity.check(spec.min_cores)
    with ExitStack() as stack:
        feed = stack.enter_context(open_feed(spec.latency_file, spec.latency_command, folder))
        stack.enter_context(control.holding(affinity))
        arbiter = Arbiter(spec, affinity, interface.received_packets, feed, log)
        arbiter.start(time.monotonic_ns())
        with Agent().running(arbiter.run) as agent:
            yield agent
    if arbiter.timed_epochs < 2:
        agent.caution = "CARB could not search: fewer than two epochs had a latency"

"""What runs beside a trial's workload: the system's server, and its policies."""

import json
import math
import os
import socket
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

from jouletrace.collector.commands import CommandError, Process, started
from jouletrace.collector.governing.agent import Agent
from jouletrace.collector.governing.carb import carb_running, named_pid
from jouletrace.collector.governing.decisions import Decision, Tally, within
from jouletrace.collector.governing.nmap import nmap_running
from jouletrace.collector.host import Host
from jouletrace.collector.knobs.control import HeldKnobs
from jouletrace.collector.recording import Recorder
from jouletrace.collector.sweeps.sweep_file import SweepFile
from jouletrace.collector.sweeps.trials import TrialSpec
from jouletrace.models.errors import UserError
from jouletrace.models.quality import add_note
from jouletrace.models.runs import Run
from jouletrace.models.trace.markers import DECISIONS, LEVELS

_TRY_SERVER_EVERY_S = 0.05


class Sidecars:
    """One trial's server and policies. Enter `serving`, then `governing`; `report` after both."""

    def __init__(self, file: SweepFile, trial: TrialSpec, control: HeldKnobs, host: Host) -> None:
        self._file, self._trial, self._control, self._host = file, trial, control, host
        self._system = file.systems[trial.system]
        self._server: Process | None = None
        self._server_fault: CommandError | None = None
        self._server_cpu_s: float | None = None
        self._agents: list[Agent] = []
        self._decisions: list[Decision] = []

    @contextmanager
    def serving(self) -> Iterator[None]:
        if not (command := self._file.server_of(self._trial.system)):
            yield
            return
        with started(self._trial.command(self._file, command), self._file.folder) as self._server:
            if address := self._file.spec.workload.server_address:
                self._wait_for_server(self._server, address)
            yield
            self._server.end()
            self._decisions += _printed_decisions(self._server.output()[0])

    @contextmanager
    def governing(self) -> Iterator[None]:
        file, host, log = self._file, self._host, self._decisions.append
        interface = file.spec.interface
        with ExitStack() as stack:
            try:
                if nmap := self._system.nmap:
                    self._agents.append(
                        stack.enter_context(nmap_running(nmap, host, interface, log))
                    )
                if carb := self._system.carb:
                    command = self._trial.command(file, carb.latency_command)
                    carb = carb.model_copy(update={"latency_command": command})
                    pid = named_pid(carb, file.folder) or self._server_pid()
                    place = host, interface, file.folder
                    running = carb_running(carb, pid, self._control, *place, log)
                    self._agents.append(stack.enter_context(running))
            except UserError as error:
                raise CommandError(str(error).rstrip(".")) from error
            yield

    @contextmanager
    def watching_server(self) -> Iterator[None]:
        """Measure the server's CPU time over the recording, and notice if it ends."""
        before_s = self._read_server_cpu_s()
        yield
        after_s = self._read_server_cpu_s()
        if self._server and self._server.wait(0):
            self._server_fault = self._server.error("ended before the workload")
        elif after_s and before_s.keys() <= after_s.keys():
            # Otherwise a worker has ended, and taken its time with it.
            self._server_cpu_s = sum(after_s.values()) - sum(before_s.values())

    def report(self, results: Run, recorder: Recorder) -> None:
        """Add to the trial's results, and to the markers of its recording."""
        if self._server_fault:
            add_note(results, str(self._server_fault), "failed")
        if self._server_cpu_s is not None:
            results["server_cpu_s"] = self._server_cpu_s
        for agent in self._agents:
            if agent.failure:
                add_note(results, f"the policy failed: {str(agent.failure).rstrip('.')}", "failed")
            elif agent.caution:
                add_note(results, agent.caution, "suspect")
        if self._agents or self._decisions:
            decisions = within(self._decisions, recorder.start_ns, recorder.end_ns)
            recorder.add_markers([each[:4] for each in decisions])
            results |= Tally(decisions).fields(recorder.end_ns)

    def _wait_for_server(self, server: Process, address: tuple[str, int]) -> None:
        limit_s = self._file.spec.workload.time_limit_s
        deadline_s = time.monotonic() + limit_s
        while not server.wait(_TRY_SERVER_EVERY_S):
            try:
                socket.create_connection(address, timeout=1).close()
                return
            except OSError as error:
                if time.monotonic() > deadline_s:
                    where = "{}:{}".format(*address)
                    cause = (
                        f"did not answer at {where} in {limit_s:g} s ({error.strerror or error})"
                    )
                    raise server.error(cause) from error
        raise server.error("ended before the workload")

    def _server_pid(self) -> int:
        assert self._server, "the sweep file was checked"
        if self._server.wait(0):
            raise self._server.error("ended before the workload")
        return self._server.child.pid

    def _read_server_cpu_s(self) -> dict[int, float]:
        """Read the CPU time of each process in the server's group, such as nginx's workers."""
        times_s = {}
        for pid in map(int, filter(str.isdigit, os.listdir("/proc"))) if self._server else ():
            with suppress(OSError):
                if self._server and os.getpgid(pid) == self._server.child.pid:
                    # The id is what clock_getcpuclockid gives.
                    times_s[pid] = time.clock_gettime(~pid << 3 | 2)
        return times_s


def _printed_decisions(output: str) -> Iterator[Decision]:
    """Pick out the decisions that a policy inside the server printed among its other lines."""
    for line in output.splitlines():
        with suppress(ValueError, KeyError, TypeError, OverflowError, RecursionError):
            if '"marker"' in line:
                found = json.loads(line)
                kind, value = found["marker"], float(found["value"])
                if kind in (*DECISIONS, *LEVELS) and math.isfinite(value):
                    yield Decision(int(found["t_ns"]), None, kind, value)

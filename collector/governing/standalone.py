"""Run one policy by itself, for a time or until told to stop."""

import csv
import math
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from jouletrace.collector.governing.agent import Agent
from jouletrace.collector.governing.carb import carb_running, named_pid
from jouletrace.collector.governing.decisions import Decision, Log, Tally
from jouletrace.collector.governing.nmap import nmap_running
from jouletrace.collector.governing.spec import CarbSpec, NmapSpec
from jouletrace.collector.host import Host
from jouletrace.collector.interface import Interface
from jouletrace.collector.knobs.control import HeldKnobs, take_control
from jouletrace.collector.knobs.frequency import Frequency
from jouletrace.collector.knobs.knob import Knob
from jouletrace.collector.stopping import Stopped
from jouletrace.loaders.formats.problems import printable
from jouletrace.loaders.progress import Say
from jouletrace.models.errors import UserError
from jouletrace.models.runs import Run
from jouletrace.models.trace.series import NS_PER_S

_WRITE_EVERY_S = 1.0

Start = Callable[[HeldKnobs, Log], AbstractContextManager[Agent]]


@dataclass(frozen=True)
class GovernOptions:
    host: Host
    interface: str
    duration_s: float | None
    decisions_path: Path | None
    say: Say


def govern_nmap(spec: NmapSpec, governor: str, options: GovernOptions) -> Run:
    frequency = Frequency(options.host)
    frequency.check(governor)

    def start(control: HeldKnobs, log: Log) -> AbstractContextManager[Agent]:
        control.set({frequency.name: governor})
        return nmap_running(spec, options.host, options.interface, log)

    if options.host.is_stand_in:
        options.say(f"{options.host.root} stands in for the machine, so no real frequency changes.")
    row = _govern("nmap", [frequency], start, options)
    reactions = {name: row.get(name) for name in ("reaction_p50_us", "reaction_p99_us")}
    return row | reactions | {"is_stand_in": options.host.is_stand_in}


def govern_carb(spec: CarbSpec, options: GovernOptions) -> Run:
    if not (pid := named_pid(spec, Path())):
        raise UserError("Name the process to govern, with --pid or --pid-file.")

    def start(control: HeldKnobs, log: Log) -> AbstractContextManager[Agent]:
        return carb_running(spec, pid, control, options.host, options.interface, Path(), log)

    return _govern("carb", [], start, options)


def _govern(name: str, knobs: list[Knob], start: Start, options: GovernOptions) -> Run:
    """A signal is the usual way to end, and no error."""
    Interface.find(options.interface)
    waiting: deque[Decision] = deque()
    tally, row = Tally(), {}
    with (
        suppress(Stopped),
        take_control(options.host, knobs, options.say) as control,
        _decision_file(options.decisions_path) as write,
    ):

        def collect() -> None:
            batch = [waiting.popleft() for _ in range(len(waiting))]
            for decision in batch:
                tally.add(decision)
            write(batch)

        control.signals.is_shielded = True
        with start(control, waiting.append) as agent:
            started_ns = time.monotonic_ns()
            options.say(f"Governing {options.interface} with {name.upper()} (Ctrl-C stops)")
            end_s = time.monotonic() + (options.duration_s or math.inf)
            while not (agent.failure or control.signals.received) and time.monotonic() < end_s:
                wait_s = min(_WRITE_EVERY_S, end_s - time.monotonic())
                control.signals.cutting_short(partial(agent.has_ended.wait, wait_s))
                collect()
        end_ns = time.monotonic_ns()
        collect()
        if agent.failure:
            raise agent.failure
        if agent.caution:
            options.say(f"warning: {agent.caution}.")
        row = {"policy": name, "time_s": (end_ns - started_ns) / NS_PER_S} | tally.fields(end_ns)
    if not row:
        raise UserError("Stopped before the policy could report. The knobs are restored.")
    return row


@contextmanager
def _decision_file(path: Path | None) -> Iterator[Callable[[list[Decision]], None]]:
    if not path:
        yield lambda decisions: None
        return
    with ExitStack() as stack:
        try:
            file = stack.enter_context(path.open("w", encoding="utf-8", newline=""))
        except OSError as error:
            raise UserError(f"Cannot write {printable(path)}: {error.strerror}.") from error
        origin_ns, table = time.monotonic_ns(), csv.writer(file, lineterminator="\n")
        table.writerow(["t_s", *Decision._fields[1:]])

        def write(decisions: list[Decision]) -> None:
            table.writerows([(t_ns - origin_ns) / NS_PER_S, *rest] for t_ns, *rest in decisions)
            file.flush()

        yield write

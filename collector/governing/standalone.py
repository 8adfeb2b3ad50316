"""Run one policy by itself, for a time or until told to stop."""

import csv
import math
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from jouletrace.collector.governing.agent import Agent
from jouletrace.collector.governing.carb import carb_running, named_pid
from jouletrace.collector.governing.decisions import Decision, Log, Tally, within
from jouletrace.collector.governing.latency_feed import open_feed
from jouletrace.collector.governing.nmap import nmap_running
from jouletrace.collector.governing.schedule import Levels, Scheduler, Steps
from jouletrace.collector.governing.spec import CarbSpec, NmapSpec, ScheduleSpec
from jouletrace.collector.host import Host
from jouletrace.collector.interface import Interface
from jouletrace.collector.knobs.control import HeldKnobs, take_control
from jouletrace.collector.knobs.frequency import Frequency
from jouletrace.collector.knobs.knob import Knob
from jouletrace.collector.recording import Recorder
from jouletrace.collector.saving import save_run
from jouletrace.collector.stopping import Stopped
from jouletrace.loaders.formats.problems import printable
from jouletrace.loaders.progress import Say
from jouletrace.loaders.store.store import Store
from jouletrace.models.errors import UserError
from jouletrace.models.plan.saved import PlanFile
from jouletrace.models.runs import UNSPECIFIED, Run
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


def govern_plan(
    plan: PlanFile, spec: ScheduleSpec, options: GovernOptions, kept_as: tuple[Store, str] | None
) -> Run:
    """Follow a plan's schedule. `kept_as` names a store and a campaign to record it in."""
    host, interface = options.host, Interface.find(options.interface)
    if not (packets := spec.packets_per_request or plan.packets_per_request):
        raise UserError(
            "The plan's runs did not count packets, so give --packets-per-request: the packets "
            f"that {interface.name} receives, acknowledgements included, for each request."
        )
    spec = spec.model_copy(update={"packets_per_request": packets})
    steps = Steps(plan, host, interface.name, options.say)
    if not spec.allow_resets:
        steps.require_no_resets()
    decisions: list[Decision] = []
    row: Run = {}

    @contextmanager
    def start(control: HeldKnobs, log: Log) -> Iterator[Agent]:
        def put(levels: Levels) -> None:
            # A signal is for the main thread to answer.
            with suppress(Stopped):
                control.set(levels)

        def note(decision: Decision) -> None:
            log(decision)
            if recorder:
                decisions.append(decision)

        has_feed = spec.latency_file or spec.latency_command
        opened = open_feed(spec.latency_file, spec.latency_command, Path()) if has_feed else None
        with opened or nullcontext() as feed, ExitStack() as stack:
            counter = interface.received_packets
            scheduler = Scheduler(plan, spec, steps, put, counter, feed, note, options.say)
            scheduler.start()
            if recorder:
                recorder.start()
                stack.callback(recorder.stop)
            yield stack.enter_context(Agent().running(scheduler.run))
        row["resets"] = scheduler.resets

    recording = None
    if kept_as:
        about = {"campaign": kept_as[1], "workload": plan.workload or UNSPECIFIED}
        recording = Recorder(kept_as[0], interface.name, host, about | {"system": "schedule"})
    with recording or nullcontext() as recorder:
        row = _govern("plan", steps.knobs, start, options) | row
        if recorder and kept_as:
            if recorder.failure:
                raise recorder.failure
            decisions = within(decisions, recorder.start_ns, recorder.end_ns)
            recorder.add_markers([each[:4] for each in decisions])
            run = recorder.finish() | Tally(decisions).fields(recorder.end_ns)
            row["run_id"] = save_run(kept_as[0], run)
    return row


def _govern(name: str, knobs: list[Knob], start: Start, options: GovernOptions) -> Run:
    """A signal is the usual way to end, and no error."""
    Interface.find(options.interface)
    waiting: deque[Decision] = deque()
    tally, row, title = Tally(), {}, "the plan" if name == "plan" else name.upper()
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
            options.say(f"Governing {options.interface} with {title} (Ctrl-C stops)")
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

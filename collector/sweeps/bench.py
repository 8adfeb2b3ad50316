"""One trial: set the knobs, record around the workload, and store the run."""

import math
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from jouletrace.collector.commands import CommandError, run_to_end, started
from jouletrace.collector.host import Host
from jouletrace.collector.knobs import knobs_of, read_setting, to_hold
from jouletrace.collector.knobs.control import HeldKnobs, take_control
from jouletrace.collector.knobs.knob import Knob
from jouletrace.collector.knobs.verdicts import note_applied_values, note_moved_knobs
from jouletrace.collector.recording import Recorder
from jouletrace.collector.saving import save_run
from jouletrace.collector.sweeps.sidecars import Sidecars
from jouletrace.collector.sweeps.steady import UnsteadyError, load_time_s, steady_end_ms
from jouletrace.collector.sweeps.sweep_file import SweepFile
from jouletrace.collector.sweeps.trials import TrialSpec
from jouletrace.loaders.formats.outputs import REPLIES_WERE_ERRORS
from jouletrace.loaders.formats.problems import FormatError, printable
from jouletrace.loaders.formats.readers import parse_report
from jouletrace.loaders.progress import Say
from jouletrace.loaders.store.store import Store
from jouletrace.models.errors import UserError
from jouletrace.models.quality import add_note, assess
from jouletrace.models.runs import Run

_IDLE_TOLERANCE = 0.1


def knobs_for(file: SweepFile, host: Host) -> dict[str, Knob]:
    spec = file.spec
    return knobs_of(host, spec.interface, spec.delay_method, file.knob_names, file.declared_knobs)


@contextmanager
def open_bench(file: SweepFile, store: Store, host: Host, say: Say) -> Iterator["Bench"]:
    knobs = knobs_for(file, host)
    file.check_machine(knobs, say)
    with take_control(host, to_hold(knobs, file.knob_names), say) as control:
        # A machine that cannot trace should say so now, not after the warm-up.
        with Recorder(store, file.spec.interface, host):
            pass
        if host.is_stand_in:
            say(f"{host.root} stands in for the machine, so the runs are marked simulated.")
        yield Bench(file, store, host, knobs, control)


class Bench:
    def __init__(
        self, file: SweepFile, store: Store, host: Host, knobs: dict[str, Knob], control: HeldKnobs
    ) -> None:
        self.file, self.control, self.host = file, control, host
        self.campaign = file.campaign
        self._store, self._knobs = store, knobs
        self._workload = file.spec.workload
        self._meters = file.meters(host)

    def warm_up(self, trial: TrialSpec, say: Say) -> None:
        """Run the workload unrecorded, to fill the server's caches and heat the processor."""
        for number in range(1, self._workload.warmup_runs + 1):
            say(f"Warming up ({number} of {self._workload.warmup_runs})")
            try:
                self.control.set(trial.setting)
                sidecars = Sidecars(self.file, trial, self.control, self.host)
                with sidecars.serving():
                    with self._prepared(trial, sidecars):
                        self._run(self._workload.command, trial)
                    self._run(self._workload.after, trial)
            except (CommandError, UserError) as error:
                say(f"warning: the warm-up failed: {error}")

    def measure(self, trial: TrialSpec, about: Run) -> Run:
        """Run a trial and store it. A fault of the setting or the workload gives a failed run."""
        run: Run = {"campaign": self.campaign, "workload": self._workload.name}
        run |= trial.fields() | about
        try:
            self.control.set(trial.setting)
        except UserError as error:
            return self._save_unrecorded(run, str(error).rstrip("."))
        run |= self._applied()
        # What `record --recover` saves of a killed trial must not count as one of its repeats.
        if_cut_off = run | {"campaign": f"{self.campaign}-cut-off"}
        interface = self.file.spec.interface
        with Recorder(
            self._store, interface, self.host, if_cut_off, meters=self._meters
        ) as recorder:
            try:
                report = self._play(trial, recorder, run)
            except CommandError as error:
                return self._save_unrecorded(run, str(error))
            run = _joined(recorder.finish(), report) | {"campaign": self.campaign}
            note_applied_values(run, trial.setting, self._knobs, self.host)
            return self._save(run)

    def _play(self, trial: TrialSpec, recorder: Recorder, applied: Run) -> Run:
        """The results of the workload, its server and the system's policies."""
        sidecars = Sidecars(self.file, trial, self.control, self.host)
        with sidecars.serving():
            with self._prepared(trial, sidecars), sidecars.watching_server():
                report = self._record(recorder, trial)
            note_moved_knobs(report, applied, trial.fields() | self._applied())
            try:
                self._run(self._workload.after, trial)
            except CommandError as error:
                add_note(report, f"after the trial, {error}", "suspect")
        sidecars.report(report, recorder)
        return report

    @contextmanager
    def _prepared(self, trial: TrialSpec, sidecars: Sidecars) -> Iterator[None]:
        # First, since it may restart the process that a policy governs.
        self._run(self._workload.before, trial)
        with sidecars.governing():
            time.sleep(self.file.spec.settle_s)
            yield

    def _record(self, recorder: Recorder, trial: TrialSpec) -> Run:
        """The workload's own results. The trace is kept even if it failed, to show why."""
        command, limit_s = (
            trial.command(self.file, self._workload.command),
            self._workload.time_limit_s,
        )
        recorder.start()
        with started(command, self.file.folder) as process:
            process.wait(limit_s)
            recorder.stop()
            # A full disk would fail every later trial too.
            if recorder.failure:
                raise recorder.failure
            try:
                process.check(limit_s)
                report = parse_report(*process.output(), self._workload.output)
            except (CommandError, FormatError) as error:
                return {"status": "failed", "notes": str(error)}
            if process.has_lost_errors and REPLIES_WERE_ERRORS in report.get("notes", ""):
                add_note(report, "there were more errors, too many to count", "failed")
        if self._workload.steady and report.get("status") != "failed":
            try:
                time_s = load_time_s(report, self._workload.duration_s)
                recorder.keep_only(steady_end_ms(recorder.received_per_ms(), time_s), time_s)
            except UnsteadyError as error:
                add_note(report, f"the whole command was measured, since {error}", "suspect")
        return report

    def _run(self, command: Sequence[str], trial: TrialSpec) -> None:
        if command:
            run_to_end(
                trial.command(self.file, command), self.file.folder, self._workload.time_limit_s
            )

    def _applied(self) -> Run:
        """Read the knobs back from the machine."""
        return read_setting(self._knobs, self.file.knob_names)

    def _save_unrecorded(self, run: Run, cause: str) -> Run:
        add_note(run, cause, "failed")
        origin = "simulated" if self.host.is_stand_in else "recorded"
        return self._save(run | {"origin": origin, "source": printable(self.file.path.name)})

    def _save(self, run: Run) -> Run:
        self.control.signals.check()
        return assess(run) | {"run_id": save_run(self._store, run)}


def _joined(recorded: Run, report: Run) -> Run:
    """Join a recording and a report. What was measured here wins over what the workload says."""
    run = {name: value for name, value in report.items() if name not in ("status", "notes")}
    if "energy_j" in run:
        # A meter that the workload ran has a time of its own.
        run["bench_energy_j"], run["energy_span_s"] = run.pop("energy_j"), run.get("time_s")
    run |= {name: value for name, value in recorded.items() if value is not None}
    if report.get("notes"):
        # First, since it tells why a trial failed.
        run["notes"], later = None, run.get("notes")
        add_note(run, report["notes"], report["status"])
        if later:
            add_note(run, later)
    if run["time_s"] > (1 + _IDLE_TOLERANCE) * run.get("bench_time_s", math.inf):
        add_note(run, "time and energy include the load generator's start-up and exit")
    if "energy_j" not in run and "bench_energy_j" in run:
        run["energy_j"] = run["bench_energy_j"]
        add_note(run, "the energy is the workload's own figure")
    return run

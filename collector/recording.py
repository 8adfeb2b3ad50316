"""Record one run: trace into a spool, then encode it as a trace."""

import math
import shutil
import subprocess
import threading
import time
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress
from datetime import UTC, datetime
from functools import partial
from typing import Any, Self

import numpy as np

from jouletrace.collector.commands import GRACE_S, has_ended
from jouletrace.collector.host import Host
from jouletrace.collector.interface import Interface
from jouletrace.collector.knobs import knobs_of, read_setting
from jouletrace.collector.knobs.verdicts import note_unmeasured_frequency
from jouletrace.collector.machine import cautions, counter_lag_s, describe
from jouletrace.collector.meters.choosing import own_meters
from jouletrace.collector.meters.meter import PACKAGE, Meter
from jouletrace.collector.meters.metering import Metering
from jouletrace.collector.meters.rapl import Powercap, energy_events
from jouletrace.collector.saving import save_run, spool_folder
from jouletrace.collector.stopping import Signals, Stopped, stopping_cleanly
from jouletrace.collector.tracing import perf
from jouletrace.collector.tracing.encoding import encode
from jouletrace.collector.tracing.records import HEADER_BYTES, STREAMS
from jouletrace.collector.tracing.spool import Spool
from jouletrace.collector.tracing.tracer import Tracer
from jouletrace.loaders.progress import Say
from jouletrace.loaders.s3.client import StorageError
from jouletrace.loaders.store.store import Store
from jouletrace.loaders.writing import unique_name
from jouletrace.models.arrays import Array
from jouletrace.models.errors import UserError
from jouletrace.models.labels import count
from jouletrace.models.quality import add_note
from jouletrace.models.runs import Run

_DRAIN_EVERY_S = 0.1
_POWERCAP_EVERY_S = 0.001
_CHECK_SPOOL_EVERY_S = 0.5
_STANDARD_ERROR = 2
_NS_PER_MS = 1_000_000


class Recorder:
    """Enter it, then `start`, `stop` and `finish`, and commit the run before leaving.

    Leaving with an error keeps the spool for `recover`; leaving in any other way removes it.
    """

    def __init__(
        self,
        store: Store,
        interface: str,
        host: Host,
        about: Run | None = None,
        counters: Mapping[str, perf.PerfEvent] | None = None,
        meters: Sequence[Meter] = (),
    ) -> None:
        """`meters` are read besides those that the machine has."""
        self._meters = meters
        self._window: tuple[int, int] | None = None
        self._store, self._host, self._counters = store, host, counters
        self._interface = Interface.find(interface)
        self._about = {"run_id": unique_name()[:16]} | (about or {})
        self._notes: list[str] = []
        self._powercap: Powercap | None = None
        self._energy_unit_j = Powercap.JOULES_PER_COUNT
        self._is_stopping = threading.Event()
        self._drainer = threading.Thread(target=self._drain_until_stopped, daemon=True)
        # Set if the spool can take no more; the recording has then ended by itself.
        self.failure: OSError | None = None

    def __enter__(self) -> Self:
        cpus = Host().online_cpus()
        self._machine = describe(self._host, self._interface, cpus)
        self._notes += cautions(self._host, self._interface, self._machine)
        with ExitStack() as undo:
            self._tracer = Tracer(self._interface, cpus, self._store.settings.ring_mb)
            undo.callback(self._tracer.close)
            self._tracer.watch_interrupts(self._machine["queue_of_irq"])
            self._open_counters()
            self._open_energy(cpus)
            self._tracer.attach()
            self._store.create()
            self._spool = Spool.create(spool_folder(self._store))
            undo.callback(self._spool.close)
            self._undo = undo.pop_all()
        return self

    def __exit__(self, kind: object, error: BaseException | None, stack: object) -> None:
        with self._undo:
            self.stop()
            if not isinstance(error, Exception) or not self._spool.has_started:
                self._spool.remove()
            elif isinstance(error, StorageError):
                raise UserError(
                    f"The run could not be saved. {error} What was recorded is kept in "
                    f"{self._spool.folder}: run `jouletrace record --recover` on this store."
                ) from error
            elif isinstance(error, OSError):
                raise UserError(
                    f"The run could not be saved: {error.strerror or error}. What was recorded is "
                    f"kept in {self._spool.folder}: make room, and run "
                    "`jouletrace record --recover`."
                ) from error

    def start(self) -> None:
        facts: dict[str, Any] = {
            "about": self._about,
            "machine": self._machine,
            "notes": self._notes,
        }
        started = datetime.now(UTC).isoformat(timespec="seconds")
        facts |= {"energy_unit_j": self._energy_unit_j, "started": started}
        self._counted_before = self._interface.port_counters()
        self._metering.start()
        # BPF's clock is this one.
        self.start_ns = time.monotonic_ns()
        facts["started_unix_s"] = time.time()
        self._tracer.start()
        self._read_powercap()
        self._spool.describe("start", facts | {"origin_ns": self.start_ns})
        self._drainer.start()

    def stop(self) -> None:
        if self._is_stopping.is_set() or not self._drainer.ident:
            return
        try:
            self._stop_tracing()
        finally:
            self._metering.stop()

    def _stop_tracing(self) -> None:
        self._is_stopping.set()
        self._drainer.join()
        self._tracer.stop()
        self.end_ns = time.monotonic_ns()
        after = self._interface.port_counters()
        counted = {name: after[name] - self._counted_before[name] for name in after}
        # Some drivers start their counters afresh when they reset the NIC.
        if min(counted.values(), default=0) < 0 or counter_lag_s(self._machine):
            counted = {}
        if self.failure:
            return
        with suppress(OSError):
            self._read_powercap()
            self.end_ns = time.monotonic_ns()
            end: dict[str, Any] = {"end_ns": self.end_ns, "counted": counted}
            self._tracer.drain(self._spool.append)
            self._spool.describe("end", end | {"lost": self._tracer.lost()})

    def add_markers(self, markers: Sequence[tuple[int, int | None, str, float | None]]) -> None:
        """Once, before `finish`: the monotonic time, cpu, kind and value of each."""
        self._spool.describe("decisions", {"markers": markers})

    def received_per_ms(self) -> Array:
        """After `stop`: the packets received in each whole millisecond of the recording."""
        packets = np.zeros((self.end_ns - self.start_ns) // _NS_PER_MS)
        for records in self._spool.chunks("events"):
            ms = np.maximum(records["t_ns"] - self.start_ns, 0) // _NS_PER_MS
            packets += np.bincount(ms, records["rx_packets"], len(packets))[: len(packets)]
        return packets

    def keep_only(self, end_ms: int, time_s: float) -> None:
        """After `stop`: make the run the `time_s` that end at this millisecond of the recording."""
        time_ns = round(time_s * 1e9)
        self.start_ns += max(0, end_ms * _NS_PER_MS - time_ns)
        self.end_ns = min(self.end_ns, self.start_ns + time_ns)
        self._window = self.start_ns, self.end_ns

    def finish(self) -> Run:
        self.stop()
        run = encode(self._store, self._spool, self._window)
        self._metering.report(run, self.start_ns, self.end_ns)
        return run

    def _open_counters(self) -> None:
        missing: dict[str, list[str]] = {}
        for name, event in (self._counters or perf.hardware_counters(self._host)).items():
            try:
                self._tracer.count(name, event)
            except OSError as error:
                missing.setdefault(perf.reason(error), []).append(name)
            else:
                if name == "ref_cycles" and (khz := perf.tsc_khz()):
                    self._about["tsc_khz"] = khz
        self._notes += [f"no {', '.join(names)}: {why}" for why, names in missing.items()]

    def _open_energy(self, cpus: list[int]) -> None:
        lack = None
        events = energy_events(self._host, cpus)
        if events and self._tracer.read_energy(events):
            self._energy_unit_j, self._machine["energy_source"] = events.joules_per_count, "perf"
        else:
            try:
                self._powercap, self._machine["energy_source"] = Powercap(self._host), "powercap"
            except UserError as error:
                lack = str(error).rstrip(".")
        own = own_meters(self._host, has_rapl=not lack)
        if lack and all(meter.name != PACKAGE for meter in own):
            self._notes.append(f"no energy: {lack}")
        self._metering = Metering([*own, *self._meters])

    def _read_powercap(self) -> None:
        if self._powercap:
            record, totals_uj = STREAMS["energy"], self._powercap.totals_uj()
            head = record.itemsize - HEADER_BYTES, 0, time.monotonic_ns()
            readings = np.array(
                [(*head, uj, package, 0) for package, uj in totals_uj.items()], record
            )
            self._spool.append("energy", memoryview(readings.tobytes()))

    def _drain_until_stopped(self) -> None:
        period_s = _POWERCAP_EVERY_S if self._powercap else _DRAIN_EVERY_S
        drained_s = time.monotonic()
        try:
            while not self._is_stopping.wait(period_s - time.monotonic() % period_s):
                self._read_powercap()
                if time.monotonic() - drained_s >= _DRAIN_EVERY_S / 2:
                    drained_s = time.monotonic()
                    self._tracer.drain(self._spool.append)
        except OSError as error:
            self.failure = error


def record_run(
    store: Store,
    interface: str,
    about: Run,
    duration_s: float | None,
    command: Sequence[str],
    say: Say,
) -> str:
    """Record for a time, around a command or until a signal. Store the run, and give its id."""
    if command and not shutil.which(command[0]):
        raise UserError(f"There is no command {command[0]!r}.")
    if left := sum(spool.has_started for spool in Spool.abandoned(spool_folder(store))):
        say(f"`jouletrace record --recover` would save {count(left, 'cut-off recording')}.")
    host = Host.from_settings(store.settings)
    about = read_setting(knobs_of(host, interface)) | about
    with Recorder(store, interface, host, about) as recorder:
        with suppress(Stopped), stopping_cleanly(is_shielded=True) as signals:
            recorder.start()
            say(f"Recording {interface} (Ctrl-C stops)")
            status = _wait(recorder, signals, duration_s or math.inf, command)
        if recorder.failure:
            raise recorder.failure
        run = recorder.finish()
        note_unmeasured_frequency(run, host)
        if status:
            add_note(run, f"the command ended with status {status}", "failed")
        return save_run(store, run)


def _wait(
    recorder: Recorder, signals: Signals, duration_s: float, command: Sequence[str]
) -> int | None:
    """Wait for the recording's end. Give the command's exit status, if it ended by itself."""
    deadline_s = time.monotonic() + duration_s
    # Unlike a sweep's commands it keeps the terminal. Standard output is for the run's row.
    child = subprocess.Popen(command, stdout=_STANDARD_ERROR) if command else None
    try:
        while not (recorder.failure or signals.received):
            if (wait_s := min(deadline_s - time.monotonic(), _CHECK_SPOOL_EVERY_S)) <= 0:
                break
            wait = partial(has_ended, child) if child else time.sleep
            signals.cutting_short(partial(wait, wait_s))
            # Ctrl-C reaches the command too, and is then no failure of it.
            if child and child.poll() is not None and not signals.received:
                return child.returncode
        return None
    finally:
        recorder.stop()
        if child and child.poll() is None:
            child.terminate()
            with suppress(subprocess.TimeoutExpired):
                child.wait(GRACE_S)
            child.kill()
            child.wait()

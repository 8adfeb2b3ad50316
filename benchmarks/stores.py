"""Generated stores, built on first use and kept under .bench/."""

import fcntl
import hashlib
import shutil
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from benchmarks import traces
from jouletrace.loaders.locations import Location, files_in
from jouletrace.loaders.resources import ROOT
from jouletrace.loaders.store.commit import Change, commit
from jouletrace.loaders.store.store import Store
from jouletrace.loaders.traces.writer import TraceWriter
from jouletrace.models.metrics import CPU_COUNTERS
from jouletrace.models.quality import assess
from jouletrace.models.runs import Run
from jouletrace.models.trace.counter_meter import CounterMeter
from jouletrace.models.trace.energy_meter import EnergyMeter
from jouletrace.models.trace.series import COUNTERS, ENERGY, EVENTS, TRAFFIC, concatenate, select

BENCH = ROOT / ".bench"
ROWS = {"5m": 5_000_000, "50m": 50_000_000}

# A change to any of these could change what is stored, so it makes the kept stores stale.
_WRITERS = (
    "benchmarks/traces.py",
    "loaders/traces/histogram_writer.py",
    "loaders/traces/rollup_writer.py",
    "loaders/traces/files.py",
    "loaders/traces/writer.py",
)


def cached(name: str, build: Callable[[Path], object], sources: Sequence[str] = _WRITERS) -> Path:
    """A folder that `build` filled, now or in an earlier run. Benchmarks must not write to it."""
    recipe = hashlib.sha256(b"".join((ROOT / path).read_bytes() for path in sources)).hexdigest()
    folder, stamp = BENCH / name, BENCH / f"{name}.built"
    BENCH.mkdir(exist_ok=True)
    with (BENCH / f"{name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (folder.exists() and stamp.exists() and stamp.read_text() == recipe):
            print(f"Building {folder} …", file=sys.stderr)
            stamp.unlink(missing_ok=True)
            shutil.rmtree(folder, ignore_errors=True)
            build(folder)
            stamp.write_text(recipe)
    return folder


def trace_store(run_id: str) -> Store:
    """A store that holds one simulated run, whose id is a key of ROWS."""

    def build(folder: Path) -> None:
        run = write_run(Store(folder), run_id, ROWS[run_id])
        commit(Store(folder), lambda _: Change(add=[run]))

    return Store(cached(f"trace-{run_id}", build))


def size_bytes(folder: Location, pattern: str = "*") -> int:
    return sum(path.stat().st_size for path in files_in(folder) if Path(str(path)).match(pattern))


def write_run(store: Store, run_id: str, rows: int, seed: int = 0) -> Run:
    """Write a generated trace, and return its run for the caller to commit."""
    counters = [CounterMeter(core) for core in range(traces.CORES)]
    packages = [EnergyMeter(package) for package in range(traces.PACKAGES)]
    with TraceWriter(store) as writer:
        for step in traces.generate(rows, seed):
            events, intervals, readings = [], [], []
            for core, log in step.items():
                log["cpu"] = np.full(len(log["t_ns"]), core, dtype=np.int16)
                events.append({n: log[n] for n in ("t_ns", "cpu", *TRAFFIC) if n in log})
                names = ("t_ns", "cpu", "joules", *CPU_COUNTERS)
                readings.append(select({n: log[n] for n in names}, np.flatnonzero(log["cycles"])))
                intervals.append(counters[core].add(readings[-1]))
            writer.add(EVENTS, concatenate(events))
            writer.add(COUNTERS, concatenate(intervals))
            read = concatenate(readings)
            read = select(read, np.argsort(read["t_ns"], kind="stable"))
            for meter in packages:
                own = select(read, read["cpu"] % traces.PACKAGES == meter.package)
                writer.add(ENERGY, meter.add(own["t_ns"], own["joules"]))
        for meter in packages:
            writer.add(ENERGY, meter.finish())
        summary = writer.finish()
    about = {
        "run_id": run_id,
        "campaign": "simulated-benchmark",
        "workload": "memcached",
        "system": "linux_tuned",
        "itr_mode": "fixed",
        "itr_us": traces.ITR_US,
        "dvfs_mode": "fixed",
        "dvfs_ghz": 2.1,
        "repeat": seed,
        "cores": traces.CORES,
        "tsc_khz": traces.TSC_KHZ,
        "origin": "simulated",
        "source": "benchmarks/traces.py",
    }
    return assess(about | summary)

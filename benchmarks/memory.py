"""Peak memory of the commands and the CSV that touch every run, at a million simulated runs.

Set JOULETRACE_BENCH_PEER to release 0.1.0's `jouletrace` program to measure it as well.
"""

import os
import re
import shutil
import subprocess
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO

import numpy as np
import psutil
import pyarrow as pa

from benchmarks.measure import report
from benchmarks.stores import BENCH, cached
from jouletrace.loaders.store.catalog import Catalog
from jouletrace.loaders.store.commit import RESERVE_FILE, Change, commit
from jouletrace.loaders.store.segments import columns_to_table
from jouletrace.loaders.store.store import Store
from rigs.servers import COMMAND, fetch, serving

RUNS = 1_000_000
OWN_COLUMNS = 500
_CAMPAIGNS = 10
_MOST_MB = 512
# On the wide store, the peer would take all of a machine's memory.
_STOPPED_AT_MB = 3500


def _runs() -> pa.Table:
    """Sweeps with five repeats, in which one run in a hundred is cut short."""
    random, row = np.random.default_rng(0), np.arange(RUNS)
    load = 100_000.0 * (1 + row // 4 % 5)

    def named(form: str, numbers: np.ndarray) -> list[str]:
        return list(map(form.format, numbers.tolist()))

    def counted(mean: float) -> np.ndarray:
        return np.round(mean * random.normal(1, 0.005, RUNS))

    texts = {"itr_mode": "fixed", "dvfs_mode": "fixed", "status": "ok", "origin": "simulated"}
    counters = ("cycles", "ref_cycles", "llc_miss", "interrupts", "rx_bytes", "tx_bytes")
    columns = {
        "run_id": named("{:016x}", random.permutation(RUNS) * 0x8637BD05AF6),
        "campaign": named("simulated-{}", row * _CAMPAIGNS // RUNS),
        "workload": named("w{}", row % 4),
        "system": named("s{}", row // 20 % 2),
        "load": load,
        "itr_us": 10.0 * (row // 40 % 25),
        "dvfs_ghz": (12 + row // 1000 % 20) / 10,
        "repeat": 1.0 * (row // 20_000 % 5),
        "time_s": np.full(RUNS, 20.0),
        "energy_j": random.uniform(800, 3000, RUNS),
        "p50_us": random.lognormal(4, 0.2, RUNS),
        "p99_us": random.lognormal(5.5, 0.2, RUNS),
        "achieved_rps": load * random.normal(1, 0.005, RUNS),
        "instructions": counted(4e10) // np.where(random.random(RUNS) < 0.01, 2, 1),
        **{name: counted(3e8) for name in counters},
        **{name: [text] * RUNS for name, text in texts.items()},
        "source": named("generated/runs.csv:{}", row + 2),
        "has_trace": [False] * RUNS,
    }
    return columns_to_table(columns, RUNS)


def build_narrow(folder: Path) -> None:
    runs = _runs()
    commit(Store(folder), lambda _: Change(new_rows=runs))


def _build_wide(folder: Path) -> None:
    """One more run has many columns of its own. Merged, it gives them to every row group."""
    shutil.copytree(cached("memory-narrow", build_narrow), folder)
    run = {"run_id": "wide", "campaign": "simulated-5", "workload": "w0", "system": "s0"}
    run |= {"status": "ok", "origin": "simulated"}
    own = {f"sensor_{number}": number + 0.5 for number in range(OWN_COLUMNS)}
    commit(Store(folder), lambda _: Change([run | own | {"has_trace": False}], merge_all=True))


def _count_lines(stream: IO[bytes], program: str) -> int:
    """The peer holds every row before it prints one, so its first piece is enough."""
    pieces = iter(partial(stream.read, 1 << 20), b"")
    return sum(p.count(b"\n") for p in (pieces if program == COMMAND else [next(pieces, b"")]))


def _printed(*words: str, program: str, store: Path) -> int:
    command = [program, *words, "--store", str(store), "--format", "csv"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        assert process.stdout
        rows = _count_lines(process.stdout, program) - 1
    assert program != COMMAND or not process.returncode, f"{words} ended with {process.returncode}"
    return rows


def _downloaded(program: str, store: Path) -> int:
    rows = -1
    # A peer that is stopped, or left in the middle of a download, logs that as a fault.
    with (
        suppress(*(() if program == COMMAND else (AssertionError, OSError))),
        serving(store, 1, program) as address,
        fetch(f"{address}/export/runs.csv") as answer,
    ):
        rows = _count_lines(answer, program) - 1
    return rows


@contextmanager
def _copy_of(store: Path) -> Iterator[Path]:
    """No file of a store is changed in place but the reserve, so links will do."""
    with TemporaryDirectory(dir=BENCH) as folder:
        others = shutil.ignore_patterns(RESERVE_FILE)
        yield shutil.copytree(store, Path(folder, "store"), copy_function=os.link, ignore=others)


def _removed(program: str, store: Path) -> int:
    with _copy_of(store) as copy:
        words = "store", "remove", "--campaign", "simulated-3", "--store", str(copy)
        subprocess.run([program, *words])
        return len(Catalog(Store(store))) - len(Catalog(Store(copy))) or -1


def _peak_mb(job: Callable[[], int]) -> tuple[int, float]:
    """The job's result, and the highest peak of resident memory of any process that it started."""
    peak_mb = 0.0
    with ThreadPoolExecutor(1) as pool:
        result = pool.submit(job)
        while not result.done():
            for child in psutil.Process().children(recursive=True):
                with suppress(OSError, psutil.Error):
                    status = Path(f"/proc/{child.pid}/status").read_text()
                    for peak_kb in re.findall(r"VmHWM:\s*(\d+) kB", status):
                        peak_mb = max(peak_mb, own_mb := int(peak_kb) * 1024 / 1e6)
                        if own_mb > _STOPPED_AT_MB:
                            child.kill()
            time.sleep(0.1)
    return result.result(), peak_mb


def main() -> None:
    peer = os.environ.get("JOULETRACE_BENCH_PEER")
    for shape, build in (("narrow", build_narrow), ("wide", _build_wide)):
        store = cached(f"memory-{shape}", build)
        runs = len(Catalog(Store(store)))
        counting = "SELECT status, count(*) FROM runs GROUP BY ALL"
        sorting = "SELECT run_id, source, power_w FROM runs ORDER BY power_w"
        # Each job gives the number of rows that it printed or removed.
        jobs: dict[str, tuple[Callable[..., int], int]] = {
            "sql, counting by status": (partial(_printed, "sql", counting), 2),
            "sql, sorting every run": (partial(_printed, "sql", sorting), runs),
            "runs --format csv": (partial(_printed, "runs"), runs),
            "the Runs page's CSV": (_downloaded, runs),
            "store remove, a tenth": (_removed, RUNS // _CAMPAIGNS),
        }
        for what, (job, expected) in jobs.items():
            started_s = time.perf_counter()
            rows, peak_mb = _peak_mb(partial(job, program=COMMAND, store=store))
            assert rows == expected, f"{what} gave {rows:,} rows of {expected:,}"
            title = f"{shape}: {what}, in {time.perf_counter() - started_s:.0f} s"
            report(title, peak_mb, "MB", at_most=_MOST_MB)
            if peer:
                rows, peak_mb = _peak_mb(partial(job, program=peer, store=store))
                fate = ", stopped at" if peak_mb > _STOPPED_AT_MB else ", refused" * (rows < 0)
                report(f"  peer{fate}", peak_mb, "MB")

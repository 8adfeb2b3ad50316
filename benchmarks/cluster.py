"""What a zoom and the Pareto page read from S3, and an import on Dask against local processes."""

import os
import resource
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Sequence
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks import catalogs, logs
from benchmarks.first_view import page_json
from benchmarks.measure import report
from benchmarks.stores import BENCH, ROWS, trace_store
from benchmarks.zoom import window_query, zoom
from jouletrace.callbacks.pages.pareto import PAGE
from jouletrace.loaders.store.catalog import Catalog
from jouletrace.loaders.store.store import Store
from rigs.dask_cluster import DaskCluster
from rigs.s3_server import BUCKET, WEED, WEED_NEEDED, Seaweed, aws_settings, relay_to
from rigs.servers import COMMAND
from rigs.views import rendered

_DEEP_SHARE = 1e-5
_ZOOMS = 40
_CATALOG_RUNS = 100_000
_IMPORTED_RUNS = 6
_PROCESSES = 2
_REPEATS = 3

_ZOOM = "S3: a deep zoom of 50M rows"
_PARETO = "S3: the Pareto page, requests for traces"
_DASK = f"Dask against --jobs {_PROCESSES}"


def _traffic(relay: Any, action: Callable[[], object]) -> tuple[float, list[str]]:
    """The MB in the answers' bodies, and the paths asked for."""
    relay.requests.clear()
    action()
    return sum(size for *_, size in relay.requests) / 1e6, [path for _, path, _ in relay.requests]


def _report_zooms(server: Any, relay: Any) -> None:
    local = trace_store("50m")
    store = Store(server.upload(local.root, "trace"))
    positions = np.random.default_rng(0).random(_ZOOMS + 2)
    first, last, *searches = (window_query((local, "50m"), _DEEP_SHARE, at) for at in positions)
    first_mb, _ = _traffic(relay, partial(zoom, store, first))
    costs = [_traffic(relay, partial(zoom, store, search)) for search in searches]
    sizes_mb = [size_mb for size_mb, _ in costs]
    report(f"{_ZOOM}, the most of {_ZOOMS}", max(sizes_mb), "MB", at_most=2)
    report("  the median", statistics.median(sizes_mb), "MB")
    report("  requests, the median", statistics.median(len(paths) for _, paths in costs))
    report("  a process's first, with the run's index and footers", first_mb, "MB", at_most=2)
    for what, search in (("deep", last), ("whole run", "run=50m")):
        drawn_mb, _ = _traffic(relay, partial(page_json, store, search))
        report(f"S3: the Timeline page's tracks and totals, {what}", drawn_mb, "MB")
        assert page_json(store, search) == page_json(local, search)


def _report_pareto(server: Any, relay: Any) -> None:
    """The store's traces are left behind: the relay would count a request for one all the same."""
    local = catalogs.sweep_store(_CATALOG_RUNS)
    server.upload(local.root / "catalog", "sweeps/catalog")
    store = Store(f"s3://{BUCKET}/sweeps")
    (store.root / "format.json").write_bytes((local.root / "format.json").read_bytes())

    def show(campaign: int) -> None:
        assert rendered(PAGE, Catalog(store), f"campaign=simulated-{campaign}").figures

    (first_mb, first), (later_mb, later) = (_traffic(relay, partial(show, n)) for n in range(2))
    others = [path for path in first + later if "catalog" not in path and "format.json" not in path]
    report(_PARETO, len(others), at_most=0)
    report(f"  a process's first view of {_CATALOG_RUNS:,} runs", first_mb, "MB")
    report(f"  a later view, in {len(later)} requests", later_mb * 1e3, "kB")


def _import_s(source: Path, flags: Sequence[str], helpers: Sequence[Any] = ()) -> list[float]:
    """Wall time, and the CPU time of the command, its children and the helping processes."""

    def clocks_s() -> np.ndarray:
        children = resource.getrusage(resource.RUSAGE_CHILDREN)
        cpu_s = children.ru_utime + children.ru_stime + sum(sum(p.cpu_times()[:2]) for p in helpers)
        return np.array([time.perf_counter(), cpu_s])

    with tempfile.TemporaryDirectory(dir=BENCH) as folder:
        before = clocks_s()
        command = [COMMAND, "import", str(source), "--store", folder, *flags]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        spent = clocks_s() - before
        assert Catalog(Store(folder)).runs().interrupts.sum() == _IMPORTED_RUNS * ROWS["5m"]
    return list(spent)


def _report_dask(scratch: Path) -> None:
    import psutil

    (source := scratch / "logs").mkdir()
    for log in logs.log_folder("5m").iterdir():
        for repeat in range(_IMPORTED_RUNS):
            os.link(log, source / log.name.replace("dmesg.0_", f"dmesg.{repeat}_"))
    here, there = [], []
    with DaskCluster(scratch) as cluster:
        cluster.add_workers(*(f"worker{number}" for number in range(_PROCESSES)))
        helpers = [psutil.Process(p.pid) for p in (cluster.scheduler, *cluster.workers.values())]
        for _ in range(_REPEATS):
            here.append(_import_s(source, ["--jobs", str(_PROCESSES)]))
            there.append(_import_s(source, ["--scheduler", cluster.address], helpers))
    local_s, dask_s = np.median(here, axis=0), np.median(there, axis=0)
    for column, clock in enumerate(("wall time", "CPU time")):
        report(f"Import of {_IMPORTED_RUNS} runs of 5M rows, --jobs, {clock}", local_s[column], "s")
        report("  on running Dask workers, with their scheduler", dask_s[column], "s")
        report(f"{_DASK}, {clock}", dask_s[column] / local_s[column], "×", at_most=1.3)


def main() -> None:
    BENCH.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(dir=BENCH) as scratch:
        if WEED and find_spec("s3fs"):
            with Seaweed(Path(scratch)) as server, relay_to(server.port) as relay:
                for name in [name for name in os.environ if name.startswith("AWS_")]:
                    del os.environ[name]
                os.environ.update(aws_settings(relay.server_port))
                _report_zooms(server, relay)
                _report_pareto(server, relay)
        else:
            print(f"S3 needs the cluster extra and {WEED_NEEDED}.")
            report(_ZOOM, None, "MB", at_most=2)
            report(_PARETO, None, at_most=0)
        if find_spec("distributed"):
            _report_dask(Path(scratch))
        else:
            report(f"{_DASK} (needs the cluster extra)", None, "×", at_most=1.3)

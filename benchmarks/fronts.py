"""The Pareto page's data from a catalog of 100,000 runs."""

import statistics
from functools import partial

import pandas as pd

from benchmarks import catalogs
from benchmarks.measure import report, timed
from jouletrace.callbacks.pages.pareto import PAGE
from jouletrace.loaders.store.catalog import Catalog
from jouletrace.loaders.store.store import Store
from jouletrace.models.runs import KEY_FIELDS
from rigs.views import exported, rendered

RUNS = 100_000
# Workers keep the runs of their last two workloads. Going round more than that defeats it.
_SEARCHES = [
    f"campaign=simulated-{campaign}&workload={workload}"
    for campaign in range(3)
    for workload in ("memcached", "memcached-silo")
]


def _data(store: Store, search: str) -> None:
    points = exported(PAGE, Catalog(store), search)
    assert points.on_front.any() and points.repeats.sum() == 12_960


def _view(store: Store, search: str) -> None:
    assert rendered(PAGE, Catalog(store), search).figures


def _with_pandas(store: Store) -> pd.DataFrame:
    """The peer stops at the means: it finds no front, spread or baseline."""
    runs = pd.concat(pd.read_parquet(store.path(name)) for name in store.latest().segments)
    runs = runs[(runs.campaign == "simulated-0") & (runs.workload == "memcached")]
    return runs.groupby(list(KEY_FIELDS), dropna=False).mean(numeric_only=True)


def main() -> None:
    # Outside a server, no view is cached.
    store = catalogs.sweep_store(RUNS)
    for what, show, most_ms in (("data", _data, 150), ("first view", _view, None)):
        times = [timed(partial(show, store, search)) for search in _SEARCHES * 3]
        what = f"Pareto page's {what}, 12,960 of {RUNS:,} runs"
        report(what, statistics.median(t.wall_ms for t in times), "ms", at_most=most_ms)
        cpu_ms = statistics.median(t.cpu_ms for t in times)
        report("  in CPU time", cpu_ms, "ms")
    peer = [timed(partial(_with_pandas, store)) for _ in _SEARCHES * 2]
    peer_ms = statistics.median(t.wall_ms for t in peer)
    report("Peer: pandas read_parquet, filter and means", peer_ms, "ms")
    peer_cpu_ms = statistics.median(t.cpu_ms for t in peer)
    report("  in CPU time", peer_cpu_ms, "ms")
    report("The first view against the peer, in CPU time", cpu_ms / peer_cpu_ms, "×")

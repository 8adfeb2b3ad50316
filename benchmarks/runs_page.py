"""The Runs page over 100,000 simulated rows: the server's time for each kind of request."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import median

import numpy as np

from benchmarks.measure import median_ms, report, timed
from benchmarks.stores import cached
from jouletrace.callbacks.pages.runs import PAGE
from jouletrace.loaders.formats.tables.writing import csv_text
from jouletrace.loaders.store.catalog import Catalog
from jouletrace.loaders.store.commit import Change, commit
from jouletrace.loaders.store.store import Store
from jouletrace.models.metrics import CPU_COUNTERS
from jouletrace.models.quality import assess
from jouletrace.models.runs import Run, digest
from rigs.views import exported, rendered

RUNS = 100_000
_VIEWS = {
    "first page": "",
    "last page": f"page={RUNS // 100}",
    "sorted by a derived metric, middle page": f"sort=-power_w&page={RUNS // 200}",
    "sorted by source file and line": "sort=source",
    "a menu, a range and a text filter": "workload=w1&filter=p99_us:100..500&filter=source:7",
    "a run's drawer": f"run={digest({'row': 1})}",
}


def _run(row: int, random: np.random.Generator) -> Run:
    load = 100_000 * (1 + row // 4 % 5)
    counters = (*CPU_COUNTERS, "interrupts", "rx_bytes", "tx_bytes", "requests")
    measured = dict(zip(counters, random.integers(10**8, 4 * 10**8, len(counters)), strict=True))
    return assess(
        {
            "run_id": digest({"row": row}),
            "campaign": f"simulated-{row * 2 // RUNS}",
            "workload": f"w{row % 4}",
            "system": f"s{row // 20 % 3}",
            "load": load,
            "itr_mode": "fixed",
            "itr_us": 10 * (row // 60 % 20),
            "dvfs_mode": "fixed",
            "dvfs_ghz": (12 + row // 1200 % 14) / 10,
            "repeat": row // 16_800,
            "time_s": 20 * (row % 1000 > 0),
            "energy_j": random.uniform(800, 3000),
            "p99_us": random.lognormal(5.5, 0.6),
            "achieved_rps": load * random.normal(1, 0.02),
            "origin": "simulated",
            "source": f"generated/part{row // 10_000}.csv:{row % 10_000 + 2}",
            "has_trace": False,
            **measured,
        }
    )


def _build(folder: Path) -> None:
    random = np.random.default_rng(0)
    runs = [_run(row, random) for row in range(RUNS)]
    commit(Store(folder), lambda _: Change(add=runs))


def _show(store: Store, search: str) -> None:
    assert rendered(PAGE, Catalog(store), search).facts["rows"]


def main() -> None:
    # Outside a server nothing is cached, so each figure is that of a view never seen before.
    store = Store(cached("runs-page", _build))
    for what, search in _VIEWS.items():
        show: Callable[[], None] = partial(_show, store, search)
        report(f"{RUNS:,} runs: {what}", median_ms(show), "ms", at_most=500)
        report("  processor time", median(timed(show).cpu_ms for _ in range(3)), "ms")
    # With these random counters most runs are unlike their repeats, which is the worst case.
    only = partial(_show, store, "cut_short=true")
    report(f"{RUNS:,} runs: only those that may be cut short", median_ms(only), "ms")
    export = timed(lambda: sum(map(len, csv_text([exported(PAGE, Catalog(store), "")]))))
    report(f"{RUNS:,} runs: all of them as CSV", export.wall_ms / 1e3, "s")

"""A store of a billion rows: zooms in its run of 200M, and a query over every run."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks import zoom
from benchmarks.first_view import page_json
from benchmarks.measure import in_new_process, report, timed
from benchmarks.stores import cached, size_bytes, write_run
from jouletrace.loaders.store.catalog import Catalog
from jouletrace.loaders.store.commit import Change, commit
from jouletrace.loaders.store.sql import run_sql
from jouletrace.loaders.store.store import Store
from jouletrace.models.filters import Filters

_ROWS = {"200m": 200_000_000} | {f"5m-{number}": 5_000_000 for number in range(1, 161)}
_WORKER_THREADS = 4
_PER_RUN = """SELECT run_id, count(*) AS interrupts, sum(rx_bytes) AS rx_bytes,
                     avg((rx_bytes > 300)::INT) AS share_large
              FROM events WHERE {} GROUP BY run_id"""


def _build(folder: Path) -> None:
    store = Store(folder)
    runs = [write_run(store, name, rows, seed) for seed, (name, rows) in enumerate(_ROWS.items())]
    commit(store, lambda _: Change(add=runs))


def _serve(store: Store) -> tuple[float, zoom.Times]:
    """Time zooms; then, for the sake of memory, do all that a busy worker would."""
    first = timed(partial(zoom.zoom, store, "run=200m"))
    [times] = zoom.time_zooms((store, "200m"))
    random = np.random.default_rng(1)
    searches = [zoom.window_query((store, "200m"), s, random.random()) for s in zoom.SHARES * 4]
    searches += [f"run={run_id}" for run_id in list(_ROWS)[:20]]
    with ThreadPoolExecutor(_WORKER_THREADS) as pool:
        for stage in ("first", "late"):
            list(pool.map(partial(page_json, store, stage=stage), searches))
    return first.wall_ms, times


def _query(store: Store, condition: str) -> tuple[float, int]:
    """Its time and the rows that it read. The answer must agree with the catalog."""
    catalog = Catalog(store)
    parts: list[pd.DataFrame] = []
    sql = _PER_RUN.format(condition)
    timing = timed(lambda: parts.extend(run_sql(catalog, sql, Filters(), print)))
    found = pd.concat(parts).set_index("run_id")
    expected = catalog.runs(where=condition).set_index("run_id")
    for name in ("interrupts", "rx_bytes"):
        assert found[name].to_dict() == expected[name].to_dict()
    return timing.wall_ms / 1e3, int(found.interrupts.sum())


def main() -> None:
    store = Store(cached("large", _build))
    report(f"{sum(_ROWS.values()):,} rows in {len(_ROWS)} runs", size_bytes(store.root) / 1e9, "GB")
    (first_ms, times), peak_mb = in_new_process(partial(_serve, store))
    report("A new process's first zoom", first_ms, "ms")
    for share, median_ms in zoom.medians_ms(times).items():
        report(f"{100 * share:g}% of 200M rows, median", median_ms, "ms")
    zoom.report_zooms(times)
    report("Peak memory of a worker that serves 20 runs' pages", peak_mb, "MB", at_most=1000)
    for condition in ("true", "repeat BETWEEN 1 AND 4"):
        (time_s, rows), peak_mb = in_new_process(partial(_query, store, condition))
        report(f"sql, sums per run WHERE {condition}: {rows:,} rows", time_s, "s")
        report("  peak memory", peak_mb, "MB", at_most=1000)

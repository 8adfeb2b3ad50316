"""A zoom's query: its time, and how that grows with the run and with the store."""

import statistics
from functools import partial
from itertools import pairwise

import numpy as np

from benchmarks import catalogs
from benchmarks.measure import Timing, median_ms, p95, report, timed
from benchmarks.stores import trace_store
from jouletrace.api.questions import TimelineQuestion
from jouletrace.api.timeline import open_window
from jouletrace.callbacks.pages.timeline import PAGE
from jouletrace.loaders.settings import read_settings
from jouletrace.loaders.store.catalog import Catalog
from jouletrace.loaders.store.database import connect, file_list
from jouletrace.loaders.store.store import Store
from jouletrace.loaders.traces.reader import Trace, open_trace, trace_at
from jouletrace.models.parsing import ns_to_seconds
from jouletrace.models.trace.series import EVENTS
from jouletrace.models.trace.window import Window, totals
from rigs.views import form_of

SHARES = (1, 0.5, 0.1, 0.01, 1e-3, 1e-4, 1e-5)
_ROUNDS = 40
_AMOUNTS = ("rx_bytes", "tx_bytes", "rx_desc", "tx_desc")

# A store, and the id of a run in it.
Subject = tuple[Store, str]
# By the window's share of the run.
Times = dict[float, list[Timing]]


def window_query(subject: Subject, share: float, position: float) -> str:
    """The URL of a window that holds a share of the run; `position` runs from 0 to 1."""
    store, run_id = subject
    end_ns = open_trace(Catalog(store), run_id).end_ns
    from_ns = int(position * (1 - share) * end_ns)
    to_ns = from_ns + int(share * end_ns)
    return f"run={run_id}&from_s={ns_to_seconds(from_ns)}&to_s={ns_to_seconds(to_ns)}"


def zoom(store: Store, search: str) -> Window:
    """All that a request does short of drawing: from the URL to the buckets of every series."""
    catalog = Catalog(store)
    form = form_of(PAGE, catalog, search)
    [window] = open_window(catalog, form["run"], TimelineQuestion.of(form.values)).windows()
    assert not form.notices, form.notices
    return window


def time_zooms(*subjects: Subject) -> list[Times]:
    """Every window is new. The subjects take turns, so the machine's other load hits all alike."""
    random = np.random.default_rng(0)
    times: list[Times] = [{share: [] for share in SHARES} for _ in subjects]
    for _ in range(_ROUNDS):
        for (store, run_id), own in zip(subjects, times, strict=True):
            # A server has one store, and so keeps one list of traced runs. This reads it back in.
            zoom(store, f"run={run_id}&to_s=0.001")
            for share in SHARES:
                search = window_query((store, run_id), share, random.random())
                own[share].append(timed(partial(zoom, store, search)))
    return times


def medians_ms(times: Times) -> dict[float, float]:
    return {share: statistics.median(t.wall_ms for t in own) for share, own in times.items()}


def report_zooms(times: Times) -> None:
    every = [timing for own in times.values() for timing in own]
    what = f"p95 of {len(every)} zooms, from 100% to 0.001%"
    report(what, p95([timing.wall_ms for timing in every]), "ms", at_most=50)
    report("  in CPU time", p95([timing.cpu_ms for timing in every]), "ms")


def _report_growth(what: str, small: Times, large: Times) -> None:
    """Of the mean zoom, with every width as likely as any other."""
    growth = sum(medians_ms(large).values()) / sum(medians_ms(small).values())
    report(f"Growth per zoom, {what}", growth, "×", at_most=1.5)


def _events_source(trace: Trace) -> str:
    return f"read_parquet({file_list([str(trace.folder / 'events.parquet')])})"


def _group_by_ms(trace: Trace, window: Window) -> float:
    """The peer does less: it leaves out the gaps, the counters and the energy."""
    folds = ", ".join(f"{fold}({name})" for name in _AMOUNTS for fold in ("sum", "min", "max"))
    sql = f"""SELECT cpu, t_ns // {window.width_ns}, count(*) AS interrupts, {folds}
              FROM {_events_source(trace)} GROUP BY ALL"""
    with connect(read_settings()) as database:
        counted = database.sql(sql).to_arrow_table()["interrupts"].to_numpy().sum()
        assert counted == totals(window)["interrupts"]
        return median_ms(lambda: database.sql(sql).to_arrow_table(), repeats=3, warm_ups=0)


def _report_block_reads(label: str, trace: Trace) -> None:
    """Why blocks are read through pyarrow. Both readers have the file's footer in memory."""
    blocks, names = trace.blocks(EVENTS, None), ["t_ns", *_AMOUNTS]

    def through_pyarrow(block: int) -> None:
        with trace.open("events.parquet") as file:
            assert len(file.read_row_group(block, names)) == blocks["rows"][block]

    def through_duckdb(block: int) -> None:
        sql = f"""SELECT {", ".join(names)} FROM {_events_source(trace)} WHERE t_ns
                  BETWEEN {blocks["first_ns"][block]} AND {blocks["last_ns"][block]}"""
        assert len(database.sql(sql).to_arrow_table()) == blocks["rows"][block]

    chosen = np.random.default_rng(0).choice(blocks["block"], 31, replace=False).tolist()
    with connect(read_settings()) as database:
        for what, read in (("pyarrow", through_pyarrow), ("peer: DuckDB", through_duckdb)):
            times_ms = [timed(partial(read, block)).wall_ms for block in chosen]
            report(f"One block of {label} rows, {what}", statistics.median(times_ms), "ms")


def _report_rows() -> None:
    subjects = [(trace_store(run_id), run_id) for run_id in ("5m", "50m")]
    small, large = time_zooms(*subjects)
    small_ms, large_ms = medians_ms(small), medians_ms(large)
    for share in SHARES:
        at_5m = f"{small_ms[share]:.1f} ms at 5M, {large_ms[share] / small_ms[share]:.2f}×"
        report(f"{100 * share:g}% of 50M rows, median ({at_5m})", large_ms[share], "ms")
    report_zooms(large)
    _report_growth("5M to 50M rows", small, large)
    # One share of both runs holds ten times the rows in the larger. These hold the same rows.
    alike = max(large_ms[share] / small_ms[wider] for wider, share in pairwise(SHARES[2:]))
    report("Growth for windows of equal length, at worst", alike, "×", at_most=1.5)

    traces = [open_trace(Catalog(store), run_id) for store, run_id in subjects]
    whole = partial(zoom, subjects[1][0], "run=50m")
    peer_ms = _group_by_ms(traces[1], whole())
    report("Peer: DuckDB GROUP BY over the 50M raw rows", peer_ms, "ms")
    report("Full window, against the peer", peer_ms / large_ms[1], "×", at_least=25)

    def unopened() -> None:
        trace_at.cache_clear()
        whole()

    report("Full window, when the index and footers are not yet read", median_ms(unopened), "ms")
    for label, trace in zip(("5M", "50M"), traces, strict=True):
        _report_block_reads(label, trace)


def _report_runs() -> None:
    stores = {runs: catalogs.sweep_store(runs) for runs in (100, 100_000)}
    few, many = time_zooms(*((store, catalogs.run_id(7)) for store in stores.values()))
    _report_growth("100 to 100,000 runs", few, many)
    for runs, store in stores.items():
        searches = (f"run={catalogs.run_id(row)}" for row in range(10, 30))
        first, *others = (timed(partial(zoom, store, search)).wall_ms for search in searches)
        report(f"{runs:,} runs: a worker's first timeline after a change", first, "ms")
        report(f"{runs:,} runs: another run's first zoom", statistics.median(others), "ms")


def main() -> None:
    _report_rows()
    _report_runs()

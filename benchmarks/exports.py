"""An export to Perfetto, and the Query page's examples, on a generated trace of 5M events."""

import os
import time
from functools import partial

from benchmarks.measure import in_new_process, report
from benchmarks.stores import ROWS, trace_store
from jouletrace.api.query import scope
from jouletrace.api.timeline import perfetto_pieces
from jouletrace.loaders.store.catalog import Catalog
from jouletrace.loaders.store.sql_process import run_confined
from jouletrace.loaders.traces.timelines import open_timeline
from jouletrace.models.filters import Filters

_RUN = "5m"


def _export(share: float) -> tuple[int, int, float]:
    """Give the events, the bytes and the CPU seconds of the first `share` of the run."""
    catalog = Catalog(trace_store(_RUN))
    timeline = open_timeline(
        catalog, [_RUN], 0, round(share * open_timeline(catalog, [_RUN]).end_ns)
    )
    started_s = time.process_time()
    size_bytes = sum(map(len, perfetto_pieces(timeline)))
    return timeline.zooms[0].count(), size_bytes, time.process_time() - started_s


def main() -> None:
    found = scope(Catalog(trace_store(_RUN)), Filters())
    for share in (0.02, 0.2):
        (events, size_bytes, cpu_s), peak_mb = in_new_process(partial(_export, share))
        report(f"Perfetto, {events:,} events: CPU time for each", cpu_s / events * 1e6, "µs")
        report("  bytes for each", size_bytes / events, "B")
        report("  peak memory", peak_mb, "MB", at_most=400)
    queries = {"SELECT 1": "SELECT 1"} | {each.title: each.sql for each in found.examples}
    for title, sql in queries.items():
        before_s = sum(os.times()[2:4])
        run_confined(found.tables, sql)
        report(
            f"Query over {ROWS[_RUN]:,} events, CPU: {title}", sum(os.times()[2:4]) - before_s, "s"
        )

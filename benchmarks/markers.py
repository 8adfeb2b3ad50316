"""What markers add to a zoom: for a run with none, and for one with a million."""

import statistics
import tempfile
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.measure import report, timed
from jouletrace.loaders.store.store import Store
from jouletrace.loaders.traces.markers import read_markers
from jouletrace.loaders.traces.reader import Trace
from jouletrace.loaders.traces.writer import TraceWriter
from jouletrace.models.trace import marks, policy_tracks
from jouletrace.models.trace.markers import FREQUENCY_KHZ, KSOFTIRQD_WAKEUP, NMAP_INTENSIVE
from jouletrace.models.trace.series import EVENTS
from jouletrace.models.trace.window import Window

MARKERS, CORES, RUN_NS = 1_000_000, 16, 60 * 10**9


def _trace(store: Store, count: int) -> Trace:
    rng = np.random.default_rng(0)
    kinds = rng.choice([FREQUENCY_KHZ, KSOFTIRQD_WAKEUP, NMAP_INTENSIVE], count, p=[0.8, 0.1, 0.1])
    with TraceWriter(store) as writer:
        writer.add(EVENTS, {"t_ns": np.arange(CORES), "cpu": np.arange(CORES)})
        writer.add_markers(
            {
                "t_ns": np.sort(rng.integers(0, RUN_NS, count)),
                "cpu": rng.integers(0, CORES, count),
                "kind": kinds,
                "value": rng.integers(12, 33, count) * 1e5,
            }
        )
        return Trace(store.path(writer.finish(RUN_NS)["trace_path"]))


def _tracks(trace: Trace, span_ns: int) -> None:
    own = marks.within(read_markers(trace), 0, span_ns, trace.cpus)
    window = Window(0, span_ns, span_ns // 600, trace.cpus, None, frozenset(), {}, {}, None, own)
    if own:
        policy_tracks.level_steps(window, FREQUENCY_KHZ)
        policy_tracks.wakeups(window)
        policy_tracks.decisions(window)


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        for count, most_ms in ((0, 1), (MARKERS, 25)):
            trace = _trace(Store(Path(scratch)), count)
            first_ms = timed(partial(read_markers, trace)).cpu_ms
            report(f"{count:,} markers: CPU time to read them, once", first_ms, "ms")
            for share in (1, 0.01):
                zoom = partial(_tracks, trace, int(share * RUN_NS))
                cpu_ms = statistics.median(timed(zoom).cpu_ms for _ in range(15))
                report(
                    f"  added to a zoom on {share:.0%} of the run", cpu_ms, "ms", at_most=most_ms
                )

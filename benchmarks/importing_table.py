"""Importing a table of a million runs, and importing it again.

Set JOULETRACE_BENCH_PEER to release 0.1.0's `jouletrace` program to time its import as well.
"""

import os
import tempfile
from pathlib import Path

from benchmarks.measure import report
from benchmarks.scaling import cost, table_of_runs
from jouletrace.loaders.store.catalog import Catalog
from jouletrace.loaders.store.store import Store

_RUNS = 1_000_000


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        store = Path(name, "store")
        table = table_of_runs(Path(name), _RUNS)
        first_s, first_mb = cost(["import", table, "--store", store])
        imported = Catalog(Store(store))
        again_s, again_mb = cost(["import", table, "--store", store])
        assert len(imported) == _RUNS and Catalog(Store(store)).version == imported.version
        report(f"Import of a table of {_RUNS:,} runs, CPU time", first_s, "s")
        report("  peak memory", first_mb, "MB", at_most=1000)
        report("The same table again, CPU time", again_s, "s")
        report("  against the first import", again_s / first_s, "×", at_most=1)
        report("  peak memory", again_mb, "MB", at_most=1000)
        peer_s = peer_mb = None
        if peer := os.environ.get("JOULETRACE_BENCH_PEER"):
            peer_s, peer_mb = cost(["import", table, "--store", Path(name, "peer")], peer)
        report("Peer: release 0.1.0's first import, CPU time", peer_s, "s")
        report("  peak memory", peer_mb, "MB")
        report("  against our first import", peer_s and peer_s / first_s, "×", at_least=4)

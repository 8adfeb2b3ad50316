"""The CPU time until the Model page has its intervals, its comparison of α and β, and its errors.

Set JOULETRACE_BENCH_PEER to release 0.1.0's `jouletrace` program, and JOULETRACE_STUDY_DATA.
"""

import io
import json
import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import pandas as pd

from benchmarks.fit import coverage
from benchmarks.measure import report
from benchmarks.study import study_folder

ROUNDS = 3
FASTER = 4
# The largest sweep of the slowest closed loop, which the targets are for, and of the open loops.
SLOWEST = "workload=netpipe&load=65536&system=linux_tuned"
_SWEEPS = (SLOWEST, "workload=memcached&load=200000&system=linux_tuned")
_WARM_UP = "workload=memcached-silo"
# The stages that each part of the page waits for. The last two are asked for together.
_WAITS = {
    "Intervals": ("first", "late"),
    "Comparison of α and β": ("first", "late", "last"),
    "Cross-validated errors": ("first", "late", "checks"),
}


def _visit(program: Path, store: Path) -> dict[str, Any]:
    """Open each sweep in a new process of the installation that this program belongs to."""
    script = Path(__file__).with_name("model_requests.py")
    command = [str(program.with_name("python")), "-P", str(script), _WARM_UP, *_SWEEPS]
    environment = os.environ | {"JOULETRACE_STORE": str(store), "OPENBLAS_NUM_THREADS": "1"}
    return dict(json.loads(subprocess.check_output(command, env=environment)))


def _wait_s(visits: list[dict[str, Any]], sweep: str, stages: tuple[str, ...]) -> float:
    # Release 0.1.0 has no stage of checks: its errors come with its intervals.
    spent = [visit[sweep]["cpu_s"] for visit in visits]
    return statistics.median(sum(cpu_s.get(stage, 0) for stage in stages) for cpu_s in spent)


def _report_change(own: str, peers: str) -> None:
    keys = ["load", "system", "itr_mode", "parameter"]
    new, old = (pd.read_csv(io.StringIO(text)).set_index(keys) for text in (own, peers))
    moved = (new[["value", "low", "high"]] - old[["value", "low", "high"]]).abs()
    # The page shows two decimals.
    report(
        f"  Largest change in {len(old)} exponents", moved.value.max(skipna=False), at_most=0.005
    )
    # With 200 replicates, another seed moves an end by about 5% of the width.
    share_pct = 100 * (moved[["low", "high"]].max(axis=1) / (old.high - old.low)).max(skipna=False)
    report("  and in an end of an interval, over its width", share_pct, "%", at_most=5)


def main() -> None:
    peer, tables = (
        os.environ.get("JOULETRACE_BENCH_PEER"),
        sorted(study_folder().glob("paper/*.csv")),
    )
    if not peer or not tables:
        report("Set JOULETRACE_BENCH_PEER and JOULETRACE_STUDY_DATA", None, "×", at_least=FASTER)
        return
    with tempfile.TemporaryDirectory() as folder:
        store, programs = Path(folder) / "store", (Path(sys.executable), Path(peer))
        subprocess.run([peer, "import", *tables, "--store", store], check=True, capture_output=True)
        rounds = [[_visit(program, store) for program in programs] for _ in range(ROUNDS)]
    own, peers = map(list, zip(*rounds, strict=True))
    for sweep in _SWEEPS:
        print(f"\n/model?{sweep}")
        for what, stages in _WAITS.items():
            is_judged = sweep == SLOWEST and "checks" not in stages
            for title, counted, target in (
                (f"  {what}", stages, FASTER if is_judged else None),
                ("    once the curves are there", stages[1:], None),
            ):
                own_s, peer_s = _wait_s(own, sweep, counted), _wait_s(peers, sweep, counted)
                title += f": {own_s:.2f} s, against {peer_s:.2f} s"
                report(title, peer_s / own_s, "×", at_least=target)
        _report_change(own[0][sweep]["exponents"], peers[0][sweep]["exponents"])
    coverage()

"""How fast `compare` and `explain` answer on the study, and on ten times the study."""

import statistics
import tempfile
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path

import pandas as pd

import jouletrace
from benchmarks.measure import report, timed
from benchmarks.stores import cached
from benchmarks.study import study_folder
from jouletrace.api import workloads
from jouletrace.api.library import Store
from jouletrace.models.metrics import DERIVED

COPIES = 10


def _import(path: Path, folder: Path) -> None:
    # The study has a damaged line, and a workload with no load.
    with warnings.catch_warnings(action="ignore"):
        jouletrace.open(folder).import_(path)


def study_store() -> Store:
    return jouletrace.open(cached("study-paper", partial(_import, study_folder() / "paper")))


def larger_store(study: Store) -> Store:
    """One more knob gives every workload ten times the settings, and so ten times the pairs."""

    def build(folder: Path) -> None:
        runs = study.runs().drop(columns=["run_id", "source", *(each.name for each in DERIVED)])
        runs = runs.dropna(axis=1, how="all")
        with tempfile.TemporaryDirectory() as scratch:
            copies = pd.concat(runs.assign(knob_copy=copy) for copy in range(COPIES))
            copies.to_csv(table := Path(scratch, "runs.csv"), index=False)
            _import(table, folder)

    return jouletrace.open(cached(f"study-paper-{COPIES}-times", build))


def _questions(store: Store) -> dict[str, Callable[[], object]]:
    compare = partial(store.compare, "linux_tuned", "ebbrt_tuned", by="system")
    found: dict[str, Callable[[], object]] = {"compare on all four workloads": compare}
    for name in ("memcached", "netpipe"):
        run_id = store.runs(workload=name, system="linux_tuned").run_id[0]
        found[f"compare on {name}"] = partial(compare, workload=name)
        found[f"explain on {name}"] = partial(store.explain, run_id)
    return found


def medians_ms(ask: Callable[[], object]) -> tuple[float, float]:
    """Give the wall time and the CPU time, with the workloads read afresh each time."""
    times = []
    for _ in range(4):
        workloads._load.cache_clear()
        times.append(timed(ask))
    return (
        statistics.median(each.wall_ms for each in times[1:]),
        statistics.median(each.cpu_ms for each in times[1:]),
    )


def main() -> None:
    if not (study_folder() / "paper").is_dir():
        report("Speed on the study: set JOULETRACE_STUDY_DATA", None)
        return
    study = study_store()
    larger = larger_store(study)
    assert len(larger.runs()) == COPIES * len(study.runs())
    for (what, ask), ask_larger in zip(
        _questions(study).items(), _questions(larger).values(), strict=True
    ):
        wall_ms, cpu_ms = medians_ms(ask)
        report(what, wall_ms, "ms", at_most=1000)
        report("  in CPU time", cpu_ms, "ms", at_most=1000)
        growth = medians_ms(ask_larger)[1] / cpu_ms
        report(f"  at {COPIES} times the size, in CPU time", growth, "×", at_most=COPIES)
    peer_ms = medians_ms(study.pareto)[1]
    report("Peer: pareto on all four workloads, CPU time", peer_ms, "ms")

"""Time and memory at ten times a job's usual size."""

import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.measure import report
from benchmarks.stores import trace_store
from rigs.servers import COMMAND

# A small launcher, since a child's peak memory counts that of the process that forked it.
_MEASURE = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print(used.ru_utime + used.ru_stime, used.ru_maxrss * 1024 / 1e6)
"""


def cost(arguments: list[object], program: object = COMMAND) -> list[float]:
    """CPU seconds and peak MB."""
    command = [sys.executable, "-c", _MEASURE, str(program), *map(str, arguments)]
    return [float(word) for word in subprocess.check_output(command).split()]


def table_of_runs(folder: Path, runs: int, own_columns: int = 0, suffix: str = "csv") -> Path:
    random, path = np.random.default_rng(0), folder / f"{runs}-{own_columns}.{suffix}"
    if not path.exists():
        table = pd.DataFrame(
            {"itr_us": np.arange(runs) // 50, "dvfs_ghz": 1 + np.arange(runs) % 10 / 10}
            | {n: random.uniform(50, 900, runs).round(2) for n in ("time_s", "p99_us", "energy_j")}
            | {f"own{n}x": random.integers(0, 999, runs) for n in range(own_columns)}
        )
        (table.to_csv if suffix == "csv" else table.to_excel)(path, index=False)
    return path


def _jobs(folder: Path) -> dict[str, tuple[int, Callable[[int], list[object]]]]:
    """Each job's usual size, and its command line at a size."""

    def imported(table: Path) -> list[object]:
        return ["import", table, "--store", tempfile.mkdtemp(dir=folder)]

    def stored(runs: int) -> Path:
        if not (store := folder / f"store-{runs}").exists():
            cost(["import", table_of_runs(folder, runs), "--store", store])
        return store

    def exported(link: str, runs: int) -> list[object]:
        return ["export", link, "-o", folder / "view.csv", "--store", stored(runs)]

    timeline = ["timeline", "5m", "--store", trace_store("5m").root, "--format", "csv"]
    return {
        "Import, rows of a table": (20_000, lambda n: imported(table_of_runs(folder, n))),
        "Import, columns of 2,000 rows": (90, lambda n: imported(table_of_runs(folder, 2000, n))),
        "Import, rows of a workbook": (
            2000,
            lambda n: imported(table_of_runs(folder, n, 0, "xlsx")),
        ),
        "Fronts, runs": (20_000, lambda n: ["pareto", "--store", stored(n)]),
        "Heat map, runs": (20_000, lambda n: exported("/explore?plot=heatmap", n)),
        "Timeline, buckets": (600, lambda n: [*timeline, "--buckets", n]),
    }


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        for job, (usual, arguments) in _jobs(Path(name)).items():
            small, large = (
                [
                    *map(
                        statistics.median,
                        zip(*(cost(arguments(n)) for _ in range(3)), strict=True),
                    )
                ]
                for n in (usual, 10 * usual)
            )
            for unit, before, after in zip(("s of CPU", "MB"), small, large, strict=True):
                what = f"{job}, {usual:,} × 10: {before:.3g} to {after:.3g} {unit}"
                report(what, after / before, "×", at_most=10)

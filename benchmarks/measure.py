"""Time things, and print each figure beside its target."""

import multiprocessing
import os
import re
import statistics
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import numpy as np

Result = TypeVar("Result")

# What `report` found short of its target in this process.
missed_targets: list[str] = []


@dataclass(frozen=True)
class Timing:
    wall_ms: float
    cpu_ms: float


def timed(action: Callable[[], object]) -> Timing:
    wall_s, cpu_s = time.perf_counter(), time.process_time()
    action()
    return Timing((time.perf_counter() - wall_s) * 1e3, (time.process_time() - cpu_s) * 1e3)


def median_ms(action: Callable[[], object], repeats: int = 7, warm_ups: int = 1) -> float:
    """The median wall time."""
    for _ in range(warm_ups):
        action()
    return statistics.median(timed(action).wall_ms for _ in range(repeats))


def in_new_process(action: Callable[[], Result]) -> tuple[Result, float | None]:
    """The result of a picklable action, and the most memory that its process held, in MB."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(action).result(), pool.submit(_peak_memory_mb).result()


def _peak_memory_mb() -> float | None:
    # getrusage would count the parent's memory too: its peak survives fork and exec.
    status = Path("/proc/self/status")
    found = re.search(r"VmHWM:\s*(\d+) kB", status.read_text()) if status.exists() else None
    return int(found[1]) * 1024 / 1e6 if found else None


def p95(values: list[float]) -> float:
    return float(np.percentile(values, 95, method="higher"))


def report(
    what: str,
    figure: float | None,
    unit: str = "",
    *,
    at_most: float | None = None,
    at_least: float | None = None,
) -> None:
    """Print a figure, with its target if it has one. None stands for not measured."""
    verdict = ""
    if at_most is not None or at_least is not None:
        target = f"≤ {at_most:,g}" if at_most is not None else f"≥ {at_least:,g}"
        verdict = f"target {target} {unit}".rstrip()
        if figure is not None:
            met = (at_most is None or figure <= at_most) and (
                at_least is None or figure >= at_least
            )
            verdict += ": met" if met else ": MISSED"
            if not met:
                missed_targets.append(what)
    if figure is None:
        shown, unit = "not measured", ""
    else:
        shown = f"{figure:,.0f}" if abs(figure) >= 100 else f"{figure:.3g}"
    print(f"{what:<66}{shown:>14} {unit:<7}{verdict}".rstrip(), flush=True)


def describe_machine() -> str:
    return f"{os.cpu_count()} cores, load average {os.getloadavg()[0]:.1f}"

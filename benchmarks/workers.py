"""What the gunicorn workers of this process's one server use. Linux only."""

import os
import statistics
from pathlib import Path


def _children(pid: str) -> list[str]:
    return [c for f in Path("/proc", pid).glob("task/*/children") for c in f.read_text().split()]


def worker_folders() -> list[Path]:
    """Find their folders in /proc, before this process starts anything else."""
    (master,) = _children("self")
    return [Path("/proc", pid) for pid in _children(master)]


def total_cpu_s(workers: list[Path]) -> float:
    fields = [(each / "stat").read_text().rpartition(")")[2].split() for each in workers]
    return sum(int(own[11]) + int(own[12]) for own in fields) / os.sysconf("SC_CLK_TCK")


def mean_memory_mb(workers: list[Path]) -> float:
    pages = [int((each / "statm").read_text().split()[1]) for each in workers]
    return statistics.mean(pages) * os.sysconf("SC_PAGE_SIZE") / 1e6

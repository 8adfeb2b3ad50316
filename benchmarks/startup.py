"""The time to `import jouletrace` and to print `--help`.

Set JOULETRACE_BENCH_PEER to another installation's `jouletrace` program to time its help as well.
"""

import os
import resource
import statistics
import subprocess
import sys
import time

from benchmarks.measure import report
from rigs.servers import COMMAND

_REPEATS = 15
_TARGET_MS = 300


def _wall_and_cpu_ms(command: list[str]) -> tuple[float, float]:
    def clocks_s() -> tuple[float, float]:
        used = resource.getrusage(resource.RUSAGE_CHILDREN)
        return time.perf_counter(), used.ru_utime + used.ru_stime

    before = clocks_s()
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    after = clocks_s()
    return (after[0] - before[0]) * 1e3, (after[1] - before[1]) * 1e3


def main() -> None:
    commands = {
        "import jouletrace": [sys.executable, "-c", "import jouletrace"],
        "jouletrace --help": [str(COMMAND), "--help"],
    }
    if peer := os.environ.get("JOULETRACE_BENCH_PEER"):
        commands["The peer's --help"] = [peer, "--help"]
    # In turns, so that all meet the same load. The first turn fills the caches.
    turns = [list(map(_wall_and_cpu_ms, commands.values())) for _ in range(_REPEATS + 1)][1:]
    for name, times in zip(commands, zip(*turns, strict=True), strict=True):
        wall_ms, cpu_ms = map(statistics.median, zip(*times, strict=True))
        report(f"{name}, CPU time", cpu_ms, "ms", at_most=None if "peer" in name else _TARGET_MS)
        report(f"{name}, wall time", wall_ms, "ms")

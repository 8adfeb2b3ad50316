"""NMAP's reaction time; the echo server's three modes across loads; and how late sleeps end.

It needs root. All traffic stays on veth pairs between namespaces of its own, and cpufreq is a
stand-in tree.
"""

import csv
import json
import os
import signal
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from benchmarks.measure import report
from jouletrace.collector.commands import started
from jouletrace.collector.echo.building import NAME, build_echo, find_compiler
from jouletrace.collector.testbed.link import Link, run, veth_link
from jouletrace.collector.tracing.compiling import find_clang
from jouletrace.models.trace.markers import NMAP_INTENSIVE
from rigs import traffic
from rigs.machines import POLICY, put, server

BURSTS, BURST_PACKETS, BURST_GAP_S = 300, 192, 0.035
LOADS_RPS, LOAD_S = (1_000, 10_000, 50_000, 200_000), 3
SERVERS = {
    "blocking": ("--mode", "blocking"),
    "busy_poll": ("--mode", "busy_poll"),
    "metronome": ("--mode", "metronome"),
    "metronome, V = 100 µs": ("--mode", "metronome", "--vacation-us", "100"),
}
SLEEPS_US, SLEEPS = (1, 10, 100), 10_000
# Beyond this, the agent would be slower than a server's own change of frequency.
FREQUENCY_CHANGE_US = 520

_CPUS = sorted(os.sched_getaffinity(0))
_SPIN = "import time\nend = time.monotonic() + 60\nwhile time.monotonic() < end: pass"


def _on(cpu: int, *command: object) -> list[str]:
    return ["taskset", "-c", str(cpu), *map(str, command)]


def _reaction(link: Link, folder: Path, what: str) -> None:
    host = server(folder / "tree")
    put(host, {f"{POLICY}1/affected_cpus": f"1-{os.cpu_count()}"})
    program, log = Path(sys.executable).with_name("jouletrace"), folder / "decisions.csv"
    flags = "--ni-packets", 32, "--cu-ratio", 1, "--duration-s", 120, "--decisions", log
    places = "--interface", "server0", "--host-root", host.root, "--state-folder", folder / "state"
    command = link.server.command(program, "govern", "nmap", *flags, *places, "--format", "json")
    sender = traffic.__file__, "bursts", link.server.address, BURSTS, BURST_PACKETS, BURST_GAP_S
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as agent:
        try:
            assert agent.stderr and any(line.startswith(b"Governing") for line in agent.stderr)
            run(*link.client.command(sys.executable, *sender))
        finally:
            agent.send_signal(signal.SIGINT)
        (row,) = json.loads(agent.communicate()[0])
    kinds = [each["kind"] for each in csv.DictReader(log.read_text().splitlines())]
    report(f"NMAP, {what}: notices for {BURSTS} bursts", kinds.count(NMAP_INTENSIVE))
    report("  reaction, median", row["reaction_p50_us"], "µs", at_most=FREQUENCY_CHANGE_US)
    report("  reaction, p99", row["reaction_p99_us"], "µs")


def _nmap() -> None:
    # In memory, as sysfs is: a disk's truncations would be most of the figure.
    with veth_link() as link, tempfile.TemporaryDirectory(dir="/dev/shm") as name:
        # The delay lets a burst queue up, as a faster link would.
        link.server.write("gro_flush_timeout", 4_000_000)
        link.server.write("napi_defer_hard_irqs", 1)
        _reaction(link, Path(name), "idle cores")
        with ExitStack() as stack:
            for cpu in _CPUS:
                stack.enter_context(started(_on(cpu, sys.executable, "-c", _SPIN), Path()))
            _reaction(link, Path(name), "busy cores")


def _served(link: Link, echo: Path, flags: tuple[str, ...], rate_rps: int) -> dict[str, Any]:
    """The server has the last core, and the load generator the first."""
    where = "--address", link.server.address
    serve = link.server.command(*_on(_CPUS[-1], echo, "serve", *where, *flags))
    load = _on(_CPUS[0], echo, "load", *where, "--rate-rps", rate_rps, "--duration-s", LOAD_S)
    with started(serve, Path()) as process:
        results = json.loads(run(*link.client.command(*load)))
        process.end()
        own = json.loads(process.output()[0].splitlines()[-1])
    return own | results | {"cpu_pct": 100 * own["cpu_s"] / own["time_s"]}


def _modes(echo: Path) -> None:
    columns = {
        "achieved_rps": ",.0f",
        "cpu_pct": ".1f",
        "p50_us": ",.1f",
        "p99_us": ",.1f",
        "loss_pct": ".3f",
        "mean_vacation_us": ".1f",
    }
    print(f"\n{'server':<24}{'load_rps':>9}", *(f"{name:>16}" for name in columns))
    with veth_link() as link:
        for rate_rps in LOADS_RPS:
            for name, flags in SERVERS.items():
                found = _served(link, echo, flags, rate_rps)
                cells = (
                    format(found[n], form) if n in found else "–" for n, form in columns.items()
                )
                print(f"{name:<24}{rate_rps:>9,}", *(f"{cell:>16}" for cell in cells), flush=True)
    print()


def _sleeps(echo: Path) -> None:
    for sleep_us in SLEEPS_US:
        for slack_ns in (0, 1):
            flags = "--sleep-us", sleep_us, "--count", SLEEPS, "--slack-ns", slack_ns
            found = json.loads(run(str(echo), "sleeps", *map(str, flags)))
            what = f"Lateness of a {sleep_us} µs sleep, slack {found['slack_ns']:,} ns"
            report(f"{what}, median", found["late_p50_us"], "µs")
            report("  p99", found["late_p99_us"], "µs")


def main() -> None:
    if os.geteuid() or not (find_clang() and find_compiler()):
        report("Live policies (need root, clang and a C compiler)", None)
        return
    _nmap()
    with tempfile.TemporaryDirectory() as name:
        echo = build_echo(Path(name, NAME))
        _modes(echo)
        _sleeps(echo)

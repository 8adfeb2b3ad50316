"""`govern plan` against stock and one setting: on the simulated day, and on the test bed.

The test bed has a real memcached and the kernel's software delay, but no meter and no frequency to
set. So it shows the decisions, the latency and the polls saved, and says nothing of energy.
"""

import os
import shutil
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import jouletrace
from benchmarks.measure import report
from jouletrace.collector.commands import started
from jouletrace.collector.knobs.knob import wait_until
from jouletrace.collector.testbed.link import Link, run, veth_link
from jouletrace.loaders.importing import simulating
from jouletrace.loaders.store.store import Store
from rigs import traffic
from rigs.servers import COMMAND

_LOADS_RPS = (1000, 4000, 12_000, 4000, 1000)
_PHASE_S = 4
_REPEATS = 3
# Written by hand. With no frequency to trade, the best delay here hardly depends on the load.
_STEPS = {2500: 800, 8000: 400, 24_000: 200}


def _simulated_day(folder: Path) -> None:
    day = simulating.read_simulation(simulating.built_in_path("day"))
    simulating.store_simulations(Store(folder / "simulated"), [day])
    means = jouletrace.open(folder / "simulated").runs().groupby("system").mean(numeric_only=True)
    for system, row in means.iterrows():
        report(f"Simulated day, {system}: power", row.power_w, "W")
        report(f"Simulated day, {system}: p99", row.p99_us, "µs")


def _write_plan(path: Path) -> None:
    steps = [
        f"[[schedule]]\nfrom_load = {low}\nup_to_load = {high}\nsetting.itr_us = {_STEPS[high]}\n"
        for low, high in zip([0, *_STEPS], _STEPS, strict=False)
    ]
    path.write_text('workload = "memcached"\npackets_per_request = 1\n' + "".join(steps))


def _trial(link: Link, strategy: str, folder: Path) -> list[dict[str, object]]:
    """Run the load once under a recording, and give each phase's latency."""
    delay_us = min(_STEPS.values()) if strategy == "static" else 0
    link.server.write("gro_flush_timeout", delay_us * 1000)
    link.server.write("napi_defer_hard_irqs", 100 if delay_us else 0)
    verb: list[object] = [
        "record",
        "--campaign",
        "bed",
        "--workload",
        "memcached",
        "--system",
        strategy,
    ]
    if strategy == "schedule":
        verb = ["govern", "plan", folder / "plan.toml", "--record", "bed", "--state-folder", folder]
        verb += ["--epoch-ms", 200, "--hold-s", 1]
    flags = "--interface", link.server.interface, "--store", folder / "bed", "--duration-s", 120
    phases = [f"{load}:{_PHASE_S}" for load in _LOADS_RPS]
    load = sys.executable, traffic.__file__, "paced", link.server.address, 11211, *phases
    command = link.server.command(COMMAND, *verb, *flags)
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as agent:
        assert agent.stderr
        next(line for line in agent.stderr if b"Ctrl-C" in line)
        timed = np.loadtxt(run(*link.client.command(*load)).splitlines())
        agent.send_signal(signal.SIGINT)
        agent.communicate()
    return [
        {"system": strategy, "phase": phase}
        | {f"p{n}_us": np.percentile(timed[timed[:, 0] == phase, 1], n) for n in (50, 99)}
        for phase in range(len(_LOADS_RPS))
    ]


def _test_bed(folder: Path) -> None:
    _write_plan(folder / "plan.toml")
    with veth_link(threaded=True) as link:
        server = link.server.command("memcached", "-u", "root", "-l", link.server.address, "-t", 1)
        with started(server, folder):
            wait_until(lambda: bool(run(*link.server.command("ss", "-Hltn"))), 60)
            turns = ["stock", "static", "schedule"] * _REPEATS
            phases = pd.DataFrame([row for each in turns for row in _trial(link, each, folder)])
    runs = jouletrace.open(folder / "bed").runs()
    runs = runs.groupby("system").median(numeric_only=True)
    for system, own in phases.groupby("system"):
        for phase, row in own.groupby("phase").median(numeric_only=True).iterrows():
            for name in ("p50", "p99"):
                report(
                    f"Test bed, {system}, {_LOADS_RPS[phase]:,}/s: {name}", row[f"{name}_us"], "µs"
                )
        for name in ("interrupts", "polls", "rx_packets", "policy_decisions"):
            if pd.notna(value := runs[name][system]):
                report(f"Test bed, {system}: {name.replace('_', ' ')}", value)


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        _simulated_day(Path(name))
        if os.geteuid() or not shutil.which("memcached"):
            report("The test bed (needs root and memcached)", None)
        else:
            _test_bed(Path(name))

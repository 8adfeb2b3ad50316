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
_PHASE_S = 3
_REPEATS = 3
_PORT = 11211
_SYSTEMS = ("stock", "static", "schedule")
# The bound that the simulated day's plan was made for.
_SLA_US = 350
# Written by hand. With no frequency to trade, the best delay here hardly depends on the load.
_STEPS = {2500: 800, 8000: 400, 24_000: 200}


def _simulated_day(folder: Path) -> None:
    day = simulating.read_simulation(simulating.built_in_path("day"))
    simulating.store_simulations(Store(folder / "simulated"), [day])
    means = jouletrace.open(folder / "simulated").runs().groupby("system").mean(numeric_only=True)
    means = means.loc[["linux_default", "linux_tuned", "schedule"]].set_axis(_SYSTEMS)
    for system, row in means.iterrows():
        report(f"Simulated day, {system}: power", row.power_w, "W")
        report(f"Simulated day, {system}: p99", row.p99_us, "µs", at_most=_SLA_US)
    _report_savings("Simulated day", "power", means.power_w)


def _report_savings(place: str, what: str, costs: pd.Series) -> None:
    for peer in ("stock", "static"):
        ratio = costs["schedule"] / costs[peer]
        report(f"{place}: the schedule's {what} over {peer}", ratio, "×", at_most=0.99)


def _write_plan(path: Path) -> None:
    steps = [
        f"[[schedule]]\nfrom_load = {low}\nup_to_load = {high}\nsetting.itr_us = {_STEPS[high]}\n"
        for low, high in zip([0, *_STEPS], _STEPS, strict=False)
    ]
    path.write_text('workload = "memcached"\npackets_per_request = 1\n' + "".join(steps))


def _trial(link: Link, system: str, folder: Path) -> pd.DataFrame:
    """Run the load once under a recording, and give each request's phase and latency."""
    delay_us = min(_STEPS.values()) if system == "static" else 0
    link.server.write("gro_flush_timeout", delay_us * 1000)
    link.server.write("napi_defer_hard_irqs", 100 if delay_us else 0)
    verb: list[object] = ["record", "--system", system]
    if system == "schedule":
        verb = ["govern", "plan", folder / "plan.toml", "--record", "bed", "--state-folder", folder]
        verb += ["--epoch-ms", 200, "--hold-s", 1]
    flags = "--interface", link.server.interface, "--store", folder / "bed", "--duration-s", 120
    phases = [f"{load}:{_PHASE_S}" for load in _LOADS_RPS]
    load = sys.executable, traffic.__file__, "paced", link.server.address, _PORT, *phases
    command = link.server.command(COMMAND, *verb, *flags)
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as agent:
        try:
            assert agent.stderr
            line = agent.stderr.readline()
            while line.startswith(b"warning"):
                line = agent.stderr.readline()
            assert b"Ctrl-C" in line, line
            timed = np.loadtxt(run(*link.client.command(*load)).splitlines())
        finally:
            agent.send_signal(signal.SIGINT)
        errors = agent.communicate()[1]
    assert agent.returncode == 0, errors
    return pd.DataFrame(timed, columns=["phase", "latency_us"]).assign(system=system)


def _test_bed(folder: Path) -> None:
    _write_plan(folder / "plan.toml")
    with veth_link(threaded=True) as link:
        flags = "-u", "root", "-l", link.server.address, "-U", _PORT, "-t", 1
        with started(link.server.command("memcached", *flags), folder):
            assert wait_until(lambda: bool(run(*link.server.command("ss", "-Hlun"))), 60)
            requests = pd.concat([_trial(link, each, folder) for each in _SYSTEMS * _REPEATS])
    requests["load_rps"] = np.take(_LOADS_RPS, requests.phase.astype(int))
    runs = jouletrace.open(folder / "bed").runs().groupby("system").median(numeric_only=True)
    for system in _SYSTEMS:
        own, title = requests[requests.system == system], f"Test bed, {system}"
        for load_rps, latencies_us in own.groupby("load_rps").latency_us:
            for percent in (50, 99):
                # A request with no reply took for ever, so there is nothing to interpolate.
                latency_us = np.percentile(latencies_us, percent, method="higher")
                report(f"{title}: p{percent} at {load_rps:,}/s", latency_us, "µs")
        report(f"{title}: requests with no reply", 100 * np.isinf(own.latency_us).mean(), "%")
        report(f"{title}: packets received", runs.rx_packets[system])
        report(f"{title}: polls with packets", runs.polls[system])
        report(f"{title}: all polls", runs.napi_polls[system])
    _report_savings("Test bed", "polls with packets", runs.polls)
    # One for each phase. Fewer would miss a change of load, and more would be hunting.
    excess = abs(runs.policy_decisions["schedule"] - len(_LOADS_RPS))
    report("Test bed: decisions", runs.policy_decisions["schedule"])
    report("Test bed: decisions missed or in excess", excess, at_most=0)


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        _simulated_day(Path(name))
        if os.geteuid() or not shutil.which("memcached"):
            report("The test bed (needs root and memcached)", None)
        else:
            _test_bed(Path(name))

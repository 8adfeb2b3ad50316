"""Sweeps on a stand-in tree, with real commands and a real store but no tracing."""

import json
import time
from dataclasses import dataclass, field
from pathlib import Path

import pytest

from jouletrace.collector.host import Host
from jouletrace.loaders.store.catalog import Catalog
from jouletrace.loaders.store.store import Store
from rigs.machines import NET, POLICY, server

# The load generator. Its latency follows the knobs that the tree has while it runs.
CLIENT = f"""#!/bin/sh
echo "$*" >> calls
read delay_ns < tree{NET}/gro_flush_timeout
read khz < tree{POLICY}0/scaling_max_freq
p99=$((delay_ns / 1000 + 240000000 / khz))
rate=$1
[ -e twist ] && . ./twist
echo "{{\\"p99_us\\": $p99, \\"achieved_rps\\": $rate $more}}"
"""


@dataclass
class Lab:
    folder: Path
    host: Host
    jouletrace: object
    has_energy: bool = True
    markers: list = field(default_factory=list)

    def write(self, systems, top="repeats = 1", workload="loads = [1000]", command=None):
        command = json.dumps(command or ["./client", "{load}"])
        (self.folder / "lab.toml").write_text(
            f'interface = "test0"\nsettle_s = 0\n{top}\n'
            f'[workload]\nname = "kv"\ncommand = {command}\n{workload}\n'
            f"[systems.linux_tuned]\n{systems}\n"
        )

    def twist(self, shell_text):
        (self.folder / "twist").write_text(shell_text)

    def run(self, verb, *arguments):
        store = ("--store", self.folder / "store", "--format", "json")
        return self.jouletrace(verb, self.folder / "lab.toml", *store, *arguments)

    def stored(self):
        return Catalog(Store(self.folder / "store")).runs()

    @property
    def calls(self):
        path = self.folder / "calls"
        return path.read_text().splitlines() if path.exists() else []


@pytest.fixture
def lab(tmp_path, monkeypatch, jouletrace):
    lab = Lab(tmp_path, server(tmp_path / "tree"), jouletrace)
    (tmp_path / "client").write_text(CLIENT)
    (tmp_path / "client").chmod(0o755)
    monkeypatch.setenv("JOULETRACE_HOST_ROOT", str(lab.host.root))

    class Meter:
        """In place of the Recorder: cost falls with the delay and rises with the frequency."""

        failure = None

        def __init__(self, store, interface, host, about=None, meters=()):
            self.about = about

        def __enter__(self):
            return self

        def __exit__(self, *_):
            pass

        def start(self):
            self.start_ns = time.monotonic_ns()
            delay_us = int(lab.host.read(f"{NET}/gro_flush_timeout")) / 1000
            ghz = int(lab.host.read(f"{POLICY}0/scaling_max_freq")) / 1e6
            self.cost = 20 + 5 * ghz**2 + 400 / (20 + delay_us)

        def stop(self):
            self.end_ns = time.monotonic_ns()

        def add_markers(self, markers):
            lab.markers += [(t_ns - self.start_ns, *rest) for t_ns, *rest in markers]

        def finish(self):
            cost = {"energy_j" if lab.has_energy else "cpu_busy_s": self.cost}
            return self.about | cost | {"time_s": 1.0, "origin": "simulated"}

    monkeypatch.setattr("jouletrace.collector.sweeps.bench.Recorder", Meter)
    return lab

"""The tutorial "I have a server", word for word, from an installed wheel and with real servers."""

import csv
import io
import os
import re
import shlex
import shutil
import subprocess
import sys
import venv

import pytest

from jouletrace.loaders.resources import ROOT
from rigs.servers import fetch, free_port, running
from tests.needs import need, run_program

pytestmark = pytest.mark.system

TUTORIAL = (ROOT / "docs/tutorial-server.md").read_text()
LINES = "".join(re.findall(r"```sh\n(.*?)```", TUTORIAL, re.S)).splitlines()


@pytest.fixture(scope="module")
def environment(tmp_path_factory):
    """What the tutorial's lines with sudo give: its packages, root, and jouletrace on the path."""
    need(os.geteuid() == 0, "root, to make network namespaces")
    packages = [name for line in LINES if "apt install" in line for name in line.split()[3:]]
    found = subprocess.run(
        ["dpkg-query", "-W", "-f", "${db:Status-Status} ", *packages],
        capture_output=True,
        text=True,
    )
    need(found.stdout.split() == ["installed"] * len(packages), f"apt install {' '.join(packages)}")
    folder = tmp_path_factory.mktemp("installed")
    run_program(sys.executable, "-m", "build", "--wheel", "--no-isolation", "-o", folder, ROOT)
    venv.create(folder / "env", with_pip=not shutil.which("uv"))
    install = ["uv", "pip", "install", "--python", folder / "env"]
    install = install if shutil.which("uv") else [folder / "env/bin/pip", "install"]
    run_program(*install, *folder.glob("*.whl"))
    return {
        "PATH": f"{folder}/env/bin:/usr/sbin:/usr/bin:/sbin:/bin",
        "HOME": str(folder),
        # Only so that the test meets no other user of this machine.
        "JOULETRACE_STATE_FOLDER": str(folder / "state"),
        "JOULETRACE_PORT": str(free_port()),
    }


def test_every_line_is_run_by_some_test():
    servers = "memcached|nginx|redis"
    assert [line for line in LINES if not re.search(f"^sudo |{servers}| serve ", line)] == []


@pytest.mark.parametrize("server", ["memcached", "nginx", "redis"])
def test_init_testbed_and_serve_give_a_front(server, environment, tmp_path):
    lines = [line for line in LINES if server in line and not line.startswith("sudo")]
    assert [line.split()[1] for line in lines[:3]] == ["init", "testbed", "pareto"]
    for line in lines:
        run_program("sh", "-c", line, cwd=tmp_path, env=environment)
    (serve,) = (shlex.split(line) for line in LINES if " serve " in line)
    search = next(iter(re.findall(rf"8050/(\?workload={server}[^>]*)>", TUTORIAL)), "")
    with running(serve, environment["JOULETRACE_PORT"], cwd=tmp_path, env=environment) as address:
        runs, points = (
            list(csv.DictReader(io.TextIOWrapper(fetch(f"{address}/export/{name}"), "utf-8")))
            for name in ("runs.csv", f"pareto.csv{search}")
        )
    assert len(runs) == 18
    assert {(run["origin"], run["status"]) for run in runs} == {("recorded", "ok")}
    for run in runs:
        time_s, requests = float(run["time_s"]), float(run["requests"])
        assert time_s * float(run["achieved_rps"]) == pytest.approx(requests, rel=1e-3)
        # Each request is one packet, and a few more acknowledge replies or open connections.
        assert 0.97 * requests < float(run["rx_packets"]) < 1.2 * requests
        assert bool(run["energy_j"]) != ("no energy" in run["notes"])
        assert float(run["server_cpu_s"]) > 0.05 * time_s
    delays_us = {float(point["itr_us"]): point for point in points}
    assert sorted(delays_us) == [0, 20, 50, 100, 200, 400]
    assert float(delays_us[400]["polls"]) < float(delays_us[0]["polls"])
    assert any(point["on_front"].lower() == "true" for point in points)

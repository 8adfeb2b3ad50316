"""`make testbed`, with a shorter sweep: a real server, load generator, delay and trace."""

import io
import json
import os
import re
import shutil
import sys

import pandas as pd
import pytest

from jouletrace.collector.testbed.link import run
from jouletrace.collector.testbed.sweep import TEMPLATE
from jouletrace.loaders.resources import ROOT
from jouletrace.loaders.store.catalog import Catalog
from jouletrace.loaders.store.store import Store
from rigs.servers import COMMAND
from rigs.views import app_client
from tests.needs import need, run_program

# Far apart, since on a busy machine the scheduler adds milliseconds of its own.
SHORT_US, LONG_US = 500, 40_000
SHORTER = {"repeats": "1\nbaseline = false", "loads": 2000, "duration_s": "1\nwarmup_runs = 0"}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    need(shutil.which("sockperf"), "sockperf: apt install sockperf")
    folder, text = tmp_path_factory.mktemp("testbed"), TEMPLATE.read_text()
    for key, value in (SHORTER | {"itr_us": [SHORT_US, LONG_US]}).items():
        text = re.sub(rf"(?m)^{key} = .*", f"{key} = {value}", text)
    # The hook leaves the namespace's name, to check on its removal.
    hook = f'after = ["sh", "-c", "echo CLIENT_NAMESPACE > $0", "{folder}/namespace"]\noutput ='
    (folder / "short.toml").write_text(text.replace("output =", hook))
    paths = folder / "store", folder / "short.toml"
    variables = {"PATH": os.environ["PATH"], "JOULETRACE_STATE_FOLDER": folder / "state"}
    run_program(
        sys.executable, "-m", "jouletrace.collector.testbed", *paths, cwd=ROOT, env=variables
    )
    return folder


@pytest.fixture(scope="module")
def runs(folder):
    return Catalog(Store(folder / "store")).runs().set_index("itr_us")


def test_packets_and_bytes_equal_the_interfaces_counters_under_a_delay(runs):
    gaps = [f"{way}_{what}_gap" for way in ("rx", "tx") for what in ("packets", "bytes")]
    assert (runs[[*gaps, "lost_events"]] == 0).all(axis=None)
    # sockperf's own count is a witness that shares nothing with the kernel's.
    assert runs.rx_packets.to_list() == pytest.approx(runs.requests.to_list(), rel=0.1)
    assert (runs.requests > 1000).all()


def test_a_longer_delay_gives_fewer_polls_larger_batches_and_later_replies(runs):
    short, long = runs.loc[SHORT_US], runs.loc[LONG_US]
    assert long.polls < short.polls / 2
    assert long.rx_packets / long.polls > 2 * short.rx_packets / short.polls
    assert long.p50_us > LONG_US / 4
    assert set(runs.origin) == {"recorded"}
    assert set(runs.itr_method) == {"software"}


def test_the_dashboard_shows_the_sweep(folder, runs):
    client = app_client(store=folder / "store")

    def table(address):
        reply = client.get(f"/export/{address}")
        assert reply.status_code == 200, reply.text
        return pd.read_csv(io.StringIO(reply.text))

    assert set(table("pareto.csv?sla_us=off").itr_us) == {SHORT_US, LONG_US}
    timeline = table(f"timeline.csv?run={runs.run_id[LONG_US]}")
    assert timeline.rx_bytes.sum() == runs.rx_bytes[LONG_US]


def test_it_cleans_up_after_itself(folder):
    name = (folder / "namespace").read_text().strip().removesuffix("-client")
    assert name.startswith("jouletrace-")
    assert name not in run("ip", "netns", "list")
    assert [path.name for path in (folder / "state").iterdir()] == ["lock"]


# It starts slowly, sends 500 packets in half a second or more, and is slow to end.
CLIENT = """
import json, socket, sys, time
time.sleep(0.3)
sender, began_s = socket.socket(type=socket.SOCK_DGRAM), time.monotonic()
for _ in range(500):
    time.sleep(0.001)
    sender.sendto(b"x", (sys.argv[1], 9))
time_s = time.monotonic() - began_s
print(json.dumps({"requests": 500, "achieved_rps": 500 / time_s, "bench_time_s": time_s}))
time.sleep(0.2)
"""
FOR_TWO_MACHINES = """
interface = "eth7"
delay_method = "nic"
repeats = 1
settle_s = 0
[workload]
name = "udp"
server = ["sleep", "60"]
# As over a real ssh, what this leaves in the background must live on.
before = ["ssh", "loadgen", "sleep 60 & echo $! > pid"]
command = [
    "ssh", "-o", "BatchMode=yes", "me@loadgen",
    "readlink /proc/$(cat pid)/exe && PYTHON client.py 10.9.8.7",
]
warmup_runs = 0
steady = true
[systems.linux_tuned]
itr_us = [100, "adaptive"]
dvfs_ghz = [1.2, 2.4]
[systems.linux_performance]
dvfs_ghz = "performance"
[meters.wall]
command = ["sh", "-c", "[ $(readlink /proc/self/ns/net) = 'HOME' ] && echo 200"]
every_s = 0.02
"""


def test_a_file_for_two_machines_runs_on_one_and_leaves_it_alone(host, tmp_path):
    text = FOR_TWO_MACHINES.replace("PYTHON", f"{sys.executable} -S")
    (tmp_path / "two.toml").write_text(text.replace("HOME", os.readlink("/proc/self/ns/net")))
    (tmp_path / "client.py").write_text(CLIENT)
    shutil.rmtree(host.path("/sys/class/powercap"))
    changed_ns = {path: path.stat().st_mtime_ns for path in host.path("/sys/devices").rglob("*")}
    rows = json.loads(run_program(COMMAND, "testbed", tmp_path / "two.toml", "--format", "json"))
    assert {path: path.stat().st_mtime_ns for path in changed_ns} == changed_ns
    assert {(row["campaign"], row["system"], row["itr_us"], row["status"]) for row in rows} == {
        ("two-testbed", "linux_tuned", 100, "ok"),
        ("two-testbed", "linux_default", 0, "ok"),
    }
    for row in rows:
        assert row["time_s"] == pytest.approx(row["bench_time_s"])
        assert row["requests"] == 500 and 475 <= row["rx_packets"] <= 500
        assert row["rx_packets_gap"] == 0
        assert row["counter_span_s"] == pytest.approx(row["cores"] * row["time_s"], rel=0.01)
        assert row["wall_energy_j"] == pytest.approx(200 * row["time_s"])

"""Knobs, and the checks of a run's label, on the real kernel in namespaces of the test's own."""

import json
import subprocess
import sys

import pytest

from jouletrace.collector.host import Host
from jouletrace.collector.recording import Recorder
from jouletrace.collector.testbed.link import run
from jouletrace.collector.tracing import perf
from jouletrace.loaders.store.store import Store
from rigs.netns import inside
from rigs.servers import COMMAND
from tests.kernel.recorders import TRAFFIC, counters, send
from tests.needs import need

# Prints what the kernel has while the trial runs, as metrics, and then sends 3,000 packets.
PROBE = """
import json, subprocess, sys
from jouletrace.collector.host import Host
from jouletrace.collector.knobs.napi import read_napis
(napi,) = read_napis(Host(), "server0").values()
rmem = int(Host().read("/proc/sys/net/ipv4/tcp_rmem").split()[1])
print(json.dumps({name.replace("-", "_"): n for name, n in napi.items()} | {"rmem": rmem}))
subprocess.run(sys.argv[1:], check=True)
"""
SWEEP = """
interface = "br0"
repeats = 1
settle_s = 0
knobs.buffers.sysctl = "net.ipv4.tcp_rmem"
workload = {{ name = "udp", command = {command}, warmup_runs = 0 }}

[systems.tuned]
itr_us = 4000
defer_hard_irqs = 7
irq_suspend_us = 20000
knobs.buffers = "4096 99999 999999"
"""


def bridge(end):
    """Move the end's address to a bridge on top of it."""
    ip = "ip", "-n", end.namespace
    run(*ip, "link", "add", "br0", "address", end.mac, "type", "bridge", "mcast_snooping", "0")
    run(*ip, "link", "set", "br0", "addrgenmode", "none")
    run(*ip, "link", "set", end.interface, "master", "br0")
    run(*ip, "address", "flush", "dev", end.interface)
    run(*ip, "address", "add", f"{end.address}/24", "dev", "br0")
    run(*ip, "link", "set", "br0", "up")


def probed(end):
    return json.loads(run(*end.command(sys.executable, "-c", PROBE, "true")))


def test_a_sweep_on_a_bridge_sets_and_traces_its_port(link, tmp_path):
    kernel = tuple(map(int, Host().read("/proc/sys/kernel/osrelease").split(".")[:2]))
    need(kernel >= (6, 13), "Linux 6.13, for the settings of single NAPIs")
    bridge(link.server)
    before = probed(link.server)
    command = json.dumps([sys.executable, "-c", PROBE, *send(link, 1500, 0.0001)])
    (tmp_path / "knobs.toml").write_text(SWEEP.format(command=command))
    flags = "--store", tmp_path / "store", "--state-folder", tmp_path / "state", "--format", "json"
    printed = run(*link.server.command(COMMAND, "sweep", tmp_path / "knobs.toml", *flags))
    stock, tuned = sorted(json.loads(printed), key=lambda each: each["system"])
    assert {name: stock[name] for name in before} == before == probed(link.server)
    assert [tuned[name] for name in before] == [7, 4_000_000, 20_000_000, 99999]
    labels = "itr_us", "knob_defer_hard_irqs", "knob_irq_suspend_us", "knob_buffers", "status"
    assert [tuned[name] for name in labels] == [4000, 7, 20000, "4096 99999 999999", "ok"]
    assert "traced on server0, under br0" in tuned["notes"] and "not hold" not in tuned["notes"]
    # Each poll with packets comes at least the delay after the last, and so carries several.
    assert tuned["polls"] <= tuned["time_s"] / 0.004 and tuned["polls"] < stock["polls"]
    assert stock["rx_packets"] >= 1500 and stock["rx_packets_gap"] == 0


def test_a_delay_that_the_interface_ignores_marks_the_run(link, tmp_path):
    """With GRO off, veth has no NAPI, yet it takes and reads back gro_flush_timeout."""
    run(*link.server.command("ethtool", "-K", "server0", "gro", "off"))
    label = {"itr_mode": "fixed", "itr_us": 4000.0, "itr_method": "software"}
    with (
        inside(link.server.namespace),
        Recorder(Store(tmp_path), "server0", Host(), label) as tracer,
    ):
        tracer.start()
        run(*send(link, 1000))
        found = tracer.finish()
    assert found["status"] == "suspect" and "the delay of 4,000 µs did not hold" in found["notes"]


def test_packets_that_arrive_merged_count_as_the_segments_that_were_sent(
    link, tmp_path, monkeypatch
):
    """veth hands over TCP's large packets whole, as a NIC with hardware GRO does."""
    monkeypatch.setattr(Host, "driver_of", lambda *_: "bnxt_en")
    command = link.server.command(*TRAFFIC, "serve", 3_000_000)
    with (
        subprocess.Popen(command, stdout=subprocess.PIPE) as server,
        inside(link.client.namespace),
        Recorder(Store(tmp_path), "client0", Host()) as recorder,
    ):
        server.stdout.readline()
        recorder.start()
        run(*link.client.command(*TRAFFIC, "fetch", link.server.address))
        found = recorder.finish()
    lines = run(*link.server.command("grep", "^Tcp:", "/proc/net/snmp")).splitlines()
    tcp = dict(zip(*(line.split() for line in lines), strict=True))
    segments = int(tcp["OutSegs"]) + int(tcp["RetransSegs"])
    assert found["rx_packets"] == segments > 5 * counters(link.client)["rx_packets"]


def test_the_achieved_frequency_needs_nothing_but_counters(link, tmp_path):
    """The TSC stands in for reference cycles, and a clock of 1 GHz for cycles."""
    need(source := Host().read_optional("/sys/bus/event_source/devices/msr/type"), "x86's msr PMU")
    stand_ins = {"cycles": perf.PerfEvent(1, 0), "ref_cycles": perf.PerfEvent(int(source), 0)}
    label = {"dvfs_mode": "fixed", "dvfs_ghz": 2.0}
    with (
        inside(link.server.namespace),
        Recorder(Store(tmp_path), "server0", Host(), label, stand_ins) as recorder,
    ):
        recorder.start()
        run(*send(link, 100, 0.001))
        found = recorder.finish()
    assert found["achieved_ghz"] == pytest.approx(1, rel=0.02)
    assert found["status"] == "suspect" and "GHz while awake" in found["notes"]

"""`record` against the real kernel's own counters."""

import json
import os
import signal
import subprocess
import time

import numpy as np
import pytest

from jouletrace.collector.host import Host
from jouletrace.collector.knobs.knob import wait_until
from jouletrace.collector.recording import Recorder
from jouletrace.collector.testbed.link import run, veth_link
from jouletrace.collector.tracing.perf import PerfEvent
from jouletrace.collector.tracing.records import STREAMS
from jouletrace.loaders.store.store import Store
from rigs.machines import add_zone, write_files
from rigs.netns import inside
from rigs.servers import COMMAND
from tests.kernel.recorders import (
    COUNTED,
    TRAFFIC,
    counters,
    record,
    recording,
    send,
    stop,
)

CPU_CLOCK = PerfEvent(1, 0)


def test_a_recording_equals_the_interfaces_counters(link, tmp_path, jouletrace):
    in_store = "--store", tmp_path, "--format", "json"
    before_unix_s = time.time()
    found = record(link.server, tmp_path, "--workload", "udp", "--", *send(link, 3000))
    assert before_unix_s < found["started_unix_s"] < time.time() - found["time_s"]
    counted = counters(link.server)
    assert counted["rx_packets"] == 3000 and counted["tx_packets"] > 0
    assert {name: found[name] for name in COUNTED} == counted
    assert [found[f"{name}_gap"] for name in COUNTED] == [0] * 4
    assert (found["interrupts"], found["lost_events"]) == (0, 0)
    assert (found["origin"], found["status"], found["workload"]) == ("recorded", "ok", "udp")
    assert found["first_poll_packets"] + found["later_poll_packets"] == 3000
    assert 0 < found["cpu_busy_s"] <= found["counter_span_s"] <= found["cores"] * found["time_s"]
    for name, reason in (("energy_j", "no energy: "), ("instructions", "no instructions")):
        assert (found[name] is None) == (reason in (found["notes"] or ""))
    sums = ", ".join(f"sum({name})::BIGINT AS {name}" for name in COUNTED)
    query = f"SELECT kind, count(*) AS n, {sums} FROM events GROUP BY kind"
    assert jouletrace("sql", query, *in_store).rows == [
        {"kind": "poll", "n": found["polls"], **counted}
    ]
    buckets = jouletrace("timeline", found["run_id"], *in_store).rows
    assert sum(bucket["rx_bytes"] for bucket in buckets) == counted["rx_bytes"]
    assert jouletrace("store", "verify", "--store", tmp_path).exit_code == 0
    assert not any((tmp_path / "spool").iterdir())

    lab = tmp_path / "lab"
    assert jouletrace("import", tmp_path, "--store", lab).exit_code == 0
    (machine,) = lab.glob("runs/*/*/machine.json")
    assert json.loads(machine.read_text())["kernel"] == os.uname().release


def test_tcp_with_offloads_and_no_napi_of_its_own(link, tmp_path, record_here):
    """The client's end has no GRO, so its packets go through the kernel's backlog."""
    command = link.server.command(*TRAFFIC, "serve", 5_000_000)
    with (
        subprocess.Popen(command, stdout=subprocess.PIPE) as server,
        inside(link.server.namespace),
        Recorder(Store(tmp_path), "server0", Host()) as recorder,
    ):
        server.stdout.readline()
        recorder.start()
        fetch = *TRAFFIC, "fetch", link.server.address
        (at_client,) = record_here(link.client, "--", *fetch).rows
        at_server = recorder.finish()
    for found, end in ((at_client, link.client), (at_server, link.server)):
        assert {name: found[name] for name in COUNTED} == counters(end)
    assert at_client["rx_bytes"] > 5_000_000 and at_client["polls"]


def test_another_namespace_with_the_same_index_is_left_out(link, record_here):
    with veth_link() as other:
        assert other.server.read("ifindex") == link.server.read("ifindex")
        (found,) = record_here(link.server, "--", *send(other, 500)).rows
        assert counters(other.server)["rx_packets"] == 500
    assert [found[name] for name in (*COUNTED, "polls")] == [0] * 5
    assert not found["has_trace"] and "no timeline" in found["notes"]
    assert found["time_s"] > 0 and found["cpu_busy_s"] > 0


def test_a_failed_command_gives_a_failed_run_and_a_time_limit_does_not(link, tmp_path, record_here):
    found = record(link.server, tmp_path, "--", "sh", "-c", "echo noise; exit 3", status=1)
    assert found["status"] == "failed" and "status 3" in found["notes"]
    (found,) = record_here(link.server, "--duration-s", 0.2, "--", "sleep", 100).rows
    assert found["status"] == "ok" and found["time_s"] >= 0.2


def test_busy_time_agrees_with_the_kernels_idle_time(link, tmp_path):
    def idle_s():
        ticks = Host().read("/proc/stat").split()[4:6]
        return sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK")

    with inside(link.server.namespace), Recorder(Store(tmp_path), "server0", Host()) as recorder:
        recorder.start()
        before_s = idle_s()
        time.sleep(1)
        counted_s = idle_s() - before_s
        found = recorder.finish()
    traced_s = found["counter_span_s"] - found["cpu_busy_s"]
    assert traced_s == pytest.approx(counted_s, abs=0.2 * found["counter_span_s"])


def test_an_unknown_interface_is_named(link, record_here):
    done = record_here(link.server, "--interface", "../eth9")
    assert done.exit_code == 1
    assert "no interface '../eth9' here, only lo, server0" in done.stderr


def test_events_that_overflow_the_ring_are_counted(link, tmp_path):
    with recording(link.server, tmp_path, "--ring-mb", 1) as recorder:
        recorder.send_signal(signal.SIGSTOP)
        run(*send(link, 30_000))
        recorder.send_signal(signal.SIGCONT)
        found = stop(recorder, signal.SIGTERM)
    assert found["lost_events"] > 0 and found["status"] == "suspect"
    assert found["rx_packets"] + found["rx_packets_gap"] == 30_000
    assert f"counted {found['rx_packets_gap']:,} more packets received" in found["notes"]


def test_a_killed_recording_is_recovered_and_a_live_one_left_alone(link, tmp_path, jouletrace):
    def recover():
        return jouletrace("record", "--recover", "--store", tmp_path, "--format", "json").rows

    def spooled_packets():
        (path,) = tmp_path.glob("spool/*/events.bin")
        return np.fromfile(path, STREAMS["events"])["rx_packets"].sum()

    with recording(link.server, tmp_path) as recorder:
        run(*send(link, 400))
        assert recover() == []
        assert wait_until(lambda: spooled_packets() == 400, 60)
        recorder.kill()
    (found,) = recover()
    assert (found["rx_packets"], found["status"], found["lost_events"]) == (400, "suspect", None)
    assert "cut off" in found["notes"] and found["has_trace"]
    assert recover() == []


def test_a_full_disk_ends_the_recording_and_loses_none_of_what_was_written(link, tmp_path):
    # `ip netns exec` gives the script mounts of its own.
    script = """
        store=$1; command=$2; shift 2
        mount -t tmpfs -o size=300k small "$store"
        "$command" record --interface server0 --store "$store" -- "$@" && exit 1
        mount -o remount,size=50m "$store"
        "$command" record --recover --store "$store" --format json"""
    command = link.server.command("sh", "-c", script, "-", tmp_path, COMMAND, *send(link, 20_000))
    done = subprocess.run(command, capture_output=True, text=True)
    assert "No space left on device" in done.stderr and "--recover" in done.stderr
    (found,) = json.loads(done.stdout)
    assert 500 < found["rx_packets"] < 20_000 and found["status"] == "suspect"


def test_energy_through_powercap_counts_three_wraps(link, tmp_path):
    counter = add_zone(tree := tmp_path / "tree", "0", "package-0", 900_000, range_uj=1_000_000)
    with recording(link.server, tmp_path / "store", "--host-root", tree) as recorder:
        run(*send(link, 10))
        (spooled,) = tmp_path.glob("store/spool/*/energy.bin")
        for step in range(1, 8):
            counter.with_suffix(".new").write_text(f"{(900_000 + step * 400_000) % 1_000_000}\n")
            counter.with_suffix(".new").replace(counter)
            seen_bytes = spooled.stat().st_size
            while spooled.stat().st_size < seen_bytes + 100:
                assert recorder.poll() is None
                time.sleep(0.005)
        found = stop(recorder, signal.SIGINT)
    assert found["energy_j"] == pytest.approx(2.8, abs=1e-9)
    assert found["origin"] == "simulated"


def test_perf_counters_and_energy_with_a_clock_standing_in(link, tmp_path):
    """cpu-clock counts nanoseconds, so each core is a package that draws exactly 2 W."""
    cpus, pmu = Host().online_cpus(), "sys/bus/event_source/devices/power"
    files = {f"sys/devices/system/cpu/cpu{n}/topology/physical_package_id": n for n in cpus[:64]}
    files |= {f"{pmu}/type": 1, f"{pmu}/cpumask": ",".join(map(str, cpus))}
    files |= {f"{pmu}/events/energy-pkg": "event=0x00", f"{pmu}/events/energy-pkg.scale": 2e-9}
    write_files(tree := tmp_path / "tree", files)
    stand_ins = {"cycles": CPU_CLOCK, "llc_miss": PerfEvent(1, 999)}
    with (
        inside(link.server.namespace),
        Recorder(Store(tmp_path / "store"), "server0", Host(tree), counters=stand_ins) as recorder,
    ):
        recorder.start()
        run(*send(link, 300, 0.001))
        found = recorder.finish()
    assert found["cycles"] / 1e9 == pytest.approx(found["counter_span_s"], rel=0.05)
    assert found["energy_j"] / found["energy_span_s"] == pytest.approx(2 * len(cpus), rel=0.05)
    assert "llc_miss" not in found and "instructions" not in found
    assert found["notes"] == "no llc_miss: this processor or hypervisor offers no such counter"

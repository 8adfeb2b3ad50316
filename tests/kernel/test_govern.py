"""Live policies on real packets and processes, with a stand-in tree for cpufreq."""

import json
import os
import shutil
import signal
import subprocess
import sys
from contextlib import closing, contextmanager

import pandas as pd
import pytest

from jouletrace.collector.commands import started
from jouletrace.collector.echo.building import find_compiler
from jouletrace.collector.interface import Interface
from jouletrace.collector.knobs.knob import wait_until
from jouletrace.collector.testbed.link import run
from jouletrace.collector.tracing.modes import ModeMonitor
from jouletrace.loaders.resources import DATA
from jouletrace.loaders.store.catalog import Catalog
from jouletrace.loaders.store.store import Store
from jouletrace.loaders.traces.reader import open_trace
from rigs.machines import POLICY, contents, put
from rigs.servers import COMMAND
from tests.kernel.recorders import TRAFFIC, bursts, delay
from tests.needs import need
from tests.outputs import csv_rows

CPUS = sorted(os.sched_getaffinity(0))
LOW_KHZ, TOP_KHZ = "1200000", "2901000"


@pytest.fixture
def host(host):
    put(host, {f"{POLICY}1/affected_cpus": " ".join(map(str, range(1, os.cpu_count() + 1)))})
    # The stand-in's energy counter never moves.
    shutil.rmtree(host.path("/sys/class/powercap"))
    return host


@contextmanager
def governing(link, policy, *flags):
    """Yields the process once its policy is in force."""
    flags = "--interface", "server0", "--duration-s", 120, "--format", "json", *flags
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(link.server.command(COMMAND, "govern", policy, *flags), **pipes) as agent:
        try:
            said = []
            while (line := agent.stderr.readline()) and not line.startswith("Governing"):
                said.append(line)
            assert line, said
            yield agent
        finally:
            agent.kill()


@contextmanager
def memcached(link, folder):
    need(shutil.which("memcached") and len(CPUS) > 1, "two CPUs, and: apt install memcached")
    flags = "-u", "root", "-l", link.server.address, "-U", 11211, "-t", 2
    command = link.server.command("memcached", *flags)
    with started(command, folder) as process:
        assert wait_until(lambda: run(*link.server.command("ss", "-Hltn")), 60)
        yield process.child.pid


def masks(pid):
    return {tuple(sorted(os.sched_getaffinity(int(t)))) for t in os.listdir(f"/proc/{pid}/task")}


def table_of(folder, run_id, name):
    trace = open_trace(Catalog(Store(folder / "store")), run_id)
    return pd.read_parquet(trace.folder / f"{name}.parquet")


def stored(folder):
    return Catalog(Store(folder / "store")).runs().set_index("system")


def test_the_kernel_counts_by_mode_and_gives_one_notice_just_above_the_threshold(link):
    delay(link, 100)
    index = int(link.server.read("ifindex"))
    interface = Interface("server0", index, os.stat(f"/run/netns/{link.server.namespace}").st_ino)

    def totals(monitor):
        return tuple(map(sum, zip(*map(monitor.modes, range(os.cpu_count())), strict=True)))

    # A sender that is held up for the whole delay splits its burst, and must try again.
    for _ in range(10):
        with (
            closing(ModeMonitor(interface, {}, 127.9)) as passed,
            closing(ModeMonitor(interface, {}, 128)) as reached,
        ):
            # Both bursts on one core, whose second must be silent.
            run("taskset", "-c", str(CPUS[0]), *bursts(link, 2, 0.35))
            if totals(passed) == totals(reached) == (2 * 65, 2 * 128):
                assert reached.notices() == []
                assert [each[1:] for each in passed.notices()] == [(CPUS[0], (1, 0))]
                passed.arm(CPUS[0])
                run("taskset", "-c", str(CPUS[0]), *bursts(link, 1, 0.2))
                if totals(passed) == (3 * 65, 3 * 128):
                    assert [each.before for each in passed.notices()] == [(2 * 65 + 1, 2 * 128)]
                    return
    pytest.fail("no burst was counted as 65 packets in interrupt mode and 128 in polling mode")


def test_nmap_raises_only_the_bursts_core_and_restore_mends_a_kill(link, host, jouletrace):
    def floors():
        return [host.read(f"{POLICY}{cpu}/scaling_min_freq") for cpu in (0, 1)]

    before = contents(host)
    delay(link, 50)
    # With so long a period, only the kernel's notice can have raised it.
    with governing(link, "nmap", "--ni-packets", 60, "--cu-ratio", 1, "--period-ms", 10**6):
        assert floors() == [LOW_KHZ] * 2
        run("taskset", "-c", str(CPUS[-1]), *bursts(link, 3, 0.1))
        expected = [LOW_KHZ, TOP_KHZ] if CPUS[-1] else [TOP_KHZ, LOW_KHZ]
        assert wait_until(lambda: floors() == expected, 30), floors()
        assert "Another sweep, tuner or policy" in jouletrace("restore").stderr
    assert "Restored dvfs_ghz" in jouletrace("restore").stderr
    assert contents(host) == before


def test_carb_takes_cores_from_memcached_and_gives_them_back(link, host, tmp_path):
    log = tmp_path / "decisions.csv"
    probe = link.client.command(*TRAFFIC, "probe", link.server.address, 11211, 120)
    # Margins that no noise reaches, so that the search goes all the way down.
    rule = "--min-cores", 1, "--epoch-ms", 50, "--latency-margin", 10**6, "--decisions", log
    with (
        memcached(link, tmp_path) as pid,
        governing(link, "carb", "--pid", pid, *rule, "--", *probe) as agent,
    ):
        assert wait_until(lambda: masks(pid) == {(CPUS[0],)}, 60)
        agent.send_signal(signal.SIGINT)
        printed, errors = agent.communicate(timeout=60)
        assert (agent.returncode, errors, masks(pid)) == (0, "", {tuple(CPUS)})
    (row,) = json.loads(printed)
    assert row["policy_decisions"] == len(CPUS) - 1
    assert 1 < row["mean_active_cores"] < len(CPUS)
    *_, move, level = csv_rows(log.read_text())
    assert (move["kind"], level["kind"], level["value"]) == ("carb_down", "active_cores", "1")
    assert float(move["value"]) > 0
    assert not host.path("/run/jouletrace/journal.json").exists()


PLAN = """
workload = "memcached"
sla = ["p99_us<=5000"]
packets_per_request = 1
stock = { itr_mode = "adaptive", dvfs_mode = "governor" }
schedule = [
    { up_to_load = 100, setting = { itr_us = 900, dvfs_ghz = 1.2 } },
    { from_load = 100, up_to_load = 1e9, setting = { itr_us = 100, dvfs_ghz = 2.0 } },
]
"""


def test_a_plan_follows_memcacheds_load_and_its_decisions_are_stored(link, host, tmp_path):
    def reaches(delay_us):
        return wait_until(lambda: link.server.read("gro_flush_timeout") == str(delay_us * 1000), 60)

    (plan := tmp_path / "plan.toml").write_text(PLAN)
    feed, before = tmp_path / "latencies", contents(host)
    flags = "--epoch-ms", 100, "--hold-s", 0.3, "--latency-file", feed, "--record", "day"
    load = link.client.command(*TRAFFIC, "paced", link.server.address, 11211, "1000:60")
    link.server.write("gro_flush_timeout", 7000)
    with memcached(link, tmp_path), governing(link, "plan", plan, *flags) as agent:
        assert reaches(900)
        with started(load, tmp_path):
            assert reaches(100)
        assert reaches(900)
        assert wait_until(lambda: host.read(f"{POLICY}0/scaling_max_freq") == LOW_KHZ, 60)
        while link.server.read("gro_flush_timeout") != "0" and agent.poll() is None:
            with feed.open("a") as file:
                file.write("9000\n" * 5)
        agent.send_signal(signal.SIGTERM)
        printed, errors = agent.communicate(timeout=60)
    assert (agent.returncode, link.server.read("gro_flush_timeout")) == (0, "7000"), errors
    assert contents(host) == before and "with the SLA broken: stock" in errors
    (row,) = json.loads(printed)
    kinds = list(
        table_of(tmp_path, row["run_id"], "markers").query("kind.str.startswith('plan')").kind
    )
    assert kinds[:2] + kinds[-2:] == [
        "plan_slower",
        "plan_faster",
        "plan_slower",
        "plan_sla_broken",
    ]
    assert stored(tmp_path).policy_decisions["schedule"] == row["policy_decisions"] == len(kinds)


def test_a_sweep_stores_each_policys_decisions_as_markers(link, host, tmp_path):
    delay(link, 50)
    probe = link.client.command(*TRAFFIC, "probe", link.server.address, 11211, 120)
    before = contents(host)
    with memcached(link, tmp_path) as pid:
        (tmp_path / "pid").write_text(f"{pid}\n")
        (path := tmp_path / "policies.toml").write_text(f"""
            interface = "server0"
            repeats = 1
            settle_s = 0
            [workload]
            name = "bursts"
            command = {json.dumps(bursts(link, 8, 0.2))}
            output = "none"
            warmup_runs = 0
            [systems.nmap]
            nmap = {{ ni_packets = 60, cu_ratio = 1 }}
            [systems.carb.carb]
            pid_file = "pid"
            latency_command = {json.dumps(probe)}
            min_cores = 1
            step_cores = 4096
            epoch_ms = 100
            latency_margin = 1e6
        """)
        run(*link.server.command(COMMAND, "sweep", path))
        assert (masks(pid), contents(host)) == ({tuple(CPUS)}, before)
    runs = stored(tmp_path)
    assert (set(runs.status), set(runs.dvfs_mode)) == ({"ok"}, {"governor"})
    assert runs.policy_decisions.isna().to_dict() == {
        "nmap": False,
        "carb": False,
        "linux_default": True,
    }
    nmap = table_of(tmp_path, runs.run_id["nmap"], "markers").query("kind.str.startswith('nmap')")
    events = table_of(tmp_path, runs.run_id["nmap"], "events")
    assert len(nmap) == runs.policy_decisions["nmap"] >= 2
    assert runs.reaction_p50_us["nmap"] > 0
    for cpu, own in nmap.groupby("cpu"):
        assert list(own.kind) == (["nmap_intensive", "nmap_fallback"] * len(own))[: len(own)]
        polled = events[(events.cpu == cpu) & (events.later_poll_packets > 0)]
        assert polled.t_ns.min() < own.t_ns.min()
    cores = table_of(tmp_path, runs.run_id["carb"], "markers").query("kind == 'active_cores'")
    assert (cores.t_ns.iloc[0], cores.value.iloc[-1], cores.cpu.isna().all()) == (0, 1, True)


def test_the_test_bed_sweeps_the_echo_servers_three_modes(tmp_path, monkeypatch):
    need(find_compiler(), "a C compiler: apt install gcc libc6-dev")
    text = (DATA / "sweeps" / "testbed-echo.toml").read_text()
    for old, new in [
        ("repeats = 2", "repeats = 1"),
        ("[2000, 10000, 40000]", "1000"),
        ("duration_s = 2", "duration_s = 0.5\nwarmup_runs = 0"),
    ]:
        text = text.replace(old, new)
    (tmp_path / "short.toml").write_text(text)
    monkeypatch.setenv("JOULETRACE_STATE_FOLDER", str(tmp_path / "state"))
    paths = tmp_path / "store", tmp_path / "short.toml"
    run(sys.executable, "-m", "jouletrace.collector.testbed", *map(str, paths))
    runs = stored(tmp_path)
    assert (runs.rx_packets >= runs.requests).all() and (runs.p99_us > 0).all()
    assert runs.server_cpu_s["blocking"] < runs.server_cpu_s[["metronome", "busy_poll"]].min()
    assert list(runs.index[runs.policy_decisions.notna()]) == ["metronome"]

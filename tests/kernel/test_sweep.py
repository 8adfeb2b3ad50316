"""Sweeps and tuning on a real veth, with a stand-in tree for the processor."""

import json
import shutil
import signal
import subprocess
import sys

from jouletrace.collector.commands import started
from jouletrace.collector.knobs.knob import wait_until
from jouletrace.collector.testbed.link import run
from rigs.machines import contents
from rigs.servers import COMMAND
from tests.needs import need

DELAY_FILES = ("gro_flush_timeout", "napi_defer_hard_irqs")


def sweep_file(folder, command, rest):
    (folder / "real.toml").write_text(
        'interface = "server0"\nsettle_s = 0\nbaseline = false\n[workload]\nname = "real"\n'
        f"warmup_runs = 0\ncommand = {json.dumps(command)}\n{rest}"
    )
    return folder / "real.toml"


def test_restore_mends_a_killed_sweep_from_inside_its_namespace(link, host, tmp_path, jouletrace):
    def delay():
        return [link.server.read(name) for name in DELAY_FILES]

    def processes():
        return run("ip", "netns", "pids", link.server.namespace).split()

    before = contents(host)
    link.server.write("gro_flush_timeout", 7000)
    command = ["sh", "-c", "touch began; exec sleep 120"]
    path = sweep_file(tmp_path, command, "[systems.tuned]\nitr_us = 300\ndvfs_ghz = 1.8")
    with subprocess.Popen(link.server.command(COMMAND, "sweep", path)) as sweep:
        wait_until(lambda: (tmp_path / "began").exists() or sweep.poll() is not None, 120)
        working = processes()
        sweep.send_signal(signal.SIGKILL)
    assert len(working) == 2, "the sweep and its workload"
    assert delay() == ["300000", "100"]
    assert wait_until(lambda: not processes(), 30), "the workload outlived the sweep"
    assert "not in this network namespace" in jouletrace("restore").stderr
    assert contents(host) == before
    run(*link.server.command(COMMAND, "restore"))
    assert delay() == ["7000", "0"]


def test_the_tuner_finds_that_one_connection_wants_no_delay(link, host, tmp_path):
    need(shutil.which("wrk"), "wrk: apt install wrk")
    # The stand-in's energy counter never moves.
    shutil.rmtree(host.path("/sys/class/powercap"))
    (tmp_path / "site").mkdir()
    serve = link.server.command(sys.executable, "-m", "http.server", "--bind", link.server.address)
    wrk = ["wrk", "-t1", "-c1", "-d1s", "--latency", f"http://{link.server.address}:8000/"]
    rest = '[systems.tuned]\nitr_us = [10, 100000]\n[tune]\nloop = "closed"\ntrials = 2'
    # Only a winner that beats the stock setting is applied.
    rest += "\n[systems.linux_default]\nitr_us = 200000"
    path = sweep_file(tmp_path, link.client.command(*wrk), rest)
    with started(serve, tmp_path / "site"):
        assert wait_until(lambda: run(*link.server.command("ss", "-Hltn")), 60)
        tune = link.server.command(COMMAND, "tune", path, "--apply", "--format", "json")
        done = subprocess.run(tune, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    rows = json.loads(done.stdout)
    assert {row["itr_us"]: row["is_best"] for row in rows} == {10: True, 100_000: False}
    assert {(row["energy_j"], row["origin"]) for row in rows} == {(None, "simulated")}
    assert "CPU busy time" in done.stderr
    assert link.server.read("gro_flush_timeout") == "10000"

"""A system's server, and the rules for resuming a sweep of policies."""

import json
import sys
from pathlib import Path

from rigs.servers import free_port

ALONE = "repeats = 1\nbaseline = false"
# It decides when told to, uses some CPU time, and prints only as it ends.
SERVER = """
import json, os, signal, sys, time
def mark(kind, value):
    lines.append(json.dumps({"t_ns": time.monotonic_ns(), "marker": kind, "value": value}))
lines = ['"marker" is only a word here', '{"marker": "metronome_sleep_us"}']
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1, signal.SIGTERM])
mark("metronome_sleep_us", 30)
open("pid", "w").write(str(os.getpid()))
signal.sigwait([signal.SIGUSR1])
mark("metronome_sleep_us", 12), mark("unknown", 1)
end_s = time.process_time() + 0.05
while time.process_time() < end_s: pass
open("done", "w").close()
signal.sigwait([signal.SIGTERM])
print(*lines, sep="\\n")
"""


def test_a_server_runs_for_its_trial_and_gives_its_cpu_time_and_decisions(lab):
    before = json.dumps(["sh", "-c", "until [ -s pid ]; do sleep 0.01; done"])
    server = json.dumps([sys.executable, "-c", SERVER])
    lab.write(f"server = {server}", ALONE, f"loads = 1\nwarmup_runs = 0\nbefore = {before}")
    lab.twist("kill -USR1 $(cat pid); until [ -e done ]; do sleep 0.01; done")
    (row,) = lab.run("sweep").rows
    assert 0.05 <= row["server_cpu_s"] < 0.5
    assert row["policy_decisions"] == 1
    assert [each[1:] for each in lab.markers] == [(None, "metronome_sleep_us", 12)]
    assert not Path("/proc", (lab.folder / "pid").read_text()).exists()


def test_a_server_that_dies_fails_only_its_own_trials(lab):
    dying = json.dumps(["sh", "-c", "echo $$ > pid; echo port in use >&2"])
    workload, command = "loads = 1\nwarmup_runs = 0", ["./client", "{load}", "{system}"]
    lab.write(f"[systems.broken]\nserver = {dying}", ALONE, workload, command)
    is_dead = "[ -s pid ] && grep -q zombie /proc/$(cat pid)/status"
    lab.twist(f"until [ $2 != broken ] || ( {is_dead} ); do sleep 0.01; done")
    rows = {row["system"]: row for row in json.loads(lab.run("sweep").stdout)}
    assert rows["linux_tuned"]["status"] == "ok"
    assert "sh ended before the workload: 'port in use'" in rows["broken"]["notes"]
    assert (rows["broken"]["status"], rows["broken"].get("server_cpu_s")) == ("failed", None)


def test_a_policy_that_cannot_start_fails_its_trial(lab):
    lab.write("carb = { pid_file = 'absent', latency_file = 'feed' }", ALONE)
    (row,) = json.loads(lab.run("sweep").stdout)
    assert (row["status"], "absent: No such file" in row["notes"]) == ("failed", True)


def test_runs_under_another_server_are_not_taken_for_repeats(lab):
    lab.write("server = ['sleep', '60']", ALONE)
    assert len(lab.run("sweep").rows) == 1
    lab.write("server = ['sleep', '60']\n[systems.more]\nserver = ['sleep', '61']", ALONE)
    assert [row["system"] for row in lab.run("sweep").rows] == ["more"]
    lab.write("server = ['sleep', '61']", ALONE)
    assert "runs of linux_tuned under another policy or server" in lab.run("sweep").stderr


def test_a_trial_waits_for_its_server_and_counts_its_workers(lab):
    port = free_port()
    worker = f"""
import os, socket, time
time.sleep(0.2)
with socket.create_server(("127.0.0.1", {port})) as server:
    server.accept()
    while not os.path.exists("begun"): time.sleep(0.01)
    end_s = time.process_time() + 0.1
    while time.process_time() < end_s: pass
    open("done", "w").close()
    time.sleep(60)
"""
    server = json.dumps(["sh", "-c", '"$0" -c "$1" & wait', sys.executable, worker])
    workload = f'loads = 1\nwarmup_runs = 0\nserver_address = "127.0.0.1:{port}"'
    lab.write(f"server = {server}", ALONE, workload)
    lab.twist("touch begun; until [ -e done ]; do sleep 0.01; done")
    (row,) = lab.run("sweep").rows
    assert 0.1 <= row["server_cpu_s"] < 0.5

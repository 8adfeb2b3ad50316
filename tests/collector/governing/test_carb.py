"""CARB's epochs and the affinity knob, on processes that the tests start."""

import os
import subprocess
import sys
from dataclasses import replace

import pytest

from jouletrace.collector.governing.carb import Arbiter
from jouletrace.collector.governing.spec import CarbSpec
from jouletrace.collector.knobs.affinity import Affinity
from jouletrace.collector.knobs.journal import Entry, StateFolder
from jouletrace.collector.knobs.knob import KnobError
from rigs.machines import server
from tests.needs import need

CPUS = sorted(os.sched_getaffinity(0))[:2]
# It makes a thread for each line that it reads.
THREADS = """
import sys, threading
for line in sys.stdin:
    (thread := threading.Thread(target=threading.Event().wait, daemon=True)).start()
    print(thread.native_id, flush=True)
"""


@pytest.fixture
def process():
    need(len(CPUS) == 2, "two CPUs")
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
    with subprocess.Popen([sys.executable, "-c", THREADS], **pipes) as child:
        os.sched_setaffinity(child.pid, CPUS)
        yield child


def new_thread(process):
    process.stdin.write(b"\n")
    return int(process.stdout.readline())


def test_restore_gives_each_thread_its_own_cpus_back(process, tmp_path, jouletrace):
    pinned = new_thread(process)
    os.sched_setaffinity(pinned, CPUS[1:])
    knob = Affinity(host := server(tmp_path), process.pid)
    StateFolder(host).journal.add([Entry.of(knob)])
    knob.apply(1, {})
    threads = process.pid, pinned, new_thread(process)
    assert [sorted(os.sched_getaffinity(each)) for each in threads] == [CPUS[:1]] * 3
    said = jouletrace("restore", "--host-root", tmp_path).stderr
    assert f"Restored affinity of process {process.pid}" in said
    assert [sorted(os.sched_getaffinity(each)) for each in threads] == [CPUS, CPUS[1:], CPUS]


def test_another_process_with_the_same_id_is_left_alone(process, tmp_path):
    entry = Entry.of(knob := Affinity(server(tmp_path), process.pid))
    knob.apply(1, {})
    replace(entry, found=entry.found | {"birth": "1"}).restore(knob.host)
    assert os.sched_getaffinity(process.pid) == {CPUS[0]}


def test_epochs_follow_the_request_rate_and_the_tail(process, tmp_path):
    spec = CarbSpec(latency_file="unused", min_cores=1, packets_per_request=2, percentile=90)
    affinity, log, now = Affinity(server(tmp_path), process.pid, CPUS[::-1]), [], {"packets": 0}
    arbiter = Arbiter(spec, affinity, lambda: now["packets"], lambda: now["feed"], log.append)
    arbiter.start(0)
    # Two packets a request and half a second an epoch: packets equal requests/s.
    epochs = [
        (1000, [100], 2),
        (1000, [100] * 99 + [9999], 1),
        (1000, [200], 2),
        (1000, [], 2),
        (-5000, [1], 2),
        (10_000, [200], 2),
        (1000, [200], 1),
        (20_000, [], 1),
        (22_000, [], 2),
    ]
    for number, (packets, now["feed"], cores) in enumerate(epochs, 1):
        now["packets"] += packets
        arbiter.end_epoch(number * 500_000_000)
        assert os.sched_getaffinity(process.pid) == set(CPUS[::-1][:cores]), number
    assert [(each.kind, each.value) for each in log if each.kind != "active_cores"] == [
        ("carb_down", 100),
        ("carb_up", 200),
        ("carb_down", 200),
        ("carb_burst", None),
    ]
    process.stdin.close()
    os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOWAIT)
    with pytest.raises(KnobError, match="has ended"):
        arbiter.end_epoch(10**10)


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--pid PID", "one latency feed"),
        ("--latency-file feed", "with --pid or --pid-file"),
        ("--latency-file feed --pid 4194304", "no process 4194304"),
        ("--latency-file feed --pid-file pid", "pid:1: expected a process id, not 'memcached'"),
        ("--latency-file feed --pid-file absent", "Cannot read absent"),
        ("--latency-file feed --pid PID --min-cores 3", "Lower min_cores"),
        ("--latency-file feed --pid PID --cpus 0,9999", "CPU 9999 is not online"),
        ("--latency-file feed --pid PID --cpus all", "--cpus: expected CPUs"),
        ("--latency-file . --pid PID", "it is a folder"),
        ("--pid PID -- ./absent", "cannot run ./absent"),
        ("--pid PID --epoch-ms 10 -- yes", "the output of yes:1: expected a latency"),
    ],
)
def test_a_fault_is_named_and_leaves_the_process_as_it_was(
    process, tmp_path, jouletrace, monkeypatch, flags, cause
):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "pid").write_text("memcached\n")
    common = "--interface", "lo", "--state-folder", tmp_path / "state", "--duration-s", 60
    outcome = jouletrace("govern", "carb", *common, *flags.replace("PID", str(process.pid)).split())
    assert (outcome.exit_code, cause in outcome.stderr) == (1, True), outcome.stderr
    assert sorted(os.sched_getaffinity(process.pid)) == CPUS
    assert not (tmp_path / "state" / "journal.json").exists()

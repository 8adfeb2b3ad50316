"""What recording costs a workload, beside perf and bpftrace; and how fast records reach the disk.

It needs root. All traffic stays on a veth pair between two namespaces of its own.
"""

import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path
from unittest.mock import patch

from benchmarks.measure import in_new_process, report
from jouletrace.collector.host import Host
from jouletrace.collector.recording import Recorder
from jouletrace.collector.testbed.link import Link, run, veth_link
from jouletrace.collector.tracing.compiling import find_clang
from jouletrace.loaders.store.store import Store
from rigs.netns import inside
from rigs.servers import COMMAND

PACKETS, ROUNDS = 300_000, 9
FLOOD_PER_S, FLOOD_S, _RECORDS_PER_FLOOD = 2_200_000, 10, 2000

# veth polls on the sender's core, so the sender's time holds the whole path and every probe.
_SENDER = """
import collections, itertools, socket, sys, time
link = socket.socket(type=socket.SOCK_DGRAM)
link.connect((sys.argv[1], 9000))
started = time.perf_counter()
collections.deque(map(link.send, itertools.repeat(bytes(64), int(sys.argv[2]))), 0)
open(sys.argv[3], "w").write(str(time.perf_counter() - started))
"""
_RECEIVER = """
import socket, sys
(sink := socket.socket(type=socket.SOCK_DGRAM)).bind(("", 9000))
print(flush=True)
sys.stdin.read()
"""
_BPFTRACE = (
    'tracepoint:napi:napi_poll /pid == cpid/ { printf("%llu %d %d\\n", nsecs, cpu, args->work); }'
    'tracepoint:net:net_dev_start_xmit /pid == cpid/ { printf("%llu %d\\n", nsecs, args->len); }'
)
_WITH_TRACEFS = "sh", "-c", 'mount -t tracefs none /sys/kernel/tracing && exec "$@"', "-"


def _commands(link: Link, folder: Path) -> dict[str, list[str]]:
    (script := folder / "sender.py").write_text(_SENDER)
    sender = sys.executable, str(script), link.server.address, str(PACKETS), str(folder / "took")
    ours = COMMAND, "record", "--interface", "server0"
    flags = "--store", folder / "store", "--format", "json", "--"
    probes = "-e", "napi:napi_poll", "-e", "net:net_dev_start_xmit", "-o", folder / "perf.data"
    peers = {
        "perf": ("perf", "record", *probes, "--", *sender),
        "bpftrace": ("bpftrace", "-o", folder / "lines", "-e", _BPFTRACE, "-c", " ".join(sender)),
    }
    return {
        "untraced": link.client.command(*sender),
        "jouletrace": link.server.command(*ours, *flags, *link.client.command(*sender)),
        **{n: link.client.command(*_WITH_TRACEFS, *c) for n, c in peers.items() if shutil.which(n)},
    }


def _overhead(link: Link, folder: Path) -> None:
    commands = _commands(link, folder)
    took_s: dict[str, list[float]] = {name: [] for name in commands}
    receiver = link.server.command(sys.executable, "-c", _RECEIVER)
    with subprocess.Popen(receiver, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as sink:
        assert sink.stdout and sink.stdout.readline()
        for _ in range(ROUNDS):
            for name, command in commands.items():
                printed = run(*command)
                took_s[name].append(float((folder / "took").read_text()))
                if name == "jouletrace":
                    (recorded,) = json.loads(printed)
    medians_s = {name: statistics.median(values) for name, values in took_s.items()}
    ratios = {name: median_s / medians_s["untraced"] for name, median_s in medians_s.items()}
    report("Untraced, per packet", medians_s["untraced"] / PACKETS * 1e6, "µs")
    report("Polls recorded per packet", recorded["polls"] / PACKETS)
    report("Under jouletrace record", ratios["jouletrace"], "×", at_most=1.2)
    for peer in ("perf", "bpftrace"):
        what = f"Under {peer}, with two probes"
        report(what, ratios.get(peer), "×", at_least=round(ratios["jouletrace"], 3))


def _flood(namespace: str, folder: Path) -> tuple[float, int, int]:
    """Records per second, how many were made, and how many the stored trace holds."""
    source = str(Path(__file__).with_name("flood.bpf.c"))
    run(str(find_clang()), "-target", "bpf", "-O2", "-g", "-c", source, "-o", str(folder / "o"))
    with (
        inside(namespace),
        patch("jouletrace.collector.tracing.tracer.compiled_program", (folder / "o").read_bytes),
        Recorder(Store(folder / "flooded"), "server0", Host()) as recorder,
    ):
        cpu, made = Host().online_cpus()[0], 0
        os.sched_setaffinity(0, {cpu})
        recorder.start()
        started_s = time.monotonic()
        while made < FLOOD_PER_S * FLOOD_S:
            recorder._tracer._bpf.run_on(cpu, "flood")
            made += _RECORDS_PER_FLOOD
            time.sleep(max(0, started_s + made / FLOOD_PER_S - time.monotonic()))
        recorder.stop()
        os.sync()
        return made / (time.monotonic() - started_s), made, recorder.finish()["polls"]


def main() -> None:
    if os.geteuid() or not find_clang():
        report("Recording (needs root and clang)", None)
        return
    with veth_link() as link, tempfile.TemporaryDirectory() as name:
        _overhead(link, Path(name))
        flood = partial(_flood, link.server.namespace, Path(name))
        (per_s, made, stored), memory_mb = in_new_process(flood)
    report("Generated records that reach the disk, synced", per_s / 1e6, "M/s", at_least=2)
    report(f"Lost, of {made:,}", made - stored, at_most=0)
    report("Peak memory, recording and encoding them", memory_mb, "MB")

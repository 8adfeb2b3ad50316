"""Run `jouletrace record` in a namespace."""

import json
import subprocess
import sys
from contextlib import contextmanager

from rigs import traffic
from rigs.servers import COMMAND

TRAFFIC = sys.executable, traffic.__file__
COUNTED = ("rx_packets", "rx_bytes", "tx_packets", "tx_bytes")
# Three polls' worth: the first takes 64, and the later ones 128.
BURST_PACKETS = 192


def counters(end):
    return {name: int(end.read(f"statistics/{name}")) for name in COUNTED}


def delay(link, delay_ms):
    link.server.write("gro_flush_timeout", delay_ms * 10**6)
    link.server.write("napi_defer_hard_irqs", 1)


def bursts(link, count, gap_s):
    command = *TRAFFIC, "bursts", link.server.address, count, BURST_PACKETS, gap_s
    return link.client.command(*command)


def record_command(end, store, *arguments):
    flags = "--interface", end.interface, "--store", store, "--format", "json"
    return end.command(COMMAND, "record", *flags, *arguments)


def record(end, store, *arguments, status=0):
    done = subprocess.run(record_command(end, store, *arguments), capture_output=True, text=True)
    assert done.returncode == status, done.stderr
    (run,) = json.loads(done.stdout)
    return run


@contextmanager
def recording(end, store, *arguments):
    """Yields the process once it is recording."""
    command = record_command(end, store, "--duration-s", 120, *arguments)
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, **pipes) as process:
        try:
            assert (line := process.stderr.readline()).startswith("Recording"), line
            yield process
        finally:
            process.kill()


def stop(process, signal):
    process.send_signal(signal)
    printed, errors = process.communicate(timeout=120)
    assert process.returncode == 0, errors
    return json.loads(printed)[0]


def send(link, packets, gap_s=0):
    return link.client.command(*TRAFFIC, "send", link.server.address, packets, gap_s)

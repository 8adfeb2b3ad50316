"""Runs inside the guest, whose two e1000e NICs are wired to each other and to nothing else."""

import json
import socket
import sys
import time
from pathlib import Path

from jouletrace.collector.host import Host
from jouletrace.collector.knobs import current_setting, knobs_of
from jouletrace.collector.recording import Recorder
from jouletrace.collector.saving import save_run
from jouletrace.loaders.store.store import Store

PACKETS = 3000
# Reserved for local experiments, so that the kernel answers none of these frames.
ETHER_TYPE = b"\x88\xb5"


def interrupts():
    lines = [line.split() for line in Path("/proc/interrupts").read_text().splitlines()]
    return sum(int(fields[1]) for fields in lines if fields[-1].startswith("eth0"))


def just_after_the_watchdog():
    """The driver raises an interrupt and refreshes its counters every 2 s, even when idle."""
    time.sleep(0.5)
    quiet = interrupts()
    while interrupts() == quiet:
        time.sleep(0.01)
    time.sleep(0.1)


def send(source, target, packets):
    address = bytes.fromhex(Path(f"/sys/class/net/{target}/address").read_text().replace(":", ""))
    with socket.socket(socket.AF_PACKET, socket.SOCK_RAW) as wire:
        wire.bind((source, 0))
        for number in range(packets):
            wire.send(address + bytes(6) + ETHER_TYPE + bytes(100 + number % 400))


def main(folder):
    host, store, results = Host(), Store(folder / "store"), []
    delay = knobs_of(host, "eth0")["itr_us"]
    found = delay.snapshot()
    for delay_us in (100, 5000):
        delay.apply(delay_us, found)
        with Recorder(store, "eth0", host, current_setting(host, "eth0")) as recorder:
            just_after_the_watchdog()
            before = interrupts()
            recorder.start()
            send("eth1", "eth0", PACKETS)
            send("eth0", "eth1", 100)
            just_after_the_watchdog()
            recorder.stop()
            counted = interrupts() - before
            results.append({"run_id": save_run(store, recorder.finish()), "interrupts": counted})
    delay.restore(found)
    outcome = {"results": results, "is_restored": delay.snapshot() == found}
    (folder / "outcome.json").write_text(json.dumps(outcome))


main(Path(sys.argv[1]))

"""Runs inside the guest, whose e1000e NICs are wired in pairs: eth0 to eth1, eth2 to eth3."""

import json
import re
import socket
import subprocess
import sys
import time
from pathlib import Path

from jouletrace.collector.applying.scripts import script
from jouletrace.collector.applying.setting import Application
from jouletrace.collector.host import Host
from jouletrace.collector.knobs import knobs_of, read_setting, to_hold
from jouletrace.collector.knobs.control import take_control
from jouletrace.collector.recording import Recorder
from jouletrace.collector.saving import save_run
from jouletrace.collector.testbed.link import run
from jouletrace.loaders.store.store import Store

PACKETS = 3000
# Reserved for local experiments, so that the kernel answers none of these frames.
ETHER_TYPE = b"\x88\xb5"
VLAN_TAG = b"\x81\x00\x00\x05"
HUGE_PAGES = "/sys/kernel/mm/transparent_hugepage/defrag"
HOST = Host()


def interrupts(*names):
    lines = [line.split() for line in Path("/proc/interrupts").read_text().splitlines()]
    return sum(int(fields[1]) for fields in lines if fields[-1].startswith(names))


def just_after_the_watchdog():
    """The driver raises an interrupt and refreshes its counters every 2 s, even when idle."""
    time.sleep(0.5)
    quiet = interrupts("eth0")
    while interrupts("eth0") == quiet:
        time.sleep(0.01)
    time.sleep(0.1)


def send(source, target, packets, tag=b""):
    address = bytes.fromhex(HOST.read(f"/sys/class/net/{target}/address").replace(":", ""))
    with socket.socket(socket.AF_PACKET, socket.SOCK_RAW) as wire:
        wire.bind((source, 0))
        for number in range(packets):
            wire.send(address + b"\2" + bytes(5) + tag + ETHER_TYPE + bytes(100 + number % 400))


def ip(*commands):
    for command in commands:
        run("ip", "link", *command.split())


def rx_usecs(name):
    return int(re.search(r"rx-usecs:\s*(\d+)", run("ethtool", "-c", name))[1])


def one_nic(store):
    knobs, results = knobs_of(HOST, "eth0"), []
    delay = knobs["itr_us"]
    found = delay.snapshot()
    for delay_us in (100, 5000):
        delay.apply(delay_us, found)
        with Recorder(store, "eth0", HOST, read_setting(knobs)) as recorder:
            just_after_the_watchdog()
            before = interrupts("eth0")
            recorder.start()
            send("eth1", "eth0", PACKETS)
            send("eth0", "eth1", 100)
            just_after_the_watchdog()
            recorder.stop()
            counted = interrupts("eth0") - before
            results.append({"run_id": save_run(store, recorder.finish()), "interrupts": counted})
    delay.restore(found)
    return {"results": results, "is_restored": delay.snapshot() == found}


def recorded(store, interface, label, *traffic):
    with Recorder(store, interface, HOST, label) as recorder:
        recorder.start()
        for arguments in traffic:
            send(*arguments)
        time.sleep(0.5)
        return recorder.finish()


def stacked(store):
    """A bridge on a VLAN on a bond of eth0 and eth2."""
    ip("set eth0 down", "set eth2 down", "add team type bond mode balance-rr")
    ip("set eth0 master team", "set eth2 master team", "set team up")
    ip("add link team name team.5 type vlan id 5", "add br0 type bridge mcast_snooping 0")
    ip("set team.5 master br0", "set team.5 up", "set br0 up")
    time.sleep(4)
    outcome = {"rx_usecs": {}}
    for name, delay_us in (("team", 1000.0), ("team.5", 2000.0), ("br0", 5000.0)):
        with take_control(HOST, [knobs_of(HOST, name)["itr_us"]], print) as control:
            control.set({"itr_us": delay_us})
            outcome["rx_usecs"][name] = [rx_usecs(port) for port in ("eth0", "eth2")]
    traffic = [(source, "br0", 1000, VLAN_TAG) for source in ("eth1", "eth3")]
    for method in ("nic", "software"):
        knobs = knobs_of(HOST, "br0", method)
        with take_control(HOST, [knobs["itr_us"]], print) as control:
            # At its next interrupt, e1000e may still write a delay that its adaptive mode chose.
            control.set({"itr_us": 4000.0})
            for source, target, _, tag in traffic:
                send(source, target, 10, tag)
            time.sleep(0.5)
            control.set({"itr_us": 5000.0})
            outcome[method] = recorded(store, "br0", label := read_setting(knobs), *traffic)
    # Far above the time between packets, however slowly the guest runs.
    label |= {"itr_us": 100_000.0, "itr_method": "nic"}
    outcome["mislabelled"] = recorded(store, "br0", label, ("eth1", "br0", 1000, VLAN_TAG))
    return outcome | {"restored": [rx_usecs(port) for port in ("eth0", "eth2")]}


def software_delay(store):
    """The delay's timer runs the poll on top of whatever task it finds, or of the idle loop."""
    ip("add near type veth peer name far", "set near up", "set far up")
    run("ethtool", "-K", "near", "gro", "on")
    run("ethtool", "-K", "far", "tso", "off")
    knobs = knobs_of(HOST, "near")
    with take_control(HOST, [knobs["itr_us"]], print) as control:
        control.set({"itr_us": 300.0})
        with Recorder(store, "near", HOST, read_setting(knobs)) as recorder:
            recorder.start()
            other = subprocess.Popen(["timeout", "0.5", "sh", "-c", "while :; do :; done"])
            for _ in range(1000):
                send("far", "near", 3)
                time.sleep(0.001)
            other.wait()
            time.sleep(0.1)
            return recorder.finish()


def machine_wide():
    setting = {"busy_poll_us": 50.0, "idle_governor": "ladder", "defrag": "never"}
    knobs = knobs_of(HOST, "eth1", names=setting, declared={"defrag": HUGE_PAGES})
    paths = [*knobs["busy_poll_us"].paths(), *knobs["idle_governor"].paths(), HUGE_PAGES]
    before = list(map(HOST.read, paths))
    with take_control(HOST, to_hold(knobs, setting), print) as control:
        control.set(setting)
        during, fields = list(map(HOST.read, paths)), read_setting(knobs, setting)
    return {"before": before, "during": during, "after": list(map(HOST.read, paths))} | fields


def emitted():
    """Which knobs differ from a setting, before and after each of the real tools has run."""
    fields = {"itr_mode": "fixed", "itr_us": 500.0, "knob_busy_poll_us": 30.0}
    application = Application(HOST, "eth1", fields, print)

    def drifted():
        return sorted({row["knob"] for row in application.compare() if row["has_drifted"]})

    Path("/etc/tuned/jouletrace").mkdir()
    Path("/etc/tuned/jouletrace/tuned.conf").write_text(script("tuned", application, "test"))
    Path("/etc/tuned/tuned-main.conf").write_text("daemon = 0\nreapply_sysctl = 0\n")
    commands = {
        "sh": ("sh", "-c", script("sh", application, "test")),
        "tuned": ("tuned", "--no-dbus", "--profile", "jouletrace"),
    }
    outcome = {"before": drifted()}
    held = to_hold(knobs_of(HOST, "eth1", names=application.levels), application.levels)
    for name, command in commands.items():
        with take_control(HOST, held, print):
            run(*command)
            outcome[name] = drifted()
    return outcome


def main(folder):
    store = Store(folder / "store")
    outcome = {"one_nic": one_nic(store), "stacked": stacked(store)}
    outcome |= {"software_delay": software_delay(store), "machine_wide": machine_wide()}
    outcome["emitted"] = emitted()
    (folder / "outcome.json").write_text(json.dumps(outcome, default=float))


main(Path(sys.argv[1]))

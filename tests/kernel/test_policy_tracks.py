"""NMAP's thresholds and the policy tracks, from a recording of the real kernel."""

import os
import re
from contextlib import suppress
from pathlib import Path

import pandas as pd
import pytest

from jouletrace.collector.host import Host
from jouletrace.collector.recording import Recorder
from jouletrace.collector.saving import save_run
from jouletrace.collector.testbed.link import run
from jouletrace.loaders.store.catalog import Catalog
from jouletrace.loaders.store.store import Store
from jouletrace.loaders.traces.nmap_profiles import nmap_profile
from jouletrace.loaders.traces.timelines import open_timeline
from rigs.netns import inside
from tests.kernel.recorders import BURST_PACKETS, TRAFFIC, bursts, delay
from tests.needs import need


def test_a_recorded_burst_gives_the_thresholds_of_its_rows(threaded_link, tmp_path, record_here):
    # The delay holds the burst back, so that one poll cannot take all of it.
    delay(threaded_link, 100)
    (found,) = record_here(threaded_link.server, "--", *bursts(threaded_link, 1, 0.4)).rows
    timeline = open_timeline(Catalog(Store(tmp_path)), [found["run_id"]])
    profile, (folder,) = nmap_profile(timeline.zooms[0]), tmp_path.glob("runs/*/*")
    events = pd.read_parquet(folder / "events.parquet")
    burst = events[events.t_ns.between(profile.from_ns, profile.to_ns, inclusive="left")]
    cores = burst[burst.cpu.isin(profile.cpus)].groupby("cpu")
    ratios = cores.later_poll_packets.sum() / cores.first_poll_packets.sum()
    assert profile.is_burst and ratios.median() > 0
    assert profile.thresholds.cu_ratio == pytest.approx(ratios.median())
    table = timeline.bucket_table()
    assert table.first_poll_packets.sum() + table.later_poll_packets.sum() == 1 + BURST_PACKETS


def route_in_a_circle(link, address):
    """Have each end pass packets for this address to the other, until their hops run out."""
    run(*link.client.command("ethtool", "-K", "client0", "tx-udp-segmentation", "off"))
    # Each namespace has its own.
    switches = [f"/proc/sys/net/ipv4/{name}" for name in ("ip_forward", "conf/all/accept_local")]
    for end, peer in ((link.server, link.client), (link.client, link.server)):
        run(*end.command("tee", *switches), given="1")
        run("ip", "-n", end.namespace, "route", "add", address, "via", peer.address)


def ksoftirqd_status(cpu):
    for path in Path("/proc").glob("[0-9]*/status"):
        with suppress(OSError):
            if path.read_bytes().startswith(f"Name:\tksoftirqd/{cpu}\n".encode()):
                return path
    return None


def test_ksoftirqd_wakes_as_often_as_the_scheduler_says_that_it_slept(link, tmp_path):
    def sleeps():
        return int(re.search(r"(?m)^voluntary_ctxt_switches:\s*(\d+)", status.read_text())[1])

    cpu, store = max(os.sched_getaffinity(0)), Store(tmp_path)
    need(status := ksoftirqd_status(cpu), "the kernel's threads, which a container hides")
    # A batch makes 16,000 hops, and a softirq leaves the rest to ksoftirqd after 3,000 at most.
    route_in_a_circle(link, "10.78.0.1")
    sender = link.client.command("taskset", "-c", cpu, *TRAFFIC, "batches", "10.78.0.1", 8)
    with inside(link.server.namespace), Recorder(store, "server0", Host()) as recorder:
        counts = [sleeps()]
        recorder.start()
        counts.append(sleeps())
        run(*sender)
        counts.append(sleeps())
        recorder.stop()
        counts.append(sleeps())
        run_id = save_run(store, recorder.finish())
    fewest, most = counts[2] - counts[1], counts[3] - counts[0]
    table = open_timeline(Catalog(store), [run_id]).bucket_table()
    # The slack is for a wake-up that finds it not yet asleep, or that straddles an end.
    assert fewest > 3
    assert fewest - 2 <= table.ksoftirqd_wakeup_count[table.cpu == cpu].sum() <= most + 2

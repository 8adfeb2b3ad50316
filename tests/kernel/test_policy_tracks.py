"""NMAP's thresholds and the policy tracks, from a recording of the real kernel."""

import pandas as pd
import pytest

from jouletrace.loaders.store.catalog import Catalog
from jouletrace.loaders.store.store import Store
from jouletrace.loaders.traces.nmap_profiles import nmap_profile
from jouletrace.loaders.traces.timelines import open_timeline
from tests.kernel.recorders import TRAFFIC, counters


def test_a_recorded_burst_gives_the_thresholds_of_its_rows(threaded_link, tmp_path, record_here):
    server = threaded_link.server
    sender = threaded_link.client.command(*TRAFFIC, "burst", server.address)
    run_id = record_here(server, "--", *sender).rows[0]["run_id"]
    timeline = open_timeline(Catalog(Store(tmp_path)), [run_id])
    profile, (folder,) = nmap_profile(timeline.zooms[0]), tmp_path.glob("runs/*/*")
    events = pd.read_parquet(folder / "events.parquet")
    burst = events[events.t_ns.between(profile.from_ns, profile.to_ns, inclusive="left")]
    cores = burst[burst.cpu.isin(profile.cpus)].groupby("cpu")
    ratios = cores.later_poll_packets.sum() / cores.first_poll_packets.sum()
    assert profile.is_burst
    assert profile.thresholds.cu_ratio == pytest.approx(ratios.median())

    table = timeline.bucket_table()
    # The link drops what its ring cannot hold.
    received = counters(server)["rx_packets"]
    assert table.first_poll_packets.sum() + table.later_poll_packets.sum() == received
    kinds = [pd.read_parquet(path).kind for path in folder.glob("markers.parquet")]
    assert table.ksoftirqd_wakeup_count.sum() == sum((k == "ksoftirqd_wakeup").sum() for k in kinds)

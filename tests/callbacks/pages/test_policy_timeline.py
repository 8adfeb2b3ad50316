"""The timeline's policy tracks, thresholds and latencies, against what was stored."""

import numpy as np
import pandas as pd
import pytest

from jouletrace.callbacks.pages import timeline
from jouletrace.loaders.store.catalog import Catalog
from jouletrace.loaders.store.store import DamagedFileError, Store
from jouletrace.loaders.traces.nmap_profiles import nmap_profile
from jouletrace.loaders.traces.timelines import open_timeline
from jouletrace.loaders.traces.writer import TraceWriter
from jouletrace.models.errors import UserError
from jouletrace.models.policies.nmap import Thresholds
from jouletrace.models.trace import markers as kinds
from jouletrace.models.trace.series import EVENTS
from rigs.views import exported as page_rows
from rigs.views import rendered
from tests.loaders.store.traces import add_runs, add_traced, make_rows, summary_run
from tests.outputs import values

MS = 1_000_000
BURST_NS = 31_007 * MS
MARKERS = [
    (1 * MS, 0, kinds.FREQUENCY_KHZ, 1_200_000),
    (2 * MS, 1, kinds.FREQUENCY_KHZ, 2_000_000),
    (BURST_NS + 1, 0, kinds.FREQUENCY_KHZ, 3_000_000),
    (BURST_NS + 2, 0, kinds.FREQUENCY_KHZ, 1_200_000),
    (BURST_NS, 1, kinds.KSOFTIRQD_WAKEUP, np.nan),
    (BURST_NS, 0, kinds.NMAP_INTENSIVE, np.nan),
    (0, np.nan, kinds.ACTIVE_CORES, 2),
    (40_000 * MS, np.nan, kinds.ACTIVE_CORES, 1),
    (40_000 * MS, np.nan, "carb_down", 75),
    (5, 0, "from_a_later_release", 1),
    *((50_000 * MS + n * 1000, 1, kinds.NMAP_FALLBACK, 0.1) for n in range(2000)),
]


def store_minute(store, run_id):
    """A quiet minute on two cores, and on core 0 a burst of 400 interrupts in 8 ms."""
    quiet_ns, burst_ns = np.arange(0, 60_000, 20) * MS, BURST_NS + np.arange(400) * 20_000
    later = np.ones(400)
    later[[99, 100]] = 7, 395
    events = pd.DataFrame(
        {
            "t_ns": np.concatenate([quiet_ns, burst_ns]),
            "cpu": np.concatenate([np.arange(3000) % 2, np.zeros(400, int)]),
            "first_poll_packets": np.concatenate([np.ones(3000), np.full(400, 4)]),
            "later_poll_packets": np.concatenate([np.zeros(3000), later]),
        }
    ).sort_values("t_ns")
    markers = pd.DataFrame(MARKERS, columns=["t_ns", "cpu", "kind", "value"])
    with TraceWriter(store) as writer:
        writer.add(EVENTS, {name: events[name].to_numpy() for name in events})
        writer.add_markers({name: markers[name].to_numpy() for name in markers})
        writer.add_latencies(
            {"t_ns": np.arange(1001) * MS, "latency_ns": np.arange(1, 1002) * 1000}
        )
        add_runs(store, run := summary_run(run_id, **writer.finish(60_000 * MS)))
    return store.path(run["trace_path"])


@pytest.fixture(scope="module")
def catalog(tmp_path_factory):
    store = Store(tmp_path_factory.mktemp("store"))
    store_minute(store, "marked")
    add_traced(store, "plain", make_rows(count=600), tsc_khz=1e6, p50_us=40, p99_us=90)
    return Catalog(store)


def drawn(catalog, search):
    """Each line or kind of mark by its label, as x and y."""
    traces = rendered(timeline.PAGE, catalog, search).figures["tracks"]["data"]
    labelled = (
        (t.get("meta", {}).get("label") or t.get("meta", {}).get("mark"), t) for t in traces
    )
    return {label: (values(t["x"]), values(t["y"])) for label, t in labelled if label}


def details(catalog, search):
    return rendered(timeline.PAGE, catalog, search, stage="late")


def exported(catalog, search):
    return page_rows(timeline.PAGE, catalog, search)


def test_policy_tracks_show_by_default_only_for_runs_that_have_them(catalog):
    ours = {"Frequency", "Active cores", "ksoftirqd wake-ups", "Packets received polling mode"}
    assert ours | {"NMAP: top speed", "CARB: fewer cores"} <= set(drawn(catalog, "run=marked"))
    assert not ours & set(drawn(catalog, "run=plain"))
    assert not exported(catalog, "run=plain").filter(regex="frequency|_count$").size


def test_a_level_holds_from_a_marker_long_before_the_window_and_not_before_the_first(catalog):
    lines = drawn(catalog, "run=marked&from_s=45&to_s=45.001")
    assert (lines["Frequency"][1][0], lines["Active cores"][1][0]) == pytest.approx((1.6, 1))
    assert drawn(catalog, "run=marked&from_s=45&cpu=1")["Frequency"][1][0] == 2
    assert drawn(catalog, "run=marked&to_s=0.01")["Frequency"][0][0] == 0.001


def test_a_nanosecond_at_top_speed_shows_in_a_minute(catalog):
    assert np.nanmax(drawn(catalog, "run=marked&cpu=0")["Frequency"][1]) == 3
    assert exported(catalog, "run=marked").frequency_max_ghz.max() == 3


def test_many_decisions_are_drawn_by_bucket_and_few_each_at_its_time(catalog):
    assert len(drawn(catalog, "run=marked")["NMAP: fall back"][0]) == 1
    times_s, _ = drawn(catalog, "run=marked&from_s=50&to_s=50.000003")["NMAP: fall back"]
    assert times_s.tolist() == [50, 50.000001, 50.000002]


def test_the_csv_holds_what_is_plotted(catalog):
    lines, rows = drawn(catalog, "run=marked"), exported(catalog, "run=marked")
    buckets = rows.groupby("start_s")
    for label, column in (
        ("Packets received interrupt mode", "first_poll_packets"),
        ("Packets received polling mode", "later_poll_packets"),
        ("ksoftirqd wake-ups", "ksoftirqd_wakeup_count"),
    ):
        # The run's last instant is a bucket of its own, which is empty and so not drawn.
        assert [*lines[label][1][:-2], 0] == buckets[column].sum().tolist()
    counts = rows[["ksoftirqd_wakeup_count", "nmap_fallback_count", "carb_down_count"]].sum()
    assert counts.tolist() == [1, 2000, 1]
    assert buckets.active_cores.first()[[39.8, 40.0]].tolist() == [2, 1]
    markers = exported(catalog, "run=marked&rows=markers&from_s=39&to_s=41&cpu=1")
    assert markers.kind.tolist() == ["active_cores", "frequency_khz", "active_cores", "carb_down"]
    assert markers.cpu.isna().tolist() == [True, False, True, True]
    assert exported(catalog, "run=plain&rows=markers").empty


def test_thresholds_come_from_the_first_100_interrupts_of_a_short_burst_in_a_long_run(catalog):
    profile = nmap_profile(open_timeline(catalog, ["marked"]).zooms[0])
    assert profile.thresholds == Thresholds(ni_packets=7, cu_ratio=0.5)
    assert (profile.from_ns, profile.to_ns, profile.cpus) == (BURST_NS, BURST_NS + 8 * MS, (0,))
    assert "thresholds" in details(catalog, "run=marked").parts
    assert "thresholds" not in details(catalog, "run=plain").parts


def test_steady_or_absent_traffic_is_not_called_a_burst(catalog):
    def profile(from_ms, to_ms):
        return nmap_profile(open_timeline(catalog, ["marked"], from_ms * MS, to_ms * MS).zooms[0])

    for steady in (profile(0, 30_000), profile(0, 1000)):
        assert (steady.is_burst, steady.thresholds) == (False, Thresholds(0, 0))
    assert profile(1, 19) is None


def test_the_cdf_is_of_the_windows_requests_or_else_the_runs_percentiles(catalog):
    search = "run=marked&run=plain&to_s=0.101"
    sampled, summary = details(catalog, search).figures["latency"]["data"]
    assert values(sampled["x"]) == pytest.approx(values(sampled["y"]) + 1)
    assert "p99 100 µs, 101 requests" in sampled["name"]
    assert (values(summary["x"]).tolist(), values(summary["y"]).tolist()) == ([40, 90], [50, 99])
    rows = exported(catalog, f"{search}&rows=latency")
    assert rows.latency_us.tolist() == [*values(sampled["x"]), 40, 90]
    assert "latency" not in details(catalog, "run=marked&from_s=9").figures
    with pytest.raises(UserError, match="No request's latency"):
        exported(catalog, "run=marked&from_s=9&rows=latency")


def test_a_damaged_marker_file_is_named(tmp_path):
    (store_minute(Store(tmp_path), "marked") / "markers.parquet").write_bytes(b"PAR1")
    with pytest.raises(DamagedFileError, match=r"markers\.parquet"):
        drawn(Catalog(Store(tmp_path)), "run=marked")

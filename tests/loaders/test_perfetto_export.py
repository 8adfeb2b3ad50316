"""An export to Perfetto, read back with Perfetto's own message types."""

from collections import defaultdict

import numpy as np
import pandas as pd
import pytest
from perfetto.protos.perfetto.trace.perfetto_trace_pb2 import Trace, TrackEvent

import jouletrace as library
from jouletrace.api.timeline import Lanes, perfetto_pieces
from jouletrace.loaders.store.catalog import Catalog
from jouletrace.loaders.store.store import Store
from jouletrace.loaders.traces.timelines import open_timeline
from jouletrace.models.parsing import ns_to_seconds
from rigs.views import app_client
from tests.callbacks.pages.test_policy_timeline import BURST_NS, store_minute
from tests.loaders.store.traces import Rows, add_traced, flip_a_bit, make_rows

ROWS = make_rows(poll_share=0.2, with_holes=True)
FROM_NS, TO_NS = (int(ROWS.events.t_ns[row]) for row in (700, 3100))


@pytest.fixture(scope="module")
def catalog(tmp_path_factory):
    store = Store(tmp_path_factory.mktemp("store"))
    add_traced(store, "run", ROWS, tsc_khz=2e6)
    bare = Rows(make_rows(1, 50).events, pd.DataFrame(), pd.DataFrame())
    add_traced(store, "bare", bare, origin="imported", dvfs_mode="fixed", dvfs_ghz=1.7)
    store_minute(store, "marked")
    return Catalog(store)


def read(content):
    """By group and then by track: a table of its events. It checks what Perfetto requires."""
    tracks, rows = {}, defaultdict(list)
    for packet in Trace.FromString(content).packet:
        if packet.HasField("track_descriptor"):
            track = packet.track_descriptor
            assert track.uuid not in tracks and track.parent_uuid in {0, *tracks}
            tracks[track.uuid] = track
            continue
        event = packet.track_event
        is_counter = event.type == TrackEvent.TYPE_COUNTER
        assert packet.trusted_packet_sequence_id and packet.HasField("timestamp")
        assert is_counter == tracks[event.track_uuid].HasField("counter")
        fields = {a.name: getattr(a, a.WhichOneof("value")) for a in event.debug_annotations}
        fields |= {"value": event.double_counter_value} if is_counter else {"name": event.name}
        rows[event.track_uuid].append(fields | {"t_ns": packet.timestamp})
    groups = defaultdict(dict)
    for track in tracks.values():
        if track.parent_uuid:
            groups[tracks[track.parent_uuid].name][track.name] = pd.DataFrame(rows[track.uuid])
    return groups


def exported(catalog, *arguments):
    return read(b"".join(perfetto_pieces(open_timeline(catalog, *arguments))))


@pytest.mark.parametrize("window", [(None, None), (FROM_NS, TO_NS), (FROM_NS, FROM_NS + 900)])
def test_the_totals_read_back_are_those_of_the_page(catalog, window):
    (tracks,) = exported(catalog, ["run"], *window).values()
    (totals,) = Lanes.of(catalog, open_timeline(catalog, ["run"], *window)).totals
    events = pd.concat(tracks[f"Core {cpu}"] for cpu in (0, 1, 2, 5))
    assert (events.name == "interrupt").sum() == totals["interrupts"] > 0
    assert (events.name == "poll").sum() == totals["polls"]
    assert events.tx_bytes.sum() == totals["tx_bytes"]
    powers = [tracks[f"Package {package} power"] for package in (0, 1)]
    under_power_j = sum((np.diff(own.t_ns) * own.value[:-1]).sum() / 1e9 for own in powers)
    last_j = sum(tracks[f"Package {package} energy"].value.iloc[-1] for package in (0, 1))
    assert [under_power_j, last_j] == pytest.approx([totals["energy_j"]] * 2, rel=1e-9)


def test_a_core_has_its_own_events_and_nothing_unmeasured(catalog):
    (tracks,) = exported(catalog, ["run"], FROM_NS, TO_NS, [1]).values()
    expected = ROWS.events.query("cpu == 1 and @FROM_NS <= t_ns < @TO_NS")
    assert tracks["Core 1"].t_ns.tolist() == expected.t_ns.tolist() and "Core 0" not in tracks
    assert expected.rx_bytes.isna().any()
    np.testing.assert_array_equal(tracks["Core 1"].rx_bytes, expected.rx_bytes)
    assert all(own.t_ns.between(FROM_NS, TO_NS).all() for own in tracks.values())


def test_frequency_comes_from_changes_else_from_cycles_else_from_the_setting(catalog):
    marked, run, bare = exported(catalog, ["marked", "run", "bare"]).values()
    assert marked["Core 0 frequency"].value.tolist() == [1.2, 3, 1.2]
    assert marked["Active cores"].value.tolist() == [2, 1]
    assert marked["Machine markers"].to_dict("records") == [
        {"value": 75, "name": "CARB: fewer cores", "t_ns": 40 * 10**9}
    ]
    core = ROWS.counters.query("cpu == 2").dropna(subset="cycles")
    ghz = run["Core 2 frequency while awake"].value[:-1]
    assert ghz.tolist() == pytest.approx((2 * core.cycles / core.ref_cycles).tolist())
    assert bare["Frequency as set"].value.tolist() == [1.7]
    assert not [name for name in bare if "power" in name]
    (later,) = exported(catalog, ["marked"], BURST_NS + 10).values()
    assert later["Core 0 frequency"].values.tolist() == [[1.2, BURST_NS + 10]]


def test_only_simulated_runs_are_labelled_so(catalog):
    names = exported(catalog, ["run", "bare"])
    assert [name.startswith("Simulated: ") for name in names] == [True, False]


def test_no_piece_holds_more_than_a_few_blocks(catalog):
    sizes = list(map(len, perfetto_pieces(open_timeline(catalog, ["run"]))))
    assert max(sizes) < sum(sizes) / 15


def test_the_page_the_command_and_the_library_write_one_file(catalog, jouletrace, tmp_path):
    root, start = catalog.store.root, ns_to_seconds(FROM_NS)
    flags = "--from-s", start, "--cpu", 1, "--perfetto", tmp_path / "a", "--store", root
    assert jouletrace("timeline", "run", *flags).stdout == ""
    library.open(root).timeline("run", from_s=start, cpu=1, perfetto=tmp_path / "b")
    client = app_client(store=root)
    answer = client.get(f"/export/timeline.pftrace?run=run&from_s={start}&cpu=1")
    assert answer.data == (tmp_path / "a").read_bytes() == (tmp_path / "b").read_bytes()
    assert read(answer.data) and "simulated.pftrace" in answer.headers["Content-Disposition"]
    assert client.get("/export/timeline.pftrace?run=gone").status_code == 400


def test_a_damaged_trace_leaves_no_file(jouletrace, tmp_path):
    damaged = add_traced(Store(tmp_path / "store"), "run", ROWS) / "events.parquet"
    flip_a_bit(damaged, 100)
    file = tmp_path / "run.pftrace"
    outcome = jouletrace("timeline", "run", "--perfetto", file, "--store", tmp_path / "store")
    assert outcome.exit_code == 1 and str(damaged) in outcome.stderr and not file.exists()

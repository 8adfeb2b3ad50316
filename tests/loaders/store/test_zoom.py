"""Every answer about a window equals what pandas makes of the raw rows."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from jouletrace.loaders.store.store import Store
from jouletrace.loaders.traces.files import Layout
from jouletrace.loaders.traces.reader import Trace
from jouletrace.loaders.traces.zoom import Zoom
from jouletrace.models.trace.distributions import bin_edges
from jouletrace.models.trace.series import ALL_SERIES, COUNTERS, ENERGY, EVENTS
from jouletrace.models.trace.window import MAX_SINGLE_EVENTS, bucket_rows, totals
from tests.loaders.store.traces import CPUS, TINY, add_traced, make_rows

KINDS = {
    "plain": ({}, TINY),
    "polls-and-holes": ({"seed": 1, "poll_share": 0.3, "with_holes": True}, TINY),
    "long-groups": ({"seed": 2}, replace(TINY, group_blocks=7, fewest_buckets=100)),
    "no-rollups": ({"seed": 3, "count": 900}, Layout()),
}


@pytest.fixture(scope="module", params=KINDS)
def stored(request, tmp_path_factory):
    recipe, layout = KINDS[request.param]
    rows = make_rows(**recipe)
    return rows, Trace(add_traced(Store(tmp_path_factory.mktemp("store")), "run", rows, layout))


def draw_zoom(data, trace):
    """Edges fall anywhere, on the bucket grid, or on and beside a block's first and last rows."""
    landmarks = [trace.index[s][edge] for s in ALL_SERIES for edge in ("first_ns", "last_ns")]
    anywhere = st.integers(0, 10**6).map(lambda share: trace.end_ns * share // 10**6)
    on_grid = st.builds(lambda t, width: t - t % width, anywhere, st.sampled_from([10**3, 10**5]))
    on_row = st.sampled_from(np.unique(np.concatenate(landmarks)).tolist())
    near = st.builds(lambda t, by: max(0, t + by), anywhere | on_grid | on_row, st.integers(-1, 1))
    edge = near | st.sampled_from([0, trace.end_ns])
    from_ns, to_ns = sorted(data.draw(st.lists(edge, min_size=2, max_size=2, unique=True)))
    cpus = data.draw(st.none() | st.lists(st.sampled_from(CPUS), min_size=1, unique=True))
    return Zoom(trace, from_ns, to_ns, cpus)


def within(table, zoom):
    table = table[(table.t_ns >= zoom.from_ns) & (table.t_ns < zoom.to_ns)]
    return table[table.cpu.isin(zoom.cpus)] if zoom.cpus and "cpu" in table else table


def in_time_order(events):
    return events.sort_values(["t_ns", "cpu"], kind="stable")


def assert_columns(found, expected, names):
    for name in names:
        actual = found[name] if found else []
        np.testing.assert_array_equal(actual, expected[name].to_numpy(), err_msg=name)


def expected_cells(table, lane, width_ns, sums, ranges):
    groups = table.groupby([table[lane].rename("lane"), table.t_ns // width_ns * width_ns])
    cells = groups[sums].sum(min_count=1).assign(rows=groups.size())
    bounds = [groups[ranges].agg(bound).add_suffix(f"_{bound}") for bound in ("min", "max")]
    return pd.concat([cells, *bounds], axis=1).reset_index()


@settings(max_examples=50)
@given(st.data(), st.sampled_from([1, 2, 3, 7, 20, 60, 200, 600, 5000]))
def test_buckets_equal_the_raw_rows(stored, data, most_buckets):
    rows, trace = stored
    zoom = draw_zoom(data, trace)
    window = zoom.window(most_buckets)
    assert len(window.grid_ns) <= most_buckets
    events, counters = within(rows.with_gaps, zoom), within(rows.counters, zoom)
    counters = counters.assign(ipc=counters.instructions / counters.cycles.replace(0, np.nan))
    energy = within(rows.energy, zoom)
    energy = energy.assign(energy_j_per_s=energy.energy_j / (energy.interval_ns / 1e9))
    amounts = ["rx_bytes", "tx_bytes", "gap_ns"]
    for series, table, sums, ranges in (
        (EVENTS, events, [*amounts, *({"polls"} & trace.measured)], amounts),
        (COUNTERS, counters, ["interval_ns", "instructions", "cycles"], ["ipc"]),
        (ENERGY, energy, ["interval_ns", "energy_j"], ["energy_j_per_s"]),
    ):
        expected = expected_cells(table, series.lane, window.width_ns, sums, ranges)
        assert_columns(window.cells[series.name], expected, expected.columns)

    summed, table = totals(window), bucket_rows(window)
    assert summed["interrupts"] == table.interrupts.sum() == (events.polls == 0).sum()
    assert summed["tx_bytes"] == table.tx_bytes.sum() == events.tx_bytes.sum()
    assert summed["energy_j"] == (energy.energy_j.sum() if len(energy) else None)
    mean_gap_us = events.gap_ns.mean() / 1e3
    assert summed["mean_gap_us"] == (None if np.isnan(mean_gap_us) else pytest.approx(mean_gap_us))
    if window.events is not None:
        assert_columns(window.events, in_time_order(events), ["t_ns", "cpu", *amounts])
    if len(events) > MAX_SINGLE_EVENTS or not zoom.cpus:
        assert (window.events is None) == (len(events) > MAX_SINGLE_EVENTS)


@settings(max_examples=25)
@given(st.data())
def test_the_overhang_is_each_sample_that_straddles_the_end(stored, data):
    rows, trace = stored
    zoom = draw_zoom(data, trace)
    overhang = zoom.window().overhang
    for series in (COUNTERS, ENERGY):
        later = within(rows.of(series), replace(zoom, from_ns=zoom.to_ns, to_ns=trace.end_ns))
        expected = later[later.t_ns - later.interval_ns < zoom.to_ns]
        found = overhang[series.name] or {"lane": [], "t_ns": []}
        assert sorted(zip(found["lane"], found["t_ns"], strict=True)) == sorted(
            zip(expected[series.lane], expected.t_ns, strict=True)
        )


@settings(max_examples=30)
@given(st.data(), st.integers(1, 12))
def test_histograms_and_largest_equal_the_raw_rows(stored, data, count):
    rows, trace = stored
    zoom = draw_zoom(data, trace)
    events, histograms = in_time_order(within(rows.with_gaps, zoom)), zoom.histograms()
    for name in ("gap_ns", "rx_bytes"):
        measured = events.dropna(subset=name)
        expected, _ = np.histogram(measured[name], bin_edges())
        np.testing.assert_array_equal(histograms[name], expected)
        top = measured.sort_values(name, ascending=False, kind="stable").head(count)
        assert_columns(zoom.largest(name, count), top, [name, "t_ns", "cpu"])


@settings(max_examples=20)
@given(st.data(), st.integers(0, 2000), st.integers(1, 400))
def test_a_page_is_a_slice_of_the_rows_in_time_order(stored, data, skip, count):
    rows, trace = stored
    zoom = draw_zoom(data, trace)
    expected = in_time_order(within(rows.with_gaps, zoom)).iloc[skip : skip + count]
    assert_columns(zoom.page(skip, count), expected, ["t_ns", "cpu", "tx_bytes", "gap_ns"])


@pytest.fixture
def blocks_read(monkeypatch):
    read, original = [], Trace.rows

    def spy(trace, series, blocks, *rest):
        read.extend((series, block) for block in blocks)
        return original(trace, series, blocks, *rest)

    monkeypatch.setattr(Trace, "rows", spy)
    return read


def test_a_wide_window_reads_only_the_blocks_at_its_edges(tmp_path, blocks_read):
    """Also shows that the tests above exercise rollups, and not just raw rows."""
    trace = Trace(add_traced(Store(tmp_path), "run", make_rows()))
    zoom = Zoom(trace, trace.end_ns // 50, trace.end_ns * 49 // 50)
    assert len(trace.blocks(EVENTS, None)["block"]) > 20
    zoom.window(20)
    zoom.histograms()
    assert sum(series is EVENTS for series, _ in blocks_read) == 2
    zoom.page(3000, 1)
    zoom.largest("gap_ns", 1)
    assert sum(series is EVENTS for series, _ in blocks_read) <= 4


def test_the_coarsest_level_has_a_cell_per_group_and_not_per_block(tmp_path):
    trace = Trace(add_traced(Store(tmp_path), "run", make_rows(), replace(TINY, group_blocks=14)))
    blocks = trace.blocks(EVENTS, None)["block"]
    cells = trace.rollup(EVENTS, trace.levels_ns["events"][-1], blocks, [0])
    assert 0 < len(cells["lane"]) < len(blocks) / 2


def test_a_quiet_core_is_not_fetched_from_every_block(tmp_path, blocks_read):
    trace = Trace(add_traced(Store(tmp_path), "run", make_rows()))
    window = Zoom(trace, 0, trace.end_ns, [5]).window(20)
    assert 0 < totals(window)["interrupts"] < MAX_SINGLE_EVENTS
    assert not [block for series, block in blocks_read if series is EVENTS]


def test_a_one_row_spike_shows_at_every_zoom(tmp_path):
    rows = make_rows()
    rows.events.loc[2345, "rx_bytes"] = 10**7
    spike = rows.events.loc[2345]
    trace = Trace(add_traced(Store(tmp_path), "run", rows))
    for halvings in range(trace.end_ns.bit_length()):
        reach_ns = trace.end_ns >> halvings
        zoom = Zoom(trace, max(0, spike.t_ns - reach_ns), min(trace.end_ns, spike.t_ns + reach_ns))
        table = bucket_rows(zoom.window(30))
        (found,) = table[table.rx_bytes_max == 10**7].itertuples()
        assert found.cpu == spike.cpu and found.start_s <= spike.t_ns / 1e9 < found.end_s


def test_events_a_nanosecond_apart_stay_apart_after_a_day(tmp_path):
    rows = make_rows(count=600)
    day_ns = 86_400 * 10**9
    rows.events.loc[598:, "t_ns"] = [day_ns, day_ns + 1]
    trace = Trace(add_traced(Store(tmp_path), "run", rows))
    assert Zoom(trace, day_ns, day_ns + 1).window().events["t_ns"].tolist() == [day_ns]
    assert totals(Zoom(trace, 0, trace.end_ns).window())["interrupts"] == 600

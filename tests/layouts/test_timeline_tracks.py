"""What the timeline draws, checked against the rows that were stored."""

import numpy as np
import pytest

from jouletrace.callbacks.pages import timeline
from jouletrace.loaders.store.catalog import Catalog
from jouletrace.loaders.store.store import Store
from jouletrace.models.parsing import ns_to_seconds
from rigs.views import rendered
from tests.loaders.store.traces import add_traced, make_rows
from tests.outputs import values

SPIKE_BYTES, SPIKE_ROW = 9_000_001, 2345


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    rows, store = make_rows(), Store(tmp_path_factory.mktemp("store"))
    rows.events.loc[SPIKE_ROW, "rx_bytes"] = SPIKE_BYTES
    add_traced(store, "long", rows, tsc_khz=1e6)
    add_traced(store, "short", make_rows(seed=1, count=600), tsc_khz=1e6)
    return rows, Catalog(store)


def drawn(catalog, search):
    figure = rendered(timeline.PAGE, catalog, search).figures["tracks"]
    traces = [trace for trace in figure["data"] if isinstance(trace["y"], dict)]
    return figure, [trace | {"x": values(trace["x"]), "y": values(trace["y"])} for trace in traces]


@pytest.mark.parametrize("reach_ns", [10**power for power in range(1, 10)])
def test_a_spike_of_one_row_shows_at_every_zoom(stored, reach_ns):
    rows, catalog = stored
    t_ns = int(rows.events.t_ns[SPIKE_ROW])
    window = (
        f"from_s={ns_to_seconds(max(0, t_ns - reach_ns))}&to_s={ns_to_seconds(t_ns + reach_ns)}"
    )
    _, traces = drawn(catalog, f"run=long&track=rx_bytes&{window}")
    assert max(np.nanmax(trace["y"]) for trace in traces) == SPIKE_BYTES


def test_power_steps_only_where_energy_was_read_and_adds_up(stored):
    rows, catalog = stored
    lines = [trace for trace in drawn(catalog, "run=long&track=power")[1] if "meta" in trace]
    assert len(lines) == 2
    for package, line in enumerate(lines):
        samples = rows.energy[rows.energy.package == package]
        edges_ns = np.round(line["x"][:-1] * 1e9)
        assert set(edges_ns) <= {*samples.t_ns, *(samples.t_ns - samples.interval_ns)}
        joules = (np.diff(line["x"][:-1]) * line["y"][:-2]).sum()
        assert joules == pytest.approx(samples.energy_j.sum(), rel=1e-5)


def test_a_short_run_is_not_drawn_as_zero_after_its_end(stored):
    _, traces = drawn(stored[1], "run=long&run=short&track=interrupts")
    long, short = (trace for trace in traces if "meta" in trace)
    assert np.nanmax(short["x"]) < np.nanmax(long["x"]) / 2
    assert [line["y"][:-2].sum() for line in (long, short)] == [4000, 600]


def test_a_track_without_data_says_so(stored):
    figure, traces = drawn(stored[1], "run=long&track=llc_miss")
    assert traces == []
    assert "not measured" in figure["layout"]["annotations"][0]["text"]


def test_more_runs_of_a_system_than_there_are_colours_can_be_compared(tmp_path, monkeypatch):
    monkeypatch.setenv("JOULETRACE_MAX_COMPARED_RUNS", "12")
    for number in range(12):
        add_traced(Store(tmp_path), f"run{number}", make_rows(number, 50), tsc_khz=1e6)
    search = "&".join(f"run=run{number}" for number in range(12))
    figure, _ = drawn(Catalog(Store(tmp_path)), f"{search}&track=interrupts")
    colours = [trace["line"]["color"] for trace in figure["data"] if "name" in trace]
    assert len(colours) == 12 and len(set(colours)) == 10

"""The timeline's choice of runs, its jumps, and the size of its tracks."""

import json
import re
from urllib.parse import urlsplit

import numpy as np
import pytest
from plotly.io.json import to_json_plotly

from jouletrace.callbacks.pages.timeline import PAGE
from jouletrace.callbacks.render import print_figure
from jouletrace.loaders.store.catalog import Catalog
from jouletrace.loaders.store.store import Store
from jouletrace.models.errors import UserError
from rigs.views import app_client, exported, form_of, rendered
from tests.loaders.store.traces import Rows, add_traced, make_rows
from tests.outputs import values

SPARSE = make_rows(1, 600)
SPARSE.events["t_ns"] = np.arange(600) * 5000


@pytest.fixture(scope="module")
def catalog(tmp_path_factory):
    store, dense = Store(tmp_path_factory.mktemp("store")), make_rows(count=2000)
    burst = SPARSE.events.t_ns[300]
    SPARSE.events.loc[300, "rx_bytes"] = 9_000_001
    events = dense.events.assign(t_ns=burst + np.arange(2000))
    add_traced(store, "dense", Rows(events, dense.counters, dense.energy), system="dense")
    add_traced(store, "sparse", SPARSE, system="sparse", tsc_khz=1e6)
    return Catalog(store)


def as_text(part):
    return json.dumps(json.loads(to_json_plotly(part)), ensure_ascii=False)


def test_with_no_run_ticked_no_other_takes_its_place(catalog):
    view = rendered(PAGE, catalog, "run=none")
    assert "No run is chosen" in as_text(view.parts["headline"]) and not view.figures
    menu = form_of(PAGE, catalog, "run=none").readings["run"]
    assert not menu.shown and list(menu.options) == ["dense", "sparse"]
    with pytest.raises(UserError, match="No run is chosen"):
        exported(PAGE, catalog, "run=none")


def test_the_menu_searches_every_run_even_past_a_filter(demo_store):
    client, runs = app_client(store=demo_store), Catalog(Store(demo_store)).runs()
    first = client.get("/menu/runs").json
    assert len(first["runs"]) + first["more"] == len(runs) > len(first["runs"])
    found = client.get("/menu/runs?search=NETPIPE+ebbrt_poll&workload=memcached&load=64").json
    wanted = runs.query("workload == 'netpipe' and system == 'ebbrt_poll' and load == 64")
    assert {run_id for run_id, _ in found["runs"]} == set(wanted.run_id) and not found["more"]
    assert client.get("/menu/runs?search=(").json == {"runs": [], "more": 0}


def test_a_jump_in_a_comparison_shows_the_event_and_its_row(catalog):
    jumps = rendered(PAGE, catalog, "run=dense&run=sparse&track=power", "late").parts["largest"]
    (address,) = re.findall(r'"children": "9,000,001 B"[^}]*"href": "(.*?)"', as_text(jumps))
    search, at_s = urlsplit(address).query, SPARSE.events.t_ns[300] / 1e9
    figure = rendered(PAGE, catalog, search).figures["tracks"]
    (dots,) = (t for t in figure["data"] if t.get("meta", {}).get("events"))
    assert dots["meta"]["events"] == "sparse"
    assert values(dots["x"])[values(dots["y"]) == 9_000_001].tolist() == [at_s]
    assert [shape["x0"] for shape in figure["layout"]["shapes"]] == [at_s]
    rows = as_text(rendered(PAGE, catalog, search, "late").parts["rows"])
    assert f'"children": "{at_s:.9f}"}}, "type": "Mark"' in rows and "9,000,001" in rows


def test_tracks_are_tall_on_screen_and_lower_on_paper(catalog):
    def heights_px(figure):
        layout = figure["layout"]
        plot_px = layout["height"] - layout["margin"]["t"] - layout["margin"]["b"]
        return [np.ptp(layout[name]["domain"]) * plot_px for name in layout if "yaxis" in name]

    search = "run=sparse&track=interrupts&track=gap&track=power&track=busy"
    assert min(heights_px(rendered(PAGE, catalog, search).figures["tracks"])) > 100
    printed, _ = print_figure(PAGE, catalog, form_of(PAGE, catalog, search), None, "page")
    assert max(heights_px(printed)) < 80


def test_the_readout_names_each_package_once(catalog):
    traces = rendered(PAGE, catalog, "run=sparse&track=power").figures["tracks"]["data"]
    labels = [trace["meta"]["label"] for trace in traces if "meta" in trace]
    assert labels == ["Power of package 0", "Power of package 1"]


def test_a_run_that_ends_on_a_buckets_edge_does_not_end_in_a_stall(demo_store):
    search = "workload=memcached&system=linux_tuned&load=100000&track=interrupts"
    traces = rendered(PAGE, Catalog(Store(demo_store)), search).figures["tracks"]["data"]
    (line,) = (trace for trace in traces if trace.get("meta", {}).get("label") == "Interrupts")
    assert np.nanmax(values(line["x"])) == pytest.approx(0.04)
    assert np.nanmin(values(line["y"])) > 0

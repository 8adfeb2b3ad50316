"""The demo is served while most of it is still being simulated."""

import io
import shutil
import time
from collections import Counter

import pandas as pd
import pytest

from jouletrace.callbacks.application import create_app
from jouletrace.callbacks.pages import PAGES
from jouletrace.loaders.importing import committer, demo
from jouletrace.loaders.importing.simulating import built_in_path, read_simulation
from jouletrace.loaders.settings import read_settings
from jouletrace.loaders.store import upkeep
from jouletrace.loaders.store.catalog import Catalog
from jouletrace.loaders.store.store import Store
from jouletrace.models.filters import Filters
from rigs.servers import COMMAND, fetch, free_port, running
from rigs.views import app_client, asked_as_a_browser
from tests.loaders.store.traces import add_runs, summary_run

FRONTS, NOTICE = "/export/pareto.csv?load=50000", "X-Jouletrace-Notice"


def sweep_sizes(store):
    runs = Catalog(store).query("SELECT campaign, workload, load FROM runs").to_pylist()
    return Counter(tuple(run.values()) for run in runs)


def serving_demo(store):
    port = free_port()
    return running([COMMAND, "demo", "--store", store.root, "--port", port], port)


def measured(csv):
    """Either of two repeats is as good an example as the other."""
    return pd.read_csv(csv).drop(columns="example_run_id").dropna(axis="columns", how="all")


def test_the_first_answer_is_the_final_one_and_says_what_is_still_to_come(tmp_path, demo_store):
    store, whole = Store(tmp_path / "demo"), Store(demo_store)
    with serving_demo(store) as address:
        first = fetch(address + FRONTS)
        assert f"of its {len(Catalog(whole))} runs" in first.headers[NOTICE]
        fronts = measured(first)
    # It stopped with the server, and left only whole sweeps.
    assert sweep_sizes(store).items() < sweep_sizes(whole).items()
    final = app_client(store=str(demo_store)).get(FRONTS)
    pd.testing.assert_frame_equal(fronts, measured(io.BytesIO(final.data)), check_like=True)


def test_a_second_start_finishes_it_and_the_notice_goes(tmp_path, demo_store):
    store = Store(shutil.copytree(demo_store, tmp_path / "demo"))
    upkeep.remove(store, list(Catalog(store).runs(Filters(workload=["nodejs"])).run_id[:3]))
    with serving_demo(store) as address:
        for _ in range(600):
            if not (notice := fetch(address + FRONTS).headers[NOTICE]):
                break
            time.sleep(0.5)
    assert (notice, sweep_sizes(store)) == (None, sweep_sizes(Store(demo_store)))


@pytest.mark.parametrize("path", [page.path for page in PAGES])
def test_every_page_says_that_the_demo_is_unfinished(tmp_path, queries_in_process, path):
    add_runs(store := Store(tmp_path), summary_run("first"))
    client = create_app(read_settings(store=str(store.root)), 2).server.test_client()
    assert "simulated 1 of its 2 runs" in asked_as_a_browser(client, f"/{path}").notices


def test_runs_appear_a_whole_sweep_at_a_time(tmp_path, monkeypatch):
    few = read_simulation(built_in_path("demo")).narrowed("system", ["linux_default"])
    store, seen = Store(tmp_path), set()
    flush = committer.Committer.flush

    def flush_and_look(self):
        flush(self)
        seen.add(tuple(sweep_sizes(store).values()))

    monkeypatch.setattr(committer, "_COMMIT_EVERY_S", 0)
    monkeypatch.setattr(committer.Committer, "flush", flush_and_look)
    monkeypatch.setattr(demo, "_simulations", lambda: [few])
    demo.build_demo(store)
    assert seen == {(2,) * sweeps for sweeps in range(1, 8)}

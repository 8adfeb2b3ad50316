"""Readers: many at once, short of file handles, and beside writers."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor

import pandas as pd

from jouletrace.loaders.store import upkeep
from jouletrace.loaders.store.catalog import Catalog
from jouletrace.loaders.store.store import Store
from jouletrace.loaders.traces.timelines import open_timeline
from jouletrace.models.filters import Filters
from jouletrace.models.trace.window import totals
from tests.loaders.store.traces import add_runs, add_traced, make_rows, python, summary_run

SHORT_OF_FILES = """
    import json, resource, sys
    from jouletrace.loaders.store.catalog import Catalog
    from jouletrace.loaders.store.sql import run_sql
    from jouletrace.loaders.store.store import Store
    from jouletrace.loaders.traces.timelines import open_timeline
    from jouletrace.models.filters import Filters
    resource.setrlimit(resource.RLIMIT_NOFILE, (32, 32))
    catalog = Catalog(Store(sys.argv[1]))
    for number in range(40):
        open_timeline(catalog, [f"traced{number}"]).windows()
    *_, counted = run_sql(catalog, "SELECT count(rx_bytes) AS n FROM events", Filters(), print)
    print(json.dumps([int(catalog.overview().runs.sum()), int(counted.n[0]), catalog.damage]))
"""
FORKING = """
    import os, sys
    from jouletrace.loaders.store.catalog import Catalog
    from jouletrace.loaders.settings import DEFAULTS
    from jouletrace.loaders.store.database import cursor
    from jouletrace.loaders.store.store import Store
    cursor(DEFAULTS).execute("CREATE TABLE parents (n INT)")
    if not os.fork():
        tables = cursor(DEFAULTS).execute("SHOW TABLES").fetchall()
        print(len(Catalog(Store(sys.argv[1])).runs()), tables, flush=True)
        os._exit(0)
    os.wait()
"""


def test_32_different_queries_at_once_each_get_their_own_answer(store):
    rows = make_rows()
    add_traced(store, "traced", rows)
    add_runs(store, *(summary_run(f"{n}-{r}", load=n) for n in range(32) for r in range(n + 1)))
    ends_ns = rows.events.t_ns.to_numpy()[100::120]
    together = threading.Barrier(32)

    def ask(number):
        together.wait()
        catalog = Catalog(store)
        found = catalog.runs(Filters(load=(number,)))
        [window] = open_timeline(catalog, ["traced"], 0, int(ends_ns[number])).windows()
        return set(found.run_id), totals(window)["rx_bytes"]

    with ThreadPoolExecutor(32) as pool:
        for number, (found, rx_bytes) in enumerate(pool.map(ask, range(32))):
            assert found == {f"{number}-{repeat}" for repeat in range(number + 1)}
            assert rx_bytes == rows.events.rx_bytes[rows.events.t_ns < ends_ns[number]].sum()


def test_10_000_runs_and_40_traces_need_few_open_files(store):
    rows = make_rows(count=100)
    add_runs(store, *(summary_run(f"run{number}") for number in range(9960)))
    for number in range(40):
        add_traced(store, f"traced{number}", rows)
    with python(SHORT_OF_FILES, store.root) as reader:
        assert json.loads(reader.stdout.read()) == [10_000, 4000, []]


def test_a_forked_worker_opens_a_connection_of_its_own(store):
    add_runs(store, summary_run("only"))
    with python(FORKING, store.root) as reader:
        assert reader.stdout.read() == "1 []\n"


def test_a_catalog_keeps_its_generation_and_the_next_one_sees_the_change(store):
    add_traced(store, "old", make_rows(count=300))
    before = Catalog(store)
    writer = Store(store.root)
    add_runs(writer, summary_run("new"))
    upkeep.remove(writer, ["old"])
    upkeep.compact(writer, grace_s=3600)
    assert totals(open_timeline(before, ["old"]).windows()[0])["interrupts"] == 300
    assert list(before.runs().run_id) == ["old"]
    assert list(Catalog(store).runs().run_id) == ["new"]
    assert Catalog(store).version != before.version


def test_reading_a_store_that_does_not_exist_creates_nothing(store):
    runs = Catalog(store).runs()
    assert runs.empty and {"energy_j", "power_w"} <= set(runs)
    assert not store.root.exists()


def test_a_users_column_is_numeric_or_text_by_campaign_before_and_after_a_merge(store):
    add_runs(store, summary_run("a", campaign="a", room=21.5))
    add_runs(store, summary_run("b", campaign="b", room="cellar"))
    add_runs(store, summary_run("c", campaign="c"))
    for _ in range(2):
        a, b, c = (Catalog(store).runs(Filters(campaign=[name])) for name in "abc")
        assert (a.room[0], b.room[0], "room" in c) == (21.5, "cellar", False)
        assert pd.isna(c.energy_j[0])
        upkeep.compact(store, grace_s=0)

"""The Query page: its examples, its plot, its CSV, and how it shares a server."""

import re
import urllib.error
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlencode

import numpy as np
import pytest
from plotly.io.json import to_json_plotly

from jouletrace.api.query import scope
from jouletrace.callbacks.pages import query
from jouletrace.callbacks.pages.query import PAGE
from jouletrace.loaders.store.catalog import Catalog
from jouletrace.loaders.store.store import Store
from jouletrace.models.filters import Filters
from jouletrace.models.query import examples
from rigs.servers import COMMAND, fetch, free_port, running
from rigs.views import app_client, asked_as_a_browser, exported, rendered
from tests.loaders.store.traces import add_runs, add_traced, make_rows, summary_run
from tests.outputs import csv_rows, values

ROWS = {10: make_rows(0, 400), 20: make_rows(1, 500)}
ODD = "it's <b>"


@pytest.fixture(scope="module")
def catalog(tmp_path_factory):
    store = Store(tmp_path_factory.mktemp("query"))
    for itr_us, rows in ROWS.items():
        add_traced(store, f"itr{itr_us}", rows, itr_mode="fixed", itr_us=itr_us, system=ODD)
    add_runs(store, summary_run("real", origin="imported", workload="web", energy_j=3))
    return Catalog(store)


def search(sql, **more):
    return urlencode({"sql": sql, **more})


def words(view, part="headline"):
    return to_json_plotly(view.parts[part])


def example(catalog, title):
    (found,) = (e for e in scope(catalog, Filters()).examples if e.title.startswith(title))
    return found


@pytest.mark.parametrize("store", ["demo_store", "study_store"])
def test_every_example_draws_all_of_its_answer(request, queries_in_process, store):
    catalog = Catalog(Store(request.getfixturevalue(store)))
    offered = scope(catalog, Filters()).examples
    assert len(offered) == 6
    for each in offered:
        view = rendered(PAGE, catalog, search(each.sql, **each.plot))
        assert sum(len(values(trace["y"])) for trace in view.figures["plot"]["data"]) > 1
        assert "leaves out" not in words(view), each.title
        assert view.is_simulated == (store == "demo_store")


def test_the_gap_example_counts_each_cores_gaps(catalog, queries_in_process):
    found = exported(PAGE, catalog, search(example(catalog, "Gap").sql))
    for itr_us, rows in ROWS.items():
        gaps_ns = rows.with_gaps.gap_ns[lambda gaps: gaps > 0]
        bins, counts = np.unique(np.round(10 * np.log10(gaps_ns)), return_counts=True)
        own = found[found.itr_us == itr_us]
        assert own.gaps.tolist() == counts.tolist() and own.share_pct.sum() == pytest.approx(100)
        assert own.gap_us.tolist() == pytest.approx(10 ** (bins / 10) / 1000)


def test_the_energy_example_holds_the_other_knobs(tmp_path, queries_in_process):
    store = Store(tmp_path)
    settings = [(itr_us, cap_w, p) for itr_us in (10, 20) for cap_w in (55, 135) for p in "ab"]
    runs = [
        {"itr_us": itr_us, "power_cap_w": cap_w, "knob_p.state": p, "energy_j": itr_us + cap_w}
        for itr_us, cap_w, p in settings
    ]
    add_runs(store, *(summary_run(f"r{at}", **run) for at, run in enumerate(runs)))
    found = exported(PAGE, Catalog(store), "")
    assert found[["runs", "energy_j"]].values.tolist() == [[1, 65], [1, 75]]


def test_an_example_reads_only_the_start_of_long_runs(catalog, queries_in_process, monkeypatch):
    monkeypatch.setattr(examples, "_MOST_EVENTS", 100)
    gaps = examples.examples(catalog.runs())[2]
    assert 0 < exported(PAGE, catalog, search(gaps.sql)).gaps.sum() < 898


@pytest.mark.parametrize(
    ("sql", "plot", "lines"),
    [
        ("FROM (VALUES ('a', 2, 5), ('a', 1, 6), ('b', 1, 7))", "lines", [[6, 5], [7]]),
        ("FROM (VALUES (1, 5), (1, 6))", "dots", [[5, 6]]),
        ("FROM (VALUES ('<b>', 5), (NULL, 6))", "bars", [[5, 6]]),
    ],
)
def test_the_plot_suits_the_answer(catalog, queries_in_process, sql, plot, lines):
    view = rendered(PAGE, catalog, search(sql))
    assert {reading.name: reading.value for reading in view.readings}["plot"] == plot
    assert [values(trace["y"]).tolist() for trace in view.figures["plot"]["data"]] == lines
    assert "<b>" not in str(view.figures)


def test_rows_with_no_place_on_the_plot_are_counted(catalog, queries_in_process):
    sql = "FROM (VALUES (1, 5), (2, NULL), (3, 0), (4, 'inf'::DOUBLE))"
    assert "leaves out 3 rows" in words(rendered(PAGE, catalog, search(sql, log="y")))


def test_filters_narrow_the_tables_and_are_named(catalog, queries_in_process):
    link = search("SELECT run_id, count(*) FROM events GROUP BY ALL", itr_us=20)
    assert exported(PAGE, catalog, link).values.tolist() == [["itr20", 500]]
    view = rendered(PAGE, catalog, link)
    assert "1 run with itr_us 20" in words(view) and "timeline?run=itr20" in words(view, "rows")


@pytest.mark.parametrize(
    ("sql", "is_simulated"),
    [("SELECT 1", True), ("FROM runs", True), ("FROM runs WHERE run_id = 'real'", False)],
)
def test_an_answer_is_simulated_unless_shown_not_to_be(
    catalog, queries_in_process, sql, is_simulated
):
    assert rendered(PAGE, catalog, search(sql)).is_simulated == is_simulated


def test_a_mistake_leaves_the_examples_and_the_true_schema_at_hand(catalog, queries_in_process):
    view = rendered(PAGE, catalog, search("SELECT jules FROM samples"))
    assert view.facts["failed"] and "jules" in words(view) and view.parts["examples"]
    tables = scope(catalog, Filters()).tables.columns()
    assert {"runs", "events", "samples"} <= tables.keys()
    for table, columns in tables.items():
        described = exported(PAGE, catalog, search(f"DESCRIBE {table}"))
        assert list(zip(described.column_name, described.column_type, strict=True)) == [
            *columns.items()
        ]
        assert all(f'"{name}"' in words(view, "schema") for name in columns)


def test_a_server_runs_a_query_once_and_saves_every_digit(catalog, queries_in_process):
    client = app_client(store=catalog.store.root)
    sql = (
        "SELECT random() AS r, 9007199254740993 AS n, NULL::INT AS none, '=1' AS text, [1] AS list"
    )
    first, second = (client.get(f"/export/query.csv?{search(sql, page=n)}").text for n in (1, 2))
    assert first == second
    assert list(csv_rows(first)[0].values())[1:] == ["9007199254740993", "", "'=1", "[1]"]


def test_one_setting_turns_it_off(catalog, monkeypatch):
    monkeypatch.setattr(query, "run_confined", None)
    client = app_client(store=catalog.store.root, no_query=True)
    assert asked_as_a_browser(client, "/query?sql=SELECT+1").answer == "Queries are turned off"
    refusal = client.get("/export/query.csv?sql=SELECT+1")
    assert refusal.status_code == 400 and "JOULETRACE_NO_QUERY" in refusal.text
    assert client.get("/figure/query/plot/page?sql=SELECT+1,2").status_code == 400
    tabs = client.get("/_dash-layout").text.replace(" ", "")
    assert '"data-path":"runs"' in tabs and '"data-path":"query"' not in tabs


def test_slow_queries_leave_real_workers_free_for_other_pages(catalog):
    """As many are sent as the server has seats. One runs, and the others wait in vain."""
    port, limits = free_port(), ("--max-queries-at-once", 1, "--max-page-query-s", 4)
    command = [COMMAND, *limits, "serve", "--store", catalog.store.root, "--port", port]

    def answer(path):
        try:
            return fetch(address + path).read().decode()
        except urllib.error.HTTPError as refusal:
            return refusal.read().decode()

    with running([*command, "--workers", 2], port) as address, ThreadPoolExecutor(8) as pool:
        slow = [search(f"SELECT sleep_ms(60000{digit})") for digit in range(8)]
        sent = [pool.submit(answer, f"/export/query.csv?{each}") for each in slow]
        assert "itr10" in answer("/export/runs.csv")
        flags = Counter(re.search(r"--max-[\w-]+", each.result())[0] for each in sent)
        # One that came late may get the turn when the first has been stopped.
        assert flags["--max-queries-at-once"] == 8 - flags["--max-page-query-s"] in (6, 7)
        counted = answer(f"/export/query.csv?{search('SELECT count(*) AS n FROM events')}")
        assert counted.split() == ["n", "900"]

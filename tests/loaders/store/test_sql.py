"""`jouletrace sql`: its views, and which traces it opens."""

import shutil

import duckdb
import pandas as pd
import pytest

from jouletrace.loaders.store.catalog import Catalog
from jouletrace.loaders.store.store import Store
from jouletrace.loaders.traces.files import Layout
from tests.loaders.store.traces import (
    Rows,
    add_runs,
    add_traced,
    flip_a_bit,
    make_rows,
    summary_run,
)

ITRS_US = {"a": 10, "b": 20, "c": 30}
ROWS = {
    "a": make_rows(0, 400, poll_share=0.2),
    "b": make_rows(1, 500),
    # No samples, and no tx_bytes.
    "c": Rows(make_rows(2, 600).events.drop(columns="tx_bytes"), pd.DataFrame(), pd.DataFrame()),
}
COUNT = "SELECT count(*) AS n, sum(rx_bytes) AS total FROM"
JOIN = f"{COUNT} events".replace("sum(", "sum(e.") + " e"
# Each query, and the runs whose traces it may open.
QUERIES = {
    "SELECT count(*) FROM runs": "",
    f"{COUNT} events": "abc",
    f"{COUNT} events WHERE run_id = 'b'": "b",
    f"{COUNT} EVENTS WHERE itr_us >= 20 AND rx_bytes > 66": "bc",
    f"{COUNT} events WHERE itr_us = 10 OR run_id = 'c'": "ac",
    f"{COUNT} events WHERE itr_us = 10 OR rx_bytes > 66": "abc",
    f"{COUNT} events WHERE itr_us = 99": "",
    f"{COUNT} events WHERE run_id IN (SELECT run_id FROM runs WHERE p99_us < 150)": "a",
    f"{COUNT} events WHERE itr_us = (SELECT max(itr_us) FROM events WHERE cpu = 1)": "abc",
    f"{JOIN} JOIN runs r USING (run_id) WHERE r.p99_us > 250": "c",
    f"{JOIN} JOIN runs r ON e.run_id = r.run_id AND r.p99_us = 200": "b",
    f"{JOIN}, runs r WHERE e.run_id = r.run_id AND r.p99_us = 200 AND e.cpu = 1": "b",
    f"{JOIN} RIGHT JOIN runs r USING (run_id) WHERE e.itr_us IS NULL": "abc",
    f"{JOIN} JOIN runs r ON e.itr_us < r.itr_us WHERE r.run_id = 'b'": "a",
    f"WITH own AS (FROM events WHERE itr_us = 30) {COUNT} own": "c",
    f"WITH runs AS (SELECT 'c' AS run_id) {COUNT} events WHERE run_id IN (FROM runs)": "abc",
    f"{COUNT} events WHERE run_id = 'a' UNION {COUNT} events WHERE run_id = 'c' ORDER BY 1": "ac",
    f"{COUNT} (SELECT rx_bytes, 10 AS itr_us FROM events) WHERE itr_us = 10": "abc",
    "SELECT count(*) FROM (SELECT cpu AS k, 1 AS ok FROM events WHERE k = 1 AND ok = 1)": "abc",
    """SELECT count(*) FROM runs r WHERE EXISTS
       (FROM events e WHERE e.run_id = r.run_id AND r.p99_us > 150)""": "abc",
}


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    store = Store(tmp_path_factory.mktemp("sql") / "Ann's [1]*")
    for name, itr_us in ITRS_US.items():
        add_traced(store, name, ROWS[name], itr_mode="fixed", itr_us=itr_us, p99_us=10 * itr_us)
    add_runs(store, summary_run("d", energy_j=30, time_s=2, room="cellar"))
    return store.root


@pytest.fixture
def sql(jouletrace, root):
    return lambda *words, at=root: jouletrace("sql", *words, "--store", at, "--format", "json")


@pytest.fixture
def only_traces_of(root, tmp_path):
    """A copy of the store in which opening any other trace fails."""

    def copy(kept):
        store = Store(shutil.copytree(root, tmp_path / "copy"))
        for name in ITRS_US.keys() - set(kept):
            shutil.rmtree(store.path(Catalog(store).run(name)["trace_path"]))
        return store.root

    return copy


@pytest.fixture(scope="module")
def plain_database():
    """The same rows in ordinary tables."""
    database = duckdb.connect()
    runs = pd.DataFrame({"run_id": list("abcd"), "itr_us": [*ITRS_US.values(), None]})
    database.register("runs", runs.assign(p99_us=10 * runs.itr_us))
    parts = [ROWS[name].events.assign(run_id=name, itr_us=ITRS_US[name]) for name in ITRS_US]
    database.register("events", pd.concat(parts))
    return database


@pytest.mark.parametrize("query", QUERIES)
def test_a_query_is_right_and_opens_only_what_it_selects(
    sql, only_traces_of, plain_database, query
):
    found = sql(query, at=only_traces_of(QUERIES[query])).rows
    assert [tuple(row.values()) for row in found] == plain_database.sql(query).fetchall()


def test_filters_narrow_every_view(sql, only_traces_of):
    counts = ", ".join(f"(SELECT count(*) FROM {v}) AS {v}" for v in ("runs", "events", "samples"))
    [found] = sql(f"SELECT {counts}", "--itr-us", 20, at=only_traces_of("b")).rows
    samples = len(ROWS["b"].counters) + len(ROWS["b"].energy)
    assert found == {"runs": 1, "events": 500, "samples": samples}


def test_events_are_the_rows_as_written(sql):
    found = pd.DataFrame(sql("FROM events WHERE run_id = 'a'").rows)
    found["polls"] = (found.kind == "poll").astype(int)
    columns = list(ROWS["a"].events)
    assert sorted(found[columns].values.tolist()) == sorted(ROWS["a"].events.values.tolist())
    assert set(found.itr_us) == {10} and found.queue.isna().all()


def test_what_a_trace_lacks_is_null(sql):
    query = """SELECT run_id, (SELECT sum(tx_bytes) FROM events e WHERE e.run_id = r.run_id) AS tx,
                      sum(s.energy_j) AS joules
               FROM runs r LEFT JOIN samples s USING (run_id) GROUP BY ALL ORDER BY run_id"""
    a, _, c, d = sql(query).rows
    assert (a["tx"], a["joules"]) == (
        ROWS["a"].events.tx_bytes.sum(),
        ROWS["a"].energy.energy_j.sum(),
    )
    assert c["tx"] is c["joules"] is d["tx"] is None


def test_runs_have_derived_metrics_and_users_columns(sql):
    query = "SELECT power_w, room, p99_us IS NULL AS unmeasured FROM runs WHERE run_id = 'd'"
    assert sql(query).rows == [{"power_w": 15, "room": "cellar", "unmeasured": True}]


@pytest.mark.parametrize("view", ["events", "samples"])
def test_a_lost_file_is_named_and_never_read_as_empty(sql, only_traces_of, view):
    store = Store(only_traces_of("abc"))
    lost = store.path(Catalog(store).run("b")["trace_path"]) / f"{view}.parquet"
    lost.unlink()
    outcome = sql(f"SELECT count(*) FROM {view}", at=store.root)
    assert (outcome.exit_code, outcome.stdout) == (1, "") and str(lost) in outcome.stderr


@pytest.mark.parametrize(
    ("query", "said"),
    [
        ("SELEC 1", "syntax error"),
        ("SELECT jules FROM samples", "jules"),
        ("", "error: "),
        ("SELECT DATE '50000-01-01'", "out of range"),
        ("SELECT TIMESTAMP 'infinity'", "infinite"),
        pytest.param("SELECT " + "1 + " * 900 + "1", "nested too deeply", id="deep"),
    ],
)
def test_a_bad_query_gets_its_cause(sql, query, said):
    outcome = sql(query)
    assert (outcome.exit_code, outcome.stdout) == (1, "") and said in outcome.stderr


def test_values_that_arrow_has_no_type_for_are_printed_as_they_are(sql):
    top = 2**128 - 1
    values = {
        f"{top}::UHUGEINT": top,
        f"[{top}::UHUGEINT]": f"[{top}]",
        f"'-{top * 10}'::BIGNUM": -top * 10,
        "NULL::UHUGEINT": None,
        "'0101'::BIT": "0101",
        "'12:00:00+02'::TIMETZ": "12:00:00+02",
        "7::VARIANT": "7",
    }
    [row] = sql(f"SELECT {', '.join(values)}").rows
    assert list(row.values()) == list(values.values())


def test_columns_of_one_name_are_all_kept(sql):
    assert sql("SELECT 1 AS a, 2 AS a_2, 3 AS a").rows == [{"a": 1, "a_2": 2, "a_2_2": 3}]


def test_the_views_can_be_described(sql):
    types = {row["column_name"]: row["column_type"] for row in sql("DESCRIBE events").rows}
    assert (types["t_ns"], types["kind"], types["itr_us"]) == ("BIGINT", "VARCHAR", "DOUBLE")


@pytest.mark.parametrize("view", ["events", "samples"])
def test_a_flipped_bit_is_named_and_never_summed(sql, store, view):
    path = add_traced(store, "bad", ROWS["a"]) / f"{view}.parquet"
    add_traced(store, "good", ROWS["b"])
    flip_a_bit(path, 100)
    answer = sql(f"SELECT sum(t_ns) FROM {view}", at=store.root)
    assert answer.exit_code == 1 and str(path) in answer.stderr and not answer.stdout
    assert sql(f"SELECT sum(t_ns) FROM {view} WHERE run_id = 'good'", at=store.root).rows


def test_traces_too_large_to_check_are_queried_with_a_warning(sql, store, monkeypatch):
    add_traced(store, "large", make_rows(count=600_000), Layout())
    assert not sql("FROM events LIMIT 1", at=store.root).stderr
    monkeypatch.setenv("JOULETRACE_MAX_CHECKED_MB", "1")
    answer = sql("FROM events LIMIT 1", at=store.root)
    assert len(answer.rows) == 1 and "--max-checked-mb" in answer.stderr

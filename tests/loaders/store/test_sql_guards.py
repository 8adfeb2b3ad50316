"""A confined query reads our three tables and nothing else. Each guard is also tried alone."""

from dataclasses import replace

import duckdb
import pytest

from jouletrace.loaders.settings import DEFAULTS
from jouletrace.loaders.store import sql as sql_module
from jouletrace.loaders.store.catalog import Catalog
from jouletrace.loaders.store.database import connect
from jouletrace.loaders.store.sql import Tables
from jouletrace.loaders.store.sql_guards import check_query, lock_down
from jouletrace.loaders.store.sql_process import collect_rows, run_confined
from jouletrace.loaders.store.store import Store
from jouletrace.models.errors import UserError
from jouletrace.models.filters import Filters
from tests.loaders.store.traces import add_traced, files_of, make_rows

SLOW = "SELECT jaro_similarity(repeat('ab', 9000000), repeat('cb', 9000000))"
HUSH = "hush-hush"
# {own} is a trace's file, {other} another trace's, and {out} a file that must never exist.
READS = [
    "FROM '{secret}'",
    'FROM "{secret}"',
    "FROM read_csv('{secret}')",
    "FROM main.READ_TEXT('{secret}')",
    "FROM glob('{folder}/*')",
    "FROM read_text('{store}/format.json')",
    "FROM read_blob('{trace}/run.json.gz')",
    "FROM read_parquet('{store}/catalog/*.parquet')",
    "FROM read_parquet('{other}')",
    "FROM read_text('{own}/../../../../format.json')",
    "FROM query('FROM read_csv(''{secret}'')')",
    "FROM query_table('{secret}')",
    "DESCRIBE FROM read_csv('{secret}')",
    "SELECT 1 FROM runs, LATERAL (FROM read_text('{secret}'))",
    # Pruning runs such conditions before the query itself.
    "FROM events WHERE run_id = (SELECT error(content) FROM read_text('{secret}'))",
]
CHANGES = [
    "COPY (SELECT 1) TO '{out}'",
    "WITH done AS (COPY (SELECT 1) TO '{out}') FROM done",
    "SELECT 1; COPY (SELECT 1) TO '{out}'",
    "ATTACH '{out}' AS other",
    "EXPORT DATABASE '{out}'",
    "INSTALL '{out}.duckdb_extension'",
    "LOAD '{out}.duckdb_extension'",
    "SET enable_external_access = true",
    "SET memory_limit = '100GB'",
    "RESET lock_configuration",
    "PRAGMA threads = 64",
]
# The lock-down alone would allow these.
OTHER_REFUSALS = [
    "COPY (SELECT 1) TO '{own}' (USE_TMP_FILE false)",
    "WITH gone AS (DELETE FROM events_owners RETURNING *) FROM gone",
    "CREATE TABLE t AS SELECT 1",
    "EXPLAIN ANALYZE SELECT 1",
    "PRAGMA version",
    "CALL pragma_version()",
    "SHOW ALL TABLES",
    "-- nothing",
    "FROM duckdb_settings()",
    "FROM duckdb_secrets()",
    "FROM enable_logging()",
    "FROM pg_settings",
    "FROM information_schema.views",
    "FROM events_owners",
    "FROM python_variable",
    "WITH pg_settings AS (FROM pg_settings) FROM pg_settings",
    "WITH a AS (FROM pg_settings), pg_settings AS (SELECT 1) FROM a",
    "WITH RECURSIVE pg_settings AS (FROM pg_settings UNION FROM pg_settings) FROM pg_settings",
    "FROM (WITH pg_settings AS (SELECT 1) FROM pg_settings), pg_settings",
    "WITH pg_settings AS (SELECT 1) FROM pg_catalog.pg_settings",
    "SELECT getenv('HOME')",
    "SELECT ('allowed_paths').CURRENT_SETTING()",
    "SELECT pg_get_viewdef(1)",
    "SELECT json_serialize_plan('FROM events')",
    "FROM range((SELECT count(*) FROM duckdb_views()))",
    "SELECT 1 ORDER BY (SELECT max(name) FROM pg_settings)",
]


@pytest.fixture(scope="module")
def places(tmp_path_factory):
    folder = tmp_path_factory.mktemp("guards")
    (folder / "secret.csv").write_text(f"word\n{HUSH}\n")
    store = Store(folder / "store")
    own, other = (add_traced(store, name, make_rows(count=200)) for name in "ab")
    return {
        "folder": folder,
        "store": store.root,
        "secret": folder / "secret.csv",
        "trace": own,
        "own": own / "events.parquet",
        "other": other / "events.parquet",
        "out": folder / "out",
    }


def tables_of(places, **limits):
    return Tables.of(Catalog(Store(places["store"], replace(DEFAULTS, **limits))), Filters())


@pytest.fixture(scope="module")
def parser():
    return duckdb.connect()


@pytest.mark.parametrize("query", [*READS, *CHANGES, *OTHER_REFUSALS])
def test_the_parse_tree_alone_refuses(parser, places, query):
    with pytest.raises(UserError, match=r"one SELECT|cannot be used here|There is no table"):
        check_query(parser, query.format(**places))


@pytest.fixture(scope="module")
def locked(places):
    database = connect(DEFAULTS)
    database.execute(f"CREATE VIEW events AS SELECT 'a' AS run_id FROM '{places['own']}'")
    database.execute("CREATE VIEW runs AS SELECT 1")
    lock_down(database, [str(places["own"])])
    assert len(database.execute("FROM events").fetchall()) == 200
    return database


@pytest.mark.parametrize("query", [*READS, *CHANGES])
def test_the_lock_down_alone_refuses(locked, places, query):
    with pytest.raises(duckdb.Error, match=r"Permission Error|configuration has been locked"):
        locked.execute(query.format(**places)).fetchall()
    assert not list(places["folder"].glob("out*"))


@pytest.mark.parametrize("missing", ["check_query", "lock_down", None])
def test_a_confined_query_has_both_guards_while_pruning_too(places, monkeypatch, missing):
    if missing:
        monkeypatch.setattr(sql_module, missing, lambda *_: None)
    # Were pruning able to read the secret, it would find no trace to open, and so no fault.
    probing = "SELECT count(*) FROM events WHERE run_id = (FROM read_csv('{secret}'))"
    tables, before = tables_of(places), files_of(Store(places["folder"]))
    for query in (probing, READS[-1], CHANGES[1]):
        with pytest.raises(UserError) as refusal:
            collect_rows(tables, query.format(**places))
        assert HUSH not in str(refusal.value)
    assert files_of(Store(places["folder"])) == before


@pytest.mark.parametrize(
    "query",
    [
        "from EVENTS; -- COPY, ATTACH and read_csv('x') are only words here",
        "WITH a AS (FROM runs), b AS (FROM A) FROM b WHERE run_id IN (SELECT run_id FROM a)",
        "WITH RECURSIVE n(i) AS (SELECT 1 UNION SELECT i + 1 FROM n WHERE i < 3) FROM n",
        "WITH n AS (SELECT 1) FROM n UNION ALL FROM n",
        "FROM range(3), unnest([1, 2]), (VALUES (1))",
        "PIVOT samples ON package IN (0, 1) USING sum(energy_j) GROUP BY run_id",
        "SELECT {'type': 'BASE_TABLE'}::STRUCT(type VARCHAR), 'COPY_NODE' AS type",
        "DESCRIBE samples",
        "SUMMARIZE SELECT rx_bytes FROM events",
    ],
)
def test_an_ordinary_query_is_answered(places, query):
    assert len(collect_rows(tables_of(places), query).rows)


def test_a_store_with_an_odd_path_is_read_and_only_the_selected_traces_are(tmp_path):
    store = Store(tmp_path / "Ann's [1]*?")
    _, lost = (add_traced(store, name, make_rows(count=200)) for name in "ab")
    (lost / "events.parquet").unlink()
    (tmp_path / "link").symlink_to(store.root)
    for root in (store.root, tmp_path / "link"):
        query = "SELECT count(*) FROM events WHERE run_id = 'a'"
        assert collect_rows(tables_of({"store": root}), query).rows.values.tolist() == [[200]]


@pytest.mark.parametrize(
    ("setting", "most", "fitting", "query"),
    [
        ("max_query_rows", 10, 10, "FROM range({})"),
        ("max_query_answer_mb", 1, 100_000, "SELECT repeat('x', {} * 10)"),
        ("max_query_answer_mb", 1, 10_000, "SELECT range({} * 10)"),
        (
            "max_columns",
            3,
            3,
            "SELECT COLUMNS(lambda c: c IN ['a', 'b', 'c', 'd'][:{}]) FROM ({{}})",
        ),
    ],
)
def test_an_answer_past_a_limit_is_refused_by_its_name(places, setting, most, fitting, query):
    tables = tables_of(places, **{setting: most})
    source = "SELECT 1 a, 2 b, 3 c, 4 d"
    assert len(collect_rows(tables, query.format(fitting).format(source)).rows)
    with pytest.raises(UserError, match=f"JOULETRACE_{setting.upper()}"):
        collect_rows(tables, query.format(fitting * 2).format(source))


@pytest.mark.parametrize(
    ("limits", "query", "said"),
    [
        # One call of a function, which DuckDB can neither interrupt nor account for.
        ({"max_page_query_s": 1}, SLOW, "--max-page-query-s"),
        ({"memory_limit_mb": 50}, "SELECT length(repeat('x', 3000000000))", "--memory-limit-mb"),
        ({}, "SELECT error(repeat('x', 1000000))", "xxx…"),
    ],
)
def test_the_process_is_stopped_where_duckdb_would_go_on(places, limits, query, said):
    with pytest.raises(UserError, match=said) as refusal:
        run_confined(tables_of(places, **limits), query)
    assert len(str(refusal.value)) < 2100

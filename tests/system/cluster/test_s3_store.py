"""Every verb and page gives on S3 what it gives on a folder."""

import gzip
import shutil

import psutil
import pytest

from jouletrace.loaders.locations import files_in, locate
from jouletrace.loaders.store.catalog import Catalog
from jouletrace.loaders.store.store import Store
from rigs.logs import write_logs
from rigs.s3_server import BUCKET, KEY_ID, SECRET, use_s3
from rigs.servers import fetch, serving
from rigs.views import app_client
from tests.loaders.formats.samples import OWN_TABLE
from tests.loaders.store.traces import run_ids
from tests.needs import run_command
from tests.system.conftest import RUNS, contents
from tests.system.tour import EXPORTS, visit_every_page

pytestmark = pytest.mark.system
JSON = ("--format", "json")


@pytest.fixture(scope="module")
def simulated(seaweed, tmp_path_factory):
    """A sweep that was simulated straight into S3, and its copy in a folder."""
    url, folder = f"s3://{BUCKET}/simulated", tmp_path_factory.mktemp("simulated")
    with pytest.MonkeyPatch.context() as patch:
        use_s3(patch, seaweed.port)
        run_command("simulate", "demo", "--workload=nodejs", "--system=linux_tuned", "--store", url)
        run_command("import", url, "--store", folder)
    return url, folder


def test_the_server_listens_only_on_loopback(seaweed):
    sockets = psutil.Process(seaweed.process.pid).net_connections("inet")
    assert {each.laddr.ip for each in sockets} == {"127.0.0.1"}


@pytest.mark.parametrize("jobs", [1, 2])
def test_an_import_stores_what_a_local_one_does(jouletrace, logs, local, url, jobs):
    command = ("import", logs, "--store", url, "--jobs", jobs, *JSON)
    assert jouletrace(*command).rows[0]["added"] == RUNS
    assert contents(Store(url)) == contents(local)
    assert jouletrace(*command).rows[0]["already_present"] == RUNS
    stored = b"".join(file.read_bytes() for file in files_in(locate(url)))
    assert SECRET.encode() not in stored and KEY_ID.encode() not in stored


def test_raw_logs_are_read_from_s3(jouletrace, seaweed, relay, tmp_path):
    (tree := tmp_path / "archive").mkdir()
    packed, plain = sorted(write_logs(tree / "sweep", 2, rows=40_000).iterdir())
    packed.write_bytes(gzip.compress(packed.read_bytes()))
    for name, text in {"own.csv": OWN_TABLE, "stray.txt": "hello\n", ".hidden": "x"}.items():
        (tree / name).write_text(text)
    source = seaweed.upload(tree, "raw/archive")
    seaweed.upload(tree, "raw/archive-2")
    here = jouletrace("import", tree, "--store", tmp_path / "here", *JSON).rows
    # The store lies among its own inputs, and must not be taken for one.
    command = ("import", source + "/", "--store", f"{source}/store", *JSON)
    counts, problem = jouletrace(*command).rows
    assert counts == here[0] and counts["added"] == 4
    assert problem["file"] == f"{source}/stray.txt"
    assert contents(Store(f"{source}/store")) == contents(Store(tmp_path / "here"))
    relay.requests.clear()
    assert jouletrace(*command).rows[0]["already_present"] == 4
    read_bytes = sum(size for _, path, size in relay.requests if plain.name in path)
    assert 0 < read_bytes < plain.stat().st_size / 10
    one = jouletrace("import", f"{source}/sweep/{plain.name}", "--store", tmp_path / "one", *JSON)
    assert one.rows[0]["with_trace"] == 1
    absent = jouletrace("import", f"{source}/swee", "--store", tmp_path / "one")
    assert absent.exit_code == 1 and f"{source}/swee: cannot be read: No such" in absent.stderr


def test_a_store_is_copied_to_s3_and_back(jouletrace, local, url, tmp_path):
    assert jouletrace("import", local.root, "--store", url, *JSON).rows[0]["added"] == RUNS
    counts, *problems = jouletrace("import", url, "--store", tmp_path, *JSON).rows
    assert (counts["added"], problems) == (RUNS, [])
    assert contents(Store(tmp_path)) == contents(local)


def test_queries_answer_as_on_a_folder(jouletrace, seaweed, local, url):
    seaweed.upload(local.root, locate(url).key)
    for verb in (
        ["runs"],
        ["timeline", run_ids(local)[0], "--from-s", 0.1, "--to-s", 0.2],
        ["sql", "SELECT run_id, sum(rx_bytes) AS b FROM events GROUP BY ALL ORDER BY ALL"],
        ["sql", "SELECT count(energy_j) AS n FROM samples"],
    ):
        expected = jouletrace(*verb, "--store", local.root, *JSON).rows
        assert expected and jouletrace(*verb, "--store", url, *JSON).rows == expected


def test_the_query_page_reads_traces_and_reaches_no_other_object(jouletrace, local, url):
    jouletrace("import", local.root, "--store", url)

    def asked(store, sql):
        return app_client(store=store).get("/export/query.csv", query_string={"sql": sql})

    sums = "SELECT run_id, sum(rx_bytes) FROM events GROUP BY ALL ORDER BY ALL"
    expected = asked(local.root, sums).text
    assert len(expected.splitlines()) == RUNS + 1 and asked(url, sums).text == expected
    marker = url.replace("'", "''") + "/format.json"
    for sql in (f"FROM '{marker}'", "FROM duckdb_secrets()"):
        refusal = asked(url, sql)
        assert refusal.status_code == 400 and SECRET not in refusal.text


def test_models_and_exports_answer_as_on_a_folder(jouletrace, simulated, relay, tmp_path):
    url, folder = simulated
    for verb in (["pareto"], ["fit"], ["tune", "--replay", "--trials", 5]):
        expected = jouletrace(*verb, "--store", folder, *JSON).rows
        assert expected and jouletrace(*verb, "--store", url, *JSON).rows == expected
    for name, store in (("a.csv", folder), ("b.csv", url)):
        assert not jouletrace("export", "/", "-o", tmp_path / name, "--store", store).exit_code
    assert (tmp_path / "a.csv").read_text() == (tmp_path / "b.csv").read_text()
    assert not [path for _, path, _ in relay.requests if "/runs/" in path]


def test_every_page_is_served_by_forked_workers(seaweed, demo_store, relay, new_tab):
    local = app_client(store=demo_store)
    with serving(seaweed.upload(demo_store, "demo"), workers=2) as address:
        for route in EXPORTS:
            assert fetch(address + route).read() == local.get(route).data
        visit_every_page(new_tab(address))


def test_upkeep_finds_damage_and_frees_only_what_was_dropped(jouletrace, logs, url):
    jouletrace("import", logs, "--store", url)
    store, (damaged, *kept) = Store(url), run_ids(Store(url))
    assert jouletrace("store", "verify", "--store", url).exit_code == 0
    trace = store.path(Catalog(store).run(damaged)["trace_path"])
    (trace / "events.parquet").write_bytes(b"not Parquet")
    for verb in (["store", "verify"], ["timeline", damaged], ["sql", "FROM events"]):
        outcome = jouletrace(*verb, "--store", url)
        assert outcome.exit_code == 1
        assert f"{trace.name}/events.parquet" in outcome.stdout + outcome.stderr
    (unfinished := store.path(f"runs/aa/{'a' * 32}/events.parquet")).write_bytes(b"under way")
    assert jouletrace("store", "remove", damaged, "--store", url).exit_code == 0
    jouletrace("store", "compact", "--store", url)
    assert trace.exists(), "it is within the grace period"
    assert jouletrace("store", "compact", "--grace-s", 0, "--store", url).exit_code == 0
    assert not files_in(trace) and unfinished.exists()
    assert len(list(store.root.glob("catalog/segment-*"))) == 1
    assert run_ids(store) == kept and jouletrace("store", "verify", "--store", url).exit_code == 0


def test_a_damaged_segment_is_named_until_it_is_restored(jouletrace, seaweed, local, url):
    seaweed.upload(local.root, locate(url).key)
    segment = Store(url).path(next(iter(local.latest().segments)))
    sound = segment.read_bytes()
    segment.write_bytes(sound[:-1])
    assert f"{segment} is damaged" in jouletrace("runs", "--store", url).stderr
    segment.write_bytes(sound)
    assert len(jouletrace("runs", "--store", url, *JSON).rows) == RUNS


def test_a_large_file_and_a_long_listing_go_in_parts(seaweed, url, tmp_path):
    (file := tmp_path / "large").write_bytes(bytes(range(251)) * 280_000)
    (large := locate(url) / "large").upload(file)
    with large.open("rb") as source, (tmp_path / "back").open("wb") as sink:
        shutil.copyfileobj(source, sink)
    assert (tmp_path / "back").read_bytes() == file.read_bytes() and "-" in large.stat().etag
    for number in range(1001):
        seaweed.client.put_object(Bucket=BUCKET, Key=f"{locate(url).key}/many/{number}", Body=b"")
    assert len(set(files_in(locate(url) / "many"))) == 1001


def test_wrong_settings_are_explained(jouletrace, url, monkeypatch):
    assert f"There is no store in {url}" in jouletrace("runs", "--store", url).stderr
    assert "NoSuchBucket. Create" in jouletrace("runs", "--store", "s3://absent/x").stderr
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "mistyped-secret")
    refused = jouletrace("runs", "--store", url).stderr
    assert "SignatureDoesNotMatch. Check AWS_ACCESS_KEY_ID" in refused and "mistyped" not in refused


def test_a_store_in_s3_is_corrected_repaired_and_copied(jouletrace, seaweed, relay, url, tmp_path):
    def at(*words):
        outcome = jouletrace("store", *words, "--store", url)
        assert outcome.exit_code == 0, outcome.stderr

    jouletrace("import", write_logs(tmp_path / "logs", 2), "--store", url)
    at("set", "--all", "system=tuned")
    expected = contents(Store(url))
    at("remove", "--system", "tuned")
    at("undo")
    for file in files_in(locate(url) / "catalog"):
        file.unlink()
    assert jouletrace("store", "compact", "--store", url).exit_code == 1
    at("repair")
    at("compact", "--grace-s", 0)
    at("verify")
    assert contents(Store(url)) == expected
    at("copy", "--to", f"{url}-copy")
    assert run_ids(Store(f"{url}-copy")) == run_ids(Store(url))

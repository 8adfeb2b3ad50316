"""Writers that race, servers without conditional PUT, and servers that fail."""

import itertools
import subprocess
from urllib.error import HTTPError
from urllib.parse import unquote

import pytest

from jouletrace.loaders.importing import committer
from jouletrace.loaders.locations import files_in, locate
from jouletrace.loaders.store.catalog import Catalog
from jouletrace.loaders.store.commit import Change, commit
from jouletrace.loaders.store.store import Store
from jouletrace.loaders.store.verifying import verify
from rigs.logs import write_logs
from rigs.s3_server import BUCKET, KEY_ID, SECRET, Seaweed, relay_to, use_s3
from rigs.servers import COMMAND, fetch, serving
from tests.loaders.store.traces import add_runs, python, run_ids, summary_run, trace_folders
from tests.system.conftest import RUNS, contents

pytestmark = pytest.mark.system

# Commits a run for each line that it reads.
WRITER = """
    import sys
    from jouletrace.loaders.store.store import Store
    from tests.loaders.store.traces import add_runs, summary_run
    print("ready", flush=True)
    for line in sys.stdin:
        add_runs(Store(sys.argv[1]), summary_run(line.strip()))
        print("done", flush=True)
"""


def tell(writer, *names):
    writer.stdin.write("".join(f"{name}\n" for name in names))
    writer.stdin.flush()


def test_two_writers_at_once_lose_nothing(url, relay):
    names = [f"{who}{number:02}" for who in "ab" for number in range(20)]
    with python(WRITER, url) as one, python(WRITER, url) as other:
        assert one.stdout.readline() == other.stdout.readline() == "ready\n"
        tell(one, *names[:20])
        tell(other, *names[20:])
        assert one.communicate()[0] == other.communicate()[0] == "done\n" * 20
    assert run_ids(Store(url)) == names and not list(verify(Store(url)))
    attempts = [
        path for method, path, _ in relay.requests if method == "PUT" and "manifest" in path
    ]
    assert len(attempts) > len(set(attempts)) == 40, "they did race"


def test_two_imports_of_the_same_logs_store_each_run_once(logs, local, url):
    command = [COMMAND, "import", logs, "--store", url]
    assert [each.wait() for each in [subprocess.Popen(command) for _ in range(2)]] == [0, 0]
    assert contents(Store(url)) == contents(local)
    assert len(trace_folders(Store(url))) == RUNS


def test_a_commit_whose_answer_is_lost_is_made_once(url, relay):
    def lose_the_first_answer(exchange):
        if exchange.command == "PUT" and "manifest" in exchange.path:
            relay.meddle = lambda exchange: False
            return exchange.forward() and exchange.hang_up()
        return False

    relay.meddle = lose_the_first_answer
    commit(store := Store(url), lambda _: Change(add=[summary_run("a")]))
    assert relay.meddle is not lose_the_first_answer
    assert run_ids(store) == ["a"] and store.latest().generation == 1 and not list(verify(store))


@pytest.mark.parametrize("manner", ["ignores", "refuses"])
def test_without_conditional_put_there_is_one_writer(jouletrace, seaweed, relay, url, logs, manner):
    def lack_it(exchange):
        if "If-None-Match" not in exchange.headers:
            return False
        if manner == "refuses":
            return exchange.refuse(501, "NotImplemented")
        key = unquote(exchange.path).removeprefix(f"/{BUCKET}/")
        seaweed.client.put_object(Bucket=BUCKET, Key=key, Body=exchange.body)
        return exchange.answer(200)

    def run_import():
        command = [COMMAND, "import", logs, "--store", url]
        return subprocess.run(command, capture_output=True, text=True)

    relay.meddle = lack_it
    with python(WRITER, url) as first:
        tell(first, "a")
        assert [first.stdout.readline() for _ in range(2)] == ["ready\n", "done\n"]
        second = run_import()
        assert second.returncode == 1 and "lacks conditional PUT" in second.stderr
        assert "another is at work" in second.stderr and not files_in(locate(url) / "runs")
        listed = jouletrace("runs", "--store", url, "--format", "json").rows
        assert [run["run_id"] for run in listed] == ["a"]
        assert first.communicate("b\n")[0] == "done\n"
    alone = run_import()
    assert alone.returncode == 0 and alone.stderr.count("lacks conditional PUT") == 1
    assert len(Catalog(Store(url))) == RUNS + 2 and not files_in(locate(url) / "writers")


def test_passing_errors_change_nothing(jouletrace, seaweed, relay, url, logs, local):
    source, turns = seaweed.upload(logs, "flaky/sweep"), itertools.count()

    def fail_often(exchange):
        match next(turns) % 13:
            case 0:
                return exchange.refuse(503, "SlowDown")
            case 4:
                return exchange.hang_up()
            case 8:
                return exchange.answer(*exchange.forward(), cut_off=True)
        return False

    relay.meddle = fail_often
    assert jouletrace("import", source, "--store", url, "--strict").exit_code == 0
    assert contents(Store(url)) == contents(local) and next(turns) > 100


def test_a_log_that_breaks_off_is_not_stored_short(
    jouletrace, seaweed, relay, tmp_path, monkeypatch
):
    monkeypatch.setenv("JOULETRACE_MAX_RETRY_S", "1")
    source = seaweed.upload(write_logs(tmp_path / "sweep", 1, rows=20_000), "breaking/sweep")
    relay.meddle = lambda exchange: (
        not exchange.headers.get("Range", "bytes=0-").startswith("bytes=0-") and exchange.hang_up()
    )
    outcome = jouletrace("import", source, "--store", tmp_path / "store")
    assert outcome.exit_code == 1 and f"Could not read {source}/linux.mcd" in outcome.stderr
    assert not len(Catalog(Store(tmp_path / "store")))


def test_a_forbidden_log_costs_only_itself(jouletrace, seaweed, relay, logs, tmp_path):
    source, name = seaweed.upload(logs, "archived/sweep"), min(logs.iterdir()).name
    relay.meddle = lambda each: name in each.path and each.refuse(403, "InvalidObjectState")
    counts, problem = jouletrace("import", source, "--store", tmp_path, "--format", "json").rows
    assert counts["added"] == RUNS - 1
    assert problem["file"] == f"{source}/{name}" and "Restore the object" in problem["cause"]


def test_an_outage_in_a_query_is_not_taken_for_damage(
    jouletrace, seaweed, relay, url, local, monkeypatch
):
    monkeypatch.setenv("JOULETRACE_MAX_RETRY_S", "1")
    seaweed.upload(local.root, locate(url).key)
    add_runs(Store(url), summary_run("a"))
    for file, verb in (
        ("segment-", ["store", "compact", "--drop-damaged"]),
        ("events.parquet", ["timeline", run_ids(local)[0]]),
        ("events.parquet", ["sql", "SELECT sum(rx_bytes) FROM events"]),
        ("events.parquet", ["store", "verify"]),
    ):
        relay.meddle = lambda e, file=file: e.command == "GET" and file in e.path and e.hang_up()
        outcome = jouletrace(*verb, "--store", url)
        assert outcome.exit_code == 1 and "Could not read" in outcome.stderr
        assert "is damaged" not in outcome.stderr and ".py" not in outcome.stderr
    assert len(Catalog(Store(url))) == RUNS + 1


def test_a_server_stopped_mid_request(
    jouletrace, seaweed, logs, local, tmp_path, monkeypatch, new_tab
):
    monkeypatch.setenv("JOULETRACE_MAX_RETRY_S", "3")
    monkeypatch.setattr(committer, "_COMMIT_EVERY_S", 0)
    url, uploads = f"s3://{BUCKET}/store", itertools.count(1)
    with Seaweed(tmp_path) as server, relay_to(server.port) as relay:
        use_s3(monkeypatch, relay.server_port)

        def stop_at_the_fourth_trace(exchange):
            if exchange.command == "PUT" and "events" in exchange.path and next(uploads) == 4:
                server.kill()

        relay.meddle = stop_at_the_fourth_trace
        stopped = jouletrace("import", logs, "--store", url)
        assert stopped.exit_code == 1 and f"Could not write {url}/runs/" in stopped.stderr
        server.start()
        assert len(Catalog(Store(url))) == 3
        with serving(url, workers=1) as address:
            relay.meddle = lambda exchange: "events" in exchange.path and server.kill()
            tab = new_tab(address)
            tab.open("/timeline")
            shown = tab.text()
            assert "The store cannot be read" in shown and "events.parquet at 127.0.0.1" in shown
            assert SECRET not in shown and KEY_ID not in shown
            for route in ("/healthz", "/export/runs.csv"):
                with pytest.raises(HTTPError, match="503"):
                    fetch(address + route)
            relay.meddle = lambda exchange: False
            server.start()
            tab.open("/timeline")
            assert "cannot be read" not in tab.text()
        [counts] = jouletrace("import", logs, "--store", url, "--format", "json").rows
        assert (counts["already_present"], counts["added"]) == (3, RUNS - 3)
        assert contents(Store(url)) == contents(local)

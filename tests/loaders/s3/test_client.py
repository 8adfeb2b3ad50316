"""Addresses, retries and messages, against scripted answers. tests/system has a real server."""

import io
import sys
import traceback

import pytest
from hypothesis import given
from hypothesis import strategies as st

from jouletrace.collector.saving import spool_folder
from jouletrace.loaders.locations import locate
from jouletrace.loaders.s3.client import StorageError
from jouletrace.loaders.s3.reading import RangeReader
from jouletrace.loaders.store.store import Store
from rigs.s3_server import KEY_ID, SECRET, relay_to, use_s3
from rigs.views import app_client
from tests.loaders.formats.samples import OWN_TABLE
from tests.loaders.store.traces import python

URL = "s3://lab/store"
WITHOUT_THE_EXTRA = """
    import sys
    sys.modules.update(dict.fromkeys(["boto3", "botocore", "dask", "distributed", "fsspec"]))
    from jouletrace.callbacks.application import create_app
    from jouletrace.loaders.settings import read_settings
    from jouletrace.cli.main import app
    for verb in (["import", sys.argv[1]], ["sql", "SELECT count(*) FROM events"]):
        app([*verb, "--store", sys.argv[2]], standalone_mode=False)
    client = create_app(read_settings()).server.test_client()
    assert client.get("/export/runs.csv").status_code == 200
"""


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("JOULETRACE_MAX_RETRY_S", "1")
    with relay_to(None) as relay:
        use_s3(monkeypatch, relay.server_port)
        yield relay


def test_passing_errors_are_retried(server, monkeypatch):
    monkeypatch.setenv("JOULETRACE_MAX_RETRY_S", "60")
    script = [
        lambda exchange: exchange.refuse(503, "SlowDown"),
        lambda exchange: exchange.answer(200, b"whole", cut_off=True),
        lambda exchange: exchange.answer(200, b"whole"),
    ]
    server.meddle = lambda exchange: script.pop(0)(exchange)
    assert locate(URL).read_bytes() == b"whole"


def test_a_lasting_error_names_the_object_the_server_and_the_limit(server, jouletrace):
    server.meddle = lambda exchange: exchange.refuse(500, "InternalError")
    said = jouletrace("runs", "--store", URL).stderr
    assert f"read {URL}/format.json at 127.0.0.1:{server.server_port}: InternalError" in said
    assert "--max-retry-s" in said and len(server.requests) > 1


@pytest.mark.parametrize(
    ("variable", "value"),
    [
        ("AWS_SESSION_TOKEN", SECRET),
        ("AWS_ACCESS_KEY_ID", f"{KEY_ID}\n"),
        ("AWS_ENDPOINT_URL_S3", f"http://user:{SECRET}@127.0.0.1:PORT"),
        ("AWS_ENDPOINT_URL_S3", f"user:{SECRET}@127.0.0.1:PORT"),
    ],
)
def test_no_credential_reaches_a_page_or_a_traceback(server, monkeypatch, variable, value):
    server.meddle = lambda exchange: exchange.refuse(403, "AccessDenied", exchange.headers)
    monkeypatch.setenv(variable, value.replace("PORT", str(server.server_port)))
    with pytest.raises(StorageError) as caught:
        Store(URL).exists()
    assert caught.value.__context__ is None and len(server.requests) <= 1
    page = app_client(store=URL).get("/export/runs.csv")
    assert page.status_code == 503 and f"Could not read {URL}" in page.text
    for text in (page.text, "".join(traceback.format_exception(caught.value))):
        assert SECRET not in text and KEY_ID not in text


@pytest.mark.parametrize(
    "address", [f"s3://me:{SECRET}@lab/x", f"s3://lab/x?key={SECRET}", f"https://me:{SECRET}@lab"]
)
def test_an_address_with_a_credential_is_refused_unquoted(server, jouletrace, address):
    for words in (["runs", "--store", address], ["import", address]):
        said = jouletrace(*words).stderr
        assert "s3://BUCKET/PREFIX" in said and SECRET not in said


def test_a_missing_extra_names_itself(server, jouletrace, monkeypatch, tmp_path):
    for name in ("boto3", "distributed"):
        monkeypatch.setitem(sys.modules, name, None)
    for flags in (["--store", URL], ["--scheduler", "tcp://127.0.0.1:1"]):
        outcome = jouletrace("import", tmp_path, *flags)
        assert outcome.exit_code == 1
        assert "needs the cluster extra" in outcome.stderr


def test_a_folder_needs_no_extra(tmp_path):
    (tmp_path / "own.csv").write_text(OWN_TABLE)
    with python(WITHOUT_THE_EXTRA, tmp_path / "own.csv", tmp_path / "store") as process:
        assert "2 runs added" in process.communicate()[0] and process.returncode == 0


def test_each_store_in_s3_spools_to_a_local_folder_of_its_own():
    one, same, other = (spool_folder(Store(url)) for url in (URL, f"{URL}/", f"{URL}2"))
    assert one == same != other and one.is_absolute() and "user-data" in one.parts


@given(st.lists(st.tuples(st.none() | st.integers(0, 800_000), st.integers(0, 300_000))))
def test_ranges_read_as_a_file_does(steps):
    content = bytes(range(251)) * 3000
    exact, ahead = (RangeReader(lambda a, b: content[a:b], len(content), n) for n in (False, True))
    files = io.BytesIO(content), exact, io.BufferedReader(ahead)
    for position, size in steps:
        for file in files if position is not None else ():
            file.seek(position)
        assert len({file.read(size) for file in files}) == 1

"""Addresses, retries and messages, against scripted answers. tests/system has a real server."""

import io
import random
import re
import sys
import traceback

import pytest

from jouletrace.collector.saving import spool_folder
from jouletrace.loaders.locations import locate
from jouletrace.loaders.s3.client import StorageError
from jouletrace.loaders.store.store import Store
from rigs.s3_server import KEY_ID, SECRET, relay_to, use_s3
from rigs.views import app_client
from tests.loaders.formats.samples import OWN_TABLE
from tests.loaders.store.traces import python

URL = "s3://lab/store"
WITHOUT_THE_EXTRA = """
    import sys
    sys.modules.update(dict.fromkeys(["s3fs", "botocore", "dask", "distributed", "fsspec"]))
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
    for name in ("s3fs", "distributed"):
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


def serve(server, content, etag):
    def answer(exchange):
        asked = re.findall(r"\d+", exchange.headers.get("Range", ""))
        part = content[int(asked[0]) : int(asked[1]) + 1] if asked else content
        headers = {"ETag": etag, "Last-Modified": "Mon, 01 Jan 2024 00:00:00 GMT"}
        return exchange.answer(206 if asked else 200, part, headers)

    server.meddle = answer


def test_ranges_read_as_a_file_does(server):
    serve(server, content := bytes(range(251)) * 3000, '"1"')
    files, draw = (
        (io.BytesIO(content), locate(URL).ranges(), locate(URL).open("rb")),
        random.Random(0),
    )
    for position in [
        0,
        None,
        None,
        *(draw.choice([None, draw.randrange(800_000)]) for _ in range(20)),
    ]:
        for file in files if position is not None else ():
            file.seek(position)
        size = draw.randrange(300_000)
        assert len({file.read(size) for file in files}) == 1


def test_text_is_read_in_few_requests_and_never_from_two_versions(server):
    serve(server, bytes(8_000_000), '"1"')
    with locate(URL).open("rb") as file:
        assert sum(map(len, iter(lambda: file.read(8192), b""))) == 8_000_000
        sizes = [size for method, _, size in server.requests if method == "GET"]
        assert sizes[0] < 150_000 and len(sizes) <= 5
        serve(server, bytes(8_000_000), '"2"')
        file.seek(0)
        with pytest.raises(OSError, match="changed while"):
            file.read(1)


def test_a_server_that_refuses_checksum_headers_takes_writes(server, monkeypatch, tmp_path):
    """botocore adds them by default from 1.36, and some S3-compatible servers answer with 400."""

    def refuse_checksums(exchange):
        names = " ".join(exchange.headers).lower()
        if "checksum" in names or "x-amz-trailer" in names:
            return exchange.answer(400)
        bodies.append((exchange.command, exchange.body))
        body = b"whole" if exchange.command == "GET" else b""
        return exchange.answer(200, body, {"ETag": '"1"'})

    bodies, server.meddle = [], refuse_checksums
    path = locate(URL) / "format.json"
    (tmp_path / "trace").write_bytes(b"trace")
    path.write_bytes(b"whole")
    path.upload(tmp_path / "trace")
    assert path.read_bytes() == b"whole"
    path.unlink()
    assert bodies == [("PUT", b"whole"), ("PUT", b"trace"), ("GET", b""), ("DELETE", b"")]
    monkeypatch.setenv("AWS_REQUEST_CHECKSUM_CALCULATION", "when_supported")
    with pytest.raises(StorageError, match="HTTP 400"):
        (locate(URL) / "format.json").write_bytes(b"whole")

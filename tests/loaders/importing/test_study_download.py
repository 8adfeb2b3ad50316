"""fetch-study, against a server on loopback."""

import hashlib
import socket
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from jouletrace.loaders.importing import study_download
from tests.loaders.formats.samples import MUTILATE, OWN_TABLE, RESULT_NAME

FILES = {"runs.csv": OWN_TABLE.encode(), RESULT_NAME: MUTILATE.encode()}
FOLDER = "/lab/data/c0ffee/results/"


class Mirror(BaseHTTPRequestHandler):
    """Each path has a list of answers, bytes or a status, of which the last repeats."""

    def do_GET(self):
        self.server.asked.append(self.path)
        answers = self.server.answers[self.path]
        answer = answers.pop(0) if len(answers) > 1 else answers[0]
        self.send_response(answer if isinstance(answer, int) else 200)
        self.end_headers()
        self.wfile.write(b"" if isinstance(answer, int) else answer)

    def log_message(self, *arguments):
        pass


@pytest.fixture
def mirror():
    with HTTPServer(("127.0.0.1", 0), Mirror) as server:
        server.asked = []
        server.answers = {FOLDER + name: [content] for name, content in FILES.items()}
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


@pytest.fixture
def fetch(jouletrace, tmp_path, monkeypatch):
    pins = "".join(
        f'"{name}" = {{ bytes = {len(data)}, sha256 = "{hashlib.sha256(data).hexdigest()}" }}\n'
        for name, data in FILES.items()
    )
    (tmp_path / "study.toml").write_text(
        '[[source]]\ncampaign = "paper"\nrepository = "lab/data"\ncommit = "c0ffee"\n'
        f'folder = "results"\n[source.files]\n{pins}'
    )
    monkeypatch.setattr(study_download, "DATA", tmp_path)
    monkeypatch.setenv("no_proxy", "*")

    def run(port, scheme="http"):
        folders = "--store", tmp_path / "store", "--download-to", tmp_path / "files"
        url = f"{scheme}://127.0.0.1:{port}"
        return jouletrace("fetch-study", *folders, "--base-url", url, "--format", "json")

    return run


def test_files_are_fetched_by_commit_and_imported_once(fetch, mirror, jouletrace, tmp_path):
    assert fetch(mirror.server_port).rows[0]["added"] == 3
    assert fetch(mirror.server_port).rows[0]["already_present"] == 3
    assert mirror.asked == [FOLDER + name for name in FILES]
    runs = jouletrace("runs", "--store", tmp_path / "store", "--format", "json").rows
    assert {run["campaign"] for run in runs} == {"paper"}


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        (OWN_TABLE.replace("300", "301").encode(), "checksum is not the pinned one"),
        (OWN_TABLE.encode() + b"kv,tuned,1,1,1,1,1\n", "checksum is not the pinned one"),
        (404, "answered 404"),
    ],
    ids=["altered", "longer", "absent"],
)
def test_a_bad_file_is_not_kept_and_costs_only_itself(fetch, mirror, tmp_path, answer, cause):
    mirror.answers[FOLDER + "runs.csv"] = [answer]
    outcome = fetch(mirror.server_port)
    assert outcome.exit_code == 1
    assert cause in outcome.stderr
    assert "1 of 2 files" in outcome.stderr
    assert '"added": 1,' in outcome.stdout
    assert [path.name for path in (tmp_path / "files" / "paper").iterdir()] == list(FILES)[1:]


def test_a_passing_failure_is_retried(fetch, mirror):
    mirror.answers[FOLDER + "runs.csv"][:0] = [503, b"cut sho"]
    assert fetch(mirror.server_port).rows[0]["added"] == 3


def test_an_altered_local_copy_is_fetched_again(fetch, mirror, tmp_path):
    fetch(mirror.server_port)
    (tmp_path / "files" / "paper" / "runs.csv").write_text(OWN_TABLE.replace("300", "1"))
    assert fetch(mirror.server_port).rows[0]["added"] == 0
    assert mirror.asked.count(FOLDER + "runs.csv") == 2


def test_without_a_network_it_says_so(fetch, tmp_path):
    # Bound but not listening, so that nothing else can take the port meanwhile.
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        outcome = fetch(closed.getsockname()[1])
    assert outcome.exit_code == 1
    assert "Cannot reach 127.0.0.1" in outcome.stderr
    assert "Check the network" in outcome.stderr
    assert not (tmp_path / "store").exists()


def test_only_web_addresses_are_taken(fetch, mirror):
    assert "must begin with http" in fetch(mirror.server_port, "ftp").stderr

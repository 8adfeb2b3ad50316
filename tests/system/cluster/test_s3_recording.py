"""record, on a real kernel, into S3."""

import socket
import subprocess

import pytest

from jouletrace.collector.saving import spool_folder
from jouletrace.loaders.store.store import Store
from jouletrace.loaders.store.verifying import verify
from rigs.netns import inside
from rigs.s3_server import BUCKET, relay_to, use_s3
from tests.kernel.conftest import link, namespaces, tracing  # noqa: F401
from tests.kernel.recorders import record, record_command, send

pytestmark = pytest.mark.system


def test_a_recording_outlasts_an_outage(link, seaweed, jouletrace, monkeypatch):  # noqa: F811
    monkeypatch.setenv("JOULETRACE_MAX_RETRY_S", "1")
    url = f"s3://{BUCKET}/recorded"
    with inside(link.server.namespace):
        listener = socket.socket()
    with relay_to(seaweed.port, listener) as relay:
        use_s3(monkeypatch, relay.server_port)
        assert record(link.server, url, "--", *send(link, 100))["rx_packets"] == 100
        relay.meddle = lambda exchange: "/runs/" in exchange.path and exchange.hang_up()
        command = record_command(link.server, url, "--", *send(link, 200))
        failed = subprocess.run(command, capture_output=True, text=True)
    assert failed.returncode == 1 and "record --recover" in failed.stderr
    assert str(spool_folder(Store(url))) in failed.stderr
    use_s3(monkeypatch, seaweed.port)
    [run] = jouletrace("record", "--recover", "--store", url, "--format", "json").rows
    assert run["rx_packets"] == 200 and not list(verify(Store(url)))
    assert not list(spool_folder(Store(url)).iterdir())

import json
import uuid
from importlib.util import find_spec

import pytest

from jouletrace.loaders.importing.importer import import_paths
from jouletrace.loaders.store.store import Store
from rigs.logs import write_logs
from rigs.s3_server import BUCKET, WEED, WEED_NEEDED, Seaweed, relay_to, use_s3
from tests.browser.conftest import browser, new_tab  # noqa: F401
from tests.loaders.store.traces import runs_with_traces
from tests.needs import need

RUNS = 12


@pytest.fixture(scope="session")
def seaweed(tmp_path_factory):
    need(find_spec("s3fs"), "the cluster extra")
    need(WEED, WEED_NEEDED)
    with Seaweed(tmp_path_factory.mktemp("seaweed")) as server:
        yield server


@pytest.fixture
def relay(seaweed, monkeypatch):
    with relay_to(seaweed.port) as relay:
        use_s3(monkeypatch, relay.server_port)
        yield relay


@pytest.fixture
def url(relay):
    """A store's address, with the characters that SQL, globs and URLs give a meaning."""
    return f"s3://{BUCKET}/{uuid.uuid4().hex}/Ann's [1]* 5%+é"


@pytest.fixture(scope="session")
def logs(tmp_path_factory):
    return write_logs(tmp_path_factory.mktemp("logs") / "sweep", RUNS, rows=5000)


@pytest.fixture(scope="session")
def local(logs):
    import_paths(store := Store(logs.with_name("local")), [logs])
    return store


def contents(store):
    """Each run with its trace's bytes, less what is random or depends on the inputs' dates."""
    runs = runs_with_traces(store)
    for run in runs:
        run["log_identity"] = json.loads(run["log_identity"] or "{}") | {"stamp": None}
        run["source_folder"] = None
    return runs

import os
import signal
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest

from jouletrace.callbacks.cache import shared
from jouletrace.callbacks.turns import Turns, seat_requests
from jouletrace.loaders.resources import ROOT
from jouletrace.loaders.settings import read_settings
from jouletrace.loaders.store.store import Store
from rigs.servers import fetch, free_port, running
from rigs.views import app_client
from tests.loaders.store.traces import add_runs, summary_run

# As `demo` does, it queries before it serves.
PROGRAM = """
import os, sys
from jouletrace.callbacks.server import run_server
from jouletrace.loaders.settings import read_settings
from jouletrace.loaders.store.database import cursor
os.dup2(os.open(sys.argv[1], os.O_WRONLY | os.O_CREAT), 2)
cursor(read_settings()).execute("SELECT 1")
run_server(read_settings())
"""


def test_workers_stop_cleanly_though_their_parent_queried(tmp_path):
    port, log = free_port(), tmp_path / "log"
    settings = {"JOULETRACE_STORE": str(tmp_path / "store"), "JOULETRACE_PORT": str(port)}
    with running([sys.executable, "-c", PROGRAM, log], port, env=os.environ | settings):
        pass
    assert "Serving" in log.read_text() and "SIGSEGV" not in log.read_text()


# /menu/slow notes each request and each computation, which lasts until the test opens a gate.
SLOW_PROGRAM = """
import os, pathlib, sys, time
from app import server, settings
from jouletrace.callbacks.cache import cached
from jouletrace.callbacks.render import current_catalog
from jouletrace.callbacks.server import run_server

folder = pathlib.Path(sys.argv[1])

def note(name):
    with open(folder / name, "a") as file:
        print(os.getpid(), file=file)

def compute():
    note("computed")
    while not (folder / "gate").exists():
        time.sleep(0.01)
    return str(os.getpid())

@server.get("/menu/slow")
def slow():
    note("asked")
    return cached(current_catalog(), "slow", compute)

run_server(settings, server)
"""


def noted(path, count):
    """The workers that left a note, once there are enough notes."""
    for _ in range(6000):
        if path.exists() and len(pids := path.read_text().split()) >= count:
            return pids
        time.sleep(0.01)
    raise TimeoutError(path)


@pytest.mark.parametrize("fate", [signal.SIGCONT, signal.SIGKILL], ids=["lives", "is killed"])
def test_ten_requests_share_one_computation_and_hold_up_no_other(tmp_path, fate):
    port = free_port()
    add_runs(store := Store(tmp_path / "store"), summary_run("only-run"))
    env = os.environ | {"JOULETRACE_STORE": str(store.root), "JOULETRACE_PORT": str(port)}
    command = [sys.executable, "-c", SLOW_PROGRAM, tmp_path]
    with ThreadPoolExecutor(10) as pool, running(command, port, env=env, cwd=ROOT) as address:

        def get(path):
            return fetch(address + path, timeout=60).read().decode()

        first = pool.submit(get, "/menu/slow")
        (leader,) = noted(tmp_path / "computed", 1)
        # While it is stopped, every request goes to the other worker.
        os.kill(int(leader), signal.SIGSTOP)
        try:
            waiting = [pool.submit(get, "/menu/slow") for _ in range(9)]
            (other,) = set(noted(tmp_path / "asked", 10)) - {leader}
            assert "ok" in get("/healthz") and "only-run" in get("/export/runs.csv")
        finally:
            os.kill(int(leader), fate)
            (tmp_path / "gate").touch()
        computers = [leader, other] if fate == signal.SIGKILL else [leader]
        assert [each.result() for each in waiting] == computers[-1:] * 9
        assert noted(tmp_path / "computed", 1) == computers
        assert bool(first.exception()) == (fate == signal.SIGKILL)


def test_a_failure_is_not_kept_and_the_results_in_use_outlast_the_rest(tmp_path):
    with app_client(store=str(tmp_path)).application.app_context():
        with pytest.raises(ZeroDivisionError):
            shared("in use", lambda: 1 / 0)
        assert shared("in use", lambda: None) is None
        for key in range(1000):
            assert shared(key, lambda: "first") == "first"
            assert shared("in use", lambda: "again") is None
        assert shared(0, lambda: "again") == "again"


def test_a_seat_is_freed_though_its_answer_is_never_closed(tmp_path):
    client = app_client(store=str(tmp_path))
    seat_requests(client.application)
    answers = [client.get("/figure/pareto/fronts/page") for _ in range(9)]
    assert [each.status_code for each in answers] == [400] * 9


def test_a_query_waits_for_its_turn(monkeypatch):
    turns = Turns(read_settings(max_queries_at_once=1).limit("max_queries_at_once"), 600)
    with ExitStack() as first:
        first.enter_context(turns.taken("busy"))
        waits = []
        monkeypatch.setattr(time, "sleep", lambda _: waits.append(first.close()))
        with turns.taken("busy"):
            assert len(waits) == 1

"""import --jobs: the same store as one process makes, also after an interruption."""

import os
import signal
from functools import partial

import pytest

from jouletrace.loaders.importing import committer, log_runs
from jouletrace.loaders.importing.importer import import_paths
from jouletrace.loaders.importing.parallel import run_tasks
from jouletrace.loaders.store.catalog import Catalog
from jouletrace.loaders.store.store import Store
from jouletrace.loaders.store.verifying import verify
from jouletrace.models.errors import UserError
from rigs.logs import write_logs
from tests.loaders.store.traces import python, runs_with_traces

RUNS = 12
# Commits each run as it comes, and stops after the third until it is killed.
STALLING_IMPORT = """
    import multiprocessing, sys
    from pathlib import Path
    from unittest.mock import patch
    from jouletrace.loaders.importing import committer, importer
    from jouletrace.loaders.store.catalog import Catalog
    from jouletrace.loaders.store.store import Store
    patch.object(committer, "_COMMIT_EVERY_S", 0).start()
    store = Store(sys.argv[1])
    def stall(done, total):
        if len(Catalog(store)) >= 3:
            print(len(multiprocessing.active_children()), flush=True)
            sys.stdin.read()
    importer.import_paths(store, [Path(sys.argv[2])], jobs=2, progress=stall)
"""


@pytest.fixture(scope="module")
def logs(tmp_path_factory):
    folder = write_logs(tmp_path_factory.mktemp("jobs") / "sweep", RUNS)
    with min(folder.iterdir()).open("a") as log:
        log.write("300 1 2 3 4 5 6 7 8 9\n")
    return folder


@pytest.fixture(scope="module")
def serial(logs):
    store = Store(logs.with_name("serial"))
    return import_paths(store, [logs]), runs_with_traces(store)


def test_several_jobs_store_and_report_what_one_does(jouletrace, logs, serial, tmp_path):
    flags = ("--jobs", 2, "--store", tmp_path, "--format", "json")
    counts, problem = jouletrace("import", logs, *flags).rows
    [expected] = serial[0].problems
    assert counts["added"] == counts["with_trace"] == RUNS
    assert (problem["file"], problem["line"]) == (expected.file, 301)
    assert runs_with_traces(Store(tmp_path)) == serial[1]


def test_a_killed_import_resumes_without_reading_finished_logs(logs, serial, tmp_path, monkeypatch):
    store = Store(tmp_path)
    with python(STALLING_IMPORT, store.root, logs) as killed:
        assert killed.stdout.readline() == "2\n"
        killed.kill()
        # The pipe ends only when the workers, which share it, have followed their parent.
        killed.communicate(timeout=60)
    assert len(Catalog(store)) == 3 and not list(verify(store))
    converted, write_trace = [], log_runs.write_trace
    monkeypatch.setattr(log_runs, "write_trace", lambda *a: converted.append(a) or write_trace(*a))
    report = import_paths(store, [logs])
    assert (report.already_present, report.added, len(converted)) == (3, RUNS - 3, RUNS - 3)
    assert runs_with_traces(store) == serial[1]


def test_ctrl_c_keeps_the_runs_that_were_waiting_to_be_committed(logs, tmp_path, monkeypatch):
    monkeypatch.setattr(committer, "_COMMIT_EVERY_S", 3600)
    steps = []

    def interrupt(done, total):
        steps.append(done)
        if len(steps) > 4:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        import_paths(Store(tmp_path), [logs], progress=interrupt)
    assert len(Catalog(Store(tmp_path))) == 4


def test_a_worker_that_dies_is_reported_with_what_to_do():
    with pytest.raises(UserError, match="fewer --jobs"):
        list(run_tasks([os.getpid, partial(signal.raise_signal, signal.SIGKILL)], jobs=2))

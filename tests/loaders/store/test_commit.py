"""Writers: at once, killed, and in the wrong place."""

import json
import os
import signal

import pytest

from jouletrace.loaders.store import upkeep, verifying
from jouletrace.loaders.store.catalog import Catalog
from jouletrace.loaders.store.commit import Change, commit
from jouletrace.loaders.store.store import Store
from jouletrace.loaders.traces.writer import TraceWriter
from jouletrace.models.errors import UserError
from jouletrace.models.trace.series import EVENTS
from tests.loaders.store.traces import (
    TINY,
    add_runs,
    add_traced,
    columns_of,
    files_of,
    make_rows,
    python,
    run_ids,
    summary_run,
    trace_folders,
)

WRITER = """
    import sys
    from jouletrace.loaders.store.store import Store
    from tests.loaders.store.traces import add_runs, summary_run
    print("ready", flush=True)
    sys.stdin.readline()
    for number in range(25):
        add_runs(Store(sys.argv[1]), summary_run(f"{sys.argv[2]}{number:02}"))
"""
# Dies just before its nth flush to the disk: between any two steps that last, in other words.
KILLED_WRITER = """
    import itertools, os, signal, sys
    from jouletrace.loaders.store.store import Store
    from jouletrace.loaders.traces.files import Layout
    from tests.loaders.store.traces import add_traced, make_rows
    rows, calls, flush = make_rows(count=300), itertools.count(), os.fsync
    for line in sys.stdin:
        if not (child := os.fork()):
            def fsync(descriptor):
                if next(calls) == int(line):
                    os.kill(os.getpid(), signal.SIGKILL)
                flush(descriptor)
            os.fsync = fsync
            add_traced(Store(sys.argv[1]), f"run{int(line)}", rows, Layout())
            os._exit(0)
        print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), flush=True)
"""


def test_two_processes_that_create_and_write_a_store_at_once_lose_nothing(store):
    with python(WRITER, store.root, "a") as one, python(WRITER, store.root, "b") as other:
        assert one.stdout.readline() == other.stdout.readline() == "ready\n"
        for writer in (one, other):
            writer.stdin.close()
    assert one.returncode == other.returncode == 0
    assert run_ids(store) == [f"{name}{number:02}" for name in "ab" for number in range(25)]
    assert store.latest().generation == 50
    assert not list(verifying.verify(store))


def test_the_loser_of_a_race_decides_again_and_leaves_no_segment_behind(store):
    seen = []

    def decide(catalog):
        seen.append(len(catalog))
        if len(seen) == 1:
            add_runs(Store(store.root), summary_run("winner"))
        return Change(add=[summary_run("loser")])

    commit(store, decide)
    assert seen == [0, 1]
    assert run_ids(store) == ["loser", "winner"]
    assert len(list(store.root.glob("catalog/segment-*"))) == 2


def test_a_writer_killed_at_any_step_leaves_all_of_its_run_or_none(store):
    add_runs(store, summary_run("earlier"))
    shown = []
    with python(KILLED_WRITER, store.root) as writer:
        for step in range(50):
            print(step, file=writer.stdin, flush=True)
            exit_code = int(writer.stdout.readline())
            assert not list(verifying.verify(store))
            if exit_code != -signal.SIGKILL:
                break
            shown.append(f"run{step}" in run_ids(store))
    assert exit_code == 0
    # Only the last step comes after the manifest's link.
    assert len(shown) > 5 and shown == [False] * (len(shown) - 1) + [True]

    upkeep.compact(store, grace_s=0)
    assert len(trace_folders(store)) > 2, "they might still be being written"
    for path in store.root.rglob("*"):
        os.utime(path, (0, 0))
    upkeep.compact(store, grace_s=0)
    assert len(trace_folders(store)) == 2
    assert len([p for p in store.root.glob("catalog/*") if "manifest" not in p.name]) == 1
    assert len(run_ids(store)) == 3 and not list(verifying.verify(store))


def test_a_trace_that_fails_part_way_is_erased(store):
    events = make_rows().events
    with pytest.raises(ValueError, match="not in time order"), TraceWriter(store, TINY) as writer:
        writer.add(EVENTS, columns_of(events[2000:]))
        writer.add(EVENTS, columns_of(events[:2000]))
    assert not trace_folders(store)


def test_no_file_changes_once_written(store):
    add_traced(store, "first", make_rows(count=500))
    before = files_of(store)
    add_runs(store, summary_run("second"))
    upkeep.remove(store, ["first"])
    upkeep.compact(store, grace_s=3600)
    assert before.items() < files_of(store).items()


def test_many_small_commits_keep_the_catalog_in_few_files(store):
    for number in range(40):
        add_runs(store, summary_run(f"run{number:02}"))
    assert len(store.latest().segments) <= 8
    assert run_ids(store) == [f"run{number:02}" for number in range(40)]


@pytest.mark.parametrize(
    "action",
    [
        Catalog,
        TraceWriter,
        lambda store: add_runs(store, summary_run("new")),
        lambda store: upkeep.compact(store, 0),
        lambda store: list(verifying.verify(store)),
    ],
)
def test_a_newer_format_is_refused_and_left_untouched(store, action):
    add_runs(store, summary_run("old"))
    (store.root / "format.json").write_text(json.dumps({"format": "jouletrace", "version": 2}))
    before = files_of(store)
    with pytest.raises(UserError, match=r"store format 2.*Upgrade jouletrace"):
        action(Store(store.root))
    assert files_of(store) == before


def test_a_folder_with_someone_elses_runs_is_not_made_a_store(store):
    (store.root / "runs").mkdir(parents=True)
    with pytest.raises(UserError, match="is not a store"):
        add_runs(store, summary_run("new"))
    assert [path.name for path in store.root.iterdir()] == ["runs"]

"""verify, compact and remove, alone and while other processes read and import."""

import json
import subprocess

import pytest

from jouletrace.loaders.store import upkeep, verifying
from jouletrace.loaders.store.catalog import Catalog
from jouletrace.loaders.store.store import Store
from rigs.logs import write_logs
from tests.loaders.store.traces import (
    add_runs,
    add_traced,
    make_rows,
    python,
    run_ids,
    summary_run,
    trace_folders,
    write,
)

ROWS = make_rows(count=300)
# Reads as the server does, until its input closes. Each traced run must be whole.
READER = """
    import select, sys
    from jouletrace.loaders.store.catalog import Catalog
    from jouletrace.loaders.store.store import Store
    from jouletrace.loaders.traces.timelines import open_timeline
    from jouletrace.models.trace.window import totals
    store, generations = Store(sys.argv[1]), set()
    print("ready", flush=True)
    while not select.select([sys.stdin], [], [], 0)[0]:
        catalog = Catalog(store)
        runs = catalog.runs()
        assert runs.run_id.is_unique and len(runs) == len(catalog) and not catalog.damage
        for run_id in runs.run_id.sample(2):
            assert totals(open_timeline(catalog, [run_id]).windows()[0])["interrupts"] == 300
        generations.add(catalog.manifest.generation)
    print(len(generations))
"""
# Imports a log each time that it is told to.
IMPORTER = """
    import sys
    from pathlib import Path
    from jouletrace.loaders.importing.importer import import_paths
    from jouletrace.loaders.store.store import Store
    for line in sys.stdin:
        assert import_paths(Store(sys.argv[1]), [Path(line.strip())]).added == 1
        print("done", flush=True)
"""


@pytest.fixture
def at(jouletrace, store):
    add_traced(store, "kept", ROWS, campaign="a")
    add_traced(store, "doomed", ROWS, campaign="b")
    add_runs(store, summary_run("summary", campaign="b"))
    return lambda *words: jouletrace("store", *words, "--store", store.root)


def test_upkeep_while_one_process_reads_and_another_imports(store, tmp_path):
    for name in ("kept", "also kept", *(f"doomed{number}" for number in range(8))):
        add_traced(store, name, ROWS)
    logs = sorted(write_logs(tmp_path / "logs", runs=8).iterdir())
    with python(READER, store.root) as reader, python(IMPORTER, store.root) as importer:
        assert reader.stdout.readline() == "ready\n"
        for number, log in enumerate(logs):
            print(log, file=importer.stdin, flush=True)
            assert upkeep.remove(store, [f"doomed{number}"]) == 1
            upkeep.compact(store, grace_s=3600)
            assert not list(verifying.verify(store))
            assert importer.stdout.readline() == "done\n"
        importer.communicate()
        assert int(reader.communicate()[0]) > 1
    assert reader.returncode == importer.returncode == 0
    upkeep.compact(store, grace_s=0)
    assert len(run_ids(store)) == len(trace_folders(store)) == 10
    assert not list(verifying.verify(store))


def test_compacting_with_no_grace_never_harms_an_import(store, tmp_path):
    add_runs(store, summary_run("first"))
    logs = write_logs(tmp_path / "logs", runs=12).iterdir()
    with python(IMPORTER, store.root) as importer:
        print(*logs, sep="\n", file=importer.stdin)
        importer.stdin.close()
        for _ in range(20_000):
            upkeep.compact(store, grace_s=0)
            try:
                importer.wait(0.003)
                break
            except subprocess.TimeoutExpired:
                continue
    assert importer.returncode == 0
    assert len(run_ids(store)) == 13 and not list(verifying.verify(store))


def test_a_trace_that_is_written_but_not_yet_committed_survives_compaction(store):
    fields = write(store, ROWS)
    upkeep.compact(store, grace_s=0)
    add_runs(store, summary_run("late", **fields))
    assert not list(verifying.verify(store))


def test_a_run_swept_away_during_verify_is_no_fault(at, store):
    def sweep_the_rest(done, total):
        upkeep.remove(Store(store.root), ["kept", "doomed"])
        upkeep.compact(Store(store.root), grace_s=0)

    assert not list(verifying.verify(store, sweep_the_rest))
    assert len(trace_folders(store)) == 0


def test_a_removed_runs_files_go_after_the_grace_period(at, store):
    assert "Removed 2 runs" in at("remove", "--campaign", "b").stderr
    assert run_ids(store) == ["kept"]
    assert at("compact").exit_code == 0 and len(trace_folders(store)) == 2
    assert at("compact", "--grace-s", 0).exit_code == 0 and len(trace_folders(store)) == 1
    assert len(list(store.root.glob("catalog/segment-*"))) == 1
    assert "sound" in at("verify").stderr


def test_compacting_changes_no_answer_and_only_once_the_generation(at, store):
    before = Catalog(store).runs().sort_values("run_id", ignore_index=True)
    assert at("compact", "--grace-s", 0).exit_code == 0
    generation = store.latest().generation
    assert Catalog(store).runs().sort_values("run_id", ignore_index=True).equals(before)
    assert at("compact").exit_code == 0
    assert store.latest().generation == generation


@pytest.mark.parametrize(
    ("arguments", "exit_code", "said"),
    [
        ((), 1, "Name the runs to remove"),
        (("kept", "typo"), 1, "No run 'typo' matches; nothing was removed"),
        (("kept", "--campaign", "b"), 1, "No run 'kept' matches"),
        (("--campaign", "c"), 1, "No run matches"),
        (("--campaign", "b", "--dry-run"), 0, "Would remove 2 runs"),
    ],
)
def test_remove_does_nothing_unless_all_is_clear(at, store, arguments, exit_code, said):
    outcome = at("remove", *arguments)
    assert outcome.exit_code == exit_code and said in outcome.stderr
    assert len(run_ids(store)) == 3


def test_verify_lists_faults_and_removing_their_runs_mends_the_store(at, store):
    lost = store.path(Catalog(store).run("doomed")["trace_path"]) / "events.parquet"
    lost.unlink()
    outcome = at("verify", "--format", "json")
    [fault] = json.loads(outcome.stdout)
    assert outcome.exit_code == 1 and str(lost) in fault["problem"]
    at("remove", fault["run_id"])
    assert at("verify", "--format", "json").rows == []


@pytest.mark.parametrize("verb", [["verify"], ["compact"], ["remove", "run"]])
def test_upkeep_does_not_create_a_store(jouletrace, store, verb):
    outcome = jouletrace("store", *verb, "--store", store.root)
    assert outcome.exit_code == 1 and "There is no store" in outcome.stderr
    assert not store.root.exists()

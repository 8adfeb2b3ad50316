"""Importing again: nothing changes, unless the run is now better known."""

import os
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest

from jouletrace.loaders.store.verifying import verify
from tests.loaders.formats.samples import (
    MS,
    MUTILATE,
    OWN_TABLE,
    RESULT_NAME,
    START,
    STEP_J,
    TRACE_NAME,
    WINDOW_NAME,
    as_text,
    log_rows,
    pick,
    trace_name,
    write,
)
from tests.loaders.store.traces import files_of, trace_folders
from tests.needs import run_command

TRACE = {TRACE_NAME: as_text(log_rows())}
SECOND_CORE = {trace_name(1): as_text(log_rows(start=START + 9, energy=lambda n: 10**9 + n))}
WINDOW = {WINDOW_NAME: f"0 9 {START} {START + 10 * MS}\n"}
RESULT = {RESULT_NAME: MUTILATE}
LOGS = TRACE | WINDOW | RESULT
TABLE = {"runs.csv": OWN_TABLE}


def counts(report):
    return report.added, report.replaced, report.already_present


@pytest.mark.parametrize("touched", [False, True])
def test_importing_twice_changes_nothing(lab, touched):
    assert counts(lab.add(LOGS | TABLE)) == (3, 0, 0)
    before = files_of(lab.store)
    for path in lab.folder.iterdir() if touched else ():
        os.utime(path, (1, 1))
    assert counts(lab.add()) == (0, 0, 3)
    assert files_of(lab.store) == before


def test_a_compressed_copy_elsewhere_is_the_same_run(lab):
    lab.add(LOGS | TABLE)
    copies = {f"copy/{name}.gz": text for name, text in (LOGS | TABLE).items()}
    assert counts(lab.add(copies, ["copy"], campaign="sweep")) == (0, 0, 3)


def test_identical_rows_count_once_and_different_rows_of_one_repeat_do_not(lab):
    text = "system,repeat,energy_j\na,0,5\na,0,5\na,0,6\n"
    assert counts(lab.add({"runs.csv": text})) == (2, 0, 1)


def test_another_measurement_under_the_same_names_is_another_run(lab):
    lab.add(RESULT)
    assert counts(lab.add(dict.fromkeys(RESULT, MUTILATE.replace("190.5", "195.5")))) == (1, 0, 0)


@pytest.mark.parametrize(
    "files",
    [LOGS, {"old.csv": f"sys itr dvfs joules time\nlinux 2 0xd00 16384 {10 * MS}\n"}],
    ids=["logs", "ticks"],
)
def test_a_corrected_clock_replaces_the_run_and_stays(lab, files):
    lab.add(files)
    run_id = lab.run["run_id"]
    assert lab.run["time_s"] == pytest.approx(0.01)
    assert counts(lab.add(tsc_khz=MS / 2)) == (0, 1, 0)
    assert counts(lab.add()) == (0, 0, 1)
    assert pick(lab.run, "run_id time_s tsc_khz") == (run_id, pytest.approx(0.02), MS / 2)


@pytest.mark.parametrize(
    "first", [RESULT, RESULT | WINDOW, TRACE, TRACE | RESULT, TRACE | WINDOW], ids=range(5)
)
def test_files_added_later_replace_the_run_under_its_id(lab, first):
    lab.add(first)
    run_id = lab.run["run_id"]
    assert counts(lab.add(LOGS)) == (0, 1, 0)
    assert pick(lab.run, "run_id p99_us energy_j has_trace") == (run_id, 190.5, 10 * STEP_J, True)
    assert not list(verify(lab.store))


def test_a_core_added_later_replaces_the_run(lab):
    lab.add(LOGS)
    assert counts(lab.add(SECOND_CORE)) == (0, 1, 0)
    assert pick(lab.run, "cores energy_packages") == (2, 2)


def test_a_log_that_was_still_being_copied_is_completed(lab):
    lab.add(dict.fromkeys(TRACE, as_text(log_rows(5))))
    assert counts(lab.add(TRACE)) == (0, 1, 0)
    assert lab.run["interrupts"] == 21


@pytest.mark.parametrize("fewer", [RESULT, TRACE, TRACE | RESULT, TRACE | WINDOW], ids=range(4))
def test_fewer_files_never_replace_more(lab, fewer):
    lab.add(LOGS)
    before = lab.run
    shutil.rmtree(lab.folder)
    assert counts(lab.add(fewer)) == (0, 0, 1)
    assert lab.run == before


def test_a_trace_that_comes_without_the_result_keeps_it(lab):
    lab.add(RESULT | WINDOW)
    shutil.rmtree(lab.folder)
    lab.add(TRACE | WINDOW)
    assert pick(lab.run, "p99_us requests energy_j") == (190.5, 1998010, 10 * STEP_J)


def test_parts_imported_apart_become_one_run_once_seen_together(lab):
    for files in (RESULT, TRACE):
        lab.add(files)
        shutil.rmtree(lab.folder)
    result_id = next(run["run_id"] for run in lab.runs if run["p99_us"])
    assert len(lab.runs) == 2
    lab.add(LOGS)
    assert pick(lab.run, "run_id p99_us energy_j") == (result_id, 190.5, 10 * STEP_J)


def test_a_supplied_id_is_kept_and_never_overwritten(lab):
    lab.add({"a.csv": "run_id,system,energy_j\nmine,a,5\n"})
    [problem] = lab.add({"b.csv": "run_id,system,energy_j\nmine,a,6\n"}, ["b.csv"]).problems
    assert (problem.file, problem.line) == ("sweep/b.csv", 2)
    assert "taken by a different run" in problem.cause
    assert pick(lab.run, "run_id energy_j") == ("mine", 5)


def test_several_jobs_give_the_same_runs(lab, other_lab):
    lab.add(LOGS | TABLE)
    other_lab.add(LOGS | TABLE, jobs=2)
    for alone, shared in zip(lab.runs, other_lab.runs, strict=True):
        local = {"trace_path": None, "log_identity": None, "source_folder": None}
        assert alone | local == shared | local


def test_two_writers_at_once_store_each_run_once(lab):
    folders = [
        write(lab.folder / name, LOGS | {"own.csv": f"system,energy_j\n{name},5\n"})
        for name in ("one", "two")
    ]
    command = ("import", "--store", lab.store.root, "--campaign", "both")
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda folder: run_command(*command, folder), folders))
    assert sorted(run["system"] for run in lab.runs) == ["linux_tuned", "one", "two"]
    assert len(trace_folders(lab.store)) == 1
    assert not list(verify(lab.store))

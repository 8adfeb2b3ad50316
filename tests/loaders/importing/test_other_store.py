import shutil

import pytest

from jouletrace.loaders.store.verifying import verify
from tests.loaders.formats.samples import (
    MUTILATE,
    OWN_TABLE,
    RESULT_NAME,
    TRACE_NAME,
    as_text,
    log_rows,
)
from tests.loaders.store.traces import trace_folders

RESULT = {RESULT_NAME: MUTILATE}


@pytest.fixture
def source(other_lab):
    other_lab.add(
        RESULT
        | {TRACE_NAME: as_text(log_rows())}
        | {"own.csv": OWN_TABLE.replace("p99_us", "knob_threads")}
    )
    return other_lab


def test_runs_and_traces_are_copied_once(lab, source):
    expected = [run | {"trace_path": None} for run in source.runs]
    report = lab.add(paths=[source.store.root])
    assert (report.added, report.with_trace, report.problems) == (3, 1, [])
    again = lab.add(paths=[source.store.root])
    assert (again.added, again.replaced, again.already_present) == (0, 0, 3)
    assert len(trace_folders(lab.store)) == 1
    assert not list(verify(source.store))
    shutil.rmtree(source.store.root)
    assert [run | {"trace_path": None} for run in lab.runs] == expected
    assert not list(verify(lab.store))


def test_a_copied_run_is_known_when_its_logs_are_imported(lab, source):
    lab.add(paths=[source.store.root])
    assert lab.add(paths=[source.folder]).already_present == 3


def test_a_store_brings_the_trace_that_a_run_lacked(lab, source):
    lab.add(RESULT)
    run_id = lab.run["run_id"]
    assert lab.add(paths=[source.store.root]).replaced == 1
    assert [run["run_id"] for run in lab.runs if run["has_trace"]] == [run_id]


def test_a_store_inside_a_folder_is_read_as_a_store(lab, source):
    shutil.copytree(source.store.root, lab.folder / "backup")
    report = lab.add(campaign="renamed")
    assert (report.added, report.problems) == (3, [])
    assert {run["campaign"] for run in lab.runs} == {"renamed"}


@pytest.mark.parametrize("damage", [lambda path: path.unlink(), lambda path: path.write_text("x")])
def test_a_run_whose_trace_is_damaged_is_copied_without_it(lab, source, damage):
    [events] = source.store.root.rglob("events.parquet")
    damage(events)
    report = lab.add(paths=[source.store.root])
    assert (report.added, [problem.file for problem in report.problems]) == (3, [str(events)])
    assert report.damaged_stores == [str(source.store.root)]
    assert not trace_folders(lab.store)


def test_a_newer_format_is_refused(lab, source):
    (source.store.root / "format.json").write_text('{"format": "jouletrace", "version": 99}')
    report = lab.add(paths=[source.store.root])
    assert "store format 99" in report.problems[0].cause
    assert report.fruitless_paths


def test_a_clock_cannot_be_corrected_without_the_logs(lab, source):
    report = lab.add(paths=[source.store.root], tsc_khz=2e6)
    assert "--tsc-khz" in report.problems[0].cause
    assert not lab.runs


def test_a_store_is_not_imported_into_itself(source):
    report = source.add(paths=[source.store.root])
    assert "is the store itself" in report.problems[0].cause
    assert report.fruitless_paths

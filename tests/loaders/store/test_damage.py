"""A damaged file is named, and the rest still loads."""

import json

import pytest

from jouletrace.collector.saving import save_run
from jouletrace.loaders.store import upkeep, verifying
from jouletrace.loaders.store.catalog import Catalog
from jouletrace.loaders.store.repair import repair
from jouletrace.loaders.store.store import DamagedFileError
from jouletrace.loaders.traces.files import Layout
from jouletrace.loaders.traces.reader import Trace
from jouletrace.loaders.traces.timelines import open_timeline
from jouletrace.models.errors import UserError
from tests.loaders.store.traces import (
    DAMAGE,
    add_runs,
    add_traced,
    flip_a_bit,
    make_rows,
    run_ids,
    summary_run,
)

ROWS = make_rows(count=900)
MANIFEST_DAMAGE = {
    "cut": DAMAGE["cut"],
    "empty": lambda path: path.write_bytes(b""),
    "mistyped": lambda path: path.write_text(
        json.dumps(json.loads(path.read_text()) | {"segments": 5})
    ),
    "another's": lambda path: path.write_text(
        path.with_name("manifest-0000000001.json").read_text()
    ),
}


@pytest.fixture
def segment(store):
    """The first of two segments. It holds a traced run."""
    add_traced(store, "first", ROWS)
    [relative] = store.latest().segments
    add_runs(store, summary_run("second"))
    return store.path(relative)


@pytest.mark.parametrize("how", DAMAGE)
def test_a_damaged_segment_costs_only_its_runs(jouletrace, store, segment, how):
    assert run_ids(store) == ["first", "second"]
    DAMAGE[how](segment)
    listed = jouletrace("runs", "--store", store.root, "--format", "json")
    assert [run["run_id"] for run in json.loads(listed.stdout)] == ["second"]
    assert listed.exit_code == 1 and str(segment) in listed.stderr
    [fault] = verifying.verify(store)
    assert str(segment) in fault.problem


def test_a_damaged_segment_outlasts_new_recordings_and_can_be_restored(store, segment):
    backup = segment.read_bytes()
    flip_a_bit(segment)
    for number in range(10):
        save_run(store, summary_run(f"later{number}"))
    with pytest.raises(UserError, match="Nothing was deleted"):
        upkeep.compact(store, grace_s=0)
    segment.write_bytes(backup)
    assert len(run_ids(store)) == 12 and not list(verifying.verify(store))


def test_giving_up_a_damaged_segment_keeps_the_runs_that_other_files_hold(
    jouletrace, store, segment
):
    flip_a_bit(segment)
    compact = ("store", "compact", "--store", store.root, "--grace-s", 0)
    assert "store repair" in jouletrace(*compact).stderr
    assert jouletrace(*compact, "--drop-damaged").exit_code == 0
    assert run_ids(store) == ["first", "second"]
    assert not segment.exists() and not list(verifying.verify(store))


@pytest.mark.parametrize("how", MANIFEST_DAMAGE)
@pytest.mark.parametrize("has_copy", [True, False])
def test_a_damaged_manifest_is_named_and_stops_writers_until_a_repair(
    store, segment, how, has_copy
):
    MANIFEST_DAMAGE[how](manifest := store.manifest_path(2))
    if not has_copy:
        store.record_path(2).unlink()
    catalog = Catalog(store)
    assert sorted(catalog.runs().run_id) == (["first", "second"] if has_copy else ["first"])
    [fault] = verifying.verify(store)
    assert str(manifest) in catalog.damage[0] and str(manifest) in fault.problem
    with pytest.raises(DamagedFileError, match="store repair"):
        add_runs(store, summary_run("third"))
    repair(store)
    add_runs(store, summary_run("third"))
    assert run_ids(store) == ["first", "second", "third"] and not list(verifying.verify(store))


def test_an_old_manifest_is_needed_only_for_upkeep(store, segment):
    store.manifest_path(1).unlink()
    add_runs(store, summary_run("third"))
    assert run_ids(store) == ["first", "second", "third"] and not Catalog(store).damage
    for action in (lambda: upkeep.compact(store, 0), lambda: upkeep.remove(store, ["first"])):
        with pytest.raises(UserError, match=r"manifest-0+1.json is damaged or missing"):
            action()


@pytest.mark.parametrize("how", DAMAGE)
@pytest.mark.parametrize("name", ["index.parquet", "events.parquet", "samples.parquet"])
def test_a_damaged_trace_costs_only_its_timeline(store, name, how):
    path = add_traced(store, "bad", ROWS, Layout()) / name
    add_traced(store, "good", ROWS)
    # In the first page. The trace is too small for rollups, so a timeline reads that.
    flip_a_bit(path, 100) if how == "flipped" else DAMAGE[how](path)
    catalog = Catalog(store)
    with pytest.raises(DamagedFileError) as raised:
        open_timeline(catalog, ["bad"]).windows()
    assert raised.value.path == path
    assert open_timeline(catalog, ["good"]).windows() and len(catalog.runs()) == 2


def test_verify_finds_a_flipped_bit_in_the_pages_or_footer_of_any_file(store):
    folder = add_traced(store, "run", ROWS)
    files = list(folder.rglob("*.parquet"))
    assert len(files) > 6
    for path in files:
        for at in (None, -40):
            flip_a_bit(path, at)
            [fault] = verifying.verify(store)
            assert fault.run_id == "run" and str(path) in fault.problem
            flip_a_bit(path, at)
    assert not list(verifying.verify(store))


def test_an_index_whose_footer_still_parses_is_not_believed(store):
    path = add_traced(store, "run", ROWS) / "index.parquet"
    flip_a_bit(path, path.read_bytes().index(b'"end_ns": ') + len(b'"end_ns": ') + 1)
    with pytest.raises(DamagedFileError, match=r"index\.parquet"):
        Trace(path.parent)


def test_verify_compares_a_trace_with_its_run(store):
    add_traced(store, "run", ROWS, interrupts=901)
    [fault] = verifying.verify(store)
    assert "interrupts sum to 900" in fault.problem


@pytest.mark.parametrize("trace_path", ["/etc", "runs/../..", "runs"])
def test_a_store_cannot_point_outside_its_traces(store, trace_path):
    add_runs(store, summary_run("run", has_trace=True, trace_path=trace_path))
    with pytest.raises(DamagedFileError, match="it refers to"):
        open_timeline(Catalog(store), ["run"])

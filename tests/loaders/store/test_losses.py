"""The ways in which upkeep once lost runs, on a store of this release and on one of 0.1.0."""

import errno
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from jouletrace.callbacks.cache import cached
from jouletrace.loaders.store import upkeep
from jouletrace.loaders.store.catalog import Catalog
from jouletrace.loaders.store.commit import Change, commit
from jouletrace.loaders.store.repair import repair
from jouletrace.loaders.store.store import Store
from jouletrace.loaders.store.verifying import trace_totals, verify
from rigs.views import app_client
from tests.loaders.store.traces import (
    add_runs,
    add_traced,
    files_of,
    flip_a_bit,
    make_rows,
    run_ids,
    summary_run,
    trace_folders,
)
from tests.needs import need

BOTH = ["summary", "traced"]


@pytest.fixture(params=["this release", "0.1.0"])
def lab(request, store):
    """A traced run and a summary."""
    if request.param == "0.1.0":
        shutil.unpack_archive(Path(__file__).with_name("format1.zip"), store.root)
    else:
        add_traced(store, "traced", make_rows(count=300))
        add_runs(store, summary_run("summary"))
    return store


@pytest.fixture
def at(jouletrace, store):
    return lambda *words: jouletrace("store", *words, "--store", store.root)


def age(store):
    for path in store.root.rglob("*"):
        os.utime(path, (0, 0))


def segment_of(store, run_id):
    names = store.latest().segments
    return next(p for p in map(store.path, names) if run_id.encode() in p.read_bytes())


@pytest.mark.parametrize(
    "lost", ["all", "newest", "all, with their copies", "newest, with its copy"]
)
def test_lost_manifests_stop_upkeep_and_are_repaired(lab, at, lost):
    for folder in ("catalog/manifest-*", "changes/*")[: 1 + ("with" in lost)]:
        files = sorted(lab.root.glob(folder))
        for path in files if lost.startswith("all") else files[-1:]:
            path.unlink()
    age(lab)
    before = files_of(lab)
    for outcome in (at("verify"), at("compact", "--grace-s", 0)):
        assert outcome.exit_code == 1 and "store repair" in outcome.stderr
    assert files_of(lab) == before
    repaired = at("repair")
    assert repaired.exit_code == at("compact", "--grace-s", 0).exit_code == 0
    # The last change to the older store was a removal, of which nothing else tells.
    removed = ["removed"] if "Any that you had removed" in repaired.stderr else []
    assert (
        run_ids(lab) in (BOTH, removed + BOTH)
        and len(trace_folders(lab)) == 1
        and not list(verify(lab))
    )


@pytest.mark.parametrize("deleted", [False, True])
def test_the_old_advice_for_an_empty_manifest_now_loses_nothing(lab, at, deleted):
    add_runs(lab, summary_run("third"))
    upkeep.compact(lab, grace_s=0)
    newest = lab.latest().generation
    lab.manifest_path(newest).write_bytes(b"")
    said = at("compact").stderr
    assert "store repair" in said and "Deleting" not in said
    if deleted:
        lab.manifest_path(newest).unlink()
        lab.record_path(newest).unlink()
    age(lab)
    assert at("compact", "--drop-damaged", "--grace-s", 0).exit_code == 0
    assert run_ids(lab) == ["summary", "third", "traced"] and not list(verify(lab))


def test_a_copy_of_a_damaged_store_fails_and_counts_what_it_lacks(lab, jouletrace, tmp_path):
    add_runs(lab, summary_run("a"), summary_run("b"), summary_run("unlucky"))
    flip_a_bit(segment_of(lab, "unlucky"))
    outcome = jouletrace("import", lab.root, "--store", tmp_path / "copy")
    assert outcome.exit_code == 1 and "3 runs could not be read" in outcome.stderr
    assert run_ids(Store(tmp_path / "copy")) == BOTH


def test_an_import_waits_for_a_damaged_segment_which_may_come_back(store, at, jouletrace, tmp_path):
    (table := tmp_path / "own.csv").write_text("workload,itr_us,energy_j\nkv,2,10\nkv,4,11\n")
    again = ("import", table, "--store", store.root)
    jouletrace(*again)
    [segment] = store.root.glob("catalog/segment-*")
    flip_a_bit(segment)
    assert "store repair" in jouletrace(*again).stderr
    assert "2 runs of change 1 (import" in at("repair").stderr
    age(store)
    assert at("compact", "--grace-s", 0).exit_code == 0
    table.write_text("workload,itr_us,energy_j\nkv,2,10\n")
    assert jouletrace(*again).exit_code == 0
    flip_a_bit(segment)
    assert "can be read again" in at("verify").stdout
    assert at("repair").exit_code == 0
    assert sorted(Catalog(store).runs().itr_us) == [2, 4] and not list(verify(store))


def test_runs_that_were_stored_twice_are_mended(lab):
    twins = Catalog(lab).records(BOTH)
    commit(lab, lambda _: Change(add=twins))
    assert {fault.run_id for fault in verify(lab)} == set(BOTH)
    assert "2 runs twice" in repair(lab).findings[0].detail
    upkeep.compact(lab, grace_s=0)
    assert run_ids(lab) == BOTH and not list(verify(lab))


@pytest.fixture
def small_disk(tmp_path):
    (folder := tmp_path / "disk").mkdir()
    mount = ["mount", "-t", "tmpfs", "-o", "size=2m", "none", folder]
    need(os.geteuid() == 0 and subprocess.run(mount).returncode == 0, "root, to mount a tmpfs")
    yield folder
    subprocess.run(["umount", "--lazy", folder], check=True)


def fill(folder):
    with (folder / "filler").open("ab", buffering=0) as file, pytest.raises(OSError) as raised:
        while True:
            file.write(bytes(4096))
    assert raised.value.errno == errno.ENOSPC


@pytest.mark.parametrize("has_reserve", [True, False])
def test_space_can_be_freed_on_a_full_disk(small_disk, jouletrace, has_reserve):
    store = Store(small_disk / "store")
    add_traced(store, "large", make_rows())
    add_runs(store, summary_run("kept"), summary_run("small"))
    upkeep.compact(store, grace_s=0)
    if not has_reserve:
        (store.root / "reserve").unlink()
    fill(small_disk)

    def at(*words):
        return jouletrace("store", *words, "--store", store.root)

    assert at("compact").exit_code == 0
    if not has_reserve:
        before = files_of(store)
        assert "no run was removed" in at("remove", "small").stderr and files_of(store) == before
    removal = at("remove", "large")
    assert removal.exit_code == 0 and ("cannot be undone" in removal.stderr) != has_reserve
    assert at("compact", "--grace-s", 0).exit_code == 0
    assert shutil.disk_usage(small_disk).free > 50_000 and not trace_folders(store)
    assert run_ids(store) == ["kept", "small"] and not list(verify(store))


def test_health_follows_the_store_and_a_corrupt_cache_file_is_a_miss(store):
    add_runs(store, summary_run("run"))
    client = app_client(store=str(store.root))
    store.root.rename(away := store.root.with_name("away"))
    assert client.get("/healthz").status_code == 503
    away.rename(store.root)
    assert client.get("/healthz").json == {"status": "ok"}
    with client.application.app_context():
        for spoil in (
            flip_a_bit,
            lambda path: path.write_bytes(path.read_bytes()[:9] + b"\x80junk"),
        ):
            assert cached(Catalog(store), "key", lambda: [1.5] * 99) == [1.5] * 99
            for path in Path(client.application.config["CACHE_DIR"]).iterdir():
                spoil(path)
        assert cached(Catalog(store), "key", lambda: "again") == "again"
        assert cached(Catalog(store), "key", lambda: "not asked") == "again"


def test_traces_outlive_the_whole_catalog(lab):
    is_labelled = any(lab.root.glob("runs/*/*/run.json.gz"))
    [expected] = Catalog(lab).records(["traced"], ["interrupts", "energy_j", "trace_path"])
    for name in ("catalog", "changes"):
        shutil.rmtree(lab.root / name, ignore_errors=True)
    (lab.root / "format.json").unlink()
    repair(lab)
    [run] = Catalog(lab).query("FROM runs").to_pylist()
    assert {name: run[name] for name in expected} == pytest.approx(expected)
    assert (run["run_id"] == "traced") == is_labelled == (run["campaign"] != "recovered")
    assert not list(verify(lab))


@pytest.mark.parametrize("name", ["index.parquet", "checksums.json"])
def test_a_trace_is_built_again_from_its_rows(lab, name):
    [folder] = trace_folders(lab)
    expected = {name: v for name, v in trace_totals(folder).items() if v and name != "time_s"}
    (folder / name).unlink()
    assert [finding.outcome for finding in repair(lab).findings] == ["mended"]
    upkeep.compact(lab, grace_s=0)
    [rebuilt] = trace_folders(lab)
    found = trace_totals(rebuilt)
    assert {name: found[name] for name in expected} == pytest.approx(expected, rel=1e-3)
    assert not list(verify(lab))


def test_a_run_outlives_its_events_and_gets_them_back(lab):
    [events] = lab.root.rglob("events.parquet")
    flip_a_bit(events)
    assert [(each.outcome, each.run_id) for each in repair(lab).findings] == [("lost", "traced")]
    age(lab)
    upkeep.compact(lab, grace_s=0)
    assert not Catalog(lab).run("traced")["has_trace"] and not list(verify(lab))
    flip_a_bit(events)
    repair(lab)
    assert Catalog(lab).run("traced")["has_trace"] and not list(verify(lab))

"""store set, exclude, log, undo and copy."""

import gzip
import json
import shutil

import pyarrow.parquet as pq
import pytest

import jouletrace as library
from jouletrace.loaders.importing import committer
from jouletrace.loaders.resources import ROOT
from jouletrace.loaders.store.catalog import Catalog
from jouletrace.loaders.store.repair import repair
from jouletrace.loaders.store.store import Store
from jouletrace.loaders.store.verifying import verify
from rigs.logs import write_logs

TABLE = """workload,system,load,itr_us,dvfs_ghz,energy_j,p99_us,achieved_rps
kv,linux,1000,2,2.0,100,50,1000
kv,linux,1000,4,2.0,90,60,1000
kv,linux,100,8,2.0,80,70,1000
"""


class Lab:
    def __init__(self, jouletrace, folder):
        self.jouletrace, self.files, self.store = jouletrace, folder / "sweep", Store(folder / "s")
        self.files.mkdir()
        (self.files / "own.csv").write_text(TABLE)

    def __call__(self, *words, exit_code=0):
        outcome = self.jouletrace(*words, "--store", self.store.root)
        assert outcome.exit_code == exit_code, outcome.stderr
        return outcome

    @property
    def rows(self):
        rows = Catalog(self.store).query("FROM runs ORDER BY itr_us, run_id").to_pylist()
        return [{name: v for name, v in row.items() if v is not None} for row in rows]


@pytest.fixture
def lab(jouletrace, tmp_path):
    (made := Lab(jouletrace, tmp_path))("import", made.files)
    return made


def test_corrections_keep_ids_and_traces_and_outlive_importing_again(lab):
    [log] = write_logs(lab.files, 1).glob("linux*")
    lab("import", lab.files)
    before = lab.rows
    lab(
        "store",
        "set",
        "--all",
        "campaign=genoa",
        "system=tuned",
        "kernel=5.10",
        "dvfs_ghz=governor",
    )
    lab("store", "set", "--load", 100, "load=1000", "energy_j=85")
    lab("store", "exclude", before[0]["run_id"], "--reason", "a backup ran; twice")
    corrected = lab.rows
    for name in ("run_id", "trace_path"):
        assert [run.get(name) for run in corrected] == [run.get(name) for run in before]
    assert {(r["kernel"], r["dvfs_mode"], r.get("dvfs_ghz")) for r in corrected} == {
        ("5.10", "governor", None)
    }
    assert (before[2]["status"], corrected[2]["status"]) == ("suspect", "ok")
    for flags in ((), ("--replace",)):
        [counts] = lab("import", lab.files, "--strict", *flags, "--format", "json").rows
        assert counts["already_present"] == 4 and lab.rows == corrected
    (export := lab.files.with_name("export.csv")).write_text(lab("runs", "--format", "csv").stdout)
    lab("import", export, "--strict")
    assert lab.rows == corrected
    # Better readings replace the runs, and the corrections stay on top.
    (lab.files / "own.csv").write_text(TABLE.replace("\n", ",7\n").replace("rps,7", "rps,fan"))
    lab("import", lab.files / "own.csv")
    lab("import", log, "--tsc-khz", 2e6)
    assert [run.get("fan") for run in lab.rows] == [7, 7, 7, None] and lab.rows[3]["tsc_khz"] == 2e6
    for name in ("run_id", "campaign", "system", "kernel", "load", "status", "exclusion_reason"):
        assert [run.get(name) for run in lab.rows] == [run.get(name) for run in corrected]
    assert lab.rows[2]["energy_j"] == 85 and not list(verify(lab.store))


def test_an_excluded_run_is_in_no_answer_until_it_is_put_back(lab):
    before, store = lab.rows, library.open(str(lab.store.root))
    assert store.exclude(itr_us=[4, 8], reason="noisy") == 2
    assert list(store.pareto(load=1000).rows.itr_us) == [2]
    assert lab.rows[1]["notes"] == "excluded: noisy"
    lab("store", "exclude", "--workload", "kv", "--clear")
    assert lab.rows == before


@pytest.mark.parametrize(
    ("words", "said"),
    [
        ("set system=x", "Name the runs"),
        ("set --all run_id=x", "store's own"),
        ("set --all load=lots", "expected a number"),
        ("set --all dvfs_ghz=2400", "GHz"),
        ("set --all system=", "needs a system"),
        ("set --all system=a system=b", "two values"),
        ("set --where sytem=linux system=x", "nearest is system"),
        ("set typo system=x", "No run 'typo'"),
        ("exclude --workload kv", "--reason"),
        ("undo --redo", "nothing to redo"),
    ],
)
def test_a_doubtful_command_changes_nothing(lab, words, said):
    assert said in lab("store", *words.split(), exit_code=1).stderr
    assert lab.store.latest().generation == 1


def test_undo_walks_back_through_every_kind_of_change(lab, monkeypatch):
    monkeypatch.setattr(committer, "_COMMIT_EVERY_S", 0)
    states = [[], lab.rows]
    for words in (
        ("import", write_logs(lab.files.with_name("logs"), 3)),
        ("store", "set", "--workload", "kv", "machine=rack7"),
        ("store", "define", "twice_j", "energy_j+energy_j"),
    ):
        lab(*words)
        states.append(lab.rows)
    lab("store", "compact", "--grace-s", 0)
    lab("store", "remove", "--system", "linux")
    log = lab("store", "log", "--format", "json").rows
    assert [(e["action"], e["added"], e["changed"], e["removed"]) for e in log] == [
        ("import", 3, 0, 0),
        ("import", 3, 0, 0),
        ("set", 0, 3, 0),
        ("define", 0, 0, 0),
        ("compact", 0, 0, 0),
        ("remove", 0, 0, len(states[-1]) - len(lab.rows)),
    ]
    for state in reversed(states):
        assert bool(Catalog(lab.store).sums) == (state is states[-1] or state is states[-2])
        lab("store", "undo")
        assert lab.rows == state and not list(verify(lab.store))
    assert "no change to undo" in lab("store", "undo", exit_code=1).stderr
    lab("store", "undo", "--redo")
    assert lab.rows == states[1]
    lab("store", "remove", "--itr-us", 2)
    lab("store", "compact", "--grace-s", 0)
    assert "too late" in lab("store", "undo", exit_code=1).stderr


def test_a_repair_applies_corrections_again_and_keeps_the_sums(lab):
    lab("store", "define", "twice_j", "energy_j+energy_j")
    lab("store", "set", "--itr-us", 2, "system=tuned")
    lab("store", "remove", "--itr-us", 8)
    expected = lab.rows
    for segment in lab.store.latest().segments:
        lab.store.path(segment).unlink()
    assert {finding.outcome for finding in repair(lab.store).findings} == {"mended"}
    assert lab.rows == expected and "twice_j" in Catalog(lab.store).sums


def test_a_store_of_the_first_release_has_a_log_and_can_be_corrected(jouletrace, tmp_path):
    lab = Lab(jouletrace, tmp_path)
    shutil.unpack_archive(ROOT / "tests/loaders/store/format1.zip", lab.store.root)
    before = lab.rows
    log = lab("store", "log", "--format", "json").rows
    assert [(entry["added"], entry["removed"]) for entry in log] == [(1, 0), (2, 0), (0, 1)]
    lab("store", "set", "traced", "note=first")
    lab("store", "compact", "--grace-s", 0)
    lab("store", "undo")
    assert lab.rows == before
    assert "too late" in lab("store", "undo", exit_code=1).stderr


def test_a_copy_stands_alone_and_names_no_path_of_this_machine(lab, jouletrace, tmp_path):
    lab("import", write_logs(tmp_path / "logs", 1))
    lab("store", "define", "twice_j", "energy_j+energy_j")
    lab("store", "set", "--all", f"config={tmp_path}/a/x.conf", "knob_url=/api/users")
    lab("store", "set", "--itr-us", 2, f"config={tmp_path}/b/x.conf")
    chosen = [run for run in lab.rows if run["itr_us"] != 4]
    said = lab(
        "store", "copy", *(run["run_id"] for run in chosen), "--to", tmp_path / "copy"
    ).stderr
    assert "Copied 3 runs" in said and "Paths in config" in said
    assert "not empty" in lab("store", "copy", "--to", tmp_path / "copy", exit_code=1).stderr
    shutil.rmtree(lab.store.root)
    copy = Catalog(Store(tmp_path / "copy"))
    runs = copy.runs()
    assert sorted(runs.run_id) == sorted(run["run_id"] for run in chosen)
    assert set(runs.config) == {"x.conf", "x.conf~2"} and set(runs.knob_url) == {"/api/users"}
    assert runs.has_trace.sum() == 1 and "twice_j" in runs and not list(verify(copy.store))
    for path in filter(lambda path: path.is_file(), copy.store.root.rglob("*")):
        read = {".parquet": lambda p: json.dumps(pq.read_table(p).to_pylist()).encode()}
        content = read.get(path.suffix, lambda p: p.read_bytes())(path)
        content = gzip.decompress(content) if path.suffix == ".gz" else content
        assert str(tmp_path.parent).encode() not in content, path


def test_importing_a_store_warns_of_relabelling_and_brings_later_corrections(
    lab, jouletrace, tmp_path
):
    lab("import", write_logs(tmp_path / "logs", 1))
    relabelled = jouletrace(
        "import", lab.store.root, "--campaign", "logs", "--store", tmp_path / "x"
    )
    assert relabelled.exit_code == 0 and "relabels 3 runs" in relabelled.stderr
    assert "store copy" in relabelled.stderr
    back_up = ("import", lab.store.root, "--strict", "--store", tmp_path / "backup")
    jouletrace(*back_up)
    lab("store", "set", "--all", "system=tuned")
    assert jouletrace(*back_up).exit_code == 0
    runs = Catalog(Store(tmp_path / "backup")).runs()
    assert list(runs.system) == ["tuned"] * 4 and runs.has_trace.sum() == 1

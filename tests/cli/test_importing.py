"""The import command: its report, its exit status, and reading back what jouletrace exports."""

import pytest

import jouletrace as library
from jouletrace.callbacks.pages.pareto import PAGE
from jouletrace.loaders.store.catalog import Catalog
from jouletrace.loaders.store.store import Store
from rigs.views import rendered
from tests.loaders.formats.samples import CASES, MUTILATE, OWN_TABLE, as_text, log_rows, pick, write
from tests.outputs import csv_rows

MIXED = (
    "workload,system,load,itr_us,knob_threads,p99_us,achieved_rps,energy_j,fan_rpm,comment\n"
    "kv,=cmd(),1000,10,1,80.125,1000,300.1,900,@home\n"
    "kv,=cmd(),1000,10,1,82,1000,302,950,\n"
    'kv,=cmd(),1000,10,2,70,900,400,,"two\nlines, \'tis"\n'
    "kv,µ-kernel,1000,poll,1,0,0,1e-7,-5,+1 more\n"
)
LOGS = {
    "linux.mcd.dmesg.0_0_1_0xffff_135_100000": as_text(log_rows()),
    "linux.mcd.out.0_1_0xffff_135_100000": MUTILATE,
}


@pytest.fixture
def at(jouletrace, tmp_path):
    """Run a verb on a store of the given name."""

    def run(store, verb, *arguments, form="json"):
        return jouletrace(verb, *arguments, "--store", tmp_path / store, "--format", form)

    return run


@pytest.fixture
def export(at, tmp_path):
    """Fill the store called first, and save a verb's CSV."""
    assert at("first", "import", write(tmp_path / "lab", LOGS | {"own.csv": MIXED})).exit_code == 0

    def save(*arguments):
        text = at("first", *arguments, form="csv").stdout
        return write(tmp_path / "mail", {"export.csv": text}) / "export.csv"

    return save


def test_the_report(at, tmp_path):
    table = MIXED + "kv,short\n" + MIXED.splitlines()[1] + "\n"
    folder = write(
        tmp_path / "lab",
        LOGS | {"own.csv": table, "plot.png": b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0\0\0\1"},
    )
    outcome = at("store", "import", folder, form="table")
    assert outcome.exit_code == 0
    assert [" ".join(line.split()) for line in outcome.stdout.splitlines()] == [
        *("5 runs added", "0 replaced", "1 already present", "1 with trace"),
        *("1 suspect", "1 failed", "2 not understood"),
    ]
    assert f"warning: {folder}/own.csv:7: has 2 fields where the header has 10" in outcome.stderr
    assert f"warning: {folder}/plot.png: not a text file" in outcome.stderr
    counts, *problems = at("store", "import", folder).rows
    assert pick(counts, "added already_present not_understood") == (0, 6, 2)
    assert [pick(row, "file line") for row in problems] == [
        (f"{folder}/own.csv", 7),
        (f"{folder}/plot.png", None),
    ]


def test_a_ruined_file_is_counted_in_full_and_listed_in_part(at, tmp_path):
    outcome = at("store", "import", write(tmp_path / "lab", {"a.csv": OWN_TABLE + "x\n" * 500}))
    assert pick(outcome.rows[0], "added not_understood") == (2, 500)
    assert outcome.stderr.count("warning") == 21
    assert "480 more" in outcome.stderr


@pytest.mark.parametrize(
    ("arguments", "exit_code", "said"),
    [
        ("good.csv --strict", 0, ""),
        ("flawed.csv", 0, "flawed.csv:4"),
        ("flawed.csv --strict", 1, "flawed.csv:4"),
        ("folder", 0, "letter.txt: not a run summary"),
        ("folder --strict", 1, "letter.txt: not a run summary"),
        ("good.csv absent.csv", 1, "absent.csv: cannot be read: No such file"),
        ("good.csv folder/letter.txt", 1, "letter.txt: nothing in it could be imported"),
        ("good.csv empty", 1, "empty: nothing in it could be imported"),
        ("good.csv sheet.xlsx", 1, "the workbook is damaged"),
    ],
)
def test_exit_status(at, tmp_path, monkeypatch, arguments, exit_code, said):
    files = {"good.csv": OWN_TABLE, "flawed.csv": OWN_TABLE + "x\n", "sheet.xlsx": b"PK\3\4\0\0"}
    files |= {"folder/a.csv": OWN_TABLE, "folder/letter.txt": "Hello\n", "empty/.hidden": "x"}
    monkeypatch.chdir(write(tmp_path / "lab", files))
    outcome = at("store", "import", *arguments.split())
    assert (outcome.exit_code, said in outcome.stderr) == (exit_code, True)
    assert len(at("store", "runs").rows) == 2


def test_a_clock_in_other_units_is_refused(at, tmp_path):
    outcome = at("store", "import", write(tmp_path / "lab", LOGS), "--tsc-khz", "2.9")
    assert (outcome.exit_code, "kHz" in outcome.stderr) == (1, True)


def test_flags_name_the_runs_and_their_knobs(at, tmp_path):
    folder = write(tmp_path / "lab", {"own.csv": MIXED})
    flags = "--campaign c --workload w --system s --knob fan_rpm"
    at("store", "import", folder, *flags.split())
    points = at("store", "pareto", "--all").rows
    assert {pick(point, "campaign workload system repeats") for point in points} == {
        ("c", "w", "s", 1)
    }
    assert {point["knob_fan_rpm"] for point in points} == {900, 950, None}


def test_own_knobs_part_settings_and_own_metrics_are_averaged(at, export):
    points = at("first", "pareto", "--workload", "kv", "--all").rows
    assert [pick(point, "knob_threads repeats fan_rpm") for point in points] == [
        (2, 1, None),
        (1, 2, 925),
    ]


def test_exported_runs_come_back_the_same(at, export):
    path = export("runs")
    assert pick(at("second", "import", path, "--strict").rows[0], "added") == (5,)
    local = {"source": None, "has_trace": None}
    original = [run | local for run in at("first", "runs").rows]
    assert [run | local for run in at("second", "runs").rows] == original
    assert {"=cmd()", "µ-kernel"} <= {run["system"] for run in original}
    again = at("first", "import", path, "--strict").rows[0]
    assert pick(again, "added replaced already_present") == (0, 0, 5)


def test_exported_text_cannot_run_as_a_formula(export):
    rows = csv_rows(export("runs").read_text())
    assert "'=cmd()" in {row["system"] for row in rows}
    assert {"'@home", "'+1 more"} <= {row["comment"] for row in rows}
    assert "-5" in {row["fan_rpm"] for row in rows}


def test_logs_give_an_exported_run_its_trace_back(at, export, tmp_path):
    at("second", "import", export("runs"))
    report = at("second", "import", tmp_path / "lab").rows[0]
    assert pick(report, "added replaced with_trace not_understood") == (0, 1, 1, 0)


@pytest.mark.parametrize("per", ["setting", "run"])
def test_an_exported_front_comes_back_as_the_same_front(at, export, per):
    def front(store):
        fields = "campaign system itr_mode itr_us knob_threads p99_us energy_j status on_front"
        return [pick(row, fields) for row in at(store, "pareto", "--per", per).rows]

    assert at("second", "import", export("pareto", "--per", per), "--strict").exit_code == 0
    assert front("second") == front("first") != []
    stale = {"on_front", "within_sla", "example_run_id", "energy_vs_baseline_pct", "least_energy"}
    assert stale.isdisjoint(at("second", "runs").rows[0])


@pytest.mark.parametrize("flags", [(), ("--raw",)])
def test_an_exported_timeline_is_not_taken_for_runs(at, export, flags):
    [run] = at("first", "runs", "--workload", "memcached").rows
    outcome = at("second", "import", export("timeline", run["run_id"], *flags))
    assert outcome.exit_code == 1
    assert "exported timeline" in outcome.stderr


def test_every_import_says_how_it_read_each_column_and_a_dry_run_only_that(at, tmp_path):
    table = "system,freq_mhz,lat,fan,energy_j\na,1800,0.2,5400,9\n"
    arguments = "import", write(tmp_path / "lab", LOGS | {"a.csv": table}), "--map", "lat=p99_ms"
    assert [pick(row, "column field unit") for row in at("s", *arguments, "--dry-run").rows] == [
        *(("system", "system", ""), ("freq_mhz", "dvfs_ghz", "MHz"), ("lat", "p99_us", "ms")),
        *(("fan", "fan", ""), ("energy_j", "energy_j", "J")),
    ]
    assert not (tmp_path / "s").exists()
    said = at("s", *arguments).stderr
    assert "lat → p99_us, converted from ms to µs" in said and "your own metric: fan" in said


@pytest.mark.parametrize(
    ("text", "said"), [("lat", "COLUMN=FIELD"), ("lat=p99", "p99_us"), ("a=enrgy_j", "energy_j")]
)
def test_a_mistyped_map_is_refused(at, tmp_path, text, said):
    outcome = at("store", "import", tmp_path, "--map", text)
    assert outcome.exit_code == 1 and said in outcome.stderr


def test_the_library_takes_the_same_flags(tmp_path):
    store, path = library.open(tmp_path / "store"), tmp_path / "a.csv"
    for energy in (1, 2):
        path.write_text(f"system,threads,e\na,4,{energy}\n")
        store.import_(path, map={"e": "energy_kj"}, knob="threads", replace=True)
    assert store.runs()[["knob_threads", "energy_j"]].to_numpy().tolist() == [[4, 2000]]


@pytest.mark.parametrize(
    ("paths", "column", "said"),
    [
        (["hidden_knob.csv"], "cstate_limit", "differ in cstate_limit (C1 and C6)"),
        (["hostA", "hostB"], "folder", "different folders (hostA/results and hostB/results)"),
    ],
)
def test_unlike_repeats_are_remarked_on_until_they_are_split(at, tmp_path, paths, column, said):
    imported = at("store", "import", *(CASES / path for path in paths), "--strict")
    assert imported.exit_code == 0 and said in imported.stderr
    assert f"{said}; --knob {column} splits them" in at("store", "pareto").stderr
    split = at("store", "pareto", "--knob", column, "--all")
    assert [row["repeats"] for row in split.rows] == [1, 1] and said not in split.stderr
    catalog = Catalog(Store(tmp_path / "store"))
    headline = rendered(PAGE, catalog, "").parts["headline"]
    [link] = headline[-1].children
    assert said in repr(headline) and f"knob={column}" in link.href
    assert "apart" not in repr(rendered(PAGE, catalog, link.href[2:]).parts["headline"])


def test_another_labs_flink_sweep_needs_no_flag(at, outside):
    imported = at("store", "import", outside / "flink", "--strict")
    assert imported.rows[0]["added"] == 1278 and "warning" not in imported.stderr
    [best] = [row for row in at("store", "pareto", "--load", 400_000).rows if row["least_energy"]]
    assert pick(best, "itr_us dvfs_ghz power_w") == (450, 2.3, 98.13)

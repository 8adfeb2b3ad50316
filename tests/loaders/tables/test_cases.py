"""Tables that release 0.1.0 misread: their right runs, in a new store and in one that it wrote."""

import shutil
from pathlib import Path

import pytest

from jouletrace.loaders.formats.options import ImportOptions
from jouletrace.loaders.importing.importer import import_paths
from jouletrace.loaders.store.catalog import Catalog
from jouletrace.loaders.store.segments import rows_of
from jouletrace.loaders.store.store import Store
from tests.loaders.formats.samples import CASES, pick, table_file

# For each file: some fields, their values in each run, and what the import says.
RIGHT = {
    "wall_power.csv": ("wall_power_w energy_j", [(180, None), (150, None)], ""),
    "watts_only.csv": (
        "itr_us dvfs_ghz load achieved_rps power_w",
        [(None, None, 5e4, 5e4, 52), (100, 1.8, 5e4, 49990, 45), (400, 1.4, 5e4, 49950, 41)],
        "",
    ),
    "knob_version.csv": ("knob_kernel energy_j", [("5.1", 1310), ("5.10", 1410)], ""),
    "governor_as_one.csv": (
        "dvfs_mode knob_policy load",
        [
            *(("governor", "ondemand", 5e4), ("governor", "powersave", 5e4)),
            *(("fixed", "userspace", 5e4), ("fixed", "userspace", 9e4)),
        ],
        "",
    ),
    "p99_ms.csv": ("p99_us p99_ms", [(9000, None), (100, None)], ""),
    "freq_mhz.csv": ("dvfs_ghz freq_mhz", [(1.2, None), (2.9, None)], ""),
    "hdr_labels.csv": ("itr_us dvfs_ghz p99_us", [(50, 1.2, 400), (100, 2.9, 100)], ""),
    "units_row.csv": ("p99_us energy_j time_s", [(212, 1310, 20)], ""),
    "energy_uj.csv": ("energy_j status", [(1.31e9, "suspect")], ""),
    "second_sheet.xlsx": (
        "system p99_us energy_j",
        [
            ("a", 212.5, 1310.2),
            ("a", 312.5, 1290.2),
            ("b", 212500, 1310200),
            ("b", 312500, 1290200),
        ],
        "",
    ),
    "semi_thousands_nodvfs.csv": ("load energy_j", [(2e5, 1310), (4e5, 987)], "thousands"),
    "hash_comment_row.csv": ("system energy_j", [("a", 1310)], "2 rows commented out"),
    "two_tables.csv": ("system energy_j p99_us", [("a", 1310, 212), ("b", 1400, 180)], ""),
    "stdev_footer.csv": ("system energy_j", [("a", 1310), ("a", 1320)], "sums up"),
    "merged_cells.csv": ("system energy_j", [("tuned", 1310), ("stock", 1510)], "merged cells"),
    "early_netpipe.csv": ("energy_j time_s", [(3.3, 0.2), (3.5, 0.22)], ""),
    "core_and_total_rows.csv": ("system energy_j", [("ebbrt_tuned", 2450)], "single cores"),
}


@pytest.mark.parametrize("name", RIGHT)
def test_a_table_gives_its_right_runs(tmp_path, name):
    fields, values, words = RIGHT[name]
    table, problems = table_file(tmp_path, (CASES / name).read_bytes(), name)
    assert [pick(run, fields) for run in rows_of(table.runs)] == values
    said = " ".join([*(cause for _, cause in problems), *(each.cause for each in table.cautions)])
    assert words in said if words else not said


@pytest.fixture(scope="module")
def old_store(tmp_path_factory):
    """Release 0.1.0 imported each case into this store, with the file's stem as its campaign.

    It also holds hostA with hostB, and two cases with --knob, as the campaigns as_knob and split.
    """
    folder = tmp_path_factory.mktemp("old")
    shutil.unpack_archive(CASES.with_name("cases-in-0.1.0.zip"), folder)
    return Store(folder / "store")


def runs_of(store, campaign):
    runs = Catalog(store).query("FROM runs WHERE campaign = ?", [campaign]).to_pylist()
    return sorted(runs, key=lambda run: (run.get("sheet") or "", run["source"]))


def import_case(store, name, campaign, **options):
    return import_paths(store, [CASES / name], ImportOptions(campaign, **options))


@pytest.mark.parametrize("name", [name for name in RIGHT if name != "merged_cells.csv"])
def test_importing_again_corrects_what_the_first_release_stored(old_store, name):
    (fields, values, _), campaign = RIGHT[name], Path(name).stem
    before = {run["run_id"] for run in runs_of(old_store, campaign)}
    report = import_case(old_store, name, campaign)
    after = runs_of(old_store, campaign)
    assert [pick(run, fields) for run in after] == values
    assert len(before & {run["run_id"] for run in after}) == min(len(before), len(after))
    assert not any("--replace" in each.cause for each in report.cautions)


def test_runs_from_lines_that_are_now_refused_go_only_when_asked(old_store):
    [caution] = import_case(old_store, "merged_cells.csv", "merged_cells").cautions
    assert "keeps 2 runs" in caution.cause and len(runs_of(old_store, "merged_cells")) == 4
    assert import_case(old_store, "merged_cells.csv", "merged_cells", replace=True).removed == 2


def test_flags_reach_runs_that_the_first_release_stored(old_store):
    report = import_case(old_store, "hidden_knob.csv", "hidden_knob", knobs=("cstate_limit",))
    assert (report.added, report.replaced, report.cautions) == (0, 2, [])
    assert import_case(old_store, "freq_mhz.csv", "as_knob").replaced == 2
    assert [pick(r, "dvfs_ghz knob_freq_mhz") for r in runs_of(old_store, "as_knob")] == [
        (1.2, None),
        (2.9, None),
    ]
    assert import_case(old_store, "hidden_knob.csv", "split").already_present == 2
    assert [run["knob_cstate_limit"] for run in runs_of(old_store, "split")] == ["C1", "C6"]


def test_folders_that_the_first_release_confused_are_told_apart(old_store):
    report = import_paths(old_store, [CASES / "hostA", CASES / "hostB"])
    assert (report.added, report.already_present) == (0, 2)
    [caution] = report.cautions
    assert "hostA/results and hostB/results" in caution.cause

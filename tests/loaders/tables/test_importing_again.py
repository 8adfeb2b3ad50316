"""A row that is read better updates its run. A changed file adds rows, or replaces them."""

import shutil

import pytest

from tests.loaders.formats.samples import MUTILATE, RESULT_NAME, pick, write

TABLE = "system,itr_us,threads,tail,energy_j\na,10,2,0.2,131\na,50,4,0.3,1200\n"
CORRECTED = TABLE.replace(",131", ",1310")


def counts(report):
    return report.added, report.replaced, report.already_present, report.removed


def said(report):
    return " ".join(caution.cause for caution in report.cautions)


def with_column(table, heading, cell):
    header, *rows = table.splitlines()
    return "\n".join([f"{heading},{header}", *(f"{cell},{row}" for row in rows)]) + "\n"


@pytest.mark.parametrize(
    ("text", "options", "field", "value"),
    [
        (TABLE, {"knobs": ("threads",)}, "knob_threads", 2),
        (TABLE, {"maps": ("tail=p99_ms",)}, "p99_us", 200),
        (TABLE, {"maps": ("energy_j=energy_kj",)}, "energy_j", 131_000),
        (TABLE, {"workload": "kv"}, "workload", "kv"),
        ("Tuesday\n\n" + with_column(TABLE, "comment", "warm"), {}, "comment", "warm"),
        (with_column(TABLE, "load", 1000), {}, "load", 1000),
    ],
)
def test_a_better_reading_updates_the_runs_and_stays(lab, text, options, field, value):
    lab.add({"runs.csv": TABLE})
    run_ids = [run["run_id"] for run in lab.runs]
    report = lab.add({"runs.csv": text}, **options)
    assert counts(report) == (0, 2, 0, 0) and "--replace" not in said(report)
    assert counts(lab.add(**options)) == (0, 0, 2, 0)
    assert counts(lab.add({"runs.csv": TABLE})) == (0, 0, 2, 0)
    assert [run["run_id"] for run in lab.runs] == run_ids and lab.runs[0][field] == value


def test_a_heading_that_gains_its_unit_updates_the_runs(lab):
    lab.add({"runs.csv": TABLE})
    assert counts(lab.add({"runs.csv": TABLE.replace("tail", "p99_ms")})) == (0, 2, 0, 0)
    assert pick(lab.runs[0], "p99_us tail") == (200, None)


def test_a_wrong_map_is_corrected_by_another_or_dropped_by_replace(lab):
    lab.add({"runs.csv": TABLE}, maps=("tail=p99_s",))
    assert counts(lab.add(maps=("tail=p99_ms",))) == (0, 2, 0, 0)
    assert "earlier reading with --map tail=p99_ms" in said(lab.add())
    assert pick(lab.runs[0], "p99_us tail") == (200, None)
    assert counts(lab.add(replace=True)) == (0, 2, 0, 0)
    assert pick(lab.runs[0], "p99_us tail") == (None, 0.2)


def test_a_commented_copy_under_another_name_is_the_same_runs(lab):
    files = {"a.csv": TABLE, "b.csv": with_column(TABLE, "comment", "warm")}
    assert counts(lab.add(files)) == (2, 0, 2, 0)
    assert counts(lab.add()) == (0, 0, 4, 0)
    assert counts(lab.add({"b.csv": files["b.csv"].replace("warm", "cold")})) == (0, 2, 2, 0)


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (with_column(TABLE, "host", "a"), with_column(TABLE, "host", "b")),
        (with_column(TABLE, "repeat", 2), with_column(TABLE, "repeat", 4)),
        (TABLE, TABLE.replace("\na,", "\nb,")),
        (
            TABLE.replace("energy_j", "wall_j"),
            TABLE.replace("energy_j", "pdu_j").replace(",1", ",2"),
        ),
    ],
    ids=range(4),
)
def test_other_runs_with_like_numbers_are_not_mistaken_for_stored_ones(lab, first, second):
    lab.add({"a.csv": first})
    assert counts(lab.add({"b.csv": second}, ["b.csv"])) == (2, 0, 0, 0)


def test_a_changed_file_adds_its_rows_with_a_warning_until_it_replaces_them(lab):
    lab.add({"runs.csv": TABLE, "other.csv": "system,energy_j\nb,5\n"})
    report = lab.add({"runs.csv": CORRECTED}, ["runs.csv"])
    assert counts(report) == (1, 0, 1, 0) and not report.problems
    assert "keeps 1 run from a file of this name" in said(report) and "--replace" in said(report)
    report = lab.add(paths=["runs.csv"], replace=True)
    assert (counts(report), said(report)) == ((0, 0, 2, 1), "")
    assert sorted(run["energy_j"] for run in lab.runs) == [5, 1200, 1310]


def test_a_file_that_only_grew_needs_no_warning(lab):
    lab.add({"runs.csv": TABLE})
    report = lab.add({"runs.csv": TABLE + "a,90,4,0.4,1100\n"})
    assert (counts(report), said(report)) == ((1, 0, 2, 0), "")


def test_replace_spares_other_systems_and_folders_and_needs_a_readable_file(lab):
    lab.add({"x/out/r.csv": TABLE}, ["x"], system="one")
    lab.add({"x/out/r.csv": CORRECTED}, ["x"], system="two", replace=True)
    lab.add({"y/out/r.csv": TABLE.replace(",1", ",7")}, ["y"], system="two", replace=True)
    lab.add({"x/out/r.csv": "system,energy_j\na,x\n"}, ["x"], replace=True)
    assert len(lab.runs) == 6


def test_a_folder_that_moved_is_still_known(lab):
    lab.add({"old/out/r.csv": TABLE}, ["old"])
    shutil.rmtree(lab.folder / "old")
    write(lab.folder, {"new/out/r.csv": CORRECTED, "new/out/s.csv": TABLE.replace(",1", ",7")})
    report = lab.add(paths=["new"], replace=True)
    assert (counts(report), said(report)) == ((3, 0, 1, 1), "")


def test_a_supplied_id_is_updated_by_a_flag_and_overwritten_only_by_replace(lab):
    table = "run_id,system,tail,energy_j\nmine,a,0.2,5\n"
    lab.add({"a.csv": table})
    assert counts(lab.add(maps=("tail=p99_ms",))) == (0, 1, 0, 0)
    [problem] = lab.add({"a.csv": table.replace(",5", ",6")}).problems
    assert "taken by a different run" in problem.cause and lab.run["energy_j"] == 5
    assert counts(lab.add(replace=True)) == (0, 1, 0, 0) and lab.run["energy_j"] == 6


def test_a_report_that_was_written_over_is_a_changed_file_too(lab):
    lab.add({RESULT_NAME: MUTILATE})
    assert "--replace" in said(lab.add({RESULT_NAME: MUTILATE.replace("190.5", "195.5")}))
    assert lab.add(replace=True).removed == 1 and lab.run["p99_us"] == 195.5


def test_names_gives_tables_the_setting_that_their_columns_lack(lab):
    lab.add({"itr50.csv": "p99_us,energy_j\n80,9\n", "itr2.csv": "itr_us,energy_j\n4,8\n"})
    assert counts(lab.add(names="itr{itr_us}")) == (0, 1, 1, 0)
    assert counts(lab.add()) == (0, 0, 2, 0)
    assert [pick(run, "itr_mode itr_us") for run in lab.runs] == [("fixed", 4), ("fixed", 50)]

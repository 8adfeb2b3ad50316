"""Users' own tables, as people and spreadsheets write them."""

import gzip

import pytest

from jouletrace.loaders.formats.problems import FormatError
from jouletrace.loaders.settings import Settings
from tests.loaders.formats.samples import OWN_HEADER, OWN_TABLE, pick, summary


def with_column(name, cells):
    rows = (f"kv,tuned,1000,{n},1.2,80.5,1.234,{cell}\n" for n, cell in enumerate(cells))
    return f"{OWN_HEADER},{name}\n" + "".join(rows)


def test_the_studys_sentinels_do_not_apply(tmp_path):
    text = "system,itr_us,dvfs_ghz,energy_j,rx_bytes\nlinux,1,2.5,9,0\nlinux,adaptive,governor,9,\n"
    runs, _ = summary(tmp_path, text)
    assert [pick(run, "system itr_mode itr_us dvfs_mode dvfs_ghz rx_bytes") for run in runs] == [
        ("linux", "fixed", 1, "fixed", 2.5, 0),
        ("linux", "adaptive", None, "governor", None, None),
    ]


@pytest.mark.parametrize(
    "saved",
    [
        OWN_TABLE.replace("\n", "\r\n").encode("utf-8-sig"),
        OWN_TABLE.replace("\n", "\r"),
        OWN_TABLE.replace(",", "\t").encode("utf-16"),
        OWN_TABLE.replace(",", ";").replace(".", ",").replace("1000", "1.000"),
        OWN_TABLE.replace("1000", '"1,000"'),
        OWN_TABLE.replace(",", " , "),
        OWN_TABLE.replace(",", "   "),
        OWN_TABLE.replace("\n", ",,\n") + ",,,,,,,,\n",
        OWN_TABLE.replace("energy_j", "Energy (J)").replace("p99_us", "P99 [µs]").encode("cp1252"),
        "Sweep of Tuesday\n\n" + OWN_TABLE + "# done\n",
        "," + OWN_TABLE.replace("\nkv", "\n7,kv"),
        gzip.compress(OWN_TABLE.encode()),
    ],
    ids=range(12),
)
def test_how_a_table_is_saved_changes_no_run(tmp_path, saved):
    expected, _ = summary(tmp_path, OWN_TABLE)
    runs, problems = summary(tmp_path, saved)
    assert [run | {"source": ""} for run in runs] == [run | {"source": ""} for run in expected]
    assert not problems


def test_the_id_follows_the_measurements_and_not_the_path(tmp_path):
    first, second = summary(tmp_path / "a", OWN_TABLE, campaign="c")[0]
    moved, changed = summary(tmp_path / "b", OWN_TABLE.replace("250", "251"), campaign="c")[0]
    assert first["run_id"] == moved["run_id"]
    assert second["run_id"] != changed["run_id"]


def test_the_campaign_is_the_flag_else_the_column_else_the_folder(tmp_path):
    text = with_column("campaign", ["own", ""])
    assert [run["campaign"] for run in summary(tmp_path / "dir", text)[0]] == ["own", "dir"]
    assert {run["campaign"] for run in summary(tmp_path, text, campaign="flag")[0]} == {"flag"}


@pytest.mark.parametrize(
    ("name", "cells", "kept"),
    [
        ("temperature_c", ["41.5", "", "n/a"], [41.5, None, None]),
        ("commit", ["0012345", "abc1234", "12e3456"], ["0012345", "abc1234", "12e3456"]),
        ("cpus", ['"0,1"', '"2,3"'], ["0,1", "2,3"]),
        ("knob_qdisc", ["fq", "none", "4"], ["fq", "none", "4"]),
        ("msg", ["warm", "cold"], ["warm", "cold"]),
        ("time", ["1700000000"], [1700000000]),
        ("comment", ['"two\nlines, ""quoted"""'], ['two\nlines, "quoted"']),
    ],
)
def test_extra_columns_are_kept(tmp_path, name, cells, kept):
    runs, problems = summary(tmp_path, with_column(name, cells))
    assert [run.get(name) for run in runs] == kept
    assert {pick(run, "load energy_j time_s") for run in runs} == {(1000, 1.234, None)}
    assert not problems


def test_one_word_does_not_turn_a_metric_into_text(tmp_path):
    runs, [(line, cause)] = summary(tmp_path, with_column("fan_rpm", [10, 20, "oops", 40]))
    assert [run.get("fan_rpm") for run in runs] == [10, 20, None, 40]
    assert line == 4
    assert "'oops'" in cause
    assert "'oops'" in runs[2]["notes"]


def test_the_knob_flag_makes_a_column_part_of_the_setting(tmp_path):
    [run], problems = summary(tmp_path, with_column("Threads", [4]), knobs=("threads", "absent"))
    assert pick(run, "knob_threads threads") == (4, None)
    assert problems == [(1, "has no column 'absent' for --knob")]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("kv,tuned,1000,10,2400,80,300", "dvfs_ghz is 2400"),
        ("kv,tuned,1000,-1,1.2,80,300", "itr_us is -1"),
        ("kv,tuned,1000,10,1.2,80 kJ,300", "p99_us is '80 kJ'"),
        ("kv,tuned,1000,10,1.2,80,1e308 kWh", "too large"),
        ("kv,tuned,1000,10,1.2,,", "has no measurement"),
        ("Total,,2000,60,3.6,201,550", "sums up the other rows"),
        ("kv,tuned,1000", "has 3 fields where the header has 7"),
        ('kv,"tuned,1000,10,1.2,80,300', "quotation mark"),
    ],
)
def test_a_bad_line_costs_only_itself(tmp_path, line, cause):
    runs, [(number, said)] = summary(tmp_path, OWN_TABLE.replace("\n", f"\n{line}\n", 1))
    assert [run["energy_j"] for run in runs] == [300, 250]
    assert number == 2
    assert cause in said


def test_a_separator_that_could_be_either_is_not_guessed(tmp_path):
    runs, [(_, cause)] = summary(tmp_path, "system;energy_j\na;1,234\n")
    assert not runs
    assert "could be 1234 or 1.234" in cause


def test_one_decimal_comma_does_not_put_the_other_lines_in_doubt(tmp_path):
    cells = ["1.5", "2.5", "3.5", "4.5", "5,5", "6.125"]
    runs, _ = summary(tmp_path, "system;energy_j\n" + "".join(f"a;{cell}\n" for cell in cells))
    assert [run["energy_j"] for run in runs] == [1.5, 2.5, 3.5, 4.5, 5.5, 6.125]


def test_points_between_thousands_are_told_by_any_long_number(tmp_path):
    [run], _ = summary(tmp_path, "load;energy_j;requests\n200.000;900;4.000.000\n")
    assert pick(run, "load requests") == (200_000, 4_000_000)


def test_names_typed_in_other_ways_mean_the_same(tmp_path):
    runs, _ = summary(tmp_path, "system,Knob threads,energy_j\ncaf\u00e9,4,9\ncafe\u0301,4,8\n")
    assert {pick(run, "system knob_threads") for run in runs} == {("caf\u00e9", 4)}


def test_a_date_under_time_is_not_taken_for_ticks(tmp_path):
    runs, [(_, cause)] = summary(tmp_path, "system,itr_us,time,joules\na,2,1700000000,150.5\n")
    assert not runs
    assert "time_s" in cause


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (OWN_TABLE.replace("itr_us", "itr"), "unit of column itr is unclear"),
        (OWN_TABLE.replace("load", "energy_j"), "two columns both give energy_j"),
        (OWN_HEADER + "\n", "a header but no runs"),
        ("run_id,start_s,end_s,cpu,interrupts\nabc,0,1,0,5\n", "an exported timeline"),
    ],
)
def test_a_table_that_cannot_be_read_says_why(tmp_path, text, cause):
    with pytest.raises(FormatError, match=cause):
        summary(tmp_path, text)


def test_a_cut_off_gzip_keeps_its_whole_lines(tmp_path):
    # Stored without compression, so that the cut falls inside the last line's energy.
    packed = gzip.compress(OWN_TABLE.encode(), compresslevel=0)
    runs, [(line, cause)] = summary(tmp_path, packed[: packed.index(b"250") + 2])
    assert [run["energy_j"] for run in runs] == [300]
    assert line == 3
    assert "cut off" in cause


def test_a_gzip_that_fails_its_checksum_gives_nothing(tmp_path):
    packed = gzip.compress(OWN_TABLE.encode(), compresslevel=0)
    with pytest.raises(FormatError, match="damaged"):
        summary(tmp_path, packed.replace(b"300", b"900"))


def test_the_size_limit_names_its_setting(tmp_path):
    with pytest.raises(FormatError, match="JOULETRACE_MAX_TABLE_MB"):
        summary(
            tmp_path, OWN_TABLE + "\n" * 2**20, "runs.csv.gz", settings=Settings(max_table_mb=1)
        )

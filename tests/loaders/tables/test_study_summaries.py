"""The study's summaries: their sentinels, their traps, and the dialects of earlier campaigns."""

import pytest

from jouletrace.loaders.formats.problems import FormatError
from jouletrace.loaders.store.segments import rows_of
from tests.loaders.formats.samples import MS, pick, summary, table_file

KNOBS = "system itr_mode itr_us dvfs_mode dvfs_ghz"
MCD = "sys i itr dvfs rapl read_50th read_99th measure_QPS target_QPS time joules num_interrupts\n"
MCD_ROW = "linux_tuned 2 50 0x1500 95 80.5 150.5 99000.5 100000 20 1500.5 7000\n"
TICKS = "sys,rnd,msg,itr,dvfs,rapl,joules,time,edp\n"


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("linux_tuned 50 0xc00", ("linux_tuned", "fixed", 50, "fixed", 1.2)),
        ("linux_tuned 0 0x1D00", ("linux_tuned", "fixed", 0, "fixed", 2.9)),
        ("ebbrt_tuned 2 7424", ("ebbrt_tuned", "fixed", 2, "fixed", 2.9)),
        ("linux_default 1 0xffff", ("linux_default", "adaptive", None, "governor", None)),
        ("linux 1 65535", ("linux_default", "adaptive", None, "governor", None)),
        ("linux 1 0x1d00", ("linux_tuned", "adaptive", None, "fixed", 2.9)),
        ("LINUX 8 0xFFFF", ("linux_tuned", "fixed", 8, "governor", None)),
        ("ebbrt 6 0xd00", ("ebbrt_tuned", "fixed", 6, "fixed", 1.3)),
        ("ebbrt_tuned 666 0xd00", ("ebbrt_tuned", "fixed", 666, "fixed", 1.3)),
        ("ebbrt_poll 6 0xd00", ("ebbrt_poll", "poll", None, "fixed", 1.3)),
    ],
)
def test_knobs_and_sentinels(tmp_path, written, meant):
    [run], problems = summary(tmp_path, f"sys itr dvfs time joules\n{written} 2 50.5\n")
    assert (pick(run, KNOBS), problems) == (meant, [])


def test_memcached(tmp_path):
    [run], _ = summary(tmp_path / "spring", MCD + MCD_ROW, "mcd_combined.csv")
    assert pick(run, "campaign workload load repeat power_cap_w source") == (
        ("spring", "memcached", 100000, 2, 95, "spring/mcd_combined.csv:2")
    )
    assert pick(run, "p50_us p99_us achieved_rps time_s energy_j interrupts") == (
        (80.5, 150.5, 99000.5, 20, 1500.5, 7000)
    )
    assert pick(run, "cores energy_packages status origin") == (16, 2, "ok", "imported")


@pytest.mark.parametrize(
    ("name", "workload"),
    [("mcdsilo_combined.csv", None), ("silo/all.csv", None), ("all.csv", "memcached-silo")],
)
def test_only_a_name_or_the_flag_tells_the_database_from_the_cache(tmp_path, name, workload):
    [run], _ = summary(tmp_path, MCD + MCD_ROW, name, workload=workload)
    assert pick(run, "workload cores") == ("memcached-silo", 15)


def test_an_unnamed_variant_is_not_guessed(tmp_path):
    table, _ = table_file(tmp_path, MCD + MCD_ROW, "a/b/c/all.csv")
    assert pick(rows_of(table.runs)[0], "workload cores") == ("unspecified", None)
    assert "--workload" in table.cautions[0].cause


def test_netpipe_zeros_are_not_measurements(tmp_path):
    text = (
        "sys msg_size itr dvfs rapl time tput joules rx_bytes tx_bytes instructions cycles c1 c7\n"
        "linux_tuned 64 2 0x1d00 135 0.25 0 5.5 6400 0 9000 0 4 5\n"
    )
    [run], _ = summary(tmp_path, text)
    assert pick(run, "workload load requests rx_bytes instructions") == (
        ("netpipe", 64, 5000, 6400, 9000)
    )
    assert pick(run, "throughput_mibps tx_bytes cycles c1_entries c7_entries") == (None,) * 5


def test_netpipe_polling_has_no_system_or_cap_column(tmp_path):
    text = "type msg_size i itr dvfs time pk0j joules\nnetpipe 64 0 0 0x1d00 0.0625 1.5 1.75\n"
    [run], _ = summary(tmp_path, text)
    assert pick(run, "system itr_mode itr_us power_cap_w") == ("ebbrt_poll", "poll", None, 135)
    assert pick(run, "energy_j other_package_energy_j type") == (1.75, 1.5, None)


def test_polling_rows_count_polls(tmp_path):
    [run], _ = summary(tmp_path, MCD + MCD_ROW.replace("linux_tuned", "ebbrt_poll"), "mcd.csv")
    assert pick(run, "polls interrupts") == (7000, None)


def test_corrupt_counters_cost_only_the_counters(tmp_path):
    text = "sys i itr dvfs rapl lat50 lat99 requests time joules instructions ref_cycles\n"
    text += "".join(
        f"linux_tuned 0 4 0x1d00 135 70 90 100000 8 256.5 500 {ticks}\n"
        for ticks in (8000 * MS, 80000 * MS)
    )
    (sound, corrupt), _ = summary(tmp_path, text)
    fields = "workload p99_us energy_j status instructions ref_cycles"
    assert pick(sound, fields) == ("nodejs", 90, 256.5, "ok", 500, 8000 * MS)
    assert pick(corrupt, fields) == ("nodejs", 90, 256.5, "ok", None, None)
    assert "counters dropped" in corrupt["notes"]


@pytest.mark.parametrize(
    ("old", "new", "status"),
    [
        ("99000.5", "95100", "ok"),
        ("99000.5", "94900", "suspect"),
        ("99000.5", "105100", "suspect"),
        ("80.5 150.5 99000.5", "0 0 0", "failed"),
        (" 20 ", " 0 ", "failed"),
        ("1500.5", "-64000.5", "failed"),
    ],
)
def test_status(tmp_path, old, new, status):
    [run], _ = summary(tmp_path, MCD + MCD_ROW.replace(old, new), "mcd.csv")
    assert run["status"] == status
    assert bool(run.get("notes")) == (status != "ok")
    assert run.get("p99_us") != 0


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("linux_tuned 2 ", "linux_tuned2  ", "two spaces in a row"),
        (" 7000", " 7000 1", "13 fields where the header has 12"),
        ("0x1500", "1500", "not an MSR 0x199 value"),
        ("1500.5", "1500.5.5", "'1500.5.5', which is not a number"),
        ("1500.5", "inf", "not a number"),
    ],
)
def test_a_bad_line_costs_only_itself(tmp_path, old, new, cause):
    runs, [(line, said)] = summary(
        tmp_path, MCD + MCD_ROW + MCD_ROW.replace(old, new) + MCD_ROW, "mcd.csv"
    )
    assert [run["source"].split(":")[1] for run in runs] == ["2", "4"]
    assert line == 3
    assert cause in said


def test_a_repeat_run_into_the_system_is_refused_with_commas_too(tmp_path):
    runs, [(_, cause)] = summary(tmp_path, "sys,i,itr,dvfs,joules\nlinux_tuned2,,100,0xd00,5.5\n")
    assert not runs
    assert "run into the system's name" in cause


@pytest.mark.parametrize(
    "header",
    [
        "sys rnd msg itr dvfs rapl time joule ins cyc refcyc llcm",
        "SYS,I,MSG,ITR,DVFS,RAPL,TIME,PK1J,INS,CYC,REFCYC,LLCMISS",
        "sys i msg itr dvfs rapl Time Joule total_ins total_cyc total_refcyc total_llcm",
    ],
)
def test_renamed_columns_blank_lines_and_repeated_headers(tmp_path, header):
    row = "ebbrt 3 64 6 0x1600 135 0.5 10.5 1 2 3 4".replace(" ", "," if "," in header else " ")
    runs, problems = summary(tmp_path, f"\n{header}\n{row}\n\n{header}\n{row}\n")
    fields = "repeat load time_s energy_j instructions cycles ref_cycles llc_miss"
    assert [pick(run, fields) for run in runs] == [(3, 64, 0.5, 10.5, 1, 2, 3, 4)] * 2
    assert not problems


def test_loads_are_told_apart_where_only_the_achieved_rate_is_given(tmp_path):
    rows = (f"linux 0 50 0xd00 135 {qps} 20 900.5 99\n" for qps in (49950, 50100, 99800, 0))
    text = "sys i itr dvfs rapl QPS time joule read_99th\n" + "".join(rows)
    runs, _ = summary(tmp_path, text, "mcd.csv")
    assert [run.get("load") for run in runs] == [50000, 50000, 100000, None]


def test_a_target_rate_that_only_some_rows_end_with(tmp_path):
    text = (
        "sys i itr dvfs rapl QPS time joule read_99th QPS_reported\n"
        "linux 0 50 0xd00 135 80000 20 900.5 99 100000\n"
        "ebbrt 0 50 0xd00 135 49990 20 800.5 88\n"
        "ebbrt 0 50 0xd00 135 49990  800.5 88 50000\n"
    )
    runs, problems = summary(tmp_path, text, "mcd.csv")
    assert [pick(run, "load p99_us status") for run in runs] == [
        (100000, 99, "suspect"),
        (50000, 88, "ok"),
    ]
    assert [line for line, _ in problems] == [4]


@pytest.mark.parametrize("suffix", ["", ".0"])
def test_raw_ticks_become_joules_and_seconds(tmp_path, suffix):
    row = f"linux,0,64,1,0xFFFF,135,{5 * 2**16}{suffix},{250 * MS}{suffix},1e14\n"
    [run], _ = summary(tmp_path, TICKS + row)
    assert pick(run, "energy_j time_s edp") == (5, 0.25, None)
    [slower], _ = summary(tmp_path, TICKS + row, tsc_khz=MS / 2)
    assert pick(slower, "run_id time_s") == (run["run_id"], 0.5)


def test_raw_ticks_across_a_wrap_fail_in_joules(tmp_path):
    [run], _ = summary(tmp_path, TICKS + f"linux,0,64,2,0xd00,135,{-(2**31)},{250 * MS},0\n")
    assert pick(run, "energy_j status") == (-32768, "failed")


@pytest.mark.parametrize(
    ("joules", "time", "cause"),
    [
        (327680, 0, "could be joules or raw ticks"),
        (327680.5, 0.25, "neither as joules nor as RAPL ticks"),
        (5 * 10**9, 0.25, "neither as joules nor as RAPL ticks"),
        (5.5, 250_000, "too little for any machine"),
        (5.5, 2_500_000.5, "too long for seconds"),
    ],
)
def test_units_that_cannot_be_told_are_refused(tmp_path, joules, time, cause):
    runs, [(_, said)] = summary(tmp_path, TICKS + f"linux,0,64,2,0xd00,135,{joules},{time},0\n")
    assert not runs
    assert cause in said


def test_rows_per_core_are_not_taken_for_runs(tmp_path):
    text = "sys i core itr dvfs time joule\nlinux 0 0 2 0xd00 20 900\nlinux 0 1 2 0xd00 20 900\n"
    with pytest.raises(FormatError, match="a row per core"):
        summary(tmp_path, text)

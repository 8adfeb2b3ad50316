"""Folders of raw logs become runs."""

import gzip
from itertools import pairwise

import pytest

from tests.loaders.formats.samples import (
    MUTILATE,
    NP_OUT,
    RESULT_NAME,
    START,
    STEP_J,
    TRACE_NAME,
    WINDOW_NAME,
    WRK,
    as_kernel_log,
    as_text,
    log_rows,
    pick,
    trace_name,
)
from tests.loaders.importing.families import EBBRT, FAMILIES, FROM, NP_SERVER, PROCFS, TO, S


def assert_windowed_with_a_result(run):
    assert pick(run, "has_trace status time_s energy_j") == (True, "ok", 20, 20 * STEP_J)
    assert pick(run, "interrupts rx_bytes tx_bytes instructions") == (21, 2100, 840, 20_000)
    assert run["mean_us"] > 0


@pytest.mark.parametrize("family", FAMILIES)
def test_each_familys_files_make_one_run_also_compressed(lab, family):
    report = lab.add({f"{name}.gz": text for name, text in FAMILIES[family].items()})
    assert not report.problems
    assert pick(lab.run, "workload system") == tuple(family.split()[:2])
    assert_windowed_with_a_result(lab.run)


@pytest.mark.parametrize("family", FAMILIES)
def test_a_trace_named_alone_finds_its_window_and_result(lab, family):
    trace = next(iter(FAMILIES[family]))
    lab.add(FAMILIES[family], [trace.split("/")[0] if "sibling" in family else trace])
    assert_windowed_with_a_result(lab.run)


@pytest.mark.parametrize("line_end", ["\r\n", "\r"])
def test_other_line_ends(lab, line_end):
    files = FAMILIES["nodejs linux_tuned older"]
    assert not lab.add({name: t.replace("\n", line_end) for name, t in files.items()}).problems
    assert_windowed_with_a_result(lab.run)


def test_a_window_sent_with_its_string_terminator(lab):
    lab.add(FAMILIES["nodejs ebbrt_tuned"] | {"ebbrt_rdtsc.0_8_0xd00_135": f"{FROM} {TO}\0"})
    assert_windowed_with_a_result(lab.run)


def test_content_outranks_the_name(lab):
    files = {"x.0_1_8_0xd00_135": WRK, "y.0_1_8_0xd00_135.txt": gzip.compress(PROCFS.encode())}
    table = "system,timestamp,rx_bytes,energy_j\nmine,1700000000,5,7\n"
    report = lab.add(files | {"z.0_1_8_0xd00_135": table})
    traced, tabled = lab.runs
    assert pick(traced, "p50_us interrupts") == (90, 31)
    assert pick(tabled, "system energy_j") == ("mine", 7)
    assert not report.problems


def test_a_trace_under_any_name_is_a_run_with_an_unknown_setting(lab):
    [problem] = lab.add({"capture.txt": PROCFS}).problems
    assert "setting is unknown" in problem.cause
    assert pick(lab.run, "interrupts time_s itr_us") == (31, 30, None)


def test_a_result_without_a_trace_is_a_run(lab):
    lab.add({RESULT_NAME: MUTILATE})
    assert pick(lab.run, "p99_us time_s energy_j tx_bytes has_trace") == (
        (190.5, 20, None, None, False)
    )


def test_without_a_trace_netpipe_gives_its_own_energy_over_the_window(lab):
    lab.add({"np.server.0_64_5000_8_0xd00_135": NP_SERVER, "np.out.0_64_5000_8_0xd00_135": NP_OUT})
    assert pick(lab.run, "energy_j time_s bench_time_s") == (0.25, 20, 0.24)


def test_a_benchmark_that_got_no_reply_has_failed(lab):
    text = MUTILATE.replace("99900.5 (1998010", "-nan (0").replace("190.5", "-nan")
    report = lab.add({RESULT_NAME: text})
    assert (report.failed, *pick(lab.run, "status p99_us")) == (1, "failed", None)


def test_energy_counts_once_per_package(lab):
    def log(core):
        return as_text(
            log_rows(start=START + 50 * core, energy=lambda n: 5000 + 1024 * n * (1 + core % 2))
        )

    lab.add({trace_name(core): log(core) for core in range(16)})
    assert pick(lab.run, "cores energy_packages interrupts") == (16, 2, 16 * 21)
    assert pick(lab.run, "package0_energy_j package1_energy_j energy_j") == (
        (20 * STEP_J, 40 * STEP_J, 60 * STEP_J)
    )


def test_three_wraps_sum_exactly(lab):
    readings = [(2**32 - 7 + n * 2**23) % 2**32 for n in range(1200)]  # 128 W for 20 minutes.
    assert sum(after < before for before, after in pairwise(readings)) == 3
    lab.add({TRACE_NAME: as_text(log_rows(1200, step=S, energy=readings.__getitem__))})
    assert lab.run["energy_j"] == 1199 * 128


@pytest.mark.parametrize("glitch", [4000, 2**31 + 10**6])
def test_a_glitch_is_not_a_wrap(lab, glitch):
    rows = log_rows(energy=lambda n: glitch if n == 9 else 5000 + 1024 * n)
    lab.add({TRACE_NAME: as_text(rows)})
    assert lab.run["energy_j"] == 20 * STEP_J
    assert "1 out-of-line energy reading" in lab.run["notes"]


def test_zeros_between_samples_are_not_readings(lab):
    rows = log_rows()
    for row in rows:
        if row[0] % 5:
            row[5:13] = [0] * 8
    rows[0][5:9] = [0] * 4  # Energy, but no counters yet.
    lab.add({TRACE_NAME: as_text(rows)})
    assert pick(lab.run, "energy_j instructions interrupts") == (20 * STEP_J, 15_000, 21)


@pytest.mark.parametrize(
    ("name", "sleep", "c1_c7"),
    [
        (TRACE_NAME, lambda n: (9 * n, 0, 10**6 * n), (None, None)),
        (TRACE_NAME, lambda n: (1 + 2 * n, 0, 0, 0, 1 + 3 * n), (40, 60)),
        (TRACE_NAME, lambda n: (9 * n, 1 + 2 * n, 0, 0, 0, 1 + 3 * n), (40, 60)),
        (TRACE_NAME, lambda n: (0,) * 6, (None, None)),
        ("ebbrt_dmesg.0_1_8_0xd00_135.csv", lambda n: (0, 0, 2), (None, 40)),
        ("ebbrt.dmesg.0_64_5000_8_0xd00_135", lambda n: (0, 0, 0), (None, None)),
    ],
    ids=["residencies", "procfs", "later procfs", "all zero", "halts", "no halts"],
)
def test_sleep_states_by_dialect(lab, name, sleep, c1_c7):
    lab.add({name: as_text(log_rows(sleep=sleep))})
    assert pick(lab.run, "c1_entries c7_entries") == c1_c7


def test_a_polling_systems_rows_are_not_interrupts(lab):
    lab.add({"poll/ebbrt_dmesg.0_1_666_0xd00_135.csv": EBBRT})
    assert pick(lab.run, "system polls interrupts") == ("ebbrt_poll", 31, 0)


@pytest.mark.parametrize(
    ("column", "cell", "cause"),
    [
        (2, "1x0", "is not 14 whole numbers"),
        (2, "", "is not 14 whole numbers"),
        (2, -100, "negative"),
        (2, 10**25, "too large"),
        (13, 5, "out of order"),
        (13, 9 * START, "out of order"),
    ],
)
def test_a_bad_row_costs_only_itself(lab, column, cell, cause):
    rows = log_rows()
    rows[9][column] = cell
    [problem] = lab.add({TRACE_NAME: as_text(rows)}).problems
    assert (problem.file, problem.line) == (str(lab.folder / TRACE_NAME), 10)
    assert cause in problem.cause
    assert pick(lab.run, "interrupts energy_j lost_events status") == (
        20,
        20 * STEP_J,
        1,
        "suspect",
    )


def test_a_closing_error_line_loses_no_event(lab):
    [problem] = lab.add({"ebbrt_dmesg.0_1_8_0xd00_135.csv": EBBRT + "read: timed out\n"}).problems
    assert problem.line == 33
    assert pick(lab.run, "interrupts status") == (31, "ok")


def test_a_dump_whose_start_the_kernel_overwrote_has_lost_events(lab):
    lab.add({TRACE_NAME: as_kernel_log(log_rows()).split("\n", 2 + 8)[-1]})
    assert pick(lab.run, "interrupts lost_events status") == (13, 8, "suspect")


def test_a_log_that_stops_at_the_drivers_limit_is_suspect(lab):
    rows = [[999_979 + row[0], *row[1:]] for row in log_rows()]
    lab.add({TRACE_NAME: as_text(rows)})
    assert lab.run["status"] == "suspect"
    assert "1,000,000 rows" in lab.run["notes"]


def test_a_cut_off_gzip_keeps_the_rows_before_the_cut(lab):
    packed = gzip.compress(as_text(log_rows()).encode(), compresslevel=0)
    [problem] = lab.add({TRACE_NAME: packed[: packed.index(b"\n15 1 100") + 20]}).problems
    assert (problem.line, "cut off" in problem.cause) == (16, True)
    assert pick(lab.run, "interrupts status") == (15, "suspect")


def test_an_unknown_width_is_refused_and_the_result_kept(lab):
    trace = as_text(log_rows(sleep=lambda n: (0,) * 4))
    [problem] = lab.add({TRACE_NAME: trace, RESULT_NAME: MUTILATE}).problems
    assert "rows of 15 numbers" in problem.cause
    assert pick(lab.run, "p99_us energy_j") == (190.5, None)


@pytest.mark.parametrize("window", ["", "garbage\n", f"0 9 {TO} {FROM}\n"])
def test_an_unreadable_window_makes_the_run_suspect(lab, window):
    report = lab.add({TRACE_NAME: PROCFS, WINDOW_NAME: window})
    assert ["rdtsc" in problem.file for problem in report.problems] == [True]
    assert pick(lab.run, "interrupts status") == (31, "suspect")


def test_a_trace_outside_its_window_is_not_counted(lab):
    window = f"0 9 {9 * START} {9 * START + S}\n"
    [problem] = lab.add({TRACE_NAME: PROCFS, WINDOW_NAME: window}).problems
    assert "no row inside" in problem.cause
    assert not lab.runs

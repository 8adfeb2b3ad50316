"""Reports and meters' files become runs, with settings from anyone's file names."""

import json

import pytest

from jouletrace.loaders.formats.logs.patterns import name_pattern
from jouletrace.loaders.formats.readers import parse_report
from jouletrace.models.errors import UserError
from jouletrace.models.runs import digest
from tests.loaders.formats.samples import MUTILATE, WRK, as_text, log_rows, pick
from tests.loaders.formats.test_reports import REPORTS

NAMES = "qps{load}_iter{repeat}"


def report(p99_us):
    return MUTILATE.replace("190.5", f"{p99_us}.0")


def perf(energy_j, time_s=20):
    """`perf stat -a -x,` on two packages of 16 CPUs each."""
    return (
        "# started on Mon Jan  1 00:00:00 2024\n\n"
        f"900000000000,,instructions,{32 * time_s}000000000,100.00,0.60,insn per cycle\n"
        f"{energy_j}.00,Joules,power/energy-pkg/,{2 * time_s}000000000,100.00,3.125,/sec\n"
        f"{32 * time_s}000.00,msec,cpu-clock,{32 * time_s}000000000,100.00,32.000,CPUs utilized\n"
    )


def table(lab, names):
    return sorted(pick(run, names) for run in lab.runs)


def test_import_and_sweep_give_the_same_run_for_the_same_report(lab):
    texts = [text for kind, text, _ in REPORTS if kind != "json"]
    texts += [WRK + "  Non-2xx or 3xx responses: 5\n", MUTILATE + perf(2000, 30)]
    lab.add({f"t{number}": text for number, text in enumerate(texts)}, names="t{repeat}")
    last = {
        run["repeat"]: run
        for run in sorted(lab.runs, key=lambda run: -run["mean_us"] if run["mean_us"] else 0)
    }
    for number, text in enumerate(texts):
        swept = parse_report(text, "", "auto")
        assert {name: last[number][name] for name in swept} == swept


@pytest.mark.parametrize(
    ("report_name", "meter_name"),
    [
        ("mcd_qps2000_iter0.out", "PerfStat.mcd_qps2000_iter0"),
        ("mutilate.txt", "perf-stat.csv.gz"),
        ("run3_latency.log", "run3_energy.log"),
    ],
)
def test_a_meter_joins_the_report_with_its_name(lab, report_name, meter_name):
    [problem] = lab.add({report_name: report(220), meter_name: perf(2000)}).problems
    assert "--names" in problem.cause
    assert pick(lab.run, "p99_us energy_j instructions time_s cores tsc_khz notes") == (
        (220, 2000, 9e11, 20, 32, None, None)
    )
    assert lab.add().already_present == 1


@pytest.mark.parametrize(
    ("time_s", "status", "words"),
    [(45, "ok", "ran for 45 s, longer than the load's 20 s"), (10, "suspect", "missed part")],
)
def test_a_meter_that_ran_for_another_time_than_the_load_says_so(lab, time_s, status, words):
    cautions = lab.add({"a.out": MUTILATE, "a.perf": perf(900, time_s)}).cautions
    assert ["ran longer than the load" in each.cause for each in cautions] == [True] * (time_s > 20)
    assert pick(lab.run, "time_s bench_time_s energy_j status") == (time_s, 20, 900, status)
    assert words in lab.run["notes"]


@pytest.mark.parametrize(("summed_s", "time_s"), [(41, 20.5), (60, None)])
def test_energy_alone_has_a_time_only_if_it_fits_the_loads(lab, summed_s, time_s):
    meter = f"2000.00,Joules,power/energy-pkg/,{summed_s}000000000,100.00,,\n"
    lab.add({"a.out": MUTILATE, "a.perf": meter})
    assert pick(lab.run, "energy_j time_s") == (2000, time_s)
    assert (lab.run["notes"] is None) == bool(time_s)


def test_an_idle_measurement_among_loaded_ones_is_no_repeat_of_them(lab):
    files = {"a.out": MUTILATE, "PerfStat.a": perf(2000), "PerfStat.idle": perf(400)}
    assert "no report has its name" in lab.add(files).problems[0].cause
    assert lab.run["energy_j"] == 2000
    assert lab.add(paths=["PerfStat.idle"]).added == 1


def test_appended_reports_are_runs_and_pair_with_appended_meters(lab):
    lab.add({"a.out": report(1) + report(2) + report(3), "a.perf": perf(10) + perf(20) + perf(30)})
    assert table(lab, "p99_us energy_j") == [(1, 10), (2, 20), (3, 30)]
    assert lab.add().already_present == 3


def test_one_measurement_is_not_shared_among_several_reports(lab):
    causes = lab.add({"a.out": report(1) + report(2), "a.perf": perf(10)}).problems
    assert any("perf stat is left out" in problem.cause for problem in causes)
    assert table(lab, "p99_us energy_j") == [(1, None), (2, None)]


def test_a_broken_report_costs_only_itself(lab):
    text = report(1) + MUTILATE.split("Total")[0] + report(3)
    [problem] = lab.add({"qps99k_iter0": text}, names=NAMES).problems
    assert problem.line == 10
    assert table(lab, "p99_us") == [(1,), (3,)]


def test_each_size_of_netpipes_file_is_a_run(lab):
    lab.add({"np.out": "       1 0.424830   0.00001796\n    1024 401.250000   0.00001947\n"})
    assert table(lab, "load mean_us throughput_mibps") == [
        (1, 17.96, 0.42483),
        (1024, 19.47, 401.25),
    ]


@pytest.mark.parametrize(
    ("names", "name", "expected"),
    [
        (NAMES, "mcd_qps100000_iter3.out", {"load": 100_000, "repeat": 3}),
        (NAMES, "QPS0.1M_ITER3", {"load": 100_000, "repeat": 3}),
        ("{load}rps", "v2_100krps.txt", {"load": 100_000}),
        ("{system}_qps*", "wrk_linux_tuned_qps5.txt", {"system": "linux_tuned"}),
        ("os-{system}", "os-linux_5.10_wrk.txt", {"system": "linux_5.10"}),
        ("k{kernel}_t{threads}", "k5.10_t4_a.txt", {"knob_kernel": "5.10", "knob_threads": 4}),
        ("itr{itr}_{dvfs}", "itr50_2.4.txt", {"itr_us": 50, "dvfs_ghz": 2.4, "itr_mode": "fixed"}),
        ("i{itr_us}_{dvfs}", "iadaptive_0x1d00", {"itr_mode": "adaptive", "dvfs_ghz": 2.9}),
        ("{dvfs_mhz}MHz_{load_krps}", "2400MHz_100", {"dvfs_ghz": 2.4, "load": 100_000}),
        ("itr{itr_us}/run{repeat}/*", "itr8/run2/out", {"itr_us": 8, "campaign": "sweep"}),
    ],
)
def test_a_pattern_reads_the_setting_from_a_name(lab, names, name, expected):
    assert not lab.add({name: MUTILATE}, names=names).problems
    assert {field: lab.run[field] for field in expected} == expected


@pytest.mark.parametrize(
    ("names", "cause"),
    [
        ("qps", "needs fields"),
        ("qps{load", "needs fields"),
        ("{load}{repeat}", "nothing between"),
        ("{itr}_{itr_us}", "itr_us twice"),
        ("{energy_j}", "cannot take {energy_j}"),
    ],
)
def test_a_bad_pattern_is_refused(names, cause):
    with pytest.raises(UserError, match=cause):
        name_pattern(names)


def test_names_that_do_not_fit_are_reported_and_left_out(lab):
    files = {"f2400_a": report(1), "other": report(2)}
    causes = [problem.cause for problem in lab.add(files, names="f{dvfs_ghz}").problems]
    assert ["not in GHz" in causes[0], "does not fit" in causes[1], lab.runs] == [True, True, []]


def test_files_whose_fields_agree_form_one_run_and_two_systems_stay_two(lab):
    files = {
        "a_qps99k_iter0.out": report(1),
        "PerfStat.a_qps99k_iter0": perf(10),
        "b_qps99k_iter0.out": report(2),
        "PerfStat.b_qps99k_iter0": perf(20),
        "x_qps99k_iter1.out": report(3),
        "y_qps99k_iter1": perf(30),
    }
    [caution] = lab.add(files, names=NAMES).cautions
    assert "does not tell it from a_qps99k_iter0.out" in caution.cause
    assert table(lab, "p99_us energy_j repeat") == [(1, 10, 0), (2, 20, 0), (3, 30, 1)]


def test_a_folder_of_reports_joins_a_folder_of_meters_but_not_one_of_reports(lab, other_lab):
    lab.add({"client/qps99k_iter0": report(1), "server/qps99k_iter0": perf(10)}, names=NAMES)
    assert pick(lab.run, "campaign p99_us energy_j") == ("sweep", 1, 10)
    files = {"a/qps99k_iter0": report(1), "b/qps99k_iter0": report(2), "b/qps99k_iter0.p": perf(20)}
    other_lab.add(files, names=NAMES)
    assert table(other_lab, "campaign energy_j") == [("a", None), ("b", 20)]


def test_a_pattern_joins_the_cores_of_a_trace_and_its_report(lab):
    files = {f"r0_cpu{core}.log": as_text(log_rows()) for core in (0, 1)} | {"r0_cpu0.out": WRK}
    assert not lab.add(files, names="r{repeat}_cpu{core}").problems
    assert pick(lab.run, "cores p50_us") == (2, 90)


def test_reading_names_better_updates_the_runs_and_never_doubles_them(lab):
    lab.add({"x_qps99k_iter0": report(1), "y_qps99k_iter0": perf(10)})
    [report_id] = (run["run_id"] for run in lab.runs if run["p99_us"])
    assert len(lab.runs) == 2
    lab.add(names="qps{load}")
    assert lab.add(names=NAMES, workload="kv").replaced == 1
    assert lab.add().added == 0
    assert pick(lab.run, "run_id workload load repeat energy_j") == (report_id, "kv", 99_000, 0, 10)


def test_a_report_that_the_first_release_misread_is_corrected(lab):
    lab.add({"a.txt": WRK + "  Non-2xx or 3xx responses: 300000\n"})
    run_id, key = lab.run["run_id"], json.loads(lab.run["log_identity"])["key"]
    identity = {"key": key, "parts": {"result": "misread"}, "stamp": digest({})}
    lab.overwrite(p99_us=420.0, status="ok", log_identity=json.dumps(identity))
    # Another file with the same rate and requests is another run.
    done = lab.add({"b.txt": WRK})
    assert (done.added, done.replaced) == (1, 1)
    assert pick(lab.runs[0], "run_id p99_us status") == (run_id, 1_250_000, "failed")


def test_a_stray_json_file_is_no_run(lab):
    assert lab.add({"package.json": '{"version": 3}'}).problems
    assert not lab.runs

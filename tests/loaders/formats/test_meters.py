"""What perf stat and turbostat print. Layouts follow recordings of perf 6.1 and turbostat 2024."""

import json
import shutil
import subprocess

import pytest

from jouletrace.loaders.formats.problems import FormatError
from jouletrace.loaders.formats.readers import parse_report, read_outputs
from tests.loaders.formats.samples import WRK
from tests.needs import need

PLAIN = """\
 Performance counter stats for 'system wide':

        320,000.00 msec cpu-clock                        #   16.000 CPUs utilized
          1,234.50 Joules power/energy-pkg/              #    3.858 /sec
            200.25 Joules power/energy-ram/
   900,000,000,000      instructions                     #    0.60  insn per cycle
                                                  #    0.11  stalled cycles per insn
   <not supported>      cycles

      20.000000000 seconds time elapsed
"""
SEPARATED = """\
320000.00,msec,cpu-clock,320000000000,100.00,16.000,CPUs utilized
1234.50,Joules,power/energy-pkg/,40000000000,100.00,3.858,/sec
200.25,Joules,power/energy-ram/,40000000000,100.00,,
900000000000,,instructions,320000000000,100.00,0.60,insn per cycle
,,,,,0.11,stalled cycles per insn
<not supported>,,cycles,0,100.00,,
"""
BY_SOCKET = """\
S0,1,1000.00,Joules,power/energy-pkg/,20000000000,100.00,,
S0,1,200.25,Joules,power/energy-ram/,20000000000,100.00,,
S0,8,400000000000,,instructions,160000000000,100.00,,
S1,1,234.50,Joules,power/energy-pkg/,20000000000,100.00,,
S1,8,500000000000,,instructions,160000000000,100.00,,
"""
INTERVALS = "#           time             counts unit events\n" + "".join(
    f"""\
    {stamp}.000000000             617.25 Joules power/energy-pkg/
    {stamp}.000000000             {ram} Joules power/energy-ram/
    {stamp}.000000000    450,000,000,000      instructions
"""
    for stamp, ram in ((10, "100.00"), (20, "100.25"))
)
HYBRID = PLAIN.replace(
    "900,000,000,000      instructions",
    "600,000,000,000      cpu_atom/instructions/\n 300,000,000,000      cpu_core/instructions/",
)
AS_JSON = "".join(
    json.dumps(
        {"counter-value": value, "unit": unit, "event": event, "event-runtime": int(runtime)}
        | {"pcnt-running": 100.0, "metric-value": float(metric or 0), "metric-unit": metric_unit}
    )
    + "\n"
    for value, unit, event, runtime, _, metric, metric_unit in (
        line.split(",") for line in SEPARATED.splitlines() if line[0] != ","
    )
)
PERF = {
    "plain": PLAIN,
    "German": PLAIN.translate(str.maketrans(",.", ".,")),
    "French": PLAIN.translate(str.maketrans(",.", "\u202f,")),
    "hybrid": HYBRID,
    "older": PLAIN.replace("energy-ram/", "energy-ram/   [100.00%]"),
    "-x,": SEPARATED,
    "-x;": SEPARATED.replace(",", ";").replace(".", ","),
    "-x tab": SEPARATED.replace(",", "\t"),
    "-x, with decimal commas": SEPARATED.replace(".", ","),
    "an empty column": SEPARATED.replace("\n", ",\n"),
    "-r": SEPARATED.replace("pkg/,", "pkg/,0.42%,"),
    "an event in two groups": SEPARATED + SEPARATED.splitlines()[3],
    "--per-socket": BY_SOCKET,
    "-I": INTERVALS,
    "-I --summary": INTERVALS + "\n" + PLAIN,
    "-j": AS_JSON,
}


def results(text):
    [output] = read_outputs(text)
    assert not output.skipped
    return output.results


@pytest.mark.parametrize("form", PERF)
def test_every_form_of_perf_stat_gives_the_same_run(form):
    found = results(PERF[form])
    assert found.pop("cores", 16) == 16
    assert found == {
        "energy_j": 1234.5,
        "dram_energy_j": 200.25,
        "instructions": 9e11,
        "time_s": 20,
    }


@pytest.mark.parametrize("form", ["plain", "-x,", "-I", "-j"])
def test_appended_measurements_are_not_summed(form):
    assert [output.results for output in read_outputs(PERF[form] * 2)] == [results(PERF[form])] * 2


@pytest.mark.parametrize(
    ("text", "note"),
    [
        (PLAIN.replace("per cycle", "per cycle  (57.14%)"), "ran 57% of the time"),
        (PLAIN.replace("instructions  ", "instructions:u"), "only user mode"),
        (SEPARATED.replace("1234.50", "0.00"), "energy-pkg stayed at 0"),
        (INTERVALS + "    30.000000000  9.00 Joules power/energy-pkg/\n", "interval is cut off"),
    ],
)
def test_what_limits_a_count_is_noted(text, note):
    found = results(text)
    assert note in found["notes"]
    assert (found["instructions"], found.get("energy_j")) in ((9e11, 1234.5), (9e11, None))


def test_output_that_is_cut_off_is_named():
    with pytest.raises(FormatError, match="ends before its elapsed time"):
        read_outputs(PLAIN.split("200.25")[0])
    [output] = read_outputs(SEPARATED.split("000000,100.00,0.60")[0])
    assert [error.line for error in output.skipped] == [4]


@pytest.mark.parametrize("form", ["plain", "-x,", "-j"])
def test_a_workload_that_runs_under_perf_gives_both_results(form):
    found = parse_report(WRK, PERF[form], "auto")
    assert (found["p50_us"], found["energy_j"], found["status"]) == (90, 1234.5, "suspect")
    assert parse_report("done", PERF[form], "perf")["energy_j"] == 1234.5


@pytest.mark.parametrize("flags", ["", "-x,", "-j", "-I 20", "-I 20 -x;", "-I 20 -j", "-r 2 -x,"])
def test_the_real_perf(flags):
    need(shutil.which("perf"), "perf: apt install linux-perf")
    events = "-e", "task-clock,page-faults,duration_time"
    command = ["perf", "stat", *events, *flags.split(), "--", "sleep", "0.05"]
    done = subprocess.run(command, capture_output=True, text=True)
    need(not done.returncode, f"the right to count a child's events: {done.stderr}")
    found = results(done.stderr)
    assert 0.05 <= found["time_s"] < 60
    assert 10 < found["perf_page_faults"] < 10_000


BY_CPU = (
    "Time_Of_Day_Seconds\tPackage\tCPU\tBusy%\tBzy_MHz\tPkgWatt\tRAMWatt\n"
    "{0}.002\t-\t-\t{1}\t{2}\t{3}.00\t10.00\n"
    "{0}.001\t0\t0\t1.00\t900\t20.00\t5.00\n"
    "{0}.002\t0\t1\t1.00\t900\n"
)
TWO_INTERVALS = BY_CPU.format(1700000005, 10, 1000, 100) + BY_CPU.format(1700000010, 30, 3000, 140)


@pytest.mark.parametrize(
    "text",
    [
        TWO_INTERVALS,
        TWO_INTERVALS.expandtabs(),
        "10.000000 sec\nCPU\tPkgWatt\tRAMWatt\n-\t120.00\t10.00\n0\t60.00\t5.00\n",
        "10.000000 sec\nPkg_J\tRAM_J\n1200.00\t100.00\n700.00\t50.00\n500.00\t50.00\n",
        "Measurement interval: 5.000 seconds\nPkgWatt\tRAMWatt\n100.00\t10.00\n140.00\t10.00\n",
        "Measurement interval: 5.000 seconds\n"
        + "".join(
            f"PkgWatt\tRAMWatt\n{w}.00\t10.00\n{w - 40}.00\t5.00\n40.00\t5.00\n" for w in (100, 140)
        ),
        "Time_Of_Day_Seconds\tPkg_J\tRAM_J\n1700000005\t500.00\t50.00\n1700000010\t700.00\t50.00\n",
    ],
    ids=["by CPU", "spaces", "command", "--Joules", "--Summary", "--show", "timed summary"],
)
def test_every_form_of_turbostat_counts_each_package_once(text):
    found = results(text)
    assert (found["energy_j"], found["dram_energy_j"], found["time_s"]) == (1200, 100, 10)


def test_turbostat_gives_its_start_and_the_frequency_while_busy():
    found = results(TWO_INTERVALS)
    assert (found["started_unix_s"], found["achieved_ghz"]) == (pytest.approx(1700000000.002), 2.5)


def test_turbostat_without_times_gives_only_watts():
    found = results("Busy%\tPkgWatt\n1.00\t100.00\n2.00\t140.00\n3.00\t120.00\n")
    assert (found["power_w"], "energy_j" in found, "time_s" in found) == (120, False, False)


def test_a_cut_off_row_of_turbostat_is_left_out():
    [output] = read_outputs(TWO_INTERVALS + "1700000015.002\t-\t-\t10\t1000\t140.00\t1")
    assert (output.results["energy_j"], [error.line for error in output.skipped]) == (1200, [9])


@pytest.mark.parametrize(
    "text",
    [
        "system\tload\tPkgWatt\tBzy_MHz\nlinux\t100\t50.00\t2000\n",
        "n,system,workload,cycles,time_s\n1,linux,kv,200000,12.50\n",
    ],
)
def test_a_users_table_is_no_meters_output(text):
    assert read_outputs(text) == []

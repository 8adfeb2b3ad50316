"""Units and spellings in headings, in a row of units and in cells; and --map for the rest."""

import pytest

from jouletrace.loaders.formats.options import ImportOptions
from jouletrace.loaders.formats.problems import FormatError
from jouletrace.loaders.formats.tables.headings import candidate
from jouletrace.loaders.formats.tables.runs import is_table
from jouletrace.loaders.store.segments import rows_of
from jouletrace.models.metrics import CATALOGUE
from tests.loaders.formats.samples import pick, summary, table_file


def with_columns(headings, *rows):
    return f"system,requests,{headings}\n" + "".join(f"a,9,{row}\n" for row in rows)


def one_run(tmp_path, headings, cells, **options):
    table, problems = table_file(tmp_path, with_columns(headings, cells), **options)
    assert not problems
    return rows_of(table.runs)[0], " ".join(caution.cause for caution in table.cautions)


@pytest.mark.parametrize(
    ("heading", "cell", "field", "value"),
    [
        ("p99 latency [ms]", "0.212", "p99_us", 212),
        ("latency_p99_ns", "212000", "p99_us", 212),
        ("p99LatencyMs", "2", "p99_us", 2000),
        ("99th percentile (s)", "1.27", "p99_us", 1.27e6),
        ("lat99 (ms)", "2", "p99_us", 2000),
        ("P99.9 (ms)", "2", "p99.9_us", 2000),
        ("p999_ms", "2", "p99.9_us", 2000),
        ("p999_us", "2", "p999_us", 2),
        ("median latency in usec", "80", "p50_us", 80),
        ("avg_lat_ms", "0.1", "mean_us", 100),
        ("Energy (kJ)", "1.31", "energy_j", 1310),
        ("energy_Wh", "0.5", "energy_j", 1800),
        ("kWh", "0.001", "energy_j", 3600),
        ("energy_uj", "1310000000", "energy_j", 1310),
        ("Energy (mJ)", "2000", "energy_j", 2),
        ("Energy (MJ)", "2", "energy_j", 2e6),
        ("avg_power_mw", "65500", "power_w", 65.5),
        ("PkgWatt", "65.5", "power_w", 65.5),
        ("Wall power (kW)", "0.15", "wall_power_w", 150),
        ("dram_energy_kj", "0.2", "dram_energy_j", 200),
        ("Duration (min)", "2", "time_s", 120),
        ("cpu_freq_khz", "2300000", "dvfs_ghz", 2.3),
        ("frequency", "2300000", "dvfs_ghz", 2.3),
        ("freq", "2300", "dvfs_ghz", 2.3),
        ("freq", "powersave", "dvfs_mode", "governor"),
        ("rx-usecs", "50", "itr_us", 50),
        ("ITR (ms)", "0.05", "itr_us", 50),
        ("Power limit (W)", "95", "power_cap_w", 95),
        ("Offered load (kQPS)", "200", "load", 2e5),
        ("Throughput (ops/s)", "1000", "achieved_rps", 1000),
        ("Throughput (Gbit/s)", "1.048576", "throughput_mibps", 1000),
        ("Iteration", "3", "repeat", 3),
        ("p99_us", "1.27 s", "p99_us", 1.27e6),
        ("p99", "212µs", "p99_us", 212),
        ("dvfs", "2400 MHz", "dvfs_ghz", 2.4),
        ("load", "200k", "load", 2e5),
        ("wall", "0.15 kW", "wall_w", 150),
    ],
)
def test_spellings_and_units(tmp_path, heading, cell, field, value):
    run, cautions = one_run(tmp_path, heading, cell)
    assert (run.get(field), cautions) == (value, "")


@pytest.mark.parametrize(
    ("heading", "cell"),
    [
        *(("avg_mhz", "1200"), ("freq_avg", "1200"), ("energy_min", "5"), ("energy_std", "5")),
        *(("latency_ms", "5"), ("joules_per_s", "5"), ("power_j", "5"), ("gc_p99_ms", "5")),
        *(("duration", "00:30"), ("power", "on"), ("rx", "5"), ("ram_watts_avg", "5")),
    ],
)
def test_what_only_resembles_a_field_stays_the_users_own(tmp_path, heading, cell):
    run, _ = one_run(tmp_path, heading, cell)
    assert run[heading] in (cell, 5, 1200) and CATALOGUE.keys() & run.keys() == {"requests"}


@pytest.mark.parametrize("entry", CATALOGUE.values(), ids=CATALOGUE)
def test_every_axis_label_names_its_metric(entry):
    assert candidate(entry.title)[0] == entry.name


def test_a_unit_that_nothing_states_is_never_taken_in_silence(tmp_path):
    run, cautions = one_run(tmp_path, "p99,energy", "9,1310")
    assert pick(run, "p99_us p99 energy_j") == (None, 9, 1310)
    assert "'p99' states no unit, so it is not read" in cautions
    assert "'energy' states no unit, and is taken as J" in cautions
    run, cautions = one_run(tmp_path, "lat99", "9")
    assert (
        run["p99_us"] == 9
        and "taken as µs; otherwise give one, as in --map 'lat99=p99_ms'" in cautions
    )
    _, [(line, cause)] = summary(tmp_path, with_columns("p99", "2 ms", "3 ms", "400"))
    assert line == 4 and "without the unit" in cause


def test_the_fields_own_name_beats_a_spelling_and_two_spellings_beat_neither(tmp_path):
    run, cautions = one_run(tmp_path, "dvfs_ghz,freq_mhz", "2.3,2287")
    assert (pick(run, "dvfs_ghz freq_mhz"), cautions) == ((2.3, 2287), "")
    run, cautions = one_run(tmp_path, "p99_ms,p99_s", "1,2")
    assert "p99_us" not in run and "choose with --map" in cautions


def test_package_energy_keeps_its_name_for_sums(tmp_path):
    run, _ = one_run(tmp_path, "pkg_energy_j,dram_energy_j", "900,100")
    assert pick(run, "energy_j pkg_energy_j dram_energy_j") == (900, 900, 100)


@pytest.mark.parametrize("units", [",,ms,MHz", "-,,(ms),[MHz]", "#,,ms,MHz"])
def test_a_row_of_units(tmp_path, units):
    [run], problems = summary(tmp_path, f"system,requests,p99,dvfs\n{units}\na,9,2,1800\n")
    assert (pick(run, "p99_us dvfs_ghz"), problems) == ((2000, 1.8), [])


@pytest.mark.parametrize(
    ("units", "cause"), [(",,ms,J", "has ms in the row of units"), (",,us,ticks", "not a known")]
)
def test_a_row_of_units_that_cannot_be_followed_is_refused(tmp_path, units, cause):
    with pytest.raises(FormatError, match=cause):
        summary(tmp_path, f"system,requests,p99_us,joules\n{units}\na,9,2,1800\n")


@pytest.mark.parametrize(
    ("heading", "target", "field", "value", "caution"),
    [
        ("lat99", "p99_ms", "p99_us", 2000, ""),
        ("Tail (ms)", "p99_us", "p99_us", 2000, ""),
        ("energy_j", "energy_kj", "energy_j", 2000, "read in kJ as --map says"),
        ("pdu", "wall_power_kw", "wall_power_w", 2000, ""),
        ("nthr", "knob_threads", "knob_threads", 2, ""),
        ("config", "workload", "workload", "2", ""),
        ("energy_j", "", "energy_j", None, ""),
    ],
)
def test_map(tmp_path, heading, target, field, value, caution):
    run, said = one_run(tmp_path, heading, "2", maps=(f"{heading.upper()}={target}",))
    assert run.get(field) == value and (caution in said if caution else not said)


def test_a_mapped_column_takes_the_field_from_one_that_has_its_name(tmp_path):
    run, _ = one_run(tmp_path, "energy_j,wall", "900,1500", maps=("wall=energy_j",))
    assert pick(run, "energy_j own_energy_j") == (1500, 900)


def test_map_makes_a_table_of_unknown_headings_and_names_a_column_that_is_absent(tmp_path):
    text, maps = "aufbau,verbrauch\na,2\n", ("aufbau=system", "verbrauch=energy_wh", "x=p99_us")
    assert not is_table(text, ImportOptions()) and is_table(text, ImportOptions(maps=maps))
    [run], problems = summary(tmp_path, text, maps=maps)
    assert (run["energy_j"], problems) == (7200, [(1, "has no column 'x' for --map")])


@pytest.mark.parametrize(
    "line",
    [
        "We raised the load and then measured the energy of each run.",
        "       0.010000000 seconds sys",
        "Core\tCPU\tAvg_MHz\tBusy%\tBzy_MHz\tPkgWatt\tRAMWatt",
        "timestamp,watts",
    ],
)
def test_prose_and_meters_logs_are_not_tables(line):
    assert not is_table(line + "\n", ImportOptions())


def test_a_column_that_may_be_the_achieved_load_is_pointed_out(tmp_path):
    table, _ = table_file(tmp_path, "load,itr_us,watts,done\n1000,2,50,999\n1000,9,30,400\n")
    assert "--map 'done=achieved_rps'" in table.cautions[0].cause


@pytest.mark.parametrize(
    ("heading", "cells", "kept"),
    [
        ("kernel", ["5.10", "6.0"], ["5.10", "6.0"]),
        ("knob_libfoo", ["1.10", "1.9"], ["1.10", "1.9"]),
        ("libfoo", ["1.10", "1.1"], ["1.10", "1.1"]),
        ("knob_mask", ["0011", "11"], ["0011", "11"]),
        ("knob_uncore_ghz", ["1.20", "2.0"], [1.2, 2]),
        ("knob_threads", ["4.0", "8"], [4, 8]),
        ("temp", ["41.50", "42.25"], [41.5, 42.25]),
    ],
)
def test_text_stays_as_written_and_numbers_stay_numbers(tmp_path, heading, cells, kept):
    runs, _ = summary(tmp_path, with_columns(heading, *cells))
    assert [run[heading] for run in runs] == kept


@pytest.mark.parametrize(
    ("headings", "cells", "is_suspect"),
    [
        ("energy_j,time_s", "1310,20", False),
        ("energy_j,time_s", "1310000,20", True),
        ("energy_j,time_s", "0.1,20", True),
        ("p99_us", "0.212", True),
        ("time_s", "1700000000", True),
        ("wall_power_w", "150000", True),
        ("dram_power_w", "0", False),
        ("p50_us,p99_us", "900,90", True),
    ],
)
def test_a_value_that_no_server_could_give_is_suspect(tmp_path, headings, cells, is_suspect):
    run, _ = one_run(tmp_path, headings, cells)
    assert (run["status"] == "suspect") == is_suspect == ("check the" in run.get("notes", ""))

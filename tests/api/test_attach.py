"""An outside meter's watts become the energy of the runs of that time."""

import json
from datetime import UTC, datetime, timedelta, timezone

import numpy as np
import pandas as pd
import pytest

import jouletrace
from jouletrace.loaders.formats.power_logs.reading import read_power_log
from jouletrace.loaders.formats.power_logs.times import Clock, zone_named
from jouletrace.loaders.formats.problems import FormatError
from jouletrace.loaders.settings import DEFAULTS
from jouletrace.models.outside_meters import Meter, PowerLog

# 2024-03-05 12:00:00 UTC, a date whose day could be a month.
T0 = 1_709_640_000
STEPS = range(0, 25, 5)


def lines(head, row, hours=0):
    """Five readings 5 s apart that rise from 100 W to 120 W, as a clock in some zone shows them."""
    zone = timezone(timedelta(hours=hours))
    rows = (
        row.format(unix=T0 + s, at=datetime.fromtimestamp(T0 + s, zone), w=100 + s, rest=60 + s)
        for s in STEPS
    )
    return "\n".join([*filter(None, [head]), *rows, ""])


def matrix(*labels):
    values = [[T0 + s, str((100 + s) / len(labels))] for s in STEPS]
    return [{"metric": {"__name__": "pdu_watts", **own}, "values": values} for own in labels]


def prometheus(result):
    return json.dumps({"status": "success", "data": {"resultType": "matrix", "result": result}})


BERLIN = {"zone": "Europe/Berlin"}
DCMI = (
    "\n    Instantaneous power reading:      {w} Watts\n"
    "    Minimum during sampling period:      6 Watts\n"
    "    IPMI timestamp:      {at:%a %b %e %H:%M:%S %Y}\n"
)
LOGS = {
    "Unix": (lines("timestamp,watts", "{unix},{w}"), {}),
    "milliseconds": (lines("time_ms,Power (mW),Volts", "{unix}000,{w}000,230"), {}),
    "exponent": (lines("timestamp,watts", "{unix:.12e},{w}"), {}),
    "analyser": (lines("T,P,I,V,S", "{unix}.0, {w}.0,  1.4, 229.8, 333.7"), {}),
    "offset": (lines("time,power_w", "{at:%Y-%m-%dT%H:%M:%S%z},{w}", -8), {}),
    "Z": (lines("time,power_w", "{at:%Y-%m-%dT%H:%M:%S}.000Z,{w}"), {}),
    "UTC in the heading": (lines("Time (UTC),Load (W)", "{at:%Y-%m-%d %H:%M:%S},{w}"), {}),
    "Grafana": (lines('"Time","Value"', "{at:%Y-%m-%d %H:%M:%S},{w} W", 1), BERLIN),
    "PDU": (
        lines(
            "PDU data log, power by time\n\nDate;Time;Active power;Power factor\n;;kW;",
            "{at:%d.%m.%Y};{at:%H:%M:%S};0,{w};0,98",
            1,
        ),
        BERLIN | {"time_format": "%d.%m.%Y %H:%M:%S"},
    ),
    "twelve hours": (lines("time\twatts", "{at:%b %d %Y %I:%M:%S %p}\t{w}", 2), {"zone": "+02:00"}),
    "newest first": ("time,watts\n" + "".join(f"{T0 + s},{100 + s}\n" for s in STEPS[::-1]), {}),
    "two columns": (lines("time,A (W),B (W)", "{unix},40,{rest}"), {"columns": ["a (w)", "B (W)"]}),
    "a row an outlet": (
        lines("time,outlet,watts", "{unix},a1,40\n{unix},a2,{rest}\n{unix},a3,999"),
        {"columns": ["a1+a2"]},
    ),
    "sdr": (
        lines(
            "",
            "Timestamp | {unix}.0\nFan 1 | 4998 RPM | ok\nPS1 Power In | 40 Watts | ok\n"
            "PS2 Power In | {rest} Watts | ok\n",
        ),
        {},
    ),
    "sdr elist": (
        lines("", "{at:%a %b %e %H:%M:%S} UTC 2024\nPwr Consumption | 77h | ok | 7.1 | {w} Watts"),
        {},
    ),
    "sensor": (lines("", "{unix}\nPwr Consumption  | {w}.000    | Watts      | ok    | na"), {}),
    "dcmi": (lines("", DCMI, 1), BERLIN),
    "dcmi after our own clock": (lines("", "{unix}" + DCMI, 7), {}),
    "Prometheus": (prometheus(matrix({})), {}),
    "two series": (
        prometheus(matrix({"outlet": "1"}, {"outlet": "2"})),
        {"columns": ['outlet="1"', 'outlet="2"']},
    ),
    "promtool": (lines("pdu_watts =>", "{w} @[{unix}]"), {}),
    "promtool -o json": (json.dumps(matrix({})), {}),
}


def read(folder, text, columns=(), zone=None, time_format=None):
    warned, clock = [], Clock(zone and zone_named(zone), time_format)
    (folder / "log").write_text(text)
    log, _ = read_power_log(folder / "log", columns, clock, DEFAULTS, lambda *w: warned.append(w))
    return log, warned


@pytest.mark.parametrize("kind", LOGS)
def test_every_kind_of_log_gives_the_same_watts_at_the_same_times(tmp_path, kind):
    text, options = LOGS[kind]
    log, warned = read(tmp_path, text, **options)
    assert (log.t_unix_s - T0).tolist() == list(STEPS)
    assert log.watts.tolist() == pytest.approx([100 + s for s in STEPS])
    assert [cause for _, cause in warned if "states no unit" not in cause] == []


def test_turbostat_gives_the_mean_of_the_interval_before_each_row(tmp_path):
    log, _ = read(tmp_path, lines("Time_Of_Day_Seconds\tPkgWatt\tRAMWatt", "{unix}\t{w}.00\t9.00"))
    assert Meter(log).over(T0 - 5, 25).energy_j == 5 * (100 + 105 + 110 + 115 + 120)


@pytest.mark.parametrize(
    ("text", "options", "cause"),
    [
        (lines("time,watts", "{at:%Y-%m-%d %H:%M:%S},{w}"), {}, "give the meter's with --timezone"),
        (lines("time,watts", "{at:%d %b %Y %H:%M:%S} CST,{w}"), {}, "--timezone"),
        (lines("time,watts", "{at:%d/%m/%Y %H:%M:%S},{w}"), BERLIN, "day or the month"),
        (lines("time,watts", "{at:%H:%M:%S},{w}"), BERLIN, "neither Unix time nor a date"),
        (lines("time,watts", "{w},{w}"), {}, "neither Unix time"),
        (lines("time,A (W),B (W)", "{unix},1,2"), {}, "choose from 'A \\(W\\)' and 'B \\(W\\)'"),
        (lines("time,watts", "{unix},1"), {"columns": ["amps"]}, "not among its columns"),
        (lines("time,Energy (kWh)", "{unix},{w}"), {"columns": ["energy"]}, "is in kWh"),
        (lines("time,watts", "{unix},100\n{unix},300"), {}, "several readings"),
        (lines("time,watts", "{unix},0"), {}, "no usable reading"),
        ("Pwr Consumption | 312 Watts | ok\n", {}, "have no times"),
        ("PkgWatt\n1.00\n3.00\n", {}, "Time_Of_Day_Seconds"),
        ('{"data": {"resultType": "vector", "result": [{"metric": {}}]}}', {}, "range query"),
        ("Dear colleague,\n", {}, "not a meter's log"),
    ],
)
def test_nothing_is_guessed(tmp_path, text, options, cause):
    with pytest.raises(FormatError, match=cause):
        read(tmp_path, text, **options)


def test_a_bad_line_costs_only_itself(tmp_path):
    text = LOGS["Unix"][0].replace(",105", ",1o5").replace(f"{T0 + 10}", "soon") + "Interrupted\n"
    log, warned = read(tmp_path, text)
    assert (log.watts.tolist(), sorted(line for line, _ in warned)) == ([100, 115, 120], [3, 4, 7])


def test_the_hour_that_comes_twice_is_left_out(tmp_path):
    text = "time,watts\n" + "".join(f"2024-10-27 0{hour}:30:00,100\n" for hour in (1, 2, 2, 3))
    log, warned = read(tmp_path, text, **BERLIN)
    assert (np.diff(log.t_unix_s).tolist(), [line for line, _ in warned]) == ([3 * 3600], [3, 4])


RAMP = np.array([*range(101), *range(120, 201)], dtype=float)


@pytest.mark.parametrize(
    ("start_s", "time_s", "max_gap_s", "energy_j", "note"),
    [
        (10.25, 30, None, 30 * 125.25, ""),
        (-0.5, 30.5, None, 30.5 * 115, "misses 0.5 s"),
        (-10, 30, None, None, "covers only 20 s of the run's 30 s"),
        (90, 40, None, None, "has a gap"),
        (90, 40, 30, 40 * 210, "bridges a gap of 20 s"),
        (105, 10, None, None, "covers only 0 s"),
        (10, 2, None, 2 * 111, "only 3 of the log's readings"),
        (10.2, 0.3, None, None, "too few"),
    ],
)
def test_energy_is_the_integral_or_null(start_s, time_s, max_gap_s, energy_j, note):
    found = Meter(PowerLog(T0 + RAMP, 100 + RAMP), max_gap_s).over(T0 + start_s, time_s)
    assert found.energy_j == (energy_j and pytest.approx(energy_j))
    assert note in found.note and bool(note) == bool(found.note)


RUNS = f"""run_id,workload,system,itr_us,started_unix_s,time_s,p99_us,energy_j
a,kv,tuned,10,{T0},30,100,900
b,kv,tuned,50,{T0 + 50},30,200,800
cut,kv,tuned,90,{T0 + 90},30,300,700
later,kv,tuned,99,{T0 + 900},30,300,700
untimed,kv,tuned,98,,30,300,700
"""


@pytest.fixture
def bench(tmp_path):
    """A store of five runs, and a log of 200 W that becomes 300 W between the first two."""
    (tmp_path / "runs.csv").write_text(RUNS)
    rows = (
        f"{datetime.fromtimestamp(T0 + s, UTC):%F %T},{200 if s < 40 else 300}\n"
        for s in range(101)
    )
    (tmp_path / "wall.csv").write_text("time,watts\n" + "".join(rows))
    store = jouletrace.open(tmp_path / "store")
    store.import_(tmp_path / "runs.csv")
    return store


def test_the_command_stores_a_cost_that_outlives_an_import_and_can_be_undone(
    bench, tmp_path, jouletrace
):
    in_store = "--store", tmp_path / "store", "--format", "json"
    attach = "attach", tmp_path / "wall.csv", "--as", "wall", "--timezone", "UTC", *in_store
    planned = jouletrace(*attach, "--dry-run").rows
    assert "wall_energy_j" not in bench.runs()
    done = jouletrace(*attach)
    assert done.rows == planned
    assert "2 of 3 runs" in done.stderr and "lack of started_unix_s or time_s: 1" in done.stderr
    assert jouletrace(*attach).rows == planned
    assert bench.import_(tmp_path / "runs.csv").already_present == 5
    runs = bench.runs().set_index("run_id")
    assert runs.wall_energy_j.dropna().to_dict() == {"a": 6000, "b": 9000}
    assert runs.wall_power_w.dropna().to_dict() == {"a": 200, "b": 300}
    assert runs.notes.dropna().to_dict() == {
        "cut": "wall meter: the log covers only 10 s of the run's 30 s"
    }
    assert bench.pareto(cost="wall_power_w").rows.query("least_energy").itr_us.tolist() == [10]
    assert jouletrace("store", "undo", "--store", tmp_path / "store").exit_code == 0
    assert bench.runs().get("wall_energy_j", pd.Series()).isna().all()


@pytest.mark.filterwarnings("ignore:left as they are")
def test_the_library_takes_filters_and_a_clocks_offset(bench, tmp_path):
    def attach(**options):
        return bench.attach(tmp_path / "wall.csv", as_="pdu", timezone="UTC", **options)

    assert attach(itr_us=90, offset_s=20).pdu_energy_j.tolist() == [9000]
    # The part of the log that misses this run takes nothing from it.
    assert attach().run_id.tolist() == ["a", "b"]
    assert bench.runs().pdu_energy_j.count() == 3


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"timezone": "Asia/Tokyo"}, "from 2024-03-05 03:00:00 .* covers none of the runs"),
        ({"timezone": "Mars/Olympus"}, "not a time zone"),
        ({}, "wall.csv:2: the time"),
        ({"as_": "bench"}, "overwrite"),
        ({"as_": "Wall meter"}, "short name in lower case"),
        ({"itr_us": 98}, "has a start and a length"),
    ],
)
def test_what_cannot_be_joined_is_refused(bench, tmp_path, options, cause):
    with pytest.raises(jouletrace.UserError, match=cause):
        bench.attach(tmp_path / "wall.csv", **{"as_": "wall"} | options)

"""One day, 10 h at 200K, 10 h at 400K and 4 h at 600K, as people would save it."""

import json
from datetime import UTC, datetime, timedelta

import numpy as np
import pytest

from jouletrace.loaders.formats.load_curves import (
    CurveOptions,
    parse_load_curve,
    read_load_curve,
)
from jouletrace.loaders.settings import DEFAULTS
from jouletrace.models.errors import UserError

DAY = {200_000: 10, 400_000: 10, 600_000: 4}
HOURLY = [load for load, hours in DAY.items() for _ in range(hours)]
START = datetime(2026, 2, 3, tzinfo=UTC)


def timed(header, line, loads=HOURLY, step_h=1):
    rows = [line(START + timedelta(hours=at * step_h), load) for at, load in enumerate(loads)]
    return "\n".join([header, *rows]) + "\n"


def prometheus(*series, name=None):
    results = [
        {
            "metric": {"instance": f"web{number}"} | ({"__name__": name} if name else {}),
            "values": [[START.timestamp() + 3600 * at, str(v)] for at, v in enumerate(loads)],
        }
        for number, loads in enumerate(series)
    ]
    return json.dumps({"status": "success", "data": {"resultType": "matrix", "result": results}})


@pytest.fixture
def read(tmp_path):
    def read(text, encoding="utf-8", **options):
        (tmp_path / "day.csv").write_text(text, encoding)
        return read_load_curve(tmp_path / "day.csv", CurveOptions(**options), DEFAULTS)

    return read


def hours_of(curve):
    return dict(zip(curve.levels, curve.hours_a_day, strict=True))


SAVED = {
    "hours": "load,hours\n200000,10\n400000,10\n600000,4\n",
    "suffixes": "Hours,Load\n10,200K\n10 h,400k\n4,0.6M\n",
    "european": "load;hours\n200.000;10,0\n400.000;10,0\n600.000;4,0\n",
    "units": "period,load (krps),duration (min)\nnight,200,600\nday,400,600\npeak,600,240\n",
    "a week of hours": "load,hours\n200000,70\n400000,70\n600000,28\n",
    "hours beside a start": "start,hours,load\n00:00,10,200K\n10:00,10,400K\n20:00,4,600K\n",
    "changes by the clock": "time,load\n00:00,200K\n10:00,400K\n20:00,600K\n",
    "changes over midnight": "time,load\n6:00 AM,400K\n4:00 PM,600K\n8:00 PM,200K\n",
    "changes by date": timed("time,load", lambda t, v: f"{t:%FT%RZ},{v}", list(DAY), 10),
    "closed at midnight": "time,load\n0:00,200K\n10:00,400K\n20:00,600K\n24:00,200K\n",
    "hour": timed("hour,load", lambda t, load: f"{t.hour},{load}"),
    "seconds": timed("time_s,load", lambda t, load: f"{t.hour * 3600},{load}"),
    "unix ms": timed("timestamp,load", lambda t, load: f"{t.timestamp() * 1000:.0f},{load}"),
    "newest first": timed("time,load", lambda t, load: f"{t:%F %T},{load}", HOURLY[::-1], -1),
    "one ambiguous date": timed("time,load", lambda t, load: f"{t:%d/%m/%Y %H:%M},{load}"),
    "a week by day": timed("day,hour,load", lambda t, load: f"{t:%a},{t.hour},{load}", HOURLY * 7),
    "a week by date": timed("date,time,qps", lambda t, load: f"{t:%F,%T},{load}", HOURLY * 7),
    "grafana": timed(
        'sep=,\n"Time","sum(rate(http_requests_total[5m]))"',
        lambda t, load: f"{t:%F %T},{load // 1000}K req/s",
        np.repeat(HOURLY, 12),
        1 / 12,
    ),
    "prometheus, both ends": prometheus([*HOURLY, HOURLY[0]]),
}


@pytest.mark.parametrize("name", SAVED)
def test_every_way_to_save_a_day_gives_the_same_hours(read, name):
    curve = read(SAVED[name])
    assert hours_of(curve) == pytest.approx(DAY)
    assert not [words for words in curve.remarks if "scaled" in words or "gap" in words]


def test_a_plain_cell_beside_cells_with_a_suffix_is_not_multiplied(read):
    curve = read("Time,Value\n00:00,950\n12:00,1.2K\n", "utf-16")
    assert hours_of(curve) == {950: 12, 1200: 12}


def test_finer_rows_by_day_do_not_outweigh_the_night(read):
    times_h = [*range(10), *np.arange(10, 24, 1 / 12)]
    rows = [f"{round(START.timestamp() + 3600 * h)},{HOURLY[int(h + 1e-6)]}" for h in times_h]
    assert hours_of(read("\n".join(["time,load", *rows]))) == pytest.approx(DAY)


@pytest.mark.parametrize("missing", [None, "", "NaN"])
def test_a_gap_is_left_out_and_said(read, missing):
    rows = [f"{h}:00,{missing if 3 <= h < 9 else v}" for h, v in enumerate(HOURLY)]
    curve = read("\n".join(["time,load", *(row for row in rows if "None" not in row)]))
    assert hours_of(curve)[200_000] == pytest.approx(4 * 24 / 18)
    assert "gaps of 6 h" in curve.remarks[0]


def test_part_of_a_day_is_scaled_and_said(read):
    curve = read("load,hours\n200K,6\n400K,2\n")
    assert hours_of(curve) == {200_000: 18, 400_000: 6}
    assert "covers 8 h" in curve.remarks[0]


def test_a_noisy_week_keeps_its_peak_and_its_mean_and_fits_in_a_link(read):
    loads = np.random.default_rng(0).uniform(100e3, 583e3, 7 * 288).round(2)
    curve = read(timed("time,load", lambda t, load: f"{t:%FT%TZ},{load}", loads, 1 / 12))
    assert len(curve.levels) <= 64 and curve.peak == loads.max()
    assert curve.levels @ curve.hours_a_day / 24 == pytest.approx(loads.mean(), 1e-3)
    assert "rounded to the nearest 10,000" in curve.remarks[0]
    assert len(curve.text) < 2500
    assert hours_of(parse_load_curve(curve.text)) == pytest.approx(hours_of(curve))


def test_one_of_several_series_must_be_chosen(read):
    two = prometheus([1000] * 24, HOURLY)
    with pytest.raises(UserError, match=r"web0.*web1.*--column"):
        read(two)
    assert hours_of(read(two, column="web1")) == DAY


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("load,hours\n200K,10\nlots,14\n", r"day.csv:3: load is 'lots'"),
        ('load,hours\n"200,000",24\n', "could be 200000 or 200"),
        ("load,hours\n-5,24\n", "day.csv:2: .* negative"),
        ("load,hours\n200K,\n", "day.csv:2: hours .* no length"),
        ("load,hours\n200K,10\n400K\n", "day.csv:3: has 1 fields"),
        ("load,hours\n0,24\n", "no load in it is above 0"),
        ("load,hours\n", "no load follows"),
        ("load\n200K\n", "either hours or a time"),
        ("", "day.csv"),
        ("load (%),hours\n50,24\n", "not in requests/s"),
        ("time,requests per minute\n00:00,6000\n12:00,9000\n", "not in requests/s"),
        (timed("hours,load", lambda t, load: f"{t.hour},{load}"), "rises like a clock"),
        ("time,host,load\n0:00,a,1\n0:00,b,2\n1:00,a,1\n1:00,b,2\n", "day.csv:3: .*several loads"),
        ("time,load\n2026-02-03 00:00,5\n2026-02-04 00:00,5\nsoon,6\n", "day.csv:4: .*'soon'"),
        (prometheus(np.cumsum(HOURLY), name="http_requests_total"), "is a counter"),
        (timed("time,load", lambda t, v: f"{t:%d/%m/%Y %H:%M},{v}", HOURLY * 2), "--time-format"),
    ],
)
def test_what_cannot_be_read_is_an_error_with_its_place(read, text, words):
    with pytest.raises(UserError, match=words):
        read(text)


@pytest.mark.parametrize(
    "text",
    [
        "200K:10 400K:10 600K:4",
        "200,000:10h, 400,000:10h, 600,000:4h",
        "load,hours 200000,10 400000,10 600000,4",
        ",".join(map(str, HOURLY)),
        "\n".join(map(str, HOURLY * 7)),
    ],
)
def test_pasted_values(text):
    assert hours_of(parse_load_curve(text)) == pytest.approx(DAY)


@pytest.mark.parametrize(
    "text", ["200000,10 400000,14", "200K:10 400K", "soon", "", "0 0", "1e999"]
)
def test_pasted_values_that_are_unclear_are_refused(text):
    with pytest.raises(ValueError, match="load"):
        parse_load_curve(text)

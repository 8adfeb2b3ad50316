"""Read a load curve: a table, the answer to a Prometheus range query, or pasted values."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import UTC
from pathlib import Path

import numpy as np
import pandas as pd

from jouletrace.loaders.formats.power_logs import sources
from jouletrace.loaders.formats.power_logs.reading import series_named
from jouletrace.loaders.formats.power_logs.times import Clock, is_timestamp, unix_seconds
from jouletrace.loaders.formats.problems import FormatError, Problem, printable, quoted
from jouletrace.loaders.formats.tables.cells import (
    NumberReader,
    is_number,
    request_rate,
    split_cell,
)
from jouletrace.loaders.formats.tables.columns import take_units_row
from jouletrace.loaders.formats.tables.delimited import Table, find_tables
from jouletrace.loaders.formats.tables.files import read_tables
from jouletrace.loaders.formats.tables.runs import BINARY_MARKS
from jouletrace.loaders.formats.text import decode, head_of, read_bytes, read_start
from jouletrace.loaders.settings import Settings
from jouletrace.models.arrays import Floats
from jouletrace.models.errors import UserError
from jouletrace.models.labels import count, listed
from jouletrace.models.plan.curves import DAY_H, GAP, LoadCurve, evenly, from_times
from jouletrace.models.units import split_unit, unit_named, words_of

_RATE = "requests/s"
_LOAD_WORDS = {"load", "rps", "qps", "rate", "requests", "throughput", "value"}
_LENGTH_HEADINGS = {"hours": 1, "hrs": 1, "hours per day": 1, "hours a day": 1, "minutes": 1 / 60}
_TIME_WORDS = {"t", "ts", "time", "timestamp", "datetime", "date", "epoch", "unix", "utc"}
_TIME_WORDS |= {"hour", "minute", "start"}
_OTHER_RATE = re.compile(r"(?i)%|percent|\bpct\b|_pct|\brp[mh]\b|(/|per[ _])\s*(min|h\b|hour|day)")
_TIME_OF_DAY = re.compile(r"([0-9]{1,2}):([0-5][0-9])(?::([0-5][0-9]))?(?: ?([AaPp])[Mm])?")
# Clocks that go back an hour write some times twice.
_MOST_REPEATED_TIMES = 0.1
_EXPECTED = "expected a table with a load column, and either hours or a time for each row"


@dataclass(frozen=True)
class CurveOptions:
    # The load's column or series, where there are several.
    column: str | None = None
    # As strptime takes it.
    time_format: str | None = None


def read_load_curve(path: Path, options: CurveOptions, settings: Settings) -> LoadCurve:
    """A line that cannot be read is an error, since it may hold the peak."""

    def reject(line: int | None, cause: str) -> None:
        raise FormatError(cause, line)

    try:
        start = read_start(path, settings)
        if not start.startswith(BINARY_MARKS) and sources.is_prometheus(head_of(start)):
            log = sources.read_prometheus(decode(read_bytes(path, settings)), reject)
            return _from_series(log, options)
        return _from_tables(read_tables(path, _score, settings, reject, lambda *_: None), options)
    except OSError as error:
        raise UserError(f"Cannot read {printable(path)}: {error.strerror}.") from error
    except (FormatError, ValueError) as error:
        problem = Problem(printable(path), getattr(error, "line", None), f"{error}.")
        raise UserError(str(problem)) from error


def parse_load_curve(text: str) -> LoadCurve:
    """Read loads, or LOAD:HOURS pairs, or a table whose lines a field has joined with spaces.

    Raises ValueError.
    """
    cells = [cell.strip(",") for cell in re.split(r"[\s;]+", text.strip()) if cell.strip(",")]
    try:
        if cells and "," in cells[0] and _score(cells[0].split(",")):
            lines = [f"{cell}\n" for cell in cells]
            return _from_tables(find_tables(lines, _score), CurveOptions())
        if len(cells) == 1 and not re.fullmatch(r"[0-9]{1,3}(,[0-9]{3})*,000", cells[0]):
            cells = cells[0].split(",")
        return _from_cells(cells)
    except FormatError as error:
        raise ValueError(str(error)) from None


def _from_cells(cells: list[str]) -> LoadCurve:
    pairs = [cell.removesuffix("h").split(":") for cell in cells]
    is_grouped = all(re.fullmatch(r"[^,]*|[0-9]{1,3}(,[0-9]{3})+", pair[0]) for pair in pairs)
    if {len(pair) for pair in pairs} not in ({1}, {2}) or not is_grouped:
        raise ValueError("expected loads such as 200K 400K, or with hours, as in 200K:20 400K:4")
    # Pasted values have a decimal point, whatever else they hold.
    reader = NumberReader(["0.5", "1,000.5"])
    loads = np.array([np.nan if a == GAP else request_rate("a load", a, reader) for a, *_ in pairs])
    if len(pairs[0]) == 1:
        return evenly(loads)
    return LoadCurve.of(loads, np.array([_hours("hours", b, 1, reader) for _, b in pairs]))


def _from_series(log: sources.MeterLog, options: CurveOptions) -> LoadCurve:
    if not log.series:
        raise FormatError("the query found no series")
    name = _chosen(list(log.series), options)
    series = log.series[name]
    loads = np.array(series.values)
    _check_rate(name, loads)
    if (loads < 0).any():
        raise FormatError(f"{quoted(name, 200)} has a negative load")
    times_h = np.array(series.stamps, dtype=float) / 3600
    return _timed(times_h, np.where(np.isfinite(loads), loads, np.nan), series.lines, ())


def _chosen(names: list[str], options: CurveOptions) -> str:
    if options.column:
        return series_named(names, options.column)
    named = [name for name in names if name.lower() == "load"]
    likely = named or [name for name in names if _is_load_heading(name)] or names
    if len(likely) != 1:
        choices = listed([quoted(name, 200) for name in likely[:12]], "or")
        raise FormatError(f"one server's load could be {choices}; choose with --column")
    return likely[0]


def _check_rate(name: str, loads: Floats) -> None:
    known = loads[np.isfinite(loads)]
    is_counter = re.search(r"_(total|count)\b", name) and "rate" not in name.lower()
    if is_counter and len(known) > 2 and (np.diff(known) >= 0).mean() > 0.9:
        raise FormatError(f"{quoted(name, 200)} is a counter; export its rate(), in requests/s")


def _is_load_heading(heading: str) -> bool:
    unit = split_unit(heading)[1]
    return unit.base == _RATE if unit else not _LOAD_WORDS.isdisjoint(words_of(heading))


def _hours_per_unit(heading: str) -> float | None:
    """Give the size of a column's unit in hours, if it says how long each load lasts."""
    words, unit = split_unit(heading)
    if words in (["duration"], ["length"]) and unit and unit.base == "s":
        return unit.size / 3600
    return _LENGTH_HEADINGS.get(" ".join(words_of(heading)))


def _is_time_heading(heading: str) -> bool:
    return not _TIME_WORDS.isdisjoint(words_of(heading)) and not _is_load_heading(heading)


def _score(headings: list[str]) -> int:
    if len(headings) < 2 or any(map(is_timestamp, headings)) or any(map(is_number, headings[:1])):
        return 0
    if not any(_hours_per_unit(heading) or _is_time_heading(heading) for heading in headings):
        return 0
    # A title may name time and load too, in more words than a heading has.
    is_exact = any(heading.lower() in (*_TIME_WORDS, "hours", "load") for heading in headings)
    is_split = not any(";" in h or "\t" in h or h.endswith(",") for h in headings)
    return 1 + any(map(_is_load_heading, headings)) + 2 * is_exact + 4 * is_split


def _hours(name: str, cell: str, per_unit: float, reader: NumberReader) -> float:
    digits, own = split_cell(cell)
    value = reader.read(name, digits)
    if value is None or value < 0 or (own and own.base != "s"):
        raise FormatError(f"{name} is {quoted(cell)}, which is no length of time")
    return value * (own.size / 3600 if own else per_unit)


def _from_tables(tables: list[Table], options: CurveOptions) -> LoadCurve:
    if not tables:
        raise FormatError(_EXPECTED)
    table, names = tables[0], tables[0].header.names
    units = take_units_row(table)
    for line, cause in [
        *table.faults(),
        *((t.header.line, "starts a second table") for t in tables[1:]),
    ]:
        raise FormatError(cause, line)
    if not table.rows:
        raise FormatError("no load follows the header")
    lengths = [at for at, name in enumerate(names) if _hours_per_unit(name)]
    times = [at for at, name in enumerate(names) if _is_time_heading(name) and at not in lengths]
    others = [
        name
        for at, name in enumerate(names)
        if at not in (*lengths, *times)
        and (_is_load_heading(name) or any(map(is_number, table.column(at))))
    ]
    if not others:
        raise FormatError(_EXPECTED, table.header.line)
    at = names.index(name := _chosen(others, options))
    unit = unit_named(units[at]) or split_unit(name)[1]
    if (unit and unit.base != _RATE) or _OTHER_RATE.search(f"{name} {units[at]}"):
        raise FormatError(f"{quoted(name)} is not in requests/s", table.header.line)
    numbers = (cell for column in (at, *lengths) for cell in table.column(column))
    reader = NumberReader(numbers, table.header.separator)
    loads = _column(table, at, lambda cell: request_rate(name, cell, reader, unit))
    _check_rate(name, loads)
    is_plain = unit or words_of(name) == ["load"]
    remarks = () if is_plain else (f"the column {quoted(name)} is taken as requests/s",)
    if not lengths:
        times_h = _times_h(table, times, options)
        return _timed(times_h, loads, [line for line, _ in table.rows], remarks)
    heading = names[lengths[0]]
    per_unit = _hours_per_unit(heading) or 1
    hours = _column(table, lengths[0], lambda cell: _hours(heading, cell, per_unit, reader))
    if len(hours) > 7 and hours[0] <= 1 and (np.diff(hours) > 0).all():
        raise FormatError(
            f"{quoted(heading)} says how long each load lasts, but it rises like a clock; if it is "
            f"one, call it {'hour' if per_unit == 1 else 'minute'}",
            table.header.line,
        )
    return LoadCurve.of(loads, hours, remarks)


def _column(table: Table, at: int, read: Callable[[str], float]) -> Floats:
    values = []
    for line, cells in table.rows:
        try:
            values.append(read(cells[at]))
        except FormatError as error:
            raise FormatError(str(error), line) from None
    return np.array(values)


def _hour_of_day(cell: str) -> float:
    if not (match := _TIME_OF_DAY.fullmatch(cell)) or int(match[1]) > DAY_H:
        raise FormatError(f"the time {quoted(cell)} is unlike the others")
    hour = int(match[1]) % 12 + 12 * (match[4] in "Pp") if match[4] else int(match[1])
    return hour + int(match[2]) / 60 + int(match[3] or 0) / 3600


def _times_h(table: Table, columns: list[int], options: CurveOptions) -> Floats:
    """Read timestamps, times of day, or numbers from any origin."""
    lines, (stamps, _) = [line for line, _ in table.rows], sources.stamps_of(table)
    if options.time_format or is_timestamp(stamps[len(stamps) // 2]):
        dates, _, clocks = zip(*(stamp.partition(" ") for stamp in stamps), strict=True)
        # Within one date, it does not matter whether the day or the month comes first.
        if len(set(dates)) == 1 and all(map(_TIME_OF_DAY.fullmatch, clocks)):
            return np.array(list(map(_hour_of_day, clocks)))
        # Only differences matter, so a zone that is not stated does not either.
        seconds = unix_seconds(stamps, lines, Clock(UTC, options.time_format))
        if np.isnan(seconds[bad := int(np.isnan(seconds).argmax())]):
            raise FormatError(f"the time {quoted(stamps[bad])} is unlike the others", lines[bad])
        return seconds / 3600
    first = table.rows[0][1]
    at = next((c for c in columns if is_number(first[c]) or ":" in first[c]), columns[0])
    heading, is_clock = table.header.names[at], ":" in first[at]
    if is_clock:
        times_h = _column(table, at, _hour_of_day)
    else:
        words, unit = set(words_of(heading)), split_unit(heading)[1]
        size_s = unit.size if unit else 3600 if "hour" in words else 60 if "minute" in words else 0
        reader = NumberReader(table.column(at), table.header.separator)
        times_h = _column(
            table, at, lambda cell: _hours(heading, cell, (size_s or 3600) / 3600, reader)
        )
        if not size_s and times_h.max() > 7 * DAY_H:
            raise FormatError(f"{quoted(heading)} has no unit; call it time_s, minute or hour")
    # The same times come round again on each day of a week.
    if (
        times_h.max() <= DAY_H
        and (np.diff(times_h) >= 0).mean() > 0.5
        and len(set(times_h)) < len(times_h)
    ):
        return np.asarray(times_h + DAY_H * np.r_[0, np.cumsum(np.diff(times_h) < 0)])
    return times_h


def _timed(
    times_h: Floats, loads: Floats, lines: Sequence[int], remarks: tuple[str, ...]
) -> LoadCurve:
    rows = pd.DataFrame({"time_h": times_h, "load": loads}).drop_duplicates()
    repeated = rows.index[rows.time_h.duplicated()]
    if len(repeated) > _MOST_REPEATED_TIMES * len(rows):
        cause = "this time has several loads, as do others; give one server's load"
        raise FormatError(cause, lines[repeated[0]] or None)
    if len(repeated):
        remarks += (f"at {count(len(repeated), 'time')} with two loads, the higher was taken",)
    highest = rows.groupby("time_h").load.max()
    return from_times(highest.index.to_numpy(), highest.to_numpy(), remarks)

"""Read the series in a meter's log: a table, IPMI readings, turbostat or a Prometheus query."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from jouletrace.loaders.formats.power_logs.times import is_timestamp
from jouletrace.loaders.formats.problems import FormatError, quoted
from jouletrace.loaders.formats.reports import turbostat
from jouletrace.loaders.formats.tables.cells import NumberReader, is_number, split_cell
from jouletrace.loaders.formats.tables.columns import take_units_row
from jouletrace.loaders.formats.tables.delimited import Table
from jouletrace.loaders.formats.tables.files import Warn
from jouletrace.models.units import Unit, split_unit, unit_named, words_of

WATT = unit_named("W")

_TIME_WORDS = {"t", "ts", "time", "timestamp", "datetime", "date", "epoch", "unix", "utc"}
# P is a power analyser's active power, and Grafana calls its only series Value.
_POWER_WORDS = {"power", "pwr", "watt", "watts", "wattage", "consumption"}
_TITLE_WORDS = {"log", "by", "over", "for", "from", "the", "report", "export", "exported"}
_POWER_HEADINGS = (["p"], ["value"])
_NOT_POWER_WORDS = {"factor", "apparent", "reactive", "va", "var", "cap", "limit", "state"}
IPMI_READING = re.compile(
    r"(?P<name>[^|,:]*[^|,:\s])\s*(?:[|,:](?:[^|]*\|)*?)\s*(?P<watts>[0-9.]+)\s*[|,]?\s*Watts\b",
    re.IGNORECASE,
)
_IPMI_STAMP = re.compile(
    r"\s*(?:(?:timestamp|time|date)\s*[|:=]\s*)?[\[=#\- ]*(?P<stamp>[0-9]{10,19}(?:\.[0-9]+)?"
    r"|[^|]{4,24}?[0-9]:[0-9]{2}:[0-9]{2}[0-9.:+Z-]*(?: [AP]M)?(?: [A-Z]{3,4}\b)?(?: 20[0-9]{2})?)"
    r"[\]\s|,=]*"
)
# The controller's own clock, which follows the reading.
_BMC_STAMP = re.compile(r"(?:IPMI timestamp|Time Stamp)\s*:\s*(.*?)\s*(?:Sampling period.*)?$")
DCMI_NAMES = ("Instantaneous power reading", "Current Power")
_SUPPLY = re.compile(r"(?i)\b(PSU?|Power Supply|Pwr Supply)[ _]?[0-9]")


@dataclass
class Series:
    """One column or sensor. Its times are still as written."""

    unit: Unit | None
    # Whether it may be the watts that are wanted, if no column is named.
    is_candidate: bool = True
    lines: list[int] = field(default_factory=list)
    stamps: list[str] = field(default_factory=list)
    values: list[float] = field(default_factory=list)
    # Where each value is a mean over the interval that ends at its time.
    lengths_s: list[float] = field(default_factory=list)
    # Whether its heading says that its times are in UTC.
    is_utc: bool = False
    faults: list[tuple[int, str]] = field(default_factory=list)

    def add(self, line: int, stamp: str, value: float) -> None:
        self.lines.append(line)
        self.stamps.append(stamp)
        self.values.append(value)


@dataclass
class MeterLog:
    series: dict[str, Series]
    # The series to sum if no column is named, where the format settles that.
    usual: list[str] = field(default_factory=list)


def read_turbostat(text: str, warn: Warn) -> MeterLog:
    skipped: list[FormatError] = []
    intervals = turbostat.read_intervals(text, skipped)
    for error in skipped:
        warn(error.line, str(error))
    series: dict[str, Series] = defaultdict(lambda: Series(WATT))
    for each in intervals:
        if not each.end_unix_s or not each.length_s:
            raise FormatError("it has no times; run turbostat with --enable Time_Of_Day_Seconds")
        for column in turbostat.DOMAINS:
            if (watts := each.watts(column)) is not None:
                series[column].add(0, f"{each.end_unix_s:.6f}", watts)
                series[column].lengths_s.append(each.length_s)
    return MeterLog(series, ["PkgWatt"] if "PkgWatt" in series else [])


def is_ipmi(text: str) -> bool:
    sensor = r"\|\s*[0-9.]+\s*\|?\s*Watts\s*(\||$)|,[0-9.]+,Watts,"
    reading = rf"({'|'.join(DCMI_NAMES)})\s*:\s*[0-9]+ [Ww]atts"
    return bool(re.search(f"{sensor}|{reading}", text, re.MULTILINE))


def read_ipmi(text: str, warn: Warn) -> MeterLog:
    """Read what ipmitool or FreeIPMI printed again and again, each time after a timestamp."""
    series: dict[str, Series] = defaultdict(lambda: Series(WATT))
    stamp: str | None = None
    seen: Counter[str] = Counter()
    unstamped: list[tuple[int, str, float]] = []
    for number, line in enumerate(text.split("\n"), 1):
        bmc = _BMC_STAMP.search(line[:300])
        own = _IPMI_STAMP.match(re.sub(r"(?i)^\s*timestamp", "timestamp", line[:300]))
        if own and is_timestamp(own["stamp"]) and not (bmc and bmc.start() < own.end()):
            line = line[own.end() :]
            if own["stamp"] != stamp or not line:
                stamp, seen = own["stamp"], Counter()
        reading = IPMI_READING.match(line[:300].strip())
        if reading and is_number(reading["watts"]):
            name = reading["name"]
            if stamp is None:
                unstamped.append((number, name, float(reading["watts"])))
            else:
                # Two sensors may have one name.
                seen[name] += 1
                name = name if seen[name] == 1 else f"{name} #{seen[name]}"
                series[name].add(number, stamp, float(reading["watts"]))
        if bmc:
            for at, name, watts in unstamped:
                series[name].add(at, bmc[1].replace(" - ", " "), watts)
            unstamped.clear()
    if not series:
        raise FormatError("its readings have no times; print `date +%s.%N` before each")
    for at, _, _ in unstamped[:1]:
        warn(at, "this reading has no time")
    # Supplies share the load, so no one of them is the server's power.
    supplies = {_SUPPLY.sub("", name) for name in series}
    is_shared = len(supplies) == 1 and all(map(_SUPPLY.search, series))
    return MeterLog(series, [name for name in series if is_shared or name in DCMI_NAMES])


def is_prometheus(text: str) -> bool:
    return bool(
        re.search(r'"resultType"\s*:|^\s*\[\s*\{\s*"(metric|values)"\s*:|^\S+ @\[[0-9]', text, re.M)
    )


def read_prometheus(text: str, warn: Warn) -> MeterLog:
    """Read the answer of /api/v1/query_range, or of `promtool query range`."""
    series: dict[str, Series] = {}

    def named(title: str) -> Series:
        name = title.partition("{")[0].removesuffix("_total")
        return series.setdefault(title, Series(split_unit(name)[1]))

    try:
        if text.lstrip().startswith(('{"', "{\n", "{ ", "[")):
            for result in _results(json.loads(text)):
                labels = dict(result["metric"])
                name = labels.pop("__name__", "")
                pairs = ", ".join(f'{label}="{value}"' for label, value in labels.items())
                own = named(f"{name}{{{pairs}}}")
                for time_s, value in result["values"]:
                    own.add(0, f"{time_s:.3f}", float(value))
        else:
            for title, block in re.findall(r"(?m)^(.*) =>\n((?:\S+ @\[.*\n?)*)", text):
                for value, stamp in re.findall(r"(\S+) @\[([0-9.]+)", block):
                    named(title).add(0, stamp, float(value))
    except json.JSONDecodeError as error:
        raise FormatError(f"the JSON is damaged: {error.msg}", error.lineno) from None
    except (KeyError, TypeError, ValueError, AttributeError, RecursionError, OverflowError):
        raise FormatError(
            "it is not the answer to a range query; use /api/v1/query_range"
        ) from None
    return MeterLog(series)


def _results(answer: Any) -> Any:
    return answer if isinstance(answer, list) else answer.get("data", answer)["result"]


# The first that knows a file's first lines reads it. Any other file is read as a table.
TEXT_LOGS: list[tuple[Callable[[str], bool], Callable[[str, Warn], MeterLog]]] = [
    (turbostat.knows, read_turbostat),
    (is_prometheus, read_prometheus),
    (is_ipmi, read_ipmi),
]


def _is_time_heading(heading: str) -> bool:
    return not _TIME_WORDS.isdisjoint(words_of(heading))


def _is_power_heading(heading: str, unit: Unit | None) -> bool:
    words = words_of(heading)
    if not _NOT_POWER_WORDS.isdisjoint(words):
        return False
    return unit.base == "W" if unit else bool(_POWER_WORDS & {*words}) or words in _POWER_HEADINGS


def header_score(headings: list[str]) -> int:
    """Rate a line as the header of a meter's table, which needs a time and something else."""
    if len(headings) < 2 or any(map(is_timestamp, headings)):
        return 0
    has_power = any(_is_power_heading(heading, split_unit(heading)[1]) for heading in headings)
    # A title may name time and power too, and so may a header that is split in the wrong places.
    is_prose = not _TITLE_WORDS.isdisjoint(words_of(" ".join(headings)))
    is_missplit = any(";" in h or "\t" in h or h.endswith((",", ":")) for h in headings)
    points = 1 + has_power + 2 * (not is_prose) + 4 * (not is_missplit)
    return points if any(map(_is_time_heading, headings)) else 0


def read_table(table: Table, series: dict[str, Series]) -> None:
    """Add a table's columns of numbers to `series`."""
    names, units = table.header.names, take_units_row(table)
    if not table.rows:
        return
    stamps, used = stamps_of(table)
    is_utc = any(
        re.search(r"(?i)(?<![a-z])(utc|gmt)(?![a-z+-])", names[at] + units[at]) for at in used
    )
    numeric = [
        at
        for at in range(len(names))
        if at not in used and any(map(is_number, table.column(at)[:: len(stamps) // 200 + 1]))
    ]
    numbers = NumberReader((c for at in numeric for c in table.column(at)), table.header.separator)
    label_at = _label_column(table, stamps, used)
    for at in numeric:
        if at == label_at:
            continue
        in_cells = next(filter(None, (split_cell(c)[1] for c in table.column(at)[:200])), None)
        unit = unit_named(units[at]) or split_unit(names[at])[1] or in_cells
        is_power = _is_power_heading(names[at], unit)
        for (line, cells), stamp in zip(table.rows, stamps, strict=True):
            name = names[at] if label_at is None else f"{names[at]} {cells[label_at]}"
            if name not in series:
                series[name] = Series(unit, is_power, is_utc=is_utc)
            try:
                digits, own = split_cell(cells[at])
                if own and not (unit and own.converts_to(unit)):
                    raise FormatError(f"{name} is {quoted(cells[at])}, unlike the others' unit")
                if (value := numbers.read(name, digits)) is not None:
                    series[name].add(
                        line, stamp, own.convert(value, unit) if own and unit else value
                    )
            except FormatError as error:
                series[name].faults.append((line, str(error)))


def stamps_of(table: Table) -> tuple[list[str], list[int]]:
    """Give each row's time as written, and the columns that hold it: one, or a date and a time."""
    timed = [at for at, name in enumerate(table.header.names) if _is_time_heading(name)]
    middle = table.rows[len(table.rows) // 2][1]
    # Unix time needs no zone, so it is the better of two.
    singles = [[at] for at in sorted(timed, key=lambda at: not is_number(middle[at]))]
    pairs = [
        [day, at] for day in timed for at in timed if ":" in middle[at] and ":" not in middle[day]
    ]
    found = (c for c in singles + pairs if is_timestamp(" ".join(middle[at] for at in c)))
    used = next(found, timed[:1])
    return [" ".join(cells[at] for at in used) for _, cells in table.rows], used


def _label_column(table: Table, stamps: list[str], used: list[int]) -> int | None:
    """Find the column that names an outlet or a host, where each time has a row for each."""
    rows_per_time = round(len(stamps) / len(set(stamps)))
    for at in range(len(table.header.names)) if rows_per_time > 1 else ():
        name, labels = table.header.names[at], table.column(at)
        is_measured = at in used or _is_power_heading(name, split_unit(name)[1])
        is_key = len(set(zip(stamps, labels, strict=True))) == len(stamps)
        if not is_measured and is_key and len(set(labels)) <= 2 * rows_per_time:
            return at
    return None

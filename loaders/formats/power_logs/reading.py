"""Turn a meter's file into one series of watts, from the columns that the user chose."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from datetime import UTC

import numpy as np
import pandas as pd

from jouletrace.loaders.formats.outputs import unwrap
from jouletrace.loaders.formats.power_logs import sources
from jouletrace.loaders.formats.power_logs.sources import WATT, MeterLog, Series
from jouletrace.loaders.formats.power_logs.times import Clock, unix_seconds
from jouletrace.loaders.formats.problems import FormatError, quoted
from jouletrace.loaders.formats.tables.files import Warn, read_tables
from jouletrace.loaders.formats.tables.runs import BINARY_MARKS
from jouletrace.loaders.formats.text import decode, head_of, read_bytes, read_start
from jouletrace.loaders.locations import Location
from jouletrace.loaders.settings import Settings
from jouletrace.models.labels import count, listed
from jouletrace.models.outside_meters import PowerLog

_NAMES_SHOWN = 12
# A logger that writes whole seconds now and then writes one twice.
_MOST_REPEATED_TIMES = 0.1


def read_power_log(
    path: Location, columns: Sequence[str], clock: Clock, settings: Settings, warn: Warn
) -> tuple[PowerLog, list[str]]:
    """Give the sum of the chosen columns, and their names. Raises FormatError."""
    log = _read(path, settings, warn)
    names = _chosen(log, columns)
    parts = [_watts(name, log.series[name], clock, warn) for name in names]
    # A time at which one supply or outlet was not read has no sum.
    joined = pd.concat(parts, axis=1, join="inner").sort_index()
    watts = joined[["watts"]].sum(axis=1)
    # A server that is running draws something, so 0 is a reading that failed.
    if failed := int((watts <= 0).sum()):
        warn(None, f"{count(failed, 'reading')} of 0 W or less left out")
    kept = joined[watts > 0]
    if kept.empty:
        raise FormatError(f"it has no usable reading of {listed(list(map(quoted, names)))}")
    lengths_s = kept[["length_s"]].iloc[:, 0].to_numpy() if "length_s" in kept else None
    return PowerLog(kept.index.to_numpy(), watts[watts > 0].to_numpy(), lengths_s), names


def _read(path: Location, settings: Settings, warn: Warn) -> MeterLog:
    start = read_start(path, settings)
    head = "" if start.startswith(BINARY_MARKS) else unwrap(head_of(start))
    for knows, read in sources.TEXT_LOGS:
        if knows(head):
            return read(unwrap(decode(read_bytes(path, settings, on_cut=warn))), warn)
    tables = read_tables(path, sources.header_score, settings, warn, warn)
    if not tables:
        raise FormatError(
            "not a meter's log. It may be a table with a header such as time,watts, the output of "
            "turbostat or ipmitool, or the answer to a Prometheus range query"
        )
    series: dict[str, Series] = {}
    for table in tables:
        sources.read_table(table, series)
        for line, cause in table.faults():
            warn(line, cause)
    return MeterLog(series)


def _chosen(log: MeterLog, columns: Sequence[str]) -> list[str]:
    if not log.series:
        raise FormatError("it holds no reading")
    if columns:
        terms = [t for c in columns for t in ([c] if _matches(log.series, c) else c.split("+"))]
        return list(dict.fromkeys(series_named(log.series, term.strip()) for term in terms))
    candidates = [name for name, series in log.series.items() if series.is_candidate]
    if log.usual or len(candidates) == 1:
        return log.usual or candidates
    how = "several columns could be" if candidates else "no column is plainly"
    raise FormatError(
        f"{how} the watts; choose from {_names(candidates or list(log.series))} with --column, "
        "which may be repeated for a sum"
    )


def _matches(names: Collection[str], text: str) -> list[str]:
    """List the series of this name, or failing that those whose names hold it."""
    same = [name for name in names if name.lower() == text.lower()]
    return same or [name for name in names if len(text) > 1 and text.lower() in name.lower()]


def series_named(names: Collection[str], text: str) -> str:
    """Find the one series that --column means."""
    if len(found := _matches(names, text)) == 1:
        return found[0]
    how = "fits several columns" if found else "is not among its columns"
    raise FormatError(f"--column {quoted(text)} {how}: {_names(found or list(names))}")


def _names(names: list[str]) -> str:
    shown = [quoted(name, 200) for name in names[:_NAMES_SHOWN]]
    return listed([*shown, "more"] if len(names) > _NAMES_SHOWN else shown)


def _watts(name: str, series: Series, clock: Clock, warn: Warn) -> pd.DataFrame:
    """Give a series in watts, indexed by Unix time."""
    assert WATT
    if series.unit and not series.unit.converts_to(WATT):
        raise FormatError(f"{quoted(name, 200)} is in {series.unit.symbol}, and attach needs watts")
    if not series.unit:
        warn(None, f"{quoted(name, 200)} states no unit, and is taken as watts")
    if not series.values:
        line, cause = series.faults[0] if series.faults else (None, f"{quoted(name)} is empty")
        raise FormatError(cause, line)
    for line, cause in series.faults:
        warn(line, cause)
    clock = replace(clock, zone=clock.zone or UTC) if series.is_utc else clock
    times_s = unix_seconds(series.stamps, series.lines, clock)
    for at in np.flatnonzero(np.isnan(times_s)):
        warn(series.lines[at] or None, f"the time {quoted(series.stamps[at])} is unclear: left out")
    rows = pd.DataFrame(
        {"t": times_s, "watts": np.array(series.values) * (series.unit or WATT).size}
    )
    if series.lengths_s:
        rows["length_s"] = series.lengths_s
    rows = rows[np.isfinite(rows.t) & np.isfinite(rows.watts)].drop_duplicates()
    repeated = rows.index[rows.t.duplicated()]
    if len(repeated) > _MOST_REPEATED_TIMES * len(rows):
        raise FormatError(
            f"{quoted(series.stamps[repeated[0]])} has several readings, as do other times; "
            "log finer times, or add a column that tells the meters apart",
            series.lines[repeated[0]] or None,
        )
    return rows.groupby("t").mean()

"""Read a meter's timestamps as Unix seconds, without guessing a time zone or an order of dates."""

import re
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, tzinfo
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
from pandas.tseries.api import guess_datetime_format

from jouletrace.loaders.formats.problems import FormatError, quoted
from jouletrace.models.arrays import Array

# From 2001 to 2096, in seconds, milliseconds, microseconds or nanoseconds.
_UNIX = re.compile(r"([1-3][0-9]{9})((?:[0-9]{3}){0,3})(?:[.,]([0-9]*))?")
# With fewer digits than these, a spreadsheet has rounded the seconds away.
_EXPONENT = re.compile(r"^[1-3]\.[0-9]{9,}[eE]\+?[0-9]{1,2}$")
_ISO = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}[T ][0-9]")
_CLOCK = r"[0-9]:[0-9]{2}"
_OFFSET = re.compile(rf"{_CLOCK}.*(?:Z|[+-][0-9]{{2}}(?::?[0-9]{{2}})?)$")
_ZONE_WORD = re.compile(r" (?![AP]M\b)([A-Z]{2,5})(?= |$)")
_SHORT_YEAR = re.compile(r"^([0-9]{1,2}([/.-])[0-9]{1,2}\2)([0-9]{2})(?= )")
_LONGEST_CHARS = 64
_EPOCH = pd.Timestamp(0, tz=UTC).as_unit("s")


@dataclass(frozen=True)
class Clock:
    """What the user says of timestamps that do not say it themselves."""

    zone: tzinfo | None = None
    # As strptime takes it.
    time_format: str | None = None


def zone_named(text: str) -> tzinfo:
    """Read a zone such as Europe/Berlin, UTC or +02:00. Raises ValueError."""
    try:
        if text.upper() in ("UTC", "GMT", "Z"):
            return UTC
        if text[:1] in ("+", "-"):
            return datetime.strptime(text.ljust(5, "0"), "%z").tzinfo or UTC
        return ZoneInfo(text)
    except (KeyError, ValueError, OSError):
        raise ValueError("not a time zone, such as Europe/Berlin, UTC or +02:00") from None


def _in_full(number: re.Match[str]) -> str:
    return f"{float(number[0]):f}"


def is_timestamp(text: str) -> bool:
    if len(text) > _LONGEST_CHARS:
        return False
    has_date = re.search(r"[0-9]{4}|[0-9][/.-][0-9]+[/.-][0-9]", re.sub(r":[0-9:.,]+", "", text))
    return bool(_UNIX.fullmatch(text) or (has_date and re.search(_CLOCK, text)))


def unix_seconds(texts: Sequence[str], lines: Sequence[int], clock: Clock) -> Array:
    """Convert timestamps of one style. One that cannot be read, or is ambiguous, gives NaN."""
    numbers = [_UNIX.fullmatch(_EXPONENT.sub(_in_full, text)) for text in texts]
    if not clock.time_format and 2 * sum(map(bool, numbers)) > len(texts):
        return np.array([float(f"{m[1]}.{m[2]}{m[3] or ''}") if m else np.nan for m in numbers])
    first = next((at for at, text in enumerate(texts) if is_timestamp(text)), None)
    if first is None and not clock.time_format:
        raise FormatError(
            f"the time {quoted(texts[0])} is neither Unix time nor a date with a time of day; "
            "give --time-format",
            lines[0],
        )
    example, line = texts[first or 0], lines[first or 0]
    cells = pd.Series([text[:_LONGEST_CHARS] for text in texts], dtype=object)
    if not clock.time_format:
        cells = cells.str.replace(_ZONE_WORD, "", regex=True)
        cells = cells.str.replace(_SHORT_YEAR, r"\g<1>20\3", regex=True)
        cells = cells.str.replace(r"(:[0-9]{2}),(?=[0-9])", r"\1.", regex=True)
    has_offset = np.array([bool(_OFFSET.search(cell)) for cell in cells])
    is_utc = np.array([bool(re.search(r" (UTC|GMT)\b", text)) for text in texts]) | has_offset
    if not clock.zone and not is_utc[first or 0]:
        raise FormatError(
            f"the time {quoted(example)} does not settle its zone; give the meter's with "
            "--timezone, such as Europe/Berlin, UTC or +02:00",
            line,
        )
    times = _parsed(cells, cells[first or 0], clock.time_format, line)
    if not is_utc.all():
        # A time that comes twice or never, when the clocks change, is left out.
        local = times.dt.tz_localize(None).dt.tz_localize(clock.zone or UTC, "NaT", "NaT")
        times = times.where(is_utc, local.dt.tz_convert(UTC) if clock.zone else pd.NaT)
    return np.asarray((times - _EPOCH).dt.total_seconds(), dtype=float)


def _parsed(cells: "pd.Series[str]", example: str, given: str | None, line: int) -> pd.Series:
    """Parse dates, taking those without an offset as UTC for now."""
    if given or _ISO.match(example):
        formats = [given or "ISO8601"]
    else:
        with warnings.catch_warnings(action="ignore"):
            orders = [False] if re.match("[0-9]{4}", example) else [False, True]
            # pandas knows a twelve-hour clock only by a time in the morning.
            morning = re.sub(r"(?i)[0-9]+(:[0-9:.]+ ?)[AP]M", r"11\1AM", example)
            guessed = (guess_datetime_format(morning, dayfirst=order) for order in orders)
            formats = list(dict.fromkeys(filter(None, guessed)))
    try:
        readings = [pd.to_datetime(cells, format=f, errors="coerce", utc=True) for f in formats]
    except (ValueError, re.error) as error:
        raise FormatError(f"--time-format cannot be used: {error}") from None
    most = max((reading.count() for reading in readings), default=0)
    if not most:
        cause = "does not fit --time-format" if given else "is not understood; give --time-format"
        raise FormatError(f"the time {quoted(example)} {cause}", line)
    best, *rivals = (reading for reading in readings if reading.count() == most)
    if rivals and not best.equals(rivals[0]):
        raise FormatError(
            f"in {quoted(example)}, either the day or the month could come first; "
            f"give --time-format {formats[0]!r} or {formats[1]!r}",
            line,
        )
    return best

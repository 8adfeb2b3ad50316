"""Numbers, settings and loads in words."""

import math
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from typing import Any

from jouletrace.models.knobs import FIXED, KNOB_PREFIX, MODE_OF, knob, knobs_among, own_knobs
from jouletrace.models.runs import is_missing

NOT_MEASURED = "–"
KNOB_TITLES = {name: knob(name).heading for name in MODE_OF}


def plain(value: float | str) -> str:
    """The shortest text that reads back as the same value, for URLs and files."""
    if isinstance(value, str):
        return value
    return (
        str(int(value)) if float(value).is_integer() and abs(value) < 1e16 else repr(float(value))
    )


def number(value: float | None, digits: int = 4) -> str:
    """At least `digits` significant digits, and every digit before the point."""
    if value is None or is_missing(value):
        return NOT_MEASURED
    if value == 0 or not 1e-5 <= abs(value) < 1e18:
        return f"{value:.{digits}g}"
    if float(value).is_integer():
        return f"{value:,.0f}"
    # Rounded first, so that 0.099999 has as many digits as 0.1.
    magnitude = math.floor(math.log10(abs(float(f"{value:.{digits}g}"))))
    return f"{value:,.{max(0, digits - 1 - magnitude)}f}"


def quantity(value: float | None, unit: str, digits: int = 4) -> str:
    return NOT_MEASURED if is_missing(value) else f"{number(value, digits)} {unit}".rstrip()


def with_minus(digits: str) -> str:
    """A true minus sign, for prose. Links and files keep the hyphen."""
    return digits.replace("-", "−")


def percent(change_pct: float | None, decimals: int = 1) -> str:
    """A change, with its sign."""
    return NOT_MEASURED if change_pct is None else with_minus(f"{change_pct:+,.{decimals}f}%")


def count(amount: float, noun: str) -> str:
    return f"{amount:,.0f} {noun}{'' if amount == 1 else 's'}"


def duration(nanoseconds: float) -> str:
    for unit, size_ns in (("s", 1e9), ("ms", 1e6), ("µs", 1e3)):
        if nanoseconds >= size_ns:
            return f"{nanoseconds / size_ns:.4g} {unit}"
    return f"{nanoseconds:.4g} ns"


def load_label(workload: str, load: float | None, is_rate: bool) -> str:
    """NetPIPE's load is a message size. Other loads get a unit only if known to be a rate."""
    if load is None or is_missing(load):
        return ""
    if workload == "netpipe":
        return f"{load / 1024:g} KB" if load >= 1024 and load % 1024 == 0 else f"{plain(load)} B"
    if not is_rate:
        return f"load {plain(load)}"
    is_round = load and load % 1000 == 0
    return f"{load / 1000:g}K requests/s" if is_round else f"{plain(load)} requests/s"


def rate_words(load: float, digits: int = 4) -> str:
    """A request rate with no unit, as in 440K."""
    rounded = float(f"{load:.{digits}g}")
    size, suffix = (1e6, "M") if rounded >= 1e6 else (1e3, "K") if rounded >= 1e3 else (1, "")
    return f"{rounded / size:g}{suffix}"


def listed(words: Sequence[str], last: str = "and") -> str:
    """Join words as in "a, b and c"."""
    return f"{', '.join(words[:-1])} {last} {words[-1]}" if len(words) > 1 else "".join(words)


def knob_label(name: str, run: Mapping[str, Any]) -> str | None:
    """Say how a run set one knob, or give None if the run does not say."""
    if not is_missing(value := run.get(name)):
        return _value_label(name, value)
    return knob(name).modes.get(run.get(MODE_OF.get(name, ""), ""))


# A plot names thousands of points with a few dozen of these.
@lru_cache(maxsize=1024)
def _value_label(name: str, value: str | float) -> str:
    return knob(name).words(value if isinstance(value, str) else f"{value:.12g}")


def setting_label(
    run: Mapping[str, Any], knobs: Iterable[str] | None = None, otherwise: str | None = None
) -> str:
    """Say how a run set these knobs, by default all. A point that averages a knob omits it."""
    names = knobs_among(run.keys()) if knobs is None else knobs
    if words := [label for name in names if (label := knob_label(name, run))]:
        return ", ".join(words)
    if otherwise is not None:
        return otherwise
    is_averaged = any(run.get(mode) == FIXED for mode in MODE_OF.values())
    return "several settings" if is_averaged else "unknown setting"


def own_knob_labels(run: Mapping[str, Any], separator: str = " ") -> list[str]:
    """Each of the user's own knobs that has a value, with that value."""
    return [
        f"{name.removeprefix(KNOB_PREFIX)}{separator}{plain(run[name])}"
        for name in own_knobs(run.keys())
        if not is_missing(run[name])
    ]


def run_label(run: Mapping[str, Any]) -> str:
    """A run's workload, load, system and setting on one line."""
    is_rate = not is_missing(run["achieved_rps"]) or not is_missing(run["p99_us"])
    load = load_label(run["workload"], run["load"], is_rate)
    return f"{run['workload']} {load}".rstrip() + f" · {run['system']} · {setting_label(run)}"

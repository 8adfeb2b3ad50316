"""Values as people type them, in flags and in URLs. Each parser raises ValueError with a reason."""

import math
import re
from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from decimal import Decimal, InvalidOperation
from difflib import get_close_matches

from jouletrace.models.knobs import KNOB_NAMES, MODE_OF, knob
from jouletrace.models.labels import plain
from jouletrace.models.runs import CHOICES, TEXT_FIELDS
from jouletrace.models.units import unit_named

_LONGEST_RUN_S = 10**9
# Commas may only group thousands, so that 1,5 is refused and never read as 15.
_AMOUNT = re.compile(
    r"([+-]?(?:[1-9]\d{0,2}(?:,\d{3})+|\d*)(?:\.\d*)?(?:[eE][+-]?\d{1,3})?)\s*(.*)"
)
_MULTIPLES = {"": 1, "k": 10**3, "K": 10**3, "M": 10**6}


def finite(text: str) -> float:
    try:
        value = float(text)
    except ValueError:
        raise ValueError("expected a number") from None
    if not math.isfinite(value):
        raise ValueError("expected a finite number")
    return value


def amount(text: str, unit: str = "") -> float:
    """Read a number in `unit` as a page would show it: 1,000, 200K, 500us or 0.5 ms."""
    with suppress(ValueError):
        return finite(text)
    match = _AMOUNT.fullmatch(text.strip().replace("−", "-"))
    if not match or not re.match(r"[+-]?\.?\d", match[1]):
        return finite(text)
    digits, suffix = match[1].replace(",", ""), match[2]
    if suffix in _MULTIPLES or suffix == unit:
        return finite(str(Decimal(digits) * _MULTIPLES.get(suffix, 1)))
    given, wanted = unit_named(suffix), unit_named(unit)
    if not (given and wanted and given.converts_to(wanted)):
        raise ValueError(f"expected a number of {unit}" if unit else "expected a number")
    return finite(str(given.convert(float(digits), wanted)))


def positive(text: str, unit: str = "") -> float:
    if (value := amount(text, unit)) <= 0:
        raise ValueError("expected a number above 0")
    return value


def request_rate(text: str) -> float:
    return positive(text, "requests/s")


def between(least: float, most: float, what: str = "a number") -> Callable[[str], float]:
    def parse(text: str) -> float:
        if not least <= (value := amount(text)) <= most:
            raise ValueError(f"expected {what} from {plain(least)} to {plain(most)}")
        return value

    return parse


def whole(least: int, most: int) -> Callable[[str], int]:
    def parse(text: str) -> int:
        if not (
            text.isascii() and text.isdigit() and len(text) < 19 and least <= int(text) <= most
        ):
            raise ValueError(f"expected a whole number from {least:,} to {most:,}")
        return int(text)

    return parse


def one_of(choices: Collection[str]) -> Callable[[str], str]:
    def parse(text: str) -> str:
        if text not in choices:
            raise ValueError(f"expected one of {', '.join(list(choices)[:20])}")
        return text

    return parse


def sla_us(text: str) -> float:
    return math.inf if text.strip().lower() in ("off", "none", "inf") else positive(text, "µs")


def seconds_to_ns(text: str) -> int:
    """In decimal, so that 0.1 s is exactly 100,000,000 ns."""
    try:
        seconds = Decimal(text)
    except InvalidOperation:
        raise ValueError("expected seconds") from None
    if not seconds.is_finite() or not 0 <= seconds <= _LONGEST_RUN_S:
        raise ValueError("expected seconds from the start of the run")
    return round(seconds * 10**9)


def ns_to_seconds(nanoseconds: int) -> str:
    return f"{nanoseconds // 10**9}.{nanoseconds % 10**9:09d}".rstrip("0").rstrip(".")


def filter_value(name: str) -> Callable[[str], str | float]:
    def parse(text: str) -> str | float:
        if name in TEXT_FIELDS or (name in MODE_OF and text in CHOICES[MODE_OF[name]]):
            return text
        return amount(text, knob(name).unit if name in KNOB_NAMES else "")

    return parse


def column_and_value(text: str) -> tuple[str, str]:
    column, sign, value = (part.strip() for part in text.partition("="))
    if not (column and sign and value) or column.endswith(("<", ">", "!")) or value.startswith("="):
        raise ValueError("expected COLUMN=VALUE, such as threads=4")
    return column, value


def nearest_hint(name: str, known: Iterable[str]) -> str:
    """To follow the reason why a name was refused; empty if no known one is like it."""
    return "".join(f"; the nearest is {close}" for close in get_close_matches(name, known, 1))

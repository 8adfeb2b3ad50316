"""What people type above a column of runs: `100..200`, `<500`, `adaptive`, `mcd`, `!mcd`."""

import math
from dataclasses import dataclass
from typing import Literal

from jouletrace.models.knobs import MODE_OF, is_knob, knob
from jouletrace.models.labels import NOT_MEASURED, number
from jouletrace.models.metrics import metric
from jouletrace.models.parsing import amount
from jouletrace.models.runs import CHOICES

Test = Literal["missing", "contains", "mode", "=", "<", "<=", ">", ">="]

NUMBER_HELP = "500, <500, >=500, 100..200, none, or any of them after ! for the opposite"
TEXT_HELP = "part of the text, none, or either after ! for the opposite"


@dataclass(frozen=True)
class ColumnFilter:
    column: str
    # As typed.
    text: str
    # A run must pass all of them.
    tests: tuple[tuple[Test, str | float | None], ...]
    # Keeps exactly the runs that the tests would drop, those with no value included.
    is_negated: bool


def column_filter(column: str, text: str, is_numeric: bool) -> ColumnFilter:
    text = text.strip()
    body = text.removeprefix("!").strip()
    tests: list[tuple[Test, str | float | None]]
    if not body:
        raise ValueError(f"expected {NUMBER_HELP if is_numeric else TEXT_HELP}")
    if body.lower() in ("none", NOT_MEASURED):
        tests = [("missing", None)]
    elif not is_numeric:
        tests = [("contains", body)]
    elif column in MODE_OF and body.lower() in CHOICES[MODE_OF[column]]:
        tests = [("mode", body.lower())]
    else:
        try:
            tests = [*_comparisons(column, body)]
        except ValueError:
            raise ValueError(f"expected {NUMBER_HELP}") from None
    return ColumnFilter(column, text, tuple(tests), text.startswith("!"))


def _comparisons(column: str, text: str) -> list[tuple[Test, float]]:
    unit = (knob(column) if is_knob(column) else metric(column)).unit
    text = text.replace("≤", "<=").replace("≥", ">=")
    signs: tuple[Test, ...] = ("<=", ">=", "<", ">", "=")
    for sign in signs:
        if text.startswith(sign):
            return [(sign, amount(text.removeprefix(sign), unit))]
    least, dots, most = text.partition("..")
    if not dots or not (least or most):
        value = amount(text, unit)
        return [("=", value)] if is_shown_whole(column) else _as_shown(value)
    limits: tuple[tuple[Test, str], ...] = ((">=", least), ("<=", most))
    return [(sign, amount(limit, unit)) for sign, limit in limits if limit]


def is_shown_whole(column: str) -> bool:
    """The grid rounds results, but never the numbers of a setting."""
    return column == "load" or is_knob(column)


def _as_shown(value: float) -> list[tuple[Test, float]]:
    """Match whatever the grid would round to this number. One with more digits must be equal."""
    if not value or float(number(value).replace(",", "")) != value:
        return [("=", value)]
    size = abs(value)
    # Just below a power of ten, the last digit shown is worth a tenth as much.
    below, above = (
        min(1, 10.0 ** (math.floor(math.log10(near)) - 3)) / 2 for near in (size * 0.99999, size)
    )
    least, most = sorted(math.copysign(end, value) for end in (size - below, size + above))
    return [(">=", least), ("<=", most)]

"""What people type above a column of runs: `100..200`, `<500`, `adaptive`, `mcd`, `!mcd`."""

import re
from dataclasses import dataclass
from typing import Literal

from jouletrace.models.knobs import MODE_OF
from jouletrace.models.parsing import finite
from jouletrace.models.runs import CHOICES

Test = Literal["missing", "contains", "mode", "=", "<", "<=", ">", ">="]

NUMBER_HELP = "500, <500, >=500, 100..200, none, or any of them after ! for the opposite"
TEXT_HELP = "part of the text, none, or either after ! for the opposite"

_GROUPED = re.compile(r"[+-]?[1-9]\d{0,2}(,\d{3})+(\.\d*)?")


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
    if body == "none":
        tests = [("missing", None)]
    elif not is_numeric:
        tests = [("contains", body)]
    elif column in MODE_OF and body in CHOICES[MODE_OF[column]]:
        tests = [("mode", body)]
    else:
        try:
            tests = [*_comparisons(body)]
        except ValueError:
            raise ValueError(f"expected {NUMBER_HELP}") from None
    return ColumnFilter(column, text, tuple(tests), text.startswith("!"))


def _comparisons(text: str) -> list[tuple[Test, float]]:
    signs: tuple[Test, ...] = ("<=", ">=", "<", ">", "=")
    for sign in signs:
        if text.startswith(sign):
            return [(sign, _number(text.removeprefix(sign)))]
    least, dots, most = text.partition("..")
    if not dots or not (least or most):
        return [("=", _number(text))]
    limits: tuple[tuple[Test, str], ...] = ((">=", least), ("<=", most))
    return [(sign, _number(limit)) for sign, limit in limits if limit]


def _number(text: str) -> float:
    """The grid shows 200,000, so that may be typed."""
    text = text.strip()
    return finite(text.replace(",", "") if _GROUPED.fullmatch(text) else text)

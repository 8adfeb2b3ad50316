"""Filters on any column. This is the one place that says what a filter keeps."""

from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from jouletrace.models.knobs import KNOB_NAMES, KNOB_PREFIX, MODE_OF
from jouletrace.models.labels import plain
from jouletrace.models.runs import CHOICES

# These have a flag and a URL parameter of their own. Any other column goes through `where`.
FILTER_NAMES = ("campaign", "workload", "system", "load", *KNOB_NAMES)
# As a filter's value, it keeps the runs that have no value in the column.
NOT_SET = "not set"

# A knob's modes may stand among its numbers, as in `--itr-us adaptive`.
Values = tuple[str | float, ...]
# For each column, whether it holds numbers.
ColumnTypes = Mapping[str, bool]


@dataclass(frozen=True, init=False)
class Filters:
    """The values allowed in each column. A column that is not named may hold any."""

    _allowed: tuple[tuple[str, Values], ...]

    def __init__(self, /, **allowed: Iterable[str | float]) -> None:
        distinct = {name: tuple(dict.fromkeys(values)) for name, values in allowed.items()}
        object.__setattr__(self, "_allowed", tuple(item for item in distinct.items() if item[1]))

    def __getitem__(self, name: str) -> Values:
        return self.active().get(name, ())

    def __bool__(self) -> bool:
        return bool(self._allowed)

    def active(self) -> dict[str, Values]:
        return dict(self._allowed)

    def replace(self, /, **allowed: Iterable[str | float]) -> "Filters":
        return Filters(**(self.active() | allowed))

    def only(self, *names: str) -> "Filters":
        return Filters(**{name: self[name] for name in names})

    def without(self, *names: str) -> "Filters":
        return self.replace(**dict.fromkeys(names, ()))

    def sql(self, columns: ColumnTypes) -> tuple[str, list[Any]]:
        """Write the filters as a condition and its parameters. An absent column is all null."""
        conditions, parameters = ["true"], []
        for name, values in self._allowed:
            tests = [_test(column_named(name, columns), value, columns) for value in values]
            conditions.append(f"({' OR '.join(sql for sql, _ in tests)})")
            parameters += [parameter for _, own in tests for parameter in own]
        return " AND ".join(conditions), parameters


def identifier(name: str) -> str:
    """Quote a column's name for SQL."""
    return '"' + name.replace('"', '""') + '"'


def column_named(name: str, columns: Collection[str]) -> str | None:
    """Find the column that a user means: case does not count, and knob_ may be left off."""
    spellings = (name, name.lower(), KNOB_PREFIX + name, KNOB_PREFIX + name.lower())
    return next((spelling for spelling in spellings if spelling in columns), None)


def _test(column: str | None, value: str | float, columns: ColumnTypes) -> tuple[str, list[Any]]:
    if column is None:
        return str(value == NOT_SET), []
    name, mode = identifier(column), MODE_OF.get(column)
    if mode and value in CHOICES[mode]:
        return f"{mode} = ?", [value]
    if value == NOT_SET:
        return f"({name} IS NULL AND {mode or name} IS NULL)", []
    number = None
    with suppress(ValueError):
        number = float(value)
    if columns[column]:
        return ("false", []) if number is None else (f"{name} = ?", [number])
    # Text is compared as written, so 5.10 is not 5.1. But where another import made a column
    # text, DuckDB writes its number 4 as 4.0.
    if number is not None and plain(number) == plain(value):
        return f"{name}::VARCHAR IN (?, ?)", [plain(value), repr(number)]
    return f"{name}::VARCHAR = ?", [value]

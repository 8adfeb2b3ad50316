"""The derived metrics in SQL, from the same formulas that pandas evaluates."""

from dataclasses import dataclass

from jouletrace.loaders.store.database import identifier
from jouletrace.models.metrics import Metric


@dataclass(frozen=True)
class _Term:
    """Stands in for a pandas Series, and records what is done to it."""

    sql: str

    def __str__(self) -> str:
        return self.sql

    def __add__(self, other: object) -> "_Term":
        return _Term(f"({self} + {other})")

    def __sub__(self, other: object) -> "_Term":
        return _Term(f"({self} - {other})")

    def __mul__(self, other: object) -> "_Term":
        return _Term(f"({self} * {other})")

    def __truediv__(self, other: object) -> "_Term":
        return _Term(f"({self} / {other})")

    def fillna(self, other: object) -> "_Term":
        return _Term(f"coalesce({self}, {other})")


class _Columns:
    def __getitem__(self, name: str) -> _Term:
        return _Term(identifier(name))

    __getattr__ = __getitem__


def derived_sql(entry: Metric, is_also_stored: bool) -> str:
    """As in `with_derived`, a value that the user supplied stands where the formula has none."""
    assert entry.formula
    term = entry.formula(_Columns())
    stored = f"TRY_CAST({identifier(entry.name)} AS DOUBLE)" if is_also_stored else "NULL"
    return f"CASE WHEN isfinite({term}) THEN {term} ELSE {stored} END"

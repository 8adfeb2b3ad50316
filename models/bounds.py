"""Bounds on metrics, such as p99_us<=500. Together they are an SLA."""

import re
from dataclasses import dataclass
from typing import Any

from jouletrace.models.filters import identifier
from jouletrace.models.labels import plain, quantity
from jouletrace.models.metrics import metric
from jouletrace.models.parsing import amount
from jouletrace.models.runs import is_missing

DEFAULT_SLA_US = 500.0


@dataclass(frozen=True)
class Bound:
    metric: str
    limit: float
    is_upper: bool = True

    @classmethod
    def parse(cls, text: str) -> "Bound":
        match = re.fullmatch(r"\s*(.*?[^<>\s])\s*(<=|≤|>=|≥)([^<>]+)", text)
        if not match:
            raise ValueError("expected METRIC<=N or METRIC>=N, such as p99_us<=500")
        return cls(match[1], amount(match[3], metric(match[1]).unit), match[2] in ("<=", "≤"))

    def __str__(self) -> str:
        return f"{self.metric}{'<=' if self.is_upper else '>='}{plain(self.limit)}"

    @property
    def words(self) -> str:
        entry, sign = metric(self.metric), "≤" if self.is_upper else "≥"
        return f"{entry.short_noun} {sign} {self.limit:,.12g} {entry.unit}".rstrip()

    def value_words(self, value: float) -> str:
        entry = metric(self.metric)
        if is_missing(value):
            return f"no {entry.short_noun}"
        return f"{entry.short_noun} {quantity(value, entry.unit)}"

    def is_met(self, values: Any) -> Any:
        """Test a number or an array. NaN meets no bound."""
        return values <= self.limit if self.is_upper else values >= self.limit

    @property
    def broken_sql(self) -> str:
        return f"{identifier(self.metric)} {'>' if self.is_upper else '<'} '{self.limit!r}'::DOUBLE"

"""Bounds on a change, such as energy_j>+2%, that make a comparison a gate in CI."""

import math
import re
from dataclasses import dataclass
from typing import TYPE_CHECKING

from jouletrace.models.labels import plain
from jouletrace.models.parsing import finite

if TYPE_CHECKING:
    from jouletrace.models.compare.intervals import Change


@dataclass(frozen=True)
class Gate:
    metric: str
    sign: str
    limit_pct: float

    @classmethod
    def parse(cls, text: str) -> "Gate":
        if not (match := re.fullmatch(r"\s*([^<>]*[^<>\s])\s*([<>]=?)([^<>%]+)%\s*", text)):
            raise ValueError(
                "expected METRIC>+N% or METRIC<-N%, such as 'energy_j>+2%', in quotes for the shell"
            )
        return cls(match[1], match[2], finite(match[3].replace("−", "-")))

    def __str__(self) -> str:
        return (
            f"{self.metric}{self.sign}{'+' if self.limit_pct >= 0 else ''}{plain(self.limit_pct)}%"
        )

    def is_past(self, change_pct: float) -> bool:
        beyond = change_pct - self.limit_pct if ">" in self.sign else self.limit_pct - change_pct
        # A change of exactly the bound must not fall on either side by chance.
        return beyond > -1e-9 if "=" in self.sign else beyond > 1e-9

    def failure(self, change: "Change") -> str | None:
        """Say why the gate stays shut, if it does. One that cannot be tested stays shut."""
        if not change.pairs:
            return f"{self} cannot be tested: no setting has {self.metric} on both sides."
        if change.basis is None:
            return (
                f"{self} cannot be tested: with one run on each side, nothing says how large the "
                "noise is. Record repeats."
            )
        if not change.is_real:
            return None
        if math.isnan(change.change_pct):
            is_past = self.is_past(math.copysign(math.inf, change.b))
            return f"{self} holds: it went from 0 to {plain(change.b)}." if is_past else None
        if self.is_past(change.change_pct):
            return f"{self} holds: the change is {change.change_words} ({change.interval_words})."
        return None

    def passing_words(self, change: "Change") -> str:
        """Say how a gate was passed, since passing for want of evidence is not the same."""
        passed = f"Passed {self}: the change is {change.change_words}"
        if self.is_past(change.change_pct):
            doubt = "depends on the setting" if change.depends_on_setting else "within the noise"
            return f"{passed}, which is past the bound but {doubt}."
        if self.is_past(change.low_pct) or self.is_past(change.high_pct):
            return f"{passed}, though its interval reaches past the bound."
        return f"{passed}."

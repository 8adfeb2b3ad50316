"""What one task of an import hands back."""

from dataclasses import dataclass, field

from jouletrace.loaders.formats.problems import Problem
from jouletrace.models.runs import Run


@dataclass(frozen=True)
class Converted:
    runs: list[Run] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)
    # Runs that the store already has from these very files, which were therefore not read.
    unchanged: int = 0

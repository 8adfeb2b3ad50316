"""Read and write PLAN.toml."""

from pathlib import Path

import tomlkit

from jouletrace.loaders.formats.toml_files import TomlFile
from jouletrace.loaders.writing import write_whole
from jouletrace.models.plan.saved import PlanFile

_HEADING = "# Written by `jouletrace plan`. Loads are one server's requests a second.\n"


def read_plan(path: Path) -> PlanFile:
    """Raises UserError, with the line at fault."""
    return TomlFile(path).parse(PlanFile)


def plan_text(plan: PlanFile) -> str:
    return _HEADING + tomlkit.dumps(plan.model_dump(exclude_none=True))


def write_plan(path: Path, plan: PlanFile) -> None:
    write_whole(path, [plan_text(plan).encode()])

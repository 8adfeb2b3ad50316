"""The trials of a sweep: what each is to be, their order, and their results in words."""

import itertools
import math
import shlex
from collections.abc import Sequence
from dataclasses import dataclass

from jouletrace.collector.knobs.knob import Level
from jouletrace.collector.sweeps.sweep_file import SweepFile, filled, levels_of
from jouletrace.models.knobs import KNOB_PREFIX, MODE_OF
from jouletrace.models.labels import plain, quantity
from jouletrace.models.metrics import CATALOGUE
from jouletrace.models.runs import Run, digest

ASKED = "asked_"


@dataclass(frozen=True)
class TrialSpec:
    """What one trial is to run."""

    system: str
    load: float | None
    # By the names of `levels_of`.
    setting: dict[str, Level]
    repeat: int

    @property
    def key(self) -> str:
        """A hash of the trial, which stays the same however the rest of the grid changes."""
        about = {"system": self.system, "load": self.load, "repeat": self.repeat}
        return digest(about | self.setting)

    @property
    def words(self) -> str:
        values = {"load": self.load} | self.setting
        named = (f"{name}={plain(value)}" for name, value in values.items() if value is not None)
        return " ".join([self.system, *named])

    def command(self, file: SweepFile, template: Sequence[str]) -> list[str]:
        values: Run = dict.fromkeys(file.knob_placeholders, "default") | self.fields()
        values |= {name.removeprefix(KNOB_PREFIX): level for name, level in self.setting.items()}
        values |= {"campaign": file.campaign, "interface": file.spec.interface}
        values["duration_s"] = file.spec.workload.duration_s
        return file.placed(filled(template, values), template == file.spec.workload.command)

    def fields(self) -> Run:
        """Give the fields that its run holds even if the machine refuses the setting."""
        asked = {
            ASKED + name: level
            for name, level in self.setting.items()
            if not name.startswith(KNOB_PREFIX) and not (name in MODE_OF and isinstance(level, str))
        }
        own = {name: level for name, level in self.setting.items() if name.startswith(KNOB_PREFIX)}
        return {"system": self.system, "load": self.load, "repeat": self.repeat} | asked | own


def plan_trials(file: SweepFile) -> list[TrialSpec]:
    """List the trials in shuffled rounds, one a repeat, so that drift favours no setting."""
    spec, grids = file.spec, {name: levels_of(system) for name, system in file.systems.items()}
    loads: list[float | None] = [*spec.workload.loads] or [None]
    settings = sum(math.prod(map(len, grid.values())) for grid in grids.values())
    cells = file.settings.limit("max_grid_cells")
    if (total := settings * len(loads) * spec.repeats) > cells.most:
        raise file.error(
            ("systems",),
            cells.refusal(f"the grid has {total:,} trials, which `jouletrace tune` can search"),
        )
    trials = [
        TrialSpec(name, load, dict(zip(grid, levels, strict=True)), repeat)
        for name, grid in grids.items()
        for levels in itertools.product(*grid.values())
        for load in loads
        for repeat in range(spec.repeats)
    ]
    return sorted(trials, key=lambda t: (t.repeat, digest({"seed": spec.seed, "trial": t.key})))


def planned_rows(file: SweepFile, trials: list[TrialSpec]) -> list[Run]:
    """Give the rows of a dry run. A knob holds a number, and its mode says if there is none."""
    names = dict.fromkeys(name for system in file.systems.values() for name in levels_of(system))
    rows = []
    for number, trial in enumerate(trials, 1):
        row: Run = {"trial": number, "system": trial.system, "load": trial.load}
        for name in names:
            level = trial.setting.get(name)
            if name in MODE_OF:
                row[MODE_OF[name]] = "fixed" if isinstance(level, float) else level
                level = level if isinstance(level, float) else None
            row[name] = level
        command = shlex.join(trial.command(file, file.spec.workload.command))
        rows.append(row | {"repeat": trial.repeat, "command": command})
    return rows


def time_words(seconds: float) -> str:
    if seconds < 90:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"


def result_words(run: Run) -> str:
    """Describe a trial in one line. Redrawing a live bar would wake the cores being measured."""
    if run.get("status") == "failed":
        return f"failed: {run['notes']}"
    parts = [f"p99 {quantity(run['p99_us'], 'µs')}"] if run.get("p99_us") else []
    if run.get("mean_us") and not parts:
        parts.append(f"mean {quantity(run['mean_us'], 'µs')}")
    if run.get("energy_j"):
        parts.append(quantity(run["energy_j"], "J"))
    elif run.get("cpu_busy_s"):
        parts.append(f"CPU busy {quantity(run['cpu_busy_s'], 's')}")
    for name, watts in run.items():
        if name.endswith("_power_w") and name not in CATALOGUE:
            parts.append(f"{name.removesuffix('_power_w')} {quantity(watts, 'W')}")
    if run.get("time_s"):
        parts.append(f"over {quantity(run['time_s'], 's')}")
    return ", ".join(parts) + (
        f" (suspect: {run['notes']})" if run.get("status") == "suspect" else ""
    )

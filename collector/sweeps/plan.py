"""The trials of a sweep, their order, and which of them a store already has."""

import itertools
import math
import shlex
from collections.abc import Sequence
from dataclasses import dataclass

from collector.host import Host
from collector.knobs.knob import Level
from collector.sweeps.commands import filled
from collector.sweeps.sweep_file import KNOB_NAMES, SweepFile, levels_of
from loaders.settings import limit
from loaders.store.catalog import Catalog
from loaders.store.store import Store
from models.errors import UserError
from models.filters import MODE_OF
from models.labels import plain
from models.runs import KNOB_PREFIX, Run, digest

ASKED = "asked_"


@dataclass(frozen=True)
class Trial:
    system: str
    load: float | None
    # By the names of `levels_of`.
    setting: dict[str, Level]
    repeat: int

    @property
    def key(self) -> str:
        """The same whenever the file asks for it, however else the grid has changed."""
        about = {"system": self.system, "load": self.load, "repeat": self.repeat}
        return digest(about | self.setting)

    @property
    def words(self) -> str:
        values = {"load": self.load} | self.setting
        named = (f"{name}={plain(value)}" for name, value in values.items() if value is not None)
        return " ".join([self.system, *named])

    def command(self, file: SweepFile, template: Sequence[str]) -> list[str]:
        values: Run = dict.fromkeys(KNOB_NAMES, "default") | self.fields()
        values |= {name.removeprefix(KNOB_PREFIX): level for name, level in self.setting.items()}
        values |= {"campaign": file.campaign, "interface": file.spec.interface}
        values["duration_s"] = file.spec.workload.duration_s
        return filled(template, values)

    def fields(self) -> Run:
        """What its run holds even if the machine refuses the setting."""
        asked = {
            ASKED + name: level
            for name, level in self.setting.items()
            if name in KNOB_NAMES and not isinstance(level, str)
        }
        own = {name: level for name, level in self.setting.items() if name.startswith(KNOB_PREFIX)}
        return {"system": self.system, "load": self.load, "repeat": self.repeat} | asked | own


def plan_trials(file: SweepFile) -> list[Trial]:
    """Each repeat is a whole round, shuffled afresh, so drift over time favours no setting."""
    spec, grids = file.spec, {name: levels_of(system) for name, system in file.systems.items()}
    loads: list[float | None] = [*spec.workload.loads] or [None]
    settings = sum(math.prod(map(len, grid.values())) for grid in grids.values())
    cells = limit("max_grid_cells")
    if (total := settings * len(loads) * spec.repeats) > cells.most:
        raise file.error(
            ("systems",),
            cells.refusal(f"the grid has {total:,} trials, which `jouletrace tune` can search"),
        )
    trials = [
        Trial(name, load, dict(zip(grid, levels, strict=True)), repeat)
        for name, grid in grids.items()
        for levels in itertools.product(*grid.values())
        for load in loads
        for repeat in range(spec.repeats)
    ]
    return sorted(trials, key=lambda t: (t.repeat, digest({"seed": spec.seed, "trial": t.key})))


def method_key(file: SweepFile, host: Host) -> str:
    """A hash of what must not change between runs that will be averaged as repeats."""
    spec = file.spec
    arguments = {f"argument{index}": word for index, word in enumerate(spec.workload.command)}
    about = {"interface": spec.interface, "delay_method": spec.delay_method}
    return digest(arguments | about | {"s": spec.workload.duration_s, "fake": host.is_stand_in})


def sweep_key(file: SweepFile, host: Host, trial: Trial) -> str:
    return f"{method_key(file, host)}/{_policy_key(file, trial.system)}{trial.key}"


def _policy_key(file: SweepFile, name: str) -> str:
    """Like the method, but of one system, so that others can be added to a campaign."""
    system = file.systems[name]
    # A server that was restarted is still the same one.
    policies = system.model_dump_json(
        include={"nmap", "carb"}, exclude={"carb": {"pid"}}, exclude_defaults=True
    )
    if policies == "{}" and not file.server_of(name):
        return ""
    return digest({"policies": policies, "server": shlex.join(file.server_of(name))}) + "/"


def stored_trials(store: Store, file: SweepFile, host: Host) -> dict[str, bool]:
    """By key, whether the trial has ever worked."""
    runs = Catalog(store).frame(
        "WHERE campaign = ? AND workload = ?", [file.campaign, file.spec.workload.name]
    )
    if "sweep_key" not in runs:
        return {}
    runs = runs[runs.sweep_key.notna()]
    is_ours = runs.sweep_key.str.startswith(f"{method_key(file, host)}/")
    if (runs.status[~is_ours] != "failed").any():
        raise UserError(
            f"Campaign {file.campaign!r} has {file.spec.workload.name} runs made with another "
            "command, duration, interface or machine tree, and they would be averaged with these. "
            "Name a new one with --campaign."
        )
    worked: dict[str, bool] = {}
    policies = {name: _policy_key(file, name) for name in file.systems}
    for key, system, status in runs.loc[is_ours, ["sweep_key", "system", "status"]].to_numpy():
        policy, slash, trial = key.partition("/")[2].rpartition("/")
        if policies.get(system) == policy + slash:
            worked[trial] = worked.get(trial, False) or status != "failed"
        elif system in policies and status != "failed":
            raise UserError(
                f"Campaign {file.campaign!r} has runs of {system} under another policy or server, "
                "and they would be averaged with these. Rename the system, or name a new campaign "
                "with --campaign."
            )
    return worked


def planned_rows(file: SweepFile, trials: list[Trial]) -> list[Run]:
    """For a dry run. As in a run, a knob holds a number, and its mode says if there is none."""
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

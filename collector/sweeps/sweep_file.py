"""A sweep file: read, and checked against itself and against the machine."""

import re
import shutil
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from jouletrace.collector.host import NET_FOLDER, Host
from jouletrace.collector.knobs.affinity import Affinity
from jouletrace.collector.knobs.floors import STATIC_GOVERNORS
from jouletrace.collector.knobs.knob import Grid, Knob
from jouletrace.collector.meters.meter import Meter
from jouletrace.collector.sweeps.spec import KNOB_NAMES, Levels, Spec, System
from jouletrace.loaders.formats.problems import printable
from jouletrace.loaders.formats.toml_files import Keys, TomlFile, did_you_mean
from jouletrace.loaders.progress import Say
from jouletrace.loaders.settings import DEFAULTS, Settings
from jouletrace.models.errors import UserError
from jouletrace.models.knobs import KNOB_PREFIX
from jouletrace.models.labels import plain

BASELINE = "linux_default"
# These are placeholders in every file. Any other knob is one only where it is swept, so that an
# option may bear its name.
_ALWAYS_FILLED = ("itr_us", "dvfs_ghz", "power_cap_w", "sleep_limit_us")
_ALWAYS_KNOWN = ("campaign", "system", "interface", "repeat")
_OWN_NAME = re.compile(r"[a-z][a-z0-9_]*")
_DEFAULT_POLICIES = {"itr_us": "default", "dvfs_ghz": "governor"}

Fault = tuple[Keys, str]
# Other braces, as in JSON, awk or ${HOME}, are left alone.
_PLACEHOLDER = re.compile(r"\{(\{\w+\})\}|(?<!\$)\{([A-Za-z_]\w*)\}")


def levels_of(system: System) -> dict[str, Levels]:
    """The machine's knobs by name, then the workload's own under their run fields."""
    ours = {name: levels for name in KNOB_NAMES if (levels := getattr(system, name))}
    options = {KNOB_PREFIX + name: levels for name, levels in system.options.items()}
    return ours | system.knobs | options


def _completed(system: System) -> System:
    """NMAP needs a governor to fall back to, even on a machine that was found pinned."""
    is_open = system.nmap and not system.dvfs_ghz
    return system.model_copy(update={"dvfs_ghz": ["governor"]}) if is_open else system


class SweepFile:
    is_on_testbed = False

    def __init__(
        self, path: Path, campaign: str | None = None, *, settings: Settings = DEFAULTS
    ) -> None:
        self.path, self.settings = path, settings
        # Commands run here, so that a script can lie beside the file.
        self.folder = path.absolute().parent
        self._toml = TomlFile(path)
        self.spec = self._toml.parse(Spec)
        self.campaign = campaign or self.spec.campaign or printable(path.stem)
        self.systems = {name: _completed(each) for name, each in self.spec.systems.items()}
        self._raise(self._own_faults())
        if self.spec.baseline and BASELINE not in self.systems:
            self.systems[BASELINE] = self._baseline()

    @property
    def knob_names(self) -> list[str]:
        """Those of the machine's knobs that some system changes."""
        used = {name for each in self.systems.values() for name in levels_of(each)}
        return [name for name in (*KNOB_NAMES, *self.spec.knobs) if name in used]

    @property
    def knob_placeholders(self) -> list[str]:
        return list(dict.fromkeys([*_ALWAYS_FILLED, *self.knob_names]))

    @property
    def declared_knobs(self) -> dict[str, str]:
        """The path of each knob that the file declares."""
        return {
            name: knob.pattern.replace("{interface}", self.spec.interface)
            for name, knob in self.spec.knobs.items()
        }

    @property
    def has_load_placeholder(self) -> bool:
        commands = (command for name in self.systems for _, command in self._commands(name))
        return any("load" in placeholders(command) for command in commands)

    def server_of(self, system: str) -> list[str]:
        return self.systems[system].server or self.spec.workload.server

    def add_baseline_for(self, system: str) -> None:
        """Make sure of a stock system, which by default runs the same server as this one."""
        if BASELINE not in self.spec.systems:
            server = {"server": self.systems[system].server}
            self.systems[BASELINE] = self._baseline().model_copy(update=server)

    def placed(self, command: list[str], is_load: bool) -> list[str]:
        """Give a filled command as it is to be run. Only the test bed changes it."""
        return command

    def program_of(self, command: Sequence[str]) -> str:
        """Name the program that this machine must have for a command."""
        return command[0]

    def error(self, keys: Keys, cause: str) -> UserError:
        return UserError(self._toml.fault(keys, cause))

    def check_machine(self, knobs: Mapping[str, Knob], say: Say = lambda _: None) -> None:
        """Raise, before anything is changed, whatever would fail trial after trial."""
        self._raise(self._machine_faults(knobs))
        grids = [levels_of(self.systems[name]) for name in self.spec.systems]
        warnings = (
            w for grid in grids for n in knobs if n in grid for w in knobs[n].warnings(grid)
        )
        for warning in dict.fromkeys(warnings):
            say(f"warning: {warning}.")

    def meters(self, host: Host) -> list[Meter]:
        """Give the file's own meters. Each is read once, so that a broken one is known now."""
        meters, faults = [], []
        for name, spec in self.spec.meters.items():
            try:
                meters.append(spec.meter(name, host, self.folder))
                meters[-1].check()
            except UserError as error:
                faults.append((("meters", name), str(error)))
        self._raise(iter(faults))
        return meters

    def _raise(self, faults: Iterator[Fault]) -> None:
        if found := [self._toml.fault(*fault) for fault in faults]:
            raise UserError("\n".join(dict.fromkeys(found)))

    def _baseline(self) -> System:
        """The kernel's own policies, and the first value of each of the workload's options."""
        policies = {n: level for n, level in _DEFAULT_POLICIES.items() if n in self.knob_names}
        systems = reversed(self.systems.values())
        options = {name: levels[0] for each in systems for name, levels in each.options.items()}
        return System.model_validate(policies | {"options": options})

    def _commands(self, system: str) -> Iterator[tuple[Keys, list[str]]]:
        for key in ("command", "before", "after"):
            yield ("workload", key), getattr(self.spec.workload, key)
        own = self.systems[system]
        place = ("systems", system) if own.server else ("workload",)
        yield (*place, "server"), self.server_of(system)
        if own.carb:
            yield ("systems", system, "carb", "latency_command"), own.carb.latency_command

    def _own_faults(self) -> Iterator[Fault]:
        workload, tuned = self.spec.workload, self.spec.tune.system
        if not self.systems:
            yield ("systems",), "give at least one, such as [systems.linux_tuned]."
        if workload.duration_s and workload.duration_s >= workload.time_limit_s:
            yield ("workload", "duration_s"), f"raise time_limit_s ({workload.time_limit_s:g})."
        if tuned is not None and tuned not in self.systems:
            yield ("tune", "system"), f"no such system. {did_you_mean(tuned, list(self.systems))}"
        for name, system in self.systems.items():
            if not name.strip():
                yield ("systems", name), "a name cannot be empty."
            yield from self._policy_faults(name, system)
            yield from self._placeholder_faults(name, system)
        yield from self._declared_faults()

    def _declared_faults(self) -> Iterator[Fault]:
        taken = (*_ALWAYS_KNOWN, "load", "duration_s", *KNOB_NAMES)
        for knob in self.spec.knobs:
            if not _OWN_NAME.fullmatch(knob) or knob in taken or knob.startswith(KNOB_PREFIX):
                yield (
                    ("knobs", knob),
                    "use a name of your own, in lower-case letters, digits and _.",
                )
        for name, system in self.systems.items():
            for knob in (knob for knob in system.knobs if knob not in self.spec.knobs):
                cause = f"declare it first, as [knobs.{knob}] with a path or a sysctl."
                yield ("systems", name, "knobs", knob), cause

    def _policy_faults(self, name: str, system: System) -> Iterator[Fault]:
        is_fixed = (not isinstance(n, str) or n in STATIC_GOVERNORS for n in system.dvfs_ghz)
        if system.nmap and any(is_fixed):
            cause = "under nmap, name the governor to fall back to: one that follows the load."
            yield ("systems", name, "dvfs_ghz"), cause
        if (carb := system.carb) and not (carb.pid or carb.pid_file or self.server_of(name)):
            yield ("systems", name, "carb"), "give pid or pid_file, or start a server to govern."

    def _placeholder_faults(self, name: str, system: System) -> Iterator[Fault]:
        workload, used = self.spec.workload, set()
        optional = {"load": workload.loads, "duration_s": workload.duration_s}
        known = [*_ALWAYS_KNOWN, *self.knob_placeholders, *optional, *system.options]
        for keys, command in self._commands(name):
            for word in placeholders(command):
                used.add(word)
                if word in optional and not optional[word]:
                    key = "loads" if word == "load" else word
                    yield keys, f"{{{word}}} needs workload.{key}."
                elif word not in known:
                    advice = (
                        f"{did_you_mean(word, known)} For the text itself, write {{{{{word}}}}}."
                    )
                    yield keys, f"{{{word}}} has no value in system {name}. {advice}"
        if len(workload.loads) > 1 and "load" not in used:
            yield ("workload", "loads"), "no command has {load}, so the loads would not differ."
        for option in system.options:
            keys = ("systems", name, "options", option)
            if not _OWN_NAME.fullmatch(option) or known.count(option) > 1:
                yield keys, "use a name of your own, in lower-case letters, digits and _."
            elif option not in used:
                yield keys, f"no command has {{{option}}}."

    def _machine_faults(self, knobs: Mapping[str, Knob]) -> Iterator[Fault]:
        has_interface = knobs["itr_us"].host.exists(f"{NET_FOLDER}/{self.spec.interface}")
        if not has_interface:
            yield from _caught(("interface",), knobs["itr_us"], {})
        for name in self.spec.systems:
            system = self.systems[name]
            if system.carb and system.carb.pid:
                affinity = Affinity(knobs["itr_us"].host, system.carb.pid, system.carb.cpus)
                yield from _caught(
                    ("systems", name, "carb"), affinity, {affinity.name: [system.carb.min_cores]}
                )
            grid = levels_of(system)
            for key, knob in knobs.items():
                if key in grid and (has_interface or knob.is_machine_wide):
                    place = ("knobs", key) if key in system.knobs else (key,)
                    yield from _caught(("systems", name, *place), knob, grid)
            for keys, command in self._commands(name):
                program = self.program_of(command) if command else ""
                if program and not placeholders([program]) and not self._can_run(program):
                    yield keys, f"there is no program {program!r} to run."

    def _can_run(self, program: str) -> bool:
        return bool(shutil.which(self.folder / program if "/" in program else program))


def _caught(keys: Keys, knob: Knob, grid: Grid) -> Iterator[Fault]:
    try:
        knob.describe()
        for level in grid.get(knob.name, ()):
            knob.check(level, grid)
    except UserError as error:
        yield keys, str(error)


def placeholders(command: Sequence[str]) -> list[str]:
    return [match[2] for word in command for match in _PLACEHOLDER.finditer(word) if match[2]]


def filled(command: Sequence[str], values: Mapping[str, float | str]) -> list[str]:
    return [_PLACEHOLDER.sub(lambda m: m[1] or plain(values[m[2]]), word) for word in command]

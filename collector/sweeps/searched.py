"""The knobs of a sweep file that the tuner searches."""

from dataclasses import dataclass

from jouletrace.collector.knobs.knob import Level
from jouletrace.collector.sweeps.sweep_file import BASELINE, SweepFile, levels_of
from jouletrace.collector.sweeps.trials import TrialSpec
from jouletrace.models.errors import UserError
from jouletrace.models.tuner.space import Setting, Space


@dataclass(frozen=True)
class Searched:
    """A system's knobs, split into those to search and those that hold throughout."""

    system: str
    space: Space
    held: dict[str, Level]

    @classmethod
    def of(cls, file: SweepFile, name: str | None) -> "Searched":
        names = [name] if name else [n for n in file.spec.systems if _numbers(file, n)]
        names = [n for n in names if n != BASELINE] or names
        if name and name not in file.systems:
            raise UserError(f"{file.path} has no system {name!r}, only {', '.join(file.systems)}.")
        if len(names) > 1:
            raise file.error(("systems",), f"choose one of {', '.join(names)} with --system.")
        if not names or not (numbers := _numbers(file, names[0])):
            raise file.error(("systems",), "to tune, give some knob two or more numbers.")
        held = {}
        for knob, levels in levels_of(file.systems[names[0]]).items():
            if knob not in numbers:
                usable = [level for level in levels if not isinstance(level, str)] or levels
                if len(usable) > 1:
                    raise file.error(("systems", names[0]), f"{knob} needs numbers, or one name.")
                held[knob] = usable[0]
        return cls(names[0], Space(numbers), held)

    def trial(self, setting: Setting, load: float | None, repeat: int = 0) -> TrialSpec:
        return TrialSpec(self.system, load, self.held | dict(setting), repeat)


def _numbers(file: SweepFile, system: str) -> dict[str, list[float]]:
    numbers = {
        knob: [level for level in levels if not isinstance(level, str)]
        for knob, levels in levels_of(file.systems[system]).items()
    }
    return {knob: levels for knob, levels in numbers.items() if len(levels) > 1}

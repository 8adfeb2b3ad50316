"""Turbo, which AMD and the kernel call boost."""

from jouletrace.collector.host import CPU_FOLDER
from jouletrace.collector.knobs.knob import FileKnob, FileWrite, KnobError, Level, State
from jouletrace.models.runs import Run

# The files that switch it, and the value that turns it off.
_OFF = {f"{CPU_FOLDER}/intel_pstate/no_turbo": 1, f"{CPU_FOLDER}/cpufreq/boost": 0}


class Turbo(FileKnob):
    """A level is "on" or "off"."""

    name = "turbo"

    def is_on(self) -> bool:
        """Tell whether any CPU has it. On a machine with no switch, it is neither on nor off."""
        return any(self._states())

    def is_off(self) -> bool:
        """Tell whether the machine's main switch is off."""
        return any(self.host.read_optional(path) == str(off) for path, off in _OFF.items())

    def describe(self) -> str:
        if not (paths := self.paths()):
            raise KnobError("This machine has no switch for turbo.")
        return paths[0]

    def current(self) -> Run:
        states = self._states()
        return {self.column: "on" if states.pop() else "off"} if len(states) == 1 else {}

    def paths(self) -> list[str]:
        """Newer kernels have a switch for each policy too, which the main one overwrites."""
        main = [path for path in _OFF if self.host.read_optional(path)][:1]
        own = self.host.glob(f"{CPU_FOLDER}/cpufreq", "policy*/boost") if main else []
        return main + [path for path in own if self.host.read_optional(path)]

    def writes(self, level: Level, found: State) -> list[FileWrite]:
        paths = self.paths() if level == "on" else self.paths()[:1]
        return [FileWrite(path, _OFF.get(path, 0) ^ (level == "on")) for path in paths]

    def _states(self) -> set[bool]:
        if self.is_off():
            return {False}
        paths = self.paths()
        return {self.host.read(path) != str(_OFF.get(path, 0)) for path in paths[1:] or paths}

"""Which sleep states the CPUs may enter, and the governor that chooses among them."""

from jouletrace.collector.host import CPU_FOLDER
from jouletrace.collector.knobs.knob import (
    ALONE,
    FileKnob,
    FileWrite,
    Grid,
    KnobError,
    Level,
    State,
)
from jouletrace.models.runs import Run

_CPUIDLE = f"{CPU_FOLDER}/cpuidle"


class SleepLimit(FileKnob):
    """A level is the longest exit latency allowed.

    It uses each state's switch. /dev/cpu_dma_latency holds only while a process keeps it open,
    so a tuned setting could not outlast the tuner.
    """

    name = "sleep_limit_us"

    def describe(self) -> str:
        named = {
            self.host.read(f"{state}/name"): latency_us
            for state, latency_us in self._latencies_us().items()
        }
        if not named:
            raise KnobError("This machine has no cpuidle driver, so no sleep states to limit.")
        return "cpuidle's " + ", ".join(f"{name} ({us} µs)" for name, us in named.items())

    def check(self, level: Level, beside: Grid = ALONE) -> None:
        self.describe()
        if float(level) < (least_us := min(self._latencies_us().values())):
            raise KnobError(f"The lightest sleep state here takes {least_us} µs to leave.")

    def current(self) -> Run:
        allowed_us = [
            latency_us
            for state, latency_us in self._latencies_us().items()
            if self.host.read(f"{state}/disable") == "0"
        ]
        return {self.column: float(max(allowed_us))} if allowed_us else {}

    def paths(self) -> list[str]:
        return [f"{state}/disable" for state in self._latencies_us()]

    def writes(self, level: Level, found: State) -> list[FileWrite]:
        # A state that was off stays off: it may have been turned off for a fault.
        return [
            FileWrite(path, 1 if latency_us > float(level) else found.get(path, 0))
            for state, latency_us in self._latencies_us().items()
            for path in [f"{state}/disable"]
        ]

    def _latencies_us(self) -> dict[str, int]:
        states = self.host.glob(CPU_FOLDER, "cpu[0-9]*/cpuidle/state[0-9]*")
        return {state: int(self.host.read(f"{state}/latency")) for state in states}


class IdleGovernor(FileKnob):
    name = "idle_governor"

    def describe(self) -> str:
        if self.host.read_optional(f"{_CPUIDLE}/current_driver") in (None, "none"):
            raise KnobError("This machine has no cpuidle driver, so its idle governor never runs.")
        return f"cpuidle's governor: {', '.join(self._offered())}"

    def check(self, level: Level, beside: Grid = ALONE) -> None:
        self.describe()
        if level not in (offered := self._offered()):
            raise KnobError(
                f"This kernel has no idle governor {level!r}, only {', '.join(offered)}."
            )

    def current(self) -> Run:
        return self._common_value()

    def paths(self) -> list[str]:
        return [f"{_CPUIDLE}/current_governor"]

    def writes(self, level: Level, found: State) -> list[FileWrite]:
        return [FileWrite(path, str(level)) for path in self.paths()]

    def _offered(self) -> list[str]:
        return self.host.read(f"{_CPUIDLE}/available_governors").split()

"""Keep CPUs out of the sleep states that take too long to leave."""

from functools import partial

from jouletrace.collector.host import CPU_FOLDER
from jouletrace.collector.knobs.knob import Knob, KnobError, Level, State, try_all, write_checked
from jouletrace.models.runs import Run

FIELD = "knob_sleep_limit_us"


class SleepLimit(Knob):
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

    def check(self, level: Level) -> None:
        self.describe()
        if float(level) < (least_us := min(self._latencies_us().values())):
            raise KnobError(f"The lightest sleep state here takes {least_us} µs to leave.")

    def current(self) -> Run:
        allowed_us = [
            latency_us
            for state, latency_us in self._latencies_us().items()
            if self.host.read(f"{state}/disable") == "0"
        ]
        return {FIELD: float(max(allowed_us))} if allowed_us else {}

    def snapshot(self) -> State:
        switches = (f"{state}/disable" for state in self._latencies_us())
        return {path: self.host.read(path) for path in switches}

    def apply(self, level: Level, found: State) -> None:
        # A state that was off stays off: it may have been turned off for a fault.
        for state, latency_us in self._latencies_us().items():
            path = f"{state}/disable"
            write_checked(self.host, path, 1 if latency_us > float(level) else found.get(path, 0))

    def restore(self, found: State) -> None:
        try_all(*(partial(write_checked, self.host, *entry) for entry in found.items()))

    def _latencies_us(self) -> dict[str, int]:
        states = self.host.glob(CPU_FOLDER, "cpu[0-9]*/cpuidle/state[0-9]*")
        return {state: int(self.host.read(f"{state}/latency")) for state in states}

"""A frequency governor that follows one core's utilisation, as Linux's ondemand does."""

from jouletrace.models.policies.utilisation import Ondemand
from jouletrace.models.simulator.recipe import Governor, Machine


class UtilisationGovernor:
    def __init__(self, rule: Governor, machine: Machine) -> None:
        self._period_ns = rule.period_us * 1e3
        self._ondemand = Ondemand(machine.min_ghz, machine.max_ghz, rule.top_speed_above)
        self._ghz = machine.max_ghz
        self._since_ns = 0.0
        self._idle_ns = 0.0

    def ghz(self, now_ns: float, idle_ns: float) -> float:
        """The frequency for work that starts now, after `idle_ns` without any."""
        self._idle_ns += idle_ns
        elapsed_ns = now_ns - self._since_ns
        if elapsed_ns >= self._period_ns:
            self._ghz = self._ondemand.ghz(1 - self._idle_ns / elapsed_ns)
            self._since_ns, self._idle_ns = now_ns, 0.0
        return self._ghz

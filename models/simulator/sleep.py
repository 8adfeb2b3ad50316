"""Idle policy: how deeply a core sleeps between two pieces of work."""

from bisect import bisect_right

from jouletrace.models.simulator.recipe import Machine

# In place of an index into the machine's sleep states: the core did not halt.
AWAKE = -1


def stay_awake(idle_ns: float) -> int:
    """The idle policy of a core that polls."""
    return AWAKE


class Sleeper:
    def __init__(self, machine: Machine, smoothing: float | None) -> None:
        """`smoothing` weighs the newest idle period in a prediction; None always sleeps deepest."""
        self._entry_ns = [state.entry_us * 1e3 for state in machine.sleep_states]
        self._worthwhile_ns = [state.worthwhile_us * 1e3 for state in machine.sleep_states]
        self._predicts = smoothing is not None
        self._smoothing = smoothing or 0.0
        self._expected_ns = 0.0

    def state(self, idle_ns: float) -> int:
        """The state that an idle period ended in. One cut short never reaches the chosen state."""
        reached = bisect_right(self._entry_ns, idle_ns) - 1
        if not self._predicts:
            return reached
        # The choice is made before the period's length is known.
        chosen = bisect_right(self._worthwhile_ns, self._expected_ns) - 1
        self._expected_ns += self._smoothing * (idle_ns - self._expected_ns)
        return chosen if chosen < reached else reached

    def state_until_timer(self, idle_ns: float) -> int:
        """A core that waits for its own timer knows how long it has."""
        reached = bisect_right(self._entry_ns, idle_ns)
        return min(reached, bisect_right(self._worthwhile_ns, idle_ns)) - 1

"""CARB (Zhan et al.): search for the number of active cores with the lowest tail.

Too few cores queue requests; too many sleep deeply between them and are slow to wake.
"""

from dataclasses import dataclass
from enum import Enum


class State(Enum):
    IDLE = "S0"
    SCALING_UP = "S1"
    SCALING_DOWN = "S2"


class Action(Enum):
    HOLD = "hold"
    UP = "up"
    DOWN = "down"
    BURST = "burst"


@dataclass(frozen=True)
class CarbRule:
    """The defaults are the paper's."""

    max_cores: int
    min_cores: int = 2
    step_cores: int = 1
    # δ_r and r_th, both on the change of the request rate from one epoch to the next.
    rate_margin_rps: float = 5_000
    burst_rps: float = 20_000
    # δ_y, as a share of the last epoch's latency. The paper takes it of the average, which one
    # overloaded epoch would inflate for good.
    latency_margin: float = 0.1

    def __post_init__(self) -> None:
        if not 1 <= self.min_cores <= self.max_cores:
            raise ValueError(f"min_cores must be from 1 to {self.max_cores}, not {self.min_cores}")
        if self.step_cores < 1:
            raise ValueError(f"step_cores must be at least 1, not {self.step_cores}")


class Carb:
    """Algorithms 1 to 3. Call `on_epoch` after each epoch, then run on `cores` cores."""

    def __init__(self, rule: CarbRule) -> None:
        self.rule = rule
        self.cores = self._cores_before = rule.max_cores
        self.state = State.SCALING_DOWN
        self._last: tuple[float, float] | None = None

    def on_epoch(self, rate_rps: float, latency_us: float | None) -> Action:
        """`latency_us` is the epoch's tail latency, or None if no request was timed."""
        last, cores = self._last, self.cores
        if latency_us is not None:
            self._last = (rate_rps, latency_us)
        if last is None:
            return Action.HOLD
        last_rps, last_us = last
        # A stalled server reports no latency, and must still get its cores.
        if rate_rps - last_rps > self.rule.burst_rps:
            self._last = (rate_rps, last_us if latency_us is None else latency_us)
            self.cores = self._cores_before = self.rule.max_cores
            self.state = State.SCALING_DOWN
            return Action.BURST
        if latency_us is not None:
            self._decide(rate_rps - last_rps, latency_us, last_us * (1 + self.rule.latency_margin))
        if self.cores == cores:
            return Action.HOLD
        return Action.UP if self.cores > cores else Action.DOWN

    def _decide(self, rise_rps: float, latency_us: float, tolerated_us: float) -> None:
        if self.state is not State.IDLE:
            if latency_us < tolerated_us:
                self._step(self.state)
            else:
                self.cores, self.state = self._cores_before, State.IDLE
        elif rise_rps > self.rule.rate_margin_rps:
            self._step(State.SCALING_UP)
        elif rise_rps < -self.rule.rate_margin_rps:
            self._step(State.SCALING_DOWN)
        elif latency_us > tolerated_us:
            self._step(State.SCALING_UP)

    def _step(self, direction: State) -> None:
        rule = self.rule
        step = rule.step_cores if direction is State.SCALING_UP else -rule.step_cores
        self._cores_before = self.cores
        self.cores = min(max(self.cores + step, rule.min_cores), rule.max_cores)
        # A search that meets a limit is over. Only S0 watches the request rate.
        self.state = State.IDLE if self.cores == self._cores_before else direction

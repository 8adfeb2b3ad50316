"""A frequency that follows a core's utilisation, as under Linux's ondemand governor."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Ondemand:
    min_ghz: float
    max_ghz: float
    top_speed_above: float = 0.8

    def ghz(self, busy_fraction: float) -> float:
        """The frequency for the next period, from the share of the last that the core worked."""
        if busy_fraction > self.top_speed_above:
            return self.max_ghz
        return self.min_ghz + max(busy_fraction, 0.0) * (self.max_ghz - self.min_ghz)

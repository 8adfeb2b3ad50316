"""Three axes, projected onto the page. Unlike WebGL, this needs no GPU and saves as vectors."""

import math
from dataclasses import dataclass

import numpy as np

from jouletrace.models.arrays import Array
from jouletrace.models.explore.fields import Scale, short
from jouletrace.models.labels import plain

_MARGIN = 0.05
_MOST_TICKS = 6


@dataclass(frozen=True)
class Camera:
    """With no turn and no tilt, x runs to the right, y up, and z away."""

    turn_deg: float = 30
    tilt_deg: float = 20

    def project(self, places: Array) -> Array:
        """Rows of x, y, z to rows of right, up, away. assets/explore.js has the same rotation."""
        turn, tilt = math.radians(self.turn_deg), math.radians(self.tilt_deg)
        x, y, z = np.asarray(places, dtype=float).T
        ahead = z * math.cos(turn) - x * math.sin(turn)
        right = x * math.cos(turn) + z * math.sin(turn)
        up = y * math.cos(tilt) + ahead * math.sin(tilt)
        return np.stack([right, up, ahead * math.cos(tilt) - y * math.sin(tilt)], axis=-1)


@dataclass(frozen=True)
class Edge:
    """One axis of a cube that spans −0.5 to 0.5."""

    scale: Scale
    # In the scale's straightened units.
    low: float
    high: float

    @classmethod
    def around(cls, scale: Scale, places: Array) -> "Edge":
        even = scale.straighten(places)
        margin = np.ptp(even) * _MARGIN or abs(even[0]) * _MARGIN or 1
        return cls(scale, float(even.min() - margin), float(even.max() + margin))

    def along(self, places: Array) -> Array:
        return (self.scale.straighten(places) - self.low) / (self.high - self.low) - 0.5

    def ticks(self) -> list[tuple[float, str]]:
        if self.scale.categories:
            values = np.arange(len(self.scale.categories), dtype=float)
            labels = list(map(plain, self.scale.categories))
        else:
            values = round_values(self.low, self.high, self.scale.is_log)
            labels = [short(value, 5) for value in values]
        pairs = zip(self.along(values).tolist(), labels, strict=True)
        return [(at, label) for at, label in pairs if abs(at) <= 0.5]


def round_values(low: float, high: float, is_log: bool) -> Array:
    """A few round numbers between two limits, which are exponents if `is_log`."""
    if is_log and high - low >= 1:
        leading = (1, 3) if high - low < 3 else (1,)
        powers = range(math.floor(low), math.ceil(high) + 1, math.ceil((high - low) / _MOST_TICKS))
        values = np.array([digit * 10.0**power for power in powers for digit in leading])
        return values[(values >= 10**low) & (values <= 10**high)]
    if is_log:
        low, high = 10**low, 10**high
    least = (high - low) / _MOST_TICKS
    if least <= 0:
        return np.array([low])
    unit = 10.0 ** math.floor(math.log10(least))
    step = next(unit * digit for digit in (1, 2, 5, 10) if unit * digit >= least)
    return np.arange(math.ceil(low / step), math.floor(high / step) + 1) * step

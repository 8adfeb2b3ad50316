"""The settings that a search may try."""

import math
from collections.abc import Iterable, Mapping

import numpy as np
from numpy.typing import NDArray

from jouletrace.models.arrays import Floats, Mask
from jouletrace.models.errors import UserError
from jouletrace.models.knobs import KNOB_NAMES, knob

# A knob's value: a number, or text such as a mode or a governor's name.
Level = float | str
Setting = dict[str, Level]
# Settings as an array: a row for each, and for each knob the index of its level.
Rows = NDArray[np.intp]

# Up to this size every setting is scored at every trial. Larger grids are sampled.
MOST_ENUMERATED = 2048
# As a share of the highest level. A knob on a log scale acts by ratio, except close to zero.
_LOG_OFFSET = 0.03
# Draws overshoot the range by this much and are clipped, since optima often lie on an edge.
_OVERSHOOT = 0.1


class _Axis:
    """One knob's levels, numbers first, each with a place from 0 to 1."""

    def __init__(self, name: str, given: Iterable[Level]) -> None:
        distinct = set(given)
        texts = sorted(level for level in distinct if isinstance(level, str))
        numbers = np.array(sorted(distinct.difference(texts)), float)
        if not distinct or not np.isfinite(numbers).all():
            raise UserError(f"{name} needs one or more values, all finite.")
        self.levels: list[Level] = [*numbers.tolist(), *texts]
        self.index = {level: at for at, level in enumerate(self.levels)}
        self.number_count = len(numbers)
        self.numbers = np.r_[numbers, np.full(len(texts), np.nan)]
        self.places = np.r_[_places(name, numbers), np.full(len(texts), 0.5)]

    def nearest(self, places: Floats) -> Rows:
        own = self.places[: self.number_count]
        return np.searchsorted((own[1:] + own[:-1]) / 2, places)


def _places(name: str, numbers: Floats) -> Floats:
    """Spread a knob's numbers from 0 to 1, so that results change about evenly along them."""
    if len(numbers) < 2:
        return np.full(len(numbers), 0.5)
    if name not in KNOB_NAMES:
        # Whoever chose 1, 2, 4, 8 or 10, 20, 30 knew the scale of their own knob.
        return np.linspace(0, 1, len(numbers))
    if knob(name).scale == "log" and numbers[0] >= 0:
        numbers = np.log(numbers + _LOG_OFFSET * numbers[-1])
    return np.asarray((numbers - numbers[0]) / (numbers[-1] - numbers[0]))


class Space:
    """Any number of knobs, each with levels that are numbers, text or both."""

    def __init__(self, levels: Mapping[str, Iterable[Level]], *, is_listed: bool = False) -> None:
        """Take every combination of the levels. That grid is never built, so it may be huge.

        With `is_listed`, take only the first levels together, the second levels, and so on.
        """
        columns = {name: list(values) for name, values in levels.items()}
        if not columns:
            raise UserError("There is no knob to tune.")
        self.knobs = tuple(columns)
        self._axes = [_Axis(name, values) for name, values in columns.items()]
        self.levels = [axis.levels for axis in self._axes]
        self.size = math.prod(map(len, self.levels))
        self._listed: Rows | None = None
        if is_listed:
            pairs = zip(self._axes, columns.values(), strict=True)
            indexes = [[axis.index[level] for level in values] for axis, values in pairs]
            self._listed = np.unique(np.column_stack(indexes), axis=0)
            self.size = len(self._listed)
        elif self.size <= MOST_ENUMERATED:
            self._listed = np.array(list(np.ndindex(*map(len, self.levels))))
        # Every setting, or None if they are too many to score.
        self.rows = self._listed if self.size <= MOST_ENUMERATED else None

    def setting(self, row: Rows) -> Setting:
        named = zip(self.knobs, self.levels, row, strict=True)
        return {name: levels[at] for name, levels, at in named}

    def row(self, setting: Mapping[str, Level]) -> Rows:
        named = zip(self.knobs, self._axes, strict=True)
        row = np.array([axis.index.get(setting.get(name, math.nan), -1) for name, axis in named])
        if row.min() < 0 or not (self._listed is None or (self._listed == row).all(axis=1).any()):
            raise UserError(f"{dict(setting)} is not among the settings to search.")
        return row

    def numbers(self, name: str) -> Floats:
        """Give the value of each of a knob's levels, or NaN where it is text."""
        return self._axes[self.knobs.index(name)].numbers

    def places(self, rows: Rows) -> Floats:
        """Put each knob on a scale from 0 to 1. Text stands in the middle."""
        return np.column_stack([axis.places[rows[:, k]] for k, axis in enumerate(self._axes)])

    def is_text(self, rows: Rows) -> Mask:
        return np.asarray(rows >= [axis.number_count for axis in self._axes])

    def squared_gaps(self, a: Rows, b: Rows) -> Floats:
        """Give the squared distance along each knob, between each of `a` and each of `b`.

        Each text level lies off the scale in a direction of its own, at 1 from any other.
        """
        gaps = (self.places(a)[:, None] - self.places(b)) ** 2
        off_scale = 0.5 * self.is_text(a)[:, None] + 0.5 * self.is_text(b)
        return np.asarray(gaps + off_scale * (a[:, None] != b))

    def sample(self, rng: np.random.Generator, count: int) -> Rows:
        if self._listed is not None:
            return rng.choice(self._listed, count)
        places = rng.uniform(-_OVERSHOOT, 1 + _OVERSHOOT, (count, len(self.knobs)))
        drawn = rng.integers(list(map(len, self.levels)), size=places.shape)
        return np.where(self.is_text(drawn), drawn, self._nearest(places))

    def around(self, rng: np.random.Generator, row: Rows, count: int) -> Rows:
        """Draw neighbours. In a grid they are from a single step to a third of the range away."""
        if self._listed is not None:
            distances = self.squared_gaps(row[None], self._listed)[0].sum(axis=1)
            return self._listed[np.argsort(distances, kind="stable")[:count]]
        shape = (count, len(self.knobs))
        steps = rng.standard_normal(shape) * np.exp(rng.uniform(np.log(1e-3), np.log(0.3), shape))
        moved = np.where(self.is_text(row), row, self._nearest(self.places(row[None]) + steps))
        # No step leads to text or away from it, so a few knobs are drawn afresh.
        return np.where(rng.random(shape) < 0.1, self.sample(rng, count), moved)

    def _nearest(self, places: Floats) -> Rows:
        return np.column_stack([axis.nearest(places[:, k]) for k, axis in enumerate(self._axes)])

"""The settings that a search may try."""

import math
from collections.abc import Iterable, Mapping

import numpy as np

from jouletrace.models.arrays import Floats
from jouletrace.models.errors import UserError

Setting = dict[str, float]

# Up to this size every setting is scored at every trial. Larger spaces are sampled.
MOST_ENUMERATED = 2048
# Of the longest delay. Delays act by ratio, except close to zero.
_ITR_OFFSET = 0.03
# Draws overshoot the range by this much and are clipped, since optima often lie on an edge.
_OVERSHOOT = 0.1


class Space:
    """Numeric knobs by name. As arrays, settings are rows with a column per knob."""

    def __init__(self, levels: Mapping[str, Iterable[float]], rows: Floats | None = None) -> None:
        self.knobs = tuple(levels)
        self.levels = [np.unique(np.fromiter(values, float)) for values in levels.values()]
        if not self.knobs:
            raise UserError("There is no knob to tune.")
        for name, values in zip(self.knobs, self.levels, strict=True):
            if not len(values) or not np.isfinite(values).all():
                raise UserError(f"{name} needs one or more values, all finite.")
            if (name == "itr_us" and values[0] < 0) or (name == "dvfs_ghz" and values[0] <= 0):
                raise UserError(f"{name} cannot be {values[0]:g}.")
        self.size = math.prod(map(len, self.levels)) if rows is None else len(rows)
        if rows is None and self.size <= MOST_ENUMERATED:
            mesh = np.meshgrid(*self.levels, indexing="ij")
            rows = np.column_stack([axis.ravel() for axis in mesh])
        self._listed = rows
        # Every setting; None if they are too many to score.
        self.rows = rows if self.size <= MOST_ENUMERATED else None

    @classmethod
    def grid(cls, **levels: Iterable[float]) -> "Space":
        """Every combination of the knobs' values. It is never built, so it may be huge."""
        return cls(levels)

    @classmethod
    def listed(cls, columns: Mapping[str, Iterable[float]]) -> "Space":
        """Only these settings: the first values of the columns, their second values, and so on."""
        values = {name: np.fromiter(column, float) for name, column in columns.items()}
        rows = np.unique(np.column_stack(list(values.values())), axis=0) if values else None
        return cls(values, rows)

    def setting(self, row: Floats) -> Setting:
        return dict(zip(self.knobs, row.tolist(), strict=True))

    def row(self, setting: Mapping[str, float]) -> Floats:
        row = np.array([setting.get(name, np.nan) for name in self.knobs], float)
        if self._listed is None:
            is_inside = all(v in levels for v, levels in zip(row, self.levels, strict=True))
        else:
            is_inside = bool((self._listed == row).all(axis=1).any())
        if not is_inside:
            raise UserError(f"{self.setting(row)} is not among the settings to search.")
        return row

    def unit(self, rows: Floats) -> Floats:
        """Each knob on a scale from 0 to 1, along which results change about evenly."""
        return np.column_stack([self._unit(k, column) for k, column in enumerate(rows.T)])

    def sample(self, rng: np.random.Generator, count: int) -> Floats:
        if self._listed is not None:
            return rng.choice(self._listed, count)
        return self._snap(rng.uniform(-_OVERSHOOT, 1 + _OVERSHOOT, (count, len(self.knobs))))

    def around(self, rng: np.random.Generator, row: Floats, count: int) -> Floats:
        """Neighbours; in a grid, from a single step away to a third of the range."""
        if self._listed is not None:
            distances = ((self.unit(self._listed) - self.unit(row[None])) ** 2).sum(axis=1)
            return self._listed[np.argsort(distances, kind="stable")[:count]]
        shape = (count, len(self.knobs))
        steps = rng.standard_normal(shape) * np.exp(rng.uniform(np.log(1e-3), np.log(0.3), shape))
        return self._snap(self.unit(row[None]) + steps)

    def _unit(self, knob: int, values: Floats) -> Floats:
        low, high = self.levels[knob][[0, -1]]
        if low == high:
            return np.zeros(len(values))
        if self.knobs[knob] == "itr_us":
            offset_us = _ITR_OFFSET * high
            low, high, values = (np.log(delay + offset_us) for delay in (low, high, values))
        return (values - low) / (high - low)

    def _snap(self, unit: Floats) -> Floats:
        columns = []
        for knob, levels in enumerate(self.levels):
            places = self._unit(knob, levels)
            columns.append(levels[np.searchsorted((places[1:] + places[:-1]) / 2, unit[:, knob])])
        return np.column_stack(columns)

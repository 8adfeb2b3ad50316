"""A sweep's settings as the cells of a heat map: a column per delay, and a row per frequency."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from jouletrace.layouts.figures import Trace, axis
from jouletrace.models.arrays import Array
from jouletrace.models.labels import KNOB_TITLES, plain

CELLS: Trace = {"type": "heatmap", "xgap": 1, "ygap": 1, "hoverongaps": False}
_MOST_TICKS = 16


class KnobGrid:
    def __init__(self, settings: pd.DataFrame) -> None:
        delays_us, self.columns = np.unique(settings.itr_us, return_inverse=True)
        frequencies_ghz, self.rows = np.unique(settings.dvfs_ghz, return_inverse=True)
        self._levels = {"itr_us": delays_us, "dvfs_ghz": frequencies_ghz}
        self.shape = len(frequencies_ghz), len(delays_us)

    def shades(self, values: ArrayLike) -> Array:
        """From a number per setting. A cell with no setting is NaN."""
        cells = np.full(self.shape, np.nan)
        cells[self.rows, self.columns] = values
        return cells

    def labels(self, values: list[Any]) -> list[list[Any]]:
        cells = np.full(self.shape, None)
        for row, column, value in zip(self.rows, self.columns, values, strict=True):
            cells[row, column] = value
        return list(cells.tolist())

    def axis(self, knob: str) -> dict[str, Any]:
        names = ["polling" if np.isnan(level) else plain(level) for level in self._levels[knob]]
        step = -(-len(names) // _MOST_TICKS)
        ticks = {"tickvals": list(range(0, len(names), step)), "ticktext": names[::step]}
        limits = [-0.5, len(names) - 0.5]
        return axis(KNOB_TITLES[knob], showgrid=False, showline=False, range=limits, **ticks)

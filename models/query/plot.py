"""Which columns of a query's answer can be plotted, and how they are plotted unless told."""

from dataclasses import dataclass
from numbers import Number

import numpy as np
import pandas as pd

KINDS = ("lines", "dots", "bars")
# More colours than this cannot be told apart, and more names do not fit along an axis.
MOST_COLOURS, MOST_NAMES = 24, 200


@dataclass(frozen=True)
class Plot:
    kind: str
    x: str
    y: str
    colour: str | None
    # The axes with a log scale: "x", "y" or both.
    log: tuple[str, ...] = ()


def is_numeric(column: pd.Series) -> bool:
    """Whole numbers with nulls among them, and exact sums, are Python objects."""
    if column.dtype != object:
        return column.dtype.kind in "iuf" and bool(column.notna().any())
    first = next(iter(column.dropna()), None)
    return isinstance(first, Number) and not isinstance(first, bool)


def as_numbers(column: pd.Series) -> pd.Series:
    numbers = column.astype(float)
    return numbers.where(np.isfinite(numbers))


@dataclass(frozen=True)
class Choices:
    """The columns that each part of a plot may take, in the answer's order."""

    x: list[str]
    y: list[str]
    colour: list[str]
    # Those with more than one value.
    varying: list[str]

    @classmethod
    def of(cls, rows: pd.DataFrame) -> "Choices":
        counts = {name: rows[name].nunique(dropna=False) for name in rows}
        numeric = [name for name in rows if is_numeric(rows[name])]
        return cls(
            [name for name in rows if name in numeric or counts[name] <= MOST_NAMES],
            numeric,
            [name for name in rows if counts[name] <= MOST_COLOURS],
            [name for name in rows if counts[name] > 1],
        )

    @property
    def can_plot(self) -> bool:
        return bool(self.y) and len(self.x) > 1

    @property
    def default_y(self) -> str:
        return self.y[-1]

    def default_x(self, y: str) -> str:
        """Take the first column of numbers that varies, and failing that any that does."""
        others = [name for name in self.x if name != y]
        return min(others, key=lambda name: (name not in self.varying, name not in self.y))

    def default_colour(self, x: str, y: str) -> str | None:
        """Keys come first in most queries, so look before the x column, and at any text."""
        keys = self.x[: self.x.index(x)] + [name for name in self.colour if name not in self.y]
        suited = (n for n in keys if n in self.colour and n in self.varying and n not in (x, y))
        return next(suited, None)


def has_repeated_x(rows: pd.DataFrame, x: str, colour: str | None) -> bool:
    return bool(rows.duplicated(list({x, colour or x})).any())


def default_kind(rows: pd.DataFrame, x: str, colour: str | None) -> str:
    """Lines and bars would mislead where one colour has several values at one x."""
    if has_repeated_x(rows, x, colour):
        return "dots"
    return "lines" if is_numeric(rows[x]) else "bars"


def placed(rows: pd.DataFrame, plot: Plot) -> pd.Series:
    """Tell which rows have a place on the axes: none with a null, and none ≤ 0 on a log scale."""
    kept = pd.Series(True, rows.index)
    for axis, name in (("x", plot.x), ("y", plot.y)):
        if is_numeric(rows[name]):
            values = as_numbers(rows[name])
            kept &= values > 0 if axis in plot.log else values.notna()
    return kept

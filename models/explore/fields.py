"""The columns that a plot can show, users' own included, and how their values are placed."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from jouletrace.models.arrays import Array
from jouletrace.models.filters import NOT_SET
from jouletrace.models.frames import level_values
from jouletrace.models.knobs import is_knob
from jouletrace.models.labels import number, plain, quantity
from jouletrace.models.metrics import CATALOGUE, Metric, metric
from jouletrace.models.workloads import Workload

MOST_LEVELS = 24

_QUARTILES = 4


def field(name: str) -> Metric:
    """Describe a metric or a knob, or one of the other fields that an axis can show."""
    is_other = name in ("system", "status", "repeat")
    return Metric(name, name.capitalize()) if is_other else metric(name)


def noun(name: str) -> str:
    return metric(name).noun


def is_numeric(values: pd.Series) -> bool:
    return values.dtype.kind in "fiu"


def is_chosen(name: str) -> bool:
    """Say whether a field is set by whoever runs the sweep, where a metric is measured."""
    return is_knob(name) or name in ("system", "load", "repeat")


def amount(name: str, value: float) -> str:
    unit = field(name).unit
    return f"{short(value)} {unit}".rstrip() if abs(value) >= 1e6 else quantity(value, unit)


def level_label(name: str, value: str | float, workload: Workload) -> str:
    if isinstance(value, str):
        return value
    if name == "load":
        return workload.load_label(value)
    return f"{plain(value)} {field(name).unit}".rstrip()


def levels(points: pd.DataFrame, name: str, workload: Workload) -> tuple[Array, list[str]]:
    """Give each point's group, and the groups' labels. A continuous field is cut into quartiles."""
    if is_numeric(points[name]) and points[name].nunique() > MOST_LEVELS:
        return _quartiles(points[name], field(name).unit)
    values, order = level_values(points, name)
    if name in CATALOGUE and not is_chosen(name):
        labels = [v if isinstance(v, str) else number(v) for v in order]
    else:
        labels = [level_label(name, v, workload) for v in order]
    return pd.Index(order, dtype=object).get_indexer(values), labels


def _quartiles(values: pd.Series, unit: str) -> tuple[Array, list[str]]:
    edges = np.unique(values.quantile(np.linspace(0, 1, _QUARTILES + 1)[1:-1]))
    bins = np.where(values.isna(), _QUARTILES, np.searchsorted(edges, values))
    labels = [
        f"{short(own.min())} to {short(own.max())} {unit}".rstrip()
        if own.notna().any()
        else NOT_SET
        for _, own in values.groupby(bins)
    ]
    return np.unique(bins, return_inverse=True)[1], labels


def short(value: float, digits: int = 3) -> str:
    """For ticks and cells, where there is room for few characters."""
    if abs(value) >= 1e15:
        return f"{value:.{digits}g}"
    for prefix, size in (("T", 1e12), ("G", 1e9), ("M", 1e6), ("k", 1e3)):
        if abs(value) >= max(size, 1e4):
            return f"{float(f'{value / size:.{digits}g}'):g}{prefix}"
    return f"{value:.0f}" if abs(value) >= 10 ** (digits - 1) else f"{value:.{digits}g}"


@dataclass(frozen=True)
class Scale:
    """A field along an axis. Categories stand at 0, 1, 2 and so on."""

    name: str
    is_log: bool = False
    categories: tuple[str | float, ...] = ()

    @classmethod
    def of(cls, points: pd.DataFrame, name: str, is_log: bool = False) -> "Scale":
        return cls(name, is_log) if is_numeric(points[name]) else cls.stepped(points, name)

    @classmethod
    def stepped(cls, points: pd.DataFrame, name: str) -> "Scale":
        return cls(name, categories=tuple(level_values(points, name)[1]))

    def place(self, points: pd.DataFrame) -> Array:
        """NaN for a point that has no place on this scale."""
        if self.categories:
            values = level_values(points, self.name)[0]
            return np.array(pd.Index(self.categories, dtype=object).get_indexer(values), float)
        numbers = points[self.name].to_numpy(float)
        return np.where(numbers > (0 if self.is_log else -np.inf), numbers, np.nan)

    def straighten(self, places: Array) -> Array:
        """Places in units that are even on the screen."""
        return np.log10(np.where(places > 0, places, np.nan)) if self.is_log else places

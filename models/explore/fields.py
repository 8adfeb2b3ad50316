"""The columns that a plot can show, users' own included, and how their values are placed."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from jouletrace.models.arrays import Array
from jouletrace.models.knobs import KNOB_PREFIX, MODE_OF, own_knobs
from jouletrace.models.labels import load_label, number, plain
from jouletrace.models.metrics import CATALOGUE, SCOPE, SETTING_NUMBERS, Metric
from jouletrace.models.runs import RUN_FIELDS
from jouletrace.models.workloads import BOOKKEEPING

NOT_SET = "not set"
MOST_LEVELS = 24

_LABELS = {"system": "System", "status": "Status", "repeat": "Repeat"}
_QUARTILES = 4


def field(name: str) -> Metric:
    return CATALOGUE.get(name) or Metric(name, _LABELS.get(name, name.removeprefix(KNOB_PREFIX)))


def noun(name: str) -> str:
    """A field's label in the middle of a sentence."""
    label = field(name).label
    is_ours = name in CATALOGUE or name in _LABELS
    return label[0].lower() + label[1:] if is_ours and label[1].islower() else label


def is_numeric(values: pd.Series) -> bool:
    return values.dtype.kind in "fiu"


def _present(runs: pd.DataFrame, names: Iterable[str]) -> list[str]:
    return [name for name in names if runs[name].notna().any()]


def _own_columns(runs: pd.DataFrame) -> list[str]:
    known = {*RUN_FIELDS, *CATALOGUE, *BOOKKEEPING, *own_knobs(runs.columns)}
    return _present(runs, sorted(set(runs.columns) - known))


def knob_names(runs: pd.DataFrame) -> list[str]:
    return _present(runs, [*(knob.name for knob in SETTING_NUMBERS), *own_knobs(runs.columns)])


def metric_names(runs: pd.DataFrame) -> list[str]:
    """What some run has measured. Users' own come first, where they are easy to find."""
    ours = [name for name, m in CATALOGUE.items() if m not in (*SETTING_NUMBERS, *SCOPE)]
    return [name for name in _own_columns(runs) if is_numeric(runs[name])] + _present(runs, ours)


def per_run_names(runs: pd.DataFrame) -> list[str]:
    """Fields that have no mean over a setting's repeats."""
    texts = [name for name in _own_columns(runs) if not is_numeric(runs[name])]
    return [*_present(runs, ["repeat"]), *texts]


def level_label(name: str, value: str | float, workload: str, is_rate: bool) -> str:
    if isinstance(value, str):
        return value
    if name == "load":
        return load_label(workload, value, is_rate)
    return f"{plain(value)} {field(name).unit}".rstrip()


def level_values(points: pd.DataFrame, name: str) -> tuple[pd.Series, list[str | float]]:
    """Each point's value, with its mode where it has none, and the distinct ones in order."""
    unset = points[MODE_OF[name]].fillna(NOT_SET) if name in MODE_OF else NOT_SET
    values = points[name].astype(object).where(points[name].notna(), unset)
    return values, sorted(values.unique(), key=lambda value: (isinstance(value, str), value))


def levels(points: pd.DataFrame, name: str, is_rate: bool) -> tuple[Array, list[str]]:
    """Each point's group, and the groups' labels. A continuous field is cut into quartiles."""
    if is_numeric(points[name]) and points[name].nunique() > MOST_LEVELS:
        return _quartiles(points[name], field(name).unit)
    values, order = level_values(points, name)
    if name in CATALOGUE and CATALOGUE[name] not in SETTING_NUMBERS:
        labels = [v if isinstance(v, str) else number(v) for v in order]
    else:
        labels = [level_label(name, v, points.workload.iloc[0], is_rate) for v in order]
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

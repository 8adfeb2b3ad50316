"""Many runs as an array for each field, so that a large table need not be read run by run.

A column of numbers has NaN for what is missing. Any other holds objects, and None.
"""

from collections.abc import Callable, Mapping, Sequence
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd

from jouletrace.models.arrays import Array, Columns, Mask
from jouletrace.models.runs import Run


def is_given(values: Array) -> Mask:
    return np.asarray(pd.notna(values))


def repeated(values: Mapping[str, Any], count: int) -> Columns:
    """Give read-only columns that take no room, and that `coded` need not look through."""
    return {name: np.broadcast_to(one, count) for name, one in to_columns([dict(values)]).items()}


def to_columns(runs: Sequence[Run]) -> Columns:
    columns = {}
    for name in dict.fromkeys(chain.from_iterable(runs)):
        values = [run.get(name) for run in runs]
        are_numbers = set(map(type, values)) <= {float, int, type(None)}
        columns[name] = np.array(values, dtype=float if are_numbers else object)
    return columns


def to_runs(columns: Columns, positions: Array) -> list[Run]:
    """Give the runs at these positions, without the fields that they lack."""
    runs: list[Run] = [{} for _ in positions]
    for name, column in columns.items():
        values = column[positions]
        given = np.flatnonzero(is_given(values))
        for at, value in zip(given.tolist(), values[given].tolist(), strict=True):
            runs[at][name] = value
    return runs


def filled_from(first: Columns, second: Columns) -> Columns:
    """Give the first's values, and where it has none, the second's."""
    columns = first | {name: values for name, values in second.items() if name not in first}
    for name in first.keys() & second.keys():
        ours, theirs = first[name], second[name]
        if ours.dtype != theirs.dtype:
            ours, theirs = (np.where(is_given(v), v.astype(object), None) for v in (ours, theirs))  # type: ignore[call-overload]
        columns[name] = np.where(is_given(ours), ours, theirs)
    return columns


def coded(values: Array) -> tuple[Array, Array]:
    """Give a code for each value, and the values by code."""
    if values.strides == (0,):
        return np.zeros(len(values), np.intp), values[:1].copy()
    if values.dtype.kind != "f":
        codes, distinct = pd.factorize(values)
        return codes % (len(distinct) + 1), np.append(distinct, [None])
    # By their bits, since 0.0 and -0.0 are equal but are written otherwise.
    codes, bits = pd.factorize(values.view(np.int64))
    return codes, bits.view(float)


def per_distinct(columns: Columns, count: int, function: Callable[[Run], Run]) -> Columns:
    """Map runs to runs, calling the function once for all that agree in every column."""
    codes = np.zeros(count, dtype=np.int64)
    for own, distinct in map(coded, columns.values()):
        if len(distinct) > 1:
            codes = pd.factorize(codes * len(distinct) + own)[0]
    firsts = np.unique(codes, return_index=True)[1]
    results = to_columns([function(run) for run in to_runs(columns, firsts)])

    def spread(values: Array) -> Array:
        is_one_text = isinstance(values[0], str) and (values == values[0]).all()
        return np.broadcast_to(values[:1], count) if is_one_text else values[codes]

    return {name: spread(values) for name, values in results.items()}

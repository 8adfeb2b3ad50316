"""Write tables as CSV or JSON, with the same rows and values in both."""

import csv
import io
import json
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import pandas as pd

from jouletrace.loaders.formats.tables.cells import neutralise

_ROWS_PER_PIECE = 20_000


def _scalar(value: Any) -> Any:
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, float):
        if not np.isfinite(value):
            return None
        return int(value) if value.is_integer() and abs(value) < 1e16 else value
    if value is None or isinstance(value, str | int):
        return value
    return None if value is pd.NA or value is pd.NaT else str(value)


def _plain_floats(numbers: np.ndarray) -> list[Any]:
    """As `_scalar` would give them. Most cells of a table of runs come this way."""
    values = numbers.astype(object)
    whole = (numbers == np.floor(numbers)) & (np.abs(numbers) < 1e16)
    values[whole] = numbers[whole].astype(np.int64)
    values[~np.isfinite(numbers)] = None
    return list(values)


def plain_values(column: pd.Series) -> list[Any]:
    """Python values, with None for null, and counts as integers even where stored as floats."""
    kind = column.dtype.kind if isinstance(column.dtype, np.dtype) else "O"
    if kind == "f":
        return _plain_floats(column.to_numpy(np.float64))
    values: list[Any] = column.tolist()
    return values if kind in "iub" else list(map(_scalar, values))


def _pieces(frames: Iterable[pd.DataFrame]) -> Iterator[pd.DataFrame]:
    for frame in frames:
        for start in range(0, max(len(frame), 1), _ROWS_PER_PIECE):
            yield frame.iloc[start : start + _ROWS_PER_PIECE]


def _csv_cells(column: pd.Series) -> list[Any]:
    values = plain_values(column)
    if column.dtype.kind in "iuf":
        return values
    return [
        neutralise(v) if isinstance(v, str) else str(v).lower() if isinstance(v, bool) else v
        for v in values
    ]


def csv_text(frames: Iterable[pd.DataFrame]) -> Iterator[str]:
    """One table from frames with the same columns, in pieces, so that any size can stream."""
    for number, frame in enumerate(_pieces(frames)):
        buffer = io.StringIO()
        writer = csv.writer(buffer)
        if number == 0:
            writer.writerow(neutralise(str(name)) for name in frame.columns)
        writer.writerows(zip(*(_csv_cells(column) for _, column in frame.items()), strict=True))
        yield buffer.getvalue()


def json_text(frames: Iterable[pd.DataFrame]) -> Iterator[str]:
    opening = "["
    for frame in _pieces(frames):
        names = list(frame.columns)
        values = zip(*(plain_values(column) for _, column in frame.items()), strict=True)
        if rows := ",\n".join(json.dumps(dict(zip(names, row, strict=True))) for row in values):
            yield opening + rows
            opening = ",\n"
    yield "[]\n" if opening == "[" else "]\n"

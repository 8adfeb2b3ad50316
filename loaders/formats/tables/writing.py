"""Write tables as CSV or JSON, with the same rows and values in both."""

import csv
import io
import json
import re
from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from jouletrace.loaders.formats.tables.cells import neutralise

_ROWS_PER_PIECE = 20_000
_NEEDS_QUOTES = re.compile(r'[,"\r\n]')
_TEXT = pa.string()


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


def _float_cells(numbers: np.ndarray) -> pa.Array:
    """Arrow writes the same digits as Python, and between these bounds in the same form."""
    sizes = np.abs(numbers)
    is_whole = (numbers == np.floor(numbers)) & (sizes < 1e16)
    is_plain = ~is_whole & (sizes >= 1e-4) & (sizes < 1e9)
    cells = pc.coalesce(
        pa.array(np.where(is_whole, numbers, 0).astype(np.int64), mask=~is_whole).cast(_TEXT),
        pa.array(numbers, mask=~is_plain).cast(_TEXT),
    )
    is_other = np.isfinite(numbers) & ~is_whole & ~is_plain
    others = pa.array(map(repr, numbers[is_other].tolist()), _TEXT)
    return pc.replace_with_mask(cells, is_other, others)


def _text_cell(value: Any) -> str | None:
    if not isinstance(value, str):
        return None if value is None else str(value).lower()
    text = neutralise(value)
    return '"' + text.replace('"', '""') + '"' if _NEEDS_QUOTES.search(text) else text


def _csv_cells(column: pd.Series) -> pa.Array:
    if isinstance(column.dtype, np.dtype) and column.dtype.kind == "f":
        return _float_cells(column.to_numpy(np.float64))
    if isinstance(column.dtype, np.dtype) and column.dtype.kind in "iub":
        return pa.array(column.to_numpy()).cast(_TEXT)
    if isinstance(column.dtype, pd.StringDtype):
        codes, texts = column.factorize()
        cells = pa.array(map(_text_cell, texts.tolist()), _TEXT)
        return cells.take(pa.array(codes, mask=codes < 0))
    return pa.array(map(_text_cell, plain_values(column)), _TEXT)


def _csv_lines(frame: pd.DataFrame) -> str:
    """Most columns of runs are empty, so the commas between two filled ones are one text."""
    filled = np.flatnonzero(frame.notna().to_numpy().any(axis=0)).tolist() or [0]
    parts: list[str | pa.Array] = []
    for before, at in pairwise([0, *filled]):
        parts += ["," * (at - before), _csv_cells(frame.iloc[:, at]).fill_null("")]
    if frame.shape[1] == 1:
        # A blank line would be no row at all.
        parts[1] = pc.if_else(pc.equal(parts[1], ""), '""', parts[1])
    ending = "," * (frame.shape[1] - 1 - filled[-1]) + "\r\n"
    return "".join(pc.binary_join_element_wise(*parts, ending, "").to_pylist())


def csv_text(frames: Iterable[pd.DataFrame]) -> Iterator[str]:
    """One table from frames with the same columns, in pieces, so that any size can stream."""
    for number, frame in enumerate(_pieces(frames)):
        buffer = io.StringIO()
        if number == 0:
            csv.writer(buffer).writerow(neutralise(str(name)) for name in frame.columns)
        yield buffer.getvalue() + ("" if frame.empty else _csv_lines(frame))


def json_text(frames: Iterable[pd.DataFrame]) -> Iterator[str]:
    opening = "["
    for frame in _pieces(frames):
        names = list(frame.columns)
        values = zip(*(plain_values(column) for _, column in frame.items()), strict=True)
        if rows := ",\n".join(json.dumps(dict(zip(names, row, strict=True))) for row in values):
            yield opening + rows
            opening = ",\n"
    yield "[]\n" if opening == "[" else "]\n"

"""Histograms and percentiles of non-negative whole numbers, in bounded memory."""

import numpy as np

from models.trace.series import Array

# The columns whose distribution is kept for each block of events.
HISTOGRAM_COLUMNS = ("gap_ns", "rx_bytes")

# A float64's top bits are a logarithmic scale, so a shift bins a value without a search.
_ONE_BITS = int(np.float64(1).view(np.int64))
_OCTAVE_BITS = 2
_BIN_SHIFT = 52 - _OCTAVE_BITS
BIN_COUNT = 1 + (40 << _OCTAVE_BITS)


def bin_of(values: Array) -> Array:
    """Bin 0 holds zero; then four bins to each doubling, the last one open-ended."""
    bins = np.asarray(values, dtype=np.float64).view(np.int64) >> _BIN_SHIFT
    bins -= (_ONE_BITS >> _BIN_SHIFT) - 1
    return np.clip(bins, 0, BIN_COUNT - 1, out=bins)


def bin_edges() -> Array:
    steps = np.arange(BIN_COUNT, dtype=np.int64) << _BIN_SHIFT
    return np.concatenate([[0.0], (steps + _ONE_BITS).view(np.float64)])


def histogram(values: Array) -> Array:
    if values.dtype.kind == "f":
        values = values[~np.isnan(values)]
    return np.bincount(bin_of(values), minlength=BIN_COUNT)


class Percentiles:
    """Nearest-rank percentiles of a stream: exact below 2^20, and to 20 significant bits above."""

    _DROPPED_BITS = 53 - 20
    _FOLD_AFTER = 1_000_000

    def __init__(self) -> None:
        self._values: list[Array] = []
        self._counts: list[Array] = []
        self._unfolded = 0

    def add(self, values: Array) -> None:
        bits = values.astype(np.float64, copy=False).view(np.int64)
        keys = (bits >> self._DROPPED_BITS).astype(np.int32)
        if values.dtype.kind == "f":
            keys = keys[~np.isnan(values)]
        distinct, counts = np.unique(keys, return_counts=True)
        self._values.append(distinct)
        self._counts.append(counts)
        self._unfolded += len(distinct)
        # Folding only once the new entries outnumber the folded ones keeps the cost linear.
        if self._unfolded > max(self._FOLD_AFTER, len(self._values[0])):
            self._fold()

    def at(self, percent: int) -> float | None:
        if not self._values:
            return None
        self._fold()
        cumulative = np.cumsum(self._counts[0])
        if not len(cumulative):
            return None
        rank = -(-int(cumulative[-1]) * percent // 100)
        key = np.int64(self._values[0][np.searchsorted(cumulative, rank)])
        return float((key << self._DROPPED_BITS).view(np.float64))

    def _fold(self) -> None:
        if len(self._values) > 1:
            distinct, where = np.unique(np.concatenate(self._values), return_inverse=True)
            counts = np.bincount(where, np.concatenate(self._counts)).astype(np.int64)
            self._values, self._counts, self._unfolded = [distinct], [counts], 0

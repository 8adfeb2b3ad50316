"""Histograms and percentiles of non-negative whole numbers, in bounded memory."""

import numpy as np

from jouletrace.models.arrays import Array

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
    return histograms(values, np.array([len(values)]))[0]


def histograms(values: Array, sizes: Array) -> Array:
    """A histogram for each stretch of `values`. NaN is in no bin."""
    bins = bin_of(values) + np.repeat(np.arange(len(sizes)) * BIN_COUNT, sizes)
    if values.dtype.kind == "f" and (missing := np.isnan(values)).any():
        bins = bins[~missing]
    return np.bincount(bins, minlength=len(sizes) * BIN_COUNT).reshape(-1, BIN_COUNT)


class Percentiles:
    """Nearest-rank percentiles of a stream: exact below 2^20, and to 20 significant bits above."""

    _KEPT_BITS = 20
    _DROPPED_BITS = 53 - _KEPT_BITS
    _FOLD_AFTER = 1_000_000

    def __init__(self) -> None:
        # Most values are small, and counting those in place is far cheaper than sorting them.
        self._small_counts: Array = np.zeros(0, dtype=np.int64)
        self._keys: list[Array] = []
        self._counts: list[Array] = []
        self._unfolded = 0

    def add(self, values: Array) -> None:
        is_small = values < 1 << self._KEPT_BITS
        small = (values if is_small.all() else values[is_small]).astype(np.intp, copy=False)
        if len(small):
            if (lacking := int(small.max()) + 1 - len(self._small_counts)) > 0:
                self._small_counts = np.pad(self._small_counts, (0, lacking))
            np.add.at(self._small_counts, small, 1)
        if len(small) < len(values):
            large = values[~is_small].astype(np.float64)
            self._add_counted(*np.unique(large[~np.isnan(large)], return_counts=True))

    def at(self, percent: int) -> float | None:
        if len(small := np.flatnonzero(self._small_counts)):
            self._add_counted(small.astype(np.float64), self._small_counts[small])
            self._small_counts = self._small_counts[:0]
        self._fold()
        if not self._keys or not len(cumulative := np.cumsum(self._counts[0])):
            return None
        rank = -(-int(cumulative[-1]) * percent // 100)
        key = self._keys[0][np.searchsorted(cumulative, rank)]
        return float((key << self._DROPPED_BITS).view(np.float64))

    def _add_counted(self, values: Array, counts: Array) -> None:
        self._keys.append(values.view(np.int64) >> self._DROPPED_BITS)
        self._counts.append(counts)
        self._unfolded += len(values)
        # Folding only once the new entries outnumber the folded ones keeps the cost linear.
        if self._unfolded > max(self._FOLD_AFTER, len(self._keys[0])):
            self._fold()

    def _fold(self) -> None:
        if len(self._keys) > 1:
            distinct, where = np.unique(np.concatenate(self._keys), return_inverse=True)
            counts = np.bincount(where, np.concatenate(self._counts)).astype(np.int64)
            self._keys, self._counts, self._unfolded = [distinct], [counts], 0

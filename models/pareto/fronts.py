"""Pareto fronts in two dimensions, lower being better in both."""

import numpy as np
from numpy.typing import ArrayLike

from jouletrace.models.arrays import Mask


def on_front(x: ArrayLike, y: ArrayLike) -> Mask:
    """Which points no other point matches in both and beats in one.

    Equal points share the front. A point with a NaN is never on it and displaces nothing.
    """
    xs, ys = np.asarray(x, dtype=float), np.asarray(y, dtype=float)
    front = np.zeros(len(xs), dtype=bool)
    valid = np.flatnonzero(~(np.isnan(xs) | np.isnan(ys)))
    if not len(valid):
        return front
    order = valid[np.lexsort((ys[valid], xs[valid]))]
    xs, ys = xs[order], ys[order]
    first_of_x = np.searchsorted(xs, xs, side="left")
    lowest_before = np.minimum.accumulate(ys)[first_of_x - 1]
    front[order] = (ys == ys[first_of_x]) & ((first_of_x == 0) | (ys < lowest_before))
    return front

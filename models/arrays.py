"""The array types that the code shares, and small operations on plain arrays."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]
# Equally long arrays by name. NaN in a float column means not measured.
Columns = dict[str, Array]


def evenly_spaced(length: int, most: int) -> NDArray[np.intp]:
    """Up to `most` distinct positions in a sequence, from its first to its last."""
    return np.linspace(0, length - 1, min(length, most)).round().astype(np.intp)


def few_levels(values: Array, most: int) -> Array:
    """Distinct values, evenly spread by rank, with the least and the greatest."""
    levels = np.unique(values)
    return levels[evenly_spaced(len(levels), most)]

"""Labels beside points, placed so that they cover one another as little as they can."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from jouletrace.models.arrays import Floats

RING_PX = 20
# Across and up, in order of preference.
_SIDES = [(1, 0), (-1, 0), (0, -1), (0, 1), (1, 1), (1, -1), (-1, 1), (-1, -1)]
_WAYS = np.array([*_SIDES, *((across, up) for across in (0.5, -0.5) for up in (-1, 1))])
# A label may reach this far past a panel's left and right edges.
_OVERHANG_PX = np.array([[[-14, 0]], [[6, 0]]])
_GAPS_PX = (3, 18, 36, 58, 84)
# What a place costs, in square pixels of another label that it might as well cover.
_COST_OF_GAP_PX, _COST_OF_DOT = 3.0, 12.0


def label_offsets(
    sizes_px: ArrayLike, places: ArrayLike, panels_px: Sequence[tuple[int, int]], dots: ArrayLike
) -> Floats:
    """Give the pixels, across and up, from each label's point to the label's centre.

    `places` and `dots` have a row for each labelled and each other point: its x and y, from 0 to 1
    across the panel. The browser sizes the panel, so a place is judged in all of `panels_px`.
    """
    sizes_px, panels = np.asarray(sizes_px, dtype=float), np.array(panels_px)
    points_px = np.asarray(places, dtype=float)[:, None] * panels
    dots_px = np.asarray(dots, dtype=float).reshape(-1, 2) * panels[-1]
    gaps_px, ways = np.repeat(_GAPS_PX, len(_WAYS)), np.tile(_WAYS, (len(_GAPS_PX), 1))
    rings = [_box(point_px, np.full(2, RING_PX)) for point_px in points_px]
    frame = _box(panels / 2, panels) + _OVERHANG_PX
    placed: dict[int, Floats] = {}
    offsets_px = np.zeros_like(sizes_px)
    # In the second round, the first labels make way for the last.
    for at in [*range(len(sizes_px))] * 2:
        reach_px = (RING_PX / 2 + gaps_px[:, None]) / np.hypot(*ways.T)[:, None]
        tried_px = ways * (reach_px + sizes_px[at] / 2)
        boxes = _box(points_px[at] + tried_px[:, None], sizes_px[at])
        others = [*rings, *(box for other, box in placed.items() if other != at)]
        outside = sizes_px[at].prod() * len(panels) - _shared_area(boxes, frame)
        costs = sum(_shared_area(boxes, other) for other in others) + 2 * outside
        costs += _COST_OF_DOT * _dots_under(boxes[:, :, -1], dots_px) + _COST_OF_GAP_PX * gaps_px
        best = int(costs.round(3).argmin())
        placed[at], offsets_px[at] = boxes[:, best], tried_px[best]
    return offsets_px


def _box(centres_px: Floats, size_px: Floats) -> Floats:
    """Give the lower left corners, then the upper right ones."""
    return np.array([centres_px - size_px / 2, centres_px + size_px / 2])


def _dots_under(boxes: Floats, dots_px: Floats) -> Floats:
    """Count the dots in each box of one panel."""
    (left, bottom), (right, top) = (corners.T[:, :, None] for corners in boxes)
    xs, ys = dots_px.T
    return np.asarray(((xs > left) & (xs < right) & (ys > bottom) & (ys < top)).sum(axis=1))


def _shared_area(boxes: Floats, other: Floats) -> Floats:
    """Give the area that each of these boxes shares with another, summed over the panels."""
    lengths_px = np.minimum(boxes[1], other[1]) - np.maximum(boxes[0], other[0])
    return np.asarray(lengths_px.clip(0).prod(axis=-1).sum(axis=-1))

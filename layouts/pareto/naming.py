"""Names beside the points of systems that have one point each, as policies do."""

import numpy as np
from numpy.typing import ArrayLike

from jouletrace.layouts.figures import Trace, text
from jouletrace.layouts.theme import mix
from jouletrace.models.arrays import Floats

# The browser sizes the panel, so a side is judged in a short one and a tall one at once.
_PANELS_PX = np.array([[200, 170], [200, 410]])
_RING_PX, _FONT_PX, _LETTER_PX = 13, 10, 5.6
# In order of preference.
_SIDES = {
    "middle right": (1, 0),
    "middle left": (-1, 0),
    "top center": (0, 1),
    "bottom center": (0, -1),
    "top right": (1, 1),
    "bottom right": (1, -1),
    "top left": (-1, 1),
    "bottom left": (-1, -1),
}


def named_ring(system: str, colour: str, side: str) -> Trace:
    ring = {"symbol": "circle-open", "size": _RING_PX, "color": colour, "line": {"width": 2.5}}
    return {
        "mode": "markers+text",
        "marker": ring,
        "text": [text(system)],
        "textposition": side,
        "textfont": {"size": _FONT_PX, "color": mix(colour, "#000000", 0.25)},
        "cliponaxis": False,
    }


def free_sides(names: list[str], shares: ArrayLike) -> dict[str, str]:
    """For each name, the side of its ring where it covers least.

    `shares` holds a row a name: the point's x and y, from 0 to 1 across the panel.
    """
    centres_px = np.asarray(shares, dtype=float)[:, None] * _PANELS_PX
    rings = [_box(centre_px, np.full(2, _RING_PX + 2)) for centre_px in centres_px]
    # Names may overhang the top and the right, where there are no ticks.
    panels = np.array([np.zeros_like(_PANELS_PX), _PANELS_PX + 2 * _RING_PX])
    placed: dict[str, Floats] = {}
    sides: dict[str, str] = {}
    # In the second round, the first names make way for the last.
    for name, centre_px in [*zip(names, centres_px, strict=True)] * 2:
        size_px = np.array([len(name) * _LETTER_PX, _FONT_PX])
        reach_px = (size_px + _RING_PX) / 2 + 2
        boxes = {side: _box(centre_px + reach_px * way, size_px) for side, way in _SIDES.items()}
        taken = np.array(rings + [box for other, box in placed.items() if other != name])
        covered = {
            side: round(_shared_area(box, taken) - _shared_area(box, panels[None]), 3)
            for side, box in boxes.items()
        }
        sides[name] = min(covered, key=covered.__getitem__)
        placed[name] = boxes[sides[name]]
    return sides


def _box(centre_px: Floats, size_px: Floats) -> Floats:
    return np.array([centre_px - size_px / 2, centre_px + size_px / 2])


def _shared_area(box: Floats, others: Floats) -> float:
    lengths_px = np.minimum(box[1], others[:, 1]) - np.maximum(box[0], others[:, 0])
    return float(lengths_px.clip(0).prod(axis=-1).sum())

"""The walls, ticks and titles of a three-axis panel."""

from itertools import product
from typing import Any

import numpy as np

from jouletrace.layouts.figures import Trace, numbers, suffix, text
from jouletrace.layouts.theme import MUTED, RULE
from jouletrace.models.arrays import Array
from jouletrace.models.explore.cube import Camera
from jouletrace.models.explore.fields import field
from jouletrace.models.explore.scatter import CubePanel

_CORNERS = np.array(list(product((-0.5, 0.5), repeat=3)))
_GAP = np.full(3, np.nan)
_WALL, _WALL_GRID = "#f7f8fa", "#e1e5eb"
# An axis that points at the viewer has no room for ticks.
_SHORTEST_LABELLED = 0.2


def axes(camera: Camera) -> tuple[dict[str, Any], dict[str, Any]]:
    right, up, _ = camera.project(_CORNERS).max(axis=0).tolist()
    return (
        {"visible": False, "range": [-right - 0.12, right + 0.16]},
        {"visible": False, "range": [-up - 0.04, up + 0.02]},
    )


def _far_corner(camera: Camera) -> Array:
    """Where the floor and the two back walls meet."""
    return np.where(camera.project(np.eye(3))[:, 2] > 0, 0.5, -0.5) * [1, 0, 1] + [0, -0.5, 0]


def _moved(place: Array, axis: int, to: float) -> Array:
    return np.where(np.arange(3) == axis, to, place)


def _labelled_edge(camera: Camera, axis: int) -> tuple[Array, Array]:
    """The middle of the outer edge that carries an axis's ticks, and the way out from it."""
    far = _far_corner(camera)
    if axis == 1:
        sides = np.array([far * [-1, 0, 1], far * [1, 0, -1]])
        return sides[camera.project(sides)[:, 0].argmin()], np.array([-1.0, 0.0])
    middle = _moved(far * [-1, 1, -1], axis, 0)
    right, up, _ = camera.project(np.eye(3)[axis])
    across = np.array([up, -right]) / (np.hypot(right, up) or 1)
    return middle, across if across @ camera.project(middle)[:2] > 0 else -across


def _labelled_axes(camera: Camera) -> list[int]:
    lengths = np.hypot(*camera.project(np.eye(3))[:, :2].T)
    return np.flatnonzero(lengths > _SHORTEST_LABELLED).tolist()


def _path(camera: Camera, places: list[Array], **style: Any) -> Trace:
    right, up, _ = camera.project(np.array(places).reshape(-1, 3)).T
    trace = {"type": "scatter", "mode": "lines", "hoverinfo": "skip", "cliponaxis": False}
    return trace | {"x": numbers(right), "y": numbers(up)} | style


def frame(panel: CubePanel, camera: Camera) -> list[Trace]:
    far, walls, grid, labels = _far_corner(camera), [], [], []
    for axis, edge in enumerate(panel.edges):
        first, second = (other for other in range(3) if other != axis)
        one, two = _moved(far, first, -far[first]), _moved(far, second, -far[second])
        walls += [far, one, _moved(one, second, -far[second]), two, far, _GAP]
        for at, _ in edge.ticks():
            grid += [*(_moved(corner, axis, at) for corner in (one, far, two)), _GAP]
    for axis in _labelled_axes(camera):
        middle, (right, up) = _labelled_edge(camera, axis)
        ticks = panel.edges[axis].ticks()
        side = "left" if right < -0.3 else "right" if right > 0.3 else "center"
        level = "bottom" if up < -0.3 else "top" if up > 0.3 else "middle"
        style = {
            "mode": "markers+text",
            "marker": {"size": 3, "color": RULE},
            "text": [text(label) for _, label in ticks],
            "textposition": f"{level} {side}",
            "textfont": {"size": 11, "color": MUTED},
        }
        labels.append(_path(camera, [_moved(middle, axis, at) for at, _ in ticks], **style))
    return [
        _path(camera, walls, fill="toself", fillcolor=_WALL, line={"color": RULE, "width": 1}),
        _path(camera, grid, line={"color": _WALL_GRID, "width": 1}),
        *labels,
    ]


def titles(panel: CubePanel, camera: Camera, at: int) -> list[dict[str, Any]]:
    found = []
    for axis in _labelled_axes(camera):
        middle, (right, up) = _labelled_edge(camera, axis)
        x, y, _ = camera.project(middle).tolist()
        is_upright = abs(right) > 0.85
        is_slanted = not is_upright and abs(right) > 0.3
        found.append(
            {
                "text": text(field(panel.edges[axis].scale.name).title),
                "x": x,
                "xref": f"x{suffix(at)}",
                "y": y,
                "yref": f"y{suffix(at)}",
                "xshift": right * (50 if is_upright else 20),
                "yshift": up * (20 if is_upright else 40),
                "xanchor": ("left" if right > 0 else "right") if is_slanted else "center",
                "textangle": -90 * is_upright,
                "showarrow": False,
                "font": {"size": 12, "color": MUTED},
            }
        )
    return found

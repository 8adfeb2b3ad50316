"""Any field against any other, with size, colour, facets and a third axis."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from jouletrace.models.arrays import Array
from jouletrace.models.explore.cube import Camera, Edge
from jouletrace.models.explore.fields import Scale
from jouletrace.models.explore.plot import Panel, Plot, facets, placeable, placed
from jouletrace.models.explore.scope import Scope, settings, single_runs, without_hidden


@dataclass(frozen=True)
class ScatterQuery:
    x: str
    y: str
    z: str | None = None
    size: str | None = None
    colour: str | None = None
    facet: str | None = None
    # Of x, y, z, size and colour.
    log: frozenset[str] = frozenset()
    per_run: bool = False
    same_axes: bool = False
    camera: Camera = field(default_factory=Camera)


@dataclass(frozen=True)
class CubePanel(Panel):
    """Its xs and ys are projected, and its points run from far to near."""

    edges: tuple[Edge, ...]
    depths: Array


@dataclass(frozen=True)
class Scatter(Plot):
    query: ScatterQuery


def scatter(scope: Scope, query: ScatterQuery) -> Scatter:
    roles = (query.x, query.y, query.z, query.size, query.colour, query.facet)
    shown = list(dict.fromkeys(name for name in roles if name))
    scope, points = single_runs(scope) if query.per_run else (scope, settings(scope, shown))
    scope, points = without_hidden(scope, points)
    axes = zip("xyz", roles, strict=False)
    scales = [Scale.of(points, name, role in query.log) for role, name in axes if name]
    scope, points = placeable(scope, points, *scales)
    if query.size:
        # Small dots go on top of large ones.
        points = points.sort_values(query.size, ascending=False, kind="stable")
    panels = [
        _in_cube(title, own, points if query.same_axes else own, scales, query.camera)
        if query.z
        else placed(title, own, *scales)
        for title, own in facets(points, [query.facet], scope.workload)
    ]
    return Scatter(scope, panels, shown, query)


def _in_cube(
    title: str, points: pd.DataFrame, framed: pd.DataFrame, scales: list[Scale], camera: Camera
) -> Panel:
    edges = tuple(Edge.around(scale, scale.place(framed)) for scale in scales)
    seen = camera.project(np.column_stack([e.along(e.scale.place(points)) for e in edges]))
    order = np.argsort(-seen[:, 2], kind="stable")
    right, up, depths = seen[order].T
    return CubePanel(title, points.iloc[order], Scale(""), Scale(""), right, up, edges, depths)

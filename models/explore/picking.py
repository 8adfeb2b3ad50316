"""Which points a box, a lasso or a click picks. A link holds the outline, not a list of runs."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from jouletrace.models.arrays import Array, evenly_spaced
from jouletrace.models.explore.plot import Panel, Plot
from jouletrace.models.parsing import finite, whole

MOST_ON_TIMELINE = 4
_MOST_CORNERS = 200


@dataclass(frozen=True)
class Outline:
    # Counting from 0.
    panel: int
    # Rows of x and y, in the axes' units.
    corners: Array


def parse_outline(text: str) -> Outline:
    """PANEL:X,Y:X,Y for a box's opposite corners, and more corners for a lasso."""
    panel, *pairs = text.split(":")
    if not 2 <= len(pairs) <= _MOST_CORNERS or any(pair.count(",") != 1 for pair in pairs):
        raise ValueError(f"expected PANEL:X,Y:X,Y with 2 to {_MOST_CORNERS} corners")
    corners = [[finite(part) for part in pair.split(",")] for pair in pairs]
    if len(corners) == 2:
        (left, bottom), (right, top) = corners
        corners = [[left, bottom], [right, bottom], [right, top], [left, top]]
    return Outline(whole(1, 999)(panel) - 1, np.array(corners))


def inside(panel: Panel, corners: Array) -> Array:
    """By the even-odd rule, with edges that are straight on the screen, as on log axes."""
    xs, ys = panel.x.straighten(panel.xs), panel.y.straighten(panel.ys)
    ring = np.column_stack([panel.x.straighten(corners[:, 0]), panel.y.straighten(corners[:, 1])])
    is_inside = np.zeros(xs.shape, dtype=bool)
    for (x0, y0), (x1, y1) in zip(ring, np.roll(ring, 1, axis=0), strict=True):
        if y0 != y1:
            is_inside ^= ((y0 > ys) != (y1 > ys)) & (xs < x0 + (ys - y0) * (x1 - x0) / (y1 - y0))
    # In parallel coordinates a point has a place on each axis, and any of them picks it.
    return np.asarray(is_inside.reshape(len(xs), -1).any(axis=1))


def picked_points(plot: Plot, outline: Outline | None, run_id: str | None) -> pd.DataFrame:
    """The points within the outline; without one, the point that the run belongs to."""
    if outline:
        panel = plot.panels[outline.panel]
        return panel.points[inside(panel, outline.corners)]
    runs, points = plot.scope.runs, plot.points
    return points[points.setting.isin(runs.setting[runs.run_id == run_id])]


def listed_runs(plot: Plot, points: pd.DataFrame) -> pd.DataFrame:
    """Runs with a trace come first."""
    runs = plot.runs_of(points).sort_values(["setting", "repeat", "run_id"])
    return runs.sort_values("has_trace", ascending=False, kind="stable")


def listed_metrics(plot: Plot) -> list[str]:
    """Two metrics for the list: those that are plotted, else the goal's."""
    plotted = [*plot.shown, *(panel.y.name for panel in plot.panels)]
    wanted = dict.fromkeys([*plotted, *plot.scope.goal.axes[::-1]])
    return [name for name in wanted if name in plot.scope.workload.metrics][:2]


def for_timeline(runs: pd.DataFrame) -> list[str]:
    """Traced runs from across the list: different points tell more than one point's repeats."""
    traced = runs[runs.has_trace]
    firsts = traced.drop_duplicates("setting").run_id
    spread = firsts.iloc[evenly_spaced(len(firsts), MOST_ON_TIMELINE)]
    return list(dict.fromkeys([*spread, *traced.run_id]))[:MOST_ON_TIMELINE]

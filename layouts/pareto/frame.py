"""Where the points of one load lie: their coordinates, and the ranges of the axes."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from jouletrace.layouts.figures import axis, log_scale, padded_range, text
from jouletrace.models.arrays import Array, Floats, evenly_spaced
from jouletrace.models.bounds import Bound
from jouletrace.models.frames import level_values
from jouletrace.models.labels import plain
from jouletrace.models.metrics import metric
from jouletrace.models.pareto.best import Panel
from jouletrace.models.pareto.points import Pareto
from jouletrace.models.runs import Run

# Times the nearest miss.
_FAR_MISS = 4
# An SLA further out than this many times the points would press them against the other edge.
_FAR_SLA = 2
_LABEL_ROOM = 0.09
_MOST_TICKS = 8


@dataclass(frozen=True, eq=False)
class Frame:
    pareto: Pareto
    panel: Panel
    is_log: bool = False
    # Whether to leave room for labels under the best points, which lie along the bottom.
    has_labels: bool = False

    @cached_property
    def _levels(self) -> list[str | float]:
        return level_values(self.pareto.points, self.pareto.x)[1]

    def across(self, points: pd.DataFrame) -> Floats:
        """Where no performance was measured, each value of a knob has a place of its own."""
        if self.pareto.goal.performance:
            return points[self.pareto.x].to_numpy(dtype=float)
        values = level_values(points, self.pareto.x)[0]
        places = pd.Index(self._levels, dtype=object).get_indexer(values)
        return np.where(places < 0, np.nan, places)

    @cached_property
    def xs(self) -> Floats:
        return self.across(self.panel.points)

    @cached_property
    def ys(self) -> Floats:
        return self.panel.points[self.pareto.y].to_numpy(dtype=float)

    @cached_property
    def fronts(self) -> dict[str, Array]:
        """The positions of each system's front among the panel's points, from left to right."""
        points = self.panel.points
        members = np.flatnonzero(points.on_front.to_numpy())
        members = members[np.argsort(self.xs[members], kind="stable")]
        systems = points.system.to_numpy()[members]
        return {system: members[systems == system] for system in sorted(set(systems))}

    def place(self, point: Run) -> tuple[float, float]:
        """Give a point's x and y. The x is NaN if it has none."""
        pareto = self.pareto
        x = point[pareto.x] if pareto.goal.performance else self.across(pd.DataFrame([point]))[0]
        return float(x), float(point[pareto.y])

    def bounds_on(self, name: str) -> list[Bound]:
        return [bound for bound in self.pareto.goal.bounds if bound.metric == name]

    @cached_property
    def ranges(self) -> Floats:
        """The x and the y range in plotly's units. Points that cannot win do not stretch them."""
        points, reference = self.panel.points, self.panel.reference
        is_framed = points.can_win.to_numpy()
        if not is_framed.any():
            # A queue that collapsed would press the near misses flat.
            ratios = pd.Series(1 + self.pareto.goal.excess(points))
            is_far = ratios > max(ratios.nsmallest(5).max(), _FAR_MISS * ratios.min())
            is_framed = ~is_far.to_numpy()
        xs, ys = self.xs[is_framed], self.ys[is_framed]
        if reference and reference["can_win"]:
            ys = np.append(ys, reference[self.pareto.y])
        is_broken = not points.within_sla.to_numpy().all()
        ranges = []
        for name, values in ((self.pareto.x, xs), (self.pareto.y, ys)):
            near = _FAR_SLA * np.nanmax(values, initial=0)
            limits = [b.limit for b in self.bounds_on(name) if is_broken or b.limit <= near]
            ranges.append(padded_range(np.append(values, limits), self.is_log, 0.08))
        if self.has_labels:
            low, high = ranges[1]
            floor = 0 if low >= 0 and not self.is_log else -np.inf
            ranges[1][0] = max(floor, low - _LABEL_ROOM * (high - low))
        if not self.pareto.goal.performance:
            ranges[0] = [-0.7, len(self._levels) - 0.3]
        return np.array(ranges)

    def in_axis_units(self, places: ArrayLike) -> Floats:
        """Take rows of x and y. On a log axis, plotly's ranges and annotations are exponents."""
        found = np.array(places, dtype=float).reshape(-1, 2)
        if self.is_log:
            logged = slice(0 if self.pareto.goal.performance else 1, 2)
            found[:, logged] = np.log10(np.where(found[:, logged] > 0, found[:, logged], np.nan))
        return found

    def shares(self, places: ArrayLike) -> Floats:
        """Say how far across and up the panel these rows of x and y lie, from 0 to 1."""
        low, high = self.ranges.T
        return np.asarray((self.in_axis_units(places) - low) / (high - low))

    def axes(self) -> list[dict[str, Any]]:
        x, y = map(self._axis, (self.pareto.x, self.pareto.y), self.ranges.tolist())
        if not self.pareto.goal.performance:
            places = evenly_spaced(len(self._levels), _MOST_TICKS).tolist()
            labels = [text(plain(self._levels[place])) for place in places]
            x |= {"type": "linear", "tickvals": places, "ticktext": labels}
        return [x, y]

    def _axis(self, name: str, limits: list[float]) -> dict[str, Any]:
        scale = {"type": "log" if self.is_log else "linear"}
        # Under a decade, steps of 1, 2 and 5 might leave no tick at all.
        if self.is_log and (decades := limits[1] - limits[0]) > 1:
            scale = log_scale(decades)
        return axis(metric(name).title, range=limits, **scale)

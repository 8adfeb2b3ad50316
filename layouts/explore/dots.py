"""How a scatter plot's dots show their colour and size, and the legend that explains them."""

from itertools import cycle
from typing import Any

import numpy as np
import pandas as pd

from jouletrace.layouts.explore.axes import colour_bar, colour_limits
from jouletrace.layouts.figures import Trace, legend_dot, numbers
from jouletrace.layouts.theme import FADED, PALETTE, SEQUENTIAL, SUSPECT
from jouletrace.models.arrays import Array
from jouletrace.models.errors import UserError
from jouletrace.models.explore.fields import (
    MOST_LEVELS,
    Scale,
    field,
    is_chosen,
    is_numeric,
    level_label,
    short,
)
from jouletrace.models.explore.scatter import Scatter
from jouletrace.models.explore.scope import fault_words, is_qualified
from jouletrace.models.filters import NOT_SET

_SYMBOLS = ("circle", "diamond", "square", "triangle-up", "triangle-down", "star", "cross", "x")
_SMALLEST_PX, _LARGEST_PX, _PLAIN_PX = 4.0, 14.0, 7.5
_OPACITY, _VIOLATOR_OPACITY = 0.85, 0.22


class Dots:
    """One set of scales for all panels."""

    def __init__(self, plot: Scatter, system_colours: dict[str, str]) -> None:
        self._plot, self._points, self._colours = plot, plot.points, system_colours
        self._colour = self._scale("colour", plot.query.colour)
        self._size = self._scale("size", plot.query.size)
        systems = sorted(self._points.system.unique())
        # Systems stay apart by symbol when nothing else tells them apart.
        is_told = "system" in plot.shown or len(systems) == 1
        self._symbols = {} if is_told else dict(zip(systems, cycle(_SYMBOLS)))

    def _scale(self, role: str, name: str | None) -> Scale | None:
        if not name:
            return None
        values = self._points[name]
        if not is_numeric(values) and values.nunique() > MOST_LEVELS:
            raise UserError(f"{name} has over {MOST_LEVELS} values: too many to show as {role}.")
        if name == "load" and role == "colour" and values.nunique() <= len(PALETTE):
            return Scale.stepped(self._points, name)
        return Scale.of(self._points, name, role in self._plot.query.log)

    def _known(self, scale: Scale) -> Array:
        places = scale.straighten(scale.place(self._points))
        return np.array([0.0, 1.0]) if np.isnan(places).all() else places[~np.isnan(places)]

    def _sizes_px(self, scale: Scale, places: Array) -> Array:
        """A dot's area grows in step with its value."""
        low, high = self._known(scale).min(), self._known(scale).max()
        share = (scale.straighten(places) - low) / (high - low or np.nan)
        area = _SMALLEST_PX**2 + (_LARGEST_PX**2 - _SMALLEST_PX**2) * share
        return np.nan_to_num(np.sqrt(area), nan=_PLAIN_PX)

    def _category_colours(self, scale: Scale) -> list[str]:
        if scale.name == "system":
            return [self._colours[str(name)] for name in scale.categories]
        return [colour for _, colour in zip(scale.categories, cycle(PALETTE))]

    def _fill(self, points: pd.DataFrame) -> dict[str, Any]:
        scale = self._colour
        if not scale:
            return {"color": PALETTE[0]}
        places = scale.straighten(scale.place(points))
        if scale.categories:
            return {"color": np.array(self._category_colours(scale))[places.astype(int)].tolist()}
        # A colour array may mix numbers on the scale with plain colours.
        values = [FADED if np.isnan(place) else place for place in places.tolist()]
        return {"color": values, "coloraxis": "coloraxis"}

    def marker(self, points: pd.DataFrame) -> dict[str, Any]:
        is_suspect = (points.status == "suspect").to_numpy()
        is_open = np.zeros(len(points), dtype=bool)
        size: Any = _PLAIN_PX
        if self._size:
            places = self._size.place(points)
            size, is_open = numbers(self._sizes_px(self._size, places), "f4"), np.isnan(places)
        symbols = np.array([self._symbols.get(name, "circle") for name in points.system])
        return {
            "size": size,
            "symbol": np.where(is_open, np.char.add(symbols, "-open"), symbols).tolist(),
            "opacity": numbers(np.where(is_qualified(points), _OPACITY, _VIOLATOR_OPACITY), "f4"),
            "line": {
                "color": np.where(is_suspect, SUSPECT, "#fff").tolist(),
                "width": numbers(np.where(is_suspect | is_open, 1.8, 0.5), "f4"),
            },
            **self._fill(points),
        }

    def colour_axis(self, **place: Any) -> dict[str, Any]:
        """For the layout; empty unless the colour is continuous."""
        scale = self._colour
        if not scale or scale.categories:
            return {}
        shades = self._known(scale)
        low, high = (shades.min(), shades.max()) if is_chosen(scale.name) else colour_limits(shades)
        bar = colour_bar(field(scale.name).title, (low, high), shades, scale.is_log) | place
        return {"coloraxis": {"colorscale": SEQUENTIAL, "cmin": low, "cmax": high, "colorbar": bar}}

    def legend(self) -> list[Trace]:
        points, colour, size = self._points, self._colour, self._size
        entries = []
        if colour and colour.categories:
            hues = zip(colour.categories, self._category_colours(colour), strict=True)
            title = field(colour.name).label
            entries += [
                legend_dot(title, self._label(colour, value), color=hue) for value, hue in hues
            ]
        entries += [
            legend_dot("System", name, symbol=symbol) for name, symbol in self._symbols.items()
        ]
        if size:
            entries += self._size_legend(size)
        if colour and np.isnan(colour.place(points)).any():
            entries.append(legend_dot("Marks", f"colour {NOT_SET}", color=FADED))
        if not is_qualified(points).all():
            entries.append(legend_dot("Marks", fault_words(points), opacity=_VIOLATOR_OPACITY))
        if (points.status == "suspect").any():
            ring = {"color": SUSPECT, "width": 1.8}
            entries.append(legend_dot("Marks", "suspect", color="#fff", line=ring))
        return entries

    def _label(self, scale: Scale, value: str | float) -> str:
        return level_label(scale.name, value, self._plot.scope.workload)

    def _size_legend(self, scale: Scale) -> list[Trace]:
        places, title = scale.place(self._points), field(scale.name).title
        known = np.unique(places[~np.isnan(places)])
        if len(known) > 3 and not scale.categories:
            known = known[[0, len(known) // 2, -1]]
        labels = [self._label(scale, value) for value in scale.categories] or map(short, known)
        sizes_px = self._sizes_px(scale, known).tolist()
        entries = [
            legend_dot(title, name, size=px) for name, px in zip(labels, sizes_px, strict=True)
        ]
        if np.isnan(places).any():
            entries.append(legend_dot(title, NOT_SET, symbol="circle-open", line={"width": 1.8}))
        return entries

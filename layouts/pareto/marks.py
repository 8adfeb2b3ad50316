"""How a point shows its setting, and the legend that explains it."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from jouletrace.layouts.figures import Trace, legend_dot, numbers
from jouletrace.layouts.theme import FADED, INK, MUTED, SUSPECT, shades
from jouletrace.models.arrays import Array, few_levels
from jouletrace.models.pareto.points import BEST, Pareto
from jouletrace.models.repeats import is_suspect

GOAL_SIGNS = dict(zip(BEST, "+×○", strict=True))
GOAL_SYMBOLS = dict(zip(BEST, ("cross-thin-open", "x-thin-open", "circle-open"), strict=True))
# By position in `_mode_numbers`.
_MODES = (
    ("", "circle"),
    ("adaptive ITR", "diamond"),
    ("governor", "square"),
    ("adaptive, governor", "star"),
    ("polling", "triangle-up"),
    ("polling, governor", "triangle-down"),
)
_SMALLEST_PX, _LARGEST_PX, _NO_DELAY_PX = 4.5, 13, 9


def goal_names(pareto: Pareto) -> dict[str, str]:
    first, product = ("lowest p99", "p99") if pareto.loop == "open" else ("least time", "time")
    return dict(
        zip(
            BEST,
            (first, f"least {pareto.cost_words}", f"least {pareto.cost_words} × {product}"),
            strict=True,
        )
    )


def _mode_numbers(points: pd.DataFrame) -> Array:
    itr = np.select([points.itr_mode == "adaptive", points.itr_mode == "poll"], [1, 4], 0)
    return itr + (points.dvfs_mode == "governor").to_numpy() * np.where(itr == 4, 1, 2)


@dataclass(frozen=True)
class Marks:
    """One scale for all panels."""

    delays_us: Array
    frequencies_ghz: Array

    @classmethod
    def of(cls, points: pd.DataFrame) -> "Marks":
        return cls(np.unique(points.itr_us.dropna()), np.unique(points.dvfs_ghz.dropna()))

    def sizes_px(self, itr_us: Array) -> Array:
        """A dot's area grows in step with the delay."""
        longest_us = self.delays_us.max(initial=0) or 1
        area = _SMALLEST_PX**2 + (_LARGEST_PX**2 - _SMALLEST_PX**2) * itr_us.clip(0) / longest_us
        return np.nan_to_num(np.sqrt(area), nan=_NO_DELAY_PX)

    def _shading(self, dvfs_ghz: Array, colour: str) -> dict[str, Any]:
        known = self.frequencies_ghz
        lightness = np.full(len(dvfs_ghz), 0.5)
        if len(known) > 1:
            lightness = np.nan_to_num((dvfs_ghz - known[0]) / (known[-1] - known[0]), nan=0.5)
        return {
            "color": numbers(lightness, "f4"),
            "colorscale": shades(colour),
            "cmin": 0,
            "cmax": 1,
        }

    def marker(self, points: pd.DataFrame, colour: str | None) -> dict[str, Any]:
        """Without a colour, grey."""
        modes, suspects = _mode_numbers(points), is_suspect(points)
        symbols = [_MODES[mode][1] for mode in modes]
        outline: dict[str, Any] = {"color": "#fff", "width": 0.5}
        if suspects.any():
            outline = {
                "color": np.where(suspects, SUSPECT, "#fff").tolist(),
                "width": np.where(suspects, 2, 0.5).tolist(),
            }
        return {
            "size": numbers(self.sizes_px(points.itr_us.to_numpy()) + 3 * (modes == 3), "f4"),
            "symbol": symbols if len(set(symbols)) > 1 else symbols[0],
            "opacity": 0.85,
            "line": outline,
            **(self._shading(points.dvfs_ghz.to_numpy(), colour) if colour else {"color": FADED}),
        }

    def legend(self, pareto: Pareto, colours: dict[str, str]) -> list[Trace]:
        points = pareto.points
        systems = sorted(points.system.unique())
        entries = [
            legend_dot("System and front", name, color=colours[name])
            | {"mode": "lines+markers", "line": {"color": colours[name], "width": 1.5}}
            for name in systems
        ]
        for delay_us in few_levels(self.delays_us, 3):
            size_px = float(self.sizes_px(np.array([delay_us]))[0])
            entries.append(legend_dot("Size: ITR", f"{delay_us:g} µs", size=size_px))
        for ghz in few_levels(self.frequencies_ghz, 3):
            entries.append(
                legend_dot("Shade: DVFS", f"{ghz:g} GHz", **self._shading(np.array([ghz]), MUTED))
            )
        for mode in np.unique(_mode_numbers(points)).tolist():
            if mode:
                entries.append(legend_dot("Symbol", _MODES[mode][0], symbol=_MODES[mode][1]))
        if is_suspect(points).any():
            ring = {"color": SUSPECT, "width": 2}
            entries.append(legend_dot("Symbol", "suspect", color="#fff", line=ring))
        if not points.within_sla.all():
            entries.append(legend_dot("Symbol", "over the SLA", color=FADED))
        return entries + [
            legend_dot(
                "Best of a system", name, symbol=GOAL_SYMBOLS[goal], color=INK, line={"width": 1.5}
            )
            for goal, name in goal_names(pareto).items()
        ]

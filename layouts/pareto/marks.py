"""How a point shows its setting, and the legend that explains it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from jouletrace.layouts.figures import Trace, legend_dot, numbers
from jouletrace.layouts.theme import FADED, INK, MUTED, SUSPECT, shades
from jouletrace.models.arrays import Array, Floats, evenly_spaced
from jouletrace.models.errors import UserError
from jouletrace.models.filters import column_named
from jouletrace.models.knobs import KNOB_NAMES, Knob, knob
from jouletrace.models.labels import plain
from jouletrace.models.metrics import metric
from jouletrace.models.pareto.points import BEST, Pareto, best_factors
from jouletrace.models.repeats import is_suspect
from jouletrace.models.workloads import Workload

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
_SMALLEST_PX, _LARGEST_PX, _NO_VALUE_PX = 4.5, 13, 9


def goal_names(pareto: Pareto) -> dict[str, str]:
    """Name each kind of best point."""
    names = {}
    for kind, factors in best_factors(pareto.goal).items():
        first = metric(factors[0])
        word = "most" if first.better == "higher" and first.name != pareto.y else "least"
        names[kind] = f"{word} {' × '.join(metric(name).short_noun for name in factors[::-1])}"
    return names


def drawn_knobs(
    workload: Workload, varying: Sequence[str], size: str | None, shade: str | None
) -> tuple[str | None, str | None]:
    """Choose the knobs that size and shade the dots: ITR and DVFS, unless only others vary."""
    chosen = []
    for name in (size, shade):
        chosen.append(name and column_named(name, workload.knobs))
        if name and not chosen[-1]:
            raise UserError(f"{name!r} is not a knob; the knobs are {', '.join(workload.knobs)}.")
    usual = KNOB_NAMES[:2]
    spare = [name for name in varying if name not in (*usual, *chosen)]
    for role, name in enumerate(usual):
        if not chosen[role]:
            is_free = name in workload.knobs and name not in chosen
            is_kept = is_free and (name in varying or not spare)
            chosen[role] = name if is_kept else spare.pop(0) if spare else None
    return chosen[0], chosen[1]


def _mode_numbers(points: pd.DataFrame) -> Array:
    itr = np.select([points.itr_mode == "adaptive", points.itr_mode == "poll"], [1, 4], 0)
    return itr + (points.dvfs_mode == "governor").to_numpy() * np.where(itr == 4, 1, 2)


@dataclass(frozen=True)
class _Scale:
    """Places a knob's values from 0 to 1, the same in all panels."""

    knob: Knob
    levels: list[Any]
    shares: Floats

    @classmethod
    def of(cls, points: pd.DataFrame, name: str | None) -> "_Scale":
        levels = sorted(points[name].dropna().unique().tolist()) if name else []
        entry, is_text = knob(name or ""), any(isinstance(level, str) for level in levels)
        values = np.array(range(len(levels)) if is_text else levels, dtype=float)
        # A knob whose ratios matter starts from zero, so that a dot's area is in step with it.
        least = values.min(initial=0 if entry.scale == "log" else np.inf) if len(levels) else 0
        span = values.max(initial=least) - least
        return cls(entry, levels, (values - least) / span if span else np.full(len(levels), 0.5))

    def at(self, points: pd.DataFrame) -> Floats:
        """NaN where a point has no value."""
        if not self.levels:
            return np.full(len(points), np.nan)
        return np.append(self.shares, np.nan)[
            pd.Index(self.levels).get_indexer(points[self.knob.name])
        ]

    def examples(self) -> list[tuple[str, Floats]]:
        """Name a few of the values for the legend. Text cannot be guessed between, so gets more."""
        most = 6 if any(isinstance(level, str) for level in self.levels) else 3
        return [
            (f"{plain(self.levels[at])} {self.knob.unit}".rstrip(), self.shares[[at]])
            for at in evenly_spaced(len(self.levels), most)
        ]


def _sizes_px(shares: Floats) -> Floats:
    area = _SMALLEST_PX**2 + (_LARGEST_PX**2 - _SMALLEST_PX**2) * shares
    return np.nan_to_num(np.sqrt(area), nan=_NO_VALUE_PX)


def _shading(shares: Floats, colour: str) -> dict[str, Any]:
    lightness = numbers(np.nan_to_num(shares, nan=0.5), "f4")
    return {"color": lightness, "colorscale": shades(colour), "cmin": 0, "cmax": 1}


@dataclass(frozen=True)
class Marks:
    size: _Scale
    shade: _Scale

    @classmethod
    def of(cls, points: pd.DataFrame, size: str | None, shade: str | None) -> "Marks":
        return cls(_Scale.of(points, size), _Scale.of(points, shade))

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
            "size": numbers(_sizes_px(self.size.at(points)) + 3 * (modes == 3), "f4"),
            "symbol": symbols if len(set(symbols)) > 1 else symbols[0],
            "opacity": 0.85,
            "line": outline,
            **(_shading(self.shade.at(points), colour) if colour else {"color": FADED}),
        }

    def legend(self, pareto: Pareto, colours: dict[str, str]) -> list[Trace]:
        points = pareto.points
        systems = sorted(points.system.unique())
        entries = [
            legend_dot("System and front", name, color=colours[name])
            | {"mode": "lines+markers", "line": {"color": colours[name], "width": 1.5}}
            for name in systems
        ]
        for name, share in self.size.examples():
            group = f"Size: {self.size.knob.short_label}"
            entries.append(legend_dot(group, name, size=float(_sizes_px(share)[0])))
        for name, share in self.shade.examples():
            group = f"Shade: {self.shade.knob.short_label}"
            entries.append(legend_dot(group, name, **_shading(share, MUTED)))
        for mode in np.unique(_mode_numbers(points)).tolist():
            if mode:
                entries.append(legend_dot("Symbol", _MODES[mode][0], symbol=_MODES[mode][1]))
        if is_suspect(points).any():
            ring = {"color": SUSPECT, "width": 2}
            entries.append(legend_dot("Symbol", "suspect", color="#fff", line=ring))
        if not points.can_win.all():
            is_over = (points.can_win | ~(points.within_sla | points.sla_untested)).all()
            words = "over the SLA" if is_over else "cannot win"
            entries.append(legend_dot("Symbol", words, color=FADED))
        return entries + [
            legend_dot(
                "Best of a system", name, symbol=GOAL_SYMBOLS[goal], color=INK, line={"width": 1.5}
            )
            for goal, name in goal_names(pareto).items()
        ]

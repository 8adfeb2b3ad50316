"""How a point shows its setting, and the legends that explain it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from dash import html

from jouletrace.layouts.figures import Trace, legend_dot, legend_entry, numbers
from jouletrace.layouts.theme import INK, SUSPECT, shade, shades
from jouletrace.models.arrays import Array, Floats, Mask, evenly_spaced
from jouletrace.models.errors import UserError
from jouletrace.models.filters import column_named
from jouletrace.models.knobs import KNOB_NAMES, Knob, knob
from jouletrace.models.labels import plain
from jouletrace.models.pareto.best import Panel
from jouletrace.models.pareto.points import Pareto, as_arrays
from jouletrace.models.repeats import is_suspect
from jouletrace.models.workloads import Workload

# By position in `_mode_numbers`: what it means, plotly's symbol, and the same shape in type.
_MODES = (
    ("", "circle", ""),
    ("adaptive ITR", "diamond", "◆"),
    ("governor", "square", "■"),
    ("adaptive ITR and governor", "star", "★"),
    ("polling", "triangle-up", "▲"),
    ("polling and governor", "triangle-down", "▼"),
)
_SMALLEST_PX, _LARGEST_PX, _NO_VALUE_PX = 5, 13, 9

# A point that cannot win. It is no dot, since a grey dot would pass for a shade.
CROSS: dict[str, Any] = {
    "symbol": "x-thin-open",
    "size": 5,
    "color": "#98a1ad",
    "line": {"width": 1},
}
BEST_RING: dict[str, Any] = {"symbol": "circle-open", "size": 19, "line": {"width": 2.5}}
TIE_RING: dict[str, Any] = {"symbol": "circle-open", "size": 16, "line": {"width": 1}}
BASELINE_RING: dict[str, Any] = {"symbol": "square-open", "size": 17, "line": {"width": 2.5}}
SLA_LINE: dict[str, Any] = {"color": INK, "width": 1.4, "dash": "6px,4px"}
BASELINE_LINE: dict[str, Any] = {"width": 1.2, "dash": "2px,3px"}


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
    itr_mode, dvfs_mode = as_arrays(points, ["itr_mode", "dvfs_mode"]).values()
    itr = np.select([itr_mode == "adaptive", itr_mode == "poll"], [1, 4], 0)
    return np.asarray(itr + (dvfs_mode == "governor") * np.where(itr == 4, 1, 2))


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
        """Name the ends of the scale. Text cannot be guessed between, so it gets more."""
        most = 6 if any(isinstance(level, str) for level in self.levels) else 2
        return [
            (f"{plain(self.levels[at])} {self.knob.unit}".rstrip(), self.shares[[at]])
            for at in evenly_spaced(len(self.levels), most)
            if len(self.levels) > 1
        ]


def _sizes_px(shares: Floats) -> Floats:
    area = _SMALLEST_PX**2 + (_LARGEST_PX**2 - _SMALLEST_PX**2) * shares
    return np.nan_to_num(np.sqrt(area), nan=_NO_VALUE_PX)


def _shading(shares: Floats, colour: str) -> dict[str, Any]:
    lightness = numbers(np.nan_to_num(shares, nan=0.5), "f4")
    return {"color": lightness, "colorscale": shades(colour), "cmin": 0, "cmax": 1}


@dataclass(frozen=True)
class Style:
    """How each point of a panel is drawn."""

    sizes_px: Floats
    shades: Floats
    modes: Array
    suspects: Mask

    def marker(self, members: Array, colour: str, opacity: float) -> dict[str, Any]:
        symbols = [_MODES[mode][1] for mode in self.modes[members].tolist()]
        outline: dict[str, Any] = {"color": "#fff", "width": 0.5}
        if (suspects := self.suspects[members]).any():
            outline = {
                "color": np.where(suspects, SUSPECT, "#fff").tolist(),
                "width": np.where(suspects, 2, 0.5).tolist(),
            }
        return {
            "size": numbers(self.sizes_px[members], "f4"),
            "symbol": symbols if len(set(symbols)) > 1 else symbols[0],
            "opacity": opacity,
            "line": outline,
            **_shading(self.shades[members], colour),
        }


@dataclass(frozen=True)
class Marks:
    size: _Scale
    shade: _Scale
    # Of the sizes that the large plot has.
    scale: float = 1

    @classmethod
    def of(cls, points: pd.DataFrame, size: str | None, shade: str | None) -> "Marks":
        return cls(_Scale.of(points, size), _Scale.of(points, shade))

    def style(self, points: pd.DataFrame) -> Style:
        modes = _mode_numbers(points)
        sizes_px = _sizes_px(self.size.at(points)) + 3 * (modes == 3)
        return Style(
            sizes_px * self.scale, self.shade.at(points), modes, is_suspect(points).to_numpy()
        )

    def legend(self, pareto: Pareto, panels: list[Panel], colours: dict[str, str]) -> list[Trace]:
        """Give the legend of a figure that must stand alone, as on paper."""
        points, hue = pareto.points, colours[panels[0].winner["system"]]
        keys = system_keys(points, colours, "System and front")
        for name, share in self.size.examples():
            group = f"Size: {self.size.knob.short_label}"
            keys.append(legend_dot(group, name, size=float(_sizes_px(share)[0]) * self.scale))
        for name, share in self.shade.examples():
            group = f"Shade: {self.shade.knob.short_label}"
            keys.append(legend_dot(group, name, **_shading(share, hue)))
        small = {"size": 11, "color": INK}
        keys.append(legend_dot("Marks", "a system's best", **BEST_RING | small))
        if any(best.near for panel in panels for best in panel.best):
            keys.append(legend_dot("Marks", "ties with it", **TIE_RING | small))
        if pareto.baseline.system and any(panel.reference for panel in panels):
            ink = {"color": colours[pareto.baseline.system]}
            ring = BASELINE_RING | {"size": 9, "line": {"width": 1.5}} | ink
            key = legend_entry("Marks", "baseline", line=BASELINE_LINE | ink, marker=ring)
            keys.append(key | {"mode": "lines+markers"})
        if any(bound.metric in (pareto.x, pareto.y) for bound in pareto.goal.bounds):
            keys.append(legend_entry("Marks", "SLA", line=SLA_LINE))
        for words, symbol, _ in _modes_among(points):
            keys.append(legend_dot("Marks", words, symbol=symbol))
        if len(suspects := points[is_suspect(points) & points.can_win]):
            key = legend_dot("Marks", "suspect", color="#fff", line={"color": SUSPECT, "width": 2})
            keys.append(key if suspects.on_front.any() else key | {"meta": "cloud"})
        if words := _fault_words(points):
            keys.append(legend_dot("Marks", words, **CROSS) | {"meta": "cloud"})
        return keys

    def key(self, panel: Panel, colours: dict[str, str]) -> html.Ul:
        """Give a line under the large plot, for the marks that it has and does not label."""

        def sign(kind: str, glyph: str = "", **style: str) -> html.I:
            variables = {f"--{name}": value for name, value in style.items()}
            hidden: dict[str, Any] = {"aria-hidden": "true"}
            return html.I(glyph, className=f"drawing {kind}", style=variables, **hidden)

        def scale(title: str, examples: list[tuple[str, html.I]]) -> list[Any]:
            return [title, *(part for name, dot in examples for part in (dot, html.Span(name)))]

        points, hue = panel.points, colours[panel.winner["system"]]
        sizes = [
            (name, sign("dot", size=f"{_sizes_px(share)[0]:.0f}px"))
            for name, share in self.size.examples()
        ]
        tints = [
            (name, sign("dot", swatch=shade(hue, share[0])))
            for name, share in self.shade.examples()
        ]
        has_winner = panel.winner["can_win"]
        entries = [
            (has_winner, [sign("front"), "front"]),
            (has_winner, [sign("ring"), "a system's best"]),
            (any(best.near for best in panel.best), [sign("tie"), "ties with it"]),
            (has_winner and sizes, scale(f"Size: {self.size.knob.short_label}", sizes)),
            (has_winner and tints, scale(f"Shade: {self.shade.knob.short_label}", tints)),
            *((True, [sign("", glyph), words]) for words, _, glyph in _modes_among(points)),
            (
                (is_suspect(points) & points.can_win).any(),
                [sign("suspect", swatch=SUSPECT), "suspect"],
            ),
            (fault := _fault_words(points), [sign("", "×"), fault]),
        ]
        return html.Ul([html.Li(parts) for is_used, parts in entries if is_used])


def system_keys(points: pd.DataFrame, colours: dict[str, str], group: str) -> list[Trace]:
    return [
        legend_dot(group, name, color=colours[name])
        | {"mode": "lines+markers", "line": {"color": colours[name], "width": 2}}
        for name in sorted(points.system.unique())
    ]


def _modes_among(points: pd.DataFrame) -> list[tuple[str, str, str]]:
    used = np.unique(_mode_numbers(points)[points.can_win.to_numpy()])
    return [_MODES[mode] for mode in used.tolist() if mode]


def _fault_words(points: pd.DataFrame) -> str:
    """Say what a cross means among these points. Empty if none is one."""
    can_win, within, untested = as_arrays(
        points, ["can_win", "within_sla", "sla_untested"]
    ).values()
    if can_win.all():
        return ""
    return "over the SLA" if (can_win | ~(within | untested)).all() else "cannot win"

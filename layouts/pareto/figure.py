"""Pareto fronts: one load in a large plot for the screen, or every load in a grid for paper."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import pandas as pd

from jouletrace.layouts import figures
from jouletrace.layouts.figures import Figure, Trace, legend_entry, on_panel, suffix, text
from jouletrace.layouts.pareto import guides, traces
from jouletrace.layouts.pareto.frame import Frame
from jouletrace.layouts.pareto.marks import Marks, system_keys
from jouletrace.layouts.theme import INK, MUTED, mix
from jouletrace.models.fit.sweeps import Sweep
from jouletrace.models.labels import listed
from jouletrace.models.pareto.answers import change_words
from jouletrace.models.pareto.best import Panel
from jouletrace.models.pareto.points import Pareto

_LARGE_PX, _LEAST_GRID_PX = 420, 500
_KEY_PX, _GROUP_PX = 19, 30
# Marks of full size would crowd the small panels of a grid.
_GRID_SCALE = 0.7


@dataclass(frozen=True)
class Drawing:
    """A workload's fronts, and how they are to be drawn."""

    pareto: Pareto
    panels: list[Panel]
    colours: dict[str, str]
    marks: Marks
    is_log: bool = False
    # The model's fronts, to overlay.
    predicted: Sequence[tuple[Sweep, pd.DataFrame]] = ()

    def frame(self, at: int, has_labels: bool = False) -> Frame:
        return Frame(self.pareto, self.panels[at], self.is_log, has_labels)

    def one_load(self, at: int, chosen: pd.DataFrame) -> Figure:
        """Draw the panel at this place large. `chosen` holds the selected run, then its repeats.

        Its axes keep the names that they have in the grid, so that a zoom holds for both.
        """
        frame, (x, y) = self.frame(at, has_labels=True), on_panel(at).values()
        drawn = self._traces(frame, self.marks) + traces.selection_traces(frame, chosen)
        keys = system_keys(frame.panel.points, self.colours, "") + self._predicted_key("")
        keys = [key | {"legendgroup": key["name"]} for key in keys]
        x_axis, y_axis = (_enlarged(axis) for axis in frame.axes())
        layout: dict[str, Any] = {
            f"xaxis{suffix(at)}": x_axis | {"anchor": y},
            f"yaxis{suffix(at)}": y_axis | {"anchor": x},
        }
        drawing = figures.figure(
            [trace | on_panel(at) for trace in drawn + keys],
            _LARGE_PX,
            margin={"l": 56, "r": 8, "t": 22, "b": 44},
            meta={"click": "point", "is_excerpt": True},
            shapes=guides.guide_shapes(frame, at, self.colours),
            annotations=guides.sla_labels(frame, at)
            + guides.point_labels(frame, at, self.colours, is_large=True),
            **layout,
        )
        below = {"orientation": "h", "x": 0, "yref": "container", "y": 0, "yanchor": "bottom"}
        drawing["layout"]["legend"] |= below | {"font": {"size": 12}, "traceorder": "normal"}
        return drawing

    def every_load(self) -> Figure:
        marks = replace(self.marks, scale=_GRID_SCALE)
        drawn: list[Trace] = []
        layout: dict[str, Any] = {"annotations": [], "shapes": []}
        for at, panel in enumerate(self.panels):
            frame = self.frame(at)
            drawn += [trace | on_panel(at) for trace in self._traces(frame, marks)]
            layout[f"xaxis{suffix(at)}"], layout[f"yaxis{suffix(at)}"] = frame.axes()
            layout["annotations"].append(figures.panel_title(at, self._title(panel)))
            layout["annotations"] += guides.point_labels(frame, at, self.colours, is_large=False)
            layout["shapes"] += guides.guide_shapes(frame, at, self.colours)
        grid = figures.panel_grid(len(self.panels))
        keys = marks.legend(self.pareto, self.panels, self.colours)
        keys += self._predicted_key("Model")
        # A legend that is taller than its figure scrolls, and hides its last keys.
        legend_px = _KEY_PX * len(keys) + _GROUP_PX * len({key["legendgroup"] for key in keys})
        has_footnote = any(panel.cost_change_pct and panel.baseline_fault for panel in self.panels)
        drawing = figures.figure(
            drawn + keys,
            max(_LEAST_GRID_PX, grid["rows"] * figures.PANEL_HEIGHT_PX, legend_px),
            grid=grid,
            meta={"caption": self._caption()},
            margin={"l": 56, "r": 16, "t": 68 if has_footnote else 52, "b": 44},
            **layout,
        )
        if grid["rows"] == 1:
            # Centred, it can reach into both margins.
            drawing["layout"]["legend"] |= {"y": 0.5, "yanchor": "middle", "maxheight": legend_px}
        return drawing

    def _caption(self) -> list[str]:
        pareto = self.pareto
        baseline = [f"Baseline: {pareto.baseline.system}"] if pareto.baseline.system else []
        return [*pareto.goal.sla_phrases, *baseline]

    def _traces(self, frame: Frame, marks: Marks) -> list[Trace]:
        pareto = self.pareto
        drawn = traces.point_traces(frame, marks, self.colours)
        drawn += traces.ring_traces(frame, self.colours, marks.scale)
        drawn += [
            traces.predicted_trace(front[pareto.x], front[pareto.y], self.colours[system])
            for sweep, front in self.predicted
            for system in [sweep.keys["system"]]
            if sweep.keys["load"] == frame.panel.load
        ]
        return [trace | {"showlegend": False} for trace in drawn]

    def _predicted_key(self, group: str) -> list[Trace]:
        line = traces.PREDICTED_LINE | {"color": INK}
        return [legend_entry(group, "predicted front", line=line)] if self.predicted else []

    def _title(self, panel: Panel) -> str:
        pareto, winner, change = self.pareto, panel.winner, panel.cost_change_pct
        if not winner["can_win"]:
            lack = "meets the SLA" if winner["served_load"] else "keeps up"
            return f"<b>{text(panel.title)}</b><br>nothing {lack}<br> "
        gain = f", {change_words(change, 0)}" if change else ""
        name, detail = winner["system"], text(pareto.setting_words(winner))
        if panel.tied_systems[1:]:
            name, detail = "a tie", text(listed(panel.tied_systems))
        if gain and panel.baseline_fault:
            # Against a baseline that could not be used, a saving is no fair one.
            gain += "*"
            detail += f"<br>* the baseline {panel.baseline_fault}"
        colour = mix(self.colours[winner["system"]], "#000000", 0.2)
        return (
            f"<b>{text(panel.title)}</b><br><span style='font-size:11px;color:{colour}'>"
            f"{text(name)}: {text(pareto.goal.cost_text(winner[pareto.y]))}{gain}</span><br>"
            f"<span style='font-size:10px;color:{MUTED}'>{detail}</span>"
        )


def _enlarged(axis: dict[str, Any]) -> dict[str, Any]:
    """Give an axis type that can be read from across a room."""
    title = axis["title"] | {"font": {"size": 13, "color": INK}, "standoff": 8}
    return axis | {"title": title, "tickfont": {"size": 12, "color": MUTED}}

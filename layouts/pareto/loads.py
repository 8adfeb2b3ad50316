"""The small panels that lead to each load's fronts."""

from typing import Any

import numpy as np
from dash import html

from jouletrace.layouts.components import caution
from jouletrace.layouts.links import Parameters, href
from jouletrace.layouts.pareto.figure import Drawing
from jouletrace.layouts.pareto.frame import Frame
from jouletrace.layouts.static import element
from jouletrace.layouts.theme import INK
from jouletrace.models.arrays import Floats
from jouletrace.models.labels import plain
from jouletrace.models.pareto import answers
from jouletrace.models.runs import is_missing

_SIZE_PX = np.array([160, 44])


def load_panels(drawing: Drawing, shown: int, parameters: Parameters) -> html.Nav | None:
    """Link to each load, with a sketch of its fronts. `shown` is the place of the large one."""
    if len(drawing.panels) < 2:
        return None

    def link(at: int) -> html.A:
        frame = drawing.frame(at)
        state: dict[str, Any] = {"aria-current": "true"} if at == shown else {}
        address = href("", parameters, focus=focus_text(frame.panel.load), point=())
        inside: list[Any] = [
            html.B(frame.panel.title),
            _sketch(frame, drawing.colours),
            *_outcome(frame),
        ]
        return html.A(inside, href=address, className="card", **state)

    named: dict[str, Any] = {"aria-label": "Loads"}
    return html.Nav(list(map(link, range(len(drawing.panels)))), **named)


def focus_text(load: float | None) -> str:
    """Name a load in the parameter `focus`."""
    return "none" if load is None or is_missing(load) else plain(load)


def _outcome(frame: Frame) -> list[Any]:
    panel, goal = frame.panel, frame.pareto.goal
    if not panel.winner["can_win"]:
        return [caution("nothing meets the SLA" if panel.winner["served_load"] else "overloaded")]
    change = panel.cost_change_pct
    result = answers.change_words(change, 0) if change else goal.cost_text(panel.winner[goal.cost])
    who = "a tie" if panel.tied_systems[1:] else panel.winner["system"]
    fault = [caution(f"the baseline {panel.baseline_fault}")] if panel.baseline_fault else []
    return [html.Span(f"{who}, {result}"), *fault]


def _sketch(frame: Frame, colours: dict[str, str]) -> dict[str, Any]:
    """Draw the fronts, the SLA and the best points as plain SVG, which costs the page no plot."""

    def pixels(places: Any) -> Floats:
        found = np.asarray(([0, 1] + frame.shares(places) * [1, -1]) * _SIZE_PX).round(1)
        return np.asarray(found[np.isfinite(found).all(axis=1)])

    def line(places_px: Any, colour: str, width_px: float, **more: str) -> dict[str, Any]:
        points = " ".join(f"{x:g},{y:g}" for x, y in places_px)
        return element("polyline", points=points, stroke=colour, strokeWidth=width_px, **more)

    panel, shapes = frame.panel, []
    for bound in frame.bounds_on(frame.pareto.x):
        for x, _ in pixels([bound.limit, frame.ys[0]]):
            shapes.append(line([(x, 0), (x, _SIZE_PX[1])], INK, 1, strokeDasharray="2 3"))
    for best in reversed(panel.best):
        if best.point["can_win"]:
            colour, own = colours[best.point["system"]], frame.fronts[best.point["system"]]
            shapes.append(
                line(pixels(np.column_stack([frame.xs[own], frame.ys[own]])), colour, 1.6)
            )
            # A line of no length has round ends, and so is a dot however the sketch is stretched.
            shapes.append(line([*pixels(frame.place(best.point))] * 2, colour, 6))
    box = {"viewBox": "0 0 {} {}".format(*_SIZE_PX), "preserveAspectRatio": "none"}
    return element("svg", shapes, className="drawing", **box, **{"aria-hidden": "true"})

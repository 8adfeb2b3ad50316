"""The scatter plot, flat or in a cube."""

from typing import Any

from jouletrace.layouts.explore import cube
from jouletrace.layouts.explore.axes import all_places, scale_axis, sla_lines
from jouletrace.layouts.explore.dots import Dots
from jouletrace.layouts.explore.hover import hover
from jouletrace.layouts.explore.sheet import Sheet, flowing, width_px
from jouletrace.layouts.figures import Figure, numbers, on_panel, scatter_type
from jouletrace.models.explore.scatter import CubePanel, Scatter

_LEAST_PANEL_PX, _LEAST_CUBE_PX = 200, 400


def scatter_figure(plot: Scatter, colours: dict[str, str], print_size: str | None) -> Figure:
    dots, query, panels = Dots(plot, colours), plot.query, plot.panels
    # Only SVG traces save as vectors.
    kind = "scatter" if print_size or query.z else scatter_type(len(plot.points))
    most_columns = width_px(print_size) // (_LEAST_CUBE_PX if query.z else _LEAST_PANEL_PX)
    if len(panels) <= 6:
        most_columns = min(most_columns, 1 if print_size == "column" and len(panels) < 4 else 3)
    places = flowing([len(panels)], most_columns)
    sheet = Sheet(print_size, places, (0.85, 270, 420) if query.z else (0.72, 150, 320))
    traces, axes = [], []
    layout: dict[str, Any] = {"annotations": [], "shapes": sla_lines(plot)}
    for at, panel in enumerate(panels):
        trace = {"type": kind, "mode": "markers", "x": numbers(panel.xs), "y": numbers(panel.ys)}
        drawn = [trace | hover(panel.points, plot.shown) | {"marker": dots.marker(panel.points)}]
        if isinstance(panel, CubePanel):
            drawn[0]["meta"] = {"depths": panel.depths.round(3).tolist()}
            drawn = [*cube.frame(panel, query.camera), *drawn]
            layout["annotations"] += cube.titles(panel, query.camera, at)
            axes.append(cube.axes(query.camera))
        else:
            xs, ys = all_places(panels if query.same_axes else [panel])
            axes.append((scale_axis(plot, panel.x, xs), scale_axis(plot, panel.y, ys)))
        traces += [trace | on_panel(at) | {"showlegend": False} for trace in drawn]
    legend = dots.legend()
    layout |= dots.colour_axis(**_bar_place(sheet, bool(legend), bool(query.z)))
    titles = [panel.title for panel in panels]
    return sheet.figure(traces + legend, titles, axes, showlegend=bool(legend), **layout)


def _bar_place(sheet: Sheet, has_legend: bool, is_cube: bool) -> dict[str, Any]:
    if not sheet.print_size:
        length_px = min(sheet.inner_height_px, 130 if has_legend else 240)
        return {"len": length_px, "lenmode": "pixels", "y": 0, "yanchor": "bottom"}
    # The title of a cube's right-hand axis reaches into the lower corner.
    share = min(240 / sheet.inner_height_px, 0.7 if is_cube else 1)
    return {"len": share, "y": 1, "yanchor": "top"}

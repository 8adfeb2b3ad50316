"""The scatter plot, flat or in a cube."""

from typing import Any

from layouts.explore import cube
from layouts.explore.dots import Dots
from layouts.explore.hover import hover
from layouts.explore.sheet import Sheet, all_places, flowing, scale_axis, sla_lines, width_px
from layouts.figures import Figure, numbers, on_panel, scatter_type
from models.explore.scatter import CubePanel, Scatter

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
    bar_px = min(sheet.inner_height_px, 240 if print_size or not legend else 130)
    place: dict[str, Any] = {"len": bar_px, "y": 0, "yanchor": "bottom"}
    if print_size and query.z:
        # The title of the cube's right-hand axis reaches into the lower corner.
        place = {"len": bar_px * 0.75, "y": 1, "yanchor": "top"}
    layout |= dots.colour_axis(lenmode="pixels", **place)
    titles = [panel.title for panel in panels]
    return sheet.figure(traces + legend, titles, axes, showlegend=bool(legend), **layout)

"""The timeline's smaller figures: the overview strip and the histograms."""

import numpy as np

from jouletrace.layouts import figures
from jouletrace.layouts.figures import Figure, axis, numbers, text
from jouletrace.layouts.theme import translucent
from jouletrace.layouts.timeline.steps import step_line
from jouletrace.layouts.timeline.tracks import MARGIN, time_axis
from jouletrace.models.arrays import Array
from jouletrace.models.labels import number
from jouletrace.models.trace.distributions import bin_edges
from jouletrace.models.trace.window import Window


def overview_figure(colours: list[str], overviews: list[Window]) -> Figure:
    """Events over the whole of each run. The page's script marks the window on it."""
    traces = []
    for colour, whole in zip(colours, overviews, strict=True):
        counts = whole.on_grid(whole.all_cores, "rows", 0)
        fill = {"fill": "tozeroy", "fillcolor": translucent(colour, 0.25)}
        traces.append(step_line(whole.edges_ns, counts, {"color": colour, "width": 0.8}) | fill)
    return figures.figure(
        traces,
        50,
        margin=MARGIN | {"t": 2, "b": 20},
        xaxis=time_axis(0, overviews[0].to_ns) | {"ticksuffix": " s"},
        yaxis={"visible": False, "fixedrange": True, "rangemode": "tozero"},
        showlegend=False,
        hovermode=False,
        dragmode=False,
    )


def histogram_figure(
    counts_by_run: list[tuple[str, str, Array]],
    title: str,
    unit: str,
    divisor: float,
    as_shares: bool = False,
) -> Figure:
    """Takes each run's name, colour and counts. Zero has no place on a log axis, so it is named."""
    edges = bin_edges() / divisor
    traces: list[figures.Trace] = []
    for name, colour, counts in counts_by_run:
        used = np.flatnonzero(counts[1:]) + 1
        bins = np.arange(used[0], used[-1] + 1) if len(used) else used
        # Up from the axis, along the bins, and down again.
        xs = edges[np.concatenate([bins[:1], bins, bins[-1:] + 1])]
        heights = 100 * counts[bins] / counts.sum() if as_shares else counts[bins]
        ys = np.concatenate([[0], heights, [0]])[: len(xs)]
        zeros = f" (and {counts[0]:,} of 0 {unit})" if counts[0] else ""
        spans = [f"{number(edges[at])} to {number(edges[at + 1])} {unit}" for at in bins]
        line = {"color": colour, "width": 1.4, "shape": "hv"}
        traces += [
            {
                "type": "scatter",
                "mode": "lines",
                "line": line,
                "hoverinfo": "skip",
                "x": xs.tolist() or [None],
                "y": ys.tolist() or [None],
                "fill": "tozeroy",
                "fillcolor": translucent(colour, 0.2),
                "name": text(name) + zeros,
            },
            {
                "type": "scatter",
                "mode": "markers",
                "marker": {"opacity": 0},
                "x": numbers(np.sqrt(edges[bins] * edges[bins + 1])),
                "y": numbers(heights),
                "text": spans,
                "hovertemplate": ("%{y:.1f}%" if as_shares else "%{y:,}")
                + " of %{text}<extra></extra>",
                "showlegend": False,
            },
        ]
    drawn = [x for outline in traces[::2] for x in outline["x"] if x]
    decades = np.ptp(np.log10(drawn or [1]))
    drawing = figures.figure(
        traces,
        240,
        xaxis=axis(f"{title} ({unit})", **figures.log_scale(decades)),
        yaxis=axis("Share of events (%)" if as_shares else "Events", rangemode="tozero"),
        showlegend=True,
        hovermode="x",
    )
    return figures.with_legend_above(drawing)

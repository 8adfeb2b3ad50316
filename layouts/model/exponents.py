"""α and β with their intervals, by load and system."""

from collections.abc import Sequence

from jouletrace.layouts.figures import Figure, Trace, axis, guide_line, legend_entry, on_panel, text
from jouletrace.layouts.model import panels
from jouletrace.layouts.theme import INK, translucent
from jouletrace.models.fit.comparison import Exponents, exponent
from jouletrace.models.fit.estimates import Estimate
from jouletrace.models.labels import load_label
from jouletrace.models.sweeps import Sweep

_GROUP_WIDTH = 0.6
# By panel: its heading, and the values that the heading explains.
_ALPHA = "α. At 0, time ∝ 1/DVFS; at −1, DVFS has no effect", (0, -1)
_BETA = "β. At 0, working power ∝ DVFS²", (0,)
_INTERRUPT_BETA = "β. At 0, DVFS does not change J", (0,)


def _point(each: Exponents, estimate: Estimate, x: float, colour: str) -> Trace:
    interval = f"{exponent(estimate.low)} to {exponent(estimate.high)}"
    value = f"{estimate.parameter.symbol} = {exponent(estimate.value)} ({interval})"
    symbol = "circle" if estimate.is_sound else "circle-open"
    return {
        "x": [x],
        "y": [estimate.value],
        "mode": "markers",
        "marker": {"color": colour, "size": 9, "symbol": symbol},
        "error_y": {
            "array": [estimate.high - estimate.value],
            "arrayminus": [estimate.value - estimate.low],
            "color": translucent(colour, 1 if estimate.is_sound else 0.4),
            "thickness": 1.5,
            "width": 3,
        },
        "hovertext": f"<b>{text(each.sweep.title)}</b><br>{value}<br>{estimate.note}",
        "hoverinfo": "text",
    }


def _places(found: Sequence[Exponents], loads: list[float | None]) -> list[float]:
    """The sweeps of one load stand side by side around its tick."""
    own_loads = [each.sweep.keys["load"] for each in found]
    return [
        loads.index(load)
        + _GROUP_WIDTH * ((own_loads[:at].count(load) + 0.5) / own_loads.count(load) - 0.5)
        for at, load in enumerate(own_loads)
    ]


def exponents_figure(
    found: Sequence[Exponents], chosen: Sweep, model: str, colours: dict[str, str]
) -> Figure:
    workload = chosen.keys["workload"]
    loads = list(dict.fromkeys(each.sweep.keys["load"] for each in found))
    traces: list[Trace] = []
    for each, x in zip(found, _places(found, loads), strict=True):
        for at, estimate in enumerate((each.alpha, each.beta)):
            drawn = [_point(each, estimate, x, colours[each.sweep.keys["system"]])]
            if each.sweep.keys == chosen.keys:
                ring = {"marker": {"symbol": "square-open", "size": 18, "color": INK}}
                place = {"x": [x], "y": [estimate.value], "mode": "markers", "hoverinfo": "skip"}
                drawn.append(place | ring | {"meta": "screen"})
            traces += [trace | on_panel(at) | {"showlegend": False} for trace in drawn]
    traces += [
        legend_entry("System", system, marker={"color": colours[system], "size": 9})
        for system in sorted({each.sweep.keys["system"] for each in found})
    ]
    is_rate = chosen.loop == "open"
    names = [load_label(workload, load, is_rate).removesuffix(" requests/s") for load in loads]
    title = "" if loads == [None] else "Load (requests/s)" if is_rate else "Load"
    ticks = {"tickvals": list(range(len(loads))), "ticktext": names}
    x_axis = axis(title, range=[-0.5, len(loads) - 0.5], showgrid=False, **ticks)
    both = _ALPHA, _INTERRUPT_BETA if model == "interrupt" else _BETA
    headings = [heading for heading, _ in both]
    shapes = [guide_line(at, "y", value) for at, (_, values) in enumerate(both) for value in values]
    axes = [(x_axis, axis("α")), (x_axis, axis("β"))]
    return panels.side_by_side(f"{workload} · {model}", traces, axes, 380, headings, shapes=shapes)

"""plotly saves WebGL traces and heat maps as bitmaps. Redraw them with marks that stay vectors."""

import base64
from typing import Any

import numpy as np

from jouletrace.layouts.figures import Figure, Trace, numbers
from jouletrace.models.arrays import Array

_COLOURING = ("colorscale", "reversescale", "colorbar", "coloraxis")
_LIMITS = {"zmin": "cmin", "zmax": "cmax", "zmid": "cmid"}


def as_vectors(figure: Figure) -> Figure:
    layout, traces = dict(figure["layout"]), []
    for trace in figure["data"]:
        if trace.get("type") == "scattergl":
            trace = trace | {"type": "scatter"}
        elif trace.get("type") == "heatmap":
            trace = _cells_as_bars(trace, layout)
        traces.append(trace)
    return {"data": traces, "layout": layout}


def _array(values: Any) -> Array:
    if not isinstance(values, dict):
        return np.array(values, dtype=float)
    flat = np.frombuffer(base64.b64decode(values["bdata"]), "<" + values["dtype"])
    return flat.reshape([int(size) for size in values.get("shape", "-1").split(",")]).astype(float)


def _edges(given: Any, cells: int, is_log: bool) -> Array:
    """A heat map's axis gives the cells' edges, their centres, or nothing."""
    places = np.arange(cells, dtype=float) if given is None else _array(given)
    if len(places) > cells:
        return places
    even = np.log10(places) if is_log else places
    steps = np.diff(even) if cells > 1 else np.ones(1)
    edges = np.concatenate(
        [even[:1] - steps[0] / 2, even + np.append(steps, steps[-1])[:cells] / 2]
    )
    return 10**edges if is_log else edges


def _cells_as_bars(trace: Trace, layout: dict[str, Any]) -> Trace:
    """Fixes the axes in `layout`, since bars would pull them to zero."""
    if any(isinstance(at, str) for side in "xy" if isinstance(trace.get(side), list)
           for at in trace[side]):  # fmt: skip
        return trace
    shades, edges = _array(trace["z"]), []
    for side, cells in zip("yx", shades.shape, strict=True):
        name = f"{side}axis{trace.get(f'{side}axis', side)[1:]}"
        is_log = layout.get(name, {}).get("type") == "log"
        edges.append(_edges(trace.get(side), cells, is_log))
        ends = edges[-1][[0, -1]]
        layout[name] = {"range": (np.log10(ends) if is_log else ends).tolist()} | layout.get(
            name, {}
        )
    layout["barmode"] = "overlay"
    (ys, xs), (rows, columns) = edges, np.nonzero(np.isfinite(shades))
    marker = {key: trace[key] for key in _COLOURING if key in trace}
    marker |= {ours: trace[theirs] for theirs, ours in _LIMITS.items() if theirs in trace}
    marker |= {"color": numbers(shades[rows, columns]), "showscale": trace.get("showscale", True)}
    return {
        **{key: trace[key] for key in ("xaxis", "yaxis") if key in trace},
        "type": "bar",
        "x": numbers(xs[columns]),
        "offset": 0,
        "width": numbers(np.diff(xs)[columns]),
        "base": ys[rows].tolist(),
        "y": numbers(np.diff(ys)[rows]),
        "marker": marker | {"line": {"width": trace.get("xgap", 0), "color": "#fff"}},
        "showlegend": False,
    }

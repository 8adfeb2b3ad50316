"""The stacked tracks, on one time axis. On the page, assets/painter.js draws them."""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from jouletrace.layouts import figures
from jouletrace.layouts.figures import Figure, Trace, axis, suffix, text
from jouletrace.layouts.print_text import width_px
from jouletrace.layouts.theme import MUTED, PALETTE, mix
from jouletrace.layouts.timeline.decisions import decision_keys, decision_marks
from jouletrace.layouts.timeline.lanes import Lane
from jouletrace.layouts.timeline.steps import band, compact, dots, lone_dots, seconds, step_line
from jouletrace.models.arrays import Array
from jouletrace.models.labels import duration
from jouletrace.models.trace.curves import Curve, core_heat
from jouletrace.models.trace.marks import NO_CPU
from jouletrace.models.trace.policy_tracks import decisions
from jouletrace.models.trace.series import NS_PER_S
from jouletrace.models.trace.tracks import Track

MARGIN = {"l": 58, "r": 14, "t": 4, "b": 42}
_TITLE_PX, _TRACK_PX, _CORE_PX, _LEGEND_PX, _RULER_PX = 28, 104, 8, 22, 18
# On paper six tracks must fit in half a page.
_PRINTED_SHARE = 0.6
# Of a legend's symbol, and of the plot in a window of 1280 px or on a page.
_KEY_PX, _LEAST_WIDTH_PX = 46, 770
_DASHES = ("solid", "dot", "dash", "dashdot", "longdash", "longdashdot")
# A log axis has no place for two events in the same nanosecond.
_LEAST_ON_LOG_AXIS = 1e-3


@dataclass
class _Row:
    title: str
    traces: list[Trace] = field(default_factory=list)
    height_px: int = _TRACK_PX
    y_axis: dict[str, Any] = field(default_factory=dict)


def shows_single_events(lanes: list[Lane]) -> bool:
    return all(lane.window.events is not None for lane in lanes)


def time_axis(from_ns: int, to_ns: int, title: str = "") -> dict[str, Any]:
    limits = [from_ns / NS_PER_S, to_ns / NS_PER_S]
    return axis(title, range=limits, exponentformat="none", fixedrange=True, automargin=False)


def tracks_figure(
    lanes: list[Lane], tracks: list[Track], at_ns: int | None = None, is_printed: bool = False
) -> Figure:
    """A line across the tracks marks the time `at_ns`."""
    rows = [(track.name, row) for track in tracks for row in _rows(lanes, track)]
    share, ruler_px = (_PRINTED_SHARE, 0) if is_printed else (1, _RULER_PX)
    title_px = _TITLE_PX - 6 if is_printed else _TITLE_PX
    heights_px = [math.ceil(share * row.height_px) for _, row in rows]
    plot_px = ruler_px + sum(heights_px) + title_px * len(rows)
    traces, top_px = [], plot_px - ruler_px
    layout: dict[str, Any] = {"annotations": []}
    for at, ((name, row), height_px) in enumerate(zip(rows, heights_px, strict=True)):
        top_px -= title_px
        domain = [(top_px - height_px) / plot_px, top_px / plot_px]
        top_px -= height_px
        options: dict[str, Any] = {
            "nticks": 4 if is_printed else 5,
            "fixedrange": True,
            "automargin": False,
            "visible": bool(row.traces),
        }
        layout[f"yaxis{suffix(at)}"] = axis(domain=domain, anchor="x", **options | row.y_axis)
        title = figures.panel_title(at, row.title)
        layout["annotations"].append(title | {"xref": "paper", "name": name})
        # Without a trace, plotly would drop the row's axis.
        drawn = row.traces or [{"type": "scatter", "x": [None], "y": [None]}]
        traces += [trace | {"yaxis": f"y{suffix(at)}", "showlegend": False} for trace in drawn]
    window, margin = lanes[0].window, MARGIN | {"t": _legend_px(lanes) or MARGIN["t"]}
    scale = f"buckets of {duration(window.width_ns)}; bands span the least to the greatest value"
    caption = f"Time (s) · {'every event is drawn' if shows_single_events(lanes) else scale}"
    layout["xaxis"] = time_axis(window.from_ns, window.to_ns, caption)
    layout["xaxis"] |= {"anchor": f"y{suffix(len(rows) - 1)}"}
    below_ruler = 1 - ruler_px / plot_px
    if ruler_px:
        # The axis at the foot is often out of sight.
        layout["xaxis2"] = time_axis(window.from_ns, window.to_ns) | {"ticksuffix": " s"}
        layout["xaxis2"] |= {"overlaying": "x", "side": "top", "showgrid": False}
        layout["xaxis2"] |= {"anchor": "free", "position": below_ruler}
        traces.append({"type": "scatter", "x": [None], "y": [None], "xaxis": "x2"})
        traces[-1] |= {"showlegend": False}
    if at_ns is not None and window.from_ns <= at_ns < window.to_ns:
        line = figures.guide_line(0, "x", at_ns / NS_PER_S)
        layout["shapes"] = [line | {"yref": "paper", "y1": below_ruler}]
    blank = {"type": "scatter", "mode": "lines", "x": [None], "y": [None]}
    keys = [blank | {"name": text(lane.name), "line": {"color": lane.colour}} for lane in lanes]
    drawing = figures.figure(
        traces + keys,
        plot_px + margin["t"] + margin["b"],
        margin=margin,
        # assets/timeline.js handles the pointer.
        hovermode=False,
        dragmode=False,
        showlegend=len(lanes) > 1,
        **layout,
    )
    return figures.with_legend_above(drawing)


def _legend_px(lanes: list[Lane]) -> int:
    """Long names wrap to several rows, in columns as wide as the longest."""
    if len(lanes) < 2:
        return 0
    widths_px = [_KEY_PX + width_px(text(lane.name), 11) for lane in lanes]
    per_row = len(lanes) if sum(widths_px) <= _LEAST_WIDTH_PX else _LEAST_WIDTH_PX // max(widths_px)
    return _LEGEND_PX * math.ceil(len(lanes) / max(per_row, 1))


def _title(label: str, *remarks: str) -> str:
    aside = " · ".join(filter(None, remarks))
    return f"<b>{label}</b>  <span style='font-size:11px;color:{MUTED}'>{aside}</span>"


def _rows(lanes: list[Lane], track: Track) -> list[_Row]:
    having = [lane for lane in lanes if track.has_data(lane.window)]
    if not having:
        return [_Row(_title(track.label, "not measured"), height_px=2)]
    if track.name in ("cores", "decisions"):
        own_row = _heat_row if track.name == "cores" else _decision_row
        return [own_row(lane, track, lane.name if len(lanes) > 1 else "") for lane in having]
    row = _values_row(lanes, track)
    lacking = [text(lane.name) for lane in lanes if not track.has_data(lane.window)]
    remark = f"not measured for {', '.join(lacking)}" if lacking else ""
    row.title = _title(
        track.label, row.title, remark, "" if row.traces else "nothing in this window"
    )
    if track.is_log:
        row.y_axis |= _log_axis(having, track)
    else:
        row.y_axis.setdefault("rangemode", "tozero")
    return [row]


def _log_axis(lanes: list[Lane], track: Track) -> dict[str, Any]:
    """Whole decades: a low track has no room for labels between them."""
    assert track.per_event
    column, divisor = track.per_event
    cells = [lane.window.cells["events"] for lane in lanes]
    bounds = [own.get(f"{column}_{bound}", [np.nan]) for own in cells for bound in ("min", "max")]
    low, high = figures.padded_range(_drawable(np.concatenate(bounds) / divisor, track), True, 0.01)
    low, high = math.floor(low), math.ceil(high)
    return {"type": "log", "range": [low, high], "dtick": math.ceil((high - low) / 3)}


def _drawable(values: Array, track: Track) -> Array:
    return np.maximum(values, _LEAST_ON_LOG_AXIS) if track.is_log else values


def _values_row(lanes: list[Lane], track: Track) -> _Row:
    """A run with few enough events shows each of them, even beside one that needs buckets."""
    having = [lane for lane in lanes if track.has_data(lane.window)]
    if track.name == "interrupts" and shows_single_events(lanes):
        return _ticks_row(lanes)
    # Ticks by core and counts per bucket cannot share an axis.
    has_dots = track.per_event and track.name != "interrupts"
    dotted = [lane for lane in having if has_dots and lane.window.events is not None]
    bucketed = [lane for lane in having if not (has_dots and lane.window.events is not None)]
    row = _curve_row(bucketed, track, len(lanes) > 1)
    for lane in dotted:
        assert track.per_event
        column, divisor = track.per_event
        if events := lane.window.events:
            row.traces.append(_event_dots(lane, _drawable(events[column] / divisor, track)))
    return row


def _event_dots(lane: Lane, values: Array) -> Trace:
    assert lane.window.events
    # The readout finds a dot's fields by its run, and its place in the trace.
    about = {"meta": {"events": lane.run["run_id"]}}
    return dots(lane.window.events["t_ns"], values, lane.colour, 6) | about


def _ticks_row(lanes: list[Lane]) -> _Row:
    cpus = sorted({cpu for lane in lanes for cpu in lane.window.cpus})
    row = _Row("by core", [], max(_TRACK_PX, _cores_height_px(len(cpus))), _core_axis(cpus))
    for at, lane in enumerate(lanes):
        if events := lane.window.events:
            trace = _event_dots(lane, events["cpu"] + 0.7 * (0.5 - (at + 0.5) / len(lanes)))
            trace["marker"] |= {"symbol": "line-ns-open", "size": 7, "line": {"width": 1.5}}
            row.traces.append(trace)
    return row


def _cores_height_px(cores: int) -> int:
    """Up to four cores all get a label, which needs more room than their rows."""
    return min(max(36, 18 * min(cores, 4), _CORE_PX * cores), 320)


def _core_axis(cpus: list[int]) -> dict[str, Any]:
    limits = [min(cpus, default=0) - 0.6, max(cpus, default=0) + 0.6]
    return {"range": limits, "tickvals": cpus[:: len(cpus) // 5 + 1], "tickprefix": "cpu "}


def _curve_row(lanes: list[Lane], track: Track, is_comparison: bool) -> _Row:
    curves = [(lane, curve) for lane in lanes for curve in track.curves(lane.window)]
    names = list(dict.fromkeys(curve.name for _, curve in curves))
    row, keys = _Row(""), {}
    for lane, curve in curves:
        at, colour, dash = names.index(curve.name), lane.colour, "solid"
        keys[curve.name] = curve.name
        if len(names) > 1 and is_comparison:
            dash = _DASHES[at % len(_DASHES)]
            keys[curve.name] = f"{curve.name or track.label.lower()}: {dash}"
        elif len(names) > 1:
            colour = [colour, *(other for other in PALETTE[4:] if other != colour)][at % 6]
            keys[curve.name] = f"<span style='color:{colour}'>■</span> {curve.name or track.name}"
        row.traces += _curve_traces(lane, track, curve, {"color": colour, "dash": dash})
    row.title = " · ".join(filter(None, [track.unit, *keys.values()]))
    return row


def _curve_traces(lane: Lane, track: Track, curve: Curve, line: dict[str, Any]) -> list[Trace]:
    edges_ns = lane.window.edges_ns if curve.edges_ns is None else curve.edges_ns
    line = line | {"width": 1.3}
    # What the readout under the pointer needs to know.
    label = f"{track.curve_label or track.label} {curve.name}".strip()
    about = {"label": label, "unit": track.unit, "run": lane.name}
    if curve.is_running_total:
        trace = {"type": "scatter", "mode": "lines", "line": line, "meta": about}
        return [trace | {"x": seconds(edges_ns), "y": compact(curve.values)}]
    # A run's last instant can be a bucket of its own. If that is empty, it would look like a stall.
    is_in_run = edges_ns[:-1] < np.where(curve.values == 0, lane.end_ns - 1, lane.end_ns)
    values = np.where(is_in_run, _drawable(curve.values, track), np.nan)
    if np.isnan(values).all():
        return []
    traces = [step_line(edges_ns, values, line) | {"meta": about}]
    if curve.edges_ns is None:
        traces += lone_dots(edges_ns, values, line["color"])
    if curve.low is not None and curve.high is not None and (curve.low < curve.high).any():
        low, high = _drawable(curve.low, track), _drawable(curve.high, track)
        traces.insert(0, band(edges_ns, low, high, line["color"]))
    return traces


def _heat_row(lane: Lane, track: Track, name: str) -> _Row:
    heat, cpus = core_heat(lane.window), lane.window.cpus
    if not heat.any():
        return _Row(_title(track.label, text(name), "nothing in this window"), height_px=2)
    shades: list[Any] = [
        [0, "#ffffff"],
        [1e-9, mix(lane.colour, "#ffffff", 0.75)],
        [0.5, lane.colour],
    ]
    trace = {
        "type": "heatmap",
        "x": seconds(lane.window.edges_ns),
        "y": (np.arange(len(cpus) + 1) - 0.5).tolist(),
        "z": figures.numbers(heat, "u2" if heat.max() < 2**16 else "u4"),
        "zmin": 0,
        "zmax": heat.max(),
        "colorscale": [*shades, [1, mix(lane.colour, "#000000", 0.55)]],
        "showscale": False,
        "meta": {"cpus": cpus, "run": lane.name},
    }
    y_axis = _core_axis(list(range(len(cpus))))
    y_axis |= {"showgrid": False, "tickprefix": ""}
    y_axis["ticktext"] = [f"cpu {cpus[at]}" for at in y_axis["tickvals"]]
    title = _title(track.label, text(name), f"strongest at {heat.max():,.0f} {track.unit}")
    return _Row(title, [trace], _cores_height_px(len(cpus)), y_axis)


def _decision_row(lane: Lane, track: Track, name: str) -> _Row:
    if not (found := decisions(lane.window)):
        return _Row(_title(track.label, text(name), "none in this window"), height_px=2)
    cpus = sorted({each.cpu for each in found})
    traces = [decision_marks(lane, each, cpus.index(each.cpu)) for each in found]
    y_axis = _core_axis(list(range(len(cpus))))
    y_axis["tickprefix"] = ""
    ticks = (cpus[at] for at in y_axis["tickvals"])
    y_axis["ticktext"] = ["all" if cpu == NO_CPU else f"cpu {cpu}" for cpu in ticks]
    scale = "a mark for each bucket that has any" if found[0].are_counts else ""
    title = _title(track.label, text(name), *decision_keys(lane, found), scale)
    return _Row(title, traces, _cores_height_px(len(cpus)), y_axis)

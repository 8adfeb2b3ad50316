"""The timeline page's controls and frame."""

from typing import Any

from dash import html

from jouletrace.layouts.components import action, empty_state, graph, note, slot
from jouletrace.layouts.controls import KNOB_FILTERS, Control

_OF_ONE_RUN = ("rows_run", "rows_page", "at_s")
CONTROLS = (
    Control("run", "To compare", "multi", "Choose", section="Runs", resets=_OF_ONE_RUN),
    Control("from_s", "From (s)", "field", section="View", narrow=True, resets=("rows_page",)),
    Control("to_s", "To (s)", "field", narrow=True, resets=("rows_page",)),
    Control("track", "Tracks", "multi"),
    Control("cpu", "Cores", "multi", resets=("rows_page",)),
    Control("campaign", "Campaign", "multi", section="Narrow the list of runs"),
    Control("workload", "Workload", "multi"),
    Control("load", "Load", "multi"),
    Control("system", "System", "multi"),
    *KNOB_FILTERS,
)


def body() -> list[Any]:
    tools = [
        action("‹", "key", "Earlier (A)", key="a"),
        action("+", "key", "Zoom in (W)", key="w"),
        action("−", "key", "Zoom out (S)", key="s"),
        action("›", "key", "Later (D)", key="d"),
        action("Whole run", "key", "Reset the zoom (0)", key="0"),
        action("Perfetto", "perfetto", "Save this window as a trace for the Perfetto viewer"),
        note("Drag or scroll to zoom, Shift-drag to pan; or W, A, S, D."),
    ]
    histograms = [
        graph("gaps", "Gaps in this window", stage="late"),
        graph("batches", "Bytes received per interrupt in this window", stage="late"),
    ]
    jumps = [slot("longest", stage="late"), slot("largest", stage="late")]
    return [
        graph("overview", class_name="overview", stage="late", tools=False, is_painted=True),
        graph("tracks", html.Div(tools, className="tools"), "tracks", is_painted=True),
        slot("totals"),
        graph("latency", "Latency", stage="late"),
        slot("thresholds", stage="late"),
        html.Div(histograms, className="columns"),
        html.Div(jumps, className="columns"),
        slot("rows", stage="late"),
    ]


def no_run() -> html.Div:
    return empty_state("No run is chosen", "Choose one under Runs, or several to compare them.")


def no_traces() -> html.Div:
    return empty_state(
        "No run in this store has a trace",
        [
            "Summaries have no timeline. Add per-interrupt logs with ",
            html.Code("jouletrace import FOLDER"),
            ".",
        ],
    )

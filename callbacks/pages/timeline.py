"""The timeline page: what happened between interrupts?"""

from collections.abc import Iterable
from typing import Any

import pandas as pd

from jouletrace.callbacks.page import Page, View
from jouletrace.callbacks.pages.timeline_choices import has_traces, read_timeline
from jouletrace.callbacks.query import Query
from jouletrace.callbacks.selection import colours
from jouletrace.layouts.components import headline
from jouletrace.layouts.latency import cdf_figure
from jouletrace.layouts.timeline import page as layout
from jouletrace.layouts.timeline import tables
from jouletrace.layouts.timeline.lanes import Lane, names_and_colours
from jouletrace.layouts.timeline.summaries import histogram_figure, overview_figure
from jouletrace.layouts.timeline.thresholds import thresholds_card
from jouletrace.layouts.timeline.tracks import shows_single_events, tracks_figure
from jouletrace.loaders.store.catalog import Catalog
from jouletrace.loaders.traces.nmap_profiles import nmap_profile
from jouletrace.loaders.traces.timelines import Timeline
from jouletrace.models.labels import duration, run_label
from jouletrace.models.parsing import whole
from jouletrace.models.trace.comparison import run_totals, sentence
from jouletrace.models.trace.tracks import TRACKS, default_tracks
from jouletrace.models.trace.window import event_rows

_JUMPS = 5


def _lanes(catalog: Catalog, timeline: Timeline) -> list[Lane]:
    named = names_and_colours(timeline.runs, colours(catalog))
    parts = zip(timeline.runs, named, timeline.windows(), timeline.zooms, strict=True)
    return [Lane(run, *name, window, zoom.trace.end_ns) for run, name, window, zoom in parts]


def _view(catalog: Catalog, query: Query) -> View:
    if not has_traces(catalog):
        return View({"headline": layout.no_traces()})
    timeline = read_timeline(catalog, query)
    lanes = _lanes(catalog, timeline)
    window, is_single = lanes[0].window, shows_single_events(lanes)
    names = query.choose_many("track", {name: track.label for name, track in TRACKS.items()})
    query.shown["track"] = names = names or default_tracks([lane.window for lane in lanes])
    totals = [run_totals(lane.window, lane.end_ns) for lane in lanes]
    scale = "every event is drawn" if is_single else f"buckets of {duration(window.width_ns)}"
    remarks = [run_label(lanes[0].run)] * (len(lanes) == 1) + [scale]
    parts = {
        "headline": headline(sentence([lane.name for lane in lanes], totals), remarks),
        "totals": tables.totals_card(lanes, totals),
    }
    tracks = [track for name, track in TRACKS.items() if name in names]
    figures = {"tracks": tracks_figure(lanes, tracks)}
    facts: dict[str, Any] = {"from_ns": window.from_ns, "to_ns": window.to_ns}
    facts |= {"end_ns": timeline.end_ns, "is_comparison": len(lanes) > 1}
    facts["events"] = [
        {"run": lane.name, "fields": tables.event_fields(event_rows(lane.window.events or {}))}
        for lane in lanes
        if is_single
    ]
    return View(parts, figures, any(run["origin"] == "simulated" for run in timeline.runs), facts)


def _details(catalog: Catalog, query: Query) -> View:
    if not has_traces(catalog):
        return View()
    timeline = read_timeline(catalog, query)
    named = names_and_colours(timeline.runs, colours(catalog))
    zooms, view = timeline.zooms, View()
    view.figures["overview"] = overview_figure([hue for _, hue in named], timeline.overviews())
    histograms = [zoom.histograms() for zoom in zooms]
    for column, figure, title, unit, divisor, slot, heading in (
        ("gap_ns", "gaps", "Gap between interrupts", "µs", 1e3, "longest", "Longest gaps"),
        ("rx_bytes", "batches", "Received per interrupt", "B", 1, "largest", "Largest bursts"),
    ):
        counts = [(*n, h[column]) for n, h in zip(named, histograms, strict=True) if column in h]
        if any(own.any() for *_, own in counts):
            view.figures[figure] = histogram_figure(counts, title, unit, divisor)
        events = [
            (*name, event)
            for name, zoom in zip(named, zooms, strict=True)
            for event in pd.DataFrame(
                zoom.largest(column, _JUMPS if len(zooms) == 1 else 3)
            ).to_dict("records")
        ]
        view.parts[slot] = tables.jumps_card(heading, column, events, query.parameters)
    pairs = zip(named, timeline.latency_cdfs(), strict=True)
    if curves := [(*name, cdf) for name, cdf in pairs if cdf]:
        view.figures["latency"] = cdf_figure(curves)
    if profiles := [
        (*name, nmap_profile(zoom))
        for name, zoom in zip(named, zooms, strict=True)
        if "later_poll_packets" in zoom.trace.measured
    ]:
        view.parts["thresholds"] = thresholds_card(profiles, query.parameters)
    view.parts["rows"] = _rows(timeline, [name for name, _ in named], query)
    return view


def _rows(timeline: Timeline, names: list[str], query: Query) -> Any:
    runs = {run["run_id"]: name for run, name in zip(timeline.runs, names, strict=True)}
    run_id = query.choose("rows_run", runs, next(iter(runs)))
    zoom = timeline.zooms[list(runs).index(run_id)]
    total = int(sum(zoom.window(1).cells["events"].get("rows", ())))
    page = min(query.one("rows_page", whole(1, 10**15), 1), tables.page_count(total))
    events = event_rows(zoom.page((page - 1) * tables.ROWS_PER_PAGE, tables.ROWS_PER_PAGE))
    return tables.rows_card(events, page, total, runs, run_id, query.parameters)


def _table(catalog: Catalog, query: Query) -> Iterable[pd.DataFrame]:
    timeline = read_timeline(catalog, query)
    frames = {
        "buckets": lambda: [timeline.bucket_table()],
        "markers": timeline.marker_tables,
        "latency": timeline.latency_tables,
    }
    rows = query.choose("rows", list(frames), "buckets")
    return timeline.event_tables() if query.switch("raw") else frames[rows]()


PAGE = Page(
    "timeline",
    "timeline",
    "Timeline",
    "What happened between interrupts?",
    layout.CONTROLS,
    layout.body,
    _view,
    _table,
    _details,
    other_parameters=("rows_page", "rows_run", "raw", "rows"),
    is_cached=False,
)

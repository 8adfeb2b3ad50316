"""The timeline page: what happened between interrupts?"""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

import pandas as pd

from jouletrace.api.questions import TimelineQuestion
from jouletrace.api.timeline import Lanes, open_window, perfetto_pieces, timeline_rows
from jouletrace.api.workloads import colours
from jouletrace.callbacks.forms import Form, Link, Reading
from jouletrace.callbacks.page import Page, View
from jouletrace.callbacks.pages.timeline_choices import has_traces, read_choices
from jouletrace.layouts.components import headline
from jouletrace.layouts.latency import cdf_figure
from jouletrace.layouts.timeline import page as layout
from jouletrace.layouts.timeline import tables
from jouletrace.layouts.timeline.lanes import names_and_colours
from jouletrace.layouts.timeline.summaries import histogram_figure, overview_figure
from jouletrace.layouts.timeline.thresholds import thresholds_card
from jouletrace.loaders.store.catalog import Catalog
from jouletrace.loaders.traces.nmap_profiles import nmap_profile
from jouletrace.loaders.traces.timelines import Timeline
from jouletrace.models.errors import UserError
from jouletrace.models.parsing import seconds_to_ns, whole
from jouletrace.models.trace.tracks import TRACKS
from jouletrace.models.trace.window import event_rows

_JUMPS = 5


def _read(catalog: Catalog, link: Link) -> Iterator[Reading[Any]]:
    if has_traces(catalog):
        yield from read_choices(catalog, link)
        yield link.choose_many("track", {name: track.label for name, track in TRACKS.items()})
        yield link.choose("rows", ("buckets", "markers", "latency"), "buckets")
        yield link.switch("raw")
        yield link.one("at_s", seconds_to_ns, None)


def _open(catalog: Catalog, form: Form) -> Timeline:
    if not has_traces(catalog):
        raise UserError("No run of this store has a trace.")
    if not form["run"]:
        raise UserError("No run is chosen. Choose one from the list of runs.")
    return open_window(catalog, form["run"], TimelineQuestion.of(form.values))


def _view(catalog: Catalog, form: Form) -> View:
    if not has_traces(catalog):
        return View({"headline": layout.no_traces()})
    if not form["run"]:
        return View({"headline": layout.no_run()})
    timeline = _open(catalog, form)
    shown = Lanes.of(catalog, timeline)
    lanes, window = shown.lanes, shown.lanes[0].window
    parts = {
        "headline": headline(shown.answer, [*shown.remarks, *shown.cautions]),
        "totals": tables.totals_card(lanes, shown.totals),
    }
    facts: dict[str, Any] = {"from_ns": window.from_ns, "to_ns": window.to_ns}
    facts |= {"end_ns": timeline.end_ns, "is_comparison": len(lanes) > 1}
    facts["events"] = {
        lane.run["run_id"]: {"run": lane.name, "fields": tables.event_fields(event_rows(events))}
        for lane in lanes
        if (events := lane.window.events)
    }
    tracks = form["track"] or shown.default_tracks
    figure = shown.figure(tracks, form["at_s"], is_printed=bool(form.print_size))
    view = View(parts, {"tracks": figure}, shown.is_simulated, facts)
    view.readings = [form.readings["track"].showing(*tracks)]
    return view


def _details(catalog: Catalog, form: Form) -> View:
    if not has_traces(catalog) or not form["run"]:
        return View()
    timeline = _open(catalog, form)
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
            (*name, event | {"run_id": run["run_id"]})
            for name, run, zoom in zip(named, timeline.runs, zooms, strict=True)
            for event in pd.DataFrame(
                zoom.largest(column, _JUMPS if len(zooms) == 1 else 3)
            ).to_dict("records")
        ]
        view.parts[slot] = tables.jumps_card(heading, column, events, form.parameters)
    pairs = zip(named, timeline.latency_cdfs(), strict=True)
    if curves := [(*name, cdf) for name, cdf in pairs if cdf]:
        view.figures["latency"] = cdf_figure(curves)
    if profiles := [
        (*name, nmap_profile(zoom))
        for name, zoom in zip(named, zooms, strict=True)
        if "later_poll_packets" in zoom.trace.measured
    ]:
        view.parts["thresholds"] = thresholds_card(profiles, form.parameters)
    view.parts["rows"] = _rows(timeline, [name for name, _ in named], form)
    return view


def _rows(timeline: Timeline, names: list[str], form: Form) -> Any:
    runs = {run["run_id"]: name for run, name in zip(timeline.runs, names, strict=True)}
    run_id = form.link.choose("rows_run", runs, next(iter(runs))).value
    zoom = timeline.zooms[list(runs).index(run_id)]
    total, at_ns = zoom.count(), form["at_s"]
    is_marked = at_ns is not None and zoom.from_ns < at_ns < zoom.to_ns
    earlier = replace(zoom, to_ns=at_ns).count() if is_marked else 0
    asked = form.link.one("rows_page", whole(1, 10**15), 1 + earlier // tables.ROWS_PER_PAGE).value
    page = min(asked, tables.page_count(total))
    events = event_rows(zoom.page((page - 1) * tables.ROWS_PER_PAGE, tables.ROWS_PER_PAGE))
    return tables.rows_card(events, page, total, runs, run_id, at_ns, form.parameters)


def _table(catalog: Catalog, form: Form) -> Iterable[pd.DataFrame]:
    timeline = _open(catalog, form)
    if form["raw"] or form["rows"] == "buckets":
        return timeline_rows(timeline, TimelineQuestion.of(form.values))
    return timeline.marker_tables() if form["rows"] == "markers" else timeline.latency_tables()


def perfetto_file(catalog: Catalog, form: Form) -> tuple[str, Iterator[bytes]]:
    """Give the name and the content of the view's export to Perfetto."""
    if form.problem:
        raise form.problem
    timeline = _open(catalog, form)
    is_simulated = any(run["origin"] == "simulated" for run in timeline.runs)
    name = "jouletrace-timeline-simulated" if is_simulated else "jouletrace-timeline"
    return f"{name}.pftrace", perfetto_pieces(timeline)


PAGE = Page(
    "timeline",
    "timeline",
    "Timeline",
    "What happened between interrupts?",
    layout.CONTROLS,
    layout.body,
    _read,
    _view,
    _table,
    _details,
    other_parameters=("rows_page", "rows_run", "raw", "rows", "at_s"),
    is_cached=False,
)

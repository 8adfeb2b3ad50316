"""What happened between interrupts?"""

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd

from jouletrace.api.questions import TimelineQuestion
from jouletrace.api.results import SIMULATED, Result, dashboard_link
from jouletrace.api.workloads import colours
from jouletrace.layouts.figures import Figure
from jouletrace.layouts.paper_table import for_paper
from jouletrace.layouts.printing import with_caption
from jouletrace.layouts.timeline.lanes import Lane, names_and_colours
from jouletrace.layouts.timeline.tracks import shows_single_events, tracks_figure
from jouletrace.loaders.store.catalog import Catalog
from jouletrace.loaders.traces.timelines import Timeline, open_timeline
from jouletrace.loaders.writing import write_whole
from jouletrace.models.labels import duration, listed, run_label
from jouletrace.models.trace.comparison import Totals, cautions, run_totals, sentence
from jouletrace.models.trace.tracks import TRACKS, default_tracks
from jouletrace.models.trace.window import DEFAULT_BUCKETS

# The columns of a short table of buckets.
BRIEF = (
    *("start_s", "end_s", "cpu", "interrupts", "polls", "rx_bytes", "rx_bytes_max"),
    *("tx_bytes", "gap_max_us", "shared_instructions", "shared_energy_j", "run_id", "origin"),
)


def open_window(catalog: Catalog, run_ids: Sequence[str], question: TimelineQuestion) -> Timeline:
    buckets = question.buckets or DEFAULT_BUCKETS
    return open_timeline(catalog, run_ids, question.from_s, question.to_s, question.cpu, buckets)


def timeline_rows(opened: Timeline, question: TimelineQuestion) -> Iterable[pd.DataFrame]:
    return opened.event_tables() if question.raw else [for_paper(opened.bucket_table(), BRIEF)]


def perfetto_pieces(opened: Timeline) -> Iterator[bytes]:
    # Loading Perfetto's message types would slow every other question.
    from jouletrace.loaders.traces.perfetto_export import perfetto_trace

    return perfetto_trace(opened)


def save_perfetto(opened: Timeline, file: str | os.PathLike[str]) -> None:
    write_whole(Path(file), perfetto_pieces(opened))


@dataclass(frozen=True)
class Lanes:
    """A window of each run, ready to be told and drawn."""

    lanes: list[Lane]
    totals: list[Totals]
    # False if the cores are filtered, which energy cannot be.
    has_all_cores: bool

    @classmethod
    def of(cls, catalog: Catalog, opened: Timeline) -> "Lanes":
        named = names_and_colours(opened.runs, colours(catalog))
        parts = zip(opened.runs, named, opened.windows(), opened.zooms, strict=True)
        lanes = [Lane(run, *name, window, zoom.trace.end_ns) for run, name, window, zoom in parts]
        has_all_cores = all(
            lane.window.cpus == zoom.trace.cpus
            for lane, zoom in zip(lanes, opened.zooms, strict=True)
        )
        return cls(lanes, [run_totals(lane.window, lane.end_ns) for lane in lanes], has_all_cores)

    @property
    def is_simulated(self) -> bool:
        return any(lane.run["origin"] == "simulated" for lane in self.lanes)

    @property
    def answer(self) -> list[str]:
        return sentence([lane.name for lane in self.lanes], self.totals, self.has_all_cores)

    @property
    def remarks(self) -> list[str]:
        first, *others = self.lanes
        is_single = shows_single_events(self.lanes)
        scale = (
            "every event is drawn" if is_single else f"buckets of {duration(first.window.width_ns)}"
        )
        return [scale] if others else [run_label(first.run), scale]

    @property
    def cautions(self) -> list[str]:
        """Each names its runs, unless it holds for all of them."""
        names: dict[str, list[str]] = {}
        for lane, found in zip(self.lanes, self.totals, strict=True):
            for words in cautions(lane.window, found):
                names.setdefault(words, []).append(lane.name)
        return [
            words if len(own) == len(self.lanes) else f"for {listed(own)}, {words}"
            for words, own in names.items()
        ]

    @property
    def default_tracks(self) -> list[str]:
        return default_tracks([lane.window for lane in self.lanes])

    def figure(
        self, tracks: Sequence[str] = (), at_ns: int | None = None, is_printed: bool = False
    ) -> Figure:
        names = tracks or self.default_tracks
        chosen = [track for name, track in TRACKS.items() if name in names]
        drawn = tracks_figure(self.lanes, chosen, at_ns, is_printed)
        # Several runs are named by the legend.
        return drawn if self.lanes[1:] else with_caption(drawn, [run_label(self.lanes[0].run)])


def timeline_result(
    catalog: Catalog,
    run_ids: Sequence[str],
    question: TimelineQuestion,
    perfetto: str | os.PathLike[str] | None = None,
) -> Result:
    opened = open_window(catalog, run_ids, question)
    if perfetto:
        save_perfetto(opened, perfetto)
    shown, zoom = Lanes.of(catalog, opened), opened.zooms[0]
    # The page chooses its own buckets.
    pinned = replace(question, from_s=zoom.from_ns, to_s=zoom.to_ns, buckets=None)
    parameters = {"run": run_ids, **pinned.parameters(), "track": shown.default_tracks}
    remarks = [*shown.remarks, *shown.cautions]
    return Result(
        "".join(shown.answer),
        [SIMULATED, *remarks] if shown.is_simulated else remarks,
        pd.concat(timeline_rows(opened, question), ignore_index=True),
        dashboard_link(catalog.settings, "timeline", parameters),
        shown.figure,
        () if question.raw else BRIEF,
    )

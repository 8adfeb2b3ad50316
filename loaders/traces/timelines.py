"""A run's timeline as tables: what the command line prints and the page exports."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import chain

import numpy as np
import pandas as pd

from jouletrace.loaders.store.catalog import Catalog
from jouletrace.loaders.traces.latencies import read_latencies_ns
from jouletrace.loaders.traces.markers import read_markers
from jouletrace.loaders.traces.reader import Trace, open_trace
from jouletrace.loaders.traces.zoom import Zoom
from jouletrace.models.errors import UserError
from jouletrace.models.runs import Run
from jouletrace.models.trace.latency import Cdf, latency_cdf
from jouletrace.models.trace.marks import Markers, marker_rows, within
from jouletrace.models.trace.policy_tracks import marker_columns
from jouletrace.models.trace.series import TRAFFIC
from jouletrace.models.trace.sharing import shared_columns
from jouletrace.models.trace.window import DEFAULT_BUCKETS, Window, bucket_rows, event_rows

_OVERVIEW_BUCKETS = 300


@dataclass(frozen=True)
class Timeline:
    """One window of one or more runs."""

    runs: list[Run]
    zooms: list[Zoom]
    buckets: int

    @property
    def end_ns(self) -> int:
        return max(zoom.trace.end_ns for zoom in self.zooms)

    def windows(self) -> list[Window]:
        return [
            _whole_window(zoom, self.buckets, run["tsc_khz"])
            for run, zoom in zip(self.runs, self.zooms, strict=True)
        ]

    def overviews(self) -> list[Window]:
        return [_overview(zoom.trace, self.end_ns) for zoom in self.zooms]

    def bucket_table(self) -> pd.DataFrame:
        parts = []
        for run, zoom, window in zip(self.runs, self.zooms, self.windows(), strict=True):
            shared = shared_columns(window, zoom.cut_samples(window.edges_ns))
            rows = bucket_rows(window).assign(**marker_columns(window), **shared)
            parts.append(_labelled(rows, run))
        table = pd.concat(parts, ignore_index=True)
        last = [*_LABELS, *(name for name in table if name.startswith("shared_"))]
        return table[[*table.columns.difference(last, sort=False), *last]]

    def marker_tables(self) -> list[pd.DataFrame]:
        """The window's markers, after those that set the levels in force at its start."""
        pairs = zip(self.runs, self.zooms, strict=True)
        return [_labelled(marker_rows(window_markers(zoom)), run) for run, zoom in pairs]

    def latency_cdfs(self) -> list[Cdf | None]:
        return [
            latency_cdf(run, read_latencies_ns(zoom.trace, zoom.from_ns, zoom.to_ns))
            for run, zoom in zip(self.runs, self.zooms, strict=True)
        ]

    def latency_tables(self) -> list[pd.DataFrame]:
        pairs = zip(self.runs, self.latency_cdfs(), strict=True)
        if tables := [_labelled(cdf.rows(), run) for run, cdf in pairs if cdf]:
            return tables
        raise UserError("No request's latency is known in this window, and no run has percentiles.")

    def event_tables(self) -> Iterator[pd.DataFrame]:
        """Every event of the window, a block at a time."""
        measured = {name for zoom in self.zooms for name in zoom.trace.measured}
        columns = [*event_rows({}).columns, *(n for n in ("queue", *TRAFFIC) if n in measured)]
        for run, zoom in zip(self.runs, self.zooms, strict=True):
            for events in chain([{}], zoom.events()):
                yield _labelled(event_rows(events).reindex(columns=columns), run)


_LABELS = ["run_id", "origin"]


def _labelled(table: pd.DataFrame, run: Run) -> pd.DataFrame:
    return table.assign(**{name: run[name] for name in _LABELS})


def window_markers(zoom: Zoom) -> Markers:
    return within(read_markers(zoom.trace), zoom.from_ns, zoom.to_ns, zoom.shown_cpus)


def _whole_window(zoom: Zoom, buckets: int, tsc_khz: float | None) -> Window:
    """Add to a zoom's cells its markers, and what sharing its samples out needs."""
    window, markers = zoom.window(buckets, tsc_khz), window_markers(zoom)
    return replace(
        window,
        markers=markers,
        measured=window.measured.union(markers),
        packages=zoom.trace.packages,
        cut=zoom.cut_samples(np.array([zoom.from_ns, zoom.to_ns])),
    )


@lru_cache(maxsize=16)
def _overview(trace: Trace, end_ns: int) -> Window:
    return Zoom(trace, 0, end_ns).window(_OVERVIEW_BUCKETS)


def open_timeline(
    catalog: Catalog,
    run_ids: Sequence[str],
    from_ns: int | None = None,
    to_ns: int | None = None,
    cpus: Sequence[int] = (),
    buckets: int = DEFAULT_BUCKETS,
) -> Timeline:
    """The window ends no later than the longest of the runs."""
    limit = catalog.settings.limit
    limit("max_compared_runs").check(len(run_ids), f"{len(run_ids)} runs are too many to compare")
    limit("max_buckets").check(buckets, f"{buckets:,} buckets are too many")
    traces = [open_trace(catalog, run_id) for run_id in run_ids]
    end_ns = max(trace.end_ns for trace in traces)
    from_ns, to_ns = from_ns or 0, end_ns if to_ns is None else min(to_ns, end_ns)
    if from_ns >= to_ns:
        raise UserError(
            f"The window from {from_ns / 1e9:g} s to {to_ns / 1e9:g} s is empty; "
            f"the trace lasts {end_ns / 1e9:g} s."
        )
    present = sorted({cpu for trace in traces for cpu in trace.cpus})
    if absent := sorted(set(cpus) - set(present)):
        raise UserError(f"The trace has no cpu {absent[0]}; it has {', '.join(map(str, present))}.")
    zooms = [Zoom(trace, from_ns, to_ns, tuple(cpus) or None) for trace in traces]
    return Timeline([catalog.run(run_id) for run_id in run_ids], zooms, buckets)

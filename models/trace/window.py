"""One time window of one trace: its buckets and its exact totals."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd

from jouletrace.models.arrays import Array, Columns
from jouletrace.models.trace.cells import across_lanes
from jouletrace.models.trace.marks import Markers
from jouletrace.models.trace.series import COUNTERS, EVENTS, NS_PER_S, TRAFFIC, divide, length

DEFAULT_BUCKETS = 600
# A window with no more events than this shows each of them.
MAX_SINGLE_EVENTS = 500


@dataclass(frozen=True)
class Window:
    """Half open: an event or sample belongs to it if from_ns <= t_ns < to_ns."""

    from_ns: int
    to_ns: int
    width_ns: int
    cpus: tuple[int, ...]
    tsc_khz: float | None
    # The columns that the trace has at all, whether or not this window holds any of them.
    measured: frozenset[str]
    # Cells by series name.
    cells: dict[str, Columns]
    # By series name, each lane's first sample after the window: its interval reaches back in.
    overhang: dict[str, Columns]
    # Every event, in time order, if there are few enough.
    events: Columns | None
    # Their kinds are in `measured` too.
    markers: Markers = field(default_factory=dict)
    # Those whose energy the trace has, whether or not this window holds any of it.
    packages: tuple[int, ...] = ()
    # By series name, the samples that the window's start or end cuts, as they are stored.
    cut: dict[str, Columns] = field(default_factory=dict)

    @property
    def grid_ns(self) -> Array:
        """Each bucket's start on the grid, which for the first may lie before the window."""
        return np.arange(self.from_ns // self.width_ns * self.width_ns, self.to_ns, self.width_ns)

    @property
    def edges_ns(self) -> Array:
        return np.concatenate([[self.from_ns], self.grid_ns[1:], [self.to_ns]])

    @cached_property
    def all_cores(self) -> Columns:
        """The cells of events, with one for each bucket."""
        return across_lanes(self.cells["events"], self.width_ns)

    def bucket_of(self, cells: Columns) -> Array:
        return cells["t_ns"] // self.width_ns - self.from_ns // self.width_ns

    def on_grid(self, cells: Columns, name: str, empty: float = np.nan) -> Array:
        """One lane's column with a value for every bucket."""
        values = np.full(len(self.grid_ns), empty, dtype=float)
        if name in cells:
            values[self.bucket_of(cells)] = cells[name]
        return values


def interrupts_in(cells: Columns) -> Array:
    return cells["rows"] - cells.get("polls", 0)


def totals(window: Window) -> dict[str, float | None]:
    """Sum the rows as they are stored, so that a sample counts in full where it ends."""
    events, counters, energy = (window.cells[name] for name in ("events", "counters", "energy"))

    def total(cells: Columns, name: str) -> float | None:
        return (
            float(np.nansum(cells[name])) if not np.isnan(cells.get(name, np.nan)).all() else None
        )

    def event_total(name: str) -> float | None:
        return (total(events, name) or 0.0) if name in window.measured else None

    gaps_ns, gaps = total(events, "gap_ns"), total(events, "gaps")
    return {
        "time_s": (window.to_ns - window.from_ns) / NS_PER_S,
        "energy_j": total(energy, "energy_j"),
        "interrupts": float(interrupts_in(events).sum()) if events else 0.0,
        "polls": event_total("polls"),
        **{name: event_total(name) for name in TRAFFIC},
        "mean_gap_us": gaps_ns / (gaps * 1e3) if gaps_ns is not None and gaps else None,
        "instructions": total(counters, "instructions"),
        "llc_miss": total(counters, "llc_miss"),
    }


def bucket_rows(window: Window) -> pd.DataFrame:
    """A row per bucket and cpu.

    Energy belongs to packages, not cpus. It stands on each bucket's first row only, so that any
    column can be summed.
    """
    cpus, edges = np.array(window.cpus or (0,)), window.edges_ns
    size = (len(edges) - 1) * len(cpus)

    def spread(cells: Columns, values: Array | None, empty: float = np.nan) -> Array:
        column = np.full(size, empty)
        if values is not None:
            at = window.bucket_of(cells) * len(cpus) + np.searchsorted(cpus, cells["lane"])
            column[at] = values
        return column

    events, counters = window.cells["events"], window.cells["counters"]
    table = {
        "start_s": np.repeat(edges[:-1], len(cpus)) / NS_PER_S,
        "end_s": np.repeat(edges[1:], len(cpus)) / NS_PER_S,
        "cpu": np.tile(cpus, len(edges) - 1),
        "interrupts": spread(events, interrupts_in(events) if events else None, 0.0),
    }
    for name in EVENTS.amounts:
        if name in window.measured and name != "gap_ns":
            table[name] = spread(events, events.get(name), 0.0)
    for name in TRAFFIC:
        if name in window.measured:
            for bound in (f"{name}_min", f"{name}_max"):
                table[bound] = spread(events, events.get(bound))
    mean_gap_ns = divide(events["gap_ns"], events["gaps"]) if events else None
    table["gap_mean_us"] = spread(events, mean_gap_ns) / 1e3
    for bound in ("min", "max"):
        table[f"gap_{bound}_us"] = spread(events, events.get(f"gap_ns_{bound}")) / 1e3
    table["counter_span_s"] = spread(counters, counters.get("interval_ns")) / NS_PER_S
    for name in COUNTERS.amounts:
        if name in window.measured and name != "interval_ns":
            table[name] = spread(counters, counters.get(name))
    return pd.DataFrame(table | _energy_columns(window, len(cpus), size))


def _energy_columns(window: Window, rows_per_bucket: int, size: int) -> Columns:
    energy = window.cells["energy"]
    columns = {"energy_j": np.full(size, np.nan)}
    for package in np.unique(energy["lane"]).tolist() if length(energy) else ():
        own = energy["lane"] == package
        at = window.bucket_of(energy)[own] * rows_per_bucket
        joules = energy["energy_j"][own]
        columns["energy_j"][at] = np.nan_to_num(columns["energy_j"][at]) + joules
        for name, values in {
            "energy_j": joules,
            "power_w": divide(joules, energy["interval_ns"][own]) * NS_PER_S,
            "power_min_w": energy["energy_j_per_s_min"][own],
            "power_max_w": energy["energy_j_per_s_max"][own],
        }.items():
            columns[f"package{package}_{name}"] = np.full(size, np.nan)
            columns[f"package{package}_{name}"][at] = values
    return columns


def event_rows(events: Columns) -> pd.DataFrame:
    """Single events as a table, with times that keep every nanosecond."""
    if not events:
        return pd.DataFrame(columns=["t_s", "t_ns", "cpu", "kind", "gap_us"])
    is_poll = events.get("polls", np.zeros(length(events))) > 0
    return pd.DataFrame(
        {
            "t_s": events["t_ns"] / NS_PER_S,
            "t_ns": events["t_ns"],
            "cpu": events["cpu"],
            "kind": np.where(is_poll, "poll", "interrupt"),
            "gap_us": events["gap_ns"] / 1e3,
        }
        | {name: events[name] for name in ("queue", *TRAFFIC) if name in events}
    )

"""Share samples out over the intervals that they measured, so that any stretch gets its part.

A stretch gets the samples that end in it, less the part of one that lies before its start, plus the
part of one that lies before its end. What one stretch gives up its neighbour gets, so they add up.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from jouletrace.models.arrays import Array, Columns
from jouletrace.models.trace.series import COUNTERS, ENERGY, NS_PER_S, Series, divide
from jouletrace.models.trace.window import Window

# The counters that a table of buckets gives shares of: those whose totals the page shows.
_SHARED_COUNTERS = ("instructions", "llc_miss")


@dataclass(frozen=True)
class Sharing:
    """One series of a window, to be shared among the stretches between `edges_ns`."""

    series: Series
    lanes: Sequence[int]
    edges_ns: Array
    # The window's cells. None may hold samples that end in different stretches.
    cells: Columns
    # The samples that an edge cuts, each lane's in time order.
    cut: Columns

    @classmethod
    def of(
        cls, window: Window, series: Series, edges_ns: Array, cut: Mapping[str, Columns]
    ) -> "Sharing":
        lanes = window.packages if series is ENERGY else window.cpus
        return cls(series, lanes, edges_ns, window.cells[series.name], cut[series.name])

    @classmethod
    def whole(cls, window: Window, series: Series) -> "Sharing":
        """Take the window as one stretch."""
        return cls.of(window, series, np.array([window.from_ns, window.to_ns]), window.cut)

    def shares(self, name: str) -> Array:
        """Give an amount by lane and stretch. It is NaN where no sample measured it."""
        amounts, is_measured = self._moved(name)
        return np.where(is_measured & self._is_covered, np.maximum(amounts, 0), np.nan)

    def before_edges(self, name: str) -> Array:
        """Give, by lane and edge, the part of the cut sample that lies before the edge, or NaN."""
        samples, fractions = self._cuts
        return self.cut[name][samples] * fractions if name in self.cut else fractions * np.nan

    @cached_property
    def _cuts(self) -> tuple[Array, Array]:
        """By lane and edge: the row in `cut`, and the fraction of it before the edge, or NaN."""
        shape = len(self.lanes), len(self.edges_ns)
        samples, fractions = np.zeros(shape, dtype=int), np.full(shape, np.nan)
        for row, lane in enumerate(self.lanes if self.cut else ()):
            own = np.flatnonzero(self.cut[self.series.lane] == lane)
            at = np.searchsorted(self.cut["t_ns"][own], self.edges_ns)
            reached = at < len(own)
            samples[row, reached] = chosen = own[at[reached]]
            lengths_ns = self.cut["interval_ns"][chosen]
            elapsed_ns = self.edges_ns[reached] - (self.cut["t_ns"][chosen] - lengths_ns)
            fraction = divide(elapsed_ns, lengths_ns)
            fractions[row, reached] = np.where(elapsed_ns > 0, fraction, np.nan)
        return samples, fractions

    @cached_property
    def _is_covered(self) -> Array:
        """Times are whole nanoseconds, so less than half of one is a rounding error."""
        return self._moved("interval_ns")[0] >= 0.5

    def _moved(self, name: str) -> tuple[Array, Array]:
        before = self.before_edges(name)
        amounts, is_measured = np.diff(np.nan_to_num(before)), ~np.isnan(before[:, 1:])
        if name in self.cells:
            known = ~np.isnan(self.cells[name])
            stretches = np.searchsorted(self.edges_ns, self.cells["end_ns_max"][known], "right") - 1
            at = np.searchsorted(self.lanes, self.cells["lane"][known]), stretches
            np.add.at(amounts, at, self.cells[name][known])
            is_measured[at] = True
        return amounts, is_measured

    @property
    def longest_cut_ns(self) -> int:
        """The length of the longest sample that was divided. It is 0 if all were taken whole."""
        if not self.cut:
            return 0
        ends_ns, lengths_ns = self.cut["t_ns"], self.cut["interval_ns"]
        # One that ends at an edge lies wholly on one side of it.
        inner = np.searchsorted(self.edges_ns, ends_ns - lengths_ns, "right")
        return int(lengths_ns[np.searchsorted(self.edges_ns, ends_ns) > inner].max(initial=0))


def over_lanes(values: Array) -> Array:
    """Sum the lanes that were measured. With none the sum is NaN."""
    return np.where(np.isnan(values).all(axis=0), np.nan, np.nansum(values, axis=0))


def power_w(energy: Sharing) -> Array:
    """Each package's watts are over the time that its samples cover, which may be less than all."""
    return over_lanes(energy.shares("energy_j") / energy.shares("interval_ns")) * NS_PER_S


def shared_columns(window: Window, cut: Mapping[str, Columns]) -> Columns:
    """Give columns for `bucket_rows`, from the samples that the buckets' edges cut."""
    counters, energy = (Sharing.of(window, s, window.edges_ns, cut) for s in (COUNTERS, ENERGY))

    def on_first_rows(values: Array) -> Array:
        rows = np.full((len(values), len(window.cpus) or 1), np.nan)
        rows[:, 0] = values
        return rows.ravel()

    return {
        "shared_energy_j": on_first_rows(over_lanes(energy.shares("energy_j"))),
        "shared_power_w": on_first_rows(power_w(energy)),
    } | {
        f"shared_{name}": counters.shares(name).T.ravel()
        for name in _SHARED_COUNTERS
        if name in window.measured and window.cpus
    }

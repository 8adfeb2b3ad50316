"""Work out a run's energy from a meter's timestamped watts, or from its counters of joules."""

import re
from dataclasses import dataclass, replace

import numpy as np

from jouletrace.models.arrays import Array
from jouletrace.models.knobs import KNOB_PREFIX
from jouletrace.models.metrics import CATALOGUE

# Readings that are further apart than this many of the log's usual steps have a gap between them.
_GAP_STEPS = 2.5
# A log may miss this share of a run at its ends, if that is no more than one step at each.
_MOST_MISSED = 0.05
_FEW_READINGS = 5
# Unix time in a float is exact to about a microsecond.
_ROUNDING_S = 1e-3
# A busy machine may read a meter this late, however often it means to.
_LATE_S = 1.0
# Beyond any package, and beyond any server.
MOST_PACKAGE_W, MOST_SERVER_W = 2_000, 20_000
# A counter's step may hold the energy of this long, however soon it is read again.
_COUNTER_LAG_S = 0.05


def columns_of(name: str) -> tuple[str, str]:
    """Name a meter's energy and power. Raises ValueError if no meter can be called so."""
    columns = f"{name}_energy_j", f"{name}_power_w"
    if not re.fullmatch(r"[a-z][a-z0-9_]{0,40}", name):
        raise ValueError("use a short name in lower case, such as wall or pdu2.")
    if any(column in CATALOGUE or column.startswith(KNOB_PREFIX) for column in columns):
        raise ValueError("it would overwrite a field of jouletrace's own. Use another name.")
    return columns


@dataclass(frozen=True)
class PowerLog:
    """Watts in time order."""

    t_unix_s: Array
    watts: Array
    # If given, each reading is the mean over this long before its time. Otherwise it is an instant.
    lengths_s: Array | None = None


@dataclass(frozen=True)
class Metered:
    """What a log says of one run. The energy is None where it would be a guess."""

    energy_j: float | None
    readings: int
    note: str = ""


class Meter:
    """A log as stretches of time, over each of which power is a straight line."""

    def __init__(self, log: PowerLog, max_gap_s: float | None = None) -> None:
        times_s, watts = log.t_unix_s, log.watts
        self._times_s = times_s
        steps_s = np.diff(times_s) if log.lengths_s is None else log.lengths_s
        self.step_s = float(np.median(steps_s)) if len(steps_s) else 0.0
        if log.lengths_s is None:
            joined = steps_s <= (max_gap_s or _GAP_STEPS * self.step_s)
            self._starts_s, self._ends_s = times_s[:-1][joined], times_s[1:][joined]
            self._first_w, self._last_w = watts[:-1][joined], watts[1:][joined]
            self.first_unix_s = float(times_s[0])
        else:
            self._starts_s = np.maximum(times_s - log.lengths_s, np.append(-np.inf, times_s[:-1]))
            self._ends_s, self._first_w, self._last_w = times_s, watts, watts
            self.first_unix_s = float(self._starts_s[0])
        self.last_unix_s = float(times_s[-1])

    def over(self, start_unix_s: float, time_s: float) -> Metered | None:
        """Integrate power over a run. Give None if the run lies wholly outside the log."""
        end_unix_s = start_unix_s + time_s
        if end_unix_s <= self.first_unix_s or start_unix_s >= self.last_unix_s:
            return None
        own = slice(
            np.searchsorted(self._ends_s, start_unix_s, "right"),
            np.searchsorted(self._starts_s, end_unix_s),
        )
        starts_s, ends_s = self._starts_s[own] - start_unix_s, self._ends_s[own] - start_unix_s
        from_s, to_s = np.maximum(starts_s, 0), np.minimum(ends_s, time_s)
        covered_s = float((to_s - from_s).sum())
        readings = int(
            np.diff(np.searchsorted(self._times_s, [start_unix_s, end_unix_s + 1e-6]))[0]
        )
        missed_s = time_s - covered_s
        if missed_s > _ROUNDING_S and not self._misses_only_ends(from_s, to_s, time_s):
            is_inside = self.first_unix_s <= start_unix_s and end_unix_s <= self.last_unix_s
            cause = "has a gap, and covers" if is_inside else "covers"
            note = f"the log {cause} only {covered_s:.4g} s of the run's {time_s:.4g} s"
            return Metered(None, readings, note)
        if time_s + _ROUNDING_S < self.step_s or not readings:
            note = f"readings {self.step_s:.3g} s apart are too few for a run of {time_s:.3g} s"
            return Metered(None, readings, note)
        middle = ((from_s + to_s) / 2 - starts_s) / (ends_s - starts_s)
        watts = self._first_w[own] + (self._last_w[own] - self._first_w[own]) * middle
        energy_j = float(watts @ (to_s - from_s)) / covered_s * time_s
        notes = []
        if missed_s > _ROUNDING_S:
            notes.append(f"the log misses {missed_s:.2g} s, which count at the mean power")
        if readings < _FEW_READINGS:
            notes.append(f"the energy rests on only {readings} of the log's readings")
        if (ends_s - starts_s).max() > _GAP_STEPS * self.step_s:
            notes.append(f"a straight line bridges a gap of {(ends_s - starts_s).max():.3g} s")
        return Metered(energy_j, readings, ", and ".join(notes))

    def _misses_only_ends(self, from_s: Array, to_s: Array, time_s: float) -> bool:
        if not len(from_s) or (from_s[1:] - to_s[:-1]).sum() > _ROUNDING_S:
            return False
        ends_s = from_s[0], time_s - to_s[-1]
        return bool(max(ends_s) <= self.step_s and sum(ends_s) <= _MOST_MISSED * time_s)


def from_watts(t_s: Array, watts: Array, time_s: float, every_s: float) -> Metered:
    """Integrate watts that were read about `every_s` apart, at times since the run's start.

    Readings from before and after it show the machine without its load, so they are left out. The
    first and the last of the others hold to the run's ends.
    """
    is_inside = (t_s >= 0) & (t_s <= time_s)
    t_s, watts, readings = t_s[is_inside], watts[is_inside], int(is_inside.sum())
    if readings < _FEW_READINGS:
        return _too_slow(readings, time_s)
    step_s = max(every_s, float(np.median(np.diff(t_s))))
    t_s, watts = np.concatenate([[0], t_s, [time_s]]), np.pad(watts, 1, "edge")
    if (gap_s := np.diff(t_s).max()) > max(_GAP_STEPS * step_s, _LATE_S):
        return Metered(None, readings, f"it stalled for {gap_s:.3g} s of the run's {time_s:.3g} s")
    metered = Meter(PowerLog(t_s, watts), max_gap_s=time_s).over(0, time_s)
    assert metered
    note = f"every reading was {watts[0]:g} W, so it may be stuck" if not np.ptp(watts) else ""
    return replace(metered, readings=readings, note=note)


def from_counters(
    t_s: Array, totals_j: Array, time_s: float, every_s: float, most_w: float
) -> Metered:
    """Sum what counters gained over a run. Each is a column, and times are from the run's start."""
    first, last = np.searchsorted(t_s, 0, "right") - 1, np.searchsorted(t_s, time_s)
    if first < 0 or last == len(t_s):
        return Metered(None, len(t_s), "it could not be read at both ends of the run")
    t_s, totals_j, energy_j = t_s[first : last + 1], totals_j[first : last + 1], 0.0
    steps_s = np.diff(t_s)
    for total_j in totals_j.T:
        check, steps_j = CounterCheck(most_w, _GAP_STEPS * every_s), np.diff(total_j)
        check.add(steps_s, steps_j)
        if fault := check.fault():
            return Metered(None, len(t_s), f"its counter {fault}")
        # A counter that moves at every reading is up to date, however short the run.
        is_lagging = ((steps_j == 0) & (steps_s > every_s / 2)).any()
        if is_lagging and (moves := int(np.count_nonzero(steps_j))) < _FEW_READINGS:
            return _too_slow(moves, time_s)
        energy_j += float(np.diff(np.interp([0, time_s], t_s, total_j - total_j[0]))[0])
    return Metered(energy_j, len(t_s))


def _too_slow(readings: int, time_s: float) -> Metered:
    note = f"it gave {readings} of the {_FEW_READINGS} readings needed in a run of {time_s:.3g} s"
    return Metered(None, readings, note)


class CounterCheck:
    """Watches the steps of an energy counter for what a sound one never does."""

    def __init__(self, most_w: float, stall_s: float = _LATE_S) -> None:
        self._most_w, self._stall_s = most_w, max(stall_s, _LATE_S)
        self.span_s = self._moved_at_s = self._longest_still_s = 0.0
        self._has_jumped = False

    def add(self, steps_s: Array, steps_j: Array) -> None:
        """Take the next intervals. A wrap must already count as a step forward."""
        ends_s, has_moved = self.span_s + np.cumsum(steps_s), steps_j != 0
        moves_s = np.append(self._moved_at_s, ends_s[has_moved])
        waits_s, moves_j = np.diff(moves_s), steps_j[has_moved]
        most_j = self._most_w * np.maximum(waits_s, _COUNTER_LAG_S)
        self._has_jumped |= bool(((moves_j < 0) | (moves_j > most_j)).any())
        self.span_s, self._moved_at_s = float(ends_s[-1]), float(moves_s[-1])
        still_s = np.append(waits_s - steps_s[has_moved], self.span_s - self._moved_at_s)
        self._longest_still_s = max(self._longest_still_s, float(still_s.max()))

    def fault(self) -> str | None:
        """Say what it did, in words that follow "the counter"."""
        if self._has_jumped:
            return "stepped back, was reset or leapt"
        if not self._moved_at_s or self._longest_still_s > self._stall_s:
            return f"stood still for {self._longest_still_s:.3g} s"
        return None

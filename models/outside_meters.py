"""Work out a run's energy from an outside meter's timestamped watts."""

from dataclasses import dataclass

import numpy as np

from jouletrace.models.arrays import Array

# Readings that are further apart than this many of the log's usual steps have a gap between them.
_GAP_STEPS = 2.5
# A log may miss this share of a run at its ends, if that is no more than one step at each.
_MOST_MISSED = 0.05
_FEW_READINGS = 5
# Unix time in a float is exact to about a microsecond.
_ROUNDING_S = 1e-3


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

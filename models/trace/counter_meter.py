"""Turn one core's running performance counters into amounts per interval."""

import numpy as np

from jouletrace.models.arrays import Columns
from jouletrace.models.metrics import CPU_COUNTERS, SLEEP_COLUMNS
from jouletrace.models.trace.series import concatenate, length, select

_COUNTER_RANGE = 2**48
# No core retires or counts this much in a nanosecond; a step that claims it is corrupt.
_MAX_PER_NS = 200


class CounterMeter:
    def __init__(self, cpu: int) -> None:
        self.cpu = cpu
        self.dropped_intervals = 0
        self._previous: Columns = {}

    def restart(self) -> None:
        """Measure no interval between the last reading and the next."""
        self._previous = {}

    def add(self, readings: Columns) -> Columns:
        """Take `t_ns` and running totals, where 0 means not sampled."""
        readings = concatenate([self._previous, readings])
        self._previous = select(readings, slice(-1, None))
        if length(readings) < 2:
            return {}
        interval_ns = np.diff(readings["t_ns"])
        rows = {
            "t_ns": readings["t_ns"][1:],
            "cpu": np.full(len(interval_ns), self.cpu, dtype=np.int16),
            "interval_ns": interval_ns,
        }
        believable = np.ones(len(interval_ns), dtype=bool)
        ceiling = np.maximum(interval_ns, 1_000_000) * _MAX_PER_NS
        for name in CPU_COUNTERS:
            totals = readings[name]
            steps = np.diff(totals) % _COUNTER_RANGE
            sampled = (totals[1:] > 0) & (totals[:-1] > 0)
            believable &= ~sampled | (steps <= ceiling)
            rows[name] = np.where(sampled, steps, np.nan)
        if states := [name for name in SLEEP_COLUMNS if name in readings]:
            # A state may truly have no entries, but all of them at zero means nobody counted.
            counted = np.any([readings[name][1:] > 0 for name in states], axis=0)
            for name in states:
                steps = np.diff(readings[name])
                rows[name] = np.where(counted & (steps >= 0), steps, np.nan)
        if believable.all():
            return rows
        self.dropped_intervals += int(np.count_nonzero(~believable))
        return select(rows, believable)

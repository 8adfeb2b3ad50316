"""Turn one package's readings of a wrapping energy counter into joules per interval."""

import numpy as np

from jouletrace.models.arrays import Array, Columns

COUNTER_RANGE = 2**32
# As on the study's processors. MSR_RAPL_POWER_UNIT gives another's.
JOULES_PER_TICK = 2.0**-16

# A backward step is a wrap only if it implies less than this over at least a millisecond.
MAX_PACKAGE_W = 1000.0
UPDATE_NS = 1_000_000
# Cores read the same counter microseconds apart. Closer readings than this are joined, since
# their quotient says nothing about power; one core's own 1 ms readings all stay.
_MIN_INTERVAL_NS = 900_000
# How many later readings may show that a backward step was a passing glitch.
_LOOKAHEAD = 16


class EnergyMeter:
    """Takes readings in time order. The answer does not depend on how they are batched."""

    def __init__(self, package: int, joules_per_tick: float = JOULES_PER_TICK) -> None:
        self.package, self._joules_per_tick = package, joules_per_tick
        self.glitches = 0
        self.resets = 0
        self._t_ns: Array = np.empty(0, dtype=np.int64)
        self._ticks: Array = np.empty(0, dtype=np.int64)

    def add(self, t_ns: Array, ticks: Array) -> Columns:
        self._t_ns = np.concatenate([self._t_ns, t_ns])
        self._ticks = np.concatenate([self._ticks, ticks % COUNTER_RANGE])
        return self._drain(final=False)

    def finish(self) -> Columns:
        """Give the last intervals. Any later reading starts afresh."""
        rows = self._drain(final=True)
        self._t_ns, self._ticks = self._t_ns[:0], self._ticks[:0]
        return rows

    def _sound(self, step_ticks: Array, step_ns: Array) -> Array:
        """Tell which steps are plain advances or believable wraps."""
        joules = step_ticks % COUNTER_RANGE * self._joules_per_tick
        watts = joules / np.maximum(step_ns, UPDATE_NS) * 1e9
        # A leap over half the range is a backward step across the wrap.
        return ((step_ticks >= 0) & (step_ticks < COUNTER_RANGE // 2)) | (watts <= MAX_PACKAGE_W)

    def _drain(self, final: bool) -> Columns:
        settled = self._drop_glitches(0 if final else _LOOKAHEAD)
        t_ns, ticks = self._t_ns[:settled], self._ticks[:settled]
        if settled < 2:
            return {}
        steps = np.diff(ticks)
        # What is still unsound is a counter that started afresh: that step was not measured.
        measured = self._sound(steps, np.diff(t_ns))
        used = np.concatenate([[0], np.cumsum(steps % COUNTER_RANGE * measured)])
        covered_ns = np.concatenate([[0], np.cumsum(np.diff(t_ns) * measured)])
        kept = _spaced(t_ns)
        if not final:
            # The last interval waits, in case the trace ends just after it and it must grow.
            kept = kept[: max(1, len(kept) - 2)]
        elif len(kept) > 1:
            kept[-1] = settled - 1
        else:
            kept.append(settled - 1)
        self.resets += int(np.count_nonzero(~measured[: kept[-1]]))
        self._t_ns, self._ticks = self._t_ns[kept[-1] :], self._ticks[kept[-1] :]
        interval_ns = np.diff(covered_ns[kept])
        real = interval_ns > 0
        return {
            "t_ns": t_ns[kept[1:]][real],
            "package": np.full(np.count_nonzero(real), self.package, dtype=np.int16),
            "interval_ns": interval_ns[real],
            "energy_j": np.diff(used[kept])[real] * self._joules_per_tick,
        }

    def _drop_glitches(self, held_back: int) -> int:
        """Remove readings that their neighbours contradict; return how many are now settled."""
        t_ns, ticks = self._t_ns, self._ticks
        keep = np.ones(len(ticks), dtype=bool)
        limit = len(ticks) - held_back
        for after in np.flatnonzero(~self._sound(np.diff(ticks), np.diff(t_ns))) + 1:
            before = after - 1
            if after >= limit or not keep[before] or not keep[after]:
                continue
            earlier = before - 1
            while earlier >= 0 and not keep[earlier]:
                earlier -= 1
            if earlier >= 0 and self._sound(
                ticks[after] - ticks[earlier], t_ns[after] - t_ns[earlier]
            ):
                keep[before] = False
                continue
            ahead = slice(after, after + _LOOKAHEAD)
            resumes = self._sound(ticks[ahead] - ticks[before], t_ns[ahead] - t_ns[before])
            if resumes.any():
                keep[after : after + resumes.argmax()] = False
            elif after == len(ticks) - 1:
                keep[after] = False
        if not keep.all():
            self.glitches += int(np.count_nonzero(~keep))
            self._t_ns, self._ticks = t_ns[keep], ticks[keep]
        return int(np.count_nonzero(keep[: max(limit, 0)]))


def _spaced(t_ns: Array) -> list[int]:
    """The first reading, then each next one that is a whole interval later."""
    following = np.searchsorted(t_ns, t_ns + _MIN_INTERVAL_NS).tolist()
    kept, index = [], 0
    while index < len(following):
        kept.append(index)
        index = following[index]
    return kept

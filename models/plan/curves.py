"""A load curve: one server's requests a second, through a day or a week."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.ndimage import median_filter

from jouletrace.models.arrays import Floats
from jouletrace.models.labels import count, number, plain

DAY_H = 24
# A curve with more distinct loads than this is rounded, to keep a plan's rows readable.
MOST_LEVELS = 64
# A link must hold the curve, and the rest of the view too.
_LONGEST_TEXT = 2500
# In a regular series, a step this many times as long as those around it is a gap.
_GAP_RATIO = 2.5
_LEAST_REGULAR_STEPS = 12
_REGULAR_SHARE = 0.75
GAP = "gap"

# Made-up shapes: each hour's load from midnight, in percent of the peak.
_DAILY = (
    *(55, 45, 40, 35, 35, 35, 40, 50, 60, 70, 75, 80),
    *(80, 80, 80, 80, 85, 90, 95, 100, 100, 95, 80, 65),
)
_OFFICE = (
    *(20, 20, 20, 20, 20, 20, 30, 50, 80, 100, 100, 100),
    *(85, 95, 100, 95, 85, 60, 40, 30, 25, 20, 20, 20),
)
SHAPES = {
    "daily": ("A day with an evening peak", _DAILY),
    "office": ("A working day", _OFFICE),
    "week": ("A working week", _OFFICE * 5 + (20,) * 2 * DAY_H),
    "flat": ("The same load all day", (100,) * DAY_H),
}


def hours_words(hours: float) -> str:
    return f"{hours:.3g} h" if hours >= 1 else f"{hours * 60:.2g} min"


@dataclass(frozen=True, eq=False)
class LoadCurve:
    """Steps in the order of time. The load of a gap is NaN."""

    loads: Floats
    hours: Floats
    # What was assumed in reading it, as phrases.
    remarks: tuple[str, ...] = ()

    @classmethod
    def of(cls, loads: Floats, hours: Floats, remarks: tuple[str, ...] = ()) -> "LoadCurve":
        """Take steps, and say how their gaps, length and number were treated. Raises ValueError."""
        loads, hours = loads[hours > 0], hours[hours > 0]
        if not (loads > 0).any():
            raise ValueError("no load in it is above 0 for any time")
        if gaps_h := hours[np.isnan(loads)].sum():
            remarks += (
                f"the curve has gaps of {hours_words(gaps_h)} in all, which are left out, so the "
                "rest stands for the whole day",
            )
        days = hours.sum() / DAY_H
        if abs(days - round(days)) > 0.01 * days:
            remarks += (
                f"the curve covers {hours_words(hours.sum())}, which is no whole number of days, "
                "so its hours were scaled to 24 a day",
            )
        return cls(loads, hours, remarks)._rounded()

    def _rounded(self) -> "LoadCurve":
        if len(self.levels) <= MOST_LEVELS:
            return self
        least = self.peak / (MOST_LEVELS - 2)
        decade = 10 ** math.floor(math.log10(least))
        step = next(decade * each for each in (1, 2, 2.5, 5, 10) if decade * each >= least)
        loads = np.where(
            self.loads > 0, np.maximum(np.round(self.loads / step), 1) * step, self.loads
        )
        # The peak decides the fastest setting, so it is kept as it is.
        loads[(self.loads == self.peak) | (loads > self.peak)] = self.peak
        words = f"loads below the peak were rounded to the nearest {number(step)} requests/s"
        return replace(self, loads=loads, remarks=(*self.remarks, words))

    @cached_property
    def levels(self) -> Floats:
        """The distinct loads, rising."""
        return np.unique(self.loads[~np.isnan(self.loads)])

    @cached_property
    def hours_a_day(self) -> Floats:
        """For each level."""
        hours = np.array([self.hours[self.loads == level].sum() for level in self.levels])
        return np.asarray(hours * DAY_H / hours.sum())

    @property
    def peak(self) -> float:
        return float(self.levels[-1])

    @property
    def text(self) -> str:
        """Write it as LOAD:HOURS pairs for a link. A long one loses its order, and nothing else."""

        def written(loads: Floats, hours: Floats) -> str:
            pairs = zip(loads.tolist(), hours.tolist(), strict=True)
            return " ".join(f"{GAP if math.isnan(a) else plain(a)}:{b:.9g}" for a, b in pairs)

        starts = np.flatnonzero(np.r_[True, self.loads[1:] != self.loads[:-1]])
        whole = written(self.loads[starts], np.add.reduceat(self.hours, starts))
        return whole if len(whole) <= _LONGEST_TEXT else written(self.levels, self.hours_a_day)


def shaped(shape: str, peak: float) -> LoadCurve:
    """Make one of SHAPES."""
    loads = np.array(SHAPES[shape][1]) * peak / 100
    words = "the load is a made-up shape, not this server's own"
    return LoadCurve.of(loads, np.ones(len(loads)), (words,))


def from_times(times_h: Floats, loads: Floats, remarks: tuple[str, ...] = ()) -> LoadCurve:
    """Hold each load until the next one's time. The times must rise. Raises ValueError."""
    if len(times_h) < 2:
        raise ValueError("it has one time only, which does not say how long the load lasts")
    steps = np.diff(times_h)
    usual = float(np.median(steps))
    is_usual = np.isclose(steps, usual, rtol=0.1)
    is_regular = len(steps) >= _LEAST_REGULAR_STEPS and is_usual.mean() >= _REGULAR_SHARE
    around = median_filter(steps, 7, mode="nearest")
    held = np.where(is_regular & (steps > _GAP_RATIO * around), around, steps)
    if not is_usual[held == steps].all():
        remarks += (
            "the curve's steps are uneven, and each load holds until the next, for up to "
            + hours_words(held.max()),
        )
    # The last load holds to the end of its day, unless the series plainly stops short of that.
    rest = -round(steps.sum(), 6) % DAY_H
    is_short = rest > _GAP_RATIO * held.max() or (is_regular and rest > _GAP_RATIO * usual)
    last = around[-1] if is_short else rest
    if not last and loads[-1] > np.nanmax(loads[:-1], initial=0):
        last = around[-1]
    if last > 1.1 * held.max():
        remarks += (f"the last load holds for the {hours_words(last)} left of its day",)
    hours = np.column_stack([np.r_[held, last], np.r_[steps - held, 0]]).ravel()
    with_gaps = np.column_stack([loads, np.full(len(loads), np.nan)]).ravel()
    return LoadCurve.of(with_gaps, hours, remarks)


def evenly(loads: Floats) -> LoadCurve:
    """Spread loads with no times over a day, or over a week if there is one for each hour."""
    hours = 1 if len(loads) == 7 * DAY_H else DAY_H / len(loads)
    words = f"the curve is {count(len(loads), 'load')} of {hours_words(hours)} each"
    return LoadCurve.of(loads, np.full(len(loads), hours), (words,))

"""Split the difference between two settings' energies into causes that sum to it exactly."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from jouletrace.models.arrays import Floats
from jouletrace.models.explain.prices import FEWEST_SETTINGS, Prices, Terms, fit_prices

# "measured" needs no model. "priced" is a measured change at a fitted price. "fitted" is a change
# that only the fit sees.
Basis = Literal["measured", "priced", "fitted", "unexplained"]

UNEXPLAINED = "unexplained"
MEANINGS = {
    "static power": "What the machine draws even with every core asleep, over the whole run",
    "run time": "A longer or shorter run, at the average power of the two",
    "requests served": "More or fewer requests",
    "work per request": "Instructions for each request, which interrupts and polling add to",
    "cycles per instruction": "Waiting for memory, which takes fewer cycles at a slower clock",
    "cycles per request": "Instructions and the cycles for each, which were not measured apart",
    "cost of a cycle": "The energy of one cycle, which falls with the frequency and its voltage",
    "time per instruction": "Busy time for each instruction",
    "busy time": "How long the cores are busy for each request",
    "power while busy": "What a busy core draws, which falls with the frequency and its voltage",
    "cost of an instruction": "The energy of one instruction, which falls with the frequency",
    "sleep": "What idle cores draw: for how long, how deeply asleep, and at what voltage",
    UNEXPLAINED: "The rest: what the counters do not show, what the fit misses, and noise",
}
# For each counter that active energy can follow, the names of its parts: the counter for each
# instruction, the counter for each request, and the energy of one unit of it.
_ACTIVITIES = {
    "cycles": ("cycles per instruction", "cycles per request", "cost of a cycle"),
    "busy_s": ("time per instruction", "busy time", "power while busy"),
    "instructions": ("", "work per request", "cost of an instruction"),
}
# Open loops at one load serve nearly, but not quite, the same number.
_SAME_REQUESTS = 0.02
# Of all the energy that the parts move, the share by which refits may disagree about one.
_MOST_DOUBT = 0.25


@dataclass(frozen=True)
class Part:
    name: str
    energy_j: float
    basis: Basis
    # The standard deviation over refits to resampled settings.
    doubt_j: float = math.nan


@dataclass(frozen=True)
class Causes:
    parts: list[Part]
    prices: Prices | None
    # Why the story is shorter than it could be, in sentences.
    gaps: list[str]


def causes(
    pair: pd.DataFrame, energy_j: Sequence[float], sweeps: Sequence[tuple[pd.DataFrame, Floats]]
) -> Causes:
    """Explain the second row of `pair` against the first. Both are rows of `usage`.

    `sweeps` holds the usage and energy of settings to fit prices on. The first that serves is used.
    """
    total_j, prices, parts = energy_j[1] - energy_j[0], None, list[Part]()
    has = {name for name in pair if pair[name].notna().all()}
    activities = [name for name in _ACTIVITIES if name in has] if "time_s" in has else []
    for prices in _fits(pair, activities, sweeps):
        parts = list(_priced(pair, prices))
        moved_j = max(sum(abs(part.energy_j) for part in parts), abs(total_j))
        if all(part.doubt_j <= _MOST_DOUBT * moved_j for part in parts):
            break
    else:
        prices, parts = None, []
        if "time_s" in has and min(energy_j) > 0:
            longer = math.log(pair.time_s.iloc[1] / pair.time_s.iloc[0])
            parts = [Part("run time", float(_log_mean(*np.array(energy_j))) * longer, "measured")]
    rest_j = total_j - math.fsum(part.energy_j for part in parts)
    gaps = list(_gaps(has, activities, prices))
    return Causes([*parts, Part(UNEXPLAINED, rest_j, "unexplained")], prices, gaps)


def _fits(
    pair: pd.DataFrame, activities: list[str], sweeps: Sequence[tuple[pd.DataFrame, Floats]]
) -> Iterator[Prices]:
    for activity in activities:
        for used, energy_j in sweeps:
            span_ghz = (used.ghz.min(), used.ghz.max()) if pair.ghz.notna().any() else None
            # With neither frequency known, only settings that are alike in that can be a guide.
            alike = (used.ghz.notna() == (span_ghz is not None)).to_numpy()
            terms = Terms(activity, bool(pair.idle_s.notna().all()), span_ghz)
            if prices := fit_prices(used[alike], energy_j[alike], terms):
                yield prices


def _log_mean(a: Floats, b: Floats) -> Floats:
    """Times the logarithm of b/a, it is b − a. So it shares out a product's change by factor."""
    with np.errstate(all="ignore"):
        return np.where(np.isclose(a, b, 1e-9, 0), a, (b - a) / np.log(b / a))


def _priced(pair: pd.DataFrame, prices: Prices) -> Iterator[Part]:
    def part(name: str, by_fit_j: Floats, basis: Basis) -> Part:
        return Part(name, float(by_fit_j[0]) + 0.0, basis, float(by_fit_j[1:].std(ddof=1)))

    def growth(name: str) -> float:
        return math.log(pair[name].iloc[1] / pair[name].iloc[0])

    # A side whose frequency is unknown is priced at the other's, and the rest left unexplained.
    static, active, idle = prices.energies_j(pair.assign(ghz=pair.ghz.fillna(pair.ghz.mean())))
    yield part("static power", static[:, 1] - static[:, 0], "priced")
    activity = prices.terms.activity
    per_instruction, per_request, price = _ACTIVITIES[activity]
    steps = [("requests", "requests served")] if abs(growth("requests")) > _SAME_REQUESTS else []
    if activity != "instructions" and pair.instructions.notna().all():
        steps += [("instructions", "work per request"), (activity, per_instruction)]
    else:
        steps.append((activity, per_request))
    weight_j, before = _log_mean(active[:, 0], active[:, 1]), 0.0
    for counter, name in steps:
        yield part(name, weight_j * (growth(counter) - before), "priced")
        before = growth(counter)
    if pair.ghz.notna().all():
        rest_j = active[:, 1] - active[:, 0] - weight_j * before
        yield part(price, rest_j * (pair.ghz.iloc[0] != pair.ghz.iloc[1]), "fitted")
    if prices.terms.has_idle:
        yield part("sleep", idle[:, 1] - idle[:, 0], "fitted")


def _gaps(has: set[str], activities: list[str], prices: Prices | None) -> Iterator[str]:
    if "time_s" not in has:
        yield "Without both run times, no energy can be put down to a cause."
    elif not activities:
        yield "Instructions, cycles and busy time have no part: they are not known on both sides."
    elif not prices:
        yield (
            f"The counters could not be priced in joules: that takes at least {FEWEST_SETTINGS} "
            "varied settings whose energy follows their counters."
        )
    else:
        words = {"instructions": "instructions", "cycles": "cycles", "idle_s": "idle time"}
        words["ghz"] = "the frequency"
        if lacking := [text for name, text in words.items() if name not in has]:
            yield f"Not measured on both sides, and so without a part: {', '.join(lacking)}."

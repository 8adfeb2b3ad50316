"""Whether a sweep can carry a fit, and what to measure if it cannot."""

from itertools import product

import numpy as np

from jouletrace.models.arrays import Floats, few_levels
from jouletrace.models.fit.busy import informative
from jouletrace.models.fit.observations import Observations
from jouletrace.models.fit.throttling import is_throttled
from jouletrace.models.labels import count

# A level, a slope and an exponent need three frequencies.
LEAST_FREQUENCIES = 3
LEAST_SETTINGS = 8
LEAST_SETTINGS_OF_ONE_DELAY = 5


def shortfall(data: Observations) -> str | None:
    """None if the sweep is large enough to fit; else why not, and what to measure next."""
    if not len(data):
        return "No setting has a positive time and energy. Measure the sweep again."
    frequencies = len(np.unique(data.dvfs_ghz))
    least = LEAST_SETTINGS if data.varies_delay else LEAST_SETTINGS_OF_ONE_DELAY
    if frequencies >= LEAST_FREQUENCIES and len(data) >= least:
        return None
    wanted = [
        f"{ghz:g} GHz" if data.is_polling else f"ITR {itr_us:g} µs at {ghz:g} GHz"
        for itr_us, ghz in next_settings(data, least)
    ]
    return (
        f"Too small to fit: {count(len(data), 'setting')} at {frequencies} "
        f"{'frequency' if frequencies == 1 else 'frequencies'}, where a fit needs {least} settings "
        f"and {LEAST_FREQUENCIES} frequencies. Measure next: {'; '.join(wanted)}."
    )


def _more_frequencies(measured_ghz: Floats, wanted: int) -> list[float]:
    """Halves the widest gap. A lone frequency is taken as the top of a range down to its half."""
    levels = sorted(set(measured_ghz.tolist()))
    while len(levels) < wanted:
        at = int(np.argmax(np.diff(levels))) if len(levels) > 1 else 0
        new = round(sum(levels[at : at + 2]) / 2, 1)
        levels = sorted([*levels, levels[0] / 2 if new in levels or new <= 0 else new])
    return levels


def next_settings(data: Observations, least: int) -> list[tuple[float, float]]:
    """Enough to make a fit possible, each as far as can be from those before it."""
    delays_us = few_levels(data.itr_us, 3)
    levels = _more_frequencies(data.dvfs_ghz, max(LEAST_FREQUENCIES, -(-least // len(delays_us))))
    have = list(zip(data.itr_us.tolist(), data.dvfs_ghz.tolist(), strict=True))
    spans = np.array([np.ptp(delays_us) or 1, np.ptp(levels)])
    # A new frequency is measured at several delays, so that the two knobs can be told apart.
    new = [ghz for ghz in levels if ghz not in data.dvfs_ghz]
    chosen = list(product(delays_us.tolist(), new))
    while len(have) + len(chosen) < least:
        known = np.array(have + chosen)
        chosen.append(
            max(
                product(delays_us.tolist(), levels),
                key=lambda setting: np.linalg.norm((known - setting) / spans, axis=1).min(),
            )
        )
    return sorted(chosen)


def cautions(data: Observations) -> list[str]:
    """What limits a fit that is possible."""
    found = []
    if data.measured_settings > len(data):
        found.append(f"Fitted to a fixed sample of the {data.measured_settings:,} settings.")
    if data.is_polling:
        found.append("A polling sweep has no delay, so the ITR terms are left out.")
    elif not data.varies_delay:
        found.append("One delay says nothing about others: measure a shorter and a longer one.")
    elif not informative(data).any():
        found.append("No setting has a usable busy time: record ref_cycles to measure α directly.")
    if is_throttled(data):
        found.append(
            "p99 collapses at high frequencies, as under a power cap that throttles: "
            "predictions at the edge of that collapse can be several times off."
        )
    return found

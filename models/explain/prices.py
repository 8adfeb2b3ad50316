"""What a second, a cycle and an idle core cost in joules, fitted over a workload's settings.

Counters say what changed between two settings, but not what each change is worth. That comes from
how energy follows the same counters over the whole sweep:

    energy = static power × time + activity × its price at the frequency + idle time × idle power
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from jouletrace.models.arrays import Floats
from jouletrace.models.metrics import SLEEP_COLUMNS

FEWEST_SETTINGS = 6
# A fit that misses the typical setting by more than this share prices nothing.
_WORST_ERROR = 0.1
# More settings than this add time to the fit, and nothing to its accuracy.
_MOST_SETTINGS = 2000
_RESAMPLES = 30
# Sleeps much shorter than this stay in the shallow states, which save less.
_DEEP_SLEEP_S = 1e-4


def usage(settings: pd.DataFrame, is_rate: bool) -> pd.DataFrame:
    """Work out from settings' means what the cores did. What was not measured is NaN."""
    table = settings.reindex(
        columns=[
            *("time_s", "load", "requests", "achieved_rps", "instructions", "cycles", "ref_cycles"),
            *("tsc_khz", "cpu_busy_s", "busy_fraction", "cores", "dvfs_ghz", "interrupts", "polls"),
            *("rx_bytes", "rx_packets", "sleep_entries", *SLEEP_COLUMNS),
        ]
    ).astype(float)
    known = table.where(table > 0)
    rate_rps = known.achieved_rps.fillna(known.load) if is_rate else known.achieved_rps
    busy_s = (known.ref_cycles / known.tsc_khz / 1e3).fillna(known.cpu_busy_s)
    # Under a governor or a power cap, only the counters know the frequency.
    measured_ghz = known.cycles / busy_s / 1e9
    by_state = table[list(SLEEP_COLUMNS)].drop(columns="c0_entries").sum(axis=1, min_count=1)
    return table[["interrupts", "polls", "rx_bytes", "rx_packets", "busy_fraction"]].assign(
        time_s=known.time_s,
        requests=known.requests.fillna(rate_rps * known.time_s),
        instructions=known.instructions,
        cycles=known.cycles,
        busy_s=busy_s,
        idle_s=(1 - table.busy_fraction).clip(lower=0) * known.cores * known.time_s,
        measured_ghz=measured_ghz,
        ghz=measured_ghz.fillna(known.dvfs_ghz).round(2),
        sleeps=table.sleep_entries.fillna(by_state),
    )


@dataclass(frozen=True)
class Terms:
    """The model's form, for the counters that two settings both have."""

    # The column of `usage` that active energy follows: cycles, busy_s or instructions.
    activity: str
    has_idle: bool
    # The lowest and highest frequency. None if energy is fitted with no regard to it.
    span_ghz: tuple[float, float] | None

    def columns(self, used: pd.DataFrame) -> tuple[Floats, Floats, Floats]:
        """Give the terms of static, active and idle energy, each with a row per setting."""
        speed, above = np.ones(len(used)), np.zeros(len(used))
        if self.span_ghz:
            least, most = self.span_ghz
            speed = used.ghz.to_numpy() / most
            above = np.maximum(speed - least / most, 0)
        amount = used[self.activity].to_numpy()
        cycles = amount * speed if self.activity == "busy_s" else amount
        # A cycle costs the square of the voltage, which rises with the frequency. So does the power
        # that the rest of the chip draws meanwhile.
        active = [cycles, cycles * speed, cycles * speed**2, cycles / speed * above]
        idle = [np.zeros(len(used))]
        if self.has_idle:
            idle_s = used.idle_s.to_numpy()
            shallow_s = used.sleeps.fillna(used.interrupts).fillna(0).to_numpy() * _DEEP_SLEEP_S
            shallow_s = idle_s * shallow_s / np.maximum(shallow_s + idle_s, 1e-300)
            idle = [idle_s * above, idle_s * above**2, shallow_s * speed, shallow_s * speed**3]
        return used[["time_s"]].to_numpy(), np.column_stack(active), np.column_stack(idle)


@dataclass(frozen=True)
class Prices:
    terms: Terms
    # A row for the fit, then one for each refit to resampled settings.
    weights: Floats
    settings: int
    # The median share by which the fit misses a setting's energy.
    error: float

    @property
    def static_w(self) -> float:
        return float(self.weights[0, 0])

    def energies_j(self, used: pd.DataFrame) -> list[Floats]:
        """Give static, active and idle energy, each with a row per fit and a column per setting."""
        blocks = self.terms.columns(used)
        edges = np.cumsum([block.shape[1] for block in blocks])[:-1]
        weights = np.split(self.weights, edges, axis=1)
        return [own @ block.T for own, block in zip(weights, blocks, strict=True)]


def fit_prices(used: pd.DataFrame, energy_j: Floats, terms: Terms) -> Prices | None:
    """Fit by least squares on relative errors, with no negative price. None if the fit is poor."""
    from scipy.optimize import nnls

    with np.errstate(all="ignore"):
        design = np.hstack(terms.columns(used)) / energy_j[:, None]
    design = design[np.isfinite(design).all(axis=1) & (energy_j > 0)]
    if (settings := len(design)) < FEWEST_SETTINGS:
        return None
    random = np.random.default_rng(0)
    design = design[random.permutation(settings)[:_MOST_SETTINGS]]
    sizes = np.maximum(design.max(axis=0), 1e-300)
    design, trust = design / sizes, np.ones(len(design))

    def solve(trust: Floats) -> Floats:
        return np.asarray(nnls(design * trust[:, None], trust, maxiter=1000)[0])

    # Huber's weights, so that a few settings with faulty counters do not set the prices.
    for _ in range(4):
        misses = np.abs(design @ solve(trust) - 1)
        trust = np.maximum(misses / max(2 * float(np.median(misses)), 1e-9), 1) ** -0.5
    weights = solve(trust)
    error = float(np.median(np.abs(design @ weights - 1)))
    if error > _WORST_ERROR or np.count_nonzero(weights) > settings - 2:
        return None
    draws = random.multinomial(len(design), np.full(len(design), 1 / len(design)), _RESAMPLES)
    refits = [solve(trust * np.sqrt(counts)) for counts in draws]
    return Prices(terms, np.array([weights, *refits]) / sizes, settings, error)

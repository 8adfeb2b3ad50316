"""A sweep as the arrays that a fit reads: a value per setting, the median of its repeats."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from jouletrace.models.arrays import Floats, Mask
from jouletrace.models.repeats import PERFORMANCE, Loop
from jouletrace.models.sweeps import Sweep

# The Gaussian process costs the cube of this. A larger sweep is sampled.
MOST_SETTINGS = 1000
_ARRAYS = ("itr_us", "dvfs_ghz", "time_us", "energy_j", "busy", "interrupts", "repeats")


@dataclass(frozen=True)
class Observations:
    loop: Loop
    is_polling: bool
    # 0 when polling.
    itr_us: Floats
    dvfs_ghz: Floats
    # An open loop's p99; a closed loop's time per request.
    time_us: Floats
    # An open loop's per second, which is its power; a closed loop's per request.
    energy_j: Floats
    # The share of its time that a core is awake, and interrupts per unit of `energy_j`; or NaN.
    busy: Floats
    interrupts: Floats
    repeats: Floats
    # Seconds or requests in a typical run. None if the runs do not say: a run is then the unit.
    run_length: float | None
    rate_rps: float | None
    cores: float | None
    # The frequency at which Δ is 1.
    top_ghz: float
    # Before any sampling.
    measured_settings: int

    def __len__(self) -> int:
        return len(self.itr_us)

    @property
    def performance(self) -> str:
        return PERFORMANCE[self.loop]

    @property
    def speed(self) -> Floats:
        return self.dvfs_ghz / self.top_ghz

    @property
    def varies_delay(self) -> bool:
        return len(np.unique(self.itr_us)) > 1

    def subset(self, keep: Mask) -> "Observations":
        return replace(self, **{name: getattr(self, name)[keep] for name in _ARRAYS})

    def run_performance(self, time_us: Floats) -> Floats:
        """From the fit's unit to the run's: p99_us, or time_s."""
        return time_us if self.loop == "open" else time_us * (self.run_length or 1) / 1e6

    def run_energy_j(self, energy_j: Floats) -> Floats:
        return energy_j * (self.run_length or 1)


def _typical(values: pd.Series) -> float | None:
    known = values[values > 0]
    return float(known.median()) if len(known) else None


def observe(sweep: Sweep) -> Observations:
    runs, is_open = sweep.runs, sweep.loop == "open"
    runs = runs[(runs[sweep.performance] > 0) & (runs.energy_j > 0) & (runs.dvfs_ghz > 0)]
    lengths = runs.time_s if is_open else runs.requests
    run_length = _typical(lengths)
    lengths = lengths.where(lengths > 0).fillna(run_length or 1)
    per_run = pd.DataFrame(
        {
            "itr_us": 0.0 if sweep.is_polling else runs.itr_us,
            "dvfs_ghz": runs.dvfs_ghz,
            "time_us": runs.p99_us if is_open else runs.time_s * 1e6 / lengths,
            "energy_j": runs.energy_j / lengths,
            "busy": runs.busy_fraction.where(runs.busy_fraction > 0),
            "interrupts": runs.interrupts.where(runs.interrupts > 0) / lengths,
        }
    )
    groups = per_run.groupby(["itr_us", "dvfs_ghz"], sort=True)
    settings = groups.median().assign(repeats=groups.size()).reset_index()
    sample = np.sort(np.random.default_rng(0).permutation(len(settings))[:MOST_SETTINGS])
    return Observations(
        loop=sweep.loop,
        is_polling=sweep.is_polling,
        run_length=run_length,
        rate_rps=(_typical(runs.achieved_rps) or _typical(runs.load)) if is_open else None,
        cores=_typical(runs.cores),
        top_ghz=float(settings.dvfs_ghz.max()),
        measured_settings=len(settings),
        **{name: settings[name].to_numpy(dtype=float)[sample] for name in _ARRAYS},
    )

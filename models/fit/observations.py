"""A sweep as the arrays that a fit reads, and whether they are enough for one."""

from dataclasses import dataclass, replace
from itertools import product

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from jouletrace.models.arrays import Array, Floats, Mask, few_levels
from jouletrace.models.fit.sweeps import Sweep, energy_metric
from jouletrace.models.labels import count
from jouletrace.models.metrics import metric
from jouletrace.models.repeats import Loop

# The Gaussian process costs the cube of this. A larger sweep is sampled.
MOST_SETTINGS = 1000
# A level, a slope and an exponent need three frequencies.
LEAST_FREQUENCIES = 3
LEAST_SETTINGS = 8
LEAST_SETTINGS_OF_ONE_DELAY = 5
# A faster clock cannot cost this much by itself, and one such setting may be a mere outlier.
_COLLAPSE_RATIO = 3
_LEAST_COLLAPSED = 2
_US_PER_UNIT = {"µs": 1, "ms": 1e3, "s": 1e6}
_READ = (
    *("itr_us", "dvfs_ghz", "load", "achieved_rps", "requests", "time_s", "energy_j"),
    *("busy_fraction", "interrupts", "cores"),
)
_ARRAYS = ("itr_us", "dvfs_ghz", "time_us", "energy_j", "busy", "interrupts", "repeats")


@dataclass(frozen=True)
class Output:
    """A metric that the model predicts, as scale × time^time_power × energy^energy_power."""

    metric: str
    scale: float
    time_power: int = 0
    energy_power: int = 1

    def of(self, time_us: Floats, energy_j: Floats) -> Floats:
        return np.asarray(self.scale * time_us**self.time_power * energy_j**self.energy_power)


@dataclass(frozen=True)
class Observations:
    """Each array has a value per setting: the median of its repeats."""

    loop: Loop
    is_polling: bool
    # The metrics that `time_us` and `energy_j` come from. An open loop may have no latency.
    time_metric: str | None
    energy_metric: str
    # Those two, and any metric that follows from them.
    outputs: tuple[Output, ...]
    # 0 when polling.
    itr_us: Floats
    dvfs_ghz: Floats
    # An open loop's latency, or NaN; a closed loop's time per request.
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
    # Runs that were left out because they, or their setting, did not serve the load.
    overloaded_runs: int
    # The highest frequency of those runs that is below all the others', or 0.
    overloaded_ghz: float

    def __len__(self) -> int:
        return len(self.itr_us)

    @property
    def metrics(self) -> list[str]:
        """The metrics that were fitted: the time, if there is one, then the energy."""
        return [*filter(None, [self.time_metric]), self.energy_metric]

    @property
    def time_name(self) -> str:
        """The time as equations name it, such as p99."""
        return metric(self.time_metric or "time_s").short_noun

    @property
    def is_per_run(self) -> bool:
        """Whether `energy_j` is a whole run's, since nothing says how long a run is."""
        is_power = self.loop == "open" and metric(self.energy_metric).unit == "W"
        return self.run_length is None and not is_power

    @property
    def speed(self) -> Floats:
        return self.dvfs_ghz / self.top_ghz

    @property
    def varies_delay(self) -> bool:
        return len(np.unique(self.itr_us)) > 1

    @property
    def collapsed(self) -> Mask:
        """The settings far slower than one at a lower frequency, beyond what a delay explains."""
        if self.loop == "closed":
            return np.zeros(len(self), dtype=bool)
        longer_us = self.itr_us[:, None] - self.itr_us
        is_lower = (self.dvfs_ghz[:, None] > self.dvfs_ghz) & (longer_us >= 0)
        is_worse = self.time_us[:, None] > _COLLAPSE_RATIO * (self.time_us + longer_us)
        return np.asarray((is_lower & is_worse).any(axis=1))

    @property
    def is_throttled(self) -> bool:
        return bool(self.collapsed.sum() >= _LEAST_COLLAPSED)

    def subset(self, keep: Mask) -> "Observations":
        return replace(self, **{name: getattr(self, name)[keep] for name in _ARRAYS})

    def places(self, itr_us: Floats, speed: Floats) -> Floats:
        """Put settings in a unit square, on a log scale of delay: short ones are swept finely."""
        usual_us = float(np.median(np.unique(self.itr_us))) or 1
        measured = np.column_stack([np.log1p(self.itr_us / usual_us), self.speed])
        spans = np.ptp(measured, axis=0)
        places = np.column_stack([np.log1p(itr_us / usual_us), speed])
        return np.asarray((places - measured.min(axis=0)) / np.where(spans > 0, spans, 1))

    def nearest(self, asked: pd.DataFrame, among: pd.DataFrame) -> Array:
        """For each setting asked about, find the position of the nearest among some others."""
        own, others = (
            self.places(rows.itr_us.fillna(0).to_numpy(), rows.dvfs_ghz.to_numpy() / self.top_ghz)
            for rows in (asked, among)
        )
        return np.asarray(KDTree(others).query(own)[1])


def _typical(values: pd.Series) -> float | None:
    known = values[values > 0]
    return float(known.median()) if len(known) else None


def observe(sweep: Sweep) -> Observations:
    """Take the time that the goal names, or else another that enough settings have, or none."""
    goal, workload, runs = sweep.goal, sweep.workload, sweep.runs
    named = [name for name in (goal.cost, *goal.metrics) if metric(name).unit in ("µs", "ms")]
    times = ["time_s"] if workload.loop == "closed" else [*named, *workload.latencies]
    times = [name for name in dict.fromkeys(times) if (runs[name] > 0).any()]
    # A server that turns requests away draws less power, which would pass for a saving.
    means = runs[["load"]].assign(
        achieved_rps=runs.achieved_rps.groupby(runs.setting).transform("mean")
    )
    # Runs have a hundred columns, and each would be copied at every step.
    needed = dict.fromkeys([*_READ, *times, energy_metric(workload, goal) or "energy_j"])
    served = runs[list(needed)][goal.served_load(runs) & goal.served_load(means)]
    tried = []
    for name in (*times, None):
        tried.append(_observe(sweep, served, name))
        if _is_enough(tried[-1]):
            return tried[-1]
    return tried[0]


def _observe(sweep: Sweep, served: pd.DataFrame, time: str | None) -> Observations:
    energy = energy_metric(sweep.workload, sweep.goal) or "energy_j"
    runs = served[(served[[*filter(None, [time]), energy, "dvfs_ghz"]] > 0).all(axis=1)]
    is_open = sweep.workload.loop == "open" or time is None
    lengths = runs.time_s if is_open else runs.requests
    run_length = _typical(lengths)
    length = run_length or 1
    lengths = lengths.where(lengths > 0).fillna(length)
    time_us, outputs = np.nan, []
    if time:
        unit_us = _US_PER_UNIT[metric(time).unit]
        time_us = runs[time] * unit_us / (1 if is_open else lengths)
        outputs.append(Output(time, (1 if is_open else length) / unit_us, 1, 0))
    if metric(energy).unit == "W":
        energy_j = runs[energy] if is_open else runs[energy] * time_us / 1e6
        outputs.append(Output(energy, 1) if is_open else Output(energy, 1e6, -1))
        if energy == "power_w" and run_length:
            outputs.append(Output("energy_j", run_length))
    elif metric(energy).extensive:
        energy_j = runs[energy] / lengths
        outputs.append(Output(energy, length))
    else:
        # Energy per request, for one, is in proportion to the energy of a second or a request.
        scale = _typical(runs[energy] * lengths / runs.energy_j) or 1
        energy_j = runs[energy] / scale
        outputs.append(Output(energy, scale))
    if sweep.goal.cost == "edp_js" and energy == "energy_j" and not is_open:
        outputs.append(Output("edp_js", length**2 / 1e6, 1))
    per_run = pd.DataFrame(
        {
            "itr_us": 0.0 if sweep.is_polling else runs.itr_us,
            "dvfs_ghz": runs.dvfs_ghz,
            "time_us": time_us,
            "energy_j": energy_j,
            "busy": runs.busy_fraction.where(runs.busy_fraction > 0),
            "interrupts": runs.interrupts.where(runs.interrupts > 0) / lengths,
        }
    )
    groups = per_run.groupby(["itr_us", "dvfs_ghz"], sort=True)
    settings = groups.median().assign(repeats=groups.size()).reset_index()
    overloaded = sweep.runs.dvfs_ghz.drop(served.index)
    sample = np.sort(np.random.default_rng(0).permutation(len(settings))[:MOST_SETTINGS])
    return Observations(
        loop="open" if is_open else "closed",
        is_polling=sweep.is_polling,
        time_metric=time,
        energy_metric=energy,
        outputs=tuple(outputs),
        run_length=run_length,
        rate_rps=(_typical(runs.achieved_rps) or _typical(runs.load)) if is_open else None,
        cores=_typical(runs.cores),
        top_ghz=float(settings.dvfs_ghz.max()),
        measured_settings=len(settings),
        overloaded_runs=len(overloaded),
        overloaded_ghz=max(overloaded[overloaded < settings.dvfs_ghz.min()], default=0),
        **{name: settings[name].to_numpy(dtype=float)[sample] for name in _ARRAYS},
    )


def _least_settings(data: Observations) -> int:
    return LEAST_SETTINGS if data.varies_delay else LEAST_SETTINGS_OF_ONE_DELAY


def _is_enough(data: Observations) -> bool:
    return len(np.unique(data.dvfs_ghz)) >= LEAST_FREQUENCIES and len(data) >= _least_settings(data)


def overload_words(data: Observations) -> list[str]:
    """Say, in a list of one sentence or none, how many runs did not serve their load."""
    words = f"Left out for serving under 95% of the load: {count(data.overloaded_runs, 'run')}."
    return [words] if data.overloaded_runs else []


def shortfall(data: Observations) -> str | None:
    """Say why a sweep is too small to fit, and what to measure next. None if it is large enough."""
    if _is_enough(data):
        return None
    if not len(data) and data.overloaded_runs:
        return "No setting served 95% of the load. Measure at a lower load, or higher frequencies."
    if not len(data):
        lacked = " and ".join(metric(name).noun for name in data.metrics)
        return f"No setting has a positive {lacked}. Measure the sweep again."
    frequencies = len(np.unique(data.dvfs_ghz))
    wanted = [
        f"{ghz:g} GHz" if data.is_polling else f"ITR {itr_us:,.12g} µs at {ghz:g} GHz"
        for itr_us, ghz in next_settings(data)
    ]
    size = (
        f"Too small to fit: {count(len(data), 'setting')} at {frequencies} "
        f"{'frequency' if frequencies == 1 else 'frequencies'}, where a fit needs "
        f"{_least_settings(data)} settings and {LEAST_FREQUENCIES} frequencies."
    )
    return " ".join([size, *overload_words(data), f"Measure next: {'; '.join(wanted)}."])


def _more_frequencies(data: Observations, wanted: int) -> list[float]:
    """Add frequencies by halving the widest gap, or else halfway down to one that is too slow."""
    levels = sorted(set(data.dvfs_ghz.tolist()))
    while len(levels) < wanted:
        at = int(np.argmax(np.diff(levels))) if len(levels) > 1 else 0
        new = round(sum(levels[at : at + 2]) / 2, 1) if len(levels) > 1 else levels[0]
        if new in levels or new <= 0:
            new = (levels[0] + data.overloaded_ghz) / 2
        levels = sorted([*levels, new])
    return levels


def next_settings(data: Observations) -> list[tuple[float, float]]:
    """Choose enough settings to make a fit possible, each far from those before it."""
    delays_us, least = few_levels(data.itr_us, 3), _least_settings(data)
    levels = _more_frequencies(data, max(LEAST_FREQUENCIES, -(-least // len(delays_us))))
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

"""A generated trace of a busy 16-core server, in the columns of the study's logs.

The simulator follows every request and is too slow for 50M interrupts. This draws interrupts
directly, but keeps what decides the cost of storing and zooming: irregular times, bursts and lulls,
unequal cores, sizes with a long tail, and counters read about once a millisecond.
"""

from collections.abc import Iterator

import numpy as np

from jouletrace.models.arrays import Array, Columns
from jouletrace.models.trace.energy_meter import COUNTER_RANGE, JOULES_PER_TICK

CORES = 16
PACKAGES = 2
TSC_KHZ = 2_900_000
ITR_US = 4

_STEP_NS = 250_000_000
_MS = 1_000_000
_MEAN_EXTRA_GAP_NS = 16_000
_TOTALS = ("instructions", "cycles", "ref_cycles", "llc_miss", "c3", "c6", "c7")


def generate(rows: int, seed: int = 0) -> Iterator[dict[int, Columns]]:
    """Exactly `rows` interrupts, by core, in steps of time. Counters are running totals or 0."""
    random = np.random.default_rng(seed)
    shares = random.uniform(0.6, 1.4, CORES)
    totals = [dict.fromkeys(_TOTALS, 1) for _ in range(CORES)]
    used_ticks = random.uniform(0, COUNTER_RANGE, PACKAGES)
    start_ns = 0
    while rows:
        load = _load_per_ms(random)
        times = [start_ns + _arrivals_ns(random, load * share) for share in shares]
        if sum(map(len, times)) > rows:
            times = _earliest(times, rows)
        watts = 28 + 45 * load / (1 + load) + random.normal(0, 1.5, (PACKAGES, len(load)))
        energy_ticks = used_ticks[:, None] + np.cumsum(watts / 1e3 / JOULES_PER_TICK, axis=1)
        step = {}
        for core, t_ns in enumerate(times):
            if len(t_ns):
                ms = (t_ns - start_ns) // _MS
                step[core] = {"t_ns": t_ns} | _traffic(random, load[ms])
                step[core] |= _readings(random, ms, totals[core], energy_ticks[core % PACKAGES])
        yield step
        rows -= sum(map(len, times))
        start_ns, used_ticks = start_ns + _STEP_NS, energy_ticks[:, -1]


def _load_per_ms(random: np.random.Generator) -> Array:
    """Around 1, in spells of a few milliseconds that all cores share; one spell in 25 is a lull."""
    count = _STEP_NS // _MS
    levels = random.lognormal(0, 0.6, count) * np.where(random.random(count) < 0.04, 0.02, 1)
    return np.repeat(levels, random.geometric(0.2, count))[:count]


def _arrivals_ns(random: np.random.Generator, load: Array) -> Array:
    """Random gaps on top of the interrupt delay, shorter under load."""
    mean_gap_ns = ITR_US * 1e3 + _MEAN_EXTRA_GAP_NS / load
    ms = np.repeat(np.arange(len(load)), random.poisson(_MS / mean_gap_ns))
    gaps_ns = ITR_US * 1e3 + random.exponential(_MEAN_EXTRA_GAP_NS / load[ms])
    t_ns = np.cumsum(gaps_ns).astype(np.int64)
    return t_ns[t_ns < _STEP_NS]


def _earliest(times: list[Array], count: int) -> list[Array]:
    cores = np.repeat(np.arange(CORES), [len(t_ns) for t_ns in times])
    kept = cores[np.argsort(np.concatenate(times), kind="stable")[:count]]
    return [t_ns[:n] for t_ns, n in zip(times, np.bincount(kept, minlength=CORES), strict=True)]


def _traffic(random: np.random.Generator, load: Array) -> Columns:
    rx_desc, tx_desc = random.poisson(0.5 + 0.5 * load), random.poisson(0.4 + 0.5 * load)
    keys_bytes = random.integers(20, 70, len(load))
    values_bytes = np.minimum(random.pareto(2.5, len(load)) * 300, 1400).astype(np.int64)
    return {
        "rx_desc": rx_desc,
        "rx_bytes": rx_desc * 66 + (rx_desc > 0) * keys_bytes,
        "tx_desc": tx_desc,
        "tx_bytes": tx_desc * 66 + (tx_desc > 0) * values_bytes,
    }


def _readings(
    random: np.random.Generator, ms: Array, totals: dict[str, int], energy_ticks: Array
) -> Columns:
    """The driver reads the counters at a core's first interrupt in each millisecond."""
    sampled = np.flatnonzero(np.diff(ms, prepend=-1))
    interrupts = np.diff(sampled, prepend=0)
    awake = np.minimum(0.02 + interrupts / 160 * random.uniform(0.8, 1.2, len(sampled)), 0.98)
    steps = {"ref_cycles": awake * TSC_KHZ, "cycles": awake * 2_100_000}
    steps["instructions"] = steps["cycles"] * random.normal(0.8, 0.06, len(sampled))
    steps["llc_miss"] = random.poisson(interrupts * 9 + 5)
    columns = {name: np.zeros(len(ms), dtype=np.int64) for name in (*_TOTALS, "joules")}
    for name, step in steps.items():
        columns[name][sampled] = totals[name] + np.cumsum(step.astype(np.int64))
        totals[name] = int(columns[name][sampled[-1]])
    columns["joules"][sampled] = energy_ticks[ms[sampled]].astype(np.int64) % COUNTER_RANGE
    return columns

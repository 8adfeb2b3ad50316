"""What results may look like before any trial: many imagined servers, drawn at random.

They are never fitted. Their mean and covariance become those of a Gaussian process, so a trial at
one setting informs all the settings that move with it on such servers.
"""

from typing import Literal

import numpy as np

from jouletrace.models.arrays import Floats
from jouletrace.models.repeats import Loop
from jouletrace.models.tuner.goal import RESULT_FIELDS
from jouletrace.models.tuner.space import Space

PriorName = Literal["model", "quadratic"]
PRIORS: tuple[PriorName, ...] = ("model", "quadratic")

SERVERS = 256
# Even in the value.
_LINEAR_RANGES = {
    "alpha": (-0.8, 0.1),
    "beta": (-1.0, 1.0),
    "dynamic_share": (0.1, 0.7),  # of the power at the top frequency
    "work_share": (0.05, 0.95),  # of a closed loop's round trip
    "delay_share": (0.0, 0.7),  # of the delay, added to a round trip that outlasts it
}
# Even in the logarithm.
_RATIO_RANGES = {
    "phi": (0.7, 1.4),
    "base_us": (10.0, 300.0),
    "work_us": (3.0, 300.0),
    "utilisation": (0.05, 0.8),  # at the top frequency, unbatched
    "interrupt_cost": (0.02, 1.0),  # relative to the work; batching spreads it
    "batching_us": (3.0, 200.0),
    "round_trip_us": (5.0, 1000.0),
    "delays_per_trip": (1.0, 2.0),
}
# The standard deviation of a quadratic's coefficients, in log units over half a knob's range.
_TREND_SD = 0.3


class Prior:
    """`model` follows the α/β model in ITR and DVFS. Other knobs get a random quadratic."""

    def __init__(self, rng: np.random.Generator, space: Space, loop: Loop, name: PriorName) -> None:
        self._space, self._loop = space, loop
        self._is_physical = name == "model"
        # Only an open loop's p99 has a known scale: the delay adds to it µs for µs.
        self.knows_p99_scale = self._is_physical and loop == "open"
        self._drawn = {key: rng.uniform(*ends, SERVERS) for key, ends in _LINEAR_RANGES.items()}
        for key, (low, high) in _RATIO_RANGES.items():
            self._drawn[key] = np.exp(rng.uniform(np.log(low), np.log(high), SERVERS))
        modelled = ("itr_us", "dvfs_ghz") if self._is_physical else ()
        self._is_other = np.array([knob not in modelled for knob in space.knobs])
        terms = self._quadratic_terms(np.zeros((1, len(space.knobs)))).shape[1]
        self._trends = {key: rng.normal(0, _TREND_SD, (terms, SERVERS)) for key in RESULT_FIELDS}

    def results(self, rows: Floats) -> dict[str, Floats]:
        """A row per setting and a column per server. Energy and time have no particular unit."""
        terms = self._quadratic_terms(self._space.unit(rows))
        results = {key: np.exp(terms @ trend) for key, trend in self._trends.items()}
        if self._is_physical:
            for key, values in self._physical(rows).items():
                results[key] *= values
        return results

    def _quadratic_terms(self, unit: Floats) -> Floats:
        centred = 2 * unit - 1
        first, second = np.triu_indices(len(self._is_other))
        is_used = self._is_other[first] | self._is_other[second]
        products = centred[:, first[is_used]] * centred[:, second[is_used]]
        return np.hstack([centred[:, self._is_other], products / 2])

    def _physical(self, rows: Floats) -> dict[str, Floats]:
        knobs, drawn = self._space.knobs, self._drawn
        itr_us, speed = np.zeros((len(rows), 1)), np.ones((len(rows), 1))
        if "itr_us" in knobs:
            itr_us = rows[:, [knobs.index("itr_us")]]
        if "dvfs_ghz" in knobs:
            column = knobs.index("dvfs_ghz")
            speed = rows[:, [column]] / self._space.levels[column][-1]
        slowdown = speed ** -(1 + drawn["alpha"])
        cost = drawn["interrupt_cost"]
        batching = (1 + cost / (1 + itr_us / drawn["batching_us"])) / (1 + cost)
        dynamic = drawn["dynamic_share"] * speed ** (2 + drawn["beta"]) * batching
        static = 1 - drawn["dynamic_share"]
        if self._loop == "open":
            # Softened, so that a saturated server is very slow but still has a latency.
            idle = np.logaddexp(0, 20 * (1 - drawn["utilisation"] * batching * slowdown)) / 20
            queued_us = drawn["work_us"] * slowdown / (idle + 0.02)
            p99_us = drawn["base_us"] + drawn["phi"] * itr_us + queued_us
            return {"energy_j": static + dynamic * slowdown, "p99_us": p99_us}
        delay = itr_us / drawn["round_trip_us"]
        unhindered = 1 + drawn["work_share"] * (slowdown - 1) + drawn["delay_share"] * delay
        # A smooth maximum: a long delay alone sets the pace.
        time = np.sqrt(np.hypot(unhindered**2, (drawn["delays_per_trip"] * delay) ** 2))
        # A waiting core still draws part of a working one's power.
        power = static + dynamic * (0.4 + 0.6 * slowdown / time)
        return {"energy_j": power * time, "time_s": time, "p99_us": time}

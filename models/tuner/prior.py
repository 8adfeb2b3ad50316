"""What results may look like before any trial: many imagined servers, drawn at random.

They follow the α/β model in ITR and DVFS, and are never fitted. Their mean and covariance become
those of a Gaussian process, so a trial at one setting informs all the settings that move with it.
"""

from typing import Literal

import numpy as np

from jouletrace.models.arrays import Floats
from jouletrace.models.metrics import latency_percentiles, metric
from jouletrace.models.repeats import Loop
from jouletrace.models.tuner.process import UNKNOWN_LEVEL_SD, Inputs
from jouletrace.models.tuner.space import Rows, Space

# What an imagined server has. `capacity` is the most that it can serve, as a share of its load.
# `soundness` is above zero where a trial works, and no more is known of it.
Quantity = Literal[
    "energy", "power", "edp", "time", "rate", "latency_us", "busy", "capacity", "soundness"
]

_SERVERS = 256
_MODELLED_KNOBS = ("itr_us", "dvfs_ghz")
# Even in the value.
_LINEAR_RANGES = {
    "alpha": (-0.8, 0.1),
    "beta": (-1.0, 1.0),
    "dynamic_share": (0.1, 0.7),  # of the power at the top frequency
    "work_share": (0.05, 0.95),  # of a closed loop's round trip
    "delay_share": (0.0, 0.7),  # of the delay, added to a round trip that outlasts it
    "governed_speed": (0.7, 1.0),  # of the top frequency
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
    "adaptive_us": (2.0, 100.0),
}
# Where no model applies, the size of a quadratic's coefficients over half a knob's range.
_TREND_SD = 0.2
_KNOWN_LEVEL_SD = 0.5
_BY_NAME: dict[str, Quantity] = {"edp_js": "edp", "cpu_busy_s": "busy", "busy_fraction": "busy"}
_BY_UNIT: dict[str, Quantity] = {"J": "energy", "W": "power"}
_OF_CLOSED_LOOPS: dict[str, Quantity] = {
    "time_s": "time",
    "achieved_rps": "rate",
    "throughput_mibps": "rate",
}


def quantity_like(name: str, loop: Loop) -> Quantity | None:
    """Say what a metric moves with on an imagined server, if anything."""
    if latency_percentiles([name]) or name == "mean_us":
        return "latency_us" if loop == "open" else "time"
    if loop == "closed" and name in _OF_CLOSED_LOOPS:
        return _OF_CLOSED_LOOPS[name]
    return _BY_NAME.get(name) or _BY_UNIT.get(metric(name).unit)


class Prior:
    def __init__(self, rng: np.random.Generator, space: Space, loop: Loop) -> None:
        self._space, self._loop = space, loop
        self._drawn = {key: rng.uniform(*ends, _SERVERS) for key, ends in _LINEAR_RANGES.items()}
        for key, (low, high) in _RATIO_RANGES.items():
            self._drawn[key] = np.exp(rng.uniform(np.log(low), np.log(high), _SERVERS))

    def inputs(self, quantity: Quantity | None, rows: Rows) -> Inputs:
        """Describe the logarithm of a quantity. With none, expect only a quadratic trend."""
        modelled, others = self._trend_terms(rows)
        if quantity is None or quantity == "soundness":
            features = _TREND_SD * modelled, modelled, others
            level_sd = _TREND_SD if quantity else UNKNOWN_LEVEL_SD
            return Inputs(rows, np.zeros(len(rows)), level_sd, features)
        draws = np.log(self._imagined(rows)[quantity])
        mean = draws.mean(axis=1)
        spread = (draws - mean[:, None]) / np.sqrt(_SERVERS)
        # The delay adds to an open loop's latency µs for µs. Energy and time have no such scale.
        level_sd = _KNOWN_LEVEL_SD if quantity in ("latency_us", "capacity") else UNKNOWN_LEVEL_SD
        return Inputs(rows, mean, level_sd, (spread, modelled, others))

    def _trend_terms(self, rows: Rows) -> tuple[Floats, Floats]:
        """Give a quadratic's terms: those in ITR and DVFS alone, and those with another knob."""
        centred = 2 * self._space.places(rows) - 1
        is_other = ~np.isin(self._space.knobs, _MODELLED_KNOBS)
        first, second = np.triu_indices(len(is_other))
        terms = np.hstack([centred, centred[:, first] * centred[:, second] / 2])
        has_other = np.r_[is_other, is_other[first] | is_other[second]]
        return terms[:, ~has_other], terms[:, has_other]

    def _delay_and_speed(self, rows: Rows) -> tuple[Floats, Floats]:
        """In a mode that leaves a knob to the system, each server chooses a value of its own."""
        space, drawn = self._space, self._drawn
        itr_us, speed = np.zeros((len(rows), 1)), np.ones((len(rows), 1))
        if "itr_us" in space.knobs:
            at = space.knobs.index("itr_us")
            is_polling = np.array([level == "poll" for level in space.levels[at]])
            itr_us = np.where(is_polling, 0, space.numbers("itr_us").clip(0))[rows[:, [at]]]
            itr_us = np.where(np.isnan(itr_us), drawn["adaptive_us"], itr_us)
        if "dvfs_ghz" in space.knobs:
            ghz = space.numbers("dvfs_ghz")
            speeds = ghz / np.nanmax(np.r_[ghz, np.finfo(float).tiny])
            speed = speeds[rows[:, [space.knobs.index("dvfs_ghz")]]]
            speed = np.where(speed > 0, speed, drawn["governed_speed"])
        return itr_us, speed

    def _imagined(self, rows: Rows) -> dict[Quantity, Floats]:
        """Give each quantity with a row per setting and a column per server."""
        drawn, (itr_us, speed) = self._drawn, self._delay_and_speed(rows)
        slowdown = speed ** -(1 + drawn["alpha"])
        cost = drawn["interrupt_cost"]
        batching = (1 + cost / (1 + itr_us / drawn["batching_us"])) / (1 + cost)
        busy = drawn["utilisation"] * batching * slowdown
        dynamic = drawn["dynamic_share"] * speed ** (2 + drawn["beta"]) * batching
        static = 1 - drawn["dynamic_share"]
        found: dict[Quantity, Floats] = {"busy": busy, "capacity": 1 / busy}
        if self._loop == "open":
            # Softened, so that a saturated server is very slow but still has a latency.
            idle = np.logaddexp(0, 20 * (1 - busy)) / 20
            queued_us = drawn["work_us"] * slowdown / (idle + 0.02)
            latency_us = drawn["base_us"] + drawn["phi"] * itr_us + queued_us
            power = static + dynamic * slowdown
            return found | {"energy": power, "power": power, "edp": power, "latency_us": latency_us}
        delay = itr_us / drawn["round_trip_us"]
        unhindered = 1 + drawn["work_share"] * (slowdown - 1) + drawn["delay_share"] * delay
        # A smooth maximum: a long delay alone sets the pace.
        time = np.sqrt(np.hypot(unhindered**2, (drawn["delays_per_trip"] * delay) ** 2))
        # A waiting core still draws part of a working one's power.
        power = static + dynamic * (0.4 + 0.6 * slowdown / time)
        found |= {"energy": power * time, "power": power, "edp": power * time**2}
        return found | {"time": time, "rate": 1 / time}

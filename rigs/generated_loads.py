"""A made-up server at several loads, with known true results. It is not of the model's form."""

from itertools import product

import numpy as np
import pandas as pd

LOADS = (100_000, 200_000, 400_000)
DELAYS_US = (10, 100, 300)
FREQUENCIES_GHZ = (1.2, 1.6, 2.0, 2.4, 2.8)
WINDOW_S = 10


def truth(itr_us, ghz, load):
    """Give p99 in µs and power in W. It is an M/M/1 queue behind a delay, until it overflows."""
    busy = load / (190_000 * ghz * (1 + itr_us / (itr_us + 100) / 4))
    p99_us = 20 + itr_us + 110 / ghz / max(1 - busy, 0.02)
    return p99_us, 30 + 3 * ghz**2 + 9 * ghz**2 * min(busy, 1)


def runs(loads=LOADS, noise=0.0, with_stock=True):
    """Make a table that a user would import. The stock system runs at the top frequency."""
    random, rows = np.random.default_rng(1), []
    settings = [("os_tuned", *each) for each in product(DELAYS_US, FREQUENCIES_GHZ)]
    settings += [("os_default", "adaptive", "governor")] if with_stock else []
    for (system, itr_us, ghz), load in product(settings, loads):
        is_stock = system == "os_default"
        p99_us, power_w = truth(*((10, 2.8) if is_stock else (itr_us, ghz)), load)
        rows.append(
            {"workload": "kv", "system": system, "load": load, "itr_us": itr_us, "dvfs_ghz": ghz}
            | {"time_s": WINDOW_S, "achieved_rps": load}
            | {"p99_us": p99_us * random.lognormal(0, noise)}
            | {"energy_j": power_w * WINDOW_S * random.lognormal(0, noise / 2)}
        )
    return pd.DataFrame(rows)

"""A run's latency distribution, from its requests if it kept them, else from its percentiles."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from jouletrace.models.arrays import Array
from jouletrace.models.metrics import LATENCY_PERCENTILES
from jouletrace.models.runs import Run, is_missing

# Every whole percent, and closer together in the tail.
_RANKS = np.concatenate([np.arange(99.0), np.arange(990, 1001) / 10])


@dataclass(frozen=True)
class Cdf:
    percentiles: Array
    latencies_us: Array
    # How many requests it rests on; None if only the whole run's percentiles are known.
    requests: int | None

    @property
    def p99_us(self) -> float | None:
        return next(iter(self.latencies_us[self.percentiles == 99].tolist()), None)

    def rows(self) -> pd.DataFrame:
        columns = {"percentile": self.percentiles, "latency_us": self.latencies_us}
        return pd.DataFrame(columns | {"requests": self.requests or np.nan})


def latency_cdf(run: Run, latencies_ns: Array | None = None) -> Cdf | None:
    """None if there is no request, or only one percentile, which is no distribution."""
    if latencies_ns is not None:
        if not len(latencies_ns):
            return None
        return Cdf(_RANKS, np.percentile(latencies_ns, _RANKS) / 1e3, len(latencies_ns))
    known = [rank for rank in LATENCY_PERCENTILES if not is_missing(run.get(f"p{rank}_us"))]
    if len(known) < 2:
        return None
    return Cdf(np.array(known, float), np.array([run[f"p{rank}_us"] for rank in known]), None)

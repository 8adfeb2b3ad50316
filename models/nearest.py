"""Rank runs by how like a given run's setting theirs is."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from jouletrace.models.labels import plain
from jouletrace.models.runs import is_missing

# What a mismatch costs. A doubling of a number costs its weight.
_TEXT_WEIGHTS = {"workload": 1000, "system": 4, "itr_mode": 3, "dvfs_mode": 3, "campaign": 0.01}
_NUMBER_WEIGHTS = {"load": 3, "itr_us": 1, "dvfs_ghz": 3, "power_cap_w": 0.3}
_WORDS = {"itr_us": "ITR", "dvfs_ghz": "DVFS", "power_cap_w": "power cap"}
_WORDS |= {"itr_mode": "ITR", "dvfs_mode": "DVFS"}


def nearest(candidates: pd.DataFrame, run: Mapping[str, Any], most: int) -> pd.DataFrame:
    distance = np.zeros(len(candidates))
    for name, weight in _TEXT_WEIGHTS.items():
        distance += weight * (candidates[name] != run[name]).to_numpy()
    for name, weight in _NUMBER_WEIGHTS.items():
        if not is_missing(run[name]):
            offset = 1 if name == "itr_us" else 1e-9  # A delay can be zero.
            ratio = (candidates[name].abs() + offset) / (abs(run[name]) + offset)
            distance += weight * np.abs(np.log2(ratio)).fillna(1).to_numpy()
    return candidates.iloc[np.lexsort((candidates.run_id.to_numpy(), distance))[:most]]


def differences(other: Mapping[str, Any], run: Mapping[str, Any]) -> list[str]:
    """In which fields `other` is not the run that was asked for."""

    def shown(value: Any) -> str:
        return "" if is_missing(value) else plain(value)

    names = ("campaign", "workload", "system", "load", *_WORDS)
    differing = (_WORDS.get(name, name) for name in names if shown(other[name]) != shown(run[name]))
    return list(dict.fromkeys(differing))

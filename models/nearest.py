"""Rank runs by how like a given run's setting theirs is."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from jouletrace.models.knobs import KNOB_NAMES, MODE_OF, knob, knobs_among, own_knobs
from jouletrace.models.labels import plain
from jouletrace.models.runs import is_missing

# What a mismatch costs. A doubling of a number costs its weight.
_TEXT_WEIGHTS = {"workload": 1000, "system": 4, "campaign": 0.01}
_TEXT_WEIGHTS |= dict.fromkeys(MODE_OF.values(), 3)
_NUMBER_WEIGHTS = dict.fromkeys(KNOB_NAMES, 0.3) | {"load": 3, "itr_us": 1, "dvfs_ghz": 3}


def nearest(candidates: pd.DataFrame, run: Mapping[str, Any], most: int) -> pd.DataFrame:
    distance = np.zeros(len(candidates))
    for name, weight in _TEXT_WEIGHTS.items():
        distance += weight * (candidates[name] != run[name]).to_numpy()
    for name, weight in _NUMBER_WEIGHTS.items():
        if not is_missing(run[name]):
            offset = 1 if name == "itr_us" else 1e-9  # A delay can be zero.
            ratio = (candidates[name].abs() + offset) / (abs(run[name]) + offset)
            distance += weight * np.abs(np.log2(ratio)).fillna(1).to_numpy()
    for name in own_knobs(set(run.keys()) & set(candidates)):
        distance += (candidates[name] != run[name]).to_numpy() & (not is_missing(run[name]))
    return candidates.iloc[np.lexsort((candidates.run_id.to_numpy(), distance))[:most]]


def differences(other: Mapping[str, Any], run: Mapping[str, Any]) -> list[str]:
    """List the ways in which `other` is not the run that was asked for."""

    def shown(value: Any) -> str:
        return "" if is_missing(value) else plain(value)

    words = {name: name for name in ("campaign", "workload", "system", "load")}
    for entry in map(knob, knobs_among({*other.keys(), *run.keys()})):
        words |= dict.fromkeys(entry.columns, entry.abbreviation or entry.label.lower())
    differing = (words[name] for name in words if shown(other.get(name)) != shown(run.get(name)))
    return list(dict.fromkeys(differing))

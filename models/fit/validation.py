"""Five-fold cross-validation over settings. Everything is fitted again in every fold."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from jouletrace.models.arrays import Floats
from jouletrace.models.fit.fitting import MODELS, fit_models
from jouletrace.models.fit.observations import Observations

FOLDS = 5
FOLD_SEED = 0


@dataclass(frozen=True)
class Score:
    """Percentages over the held-out settings at which the model is defined."""

    time_error_pct: float
    energy_error_pct: float
    time_covered_pct: float
    energy_covered_pct: float


def fold_numbers(settings: int, seed: int = FOLD_SEED) -> NDArray[np.intp]:
    folds = np.empty(settings, dtype=np.intp)
    folds[np.random.default_rng(seed).permutation(settings)] = np.arange(settings) % FOLDS
    return folds


def _percent(values: Floats) -> float:
    known = values[np.isfinite(values)]
    return float(100 * known.mean()) if len(known) else np.nan


def cross_validate(
    data: Observations, models: Sequence[str] = MODELS, seed: int = FOLD_SEED
) -> dict[str, Score]:
    folds = fold_numbers(len(data), seed)
    # Per model: errors of time and energy, then whether their intervals held.
    results = {model: np.full((4, len(data)), np.nan) for model in models}
    for held_out in (folds == fold for fold in range(FOLDS)):
        unseen = data.subset(held_out)
        for model, fit in fit_models(data.subset(~held_out), models).items():
            bands = fit.predict(unseen.itr_us, unseen.dvfs_ghz)
            for row, measured in enumerate((unseen.time_us, unseen.energy_j)):
                band = bands[row]
                inside = (band.low <= measured) & (measured <= band.high)
                results[model][row, held_out] = np.abs(band.value / measured - 1)
                results[model][row + 2, held_out] = np.where(np.isnan(band.value), np.nan, inside)
    return {model: Score(*map(_percent, rows)) for model, rows in results.items()}

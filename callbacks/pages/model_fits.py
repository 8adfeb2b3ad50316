"""Fits that the workers share, so that moving a slider or a filter fits nothing again."""

import math
from collections.abc import Callable
from typing import TypeVar

import pandas as pd

from jouletrace.callbacks.cache import cached
from jouletrace.loaders.store.catalog import Catalog
from jouletrace.models.fit.adequacy import shortfall
from jouletrace.models.fit.estimates import Estimate
from jouletrace.models.fit.fitting import DEFAULT_MODEL, FORMS, Fit, estimate_model, fit_model
from jouletrace.models.fit.observations import Observations, observe
from jouletrace.models.fit.validation import Score, cross_validate
from jouletrace.models.fit.whatif import predict_grid
from jouletrace.models.pareto.points import Pareto
from jouletrace.models.sweeps import Sweep, find_sweeps

Value = TypeVar("Value")


def _once(
    catalog: Catalog, sweep: Sweep, what: object, compute: Callable[[Observations], Value]
) -> Value | None:
    """None for a sweep that is too small to fit."""

    def if_large_enough() -> Value | None:
        data = observe(sweep)
        return None if shortfall(data) else compute(data)

    return cached(catalog, ("fit", what, sweep.runs.run_id.tolist()), if_large_enough)


def fit_of(catalog: Catalog, sweep: Sweep, model: str) -> Fit | None:
    return _once(catalog, sweep, model, lambda data: fit_model(data, model))


def estimates_of(catalog: Catalog, sweep: Sweep, model: str) -> list[Estimate]:
    what = "estimates", FORMS[model].__name__
    return _once(catalog, sweep, what, lambda data: estimate_model(data, model)) or []


def scores_of(catalog: Catalog, sweep: Sweep) -> dict[str, Score]:
    return _once(catalog, sweep, "scores", cross_validate) or {}


def predicted_fronts(catalog: Catalog, pareto: Pareto) -> list[tuple[Sweep, pd.DataFrame]]:
    """For the Pareto page: the front of each of its sweeps that is large enough to fit."""
    fronts = []
    for sweep in find_sweeps([pareto.workload], pareto.filters):
        if (sweep.performance, "energy_j") == pareto.goal.axes and (
            fit := fit_of(catalog, sweep, DEFAULT_MODEL)
        ):
            limits_us = [bound.limit for bound in pareto.goal.bounds if bound.metric == "p99_us"]
            grid = predict_grid(fit, min(limits_us, default=math.inf))
            fronts.append((sweep, grid[grid.on_front].sort_values(sweep.performance)))
    return fronts

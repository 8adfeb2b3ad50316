"""From the model page's URL to a sweep's fit, and what the user asks of it."""

import math
from typing import cast

from jouletrace.callbacks.pages.model_fits import fit_of
from jouletrace.callbacks.query import Query, read_sla_us
from jouletrace.callbacks.sweep_selection import ChosenSweep
from jouletrace.layouts.model.page import SLIDERS
from jouletrace.loaders.store.catalog import Catalog
from jouletrace.models import parsing
from jouletrace.models.fit.curves import Knob
from jouletrace.models.fit.fitting import DEFAULT_MODEL, MODELS, Fit
from jouletrace.models.fit.scenario import Scenario
from jouletrace.models.fit.whatif import choose, predict_grid
from jouletrace.models.runs import MOST_GHZ

_SETTING_RANGES: dict[Knob, tuple[float, float]] = {"itr_us": (0, 1e6), "dvfs_ghz": (0.1, MOST_GHZ)}


def read_model(query: Query) -> str:
    return query.choose("model", MODELS, DEFAULT_MODEL)


def _read_exponents(query: Query, fit: Fit) -> Fit | None:
    """A slider rests on the fitted value, to the nearest of its steps."""
    moved = {}
    for slider in SLIDERS:
        resting = round(fit.values[slider.name], 2)
        if (value := query.one(slider.name, parsing.between(*slider.span[:2]), resting)) != resting:
            moved[slider.name] = value
    return fit.with_values(moved) if moved else None


def read_scenario(catalog: Catalog, query: Query, chosen: ChosenSweep) -> Scenario | None:
    """None if the sweep is too small to fit."""
    if not (fit := fit_of(catalog, chosen.sweep, read_model(query))):
        return None
    data = fit.data
    sla_us = read_sla_us(chosen.selection, query) if data.loop == "open" else math.inf
    grid = predict_grid(fit, sla_us)
    choice = choose(grid, sla_us)
    at: dict[Knob, float] = {"itr_us": 0.0}
    for knob, limits in _SETTING_RANGES.items():
        if knob != "itr_us" or not data.is_polling:
            at[knob] = query.one(f"at_{knob}", parsing.between(*limits), float(choice.best[knob]))
    against = "dvfs_ghz"
    if data.varies_delay:
        against = query.choose("against", {"dvfs_ghz": "DVFS", "itr_us": "ITR"}, against)
    changed = _read_exponents(query, fit)
    return Scenario(chosen.sweep, fit, sla_us, grid, choice, at, cast(Knob, against), changed)

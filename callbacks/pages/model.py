"""The model page: how do time and energy scale, and what would an untried setting do?"""

import pandas as pd

from jouletrace.api.workloads import colours
from jouletrace.callbacks.page import Page, View
from jouletrace.callbacks.pages.model_fits import estimates_of, scores_of
from jouletrace.callbacks.pages.model_query import read_model, read_scenario
from jouletrace.callbacks.query import Query, built, read_and_view
from jouletrace.callbacks.sweep_selection import ChosenSweep, select_sweep
from jouletrace.layouts.model import page as layout
from jouletrace.layouts.model import tables
from jouletrace.layouts.model.agreement import agreement_figure, residuals_figure
from jouletrace.layouts.model.curves import curves_figure
from jouletrace.layouts.model.equations import equations_card
from jouletrace.layouts.model.exponents import exponents_figure
from jouletrace.layouts.model.front import front_figure
from jouletrace.layouts.model.split import split_figure, split_note
from jouletrace.loaders.store.catalog import Catalog
from jouletrace.models.errors import UserError
from jouletrace.models.fit.adequacy import shortfall
from jouletrace.models.fit.comparison import Exponents
from jouletrace.models.fit.observations import observe
from jouletrace.models.fit.rows import parameter_rows, with_keys
from jouletrace.models.fit.whatif import predict_grid

# Each costs a bootstrap, and more would not fit side by side.
_MOST_COMPARED = 30


def _view(catalog: Catalog, query: Query) -> View:
    chosen = select_sweep(catalog, query)
    if not (scenario := read_scenario(catalog, query, chosen)):
        problem = layout.too_small(chosen.sweep, shortfall(observe(chosen.sweep)), query.parameters)
        return View({"headline": problem}, is_simulated=chosen.sweep.is_simulated)
    query.choose("rows", layout.CSV_ROWS, "parameters")
    colour, changed = colours(catalog)[chosen.sweep.keys["system"]], scenario.changed
    changed_grid = predict_grid(changed, scenario.sla_us) if changed else None
    figures = {
        "curves": curves_figure(scenario),
        "front": front_figure(scenario, changed_grid, colour),
    }
    parts = {
        "headline": layout.answer(scenario),
        "sliders": layout.sliders_note(scenario, query.parameters),
        "whatif": tables.whatif_card(scenario, query.parameters),
        "equations": equations_card(scenario.fit),
    }
    return View(parts, figures, chosen.sweep.is_simulated)


def _compared(catalog: Catalog, chosen: ChosenSweep, model: str) -> list[Exponents]:
    """The chosen sweep's load and system come first, should there be too many."""
    own = chosen.sweep.keys
    distances = [sum(own[key] != peer.keys[key] for key in own) for peer in chosen.peers]
    nearest = sorted(range(len(distances)), key=distances.__getitem__)[:_MOST_COMPARED]
    sweeps = [chosen.peers[at] for at in sorted(nearest)]
    fitted = [(sweep, estimates_of(catalog, sweep, model)) for sweep in sweeps]
    return [Exponents.of(sweep, estimates) for sweep, estimates in fitted if estimates]


def _details(catalog: Catalog, query: Query) -> View:
    """What is slow to compute, and the figures further down, which would delay the first paint."""
    chosen = select_sweep(catalog, query)
    if not (scenario := read_scenario(catalog, query, chosen)):
        return View()
    sweep, model, hues = chosen.sweep, scenario.fit.model, colours(catalog)
    estimates = estimates_of(catalog, sweep, model)
    parts = {
        "meaning": layout.meaning(Exponents.of(sweep, estimates), model),
        "parameters": tables.parameters_card(estimates),
        "scores": tables.scores_card(sweep, scores_of(catalog, sweep), model, query.parameters),
        "split" if scenario.parts else "no_split": split_note(scenario),
    }
    figures = {
        "agreement": agreement_figure(scenario, hues[sweep.keys["system"]]),
        "residuals": residuals_figure(scenario),
        **({"split": split_figure(scenario, scenario.parts)} if scenario.parts else {}),
    }
    return View(parts, figures, sweep.is_simulated)


def _comparison(catalog: Catalog, query: Query) -> View:
    """It bootstraps every sweep of the workload."""
    chosen = select_sweep(catalog, query)
    if not (scenario := read_scenario(catalog, query, chosen)):
        return View()
    model = scenario.fit.model
    compared = _compared(catalog, chosen, model)
    parts = {"comparison": layout.comparison(compared, len(chosen.peers), _MOST_COMPARED, model)}
    figures = {"exponents": exponents_figure(compared, chosen.sweep, model, colours(catalog))}
    return View(parts, figures, any(e.sweep.is_simulated for e in compared))


def _table(catalog: Catalog, query: Query) -> list[pd.DataFrame]:
    chosen = select_sweep(catalog, query)
    sweep, model = chosen.sweep, read_model(query)
    if not (scenario := read_scenario(catalog, query, chosen)):
        raise UserError(f"{sweep.title}: {shortfall(observe(sweep))}")
    wanted = query.choose("rows", layout.CSV_ROWS, "parameters")
    if wanted == "exponents":
        frames = [
            with_keys(each.sweep, model, parameter_rows([each.alpha, each.beta]))
            for each in _compared(catalog, chosen, model)
        ]
        return [pd.concat(frames, ignore_index=True)]
    if wanted == "parameters":
        rows = parameter_rows(estimates_of(catalog, sweep, model), scores_of(catalog, sweep)[model])
    else:
        rows = scenario.rows(wanted)
    return [with_keys(sweep, model, rows)]


PAGE = Page(
    "model",
    "model",
    "Model",
    "How do time and energy scale, and what would an untried setting do?",
    layout.CONTROLS,
    layout.body,
    *read_and_view(_view),
    built(_table),
    details=built(_details),
    slow_details=built(_comparison),
)

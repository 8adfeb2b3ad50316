"""The tuner page: how few trials would have found the best setting?"""

import math
from dataclasses import replace
from typing import cast

import numpy as np
import pandas as pd

from jouletrace.callbacks.page import Page, View
from jouletrace.callbacks.query import Query, built, read_and_view
from jouletrace.callbacks.sweep_selection import select_sweep
from jouletrace.layouts.tune import page as layout
from jouletrace.layouts.tune.progress import progress_figure
from jouletrace.layouts.tune.trial_map import trial_map
from jouletrace.loaders.store.catalog import Catalog
from jouletrace.models import parsing
from jouletrace.models.errors import UserError
from jouletrace.models.tuner.goal import DEFAULT_OBJECTIVE, Objective
from jouletrace.models.tuner.landscape import Landscape, goal_for
from jouletrace.models.tuner.prior import PriorName
from jouletrace.models.tuner.replay import DEFAULT_TRIALS, MOST_SEED, MOST_TRIALS, Plan, replay

# The work of a trial grows with the trials before it, so the comparison of seeds stops early.
_SEEDS, _MOST_TRIALS_PER_SEED = 10, 20


def _read(catalog: Catalog, query: Query) -> tuple[Landscape, Plan]:
    sweep = select_sweep(catalog, query).sweep
    if sweep.setting_count < 2:
        raise UserError(
            f"{sweep.title} has fewer than two settings, so there is nothing to search. "
            "Clear a filter, or choose another system."
        )
    latency = "p99" if sweep.loop == "open" else "Time"
    objectives = {"energy": "Energy", "edp": "Energy × time", "latency": latency}
    if sweep.runs.time_s.isna().all():
        del objectives["edp"]
    objective = query.choose("objective", objectives, DEFAULT_OBJECTIVE[sweep.loop])
    goal = goal_for(sweep, cast(Objective, objective))
    if sweep.runs.p99_us.notna().any():
        sla_us = query.one("sla_us", parsing.sla_us, goal.sla_us if goal.has_sla else "off")
        goal = goal if sla_us == "off" else replace(goal, sla_us=float(sla_us))
    plan = Plan(
        query.one("trials", parsing.whole(1, MOST_TRIALS), DEFAULT_TRIALS),
        query.one("seed", parsing.whole(0, MOST_SEED), 0),
        query.switch("noisy"),
        cast(PriorName, query.choose("prior", {"model": "α/β", "quadratic": "Quadratic"}, "model")),
    )
    goal = replace(goal, penalty=goal.has_sla and query.switch("penalty"))
    return Landscape.of(sweep, goal), plan


def _rows_wanted(query: Query) -> str:
    return query.choose("rows", {"trials": "Trials", "settings": "The map"}, "trials")


def _view(catalog: Catalog, query: Query) -> View:
    landscape, plan = _read(catalog, query)
    cells = math.prod(map(len, landscape.space.levels))
    catalog.settings.limit("max_grid_cells").check(
        cells, f"The map of this sweep would have {cells:,} cells"
    )
    result = replay(landscape, plan)
    _rows_wanted(query)
    figures = {"trials": trial_map(result)}
    if result.landscape.true_best is not None:
        figures["progress"] = progress_figure(result)
    parts = {"headline": layout.answer(result), "steps": layout.steps_card(result)}
    return View(parts, figures, result.landscape.sweep.is_simulated)


def _details(catalog: Catalog, query: Query) -> View:
    landscape, plan = _read(catalog, query)
    if landscape.true_best is None:
        return View()
    trials = min(plan.trials, _MOST_TRIALS_PER_SEED)
    replays = [replay(landscape, replace(plan, trials=trials, seed=s)) for s in range(_SEEDS)]
    scores_pct = np.array([each.scores_pct() for each in replays])
    return View({"seeds": layout.seeds_card(landscape, scores_pct, query.parameters)})


def _table(catalog: Catalog, query: Query) -> list[pd.DataFrame]:
    landscape, plan = _read(catalog, query)
    return [replay(landscape, plan).rows() if _rows_wanted(query) == "trials" else landscape.rows()]


PAGE = Page(
    "tune",
    "tune",
    "Tune",
    "How few trials would have found the best setting?",
    layout.CONTROLS,
    layout.body,
    *read_and_view(_view),
    built(_table),
    details=built(_details),
)

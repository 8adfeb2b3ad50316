"""The tuner page: how few trials would have found the best setting?"""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from jouletrace.api.questions import RunsQuestion, TuneQuestion
from jouletrace.api.tune import Replays, draw, replays
from jouletrace.callbacks import selection
from jouletrace.callbacks.forms import Form, Link, Reading, ignored
from jouletrace.callbacks.page import Page, View
from jouletrace.layouts.tune import page as layout
from jouletrace.layouts.tune.progress import knobs_figure, progress_figure
from jouletrace.loaders.store.catalog import Catalog
from jouletrace.models.errors import UserError
from jouletrace.models.filters import NOT_SET, Filters
from jouletrace.models.frames import level_values, matching
from jouletrace.models.knobs import KNOB_NAMES, own_knobs
from jouletrace.models.labels import own_knob_labels, plain
from jouletrace.models.runs import is_missing
from jouletrace.models.tuner.landscape import sweep_sizes
from jouletrace.models.tuner.options import (
    DEFAULT_TRIALS,
    default_cost,
    objective_costs,
    tuning_sla_us,
)
from jouletrace.models.tuner.replay import replay, setting_rows
from jouletrace.models.workloads import Workload

# The work of a trial grows with the trials before it, so the comparison of seeds stops early.
_SEEDS, _MOST_TRIALS_PER_SEED = 10, 20
_OPTIONS = TuneQuestion.options()


def _read(catalog: Catalog, link: Link) -> Iterator[Reading[Any]]:
    readings, workload = selection.read_workload(catalog, link)
    yield from readings
    variant = link.one("variant", lambda text: _variant_filters(workload, text), ())
    yield variant
    where = selection.read_where(
        workload.runs, link.replace(where=[*link["where"], *variant.value])
    )
    yield where
    yield from _read_sweep(workload, link, RunsQuestion.of({"where": where.value}).filters)
    yield from _read_goal(catalog, workload, link)
    yield link.one("trials", lambda text: _trials(catalog, text), DEFAULT_TRIALS)
    yield link.one("seed", _OPTIONS["seed"].value, 0)
    yield link.choose("prior", {"model": "The model", "quadratic": "A parabola"}, "model")
    yield from map(link.switch, ("penalty", "noisy"))
    yield link.choose("rows", {"trials": "Trials", "settings": "Settings"}, "trials")


def _trials(catalog: Catalog, text: str) -> int:
    limit = catalog.settings.limit("max_tuner_trials")
    trials: int = _OPTIONS["trials"].value(text)
    if trials > limit.most:
        raise ValueError(limit.refusal("too many"))
    return trials


def _variant_filters(workload: Workload, variant: str) -> list[str]:
    """Turn a released link's `variant`, such as fixed,threads:4, into values of `where`."""
    columns = ["itr_mode", *own_knobs(workload.runs.columns)]
    for run in workload.runs[columns].drop_duplicates().to_dict("records"):
        if variant == ",".join([str(run["itr_mode"]), *own_knob_labels(run, ":")]):
            return [f"{n}={NOT_SET if is_missing(run[n]) else plain(run[n])}" for n in columns]
    raise ValueError("no run here has those knobs")


def _read_sweep(workload: Workload, link: Link, where: Filters) -> Iterator[Reading[Any]]:
    """Read one load and one system, by default those with most settings, and filters on knobs."""
    sizes = sweep_sizes(workload, where)
    if not len(sizes):
        advice = "Clear a filter" if where else "Choose another workload, or import a sweep"
        raise UserError(
            f"No system of {workload.title} has two or more settings at one load, "
            f"so there is nothing to search. {advice}."
        )
    sweeps = sizes.sort_values(ascending=False, kind="stable").reset_index()
    sweeps = sweeps.sort_values("system", key=lambda s: ~s.isin(link["system"]), kind="stable")
    chosen = {}
    for name in ("load", "system"):
        values, levels = level_values(sweeps, name)
        labels = selection.filter_options(workload, name)
        reading = _link_with_none(link, name).choose(
            name, {level: labels.get(level, plain(level)) for level in levels}, values.iloc[0], True
        )
        yield reading if levels != [NOT_SET] else Reading(name, None, None)
        sweeps, chosen[name] = sweeps[values == reading.value], [reading.value]
    runs = matching(workload.runs, Filters(**chosen))
    for name in KNOB_NAMES:
        levels = level_values(runs, name)[1]
        several = _link_with_none(link, name).choose_many(name, levels)
        yield several.hidden() if levels == [NOT_SET] else several


def _link_with_none(link: Link, name: str) -> Link:
    """Released links write "none" for a load or a power cap that runs lack."""
    if name == "system":
        return link
    return Link({name: [NOT_SET if text == "none" else text for text in link[name]]})


def _read_goal(catalog: Catalog, workload: Workload, link: Link) -> Iterator[Reading[Any]]:
    """Read the goal as other pages do, but show the tuner's own defaults."""
    cost, sla, sla_us = selection.read_goal(catalog, workload, link)
    measured = [name for name, own in objective_costs(workload).items() if own in workload.metrics]
    objective = link.choose("objective", measured, None)
    if objective.value and cost.value:
        notice = ignored("objective", objective.value, "the link names a cost too")
        objective = Reading("objective", None, None, notices=[notice])
    if sla_us.shown is not None:
        sla_us = sla_us.showing(tuning_sla_us(workload, cost.value, sla.value, sla_us.value))
    if not cost.value:
        cost = cost.showing(default_cost(workload, objective.value) or workload.default_cost[0])
    cost = cost.unpinned() if objective.value else cost
    yield from (objective, cost, sla, sla_us)


def _replays(catalog: Catalog, form: Form) -> Replays:
    return replays(catalog, TuneQuestion.of(form.values))


def _view(catalog: Catalog, form: Form) -> View:
    answered = _replays(catalog, form)
    [result] = answered.found
    landscape = result.landscape
    figures = {"trials": draw(catalog, result)}
    if landscape.best is not None:
        figures["progress"] = progress_figure(result)
    if len(landscape.knobs) > 2:
        figures["knobs"] = knobs_figure(result)
    headline = layout.answer(result, answered.remarks(landscape))
    parts = {"headline": headline, "steps": layout.steps_card(result)}
    return View(parts, figures, landscape.workload.is_simulated)


def _details(catalog: Catalog, form: Form) -> View:
    answered = _replays(catalog, form)
    [landscape], options = answered.landscapes, answered.question.search
    if landscape.best is None:
        return View()
    options = replace(options, trials=min(options.trials, _MOST_TRIALS_PER_SEED))
    others = [replay(landscape, replace(options, seed=seed)) for seed in range(_SEEDS)]
    scores_pct = np.array([each.scores_pct() for each in others])
    return View({"seeds": layout.seeds_card(landscape, scores_pct, form.parameters)})


def _table(catalog: Catalog, form: Form) -> list[pd.DataFrame]:
    answered = _replays(catalog, form)
    return [answered.rows() if form["rows"] == "trials" else setting_rows(answered.landscapes[0])]


PAGE = Page(
    "tune",
    "tune",
    "Tune",
    "How few trials would have found the best setting?",
    layout.CONTROLS,
    layout.body,
    _read,
    _view,
    _table,
    details=_details,
    other_parameters=("objective", "variant"),
)

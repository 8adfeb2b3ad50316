"""How do time and energy scale, and what would an untried setting do?"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from jouletrace.api.questions import FitQuestion
from jouletrace.api.results import SIMULATED, Result, dashboard_link, stacked
from jouletrace.api.workloads import checked, shown_first, workloads
from jouletrace.layouts.model.figures import curves_figure
from jouletrace.layouts.paper_table import for_paper, sla_caption, telling_columns
from jouletrace.loaders.formats.tables.settings_list import read_settings
from jouletrace.loaders.progress import Say
from jouletrace.loaders.settings import Settings
from jouletrace.loaders.store.catalog import Catalog
from jouletrace.models.errors import UserError
from jouletrace.models.fit import DEFAULT_MODEL
from jouletrace.models.fit.best import Best
from jouletrace.models.fit.estimates import Estimate, Exponents, estimate_parameters, parameter_rows
from jouletrace.models.fit.estimation import Solution, solve
from jouletrace.models.fit.fitting import (
    FORMS,
    Fit,
    Score,
    cautions,
    cross_validate,
    fit_models,
    fit_of,
    possible_models,
)
from jouletrace.models.fit.loads.fitting import LoadFit, fit_loads
from jouletrace.models.fit.observations import Observations, observe, shortfall
from jouletrace.models.fit.predictions import predict
from jouletrace.models.fit.scenario import Scenario
from jouletrace.models.fit.sweeps import (
    HELD,
    SWEPT,
    Sweep,
    at_highest_limits,
    find_sweeps,
    link_parameters,
    why_no_sweep,
)
from jouletrace.models.labels import count, plain
from jouletrace.models.pareto.points import Pareto, on_front

Value = TypeVar("Value")
# Gives what was computed under a key before, perhaps by another worker, or else computes it.
Remember = Callable[[object, Callable[[], Any]], Any]

NO_INTERRUPT_MODEL = "The interrupt model needs a latency, so it was not fitted."
# Each costs a bootstrap, and more would not fit side by side.
MOST_COMPARED = 30


@dataclass(frozen=True)
class SharedFits:
    """Slow results, kept under the numbers that were fitted.

    Moving a slider or a bound then fits nothing again, and nor does importing other runs.
    """

    remember: Remember = lambda key, compute: compute()

    def _once(self, data: Observations, what: object, compute: Callable[[], Value]) -> Value:
        numbers = [v.tobytes() if isinstance(v, np.ndarray) else v for v in vars(data).values()]
        found: Value = self.remember(("fit", what, numbers), compute)
        return found

    def _solution(self, data: Observations, model: str) -> Solution:
        form = FORMS[model]
        return self._once(data, ("solution", form.__name__), lambda: solve(form(data), data))

    def fit(self, sweep: Sweep, model: str) -> Fit | None:
        """Fit one model. None if the sweep is too small, or lacks what the model needs."""
        if not _can_fit(data := observe(sweep), model):
            return None
        return self._once(data, model, lambda: fit_of(data, model, self._solution(data, model)))

    def estimates(self, sweep: Sweep, model: str) -> list[Estimate]:
        if not _can_fit(data := observe(sweep), model):
            return []
        return self._once(
            data,
            ("estimates", FORMS[model].__name__),
            lambda: estimate_parameters(FORMS[model](data), data, self._solution(data, model)),
        )

    def scores(self, sweep: Sweep) -> dict[str, Score]:
        """Cross-validate every model on a sweep that is large enough to fit."""
        data = observe(sweep)
        return self._once(data, "scores", lambda: cross_validate(data))

    def across_loads(
        self, measured: pd.DataFrame, latencies: Sequence[str], power: str | None
    ) -> LoadFit | None:
        """Do as `fit_loads` does."""
        key = "loads", latencies, power, list(measured), measured.to_numpy(dtype=float).tobytes()
        found: LoadFit | None = self.remember(key, lambda: fit_loads(measured, latencies, power))
        return found

    def compared(self, sweep: Sweep, peers: Sequence[Sweep], model: str) -> list[Exponents]:
        """Estimate α and β for a sweep's peers. Of too many, those most like it are taken."""
        nearest = sorted(peers, key=lambda p: sum(p.keys[n] != v for n, v in sweep.keys.items()))
        fitted = [(p, self.estimates(p, model)) for p in peers if p in nearest[:MOST_COMPARED]]
        return [Exponents.of(peer, estimates) for peer, estimates in fitted if estimates]


def _can_fit(data: Observations, model: str) -> bool:
    return not shortfall(data) and model in possible_models(data)


def why_not_fitted(sweep: Sweep) -> str:
    if not (why := shortfall(observe(sweep))):
        return NO_INTERRUPT_MODEL
    whole = sweep.unfiltered()
    if whole.setting_count == sweep.setting_count or shortfall(observe(whole)):
        return why
    return (
        f"The filters leave {sweep.setting_count:,} of this sweep's "
        f"{count(whole.setting_count, 'setting')}, which is too few to fit."
    )


def labelled(sweep: Sweep, fit: Fit, rows: pd.DataFrame) -> pd.DataFrame:
    """Add to each row which sweep, model and metrics it is about."""
    metrics = {"time_metric": fit.data.time_metric, "energy_metric": fit.data.energy_metric}
    return sweep.labelled(fit.model, rows.assign(**metrics))


def predicted_fronts(pareto: Pareto, shared: SharedFits) -> list[tuple[Sweep, pd.DataFrame]]:
    """Predict the front of each sweep in a Fronts view, where the model has both of its axes."""
    goal, fronts = pareto.goal, []
    sweeps = find_sweeps(pareto.workload, goal, pareto.filters, pareto.hidden_runs > 0)
    for sweep in at_highest_limits(sweeps, pareto.filters.active()):
        if goal.performance and (fit := shared.fit(sweep, DEFAULT_MODEL)):
            best = Best(sweep, fit)
            if set(goal.axes) <= set(best.grid):
                rows = best.grid[best.grid.within_sla & best.grid.served_load]
                rows = rows[on_front(rows[goal.performance], rows[goal.cost])]
                fronts.append((sweep, rows.sort_values(goal.performance)))
    return fronts


@dataclass(frozen=True)
class SweepFit:
    """One sweep's part of the answer. It has no rows if nothing could be fitted or predicted."""

    best: Best
    # Whole sentences.
    remarks: list[str]
    tables: list[pd.DataFrame]

    def report(self) -> Iterator[str]:
        """Give the lines that the command prints."""
        best, sweep = self.best, self.best.sweep
        mark = "(simulated) " if sweep.is_simulated else ""
        doubts = f" ({'; '.join(best.cautions())})" if best.cautions() else ""
        yield f"{mark}{sweep.keys['campaign']} / {''.join(best.answer())}{doubts}"
        yield from (f"  {words}" for words in (*best.others(), *self.remarks))


@dataclass(frozen=True)
class Fits:
    """The answer for every sweep that passes the filters."""

    question: FitQuestion
    found: list[SweepFit]
    # Why each of the other workloads has no sweep.
    gaps: list[str]

    def report(self) -> list[str]:
        return [*(line for each in self.found for line in each.report()), *self.gaps]

    def rows(self, failure: str = "") -> pd.DataFrame:
        if not (tables := [table for each in self.found for table in each.tables]):
            raise UserError(f"No sweep that matches could be fitted and used{failure}")
        rows, sweeps = stacked(tables), [each.best.sweep for each in self.found]
        caption = sla_caption((sweep.workload.title, sweep.goal) for sweep in sweeps)
        return for_paper(rows, telling_columns(rows), caption)

    @staticmethod
    def brief(rows: pd.DataFrame) -> list[str]:
        """List the columns of a short table."""
        hidden = ("itr_mode", "identified", "time_metric", "energy_metric")
        return [name for name in rows if name not in hidden]


def settings_to_predict(question: FitQuestion, limits: Settings, warn: Say) -> pd.DataFrame | None:
    """Check that the question asks for one kind of rows, and read any file that it names."""
    asked = [f"--{name}" for name in ("predict", "validate", "best") if getattr(question, name)]
    if len(asked) > 1:
        raise UserError(f"{' and '.join(asked)} ask for different rows. Give one of them.")
    if not question.predict:
        return None
    return read_settings(Path(question.predict), warn, limits, question.across_loads)


def chosen_sweeps(catalog: Catalog, question: FitQuestion) -> tuple[list[Sweep], list[str]]:
    """List the sweeps that pass a checked question's filters, and why other workloads have none."""
    sweeps, gaps, filters = [], {}, question.filters
    for workload in workloads(catalog, question):
        try:
            goal = question.goal(workload)
        except UserError as error:
            gaps[workload.title] = str(error)
            continue
        if not (own := find_sweeps(workload, goal, filters, question.hide_suspect)):
            gaps[workload.title] = why_no_sweep(workload, goal, filters)
        sweeps += own
    if not sweeps:
        reasons = dict.fromkeys(gaps.values()) or ["No usable run passes the filters."]
        raise UserError(" ".join(["No sweep matches.", *reasons]))
    return sweeps, [f"{title} has no sweep. {why}" for title, why in gaps.items()]


def fits(
    catalog: Catalog,
    question: FitQuestion,
    settings: pd.DataFrame | None,
    advance: Callable[[int, int], None] = lambda done, total: None,
) -> Fits:
    question, found = checked(catalog, question), []
    every, gaps = chosen_sweeps(catalog, question)
    sweeps = at_highest_limits(every, question.filters.active())
    for done, sweep in enumerate(sweeps):
        advance(done, len(sweeps))
        found.append(_fit_sweep(sweep, question, settings))
    return Fits(question, found, gaps)


def _fit_sweep(sweep: Sweep, question: FitQuestion, settings: pd.DataFrame | None) -> SweepFit:
    data = observe(sweep)
    fitted = {} if shortfall(data) else fit_models(data, question.models)
    if not fitted:
        return SweepFit(Best(sweep, None), [why_not_fitted(sweep)], [])
    main = fitted.get(DEFAULT_MODEL) or next(iter(fitted.values()))
    remarks = cautions(data)
    if len(fitted) < len(question.models):
        remarks.append(NO_INTERRUPT_MODEL)
    if question.best:
        tables = {model: Best(sweep, fit).rows() for model, fit in fitted.items()}
    elif settings is None:
        tables = _parameters(data, fitted, question.validate)
    elif not data.is_polling and settings.itr_us.isna().any():
        tables = {}
        remarks.append("Not predicted: this sweep does not poll, so every setting needs an itr_us.")
    else:
        tables = {m: predict(fit, settings.itr_us, settings.dvfs_ghz) for m, fit in fitted.items()}
        if outside := tables[main.model].outside_measured.sum():
            remarks.append(f"{count(outside, 'setting')} outside the measured range.")
        if any(rows[data.energy_metric].isna().any() for rows in tables.values()):
            remarks.append("The interrupt model has no energy at ITR 0.")
    named = [labelled(sweep, fitted[model], rows) for model, rows in tables.items()]
    return SweepFit(Best(sweep, main), remarks, named)


def _parameters(
    data: Observations, fitted: dict[str, Fit], validate: bool
) -> dict[str, pd.DataFrame]:
    one_per_form = {FORMS[model]: fit for model, fit in fitted.items()}
    estimates = {form: fit.estimates() for form, fit in one_per_form.items()}
    scores = cross_validate(data, list(fitted)) if validate else {}
    return {
        model: parameter_rows(estimates[FORMS[model]], asdict(scores[model]) if scores else {})
        for model in fitted
    }


def fit_result(catalog: Catalog, question: FitQuestion, warn: Say) -> Result:
    """The rows hold every sweep. The sentence, the figure and the link are of the largest."""
    answered = fits(catalog, question, settings_to_predict(question, catalog.settings, warn))
    rows = answered.rows("\n".join([".", *answered.report()]))
    fitted = [each for each in answered.found if each.tables]
    first, _ = shown_first(catalog, [each.best.sweep.workload for each in fitted])
    shown = max(
        (each for each in fitted if each.best.sweep.workload is fitted[first].best.sweep.workload),
        key=lambda each: each.best.sweep.setting_count,
    )
    best, sweep, fit = shown.best, shown.best.sweep, shown.best.fit
    assert fit
    remarks = [SIMULATED] if sweep.is_simulated else []
    remarks += [words.removesuffix(".") for words in (*best.summary(), *shown.remarks)]
    if len(fitted) > 1:
        remarks.append(f"the rows hold all {len(fitted)} sweeps that match")
    remarks += [
        f"{each.best.sweep.title}: {each.remarks[-1]}" for each in answered.found if not each.tables
    ]
    return Result(
        " ".join(["".join(best.answer()), *best.others()]),
        [*remarks, *answered.gaps],
        rows,
        dashboard_link(catalog.settings, "model", model_link(answered.question, sweep, fit.model)),
        lambda: curves_figure(Scenario(sweep, fit)),
        answered.brief(rows),
    )


def model_link(question: FitQuestion, sweep: Sweep, model: str) -> dict[str, list[str]]:
    pinned = question.pinned(sweep.workload, sweep.goal)
    chosen = ("load", "system", *SWEPT, *(entry.name for entry in HELD))
    pinned = replace(pinned, filters=pinned.filters.without(*chosen), model=(model,))
    levels = {
        name: [plain(level) for level in sorted(sweep.runs[name].dropna().unique())]
        for name in SWEPT
        if question.filters[name]
    }
    rows = {"rows": ["best"]} if question.best else {}
    parameters = replace(
        pinned, predict=None, validate=False, best=False, across_loads=False
    ).parameters()
    return parameters | link_parameters(sweep.keys) | levels | rows

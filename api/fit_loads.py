"""What would a setting do at a load that was never measured?"""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass

import numpy as np
import pandas as pd

from jouletrace.api.fit import Fits, chosen_sweeps, model_link, settings_to_predict
from jouletrace.api.questions import FitQuestion
from jouletrace.api.results import SIMULATED, Result, dashboard_link, stacked
from jouletrace.api.workloads import checked, shown_first
from jouletrace.layouts.model.loads import loads_figure
from jouletrace.loaders.progress import Say
from jouletrace.loaders.store.catalog import Catalog
from jouletrace.models.errors import UserError
from jouletrace.models.fit import DEFAULT_MODEL
from jouletrace.models.fit.best import Best
from jouletrace.models.fit.estimates import parameter_rows
from jouletrace.models.fit.loads.families import Family, families
from jouletrace.models.fit.loads.fitting import LoadFit, left_out_loads
from jouletrace.models.fit.loads.scenario import LoadScenario
from jouletrace.models.fit.sweeps import Sweep, at_highest_limits
from jouletrace.models.labels import count, plain


def labelled_family(family: Family, fit: LoadFit, rows: pd.DataFrame) -> pd.DataFrame:
    """Add to each row which family and metrics it is about. Rows keep their own load."""
    metrics = {
        "time_metric": next(iter(fit.latencies), None),
        "energy_metric": family.energy_metric,
    }
    named = family.whole.labelled(
        DEFAULT_MODEL, rows.drop(columns="load", errors="ignore").assign(**metrics)
    )
    return named.assign(load=rows.get("load", np.nan))


def _largest(family: Family) -> Sweep:
    return max(family.sweeps, key=lambda sweep: sweep.setting_count)


@dataclass(frozen=True)
class FamilyFit:
    """One family's part of the answer. It has no rows if nothing could be fitted or predicted."""

    family: Family
    # About the best measured setting of its largest sweep.
    scenario: LoadScenario | None
    # Whole sentences.
    remarks: list[str]
    rows: pd.DataFrame | None = None


@dataclass(frozen=True)
class LoadFits:
    question: FitQuestion
    found: list[FamilyFit]
    gaps: list[str]

    brief = staticmethod(Fits.brief)

    def report(self) -> list[str]:
        lines = []
        for each in self.found:
            whole = each.family.whole
            mark = "(simulated) " if whole.is_simulated else ""
            answer = "".join(each.scenario.answer()) if each.scenario else ""
            lines.append(f"{mark}{whole.keys['campaign']} / {whole.title}: {answer}".rstrip())
            lines += [f"  {words}" for words in each.remarks]
        return [*lines, *self.gaps]

    def rows(self, failure: str = "") -> pd.DataFrame:
        if not (tables := [each.rows for each in self.found if each.rows is not None]):
            raise UserError(f"No sweeps that match could be fitted across loads{failure}")
        return stacked(tables)


def load_fits(
    catalog: Catalog,
    question: FitQuestion,
    settings: pd.DataFrame | None,
    advance: Callable[[int, int], None] = lambda done, total: None,
) -> LoadFits:
    if question.best:
        raise UserError("--best is about one load. For the best settings across loads, use `plan`.")
    if set(question.model) - {DEFAULT_MODEL}:
        raise UserError(f"Across loads there is one model, {DEFAULT_MODEL}. Leave --model out.")
    question, found = checked(catalog, question), []
    sweeps, gaps = chosen_sweeps(catalog, question)
    every = {family.whole: family for family in families(sweeps)}
    wholes: Sequence[Sweep] = at_highest_limits(list(every), question.filters.active())
    for done, whole in enumerate(wholes):
        advance(done, len(wholes))
        found.append(_fit(every[whole], question, settings))
    return LoadFits(question, found, gaps)


def _fit(family: Family, question: FitQuestion, settings: pd.DataFrame | None) -> FamilyFit:
    if not (fit := family.fit()):
        return FamilyFit(family, None, [family.shortfall])
    best = Best(_largest(family), None).measured or dict(fit.measured.iloc[0])
    scenario = LoadScenario(family, fit, float(best["itr_us"]), float(best["dvfs_ghz"]))
    remarks = [scenario.saturation_words(), scenario.method_words()]
    remarks += [f"Caution: {words}." for words in family.whole.goal.cautions]
    if settings is None:
        rows = parameter_rows(fit.estimates(), {})
        if question.validate:
            scores = [
                parameter_rows([], asdict(s)).assign(load=load) for load, s in left_out_loads(fit)
            ]
            rows = pd.concat([rows, *scores], ignore_index=True)
            remarks += [] if scores else ["No load could be left out: that needs one on each side."]
    elif not family.whole.is_polling and settings.itr_us.isna().any():
        why = "Not predicted: this sweep does not poll, so every setting needs an itr_us."
        return FamilyFit(family, scenario, [*remarks, why])
    else:
        rows = family.predict(fit, settings)
        if guesses := rows.is_guess.sum():
            remarks.append(
                f"Beyond the measured loads, and so only a guess: {count(guesses, 'row')}."
            )
        if outside := (rows.outside_measured & ~rows.is_guess).sum():
            remarks.append(f"{count(outside, 'setting')} outside the measured range.")
    return FamilyFit(family, scenario, remarks, labelled_family(family, fit, rows))


def load_fit_result(catalog: Catalog, question: FitQuestion, warn: Say) -> Result:
    """The rows hold every family. The sentence, the figure and the link are of the largest."""
    answered = load_fits(catalog, question, settings_to_predict(question, catalog.settings, warn))
    rows = answered.rows("\n".join([".", *answered.report()]))
    fitted = [each for each in answered.found if each.rows is not None]
    first, others = shown_first(catalog, [each.family.whole.workload for each in fitted])
    alike = (e for e in fitted if e.family.whole.workload is fitted[first].family.whole.workload)
    shown = max(alike, key=lambda each: len(each.family.whole.runs))
    scenario, whole = shown.scenario, shown.family.whole
    assert scenario
    remarks = [SIMULATED] if whole.is_simulated else []
    remarks += [words.removesuffix(".") for words in shown.remarks]
    remarks += [
        f"{e.family.whole.title}: {e.remarks[-1]}" for e in answered.found if e.rows is None
    ]
    link = model_link(answered.question, _largest(shown.family), DEFAULT_MODEL)
    link |= {"against": ["load"], "at_dvfs_ghz": [plain(scenario.dvfs_ghz)]}
    link |= {} if whole.is_polling else {"at_itr_us": [plain(scenario.itr_us)]}
    if loads := answered.question.filters["load"]:
        link["where"] = [*link.get("where", ()), *(f"load={plain(load)}" for load in loads)]
    return Result(
        f"{whole.title}: {''.join(scenario.answer())}",
        [*remarks, *others, *answered.gaps],
        rows,
        dashboard_link(catalog.settings, "model", link),
        lambda: loads_figure(scenario),
        answered.brief(rows),
    )
